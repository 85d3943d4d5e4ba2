//! What comes to a cell's entities and goes from them, as Bevy's messages and components.

use bevy_ecs::prelude::*;
use cellmesh::EntityId;

/// A message to an owned entity, from another or from a timer. It comes exactly once.
#[derive(Message, Debug)]
#[non_exhaustive]
pub struct FromEntity<M: Send + Sync + 'static> {
    /// Whom it is for.
    pub to: Entity,
    /// Its sender. A timer has none.
    pub sender: Option<EntityId>,
    /// The message.
    pub message: M,
}

/// A message of an owned entity's that comes back, as its target is gone.
#[derive(Message, Debug)]
#[non_exhaustive]
pub struct Undelivered<M: Send + Sync + 'static> {
    /// Its sender.
    pub from: Entity,
    /// The target that is gone.
    pub to: EntityId,
    /// The message.
    pub message: M,
}

/// A message to an owned entity from its player.
#[derive(Message, Debug)]
#[non_exhaustive]
pub struct FromPlayer<M: Send + Sync + 'static> {
    /// Whom it is for.
    pub to: Entity,
    /// The message.
    pub message: M,
}

/// Write this to send a message from an owned entity to any other.
#[derive(Message, Debug)]
pub struct ToEntity<M: Send + Sync + 'static> {
    /// Its sender.
    pub from: EntityId,
    /// Its target.
    pub to: EntityId,
    /// The message.
    pub message: M,
}

/// Write this to send an owned entity's player a message.
#[derive(Message, Debug)]
pub struct ToPlayer<M: Send + Sync + 'static> {
    /// The entity.
    pub from: EntityId,
    /// The message.
    pub message: M,
}

/// A player asks to come in, and the game has no `on_join`. Answer through [`Cell`](crate::Cell) in this tick, or they look on.
#[derive(Message, Debug)]
#[non_exhaustive]
pub struct Joining {
    /// The name that they gave: any text of up to 64 bytes.
    pub name: String,
    /// The id that their token proves. A guest has none.
    pub player: Option<String>,
    pub(super) number: (cellmesh::Tick, usize),
}

/// The input of an owned entity's player for this tick. One without a player lacks it.
#[derive(Component, Debug)]
#[non_exhaustive]
pub struct Input<I: Send + Sync + 'static> {
    /// The input.
    pub input: I,
    /// Whether it is new. If none has come, the last repeats.
    pub is_fresh: bool,
    /// How many seconds old the player's picture was. Rewind their shots by it.
    pub view_lag: f64,
}
