//! The states of each entity that the gateway may still use as a baseline.
//!
//! Nearly every entity has two: the last baseline and the newest. Those lie side by side in one block for each
//! kind, so that an update reads little memory. The states between the two, which only entities that are sent
//! faster than a round trip have, are kept apart.

use cellmesh_wire::stream::{Frame, HISTORY};

/// An entity's place on its kind's shelf.
pub(crate) type Row = u32;

/// The states of all entities of one kind. A state is its frame, then its lanes.
#[derive(Debug)]
pub(crate) struct Shelf {
    stride: usize,
    pairs: Vec<i64>,
    /// Oldest first.
    between: Vec<Vec<i64>>,
    /// Whether a row may have any there, which is quicker to read.
    has_between: Vec<bool>,
    free: Vec<Row>,
}

/// The frame of the states of an entity that has none yet.
const NONE: i64 = i64::MAX;

impl Shelf {
    pub fn new(lanes: usize) -> Self {
        Self {
            stride: 1 + lanes,
            pairs: Vec::new(),
            between: Vec::new(),
            has_between: Vec::new(),
            free: Vec::new(),
        }
    }

    pub fn add(&mut self) -> Row {
        let row = self.free.pop().unwrap_or_else(|| {
            self.pairs.resize(self.pairs.len() + 2 * self.stride, 0);
            self.between.push(Vec::new());
            self.has_between.push(false);
            (self.between.len() - 1) as Row
        });
        self.pairs[row as usize * 2 * self.stride..][..2 * self.stride].fill(NONE);
        row
    }

    pub fn remove(&mut self, row: Row) {
        self.between[row as usize] = Vec::new();
        self.free.push(row);
    }

    #[inline]
    pub fn newest(&self, row: Row) -> &[i64] {
        &self.pairs[(row as usize * 2 + 1) * self.stride..][1..self.stride]
    }

    /// Reads both ends of a row, so that its memory is fetched together with that of others.
    #[inline]
    pub fn touch(&self, row: Row) -> i64 {
        let pair = &self.pairs[row as usize * 2 * self.stride..][..2 * self.stride];
        pair[0] ^ pair[self.stride] ^ pair[2 * self.stride - 1]
    }

    /// Adds the state that differs by `changes` from the one that held in `baseline`, or from all zero.
    /// Returns false if no state is that old.
    #[inline]
    pub fn apply(&mut self, row: Row, baseline: Option<Frame>, frame: Frame, changes: &mut [i64]) -> bool {
        let (stride, between) = (self.stride, &mut self.between[row as usize]);
        let has_between = &mut self.has_between[row as usize];
        let (oldest, newest) = self.pairs[row as usize * 2 * stride..][..2 * stride].split_at_mut(stride);
        // The gateway's baseline only moves forward, so what is older will not be needed again.
        if let Some(baseline) = baseline.map(i64::from) {
            if newest[0] <= baseline {
                copy(oldest, newest);
                if std::mem::take(has_between) {
                    between.clear();
                }
            } else if let Some(place) = between.chunks_exact(stride).rposition(|state| state[0] <= baseline) {
                copy(oldest, &between[place * stride..]);
                between.drain(..(place + 1) * stride);
            } else if oldest[0] > baseline {
                return false;
            }
            changes.iter_mut().zip(&oldest[1..]).for_each(|(lane, old)| *lane = lane.wrapping_add(*old));
        }
        // A state sent again is kept once, so there are never more than in the gateway's history of changes.
        if newest[0] != NONE && newest[1..].iter().zip(&*changes).all(|(old, new)| old == new) {
            return true;
        }
        if newest[0] != oldest[0] {
            between.extend_from_slice(newest);
            *has_between = true;
        }
        newest[0] = frame.into();
        copy(&mut newest[1..], changes);
        if oldest[0] == NONE {
            copy(oldest, newest);
        } else if *has_between && between.len() > HISTORY * stride {
            copy(oldest, between);
            between.drain(..stride);
        }
        true
    }
}

/// Copies as much as fits.
#[inline]
fn copy(to: &mut [i64], from: &[i64]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
}
