//! Handovers. One is announced K + 1 ticks ahead, so that the new owner can subscribe and everyone who senses the
//! entity knows where to write; then the whole entity moves between two ticks, with its epoch raised.

use cellmesh_wire::batch::{Announcement, Handover, Parcel};
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::{Entity, Move};
use cellmesh_wire::{CellId, EntityId, Tick};

use super::Zone;
use crate::population::Resident;
use crate::publisher::Listing;

/// How long past its tick an announced entity is waited for. It may have died meanwhile.
const EXPECT_S: f64 = 1.0;

/// An entity that has been announced to this cell.
#[derive(Debug, Default)]
pub(super) struct Expected {
    until: Tick,
    /// The chunks that are held for it.
    chunks: Vec<Chunk>,
    /// The cell that waits to hear that they are loaded.
    asker: Option<CellId>,
}

/// Whether another cell is ready for one of this cell's entities.
#[derive(Debug)]
pub(super) struct Enquiry {
    to: CellId,
    lapses: Tick,
    is_welcome: bool,
}

impl Zone {
    pub(super) fn schedule_group(&mut self, root: EntityId, planned: Move) {
        self.members(root).into_iter().for_each(|id| self.schedule(id, planned));
    }

    /// Whether a cell has loaded the level round an entity. If it has not lately said so, it is asked to.
    pub(super) fn is_welcome(&mut self, id: EntityId, to: CellId) -> bool {
        let is_placed = |entity: &&Entity| self.equipment.streams_chunks && self.body(entity.kind).is_some();
        let Some(entity) = self.entity(id).filter(is_placed) else { return true };
        let anchors = entity.anchors().collect();
        if let Some(enquiry) = self.enquiries.get(&id).filter(|enquiry| enquiry.to == to) {
            return enquiry.is_welcome;
        }
        self.enquiries.insert(id, Enquiry { to, lapses: self.tick + 2 * self.far, is_welcome: false });
        self.outbox.batch(to).announcements.push(Announcement { id, tick: None, anchors });
        false
    }

    pub(super) fn receive_welcome(&mut self, from: CellId, id: EntityId) {
        if let Some(enquiry) = self.enquiries.get_mut(&id).filter(|enquiry| enquiry.to == from) {
            (enquiry.is_welcome, enquiry.lapses) = (true, self.tick + 2 * self.far);
            self.to_judge.push(id);
        }
    }

    fn welcome(&mut self) {
        self.enquiries.retain(|_, enquiry| self.tick < enquiry.lapses);
        for (&id, Expected { chunks, asker, .. }) in &mut self.expected {
            let is_loaded = || {
                chunks
                    .iter()
                    .flat_map(|&chunk| self.grid.around(chunk))
                    .all(|each| !self.unloaded.contains(&each))
            };
            if let Some(cell) = asker.take_if(|_| is_loaded()) {
                self.outbox.batch(cell).welcomes.push(id);
            }
        }
    }

    fn schedule(&mut self, id: EntityId, planned: Move) {
        let Some(mut resident) = self.population.remove(id) else { return };
        resident.moving = Some(planned);
        self.leaving.insert(id);
        if resident.entity.unborn_until.is_none() {
            self.announce(&resident);
            self.report_seat(&resident);
            self.changed.push(id);
        }
        self.population.insert(resident);
    }

    /// Tells an entity's next owner, if it has one, where it will need to sense.
    pub(super) fn announce(&mut self, resident: &Resident) {
        let (Some(Move { to, tick }), entity) = (resident.moving, &resident.entity) else { return };
        let anchors = entity.anchors().filter(|_| self.body(entity.kind).is_some()).collect();
        self.outbox.batch(to).announcements.push(Announcement { id: entity.id, tick: Some(tick), anchors });
    }

    pub(super) fn expect(&mut self, from: CellId, Announcement { id, tick, anchors }: Announcement) {
        let until =
            tick.unwrap_or(Tick::NEVER).min(self.tick + 2 * self.far) + self.schema.rules.ticks_in(EXPECT_S);
        let expected = self.expected.entry(id).or_default();
        (expected.until, expected.asker) = (until, tick.is_none().then_some(from));
        let chunks = anchors.into_iter().map(|at| self.grid.chunk_of(at));
        self.interest.anchor(self.tick, &mut expected.chunks, chunks);
    }

