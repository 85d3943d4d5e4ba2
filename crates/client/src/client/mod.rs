//! The client as its driver sees it.

mod crossing;
mod moving;
mod outcomes;
mod resuming;

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_wire::entity::{Input, PlayerMessage};
use cellmesh_wire::play::{FULL_SPEED, FromClient, Greeting, ToClient, Uplink, Visit};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::stream::{BitReader, Frame, Header};
use cellmesh_wire::{DecodeError, EntityId, Moment, PROTOCOL_VERSION, Tag, Tick, Time, encode, record};

use self::crossing::Crossings;
use self::moving::Moves;
pub use self::outcomes::{ClientError, Event, Stats};
pub use self::resuming::Contact;
use self::resuming::Outage;
use crate::clock::Clock;
use crate::decoder::Decoder;
use crate::inputs::Inputs;
use crate::parts::Parts;
use crate::receipts::Receipts;
use crate::tether::Tether;
use crate::view::View;

/// The most events that may wait to be read.
const MAX_EVENTS: usize = 1 << 20;
/// The longest that an acknowledgement waits for an input to ride on. The gateway would take more for a queue.
const MAX_ACKNOWLEDGEMENT_DELAY: Duration = Duration::from_millis(50);

/// A client.
#[derive(Debug)]
pub struct Client {
    schema: Option<Schema>,
    /// None until it is in the world.
    seat: Option<Option<EntityId>>,
    decoder: Decoder,
    own_record: Vec<u8>,
    receipts: Receipts,
    parts: Parts,
    pub(crate) clock: Clock,
    updates: u64,
    bytes_received: u64,
    inputs: Inputs,
    has_new_input: bool,
    owes_acknowledgement: bool,
    last_input: Time,
    last_datagram: Time,
    datagram: Vec<u8>,
    last_request: u32,
    messages: VecDeque<Bytes>,
    events: VecDeque<Event>,
    tether: Tether,
    outage: Option<Outage>,
    /// The newest frame of the connections before this one.
    frame_before: Frame,
    resumes: u32,
    moves: Moves,
    crossings: Crossings,
}

impl Client {
    /// A guest, whose first message says hello.
    pub fn new(visit: &Visit) -> Self {
        Self::with_token(visit, None)
    }

    /// Likewise, with a token if there is one.
    pub fn with_token(visit: &Visit, token: Option<&str>) -> Self {
        let greeting = Greeting::Begin(visit.clone(), token.map(str::to_owned));
        Self {
            schema: None,
            seat: None,
            decoder: Decoder::default(),
            own_record: Vec::new(),
            receipts: Receipts::new(),
            parts: Default::default(),
            clock: Clock::new(),
            updates: 0,
            bytes_received: 0,
            inputs: Inputs::default(),
            has_new_input: false,
            owes_acknowledgement: false,
            last_input: Time(i64::MIN),
            last_datagram: Time(i64::MIN),
            datagram: Vec::new(),
            last_request: 0,
            messages: [encode(&FromClient::Hello(PROTOCOL_VERSION, encode(&greeting)))].into(),
            events: VecDeque::new(),
            tether: Tether::default(),
            outage: None,
            frame_before: 0,
            resumes: 0,
            moves: Moves::default(),
            crossings: Crossings::of(visit),
        }
    }

    /// Takes a reliable message. After an error the connection is of no more use.
    pub fn handle_message(&mut self, now: Time, message: &[u8]) -> Result<(), ClientError> {
        self.bytes_received += message.len() as u64;
        self.tether.hear(now);
        if let Some(whole) = self.parts.read(message)? {
            self.handle_whole(now, whole)?;
        }
        self.check_events()
    }

