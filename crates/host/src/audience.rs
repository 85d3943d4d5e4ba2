//! Who is sent which of a host's entities. That is matched here, against the subscriptions that the ring has brought, so a
//! missile goes in its first tick to all who get its surroundings.
//!
//! An update has whole states, and may be lost: a later one mends that.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_cell::Cell;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::news::{self, Item, Put};
use cellmesh_wire::schema::{Audiences, Schema};
use cellmesh_wire::{CellId, EntityId, Epoch, Tick, record};
use glam::DVec3;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::beacons::Ranges;
use crate::ring::Held;

/// The most subscriptions that are kept of one host.
const MAX_SUBSCRIPTIONS: usize = 4096;
/// A change, an arrival or a departure is sent in so many updates.
const REPEATS: i64 = 3;
/// What is at rest is sent this often.
const REFRESH_S: f64 = 0.7;
/// An entity is sent from as far outside a subscription as it goes in this time.
const HEAD_START_S: f64 = 0.25;
/// What every host gets is sent this often while it changes, and this often if not.
const BROADCAST_S: (f64, f64) = (0.5, 3.0);
/// The items in one update, so that it fits a packet.
const MAX_ITEMS_BYTES: usize = 950;

/// An entity as an update has it.
pub(crate) fn write_put(entity: &Entity, is_sensed: bool, out: &mut Vec<u8>) {
    let (&Entity { id, epoch, kind, at, .. }, mut record) = (entity, Vec::new());
    record::filter(&entity.record, if is_sensed { Audiences::GHOST } else { Audiences::PUBLIC }, &mut record);
    Item::Put(Put { id, epoch, kind, at, moving: None, trail: &[], record: &record }).write(out);
}

/// Items for one audience, in packets' worths.
#[derive(Default)]
struct Pages(Vec<Vec<u8>>);

impl Pages {
    fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut item = Vec::new();
        write(&mut item);
        match self.0.last_mut().filter(|page| page.len() + item.len() <= MAX_ITEMS_BYTES) {
            Some(page) => page.extend(item),
            None => self.0.push(item),
        }
    }
}

/// Each with whether it has the fields that entities sense.
fn updates(pages: [Pages; 2]) -> impl Iterator<Item = (bool, Bytes)> {
    pages
        .into_iter()
        .zip([false, true])
        .flat_map(|(pages, is_sensed)| pages.0.into_iter().map(move |page| (is_sensed, page.into())))
}

#[derive(Debug)]
struct Shown {
    epoch: Epoch,
    is_sensed: bool,
    since: Tick,
    /// The last tick in which it was wanted.
    wanted: Tick,
}

#[derive(Debug, Default)]
struct Subscriber {
    subscriptions: BTreeMap<EntityId, Held>,
    shown: BTreeMap<EntityId, Shown>,
}

#[derive(Debug)]
struct State {
    digest: u64,
    changed: Tick,
    broadcast: Option<(Tick, Epoch)>,
    seen: Tick,
}

#[derive(Debug, Default)]
pub(crate) struct Audience {
    subscribers: BTreeMap<CellId, Subscriber>,
    states: FxHashMap<EntityId, State>,
    /// The entities that were lately handed over, and when.
    passed: FxHashMap<EntityId, Tick>,
    /// Those that all hosts were told of and that are gone, with how often that is still to be said.
    obituaries: Vec<(EntityId, Epoch, i64)>,
    /// The hosts that may lack something, and need not wait for an update tick.
    eager: FxHashSet<CellId>,
}

impl Audience {
    /// Returns whether it is news.
    pub fn subscribe(&mut self, host: CellId, held: Held) -> bool {
        let subscriptions = &mut self.subscribers.entry(host).or_default().subscriptions;
        let known = subscriptions.get(&held.beacon.entity);
        let is_news = known.map_or(subscriptions.len() < MAX_SUBSCRIPTIONS, |known| known.tick < held.tick);
        if is_news {
            subscriptions.insert(held.beacon.entity, held);
            self.eager.insert(host);
        }
        is_news
    }

    pub fn forget(&mut self, host: CellId) {
        self.subscribers.remove(&host);
    }

    /// The subscriptions of other hosts' players.
    pub fn eyes(&self) -> impl Iterator<Item = (CellId, &Held)> {
        let all = self
            .subscribers
            .iter()
            .flat_map(|(&host, it)| it.subscriptions.values().map(move |held| (host, held)));
        all.filter(|each| each.1.beacon.has_player)
    }

    /// The hosts whose players may be within some range of a point.
    pub fn hearers(&self, at: DVec3, range: f64) -> Vec<CellId> {
        let near = self.eyes().filter(|(_, it)| it.beacon.centre.distance(at) <= range + it.radius);
        let mut hosts: Vec<_> = near.map(|each| each.0).collect();
        hosts.dedup();
        hosts
    }

