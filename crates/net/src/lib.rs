//! Internal to cellmesh: the drivers for QUIC, node links and HTTP.

mod deframer;
#[cfg(all(feature = "server", target_os = "linux"))]
pub mod floor;
pub mod http;
#[cfg(feature = "server")]
pub mod links;
mod pool;
pub mod quic;
mod tls;
