//! A world is saved by one game, goes through the stored format, and is given to another.

mod entities;
mod mail;
mod values;

use cellmesh_store::format::{decode, encode};
use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::entity::Entity as Stored;
use cellmesh_wire::{EntityId, Tick};

use super::migrate;
use crate::__private::to_record;
use crate::{Entity, Game, State};

const NOW: Tick = Tick(100);

fn game() -> Game {
    Game::new("fair")
}

trait With {
    fn with<T: Entity>(self) -> Self;
}

impl With for Game {
    fn with<T: Entity>(self) -> Self {
        self.driven_kind::<T>()
    }
}

fn world(game: &Game) -> Checkpoint {
    Checkpoint { schema: game.schema().unwrap(), tick: NOW, ..Checkpoint::default() }
}

/// Adds an entity that sleeps for good.
fn add<T: Entity>(world: &mut Checkpoint, id: u64, state: T) -> &mut Stored {
    let (kind, at) =
        (world.schema.kind_index(<T as State>::TAG).unwrap(), state.position().unwrap_or_default());
    let unborn = Stored::unborn(EntityId(id), kind, at, to_record(&state), Tick(0));
    world.entities.push(Stored { unborn_until: None, wakes: Tick::NEVER, ..unborn });
    world.entities.last_mut().unwrap()
}

fn world_of<T: Entity>(game: &Game, state: T) -> Checkpoint {
    let mut world = world(game);
    add(&mut world, 1, state);
    world
}

fn reload(world: &Checkpoint, game: &Game) -> Result<Checkpoint, String> {
    migrate(game, &game.schema().unwrap(), decode(&encode(world).unwrap()).unwrap())
}

/// Checks that an entity is, to the byte, what the new game would have made.
#[track_caller]
fn assert_is<T: Entity>(world: &Checkpoint, id: u64, expected: T) {
    let entity = world.entities.iter().find(|entity| entity.id.0 == id).unwrap();
    assert_eq!(world.schema.kind(entity.kind).unwrap().name, <T as State>::NAME);
    assert_eq!((entity.at, &entity.record), (expected.position().unwrap_or_default(), &to_record(&expected)));
}

#[track_caller]
fn assert_refused(world: &Checkpoint, game: &Game, words: &[&str]) {
    let error = reload(world, game).expect_err("it was accepted");
    assert!(words.iter().all(|words| error.contains(words)), "{error}");
}
