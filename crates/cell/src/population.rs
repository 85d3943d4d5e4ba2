//! The entities that a cell owns, and when each next needs attention. One that sleeps is never looked at.

use std::collections::BTreeSet;

use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::{Entity, Move};
use cellmesh_wire::{EntityId, Tick};
use rustc_hash::FxHashMap;

/// An entity, with what only its present owner needs to know of it.
#[derive(Debug)]
pub(crate) struct Resident {
    pub entity: Entity,
    /// The chunks that it keeps the cell interested in.
    pub anchors: Vec<Chunk>,
    pub moving: Option<Move>,
    /// Where other cells last heard of it.
    pub ghosted_in: Option<Chunk>,
    /// Where gateways did.
    pub shown_in: Option<Chunk>,
    /// Whether it is on the list for the next update of the gateways.
    pub awaits_showing: bool,
    /// Its turns since the last report to the master.
    pub turns: u32,
    /// Whether it has yet to have a turn since another cell, perhaps of an older build, wrote it.
    pub may_lack_fields: bool,
    next_turn: Tick,
}

impl Resident {
    pub fn new(entity: Entity) -> Box<Self> {
        Box::new(Self {
            entity,
            anchors: Vec::new(),
            moving: None,
            ghosted_in: None,
            shown_in: None,
            awaits_showing: false,
            turns: 0,
            may_lack_fields: false,
            next_turn: Tick::NEVER,
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Population {
    residents: FxHashMap<EntityId, Box<Resident>>,
    /// The last tick whose turns have been lined up.
    lined_up: Tick,
    turns: Vec<EntityId>,
    /// Most entities are due in the very next tick, and take this short way.
    soon: Vec<EntityId>,
    later: BTreeSet<(Tick, EntityId)>,
    births: BTreeSet<(Tick, EntityId)>,
}

impl Population {
    pub fn new(tick: Tick) -> Self {
        Self { lined_up: tick, ..Self::default() }
    }

    /// Adds a resident, or puts one back, and books its next turn.
    pub fn insert(&mut self, resident: Box<Resident>) {
        let entity = &resident.entity;
        let (id, birth) = (entity.id, entity.unborn_until);
        let has_deeds = |seat: &cellmesh_wire::entity::Seat| {
            !seat.inputs.is_empty() || !seat.messages.is_empty() || seat.left
        };
        let next = match entity.seat.as_deref().is_some_and(has_deeds) {
            true => Tick::LONG_AGO,
            false => {
                let landing = entity.teleports.front().map(|landing| landing.0);
                entity.inbox.iter().map(|letter| letter.due).chain(landing).fold(entity.wakes, Tick::min)
            }
        };
        self.residents.insert(id, resident);
        self.births.extend(birth.map(|birth| (birth, id)));
        self.wake(id, next);
    }

    /// Gives an entity a turn at `tick` at the latest, or as soon after as it may have one.
    pub fn wake(&mut self, id: EntityId, tick: Tick) {
        let Some(resident) = self.residents.get_mut(&id) else { return };
        let tick = tick.max(resident.entity.thought + 1).max(self.lined_up + 1);
        if tick >= resident.next_turn || resident.entity.unborn_until.is_some() {
            return;
        }
        if resident.next_turn != Tick::NEVER {
            self.later.remove(&(resident.next_turn, id));
        }
        resident.next_turn = tick;
        if tick == self.lined_up + 1 {
            self.soon.push(id);
        } else {
            self.later.insert((tick, id));
        }
    }

    pub fn remove(&mut self, id: EntityId) -> Option<Box<Resident>> {
        let mut resident = self.residents.remove(&id)?;
        if resident.next_turn > self.lined_up + 1 {
            self.later.remove(&(resident.next_turn, id));
        }
        if let Some(birth) = resident.entity.unborn_until {
            self.births.remove(&(birth, id));
        }
        resident.next_turn = Tick::NEVER;
        Some(resident)
    }

    pub fn line_up(&mut self, tick: Tick) {
        self.lined_up = tick;
        self.turns.append(&mut self.soon);
        while let Some(&(_, id)) = self.later.first().filter(|first| first.0 <= tick) {
            self.later.pop_first();
            self.turns.push(id);
        }
    }

    /// Takes out the next entity that has a turn in this tick.
    pub fn take_next(&mut self) -> Option<Box<Resident>> {
        loop {
            let id = self.turns.pop()?;
            if self.get(id).is_some_and(|resident| resident.next_turn <= self.lined_up) {
                return self.remove(id);
            }
        }
    }

    /// Takes out the next entity whose birth is due.
    pub fn take_unborn(&mut self, tick: Tick) -> Option<Box<Resident>> {
        let &(_, id) = self.births.first().filter(|first| first.0 <= tick)?;
        self.remove(id)
    }

    pub fn get(&self, id: EntityId) -> Option<&Resident> {
        self.residents.get(&id).map(Box::as_ref)
    }

    pub fn get_mut(&mut self, id: EntityId) -> Option<&mut Resident> {
        self.residents.get_mut(&id).map(Box::as_mut)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Resident> {
        self.residents.values().map(Box::as_ref)
    }

    /// The ids of the residents that a test picks.
    pub fn select(&self, picks: impl Fn(&Entity) -> bool) -> Vec<EntityId> {
        self.iter().filter(|resident| picks(&resident.entity)).map(|resident| resident.entity.id).collect()
    }

    pub fn living(&self) -> usize {
        self.residents.len() - self.births.len()
    }

    pub fn is_empty(&self) -> bool {
        self.residents.is_empty()
    }
}
