//! A client for an engine that keeps objects of its own: a connection, its picture and its prediction, on records.

use cellmesh_net::quic::Impairment;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::play::Visit;
use cellmesh_wire::schema::{Audience, Field};
use cellmesh_wire::{Tag, record};
use glam::DVec3;

use super::entity::is_stored_alike;
use super::prediction::{Prediction, Step};
use super::{Client, Picture};
use crate::binding::{Change, Fault, Objects, Subject};
use crate::{EntityId, Error};

/// Something that an engine's client is told.
#[derive(Debug)]
pub enum ClientEvent {
    /// What to do with an object. None is told to update: all are read in each frame.
    Object(Change, Subject),
    /// The client is in another zone.
    Crossed(String),
    /// An entity has sent a message.
    Message(EntityId, PlayerMessage),
}

/// A client whose objects are the entities in its picture.
pub struct EngineClient {
    client: Client,
    picture: Picture,
    prediction: Prediction,
    objects: Objects<()>,
    scratch: Vec<u8>,
}

impl EngineClient {
    /// Joins, and waits until the game has let the player in.
    pub fn join(server: &str, visit: &Visit, token: Option<&str>) -> Result<Self, Error> {
        let client = Client::enter(server, visit, token, Impairment::default())?;
        let (picture, prediction, objects, scratch) = Default::default();
        Ok(Self { client, picture, prediction, objects, scratch })
    }

    /// Fails if the server gives one of these fields, of a kind or a message, another type.
    pub fn check(&self, tag: Tag, is_kind: bool, fields: &[Field]) -> Result<(), Error> {
        let theirs = self.client.machine.schema().and_then(|schema| match is_kind {
            true => schema.kinds.iter().find(|kind| kind.has(tag)).map(|kind| (&kind.name, &kind.fields)),
            false => schema.message(tag).map(|message| (&message.name, &message.fields)),
        });
        let Some((name, theirs)) = theirs else { return Ok(()) };
        let mut pairs =
            fields.iter().filter_map(|ours| Some((ours, theirs.iter().find(|it| it.tag == ours.tag)?)));
        pairs.find(|(ours, theirs)| !is_stored_alike(&ours.ty, &theirs.ty)).map_or(
            Ok(()),
            |(ours, theirs)| {
                let (field, ours, theirs) = (&ours.name, &ours.ty, &theirs.ty);
                Err(Error::new(format!(
                    "the type of `{field}` in `{name}` is {theirs} in the world and {ours} here"
                )))
            },
        )
    }

    /// Fails if the server has this kind, and does not let it be predicted.
    pub fn check_predicted(&self, tag: Tag) -> Result<(), Error> {
        let mut kinds = self.client.machine.schema().into_iter().flat_map(|schema| &schema.kinds);
        let unpredicted = kinds.find(|kind| kind.tag == tag && kind.sight.predicted.is_empty());
        unpredicted.map_or(Ok(()), |kind| {
            Err(Error::new(format!("the world's `{}` is not a predicted kind", kind.name)))
        })
    }

    /// The connection.
    pub fn client(&mut self) -> &mut Client {
        &mut self.client
    }

    /// The picture.
    pub fn picture(&self) -> &Picture {
        &self.picture
    }

    /// How many times the prediction has been wrong.
    pub fn corrections(&self) -> u64 {
        self.prediction.corrections
    }

    /// Takes in all that has arrived, and moves the picture on. Once the visit has ended every object is destroyed.
    pub fn receive(&mut self) -> Result<(), Error> {
        self.client.receive().inspect_err(|_| self.objects.destroy_if(|_| true))?;
        self.picture.update(&self.client);
        // Nothing piles up for an engine that reads no events.
        if self.objects.changes.is_empty() {
            let (picture, objects) = (&self.picture, &mut self.objects);
            objects.destroy_if(|it| {
                picture.get(it.subject.id).is_none_or(|shown| shown.kind.tag != it.subject.kind)
            });
            for shown in picture.entities() {
                let id = shown.id();
                let slot = objects.find(id.0).unwrap_or_else(|| objects.create(id.0, shown.kind.tag));
                objects.set_promoted(slot, self.client.id() == Some(id));
            }
        }
        Ok(())
    }

    /// The next event.
    pub fn next_event(&mut self) -> Option<ClientEvent> {
        if let Some((change, subject)) = self.objects.changes.pop_front() {
            return Some(ClientEvent::Object(change, subject));
        }
        loop {
            return Some(match self.client.machine.poll_event()? {
                cellmesh_client::Event::Crossed => {
                    ClientEvent::Crossed(self.client.machine.zone().to_string())
                }
                cellmesh_client::Event::Message(from, message) => {
                    ClientEvent::Message(EntityId(from), message)
                }
                _ => continue,
            });
        }
    }

    /// An entity of a kind as it should be drawn now: interpolated, or if it is the client's own, predicted. Of two
    /// fields with one tag, the later counts.
    pub fn read(&mut self, id: EntityId, kind: Tag) -> Result<(DVec3, &[u8]), Fault> {
        let shown = self.picture.get(id).ok_or(Fault::Unknown(id))?;
        if shown.kind.tag != kind {
            return Err(Fault::WrongKind(id));
        }
        self.scratch.clear();
        for (field, value) in shown.kind.fields.iter().filter_map(|it| Some((it, shown.trail.value(it)?))) {
            record::push(&mut self.scratch, field.tag, Audience::Everyone, |out| out.extend(value));
        }
        let mut at = shown.trail.at;
        if self.client.id() == Some(id) {
            self.scratch.extend(self.client.machine.own_record());
            if let Some((_, _, record)) = self.prediction.state().filter(|state| state.0 == id) {
                self.scratch.extend(record);
                at = self.prediction.position().unwrap_or(at);
            }
        }
        Ok((at, &self.scratch))
    }

    /// Sends the inputs that are due, and returns how many. If the client drives an entity of this kind, it is predicted.
    pub fn send_input(
        &mut self,
        ty: (Tag, &str),
        input: &[u8],
        kind: Option<Tag>,
        step: &mut Step<'_>,
    ) -> Result<u32, Error> {
        self.prediction.update((&mut self.client, &self.picture), (ty, input), (kind, step))
    }

    /// Sends the client's entity a message. A request gets a number, which its reply bears.
    pub fn send(&mut self, ty: (Tag, &str), record: &[u8], is_request: bool) -> Result<u32, Error> {
        self.client.machine.send_message(ty, record, is_request).map_err(Error::new)
    }
}
