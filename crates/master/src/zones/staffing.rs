//! A zone besides the first has every gateway, and cells that the processes of other cells start for it.

use std::collections::BTreeMap;
use std::time::Duration;

use cellmesh_wire::control::{FromMaster, Role};
use cellmesh_wire::zones::{Standing, ZoneId};
use cellmesh_wire::{CellId, GatewayId, Time};

use super::{Other, State};
use crate::admission::MAX_NODES;
use crate::master::Master;
use crate::nodes::{CellEntry, Stage};
use crate::scaling::Order;

/// How long a recruiter has to start a cell before another is asked.
const RECRUITING: Duration = Duration::from_secs(3);
/// One to run it and one to be its backup.
const USUAL_CELLS: usize = 2;

/// The cells that recruiters have been asked to start for a zone.
#[derive(Debug)]
pub(super) struct Promise {
    /// How many it should have, and by when.
    cells: usize,
    until: Time,
    /// How many of them in each process that has been asked.
    processes: BTreeMap<u64, usize>,
}

fn stays(cell: &CellEntry) -> bool {
    cell.stage <= Stage::Running && !cell.awaits_drain
}

impl Other {
    fn is_settled(&self) -> bool {
        let runs = |cell: &CellEntry| stays(cell) && cell.stage == Stage::Running;
        self.promised.is_none() && self.master.world.is_some() && self.master.cells.values().all(runs)
    }
}

impl Master {
    pub(super) fn staff(&mut self, now: Time, zone: &ZoneId) {
        self.bring_gateways(now, zone);
        let recruiters = self.cells.values().filter(|cell| self.can_recruit(cell, now)).count();
        let range = self.zones.rule(zone).map(|rule| rule.cells);
        let (Some(range), Some(other)) = (range, self.zones.others.get_mut(zone)) else { return };
        if matches!(other.state, State::Sought(_)) {
            return;
        }
        let least = range.map_or(recruiters.clamp(1, USUAL_CELLS), |range| range.0.into()).min(MAX_NODES);
        let master = &mut *other.master;
        master.zones.has_recruiters = recruiters > 0;
        let cells = master.cells.values().filter(|cell| stays(cell)).count();
        if let Some(over) = other.promised.take_if(|it| cells >= it.cells || it.until <= now) {
            other.replaced.take_if(|_| cells < over.cells);
        }
        let replaced = if other.is_settled() { other.replaced.take() } else { None };
        let master = &mut *other.master;
        let recruit = master.cells.iter().find(|(_, cell)| stays(cell) && cell.standing == Standing::Recruit);
        let recruit = recruit.map(|recruit| *recruit.0);
        let is_own = |cell: &&CellEntry| {
            stays(cell) && cell.stage == Stage::Running && cell.standing != Standing::Recruit
        };
        let is_served = master.cells.values().filter(is_own).count() >= least.max(USUAL_CELLS);
        let (wanted, spare) = match master.poll_order(now) {
            Some(Order::Grow { to, .. }) => (to, None),
            Some(Order::Shrink { .. }) => (least, recruit),
            // The operator's own cells take the recruits' place.
            None => (least, recruit.filter(|_| is_served && master.options.scaling.is_none())),
        };
        let asked = other.promised.as_ref().map_or(cells, |promised| promised.cells);
        if wanted > asked && recruiters > 0 {
            // Its first entities then have a backup from the start.
            master.awaited = master.world.is_none().then_some((wanted, now + RECRUITING));
            (asked..wanted).for_each(|had| self.ask_recruiter(now, zone, had + 1));
        } else if let Some(cell) = replaced.or(spare) {
            _ = self.in_zone(now, zone, |master| master.drain(now, cell));
        }
    }

    /// Looks at one zone in each review, as ranking the recruiters for it takes a look at all.
    pub(super) fn spread_recruits(&mut self, now: Time) {
        self.zones.reviews = self.zones.reviews.wrapping_add(1);
        let next = self.zones.others.iter().nth(self.zones.reviews % self.zones.others.len().max(1));
        let Some((zone, other)) = next.filter(|(_, it)| it.is_settled() && it.replaced.is_none()) else {
            return;
        };
        let (zone, cells) = (zone.clone(), other.master.cells.len());
        if let Some(cell) = self.misplaced_recruit(now, &zone).filter(|_| cells < MAX_NODES) {
            self.zones.others.entry(zone.clone()).and_modify(|other| other.replaced = Some(cell));
            self.ask_recruiter(now, &zone, cells + 1);
        }
    }

