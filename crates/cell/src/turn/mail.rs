//! All that an entity sends and receives in its turn: messages, timers, offers, far queries and players.

use bytes::Bytes;
use cellmesh_wire::backup::part;
use cellmesh_wire::entity::Offer;
use cellmesh_wire::letter::{Letter, Mail, Nature, Occasion, Stamp};
use cellmesh_wire::query::{Inquiry, Purpose, Query, Search, judging_delay};
use cellmesh_wire::{EntityId, Tag, Tick};

use super::Turn;
use crate::journal::Event;
use crate::mailbox;

impl Turn<'_> {
    /// The next thing that is due, in the canonical order. It counts as handled. An entity that has despawned is given
    /// only what settles its offers.
    pub fn next_mail(&mut self) -> Option<Mail> {
        let (now, forgotten) = (self.zone.tick, self.zone.forgotten_before());
        if let Some(mail) = self.take_unfinished_mail() {
            return Some(mail);
        }
        while !self.is_last() {
            if self.resident.entity.inbox.last().is_some_and(|next| next.due <= now) {
                self.resident.unsaved |= part::MEMORY;
            }
            let Some(letter) =
                mailbox::take_next(&mut self.resident.entity, now, forgotten, &mut self.state.held)
            else {
                let (&stamp, _) = self
                    .resident
                    .entity
                    .offers
                    .first_key_value()
                    .filter(|first| first.1.lapses <= forgotten + self.zone.memory_ticks)?;
                return self.settle(stamp, Occasion::Lapsed);
            };
            if letter.nature.is_tie() {
                self.zone.tie_letters.push(letter);
                continue;
            }
            self.zone.journal.note(now, || Event::Handled((&letter).into()));
            if let Some(mail) = self.open(letter) {
                self.zone.counters.messages_handled += 1;
                return Some(mail);
            }
        }
        None
    }

    fn open(&mut self, letter: Letter) -> Option<Mail> {
        let brings_player = letter.nature.carries_player();
        let (from, occasion) = match letter.nature {
            Nature::Reply(offer, true) => return self.settle(offer, Occasion::Accepted(letter.record)),
            Nature::Reply(offer, false) => return self.settle(offer, Occasion::Declined),
            Nature::OfferReturned => return self.settle(letter.stamp, Occasion::Lapsed),
            _ if self.is_despawned() || brings_player && self.entity().seat.is_some() => {
                self.zone.return_letter(Letter { due: self.zone.tick, ..letter });
                return None;
            }
            Nature::Player(player) => {
                self.zone.seat(self.resident, player.0);
                (Some(letter.from), Occasion::Message)
            }
            Nature::PlayerReturned(player) => {
                self.zone.seat(self.resident, player.0);
                (Some(letter.from), Occasion::Returned)
            }
            Nature::Returned => (Some(letter.from), Occasion::Returned),
            // It has waited for this entity's birth, and a reply might come after its maker has taken it back.
            Nature::Offer if letter.stamp.tick < self.zone.forgotten_before() => return None,
            Nature::Offer => (Some(letter.from), Occasion::Offer(letter.stamp)),
            Nature::Answer => (None, Occasion::Answer(self.resident.entity.inquiries.remove(&letter.stamp)?)),
            Nature::Job | Nature::Timer => (None, Occasion::Message),
            _ => (Some(letter.from), Occasion::Message),
        };
        Some(Mail { from, occasion, tag: letter.tag, record: letter.record })
    }

    fn settle(&mut self, offer: Stamp, occasion: Occasion) -> Option<Mail> {
        let Offer { to, tag, record, .. } = self.resident.entity.offers.remove(&offer)?;
        Some(Mail { from: Some(to), occasion, tag, record })
    }

    fn next_stamp(&mut self) -> Stamp {
        Stamp { tick: self.zone.tick, index: self.next_deed() }
    }

    /// It is due in the next tick if the target is sensed or is the sender, otherwise in K ticks.
    fn post(&mut self, to: EntityId, nature: Nature, tag: Tag, record: Bytes) -> Stamp {
        let stamp = self.next_stamp();
        let is_near = to == self.id() || self.senses().find(to).is_some();
        let due = stamp.tick + if is_near { 1 } else { self.zone.far };
        self.resident.unsaved |= part::MEMORY;
        let (after, due) =
            mailbox::note_sent(&mut self.resident.entity, to, stamp, due, self.zone.forgotten_before());
        self.zone.post_letter(Letter { from: self.id(), to, stamp, after, due, nature, tag, record });
        stamp
    }

    fn leave_for_itself(&mut self, due: Tick, nature: Nature, tag: Tag, record: Bytes) -> Stamp {
        let (stamp, id) = (self.next_stamp(), self.id());
        self.zone.post_letter(Letter { tag, record, ..Letter::bare((id, id), stamp, due, nature) });
        stamp
    }

    /// Sends a message, which may be one that comes back if its target is gone.
    pub fn send(&mut self, to: EntityId, tag: Tag, record: Bytes, returns: bool) {
        self.post(to, Nature::Message { returns }, tag, record);
    }

    /// Gives up the message that has just come from an entity, as if this one were gone.
    pub fn send_back(&mut self, from: EntityId, tag: Tag, record: Bytes) {
        let Some(&stamp) = self.resident.entity.handled.get(&from) else { return };
        let bare = Letter::bare((from, self.id()), stamp, self.zone.tick, Nature::Message { returns: true });
        self.zone.return_letter(Letter { tag, record, ..bare });
    }

    /// Leaves the entity a message for a later tick.
    pub fn remind(&mut self, due: Tick, tag: Tag, record: Bytes) {
        self.leave_for_itself(due.max(self.zone.tick + 1), Nature::Timer, tag, record);
    }

    /// Offers an exchange, which is settled exactly once.
    pub fn offer(&mut self, to: EntityId, tag: Tag, record: Bytes) {
        let stamp = self.post(to, Nature::Offer, tag, record.clone());
        let lapses = stamp.tick + 2 * self.zone.memory_ticks + self.zone.far;
        self.resident.entity.offers.insert(stamp, Offer { to, tag, record, lapses });
    }

    /// Accepts an offer with the fields of a reply, or declines it.
    pub fn reply(&mut self, to: EntityId, offer: Stamp, reply: Option<Bytes>) {
        self.post(to, Nature::Reply(offer, reply.is_some()), Tag(0), reply.unwrap_or_default());
    }

    /// Starts a query of any reach. Its answer comes in K ticks, with a message.
    pub fn ask(&mut self, mut query: Query, tag: Tag, record: Bytes) {
        let due = self.zone.tick + self.zone.far + self.zone.leeway();
        let stamp = self.leave_for_itself(due, Nature::Answer, tag, record);
        let mut inquiry = Inquiry { limit: query.limit, ..Inquiry::default() };
        if query.is_sound() {
            inquiry.wall = self.zone.equipment.level.clip(&mut query);
            // A handover that is not yet scheduled comes too late to matter.
            let finds_arrive = stamp.tick + judging_delay(self.zone.far) + 1;
            let moved = self.resident.moving.filter(|moving| moving.tick <= finds_arrive);
            let purpose = Purpose::Answer(moved.map_or(self.zone.me, |moving| moving.to));
            self.zone.start_search(Search { from: self.id(), stamp, query, purpose });
        }
        self.resident.entity.inquiries.insert(stamp, inquiry);
    }

    /// Sends a message, due in K ticks, to every entity that a query of any reach meets.
    pub fn affect(&mut self, mut query: Query, tag: Tag, record: Bytes) {
        let stamp = self.next_stamp();
        if query.is_sound() {
            self.zone.equipment.level.clip(&mut query);
            self.zone.start_search(Search {
                from: self.id(),
                stamp,
                query,
                purpose: Purpose::Effect(tag, record),
            });
        }
    }

    /// Has the entity's player, if it has one when the turn ends, go to another with a message.
    pub fn pass_player(&mut self, to: EntityId, tag: Tag, record: Bytes) {
        self.state.successor = Some(Box::new((to, tag, record)));
    }

    pub(super) fn send_player(&mut self) {
        let Some((to, tag, record)) = self.state.successor.take().map(|it| *it) else { return };
        self.zone.report_seat(self.resident);
        if let Some(seat) = self.resident.entity.seat.take_if(|seat| !seat.has_departed) {
            self.post(to, Nature::Player(Box::new((*seat, self.state.start))), tag, record);
        }
    }
}
