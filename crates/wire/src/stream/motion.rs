//! Where a client reckons an entity to be: at a place, or going along a straight line from it.

use glam::DVec3;

use super::quantize::nearest;
use super::{Frame, Lane};

/// A velocity is in steps a frame, with this many bits after the point.
pub(super) const FRACTION_BITS: u32 = 6;
const ONE_STEP: f64 = (1 << FRACTION_BITS) as f64;

/// An entity's position over time, in steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Motion {
    pub(super) place: [i64; 3],
    pub(super) velocity: [Lane; 3],
    /// The frame in which it was at the place; 0 if it has no velocity.
    pub(super) anchor: Frame,
}

impl Motion {
    /// The motion that passes the step nearest to `at` in a frame, and goes so many steps in each.
    pub fn new(at: DVec3, frame: Frame, velocity: DVec3) -> Self {
        let velocity = (velocity * ONE_STEP).to_array().map(|part| nearest(part) as Lane);
        let anchor = if velocity == [0; 3] { 0 } else { frame };
        Self { place: at.to_array().map(nearest), velocity, anchor }
    }

    /// Whether it has a velocity.
    #[inline]
    pub fn is_steady(&self) -> bool {
        self.velocity != [0; 3]
    }

    /// Steps a frame.
    #[inline]
    pub fn velocity(&self) -> DVec3 {
        DVec3::from(self.velocity.map(f64::from)) / ONE_STEP
    }

    /// The position in a frame, in steps.
    #[inline]
    pub fn at(&self, frame: Frame) -> DVec3 {
        let frames = f64::from(frame.wrapping_sub(self.anchor) as i32);
        DVec3::from(self.place.map(|part| part as f64)) + self.velocity() * frames
    }
}
