//! The sending end of chunk news: each change is encoded once, whoever subscribes.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::news::{Item, News, Put};
use cellmesh_wire::{EntityId, Epoch, Tick};
use rustc_hash::{FxHashMap, FxHashSet};

/// Where an entity stands with one publisher.
#[derive(Clone, Copy, Debug, Default)]
pub struct Listing {
    /// Where subscribers last heard of it, perhaps from its last owner.
    pub chunk: Option<Chunk>,
    /// Whether it is among that chunk's entities here.
    is_member: bool,
}

impl Listing {
    /// That of an entity which has just been handed over.
    pub fn inherited(chunk: Option<Chunk>) -> Self {
        Self { chunk, is_member: false }
    }

    /// Whether this publisher has already put it in a chunk.
    pub fn is_in(&self, chunk: Chunk) -> bool {
        self.is_member && self.chunk == Some(chunk)
    }
}

#[derive(Debug)]
struct Topic<P> {
    /// What a new subscriber is sent.
    entities: FxHashSet<EntityId>,
    subscribers: Vec<Subscriber<P>>,
    listed: bool,
}

#[derive(Debug)]
struct Subscriber<P> {
    peer: P,
    since: Tick,
    has: Has,
}

/// What a subscriber has been sent of its chunk.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Has {
    Nothing,
    /// Nothing, as there was nothing. The next changes are then the whole.
    NoNeed,
    Whole,
}

/// Whether a new subscriber is told that a chunk is empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Empty {
    /// A cell waits for that.
    Told,
    /// A gateway subscribes at every cell, and nearly all have nothing there.
    Untold,
}

/// Publishes entities by chunk to peers of type `P`.
#[derive(Debug)]
pub struct Publisher<P> {
    topics: FxHashMap<Chunk, Topic<P>>,
    /// The items since the last flush. One buffer for all chunks stays in the cache, as one for each would not.
    changes: Vec<u8>,
    /// The stretches of it that each belong to one chunk: where they start and end.
    runs: Vec<(Chunk, usize, usize)>,
    /// The topics whose subscribers or entities have changed.
    touched: Vec<Chunk>,
    /// How many chunks each peer subscribes to.
    peers: BTreeMap<P, usize>,
}

impl<P> Default for Publisher<P> {
    fn default() -> Self {
        Self {
            topics: FxHashMap::default(),
            changes: Vec::new(),
            runs: Vec::new(),
            touched: Vec::new(),
            peers: BTreeMap::new(),
        }
    }
}

impl<P: Copy + Ord> Publisher<P> {
    fn touch(&mut self, chunk: Chunk) -> &mut Topic<P> {
        let topic = self.topics.entry(chunk).or_insert_with(|| Topic {
            entities: FxHashSet::default(),
            subscribers: Vec::new(),
            listed: false,
        });
        if !std::mem::replace(&mut topic.listed, true) {
            self.touched.push(chunk);
        }
        topic
    }

    /// Publishes a change.
    pub fn put(&mut self, listing: &mut Listing, chunk: Chunk, put: Put<'_>) {
        if listing.chunk != Some(chunk) {
            self.remove(listing, put.id, put.epoch);
            listing.chunk = Some(chunk);
        }
        if !std::mem::replace(&mut listing.is_member, true) {
            self.touch(chunk).entities.insert(put.id);
        }
        self.write(chunk, Item::Put(put));
    }

    fn write(&mut self, chunk: Chunk, item: Item<'_>) {
        let start = self.changes.len();
        item.write(&mut self.changes);
        match self.runs.last_mut() {
            Some(run) if run.0 == chunk => run.2 = self.changes.len(),
            _ => self.runs.push((chunk, start, self.changes.len())),
        }
    }

    /// Publishes that an entity has died or left.
    pub fn remove(&mut self, listing: &mut Listing, id: EntityId, epoch: Epoch) {
        self.withdraw(std::mem::take(listing).chunk, id, Item::Remove(id, epoch));
    }

    /// Stops publishing an entity that another cell now does.
    pub fn pass(&mut self, listing: Listing, id: EntityId, epoch: Epoch) {
        self.withdraw(listing.chunk, id, Item::Passed(id, epoch));
    }

    fn withdraw(&mut self, shown_in: Option<Chunk>, id: EntityId, item: Item<'_>) {
        if let Some(chunk) = shown_in {
            self.touch(chunk).entities.remove(&id);
            self.write(chunk, item);
        }
    }

