//! The names of entities, ticks and cells.

use std::fmt;
use std::ops::{Add, Sub};

use cellmesh_wire as wire;

/// Names an entity for its whole life, on every cell and client.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId(pub(crate) wire::EntityId);

impl EntityId {
    /// The number that dumps show. It is below 2<sup>63</sup>.
    pub fn to_bits(self) -> u64 {
        self.0.0
    }

    /// The id with that number.
    pub fn from_bits(bits: u64) -> Self {
        Self(wire::EntityId(bits))
    }
}

/// A step of the world. The first entities stand at tick 0, and first think in tick 1.
///
/// A field of this type is a timer: it needs no counting down, so its entity can sleep.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tick(pub(crate) wire::Tick);

impl Tick {
    /// The start of the world.
    pub const ZERO: Self = Self(wire::Tick(0));
    /// Later than every tick that will run.
    pub const NEVER: Self = Self(wire::Tick::NEVER);

    /// Its number.
    pub fn number(self) -> i64 {
        self.0.0
    }
}

impl Add<u32> for Tick {
    type Output = Self;
    fn add(self, ticks: u32) -> Self {
        Self(self.0 + i64::from(ticks))
    }
}

impl Sub for Tick {
    type Output = i64;
    fn sub(self, earlier: Self) -> i64 {
        self.0 - earlier.0
    }
}

/// Names a cell, for operators and tests. Game code is never told one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CellId(pub(crate) wire::CellId);

impl CellId {
    /// The number that `status` and dumps show. The first cell is 1.
    pub fn number(self) -> u32 {
        self.0.0
    }

    /// The cell with that number.
    pub fn from_number(number: u32) -> Self {
        Self(wire::CellId(number))
    }
}

macro_rules! show_as_number {
    ($($ty:ident),*) => {$(
        impl fmt::Display for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, f)
            }
        }
    )*};
}

show_as_number!(EntityId, Tick, CellId);
