//! One client's visit: what it may say, and what it is told. A function that fails gives the reason to disconnect.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::feed::{Deed, Notice, SeatReport};
use cellmesh_wire::play::{FromClient, INPUT_WINDOW, MAX_PLAYER_NAME_BYTES, ToClient, Uplink, Visit};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, EntityId, PROTOCOL_VERSION, Time, decode, encode, record};
use glam::DVec3;

use crate::deeds::Deeds;
use crate::editions::EditionNumber;
use crate::gateway::ClientLink;
use crate::stream::Viewer;

/// How long a client may take to say hello, and the game to seat it.
const SEATING_PATIENCE: Duration = Duration::from_secs(10);
/// How long a session outlives its connection while its entity is told.
const PARTING_PATIENCE: Duration = Duration::from_secs(30);
/// How long a visit that the game has ended goes on for the sake of its last messages.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// The messages that a client may send each second, and at once.
const MESSAGES_PER_S: f64 = 120.0;
const MESSAGE_BURST: f64 = 256.0;
/// The most deeds that may wait for the entity to take them.
const MAX_BACKLOG: usize = 1024;
/// The most notices that may wait for an earlier one, or for the client's turn.
const MAX_NOTICES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    /// Connected, and yet to say hello.
    Silent,
    /// With the join hook, or waiting to be born.
    Joining,
    Seated(EntityId),
    /// Without an entity: it never wanted one, was given none, or has lost it.
    Looking,
}

#[derive(Debug)]
pub(crate) struct Session {
    /// None once the client has gone.
    pub link: Option<ClientLink>,
    pub edition: EditionNumber,
    pub stage: Stage,
    pub is_spectator: bool,
    /// When it connected, or disconnected.
    since: Time,
    pub eye: DVec3,
    pub deeds: Deeds,
    pub viewer: Viewer,
    /// Reliable messages for its next turns.
    pub outbox: VecDeque<Bytes>,
    /// Why the game has ended the visit.
    pub verdict: Option<String>,
    /// When it ends even if messages still wait.
    last_words_until: Option<Time>,
    notices_taken: u64,
    early_notices: BTreeMap<u64, Notice>,
    message_allowance: (f64, Time),
}

impl Session {
    pub fn new(now: Time, link: ClientLink, edition: EditionNumber) -> Self {
        Self {
            link: Some(link),
            edition,
            stage: Stage::Silent,
            is_spectator: false,
            since: now,
            eye: DVec3::ZERO,
            deeds: Deeds::default(),
            viewer: Viewer::new(),
            outbox: VecDeque::new(),
            verdict: None,
            last_words_until: None,
            notices_taken: 0,
            early_notices: BTreeMap::new(),
            message_allowance: (MESSAGE_BURST, now),
        }
    }

