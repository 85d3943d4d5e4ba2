//! A bad network, made inside a client and below QUIC, for trying a game out.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use cellmesh_wire::hash;

use super::limits::MAX_HELD_PACKETS;

/// What happens to a client's packets, in each direction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Impairment {
    /// The least time that a packet is held.
    pub delay: Duration,
    /// The most that is added to that, evenly at random. Packets may overtake each other.
    pub jitter: Duration,
    /// The share of packets lost.
    pub loss: f64,
    /// Decides the fate of the first packet in each direction, of the second, and so on.
    pub seed: u64,
}

impl Impairment {
    pub(super) fn is_none(&self) -> bool {
        self.delay.is_zero() && self.jitter.is_zero() && self.loss <= 0.0
    }
}

/// The packets on their way in one direction.
pub(super) struct Lane<T> {
    impairment: Impairment,
    draws: u64,
    /// In the order of their times.
    held: VecDeque<(Instant, T)>,
}

impl<T> Lane<T> {
    /// Lanes with different numbers have different luck.
    pub fn new(impairment: Impairment, number: u64) -> Self {
        let seed = hash::of_words(&[impairment.seed, number]);
        Self { impairment: Impairment { seed, ..impairment }, draws: 0, held: VecDeque::new() }
    }

    fn draw(&mut self) -> f64 {
        self.draws += 1;
        hash::share(hash::of_words(&[self.impairment.seed, self.draws]))
    }

    /// Takes a packet that set out `at` that time, unless it is lost. `packet` is told how long it is held.
    pub fn push(&mut self, at: Instant, packet: impl FnOnce(Duration) -> T) {
        let Impairment { delay, jitter, loss, .. } = self.impairment;
        let (hold, is_lost) = (delay + jitter.mul_f64(self.draw()), self.draw() < loss);
        if !is_lost && self.held.len() < MAX_HELD_PACKETS {
            let place = self.held.partition_point(|(due, _)| *due <= at + hold);
            self.held.insert(place, (at + hold, packet(hold)));
        }
    }

    /// The next packet whose time has come.
    pub fn pop(&mut self, now: Instant) -> Option<T> {
        self.held.pop_front_if(|(due, _)| *due <= now).map(|(_, packet)| packet)
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.held.front().map(|(due, _)| *due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    /// Each arrival of packets sent a millisecond apart: its number, and the milliseconds that it took.
    fn arrivals(seed: u64) -> Vec<(u32, u32)> {
        let mut lane = Lane::new(Impairment { delay: 50 * MS, jitter: 10 * MS, loss: 0.1, seed }, 0);
        let (start, mut arrivals) = (Instant::now(), Vec::new());
        for ms in 0..10_100 {
            if ms < 10_000 {
                lane.push(start + ms * MS, |_| ms);
            }
            arrivals.extend(std::iter::from_fn(|| lane.pop(start + ms * MS)).map(|sent| (sent, ms - sent)));
        }
        arrivals
    }

    #[test]
    fn packets_are_lost_delayed_and_reordered_as_the_seed_decides() {
        let first = arrivals(1);
        assert!((8_850..9_150).contains(&first.len()), "{}", first.len());
        let took = || first.iter().map(|arrival| arrival.1);
        assert_eq!((took().min(), took().max()), (Some(51), Some(60)));
        assert!(!first.is_sorted());
        assert!(first == arrivals(1) && first != arrivals(2));
    }

    #[test]
    fn a_full_lane_loses_the_newest() {
        let (mut lane, now) =
            (Lane::new(Impairment { delay: MS, ..Impairment::default() }, 0), Instant::now());
        (0..2 * MAX_HELD_PACKETS).for_each(|number| lane.push(now, |_| number));
        assert!(std::iter::from_fn(|| lane.pop(now + MS)).eq(0..MAX_HELD_PACKETS));
    }
}
