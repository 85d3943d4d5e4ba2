//! Encoding each entity once in a frame for each baseline, however many clients have that baseline.

use cellmesh_wire::cache::{prefetch, prefetch_at};
use cellmesh_wire::stream::{Baseline, BitWriter, Current, HISTORY, Handle, Layout, WORD_BITS};

use super::known::Known;
use super::picks::Picks;
use super::table::{Beat, Slot, Table};
use super::track::{Revision, Track};

/// An entity's baselines share this many places in the cache, or the fewer in a table of more than so many slots.
const WAYS: (usize, usize, usize) = (64, 16, 16_384);
/// The most frames that the baseline of a regular may be old.
pub(super) const MAX_REGULAR_LAG: usize = 8;
/// A change's key is how many revisions old the baseline's last state is, above 4 bits of how many older the other is.
/// For a baseline beyond the history it is this, plus a power of two that it is no older than.
const BEYOND: u16 = 1 << 9;
/// Marks the key of an entry of more bits than any client is sure to have room for.
const LONG: (u16, u16) = (1 << 10, 128);

/// With no more entities due than this, nothing is gained by fetching ahead.
const FEW: usize = 16;
const UNREADY: u64 = 0xff;

/// One entity's bits in an update.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(8))]
pub(super) struct Entry {
    /// None is zero.
    key: u16,
    /// It stops at the highest, which goes as a message.
    pub count: u16,
    /// The bits, or where they are among this frame's if they are too many.
    bits: u32,
}

#[derive(Debug, Default)]
pub(super) struct Encoder {
    bits: BitWriter,
    /// By way, then by slot: most clients use the same few ways, which then take little of the processor's cache.
    cache: Vec<Entry>,
    filled: Vec<u32>,
    /// By lag, then by slot: a regular's bits above a byte of their count, or [`UNREADY`].
    regulars: [Vec<u64>; MAX_REGULAR_LAG],
    readied: Vec<(usize, Slot)>,
    wholes: Vec<(Beat, Entry)>,
    ahead: Vec<(Slot, u16, usize)>,
}

#[inline(always)]
fn ways(slots: usize) -> usize {
    if slots <= WAYS.2 { WAYS.0 } else { WAYS.1 }
}

/// The key and the place in the cache of the change from what a client has acknowledged of one that is shown.
#[inline(always)]
fn locate(known: Known, revision: Revision, recent: &[u8]) -> (u16, usize) {
    let slots = recent.len();
    let (back, gap) = (revision.wrapping_sub(known.acknowledged), u16::from(known.standing()));
    let (key, way) = if usize::from(back) < HISTORY {
        // An older state that will not count is left out, so that more clients share an entry.
        let gap = if back + gap < recent[known.slot() as usize].into() { gap } else { 0 };
        (back << 4 | gap, back + 9 * gap)
    } else {
        // Beyond the history only the power of two is kept, so that more clients share an entry.
        let power = (back - 1).ilog2() as u16 + 1;
        (BEYOND + power, power + 44)
    };
    (key, (usize::from(way) & (ways(slots) - 1)) * slots + known.slot() as usize)
}

/// Writes the entry of an entity that enters.
pub(super) fn write_whole((track, layout): (&Track, &Layout), current: Current<'_>, out: &mut BitWriter) {
    out.put_long(track.id.0);
    out.put_code(track.kind.into(), 0);
    layout.write_whole(current, out);
}

impl Encoder {
    /// Emptying the places that were used also fetches those that will be, all at once.
    pub fn begin_frame(&mut self, table: &Table) {
        self.bits.clear();
        self.filled.drain(..).for_each(|place| self.cache[place as usize].key = 0);
        self.readied.drain(..).for_each(|(lag, slot)| self.regulars[lag - 1][slot as usize] = UNREADY);
        self.cache.resize(ways(table.revisions.len()) * table.revisions.len(), Entry::default());
        self.wholes.resize(table.revisions.len(), Default::default());
    }

    /// The entry of an entity that enters.
    #[inline]
    pub fn whole(&mut self, table: &Table, slot: Slot) -> Entry {
        if self.wholes[slot as usize].0 != table.beat {
            self.wholes[slot as usize] = (table.beat, self.encode(table, slot, write_whole));
        }
        self.wholes[slot as usize].1
    }

    /// Begins to fetch all that the changes which are due will read.
    /// Each step is taken for all before the next, so that they wait for memory together.
    pub fn prefetch(&mut self, table: &Table, due: &[Handle], known: &[Known]) {
        if due.len() <= FEW {
            return;
        }
        self.ahead.clear();
        self.ahead.extend(
            due.iter().map(|&handle| known[usize::from(handle)]).filter(|known| known.is_shown()).map(
                |known| {
                    let (key, place) = locate(known, table.revisions[known.slot() as usize], &table.recent);
                    prefetch(&self.cache[place]);
                    (known.slot(), key, place)
                },
            ),
        );
        self.ahead.retain(|&(slot, key, place)| {
            let entry = self.cache[place];
            if entry.key & !LONG.0 != key {
                prefetch(&table.tracks[slot as usize]);
            } else if entry.count > 32 {
                prefetch_at(self.bits.as_bytes().as_ptr().wrapping_add(entry.bits as usize / 8), 16);
            }
            entry.key & !LONG.0 != key
        });
        for &(slot, key, _) in &self.ahead {
            let backs = if key < BEYOND { [0, key >> 4, (key >> 4) + key % 16] } else { [0; 3] };
            table.track(slot).into_iter().for_each(|(track, layout)| track.prefetch_states(layout, backs));
        }
    }