    pub fn is_in_world(&self) -> bool {
        self.link.is_some() && matches!(self.stage, Stage::Seated(_) | Stage::Looking)
    }

    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.outbox.push_back(encode(&ToClient::Seated(if let Stage::Seated(id) = stage {
            Some(id)
        } else {
            None
        })));
    }

    /// Returns the player's name if this was a request to join.
    pub fn handle_message(
        &mut self,
        now: Time,
        schema: &Schema,
        message: &[u8],
    ) -> Result<Option<String>, String> {
        match (self.stage, decode(message, "message").map_err(|error| error.to_string())?) {
            (Stage::Silent, FromClient::Hello(PROTOCOL_VERSION, visit)) => {
                self.outbox.push_back(encode(&ToClient::Schema(Box::new(schema.for_clients()))));
                self.handle_visit(decode(&visit, "hello").map_err(|error| error.to_string())?)
            }
            (Stage::Silent, FromClient::Hello(version, _)) => {
                Err(format!("the client speaks protocol {version} and the server {PROTOCOL_VERSION}"))
            }
            (Stage::Silent, _) | (_, FromClient::Hello(..)) => {
                Err("a hello must come first, and once".into())
            }
            (_, FromClient::Message(message)) => {
                self.handle_player_message(now, schema, message).map(|()| None)
            }
        }
    }

    fn handle_visit(&mut self, visit: Visit) -> Result<Option<String>, String> {
        match visit {
            Visit::Play(name) if name.len() > MAX_PLAYER_NAME_BYTES => {
                Err(format!("the name is longer than {MAX_PLAYER_NAME_BYTES} bytes"))
            }
            Visit::Play(name) => {
                self.stage = Stage::Joining;
                Ok(Some(name))
            }
            Visit::Watch(at) if !at.is_finite() => Err("the place to watch from is not finite".into()),
            Visit::Watch(at) => {
                (self.eye, self.is_spectator) = (at, true);
                self.enter(Stage::Looking);
                Ok(None)
            }
        }
    }

    fn handle_player_message(
        &mut self,
        now: Time,
        schema: &Schema,
        message: PlayerMessage,
    ) -> Result<(), String> {
        let (allowance, since) = self.message_allowance;
        let allowance = (allowance + (now - since).as_secs_f64() * MESSAGES_PER_S).min(MESSAGE_BURST) - 1.0;
        self.message_allowance = (allowance, now);
        if allowance < 0.0 {
            return Err(format!(
                "too many messages: the limit is {MESSAGES_PER_S} a second, {MESSAGE_BURST} at once"
            ));
        }
        let ty = schema.message(message.tag).filter(|ty| ty.from_players);
        let ty = ty.ok_or("players may not send that type of message")?;
        let record =
            record::vetted(&message.record, &ty.fields).map_err(|error| format!("`{}`: {error}", ty.name))?;
        if self.deeds.backlog() >= MAX_BACKLOG {
            return Err(format!("the entity is more than {MAX_BACKLOG} messages behind"));
        }
        if self.stage != Stage::Looking {
            self.deeds.push(Deed::Message(PlayerMessage { record: record.into(), ..message }));
        }
        Ok(())
    }

    pub fn handle_datagram(&mut self, schema: &Schema, datagram: &[u8]) -> Result<(), String> {
        let uplink = Uplink::decode(datagram).map_err(|error| error.to_string())?;
        self.viewer.acknowledge(uplink.newest, uplink.earlier);
        let (Stage::Seated(_), Some(ty)) = (self.stage, schema.input.and_then(|tag| schema.message(tag)))
        else {
            return Ok(());
        };
        let progress = &mut self.viewer.progress;
        let known = progress.inputs_received.wrapping_sub(uplink.inputs_before);
        for input in uplink.inputs.iter().skip(known as usize) {
            if progress.inputs_received.wrapping_sub(progress.inputs_applied) >= INPUT_WINDOW {
                break;
            }
            let input =
                record::vetted(input, &ty.fields).map_err(|error| format!("`{}`: {error}", ty.name))?;
            self.deeds.push(Deed::Input(input.into()));
            progress.inputs_received = progress.inputs_received.wrapping_add(1);
        }
        Ok(())
    }

    /// A handover brings reports between the update ticks. Those do not move the eye, or what the client is sent
    /// would depend on the number of cells.
    pub fn handle_report(&mut self, from: CellId, report: SeatReport, is_update_tick: bool) {
        if self.stage == Stage::Joining {
            self.eye = report.at;
            self.enter(Stage::Seated(report.entity));
        }
        if self.stage == Stage::Seated(report.entity) && self.deeds.handle_report(from, &report) {
            self.eye = if is_update_tick { report.at } else { self.eye };
            self.viewer.progress.inputs_applied = report.inputs_applied;
            self.viewer.progress.inputs_waiting = report.inputs_waiting;
            self.viewer.set_own_record(report.own_record);
        }
    }

    pub fn handle_notice(&mut self, number: u64, notice: Notice) {
        if self.early_notices.len().max(self.outbox.len()) >= MAX_NOTICES {
            self.verdict
                .get_or_insert_with(|| format!("more than {MAX_NOTICES} messages wait for the client"));
        } else if number >= self.notices_taken {
            self.early_notices.insert(number, notice);
        }
        while let Some(notice) = self.early_notices.remove(&self.notices_taken) {
            self.notices_taken += 1;
            match notice {
                Notice::Message(message) if self.link.is_some() && self.verdict.is_none() => {
                    self.outbox.push_back(encode(&ToClient::Message(message)))
                }
                Notice::Message(_) => {}
                Notice::Spectate(at) => {
                    (self.eye, self.deeds) = (at, Deeds::default());
                    self.enter(Stage::Looking);
                }
                Notice::Refused(reason) => {
                    (self.stage, self.verdict) = (Stage::Looking, Some(format!("refused: {reason}")));
                }
                Notice::Kicked(reason) => self.verdict = Some(format!("kicked: {reason}")),
            }
        }
    }

    /// The client has gone. The session stays until its entity, which may be yet to be born, has been told.
    pub fn part(&mut self, now: Time) {
        (self.link, self.since, self.viewer) = (None, now, Viewer::new());
        self.deeds.push(Deed::Leave);
    }

    pub fn is_over(&self, now: Time) -> bool {
        let is_told = matches!(self.stage, Stage::Silent | Stage::Looking);
        self.link.is_none() && (is_told || now - self.since > PARTING_PATIENCE)
    }

    /// Why the connection must end, if it must.
    pub fn take_verdict(&mut self, now: Time) -> Option<String> {
        // What the game said before it ended the visit is sent first, and given one period to arrive.
        let has_last_words = self.verdict.is_some() && !self.outbox.is_empty();
        if has_last_words && now < *self.last_words_until.get_or_insert(now + LAST_WORDS) {
            return None;
        }
        let is_overdue = now - self.since > SEATING_PATIENCE;
        self.verdict.take().or_else(|| match self.stage {
            Stage::Silent if is_overdue => Some("the client never said hello".into()),
            Stage::Joining if is_overdue => Some("no cell answered the request to join".into()),
            _ => None,
        })
    }
}