    /// Notes how the entities stand at the end of a tick, and which have been handed over.
    pub fn follow(&mut self, now: Tick, cell: &Cell, passed: impl Iterator<Item = EntityId>) {
        self.passed.retain(|_, tick| now - *tick < cell.schema().rules.ticks_in(1.0));
        self.passed.extend(passed.map(|id| (id, now)));
        for entity in cell.entities().filter(|entity| entity.unborn_until.is_none()) {
            let digest = news::digest(entity.id, entity.kind, entity.at, &entity.record);
            let state = self.states.entry(entity.id).or_insert_with(|| {
                self.eager.extend(self.subscribers.keys());
                State { digest, changed: now, broadcast: None, seen: now }
            });
            state.seen = now;
            if std::mem::replace(&mut state.digest, digest) != digest {
                state.changed = now;
            }
        }
        for (id, state) in self.states.extract_if(|_, state| state.seen < now) {
            let told = state.broadcast.filter(|_| !self.passed.contains_key(&id));
            self.obituaries.extend(told.map(|(_, epoch)| (id, epoch, REPEATS)));
        }
    }

    /// The updates for each host. Unless they are `all` due, they have only what is new to it.
    pub fn poll_updates(&mut self, now: Tick, cell: &Cell, all: bool) -> Vec<(CellId, bool, Bytes)> {
        let (schema, mut out) = (cell.schema(), Vec::new());
        if !all && self.eager.is_empty() {
            return out;
        }
        let (every, refresh) = (i64::from(schema.rules.update_every), schema.rules.ticks_in(REFRESH_S));
        let is_placed = |it: &&Entity| {
            it.unborn_until.is_none() && schema.kind(it.kind).is_some_and(|kind| kind.body.is_some())
        };
        let mut entities: Vec<_> = cell.entities().filter(is_placed).collect();
        entities.sort_unstable_by_key(|entity| entity.id);
        for (&host, Subscriber { subscriptions, shown }) in &mut self.subscribers {
            if !all && !self.eager.contains(&host) {
                continue;
            }
            subscriptions.retain(|_, held| held.expires > now);
            let mut pages: [Pages; 2] = Default::default();
            for &entity in &entities {
                let Some(is_sensed) = wish(schema, entity, subscriptions.values()) else { continue };
                let fresh = Shown { epoch: entity.epoch, is_sensed, since: now, wanted: now };
                let known =
                    shown.get(&entity.id).filter(|it| it.is_sensed == is_sensed && now - it.wanted <= every);
                let since = known.map(|known| known.since);
                shown.insert(entity.id, Shown { since: since.unwrap_or(now), ..fresh });
                let changed = self.states.get(&entity.id).map_or(now, |state| state.changed);
                let is_due = |since: Tick| {
                    entity.seat.is_some()
                        || now - changed.max(since) < REPEATS * every
                        || (now.0 + (entity.id.0 >> 32) as i64).rem_euclid(refresh) < every
                };
                if since.is_none_or(|since| all && is_due(since)) {
                    pages[usize::from(is_sensed)].add(|out| write_put(entity, is_sensed, out));
                }
            }
            if all {
                shown.retain(|&id, it| {
                    let item = if self.passed.contains_key(&id) {
                        Item::Passed(id, it.epoch)
                    } else {
                        Item::Remove(id, it.epoch)
                    };
                    if it.wanted < now {
                        pages[usize::from(it.is_sensed)].add(|out| item.write(out));
                    }
                    now - it.wanted < REPEATS * every
                });
            }
            out.extend(updates(pages).map(|(is_sensed, items)| (host, is_sensed, items)));
        }
        self.eager.clear();
        self.subscribers.retain(|_, it| !it.subscriptions.is_empty() || !it.shown.is_empty());
        out
    }

    /// The updates for all hosts.
    pub fn poll_broadcasts(&mut self, now: Tick, cell: &Cell) -> impl Iterator<Item = (bool, Bytes)> + use<> {
        let (rules, mut pages) = (&cell.schema().rules, <[Pages; 2]>::default());
        if now.is_every(rules.ticks_in(BROADCAST_S.0)) {
            for entity in cell.entities() {
                let kind = cell.schema().kind(entity.kind).filter(|kind| kind.is_seen_everywhere());
                let Some((kind, state)) = kind.zip(self.states.get_mut(&entity.id)) else { continue };
                if state.broadcast.is_none_or(|(last, _)| {
                    last < state.changed || now - last >= rules.ticks_in(BROADCAST_S.1)
                }) {
                    state.broadcast = Some((now, entity.epoch));
                    pages[usize::from(kind.body.is_none())]
                        .add(|out| write_put(entity, kind.body.is_none(), out));
                }
            }
            self.obituaries.retain_mut(|(id, epoch, left)| {
                pages[1].add(|out| Item::Remove(*id, *epoch).write(out));
                *left -= 1;
                *left > 0
            });
        }
        updates(pages)
    }
}

/// Whether some subscriptions want an entity, and if so whether to sense it.
fn wish<'a>(schema: &Schema, entity: &Entity, subscriptions: impl Iterator<Item = &'a Held>) -> Option<bool> {
    let head_start = f64::from(entity.travels.pace) * f64::from(schema.rules.tick_rate) * HEAD_START_S;
    let (view, mut wish) = (schema.view_range(schema.kind(entity.kind)?), None);
    for Held { beacon, radius, .. } in subscriptions {
        let distance = entity.anchors().map(|at| at.distance(beacon.centre)).fold(f64::INFINITY, f64::min)
            - radius
            - head_start;
        let sense = Ranges(schema).body(beacon.kind).sense;
        if sense > 0.0 && distance <= sense {
            return Some(true);
        }
        wish = wish.or((beacon.has_player && distance <= view).then_some(false));
    }
    wish
}
