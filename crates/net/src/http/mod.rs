//! HTTP: where clients ask for a gateway, and where operators ask about the mesh.

#[cfg(feature = "server")]
mod admission;
mod client;
#[cfg(feature = "server")]
pub mod limits;
#[cfg(feature = "server")]
mod metered;
#[cfg(feature = "server")]
mod questions;
#[cfg(feature = "server")]
mod routes;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod sockets;

use cellmesh_wire::control::Door;
use serde::{Deserialize, Serialize};

pub use self::client::{HttpError, Remote};
#[cfg(feature = "server")]
pub use self::{
    admission::Admission,
    questions::{Answer, Call, Interest, Kick, Question},
    routes::{Pages, Site},
    server::HttpServer,
    sockets::{SocketDoor, Sockets},
};

/// The answer to `GET /join`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Referral {
    /// A gateway's host and port. An unspecified host stands for the one that was asked.
    pub gateway: String,
    /// The SHA-256 of its certificate, in hexadecimal.
    pub certificate_hash: String,
    /// That of the certificate that will replace it. A client takes either.
    pub next_certificate_hash: String,
    /// Whether browsers are shown the operator's certificate instead: they then pin nothing, and use `wss`.
    pub tls: bool,
}

impl From<Door> for Referral {
    fn from(door: Door) -> Self {
        let [certificate_hash, next_certificate_hash] =
            door.certificate_hashes.map(|hash| hash.iter().map(|byte| format!("{byte:02x}")).collect());
        Self { gateway: door.address, certificate_hash, next_certificate_hash, tls: door.has_tls }
    }
}
