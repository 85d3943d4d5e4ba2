//! What a host keeps for its range. Subscriptions and publications are both stored, so whichever comes second finds the other.

use std::collections::BTreeMap;

use cellmesh_wire::chunk::Region;
use cellmesh_wire::feed::ChannelId;
use cellmesh_wire::{CellId, EntityId, Tick};
use glam::DVec3;

use crate::statement::{Beacon, Signed};
use crate::words::Note;

/// The most of each sort that are kept for one host.
const MAX_OF_HOST: usize = 4096;

/// Whose it is, and of which copy.
type Name<T> = (CellId, bool, T);

#[derive(Clone, Debug)]
pub(crate) struct Held {
    pub signed: Signed,
    pub beacon: Beacon,
    /// The radius of what it subscribes to, or is published in.
    pub radius: f64,
    pub tick: Tick,
    pub expires: Tick,
}

impl Held {
    /// Of the points that this subscription shares with a publication, the nearest to the publication's centre. Several
    /// holders may have both, and only that point's introduces them.
    fn meeting(&self, publication: &Self) -> Option<DVec3> {
        let (from, to) = (publication.beacon.centre, self.beacon.centre);
        let gap = (from.distance(to) - self.radius).max(0.0);
        (gap <= publication.radius).then(|| from.move_towards(to, gap))
    }
}

#[derive(Debug, Default)]
pub(super) struct Store {
    subscriptions: BTreeMap<Name<EntityId>, Held>,
    publications: BTreeMap<Name<EntityId>, Held>,
    channels: BTreeMap<Name<ChannelId>, Tick>,
}

fn has_room<K: Ord + Default, T>(table: &BTreeMap<Name<K>, T>, name: &Name<K>) -> bool {
    let theirs = || table.range((name.0, false, K::default())..).take_while(|each| each.0.0 == name.0);
    table.len() < MAX_OF_HOST || table.contains_key(name) || theirs().count() < MAX_OF_HOST
}

/// Gives what it replaces, if it is news.
fn put(
    table: &mut BTreeMap<Name<EntityId>, Held>,
    name: Name<EntityId>,
    held: &Held,
) -> Option<Option<Held>> {
    let is_news = table.get(&name).is_none_or(|known| known.tick < held.tick);
    (is_news && has_room(table, &name)).then(|| table.insert(name, held.clone()))
}

fn distinct(hosts: impl Iterator<Item = CellId>) -> Vec<CellId> {
    let mut hosts: Vec<_> = hosts.collect();
    hosts.dedup();
    hosts
}

impl Store {
    /// Returns the hosts that have published something that it reaches.
    pub fn subscribe(
        &mut self,
        host: CellId,
        is_second: bool,
        held: &Held,
        holds: impl Fn(DVec3) -> bool,
    ) -> Vec<CellId> {
        let is_news = put(&mut self.subscriptions, (host, is_second, held.beacon.entity), held).is_some();
        let met = self.publications.iter().filter(|(name, it)| {
            is_news && name.0 != host && name.1 == is_second && held.meeting(it).is_some_and(&holds)
        });
        distinct(met.map(|each| each.0.0))
    }

    /// Returns the subscriptions that reach it, and did not before.
    pub fn publish(
        &mut self,
        host: CellId,
        is_second: bool,
        held: &Held,
        holds: impl Fn(DVec3) -> bool,
    ) -> Vec<Signed> {
        let Some(before) = put(&mut self.publications, (host, is_second, held.beacon.entity), held) else {
            return Vec::new();
        };
        let is_new = |it: &Held| {
            it.meeting(held).is_some_and(&holds)
                && before.as_ref().is_none_or(|before| it.meeting(before).is_none())
        };
        let met = self
            .subscriptions
            .iter()
            .filter(|(name, it)| name.0 != host && name.1 == is_second && is_new(it));
        met.map(|each| each.1.signed.clone()).collect()
    }

    pub fn has(&self, name: Name<EntityId>, is_subscription: bool) -> bool {
        if is_subscription { &self.subscriptions } else { &self.publications }.contains_key(&name)
    }

    pub fn publishers_in(&self, region: Region) -> Vec<CellId> {
        distinct(
            self.publications
                .iter()
                .filter(|each| region.is_near(each.1.beacon.centre, each.1.radius))
                .map(|each| each.0.0),
        )
    }

    pub fn enlist(&mut self, name: Name<ChannelId>, expires: Tick) {
        if has_room(&self.channels, &name) {
            self.channels.insert(name, expires);
        }
    }

    pub fn members_of(&self, channel: ChannelId) -> Vec<CellId> {
        distinct(self.channels.keys().filter(|name| name.2 == channel).map(|name| name.0))
    }

    pub fn expire(&mut self, now: Tick) {
        self.subscriptions.retain(|_, held| held.expires > now);
        self.publications.retain(|_, held| held.expires > now);
        self.channels.retain(|_, expires| *expires > now);
    }

    /// Gives all as notes, each with its origin and copy, and keeps those for which `stays` says so.
    pub fn review(&mut self, mut stays: impl FnMut(CellId, bool, Note) -> bool) {
        self.subscriptions.retain(|name, held| stays(name.0, name.1, Note::Subscribe(held.signed.clone())));
        self.publications.retain(|name, held| stays(name.0, name.1, Note::Publish(held.signed.clone())));
        self.channels.retain(|name, _| stays(name.0, name.1, Note::Enlist(name.2)));
    }
}
