//! Encoding each entity once in a frame for each baseline, however many clients have that baseline.

use cellmesh_wire::stream::{Baseline, BitWriter, Current, HISTORY, WORD_BITS};

use super::table::{Beat, Slot, Table};
use super::track::Revision;
use super::view::Known;

/// Baselines share this many places in the cache.
const WAYS: usize = 16;
/// The key of an entity that enters. That of a change is how many revisions old the baseline's last state is, above
/// 4 bits of how many older the other is.
const WHOLE: u16 = 0;

/// An entry's bits, or where they are among this frame's if they are too many.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub bits: u64,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Cached {
    bits: u64,
    beat: Beat,
    key: u16,
    count: u16,
}

#[derive(Debug, Default)]
pub(super) struct Encoder {
    bits: BitWriter,
    /// By way, then by slot: most clients use the same few ways, which then take little of the processor's cache.
    cache: Vec<Cached>,
    slots: usize,
    wholes: Vec<(Beat, Span)>,
}

impl Encoder {
    pub fn begin_frame(&mut self, table: &Table) {
        self.bits.clear();
        self.slots = table.tracks.len();
        self.cache.resize(WAYS * self.slots, Cached::default());
        self.wholes.resize(self.slots, Default::default());
    }

    /// The entry of an entity that enters.
    pub fn whole(&mut self, table: &Table, slot: Slot) -> Span {
        if self.wholes[slot as usize].0 != table.beat {
            self.wholes[slot as usize] = (table.beat, self.encode(table, slot, WHOLE));
        }
        self.wholes[slot as usize].1
    }

    /// The entry that brings a client from what it has acknowledged to `revision`, the newest.
    #[inline(always)]
    pub fn change(&mut self, table: &Table, known: Known, revision: Revision) -> Span {
        let (back, gap) = (usize::from(revision.wrapping_sub(known.acknowledged)), usize::from(known.gap()));
        let key = match back {
            ..HISTORY => back << 4 | if back + gap < HISTORY { gap } else { 0 },
            // Beyond the history only the power of two is kept, so that more clients share an entry.
            _ => (HISTORY + back.next_power_of_two().ilog2() as usize) << 4,
        };
        let place = ((key >> 4) + 5 * key) % WAYS * self.slots + known.slot() as usize;
        let cached = self.cache[place];
        if (cached.beat == table.beat) & (cached.key == key as u16) {
            return Span { bits: cached.bits, count: cached.count.into() };
        }
        self.change_afresh(table, known.slot(), key as u16, place)
    }

    #[inline(never)]
    fn change_afresh(&mut self, table: &Table, slot: Slot, key: u16, place: usize) -> Span {
        let Span { bits, count } = self.encode(table, slot, key);
        // One of this length is never copied, but sent whole as a message.
        let count = count.try_into().unwrap_or(u16::MAX);
        self.cache[place] = Cached { bits, beat: table.beat, key, count };
        Span { bits, count: count.into() }
    }

    fn encode(&mut self, table: &Table, slot: Slot, key: u16) -> Span {
        let Some((track, layout)) = table.track(slot) else { return Span::default() };
        let current = Current { frame: table.frame, state: track.state(layout, 0), blobs: &track.blobs };
        let (start, out, back, gap) = (self.bits.bits(), &mut self.bits, key >> 4, key % 16);
        match usize::from(back) {
            0 => {
                out.put_long(track.id.0);
                out.put_code(track.kind.into(), 0);
                layout.write_whole(current, out);
            }
            1..HISTORY => {
                let before = (gap > 0).then(|| track.state(layout, back + gap));
                layout.write_change(Baseline { last: track.state(layout, back), before }, current, out)
            }
            power => {
                let back = Revision::try_from(1usize << (power - HISTORY)).unwrap_or(Revision::MAX);
                layout.write_outright(|column| track.has_changed(column, back), current, out)
            }
        }
        let count = (out.bits() - start) as u32;
        Span { bits: if count <= WORD_BITS { out.read_from(start).get(count) } else { start as u64 }, count }
    }

    /// Writes entries.
    #[inline]
    pub fn copy(&self, spans: impl Iterator<Item = Span>, out: &mut BitWriter) {
        for Span { bits, count } in spans {
            if count <= WORD_BITS {
                out.put(bits, count);
            } else {
                out.append(self.bits.read_from(bits as usize), count);
            }
        }
    }
}
