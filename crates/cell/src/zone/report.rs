//! What a cell tells the master: its load, its counters and, on request, its entities.

use std::time::Duration;

use cellmesh_wire::batch::Parcel;
use cellmesh_wire::control::{Row, ToMaster};
use cellmesh_wire::entity::Entity;
use cellmesh_wire::inspect::{Census, Focus, LEASE_S, MAX_DOTS, MAX_FOCUSED};
use cellmesh_wire::map::LoadPoint;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::report::CellReport;
use cellmesh_wire::{CellId, Tick};

use super::Zone;
use crate::journal::Event;
use crate::load::{self, MAX_POINTS, OVERHEAD_US};
use crate::population::Resident;

/// The most points from which the first masts are laid out.
const MAX_FIRST_POINTS: usize = 4096;
/// The most entities that have been set aside that a report names.
const MAX_NAMED: usize = 16;
/// A dump goes in parts of about this size.
const DUMP_PART_BYTES: usize = 1 << 20;

fn row(cell: CellId, entity: &Entity) -> Option<Row> {
    let Entity { id, epoch, kind, at, .. } = *entity;
    entity.unborn_until.is_none().then(|| Row { id, epoch, cell, kind, at, record: entity.record.clone() })
}

pub(super) fn worsen(worst_ms: &mut f32, seconds: f64) {
    *worst_ms = worst_ms.max((seconds * 1e3) as f32);
}

impl Zone {
    pub fn note_length(&mut self, length: Duration) {
        worsen(&mut self.vitals.0.tick_ms, length.as_secs_f64());
    }

    fn note_queues(&mut self) {
        let age =
            |since: Option<Tick>| self.schema.rules.seconds_at(Tick(self.tick - since.unwrap_or(self.tick)));
        worsen(&mut self.vitals.0.unacknowledged_ms, age(self.outbox.ledger.oldest().map(|oldest| oldest.0)));
        worsen(
            &mut self.vitals.0.parked_ms,
            age(self.letters.iter().map(|letter| letter.0.stamp.tick).min()),
        );
    }

    pub fn inspect(&mut self, mut focus: Focus) {
        focus.entities.truncate(MAX_FOCUSED);
        self.inspection = (self.tick + self.schema.rules.ticks_in(LEASE_S), focus.entities);
    }

    fn census(&self) -> Census {
        let born = self.population.iter().map(|each| &each.entity).filter(|each| each.unborn_until.is_none());
        let mut dots: Vec<_> = born.map(|entity| (entity.id, entity.kind, entity.at)).collect();
        let share = MAX_DOTS / self.cells.len().max(1);
        if dots.len() > share {
            dots.select_nth_unstable_by_key(share, |dot| dot.0);
            dots.truncate(share);
        }
        Census {
            dots,
            rows: self.inspection.1.iter().filter_map(|&id| row(self.me, self.entity(id)?)).collect(),
        }
    }

