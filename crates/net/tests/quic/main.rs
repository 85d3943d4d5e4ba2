//! QUIC over real loopback sockets. Time is an argument, so the tests step it instead of sleeping.

#![cfg(feature = "server")]

mod closing;
mod crowds;
mod delivery;
mod harness;
mod packets;
