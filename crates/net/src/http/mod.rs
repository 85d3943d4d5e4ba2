//! HTTP: where clients ask for a gateway, and where operators ask about the mesh.

mod client;
#[cfg(feature = "server")]
mod server;

use serde::{Deserialize, Serialize};

pub use self::client::{HttpError, Remote};
#[cfg(feature = "server")]
pub use self::server::{Answer, Call, HttpServer, Question, Site};

/// The answer to `GET /join`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Referral {
    /// A gateway's host and port. An unspecified host stands for the one that was asked.
    pub gateway: String,
    /// The SHA-256 of its certificate, in hexadecimal.
    pub certificate_hash: String,
}
