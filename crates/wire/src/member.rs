//! What cells and gateways both do to belong to a mesh: greet the master, follow its clock and roster, keep links.

use std::collections::VecDeque;
use std::time::Duration;

use serde::Serialize;

use crate::checkpoint::Checkpoint;
use crate::clock::Clock;
use crate::control::{Catchment, FromMaster, Rejoin, Role, ToMaster};
use crate::map::Mast;
use crate::node::{Action, Peer};
use crate::roster::Backing;
use crate::roster::Roster;
use crate::{Tick, Time, Timetable, decode, encode};

/// A master that could be replaced is left after so many pings without a word, which is 3 s. Pings are counted, and not
/// time, so that a node that has itself stood still blames nobody.
const MAX_UNANSWERED: i32 = 16;
/// A master that has just started answers none until it has heard from all nodes.
const UNANSWERED_ON_REJOINING: i32 = 16;

/// What the master said that the role must act on.
#[derive(Debug)]
pub enum Word {
    /// The roster has changed; this was the one before.
    Roster(Box<Roster>),
    /// The masts have moved.
    Masts(Vec<Mast>),
    /// A dump is wanted at this tick.
    Dump(Tick),
    /// The cell may stop.
    Release,
    /// The inspector is open.
    Inspect(crate::inspect::Focus),
    /// The cell will not be drained, for this reason.
    NoDrain(String),
    /// The cell's changes are wanted for this checkpoint, or no longer.
    Save(Option<u64>),
    /// The world goes on from a checkpoint, of which this is a part.
    Restore(Box<Checkpoint>),
    /// About players.
    Order(crate::visit::Order),
    /// About a service's desk.
    Desk(crate::service::DeskOrder),
    /// The cell's process is to start another, for this zone.
    Recruit(crate::zones::ZoneId),
    /// A frame for the gateway's membership of another zone.
    InZone(crate::zones::ZoneId, bytes::Bytes),
}

/// One node's membership.
#[derive(Debug)]
pub struct Member {
    me: Option<Peer>,
    role: Role,
    roster: Roster,
    masts: Vec<Mast>,
    regions: Option<Vec<Catchment>>,
    holds: Vec<Backing>,
    clock: Clock,
    timetable: Option<Timetable>,
    strained_until: Option<Time>,
    next_ping: Option<Time>,
    last_heard: Time,
    unanswered: i32,
    refusal: Option<String>,
    dismissal: Option<String>,
    actions: VecDeque<Action>,
}

impl Member {
    /// Starts by asking the master to be admitted.
    pub fn new(now: Time, role: Role, mesh_address: String) -> Self {
        let mut member = Self {
            me: None,
            role: role.clone(),
            masts: Vec::new(),
            regions: None,
            holds: Vec::new(),
            dismissal: None,
            roster: Roster::default(),
            clock: Clock::default(),
            timetable: None,
            strained_until: None,
            next_ping: Some(now),
            last_heard: now,
            unanswered: 0,
            refusal: None,
            actions: VecDeque::new(),
        };
        member.send(Peer::Master, &ToMaster::Hello(role, mesh_address));
        member
    }

