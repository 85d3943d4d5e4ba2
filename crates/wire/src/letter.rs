//! What passes between entities.

use bytes::Bytes;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::entity::Seat;
use crate::query::{Find, Inquiry};
use crate::ties::Berth;
use crate::{EntityId, Tag, Tick, hash};

/// Names a message among its sender's, and orders it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Stamp {
    /// When it was sent.
    pub tick: Tick,
    /// How many the sender had sent before it in that tick.
    pub index: u32,
}

/// A message from one entity to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Letter {
    /// The sender; for one that has come back, the target that it did not reach.
    pub from: EntityId,
    /// The target.
    pub to: EntityId,
    /// Its name among the sender's messages. One that has come back keeps it.
    pub stamp: Stamp,
    /// The message before it between this pair. It may take a longer way round, and is waited for.
    pub after: Option<Stamp>,
    /// The tick in which it is handled.
    pub due: Tick,
    /// What it is for.
    pub nature: Nature,
    /// Its type.
    pub tag: Tag,
    /// Its fields.
    #[serde(deserialize_with = "crate::pool::deserialize")]
    pub record: Bytes,
}

/// What a letter is for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Nature {
    /// A message.
    Message {
        /// Whether the sender wants it back if the target is gone.
        returns: bool,
    },
    /// An offer of an exchange.
    Offer,
    /// The reply to the offer with this stamp, and whether it accepts.
    Reply(Stamp, bool),
    /// A player for the target to take over, and where the sender stood.
    Player(Box<(Seat, DVec3)>),
    /// A message that has come back.
    Returned,
    /// An offer that has come back.
    OfferReturned,
    /// A player who has come back, and looks on from that place if the entity cannot have them either.
    PlayerReturned(Box<(Seat, DVec3)>),
    /// The result of slow work. One that is never due is the request, while the work goes on.
    Job,
    /// A message from an entity to itself, for a later tick.
    Timer,
    /// One victim's share of an area effect.
    Effect,
    /// From an entity to itself: the answer to its far query is due.
    Answer,
    /// What one cell has found for that query.
    Finds(Vec<Find>),
    /// The sender asks to ride on the target.
    Boarding,
    /// The reply to the request of this tick.
    Berth(Tick, Berth),
}

impl Nature {
    /// Whether a player travels in it.
    pub fn carries_player(&self) -> bool {
        matches!(self, Self::Player(_) | Self::PlayerReturned(_))
    }

    /// Whether it is between a rider and its carrier, and so for no handler.
    pub fn is_tie(&self) -> bool {
        matches!(self, Self::Boarding | Self::Berth(..))
    }

    /// Whether it keeps its place among the other such letters between its pair.
    pub fn is_ordered(&self) -> bool {
        matches!(self, Self::Message { .. } | Self::Offer | Self::Reply(..) | Self::Player(_))
    }

    /// Whether the sender hears if the target is gone.
    pub fn returns(&self) -> bool {
        matches!(self, Self::Message { returns: true } | Self::Offer | Self::Player(_) | Self::Boarding)
    }

    /// Tells apart letters with one sender and stamp: those that have come back bear their target's own stamps.
    pub fn rank(&self) -> u8 {
        match self {
            Self::Returned | Self::OfferReturned | Self::PlayerReturned(_) => 1,
            Self::Berth(..) => 2,
            _ => 0,
        }
    }
}

impl Letter {
    /// One that carries none of the game's fields, and waits for no other.
    pub fn bare((from, to): (EntityId, EntityId), stamp: Stamp, due: Tick, nature: Nature) -> Self {
        Self { from, to, stamp, after: None, due, nature, tag: Tag(0), record: Bytes::new() }
    }

    /// Whether it stands for slow work that has not ended.
    pub fn is_job_request(&self) -> bool {
        self.nature == Nature::Job && self.due == Tick::NEVER
    }

    /// What the target remembers it by: its sender if it is ordered, otherwise an id of its own that no entity has.
    pub fn source(&self) -> EntityId {
        if self.nature.is_ordered() {
            return self.from;
        }
        let Stamp { tick, index } = self.stamp;
        EntityId(
            hash::of_words(&[self.from.0, tick.0 as u64, index.into(), self.nature.rank().into()]) | 1 << 63,
        )
    }

    /// What goes back to the sender, if anything does, when the target is gone.
    pub fn returned(self, due: Tick) -> Option<Self> {
        let nature = match self.nature {
            Nature::Message { returns: true } => Nature::Returned,
            Nature::Offer => Nature::OfferReturned,
            Nature::Player(seat) => Nature::PlayerReturned(seat),
            Nature::Boarding => Nature::Berth(self.stamp.tick, Berth::Never),
            _ => return None,
        };
        Some(Self { from: self.to, to: self.from, after: None, due, nature, ..self })
    }
}

/// Something for the game's code to handle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mail {
    /// The other party, unless there is none.
    pub from: Option<EntityId>,
    /// What it is.
    pub occasion: Occasion,
    /// The type of the message.
    pub tag: Tag,
    /// Its fields.
    pub record: Bytes,
}

/// Why a message has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Occasion {
    /// It was sent, or left for this tick.
    #[default]
    Message,
    /// It is the entity's own, and its target was gone.
    Returned,
    /// It is an offer, which must be given a reply.
    Offer(Stamp),
    /// It is the entity's own offer, and has been accepted with this reply.
    Accepted(Bytes),
    /// It is the entity's own offer, and has been declined.
    Declined,
    /// It is the entity's own offer, and the other party was gone.
    Lapsed,
    /// The entity left it with a far query, which has this answer.
    Answer(Inquiry),
}
