//! One state of an entity as a change from earlier ones. All is in whole numbers, so that any client agrees.

use super::bits::{unzigzag, width_of, zigzag};
use super::layout::{ANCHOR, Coding, Column, FRAME, PLACE};
use super::motion::FRACTION_BITS;
use super::residual::{Guess, wrap};
use super::{BitReader, BitWriter, HISTORY, Lane, Layout};

/// The width of a velocity's parts, less one, takes this many bits.
const WIDTH_BITS: u32 = 5;

/// The last two states of an entity that a client is known to have.
#[derive(Clone, Copy, Debug)]
pub struct Baseline<'a> {
    /// The newer.
    pub last: &'a [Lane],
    /// The older, or its first [`Layout::smooth_lanes`].
    pub before: Option<&'a [Lane]>,
}

impl Baseline<'_> {
    /// The change in some lanes by `frame`, if they go on as they went between the two states. The older must be
    /// so recent that the gateway is sure to have it still.
    #[inline]
    fn trend(&self, lanes: std::ops::Range<usize>, bits: u32, frame: Lane) -> Guess {
        let Some(before) = self.before else { return Guess::default() };
        let span = i64::from(self.last[FRAME].wrapping_sub(before[FRAME]) as u32);
        let ahead = i64::from(frame.wrapping_sub(self.last[FRAME]) as u32);
        let mut change = [0; 3];
        if span > 0 && span + ahead < HISTORY as i64 {
            for (part, lane) in change.iter_mut().zip(lanes) {
                let went = i64::from(wrap(self.last[lane].wrapping_sub(before[lane]), bits));
                *part = (2 * went * ahead + span).div_euclid(2 * span) as Lane;
            }
        }
        Guess::of(change)
    }
}

