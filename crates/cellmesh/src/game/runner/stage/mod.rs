//! A tick for an engine that keeps objects of its own, and writes them all at once.
//!
//! The turn of every entity that is awake is held open for the whole tick. One that the engine leaves alone falls asleep,
//! and is given a turn again when it is written, so the engine never has to know.

mod acts;
mod events;
#[cfg(test)]
pub(in crate::game) mod tests;

use std::collections::BTreeMap;
use std::time::Instant;

use cellmesh_cell::{Admission, Cell, Join};
use cellmesh_wire::entity::Entity;
use cellmesh_wire::schema::KindIndex;
use cellmesh_wire::{EntityId, Epoch, Tag, Tick};
use glam::DVec3;

pub use self::acts::Way;
pub use self::events::CellEvent;
use self::events::Post;
use super::{Runner, elapsed_us};
use crate::binding::{Change, Objects};

/// What is known of an entity while it is this cell's.
#[derive(Default)]
struct Owned {
    epoch: Epoch,
    /// Where the engine takes it to be.
    at: DVec3,
    /// The number of its held turn.
    turn: Option<u32>,
}

/// An entity that this cell owns, as it stands before the engine has run.
#[derive(Clone, Copy)]
struct Sighting {
    id: EntityId,
    kind: Tag,
    epoch: Epoch,
    at: DVec3,
}

impl Sighting {
    fn of(&Entity { id, epoch, at, .. }: &Entity, kind: Tag) -> Self {
        Self { id, kind, epoch, at }
    }
}

struct Held {
    slot: u32,
    draws: u32,
    is_touched: bool,
}

/// What lasts from one of an engine's ticks to the next.
#[derive(Default)]
pub(crate) struct Stage {
    objects: Objects<Owned>,
    held: Vec<Held>,
    /// Empty between calls, and kept for its memory.
    sightings: Vec<Sighting>,
    /// The entities to look at in the next tick, though no news may come of them.
    doubtful: Vec<EntityId>,
    /// The world-wide entities, as the engine was last told of them.
    worldwide: BTreeMap<EntityId, Vec<u8>>,
    joins: Vec<Option<Join>>,
    is_founding: bool,
    post: Post,
    tick: Tick,
    started: Option<Instant>,
}

impl Stage {
    /// The cell has started afresh, with no entities.
    pub fn forget_all(&mut self) {
        self.objects.destroy_if(|_| true);
        self.worldwide.clear();
    }

    /// Takes note of an entity that this cell owns.
    #[inline]
    fn own(&mut self, entity: Sighting) -> (u32, bool) {
        let slot =
            self.objects.find(entity.id).unwrap_or_else(|| self.objects.create(entity.id, entity.kind));
        let object = self.objects.at(slot);
        // A cell that skips ticks can have an entity back before it has seen it go.
        let is_new = !object.is_promoted || object.data.epoch != entity.epoch;
        let has_moved = object.data.at != entity.at;
        (object.data.epoch, object.data.at) = (entity.epoch, entity.at);
        if is_new {
            self.objects.set_promoted(slot, false);
            self.objects.set_promoted(slot, true);
        } else if has_moved {
            self.objects.tell(Change::Update, slot);
        }
        (slot, is_new)
    }
}

/// A tick in progress.
pub struct EngineTick<'a> {
    pub(crate) cell: &'a mut Cell,
    pub(crate) runner: &'a mut Runner,
    pub(crate) stage: &'a mut Stage,
}

