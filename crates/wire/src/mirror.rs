//! The receiving end of chunk news: copies of the entities in the chunks that a node subscribes to.
//!
//! A chunk's copies lie side by side, because both news and queries go through a chunk at a time.

use std::hint::black_box;

use glam::DVec3;
use rustc_hash::FxHashMap;

use crate::chunk::{Chunk, Grid, Region};
use crate::news::{Item, News, Put};
use crate::schema::KindIndex;
use crate::{CellId, DecodeError, EntityId, Epoch, Tick};

/// The bytes of an item that puts an entity without fields.
const MIN_PUT_BYTES: usize = 36;
/// The most copies of one chunk that are fetched ahead. The processor foresees a longer row by itself.
const MAX_FETCHED: usize = 64;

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
    expires: Tick,
    /// The index of the copy that came after it in the last news. Cells keep to one order from tick to tick, so
    /// this guess saves a look-up in a table that is too large for the cache.
    follower: u32,
}

/// One chunk that is subscribed to.
#[derive(Debug)]
struct Shelf<T> {
    since: Tick,
    /// The cells that have sent all that they have here, so that their changes mean something.
    heard: Vec<CellId>,
    images: Vec<Image<T>>,
    /// The guess at the first copy in the next news.
    leader: u32,
}

#[derive(Clone, Copy, Debug)]
struct Place {
    shelf: u32,
    index: u32,
}

/// Copies of entities, by id and by chunk.
#[derive(Debug)]
pub struct Mirror<T> {
    shelves: Vec<Shelf<T>>,
    free_shelves: Vec<u32>,
    chunks: FxHashMap<Chunk, u32>,
    places: FxHashMap<EntityId, Place>,
    /// Removal waits for [`Self::settle`]: other news of the same tick may say where the entity went.
    expiring: Vec<EntityId>,
    grace_ticks: i64,
    population_version: u64,
}

impl<T> Image<T> {
    fn expire(&mut self, at: Tick) -> EntityId {
        self.expires = self.expires.min(at);
        self.id
    }
}

impl<T: Default> Mirror<T> {
    /// An empty mirror, which keeps a handed-over entity for `grace_ticks` while its new owner is silent.
    pub fn new(grace_ticks: i64) -> Self {
        Self {
            shelves: Vec::new(),
            free_shelves: Vec::new(),
            chunks: FxHashMap::default(),
            places: FxHashMap::default(),
            expiring: Vec::new(),
            grace_ticks,
            population_version: 0,
        }
    }

    /// Starts taking news of a chunk that answers a subscription made at `since`.
    pub fn open(&mut self, chunk: Chunk, since: Tick) {
        self.chunks.entry(chunk).or_insert_with(|| {
            let shelf = self.free_shelves.pop().unwrap_or_else(|| {
                self.shelves.push(Shelf { since, heard: Vec::new(), images: Vec::new(), leader: 0 });
                (self.shelves.len() - 1) as u32
            });
            self.shelves[shelf as usize].since = since;
            shelf
        });
    }

    /// Forgets a chunk and all in it.
    pub fn close(&mut self, chunk: Chunk) {
        let Some(number) = self.chunks.remove(&chunk) else { return };
        let shelf = &mut self.shelves[number as usize];
        shelf.heard.clear();
        for image in std::mem::take(&mut shelf.images) {
            self.places.remove(&image.id);
            self.population_version += 1;
        }
        self.free_shelves.push(number);
    }

    fn shelf(&self, chunk: Chunk) -> Option<&Shelf<T>> {
        self.chunks.get(&chunk).map(|&shelf| &self.shelves[shelf as usize])
    }

    /// Whether a cell has answered the subscription to a chunk.
    pub fn has_heard(&self, chunk: Chunk, cell: CellId) -> bool {
        self.shelf(chunk).is_some_and(|shelf| shelf.heard.contains(&cell))
    }

    /// Brings into the cache the copies that some news is about to change: reads that do not depend on each other
    /// wait for memory together. `glance` reads a little of what a copy keeps elsewhere.
    pub fn fetch_ahead(&self, news: &[News], glance: impl Fn(&T) -> Option<u8>) {
        let shelves = news.iter().filter_map(|each| Some((self.shelf(each.chunk)?, each.items.len())));
        black_box(shelves.clone().fold(0, |sum, each| sum ^ each.0.heard.first().map_or(0, |cell| cell.0)));
        // Where most copies are at rest, fetching them would cost more than it saves.
        let busy = shelves.filter(|&(shelf, bytes)| shelf.images.len() * MIN_PUT_BYTES <= 2 * bytes);
        for (shelf, _) in busy {
            for image in shelf.images.iter().take(MAX_FETCHED) {
                black_box((image.id, image.follower, glance(&image.data)));
            }
        }
    }

