//! Random numbers that are the same on every cell, platform and release.

use std::ops::Range;

use cellmesh_wire::hash;
use glam::DVec2;

/// A stream of random numbers (SplitMix64). It is not fit for secrets.
#[derive(Clone, Debug)]
pub struct Random(u64);

impl Random {
    /// The stream with this seed.
    pub fn new(seed: u64) -> Self {
        Self(hash::scramble(seed))
    }

    /// 64 random bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        hash::scramble(self.0)
    }

    /// A whole number from 0 to just below `limit`; 0 if that is 0.
    pub fn below(&mut self, limit: u32) -> u32 {
        ((u128::from(self.bits()) * u128::from(limit)) >> 64) as u32
    }

    /// A number in a range.
    pub fn range(&mut self, range: Range<f64>) -> f64 {
        range.start + (range.end - range.start) * (hash::share(self.bits()))
    }

    /// True with this probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.range(0.0..1.0) < probability
    }

    /// A vector of length 1 in the plane.
    pub fn direction(&mut self) -> DVec2 {
        DVec2::from_angle(self.range(0.0..std::f64::consts::TAU))
    }

    /// One of some items, unless there are none.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len().try_into().unwrap_or(u32::MAX)) as usize)
    }
}
