//! Other hosts' entities, as this one's gateway is told of them. To the gateway they are all one other cell.

use std::collections::BTreeMap;

use cellmesh_cell::hosted::{GHOST_LIFE_S, MAX_GHOSTS, PASSING_S, WORLDWIDE_LIFE_S};
use cellmesh_cell::{Cell, Empty, Listing, Publisher};
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::feed::{Errands, Feed, Post};
use cellmesh_wire::letter::Stamp;
use cellmesh_wire::news::{Item, Put};
use cellmesh_wire::schema::{Audiences, KindIndex, Schema};
use cellmesh_wire::{CellId, EntityId, Epoch, Tick, record};
use glam::DVec3;

use crate::audience::MAX_STRIDE;
use crate::statement::Sworn;

/// That cell's number, which no host has.
pub(crate) const OTHERS: CellId = CellId(0);
/// The longest that an update is held back, and how often that is tried with a tick less.
const MAX_LAG_S: f64 = 0.5;
const EASING_S: f64 = 2.0;
/// The most updates of one host that wait, and the most posts of all.
const MAX_WAITING: usize = 1024;

#[derive(Debug)]
struct Seen {
    /// Its epoch, its owner and that one's tick: of two accounts the greater counts.
    rank: (Epoch, CellId, Tick),
    expires: Tick,
    kind: KindIndex,
    /// Where its last update had it, and when that was taken.
    heard: (DVec3, Tick),
    /// How far it went in each tick before that.
    step: DVec3,
    /// Where it is shown: it goes on along its line until the next update, which may be some periods away, or lost.
    at: DVec3,
    record: Vec<u8>,
    has_changed: bool,
    listing: Listing,
}

impl Seen {
    fn put(&self, id: EntityId) -> Put<'_> {
        Put {
            id,
            epoch: self.rank.0,
            kind: self.kind,
            at: self.at,
            moving: None,
            trail: &[],
            record: &self.record,
        }
    }
}

/// One host's updates are all taken the same time after they were made, so that its entities move evenly.
#[derive(Debug, Default)]
struct Source {
    lag: i64,
    /// When that was last needed.
    needed: Tick,
    waiting: Vec<Sworn>,
}

#[derive(Debug, Default)]
pub(crate) struct View {
    sources: BTreeMap<CellId, Source>,
    seen: BTreeMap<EntityId, Seen>,
    publisher: Publisher<()>,
    posts: Vec<Post>,
}

impl View {
    pub fn has(&self, id: EntityId) -> bool {
        self.seen.contains_key(&id)
    }

    pub fn positions(&self) -> impl Iterator<Item = (CellId, KindIndex, DVec3)> {
        self.seen.values().map(|it| (it.rank.1, it.kind, it.at))
    }

    /// Holds an update that has come before the tick `next`.
    pub fn queue(&mut self, next: Tick, update: Sworn, schema: &Schema) {
        let (source, lag) = (self.sources.entry(update.host).or_default(), next - update.tick);
        if lag >= source.lag {
            (source.lag, source.needed) = (lag.min(schema.rules.ticks_in(MAX_LAG_S)), next);
        }
        source.waiting.extend((source.waiting.len() < MAX_WAITING).then_some(update));
    }

    /// The updates that are due in a tick, each host's oldest first.
    pub fn take_due(&mut self, now: Tick, schema: &Schema) -> Vec<Sworn> {
        let mut due = Vec::new();
        self.sources.retain(|_, source| {
            source.waiting.sort_by_key(|update| update.tick);
            due.extend(source.waiting.extract_if(.., |update| update.tick + source.lag <= now));
            if now - source.needed > schema.rules.ticks_in(EASING_S) {
                (source.lag, source.needed) = (source.lag - 1, now);
            }
            source.lag > 0 || !source.waiting.is_empty()
        });
        due
    }

