//! State out to the cells and gateways that subscribe to it, and other cells' state in.

use cellmesh_wire::batch::{Batch, Worldwide};
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::news::{self, Item, Put};
use cellmesh_wire::schema::Audiences;
use cellmesh_wire::trail::Trail;
use cellmesh_wire::{CellId, EntityId, decode, encode, pool, record};

use super::Zone;
use crate::population::{Population, Resident};
use crate::publisher::Empty;

const CHUNKS_FETCHED_TOGETHER: usize = 16;

/// An entity as an audience reads it. Only cells are told of its trail, if they may lack that.
fn put_of<'a>(
    resident: &Resident,
    audiences: Audiences,
    has_trail: bool,
    scratch: &'a mut Vec<u8>,
) -> Put<'a> {
    let Entity { id, epoch, kind, at, ref trail, .. } = resident.entity;
    scratch.clear();
    if has_trail {
        scratch.extend_from_slice(&encode(trail));
    }
    let trail_bytes = scratch.len();
    record::filter(&resident.entity.record, audiences, scratch);
    let (trail, record) = scratch.split_at(trail_bytes);
    Put { id, epoch, kind, at, moving: resident.moving, trail, record }
}

fn describer(
    population: &Population,
    audiences: Audiences,
    scratch: &mut Vec<u8>,
) -> impl FnMut(EntityId, &mut Vec<u8>) {
    move |id, items| {
        if let Some(resident) = population.get(id) {
            Item::Put(put_of(resident, audiences, audiences == Audiences::GHOST, scratch)).write(items);
        }
    }
}

impl Zone {
    pub(super) fn receive_news(&mut self, from: CellId, batch: &Batch) {
        let (digests, depth) = (self.journal.is_kept(), self.schema.rules.trail_ticks());
        for (index, each) in batch.news.iter().enumerate() {
            if index.is_multiple_of(CHUNKS_FETCHED_TOGETHER) {
                let next = &batch.news[index..batch.news.len().min(index + CHUNKS_FETCHED_TOGETHER)];
                self.scene.fetch_ahead(next, |ghost| ghost.record.first().copied());
            }
            let applied = self.scene.apply(from, each, self.tick, |ghost, put| {
                put.record.clone_into(&mut ghost.record);
                ghost.moving = put.moving;
                if !put.trail.is_empty() {
                    ghost.trail = decode(put.trail, "trail").ok().filter(Trail::is_sound).unwrap_or_default();
                }
                if let Some(body) = self.schema.kind(put.kind).and_then(|kind| kind.body.as_ref()) {
                    ghost.trail.note(batch.tick, body.pose(put.at, put.record), depth);
                }
                self.changes.extend(self.equipment.tracks_changes.then_some(put.id));
                ghost.digest = if digests { news::digest(put.id, put.kind, put.at, put.record) } else { 0 };
            });
            if let Err(error) = applied {
                tracing::warn!("ignored some of a batch from cell {from}: {error}");
            }
            // Nothing has yet been read from a chunk that is not ready, or that tick is already stale.
            if batch.tick < self.tick - 1 && !each.items.is_empty() && self.interest.is_ready(each.chunk) {
                self.mark_stale("ghosts arrived after they were due");
            }
        }
        for state in &batch.worldwide {
            if batch.tick < self.tick - self.far && self.population.living() > 0 {
                self.mark_stale("a world-wide entity's state arrived after it was due");
            }
            self.bulletin.push(from, batch.tick.min(self.tick), state.clone());
        }
    }

    /// Makes the scene what this tick's entities read.
    pub(super) fn settle_scene(&mut self) {
        self.scene.settle(self.tick, |id| self.changes.extend(self.equipment.tracks_changes.then_some(id)));
        self.bulletin.advance_to(self.tick - self.far, self.forgotten_before());
        for (chunk, mut members) in self.directory.poll_members() {
            members.retain(|member| !self.has_gone(member.0));
            self.interest.handle_members(chunk, &members);
            self.ghosts
                .unsubscribe(chunk, |peer| peer != self.me && members.iter().all(|each| each.0 != peer));
            members.into_iter().for_each(|(cell, since)| self.ghosts.subscribe(chunk, cell, since));
        }
        self.interest.update_readiness(|chunk, cell| self.scene.has_heard(chunk, cell));
    }

    pub(super) fn publish(&mut self) {
        self.subscribe();
        self.publish_ghosts();
        // After the news, so that a cell that has just come to a chunk is answered even as this one leaves it.
        self.unsubscribe();
        for &backup in self.backups.iter().filter(|_| !self.population.is_asleep()) {
            self.outbox.batch(backup).more_to_hold = true;
        }
        for cell in self.ghosts.peers() {
            self.outbox.batch(cell).more = true;
        }
        if self.is_update_tick() {
            self.publish_feeds();
        }
    }

    fn is_update_tick(&self) -> bool {
        self.tick.is_every(self.schema.rules.update_every.into())
    }

