//! The world's time, without a master: each host leans towards the median of those that it has lately gossiped with.

use std::collections::VecDeque;

use cellmesh_wire::{Tempo, Time, Timetable};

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
    /// How far others were ahead.
    samples: VecDeque<i64>,
}

impl Clock {
    pub fn new(lead_nanos: i64) -> Self {
        Self { lead_nanos, latest: Time(i64::MIN), samples: VecDeque::new() }
    }

    /// The world's time, which never goes back.
    pub fn read(&mut self, local: Time) -> Time {
        self.latest = self.latest.max(local.shifted(self.lead_nanos));
        self.latest
    }

    pub fn to_local(&self, world: Time) -> Time {
        world.shifted(self.lead_nanos.saturating_neg())
    }

    pub fn record(&mut self, sent: Time, theirs: Time, now: Time) {
        self.samples.push_back((theirs + (now - sent) / 2).nanos_since(now));
        if self.samples.len() == SAMPLES {
            let mut sorted = Vec::from(self.samples.clone());
            let step = *sorted.select_nth_unstable(SAMPLES / 2).1 / PULL;
            self.lead_nanos = self.lead_nanos.saturating_add(step);
            self.samples.pop_front();
            self.samples.iter_mut().for_each(|sample| *sample = sample.saturating_sub(step));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_follows_the_many_and_not_a_liar() {
        let mut clock = Clock::new(0);
        for step in 0..200 {
            let (local, ahead) =
                (Time(step * 500_000_000), if step % 4 == 0 { i64::MAX / 2 } else { 30_000_000 });
            let now = clock.read(local);
            clock.record(now, local.shifted(ahead), now);
        }
        assert!((clock.lead_nanos - 30_000_000).abs() < 1000, "{}", clock.lead_nanos);
    }
}