    /// Takes a frame from the master.
    pub fn handle_frame(&mut self, now: Time, frame: &[u8]) -> Option<Word> {
        let mut word = None;
        (self.last_heard, self.unanswered) = (now, 0);
        match decode(frame, "message from the master") {
            Ok(FromMaster::Welcome(me)) if self.me.is_none() => {
                self.me = Some(me);
                self.actions.push_back(Action::Named(me));
            }
            Ok(FromMaster::Welcome(_)) => {}
            Ok(FromMaster::Refused(reason)) => self.refusal = Some(reason),
            Ok(FromMaster::Dismissed(reason)) => self.dismissal = Some(reason),
            Ok(FromMaster::Who) => self.rejoin(now),
            Ok(FromMaster::Save(number)) => word = Some(Word::Save(number)),
            Ok(FromMaster::Restore(part)) => word = Some(Word::Restore(part)),
            Ok(FromMaster::Pong(sent, master)) => self.clock.record(sent, master, now),
            Ok(FromMaster::Roster(roster)) => match roster.world.as_ref().map(|world| world.schema.check()) {
                Some(Err(error)) => self.refusal = Some(format!("its schema is unsound: {error}")),
                _ => word = Some(Word::Roster(Box::new(self.replace_roster(*roster)))),
            },
            Ok(FromMaster::Masts(masts)) => {
                self.masts.clone_from(&masts);
                word = Some(Word::Masts(masts));
            }
            Ok(FromMaster::Regions(regions)) => self.regions = Some(regions),
            Ok(FromMaster::Dump(tick)) => word = Some(Word::Dump(tick)),
            Ok(FromMaster::Inspect(focus)) => word = Some(Word::Inspect(focus)),
            Ok(FromMaster::Order(order)) => word = Some(Word::Order(order)),
            Ok(FromMaster::Desk(order)) => word = Some(Word::Desk(order)),
            Ok(FromMaster::Recruit(zone)) => word = Some(Word::Recruit(zone)),
            Ok(FromMaster::InZone(zone, frame)) => word = Some(Word::InZone(zone, frame)),
            Ok(FromMaster::Release) => word = Some(Word::Release),
            Ok(FromMaster::NoDrain(reason)) => word = Some(Word::NoDrain(reason)),
            Ok(FromMaster::Tempo(tempo)) => {
                self.roster.world.iter_mut().for_each(|world| world.tempo = tempo)
            }
            Err(error) => self.refusal = Some(error.to_string()),
        }
        self.follow_tempo(now);
        word
    }

    fn follow_tempo(&mut self, now: Time) {
        let world = self.roster.world.as_ref();
        let tempo = world.zip(self.clock.lead());
        let tempo = tempo.map(|(world, lead)| world.tempo.shifted(lead.saturating_neg()).at(now));
        self.strained_until = tempo.and_then(|tempo| tempo.strained_until);
        self.timetable =
            tempo.zip(world).map(|(tempo, world)| Timetable::new(tempo, world.schema.rules.tick_rate));
    }

    fn replace_roster(&mut self, roster: Roster) -> Roster {
        let (before, after) = (self.peers(&self.roster), self.peers(&roster));
        for &(peer, _) in before.iter().filter(|known| !after.contains(known)) {
            self.actions.push_back(Action::Close(peer));
        }
        for &(peer, address) in after.iter().filter(|listed| !before.contains(listed)) {
            self.actions.push_back(Action::Open(peer, address.to_owned()));
        }
        std::mem::replace(&mut self.roster, roster)
    }

