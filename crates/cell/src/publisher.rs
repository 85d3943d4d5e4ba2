//! The sending end of chunk news: each change is encoded once, whoever subscribes.

use std::collections::BTreeMap;

use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::news::{Item, News, Put};
use cellmesh_wire::{EntityId, Epoch, Tick, pool};
use rustc_hash::{FxHashMap, FxHashSet};

/// Where an entity stands with one publisher.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Listing {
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
}

#[derive(Debug)]
struct Topic<P> {
    /// What a new subscriber is sent.
    entities: FxHashSet<EntityId>,
    changes: Vec<u8>,
    subscribers: Vec<Subscriber<P>>,
    listed: bool,
}

#[derive(Debug)]
struct Subscriber<P> {
    peer: P,
    since: Tick,
    has_whole: bool,
}

/// Publishes entities by chunk to peers of type `P`.
#[derive(Debug)]
pub(crate) struct Publisher<P> {
    topics: FxHashMap<Chunk, Topic<P>>,
    /// The topics that have something to flush.
    touched: Vec<Chunk>,
    /// How many chunks each peer subscribes to.
    peers: BTreeMap<P, usize>,
}

impl<P> Default for Publisher<P> {
    fn default() -> Self {
        Self { topics: FxHashMap::default(), touched: Vec::new(), peers: BTreeMap::new() }
    }
}

impl<P: Copy + Ord> Publisher<P> {
    fn touch(&mut self, chunk: Chunk) -> &mut Topic<P> {
        let topic = self.topics.entry(chunk).or_insert_with(|| Topic {
            entities: FxHashSet::default(),
            changes: Vec::new(),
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
        let topic = self.touch(chunk);
        if !std::mem::replace(&mut listing.is_member, true) {
            topic.entities.insert(put.id);
        }
        if !topic.subscribers.is_empty() {
            Item::Put(put).write(&mut topic.changes);
        }
    }

    pub fn remove(&mut self, listing: &mut Listing, id: EntityId, epoch: Epoch) {
        self.withdraw(std::mem::take(listing).chunk, id, Item::Remove(id, epoch));
    }

    /// Stops publishing an entity that another cell now does.
    pub fn pass(&mut self, listing: Listing, id: EntityId, epoch: Epoch) {
        self.withdraw(listing.chunk, id, Item::Passed(id, epoch));
    }

    fn withdraw(&mut self, shown_in: Option<Chunk>, id: EntityId, item: Item<'_>) {
        if let Some(chunk) = shown_in {
            let topic = self.touch(chunk);
            topic.entities.remove(&id);
            item.write(&mut topic.changes);
        }
    }

    pub fn subscribe(&mut self, chunk: Chunk, peer: P, since: Tick) {
        let subscribers = &mut self.touch(chunk).subscribers;
        let fresh = Subscriber { peer, since, has_whole: false };
        match subscribers.iter_mut().find(|subscriber| subscriber.peer == peer) {
            Some(known) if known.since == since => {}
            Some(known) => *known = fresh,
            None => {
                subscribers.push(fresh);
                *self.peers.entry(peer).or_default() += 1;
            }
        }
    }

    pub fn unsubscribe(&mut self, chunk: Chunk, goes: impl Fn(P) -> bool) {
        let gone: Vec<_> = self.touch(chunk).subscribers.extract_if(.., |each| goes(each.peer)).collect();
        for Subscriber { peer, .. } in gone {
            self.peers.entry(peer).and_modify(|count| *count -= 1);
            self.peers.retain(|_, count| *count > 0);
        }
    }

    pub fn unsubscribe_everywhere(&mut self, goes: impl Fn(P) -> bool) {
        if self.peers().any(&goes) {
            let chunks: Vec<_> = self.topics.keys().copied().collect();
            chunks.into_iter().for_each(|chunk| self.unsubscribe(chunk, &goes));
        }
    }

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
        mut describe: impl FnMut(EntityId, &mut Vec<u8>),
        mut deliver: impl FnMut(P, News),
    ) {
        for chunk in self.touched.drain(..) {
            let Some(topic) = self.topics.get_mut(&chunk) else { continue };
            let (mut whole, mut changes) = (None, None);
            for Subscriber { peer, since, has_whole } in &mut topic.subscribers {
                if !std::mem::replace(has_whole, true) {
                    let encode = || {
                        let mut items = Vec::new();
                        topic.entities.iter().for_each(|&id| describe(id, &mut items));
                        bytes::Bytes::from(items)
                    };
                    let items = whole.get_or_insert_with(encode).clone();
                    deliver(*peer, News { chunk, whole_since: Some(*since), items });
                } else if !topic.changes.is_empty() {
                    let items = changes.get_or_insert_with(|| pool::copy(&topic.changes)).clone();
                    deliver(*peer, News { chunk, whole_since: None, items });
                }
            }
            topic.changes.clear();
            topic.listed = false;
            if topic.entities.is_empty() && topic.subscribers.is_empty() {
                self.topics.remove(&chunk);
            }
        }
    }
}
