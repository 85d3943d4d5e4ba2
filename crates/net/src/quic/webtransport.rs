//! As much of HTTP/3 as a browser needs for one WebTransport session, inside which all is as for any client.
//!
//! The browser's first bidirectional stream asks for the session, and its second carries the messages.

use std::time::{Duration, Instant};

use quinn_proto::crypto::rustls::HandshakeData;
use quinn_proto::{Connection, Dir, Side, StreamId};
use web_transport_proto::{Capsule, ConnectError, ConnectRequest, ConnectResponse, Frame, Settings, VarInt};

use super::channel::{StreamFault, read_stream};
use super::limits::{HANDSHAKE_TIMEOUT, MAX_REQUEST_BYTES};

pub(super) const ALPN: &[u8] = b"h3";
/// How long a connection outlives its session, so that the reason arrives.
pub(super) const PARTING: Duration = Duration::from_secs(1);

pub(super) enum WebSession {
    /// With what has come of the request, and when the rest is due.
    Opening(Vec<u8>, Instant),
    Open,
    Parting(Instant),
}

pub(super) fn request_stream() -> StreamId {
    StreamId::new(Side::Client, Dir::Bi, 0)
}

fn write(connection: &mut Connection, id: StreamId, bytes: &[u8]) -> Result<(), StreamFault> {
    let written = connection.send_stream(id).write(bytes);
    written.ok().filter(|&count| count == bytes.len()).map(drop).ok_or(StreamFault::Ended)
}

impl WebSession {
    /// Sends our settings, if a browser has connected.
    pub fn begin(now: Instant, connection: &mut Connection) -> Result<Option<Self>, StreamFault> {
        let handshake = connection
            .crypto_session()
            .handshake_data()
            .and_then(|data| data.downcast::<HandshakeData>().ok());
        if handshake.and_then(|data| data.protocol).as_deref() != Some(ALPN) {
            return Ok(None);
        }
        let (mut settings, mut bytes) = (Settings::default(), Vec::new());
        settings.enable_webtransport(1);
        settings.encode(&mut bytes);
        let control = connection.streams().open(Dir::Uni).ok_or(StreamFault::Ended)?;
        write(connection, control, &bytes).map(|()| Some(Self::Opening(Vec::new(), now + HANDSHAKE_TIMEOUT)))
    }

    /// Reads the request's stream, whose end is the session's.
    pub fn read_request(&mut self, connection: &mut Connection) -> Result<(), StreamFault> {
        read_stream(connection, request_stream(), |chunk| {
            let Self::Opening(request, _) = self else { return Ok(()) };
            request.extend_from_slice(chunk);
            if request.len() > MAX_REQUEST_BYTES { Err(StreamFault::NoSession) } else { Ok(()) }
        })?;
        let Self::Opening(request, _) = self else { return Ok(()) };
        match ConnectRequest::decode(&mut &request[..]) {
            Err(ConnectError::UnexpectedEnd) => Ok(()),
            Ok(request) if request.url.path() == "/play" => {
                let mut response = Vec::new();
                ConnectResponse::OK.encode(&mut response).map_err(|_| StreamFault::NoSession)?;
                *self = Self::Open;
                write(connection, request_stream(), &response)
            }
            _ => Err(StreamFault::NoSession),
        }
    }

    /// Ends an open session, and says whether it has. A page is not told why a whole connection is closed.
    pub fn part(&mut self, now: Instant, connection: &mut Connection, reason: &str) -> bool {
        let (Self::Open, mut capsule, mut frame) = (&*self, Vec::new(), Vec::new()) else { return false };
        Capsule::CloseWebTransportSession { code: 0, reason: reason.into() }.encode(&mut capsule);
        Frame::DATA.encode(&mut frame);
        VarInt::from_u32(capsule.len() as u32).encode(&mut frame);
        *self = Self::Parting(now + PARTING);
        write(connection, request_stream(), &[frame, capsule].concat()).is_ok()
            && connection.send_stream(request_stream()).finish().is_ok()
    }

    /// Why the connection should not go on.
    pub fn overdue(&self, now: Instant) -> Option<StreamFault> {
        match *self {
            Self::Opening(_, due) if due <= now => Some(StreamFault::NoSession),
            Self::Parting(until) if until <= now => Some(StreamFault::Ended),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of the library's, only this decoder reads a stranger's bytes.
    #[test]
    fn no_damage_to_a_request_causes_a_panic() {
        let mut whole = Vec::new();
        ConnectRequest::new(url::Url::parse("https://127.0.0.1:4700/play").unwrap())
            .encode(&mut whole)
            .unwrap();
        let (mut state, mut refused) = (1u64, 0);
        let mut draw = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        for _ in 0..200_000 {
            let mut request = whole.clone();
            for _ in 0..=draw(4) {
                let (at, byte) = (draw(request.len()), [0, 0x7f, 0x80, 0xff, draw(256) as u8][draw(5)]);
                request.iter_mut().skip(at).take([1, 1, 12][draw(3)]).for_each(|each| *each = byte);
            }
            refused += usize::from(ConnectRequest::decode(&mut &request[..]).is_err());
        }
        assert!(ConnectRequest::decode(&mut &whole[..]).is_ok() && refused > 100_000, "{refused}");
    }
}
