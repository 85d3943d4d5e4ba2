//! The client.

use std::sync::Mutex;
use std::thread::JoinHandle;

use bevy_app::{App, Plugin, PostUpdate, PreUpdate};
use bevy_ecs::prelude::*;
use cellmesh::__private::{Field, from_record, to_record};
use cellmesh::binding::wire::Tag;
use cellmesh::binding::wire::play::Visit;
use cellmesh::binding::{Change, ClientEvent, EngineClient, Step, Subject, step_record};
use cellmesh::{DVec3, EntityId, Error, Group, Position, State};

use crate::replicas::{MeshEntities, Part, apply, refresh};

/// A message that an entity has told this client.
#[derive(Message, Debug)]
#[non_exhaustive]
pub struct FromMesh<M: Send + Sync + 'static> {
    /// The entity, which need not be in view.
    pub sender: EntityId,
    /// The message.
    pub message: M,
}

/// Write this to send the player's entity a message, reliably and in order. It waits while the player has none.
#[derive(Message, Debug)]
pub struct ToMesh<M: Send + Sync + 'static>(pub M);

/// Joining has failed, or the visit has ended. Every entity of the mesh has been despawned.
#[derive(Message, Debug)]
#[non_exhaustive]
pub struct Disconnected {
    /// Why.
    pub reason: Error,
}

/// What the player asks for. Set it in `Update`, and it is sent once a tick.
#[derive(Resource)]
#[non_exhaustive]
pub struct Intent<I: Send + Sync + 'static> {
    /// The input.
    pub input: I,
    /// Whether it was sent in the last frame. Go on asking for a click until it has been.
    pub was_sent: bool,
}

enum Link {
    Down,
    Joining(JoinHandle<Result<EngineClient, Error>>),
    Up(Box<Mutex<EngineClient>>),
}

/// The connection to a world.
#[derive(Resource)]
pub struct Client(Link);

impl Client {
    /// Begins to join the world at a URL, in place of any other. Without a token the player is a guest.
    pub fn join(&mut self, server: &str, name: &str, token: Option<&str>) {
        self.begin(server, Visit::Play(name.into()), token);
    }

    /// Likewise, to look on from a place.
    pub fn watch(&mut self, server: &str, at: impl Position, token: Option<&str>) {
        self.begin(server, Visit::Watch(at.to_space()), token);
    }

    fn begin(&mut self, server: &str, visit: Visit, token: Option<&str>) {
        let (server, token) = (server.to_owned(), token.map(str::to_owned));
        self.0 =
            Link::Joining(std::thread::spawn(move || EngineClient::join(&server, &visit, token.as_deref())));
    }

    /// Leaves the world.
    pub fn leave(&mut self) {
        self.0 = Link::Down;
    }

    /// The connection, once the game has let the player in: for its round trip, its zone and so on.
    pub fn connection(&mut self) -> Option<&cellmesh::client::Client> {
        self.up().map(|client| &*client.client())
    }

    /// How many times the prediction has been wrong in this visit.
    pub fn corrections(&mut self) -> u64 {
        self.up().map_or(0, |client| client.corrections())
    }

    fn up(&mut self) -> Option<&mut EngineClient> {
        if let Link::Up(client) = &mut self.0 { client.get_mut().ok() } else { None }
    }
}

type Sender = dyn Fn(&mut World, &mut EngineClient) -> Result<(), Error> + Send + Sync;
/// It is given the client while that drives an entity.
type InputSender = dyn Fn(&mut World, Option<&mut EngineClient>) -> Result<(), Error> + Send + Sync;
type Reader = fn(&mut World, EntityId, &[u8]);

/// Shows a world: each entity in view is a Bevy entity, whose components are interpolated in `PreUpdate`.
#[derive(Clone, Default)]
#[must_use]
pub struct ClientPlugin {
    parts: Vec<Part>,
    /// Each with its tag, and whether that is a kind's or a group's.
    declared: Vec<(Tag, bool, Vec<Field>)>,
    predicted: Option<Tag>,
    readers: Vec<(Tag, Reader)>,
    senders: Vec<std::sync::Arc<Sender>>,
    input: Option<std::sync::Arc<InputSender>>,
    set_ups: Vec<fn(&mut App)>,
}

