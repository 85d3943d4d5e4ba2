//! QUIC between clients and gateways: quinn-proto in the caller's own loop, with no thread.
//!
//! A connection carries datagrams, and messages on one bidirectional stream that the client opens. A message is its
//! length as a little-endian `u32`, then its bytes. The client's first is empty, and only makes the stream known.
//!
//! An established connection sends only when it is flushed, so acknowledgements ride on data and a steady exchange
//! costs one packet for each datagram.

mod ack_delay;
#[cfg(feature = "server")]
mod batch;
mod channel;
mod client;
mod config;
mod congestion;
mod error;
mod impairment;
pub(crate) mod inbox;
pub mod limits;
mod path;
#[cfg(feature = "server")]
mod port;
#[cfg(feature = "server")]
mod porter;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod slot;
mod traffic;
mod udp;
#[cfg(feature = "server")]
mod usher;
#[cfg(feature = "server")]
mod webtransport;

pub use client::{ClientEvent, QuicClient};
pub use error::{CloseReason, QuicError};
pub use impairment::Impairment;
#[cfg(feature = "server")]
pub use server::{ConnectionId, QuicServer, ServerEvent};
pub use traffic::Traffic;

pub(crate) const ALPN: &[u8] = b"cellmesh/1";

/// The SHA-256 hashes of a server's certificate and of its next. A client takes either.
pub type Pins = [[u8; 32]; 2];
