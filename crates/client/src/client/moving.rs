//! Going to the gateway of another region. The driver holds a second connection, the *next*, and the present one serves until
//! the client is seated on that.

use crate::parts::Parts;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_wire::control::Door;
use cellmesh_wire::play::{FromClient, Greeting, ToClient, Uplink};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::stream::Frame;
use cellmesh_wire::{DecodeError, EntityId, PROTOCOL_VERSION, Tick, Time, encode};

use super::{Client, ClientError, Event};

/// A move is given up after this long and so many frames.
const PATIENCE: (Duration, u32) = (Duration::from_secs(4), 8);
/// What the last gateway sent leaves the view once the next has sent none of it for this long, and so many frames.
const FORMER_PATIENCE: (f64, Frame) = (0.5, 4);

/// A mark, and how many messages have arrived.
type Confirmations = (Option<Tick>, Option<u64>);

#[derive(Debug, Default)]
pub(super) struct Moves {
    relocation: Option<Box<Relocation>>,
    pub count: u32,
    /// Whether the client has asked another gateway for the seat that the present connection has.
    pub has_tried: bool,
    /// Whether a datagram has gone over the present connection that the next has not had.
    pub repeats_inputs: bool,
}

/// From an invitation until the client is seated, or stays.
#[derive(Debug, Default)]
struct Relocation {
    since: Time,
    /// These are taken when the driver dials, and when the client says hello.
    door: Option<Door>,
    pass: Option<Bytes>,
    parts: Parts,
    schema: Option<Schema>,
    /// The next gateway goes on from those in the hello, so later ones count only if the client stays.
    withheld: Confirmations,
    /// Whether the present connection has ended.
    is_committed: bool,
}

impl Moves {
    fn greeted(&mut self) -> Option<&mut Relocation> {
        self.relocation.as_deref_mut().filter(|relocation| relocation.pass.is_none())
    }

    pub fn is_overdue(&self, now: Time, frame: Duration) -> bool {
        self.relocation
            .as_ref()
            .is_some_and(|relocation| now - relocation.since > PATIENCE.0 + PATIENCE.1 * frame)
    }

    /// The present connection has ended. Says whether the next is about to take its place.
    pub fn outlasts_connection(&mut self) -> bool {
        self.greeted().map(|relocation| relocation.is_committed = true).is_some()
    }
}

impl Relocation {
    /// Gives the seat, once that has come after the schema.
    fn read(&mut self, message: &[u8]) -> Result<Option<(Schema, Option<EntityId>)>, ClientError> {
        let Some(whole) = self.parts.read(message)? else { return Ok(None) };
        match (whole, self.schema.take()) {
            (ToClient::Schema(schema), None) => self.schema = Some(schema.check().map(|()| *schema)?),
            (ToClient::Seated(entity), Some(schema)) => return Ok(Some((schema, entity))),
            _ => return Err(DecodeError("sequence of messages").into()),
        }
        Ok(None)
    }
}

impl Client {
    pub(super) fn handle_invitation(&mut self, now: Time, door: Door, pass: Bytes) {
        let relocation =
            || Relocation { since: now, door: Some(door), pass: Some(pass), ..Relocation::default() }.into();
        self.moves.relocation.get_or_insert_with(relocation);
    }

    pub(super) fn confirm(&mut self, (mark, arrived): Confirmations) {
        if let Some(Relocation { withheld, .. }) = self.moves.greeted() {
            return *withheld = (mark.or(withheld.0), arrived.or(withheld.1));
        }
        arrived.into_iter().for_each(|count| self.tether.handle_arrived(count));
        if let Some(tick) = mark {
            self.tether.handle_mark(tick);
            self.messages.push_back(encode(&FromClient::Noted));
        }
    }

    /// The gateway to which the driver should make the next connection.
    pub fn poll_invitation(&mut self) -> Option<Door> {
        self.moves.relocation.as_mut()?.door.take()
    }

    /// Whether that connection is still wanted.
    pub fn is_moving(&self) -> bool {
        self.moves.relocation.is_some()
    }

    /// Its first message, once it stands.
    pub fn greet_next(&mut self) -> Option<Bytes> {
        let greeting = Greeting::Move(self.tether.greet(self.moves.relocation.as_mut()?.pass.take()?));
        self.moves.has_tried = true;
        Some(encode(&FromClient::Hello(PROTOCOL_VERSION, encode(&greeting))))
    }

    /// The datagram to send over it, after each [`Self::poll_datagram`]. Its gateway then has the inputs before the seat.
    pub fn poll_next_datagram(&mut self, max_bytes: usize) -> Option<&[u8]> {
        self.moves.greeted()?;
        std::mem::take(&mut self.moves.repeats_inputs).then_some(())?;
        self.datagram.clear();
        Uplink::write((0, std::iter::empty()), self.inputs.all_unapplied(), max_bytes, &mut self.datagram);
        Some(&self.datagram)
    }

    /// Takes a reliable message of the next connection, whose datagrams mean nothing yet. Returns true if it is now the
    /// present one: the driver then closes the old, and handles nothing more of it.
    pub fn handle_next_message(&mut self, now: Time, message: &[u8]) -> bool {
        self.bytes_received += message.len() as u64;
        match self.moves.greeted().map(|relocation| relocation.read(message)) {
            Some(Ok(Some((schema, entity)))) => {
                self.arrive(now, schema, entity);
                return true;
            }
            Some(Err(_)) => self.abandon_move(now),
            Some(Ok(None)) | None => {}
        }
        false
    }

    /// The next connection has failed. The client stays, or resumes if it has lost the present one too.
    pub fn abandon_move(&mut self, now: Time) {
        let Some(relocation) = self.moves.relocation.take() else { return };
        self.confirm(relocation.withheld);
        if relocation.is_committed {
            self.note_outage(now).is_closed = true;
        }
    }

    fn arrive(&mut self, now: Time, schema: Schema, entity: Option<EntityId>) {
        let tags = |schema: &Schema| Vec::from_iter(schema.kinds.iter().map(|kind| kind.tag));
        let has_same_kinds = self.schema.as_ref().is_some_and(|old| tags(&schema).starts_with(&tags(old)));
        (self.moves.relocation, self.moves.count) = (None, self.moves.count + 1);
        (self.parts, self.messages) = Default::default();
        self.tether.change_connection(now);
        let former = self.change_stream(schema);
        if has_same_kinds {
            self.decoder.view.inherit(former, &mut self.events);
        } else {
            self.events.extend(former.iter().map(|seen| Event::Left(seen.id())));
        }
        if self.seat.replace(entity) != Some(entity) {
            self.own_record.clear();
            self.events.push_back(Event::Seated(entity));
        }
    }

    /// Follows an update of a frame, whose events begin at an index.
    pub(super) fn settle_in(&mut self, frame: Frame, events_before: usize) {
        // Both gateways have sent this frame, and with it what was said nearby.
        if frame <= self.frame_before {
            let events = self.events.split_off(events_before);
            self.events.extend(events.into_iter().filter(|event| !matches!(event, Event::Message(..))));
        }
        let patience = FORMER_PATIENCE.1.max((FORMER_PATIENCE.0 / self.seconds_at(1)) as Frame);
        self.decoder.view.settle_former(frame, patience, &mut self.events);
    }
}
