//! Code that simulates many entities together, such as physics, and keeps a state of its own on each cell.

use std::sync::Arc;

use cellmesh_wire as wire;
use glam::DVec3;

use super::{Context, Data, Level, Neighbour, Runner, update};
use crate::{EntityId, Game, State};

pub(super) type EngineFactory = dyn Fn() -> Box<dyn Engine> + Send + Sync;

/// Simulates a cell's entities together. Declare it with [`Game::engine`].
///
/// Only entities' fields survive a handover, and what an engine sees depends on the cell. So a game with one keeps
/// every rule of the contract but bit-identity on any number of cells.
pub trait Engine: Send + 'static {
    /// Runs in each tick, before any turn.
    fn step(&mut self, scene: &mut Scene<'_>);

    /// Runs at the start of the turn of each entity that `step` has [woken](Scene::wake), before its handlers.
    fn write(&mut self, turn: &mut Turn<'_>);
}

impl Game {
    /// Gives every cell an engine of its own. A game has at most one.
    pub fn engine<E: Engine>(mut self, make: impl Fn() -> E + Send + Sync + 'static) -> Self {
        self.equipment.tracks_changes = true;
        match self.engine.replace(Arc::new(move || Box::new(make()))) {
            Some(_) => self.mistaken("it has two engines".into()),
            None => self,
        }
    }
}

/// A cell's entities and all that they can sense, as they stood at the end of the last tick.
pub struct Scene<'a> {
    pub(super) scene: cellmesh_cell::Scene<'a>,
    pub(super) changes: Vec<wire::EntityId>,
    pub(super) data: &'a Data,
    pub(super) woken: &'a mut Vec<wire::EntityId>,
}

impl Scene<'_> {
    /// The length of a tick, in seconds.
    pub fn dt(&self) -> f64 {
        self.scene.schema().rules.dt()
    }

    /// K. A handover takes a tick more.
    pub fn far_ticks(&self) -> u32 {
        self.scene.schema().rules.far_ticks
    }

    /// The game's level, if it has one.
    pub fn level(&self) -> Option<&Level> {
        self.data.find()
    }

    /// The entities that have come, changed, gone or changed owner since the last step, in order of id.
    pub fn changes(&self) -> impl Iterator<Item = EntityId> {
        self.changes.iter().copied().map(EntityId)
    }

    /// One entity, unless it has gone.
    pub fn get(&self, id: EntityId) -> Option<Neighbour<'_>> {
        self.scene.get(id.0).map(|sensed| Neighbour::new(self.scene.schema(), sensed))
    }

    /// Whether this cell owns an entity, and that neither rides, teleports nor has despawned.
    pub fn drives(&self, id: EntityId) -> bool {
        self.scene.drives(id.0)
    }

    /// Whether this cell owns an entity, and that rides on another.
    pub fn carries(&self, id: EntityId) -> bool {
        self.scene.carries(id.0)
    }

    /// Gives one of this cell's entities a turn in this tick, which begins with [`Engine::write`]. The time that the
    /// step takes counts as the load of these entities.
    pub fn wake(&mut self, id: EntityId) {
        self.scene.wake(id.0);
        self.woken.push(id.0);
    }

    /// Names the sets of entities that should each be on one cell, in place of those named before. A set goes to the
    /// cell that has most of it, and then crosses borders as one.
    pub fn gather(&mut self, piles: impl IntoIterator<Item = Vec<EntityId>>) {
        self.scene.gather(piles.into_iter().map(|pile| pile.into_iter().map(|id| id.0).collect()).collect());
    }
}

/// One entity's turn.
pub struct Turn<'a> {
    turn: cellmesh_cell::Turn<'a>,
    runner: &'a mut Runner,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(turn: cellmesh_cell::Turn<'a>, runner: &'a mut Runner) -> Self {
        Self { turn, runner }
    }

    /// The entity's id.
    pub fn id(&self) -> EntityId {
        EntityId(self.turn.id())
    }

    /// Moves the entity, whatever its kind. As with any move, it is held to `max_speed` when the turn ends.
    pub fn set_position(&mut self, at: DVec3) {
        *self.turn.state_mut().0 = at;
    }

    /// Runs code with all the powers of a `think`, if the entity is of that kind or has that group, and has not
    /// despawned.
    pub fn update<S: State, R>(&mut self, code: impl FnOnce(&mut S, &mut Context) -> R) -> Option<R> {
        let Self { turn, runner } = self;
        let applies = turn.senses().schema().kind(turn.kind()).is_some_and(|kind| kind.has(S::TAG));
        let result = (applies && !turn.is_despawned()).then(|| update(turn, runner, None, code));
        runner.conclude(turn);
        result
    }
}
