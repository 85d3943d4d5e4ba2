//! Messages to players: how each type is delivered, and whom an entity can tell.

use cellmesh_cell::Hearers;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::feed::{ChannelId, Notice};
use cellmesh_wire::schema as wire;

use super::Context;
use super::context::Effect;
use crate::Message;

/// How a type of message reaches players. Declare it with [`Game::delivers`](crate::Game::delivers).
///
/// The fourth class, indirect-continuous, is an entity's fields: those near it always get the newest value in the
/// end. Its priority is the kind's [`importance`](crate::KindOptions::importance).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Delivery {
    /// Chat, a trade: each one arrives, in order with all others of its priority.
    DirectDiscrete,
    /// A party member's status: the newest from each sender arrives in the end, and older ones may not.
    DirectContinuous,
    /// Gunfire: it goes to whoever is near and may see the sender, if there is room and the packet is not lost. Its
    /// fields are rounded as an entity's are.
    IndirectDiscrete {
        /// How near.
        range: f64,
    },
}

/// What goes first when there is not room or time for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// Last. While the zone is overloaded it is put off to later ticks, to or from a player.
    Low,
    /// That of a type that names none.
    #[default]
    Normal,
    /// First.
    High,
}

impl Delivery {
    pub(super) fn to_wire(self) -> wire::Delivery {
        match self {
            Self::DirectDiscrete => wire::Delivery::DirectDiscrete,
            Self::DirectContinuous => wire::Delivery::DirectContinuous,
            Self::IndirectDiscrete { range } => wire::Delivery::IndirectDiscrete(range),
        }
    }
}

impl Priority {
    pub(super) fn to_wire(self) -> wire::Priority {
        match self {
            Self::Low => wire::Priority::Low,
            Self::Normal => wire::Priority::Normal,
            Self::High => wire::Priority::High,
        }
    }
}

pub(super) fn channel_id(name: &str) -> ChannelId {
    let hash = blake3::hash(name.as_bytes());
    std::array::from_fn(|index| hash.as_bytes()[index])
}

impl Context<'_> {
    fn told<M: Message>(&self, message: &M, is_to_the_near: bool) -> PlayerMessage {
        let record = self.declared(message);
        let delivery = self.schema().message(M::TAG).map(|ty| ty.delivery);
        match (matches!(delivery, Some(wire::Delivery::IndirectDiscrete(_))), is_to_the_near) {
            (true, false) => panic!("`{}` is indirect, so it is sent with `emit`", M::NAME),
            (false, true) => panic!("`{}` is emitted, and no `.delivers()` makes it indirect", M::NAME),
            _ => PlayerMessage { tag: M::TAG, request: None, record },
        }
    }

    /// Sends this entity's player a message.
    ///
    /// # Panics
    /// If the game does not declare the type, as [`Game::tells`](crate::Game::tells) does, or makes it indirect.
    pub fn tell<M: Message>(&self, message: M) {
        self.push(Effect::Notify(Notice::Message(self.told(&message, false))));
    }

    /// Sends a message to the players who are in a channel, wherever they are. The sender need not be.
    ///
    /// # Panics
    /// As [`Self::tell`] does.
    pub fn tell_channel<M: Message>(&self, channel: &str, message: M) {
        self.push(Effect::Proclaim(Hearers::Channel(channel_id(channel)), self.told(&message, false)));
    }

    /// Sends a message to every client in the zone, spectators included.
    ///
    /// # Panics
    /// As [`Self::tell`] does.
    pub fn tell_zone<M: Message>(&self, message: M) {
        self.push(Effect::Proclaim(Hearers::Zone, self.told(&message, false)));
    }

    /// Sends a message to the clients who are near this entity, even if it despawns in this turn.
    ///
    /// # Panics
    /// If the type is not [`Delivery::IndirectDiscrete`], or this entity has no position.
    pub fn emit<M: Message>(&self, message: M) {
        assert!(self.has_position(), "`{}` is emitted by a world-wide entity, which nobody is near", M::NAME);
        self.push(Effect::Proclaim(Hearers::Near, self.told(&message, true)));
    }

    /// Puts this entity's player in a channel until they leave it or the world. A player who is put in more than 64 is
    /// disconnected.
    pub fn join_channel(&self, channel: &str) {
        self.push(Effect::Notify(Notice::Membership(channel_id(channel), true)));
    }

    /// Takes this entity's player out of a channel.
    pub fn leave_channel(&self, channel: &str) {
        self.push(Effect::Notify(Notice::Membership(channel_id(channel), false)));
    }
}
