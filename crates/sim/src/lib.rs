//! Internal to cellmesh: the real state machines in virtual time, with the contract checked at every tick.

mod check;
mod clients;
pub mod cooperative;
mod line;
mod meter;
mod network;
mod sim;
mod work;

pub use check::{Checker, Violation};
pub use line::Line;
pub use meter::{Costs, Stopwatch};
pub use network::{Conditions, Garble, Link};
pub use sim::{Fault, Game, Sim, Tamper};
pub use work::Speeds;
