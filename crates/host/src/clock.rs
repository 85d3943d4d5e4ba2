//! The world's time, without a master: each host leans towards the median of those that it has lately gossiped with.

use std::collections::VecDeque;

use cellmesh_wire::{CellId, Tempo, Time, Timetable};

/// Fewer than half of so many cannot move the median far.
const SAMPLES: usize = 9;
/// The share of the median by which each sample moves the clock.
const PULL: i64 = 8;

/// Tick 0 starts at time 0, and nobody slows the world.
pub(crate) fn timetable(tick_rate: u32) -> Timetable {
    Timetable::new(Tempo::full_speed(Time(0)), tick_rate)
}

#[derive(Debug)]
pub(crate) struct Clock {
    lead_nanos: i64,
    latest: Time,
    /// How far others were ahead: the latest sample of each.
    samples: VecDeque<(CellId, i64)>,
    heard: usize,
}

impl Clock {
    pub fn new(lead_nanos: i64) -> Self {
        Self { lead_nanos, latest: Time(i64::MIN), samples: VecDeque::new(), heard: 0 }
    }

    /// The world's time, which never goes back.
    pub fn read(&mut self, local: Time) -> Time {
        self.latest = self.latest.max(local.shifted(self.lead_nanos));
        self.latest
    }

    pub fn to_local(&self, world: Time) -> Time {
        world.shifted(self.lead_nanos.saturating_neg())
    }

    /// The sample of a host that has gone would hold the clock still for good.
    pub fn retain(&mut self, is_up: impl Fn(CellId) -> bool) {
        self.samples.retain(|sample| is_up(sample.0));
    }

    pub fn record(&mut self, host: CellId, sent: Time, theirs: Time, now: Time) {
        self.samples.retain(|sample| sample.0 != host);
        self.samples.push_back((host, (theirs + (now - sent) / 2).nanos_since(now)));
        self.samples.drain(..self.samples.len().saturating_sub(SAMPLES));
        self.heard = self.heard.saturating_add(1);
        if self.heard >= SAMPLES {
            // Between two in the middle, that nearer to this host's own: so one of three cannot move the others.
            let mut leads: Vec<_> = self.samples.iter().map(|sample| sample.1).collect();
            leads.sort_unstable();
            let step = 0.clamp(leads[(leads.len() - 1) / 2], leads[leads.len() / 2]) / PULL;
            self.lead_nanos = self.lead_nanos.saturating_add(step);
            self.samples.iter_mut().for_each(|sample| sample.1 = sample.1.saturating_sub(step));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_follows_the_many_and_not_a_liar() {
        for others in [2, 4, 40] {
            let mut clock = Clock::new(0);
            for step in 0..4000 {
                // The liar is drawn six times in a row.
                let host = if step % 20 > 13 { 0 } else { step % others };
                let (local, ahead) =
                    (Time(step * 500_000_000), if host == 0 { i64::MAX / 2 } else { 30_000_000 });
                let now = clock.read(local);
                clock.record(CellId(host as u32), now, local.shifted(ahead), now);
            }
            assert!((clock.lead_nanos - 30_000_000).abs() < 1000, "{others}: {}", clock.lead_nanos);
        }
    }

    #[test]
    fn hosts_that_have_gone_do_not_hold_a_clock_back() {
        let mut clock = Clock::new(0);
        (1..=8).for_each(|host| clock.record(CellId(host), Time(0), Time(0), Time(0)));
        clock.retain(|host| host == CellId(1));
        for step in 1..200 {
            let local = Time(step * 500_000_000);
            let now = clock.read(local);
            clock.record(CellId(1), now, local.shifted(30_000_000), now);
        }
        assert!((clock.lead_nanos - 30_000_000).abs() < 1000, "{}", clock.lead_nanos);
    }
}
