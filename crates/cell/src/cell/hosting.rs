//! A cell that a host drives, in place of a master, its neighbours and a clock.

use std::time::Duration;

use cellmesh_wire::entity::Entity;
use cellmesh_wire::roster::World;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, EntityId, Tick, Time};

use super::{Cell, Equipment};
use crate::hosted::{Given, Made, Snapshot};
use crate::pace::Start;
use crate::zone::Zone;

impl Cell {
    /// A host's cell, as it stood. With `founds`, its next tick makes the world's first entities.
    pub fn hosted(
        schema: Schema,
        equipment: Equipment,
        me: CellId,
        (seed, founds): (u64, bool),
        snapshot: Snapshot,
    ) -> Self {
        let world = World { seed, founder: if founds { me } else { CellId(0) }, ..World::default() };
        let mut zone = Zone::new(me, schema.clone(), equipment.clone(), &world, snapshot.tick(), false);
        zone.resume(snapshot);
        Self {
            zone: Some(zone),
            tape: Some(Vec::new()),
            ..Self::new(Time(0), schema, equipment, String::new())
        }
    }

    /// Begins a tick, which must be after the last.
    pub fn begin_hosted_tick(&mut self, tick: Tick, given: Vec<Given>) {
        let Some(zone) = &mut self.zone else { return };
        let skipped = (tick - zone.tick - 1).max(0) as u64;
        zone.open_tick(&Start { tick, late: Duration::ZERO, skipped, overdue: false }, true);
        zone.receive_given(given);
    }

    /// Ends it.
    pub fn end_hosted_tick(&mut self) -> Made {
        while self.next_turn().is_some() {}
        self.zone.as_mut().map(|zone| zone.close_hosted_tick(&mut self.member)).unwrap_or_default()
    }

    /// How it stands between two ticks.
    pub fn snapshot(&self) -> Snapshot {
        self.zone.as_ref().map(Zone::snapshot).unwrap_or_default()
    }

    /// Its entities, the unborn too, in no particular order.
    pub fn entities(&self) -> impl Iterator<Item = &Entity> {
        self.zone.iter().flat_map(|zone| zone.population.iter()).map(|resident| &resident.entity)
    }

    /// One of those.
    pub fn entity(&self, id: EntityId) -> Option<&Entity> {
        Some(&self.zone.as_ref()?.population.get(id)?.entity)
    }

    /// Whether [`Given::Move`] would move one.
    pub fn is_free(&self, id: EntityId) -> bool {
        self.zone.as_ref().is_some_and(|zone| zone.is_free(id))
    }

    /// Writes an entity between two ticks, as only a cheat would.
    pub fn tamper(&mut self, id: EntityId, write: impl FnOnce(&mut Entity)) {
        if let Some(resident) = self.zone.as_mut().and_then(|zone| zone.population.get_mut(id)) {
            write(&mut resident.entity);
        }
    }
}
