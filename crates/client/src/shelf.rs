//! The states of each entity that the gateway may still predict from.
//!
//! An entity's row holds its newest state and the one before. That is its baseline too, unless the update that
//! brought it has yet to settle: so each row that is replaced goes into a log, for as long as that takes.

use std::collections::VecDeque;

use cellmesh_wire::DecodeError;
use cellmesh_wire::cache::prefetch_at;
use cellmesh_wire::stream::{Baseline, BitReader, Header, Lane, Layout};

/// An entity's place on its kind's shelf.
pub(crate) type Row = u32;

/// The rows of one kind. After its two states a row has the number of the update that made it, and the index in the
/// log of what it was before.
#[derive(Debug)]
pub(crate) struct Shelf {
    pub layout: Layout,
    stride: usize,
    rows: Vec<Lane>,
    free: Vec<Row>,
    log: Vec<Lane>,
    /// The indices of the log's first row, and of its next.
    logged: (u32, u32),
    /// Each update that has added to the log, and the index at which it began.
    marks: VecDeque<(u32, u32)>,
}

impl Shelf {
    pub fn new(layout: Layout) -> Self {
        let stride = layout.value_lanes() + layout.smooth_lanes() + 2;
        let (rows, free, log, marks) = Default::default();
        Self { layout, stride, rows, free, log, logged: (0, 0), marks }
    }

    pub fn add(&mut self) -> Row {
        let row = self.free.pop().unwrap_or_else(|| {
            self.rows.resize(self.rows.len() + self.stride, 0);
            (self.rows.len() / self.stride - 1) as Row
        });
        self.forget(row);
        row
    }

    /// Makes a row as if it had never had a state.
    pub fn forget(&mut self, row: Row) {
        self.rows[row as usize * self.stride..][..self.stride].fill(0);
    }

    pub fn remove(&mut self, row: Row) {
        self.free.push(row);
    }

    #[inline]
    pub fn newest(&self, row: Row) -> &[Lane] {
        &self.rows[row as usize * self.stride..][..self.layout.value_lanes()]
    }

    /// Begins to fetch a row, and the place in the log that it will go to after so many others.
    #[inline]
    pub fn prefetch(&self, row: Row, ahead: usize) {
        let bytes = self.stride * size_of::<Lane>();
        prefetch_at(self.rows.as_ptr().wrapping_add(row as usize * self.stride), bytes);
        prefetch_at(self.log.as_ptr().wrapping_add(self.log.len() + ahead * self.stride), bytes);
    }

    fn begin_update(&mut self, header: &Header) {
        while self.marks.pop_front_if(|mark| mark.0 <= header.settled).is_some() {}
        let first = self.marks.front().map_or(self.logged.1, |mark| mark.1);
        let spent = first.wrapping_sub(self.logged.0) as usize * self.stride;
        if 2 * spent >= self.log.len() {
            self.log.drain(..spent);
            self.logged.0 = first;
        }
        self.marks.push_back((header.number, self.logged.1));
    }

    /// Reads an entity's next state: a whole one, or a change from its baseline.
    #[inline]
    pub fn read(
        &mut self,
        (row, blobs): (Row, &mut [Vec<u8>]),
        header: &Header,
        is_whole: bool,
        bits: &mut BitReader<'_>,
    ) -> Result<(), DecodeError> {
        if self.marks.back().is_none_or(|mark| mark.0 != header.number) {
            self.begin_update(header);
        }
        let (stride, values, smooth) = (self.stride, self.layout.value_lanes(), self.layout.smooth_lanes());
        let (row, start) = (&mut self.rows[row as usize * stride..][..stride], self.log.len());
        self.log.extend_from_slice(row);
        let old = &self.log[start..];
        let mut base = old;
        while !is_whole && base[stride - 2] as u32 > header.settled {
            let index = (base[stride - 1] as u32).wrapping_sub(self.logged.0) as usize;
            let earlier = self.log[..start].get(index * stride..(index + 1) * stride);
            base = earlier.ok_or(DecodeError("change: its baseline is unknown"))?;
        }
        let (state, rest) = row.split_at_mut(values);
        if is_whole {
            state.fill(0);
        } else if !std::ptr::eq(base, old) {
            state.copy_from_slice(&base[..values]);
        }
        let before = Some(&base[values..][..smooth]).filter(|before| Layout::frame(before) != 0);
        self.layout.read(Baseline { last: &base[..values], before }, header.frame, (state, blobs), bits);
        if Layout::frame(state) == Layout::frame(old) {
            // It has been sent twice, and counts from the first time.
            self.log.truncate(start);
        } else {
            rest[..smooth].copy_from_slice(&old[..smooth]);
            (rest[smooth], rest[smooth + 1]) = (header.number as Lane, self.logged.1 as Lane);
            self.logged.1 = self.logged.1.wrapping_add(1);
        }
        Ok(())
    }
}
