//! Internal to cellmesh: the drivers for QUIC, node links, hosts' datagrams and HTTP, and the one request to Kubernetes.

#[cfg(feature = "server")]
pub mod certificates;
mod deframer;
#[cfg(all(feature = "server", target_os = "linux"))]
pub mod floor;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod http;
#[cfg(feature = "server")]
pub mod kubernetes;
#[cfg(feature = "server")]
pub mod links;
#[cfg(feature = "server")]
pub mod peers;
mod pool;
pub mod quic;
#[cfg(feature = "server")]
mod quota;
mod tls;
