//! The client's picture of the world, and the decoder that keeps it.

use std::collections::VecDeque;

use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::stream::{BitReader, Frame, HISTORY, Head, Layout, MAX_SLOTS};
use cellmesh_wire::{DecodeError, EntityId};
use glam::DVec3;
use rustc_hash::FxHashMap;

use crate::client::Event;

#[derive(Debug)]
struct Tracked {
    id: EntityId,
    kind: KindIndex,
    updated: Frame,
    /// The states that the gateway may still use as a baseline, oldest first: each is its frame, then its lanes.
    states: Vec<i64>,
    blobs: Box<[Vec<u8>]>,
}

/// An entity in view.
#[derive(Clone, Copy, Debug)]
pub struct Seen<'a> {
    tracked: &'a Tracked,
    layout: &'a Layout,
}

impl<'a> Seen<'a> {
    /// Which entity.
    pub fn id(self) -> EntityId {
        self.tracked.id
    }

    /// Its kind.
    pub fn kind(self) -> KindIndex {
        self.tracked.kind
    }

    /// The frame of its latest update.
    pub fn updated(self) -> Frame {
        self.tracked.updated
    }

    fn lanes(self) -> &'a [i64] {
        &self.tracked.states[self.tracked.states.len() - self.layout.lanes()..]
    }

    /// Its position, unless it is world-wide.
    pub fn position(self) -> Option<DVec3> {
        self.layout.position(self.lanes())
    }

    /// The fields that everyone sees.
    pub fn record(self) -> Vec<u8> {
        self.layout.restore(self.lanes(), &self.tracked.blobs)
    }
}

/// The entities that a client has been sent.
#[derive(Debug, Default)]
pub struct View {
    layouts: Vec<Layout>,
    slots: Vec<Option<Tracked>>,
    by_id: FxHashMap<EntityId, u32>,
    pub(crate) longest_gap: Frame,
}

impl View {
    pub(crate) fn new(schema: &Schema) -> Self {
        Self { layouts: schema.kinds.iter().map(Layout::of).collect(), ..Self::default() }
    }

    fn seen<'a>(&'a self, tracked: &'a Tracked) -> Seen<'a> {
        Seen { tracked, layout: &self.layouts[usize::from(tracked.kind)] }
    }

    /// One entity.
    pub fn get(&self, id: EntityId) -> Option<Seen<'_>> {
        Some(self.seen(self.slots[*self.by_id.get(&id)? as usize].as_ref()?))
    }

    /// Every entity.
    pub fn iter(&self) -> impl Iterator<Item = Seen<'_>> {
        self.slots.iter().flatten().map(|tracked| self.seen(tracked))
    }

    /// Applies the entries of one update.
    pub(crate) fn apply(
        &mut self,
        bits: &mut BitReader<'_>,
        frame: Frame,
        entries: u32,
        events: &mut VecDeque<Event>,
    ) -> Result<(), DecodeError> {
        let mut next_slot = 0u32;
        for _ in 0..entries {
            let slot = next_slot.saturating_add(bits.get_code());
            let head = Head::read(bits);
            bits.check("update")?;
            if slot >= MAX_SLOTS {
                return Err(DecodeError("slot"));
            }
            next_slot = slot + 1;
            match head {
                Head::Leave => self.vacate(slot, events),
                Head::Enter(id, kind) => {
                    self.occupy(slot, id, kind, frame, events)?;
                    self.decode(slot, None, frame, bits)?;
                }
                Head::Delta(age) => self.decode(slot, Some(frame.saturating_sub(age)), frame, bits)?,
            }
        }
        bits.check("update")
    }

    fn vacate(&mut self, slot: u32, events: &mut VecDeque<Event>) {
        if let Some(tracked) = self.slots.get_mut(slot as usize).and_then(Option::take) {
            self.by_id.remove(&tracked.id);
            events.push_back(Event::Left(tracked.id));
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
        let blobs = self.layouts.get(usize::from(kind)).ok_or(DecodeError("kind"))?.blobs();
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
            self.slots.resize_with(slot as usize + 1, || None);
        }
        let blobs = vec![Vec::new(); blobs].into();
        self.slots[slot as usize] = Some(Tracked { id, kind, updated: frame, states: Vec::new(), blobs });
        self.by_id.insert(id, slot);
        events.push_back(Event::Entered(id));
        Ok(())
    }

    fn decode(
        &mut self,
        slot: u32,
        baseline: Option<Frame>,
        frame: Frame,
        bits: &mut BitReader<'_>,
    ) -> Result<(), DecodeError> {
        let tracked = self.slots.get_mut(slot as usize).and_then(Option::as_mut);
        let Tracked { kind, updated, states, blobs, .. } =
            tracked.ok_or(DecodeError("delta: its slot is empty"))?;
        let layout = &self.layouts[usize::from(*kind)];
        let stride = 1 + layout.lanes();
        match baseline {
            None => states.resize(states.len() + stride, 0),
            Some(baseline) => {
                let place = states.chunks_exact(stride).rposition(|state| state[0] <= baseline.into());
                // The gateway's baseline only moves forward, so what is older will not be needed again.
                states.drain(..place.ok_or(DecodeError("delta: its baseline is unknown"))? * stride);
                states.extend_from_within(..stride);
            }
        }
        let newest = states.len() - stride;
        states[newest] = frame.into();
        layout.read(bits, &mut states[newest + 1..], blobs);
        // A state sent again is kept once, so this never holds more than the gateway's history of changes does.
        if newest > 0 && states[newest + 1..] == states[newest - stride + 1..newest] {
            states.truncate(newest);
        } else if newest > HISTORY * stride {
            states.drain(..stride);
        }
        let gap = frame - std::mem::replace(updated, frame);
        if gap > self.longest_gap && layout.position(&states[1..]).is_some() {
            self.longest_gap = gap;
        }
        Ok(())
    }
}
