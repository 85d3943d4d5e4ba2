//! The way between one client and its gateway.

use std::time::Duration;

use cellmesh_wire::Time;

use crate::network::{Conditions, End, Link, Network, Payload};

/// IPv4, UDP, QUIC's header and tag, and an acknowledgement.
const PACKET_OVERHEAD_BYTES: usize = 64;
/// A datagram that would wait longer than this at the bottleneck is dropped.
const MAX_QUEUE: Duration = Duration::from_millis(300);

/// One client's line.
#[derive(Debug)]
pub struct Line {
    /// Each way, if it is not as for all clients.
    pub link: Option<Link>,
    /// The bottleneck towards the client, if there is one.
    pub down_bytes_per_s: Option<u32>,
    /// When all that waits at the bottleneck has passed it.
    clear_at: Time,
}

/// What a payload takes on a client's line.
pub(crate) fn wire_bytes(payload: &Payload) -> usize {
    match payload {
        Payload::Reliable(message) => message.len(),
        Payload::Datagram(datagram) => datagram.len() + PACKET_OVERHEAD_BYTES,
        _ => 0,
    }
}

impl Line {
    pub(crate) fn new(conditions: &Conditions) -> Self {
        Self { link: None, down_bytes_per_s: conditions.down_bytes_per_s, clear_at: Time(0) }
    }

    pub(crate) fn link(&self, conditions: &Conditions) -> Link {
        self.link.unwrap_or(conditions.clients)
    }

    /// Reliable traffic is never dropped, as a transport would send it again, and so can hold up all else.
    pub(crate) fn send_down(
        &mut self,
        network: &mut Network,
        conditions: &Conditions,
        (from, to): (End, End),
        payload: Payload,
    ) {
        let mut link = self.link(conditions);
        if let Some(rate) = self.down_bytes_per_s {
            if matches!(payload, Payload::Datagram(_)) && self.clear_at - network.now > MAX_QUEUE {
                return;
            }
            let passing = Duration::from_secs(wire_bytes(&payload) as u64) / rate.max(1);
            self.clear_at = self.clear_at.max(network.now) + passing;
            link.delay += self.clear_at - network.now;
        }
        network.send(from, to, link, payload);
    }
}
