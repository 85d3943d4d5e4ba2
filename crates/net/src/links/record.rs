//! What a node link says inside TLS.
//!
//! A record is the length of its body (`u32`), its kind (`u8`), the count of frames that its sender has received on
//! this link (`u64`), then the body. Integers are little-endian. The header, the version at the start of `Hello` and
//! the `Refusal` record must stay as they are, so that any two versions can tell each other that they differ.

use bytes::{Buf, BufMut, Bytes};
use cellmesh_wire::node::Peer;
use cellmesh_wire::{CellId, GatewayId, MESH_VERSION};

use super::error::Fault;

pub(crate) const HEADER_BYTES: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The dialer's first record: a [`Hello`].
    Hello = 0,
    /// The listener accepts. The body is its proof.
    Welcome = 1,
    /// The listener declines: a [`Refusal`] code, then the reason in UTF-8.
    Refusal = 2,
    /// The link that the dialer would resume has ended. The body is the listener's proof.
    Gone = 3,
    Frame = 4,
    /// Only the header's count.
    Ack = 5,
    /// No frame follows, on this connection or another. It is answered in kind.
    Bye = 6,
}

pub(crate) struct Record {
    pub kind: Kind,
    pub received: u64,
    pub body: Bytes,
}

impl Record {
    pub fn decode(header: [u8; HEADER_BYTES], body: Bytes) -> Result<Self, Fault> {
        let [_, _, _, _, code, received @ ..] = header;
        let kind = [Kind::Hello, Kind::Welcome, Kind::Refusal, Kind::Gone, Kind::Frame, Kind::Ack, Kind::Bye]
            .into_iter()
            .find(|kind| *kind as u8 == code)
            .ok_or(Fault::Malformed("a record of an unknown kind"))?;
        Ok(Self { kind, received: u64::from_le_bytes(received), body })
    }
}

pub(crate) fn put_header(out: &mut Vec<u8>, kind: Kind, received: u64, body_bytes: usize) {
    out.put_u32_le(body_bytes as u32);
    out.put_u8(kind as u8);
    out.put_u64_le(received);
}

/// A whole record, for the rare ones that are not frames.
pub(crate) fn encode(kind: Kind, received: u64, body: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(HEADER_BYTES + body.len());
    put_header(&mut out, kind, received, body.len());
    out.put_slice(body);
    out
}

/// Why a listener declines a dialer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Version = 0,
    Secret = 1,
    /// The listener is not the node that the dialer wants.
    WrongNode = 2,
    /// The same dial may succeed later.
    NotNow = 3,
}

impl Refusal {
    pub fn encode(self, reason: &str) -> Vec<u8> {
        encode(Kind::Refusal, 0, &[&[self as u8], reason.as_bytes()].concat())
    }

    pub fn decode(body: &[u8]) -> Fault {
        let Some((&code, reason)) = body.split_first() else { return Fault::Malformed("an empty refusal") };
        let known =
            [Self::Secret, Self::WrongNode, Self::NotNow].into_iter().find(|kind| *kind as u8 == code);
        // The words come from an unproved host and end up on a terminal.
        let reason = String::from_utf8_lossy(reason).replace(char::is_control, " ");
        Fault::Refused(known.unwrap_or(Self::Version), reason)
    }
}

/// Who dials whom, and for which link.
#[derive(Debug, PartialEq)]
pub(crate) struct Hello {
    pub proof: blake3::Hash,
    /// Ignored by the master, whose callers have no name yet.
    pub from: Peer,
    pub to: Peer,
    /// Tells this link from an earlier one between the same names, whose counts mean nothing here.
    pub incarnation: u64,
    /// Rises with each dial, so that a delayed one cannot displace its successor.
    pub attempt: u64,
    /// The link has been up before, so the listener must remember it.
    pub resumes: bool,
}

impl Hello {
    pub fn encode(&self, received: u64) -> Vec<u8> {
        let mut body = Vec::new();
        body.put_u16_le(MESH_VERSION);
        body.put_slice(self.proof.as_bytes());
        put_peer(&mut body, self.from);
        put_peer(&mut body, self.to);
        body.put_u64_le(self.incarnation);
        body.put_u64_le(self.attempt);
        body.put_u8(self.resumes.into());
        encode(Kind::Hello, received, &body)
    }

    pub fn decode(mut body: &[u8]) -> Result<Self, Fault> {
        let version = body.try_get_u16_le().map_err(|_| Fault::Malformed("a hello with no version"))?;
        if version != MESH_VERSION {
            let reason =
                format!("the dialer speaks protocol version {version} and the listener {MESH_VERSION}");
            return Err(Fault::Refused(Refusal::Version, reason));
        }
        Self::decode_fields(body).ok_or(Fault::Malformed("a malformed hello"))
    }

    fn decode_fields(body: &[u8]) -> Option<Self> {
        let (proof, mut body) = body.split_first_chunk()?;
        Some(Self {
            proof: blake3::Hash::from(*proof),
            from: get_peer(&mut body)?,
            to: get_peer(&mut body)?,
            incarnation: body.try_get_u64_le().ok()?,
            attempt: body.try_get_u64_le().ok()?,
            resumes: body.try_get_u8().ok()? != 0,
        })
    }
}

fn put_peer(out: &mut Vec<u8>, peer: Peer) {
    let (role, number) = match peer {
        Peer::Master => (0, 0),
        Peer::Cell(id) => (1, id.0.into()),
        Peer::Gateway(id) => (2, id.0.into()),
        Peer::Caller(number) => (3, number),
    };
    out.put_u8(role);
    out.put_u64_le(number);
}

fn get_peer(body: &mut &[u8]) -> Option<Peer> {
    match (body.try_get_u8().ok()?, body.try_get_u64_le().ok()?) {
        (0, _) => Some(Peer::Master),
        (1, number) => Some(Peer::Cell(CellId(number.try_into().ok()?))),
        (2, number) => Some(Peer::Gateway(GatewayId(number.try_into().ok()?))),
        (3, number) => Some(Peer::Caller(number)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::links::LinkError;

    #[test]
    fn a_hello_decodes_whole_and_never_in_part() {
        let (from, to) = (Peer::Gateway(GatewayId(2)), Peer::Cell(CellId(1)));
        let hello = Hello { proof: [7; 32].into(), from, to, incarnation: 3, attempt: 4, resumes: true };
        let body = &hello.encode(0)[HEADER_BYTES..];
        assert_eq!(Hello::decode(body).unwrap(), hello);
        assert!((0..body.len()).all(|length| Hello::decode(&body[..length]).is_err()));
    }

    #[test]
    fn another_version_is_refused_for_good_with_both_numbers() {
        let Err(Fault::Refused(refusal, reason)) = Hello::decode(&999u16.to_le_bytes()) else { panic!() };
        let error = Refusal::decode(&refusal.encode(&reason)[HEADER_BYTES..]).fatal("master:1").unwrap();
        assert!(matches!(error, LinkError::Refused { .. }));
        assert!(error.to_string().ends_with(&format!("version 999 and the listener {MESH_VERSION}")));
    }
}
