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
/// The hosts that sense an entity and the nearest so many get every update of it, the next so many every second, and so
/// on up to every so many. So a host in a crowd sends little more than one outside it.
const TIER: i64 = 5;
pub(crate) const MAX_STRIDE: i64 = 3;
/// What is at rest is sent this often.
const REFRESH_S: f64 = 0.6;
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
        if !all && self.eager.is_empty() {
            return Vec::new();
        }
        let (schema, mut pages) = (cell.schema(), BTreeMap::<CellId, [Pages; 2]>::new());
        let (every, refresh) = (i64::from(schema.rules.update_every), schema.rules.ticks_in(REFRESH_S));
        let is_placed = |it: &&Entity| {
            it.unborn_until.is_none() && schema.kind(it.kind).is_some_and(|kind| kind.body.is_some())
        };
        let mut entities: Vec<_> = cell.entities().filter(is_placed).collect();
        entities.sort_unstable_by_key(|entity| entity.id);
        let mut served: Vec<_> =
            self.subscribers.iter_mut().filter(|each| all || self.eager.contains(each.0)).collect();
        served.iter_mut().for_each(|each| each.1.subscriptions.retain(|_, held| held.expires > now));
        for entity in entities {
            let wishes = served.iter_mut().filter_map(|(host, it)| {
                Some((wish(schema, entity, it.subscriptions.values())?, **host, &mut it.shown))
            });
            let mut wishes: Vec<_> = wishes.collect();
            wishes.sort_by(|a, b| a.0.distance.total_cmp(&b.0.distance));
            let changed = self.states.get(&entity.id).map_or(now, |state| state.changed);
            for (rank, (Wish { is_sensed, .. }, host, shown)) in wishes.into_iter().enumerate() {
                let known =
                    shown.get(&entity.id).filter(|it| it.is_sensed == is_sensed && now - it.wanted <= every);
                let since = known.map(|known| known.since);
                shown.insert(
                    entity.id,
                    Shown { epoch: entity.epoch, is_sensed, since: since.unwrap_or(now), wanted: now },
                );
                let period = every * if is_sensed { 1 } else { (1 + rank as i64 / TIER).min(MAX_STRIDE) };
                let is_due = |since: Tick| {
                    let is_fresh = entity.seat.is_some() || now - changed.max(since) < REPEATS * period;
                    now.is_every(period)
                        && (is_fresh || (now.0 + (entity.id.0 >> 32) as i64).rem_euclid(refresh) < period)
                };
                if since.is_none_or(|since| all && is_due(since)) {
                    pages.entry(host).or_default()[usize::from(is_sensed)]
                        .add(|out| write_put(entity, is_sensed, out));
                }
            }
        }
        for (&host, Subscriber { shown, .. }) in served.into_iter().filter(|_| all) {
            shown.retain(|&id, it| {
                let item =
                    if self.passed.contains_key(&id) { Item::Passed } else { Item::Remove }(id, it.epoch);
                if it.wanted < now {
                    pages.entry(host).or_default()[usize::from(it.is_sensed)].add(|out| item.write(out));
                }
                now - it.wanted < (REPEATS - 1) * every
            });
        }
        self.eager.clear();
        self.subscribers.retain(|_, it| !it.subscriptions.is_empty() || !it.shown.is_empty());
        pages
            .into_iter()
            .flat_map(|(host, pages)| updates(pages).map(move |(is_sensed, items)| (host, is_sensed, items)))
            .collect()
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

/// How one host wants an entity.
#[derive(Clone, Copy)]
struct Wish {
    is_sensed: bool,
    /// From the nearest of its subscriptions that do.
    distance: f64,
}

fn wish<'a>(schema: &Schema, entity: &Entity, subscriptions: impl Iterator<Item = &'a Held>) -> Option<Wish> {
    let head_start = f64::from(entity.travels.pace) * f64::from(schema.rules.tick_rate) * HEAD_START_S;
    let view = schema.view_range(schema.kind(entity.kind)?);
    let wishes = subscriptions.filter_map(|Held { beacon, radius, .. }| {
        let distance = entity.anchors().map(|at| at.distance(beacon.centre)).fold(f64::INFINITY, f64::min);
        let (sense, least) = (Ranges(schema).body(beacon.kind).sense, distance - radius - head_start);
        let is_sensed = sense > 0.0 && least <= sense;
        (is_sensed || beacon.has_player && least <= view).then_some(Wish { is_sensed, distance })
    });
    wishes.reduce(|a, b| Wish { is_sensed: a.is_sensed || b.is_sensed, distance: a.distance.min(b.distance) })
}
