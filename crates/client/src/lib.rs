//! Internal to cellmesh: the client's state machine. It knows nothing of QUIC.

mod client;
mod decoder;
mod inputs;
mod receipts;
mod shelf;
mod view;

pub use client::{Client, ClientError, Event, Stats};
pub use view::{Seen, View};
