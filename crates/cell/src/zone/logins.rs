//! The cell's part in keeping a player in one place: it answers the master's roll calls, and does as it is then told.

use cellmesh_wire::batch::Parcel;
use cellmesh_wire::control::ToMaster;
use cellmesh_wire::entity::{Entity, Seat};
use cellmesh_wire::feed::Notice;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::transfer::{TransferOrder, is_arrival};
use cellmesh_wire::visit::{Expulsion, Identity, Login, MAX_SOUGHT, Order, Presence, REPLACED, key_of};
use cellmesh_wire::{EntityId, Tick};

use super::Zone;
use crate::holders::{self, passenger};
use crate::journal::Event;

/// The most orders that wait for a tick. Gateways repeat the logins of any more.
const MAX_ORDERS: usize = 16 * MAX_SOUGHT;

/// Takes an order from the master. A cell that has yet to run a tick may be about to restore or inherit anyone.
pub(crate) fn take_order(zone: Option<&mut Zone>, order: Order, member: &mut Member) {
    match (zone, order) {
        (None, Order::RollCall { number, .. }) => member.send(Peer::Master, &ToMaster::Roll(number, None)),
        (Some(zone), Order::RollCall { number, tick, mut sought }) => {
            sought.truncate(MAX_SOUGHT);
            zone.visits.roll_call = Some((number, tick, sought));
        }
        (None, Order::Transfer(TransferOrder::Muster { number, .. })) => {
            member.send(Peer::Master, &ToMaster::Muster(number, None))
        }
        (Some(zone), order) if zone.visits.orders.len() < MAX_ORDERS => zone.visits.orders.push(order),
        _ => {}
    }
}

fn presence_in(entity: &Entity, sought: &Identity) -> Presence {
    let is_carried = entity.inbox.iter().filter_map(passenger).any(|each| each.is_same_player(sought));
    let is_theirs = entity.character.is_some() && entity.character == sought.player && !entity.is_dying;
    match entity.seat.as_deref() {
        // It has no turn in which to let go of its player, who need not wait for that unless it is their character.
        _ if entity.is_set_aside() && !is_theirs => Presence::Absent,
        _ if is_carried => Presence::UnderWay,
        _ if entity.pass().is_some() && holders::keys(entity).any(|key| key == sought.key()) => {
            Presence::UnderWay
        }
        Some(seat) if seat.identity.is_same_player(sought) && !seat.left => Presence::Seated(entity.id),
        Some(seat) if seat.identity.is_same_player(sought) || is_theirs => Presence::UnderWay,
        None if is_theirs && entity.is_put_away() => Presence::PutAway(entity.id),
        None if is_theirs => Presence::Unattended(entity.id),
        _ => Presence::Absent,
    }
}

impl Zone {
    /// All cells answer as of one tick's end, and a sender keeps a parcel until after a tick in which its receiver had
    /// it. So no player can slip between two answers.
    pub(super) fn answer_roll_call(&mut self, member: &mut Member) {
        let Some((number, tick, sought)) = self.visits.roll_call.take_if(|call| call.1 <= self.tick) else {
            return;
        };
        let (mut carried, mut handed): (Vec<&Identity>, Vec<&Entity>) = Default::default();
        for (_, parcel) in self.outbox.in_flight() {
            match parcel {
                Parcel::Letter(letter) => carried.extend(passenger(letter)),
                Parcel::Handover(it) if holders::keys(&it.entity).next().is_some() => handed.push(&it.entity),
                _ => {}
            }
        }
        carried.extend(self.letters.iter().filter_map(|letter| passenger(&letter.0)));
        carried.extend(self.joins.iter().map(|join| &join.login.identity));
        carried.extend(self.visits.orders.iter().filter_map(|order| match order {
            Order::Join(login) => Some(&login.identity),
            _ => None,
        }));
        let presence = |sought: &Identity| {
            let residents = self.visits.holders.of(sought.key()).filter_map(|id| self.entity(id));
            let found = residents.chain(handed.iter().copied()).map(|entity| presence_in(entity, sought));
            let is_carried = carried.iter().any(|each| each.is_same_player(sought));
            found.chain(is_carried.then_some(Presence::UnderWay)).max().unwrap_or_default()
        };
        let answer = (tick == self.tick).then(|| sought.iter().map(presence).collect());
        member.send(Peer::Master, &ToMaster::Roll(number, answer));
    }

    /// An order about an entity that has moved on meanwhile does nothing, and the gateway asks again.
    pub(super) fn follow_orders(&mut self) {
        for order in std::mem::take(&mut self.visits.orders) {
            match order {
                Order::Join(login) => self.queue_join(login),
                Order::Seat(login, id) => self.hand_to(&login, id),
                Order::Expel(expulsions) => expulsions.iter().for_each(|each| self.expel(each)),
                Order::Transfer(order) => self.follow_transfer_order(order),
                Order::RollCall { .. } | Order::Redirect(..) => {}
            }
        }
    }

    fn hand_to(&mut self, login: &Login, id: EntityId) {
        let Some(entity) = self.entity(id) else { return };
        // One who has come from another zone logged in before they left that.
        let seat = entity.seat.as_ref().filter(|seat| !is_arrival(seat.identity.visit));
        let rank = seat.map(|seat| seat.identity.rank());
        match presence_in(entity, &login.identity) {
            Presence::Absent | Presence::UnderWay => {}
            Presence::PutAway(_) => self.bring_back(id, self.new_seat(login)),
            _ if rank == Some(login.identity.rank()) => {}
            _ if rank > Some(login.identity.rank()) => {
                self.answer_login(login, Notice::Unseated(REPLACED.into()))
            }
            _ => self.take_over(id, self.new_seat(login)),
        }
    }

    /// The entity cannot tell one visit from the next, so the player stays in their channels.
    fn take_over(&mut self, id: EntityId, seat: Seat) {
        let Some(mut resident) = self.population.lend(id) else { return };
        let (entity, mut channels) = (&mut resident.entity, Vec::new());
        self.journal.note(self.tick, || Event::Seated(seat.identity.visit, Some(id)));
        if let Some(mut former) = entity.seat.replace(Box::new(seat)) {
            self.unseat_connection(id, &mut former, REPLACED);
            former.backlog.confirm(Tick::NEVER);
            channels = std::mem::take(&mut former.backlog.channels);
            self.part_with(Seat { left: true, verdict: Some(REPLACED.into()), ..*former }, entity.at, None);
        }
        channels.into_iter().for_each(|channel| self.notify(entity, 0, Notice::Membership(channel, true)));
        if entity.unborn_until.is_none() {
            self.report_seat(&resident);
        }
        self.population.put_back(resident);
    }

    /// Gateways throw out those who are connected. This is for one who is away.
    fn expel(&mut self, Expulsion { who, before, kick }: &Expulsion) {
        let Some(reason) = kick else { return };
        for id in self.visits.holders.of(key_of(who)).collect::<Vec<_>>() {
            self.with_seat(id, |_, seat| {
                let is_meant = seat.identity.player.as_ref() == Some(who) && seat.identity.rank() < *before;
                if is_meant && seat.away_until.is_some() {
                    super::posts::kick(seat, reason);
                }
            });
        }
    }
}
