//! Game code that belongs to no entity: the start of the world, a player's arrival, and shared data.

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::sync::Arc;

use cellmesh_cell::{self as cell, Cell, Join, Newborn, Senses};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::visit::{Login, shortened};

use super::neighbour::worldwide;
use crate::__private::to_record;
use crate::{Entity, EntityId, Position, Random, State, Tick};

pub(super) fn newborn<T: Entity>(schema: &Schema, entity: &T) -> Newborn {
    let kind = schema
        .kind_index(T::TAG)
        .unwrap_or_else(|| panic!("`{}` is spawned, and is in no `.kind()`", T::NAME));
    Newborn { kind, at: entity.position().unwrap_or_default(), record: to_record(entity) }
}

/// The read-only values that [`Game::data`](crate::Game::data) was given.
#[derive(Clone, Default)]
pub struct Data(BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl Data {
    pub(super) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Arc::new(value));
    }

    pub(super) fn find<T: 'static>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }

    /// The value of a type.
    ///
    /// # Panics
    /// If the game was given none.
    pub fn get<T: 'static>(&self) -> &T {
        self.find().unwrap_or_else(|| panic!("the game has no `.data()` of type `{}`", type_name::<T>()))
    }
}

/// A world that is being made.
pub struct Founding<'a> {
    pub(super) cell: &'a mut Cell,
    data: &'a Data,
    random: Random,
}

impl<'a> Founding<'a> {
    pub(super) fn new(cell: &'a mut Cell, data: &'a Data) -> Self {
        Self { random: Random::new(cell.seed()), cell, data }
    }

    /// Makes an entity that exists at tick 0.
    ///
    /// # Panics
    /// If its kind is not in the game.
    pub fn spawn<T: Entity>(&mut self, entity: T) -> EntityId {
        self.spawn_later(Tick::ZERO, entity)
    }

    /// Makes an entity that exists from the end of a later tick.
    pub fn spawn_later<T: Entity>(&mut self, birth: Tick, entity: T) -> EntityId {
        let newborn = newborn(self.cell.schema(), &entity);
        EntityId(self.cell.plant(newborn, birth.0))
    }

    /// A new stream of random numbers, which derives from the world's seed.
    pub fn random(&mut self) -> Random {
        Random::new(self.random.bits())
    }

    /// As [`Context::data`](crate::Context::data).
    pub fn data<T: 'static>(&self) -> &'a T {
        self.data.get()
    }
}

/// What becomes of a player. [`Joining`] makes one.
#[must_use]
pub struct Admission(pub(super) cell::Admission);

/// A player who asks to come in.
pub struct Joining<'a> {
    login: &'a Login,
    senses: Senses<'a>,
    data: &'a Data,
    random: Random,
}

impl<'a> Joining<'a> {
    pub(super) fn new(join: &'a Join, senses: Senses<'a>, data: &'a Data) -> Self {
        Self { login: &join.login, senses, data, random: Random::new(join.random_seed) }
    }

    /// The name that the client gave: any text of at most 64 bytes.
    pub fn name(&self) -> &'a str {
        &self.login.name
    }

    /// The player's id, which their token proves. A guest has none.
    pub fn player(&self) -> Option<&'a str> {
        self.login.identity.player.as_deref()
    }

    /// A new stream of random numbers, which derives from the world's seed, the visit and the tick.
    pub fn random(&mut self) -> Random {
        Random::new(self.random.bits())
    }

    /// As [`Context::data`](crate::Context::data).
    pub fn data<T: 'static>(&self) -> &'a T {
        self.data.get()
    }

    /// As [`Context::worldwide`](crate::Context::worldwide).
    pub fn worldwide<S: State>(&self) -> impl Iterator<Item = (EntityId, S::Seen)> + use<'a, S> {
        worldwide::<S>(self.senses)
    }

    /// The player drives this entity, which exists in K ticks.
    ///
    /// # Panics
    /// If its kind is not in the game.
    pub fn spawn<T: Entity>(&self, entity: T) -> Admission {
        Admission(cell::Admission::Play(newborn(self.senses.schema(), &entity)))
    }

    /// The player looks on from a place.
    pub fn spectate(&self, at: impl Position) -> Admission {
        Admission(cell::Admission::Spectate(at.to_space()))
    }

    /// The player is turned away, and told the reason.
    pub fn refuse(&self, reason: &str) -> Admission {
        Admission(cell::Admission::Refuse(shortened(reason)))
    }
}
