//! Internal to cellmesh: the real state machines in virtual time, with the contract checked at every tick.

mod check;
mod clients;
mod network;
mod sim;

pub use check::{Checker, Violation};
pub use network::{Conditions, Garble, Link};
pub use sim::{Sim, Tamper};
