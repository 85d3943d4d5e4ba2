//! Level data that each cell loads only round its own entities.
//!
//! The cell's own chunks have a side that follows from the game's ranges. A game's are cut as it says, and one is held
//! for as long as any of the cell's that it overlaps.

use std::any::{Any, type_name};
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use cellmesh_cell::Cell;
use cellmesh_wire::chunk::{self as wire, Grid};
use cellmesh_wire::schema::Schema;
use glam::DVec3;

use super::workers::Workers;
use super::{Context, Data, Timing};
use crate::{Game, Position};

/// At most so many of a game's chunks lie along one of a cell's.
const MOST_ACROSS: f64 = 16.0;

type Loaded = Arc<dyn Any + Send + Sync>;
type Load = dyn Fn(Chunk, &Data) -> Loaded + Send + Sync;
type Unload = dyn Fn(Chunk, &Loaded) + Send + Sync;

/// A cube of the world, or in a flat game a column, for which [`Game::chunks`] loads data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Chunk {
    /// Its lower corner's x, divided by its side.
    pub x: i64,
    /// Likewise for y.
    pub y: i64,
    /// Likewise for z; 0 in a flat game.
    pub z: i64,
}

pub(super) struct Hooks {
    side: f64,
    load: Box<Load>,
    unload: Box<Unload>,
}

impl Hooks {
    pub fn find_mistake(&self, schema: &Schema) -> Option<String> {
        let (side, (low, high)) = (self.side, schema.sense_grid().bounds(wire::Chunk::default()));
        let least = (high.x - low.x) / MOST_ACROSS;
        (!side.is_finite() || side < least).then(|| {
            format!(
                "chunks have a side of {side}; with these ranges and speeds it must be at least {least:.3}"
            )
        })
    }
}

/// One chunk's data. Whoever needs it first loads it, and whoever holds it last unloads it.
struct Slot {
    chunk: Chunk,
    hooks: Arc<Hooks>,
    data: OnceLock<Loaded>,
    is_pending: AtomicBool,
}

impl Slot {
    fn get(&self, data: &Data) -> &Loaded {
        self.data.get_or_init(|| (self.hooks.load)(self.chunk, data))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.data.get().into_iter().for_each(|loaded| (self.hooks.unload)(self.chunk, loaded));
    }
}

/// The chunks that one cell holds.
pub(super) struct Chunks {
    hooks: Arc<Hooks>,
    data: Arc<Data>,
    grid: Grid,
    is_flat: bool,
    timing: Timing,
    workers: Workers,
    slots: BTreeMap<Chunk, Weak<Slot>>,
    held: BTreeMap<wire::Chunk, Vec<Arc<Slot>>>,
    /// The cell's chunks that it has not been told are loaded, and how many ticks they have waited.
    awaited: BTreeMap<wire::Chunk, i64>,
}

impl Chunks {
    pub fn new(hooks: Arc<Hooks>, data: Data, schema: &Schema, timing: Timing) -> Self {
        let (grid, is_flat, data) = (schema.sense_grid(), schema.rules.flat, Arc::new(data));
        let (workers, slots, held, awaited) = Default::default();
        Self { hooks, data, grid, is_flat, timing, workers, slots, held, awaited }
    }

    fn chunk_of(&self, at: DVec3) -> Chunk {
        let [x, y, z] = (at / self.hooks.side).floor().to_array().map(|part| part as i64);
        Chunk { x, y, z: if self.is_flat { 0 } else { z } }
    }

    fn slot(&self, chunk: Chunk) -> Result<Arc<Slot>, Arc<Slot>> {
        self.slots.get(&chunk).and_then(Weak::upgrade).ok_or_else(|| {
            Arc::new(Slot {
                chunk,
                hooks: self.hooks.clone(),
                data: OnceLock::new(),
                is_pending: false.into(),
            })
        })
    }

    fn hold(&mut self, chunk: Chunk) -> Arc<Slot> {
        self.slot(chunk).unwrap_or_else(|slot| {
            self.slots.insert(chunk, Arc::downgrade(&slot));
            if self.timing == Timing::Real {
                slot.is_pending.store(true, Ordering::Relaxed);
                let (wanted, data) = (Arc::downgrade(&slot), self.data.clone());
                self.workers.run(move || {
                    let Some(slot) = wanted.upgrade() else { return };
                    // If it panics, it does so again in the turn that reads the chunk.
                    let _ = catch_unwind(AssertUnwindSafe(|| _ = slot.get(&data)));
                    slot.is_pending.store(false, Ordering::Relaxed);
                });
            }
            slot
        })
    }

