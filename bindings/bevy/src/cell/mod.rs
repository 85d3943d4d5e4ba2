//! The cell, and declaring what it replicates.

mod messages;
mod resource;
mod ticking;

use std::time::Duration;

use bevy_app::{App, AppExit, Last, Plugin, PreUpdate};
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleLabel;
use cellmesh::__private::from_record;
use cellmesh::binding::foreign::{self, Awaited};
use cellmesh::binding::wire::Tag;
use cellmesh::binding::{CellOptions, EngineTick};
use cellmesh::{DVec3, EntityId, Error, Game, Group, KindOptions, State};

pub use self::messages::{FromEntity, FromPlayer, Input, Joining, ToEntity, ToPlayer, Undelivered};
pub use self::resource::{Birth, Cell};
use self::ticking::{Changes, write_changed};
use crate::replicas::{MeshEntities, Part};

/// The schedule for a cell's game. It runs once in each of the mesh's ticks, as `FixedUpdate` does in each of Bevy's.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct CellTick;

/// The schedule that spawns a new world's first entities. It runs once, on one cell.
#[derive(ScheduleLabel, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Founding;

/// Makes a Bevy message of a record, given its entity and the other party.
type Reader = fn(&mut World, Entity, Option<EntityId>, &[u8]);
type InputReader = fn(&mut EntityWorldMut<'_>, Option<(&[u8], bool, f64)>);
type Writer = fn(&mut World, &mut EngineTick<'_>, (Tag, &Changes));

/// Makes an app a cell. It joins the mesh in its first frame, and exits with an error if it cannot.
#[derive(Clone)]
#[must_use]
pub struct CellPlugin {
    game: Game,
    options: CellOptions,
    patience: Duration,
    parts: Vec<Part>,
    readers: Vec<(Awaited, Tag, Reader)>,
    input: Option<InputReader>,
    /// Each with its kind.
    writers: Vec<(Tag, Writer)>,
    senders: Vec<fn(&mut World, &mut EngineTick<'_>)>,
    /// What empties a type of message when a tick ends, so that none is read in the next.
    clearers: Vec<fn(&mut World)>,
    set_ups: Vec<fn(&mut App)>,
}

fn log(outcome: Result<(), impl std::fmt::Display>) {
    outcome.unwrap_or_else(|error| tracing::error!("{error}"));
}

impl CellPlugin {
    /// One for a game, which has the rates, the level, and any handlers and kinds that are plain cellmesh.
    pub fn new(game: Game) -> Self {
        let (options, parts, readers, writers, senders, clearers, set_ups) = Default::default();
        let patience = Duration::from_millis(5);
        Self { game, options, patience, parts, readers, input: None, writers, senders, clearers, set_ups }
            .incoming::<Joining>()
    }

    /// The masters' mesh addresses, with commas between. By default `CELLMESH_CELL_MASTER`, or that of `cellmesh dev --cells 0`.
    pub fn master(mut self, addresses: &str) -> Self {
        self.options.master = Some(addresses.into());
        self
    }

    /// The mesh's secret; by default `CELLMESH_SECRET`.
    pub fn secret(mut self, secret: &str) -> Self {
        self.options.secret = Some(secret.into());
        self
    }

    /// How long a frame waits for a tick; 5 ms by default. Only meanwhile does the cell talk to other nodes, so let the app
    /// sleep nowhere else.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    fn with_game(self, change: impl FnOnce(Game) -> Game) -> Self {
        Self { game: change(self.game), ..self }
    }

    fn part<T: State, C: State + Component<Mutability = Mutable>>(mut self) -> Self {
        self.parts.push(Part::of::<T, C>());
        self.writers.push((T::TAG, write_changed::<C>));
        self
    }

    /// Replicates the entities with this component, as a kind.
    pub fn kind<T: cellmesh::Entity + Component<Mutability = Mutable>>(self) -> Self {
        self.kind_with::<T>(|options| options)
    }

    /// Likewise, saying who sees it or that it is predicted.
    pub fn kind_with<T: cellmesh::Entity + Component<Mutability = Mutable>>(
        self,
        options: impl FnOnce(KindOptions) -> KindOptions,
    ) -> Self {
        self.with_game(|game| foreign::kind::<T>(game, options)).part::<T, T>()
    }

    /// Replicates a further component of a kind. Several kinds can have the same.
    pub fn component<T: cellmesh::Entity, G: Group + Component<Mutability = Mutable>>(self) -> Self {
        self.with_game(foreign::group::<T, G>).part::<T, G>()
    }

    fn incoming<M: Message>(mut self) -> Self {
        self.set_ups.push(|app| _ = app.init_resource::<Messages<M>>());
        self.clearers.push(|world| world.resource_mut::<Messages<M>>().clear());
        self
    }

    fn awaits<M: cellmesh::Message>(mut self, way: Awaited, reader: Reader) -> Self {
        self.readers.push((way, M::TAG, reader));
        self.with_game(|game| foreign::message::<M>(game, way))
    }

    /// Adds the messages [`ToEntity<M>`] and [`FromEntity<M>`].
    pub fn message<M: cellmesh::Message + Send + Sync>(mut self) -> Self {
        self.set_ups.push(|app| _ = app.init_resource::<Messages<ToEntity<M>>>());
        self.senders.push(|world, tick| {
            for ToEntity { from, to, message } in world.resource_mut::<Messages<ToEntity<M>>>().drain() {
                log(tick.act(from, |world| world.send(to, message)));
            }
        });
        self.incoming::<FromEntity<M>>().awaits::<M>(Awaited::Sent, |world, to, sender, record| {
            world.write_message(FromEntity { to, sender, message: from_record::<M>(DVec3::ZERO, record) });
        })
    }

    /// Adds the message [`Undelivered<M>`]. Without it, one whose target is gone is dropped.
    pub fn undelivered<M: cellmesh::Message + Send + Sync>(self) -> Self {
        self.incoming::<Undelivered<M>>().awaits::<M>(Awaited::Undelivered, |world, from, to, record| {
            to.map(|to| {
                world.write_message(Undelivered { from, to, message: from_record::<M>(DVec3::ZERO, record) })
            });
        })
    }

    /// Adds the message [`FromPlayer<M>`]. Players can send nothing else.
    pub fn player_message<M: cellmesh::Message + Send + Sync>(self) -> Self {
        self.incoming::<FromPlayer<M>>().awaits::<M>(Awaited::FromPlayer, |world, to, _, record| {
            world.write_message(FromPlayer { to, message: from_record::<M>(DVec3::ZERO, record) });
        })
    }

    /// Adds the message [`ToPlayer<M>`].
    pub fn tells<M: cellmesh::Message + Send + Sync>(mut self) -> Self {
        self.set_ups.push(|app| _ = app.init_resource::<Messages<ToPlayer<M>>>());
        self.senders.push(|world, tick| {
            for ToPlayer { from, message } in world.resource_mut::<Messages<ToPlayer<M>>>().drain() {
                log(tick.act(from, |world| world.tell(message)));
            }
        });
        self.with_game(Game::tells::<M>)
    }

    /// Adds the component [`Input<I>`].
    pub fn input<I: cellmesh::Message + Send + Sync>(mut self) -> Self {
        self.input = Some(|entity, input| match input {
            Some((record, is_fresh, view_lag)) => {
                entity.insert(Input { input: from_record::<I>(DVec3::ZERO, record), is_fresh, view_lag });
            }
            None => _ = entity.remove::<Input<I>>(),
        });
        self.with_game(Game::input::<I>)
    }
}

impl Plugin for CellPlugin {
    fn build(&self, app: &mut App) {
        MeshEntities::claim(app);
        app.init_resource::<Cell>().init_schedule(CellTick).init_schedule(Founding);
        self.set_ups.iter().for_each(|set_up| set_up(app));
        let plugin = self.clone();
        app.add_systems(PreUpdate, move |world: &mut World, mut changes: Local<Changes>| {
            let frame: Result<(), Error> = plugin.run_frame(world, &mut changes);
            if let Err(error) = frame {
                tracing::error!("{error}");
                world.insert_resource(Cell::default());
                world.write_message(AppExit::error());
            }
        });
        app.add_systems(Last, put_off_exit);
    }
}

/// The runner would end the app with this frame, and what the cell owns would be left to its backup.
fn put_off_exit(mut cell: ResMut<Cell>, mut exits: ResMut<Messages<AppExit>>) {
    if cell.cell.is_some() && !exits.is_empty() {
        cell.exit = cell.exit.take().into_iter().chain(exits.drain()).max_by_key(AppExit::is_error);
    }
}