    /// Has a peer sent a chunk whole, as an answer to what it asked for in a tick, and then its changes.
    pub fn subscribe(&mut self, chunk: Chunk, peer: P, since: Tick) {
        let subscribers = &mut self.touch(chunk).subscribers;
        let fresh = Subscriber { peer, since, has: Has::Nothing };
        match subscribers.iter_mut().find(|subscriber| subscriber.peer == peer) {
            Some(known) if known.since == since => {}
            Some(known) => *known = fresh,
            None => {
                subscribers.push(fresh);
                *self.peers.entry(peer).or_default() += 1;
            }
        }
    }

    /// Ends some peers' subscriptions to a chunk.
    pub fn unsubscribe(&mut self, chunk: Chunk, goes: impl Fn(P) -> bool) {
        let Some(topic) = self.topics.get_mut(&chunk) else { return };
        for Subscriber { peer, .. } in topic.subscribers.extract_if(.., |each| goes(each.peer)) {
            if *self.peers.entry(peer).and_modify(|count| *count -= 1).or_default() == 0 {
                self.peers.remove(&peer);
            }
        }
        if topic.subscribers.is_empty() {
            self.touch(chunk);
        }
    }

    /// Ends all of theirs.
    pub fn unsubscribe_everywhere(&mut self, goes: impl Fn(P) -> bool) {
        if self.peers().any(&goes) {
            let chunks: Vec<_> = self.topics.keys().copied().collect();
            chunks.into_iter().for_each(|chunk| self.unsubscribe(chunk, &goes));
        }
    }

    /// The peers that subscribe to a chunk.
    pub fn subscribers(&self, chunk: Chunk) -> impl Iterator<Item = P> {
        self.topics.get(&chunk).into_iter().flat_map(|topic| &topic.subscribers).map(|each| each.peer)
    }

    /// The peers that subscribe to anything.
    pub fn peers(&self) -> impl Iterator<Item = P> {
        self.peers.keys().copied()
    }

    /// Gives each subscriber the changes since the last flush, or the whole chunk if it is new.
    /// `describe` appends the item of an entity as it now stands.
    pub fn flush(
        &mut self,
        empty: Empty,
        mut describe: impl FnMut(EntityId, &mut Vec<u8>),
        mut deliver: impl FnMut(P, News),
    ) {
        self.flush_changes(&mut deliver);
        for chunk in self.touched.drain(..) {
            let Some(topic) = self.topics.get_mut(&chunk) else { continue };
            let mut whole = None;
            for subscriber in topic.subscribers.iter_mut().filter(|each| each.has == Has::Nothing) {
                if empty == Empty::Untold && topic.entities.is_empty() {
                    subscriber.has = Has::NoNeed;
                    continue;
                }
                let items = whole.get_or_insert_with(|| {
                    let mut items = Vec::new();
                    topic.entities.iter().for_each(|&id| describe(id, &mut items));
                    Bytes::from(items)
                });
                subscriber.has = Has::Whole;
                deliver(
                    subscriber.peer,
                    News { chunk, whole_since: Some(subscriber.since), items: items.clone() },
                );
            }
            topic.listed = false;
            if topic.entities.is_empty() && topic.subscribers.is_empty() {
                self.topics.remove(&chunk);
            }
        }
    }

    fn flush_changes(&mut self, deliver: &mut impl FnMut(P, News)) {
        self.runs.sort_unstable();
        let mut by_chunk = Vec::with_capacity(self.changes.len());
        self.runs.iter().for_each(|&(_, start, end)| by_chunk.extend_from_slice(&self.changes[start..end]));
        let (by_chunk, mut end) = (Bytes::from(by_chunk), 0);
        for runs in self.runs.chunk_by(|one, next| one.0 == next.0) {
            let (chunk, start) = (runs[0].0, end);
            end += runs.iter().map(|run| run.2 - run.1).sum::<usize>();
            let Some(topic) = self.topics.get_mut(&chunk) else { continue };
            for subscriber in topic.subscribers.iter_mut().filter(|each| each.has != Has::Nothing) {
                let is_first = std::mem::replace(&mut subscriber.has, Has::Whole) == Has::NoNeed;
                let whole_since = is_first.then_some(subscriber.since);
                deliver(subscriber.peer, News { chunk, whole_since, items: by_chunk.slice(start..end) });
            }
        }
        self.changes.clear();
        self.runs.clear();
    }
}
