//! Entities that go to another zone: from leaving the world until they are released or turned back.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_wire::backlog::Backlog;
use cellmesh_wire::batch::Parcel;
use cellmesh_wire::control::ToMaster;
use cellmesh_wire::entity::{Entity, Seat};
use cellmesh_wire::letter::Nature;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::transfer::{
    Leaver, MAX_MUSTER_BYTES, Muster, Onward, Pass, Passage, Receipt, TransferOrder, Traveller,
};
use cellmesh_wire::visit::Identity;
use cellmesh_wire::{EntityId, Tick, encode, hash};
use glam::DVec3;

use super::Zone;
use crate::holders;
use crate::journal::{Crossing, Event};
use crate::population::Resident;

#[derive(Debug, Default)]
pub(crate) struct Transfers {
    /// The entities that have left, and the order in which they did.
    leavers: BTreeMap<Pass, (Tick, EntityId)>,
    queue: BTreeSet<(Tick, Pass)>,
    pub(super) receipts: BTreeMap<Pass, Receipt>,
    /// The master's call that has yet to be answered.
    muster: Option<(u64, Option<Tick>)>,
    /// Whether one has left in this tick.
    has_news: bool,
}

impl Transfers {
    pub fn is_mustered(&self) -> bool {
        self.muster.is_some()
    }

    pub fn has_receipts(&self) -> bool {
        !self.receipts.is_empty()
    }

    /// Notes an entity that is new to the cell, or has just left.
    pub fn note(&mut self, entity: &Entity) {
        if let Some((tick, pass)) = entity.passage.as_ref().and_then(|passage| passage.left) {
            self.leavers.insert(pass, (tick, entity.id));
            self.queue.insert((tick, pass));
            self.has_news = true;
        }
    }

    fn take(&mut self, pass: Pass) -> Option<EntityId> {
        let (tick, id) = self.leavers.remove(&pass)?;
        self.queue.remove(&(tick, pass));
        Some(id)
    }
}

impl Zone {
    /// Takes an entity out of the world at the end of its turn. Its player stays with it, unless they have gone.
    pub fn depart(&mut self, mut resident: Box<Resident>) {
        self.report_seat(&resident);
        let is_put_away = resident.entity.seat.as_ref().is_some_and(|seat| seat.has_departed);
        if is_put_away {
            self.unseat(&mut resident.entity);
        }
        self.issue_pass(&mut resident.entity, is_put_away);
        self.hide(resident);
    }

    fn issue_pass(&mut self, entity: &mut Entity, is_put_away: bool) {
        let Some(passage) = &mut entity.passage else { return };
        let (now, pass) = (self.tick, Pass(hash::of_words(&[self.seed, entity.id.0, self.tick.0 as u64])));
        (passage.left, passage.is_put_away) = (Some((now, pass)), is_put_away);
        self.journal.note(now, || Event::Crossing(pass, now, Crossing::Left(entity.id)));
        self.transfers.note(entity);
    }

    pub(super) fn follow_transfer_order(&mut self, order: TransferOrder) {
        match order {
            TransferOrder::Muster { number, count_at } => self.transfers.muster = Some((number, count_at)),
            TransferOrder::Arrive(from, party) => self.take_in(&from, party),
            TransferOrder::Release(all) => all.into_iter().for_each(|(pass, tick)| self.release(pass, tick)),
            TransferOrder::TurnBack(all) => all.into_iter().for_each(|pass| self.turn_back(pass)),
            TransferOrder::Forget(all) => {
                all.iter().for_each(|pass| _ = self.transfers.receipts.remove(pass))
            }
            TransferOrder::Evacuate(exit) => self.evacuate(exit),
        }
    }

    fn release(&mut self, pass: Pass, arrived: Tick) {
        let Some(mut resident) = self.transfers.take(pass).and_then(|id| self.population.remove(id)) else {
            return;
        };
        let (entity, now) = (&mut resident.entity, self.tick);
        self.journal.note(now, || Event::Crossing(pass, now, Crossing::Released));
        if let Some((seat, passage)) = entity.seat.take_if(|seat| !seat.left).zip(entity.passage.take()) {
            let identity =
                Identity { visit: pass.visit(), began: arrived, player: seat.identity.player.clone() };
            self.send_onward(
                *seat,
                entity.at,
                Onward { zone: passage.to, seat: Some((entity.id, identity)) },
            );
        }
        self.entomb(resident);
    }

