//! From a client's hello to its place in the world, and out again by the master's word.

use cellmesh_wire::backlog::Backlog;
use cellmesh_wire::control::ToMaster;
use cellmesh_wire::feed::Parting;
use cellmesh_wire::hash::home_of;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::play::{MAX_UNARRIVED, Resume, SUPERSEDED, Visit};
use cellmesh_wire::visit::{Claim, Expulsion, Identity, Login};
use cellmesh_wire::{CellId, EntityId, SessionId, Tick};

use super::Zone;
use crate::gate::Gate;
use crate::session::{Ledger, Stage};
use crate::tickets::{Pass, Ticket};

/// How often a claim is repeated, as a seat may be between two cells, and how often a login.
const CLAIM_PERIOD_S: f64 = 0.2;
const LOGIN_PERIOD_S: f64 = 0.5;
/// A visit may have so many connections, and so many more for each second that it has lasted. Each comes with a burst
/// of messages, and costs every cell a claim.
const MAX_ATTEMPTS: (f64, f64) = (64.0, 2.0);
/// The frames for which a client that moves waits for its surroundings to be subscribed.
const APPROACH_FRAMES: i64 = 2;

#[derive(Debug)]
enum Aim {
    /// A guest goes straight to a cell: this one, once it has been asked.
    Join(Option<CellId>),
    /// The master finds out whether the player is somewhere already.
    Login,
    /// With the number of the attempt, and whether the client has another connection to stay on.
    Claim(u32, bool),
    /// A client that moves is served by its old gateway until this one can go on without a gap.
    Approach(Box<Approach>),
}

#[derive(Debug)]
struct Approach {
    attempt: u32,
    entity: Option<EntityId>,
    /// The channels of a client that has no entity.
    backlog: Backlog,
}

/// A session that waits for a seat.
#[derive(Debug)]
pub(super) struct Pursuit {
    session: SessionId,
    aim: Aim,
    next: Tick,
}

impl Zone {
    fn pursue(&mut self, session: SessionId, aim: Aim) {
        self.pursuits.push(Pursuit { session, aim, next: Tick::LONG_AGO });
    }

    pub(super) fn begin_visit(
        &mut self,
        gate: Gate<'_>,
        id: SessionId,
        visit: Visit,
        token: Option<&str>,
    ) -> Result<(), String> {
        let zone = if let Visit::WatchIn(zone, _) = &visit { zone } else { &Default::default() };
        if *zone != self.seal.zone {
            return Err("the hello is for another zone".into());
        }
        gate.admit(&visit, token).map(|player| self.let_in(id, visit, player))
    }

    fn let_in(&mut self, id: SessionId, visit: Visit, player: Option<Box<str>>) {
        let Some(session) = self.sessions.get(id) else { return };
        let aim = if player.is_some() { Aim::Login } else { Aim::Join(None) };
        session.identity = Identity { visit: id, began: self.next_errands, player };
        session.ledger = Ledger::new(self.horizon, 0);
        session.introduce(&self.editions.get(session.edition).schema, Stage::Joining);
        match visit {
            Visit::Play(name) => {
                session.name = Some(name);
                self.pursue(id, aim);
            }
            Visit::Watch(at) | Visit::WatchIn(_, at) => {
                (session.eye, session.is_spectator) = (at, true);
                session.enter(Stage::Looking);
            }
        }
    }

