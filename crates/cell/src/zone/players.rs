//! Players, as a cell knows them: joins and deeds in from the gateways, reports out.

use cellmesh_wire::entity::{Entity, Seat};
use cellmesh_wire::feed::{Deed, Errand, Errands, Notice, SeatReport};
use cellmesh_wire::play::INPUT_WINDOW;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::visit::Login;
use cellmesh_wire::{EntityId, GatewayId, Moment, Tick, hash, pool};
use glam::DVec3;

use super::report::worsen;
use super::{Newborn, Zone};
use crate::journal::Event;
use crate::population::Resident;

/// A player who asks to come in.
#[derive(Clone, Debug)]
pub struct Join {
    /// Who, and through which gateway.
    pub login: Login,
    /// What the join hook's random numbers derive from.
    pub random_seed: u64,
}

/// The game's answer to a join.
#[derive(Clone, Debug)]
pub enum Admission {
    /// The player drives this entity, which is born K ticks later.
    Play(Newborn),
    /// The player looks on from here.
    Spectate(DVec3),
    /// The player is turned away, for this reason.
    Refuse(String),
}

impl Zone {
    pub(super) fn receive_errands(&mut self, gateway: GatewayId, errands: Errands) {
        if self.has_lost(gateway) {
            return;
        }
        for (chunk, since) in errands.subscriptions {
            match since {
                Some(since) => self.feeds.subscribe(chunk, gateway, since),
                None => self.feeds.unsubscribe(chunk, |peer| peer == gateway),
            }
        }
        self.visits.recalls.extend(errands.recalls.then_some(gateway));
        errands.joins.into_iter().for_each(|login| self.queue_join(Login { gateway, ..login }));
        errands.claims.into_iter().for_each(|claim| self.receive_claim(gateway, claim));
        self.population.fetch_seats(errands.deeds.iter().map(|errand| errand.entity));
        errands.deeds.into_iter().for_each(|errand| self.receive_deed(gateway, errand));
    }

    /// Whatever is not the very next deed, for an entity that is here, the gateway has sent or will send again.
    fn receive_deed(&mut self, gateway: GatewayId, Errand { entity: id, session, number, deed }: Errand) {
        let resident = self.population.get_mut(id).filter(|resident| resident.entity.pass().is_none());
        let seat = resident.and_then(|resident| resident.entity.seat.as_mut());
        let Some(seat) = seat.filter(|seat| {
            (seat.gateway, seat.session, seat.deeds_received) == (gateway, session, number)
                && !seat.left
                && seat.away_until.is_none()
        }) else {
            return;
        };
        if matches!(deed, Deed::Input(_)) && seat.inputs.len() >= INPUT_WINDOW as usize {
            return;
        }
        seat.deeds_received = number.saturating_add(1);
        match deed {
            Deed::Input(input) => seat.inputs.push_back(input),
            Deed::Message { number, is_low, message } => {
                seat.messages_received[usize::from(is_low)] = number.saturating_add(1);
                seat.messages.push(message);
            }
            Deed::Leave => seat.left = true,
            // The game cannot see these two, so they wake nobody.
            Deed::Noted(tick) => return seat.backlog.confirm(tick),
            Deed::Away => {
                return self.with_seat(id, |zone, seat| {
                    zone.unseat_connection(id, seat, "the connection has failed");
                    zone.begin_grace(seat);
                });
            }
        }
        self.population.wake(id, self.tick);
    }

    pub(super) fn queue_join(&mut self, login: Login) {
        let random_seed = hash::of_words(&[!self.seed, login.identity.visit.0, self.tick.0 as u64]);
        self.joins.push_back(Join { login, random_seed });
    }

    pub(super) fn new_seat(&self, Login { identity, gateway, .. }: &Login) -> Seat {
        let mut seat = Seat {
            session: identity.visit,
            gateway: *gateway,
            identity: identity.clone(),
            ..Seat::default()
        };
        self.check_gateway(&mut seat);
        seat
    }

