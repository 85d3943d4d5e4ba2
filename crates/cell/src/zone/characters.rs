//! Characters. Between its player's visits one stays in a cell's population, unborn for ever: nobody senses it and it
//! has no turns, but backups, drains and checkpoints carry it like any other entity.

use cellmesh_wire::backup::part;
use cellmesh_wire::entity::{Entity, Seat};
use cellmesh_wire::letter::{Letter, Nature};
use cellmesh_wire::{EntityId, Tick};

use super::Zone;
use crate::journal::Event;
use crate::mailbox;
use crate::population::Resident;

/// Whether a letter is the character's own affair, and so waits for its return.
fn waits(letter: &Letter) -> bool {
    matches!(letter.nature, Nature::Timer | Nature::Answer | Nature::Job | Nature::Returned)
}

impl Zone {
    /// An entity of a kept kind is the character of the last player to have had it, unless that was a guest.
    pub(super) fn name_character(&self, entity: &mut Entity) {
        let is_kept =
            self.schema.kind(entity.kind).is_some_and(|kind| self.equipment.kept.contains(&kind.tag));
        if let Some(seat) = &entity.seat {
            entity.character = seat.identity.player.clone().filter(|_| is_kept);
        }
    }

    pub fn put_away(&mut self, mut resident: Box<Resident>) {
        self.unseat(&mut resident.entity);
        self.hide(resident);
    }

    /// To all others it is as if the entity had died, but its home goes on knowing where it is.
    pub(super) fn hide(&mut self, mut resident: Box<Resident>) {
        let id = resident.entity.id;
        self.population.release(&resident);
        self.withdraw(&mut resident);
        self.wishes.pop_if(|wish| wish.0 == id);
        let mut entity = resident.entity;
        self.loosened.extend(entity.riders().iter().copied().chain(entity.carrier()));
        entity.at = entity.anchors().last().unwrap_or(entity.at);
        (entity.teleports, entity.ties, entity.trail, entity.travels) = Default::default();
        entity.unborn_until = Some(Tick::NEVER);
        self.journal.note(self.tick, || Event::Died(id));
        self.journal.note(self.tick, || Event::Conceived(id));
        self.move_in(Resident::new(entity));
    }

    /// It is born again in K ticks, as a new player's entity is.
    pub(super) fn bring_back(&mut self, id: EntityId, seat: Seat) {
        let Some(resident) = self.population.remove(id) else { return };
        self.journal.note(self.tick, || Event::Seated(seat.identity.visit, Some(id)));
        let (birth, seat) = ((self.tick + self.far).max(self.start), Some(Box::new(seat)));
        let entity =
            Entity { seat, unborn_until: Some(birth), thought: birth, wakes: birth + 1, ..resident.entity };
        let mut resident = Resident::new(entity);
        resident.may_lack_fields = true;
        self.move_in(resident);
    }

    /// Sends back what is due at characters that have been put away. Each letter counts as handled, in its order, so
    /// that its sender's next does not wait for it when the character is back.
    pub(super) fn return_unopened(&mut self) {
        for id in std::mem::take(&mut self.visits.unopened) {
            let (now, forgotten) = (self.tick, self.forgotten_before());
            let resident = self.population.get_mut(id).filter(|each| each.entity.is_put_away());
            let Some(Resident { entity, unsaved, .. }) = resident else { continue };
            *unsaved |= part::MEMORY;
            let mut kept: Vec<_> = entity.inbox.extract_if(.., |letter| waits(letter)).collect();
            mailbox::sort(entity);
            let due: Vec<_> =
                std::iter::from_fn(|| mailbox::take_next(entity, now, forgotten, &mut kept)).collect();
            entity.inbox.append(&mut kept);
            self.visits.unopened.extend((!entity.inbox.iter().all(waits)).then_some(id));
            for letter in due {
                if !letter.nature.is_tie() {
                    self.journal.note(now, || Event::Handled((&letter).into()));
                }
                self.return_letter(Letter { due: now, ..letter });
            }
        }
    }
}