    pub fn report(&self) -> CellReport {
        CellReport {
            tick: self.tick,
            roster_version: self.roster_version,
            entities: self.population.living() as u64,
            ghosts: self.scene.count().saturating_sub(self.population.living()) as u64,
            empty: self.is_empty(),
            load: Vec::new(),
            strain: self.strain,
            counters: self.counters,
            vitals: self.vitals.1,
            stale_cause: self.stale_cause.map(str::to_owned),
            has_legacies: self.ledger().has_legacies(),
            set_aside: self.set_aside.iter().copied().take(MAX_NAMED).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        self.population.is_empty()
            && self.expected.is_empty()
            && self.jobs.is_empty()
            && !self.transfers.has_receipts()
    }

    /// Whether the cell has held and carried nothing for long enough that nothing more is on its way.
    pub fn is_idle(&self) -> bool {
        self.tick - self.last_busy > 2 * self.far
    }

    /// If nobody waits for anything that the coming ticks could do, the first of them that anybody hears of.
    pub fn dormant_until(&self) -> Option<Tick> {
        let has_chores = [&self.to_judge, &self.sweep, &self.changed].iter().any(|ids| !ids.is_empty())
            || !(self.letters.is_empty() && self.leaving.is_empty() && self.expected.is_empty())
            || !(self.searches.is_empty() && self.boarders.is_empty())
            || !(self.jobs.is_empty() && self.desk_posts.is_empty())
            || self.visits.has_chores()
            || self.transfers.is_mustered()
            || self.dump_at.is_some();
        let is_watched = self.ghosts.peers().next().is_some() || self.feeds.peers().next().is_some();
        (self.tick > self.start
            && self.population.is_asleep()
            && self.outbox.is_empty()
            && !has_chores
            && !is_watched)
            .then(|| self.tick + (self.report_period - self.tick.0.rem_euclid(self.report_period)))
    }

    pub(super) fn rows(&self) -> Vec<Row> {
        self.population.iter().filter_map(|resident| row(self.me, &resident.entity)).collect()
    }

    pub(super) fn report_founding(&mut self, member: &mut Member) {
        if self.founding.take().is_some() {
            let first = self.population.iter().map(|resident| &resident.entity);
            let first = first.filter(|each| each.unborn_until == Some(self.start) && each.seat.is_none());
            let mut points: Vec<_> =
                first.map(|entity| (entity.id, LoadPoint { at: entity.at, load: OVERHEAD_US })).collect();
            member.send(Peer::Master, &ToMaster::FirstEntities(load::sample(&mut points, MAX_FIRST_POINTS)));
        }
    }

    /// Counts a turn towards the next report.
    pub(super) fn note_turn(&mut self, resident: &mut Resident) {
        resident.turns += 1;
        if self.tick.is_every(self.report_period) {
            self.weigh(resident);
        } else if resident.entity.wakes > self.tick + 1 {
            self.dozed.push(resident.entity.id);
        }
    }

    fn weigh(&mut self, resident: &mut Resident) {
        let (turns, entity) = (std::mem::take(&mut resident.turns), &resident.entity);
        if turns > 0 && self.body(entity.kind).is_some() {
            // One that came during the period has had fewer turns here than it will in the next.
            let is_awake = entity.wakes <= self.tick + 1;
            let duty = if is_awake { 1.0 } else { (turns as f32 / self.report_period as f32).min(1.0) };
            // No border divides a pile, so the master must see it as one load.
            let pile = self.piled.get(&entity.id).copied().flatten();
            let at = pile.or(entity.anchors().last()).unwrap_or(entity.at);
            self.load
                .push((entity.id, LoadPoint { at, load: (OVERHEAD_US + entity.travels.cost_us) * duty }));
        }
    }

    pub(super) fn report_load(&mut self, member: &mut Member) {
        if !self.tick.is_every(self.report_period) {
            return;
        }
        while let Some(id) = self.dozed.pop() {
            let Some(mut resident) = self.population.lend(id) else { continue };
            self.weigh(&mut resident);
            self.population.put_back(resident);
        }
        self.set_aside.retain(|&id| self.population.get(id).is_some());
        self.vitals.1 = std::mem::take(&mut self.vitals.0);
        if self.tick <= self.inspection.0 {
            member.send(Peer::Master, &ToMaster::Census(self.census()));
        }
        let report = CellReport { load: load::sample(&mut self.load, MAX_POINTS), ..self.report() };
        member.send(Peer::Master, &ToMaster::Cell(report));
    }

    /// Entities that have left and may not have arrived are included. The master keeps the highest epoch of each.
    pub(super) fn report_dump(&mut self, member: &mut Member) {
        let Some(tick) = self.dump_at.take_if(|tick| *tick <= self.tick) else { return };
        let in_flight = self.outbox.in_flight().filter_map(|(to, parcel)| match parcel {
            Parcel::Handover(handover) => row(to, &handover.entity),
            _ => None,
        });
        let (mut part, mut bytes) = (Vec::new(), 0);
        for row in self.rows().into_iter().chain(in_flight) {
            bytes += size_of::<Row>() + row.record.len();
            part.push(row);
            if bytes >= DUMP_PART_BYTES {
                member.send(Peer::Master, &ToMaster::Dump(tick, std::mem::take(&mut part), false));
                bytes = 0;
            }
        }
        member.send(Peer::Master, &ToMaster::Dump(tick, part, true));
    }

    pub(super) fn conclude(&mut self, census: Option<Vec<Row>>) {
        if !(self.is_empty() && self.letters.is_empty() && self.searches.is_empty())
            || self.outbox.in_flight().next().is_some()
        {
            self.last_busy = self.tick;
        }
        self.note_queues();
        let stale = self.stale.take();
        self.stale_cause = stale.or(self.stale_cause);
        if let Some(cause) = stale {
            self.counters.stale_ticks += 1;
            tracing::debug!(tick = self.tick.0, cause, "a tick is stale on cell {}", self.me);
        }
        if let Some(rows) = census {
            self.journal.note(self.tick, || Event::Census(rows, stale));
        }
    }
}
