//! The zones of a simulation besides the first, which is the one that all else reads.

use cellmesh_wire::play::Visit;
use cellmesh_wire::zones::ZoneId;

use super::{Player, Simulation};
use crate::__private::from_record;
use crate::{Entity, EntityId, Error, Position};

impl Simulation {
    /// The zones that run, `main` first. An instance has its number after its name: `crypt/7`.
    pub fn zones(&self) -> Vec<String> {
        [&ZoneId::default()].into_iter().chain(self.sim.other_zones()).map(ZoneId::to_string).collect()
    }

    /// As [`Self::entities`], in any of those. One that does not run has none.
    ///
    /// # Panics
    /// If the game has no such zone.
    #[track_caller]
    pub fn entities_in<T: Entity>(&self, zone: &str) -> Vec<(EntityId, T)> {
        let declared = zone.parse().and_then(|zone| self.game.of_zone(&zone).map(|_| zone));
        let zone = declared.unwrap_or_else(|problem| panic!("{problem}"));
        let Some(checker) = self.sim.checker_of(&zone) else { return Vec::new() };
        let kind = checker.schema().kind_index(T::TAG);
        let rows = checker.rows().into_iter().filter(|row| Some(row.kind) == kind);
        rows.map(|row| (EntityId(row.id), from_record(row.at, &row.record))).collect()
    }

    /// As [`Self::watch`], in any zone. Fails if that is no zone's name.
    pub fn watch_in(&mut self, zone: &str, at: impl Position) -> Result<Player, Error> {
        Ok(self.visit(&Visit::WatchIn(zone.parse().map_err(Error::new)?, at.to_space()), None))
    }
}
