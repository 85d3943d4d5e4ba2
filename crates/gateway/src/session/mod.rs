//! One connection of a client: what it may say. A function that fails gives the reason to disconnect.

mod ledger;
mod moves;
mod told;

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use cellmesh_wire::cache::prefetch_at;
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::{Input, PlayerMessage};
use cellmesh_wire::feed::{ChannelId, Deed, Post, SeatReport};
use cellmesh_wire::play::{FULL_SPEED, FromClient, Greeting, INPUT_WINDOW, Uplink};
use cellmesh_wire::schema::{Priority, Schema};
use cellmesh_wire::transfer::Onward;
use cellmesh_wire::visit::Identity;
use cellmesh_wire::{CellId, EntityId, PROTOCOL_VERSION, SessionId, Tick, Time, decode, record};
use glam::DVec3;

pub(crate) use self::ledger::Ledger;
use self::moves::Moves;
pub(crate) use self::told::{Members, Told};
use crate::allowance::{Allowance, Rate};
use crate::deeds::Deeds;
use crate::editions::EditionNumber;
use crate::gateway::ClientLink;
use crate::outbox::Outbox;
use crate::stream::Viewer;

/// How long a session outlives its connection while its entity is told.
const PARTING_PATIENCE: Duration = Duration::from_secs(30);
/// The most deeds that may wait for the entity to take them.
const MAX_BACKLOG: usize = 1024;
/// A client's messages of low priority are passed on at so many a tick, and in an overloaded zone at one in so many
/// ticks. No more than a burst of them is held back.
const LOW_PER_TICK: usize = 4;
const DEFERRED_PERIOD: u64 = 8;
const MAX_DEFERRED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    /// Connected, and yet to say hello.
    Silent,
    /// With the join hook, or waiting to be born.
    Joining,
    /// Its visit had another connection, and it waits to be given the seat.
    Resuming,
    Seated(EntityId),
    /// Without an entity: it never wanted one, was given none, or has lost it.
    Looking,
}

/// How a connection ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Farewell {
    /// The client may resume.
    ForNow,
    ForGood,
}

/// What a client has said that is not for its session alone to act on.
#[derive(Debug)]
pub(crate) enum Call {
    Hello(Greeting),
    Knock,
}

/// What a tick touches comes first, down to the start of the viewer.
#[derive(Debug)]
#[repr(C, align(64))]
pub(crate) struct Session {
    /// None once the client has gone.
    pub link: Option<ClientLink>,
    pub id: SessionId,
    pub stage: Stage,
    pub edition: EditionNumber,
    pub is_spectator: bool,
    pub eye: DVec3,
    /// The chunk round which it has subscribed.
    pub chunk: Chunk,
    datagrams: Allowance,
    pub deeds: Deeds,
    /// Its messages of low priority that have yet to be passed on, with their numbers.
    deferred: VecDeque<(u64, PlayerMessage)>,
    pub viewer: Viewer,
    /// When it connected, or disconnected.
    since: Time,
    pub outbox: Outbox,
    pub ledger: Ledger,
    has_overflowed: bool,
    /// Whether its client may have a ticket.
    pub may_resume: bool,
    pub has_pinged: bool,
    /// Whether the schema and its seat have been sent, without which it cannot read an update.
    is_introduced: bool,
    /// The zone's pace as it was last told.
    stretch: u16,
    pub channels: Vec<ChannelId>,
    /// Why the game has ended the visit.
    pub verdict: Option<String>,
    /// When it ends even if messages still wait.
    last_words_until: Option<Time>,
    notices_taken: u64,
    early_notices: BTreeMap<u64, Post>,
    messages: Allowance,
    pings: Allowance,
    pub identity: Identity,
    pub name: Option<String>,
    /// As last asked of the transport.
    pub round_trip: Duration,
    moves: Moves,
    /// Where the client goes on, once it has been sent what waits for it here.
    pub onward: Option<Box<Onward>>,
    /// Whether it has come from another zone. What it says before its hello was meant for that.
    pub has_crossed: bool,
}