    /// The ticket stands for the token, which may have expired since.
    pub(super) fn resume_visit(
        &mut self,
        id: SessionId,
        resume: Resume,
        is_move: bool,
    ) -> Result<(), String> {
        let opened = match is_move {
            true => self.seal.open(&resume.ticket).map(|it: Pass| (it.ticket, Some((it.eye, it.entity)))),
            false => self.seal.open(&resume.ticket).map(|ticket| (ticket, None)),
        };
        let (Ticket { identity, name, since, lookout, login_until, .. }, bearings) =
            opened.ok_or("the ticket is not of this world, which may have been restarted: join again")?;
        match login_until {
            Some(until) if until < self.next_errands => {
                return Err("the player took too long to log in".into());
            }
            Some(_) => {
                self.let_in(id, Visit::Play(name.unwrap_or_default()), identity.player);
                return Ok(());
            }
            None => {}
        }
        let (visit, lasted_s) =
            (identity.visit, self.rules.seconds_at(Tick(self.next_errands - identity.began)));
        let kick = self.expulsions.kick(&identity, name.as_deref());
        if let Some(reason) = kick.or_else(|| self.expulsions.replacement(&identity, name.as_deref())) {
            return Err(reason);
        } else if lookout.as_ref().is_some_and(|lookout| lookout.expires < self.next_errands) {
            return Err("the player was away for too long".into());
        } else if f64::from(resume.attempt) > MAX_ATTEMPTS.0 + MAX_ATTEMPTS.1 * lasted_s {
            return Err("the client has resumed too often".into());
        }
        let former = self.resumed.insert(visit, id).unwrap_or(visit);
        // One with a seat is ended by the cell that grants the claim.
        if let Some(former) = self.sessions.get(former).filter(|former| former.stage == Stage::Looking) {
            former.verdict.get_or_insert_with(|| SUPERSEDED.into());
        }
        let Some(session) = self.sessions.get(id) else { return Ok(()) };
        (session.identity, session.is_spectator, session.name) = (identity, name.is_none(), name);
        session.ledger = Ledger::new(resume.mark.map_or(since, |mark| mark.max(since)), resume.arrived);
        (session.ledger.messages_excused, session.may_resume) = (MAX_UNARRIVED, true);
        let schema = &self.editions.get(session.edition).schema;
        session.introduce(schema, Stage::Resuming);
        if let Some((eye, entity)) = bearings {
            session.eye = eye;
            session.expect_arrival();
            let backlog = Backlog::of_channels(lookout.map(|lookout| lookout.channels).unwrap_or_default());
            let aim = Aim::Approach(Approach { attempt: resume.attempt, entity, backlog }.into());
            let next = self.next_errands + APPROACH_FRAMES * i64::from(self.rules.update_every);
            self.pursuits.push(Pursuit { session: id, aim, next });
            return Ok(());
        }
        match lookout.filter(|_| self.chronicle.parting(visit).is_none()) {
            Some(lookout) => {
                session.eye = lookout.at;
                let backlog = Backlog::of_channels(lookout.channels);
                session.catch_up((schema, &self.chronicle), &mut self.members, Stage::Looking, &backlog);
            }
            None => self.pursue(id, Aim::Claim(resume.attempt, false)),
        }
        Ok(())
    }

    /// Asks for the seats of all who wait for one.
    pub(super) fn ask_for_seats(&mut self, tick: Tick, member: &mut Member) {
        let mut pursuits = std::mem::take(&mut self.pursuits);
        pursuits.retain_mut(|pursuit| self.ask_for_seat(tick, pursuit, member));
        self.pursuits = pursuits;
    }

