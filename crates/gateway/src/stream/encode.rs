//! Encoding each entity once in a frame for each baseline, however many clients have that baseline.

use cellmesh_wire::stream::{Baseline, BitWriter, HISTORY, Layout, WORD_BITS};

use super::table::{Beat, Slot, Table};
use super::track::Revision;
use super::view::Known;

/// Baselines share this many places in the cache.
const WAYS: usize = 16;

/// An entry's bits, or where they are among this frame's if they are too many.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    bits: u64,
    pub count: u32,
}

/// How many revisions old a baseline's last state is, and how many older the other. Zero is no baseline.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Ages(u8, u8);

#[derive(Clone, Copy, Debug, Default)]
struct Cached {
    bits: u64,
    beat: Beat,
    ages: Ages,
    count: u16,
}

#[derive(Debug, Default)]
pub(super) struct Encoder {
    bits: BitWriter,
    /// By way, then by slot: most clients use the same few ways, which then take little of the processor's cache.
    cache: [Vec<Cached>; WAYS],
    wholes: Vec<(Beat, Span)>,
}

impl Encoder {
    pub fn begin_frame(&mut self) {
        self.bits.clear();
    }

    /// The entry of an entity that enters.
    pub fn whole(&mut self, table: &Table, slot: Slot) -> Span {
        self.wholes.resize(table.tracks.len(), Default::default());
        if self.wholes[slot as usize].0 != table.beat {
            self.wholes[slot as usize] = (table.beat, self.encode(table, slot, Ages(0, 0)));
        }
        self.wholes[slot as usize].1
    }

    /// The entry that brings a client from what it has acknowledged to `revision`, the newest.
    #[inline]
    pub fn change(&mut self, table: &Table, known: Known, revision: Revision) -> Span {
        let back = usize::from(revision.wrapping_sub(known.acknowledged));
        let ages = match usize::from(known.gap()) {
            gap if back + gap < HISTORY => Ages(back as u8, gap as u8),
            _ if back < HISTORY => Ages(back as u8, 0),
            // Beyond the history only the power of two is kept, so that more clients share an entry.
            _ => Ages(HISTORY as u8 + back.next_power_of_two().ilog2() as u8, 0),
        };
        let way = usize::from(ages.0 + 5 * ages.1) % WAYS;
        match self.cache[way].get(known.slot() as usize) {
            Some(cached) if (cached.beat, cached.ages) == (table.beat, ages) => {
                Span { bits: cached.bits, count: cached.count.into() }
            }
            _ => self.change_afresh(table, known.slot(), ages, way),
        }
    }

    #[inline(never)]
    fn change_afresh(&mut self, table: &Table, slot: Slot, ages: Ages, way: usize) -> Span {
        let Span { bits, count } = self.encode(table, slot, ages);
        self.cache[way].resize(table.tracks.len(), Cached::default());
        // One of this length is never copied, but sent whole as a message.
        let count = count.try_into().unwrap_or(u16::MAX);
        self.cache[way][slot as usize] = Cached { bits, beat: table.beat, ages, count };
        Span { bits, count: count.into() }
    }

    fn encode(&mut self, table: &Table, slot: Slot, Ages(back, gap): Ages) -> Span {
        let Some((track, layout)) = table.track(slot) else { return Span::default() };
        let (out, state, blobs) = (&mut self.bits, track.state(layout, 0), &track.blobs);
        let start = out.bits();
        if back == 0 {
            out.put_long(track.id.0);
            out.put_code(track.kind.into(), 0);
        }
        out.put_code(table.frame - Layout::frame(state), 0);
        match usize::from(back) {
            0 => layout.write_whole(state, blobs, out),
            1..HISTORY => {
                let before = (gap > 0).then(|| track.state(layout, (back + gap).into()));
                layout.write_change(
                    Baseline { last: track.state(layout, back.into()), before },
                    state,
                    blobs,
                    out,
                )
            }
            power => {
                let back = Revision::try_from(1usize << (power - HISTORY)).unwrap_or(Revision::MAX);
                layout.write_outright(|column| track.has_changed(column, back), state, blobs, out)
            }
        }
        let count = (out.bits() - start) as u32;
        Span { bits: if count <= WORD_BITS { out.read_from(start).get(count) } else { start as u64 }, count }
    }

    #[inline]
    pub fn copy(&self, span: Span, out: &mut BitWriter) {
        if span.count <= WORD_BITS {
            out.put(span.bits, span.count);
        } else {
            out.append(self.bits.read_from(span.bits as usize), span.count);
        }
    }
}