impl EngineTick<'_> {
    pub(crate) fn open(&mut self, tick: Tick) {
        (self.stage.tick, self.stage.started) = (tick, self.runner.timing.start());
        self.stage.is_founding = self.runner.open_world(self.cell);
        if self.runner.game.join.is_some() {
            self.runner.admit_joins(self.cell);
        }
        self.stage.joins.extend(std::iter::from_fn(|| self.cell.next_join()).map(Some));
        self.stage.post.restart();
        let mut news = self.cell.scene().map(|mut scene| scene.take_changes()).unwrap_or_default();
        news.append(&mut self.stage.doubtful);
        self.follow_worldwide(&mut news);
        self.hold_turns();
        news.into_iter().for_each(|id| self.examine(id));
    }

    fn follow_worldwide(&mut self, news: &mut Vec<EntityId>) {
        let (Some(senses), known) = (self.cell.senses(), &mut self.stage.worldwide) else { return };
        for each in senses.worldwide() {
            let is_same = known.get(&each.id).is_some_and(|record| record == each.record);
            if !is_same {
                known.insert(each.id, each.record.into());
            }
            // One that sleeps can be inherited with no news of that.
            let is_ghost =
                || self.stage.objects.find(each.id).is_some_and(|slot| !self.stage.objects.is_promoted(slot));
            news.extend((!is_same || self.cell.resident(each.id).is_some() && is_ghost()).then_some(each.id));
        }
        news.extend(known.extract_if(.., |&id, _| self.cell.ghost(id).is_none()).map(|gone| gone.0));
    }

    /// Begins every turn that is due. That of a kind which the engine does not run is run at once.
    fn hold_turns(&mut self) {
        let Self { cell, runner, stage } = self;
        let mut sightings = std::mem::take(&mut stage.sightings);
        while let Some(mut turn) = cell.next_turn() {
            let Some(kind) = runner.foreign_tag(turn.kind()) else {
                runner.run_turn(&mut turn);
                continue;
            };
            let entity @ Entity { inbox, offers, seat, mishap, .. } = turn.entity();
            if !inbox.is_empty() || !offers.is_empty() || seat.is_some() || mishap.is_some() {
                stage.post.busy.push((stage.held.len() + sightings.len()) as u32);
            }
            sightings.push(Sighting::of(entity, kind));
            cell.hold_turn();
        }
        // In a loop of their own, these look-ups wait for memory together.
        for sighting in sightings.drain(..) {
            let ((slot, is_new), number) = (stage.own(sighting), stage.held.len());
            stage.objects.at(slot).data.turn = Some(number as u32);
            stage.held.push(Held { slot, draws: 0, is_touched: false });
            if let Some(mut turn) = is_new.then(|| cell.held_turn(number)).flatten() {
                // Typed code spawns it without the groups that only the engine has.
                turn.complete_record();
            }
        }
        stage.sightings = sightings;
    }

    /// Brings the engine's object for an entity up to date, unless that has a turn.
    #[inline]
    fn examine(&mut self, id: EntityId) {
        let Self { cell, runner, stage } = self;
        let slot = stage.objects.find(id);
        if slot.is_some_and(|slot| stage.objects.at(slot).data.turn.is_some()) {
            return;
        }
        let resident = cell.resident(id);
        if let Some(entity) = resident.filter(|entity| entity.thought < stage.tick) {
            runner
                .foreign_tag(entity.kind)
                .into_iter()
                .for_each(|kind| _ = stage.own(Sighting::of(entity, kind)));
            return;
        }
        // It cannot have a turn yet.
        stage
            .doubtful
            .extend(resident.filter(|entity| runner.foreign_tag(entity.kind).is_some()).map(|_| id));
        match (slot, cell.ghost(id).and_then(|ghost| runner.foreign_tag(ghost.kind))) {
            (None, Some(kind)) => _ = stage.objects.create(id, kind),
            (Some(slot), Some(_)) => {
                stage.objects.set_promoted(slot, false);
                stage.objects.tell(Change::Update, slot);
            }
            (Some(slot), None) => stage.objects.destroy(slot),
            (None, None) => {}
        }
    }

    /// Ends every turn. The engine's time counts as the load of these entities.
    pub(crate) fn close(&mut self) {
        let Self { cell, runner, stage } = self;
        for join in stage.joins.drain(..).flatten() {
            cell.admit(&join, Admission::Spectate(cell.schema().rules.middle()));
        }
        let share_us = stage.started.map(|started| elapsed_us(started) / stage.held.len().max(1) as f32);
        while let Some((mut turn, held)) = cell.resume_turn().zip(stage.held.pop()) {
            let object = &mut stage.objects.at(held.slot).data;
            (object.at, object.turn) = (turn.state().0, None);
            let entity = turn.entity();
            if entity.is_dying || entity.passage.is_some() || turn.is_retiring() {
                stage.doubtful.push(entity.id);
                runner.has_concluded = false;
                runner.draws.set(held.draws.into());
                runner.conclude(&mut turn);
            } else if !held.is_touched && entity.seat.is_none() {
                turn.sleep_until(Tick::NEVER);
            }
            turn.charge(share_us.unwrap_or(runner.kinds[usize::from(turn.kind())].cost_us));
        }
    }
}

impl Runner {
    /// The tag of a kind, if an engine runs it.
    #[inline]
    fn foreign_tag(&self, kind: KindIndex) -> Option<Tag> {
        self.kinds.get(usize::from(kind))?.foreign_tag
    }
}
