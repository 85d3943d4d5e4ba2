//! What passes between a client and its gateway, the stream of updates aside.

use std::ops::Range;

use bytes::Bytes;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::control::Door;
use crate::entity::PlayerMessage;
use crate::letter::Stamp;
use crate::schema::Schema;
use crate::stream::{Frame, Handle};
use crate::zones::ZoneId;
use crate::{DecodeError, EntityId, Moment, Reader, Tick, put_varint};

/// The longest name that a client may give.
pub const MAX_PLAYER_NAME_BYTES: usize = 64;
/// How far a client's inputs may run ahead of its entity. It waits rather than lose one.
pub const INPUT_WINDOW: u32 = 64;
/// The [`ToClient::Pace`] of a zone that is not slowed. In whole thousandths, every node works out the same instants.
pub const FULL_SPEED: u16 = 1000;
/// The longest datagram that every transport takes.
pub const MAX_DATAGRAM_BYTES: usize = 1154;
/// One for each priority, and one for large entities.
pub const QUEUES: usize = 4;
/// The longest message that may come in parts.
pub const MAX_WHOLE_BYTES: usize = 4 << 20;
/// The most runs of missing updates in one acknowledgement.
pub const MAX_GAPS: usize = 64;
/// The most messages that a client keeps because its entity may lack them, and so may send at once when it resumes.
pub const MAX_UNARRIVED: usize = 512;
/// A reason for closing a connection that ends in these words does not end the visit.
pub const ELSEWHERE: &str = "try another gateway";
/// Why a connection is closed whose seat another has claimed.
pub const SUPERSEDED: &str = "the visit goes on over another connection";

/// A reliable message from a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromClient {
    /// The first message: the protocol's version, and a [`Greeting`] as that version has it.
    Hello(u16, Bytes),
    /// For the client's entity.
    Message(PlayerMessage),
    /// The client has the oldest [`ToClient::Large`] that it had not yet answered.
    Took,
    /// Asks for a [`ToClient::RoundTrip`]. A browser cannot measure that itself.
    Ping,
    /// Asks for one at once, of a gateway that has been silent.
    Knock,
    /// The client has the last [`ToClient::Mark`].
    Noted,
    /// The visit is over. A connection that ends without this may be resumed.
    Leave,
}

/// What a hello says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Greeting {
    /// A visit begins, with a token or as a guest's.
    Begin(Visit, Option<String>),
    /// A visit goes on.
    Resume(Resume),
    /// Likewise after a [`ToClient::Move`], with its pass for a ticket. The old connection serves until this is seated.
    Move(Resume),
}

/// What a client that has lost its connection says on the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resume {
    /// The last [`ToClient::Ticket`].
    pub ticket: Bytes,
    /// How many connections the visit has had before.
    pub attempt: u32,
    /// The last [`ToClient::Mark`].
    pub mark: Option<Tick>,
    /// The last [`ToClient::Arrived`]. The messages after those are sent again.
    pub arrived: u64,
}

/// Why a client has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Visit {
    /// To play, under this name.
    Play(String),
    /// To look on from here.
    Watch(DVec3),
    /// Likewise, in any zone.
    WatchIn(ZoneId, DVec3),
}

/// A reliable message to a client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToClient {
    /// The first message: what the world's entities and messages look like.
    Schema(Box<Schema>),
    /// The client is in the world, driving this entity or none. Comes again if that changes.
    Seated(Option<EntityId>),
    /// From an entity. After a resume it may come again, with the same stamp.
    Message(EntityId, Stamp, PlayerMessage),
    /// From now on ticks take this many thousandths of their usual time.
    Pace(u16),
    /// An entity whose entry is too large for an update.
    Large {
        /// Its handle. No update names that again until the client has answered.
        handle: Handle,
        /// The last update that was sent before. Those up to it that come later must be dropped.
        after: u32,
        /// The frame in which it was so.
        frame: Frame,
        /// The bits of an entity that enters.
        entry: Bytes,
    },
    /// Some of a long message. Each queue has one on its way at a time.
    Part {
        /// Below [`QUEUES`].
        queue: u8,
        /// Whether the message is now whole.
        is_last: bool,
        /// Its next bytes.
        bytes: Bytes,
    },
    /// The microseconds that a packet takes to the client and back.
    RoundTrip(u32),
    /// What lets the client resume its visit, in place of any before. Only gateways can read or make one.
    Ticket(Bytes),
    /// The client has been sent every message up to this tick.
    Mark(Tick),
    /// So many of the visit's messages need not be sent again.
    Arrived(u64),
    /// The client is in another gateway's region, and should go on there with this pass.
    Move(Box<Door>, Bytes),
    /// The visit goes on in another zone. The client says hello again on this connection, and resumes.
    Zone {
        /// Which.
        zone: ZoneId,
        /// For that hello.
        ticket: Bytes,
        /// The last update of the zone before. The next one's are numbered on from it.
        after: u32,
    },
}