impl Layout {
    #[inline]
    fn velocity<'a>(&self, state: &'a [Lane]) -> &'a [Lane] {
        &state[PLACE + self.axes..][..self.axes]
    }

    /// Whether a state has a velocity.
    #[inline]
    pub fn is_steady(&self, state: &[Lane]) -> bool {
        self.axes > 0 && state[ANCHOR] != 0
    }

    /// How far the place will have moved from the baseline's by a frame.
    #[inline]
    fn guess_place(&self, baseline: Baseline<'_>, frame: Lane) -> Guess {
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
        Guess { change, order: Guess::width(pace).saturating_sub(1) }
    }

    /// Writes the columns in which `state` differs from the baseline.
    pub fn write_change(
        &self,
        baseline: Baseline<'_>,
        state: &[Lane],
        blobs: &[Vec<u8>],
        out: &mut BitWriter,
    ) {
        let differs = |column: &Column| state[column.lanes.clone()] != baseline.last[column.lanes.clone()];
        let is_long = out.put_flag(self.columns[self.smooth_columns..].iter().any(differs));
        if is_long {
            out.put_flag(false);
        }
        for column in &self.columns[..if is_long { self.columns.len() } else { self.smooth_columns }] {
            if out.put_flag(differs(column)) {
                self.write_column(column, Some(baseline), state, blobs, out);
            }
        }
    }

    /// Writes the columns that `is_new` picks by index, with no regard to what they were.
    pub fn write_outright(
        &self,
        is_new: impl Fn(usize) -> bool,
        state: &[Lane],
        blobs: &[Vec<u8>],
        out: &mut BitWriter,
    ) {
        out.put(0b11, 2);
        for (index, column) in self.columns.iter().enumerate() {
            if out.put_flag(is_new(index)) {
                self.write_column(column, None, state, blobs, out);
            }
        }
    }

    /// Writes a state for a client that has none, and starts from all zero.
    pub fn write_whole(&self, state: &[Lane], blobs: &[Vec<u8>], out: &mut BitWriter) {
        let is_set = |index: usize| state[self.columns[index].lanes.clone()].iter().any(|&lane| lane != 0);
        self.write_outright(is_set, state, blobs, out);
    }

    fn write_column(
        &self,
        column: &Column,
        baseline: Option<Baseline<'_>>,
        state: &[Lane],
        blobs: &[Vec<u8>],
        out: &mut BitWriter,
    ) {
        let (mut lanes, mut frame) = (column.lanes.clone(), state[FRAME]);
        if column.coding == Coding::Motion {
            lanes = PLACE..PLACE + self.axes;
            if out.put_flag(self.is_steady(state)) {
                let velocity = self.velocity(state).iter().map(|&part| zigzag(part));
                let width = width_of(velocity.clone().fold(1, |all, part| all | part));
                out.put_code(frame.wrapping_sub(state[ANCHOR]) as u32, 0);
                out.put((width - 1).into(), WIDTH_BITS);
                velocity.for_each(|part| out.put(part.into(), width));
                frame = state[ANCHOR];
            }
        }
        let (guess, bits, last) = match (column.coding, baseline) {
            (Coding::Blob(blob), _) => return out.put_blob(&blobs[blob]),
            (Coding::Motion, Some(from)) => (self.guess_place(from, frame), Lane::BITS, from.last),
            (Coding::Smooth(bits), Some(from)) => (from.trend(lanes.clone(), bits, frame), bits, from.last),
            (_, from) => {
                let change = |lane: usize| state[lane].wrapping_sub(from.map_or(0, |from| from.last[lane]));
                return lanes.for_each(|lane| out.put_number(zigzag(change(lane))));
            }
        };
        guess.write(&last[lanes.clone()], &state[lanes], bits, out);
    }

    /// Reads a state of some frame into `state`, which holds the baseline's last. Only the blobs that have
    /// changed are touched.
    #[inline]
    pub fn read(
        &self,
        baseline: Baseline<'_>,
        frame: u32,
        (state, blobs): (&mut [Lane], &mut [Vec<u8>]),
        bits: &mut BitReader<'_>,
    ) {
        let is_long = bits.get_flag();
        let is_outright = is_long && bits.get_flag();
        state[FRAME] = frame as Lane;
        for column in &self.columns[..if is_long { self.columns.len() } else { self.smooth_columns }] {
            if !bits.get_flag() {
                continue;
            }
            let (mut lanes, mut frame) = (column.lanes.clone(), frame as Lane);
            if column.coding == Coding::Motion {
                lanes = PLACE..PLACE + self.axes;
                frame = self.read_velocity(frame, state, bits);
            }
            match (column.coding, is_outright) {
                (Coding::Blob(blob), _) => bits.get_blob(&mut blobs[blob]),
                (_, true) => state[lanes].fill_with(|| unzigzag(bits.get_number())),
                (Coding::Motion, _) => {
                    self.guess_place(baseline, frame).read(&mut state[lanes], Lane::BITS, bits)
                }
                (Coding::Smooth(width), _) => {
                    baseline.trend(lanes.clone(), width, frame).read(&mut state[lanes], width, bits)
                }
                (Coding::Exact, _) => state[lanes]
                    .iter_mut()
                    .for_each(|lane| *lane = lane.wrapping_add(unzigzag(bits.get_number()))),
            }
        }
    }

    /// Returns the frame that the place is of.
    #[inline]
    fn read_velocity(&self, frame: Lane, state: &mut [Lane], bits: &mut BitReader<'_>) -> Lane {
        let is_steady = bits.get_flag();
        let (age, width) =
            if is_steady { (bits.get_code(0), bits.get(WIDTH_BITS) as u32 + 1) } else { (0, 0) };
        state[PLACE + self.axes..][..self.axes].fill_with(|| unzigzag(bits.get(width) as u32));
        state[ANCHOR] = if is_steady { frame.wrapping_sub(age as Lane) } else { 0 };
        frame.wrapping_sub(age as Lane)
    }
}