    fn turn_back(&mut self, pass: Pass) {
        let Some(mut resident) = self.transfers.take(pass).and_then(|id| self.population.remove(id)) else {
            return;
        };
        let now = self.tick;
        self.journal.note(now, || Event::Crossing(pass, now, Crossing::TurnedBack));
        resident.entity.turn_back(now + self.far);
        // The gateway then sends again what the player has done meanwhile.
        resident.entity.seat.iter_mut().for_each(|seat| seat.moves = seat.moves.saturating_add(1));
        self.move_in(resident);
    }

    /// One that stands in the world leaves after its next turn.
    fn evacuate(&mut self, exit: DVec3) {
        let stays = |it: &Entity| it.character.is_some() && it.seat.is_none() && it.passage.is_none();
        for id in self.population.select(stays) {
            let Some(mut resident) = self.population.lend(id) else { continue };
            let (to, party, message, left, is_put_away) = Default::default();
            resident.entity.passage =
                Some(Passage { to, at: exit, party, message, left, is_put_away }.into());
            match resident.entity.is_put_away() {
                true => self.issue_pass(&mut resident.entity, true),
                false => resident.entity.wakes = self.tick,
            }
            self.population.put_back(resident);
        }
    }

    fn traveller(&self, entity: &Entity, left: Tick) -> Option<Traveller> {
        let timers = entity.inbox.iter().filter(|letter| letter.nature == Nature::Timer);
        let mut timers: Vec<_> = timers.collect();
        timers.sort_unstable_by_key(|timer| (timer.due, timer.stamp));
        let seconds = |due: Tick| self.schema.rules.seconds_at(Tick(due - left));
        let seat = entity.seat.as_deref().map(|seat| {
            let mut backlog = seat.backlog.clone();
            backlog.confirm(Tick::NEVER);
            Box::new(Seat { backlog: Backlog::of_channels(backlog.channels), ..seat.clone() })
        });
        Some(Traveller {
            id: entity.id,
            kind: self.schema.kind(entity.kind)?.tag,
            record: entity.record.clone(),
            timers: timers.iter().map(|it| (seconds(it.due), it.tag, it.record.clone())).collect(),
            seat,
            character: entity.character.clone(),
            mail: entity.mishap.as_ref().and_then(|mishap| mishap.mail.clone()),
            passage: *entity.passage.clone()?,
        })
    }

    fn list_leavers(&self) -> Vec<Leaver> {
        let mut bytes = 0;
        let list = |&(left, pass): &(Tick, Pass)| {
            let entity = self.entity(self.transfers.leavers.get(&pass)?.1)?;
            let Passage { to, party, .. } = entity.passage.as_deref()?;
            let body = (bytes < MAX_MUSTER_BYTES).then(|| self.traveller(entity, left)).flatten();
            let body = body.map(|body| encode(&body)).inspect(|body| bytes += body.len());
            Some(Leaver { pass, to: to.clone(), party: *party, player: holders::keys(entity).next(), body })
        };
        self.transfers.queue.iter().filter_map(list).collect()
    }

    /// A sender keeps a parcel until after a tick in which its receiver had it, so all cells' counts of one tick miss nobody.
    fn count_players(&self) -> (u32, bool) {
        let holds_one = |entity: &Entity| holders::keys(entity).next().is_some();
        let is_carried = |(_, parcel): (_, &Parcel)| match parcel {
            Parcel::Letter(letter) => holders::passenger(letter).is_some(),
            Parcel::Handover(it) => holds_one(&it.entity),
            _ => false,
        };
        let seated = self.population.iter().filter(|each| each.entity.seat.is_some()).count();
        let has_any = self.population.iter().any(|each| holds_one(&each.entity))
            || self.outbox.in_flight().any(is_carried)
            || self.letters.iter().any(|letter| holders::passenger(&letter.0).is_some());
        (seated as u32, has_any)
    }

    /// The last thing in a tick. The master hears it only once the backup holds that tick.
    pub(super) fn close_transfers(&mut self, member: &mut Member) {
        let has_any = !self.transfers.leavers.is_empty() || self.transfers.has_receipts();
        let is_due = std::mem::take(&mut self.transfers.has_news) || self.tick.is_every(self.report_period);
        if let Some((number, count_at)) = self.transfers.muster.take_if(|call| call.1 <= Some(self.tick)) {
            let muster = Muster {
                tick: self.tick,
                leavers: self.list_leavers(),
                receipts: self.transfers.receipts.values().cloned().collect(),
                players: count_at.map(|_| self.count_players()),
            };
            member.send(Peer::Master, &ToMaster::Muster(number, Some(muster)));
        } else if has_any && is_due {
            member.send(Peer::Master, &ToMaster::Travellers);
        }
    }
}
