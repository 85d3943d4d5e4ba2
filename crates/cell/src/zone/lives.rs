//! Births and deaths, and what follows from each turn.

use cellmesh_wire::backup::part;
use cellmesh_wire::batch::Whereabouts;
use cellmesh_wire::entity::{Entity, Seat};
use cellmesh_wire::schema::KindIndex;
use cellmesh_wire::{EntityId, Tick, hash};
use glam::DVec3;

use super::Zone;
use crate::journal::Event;
use crate::placement::Verdict;
use crate::population::Resident;
use crate::post::Route;

/// An entity that is awake has its placement judged once in this many ticks.
const JUDGE_EVERY: i64 = 3;

/// An entity to be made.
#[derive(Clone, Debug)]
pub struct Newborn {
    /// Its kind, which the schema must have.
    pub kind: KindIndex,
    /// Its position.
    pub at: DVec3,
    /// All its fields.
    pub record: Vec<u8>,
}

impl Zone {
    /// A position as a kind can have it. One that is not finite counts as a clamped move.
    pub fn sound_position(&mut self, kind: KindIndex, at: DVec3) -> Option<DVec3> {
        let at = match self.body(kind) {
            Some(body) if body.flat => at.with_z(0.0),
            Some(_) => at,
            None => DVec3::ZERO,
        };
        self.counters.clamped_moves += u64::from(!at.is_finite());
        at.is_finite().then_some(at)
    }

    pub fn plant(&mut self, newborn: Newborn, birth: Tick) -> EntityId {
        let Some(planted) = self.founding else { return EntityId(0) };
        self.founding = Some(planted + 1);
        let id = hash::derive_id(self.seed, 0, self.schema.rules.genesis(), planted);
        let is_read_from_the_start = self.body(newborn.kind).is_none() && birth <= Tick(0);
        self.conceive(id, newborn, if is_read_from_the_start { self.tick } else { birth.max(Tick(0)) }, None);
        id
    }

    pub fn conceive(&mut self, id: EntityId, newborn: Newborn, birth: Tick, seat: Option<Box<Seat>>) {
        let at = self.sound_position(newborn.kind, newborn.at).unwrap_or_default();
        let mut entity = Entity { seat, ..Entity::unborn(id, newborn.kind, at, newborn.record, birth) };
        entity.thought = entity.thought.max(self.start);
        self.name_character(&mut entity);
        self.journal.note(self.tick, || Event::Conceived(id));
        self.move_in(Resident::new(entity));
    }

    /// Makes this cell the owner of an entity that is new to it.
    pub(super) fn move_in(&mut self, mut resident: Box<Resident>) {
        let Entity { id, epoch, .. } = resident.entity;
        self.tell_homes(id, Whereabouts::Owned(id, epoch));
        self.note_holder(&resident.entity);
        self.transfers.note(&resident.entity);
        self.anchor(&mut resident);
        self.to_judge.push(id);
        self.set_aside.extend(resident.entity.is_set_aside().then_some(id));
        self.population.insert(resident);
    }

    pub(super) fn anchor(&mut self, resident: &mut Resident) {
        if self.body(resident.entity.kind).is_some() && !resident.entity.is_put_away() {
            let chunks = resident.entity.anchors().map(|at| self.grid.chunk_of(at));
            self.interest.anchor(self.tick, &mut resident.anchors, chunks);
        }
    }

    pub(super) fn give_birth(&mut self) {
        while let Some(mut resident) = self.population.take_unborn(self.tick) {
            let id = resident.entity.id;
            if resident.entity.unborn_until.take() < Some(self.tick) {
                self.mark_stale("an entity was born late");
            }
            self.journal.note(self.tick, || Event::Born(id));
            self.changed.push(id);
            self.to_judge.push(id);
            self.report_seat(&resident);
            self.population.insert(resident);
        }
    }

    pub fn settle_after_turn(&mut self, mut resident: Box<Resident>, began_teleport: bool) {
        let (id, chunk) = (resident.entity.id, self.sense_chunk(&resident.entity));
        let has_one_anchor = resident.anchors.len() == 1 && resident.entity.teleports.is_empty();
        if !has_one_anchor || resident.ghosted.chunk != chunk {
            self.anchor(&mut resident);
        }
        if self.before_turn.1 != resident.entity.record {
            resident.unsaved |= part::RECORD;
        }
        self.publish_turn(&mut resident, chunk);
        self.carrying.extend(resident.entity.ties.is_some().then_some(id));
        self.note_turn(&mut resident);
        if began_teleport || resident.entity.is_dying {
            self.note_change(id);
        }
        if began_teleport {
            self.announce(&resident);
        }
        let sleeps = resident.entity.wakes > self.tick + 1;
        if began_teleport || sleeps || (self.tick + id.0 as i64 % JUDGE_EVERY).is_every(JUDGE_EVERY) {
            // Nearly all stay, and need not be fetched again at the end of the tick.
            let verdict = self.placement.judge(self.tick, &resident.entity, self.body(resident.entity.kind));
            self.to_judge.extend((verdict != Verdict::Stay).then_some(id));
        }
        self.population.put_back(resident);
    }

    pub fn bury(&mut self, resident: Box<Resident>) {
        self.population.release(&resident);
        self.entomb(resident);
    }

    /// Likewise, for one that is no longer in the population.
    pub(super) fn entomb(&mut self, mut resident: Box<Resident>) {
        let id = resident.entity.id;
        self.unseat(&mut resident.entity);
        self.withdraw(&mut resident);
        self.tell_homes(id, Whereabouts::Dead(id));
        self.post.forward(id, Route::Dead, self.tick + self.far);
        self.loosened.extend(resident.entity.riders().iter().copied().chain(resident.entity.carrier()));
        self.return_inbox(&mut resident.entity);
        self.journal.note(self.tick, || Event::Died(id));
    }
}
