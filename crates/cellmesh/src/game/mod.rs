//! A game: its declaration, what its code can do, and the runner that calls it.

mod builder;
mod chunks;
mod context;
mod cooperative;
mod counts;
mod delivery;
mod engine;
mod exchanges;
pub mod foreign;
mod grapes;
mod groups;
mod handlers;
mod hooks;
mod jobs;
mod kind_options;
mod migration;
mod neighbour;
mod pages;
mod panics;
mod queries;
mod runner;
mod settings;
mod shape;
mod workers;
mod zones;

pub use self::builder::Game;
pub use self::chunks::Chunk;
pub use self::context::Context;
pub use self::delivery::{Delivery, Priority};
pub use self::engine::{Engine, Scene, Turn};
pub use self::exchanges::{Accept, Reclaim, Refusal, Settle};
pub use self::grapes::Grape;
pub use self::hooks::{Admission, Data, Founding, Joining};
pub use self::kind_options::KindOptions;
pub use self::migration::Saved;
pub use self::neighbour::Neighbour;
pub(crate) use self::pages::{inspector_pages, player_pages};
pub use self::queries::{Examine, Findings, Found, Query, Wall};
pub use self::runner::merge;
pub(crate) use self::runner::stage::Stage;
pub use self::runner::stage::{CellEvent, EngineTick, Way};
pub(crate) use self::runner::{Runner, Timing, update};
pub use self::settings::Settings;
pub use self::shape::{Level, Shape};
pub use self::zones::{Transfer, Zone};
use crate::client::Session;
use crate::{Entity, Message, Request, State};

/// What an entity does in each tick that it is awake.
pub trait Think: Entity {
    /// Runs after the tick's messages have been handled.
    fn think(&mut self, world: &mut Context);
}

/// What an entity does with a message. Implement it on a kind, or on a group for every kind that has it.
pub trait Handle<M: Message>: State {
    /// Runs once for each message.
    fn handle(&mut self, message: M, world: &mut Context);
}

/// How an entity replies to its player.
pub trait Answer<R: Request>: State {
    /// Runs once for each request.
    fn answer(&mut self, request: R, world: &mut Context) -> R::Reply;
}

/// A player made of code, for `bots`, `dev --bots` and the simulator.
pub trait Bot: Send + 'static {
    /// Runs about once a tick. To be the same in every simulation, it must use no clock but the session's.
    fn act(&mut self, session: &mut Session);
}

pub(crate) fn bot_name(index: usize) -> String {
    format!("bot{index}")
}
