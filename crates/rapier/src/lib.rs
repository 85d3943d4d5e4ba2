#![doc = include_str!("../README.md")]

mod body;
mod convert;
mod engine;
mod piles;

use cellmesh::{DVec3, Entity, Game, Group, Neighbour, Quat};

/// What makes an entity a rigid body. Its kind also needs a `DVec3` position and a shape (or its cell panics), which this `rotation`
/// should [turn](cellmesh::KindOptions::turned_by).
///
/// The step of each tick is written here before the entity's handlers run. Write the velocities to push it, and the
/// rotation or the position to place it.
#[derive(Group, Clone, Copy, Debug, Default, PartialEq)]
pub struct RigidBody {
    /// How it is turned. Clients get this alone.
    pub rotation: Quat,
    /// Units a second.
    #[field(server)]
    pub velocity: DVec3,
    /// Radians a second, about the world's axes.
    #[field(server)]
    pub spin: DVec3,
    #[doc(hidden)]
    #[field(server)]
    is_asleep: bool,
    /// Whether it rides, and so is out of the simulation on every cell.
    #[doc(hidden)]
    #[field(server)]
    is_carried: bool,
}

impl RigidBody {
    /// One that is still, and is awake until it has settled.
    pub fn new(rotation: Quat) -> Self {
        Self { rotation, ..Self::default() }
    }

    /// One that stays where it is until it is touched or pushed.
    pub fn asleep(rotation: Quat) -> Self {
        Self { rotation, is_asleep: true, ..Self::default() }
    }

    /// Whether it has come to rest, or rides. Its entity can then [sleep](cellmesh::Context::sleep), and is woken when it moves.
    pub fn is_asleep(&self) -> bool {
        self.is_carried || self.is_asleep && self.velocity == DVec3::ZERO && self.spin == DVec3::ZERO
    }
}

/// What a kind of body is made of.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Material {
    density: f64,
    friction: f64,
    restitution: f64,
    damping: f64,
}

impl Default for Material {
    fn default() -> Self {
        Self { density: 1000.0, friction: 0.6, restitution: 0.0, damping: 0.0 }
    }
}

#[track_caller]
fn within(what: &str, value: f64, least: f64, most: f64) -> f64 {
    assert!((least..=most).contains(&value), "{what} is {value}; it must be from {least} to {most}");
    value
}

/// # Panics
/// Each of these, if its number is out of range.
impl Material {
    /// Mass for each unit of volume: from 0.001 to 1e9, and 1,000 by default.
    pub fn density(self, density: f64) -> Self {
        Self { density: within("density", density, 1e-3, 1e9), ..self }
    }

    /// From 0 to 10, and 0.6 by default, as is the level's. Two that touch have their mean.
    pub fn friction(self, friction: f64) -> Self {
        Self { friction: within("friction", friction, 0.0, 10.0), ..self }
    }

    /// How much it bounces: from 0, the default and the level's, to 1. Two that touch have their mean.
    pub fn restitution(self, restitution: f64) -> Self {
        Self { restitution: within("restitution", restitution, 0.0, 1.0), ..self }
    }

    /// The share of its velocity and spin that it loses, as a rate for each second: from 0, the default, to 1,000.
    pub fn damping(self, damping: f64) -> Self {
        Self { damping: within("damping", damping, 0.0, 1e3), ..self }
    }
}

/// The laws of a game's physics.
#[derive(Clone, Debug)]
#[must_use]
pub struct Physics {
    gravity: DVec3,
    max_pile: usize,
    materials: Vec<(IsKind, Material)>,
}

type IsKind = fn(&Neighbour) -> bool;

impl Default for Physics {
    fn default() -> Self {
        Self { gravity: DVec3::NEG_Z * 9.81, max_pile: 128, materials: Vec::new() }
    }
}

impl Physics {
    /// Units a second, gained each second; by default 9.81 down along z.
    ///
    /// # Panics
    /// If it is more than 1e9.
    pub fn gravity(self, gravity: DVec3) -> Self {
        within("gravity", gravity.length(), 0.0, 1e9);
        Self { gravity, ..self }
    }

    /// The most bodies in a pile that is gathered on one cell; 128 by default.
    pub fn max_pile(self, max_pile: usize) -> Self {
        Self { max_pile, ..self }
    }

    /// What a kind is made of, if not of the default material.
    pub fn material<T: Entity>(mut self, material: Material) -> Self {
        self.materials.insert(0, (|entity| entity.is::<T>(), material));
        self
    }

    /// Has a game's [`RigidBody`] entities obey these laws, and collide with each other and with its level.
    pub fn add_to(self, game: Game) -> Game {
        game.engine(move || engine::Rapier::new(self.clone()))
    }

    fn material_of(&self, entity: &Neighbour) -> Material {
        self.materials.iter().find(|each| each.0(entity)).map(|each| each.1).unwrap_or_default()
    }
}
