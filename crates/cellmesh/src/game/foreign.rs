//! Declaring what an engine runs in its own loop, and what a cell's code needs to name it without a type.

use std::collections::BTreeSet;

use cellmesh_cell::Newborn;
use cellmesh_wire::schema::{Kind, MessageType, Schema};
use cellmesh_wire::{Tag, record};
use glam::DVec3;

use super::handlers::{Handlers, Source};
use super::{Context, KindOptions, Neighbour, Query};
use crate::{Entity, EntityId, Error, Game, Group, Message};

#[derive(Clone, Default)]
pub(super) struct Foreign {
    pub kinds: BTreeSet<Tag>,
    /// Those that have no Rust type.
    pub messages: Vec<MessageType>,
    /// What the engine is told of. The rest is left to handlers.
    pub awaited: BTreeSet<Source>,
    /// An engine, for the simulator.
    #[cfg(test)]
    pub script: Option<fn() -> super::runner::stage::tests::Script>,
}

impl Game {
    /// The game, for a cell that an engine runs.
    pub(crate) fn for_engine(mut self) -> Result<Self, Error> {
        if self.engine.is_some() || self.chunks.is_some() {
            return Err(Error::new(
                "a game that an engine runs can have neither an `Engine` nor hooks for chunks",
            ));
        }
        self.equipment.tracks_changes = true;
        Ok(self)
    }
}

/// How a message comes to an engine's entity.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaited {
    /// From an entity or a timer.
    Sent,
    /// From its player.
    FromPlayer,
    /// Back, as its target is gone.
    Undelivered,
}

/// Adds a kind that the engine runs.
pub fn kind<T: Entity>(mut game: Game, options: impl FnOnce(KindOptions) -> KindOptions) -> Game {
    game.foreign.kinds.insert(T::TAG);
    game.driven_kind_with::<T>(options)
}

/// Likewise, one that has no type. Unless it `outlives` its player, it despawns when they go.
pub fn raw_kind(mut game: Game, kind: Kind, is_kept: bool, outlives: bool) -> Game {
    game.foreign.kinds.insert(kind.tag);
    let stays = Handlers { target: (kind.tag, "a kind"), source: Source::Leave, handler: |_, _, _, _| {} };
    game.handlers.extend(outlives.then_some(stays));
    game.add_kind(KindOptions { is_kept, ..KindOptions::raw(kind) })
}

/// Adds a group's fields to a kind whose struct lacks them.
pub fn group<T: Entity, G: Group>(mut game: Game) -> Game {
    let Some(kind) = game.kinds.iter_mut().find(|kind| kind.tag == T::TAG) else {
        return game.mistaken(format!("`{}` is added to `{}` before that is declared", G::NAME, T::NAME));
    };
    kind.groups.push(G::TAG);
    G::describe(&mut kind.fields);
    game
}

/// Has the engine told of a type of message.
pub fn message<M: Message>(mut game: Game, way: Awaited) -> Game {
    game.foreign.awaited.insert(match way {
        Awaited::Sent => Source::Entity(M::TAG),
        Awaited::FromPlayer => Source::Player(M::TAG),
        Awaited::Undelivered => Source::Undelivered(M::TAG),
    });
    game.message::<M>(way == Awaited::FromPlayer)
}

/// Adds a message that has no type, of which the engine is told however it comes. It comes back only if it `returns`.
pub fn raw_message(
    mut game: Game,
    ty: MessageType,
    reply: Option<&str>,
    returns: bool,
    is_input: bool,
) -> Game {
    let sources = [Source::Entity, Source::Player, Source::Offer, Source::Settle, Source::Findings];
    game.foreign.awaited.extend(sources.map(|source| source(ty.tag)));
    game.foreign.awaited.extend(returns.then_some(Source::Undelivered(ty.tag)));
    if let Some(reply) = reply.filter(|_| !ty.from_players) {
        game = game.noting_reply_named(&ty.name, reply);
    }
    game.input = is_input.then_some(ty.tag).or(game.input);
    game.foreign.messages.push(ty);
    game
}

/// An entity to be made. The fields that the record lacks are blank.
pub(super) fn newborn(schema: &Schema, kind: Tag, at: DVec3, mut record: Vec<u8>) -> Result<Newborn, Error> {
    let kind = schema.kind_index(kind).ok_or_else(|| Error::new("the game has no such kind"))?;
    record::complete(&mut record, &schema.kinds[usize::from(kind)].fields);
    Ok(Newborn { kind, at, record })
}

/// As [`Context::spawn`].
pub fn spawn(world: &Context, kind: Tag, at: DVec3, record: Vec<u8>) -> Result<EntityId, Error> {
    newborn(world.schema(), kind, at, record).map(|newborn| world.spawn_newborn(newborn))
}

/// As [`Query::only`].
pub fn only(mut query: Query, kind_or_group: Tag) -> Query {
    query.query.only = Some(kind_or_group);
    query
}

/// An entity's kind.
pub fn tag_of(neighbour: &Neighbour<'_>) -> Tag {
    neighbour.schema.kind(neighbour.sensed.kind).map_or(Tag(0), |kind| kind.tag)
}
