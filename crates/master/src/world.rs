//! Running a world: founding it, taking cells through their stages, changing the homes and moving the masts.

use std::time::Duration;

use cellmesh_wire::control::{FromMaster, REPORT_PERIOD_S};
use cellmesh_wire::map::{LoadPoint, Mast};
use cellmesh_wire::roster::World;
use cellmesh_wire::schema::Rules;
use cellmesh_wire::{CellId, Tempo, Tick, Time, Timetable};

use crate::balance::Atlas;
use crate::conductor::Conductor;
use crate::master::Master;
use crate::nodes::Stage;

/// Between founding a world and its first tick, for links to open and clocks to be set.
const SETTLE: Duration = Duration::from_millis(200);
/// And for the founder to take in each entity of a checkpoint.
const RESTORING_PER_ENTITY: Duration = Duration::from_micros(10);
/// How long the cells of a world that has ended have to come back for the next.
const RETURNING: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Running {
    pub info: World,
    pub balancer: Atlas,
    pub conductor: Conductor,
    pub homes: Vec<CellId>,
    pub next_homes: Option<Vec<CellId>>,
    /// The roster that last changed the homes, and the tick by which every cell had it.
    pub homes_version: u64,
    homes_known: Option<Tick>,
    next_round: Tick,
}

impl Running {
    /// `tempo` is on this master's own clock.
    pub fn new(now: Time, info: World, tempo: Tempo, homes: Vec<CellId>) -> Self {
        Self {
            balancer: Atlas::new(&info.schema),
            conductor: Conductor::new(now, tempo, info.schema.rules.tick_rate),
            homes,
            next_homes: None,
            homes_version: 0,
            homes_known: None,
            next_round: info.start,
            info,
        }
    }

    /// Goes on with another master's masts, which may be a little older or newer than its roster.
    pub fn take_masts(&mut self, masts: Option<Vec<Mast>>, open_cells: &[CellId]) {
        self.balancer.resume(&masts.unwrap_or_default(), open_cells);
    }

    pub fn rules(&self) -> &Rules {
        &self.info.schema.rules
    }

    /// Half a tick after the cells report.
    pub fn next_round_at(&self) -> Time {
        self.conductor.timetable().after(self.next_round, 2)
    }
}

impl Master {
    /// Founds a world if there is none and enough cells have come. Returns whether it has.
    pub(crate) fn found_world_if_ready(&mut self, now: Time) -> bool {
        let needed = match self.awaited {
            Some((count, until)) if now < until => count,
            Some(_) => 1,
            None => self.options.cells_to_start,
        };
        let is_ready = self.world.is_none() && self.cells.len() >= needed && self.has_authority(now);
        let (true, Some(schema), Some(&founder)) = (is_ready, self.schema.clone(), self.cells.keys().next())
        else {
            return false;
        };
        let Some(checkpoint) = self.take_founding_checkpoint() else { return false };
        let (seed, incarnation, start) = checkpoint
            .as_ref()
            .map_or((self.options.seed, 0, Tick(0)), |it| (it.seed, it.incarnation, it.tick));
        let per_entity = RESTORING_PER_ENTITY * checkpoint.as_ref().map_or(0, |it| it.entities.len() as u32);
        let lead = Timetable::new(Tempo::full_speed(now + SETTLE + per_entity), schema.rules.tick_rate);
        let tempo = Tempo::full_speed(lead.start_of(Tick(Tick(-schema.rules.genesis().0) - start)));
        self.saving.saved = checkpoint.as_ref().map(|it| it.tick);
        if let Some(mut checkpoint) = checkpoint {
            match &self.zones.own {
                zone if zone.is_first() => {
                    tracing::info!("the world goes on from its checkpoint at tick {start}")
                }
                zone => tracing::info!("zone {zone} goes on from tick {start}"),
            }
            self.restore_zones(now, std::mem::take(&mut checkpoint.zones), incarnation);
            for part in checkpoint.into_parts() {
                self.send_to_cell(founder, &FromMaster::Restore(part.into()));
            }
        }
        self.cells.values_mut().for_each(|cell| cell.enter(Stage::Running, start));
        self.departed = Default::default();
        let told = tempo.shifted(self.clock_lead);
        let info = World { schema, seed, incarnation, start, origin: told.origin, tempo: told, founder };
        self.begin_world(now, Running::new(now, info, tempo, self.cells.keys().copied().collect()));
        true
    }

