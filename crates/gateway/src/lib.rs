//! Internal to cellmesh: the gateway's state machine. It holds the clients' sessions, routes their deeds to the
//! cells, and streams each its own view. It has no game code, and knows nothing of QUIC.

mod allowance;
mod curve;
mod deeds;
mod editions;
mod expulsions;
mod feeds;
mod gate;
mod gateway;
mod load;
mod outbox;
mod posts;
mod session;
mod sessions;
mod stream;
mod tickets;
mod zone;
mod zones;

pub use gateway::{ClientLink, Clients, Gateway, MAX_CLIENTS};
