//! Internal to cellmesh: the client's state machine. It knows nothing of QUIC.

mod client;
mod history;
mod inputs;
mod view;

pub use client::{Client, ClientError, Event, Stats};
pub use view::{Seen, View};