impl Session {
    pub fn new(
        now: Time,
        (id, link): (SessionId, ClientLink),
        (edition, schema): (EditionNumber, &Schema),
    ) -> Self {
        Self {
            link: Some(link),
            id,
            chunk: Chunk::WORLDWIDE,
            edition,
            stage: Stage::Silent,
            is_spectator: false,
            since: now,
            eye: DVec3::ZERO,
            datagrams: Allowance::FULL,
            deeds: Deeds::default(),
            viewer: Viewer::new(schema),
            deferred: VecDeque::new(),
            outbox: Outbox::default(),
            ledger: Ledger::new(Tick::LONG_AGO, 0),
            has_overflowed: false,
            may_resume: false,
            has_pinged: false,
            name: None,
            round_trip: Duration::ZERO,
            is_introduced: false,
            stretch: FULL_SPEED,
            channels: Vec::new(),
            verdict: None,
            last_words_until: None,
            notices_taken: 0,
            early_notices: BTreeMap::new(),
            messages: Allowance::FULL,
            pings: Allowance::FULL,
            identity: Identity::default(),
            moves: Moves::default(),
            onward: None,
            has_crossed: false,
        }
    }

    /// Begins to fetch what a tick touches.
    #[inline]
    pub fn prefetch_front(place: &Option<Self>) {
        prefetch_at(place, std::mem::offset_of!(Self, viewer) + 48);
    }

    pub fn is_in_world(&self) -> bool {
        self.link.is_some() && matches!(self.stage, Stage::Seated(_) | Stage::Looking)
    }

    pub fn is_streamed(&self) -> bool {
        self.is_introduced && self.is_in_world()
    }

    pub fn avatar(&self) -> Option<EntityId> {
        if let Stage::Seated(id) = self.stage { Some(id) } else { None }
    }

    pub fn handle_message(
        &mut self,
        now: Time,
        schema: &Schema,
        message: &[u8],
    ) -> Result<Option<Call>, String> {
        let answers = |was_asked: bool| {
            was_asked.then_some(None).ok_or_else(|| "it answered what was not asked".into())
        };
        match (self.stage, decode(message, "message").map_err(|error| error.to_string())?) {
            (Stage::Silent, FromClient::Hello(PROTOCOL_VERSION, greeting)) => {
                Ok(Some(Call::Hello(decode(&greeting, "hello").map_err(|error| error.to_string())?)))
            }
            (Stage::Silent, FromClient::Hello(version, _)) => {
                Err(format!("the client speaks protocol {version} and the server {PROTOCOL_VERSION}"))
            }
            (Stage::Silent, _) if self.has_crossed => Ok(None),
            (Stage::Silent, _) | (_, FromClient::Hello(..)) => {
                Err("a hello must come first, and once".into())
            }
            (_, FromClient::Ping) => {
                self.has_pinged = true;
                self.pings.spend(now, Rate::PINGS).map(|()| None)
            }
            (_, FromClient::Knock) => self.pings.spend(now, Rate::PINGS).map(|()| Some(Call::Knock)),
            (_, FromClient::Took) => answers(self.viewer.handle_took()),
            (_, FromClient::Noted) => answers(self.handle_noted()),
            (_, FromClient::Leave) => Err("the client has left".into()),
            (Stage::Resuming, FromClient::Message(_)) => {
                Err("a client that resumes must wait to be seated".into())
            }
            (_, FromClient::Message(message)) => {
                self.handle_player_message(now, schema, message).map(|()| None)
            }
        }
    }

    fn handle_player_message(
        &mut self,
        now: Time,
        schema: &Schema,
        message: PlayerMessage,
    ) -> Result<(), String> {
        match self.ledger.messages_excused.checked_sub(1) {
            Some(left) => self.ledger.messages_excused = left,
            None => self.messages.spend(now, Rate::MESSAGES)?,
        }
        let ty = schema.message(message.tag).filter(|ty| ty.from_players);
        let ty = ty.ok_or("players may not send that type of message")?;
        let record =
            record::vetted(&message.record, &ty.fields).map_err(|error| format!("`{}`: {error}", ty.name))?;
        if self.deeds.backlog() + self.deferred.len() >= MAX_BACKLOG {
            return Err(format!("the entity is more than {MAX_BACKLOG} messages behind"));
        }
        let (message, is_low) = (PlayerMessage { record, ..message }, ty.priority == Priority::Low);
        let number = self.ledger.messages_taken;
        self.ledger.messages_taken = number.saturating_add(1);
        match (self.stage, is_low) {
            (Stage::Looking, _) => {}
            _ if number < self.ledger.messages_had[usize::from(is_low)] => {}
            (_, true) => self.deferred.push_back((number, message)),
            (_, false) => self.deeds.push(Deed::Message { number, is_low, message }),
        }
        Ok(())
    }

