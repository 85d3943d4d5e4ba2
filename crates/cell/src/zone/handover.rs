//! Handovers. One is announced K + 1 ticks ahead, so that the new owner can subscribe and everyone who senses the
//! entity knows where to write; then the whole entity moves between two ticks, with its epoch raised.

use cellmesh_wire::batch::{Announcement, Handover, Parcel};
use cellmesh_wire::entity::Move;
use cellmesh_wire::map::Mast;
use cellmesh_wire::{CellId, EntityId, Tick};

use super::Zone;
use crate::placement::Verdict;
use crate::population::Resident;
use crate::publisher::Listing;

/// After the masts move, this many entities a tick are judged until all have been. It reaches those that sleep,
/// which are no load and can wait, unless the cell is being drained.
const SWEEP_PER_TICK: usize = 32;
const DRAIN_PER_TICK: usize = 1024;
/// How long past its tick an announced entity is waited for. It may have died meanwhile.
const EXPECT_S: f64 = 1.0;

impl Zone {
    pub fn follow_masts(&mut self, mut masts: Vec<Mast>) {
        masts.retain(|mast| !self.has_gone(mast.cell));
        self.placement.set_masts(masts);
        self.sweep_again = true;
    }

    pub(super) fn plan_handovers(&mut self) {
        if self.sweep.is_empty() && std::mem::take(&mut self.sweep_again) {
            self.sweep.extend(self.population.ids());
        }
        // The world's first entities must all reach their cells before tick 0.
        let share = match self.placement.has_mast() {
            _ if self.tick < Tick(0) => usize::MAX,
            true => SWEEP_PER_TICK,
            false => DRAIN_PER_TICK,
        };
        let mut ids = self.sweep.split_off(self.sweep.len().saturating_sub(share));
        ids.append(&mut self.to_judge);
        for id in ids {
            let Some(resident) = self.population.get(id).filter(|resident| resident.moving.is_none()) else {
                continue;
            };
            let entity = &resident.entity;
            match (self.placement.judge(self.tick, entity, self.body(entity.kind)), entity.unborn_until) {
                (Verdict::Stay, _) => {}
                (Verdict::Later, _) => self.to_judge.extend((entity.wakes > self.tick + 1).then_some(id)),
                (Verdict::Go(to), None) => self.schedule(id, Move { to, tick: self.tick + self.far + 1 }),
                // Nobody senses the unborn, so they go at once, if the new owner still has time to subscribe.
                (Verdict::Go(to), Some(birth)) if birth - self.tick >= self.far => {
                    self.schedule(id, Move { to, tick: self.tick + 1 });
                }
                (Verdict::Go(_), Some(_)) => {}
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
        self.outbox.batch(to).announcements.push(Announcement { id: entity.id, tick, anchors });
    }

    pub(super) fn expect(&mut self, Announcement { id, tick, anchors }: Announcement) {
        let until = tick.min(self.tick + 2 * self.far) + self.schema.rules.ticks_in(EXPECT_S);
        let expected = self.expected.entry(id).or_default();
        expected.0 = until;
        let chunks = anchors.into_iter().map(|at| self.grid.chunk_of(at));
        self.interest.anchor(self.tick, &mut expected.1, chunks);
    }

    fn stop_expecting(&mut self, id: EntityId) {
        if let Some((_, mut held)) = self.expected.remove(&id) {
            self.interest.anchor(self.tick, &mut held, std::iter::empty());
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
            if tick <= self.tick + 1 {
                self.send_handover(id, to);
            } else {
                self.outbox.batch(to).more = true;
            }
        }
        let lapsed = self.expected.iter().filter(|(_, expected)| expected.0 < self.tick).map(|(&id, _)| id);
        lapsed.collect::<Vec<_>>().into_iter().for_each(|id| self.stop_expecting(id));
    }

    fn send_handover(&mut self, id: EntityId, to: CellId) {
        self.leaving.remove(&id);
        let Some(resident) = self.population.remove(id) else { return };
        let Resident { mut entity, mut anchors, ghosted, shown, .. } = *resident;
        self.interest.anchor(self.tick, &mut anchors, std::iter::empty());
        self.ghosts.pass(ghosted, id, entity.epoch);
        self.feeds.pass(shown, id, entity.epoch);
        self.post.hand_over((id, entity.epoch.next()), to, self.tick + self.far);
        if entity.unborn_until.is_none() {
            entity.travels = self.placement.after_handover(self.tick, entity.travels, to);
            self.counters.handovers += 1;
        }
        entity.epoch = entity.epoch.next();
        self.outbox
            .batch(to)
            .parcels
            .push(Parcel::Handover(Box::new(Handover { entity, shown_in: shown.chunk })));
    }

    /// Takes over an entity that its last owner sent at the end of tick `sent`.
    pub(super) fn adopt(&mut self, Handover { mut entity, shown_in }: Handover, sent: Tick) {
        let id = entity.id;
        let is_sound = entity.anchors().all(|at| at.is_finite()) && self.population.get(id).is_none();
        let Some(kind) = self.schema.kind(entity.kind).filter(|_| is_sound) else {
            return tracing::warn!("refused the handover of entity {id}: it is malformed, or already here");
        };
        let is_born = entity.unborn_until.is_none();
        let ghosted_in = kind.body.filter(|_| is_born).map(|_| self.grid.chunk_of(entity.at));
        if is_born && sent < self.tick - 1 {
            self.mark_stale("a handover arrived after it was due");
        }
        if let Some(seat) = &mut entity.seat {
            seat.left |= self.has_lost(seat.gateway);
        }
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
