//! Node links over real loopback sockets.

#![cfg(feature = "server")]

mod delivery;
mod harness;
mod joining;
mod resuming;
mod strangers;
