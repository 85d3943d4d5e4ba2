//! What a host's cell knows of other hosts' entities, and which of two copies of one is the true.

use cellmesh_wire::batch::Worldwide;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::mirror::Mirror;
use cellmesh_wire::news::{Item, Put};
use cellmesh_wire::schema::Audiences;
use cellmesh_wire::{CellId, EntityId, Epoch, Tick, record};

use super::Zone;
use crate::hosted::{GHOST_LIFE_S, MAX_GHOSTS, PASSING_S, Remote, WORLDWIDE_LIFE_S};
use crate::worldwide::Bulletin;

/// The time in which a host seals its log, dies, and is missed.
const RECALL_S: f64 = 6.0;

impl Zone {
    pub(super) fn receive_item(&mut self, from: CellId, as_of: Tick, item: Item<'_>) {
        let Item::Put(put) = item else {
            let (Item::Remove(id, _) | Item::Passed(id, _), Some(hosted)) = (item, &mut self.hosted) else {
                return;
            };
            let grace = if let Item::Passed(..) = item { self.schema.rules.ticks_in(PASSING_S) } else { 0 };
            let theirs = hosted.remotes.get_mut(&id).filter(|it| it.owner == from && it.as_of <= as_of);
            return theirs
                .into_iter()
                .for_each(|remote| remote.expires = remote.expires.min(self.tick + grace));
        };
        if let Some(own) = self.entity(put.id) {
            if !self.yields(own, (put.epoch, from)) {
                return;
            }
            self.yield_to_rival(put.id);
        }
        let (Some(kind), Some(hosted)) = (self.schema.kind(put.kind), &mut self.hosted) else { return };
        let (rules, known) = (&self.schema.rules, hosted.remotes.get(&put.id));
        let is_old = |known: &Remote| (known.epoch, known.owner, known.as_of) > (put.epoch, from, as_of);
        if known.map_or(hosted.remotes.len() >= MAX_GHOSTS, is_old) {
            return;
        }
        let has_walked =
            |known: &Remote| known.at.distance(put.at) <= self.schema.travel(as_of - known.as_of) * 1.01;
        let mut trail =
            hosted.remotes.remove(&put.id).filter(has_walked).map(|it| it.trail).unwrap_or_default();
        if let Some(body) = kind.body {
            trail.note(self.tick - 1, body.pose(put.at, put.record), rules.trail_ticks());
        }
        let expires =
            self.tick + rules.ticks_in(if kind.body.is_some() { GHOST_LIFE_S } else { WORLDWIDE_LIFE_S });
        let Put { id, epoch, kind, at, record, .. } = put;
        hosted.remotes.insert(
            id,
            Remote { owner: from, epoch, as_of, expires, kind, at, record: record.into(), trail },
        );
    }

    /// Of two copies, that which has changed hands more often is the later.
    pub(super) fn yields(&self, own: &Entity, rival: (Epoch, CellId)) -> bool {
        (own.epoch, self.me) < rival && own.ties.is_none() && !self.must_stay(own.id)
    }

    pub(super) fn yield_to_rival(&mut self, id: EntityId) {
        let Some(mut resident) = self.population.remove(id) else { return };
        self.withdraw(&mut resident);
    }

    /// An entity that is handed over is kept until its new owner's witness must have it, and stays in sight until that
    /// owner speaks for it.
    pub(super) fn note_parting(&mut self, entity: &Entity, owner: CellId) {
        self.hosted.iter_mut().for_each(|hosted| hosted.parted.push_back((self.tick, owner, entity.clone())));
        let Some(hosted) = self.hosted.as_mut().filter(|_| entity.unborn_until.is_none()) else { return };
        let Entity { id, epoch, kind, at, ref trail, .. } = *entity;
        let (mut record, expires) = (Vec::new(), self.tick + self.schema.rules.ticks_in(PASSING_S));
        record::filter(&entity.record, Audiences::GHOST, &mut record);
        hosted.remotes.insert(
            id,
            Remote { owner, epoch, as_of: self.tick, expires, kind, at, record, trail: trail.clone() },
        );
    }

    /// The scene is made anew in each tick, so that nothing but the snapshot shows in it.
    pub(super) fn set_scene(&mut self) {
        let Some(hosted) = &mut self.hosted else { return };
        hosted.remotes.retain(|_, remote| remote.expires > self.tick);
        hosted.parted.retain(|each| self.tick - each.0 <= self.schema.rules.ticks_in(RECALL_S));
        (self.scene, self.bulletin) = (Mirror::new(0), Bulletin::default());
        let born = self.population.iter().map(|each| &each.entity).filter(|each| each.unborn_until.is_none());
        let own = born.map(|it| (it.id, self.me, it.epoch, it.kind, it.at, &it.record, &it.trail));
        let others = hosted
            .remotes
            .iter()
            .map(|(&id, it)| (id, it.owner, it.epoch, it.kind, it.at, &it.record, &it.trail));
        for (id, owner, epoch, kind, at, whole, trail) in own.chain(others) {
            let mut record = Vec::with_capacity(whole.len());
            record::filter(whole, Audiences::GHOST, &mut record);
            let put = Put { id, epoch, kind, at, moving: None, trail: &[], record: &[] };
            if self.schema.kind(kind).is_some_and(|kind| kind.body.is_none()) {
                self.bulletin.push(
                    owner,
                    Tick::LONG_AGO,
                    Worldwide { id, kind, record: Some(record.into()) },
                );
            } else if let Some(ghost) = self.scene.insert(self.grid.chunk_of(at), owner, &put) {
                (ghost.record, ghost.trail) = (record, trail.clone());
            }
        }
    }
}
