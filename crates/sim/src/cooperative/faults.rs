//! What goes wrong for honest hosts.

use std::borrow::BorrowMut;
use std::time::Duration;

use cellmesh_client::Client;
use cellmesh_wire::{CellId, Tick};

use super::{Community, Plan, Stage, draw};

/// The most that a seed draws of each.
const MAX_LOSS: f64 = 0.1;
const MAX_JITTER: Duration = Duration::from_millis(60);
const MAX_DELAY_FACTOR: f64 = 2.5;
const FAULTS_PER_S: (f64, f64) = (0.3, 1.0);
/// A host stalls, is cut off or stays down for up to this long, which is more than it takes to be missed.
const MAX_OUTAGE: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct Faults {
    per_tick: f64,
    count: usize,
    crashes: usize,
}

impl Faults {
    /// Also makes the plan's network worse.
    pub fn new(plan: &mut Plan) -> Self {
        if !plan.has_faults {
            return Self::default();
        }
        let (seed, link) = (plan.seed, &mut plan.link);
        link.loss = link.loss.max(MAX_LOSS * draw(&[seed, 3]));
        link.jitter = link.jitter.max(MAX_JITTER.mul_f64(draw(&[seed, 4])));
        link.delay = link.delay.mul_f64(1.0 + (MAX_DELAY_FACTOR - 1.0) * draw(&[seed, 5]) * draw(&[seed, 9]));
        let per_s = FAULTS_PER_S.0 + (FAULTS_PER_S.1 - FAULTS_PER_S.0) * draw(&[seed, 6]);
        Self { per_tick: per_s / f64::from(plan.schema.rules.tick_rate), ..Self::default() }
    }
}

impl<C: BorrowMut<Client>> Community<C> {
    /// How many faults there have been, and how many of them were crashes.
    pub fn faults(&self) -> (usize, usize) {
        (self.faults.count, self.faults.crashes)
    }

    /// Stops a host for good, without a word.
    pub fn crash(&mut self, host: CellId) {
        self.stop(host.0 as usize - 1);
        self.gauge.note_crash(self.network.now);
        (self.faults.count, self.faults.crashes) = (self.faults.count + 1, self.faults.crashes + 1);
    }

    /// Does so to a share of the hosts, which the seed draws.
    pub fn crash_share(&mut self, share: f64) {
        let mut hosts: Vec<_> = self.hosts().map(|host| host.id()).collect();
        hosts.sort_by_key(|host| draw(&[self.plan.seed, host.0.into(), 7]).to_bits());
        let count = ((share * hosts.len() as f64).ceil() as usize).min(hosts.len().saturating_sub(1));
        hosts[..count].iter().for_each(|&host| self.crash(host));
    }

    /// Starts one that has stopped, with its key and nothing else.
    pub fn restart(&mut self, host: CellId, after: Duration) {
        self.start(host.0 as usize - 1, after);
    }

    /// Has a host run on, and neither send nor receive for a while.
    pub fn cut_off(&mut self, host: CellId, span: Duration) {
        self.computers[host.0 as usize - 1].cut_until = self.network.now + span;
    }

    pub(super) fn disturb(&mut self) {
        let (seed, tick) = (self.plan.seed, self.tick);
        let luck = |purpose| draw(&[seed, tick.0 as u64, purpose, 8]);
        let (index, span) = ((luck(1) * self.computers.len() as f64) as usize, MAX_OUTAGE.mul_f64(luck(2)));
        let is_due = tick > Tick(0) && luck(0) < self.faults.per_tick && self.hosts().count() > 2;
        let Some(host) =
            (if let Stage::Running(host) = &self.computers[index].stage { Some(host.id()) } else { None })
        else {
            return;
        };
        match (luck(3) * 6.0) as u8 {
            _ if !is_due => return,
            0 => return self.crash(host),
            1 | 2 => {
                self.crash(host);
                return self.restart(host, span);
            }
            3 => self.computers[index].stalled_until = self.network.now + span,
            4 => self.cut_off(host, span),
            _ => self.host(host).into_iter().for_each(|host| host.leave()),
        }
        self.faults.count += 1;
    }
}
