//! Packets in and out of a non-blocking UDP socket, in batches where the system has calls for that.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod system;

use std::net::SocketAddr;
use std::time::{Instant, SystemTime};

use bytes::BytesMut;
#[cfg(feature = "server")]
pub(super) use system::send;
pub(super) use system::{receive, time_arrivals};

/// The most packets in one system call.
pub(super) const BATCH_PACKETS: usize = 32;
/// The largest packet that is read whole. Other QUIC stacks open with more than the 1,200 bytes that we send.
const RECEIVE_BYTES: usize = 1500;

/// The sorts of socket, which differ in what the kernel reports with a packet.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "server"), expect(dead_code))]
pub(super) enum Kind {
    Client,
    ServerV4,
    ServerV6,
}

pub(super) struct Packet {
    /// A buffer of its own, so that a datagram kept by the game holds on to nothing else.
    pub bytes: BytesMut,
    /// To be trusted only on a server's socket.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    pub from: Option<SocketAddr>,
    /// When the kernel received it, if it says.
    pub arrival: Option<SystemTime>,
}

impl Packet {
    /// When it arrived by each clock, given a reading of both.
    pub fn times(&self, now: Instant, wall_clock: SystemTime) -> (SystemTime, Instant) {
        let arrival = self.arrival.unwrap_or(wall_clock);
        let waited = wall_clock.duration_since(arrival).unwrap_or_default();
        (arrival, now.checked_sub(waited).unwrap_or(now))
    }
}

/// The bytes of the IP and UDP headers on a packet to or from `remote`.
pub(super) fn header_bytes(remote: SocketAddr) -> usize {
    if remote.ip().to_canonical().is_ipv4() { 20 + 8 } else { 40 + 8 }
}
