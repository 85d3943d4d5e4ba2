//! The receiving end of chunk news: copies of the entities in the chunks that a node subscribes to.

use glam::DVec3;
use rustc_hash::FxHashMap;

use crate::chunk::Chunk;
use crate::news::{Item, News, Put};
use crate::schema::KindIndex;
use crate::{CellId, DecodeError, EntityId, Epoch, Tick};

/// A copy's place in a mirror.
type Slot = u32;

/// A copy of an entity.
#[derive(Debug)]
pub struct Image<T> {
    /// Which entity.
    pub id: EntityId,
    /// Its kind.
    pub kind: KindIndex,
    /// Its position.
    pub at: DVec3,
    /// The cell that last spoke for it.
    pub owner: CellId,
    /// Whatever else the node keeps of it.
    pub data: T,
    epoch: Epoch,
    chunk: Chunk,
    /// Its index in its chunk's list.
    place: usize,
    expires: Tick,
}

#[derive(Debug)]
struct Subscription {
    since: Tick,
    /// The cells that have sent all that they have here, so that their changes mean something.
    heard: Vec<CellId>,
    slots: Vec<Slot>,
}

/// Copies of entities, by id and by chunk.
#[derive(Debug)]
pub struct Mirror<T> {
    images: Vec<Option<Image<T>>>,
    free: Vec<Slot>,
    slots: FxHashMap<EntityId, Slot>,
    chunks: FxHashMap<Chunk, Subscription>,
    /// Removal waits for [`Self::settle`]: other news of the same tick may say where the entity went.
    expiring: Vec<Slot>,
    grace_ticks: i64,
    population_version: u64,
}

impl<T: Default> Mirror<T> {
    /// An empty mirror, which keeps a handed-over entity for `grace_ticks` while its new owner is silent.
    pub fn new(grace_ticks: i64) -> Self {
        Self {
            images: Vec::new(),
            free: Vec::new(),
            slots: FxHashMap::default(),
            chunks: FxHashMap::default(),
            expiring: Vec::new(),
            grace_ticks,
            population_version: 0,
        }
    }

    /// Starts taking news of a chunk that answers a subscription made at `since`.
    pub fn open(&mut self, chunk: Chunk, since: Tick) {
        self.chunks.entry(chunk).or_insert(Subscription { since, heard: Vec::new(), slots: Vec::new() });
    }

    /// Forgets a chunk and all in it.
    pub fn close(&mut self, chunk: Chunk) {
        for slot in self.chunks.remove(&chunk).map(|subscription| subscription.slots).unwrap_or_default() {
            self.release(slot);
        }
    }

    /// Whether a cell has answered the subscription to a chunk.
    pub fn has_heard(&self, chunk: Chunk, cell: CellId) -> bool {
        self.chunks.get(&chunk).is_some_and(|subscription| subscription.heard.contains(&cell))
    }

