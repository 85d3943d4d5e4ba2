//! State out to the cells and gateways that subscribe to it, and other cells' state in.

use cellmesh_wire::batch::{Batch, Worldwide};
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::news::{self, Put};
use cellmesh_wire::schema::Audiences;
use cellmesh_wire::{CellId, record};

use super::Zone;
use super::players::seat_report;
use crate::population::Resident;

fn put_of<'a>(entity: &Entity, audiences: Audiences, record: &'a mut Vec<u8>) -> Put<'a> {
    record.clear();
    record::filter(&entity.record, audiences, record);
    Put { id: entity.id, epoch: entity.epoch, kind: entity.kind, at: entity.at, moving: None, record }
}

impl Zone {
    pub(super) fn receive_news(&mut self, from: CellId, batch: &Batch) {
        let digests = self.journal.is_kept();
        for each in &batch.news {
            let applied = self.scene.apply(from, each, self.tick, |ghost, put| {
                put.record.clone_into(&mut ghost.record);
                ghost.moving = put.moving;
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
            self.bulletin.push(batch.tick.min(self.tick), state.clone());
        }
    }

    /// Makes the scene what this tick's entities read.
    pub(super) fn settle_scene(&mut self) {
        self.scene.settle(self.tick);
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
        for cell in self.ghosts.peers() {
            self.outbox.batch(cell).more = true;
        }
        if self.tick.is_every(self.schema.rules.update_every.into()) {
            self.publish_feeds();
        }
    }

    fn unsubscribe(&mut self) {
        for chunk in self.interest.take_unwanted(self.tick) {
            self.directory.leave(chunk);
            self.scene.close(chunk);
            self.ghosts.unsubscribe(chunk, |_| true);
        }
    }

    /// A cell subscribes to itself like any other, and reads its own entities from the same news.
    fn subscribe(&mut self) {
        for chunk in self.interest.take_wanted() {
            self.directory.join(chunk, self.tick);
            self.scene.open(chunk, self.tick);
            self.ghosts.subscribe(chunk, self.me, self.tick);
        }
    }

    fn publish_ghosts(&mut self) {
        let (mut record, mut changed) = (Vec::new(), std::mem::take(&mut self.changed));
        for id in changed.drain(..) {
            let Some(resident) = self.population.get_mut(id) else { continue };
            if resident.entity.unborn_until.is_some() {
                continue;
            }
            if !std::mem::replace(&mut resident.awaits_showing, true) {
                self.unshown.push(id);
            }
            let put =
                Put { moving: resident.moving, ..put_of(&resident.entity, Audiences::GHOST, &mut record) };
            if self.schema.kind(put.kind).is_some_and(|kind| kind.body.is_some()) {
                let chunk = self.grid.chunk_of(put.at);
                self.ghosts.put(&mut resident.ghosted_in, chunk, put);
                if !self.interest.is_ready(chunk) {
                    self.mark_stale("an entity entered a chunk before it was subscribed");
                }
            } else {
                self.broadcast(Worldwide { id, kind: put.kind, record: Some(put.record.to_vec().into()) });
            }
        }
        self.changed = changed;
        self.ghosts.flush(|cell, news| self.outbox.batch(cell).news.push(news));
    }

    fn broadcast(&mut self, state: Worldwide) {
        for &cell in &self.cells {
            self.outbox.batch(cell).worldwide.push(state.clone());
        }
    }

    fn publish_feeds(&mut self) {
        let mut record = Vec::new();
        for id in self.unshown.drain(..) {
            let Some(resident) = self.population.get_mut(id) else { continue };
            resident.awaits_showing = false;
            let put = put_of(&resident.entity, Audiences::PUBLIC, &mut record);
            let body = self.schema.kind(put.kind).and_then(|kind| kind.body);
            let chunk = body.map_or(Chunk::WORLDWIDE, |_| self.view_grid.chunk_of(put.at));
            self.feeds.put(&mut resident.shown_in, chunk, put);
            if let Some((gateway, report)) = seat_report(resident) {
                self.outbox.feed(gateway).seats.push(report);
            }
        }
        self.feeds.flush(|gateway, news| self.outbox.feed(gateway).news.push(news));
        for &gateway in &self.gateways {
            self.outbox.feed(gateway);
        }
    }

    /// Tells every subscriber that an entity has died.
    pub(super) fn withdraw(&mut self, resident: &mut Resident) {
        let Entity { id, epoch, kind, .. } = resident.entity;
        self.ghosts.remove(&mut resident.ghosted_in, id, epoch);
        self.feeds.remove(&mut resident.shown_in, id, epoch);
        if self.body(kind).is_none() {
            self.broadcast(Worldwide { id, kind, record: None });
        }
    }
}
