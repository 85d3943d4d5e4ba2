//! One state of an entity as a change from earlier ones.
//!
//! One bit says that it is the usual change: new in this frame, without a velocity, and in the columns that changed
//! last time. Otherwise its age follows, and a bit before each column.

use super::bits::{unzigzag, width_of, zigzag};
use super::layout::{ANCHOR, Coding, Column, FRAME, PLACE};
use super::predict::differ;
use super::{Baseline, BitReader, BitWriter, Frame, Lane, Layout};

/// The width of a velocity's parts, less one, takes this many bits.
const WIDTH_BITS: u32 = 5;

/// A state, with the values of its blobs, as of a frame.
#[derive(Clone, Copy, Debug)]
pub struct Current<'a> {
    /// The frame of the update.
    pub frame: Frame,
    /// Its lanes.
    pub state: &'a [Lane],
    /// Its blobs.
    pub blobs: &'a [Vec<u8>],
}

impl Current<'_> {
    fn age(&self) -> u32 {
        self.frame.wrapping_sub(Layout::frame(self.state))
    }
}

impl Layout {
    /// Writes the columns in which a state differs from the baseline.
    pub fn write_change(&self, baseline: Baseline<'_>, current: Current<'_>, out: &mut BitWriter) {
        let (state, (smooth, others)) = (current.state, self.columns.split_at(self.smooth_columns));
        let baseline = baseline.for_frame(state[FRAME]);
        let differs = |column: &Column| differ(state, baseline.last, column.lanes.clone());
        let is_long = differ(state, baseline.last, self.smooth_lanes()..state.len());
        let is_plain = !is_long && current.age() == 0 && !self.is_steady(state);
        if out.put_flag(is_plain && smooth.iter().all(|column| differs(column) == baseline.expects(column))) {
            let changed = smooth.iter().filter(|column| differs(column));
            return changed
                .for_each(|column| self.write_column(column, Some(baseline), (current, true), out));
        }
        out.put_code(current.age(), 0);
        if out.put_flag(is_long) {
            out.put_flag(false);
        }
        for column in smooth.iter().chain(if is_long { others } else { &[] }) {
            if out.put_flag(differs(column)) {
                self.write_column(column, Some(baseline), (current, false), out);
            }
        }
    }

    /// Writes the columns that `is_new` picks by index, with no regard to what they were.
    pub fn write_outright(&self, is_new: impl Fn(usize) -> bool, current: Current<'_>, out: &mut BitWriter) {
        out.put_flag(false);
        out.put_code(current.age(), 0);
        out.put(0b11, 2);
        for (index, column) in self.columns.iter().enumerate() {
            if out.put_flag(is_new(index)) {
                self.write_column(column, None, (current, false), out);
            }
        }
    }

    /// Writes a state for a client that has none, and starts from all zero.
    pub fn write_whole(&self, current: Current<'_>, out: &mut BitWriter) {
        let is_set =
            |index: usize| current.state[self.columns[index].lanes.clone()].iter().any(|&lane| lane != 0);
        self.write_outright(is_set, current, out);
    }

    fn write_column(
        &self,
        column: &Column,
        baseline: Option<Baseline<'_>>,
        (Current { state, blobs, .. }, is_usual): (Current<'_>, bool),
        out: &mut BitWriter,
    ) {
        let (mut lanes, mut frame) = (column.lanes.clone(), state[FRAME]);
        if column.coding == Coding::Motion {
            lanes = PLACE..PLACE + self.axes;
            if !is_usual && out.put_flag(self.is_steady(state)) {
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

    /// Reads a state in an update of some frame into `state`, which holds the baseline's last. Only the blobs that
    /// have changed are touched.
    #[inline]
    pub fn read(
        &self,
        baseline: Baseline<'_>,
        frame: Frame,
        (state, blobs): (&mut [Lane], &mut [Vec<u8>]),
        bits: &mut BitReader<'_>,
    ) {
        let is_usual = bits.get_flag();
        let frame = frame.wrapping_sub(if is_usual { 0 } else { bits.get_code(0) }) as Lane;
        let is_long = !is_usual && bits.get_flag();
        let (is_outright, baseline) = (is_long && bits.get_flag(), baseline.for_frame(frame));
        state[FRAME] = frame;
        for column in &self.columns[..if is_long { self.columns.len() } else { self.smooth_columns }] {
            if !(if is_usual { baseline.expects(column) } else { bits.get_flag() }) {
                continue;
            }
            let (mut lanes, mut frame) = (column.lanes.clone(), frame);
            if column.coding == Coding::Motion {
                lanes = PLACE..PLACE + self.axes;
                frame = self.read_velocity(!is_usual && bits.get_flag(), frame, state, bits);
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
    #[inline(always)]
    fn read_velocity(
        &self,
        is_steady: bool,
        frame: Lane,
        state: &mut [Lane],
        bits: &mut BitReader<'_>,
    ) -> Lane {
        let (age, width) =
            if is_steady { (bits.get_code(0), bits.get(WIDTH_BITS) as u32 + 1) } else { (0, 0) };
        state[PLACE + self.axes..][..self.axes].fill_with(|| unzigzag(bits.get(width) as u32));
        state[ANCHOR] = if is_steady { frame.wrapping_sub(age as Lane) } else { 0 };
        frame.wrapping_sub(age as Lane)
    }
}
