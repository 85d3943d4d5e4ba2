//! The server mesh for seamless multiplayer worlds.
//!
//! You write a game as plain single-threaded code. cellmesh runs it as one world across many servers, and the
//! world is bit-identical on one of them or a hundred.
//!
//! | to | start at |
//! |---|---|
//! | make a first game | [`guide::tutorial`] |
//! | write a game | [`guide`], then [`Game`], [`Entity`] and [`Context`] |
//! | shoot, ride and trade over borders | [`guide::recipes`] |
//! | change a game that has saved worlds | [`guide::saving`] |
//! | test it | [`sim::Simulation`] |
//! | connect to it | [`client::Client`] |
//! | join it to a database, or observe it | [`service`] |
//! | run it inside your own program | [`server::Mesh`], [`server::Cell`] |
//!
//! A game client needs only the `client` feature: `default-features = false, features = ["client"]`.

// The derives name this crate, and `bench` uses them.
#[cfg(feature = "server")]
extern crate self as cellmesh;

#[cfg(feature = "client")]
#[doc(hidden)]
pub mod binding;
#[cfg(feature = "client")]
pub mod client;
#[cfg(feature = "server")]
mod commands;
mod error;
#[cfg(feature = "server")]
mod game;
#[cfg(feature = "server")]
#[doc = include_str!("../guide.md")]
pub mod guide {
    #[doc = include_str!("../recipes.md")]
    pub mod recipes {}
    #[doc = include_str!("../saving.md")]
    pub mod saving {}
    #[doc = include_str!("../tutorial.md")]
    pub mod tutorial {}
}
mod ids;
#[cfg(feature = "server")]
mod logging;
pub mod math;
mod random;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod service;
#[cfg(feature = "server")]
pub mod sim;
mod state;
#[cfg(feature = "server")]
mod table;

pub use cellmesh_derive::{Choice, Entity, Group, Message};
pub use glam::{self, DVec2, DVec3, Quat, Vec2, Vec3};

#[cfg(feature = "server")]
pub use self::commands::{Catalogue, run};
pub use self::error::Error;
#[cfg(feature = "server")]
pub use self::game::{
    Accept, Admission, Answer, Bot, Chunk, Context, Data, Delivery, Examine, Findings, Found, Founding, Game,
    Grape, Handle, Joining, KindOptions, Level, Neighbour, Priority, Query, Reclaim, Refusal, Saved,
    Settings, Settle, Shape, Think, Transfer, Wall, Zone,
};
pub use self::ids::{CellId, EntityId, Tick};
pub use self::random::Random;
#[doc(hidden)]
pub use self::state::derive_support as __private;
pub use self::state::{Blob, Entity, Field, Group, List, Message, Position, Request, Scalar, State, Text};