    fn handle_whole(&mut self, now: Time, message: ToClient) -> Result<(), ClientError> {
        let disorder = DecodeError("sequence of messages").into();
        if let (ToClient::Zone { zone, ticket, after }, Some(_)) = (&message, &self.schema) {
            self.cross(now, zone.clone(), ticket.clone(), *after);
            return Ok(());
        }
        if let Some(outage) = self.outage.as_mut().filter(|outage| outage.is_reconnected) {
            match (message, outage.schema.take()) {
                (ToClient::Schema(schema), None) => outage.schema = Some(schema.check().map(|()| *schema)?),
                (ToClient::RoundTrip(_), schema) => outage.schema = schema,
                (ToClient::Seated(entity), Some(schema)) => {
                    self.start_afresh(now, schema);
                    self.events
                        .extend((self.seat.replace(entity) != Some(entity)).then_some(Event::Seated(entity)));
                }
                _ => return Err(disorder),
            }
            return Ok(());
        }
        match (message, &self.schema) {
            (ToClient::Schema(schema), None) => {
                schema.check()?;
                (self.decoder, self.schema) = (Decoder::new(&schema), Some(*schema));
            }
            (ToClient::Schema(_) | ToClient::Part { .. } | ToClient::Zone { .. }, _) | (_, None) => {
                return Err(disorder);
            }
            (ToClient::Seated(entity), _) => {
                self.seat = Some(entity);
                self.events.push_back(Event::Seated(entity));
            }
            (ToClient::Message(sender, stamp, message), _) => self
                .events
                .extend(self.tether.take((sender, stamp)).then_some(Event::Message(sender, message))),
            (ToClient::Ticket(ticket), _) => self.tether.ticket = Some(ticket),
            (ToClient::Arrived(count), _) => self.confirm((None, Some(count))),
            (ToClient::Mark(tick), _) => self.confirm((Some(tick), None)),
            (ToClient::Move(door, pass), _) => self.handle_invitation(now, *door, pass),
            (ToClient::Pace(stretch), _) => {
                self.clock.set_speed(now, f64::from(FULL_SPEED) / f64::from(stretch.max(FULL_SPEED)))
            }
            (ToClient::RoundTrip(_), _) => {}
            (ToClient::Large { handle, after, frame, entry }, _) => {
                self.receipts.close_up_to(after);
                self.decoder.read_large((handle, frame), &entry, &mut self.events)?;
                self.messages.push_back(encode(&FromClient::Took));
            }
        }
        Ok(())
    }

    fn check_events(&self) -> Result<(), ClientError> {
        if self.events.len() > MAX_EVENTS { Err(ClientError::Unread) } else { Ok(()) }
    }

    /// Takes a datagram. One that has been overtaken is dropped unacknowledged, so that states only go forward.
    pub fn handle_datagram(&mut self, now: Time, datagram: &[u8]) -> Result<(), ClientError> {
        let mut bits = BitReader::new(datagram);
        self.bytes_received += datagram.len() as u64;
        self.tether.hear(now);
        if self.seat.is_none() || self.awaits_seat() {
            return Ok(());
        }
        let header =
            Header::read(&mut bits, self.receipts.newest().0, |number| self.receipts.frame_of(number))?;
        // Even an old one is answered: a gateway that has heard nothing repeats its last.
        self.owes_acknowledgement = true;
        let (number_before, frame_before) = self.receipts.newest();
        let Some(header) = header.filter(|header| self.receipts.take(header)) else { return Ok(()) };
        self.updates += 1;
        self.clock.note_update(header.number.saturating_sub(number_before + 1));
        if header.frame > frame_before {
            let gap = if frame_before > 0 { header.frame - frame_before } else { 1 };
            self.clock.note_frame(now, self.seconds_at(header.frame), self.seconds_at(gap));
        }
        header.progress.into_iter().for_each(|progress| self.inputs.handle_progress(now, progress));
        if bits.get_flag() {
            bits.get_blob(&mut self.own_record);
        }
        let has_all = self.receipts.is_whole_up_to(&header);
        let events_before = self.events.len();
        self.decoder.read_update((&header, has_all), &mut bits, &mut self.events)?;
        if self.moves.count > 0 {
            self.settle_in(header.frame, events_before);
        }
        self.check_events()
    }

    fn tick_period(&self) -> Duration {
        Duration::from_secs(1).div_f64(self.clock.speed)
            / self.schema.as_ref().map_or(1, |schema| schema.rules.tick_rate)
    }

    /// The share of its usual rate at which the zone ticks.
    pub fn speed(&self) -> f64 {
        self.clock.speed
    }

    /// Says whether the caller predicts. If so, enough inputs are kept waiting at the entity for the link as it now is.
    pub fn set_predicting(&mut self, is_predicting: bool) {
        match self.clock.estimate(self.seconds_at(1)).zip(self.schema.as_ref()).filter(|_| is_predicting) {
            Some((estimate, schema)) => {
                self.inputs.provide_for(self.clock.loss, estimate.jitter * f64::from(schema.rules.tick_rate))
            }
            None => self.inputs.cushion = 0,
        }
    }

    /// The inputs that the own record does not yet show, oldest first.
    pub fn unapplied_inputs(&self) -> impl Iterator<Item = &[u8]> {
        self.inputs.unapplied()
    }

    /// The share of the time to the next input that has passed.
    pub fn share_of_tick(&self, now: Time) -> f64 {
        self.inputs.share_passed(now, self.tick_period())
    }

    /// Whether it is time for the next input.
    pub fn wants_input(&self, now: Time) -> bool {
        let takes_input = self.schema.as_ref().is_some_and(|schema| schema.input.is_some());
        takes_input
            && self.entity().is_some()
            && !self.is_resuming()
            && self.inputs.is_due(now, self.tick_period())
    }

