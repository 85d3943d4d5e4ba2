//! Ranges follow the load. A host with too much asks one with little to leave its place and take half.

use std::collections::VecDeque;

use super::curve::{KeyRange, RingKey};

/// A host asks for help with this many times the mean, and with at least so many notes a second.
const HEAVY: (f64, f64) = (1.5, 30.0);
/// The share of the load that is remembered after a second.
const MEMORY: f64 = 0.6;
/// The seconds for which a host that has moved, or has asked another to, does neither.
const REST_S: u32 = 3;
const KEYS: usize = 128;

#[derive(Debug, Default)]
pub(super) struct Balance {
    /// Notes and introductions: all, and up to the last second's end.
    pub work: u64,
    counted: u64,
    pub load: f64,
    /// Where the latest work was.
    keys: VecDeque<RingKey>,
    rest_s: u32,
}

impl Balance {
    pub fn note_at(&mut self, key: RingKey) {
        self.keys.truncate(KEYS - 1);
        self.keys.push_front(key);
    }

    pub fn end_second(&mut self) {
        let work = self.work - std::mem::replace(&mut self.counted, self.work);
        self.load = self.load * MEMORY + work as f64 * (1.0 - MEMORY);
        self.rest_s = self.rest_s.saturating_sub(1);
    }

    /// The key that halves the work, if there is too much.
    pub fn split(&self, range: KeyRange, mean: f64) -> Option<RingKey> {
        if self.rest_s > 0 || self.load < HEAVY.1.max(HEAVY.0 * mean) {
            return None;
        }
        let mut offsets: Vec<_> = self
            .keys
            .iter()
            .filter(|&&key| range.has(key))
            .map(|key| key.wrapping_sub(range.first))
            .collect();
        offsets.sort_unstable();
        offsets
            .get(offsets.len() / 2)
            .filter(|&&offset| offset > 0)
            .map(|offset| range.first.wrapping_add(*offset))
    }

    /// Whether to go where another has some load, if the predecessor, which has its own, is left with this one's.
    pub fn accepts(&self, theirs: f64, predecessor: f64) -> bool {
        self.rest_s == 0 && self.load + predecessor < 0.75 * theirs
    }

    pub fn rest(&mut self, load: f64) {
        (self.load, self.rest_s) = (load, REST_S);
    }
}
