//! Tells the other end how long our acknowledgements may really take.
//!
//! quinn-proto always announces a `max_ack_delay` of 25 ms, and its ack-frequency extension cannot raise that above the
//! round trip. We acknowledge only when flushed, so the other end would keep probing for packets that were not lost.
//! The transport parameters pass through the TLS configuration on their way out, and are amended there.

use std::sync::Arc;
use std::time::Duration;

use quinn_proto::coding::Codec;
use quinn_proto::crypto::{self, Session};
use quinn_proto::transport_parameters::TransportParameters;
use quinn_proto::{ConnectError, Side, VarInt};

/// The parameter's number and its largest value, from RFC 9000, section 18.2.
const PARAMETER_ID: u32 = 0x0b;
const MAX_DELAY_MS: u128 = (1 << 14) - 1;

/// A TLS configuration whose sessions announce `delay`.
pub(super) struct WithAckDelay<T> {
    pub tls: Arc<T>,
    pub delay: Duration,
}

/// The fields are private, but the encoding is not, and it leaves out a parameter that has its default value.
fn amended(params: &TransportParameters, delay: Duration, reader: Side) -> TransportParameters {
    let delay_ms = VarInt::from_u32(delay.as_millis().min(MAX_DELAY_MS) as u32);
    let (mut bytes, mut value) = (Vec::new(), Vec::new());
    params.write(&mut bytes);
    delay_ms.encode(&mut value);
    VarInt::from_u32(PARAMETER_ID).encode(&mut bytes);
    VarInt::from_u32(value.len() as u32).encode(&mut bytes);
    bytes.extend(value);
    TransportParameters::read(reader, &mut bytes.as_slice()).unwrap_or(*params)
}

impl<T: crypto::ClientConfig> crypto::ClientConfig for WithAckDelay<T> {
    fn start_session(
        self: Arc<Self>,
        version: u32,
        server_name: &str,
        params: &TransportParameters,
    ) -> Result<Box<dyn Session>, ConnectError> {
        self.tls.clone().start_session(version, server_name, &amended(params, self.delay, Side::Server))
    }
}

impl<T: crypto::ServerConfig> crypto::ServerConfig for WithAckDelay<T> {
    fn initial_keys(
        &self,
        version: u32,
        id: &quinn_proto::ConnectionId,
    ) -> Result<crypto::Keys, crypto::UnsupportedVersion> {
        self.tls.initial_keys(version, id)
    }

    fn retry_tag(&self, version: u32, id: &quinn_proto::ConnectionId, packet: &[u8]) -> [u8; 16] {
        self.tls.retry_tag(version, id, packet)
    }

    fn start_session(self: Arc<Self>, version: u32, params: &TransportParameters) -> Box<dyn Session> {
        self.tls.clone().start_session(version, &amended(params, self.delay, Side::Client))
    }
}