    /// Picks the first handles that are due, for as long as each is a short change that has been encoded already.
    /// Returns how many. Nearly all are such, so this loop is kept free of all else. It writes from `place` on.
    #[inline(never)]
    pub fn pick_ready(
        &self,
        table: &Table,
        (due, known): (&[Handle], &mut [Known]),
        (picks, place): (&mut Picks, usize),
    ) -> usize {
        let (revisions, cache) = (&*table.revisions, &*self.cache);
        let (list, entries) =
            (&mut picks.list[place..][..due.len()], &mut picks.entries[place..][..due.len()]);
        for (index, &handle) in due.iter().enumerate() {
            let Some(known) = known.get_mut(usize::from(handle)) else { return index };
            let Some(&revision) = revisions.get(known.slot() as usize) else { return index };
            if !known.is_shown() || revision == known.acknowledged {
                return index;
            }
            let (key, place) = locate(*known, revision, &table.recent[..revisions.len()]);
            match cache.get(place) {
                Some(&entry) if entry.key == key => {
                    (list[index], entries[index], known.sent) = ((handle, revision), entry, revision)
                }
                _ => return index,
            }
        }
        due.len()
    }

    /// The entry that brings a client from what it has acknowledged of one that is shown to `revision`, the newest.
    #[inline]
    pub fn change(&mut self, table: &Table, known: Known, revision: Revision) -> Entry {
        let (key, place) = locate(known, revision, &table.recent);
        if self.cache[place].key & !LONG.0 != key {
            let entry = self.encode(table, known.slot(), |(track, layout), current, out| {
                if key < BEYOND {
                    let (back, gap) = (key >> 4, key % 16);
                    let before = (gap > 0).then(|| track.state(layout, back + gap));
                    layout.write_change(Baseline { last: track.state(layout, back), before }, current, out)
                } else {
                    let back = 1u16.checked_shl((key - BEYOND).into()).unwrap_or(Revision::MAX);
                    layout.write_outright(|column| track.has_changed(column, back), current, out)
                }
            });
            self.filled.extend((self.cache[place].key == 0).then_some(place as u32));
            self.cache[place] = Entry { key: key | if entry.count > LONG.1 { LONG.0 } else { 0 }, ..entry };
        }
        self.cache[place]
    }

    #[inline(never)]
    fn encode(
        &mut self,
        table: &Table,
        slot: Slot,
        write: impl FnOnce((&Track, &Layout), Current<'_>, &mut BitWriter),
    ) -> Entry {
        let Some((track, layout)) = table.track(slot) else { return Entry::default() };
        let start = self.bits.bits();
        write((track, layout), track.current(layout, table.frame), &mut self.bits);
        let count = u16::try_from(self.bits.bits() - start).unwrap_or(u16::MAX);
        match (count, u32::try_from(start)) {
            (..=32, _) => Entry { key: 0, count, bits: self.bits.read_from(start).get(count.into()) as u32 },
            (_, Ok(bits)) => Entry { key: 0, count, bits },
            _ => Entry { key: 0, count: u16::MAX, bits: 0 },
        }
    }

    /// Writes the entries of the first regulars, for as long as each is short and has been encoded already. Returns
    /// how many.
    #[inline(never)]
    pub fn copy_regulars(&self, (slots, lag): (&[Slot], usize), out: &mut BitWriter) -> usize {
        let ready = &*self.regulars[lag - 1];
        // Two go in each write.
        2 * out.put_while(slots.as_chunks().0, |&[first, second]| {
            let (first, second) = (*ready.get(first as usize)?, *ready.get(second as usize)?);
            let count = u32::from(first as u8) + u32::from(second as u8);
            (count <= WORD_BITS).then(|| (first >> 8 | (second >> 8).wrapping_shl(first as u32), count))
        })
    }

    /// Writes that of one which has changed in this frame, unless it is long.
    pub fn copy_regular(&mut self, table: &Table, (slot, lag): (Slot, usize), out: &mut BitWriter) -> bool {
        let revision = table.revisions[slot as usize];
        let entry =
            self.change(table, Known::in_step(slot, revision, revision.wrapping_sub(lag as u16)), revision);
        let ready = &mut self.regulars[lag - 1];
        ready.resize(table.revisions.len(), UNREADY);
        if entry.count <= 32 && ready[slot as usize] == UNREADY {
            ready[slot as usize] = u64::from(entry.bits) << 8 | u64::from(entry.count);
            self.readied.push((lag, slot));
        }
        match entry.count {
            ..=32 => out.put(entry.bits.into(), entry.count.into()),
            count if count <= LONG.1 => self.copy(&[entry], out),
            _ => return false,
        }
        true
    }

    /// Writes entries.
    #[inline(never)]
    pub fn copy(&self, mut entries: &[Entry], out: &mut BitWriter) {
        loop {
            let short = out.put_while(entries, |entry| {
                (entry.count <= 32).then_some((entry.bits.into(), entry.count.into()))
            });
            let Some((long, rest)) = entries[short..].split_first() else { return };
            out.append(self.bits.read_from(long.bits as usize), long.count.into());
            entries = rest;
        }
    }
}