/// A client's datagram: what it has received, and the inputs that the gateway is not yet known to have. It is read
/// in place.
#[derive(Clone, Copy, Debug)]
pub struct Uplink<'a> {
    /// The number of the newest update received; they count from 1.
    pub newest: u32,
    /// How many inputs came before these.
    pub inputs_before: u32,
    gaps: Reader<'a>,
    inputs: Reader<'a>,
}

impl<'a> Uplink<'a> {
    /// Appends one. `gaps` are the runs of updates that will never be taken, newest first. The newest inputs are
    /// left out if they would take `out` past `max_bytes`.
    pub fn write(
        (newest, gaps): (u32, impl ExactSizeIterator<Item = Range<u32>>),
        (inputs_before, inputs): (u32, impl Iterator<Item = (&'a [u8], Moment)>),
        max_bytes: usize,
        out: &mut Vec<u8>,
    ) {
        put_varint(out, newest.into());
        put_varint(out, gaps.len() as u64);
        let mut above = newest;
        for gap in gaps {
            put_varint(out, (above - gap.end).into());
            put_varint(out, gap.len() as u64);
            above = gap.start;
        }
        put_varint(out, inputs_before.into());
        let (mut last, mut last_view) = (None, Moment(0));
        for (input, view) in inputs {
            let (before, is_same) = (out.len(), last.replace(input) == Some(input));
            let step = view.0.wrapping_sub(std::mem::replace(&mut last_view, view).0);
            put_varint(out, 2 * if is_same { 0 } else { input.len() as u64 + 1 } + u64::from(step != 0));
            if step != 0 {
                put_varint(out, (step << 1 ^ step >> 63) as u64);
            }
            out.extend_from_slice(if is_same { &[] } else { input });
            if out.len() > max_bytes {
                return out.truncate(before);
            }
        }
    }

    /// The inverse of [`Self::write`].
    pub fn read(datagram: &'a [u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader(datagram);
        let mut read = || {
            let newest = reader.varint()?.try_into().ok()?;
            let (count, rest) = (reader.varint().filter(|&count| count <= MAX_GAPS as u64)?, reader.0);
            (0..2 * count)
                .try_fold(newest, |above: u32, _| above.checked_sub(reader.varint()?.try_into().ok()?))?;
            let gaps = Reader(&rest[..rest.len() - reader.0.len()]);
            Some(Self { newest, gaps, inputs_before: reader.varint()?.try_into().ok()?, inputs: reader })
        };
        read().ok_or(DecodeError("acknowledgement"))
    }

    /// The runs of missing updates, newest first.
    pub fn gaps(mut self) -> impl Iterator<Item = Range<u32>> {
        std::iter::from_fn(move || {
            let end = self.newest - self.gaps.varint()? as u32;
            self.newest = end - self.gaps.varint()? as u32;
            Some(self.newest..end)
        })
    }

    /// The record and the view time of each input, oldest first. Stop at the first error.
    pub fn inputs(mut self) -> impl Iterator<Item = Result<(&'a [u8], Moment), DecodeError>> {
        let (mut last, mut view) = (None, Moment(0));
        (0..).map_while(move |count| {
            if self.inputs.0.is_empty() {
                return None;
            }
            last = self.inputs.varint().filter(|_| count < INPUT_WINDOW).and_then(|head| {
                let step = if head % 2 == 1 { self.inputs.varint()? } else { 0 };
                view.0 = view.0.wrapping_add((step >> 1) as i64 ^ -((step & 1) as i64));
                match head / 2 {
                    0 => last,
                    length => self.inputs.bytes(usize::try_from(length - 1).ok()?),
                }
            });
            Some(last.map(|record| (record, view)).ok_or(DecodeError("list of inputs")))
        })
    }
}
