//! Why a QUIC endpoint cannot start, and why a connection ends.

use std::io;
use std::net::SocketAddr;

use quinn_proto::{ConnectionError, TransportErrorCode};
use rustls::AlertDescription;

use super::limits::IDLE_TIMEOUT;

/// Why a server or a client could not be made.
#[derive(Debug, thiserror::Error)]
pub enum QuicError {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen for clients on UDP {address}: {cause}")]
    Bind {
        /// The address that was asked for.
        address: SocketAddr,
        /// What the operating system said.
        cause: io::Error,
    },
    /// There is no socket to be had, or no route.
    #[error("cannot connect to UDP {address}: {cause}")]
    Connect {
        /// The server's address.
        address: SocketAddr,
        /// What stood in the way.
        cause: io::Error,
    },
    /// No certificate or keys could be made.
    #[error("cannot set up TLS for QUIC: {0}")]
    Tls(String),
}

impl QuicError {
    pub(super) fn tls(error: impl ToString) -> Self {
        Self::Tls(error.to_string())
    }
}

/// Why a client's connection ended.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CloseReason {
    /// The server closed it, in these words.
    #[error("the server closed the connection: {0}")]
    ByServer(String),
    /// Nothing came for [`IDLE_TIMEOUT`].
    #[error("the server was silent for {IDLE_TIMEOUT:?}")]
    TimedOut,
    /// The server is not the one whose hash was given.
    #[error("the server's certificate does not have the expected hash")]
    CertificateMismatch,
    /// The server has all the connections that it allows.
    #[error("the server is full")]
    ServerFull,
    /// The server's host says that nothing listens there.
    #[error("nothing listens on UDP {0}")]
    Unreachable(SocketAddr),
    /// A message was too large, too many were waiting, or the stream ended.
    #[error("the stream of messages failed: {0}")]
    Stream(String),
    /// QUIC or TLS failed.
    #[error("the connection failed: {0}")]
    Transport(String),
}

impl CloseReason {
    pub(super) fn of(error: ConnectionError) -> Self {
        // The alert that rustls raises when our verifier rejects a certificate.
        let mismatch = TransportErrorCode::crypto(AlertDescription::AccessDenied.into());
        match error {
            ConnectionError::ApplicationClosed(close) => {
                Self::ByServer(String::from_utf8_lossy(&close.reason).into_owned())
            }
            ConnectionError::TimedOut => Self::TimedOut,
            ConnectionError::TransportError(error) if error.code == mismatch => Self::CertificateMismatch,
            ConnectionError::ConnectionClosed(close)
                if close.error_code == TransportErrorCode::CONNECTION_REFUSED =>
            {
                Self::ServerFull
            }
            error => Self::Transport(error.to_string()),
        }
    }
}