    fn can_recruit(&self, cell: &CellEntry, now: Time) -> bool {
        cell.standing == Standing::Recruiter && stays(cell) && !self.is_down(cell.contact, now)
    }

    /// The cells that a process has or has been asked for: of one zone, and of all besides the first.
    fn recruits_in(&self, process: u64, zone: &ZoneId) -> (usize, usize) {
        let count = |other: &Other| {
            let present = other.master.cells.values().filter(|it| stays(it) && it.process == process).count();
            other
                .promised
                .as_ref()
                .and_then(|it| it.processes.get(&process))
                .map_or(present, |&asked| asked.max(present))
        };
        (self.zones.others.get(zone).map_or(0, count), self.zones.others.values().map(count).sum())
    }

    /// A zone's cells go to different processes, and otherwise to those with the fewest recruits. Gives the recruiter's process too.
    fn best_recruiter(&self, now: Time, zone: &ZoneId) -> Option<(CellId, u64)> {
        let recruiters = self.cells.iter().filter(|(_, cell)| self.can_recruit(cell, now));
        recruiters.map(|(&id, recruiter)| (id, recruiter.process)).min_by_key(|&(id, process)| {
            (self.recruits_in(process, zone), id.0.wrapping_sub(self.zones.last_recruiter.0).wrapping_sub(1))
        })
    }

    /// Asks for one more cell, with which the zone has so many.
    fn ask_recruiter(&mut self, now: Time, zone: &ZoneId, cells: usize) {
        let Some((recruiter, process)) = self.best_recruiter(now, zone) else { return };
        let (there, _) = self.recruits_in(process, zone);
        let Some(other) = self.zones.others.get_mut(zone) else { return };
        let mut processes = other.promised.take().map(|it| it.processes).unwrap_or_default();
        processes.insert(process, there + 1);
        other.promised = Some(Promise { cells, until: now + RECRUITING, processes });
        self.zones.last_recruiter = recruiter;
        self.send_to_cell(recruiter, &FromMaster::Recruit(zone.clone()));
    }

    /// A recruit that should make way for one on the best recruiter: it shares a process with another of its zone, or, unless that is a
    /// passing instance, its process has more than its share. For the second, one moves at a time.
    fn misplaced_recruit(&self, now: Time, zone: &ZoneId) -> Option<CellId> {
        let cells =
            self.of_zone(zone).ok()?.cells.iter().filter(|(_, cell)| cell.standing == Standing::Recruit);
        let ((of_zone, of_all), id) =
            cells.map(|(&id, cell)| (self.recruits_in(cell.process, zone), id)).max()?;
        let best = self.recruits_in(self.best_recruiter(now, zone)?.1, zone);
        let is_quiet =
            || zone.instance().is_none() && self.zones.others.values().all(|it| it.replaced.is_none());
        (of_zone >= best.0 + 2 || of_zone > best.0 && of_all >= best.1 + 2 && is_quiet()).then_some(id)
    }

    /// Makes a zone's gateways those of the first, under the same numbers.
    fn bring_gateways(&mut self, now: Time, zone: &ZoneId) {
        let Some(other) = self.zones.others.get_mut(zone) else { return };
        let is_sought = match other.state {
            State::Wanted | State::Restoring => return,
            state => matches!(state, State::Sought(_)),
        };
        other.greeted.retain(|link| self.callers.contains_key(link));
        let (mut gone, mut new, mut struck_off, mut unasked) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (id, gateway) in &mut other.master.gateways {
            match self.gateways.get(id) {
                Some(first) => gateway.door.clone_from(&first.door),
                None => gone.extend(gateway.contact.link),
            }
        }
        for (&id, gateway) in &self.gateways {
            let Some(link) = gateway.contact.link else { continue };
            match other.master.gateways.get(&id) {
                Some(known) if known.contact.link == Some(link) => {}
                None if !is_sought && id > other.master.newest.1 => {
                    new.push((id, link, gateway.door.clone(), gateway.address.clone()))
                }
                None if !is_sought => struck_off.push(link),
                _ => unasked.extend(other.greeted.insert(link).then_some(link)),
            }
        }
        if [gone.len(), new.len(), unasked.len()] != [0; 3] {
            _ = self.in_zone(now, zone, |master| {
                gone.into_iter().for_each(|link| master.lose_link(now, link));
                unasked.into_iter().for_each(|link| master.send(link, &FromMaster::Who));
                for (id, link, door, address) in new {
                    master.newest.1 = GatewayId(id.0 - 1);
                    _ = master.admit(now, link, Role::Gateway(door), address);
                }
            });
        }
        struck_off.into_iter().for_each(|link| self.dismiss_gateway(now, link));
    }
}
