//! The client as its driver sees it.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::play::{FromClient, ToClient, Uplink, Visit};
use cellmesh_wire::schema::{Schema, SchemaError};
use cellmesh_wire::stream::{BitReader, Frame, Header};
use cellmesh_wire::{DecodeError, EntityId, PROTOCOL_VERSION, Tag, Tick, Time, decode, encode, record};

use crate::inputs::Inputs;
use crate::view::View;

/// The most events that may wait to be read.
const MAX_EVENTS: usize = 1 << 20;

/// Something that has happened to the client.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// It is in the world, driving this entity or none.
    Seated(Option<EntityId>),
    /// An entity has come into view.
    Entered(EntityId),
    /// An entity has left the view, or died.
    Left(EntityId),
    /// Its entity has sent a message or a reply.
    Message(PlayerMessage),
}

/// What the server did wrong, or what the caller may not do.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ClientError {
    /// The server's bytes make no sense.
    #[error("the server sent a {0}")]
    Malformed(#[from] DecodeError),
    /// The server's schema breaks a limit.
    #[error("the server's schema is unsound: {0}")]
    Schema(#[from] SchemaError),
    /// The caller never reads its events.
    #[error("more than {MAX_EVENTS} events have not been read")]
    Unread,
    /// The client has no entity to send to.
    #[error("the client has no entity")]
    NotSeated,
    /// The game does not take this from players.
    #[error("the game does not take `{0}` from players in that way")]
    NotTaken(&'static str),
    /// A value would get the client disconnected.
    #[error("`{0}` has a {1}")]
    BadValue(&'static str, DecodeError),
}

/// A client's counters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stats {
    /// Inputs that it has made.
    pub inputs_sent: u32,
    /// Inputs that have had their tick.
    pub inputs_applied: u32,
    /// Entity updates that it has decoded.
    pub entity_updates: u64,
}

/// A client.
#[derive(Debug)]
pub struct Client {
    schema: Option<Schema>,
    /// None until it is in the world.
    seat: Option<Option<EntityId>>,
    view: View,
    own_record: Vec<u8>,
    frame: Frame,
    /// The newest update received, and a bit for each of the 32 before it.
    received: (u32, u32),
    entity_updates: u64,
    inputs: Inputs,
    has_new_input: bool,
    owes_acknowledgement: bool,
    last_datagram: Time,
    last_request: u32,
    messages: VecDeque<Bytes>,
    events: VecDeque<Event>,
}

impl Client {
    /// A client whose first message says hello.
    pub fn new(visit: &Visit) -> Self {
        Self {
            schema: None,
            seat: None,
            view: View::default(),
            own_record: Vec::new(),
            frame: 0,
            received: (0, 0),
            entity_updates: 0,
            inputs: Inputs::default(),
            has_new_input: false,
            owes_acknowledgement: false,
            last_datagram: Time(i64::MIN),
            last_request: 0,
            messages: [encode(&FromClient::Hello(PROTOCOL_VERSION, encode(visit)))].into(),
            events: VecDeque::new(),
        }
    }

    /// Takes a reliable message. After an error the connection is of no more use.
    pub fn handle_message(&mut self, message: &[u8]) -> Result<(), ClientError> {
        match (decode(message, "message")?, &self.schema) {
            (ToClient::Schema(schema), None) => {
                schema.check()?;
                (self.view, self.schema) = (View::new(&schema), Some(*schema));
            }
            (ToClient::Schema(_), Some(_)) | (_, None) => {
                return Err(DecodeError("sequence of messages").into());
            }
            (ToClient::Seated(entity), _) => {
                self.seat = Some(entity);
                self.events.push_back(Event::Seated(entity));
            }
            (ToClient::Message(message), _) => self.events.push_back(Event::Message(message)),
        }
        self.check_events()
    }

    fn check_events(&self) -> Result<(), ClientError> {
        if self.events.len() > MAX_EVENTS { Err(ClientError::Unread) } else { Ok(()) }
    }

    /// Takes a datagram. One that has been overtaken is dropped unacknowledged, so that states only go forward.
    pub fn handle_datagram(&mut self, now: Time, datagram: &[u8]) -> Result<(), ClientError> {
        let mut bits = BitReader::new(datagram);
        let header = Header::read(&mut bits)?;
        let (newest, earlier) = self.received;
        if self.seat.is_none() || header.number <= newest || header.frame < self.frame {
            return Ok(());
        }
        self.view.apply(&mut bits, header.frame, header.entries, &mut self.events)?;
        let before_newest =
            (u64::from(earlier) << 1 | u64::from(newest > 0)).checked_shl(header.number - newest - 1);
        self.received = (header.number, before_newest.unwrap_or(0) as u32);
        (self.frame, self.owes_acknowledgement) = (header.frame, true);
        self.entity_updates += u64::from(header.entries);
        self.inputs.handle_header(now, &header);
        self.own_record = header.own_record.unwrap_or(std::mem::take(&mut self.own_record));
        self.check_events()
    }

    fn tick_period(&self) -> Duration {
        Duration::from_secs(1) / self.schema.as_ref().map_or(1, |schema| schema.rules.tick_rate)
    }

    /// Whether it is time for the next input.
    pub fn wants_input(&self, now: Time) -> bool {
        let takes_input = self.schema.as_ref().is_some_and(|schema| schema.input.is_some());
        takes_input && self.entity().is_some() && self.inputs.is_due(now, self.tick_period())
    }

    /// The fields that the server knows of a message, if it may be sent.
    fn vet(
        &self,
        (tag, name): (Tag, &'static str),
        record: &[u8],
        as_input: bool,
    ) -> Result<Bytes, ClientError> {
        let schema =
            self.schema.as_ref().filter(|_| self.entity().is_some()).ok_or(ClientError::NotSeated)?;
        let ty = schema
            .message(tag)
            .filter(|ty| if as_input { schema.input == Some(tag) } else { ty.from_players });
        let fields = &ty.ok_or(ClientError::NotTaken(name))?.fields;
        record::vetted(record, fields).map(Bytes::from).map_err(|error| ClientError::BadValue(name, error))
    }

    /// Makes the next input if it is time for one, and says whether it was.
    pub fn send_input(
        &mut self,
        now: Time,
        ty: (Tag, &'static str),
        record: &[u8],
    ) -> Result<bool, ClientError> {
        let record = self.vet(ty, record, true)?;
        let is_due = self.wants_input(now);
        if is_due {
            self.inputs.push(now, self.tick_period(), record);
            self.has_new_input = true;
        }
        Ok(is_due)
    }

    /// Sends its entity a message. A request is given a number, which its reply bears.
    pub fn send_message(
        &mut self,
        ty: (Tag, &'static str),
        record: &[u8],
        is_request: bool,
    ) -> Result<u32, ClientError> {
        let record = self.vet(ty, record, false)?;
        self.last_request = self.last_request.wrapping_add(1);
        let request = is_request.then_some(self.last_request);
        self.messages.push_back(encode(&FromClient::Message(PlayerMessage { tag: ty.0, request, record })));
        Ok(self.last_request)
    }

    /// The next reliable message to send.
    pub fn poll_message(&mut self) -> Option<Bytes> {
        self.messages.pop_front()
    }

    /// The datagram to send now, if any. Acknowledgements ride on inputs, and go alone only if no input comes.
    pub fn poll_datagram(&mut self, now: Time, max_bytes: usize) -> Option<Bytes> {
        let (inputs_before, unreceived) = self.inputs.unreceived();
        let mut unreceived = unreceived.peekable();
        let has_waited = now - self.last_datagram >= self.tick_period() * 3 / 2;
        if !(self.has_new_input || has_waited && (self.owes_acknowledgement || unreceived.peek().is_some())) {
            return None;
        }
        let (newest, earlier) = self.received;
        let datagram =
            Uplink { newest, earlier, inputs_before, inputs: unreceived.collect() }.encode(max_bytes);
        (self.has_new_input, self.owes_acknowledgement, self.last_datagram) = (false, false, now);
        Some(datagram)
    }

    /// The next event.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// How long the next of the inputs lately applied took, from being made to showing in an update.
    pub fn poll_input_latency(&mut self) -> Option<Duration> {
        self.inputs.latencies.pop_front()
    }

    /// The schema, once the server has sent it.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// Whether the client is in the world, with an entity or without.
    pub fn is_in_world(&self) -> bool {
        self.seat.is_some()
    }

    /// The entity that it drives.
    pub fn entity(&self) -> Option<EntityId> {
        self.seat.flatten()
    }

    /// That entity's owner fields.
    pub fn own_record(&self) -> &[u8] {
        &self.own_record
    }

    /// What it sees.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The frame of the newest update.
    pub fn frame(&self) -> Frame {
        self.frame
    }

    /// The world time of a frame, in seconds.
    pub fn seconds_at(&self, frame: Frame) -> f64 {
        let rules = self.schema.as_ref().map(|schema| schema.rules).unwrap_or_default();
        rules.seconds_at(Tick(i64::from(frame) * i64::from(rules.update_every)))
    }

    /// The most seconds between two updates of one entity with a position, since the last call. One at rest is
    /// not updated.
    pub fn take_longest_entity_gap(&mut self) -> f64 {
        let frames = std::mem::take(&mut self.view.longest_gap);
        self.seconds_at(frames)
    }

    /// Its counters.
    pub fn stats(&self) -> Stats {
        Stats {
            inputs_sent: self.inputs.made(),
            inputs_applied: self.inputs.applied,
            entity_updates: self.entity_updates,
        }
    }
}
