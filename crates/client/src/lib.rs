//! Internal to cellmesh: the client's state machine. It knows nothing of QUIC.

mod client;
mod clock;
mod decoder;
mod inputs;
mod parts;
mod picture;
mod receipts;
mod shelf;
mod tether;
mod trail;
mod view;

pub use client::{Client, ClientError, Contact, Event, Stats};
pub use picture::Picture;
pub use trail::Trail;
pub use view::{Seen, View};
