//! What passes between a client and its gateway, the stream of updates aside.

use bytes::Bytes;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::entity::PlayerMessage;
use crate::schema::Schema;
use crate::{DecodeError, EntityId, Reader, put_varint};

/// The longest name that a client may give.
pub const MAX_PLAYER_NAME_BYTES: usize = 64;
/// How far a client's inputs may run ahead of its entity. It waits rather than lose one.
pub const INPUT_WINDOW: u32 = 64;

/// A reliable message from a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromClient {
    /// The first message: the protocol's version, and what the client wants, encoded as that version has it.
    Hello(u16, Bytes),
    /// For the client's entity.
    Message(PlayerMessage),
}

/// Why a client has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Visit {
    /// To play, under this name.
    Play(String),
    /// To look on from here.
    Watch(DVec3),
}

/// A reliable message to a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToClient {
    /// The first message: what the world's entities and messages look like.
    Schema(Box<Schema>),
    /// The client is in the world, driving this entity or none. Comes again if that changes.
    Seated(Option<EntityId>),
    /// From the client's entity.
    Message(PlayerMessage),
}

/// A client's datagram: what it has received, and the inputs that the gateway is not yet known to have.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Uplink<'a> {
    /// The number of the newest update received; they count from 1.
    pub newest: u32,
    /// Bit `n` says that update `newest - 1 - n` was received too.
    pub earlier: u32,
    /// How many inputs came before these.
    pub inputs_before: u32,
    /// Records, oldest first.
    pub inputs: Vec<&'a [u8]>,
}

impl<'a> Uplink<'a> {
    /// The three numbers in 4 bytes each, then each input behind its length plus one, or a zero for a repeat.
    /// Leaves out the newest inputs if they would take it past `max_bytes`.
    pub fn encode(&self, max_bytes: usize) -> Bytes {
        let mut out = Vec::with_capacity(96);
        out.extend([self.newest, self.earlier, self.inputs_before].into_iter().flat_map(u32::to_le_bytes));
        let mut last = None;
        for &input in &self.inputs {
            let before = out.len();
            if last.replace(input) == Some(input) {
                out.push(0);
            } else {
                put_varint(&mut out, input.len() as u64 + 1);
                out.extend_from_slice(input);
            }
            if out.len() > max_bytes {
                out.truncate(before);
                break;
            }
        }
        out.into()
    }

    /// The inverse of [`Self::encode`].
    pub fn decode(datagram: &'a [u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader(datagram);
        let mut word = || reader.array().map(u32::from_le_bytes).ok_or(DecodeError("datagram header"));
        let mut uplink =
            Self { newest: word()?, earlier: word()?, inputs_before: word()?, inputs: Vec::new() };
        while !reader.0.is_empty() {
            let input = reader.varint().and_then(|length| match length {
                0 => uplink.inputs.last().copied(),
                _ => reader.bytes(usize::try_from(length - 1).ok()?),
            });
            let room = uplink.inputs.len() < INPUT_WINDOW as usize;
            uplink.inputs.push(input.filter(|_| room).ok_or(DecodeError("list of inputs"))?);
        }
        Ok(uplink)
    }
}