    /// Takes an update's items. Gives `appear` each entity that is new.
    pub fn apply(
        &mut self,
        now: Tick,
        (from, as_of): (CellId, Tick),
        items: &[u8],
        cell: &Cell,
        mut appear: impl FnMut(EntityId),
    ) {
        let rules = &cell.schema().rules;
        for item in Item::read_all(items).flatten() {
            let (id, grace) = match item {
                Item::Remove(id, _) => (id, 0),
                Item::Passed(id, _) => (id, rules.ticks_in(PASSING_S)),
                Item::Put(put) => {
                    self.put(now, (put.epoch, from, as_of), &put, cell).into_iter().for_each(&mut appear);
                    continue;
                }
            };
            let theirs = self.seen.get_mut(&id).filter(|it| it.rank.1 == from && it.rank.2 <= as_of);
            theirs.into_iter().for_each(|it| it.expires = it.expires.min(now + grace));
        }
    }

    /// Gives the entity if it is new.
    fn put(
        &mut self,
        now: Tick,
        rank: (Epoch, CellId, Tick),
        put: &Put<'_>,
        cell: &Cell,
    ) -> Option<EntityId> {
        let (&Put { id, kind, at, .. }, schema) = (put, cell.schema());
        let known = self.seen.get(&id);
        let is_news =
            known.map_or(self.seen.len() < MAX_GHOSTS, |known| known.rank < rank && known.kind == kind);
        let declared = schema.kind(kind).filter(|_| is_news && cell.entity(id).is_none())?;
        let expires = now
            + schema.rules.ticks_in(if declared.is_seen_everywhere() {
                WORLDWIDE_LIFE_S
            } else {
                GHOST_LIFE_S
            });
        let step = known.map(|known| (at - known.heard.0) / (rank.2 - known.rank.2) as f64);
        let step = step.filter(|step| step.length() <= schema.travel(1) * 1.01).unwrap_or_default();
        let (listing, mut record) = (known.map(|known| known.listing), Vec::new());
        record::filter(put.record, Audiences::PUBLIC, &mut record);
        let (heard, listed) = ((at, now), listing.unwrap_or_default());
        self.seen.insert(
            id,
            Seen { rank, expires, kind, heard, step, at, record, has_changed: true, listing: listed },
        );
        listing.is_none().then_some(id)
    }

    /// Drops all of a host that is no longer to be heard.
    pub fn forget(&mut self, now: Tick, host: CellId) {
        self.sources.remove(&host);
        self.seen.values_mut().filter(|it| it.rank.1 == host).for_each(|it| it.expires = now);
    }

    pub fn tell(&mut self, post: Post) {
        self.posts.extend((self.posts.len() < MAX_WAITING).then_some(post));
    }

    pub fn handle_errands(&mut self, errands: Errands) {
        for (chunk, since) in errands.subscriptions {
            match since {
                Some(since) => self.publisher.subscribe(chunk, (), since),
                None => self.publisher.unsubscribe(chunk, |()| true),
            }
        }
    }

    /// The feed of an update tick.
    pub fn feed(&mut self, now: Tick, cell: &Cell) -> Feed {
        let (grid, mut news) = (cell.schema().view_grid(), Vec::new());
        let furthest = (MAX_STRIDE + 1) * i64::from(cell.schema().rules.update_every);
        self.seen.retain(|&id, seen| {
            let (mut listing, stays) = (seen.listing, seen.expires > now && cell.entity(id).is_none());
            let at = seen.heard.0 + seen.step * (now - seen.heard.1).min(furthest) as f64;
            if !stays {
                self.publisher.remove(&mut listing, id, seen.rank.0);
            } else if std::mem::take(&mut seen.has_changed) | (std::mem::replace(&mut seen.at, at) != at) {
                let is_local = cell.schema().kind(seen.kind).is_some_and(|kind| !kind.is_seen_everywhere());
                self.publisher.put(
                    &mut listing,
                    if is_local { grid.chunk_of(seen.at) } else { Chunk::WORLDWIDE },
                    seen.put(id),
                );
            }
            seen.listing = listing;
            stays
        });
        let describe = |id, items: &mut Vec<u8>| {
            self.seen.get(&id).into_iter().for_each(|it| Item::Put(it.put(id)).write(items))
        };
        self.publisher.flush(Empty::Untold, describe, |(), each| news.push(each));
        // A client takes a post with an old stamp for one that it has had.
        let restamp = |(post, index)| Post { stamp: Stamp { tick: now, index }, came_from: None, ..post };
        Feed {
            tick: now,
            news,
            seats: Vec::new(),
            posts: self.posts.drain(..).zip(0..).map(restamp).collect(),
        }
    }
}
