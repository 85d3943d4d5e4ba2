//! A visit outlasts its connection: the seat waits out a grace, and any gateway can claim it.

use std::collections::BTreeSet;

use cellmesh_wire::chronicle::Chronicle;
use cellmesh_wire::entity::{Entity, Seat};
use cellmesh_wire::feed::{Address, Notice, Parting, Post, Resumption};
use cellmesh_wire::letter::{Letter, Stamp};
use cellmesh_wire::member::Member;
use cellmesh_wire::play::SUPERSEDED;
use cellmesh_wire::schema::Rules;
use cellmesh_wire::transfer::Onward;
use cellmesh_wire::visit::{Claim, Identity, Order};
use cellmesh_wire::{EntityId, GatewayId, SessionId, Tick};
use glam::DVec3;

use super::Zone;
use crate::holders::{self, Holders};
use crate::journal::Event;

/// What a cell keeps for players besides their seats. None of it need survive the cell.
#[derive(Debug)]
pub(crate) struct Visits {
    pub(super) holders: Holders,
    pub(super) chronicle: Chronicle,
    /// The gateways that have asked for that.
    pub(super) recalls: BTreeSet<GatewayId>,
    /// The master's orders for the next tick.
    pub(super) orders: Vec<Order>,
    pub(super) roll_call: Option<(u64, Tick, Vec<Identity>)>,
    /// Characters that have been put away, and have letters to send back.
    pub(super) unopened: BTreeSet<EntityId>,
}

impl Visits {
    pub fn new(rules: &Rules) -> Self {
        let (holders, recalls, orders, roll_call, unopened) = Default::default();
        Self { holders, chronicle: Chronicle::new(rules), recalls, orders, roll_call, unopened }
    }

    pub fn has_chores(&self) -> bool {
        self.roll_call.is_some() || !(self.orders.is_empty() && self.unopened.is_empty())
    }
}

impl Zone {
    /// Notes whom an entity that is new to this cell brings along.
    pub(super) fn note_holder(&mut self, entity: &Entity) {
        holders::keys(entity).for_each(|key| self.visits.holders.add(key, entity.id));
        if entity.is_put_away() && !entity.inbox.is_empty() {
            self.visits.unopened.insert(entity.id);
        }
    }

    /// Begins the grace of a player who has lost their connection.
    pub(super) fn begin_grace(&self, seat: &mut Seat) {
        seat.away_until.get_or_insert(self.tick + self.schema.rules.grace_ticks());
    }

    /// Does so if a seat's gateway has gone.
    pub(super) fn check_gateway(&self, seat: &mut Seat) {
        if self.has_lost(seat.gateway) {
            self.begin_grace(seat);
        }
    }

    /// Changes an entity's seat together with the rest of the zone, and books the turn that this may call for.
    pub(super) fn with_seat(&mut self, id: EntityId, change: impl FnOnce(&mut Self, &mut Seat)) {
        let Some(mut resident) = self.population.lend(id) else { return };
        if let Some(seat) = &mut resident.entity.seat {
            change(self, seat);
        }
        if resident.entity.unborn_until.is_none() {
            self.report_seat(&resident);
        }
        self.population.put_back(resident);
    }

    /// The players of a gateway that has gone are away.
    pub(super) fn drop_lost_gateways(&mut self) {
        let lost: Vec<_> = self.feeds.peers().filter(|&gateway| self.has_lost(gateway)).collect();
        self.feeds.unsubscribe_everywhere(|gateway| lost.contains(&gateway));
        let is_cut_off = |seat: &Seat| seat.away_until.is_none() && self.has_lost(seat.gateway);
        for id in self.population.select(|entity| entity.seat.as_deref().is_some_and(is_cut_off)) {
            self.with_seat(id, |zone, seat| zone.begin_grace(seat));
        }
    }

    /// Tells a seat's connection that it has the seat no longer.
    pub(super) fn unseat_connection(&mut self, from: EntityId, seat: &mut Seat, reason: &str) {
        self.post_to(seat, (from, None), self.own_stamp(), Notice::Unseated(reason.into()));
    }