    /// Gateways have nothing to say to each other.
    fn peers<'a>(&self, roster: &'a Roster) -> Vec<(Peer, &'a str)> {
        let cells = roster.cells.iter().map(|(id, address)| (Peer::Cell(*id), &**address));
        let gateways = roster.gateways.iter().map(|(id, address)| (Peer::Gateway(*id), &**address));
        let gateways = gateways.filter(|_| matches!(self.me, Some(Peer::Cell(_))));
        cells.chain(gateways).filter(|&(peer, _)| Some(peer) != self.me).collect()
    }

    /// The master is gone. A running world goes on by the clock as last known, and soon at full speed, while the node
    /// knocks for another.
    pub fn handle_master_lost(&mut self) {
        self.next_ping = None;
        self.actions.retain(|action| !matches!(action, Action::Send(Peer::Master, _)));
        if self.timetable.is_none() {
            self.dismissal
                .get_or_insert_with(|| "the master closed the link before there was a world".into());
        } else if self.refusal.is_none() && self.dismissal.is_none() {
            self.actions.push_back(Action::Open(Peer::Master, String::new()));
            self.actions.push_back(Action::Send(Peer::Master, encode(&ToMaster::Knock)));
        }
    }

    fn rejoin(&mut self, now: Time) {
        let (Some(me), Some(lead)) = (self.me, self.clock.lead()) else { return };
        (self.next_ping, self.unanswered) = (Some(now + self.clock.ping_period()), -UNANSWERED_ON_REJOINING);
        let rejoin = Rejoin {
            me,
            role: self.role.clone(),
            roster: self.roster.clone(),
            masts: self.masts.clone(),
            time: now.shifted(lead),
            holds: self.holds.clone(),
        };
        self.send(Peer::Master, &ToMaster::Rejoin(Box::new(rejoin)));
    }

    /// Whether the link to the master stands.
    pub fn has_master(&self) -> bool {
        self.next_ping.is_some()
    }

    /// Whether the master has lately answered, so that it would have a dead cell taken over.
    pub fn hears_master(&self, now: Time) -> bool {
        self.has_master() && now - self.last_heard < Duration::from_secs(2)
    }

    /// Pings if it is time, and returns to full speed if the master has not renewed a slower one.
    pub fn handle_timeout(&mut self, now: Time) {
        if self.strained_until.is_some_and(|until| until <= now) {
            self.follow_tempo(now);
        }
        if self.next_ping.is_some_and(|due| due <= now) {
            self.next_ping = Some(now + self.clock.ping_period());
            self.unanswered = self.unanswered.saturating_add(1);
            self.send(Peer::Master, &ToMaster::Ping(now));
        }
    }

    /// Whether the link to the master should be taken for lost, so that one that stands by can be tried.
    pub fn gives_up_on_master(&self) -> bool {
        self.has_master() && self.roster.term > 0 && self.unanswered > MAX_UNANSWERED
    }

    /// When either is next due.
    pub fn poll_timeout(&self) -> Option<Time> {
        self.next_ping.into_iter().chain(self.strained_until).min()
    }

    /// Queues a message.
    pub fn send(&mut self, to: Peer, message: &impl Serialize) {
        if to != Peer::Master || self.has_master() {
            self.actions.push_back(Action::Send(to, encode(message)));
        }
    }

    /// Takes back all that `sends` queues, so that it can be held until [`Self::release`].
    pub fn withhold(&mut self, sends: impl FnOnce(&mut Self)) -> VecDeque<Action> {
        let before = self.actions.len();
        sends(self);
        self.actions.split_off(before)
    }

    /// Queues what was held.
    pub fn release(&mut self, held: VecDeque<Action>) {
        let has_master = self.has_master();
        self.actions.extend(
            held.into_iter().filter(|each| has_master || !matches!(each, Action::Send(Peer::Master, _))),
        );
    }

    /// Tells the master of which cells this one holds a whole copy, if that has changed.
    pub fn set_holds(&mut self, holds: Vec<Backing>) {
        if holds != self.holds {
            self.holds.clone_from(&holds);
            self.send(Peer::Master, &ToMaster::Holds(holds));
        }
    }

    /// The next thing for the driver to do.
    pub fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// The name that the master gave.
    pub fn me(&self) -> Option<Peer> {
        self.me
    }

    /// What the node is.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// The latest roster.
    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    /// The gateways' regions, if the master has named them since the last call.
    pub fn take_regions(&mut self) -> Option<Vec<Catchment>> {
        self.regions.take()
    }

    /// When ticks start on this node's clock, once there is a world and the master has told the time.
    pub fn timetable(&self) -> Option<Timetable> {
        self.timetable
    }

    /// Whether some node of the zone is near its capacity, so that what can wait should.
    pub fn is_strained(&self) -> bool {
        self.strained_until.is_some()
    }

    /// Why this membership is over, if it is. The node may join again as a new one, with nothing.
    pub fn dismissal(&self) -> Option<&str> {
        self.dismissal.as_deref().filter(|_| self.refusal.is_none())
    }

    /// Why the master will not have this node.
    pub fn refusal(&self) -> Option<&str> {
        self.refusal.as_deref()
    }
}
