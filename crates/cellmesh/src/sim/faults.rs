//! Faults in a simulation, and getting over them.

use std::time::Duration;

use cellmesh_sim::Checker;
use cellmesh_wire::Time;
use cellmesh_wire::node::Peer;

use super::{Seat, Simulation};
use crate::CellId;
use crate::game::bot_name;

/// How long a mesh must run without a sign of trouble. A checker takes 5 s to call something lost.
const HEALTHY_S: f64 = 6.0;
/// How long it has to get there.
const HEALING_S: f64 = 60.0;

impl Simulation {
    /// Stops a cell at once, as `kill -9` would. Its backup takes over. A lone cell has none.
    pub fn kill(&mut self, cell: CellId) {
        self.sim.kill(Peer::Cell(cell.0));
    }

    /// Stalls every node for a while, as when a virtual machine is suspended.
    pub fn pause_all(&mut self, span: Duration) {
        self.sim.pause_all(span);
    }

    /// How many faults have come at random.
    pub fn faults(&self) -> usize {
        self.sim.faults().len()
    }

    /// Ends the random faults, and runs until the mesh has been well for some seconds: every cell ticks on time and has
    /// a backup, and every bot is in the world. If that takes a minute, it is a [violation](Self::violations).
    pub fn heal(&mut self) {
        self.heal_observed(|_| {});
    }

    pub(crate) fn heal_observed(&mut self, mut observe: impl FnMut(&Checker)) {
        self.sim.stop_faults();
        let (rules, mut healthy, mut last_ailment) = (self.schema.rules, 0, String::new());
        for _ in 0..rules.ticks_in(HEALING_S) {
            self.step_observed(&mut observe);
            match self.sim.ailment().or_else(|| self.stranded_bot()) {
                Some(ailment) => (healthy, last_ailment) = (0, ailment),
                None if healthy >= rules.ticks_in(HEALTHY_S) => return,
                None => healthy += 1,
            }
        }
        self.sim.report_no_progress(&format!("{HEALING_S} s after the last fault began, {last_ailment}"));
    }

    fn stranded_bot(&mut self) -> Option<String> {
        let mut players = self.bots.iter().map(|bot| bot.0);
        let stranded = players.position(|player| {
            let (Seat(session), closed) = self.sim.client(player.0);
            let (is_in, zone) =
                (closed.is_none() && session.machine.is_in_world(), session.machine.zone().clone());
            // One who has just come into a zone has had no update of it.
            let time = Some(session.time())
                .filter(|_| session.machine.frame() > 0 || session.machine.stats().crossings == 0);
            let present_s =
                self.sim.checker_of(&zone).map(|checker| checker.seconds_since(cellmesh_wire::Tick(0)));
            !is_in || present_s.zip(time).is_some_and(|(present_s, time)| (present_s - time).abs() > 2.0)
        });
        Some(format!("bot {} is not in the world", stranded?))
    }

    /// As their players would, trying twice a second.
    pub(super) fn bring_back_bots(&mut self) {
        let half_seconds = |time: Time| time.0 / 500_000_000;
        let now = self.sim.now();
        let is_due = half_seconds(now)
            != half_seconds(now.shifted(-(1_000_000_000 / i64::from(self.schema.rules.tick_rate))));
        for index in (0..self.bots.len()).filter(|_| is_due) {
            if self.disconnection(self.bots[index].0).is_some() {
                self.bots[index].0 = self.join(&bot_name(index));
            }
        }
    }
}
