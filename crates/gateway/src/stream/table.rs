//! Every entity that the gateway can show, quantized, with a short history that all clients share.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cellmesh_wire::EntityId;
use cellmesh_wire::chunk::{Chunk, Grid};
use cellmesh_wire::mirror::Mirror;
use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::stream::{Frame, HISTORY, Layout, MAX_SLOTS};
use glam::DVec3;
use rustc_hash::FxHashMap;

/// An entity's number in the stream.
pub(super) type Slot = u32;

/// What is read of every entity for every client.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Brief {
    /// Not a number if it is world-wide.
    pub at: DVec3,
    /// When its lanes last changed.
    pub changed: Frame,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub id: EntityId,
    pub kind: KindIndex,
    /// When it took the slot.
    pub since: Frame,
    pub blobs: Vec<Vec<u8>>,
    /// A ring of its last states, each with the frame from which it held. A state at rest takes one place.
    frames: [Frame; HISTORY],
    states: Vec<i64>,
    newest: usize,
}

impl Entry {
    fn state(&self, place: usize) -> &[i64] {
        let lanes = self.states.len() / HISTORY;
        &self.states[place * lanes..][..lanes]
    }

    pub fn lanes(&self) -> &[i64] {
        self.state(self.newest)
    }

    /// Its lanes as they stood in a frame, if the history goes back that far.
    pub fn lanes_in(&self, frame: Frame) -> Option<&[i64]> {
        let mut places = (0..HISTORY).map(|back| (self.newest + HISTORY - back) % HISTORY);
        places.find(|&place| (1..=frame).contains(&self.frames[place])).map(|place| self.state(place))
    }
}

#[derive(Debug)]
pub(super) struct Table {
    pub frame: Frame,
    /// Counts the frames that have been cut. Turns go by this, so that after a gateway has had to skip frames no
    /// more is due than usual, and it can catch up.
    pub beat: u32,
    pub layouts: Vec<Layout>,
    pub briefs: Vec<Brief>,
    pub entries: Vec<Option<Entry>>,
    /// The last frame in which an entity came or went.
    pub population_changed: Frame,
    pub view_range: Option<f64>,
    slots: FxHashMap<EntityId, Slot>,
    free: BinaryHeap<Reverse<Slot>>,
    mirror_version: Option<u64>,
    grid: Grid,
    /// Only with a view range.
    by_chunk: FxHashMap<Chunk, Vec<Slot>>,
}

impl Table {
    pub fn new(schema: &Schema) -> Self {
        Self {
            frame: 0,
            beat: 0,
            layouts: schema.kinds.iter().map(Layout::of).collect(),
            briefs: Vec::new(),
            entries: Vec::new(),
            population_changed: 0,
            view_range: schema.rules.view_range,
            slots: FxHashMap::default(),
            free: BinaryHeap::new(),
            mirror_version: None,
            grid: schema.view_grid(),
            by_chunk: FxHashMap::default(),
        }
    }

    pub fn slot_of(&self, id: EntityId) -> Option<Slot> {
        self.slots.get(&id).copied()
    }

    pub fn update(&mut self, frame: Frame, mirror: &Mirror<Vec<u8>>, changed: &[EntityId]) {
        (self.frame, self.beat) = (frame, self.beat + 1);
        let mut arrived = Vec::new();
        if self.mirror_version.replace(mirror.population_version()) != Some(mirror.population_version()) {
            arrived = self.follow_population(mirror);
        }
        let mut lanes = Vec::new();
        for id in changed.iter().chain(&arrived) {
            let (Some(image), Some(slot)) = (mirror.find(*id), self.slot_of(*id)) else { continue };
            let Some(entry) = &mut self.entries[slot as usize] else { continue };
            let (layout, brief) = (&self.layouts[usize::from(entry.kind)], &mut self.briefs[slot as usize]);
            entry.lanes().clone_into(&mut lanes);
            layout.quantize(image.at, &image.data, &mut lanes, &mut entry.blobs);
            brief.at = layout.position(&lanes).map_or(DVec3::NAN, |_| image.at);
            if brief.changed == 0 || lanes != entry.lanes() {
                entry.newest = (entry.newest + 1) % HISTORY;
                entry.states[entry.newest * lanes.len()..][..lanes.len()].copy_from_slice(&lanes);
                (entry.frames[entry.newest], brief.changed) = (frame, frame);
            }
        }
        if self.view_range.is_some() {
            self.by_chunk.clear();
            for &slot in self.slots.values() {
                let brief = self.briefs[slot as usize];
                let chunk = if brief.at.is_nan() { Chunk::WORLDWIDE } else { self.grid.chunk_of(brief.at) };
                self.by_chunk.entry(chunk).or_default().push(slot);
            }
        }
    }

    /// Slots go to newcomers lowest first in order of id, so the stream does not depend on which cell spoke first.
    fn follow_population(&mut self, mirror: &Mirror<Vec<u8>>) -> Vec<EntityId> {
        for (_, slot) in self.slots.extract_if(|&id, _| mirror.find(id).is_none()) {
            (self.entries[slot as usize], self.briefs[slot as usize]) = (None, Brief::default());
            self.free.push(Reverse(slot));
            self.population_changed = self.frame;
        }
        let strangers = mirror.iter().filter(|image| !self.slots.contains_key(&image.id));
        let mut strangers: Vec<_> = strangers.map(|image| (image.id, image.kind)).collect();
        strangers.sort_unstable();
        for &(id, kind) in &strangers {
            let Some(layout) = self.layouts.get(usize::from(kind)) else { continue };
            let slot = self.free.pop().map_or(self.entries.len() as Slot, |Reverse(slot)| slot);
            if slot >= MAX_SLOTS {
                break;
            }
            if slot as usize == self.entries.len() {
                self.entries.push(None);
                self.briefs.push(Brief::default());
            }
            self.entries[slot as usize] = Some(Entry {
                id,
                kind,
                since: self.frame,
                blobs: vec![Vec::new(); layout.blobs()],
                frames: [0; HISTORY],
                states: vec![0; HISTORY * layout.lanes()],
                newest: 0,
            });
            self.slots.insert(id, slot);
            self.population_changed = self.frame;
        }
        strangers.into_iter().map(|(id, _)| id).collect()
    }

    /// The slots that can be seen from a place, in rising order.
    pub fn visible_from(&self, eye: DVec3) -> Vec<Slot> {
        let Some(range) = self.view_range else {
            return (0..)
                .zip(&self.entries)
                .filter(|(_, entry)| entry.is_some())
                .map(|(slot, _)| slot)
                .collect();
        };
        let slots_in = |chunk| self.by_chunk.get(&chunk).into_iter().flatten().copied();
        let near = self.grid.touched(eye, range).flat_map(slots_in);
        let near = near.filter(|&slot| self.briefs[slot as usize].at.distance_squared(eye) <= range * range);
        let mut visible: Vec<_> = near.chain(slots_in(Chunk::WORLDWIDE)).collect();
        visible.sort_unstable();
        visible
    }
}
