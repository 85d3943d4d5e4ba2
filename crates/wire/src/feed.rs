//! What passes between a gateway and a cell.

use bytes::Bytes;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::backlog::Backlog;
use crate::chunk::Chunk;
use crate::entity::{Input, PlayerMessage};
use crate::letter::Stamp;
use crate::news::News;
use crate::schema::KindIndex;
use crate::transfer::Onward;
use crate::visit::{Claim, Login};
use crate::{CellId, EntityId, Epoch, SessionId, Tick};

/// All that a gateway has for a cell before one tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Errands {
    /// The tick that they are for.
    pub tick: Tick,
    /// Chunks of the view grid that the gateway wants, since a tick, or no longer wants.
    pub subscriptions: Vec<(Chunk, Option<Tick>)>,
    /// Logins for the join hook.
    pub joins: Vec<Login>,
    /// Clients that have come back. Each claim is repeated to every cell until one grants it.
    pub claims: Vec<Claim>,
    /// Whether the gateway is new to the cell, and wants its chronicle.
    pub recalls: bool,
    /// What players did. Each session's deeds are numbered from 0, and repeated when its entity changes owner.
    pub deeds: Vec<Errand>,
}

/// One deed, on its way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Errand {
    /// The entity that the player is taken to drive.
    pub entity: EntityId,
    /// The player.
    pub session: SessionId,
    /// How many of the player's deeds came before.
    pub number: u64,
    /// The deed.
    pub deed: Deed,
}

/// Something that a player did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Deed {
    /// The input for one tick.
    Input(Input),
    /// A message or a request.
    Message {
        /// How many of the visit's came before it.
        number: u64,
        /// Whether its priority is low. Those keep their order only among themselves.
        is_low: bool,
        /// The message.
        message: PlayerMessage,
    },
    /// The client has all that it was told up to this tick.
    Noted(Tick),
    /// The connection has failed, and the player may come back.
    Away,
    /// The player has gone.
    Leave,
}

/// All that a cell has for a gateway after one tick. One is sent at every update tick, and between if need be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Feed {
    /// The tick that has ended.
    pub tick: Tick,
    /// Changes since the last update tick.
    pub news: Vec<News>,
    /// The state of the gateway's players.
    pub seats: Vec<SeatReport>,
    /// What the game tells players, each entity's in the order in which it spoke.
    pub posts: Vec<Post>,
}

/// A named channel of players: a hash of the name that nobody can make collide.
pub type ChannelId = [u8; 16];

/// Something that the game tells players.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Post {
    /// The entity that speaks; zero for the join hook.
    pub from: EntityId,
    /// Its name among that entity's posts, by which one that is sent twice is known.
    pub stamp: Stamp,
    /// The cell that last handed it over, and when. What it said there comes first.
    pub came_from: Option<(CellId, Tick)>,
    /// Who is told.
    pub to: Address,
    /// What. Only one player at a time is told anything but a message.
    pub notice: Notice,
}

/// Whom a post is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Address {
    /// One player, whose posts are numbered from 0.
    Player(SessionId, u64),
    /// The members of a channel.
    Channel(ChannelId),
    /// Every client.
    Zone,
    /// No client: every gateway keeps it, for one that may come.
    Gateways,
    /// Those who are near enough to an entity, and may see it. It may have died since.
    Near {
        /// Its position.
        at: DVec3,
        /// Its kind.
        kind: KindIndex,
        /// The teams that may see it, if its kind has such a mask.
        seen_by: Option<u32>,
    },
}

/// Where a player's entity is, and how far it has come with the player's deeds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeatReport {
    /// The player.
    pub session: SessionId,
    /// The entity, which the sender owns.
    pub entity: EntityId,
    /// How many times the player has gone from one entity to another.
    pub moves: u32,
    /// Its epoch.
    pub epoch: Epoch,
    /// The cell that it is about to be handed to.
    pub next_owner: Option<CellId>,
    /// Its position, from which the player looks.
    pub at: DVec3,
    /// How many deeds have arrived.
    pub deeds_received: u64,
    /// How many inputs have had their tick.
    pub inputs_applied: u32,
    /// How many wait for theirs.
    pub inputs_waiting: u8,
    /// The fields that only this player sees.
    #[serde(deserialize_with = "crate::pool::deserialize")]
    pub own_record: Bytes,
}

/// What a post says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Notice {
    /// A message or a reply.
    Message(PlayerMessage),
    /// The player is in a channel from now on, or is not.
    Membership(ChannelId, bool),
    /// The player has no entity, or no longer, and looks on from here.
    Spectate(DVec3),
    /// The join hook said no, for this reason.
    Refused(String),
    /// The game has thrown the player out, for this reason.
    Kicked(String),
    /// The seat is no longer this connection's, which ends for this reason.
    Unseated(String),
    /// The seat that this connection has claimed is its own.
    Resumed(Box<Resumption>),
    /// A visit has lost its seat.
    Parted(Box<Parting>),
    /// The player has arrived in another zone.
    Moved(Box<Onward>),
}

/// Where a visit stood when a new connection took it up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resumption {
    /// What the client may lack.
    pub backlog: Backlog,
    /// How many of its inputs have reached the entity.
    pub inputs_received: u32,
    /// As in the seat.
    pub messages_received: [u64; 2],
}

/// What is left of a seat, for a client that has yet to hear that it is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parting {
    /// Whose it was.
    pub visit: SessionId,
    /// Where the player looks on from, or why the visit is over.
    pub outcome: Result<DVec3, String>,
    /// Where they go on instead, if that is in another zone.
    pub onward: Option<Onward>,
    /// What the client may lack.
    pub backlog: Backlog,
}