    fn stop_expecting(&mut self, id: EntityId) {
        if let Some(mut expected) = self.expected.remove(&id) {
            self.interest.anchor(self.tick, &mut expected.chunks, std::iter::empty());
        }
    }

    pub(super) fn cancel_handovers_to(&mut self, cell: CellId) {
        self.placement.forget_cell(cell);
        self.sweep_again = true;
        self.leaving.retain(|&id| {
            let resident = self.population.get_mut(id);
            let cancelled = resident.and_then(|resident| resident.moving.take_if(|moving| moving.to == cell));
            self.changed.extend(cancelled.map(|_| id));
            cancelled.is_none()
        });
    }

    pub(super) fn send_handovers(&mut self) {
        for id in self.leaving.clone() {
            let Some(Move { to, tick }) = self.population.get(id).and_then(|resident| resident.moving) else {
                continue;
            };
            if tick > self.tick + 1 {
                self.outbox.batch(to).more = true;
            } else {
                self.members(self.root_of(id)).into_iter().for_each(|member| self.send_handover(member, to));
            }
        }
        self.welcome();
        let lapsed =
            self.expected.iter().filter(|(_, expected)| expected.until < self.tick).map(|(&id, _)| id);
        lapsed.collect::<Vec<_>>().into_iter().for_each(|id| self.stop_expecting(id));
    }

    fn send_handover(&mut self, id: EntityId, to: CellId) {
        self.leaving.remove(&id);
        let Some(resident) = self.population.remove(id) else { return };
        self.note_change(id);
        let Resident { mut entity, mut anchors, ghosted, shown, .. } = *resident;
        self.interest.anchor(self.tick, &mut anchors, std::iter::empty());
        self.ghosts.pass(ghosted, id, entity.epoch);
        self.feeds.pass(shown, id, entity.epoch);
        self.post.hand_over((id, entity.epoch.next()), to, self.tick + self.far + self.leeway());
        if entity.unborn_until.is_none() {
            entity.travels = self.placement.after_handover(self.tick, entity.travels, to);
            self.counters.handovers += 1;
        }
        entity.epoch = entity.epoch.next();
        self.note_parting(&entity, to);
        let shown_in = shown.chunk.filter(|_| self.hosted.is_none());
        self.outbox.ledger.push(self.tick, to, Parcel::Handover(Box::new(Handover { entity, shown_in })));
    }

    pub(super) fn note_ties(&mut self, entity: &Entity) {
        if entity.ties.is_some() {
            self.loosened.push(entity.id);
            self.boarders.insert(entity.id);
        }
    }

    /// Takes over an entity that its last owner sent at the end of tick `sent`.
    pub(super) fn adopt(&mut self, Handover { mut entity, shown_in }: Handover, sent: Tick) {
        let id = entity.id;
        let is_sound = entity.anchors().all(|at| at.is_finite())
            && entity.trail.is_sound()
            && self.population.get(id).is_none();
        let Some(kind) = self.schema.kind(entity.kind).filter(|_| is_sound) else {
            return tracing::warn!("refused the handover of entity {id}: it is malformed, or already here");
        };
        let is_born = entity.unborn_until.is_none();
        let ghosted_in = kind.body.filter(|_| is_born).map(|_| self.grid.chunk_of(entity.at));
        if is_born && sent < self.tick - 1 {
            self.mark_stale("a handover arrived after it was due");
        }
        if let Some(seat) = &mut entity.seat {
            self.check_gateway(seat);
        }
        self.note_ties(&entity);
        self.note_change(id);
        let mut resident = Resident::new(entity);
        (resident.ghosted, resident.shown) = (Listing::inherited(ghosted_in), Listing::inherited(shown_in));
        resident.may_lack_fields = true;
        if is_born {
            self.changed.push(id);
            self.report_seat(&resident);
        }
        self.move_in(resident);
        self.stop_expecting(id);
    }
}