    /// The fields that the server knows of a message, if it may be sent.
    fn vet(&self, (tag, name): (Tag, &str), record: &[u8], as_input: bool) -> Result<Bytes, ClientError> {
        let schema =
            self.schema.as_ref().filter(|_| self.entity().is_some()).ok_or(ClientError::NotSeated)?;
        let ty = schema
            .message(tag)
            .filter(|ty| if as_input { schema.input == Some(tag) } else { ty.from_players });
        let fields = &ty.ok_or_else(|| ClientError::NotTaken(name.into()))?.fields;
        record::vetted(record, fields).map_err(|error| ClientError::BadValue(name.into(), error))
    }

    /// Makes the next input if it is time for one, and says whether it was. `view_s` is the world time of what
    /// the player sees.
    pub fn send_input(
        &mut self,
        now: Time,
        ty: (Tag, &str),
        record: &[u8],
        view_s: f64,
    ) -> Result<bool, ClientError> {
        let record = self.vet(ty, record, true)?;
        let is_due = self.wants_input(now);
        if is_due {
            let rewinds =
                self.schema.as_ref().map(|schema| schema.rules).filter(|rules| rules.rewind_ticks > 0);
            let view = rewinds.map_or(Moment(0), |rules| rules.moment_at(view_s));
            self.inputs.push(now, self.tick_period(), Input { record, view });
            (self.has_new_input, self.last_input) = (true, now);
        }
        Ok(is_due)
    }

    /// Sends its entity a message. A request is given a number, which its reply bears.
    pub fn send_message(
        &mut self,
        ty: (Tag, &str),
        record: &[u8],
        is_request: bool,
    ) -> Result<u32, ClientError> {
        let record = self.vet(ty, record, false)?;
        self.last_request = self.last_request.wrapping_add(1);
        let request = is_request.then_some(self.last_request);
        let message = encode(&FromClient::Message(PlayerMessage { tag: ty.0, request, record }));
        if !self.tether.keep(&message) {
            return Err(ClientError::Backlogged);
        } else if !self.awaits_seat() {
            self.messages.push_back(message);
        }
        Ok(self.last_request)
    }

    /// The next reliable message to send.
    pub fn poll_message(&mut self) -> Option<Bytes> {
        self.messages.pop_front()
    }

    /// The datagram to send now, if any. Acknowledgements ride on inputs, and go alone only if no input comes.
    pub fn poll_datagram(&mut self, now: Time, max_bytes: usize) -> Option<&[u8]> {
        let (inputs_before, unreceived) = self.inputs.unreceived();
        let mut unreceived = unreceived.peekable();
        let patience = self.tick_period() * 3 / 2;
        let acknowledges =
            self.owes_acknowledgement && now - self.last_input >= patience.min(MAX_ACKNOWLEDGEMENT_DELAY);
        let repeats = unreceived.peek().is_some()
            && now - self.last_datagram >= patience / if self.inputs.cushion > 0 { 4 } else { 1 };
        if !(self.has_new_input || acknowledges || repeats) || self.awaits_seat() {
            return None;
        }
        self.datagram.clear();
        Uplink::write(self.receipts.report(), (inputs_before, unreceived), max_bytes, &mut self.datagram);
        (self.has_new_input, self.owes_acknowledgement, self.last_datagram) = (false, false, now);
        self.moves.repeats_inputs = true;
        Some(&self.datagram)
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

    /// That entity's owner fields and, if its kind is predicted, its exact position and predicted fields.
    pub fn own_record(&self) -> &[u8] {
        &self.own_record
    }

    /// What it sees.
    pub fn view(&self) -> &View {
        &self.decoder.view
    }

    /// The frame of the newest update.
    pub fn frame(&self) -> Frame {
        self.receipts.newest().1.max(self.frame_before)
    }

    /// The world time of a frame, in seconds.
    pub fn seconds_at(&self, frame: Frame) -> f64 {
        let rules = self.schema.as_ref().map(|schema| schema.rules).unwrap_or_default();
        rules.seconds_at(Tick(i64::from(frame) * i64::from(rules.update_every)))
    }

    /// The most seconds for which an entity has been neither sent nor vouched for, since the last call.
    pub fn take_longest_entity_gap(&mut self) -> f64 {
        let frames = std::mem::take(&mut self.decoder.view.longest_gap);
        self.seconds_at(frames)
    }

    /// Its counters.
    pub fn stats(&self) -> Stats {
        Stats {
            inputs_sent: self.inputs.made(),
            inputs_applied: self.inputs.applied,
            entity_updates: self.decoder.entity_updates,
            updates: self.updates,
            bytes_received: self.bytes_received,
            resumes: self.resumes,
            moves: self.moves.count,
            crossings: self.crossings.count,
        }
    }
}
