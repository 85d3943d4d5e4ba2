//! Messages between entities: from the sender's turn to the target's inbox.

use bytes::Bytes;
use cellmesh_wire::batch::{Parcel, Whereabouts};
use cellmesh_wire::entity::Entity;
use cellmesh_wire::letter::{Letter, Nature, Stamp};
use cellmesh_wire::roster::Roster;
use cellmesh_wire::{CellId, EntityId, Epoch, Tag, Tick};

use super::Zone;
use crate::journal::Event;
use crate::mailbox::{self, Arrival};
use crate::post::Route;
use crate::turn::Job;

/// How long after it was due a home keeps a message for an id of which it has never heard.
const UNKNOWN_TARGET_S: f64 = 5.0;
/// The most such messages that it keeps.
const MAX_PARKED: usize = 1 << 16;
/// They go to the backup in one frame.
const MAX_PARKED_BYTES: usize = 16 << 20;

impl Zone {
    pub fn post_letter(&mut self, letter: Letter) {
        self.journal.note(self.tick, || Event::Sent((&letter).into(), letter.due));
        self.counters.messages_sent += 1;
        self.letters.push((letter, true));
    }

    pub fn finish_job(&mut self, job: Job, result: Option<(Tag, Bytes)>) {
        self.jobs.remove(&job.id);
        if let Some((tag, record)) = result {
            let (stamp, due) = (Stamp { tick: self.tick, index: 0 }, self.tick.max(self.start) + self.far);
            self.post_letter(Letter {
                tag,
                record,
                ..Letter::bare((job.id, job.owner), stamp, due, Nature::Job)
            });
        }
    }

    /// Gives up a letter that its target will never handle. If it comes back, that is K ticks after it was due:
    /// how soon a cell learns that the target is gone must not show.
    pub fn return_letter(&mut self, letter: Letter) {
        let due = letter.due + self.far;
        match letter.nature {
            Nature::Finds(_) | Nature::Answer | Nature::Timer | Nature::Berth(..) => {}
            Nature::Boarding => self.letters.extend(letter.returned(due).map(|reply| (reply, true))),
            Nature::PlayerReturned(player) => self.dismiss(letter.to, player.0, player.1),
            _ => {
                self.counters.messages_undelivered += 1;
                letter.returned(due).into_iter().for_each(|returned| self.post_letter(returned));
            }
        }
    }

    /// What waited for an entity's birth is due no sooner than its first turn.
    pub(super) fn return_inbox(&mut self, entity: &mut Entity) {
        for letter in mailbox::take_all(entity) {
            self.return_letter(Letter { due: letter.due.max(self.tick), ..letter });
        }
    }

    pub(super) fn tell_homes(&mut self, id: EntityId, whereabouts: Whereabouts) {
        for home in self.post.homes.all(id.0) {
            self.outbox.batch(home).whereabouts.push(whereabouts);
        }
    }

    /// Registers this cell's entities at the homes that a new roster gives them.
    pub(super) fn rehome(&mut self, roster: &Roster) {
        let before = self.post.follow_roster(roster);
        self.registered.retain(|&cell, _| !roster.has_gone(cell));
        self.cells.iter().for_each(|&cell| self.outbox.batch(cell).registered = roster.version);
        if self.post.homes.is_break_from(&before) || !roster.heirs.is_empty() || self.has_estates_in_doubt {
            self.homes_broken = roster.version;
        } else if before.present().next().is_some() && !before.present().eq(self.post.homes.present()) {
            // An earlier roster announced these homes, but a cell that is cut off has yet to register here.
            self.homes_broken = self.homes_broken.max(roster.version.saturating_sub(1));
        }
        if before == self.post.homes {
            return;
        }
        // An entity that is on its way is found by way of here, until its new owner says otherwise.
        let sent = self.outbox.in_flight().filter_map(|(_, parcel)| match parcel {
            Parcel::Handover(it) => Some((it.entity.id, Epoch(it.entity.epoch.0.saturating_sub(1)))),
            _ => None,
        });
        let sent: Vec<_> = sent.collect();
        for (id, epoch) in self.population.iter().map(|each| (each.entity.id, each.entity.epoch)).chain(sent)
        {
            for home in self.post.homes.gained(&before, id.0) {
                self.outbox.batch(home).whereabouts.push(Whereabouts::Owned(id, epoch));
            }
        }
    }