    fn need(&mut self, own: wire::Chunk) {
        let (low, high) = self.grid.bounds(own);
        let (low, high) = (self.chunk_of(low), self.chunk_of(high));
        // Where doubles are coarser than chunks, rounding could otherwise make a range vast.
        let along = |low: i64, high: i64| (low..=high).take(MOST_ACROSS as usize + 2);
        let all = along(low.x, high.x).flat_map(|x| {
            along(low.y, high.y).flat_map(move |y| along(low.z, high.z).map(move |z| Chunk { x, y, z }))
        });
        let slots = all.map(|chunk| self.hold(chunk)).collect();
        self.held.insert(own, slots);
        self.awaited.insert(own, 0);
    }

    fn release(&mut self, own: wire::Chunk) {
        self.awaited.remove(&own);
        self.held.remove(&own);
    }

    /// Loads and unloads as the cell's needs have changed, and tells it what is ready.
    pub fn follow(&mut self, cell: &mut Cell) {
        let events = cell.take_chunk_events();
        for &(own, is_needed) in &events {
            if is_needed { self.need(own) } else { self.release(own) }
        }
        if events.iter().any(|&(_, is_needed)| !is_needed) {
            self.slots.retain(|_, slot| slot.strong_count() > 0);
        }
        self.awaited.retain(|own, waited| {
            *waited += 1;
            let mut slots = self.held[own].iter();
            let waits = match self.timing {
                Timing::Real => slots.any(|slot| slot.is_pending.load(Ordering::Relaxed)),
                Timing::Replay => true,
                Timing::Virtual { load_ticks } if *waited <= load_ticks => true,
                Timing::Virtual { .. } => {
                    slots.for_each(|slot| _ = slot.get(&self.data));
                    false
                }
            };
            if !waits {
                cell.note_loaded(*own);
            }
            waits
        });
    }
}

impl Game {
    /// Streams level data. The world is cut into chunks of this side. A cell calls `load`, off the tick, for each
    /// that it is about to need, and `unload` once it no longer does. An entity is handed over only when its new cell
    /// has loaded all round it.
    ///
    /// `load` must give the same on every cell and every time. Game code reads it with [`Context::chunk_data`].
    pub fn chunks<T: Send + Sync + 'static>(
        mut self,
        side: f64,
        load: impl Fn(Chunk, &Data) -> T + Send + Sync + 'static,
        unload: impl Fn(Chunk, &T) + Send + Sync + 'static,
    ) -> Self {
        let load = Box::new(move |chunk, data: &Data| Arc::new(load(chunk, data)) as Loaded);
        let unload = Box::new(move |chunk, loaded: &Loaded| {
            loaded.downcast_ref().into_iter().for_each(|loaded| unload(chunk, loaded));
        });
        if self.chunks.is_some() {
            return self.mistaken("it calls `chunks` twice: load all of a chunk as one value".into());
        }
        self.facts.push(("the side of chunks".into(), side.to_string()));
        (self.chunks, self.equipment.streams_chunks) = (Some(Arc::new(Hooks { side, load, unload })), true);
        self
    }
}

impl Context<'_> {
    /// What [`Game::chunks`] has loaded for the chunk that a point is in, if the point is within the sense range.
    /// If an entity outruns the loading, as by a teleport, the tick waits for it.
    ///
    /// # Panics
    /// If the game loads no chunks of this type.
    pub fn chunk_data<T: Send + Sync + 'static>(&self, at: impl Position) -> Option<Arc<T>> {
        let mistaken = || -> ! { panic!("the game has no `.chunks()` of type `{}`", type_name::<T>()) };
        let chunks = self.runner.chunks.as_ref().unwrap_or_else(|| mistaken());
        let at = Some(at.to_space()).filter(|&at| self.turn.senses().covers(at))?;
        let (Ok(slot) | Err(slot)) = chunks.slot(chunks.chunk_of(at));
        Some(slot.get(&chunks.data).clone().downcast().unwrap_or_else(|_| mistaken()))
    }
}