    /// Returns whether the session still waits.
    fn ask_for_seat(
        &mut self,
        tick: Tick,
        Pursuit { session: id, aim, next }: &mut Pursuit,
        member: &mut Member,
    ) -> bool {
        let Some(session) = self.sessions.get(*id) else { return false };
        if session.link.is_none() || session.verdict.is_some() || session.is_in_world() {
            return false;
        }
        let identity = &session.identity;
        let login = || Login {
            identity: identity.clone(),
            gateway: self.me,
            name: session.name.clone().unwrap_or_default(),
        };
        let claim = |attempt, is_move: bool| Claim {
            identity: identity.clone(),
            session: *id,
            attempt,
            has_until: is_move.then_some(session.ledger.since),
        };
        if let Aim::Approach(_) = aim {
            self.feeds.expect_at(tick, session.eye);
        }
        match (&*aim, self.chronicle.parting(identity.visit)) {
            // It is told what it has missed here, and then where to go on.
            (
                Aim::Claim(..) | Aim::Approach(_),
                Some(Parting { onward: Some(onward), outcome, backlog, .. }),
            ) => {
                let stage = onward.seat.as_ref().map_or(Stage::Looking, |seat| Stage::Seated(seat.0));
                session.eye = *outcome.as_ref().unwrap_or(&session.eye);
                session.catch_up(
                    (&self.editions.newest().schema, &self.chronicle),
                    &mut self.members,
                    stage,
                    backlog,
                );
                session.lead_onward(onward.clone());
            }
            (Aim::Claim(..) | Aim::Approach(_), Some(parting)) => match &parting.outcome {
                Ok(at) => {
                    session.eye = *at;
                    let schema = &self.editions.newest().schema;
                    session.catch_up(
                        (schema, &self.chronicle),
                        &mut self.members,
                        Stage::Looking,
                        &parting.backlog,
                    );
                }
                Err(reason) => session.verdict = Some(reason.clone()),
            },
            _ if tick < *next => {}
            (Aim::Approach(_), None) if !session.is_ready_to_stream() => {}
            (Aim::Approach(_), None) if self.chronicle.lost_until() > Some(session.ledger.since) => {
                session.verdict = Some("this gateway lacks messages that the player may".into())
            }
            (Aim::Approach(approach), None) => match approach.entity {
                Some(entity) => {
                    *next = tick
                        + self.rules.ticks_in(CLAIM_PERIOD_S).max(2 * i64::from(self.rules.update_every));
                    for cell in self.feeds.owners_of(entity).unwrap_or_else(|| self.cells.clone()) {
                        self.errands.entry(cell).or_default().claims.push(claim(approach.attempt, true));
                    }
                    *aim = Aim::Claim(approach.attempt, true);
                }
                None => {
                    let known = (&self.editions.newest().schema, &self.chronicle);
                    session.catch_up(known, &mut self.members, Stage::Looking, &approach.backlog);
                }
            },
            // The report that comes before the grant says that the seat has been found.
            (Aim::Claim(_, true), None) if session.deeds.entity().is_some() => {}
            (&Aim::Claim(attempt, is_move), None) => {
                *next = tick + self.rules.ticks_in(CLAIM_PERIOD_S);
                for &cell in &self.cells {
                    self.errands.entry(cell).or_default().claims.push(claim(attempt, is_move));
                }
            }
            (Aim::Join(None), _) => {
                let cell = home_of(id.0, &self.open_cells);
                cell.into_iter().for_each(|cell| self.errands.entry(cell).or_default().joins.push(login()));
                *aim = Aim::Join(cell);
            }
            (Aim::Join(Some(cell)), _) if self.cells.contains(cell) => {}
            // A cell that has gone may have run the join hook first, and its heir then has the entity.
            (Aim::Join(Some(_)) | Aim::Login, _) => {
                *next = tick + self.rules.ticks_in(LOGIN_PERIOD_S);
                if member.has_master() {
                    member.send(Peer::Master, &ToMaster::Login(login()));
                }
            }
        }
        true
    }

    pub fn expel(&mut self, expulsions: Vec<Expulsion>) {
        let has_kicks = expulsions.iter().any(|expulsion| expulsion.kick.is_some());
        expulsions.into_iter().for_each(|expulsion| self.expulsions.add(self.next_errands, expulsion));
        self.sessions.for_each(|session| {
            let (identity, name) = (&session.identity, session.name.as_deref());
            let kick = has_kicks.then(|| self.expulsions.kick(identity, name)).flatten();
            // One that is seated would leave, and take with it the entity that the later login is to have.
            let replacement =
                || (session.stage == Stage::Looking).then(|| self.expulsions.replacement(identity, name))?;
            if let Some(reason) = kick.or_else(replacement) {
                session.verdict.get_or_insert(reason);
            }
        });
    }
}