    /// Takes a message from another cell, at the start of a tick.
    pub(super) fn receive_letter(&mut self, letter: Letter) {
        if let Some(letter) = self.deliver(letter, self.tick) {
            self.letters.push((letter, false));
        }
    }

    /// Files a message, or gives it back if its target is not here. It can be handled from tick `earliest`.
    fn deliver(&mut self, letter: Letter, earliest: Tick) -> Option<Letter> {
        let (to, due, forgotten) = (letter.to, letter.due, self.forgotten_before());
        let Some(target) = self.population.get_mut(to) else { return Some(letter) };
        if let Nature::Finds(finds) = letter.nature {
            match target.entity.inquiries.get_mut(&letter.stamp) {
                Some(inquiry) => inquiry.merge(finds),
                None => self.mark_stale("the finds of a far query arrived after its answer"),
            }
            return None;
        }
        Self::note_letter(&mut self.visits, &target.entity, &letter);
        let is_late = due < earliest && target.entity.unborn_until.is_none_or(|birth| birth + 1 < earliest);
        match mailbox::file(&mut target.entity, letter, forgotten) {
            Arrival::Duplicate => return None,
            Arrival::Dropped => {
                self.counters.messages_undelivered += 1;
                self.mark_stale("a message was dropped, being too old or one too many for its target");
            }
            Arrival::Filed => self.population.wake(to, due),
        }
        if is_late {
            self.mark_stale("a message arrived after it was due");
        }
        None
    }

    /// The cell that will own a sensed entity in the next tick. If that is this one, the message goes into the
    /// cell's batch to itself, and so arrives together with its target.
    fn next_owner_of_ghost(&self, id: EntityId) -> Option<CellId> {
        let ghost = self.scene.find(id)?;
        let moved = ghost.data.moving.filter(|moving| moving.tick <= self.tick + 1);
        let stays = Some(ghost.owner).filter(|&owner| owner != self.me);
        moved.map(|moving| moving.to).or(stays).filter(|&cell| !self.has_gone(cell))
    }

    /// Whether a home goes on waiting to hear of a letter's target. It cannot tell an id that never was from one whose
    /// death it has forgotten, so what comes back must not wait for longer than it would for the dead.
    fn may_yet_come(&self, letter: &Letter) -> bool {
        let patience = if letter.nature.returns() { 0 } else { self.schema.rules.ticks_in(UNKNOWN_TARGET_S) };
        let is_unheard = |cell| self.registered.get(cell).copied().unwrap_or(0) < self.homes_broken;
        let is_in_doubt = || {
            self.has_estates_in_doubt
                || self.cells.iter().any(is_unheard)
                || self.post.homes.present().any(|cell| !self.registered.contains_key(&cell))
        };
        self.tick < letter.due + patience || self.tick < self.start || self.hosted.is_none() && is_in_doubt()
    }

    pub(super) fn route_letters(&mut self) {
        self.post.expire(self.tick);
        let (mut parked, mut parked_bytes) = (Vec::new(), 0);
        while let Some((letter, is_ours)) = self.letters.pop() {
            let Some(letter) = self.deliver(letter, self.tick + 1) else { continue };
            // Only the first hop trusts a ghost: two cells with old ones could pass a message to and fro.
            let seen = self.next_owner_of_ghost(letter.to).filter(|_| is_ours);
            let is_alive = letter.stamp.tick >= self.forgotten_before();
            match seen.map_or_else(|| self.post.route(letter.to), Route::To) {
                Route::To(_) if self.hosted.is_some() && letter.nature.carries_player() => {
                    self.return_letter(letter)
                }
                Route::To(cell) if is_alive => {
                    self.outbox.ledger.push(self.tick, cell, Parcel::Letter(letter))
                }
                Route::Unknown
                    if self.may_yet_come(&letter)
                        && (is_alive || self.hosted.is_none())
                        && parked.len() < MAX_PARKED
                        && parked_bytes < MAX_PARKED_BYTES =>
                {
                    parked_bytes += letter.record.len();
                    parked.push((letter, false))
                }
                Route::To(_) => {
                    self.counters.messages_undelivered += 1;
                    self.mark_stale("a message was under way for too long");
                }
                Route::Dead | Route::Unknown => self.return_letter(letter),
            }
        }
        self.letters = parked;
    }
}
