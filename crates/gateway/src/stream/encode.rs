//! Encoding each entity once for each baseline, however many clients have that baseline.

use cellmesh_wire::stream::{BitWriter, Frame, Head};

use super::table::Table;
use super::viewer::{Known, LEAVING};

/// Baselines whose ages differ by a multiple of this share a place in the cache. It is prime, because ages tend to
/// be powers of two.
const AGES: usize = 17;

/// Where an entry's bits are among this frame's.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    start: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cached {
    frame: Frame,
    baseline: Frame,
    span: Span,
}

#[derive(Debug, Default)]
pub(super) struct Encoder {
    bits: BitWriter,
    /// By age of baseline, then by slot.
    cache: [Vec<Cached>; AGES],
    leave: Span,
}

impl Encoder {
    pub fn begin_frame(&mut self, table: &Table) {
        self.bits.clear();
        Head::Leave.write(&mut self.bits);
        self.leave = Span { start: 0, count: self.bits.bits() as u32 };
        self.cache.iter_mut().for_each(|row| row.resize(table.entries.len(), Cached::default()));
    }

    /// The entry that brings a client from what it knows of an entity to the present.
    #[inline]
    pub fn encode(&mut self, table: &Table, known: &Known) -> Span {
        let (slot, baseline) = (known.slot as usize, known.acknowledged);
        if baseline == LEAVING {
            return self.leave;
        }
        let age = if baseline == 0 { 0 } else { table.frame - baseline };
        let cached = self.cache[age as usize % AGES][slot];
        if (cached.frame, cached.baseline) == (table.frame, baseline) {
            return cached.span;
        }
        self.encode_afresh(table, slot, baseline, age)
    }

    #[inline(never)]
    fn encode_afresh(&mut self, table: &Table, slot: usize, baseline: Frame, age: u32) -> Span {
        let Some(entry) = &table.entries[slot] else { return self.leave };
        let (start, from) = (self.bits.bits(), entry.lanes_in(baseline));
        from.map_or(Head::Enter(entry.id, entry.kind), |_| Head::Delta(age)).write(&mut self.bits);
        table.layouts[usize::from(entry.kind)].write(from, entry.lanes(), &entry.blobs, &mut self.bits);
        let span = Span { start: start as u32, count: (self.bits.bits() - start) as u32 };
        self.cache[age as usize % AGES][slot] = Cached { frame: table.frame, baseline, span };
        span
    }

    #[inline]
    pub fn copy(&self, span: Span, out: &mut BitWriter) {
        out.append(&self.bits, span.start as usize, span.count);
    }
}