    /// Applies news, and calls `fill` for each entity that it puts.
    pub fn apply(
        &mut self,
        from: CellId,
        news: &News,
        now: Tick,
        mut fill: impl FnMut(&mut T, &Put<'_>),
    ) -> Result<(), DecodeError> {
        let Some(&number) = self.chunks.get(&news.chunk) else { return Ok(()) };
        let shelf = &mut self.shelves[number as usize];
        let heard = shelf.heard.contains(&from);
        match news.whole_since {
            Some(since) if since == shelf.since => {
                shelf.heard.extend((!heard).then_some(from));
                let theirs = shelf.images.iter_mut().filter(|image| image.owner == from);
                self.expiring.extend(theirs.map(|image| image.expire(now)));
            }
            None if heard => {}
            _ => return Ok(()),
        }
        let mut previous = None;
        for item in Item::read_all(&news.items) {
            let (id, epoch, at) = match item? {
                Item::Put(put) => {
                    if let Some(image) = self.put(from, number, &mut previous, &put) {
                        fill(&mut image.data, &put);
                    }
                    continue;
                }
                Item::Remove(id, epoch) => (id, epoch, now),
                Item::Passed(id, epoch) => (id, epoch, now + self.grace_ticks),
            };
            if let Some(place) = self.places.get(&id).filter(|place| place.shelf == number) {
                let image = &mut self.shelves[number as usize].images[place.index as usize];
                self.expiring.extend((image.epoch <= epoch).then(|| image.expire(at)));
            }
        }
        Ok(())
    }

    /// Puts an entity in a chunk, subscribed or not, and gives what is kept of it.
    pub fn insert(&mut self, chunk: Chunk, owner: CellId, put: &Put<'_>) -> Option<&mut T> {
        self.open(chunk, Tick::LONG_AGO);
        self.put(owner, *self.chunks.get(&chunk)?, &mut None, put).map(|image| &mut image.data)
    }

    /// `previous` is the index of the copy that the same news last put. Nothing leaves a shelf during its own news.
    fn put(
        &mut self,
        from: CellId,
        number: u32,
        previous: &mut Option<usize>,
        put: &Put<'_>,
    ) -> Option<&mut Image<T>> {
        let shelf = &self.shelves[number as usize];
        let guess = previous.map_or(shelf.leader, |index| shelf.images[index].follower);
        let index = match shelf.images.get(guess as usize) {
            Some(image) if image.id == put.id => Self::admits(image, put).then_some(guess)?,
            _ => {
                let index = self.shelve(from, number, put)?;
                let shelf = &mut self.shelves[number as usize];
                match *previous {
                    Some(previous) => shelf.images[previous].follower = index,
                    None => shelf.leader = index,
                }
                index
            }
        };
        *previous = Some(index as usize);
        let image = &mut self.shelves[number as usize].images[index as usize];
        (image.at, image.owner, image.epoch, image.expires) = (put.at, from, put.epoch, Tick::NEVER);
        Some(image)
    }

    fn admits(image: &Image<T>, put: &Put<'_>) -> bool {
        image.epoch <= put.epoch && image.kind == put.kind
    }

    /// The index of an entity's copy on a shelf, to which it is moved or added if need be.
    fn shelve(&mut self, owner: CellId, shelf: u32, put: &Put<'_>) -> Option<u32> {
        let Put { id, epoch, kind, at, .. } = *put;
        let image = match self.places.get(&id).copied() {
            Some(place) if !Self::admits(self.get(place), put) => return None,
            Some(place) if place.shelf == shelf => return Some(place.index),
            Some(place) => self.unshelve(place),
            None => {
                self.population_version += 1;
                Image { id, kind, at, owner, data: T::default(), epoch, expires: Tick::NEVER, follower: 0 }
            }
        };
        let images = &mut self.shelves[shelf as usize].images;
        let index = images.len() as u32;
        images.push(image);
        self.places.insert(id, Place { shelf, index });
        Some(index)
    }

    fn unshelve(&mut self, place: Place) -> Image<T> {
        let images = &mut self.shelves[place.shelf as usize].images;
        let image = images.swap_remove(place.index as usize);
        if let Some(moved) = images.get(place.index as usize) {
            self.places.insert(moved.id, place);
        }
        image
    }

    /// Removes what the news applied so far has removed, and names each to `removed`.
    pub fn settle(&mut self, now: Tick, mut removed: impl FnMut(EntityId)) {
        let mut expiring = std::mem::take(&mut self.expiring);
        expiring.retain(|id| {
            let Some(&place) = self.places.get(id) else { return false };
            let expires = self.get(place).expires;
            if expires <= now {
                self.unshelve(place);
                self.places.remove(id);
                removed(*id);
                self.population_version += 1;
            }
            now < expires && expires < Tick::NEVER
        });
        self.expiring = expiring;
    }

    /// Drops the entities of a cell that has gone, after the grace in which a new owner may claim them.
    pub fn forget_cell(&mut self, cell: CellId, now: Tick) {
        for shelf in &mut self.shelves {
            shelf.heard.retain(|&heard| heard != cell);
            let theirs = shelf.images.iter_mut().filter(|image| image.owner == cell);
            self.expiring.extend(theirs.map(|image| image.expire(now + self.grace_ticks)));
        }
    }

    fn get(&self, place: Place) -> &Image<T> {
        &self.shelves[place.shelf as usize].images[place.index as usize]
    }

    /// The copy of an entity.
    pub fn find(&self, id: EntityId) -> Option<&Image<T>> {
        self.places.get(&id).map(|&place| self.get(place))
    }

    /// The copies in a chunk, in no particular order.
    pub fn in_chunk(&self, chunk: Chunk) -> impl Iterator<Item = &Image<T>> {
        self.shelf(chunk).map_or(&[][..], |shelf| &shelf.images).iter()
    }

    /// The copies in the chunks that a region may reach into, in no particular order.
    pub fn in_region(&self, grid: Grid, region: Region) -> impl Iterator<Item = &Image<T>> {
        grid.select(region, &self.chunks).into_iter().flat_map(|&shelf| &self.shelves[shelf as usize].images)
    }

    /// Every copy, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Image<T>> {
        self.shelves.iter().flat_map(|shelf| &shelf.images)
    }

    /// The number of copies.
    pub fn count(&self) -> usize {
        self.places.len()
    }

    /// Rises whenever a copy comes or goes.
    pub fn population_version(&self) -> u64 {
        self.population_version
    }
}
