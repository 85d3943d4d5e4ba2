//! The client's picture of the world, and the decoder that keeps it.

use std::collections::VecDeque;

use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::stream::{BitReader, Frame, Head, Layout, MAX_SLOTS};
use cellmesh_wire::{DecodeError, EntityId};
use glam::DVec3;
use rustc_hash::FxHashMap;

use crate::client::Event;
use crate::history::{Row, Shelf};

/// What every update of an entity reads.
#[derive(Clone, Copy, Debug)]
struct Tracked {
    kind: KindIndex,
    row: Row,
    updated: Frame,
}

/// What few do.
#[derive(Debug, Default)]
struct Details {
    id: EntityId,
    blobs: Box<[Vec<u8>]>,
}

/// An entity in view.
#[derive(Clone, Copy, Debug)]
pub struct Seen<'a> {
    tracked: Tracked,
    details: &'a Details,
    of_kind: &'a (Layout, Shelf),
}

impl Seen<'_> {
    /// Which entity.
    #[inline]
    pub fn id(self) -> EntityId {
        self.details.id
    }

    /// Its kind.
    pub fn kind(self) -> KindIndex {
        self.tracked.kind
    }

    /// The frame of its latest update.
    pub fn updated(self) -> Frame {
        self.tracked.updated
    }

    /// Its position, unless it is world-wide.
    #[inline]
    pub fn position(self) -> Option<DVec3> {
        let (layout, shelf) = self.of_kind;
        layout.position(shelf.newest(self.tracked.row))
    }

    /// The fields that everyone sees.
    pub fn record(self) -> Vec<u8> {
        let (layout, shelf) = self.of_kind;
        layout.restore(shelf.newest(self.tracked.row), &self.details.blobs)
    }
}

/// An entry that has been read, and waits to be applied.
struct Pending {
    slot: u32,
    baseline: Option<Frame>,
    /// Where its lanes' changes begin.
    start: usize,
}

/// The entities that a client has been sent.
#[derive(Debug, Default)]
pub struct View {
    kinds: Vec<(Layout, Shelf)>,
    slots: Vec<Option<Tracked>>,
    details: Vec<Details>,
    by_id: FxHashMap<EntityId, u32>,
    pub(crate) longest_gap: Frame,
}

impl View {
    pub(crate) fn new(schema: &Schema) -> Self {
        let shelved = |layout: Layout| {
            let shelf = Shelf::new(layout.lanes());
            (layout, shelf)
        };
        Self { kinds: schema.kinds.iter().map(Layout::of).map(shelved).collect(), ..Self::default() }
    }

    #[inline]
    fn seen(&self, slot: usize) -> Option<Seen<'_>> {
        let tracked = self.slots[slot]?;
        Some(Seen { tracked, details: &self.details[slot], of_kind: &self.kinds[usize::from(tracked.kind)] })
    }

    /// One entity.
    pub fn get(&self, id: EntityId) -> Option<Seen<'_>> {
        self.seen(*self.by_id.get(&id)? as usize)
    }

    /// Every entity.
    pub fn iter(&self) -> impl Iterator<Item = Seen<'_>> {
        (0..self.slots.len()).filter_map(|slot| self.seen(slot))
    }

    /// Applies the entries of one update. All are read before any is applied: a process with many clients waits
    /// mostly for memory, and this way it waits for many entities at once.
    pub(crate) fn apply(
        &mut self,
        bits: &mut BitReader<'_>,
        frame: Frame,
        entries: u32,
        events: &mut VecDeque<Event>,
    ) -> Result<(), DecodeError> {
        let (mut pending, mut changes) = (Vec::with_capacity(entries as usize), Vec::with_capacity(2048));
        let mut next_slot = 0u32;
        // Entries fall all over a table that is not much longer than they are many.
        if self.slots.len() < 8 * entries as usize {
            std::hint::black_box(self.slots.iter().step_by(4).flatten().count());
        }
        for _ in 0..entries {
            let slot = next_slot.saturating_add(bits.get_code());
            let head = Head::read(bits);
            bits.check("update")?;
            if slot >= MAX_SLOTS {
                return Err(DecodeError("slot"));
            }
            next_slot = slot + 1;
            let baseline = match head {
                Head::Delta(age) => Some(frame.saturating_sub(age)),
                Head::Enter(id, kind) => self.occupy(slot, id, kind, frame, events).map(|()| None)?,
                Head::Leave => {
                    self.vacate(slot, events);
                    continue;
                }
            };
            let tracked = self.slots.get(slot as usize).copied().flatten();
            let kind = tracked.ok_or(DecodeError("delta: its slot is empty"))?.kind;
            pending.push(Pending { slot, baseline, start: changes.len() });
            self.kinds[usize::from(kind)]
                .0
                .read(bits, &mut changes, |blob, value| self.details[slot as usize].blobs[blob] = value);
        }
        bits.check("update")?;

        let waiting = pending.iter().filter_map(|each| self.slots[each.slot as usize]);
        std::hint::black_box(
            waiting.fold(0, |sum, each| sum ^ self.kinds[usize::from(each.kind)].1.touch(each.row)),
        );
        for Pending { slot, baseline, start } in pending {
            let Some(tracked) = &mut self.slots[slot as usize] else { continue };
            let (layout, shelf) = &mut self.kinds[usize::from(tracked.kind)];
            let lanes = &mut changes[start..][..layout.lanes()];
            if !shelf.apply(tracked.row, baseline, frame, lanes) {
                return Err(DecodeError("delta: its baseline is unknown"));
            }
            let gap = frame - std::mem::replace(&mut tracked.updated, frame);
            if gap > self.longest_gap && layout.position(lanes).is_some() {
                self.longest_gap = gap;
            }
        }
        Ok(())
    }

    fn vacate(&mut self, slot: u32, events: &mut VecDeque<Event>) {
        if let Some(tracked) = self.slots.get_mut(slot as usize).and_then(Option::take) {
            let Details { id, .. } = std::mem::take(&mut self.details[slot as usize]);
            self.kinds[usize::from(tracked.kind)].1.remove(tracked.row);
            self.by_id.remove(&id);
            events.push_back(Event::Left(id));
        }
    }

    fn occupy(
        &mut self,
        slot: u32,
        id: EntityId,
        kind: KindIndex,
        frame: Frame,
        events: &mut VecDeque<Event>,
    ) -> Result<(), DecodeError> {
        let blobs = self.kinds.get(usize::from(kind)).ok_or(DecodeError("kind"))?.0.blobs();
        match self.by_id.get(&id).copied() {
            Some(held) if held == slot && self.get(id).is_some_and(|seen| seen.kind() == kind) => {
                return Ok(());
            }
            // It left and came back in another slot, and the leave is yet to arrive.
            Some(held) => self.vacate(held, events),
            None => {}
        }
        self.vacate(slot, events);
        if self.slots.len() <= slot as usize {
            self.slots.resize(slot as usize + 1, None);
            self.details.resize_with(slot as usize + 1, Details::default);
        }
        let row = self.kinds[usize::from(kind)].1.add();
        self.slots[slot as usize] = Some(Tracked { kind, row, updated: frame });
        self.details[slot as usize] = Details { id, blobs: vec![Vec::new(); blobs].into() };
        self.by_id.insert(id, slot);
        events.push_back(Event::Entered(id));
        Ok(())
    }
}