    /// Passes on this tick's share of the messages of low priority. `turn` differs between clients and ticks.
    pub fn release_deferred(&mut self, defers: bool, turn: u64) {
        if !self.deferred.is_empty() {
            let share = if defers { turn.is_multiple_of(DEFERRED_PERIOD).into() } else { LOW_PER_TICK };
            let count = share.max(self.deferred.len().saturating_sub(MAX_DEFERRED)).min(self.deferred.len());
            self.pass_on_deferred(count);
        }
    }

    fn pass_on_deferred(&mut self, count: usize) {
        for (number, message) in self.deferred.drain(..count) {
            self.deeds.push(Deed::Message { number, is_low: true, message });
        }
    }

    pub fn handle_datagram(&mut self, now: Time, schema: &Schema, datagram: &[u8]) -> Result<(), String> {
        self.datagrams.spend(now, Rate::of_datagrams(&schema.rules))?;
        let uplink = Uplink::read(datagram).map_err(|error| error.to_string())?;
        self.viewer.acknowledge(now, uplink);
        let is_for_now =
            self.avatar().is_some() || self.stage == Stage::Resuming && !self.hold_datagram(datagram);
        if is_for_now { self.take_inputs(schema, uplink) } else { Ok(()) }
    }

    #[inline]
    fn take_inputs(&mut self, schema: &Schema, uplink: Uplink<'_>) -> Result<(), String> {
        let Some(ty) = schema.input.and_then(|tag| schema.message(tag)) else { return Ok(()) };
        let inputs = &mut self.viewer.inputs;
        for input in uplink.inputs().skip(inputs.received.wrapping_sub(uplink.inputs_before) as usize) {
            if inputs.received.wrapping_sub(inputs.applied) >= INPUT_WINDOW {
                break;
            }
            let input = input
                .and_then(|(input, view)| Ok(Input { record: record::vetted(input, &ty.fields)?, view }));
            self.deeds.push(Deed::Input(input.map_err(|error| format!("`{}`: {error}", ty.name))?));
            inputs.received = inputs.received.wrapping_add(1);
        }
        Ok(())
    }

    /// A handover brings reports between the update ticks. Those do not move the eye, or what the client is sent
    /// would depend on the number of cells.
    pub fn handle_report(&mut self, from: CellId, report: &SeatReport, is_update_tick: bool) {
        if self.stage == Stage::Joining {
            self.eye = report.at;
            self.enter(Stage::Seated(report.entity));
        }
        // A claim's report comes before the notice that grants it.
        let is_resuming = self.stage == Stage::Resuming;
        if (self.avatar().is_some() || is_resuming) && self.deeds.handle_report(from, report) {
            if self.avatar().is_some_and(|id| id != report.entity) {
                self.enter(Stage::Seated(report.entity));
            }
            self.eye = if is_update_tick || is_resuming { report.at } else { self.eye };
            self.viewer.inputs.applied = report.inputs_applied;
            self.viewer.inputs.waiting = report.inputs_waiting;
            self.viewer.set_own_record(&report.own_record);
        }
    }

    /// The client has gone. The session stays until its entity, which may be yet to be born, has been told.
    pub fn part(&mut self, now: Time, schema: &Schema, farewell: Farewell) {
        (self.link, self.since, self.viewer, self.outbox) =
            (None, now, Viewer::new(schema), Outbox::default());
        self.pass_on_deferred(self.deferred.len());
        let may_resume = self.may_resume && self.verdict.is_none() && farewell == Farewell::ForNow;
        self.deeds.push(if may_resume { Deed::Away } else { Deed::Leave });
    }

    pub fn is_over(&self, now: Time) -> bool {
        let is_told = matches!(self.stage, Stage::Silent | Stage::Looking);
        self.link.is_none() && (is_told || now - self.since > PARTING_PATIENCE)
    }
}
