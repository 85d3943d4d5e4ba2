//! All that hosts say to each other.

use cellmesh_wire::feed::ChannelId;
use cellmesh_wire::{CellId, Tick, Time};
use serde::{Deserialize, Serialize};

use crate::audit::Evidence;
use crate::keys::{Foundation, Permit, Signature};
use crate::log::Segment;
use crate::ring::{Claim, KeyRange, RingKey};
use crate::statement::Signed;

/// What needs no link: it is how two hosts come to have one. `Knock` and `Refusal` keep their places and their
/// layout in every version, so that a host of another is told why it cannot join.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Plain {
    /// From one who would join. It is padded, so that no answer is longer.
    Knock {
        version: u16,
        sent: Time,
        permit: Permit,
        padding: Vec<u8>,
    },
    /// With the time in the knock, and the world's.
    Greeting {
        sent: Time,
        now: Time,
        foundation: Box<Foundation>,
        card: Signed,
    },
    Refusal {
        sent: Time,
        reason: String,
    },
    /// The sender could not open a packet, and asks for a card.
    Who,
    Card(Signed),
}

/// What goes over a link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Word {
    /// A statement for the receiver, which need not be the sender's.
    Said(Signed),
    /// From the holder of a range, in one of the two copies: a subscription that meets a publication of the receiver's.
    Introduction(bool, Signed),
    Routed(Routed),
    /// The sender's place on the ring, then others'.
    Claims(Occasion, Vec<Claim>),
    /// Asks the receiver to take the sender's range from a key on. It gives its load.
    Invitation(RingKey, u32),
    /// To a host drawn at random, with the time and the hash of the sender's members.
    Gossip(Time, u64, Claim),
    /// The answer, with both times.
    Echo(Time, Time, Claim),
    Summary(Summary),
    /// Cards that the receiver lacks, and then the hosts that are down as of a card.
    Members(Vec<Signed>, Vec<(CellId, Tick)>),
    /// To a witness, from its ward.
    Segment(Segment),
    /// To a witness: something that its ward has signed.
    Tip(Signed),
    /// To a witness: a shipment for which its ward has not signed.
    Redelivery(Signed),
    Evidence(Box<Evidence>),
}

/// Why claims are sent.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Occasion {
    /// To a neighbour on the ring.
    Heartbeat,
    /// The same, asking for one in return.
    Ping,
    /// The receiver's note has come by a detour.
    Shortcut,
    /// The answer to [`Note::Seek`].
    Found,
}

/// What one host knows of all.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    /// Each with the tick of its card, and whether it is up.
    pub hosts: Vec<(CellId, Tick, bool)>,
    pub expelled: Vec<CellId>,
    pub is_answer: bool,
}

/// A note on its way round the ring.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Routed {
    pub note: Note,
    /// Every note but a broadcast goes twice, the second time to the keys half a ring further on.
    pub is_second: bool,
    pub origin: CellId,
    /// None for one that a former holder passes on.
    pub hops: Option<u8>,
    /// How many more it may make.
    pub fuel: u8,
    /// The part of the ring that the receiver is to bring it to.
    pub arc: KeyRange,
    /// Where the sender's range starts, and where it takes the receiver's to.
    pub starts: (RingKey, RingKey),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Note {
    /// A beacon, for the holders of all that it reaches.
    Subscribe(Signed),
    /// A beacon, for the holders of its disc.
    Publish(Signed),
    /// A far query, for the hosts that have published in its way.
    Search(Signed),
    /// The origin has a player in a channel.
    Enlist(ChannelId),
    /// A post for the hosts that have said so.
    Tell(Signed),
    /// Asks who holds a key.
    Seek(RingKey, Claim),
    /// A statement for every host.
    Broadcast(Signed),
    /// For every host: one is down, as of a card.
    Down(CellId, Tick),
}

impl Word {
    /// How many of its bytes there would not be without the audit.
    pub fn audit_bytes(&self, length: usize) -> usize {
        match self {
            Self::Segment(_) | Self::Tip(_) | Self::Redelivery(_) | Self::Evidence(_) => length,
            Self::Routed(Routed { note: Note::Enlist(_) | Note::Seek(..) | Note::Down(..), .. }) => 0,
            Self::Said(_) | Self::Introduction(..) | Self::Routed(_) => Signature::BYTES,
            _ => 0,
        }
    }
}

impl Note {
    /// The statement in it.
    pub fn signed(&self) -> Option<&Signed> {
        match self {
            Self::Subscribe(it)
            | Self::Publish(it)
            | Self::Search(it)
            | Self::Tell(it)
            | Self::Broadcast(it) => Some(it),
            Self::Enlist(_) | Self::Seek(..) | Self::Down(..) => None,
        }
    }
}
