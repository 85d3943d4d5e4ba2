//! What both ends expect of an entity's next state. All is in whole numbers, so that any client agrees.

use std::ops::Range;

use super::layout::{ANCHOR, Coding, Column, FRAME, PLACE};
use super::motion::FRACTION_BITS;
use super::residual::{Guess, widest, wrap};
use super::{HISTORY, Lane, Layout};

/// The last two states of an entity that a client is known to have.
#[derive(Clone, Copy, Debug)]
pub struct Baseline<'a> {
    /// The newer.
    pub last: &'a [Lane],
    /// The older, or its first [`Layout::smooth_lanes`].
    pub before: Option<&'a [Lane]>,
}

/// Whether two states differ in some lanes. There are too few for a call to be worth it.
#[inline]
pub(super) fn differ(one: &[Lane], other: &[Lane], lanes: Range<usize>) -> bool {
    one[lanes.clone()].iter().zip(&other[lanes]).any(|(one, other)| one != other)
}

impl Baseline<'_> {
    /// The baseline for a state that began in a frame. The older counts only if it is so recent that the gateway is
    /// sure to have it still.
    #[inline]
    pub(super) fn for_frame(self, frame: Lane) -> Self {
        let age = |state: &[Lane]| frame.wrapping_sub(state[FRAME]) as u32;
        Self {
            before: self
                .before
                .filter(|before| (age(self.last).saturating_add(1)..HISTORY as u32).contains(&age(before))),
            ..self
        }
    }

    /// Whether a smooth column is expected to change: as it last did, or if that is unknown, the motion alone.
    #[inline]
    pub(super) fn expects(&self, column: &Column) -> bool {
        self.before
            .map_or(column.coding == Coding::Motion, |before| differ(before, self.last, column.lanes.clone()))
    }

    /// The change in some lanes by `frame`, if they go on as they went between the two states.
    #[inline(always)]
    pub(super) fn trend(&self, lanes: Range<usize>, bits: u32, frame: Lane) -> Guess {
        let Some(before) = self.before else { return Guess::default() };
        let span = i64::from(self.last[FRAME].wrapping_sub(before[FRAME]));
        let (ahead, mut change) = (i64::from(frame.wrapping_sub(self.last[FRAME])), [0; 3]);
        for (part, (last, before)) in
            change.iter_mut().zip(self.last[lanes.clone()].iter().zip(&before[lanes]))
        {
            let all = i64::from(wrap(last.wrapping_sub(*before), bits)) * ahead;
            *part = if span == 1 { all } else { (all + span / 2).div_euclid(span) } as Lane;
        }
        Guess::of(change)
    }
}

impl Layout {
    #[inline]
    pub(super) fn velocity<'a>(&self, state: &'a [Lane]) -> &'a [Lane] {
        &state[PLACE + self.axes..][..self.axes]
    }

    /// Whether a state has a velocity.
    #[inline]
    pub fn is_steady(&self, state: &[Lane]) -> bool {
        self.axes > 0 && state[ANCHOR] != 0
    }

    /// How far the place will have moved from the baseline's by a frame.
    #[inline(always)]
    pub(super) fn guess_place(&self, baseline: Baseline<'_>, frame: Lane) -> Guess {
        if !self.is_steady(baseline.last) {
            let before = baseline.before.filter(|before| !self.is_steady(before));
            return Baseline { before, ..baseline }.trend(PLACE..PLACE + self.axes, Lane::BITS, frame);
        }
        let (frames, mut change, mut pace) = (frame.wrapping_sub(baseline.last[ANCHOR]), [0; 3], [0; 3]);
        for (axis, &velocity) in self.velocity(baseline.last).iter().enumerate().take(3) {
            let moved = i64::from(velocity) * i64::from(frames) + (1 << (FRACTION_BITS - 1));
            (change[axis], pace[axis]) = ((moved >> FRACTION_BITS) as Lane, velocity >> FRACTION_BITS);
        }
        // It has left its line in the last frame or so, however long it was on it.
        Guess { change, orders: [widest(pace).saturating_sub(1); 3] }
    }
}