    pub(super) fn receive_claim(&mut self, gateway: GatewayId, claim: Claim) {
        let Claim { identity, session, attempt, has_until } = claim;
        let is_due = |seat: &Seat| {
            let loses_nothing = has_until.is_none() || seat.backlog.lost_until <= has_until;
            seat.identity == identity && seat.attempt < attempt && !seat.left && loses_nothing
        };
        // One that is between two zones has nowhere to look from, and the gateway asks again.
        let born = |id: EntityId| self.entity(id).filter(|it| it.unborn_until.is_none());
        let holds_it = |&id: &EntityId| born(id).and_then(|it| it.seat.as_deref()).is_some_and(is_due);
        let Some(id) = self.visits.holders.of(identity.key()).find(holds_it) else { return };
        self.with_seat(id, |zone, seat| {
            zone.unseat_connection(id, seat, SUPERSEDED);
            (seat.session, seat.gateway, seat.attempt, seat.away_until) = (session, gateway, attempt, None);
            (seat.deeds_received, seat.notices_sent) = (0, 0);
            let resumption = Resumption {
                backlog: seat.backlog.clone(),
                inputs_received: seat.inputs_applied.wrapping_add(seat.inputs.len() as u32),
                messages_received: seat.messages_received,
            };
            zone.post_to(seat, (id, None), zone.own_stamp(), Notice::Resumed(Box::new(resumption)));
        });
    }

    /// Has a player look on from somewhere.
    pub(super) fn dismiss(&mut self, from: EntityId, mut seat: Seat, at: DVec3) {
        self.post_to(&mut seat, (from, None), self.own_stamp(), Notice::Spectate(at));
        self.part_with(seat, at, None);
    }

    /// Has a player go on in another zone.
    pub(super) fn send_onward(&mut self, mut seat: Seat, at: DVec3, onward: Onward) {
        let from = onward.seat.as_ref().map_or(EntityId(0), |seat| seat.0);
        self.post_to(&mut seat, (from, None), self.own_stamp(), Notice::Moved(onward.clone().into()));
        self.part_with(seat, at, Some(onward));
    }

    /// Tells every gateway what has become of a seat: its connection may be dead, and the next may come to any.
    pub(super) fn part_with(&mut self, seat: Seat, at: DVec3, onward: Option<Onward>) {
        let visit = seat.identity.visit;
        self.journal.note(self.tick, || Event::Seated(visit, None));
        // A seat from a checkpoint is nobody's.
        if self.schema.rules.grace_ms == 0 || visit == SessionId::default() {
            return;
        }
        let (outcome, backlog) = match (seat.left, seat.verdict) {
            (false, _) => (Ok(at), seat.backlog),
            (true, verdict) => {
                (Err(verdict.map_or("the visit has ended".into(), String::from)), Default::default())
            }
        };
        self.post_to_all(Post {
            // No entity's id has the top bit.
            from: EntityId(visit.0 | 1 << 63),
            stamp: self.own_stamp(),
            came_from: None,
            to: Address::Gateways,
            notice: Notice::Parted(Box::new(Parting { visit, outcome, onward, backlog })),
        });
    }

    /// The stamp of a post that the cell makes itself. No client sees one.
    pub(super) fn own_stamp(&self) -> Stamp {
        Stamp { tick: self.tick, index: 0 }
    }

    /// Notes a letter that is about to be filed with an entity of this cell.
    pub(super) fn note_letter(visits: &mut Visits, target: &Entity, letter: &Letter) {
        if let Some(identity) = holders::passenger(letter) {
            visits.holders.add(identity.key(), target.id);
        }
        if target.is_put_away() {
            visits.unopened.insert(target.id);
        }
    }

    /// The last thing in a tick, before its batches and feeds are sent.
    pub(super) fn close_visits(&mut self, member: &mut Member) {
        self.answer_roll_call(member);
        let Visits { holders, chronicle, recalls, .. } = &mut self.visits;
        holders.prune(|id| Some(&self.population.get(id)?.entity));
        chronicle.expire(self.tick);
        // Not before the roster has the gateway, or it would miss what is posted until then.
        for gateway in recalls.extract_if(.., |gateway| *gateway <= self.newest.1) {
            let mut posts = chronicle.after(Tick::LONG_AGO).cloned().peekable();
            if self.gateways.contains(&gateway) && posts.peek().is_some() {
                self.outbox.feed(gateway).posts.splice(..0, posts);
            }
        }
    }
}