    /// Applies news, and calls `fill` for each entity that it puts.
    pub fn apply(
        &mut self,
        from: CellId,
        news: &News,
        now: Tick,
        mut fill: impl FnMut(&mut T, &Put<'_>),
    ) -> Result<(), DecodeError> {
        let Some(subscription) = self.chunks.get_mut(&news.chunk) else { return Ok(()) };
        let heard = subscription.heard.contains(&from);
        match news.whole_since {
            Some(since) if since == subscription.since => {
                subscription.heard.extend((!heard).then_some(from));
                for slot in subscription.slots.clone() {
                    self.expire_if(slot, now, |image| image.owner == from);
                }
            }
            None if heard => {}
            _ => return Ok(()),
        }
        for item in Item::read_all(&news.items) {
            let (id, epoch, at) = match item? {
                Item::Put(put) => {
                    if let Some(image) = self.put(from, news.chunk, &put) {
                        fill(&mut image.data, &put);
                    }
                    continue;
                }
                Item::Remove(id, epoch) => (id, epoch, now),
                Item::Passed(id, epoch) => (id, epoch, now + self.grace_ticks),
            };
            if let Some(&slot) = self.slots.get(&id) {
                self.expire_if(slot, at, |image| image.epoch <= epoch && image.chunk == news.chunk);
            }
        }
        Ok(())
    }

    fn expire_if(&mut self, slot: Slot, at: Tick, applies: impl FnOnce(&Image<T>) -> bool) {
        if let Some(image) = self.images[slot as usize].as_mut().filter(|image| applies(image)) {
            image.expires = image.expires.min(at);
            self.expiring.push(slot);
        }
    }

    fn put(&mut self, from: CellId, chunk: Chunk, put: &Put<'_>) -> Option<&mut Image<T>> {
        let Put { id, epoch, kind, at, .. } = *put;
        let (slot, listed) = match self.slots.get(&id).copied() {
            Some(slot) => {
                let image = self.get(slot).filter(|image| image.epoch <= epoch && image.kind == kind)?;
                let stays = image.chunk == chunk;
                if !stays {
                    self.unlist(slot);
                }
                (slot, stays)
            }
            None => {
                let slot = self.free.pop().unwrap_or_else(|| {
                    self.images.push(None);
                    (self.images.len() - 1) as Slot
                });
                self.slots.insert(id, slot);
                self.population_version += 1;
                (slot, false)
            }
        };
        let image = self.images[slot as usize].get_or_insert_with(|| Image {
            id,
            kind,
            at,
            owner: from,
            data: T::default(),
            epoch,
            chunk,
            place: 0,
            expires: Tick::NEVER,
        });
        (image.at, image.owner, image.epoch, image.expires) = (at, from, epoch, Tick::NEVER);
        if !listed {
            let slots = &mut self.chunks.get_mut(&chunk)?.slots;
            (image.chunk, image.place) = (chunk, slots.len());
            slots.push(slot);
        }
        Some(image)
    }

    /// Removes what the news applied so far has removed.
    pub fn settle(&mut self, now: Tick) {
        for slot in std::mem::take(&mut self.expiring) {
            match self.get(slot).map(|image| image.expires) {
                None | Some(Tick::NEVER) => {}
                Some(expires) if expires > now => self.expiring.push(slot),
                Some(_) => {
                    self.unlist(slot);
                    self.release(slot);
                }
            }
        }
    }

    /// Drops the entities of a cell that has gone, after the grace in which a new owner may claim them.
    pub fn forget_cell(&mut self, cell: CellId, now: Tick) {
        for slot in 0..self.images.len() as Slot {
            self.expire_if(slot, now + self.grace_ticks, |image| image.owner == cell);
        }
        self.chunks.values_mut().for_each(|subscription| subscription.heard.retain(|&heard| heard != cell));
    }

    fn unlist(&mut self, slot: Slot) {
        let Some(&Image { chunk, place, .. }) = self.get(slot) else { return };
        let Some(Subscription { slots, .. }) = self.chunks.get_mut(&chunk) else { return };
        slots.swap_remove(place);
        if let Some(moved) = slots.get(place).and_then(|&moved| self.images[moved as usize].as_mut()) {
            moved.place = place;
        }
    }

    fn release(&mut self, slot: Slot) {
        if let Some(image) = self.images[slot as usize].take() {
            self.slots.remove(&image.id);
            self.free.push(slot);
            self.population_version += 1;
        }
    }

    #[inline]
    fn get(&self, slot: Slot) -> Option<&Image<T>> {
        self.images.get(slot as usize)?.as_ref()
    }

    /// The copy of an entity.
    pub fn find(&self, id: EntityId) -> Option<&Image<T>> {
        self.get(*self.slots.get(&id)?)
    }

    /// The copies in a chunk, in no particular order.
    pub fn in_chunk(&self, chunk: Chunk) -> impl Iterator<Item = &Image<T>> {
        let slots = self.chunks.get(&chunk).map_or(&[][..], |subscription| &subscription.slots);
        slots.iter().filter_map(|&slot| self.get(slot))
    }

    /// Every copy, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Image<T>> {
        self.images.iter().flatten()
    }

    /// The number of copies.
    pub fn count(&self) -> usize {
        self.slots.len()
    }

    /// Rises whenever a copy comes or goes.
    pub fn population_version(&self) -> u64 {
        self.population_version
    }
}
