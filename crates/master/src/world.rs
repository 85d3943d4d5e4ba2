//! Running a world: founding it, taking cells through their stages, changing the homes and moving the masts.

use std::time::Duration;

use cellmesh_wire::control::{FromMaster, REPORT_PERIOD_S, World};
use cellmesh_wire::map::LoadPoint;
use cellmesh_wire::schema::Rules;
use cellmesh_wire::{CellId, Tempo, Tick, Time, Timetable};
use glam::DVec3;

use crate::balance::Balancer;
use crate::conductor::Conductor;
use crate::master::Master;
use crate::nodes::Stage;

/// Between founding a world and its first tick, for links to open and clocks to be set.
const SETTLE: Duration = Duration::from_millis(200);
/// The points that stand for a game's bounds.
const BOUNDS_POINTS: u32 = 4096;
/// With fewer first entities than this for each cell, the bounds say more about where the load will be.
const TELLING_ENTITIES_PER_CELL: usize = 4;

#[derive(Debug)]
pub(crate) struct Running {
    pub info: World,
    pub balancer: Balancer,
    pub conductor: Conductor,
    pub homes: Vec<CellId>,
    pub next_homes: Option<Vec<CellId>>,
    /// The roster that last changed the homes, and the tick by which every cell had it.
    homes_version: u64,
    homes_known: Option<Tick>,
    next_round: Tick,
}

impl Running {
    pub fn rules(&self) -> &Rules {
        &self.info.schema.rules
    }

    /// Half a tick after the cells report.
    pub fn next_round_at(&self) -> Time {
        self.conductor.timetable().after(self.next_round, 2)
    }
}

/// Points spread evenly over a box, by an additive recurrence.
fn spread_over((low, high): (DVec3, DVec3)) -> Vec<LoadPoint> {
    const STRIDE: DVec3 = DVec3::new(0.819_172_513_396_164, 0.671_043_606_703_789, 0.549_700_477_901_970);
    let point = |index| low + (high - low) * (STRIDE * f64::from(index) + 0.5).fract();
    (0..BOUNDS_POINTS).map(|index| LoadPoint { at: point(index), load: 1.0 }).collect()
}

impl Master {
    pub(crate) fn found_world_if_ready(&mut self, now: Time) {
        let is_ready = self.world.is_none() && self.cells.len() >= self.options.cells_to_start;
        let (true, Some(schema), Some(&founder)) = (is_ready, &self.schema, self.cells.keys().next()) else {
            return;
        };
        let lead = Timetable::new(Tempo::full_speed(now + SETTLE), schema.rules.tick_rate);
        let origin = lead.start_of(Tick(-schema.rules.genesis().0));
        self.cells.values_mut().for_each(|cell| cell.enter(Stage::Running, Tick(0)));
        self.departed = Default::default();
        self.world = Some(Running {
            info: World {
                schema: schema.clone(),
                seed: self.options.seed,
                origin,
                tempo: Tempo::full_speed(origin),
                founder,
            },
            balancer: Balancer::default(),
            conductor: Conductor::new(origin, schema.rules.tick_rate),
            homes: self.cells.keys().copied().collect(),
            next_homes: None,
            homes_version: 0,
            homes_known: None,
            next_round: Tick(0),
        });
    }

    fn cells_at(&self, stage: impl Fn(Stage) -> bool) -> Vec<CellId> {
        self.cells.iter().filter(|(_, cell)| stage(cell.stage)).map(|(&id, _)| id).collect()
    }

    pub(crate) fn running_cells(&self) -> Vec<CellId> {
        self.cells_at(|stage| stage == Stage::Running)
    }

    pub(crate) fn lay_out_masts(&mut self, first_entities: Vec<LoadPoint>) {
        let cells = self.running_cells();
        let Some(world) = self.world.as_mut().filter(|world| world.balancer.masts().is_empty()) else {
            return;
        };
        let bounds =
            world.rules().bounds.filter(|_| first_entities.len() < TELLING_ENTITIES_PER_CELL * cells.len());
        world.balancer.lay_out(&cells, &bounds.map_or(first_entities, spread_over));
        self.send_masts();
    }

    pub(crate) fn send_masts(&mut self) {
        let masts = self.world.as_ref().map(|world| world.balancer.masts().to_vec()).unwrap_or_default();
        self.send_to_cells(&FromMaster::Masts(masts));
    }

    /// Lets the conductor act, and tells every node what comes of it.
    pub(crate) fn conduct(&mut self, act: impl FnOnce(&mut Conductor)) {
        let Some(world) = &mut self.world else { return };
        act(&mut world.conductor);
        if let Some(tempo) = world.conductor.poll_news() {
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
        let homes_changed = self.change_homes(tick);
        let opened = self.advance_stages(tick, &points);
        if homes_changed || opened {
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
            let is_empty =
                cell.report.as_ref().is_some_and(|report| report.empty && report.tick >= quiet_from);
            match cell.stage {
                Stage::Joining if is_home => {
                    world.balancer.add(id, points);
                    cell.enter(Stage::Running, now);
                    opened = true;
                }
                Stage::Draining if is_empty => cell.enter(Stage::Leaving, now),
                Stage::Leaving if is_settled && !is_home && !will_be_home => {
                    cell.enter(Stage::Released, now);
                    released.push(cell.link);
                }
                _ => {}
            }
        }
        released.into_iter().for_each(|link| self.send(link, &FromMaster::Release));
        opened
    }

    /// Strikes a cell that has gone from the masts and the homes. The world ends with its last cell.
    pub(crate) fn forget_cell(&mut self, gone: CellId) {
        let remaining = self.cells_at(|stage| stage < Stage::Released);
        let Some(world) = &mut self.world else { return };
        let was_founding = world.info.founder == gone && world.balancer.masts().is_empty();
        world.balancer.remove(gone);
        world.homes.retain(|&cell| cell != gone);
        world.next_homes.iter_mut().for_each(|next| next.retain(|&cell| cell != gone));
        if world.homes.is_empty() {
            (world.homes, world.next_homes) = (remaining, None);
        }
        if self.cells.is_empty() {
            tracing::info!("the world has ended with its last cell");
            (self.world, self.schema) = (None, self.options.schema.clone());
        } else if was_founding {
            self.lay_out_masts(Vec::new());
        }
    }
}