impl ClientPlugin {
    /// One that shows nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    fn declare<F: cellmesh::__private::Fields>(mut self, tag: Tag, is_kind: bool) -> Self {
        let mut fields = Vec::new();
        F::describe(&mut fields);
        self.declared.push((tag, is_kind, fields));
        self
    }

    fn part<T: State, C: State + Component>(mut self) -> Self {
        self.parts.push(Part::of::<T, C>());
        self.declare::<C>(C::TAG, true)
    }

    /// Shows a kind, with this component. The fields that the client may not see are blank.
    pub fn kind<T: cellmesh::Entity + Component>(self) -> Self {
        self.part::<T, T>()
    }

    /// Gives a kind's entities a further component, as the cells do.
    pub fn component<T: cellmesh::Entity, G: Group + Component>(self) -> Self {
        self.part::<T, G>()
    }

    /// Adds the message [`FromMesh<M>`].
    pub fn hears<M: cellmesh::Message + Send + Sync>(mut self) -> Self {
        self.set_ups.push(|app| _ = app.add_message::<FromMesh<M>>());
        self.readers.push((M::TAG, |world, sender, record| {
            world.write_message(FromMesh { sender, message: from_record::<M>(DVec3::ZERO, record) });
        }));
        self.declare::<M>(M::TAG, false)
    }

    /// Adds the message [`ToMesh<M>`].
    pub fn sends<M: cellmesh::Message + Send + Sync>(mut self) -> Self {
        self.set_ups.push(|app| _ = app.init_resource::<Messages<ToMesh<M>>>());
        self.senders.push(std::sync::Arc::new(|world, client| {
            let mut messages = world.resource_mut::<Messages<ToMesh<M>>>();
            let sent = messages.drain().map(|it| client.send((M::TAG, M::NAME), &to_record(&it.0), false));
            // One that fails keeps no other from being sent.
            sent.filter_map(Result::err).reduce(|first, _| first).map_or(Ok(()), Err)
        }));
        self.declare::<M>(M::TAG, false)
    }

    /// Adds the resource [`Intent<I>`], for a game that predicts nothing.
    pub fn input<I: cellmesh::Message + Send + Sync>(self) -> Self {
        self.input_with::<I>(None, || Box::new(|_, _, _, _| {}))
    }

    /// Likewise, and has the player's entity move as soon as they ask, while it is of this predicted kind. `step` is one
    /// tick of movement as the cells do it. It changes the component and nothing else, as it is run many times.
    /// A later call of either replaces this one.
    pub fn predict<T: cellmesh::Entity, I: cellmesh::Message + Send + Sync>(
        self,
        step: fn(&mut T, &I, f64),
    ) -> Self {
        self.input_with::<I>(Some(T::TAG), move || Box::new(step_record(step)))
    }

    fn input_with<I: cellmesh::Message + Send + Sync>(
        mut self,
        kind: Option<Tag>,
        step: impl Fn() -> Box<Step<'static>> + Send + Sync + 'static,
    ) -> Self {
        self.set_ups.push(|app| _ = app.insert_resource(Intent { input: I::blank(), was_sent: false }));
        self.predicted = kind;
        self.input = Some(std::sync::Arc::new(move |world, client| {
            let mut intent = world.resource_mut::<Intent<I>>();
            intent.was_sent = false;
            let Some(client) = client else { return Ok(()) };
            intent.was_sent =
                client.send_input((I::TAG, I::NAME), &to_record(&intent.input), kind, &mut step())? > 0;
            Ok(())
        }));
        self.declare::<I>(I::TAG, false)
    }

    fn welcome(&self, joining: JoinHandle<Result<EngineClient, Error>>) -> Result<EngineClient, Error> {
        let client = joining.join().unwrap_or_else(|_| Err(Error::new("joining has panicked")))?;
        self.declared.iter().try_for_each(|(tag, is_kind, fields)| client.check(*tag, *is_kind, fields))?;
        self.predicted.map_or(Ok(()), |kind| client.check_predicted(kind)).map(|()| client)
    }

    /// Despawns every entity of the mesh.
    fn clear(&self, world: &mut World) {
        while let Some((&id, &(_, kind))) = world.resource::<MeshEntities>().0.first_key_value() {
            apply(world, &self.parts, (Change::Destroy, Subject { id, kind, slot: 0 }), None);
        }
    }

    fn receive(&self, world: &mut World, link: &mut Client) -> Result<(), Error> {
        link.0 = match std::mem::replace(&mut link.0, Link::Down) {
            Link::Joining(joining) if joining.is_finished() => {
                self.clear(world);
                Link::Up(Box::new(self.welcome(joining)?.into()))
            }
            other => other,
        };
        let Some(client) = link.up() else {
            self.clear(world);
            return Ok(());
        };
        let received = client.receive();
        while let Some(event) = client.next_event() {
            match event {
                ClientEvent::Object(change, it) => {
                    apply(world, &self.parts, (change, it), client.read(it.id, it.kind).ok())
                }
                ClientEvent::Message(sender, message) => {
                    let readers = self.readers.iter().filter(|reader| reader.0 == message.tag);
                    readers.for_each(|reader| reader.1(world, sender, &message.record));
                }
                ClientEvent::Crossed(_) => {}
            }
        }
        let shown: Vec<_> =
            world.resource::<MeshEntities>().0.iter().map(|(&id, &known)| (id, known)).collect();
        for (id, known) in shown {
            client.read(id, known.1).into_iter().for_each(|state| refresh(world, &self.parts, known, state));
        }
        received
    }

    fn send(&self, world: &mut World, link: &mut Client) {
        let log = |sent: Result<(), Error>| sent.unwrap_or_else(|error| tracing::error!("{error}"));
        let mut driving = link.up().and_then(|client| client.client().id().map(|_| client));
        if let Some(client) = &mut driving {
            self.senders.iter().for_each(|send| log(send(world, client)));
        }
        if let Some(send) = &self.input {
            log(send(world, driving));
        }
        if let Some(client) = link.up() {
            client.client().flush();
        }
    }
}

impl Plugin for ClientPlugin {
    fn build(&self, app: &mut App) {
        MeshEntities::claim(app);
        app.insert_resource(Client(Link::Down)).add_message::<Disconnected>();
        self.set_ups.iter().for_each(|set_up| set_up(app));
        let (receiver, sender) = (self.clone(), self.clone());
        app.add_systems(PreUpdate, move |world: &mut World| {
            world.resource_scope(|world, mut link: Mut<Client>| {
                if let Err(reason) = receiver.receive(world, &mut link) {
                    link.leave();
                    world.write_message(Disconnected { reason });
                }
            });
        });
        app.add_systems(PostUpdate, move |world: &mut World| {
            world.resource_scope(|world, mut link: Mut<Client>| sender.send(world, &mut link));
        });
    }
}