    /// Likewise, and tells the nodes.
    pub(crate) fn found_world(&mut self, now: Time) {
        if self.found_world_if_ready(now) {
            self.send_roster();
        }
    }

    pub(crate) fn begin_world(&mut self, now: Time, world: Running) {
        (self.world, self.has_had_a_world, self.awaited) = (Some(world), true, None);
        // No cell takes a checkpoint of an earlier master's for one of ours.
        self.saving.number = self.saving.number.max(self.roster_version << 20);
        (self.saving.loading, self.saving.next_at) = (Default::default(), Some(now));
    }

    /// Dismisses every cell. Those that live come back, and found the next world.
    pub(crate) fn end_world(&mut self, now: Time, cause: &str) {
        if self.world.is_some() {
            match &self.zones.own {
                zone if zone.is_first() => tracing::warn!("the world has ended: {cause}"),
                zone => tracing::warn!("zone {zone} has ended: {cause}"),
            }
            let living = self.cells.values().filter(|cell| !self.is_down(cell.contact, now)).count();
            self.awaited = Some((living, now + RETURNING)).filter(|_| living > 0);
            self.clear_world(&FromMaster::Dismissed(cause.into()));
        }
        self.saving.loading = Default::default();
    }

    pub(crate) fn clear_world(&mut self, last_words: &FromMaster) {
        self.end_zones();
        self.cells
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|id| _ = self.strike_off(id, last_words));
        (self.world, self.schema, self.heirs) = (None, self.options.schema.clone(), Vec::new());
        self.send_roster();
    }

    /// An heir has entities again, whatever it was about to do. It keeps them if no other cell runs.
    pub(crate) fn take_up_estate(&mut self, now: Time, heir: CellId) {
        let is_last = self.cells.values().all(|cell| cell.stage > Stage::Running);
        let (Some(world), Some(cell)) = (&mut self.world, self.cells.get_mut(&heir)) else { return };
        cell.inherited = self.roster_version + 1;
        if cell.stage > Stage::Running {
            cell.enter(if is_last { Stage::Joining } else { Stage::Draining }, world.conductor.tick_at(now));
        }
    }

    fn cells_at(&self, stage: impl Fn(Stage) -> bool) -> Vec<CellId> {
        self.cells.iter().filter(|(_, cell)| stage(cell.stage)).map(|(&id, _)| id).collect()
    }

    pub(crate) fn running_cells(&self) -> Vec<CellId> {
        self.cells_at(|stage| stage == Stage::Running)
    }

    pub(crate) fn lay_out_masts(&mut self, first_entities: Vec<LoadPoint>) {
        let cells = self.running_cells();
        if let Some(world) = self.world.as_mut().filter(|world| world.balancer.is_empty()) {
            world.balancer.lay_out(&cells, &first_entities);
        }
        // The founder waits for an answer, even if it joined again meanwhile and was sent masts then.
        self.send_masts();
    }

    pub(crate) fn send_masts(&mut self) {
        let masts = self.world.as_ref().map(|world| world.balancer.masts()).unwrap_or_default();
        self.send_to_cells(&FromMaster::Masts(masts));
    }

    /// Lets the conductor act, and tells every node what comes of it.
    pub(crate) fn conduct(&mut self, act: impl FnOnce(&mut Conductor)) {
        let Some(world) = &mut self.world else { return };
        act(&mut world.conductor);
        if let Some(tempo) = world.conductor.poll_news() {
            let tempo = tempo.shifted(self.clock_lead);
            world.info.tempo = tempo;
            self.send_to_all(&FromMaster::Tempo(tempo));
        }
    }

    /// What happens five times in a second of game time.
    pub(crate) fn run_round(&mut self, now: Time) {
        let Some(world) = self.world.as_mut().filter(|world| world.next_round_at() <= now) else { return };
        let (tick, period) = (world.conductor.tick_at(now), world.rules().ticks_in(REPORT_PERIOD_S));
        world.next_round = tick + (period - tick.0.rem_euclid(period));
        let reports = self.cells.values().filter_map(|cell| cell.report.as_ref());
        let points: Vec<_> = reports.flat_map(|report| report.load.iter().copied()).collect();
        let moved = world.balancer.step(&points);
        let decides = self.has_authority(now);
        let homes_changed = decides && self.change_homes(tick);
        let opened = decides && self.advance_stages(tick, &points);
        if decides && self.close_estates() | self.assign_backups() | homes_changed | opened {
            self.send_roster();
        }
        if moved || opened {
            self.send_masts();
        }
        let waiting = self.cells.iter().filter(|(_, cell)| opened && cell.awaits_drain).map(|(&id, _)| id);
        for id in waiting.collect::<Vec<_>>() {
            // It is refused only if the cell that has just opened is itself the one that waits.
            let _ = self.drain(now, id);
        }
    }

    /// Whether every cell has had the present homes for long enough to have registered there and been answered.
    fn homes_are_settled(&self, now: Tick) -> bool {
        self.world
            .as_ref()
            .is_some_and(|world| world.homes_known.is_some_and(|known| now - known >= world.rules().far()))
    }

    /// Takes the homes one step towards the cells that should be: first both sets, then the new one.
    fn change_homes(&mut self, now: Tick) -> bool {
        let wanted = self.cells_at(|stage| stage <= Stage::Draining);
        let is_settled = self.homes_are_settled(now);
        let Some(world) = &mut self.world else { return false };
        let mut reports = self.cells.values().map(|cell| cell.report.as_ref());
        if reports.all(|report| report.is_some_and(|report| report.roster_version >= world.homes_version)) {
            world.homes_known.get_or_insert(now);
        }
        if !is_settled {
            return false;
        }
        match world.next_homes.take() {
            Some(next) => world.homes = next,
            None if wanted != world.homes && !wanted.is_empty() => world.next_homes = Some(wanted),
            None => return false,
        }
        (world.homes_version, world.homes_known) = (self.roster_version + 1, None);
        true
    }

    /// Returns whether a cell has been given a mast.
    fn advance_stages(&mut self, now: Tick, points: &[LoadPoint]) -> bool {
        let is_settled = self.homes_are_settled(now);
        let Some(world) = &mut self.world else { return false };
        let (mut opened, mut released) = (false, Vec::new());
        for (&id, cell) in &mut self.cells {
            let is_home = world.homes.contains(&id);
            let will_be_home = world.next_homes.as_ref().is_some_and(|next| next.contains(&id));
            // Handovers that were announced before the mast went have all arrived by then.
            let quiet_from = cell.stage_since + 2 * world.rules().far() + 2;
            let is_empty = cell.report.as_ref().is_some_and(|report| {
                report.empty && report.roster_version >= cell.inherited && report.tick >= quiet_from
            });
            let is_needed = !self.heirs.is_empty() || self.backings.iter().any(|each| each.backup == id);
            match cell.stage {
                Stage::Joining if is_home => {
                    world.balancer.add(id, points);
                    cell.enter(Stage::Running, now);
                    opened = true;
                }
                Stage::Draining if is_empty => cell.enter(Stage::Leaving, now),
                Stage::Leaving if is_settled && !is_home && !will_be_home && !is_needed => {
                    cell.enter(Stage::Released, now);
                    released.extend(cell.contact.link);
                }
                _ => {}
            }
        }
        released.into_iter().for_each(|link| self.send(link, &FromMaster::Release));
        opened
    }

    /// Strikes a cell that has gone from the masts and the homes. The world ends with its last cell.
    pub(crate) fn forget_cell(&mut self, now: Time, gone: CellId) {
        let remaining = self.cells_at(|stage| stage < Stage::Released);
        self.schema = if self.cells.is_empty() { self.options.schema.clone() } else { self.schema.take() };
        let Some(world) = &mut self.world else { return };
        let was_founding = world.info.founder == gone && world.balancer.is_empty();
        world.balancer.remove(gone);
        world.homes.retain(|&cell| cell != gone);
        world.next_homes.iter_mut().for_each(|next| next.retain(|&cell| cell != gone));
        if world.homes.is_empty() {
            (world.homes, world.next_homes) = (remaining, None);
        }
        if self.cells.is_empty() {
            self.end_world(now, "its last cell has gone");
        } else if was_founding {
            self.lay_out_masts(Vec::new());
        }
    }
}