    /// Publishes what a turn has changed, while the entity is still in the cache. `chunk` is where it now is,
    /// unless it is world-wide.
    pub(super) fn publish_turn(&mut self, resident: &mut Resident, chunk: Option<Chunk>) {
        let ((at_before, before), entity) = (&self.before_turn, &resident.entity);
        let has_moved = at_before.to_array().map(f64::to_bits) != entity.at.to_array().map(f64::to_bits);
        let differs = |audiences| has_moved || !record::reads_alike(before, &entity.record, audiences);
        let is_news = chunk.is_none() || entity.trail.since == self.tick || differs(Audiences::GHOST);
        if entity.ties.is_some() {
            // It may yet be carried, and news has no order across chunks: it is published once, after that.
            let list = if is_news { &mut self.changed } else { &mut self.unshown };
            return list.push(entity.id);
        }
        if is_news {
            resident.looks_different |= differs(Audiences::PUBLIC);
            self.publish_ghost(resident, chunk);
        }
        if self.is_update_tick() {
            self.show(resident);
        } else if resident.entity.wakes > self.tick + 1 {
            // One that stays awake is shown after a later turn.
            self.unshown.push(resident.entity.id);
        }
    }

    fn publish_ghost(&mut self, resident: &mut Resident, chunk: Option<Chunk>) {
        let (entity, depth) = (&mut resident.entity, self.schema.rules.trail_ticks());
        if let Some(body) = self.schema.kind(entity.kind).and_then(|kind| kind.body.as_ref()) {
            entity.trail.note(self.tick, body.pose(entity.at, &entity.record), depth);
        }
        let has_trail =
            chunk.is_some_and(|chunk| entity.trail.since == self.tick || !resident.ghosted.is_in(chunk));
        let put = put_of(resident, Audiences::GHOST, has_trail, &mut self.scratch);
        let Some(chunk) = chunk else {
            let state = Worldwide { id: put.id, kind: put.kind, record: Some(pool::copy(put.record)) };
            return self.broadcast(state);
        };
        self.ghosts.put(&mut resident.ghosted, chunk, put);
        if !self.interest.is_ready(chunk) {
            self.mark_stale("an entity entered a chunk before it was subscribed");
        }
    }

    /// Tells the gateways how an entity looks if that has changed, and how far its player's deeds have come.
    fn show(&mut self, resident: &mut Resident) {
        if std::mem::take(&mut resident.looks_different) {
            let is_local =
                self.schema.kind(resident.entity.kind).is_some_and(|kind| !kind.is_seen_everywhere());
            let put = put_of(resident, Audiences::PUBLIC, false, &mut self.scratch);
            let chunk = if is_local { self.view_grid.chunk_of(put.at) } else { Chunk::WORLDWIDE };
            self.feeds.put(&mut resident.shown, chunk, put);
        }
        self.report_seat(resident);
    }

    fn unsubscribe(&mut self) {
        for chunk in self.interest.take_unwanted(self.tick) {
            self.directory.leave(chunk);
            if self.equipment.tracks_changes {
                self.changes.extend(self.scene.in_chunk(chunk).map(|image| image.id));
            }
            if self.equipment.streams_chunks {
                self.unloaded.remove(&chunk);
                self.chunk_events.push((chunk, false));
            }
            if self.hosted.is_none() {
                self.scene.close(chunk);
                self.ghosts.unsubscribe(chunk, |_| true);
            }
        }
    }

    /// A cell subscribes to itself like any other, and reads its own entities from the same news.
    fn subscribe(&mut self) {
        for chunk in self.interest.take_wanted() {
            self.directory.join(chunk, self.tick);
            if self.equipment.streams_chunks {
                self.unloaded.insert(chunk);
                self.chunk_events.push((chunk, true));
            }
            if self.hosted.is_none() {
                self.scene.open(chunk, self.tick);
                self.ghosts.subscribe(chunk, self.me, self.tick);
            }
        }
    }

    fn publish_ghosts(&mut self) {
        self.changed.sort_unstable();
        self.changed.dedup();
        while let Some(id) = self.changed.pop() {
            let Some(mut resident) = self.population.lend(id) else { continue };
            if resident.entity.unborn_until.is_none() {
                let chunk = self.sense_chunk(&resident.entity);
                self.publish_ghost(&mut resident, chunk);
                resident.looks_different = true;
                self.unshown.push(id);
            }
            self.population.put_back(resident);
        }
        let describe = describer(&self.population, Audiences::GHOST, &mut self.scratch);
        self.ghosts.flush(Empty::Told, describe, |cell, news| self.outbox.batch(cell).news.push(news));
    }

    fn broadcast(&mut self, state: Worldwide) {
        for &cell in self.cells.iter().filter(|_| self.hosted.is_none()) {
            self.outbox.batch(cell).worldwide.push(state.clone());
        }
    }

    fn publish_feeds(&mut self) {
        self.unshown.sort_unstable();
        self.unshown.dedup();
        while let Some(id) = self.unshown.pop() {
            let Some(mut resident) = self.population.lend(id) else { continue };
            self.show(&mut resident);
            self.population.put_back(resident);
        }
        let describe = describer(&self.population, Audiences::PUBLIC, &mut self.scratch);
        self.feeds.flush(Empty::Untold, describe, |gateway, news| self.outbox.feed(gateway).news.push(news));
        for &gateway in &self.gateways {
            self.outbox.feed(gateway);
        }
    }

    /// Tells every subscriber that an entity has died.
    pub(super) fn withdraw(&mut self, resident: &mut Resident) {
        let Entity { id, epoch, kind, .. } = resident.entity;
        self.ghosts.remove(&mut resident.ghosted, id, epoch);
        self.feeds.remove(&mut resident.shown, id, epoch);
        if self.body(kind).is_none() {
            self.broadcast(Worldwide { id, kind, record: None });
        }
        self.interest.anchor(self.tick, &mut resident.anchors, std::iter::empty());
        self.leaving.remove(&id);
    }
}