    /// Tells a player who gets no seat.
    pub(super) fn answer_login(&mut self, login: &Login, notice: Notice) {
        self.post_to(&mut self.new_seat(login), (EntityId(0), None), self.own_stamp(), notice);
    }

    pub fn admit(&mut self, Join { login, .. }: &Join, admission: Admission) {
        match admission {
            Admission::Spectate(at) => self.answer_login(login, Notice::Spectate(at)),
            Admission::Refuse(reason) => self.answer_login(login, Notice::Refused(reason)),
            Admission::Play(newborn) => {
                let (visit, seat) = (login.identity.visit, Box::new(self.new_seat(login)));
                let id = hash::derive_id(self.seed, visit.0, self.tick, 0);
                self.journal.note(self.tick, || Event::Seated(visit, Some(id)));
                self.note_descent(id, None);
                self.conceive(id, newborn, (self.tick + self.far).max(self.start), Some(seat));
            }
        }
    }

    /// Puts a player's next input in force, if there is one. That of one who is away is blank, or they would run on.
    pub fn apply_input(&mut self, seat: &mut Seat) -> bool {
        if !seat.left && seat.away_until.is_some_and(|until| until <= self.tick) {
            (seat.left, seat.verdict) = (true, Some("the player was away for too long".into()));
        }
        let Some(input) = seat.inputs.pop_front() else {
            if seat.away_until.is_some() {
                seat.input.clear();
            }
            return false;
        };
        self.journal
            .note(self.tick, || Event::Input(seat.identity.visit, seat.inputs_applied, input.record.clone()));
        let cap = i64::from(self.schema.rules.rewind_ticks) * Moment::PER_TICK;
        seat.view_lag = Moment::end_of(self.tick - 1).0.saturating_sub(input.view.0).clamp(0, cap);
        (seat.input, seat.inputs_applied) = (input.record, seat.inputs_applied.wrapping_add(1));
        self.counters.inputs_applied += 1;
        worsen(
            &mut self.vitals.0.input_queue_ms,
            self.schema.rules.seconds_at(Tick(seat.inputs.len() as i64)),
        );
        true
    }

    pub fn unseat(&mut self, entity: &mut Entity) {
        if let Some(seat) = entity.seat.take() {
            self.dismiss(entity.id, *seat, entity.at);
        }
    }

    /// Gives an entity that has no player one who comes from another.
    pub fn seat(&mut self, resident: &mut Resident, mut seat: Seat) {
        let entity = &mut resident.entity;
        self.journal.note(self.tick, || Event::Seated(seat.identity.visit, Some(entity.id)));
        self.check_gateway(&mut seat);
        self.visits.holders.add(seat.identity.key(), entity.id);
        entity.seat =
            Some(Box::new(Seat { moves: seat.moves.saturating_add(1), input: Default::default(), ..seat }));
        self.name_character(entity);
        self.report_seat(resident);
    }

    pub fn report_seat(&mut self, resident: &Resident) {
        if let Some((gateway, report)) = seat_report(&self.schema, resident, &mut self.scratch) {
            self.outbox.feed(gateway).seats.push(report);
        }
    }

    pub(super) fn has_lost(&self, gateway: GatewayId) -> bool {
        gateway <= self.newest.1 && !self.gateways.contains(&gateway)
    }
}

fn seat_report(
    schema: &Schema,
    resident: &Resident,
    own_record: &mut Vec<u8>,
) -> Option<(GatewayId, SeatReport)> {
    let (entity, seat) =
        (&resident.entity, resident.entity.seat.as_ref().filter(|seat| seat.away_until.is_none())?);
    own_record.clear();
    schema.kind(entity.kind)?.write_own(entity.at, &entity.record, own_record);
    let report = SeatReport {
        session: seat.session,
        entity: entity.id,
        moves: seat.moves,
        epoch: entity.epoch,
        next_owner: resident.moving.map(|moving| moving.to),
        at: entity.at,
        deeds_received: seat.deeds_received,
        inputs_applied: seat.inputs_applied,
        inputs_waiting: seat.inputs.len() as u8,
        own_record: pool::copy(own_record),
    };
    Some((seat.gateway, report))
}
