//! Sending many packets in one system call.

use std::net::SocketAddr;

use mio::net::UdpSocket;

use super::channel::Outlet;
use super::udp::{self, BATCH_PACKETS};

/// The socket, and the packets that will leave it in one system call.
pub(super) struct Batch {
    pub socket: UdpSocket,
    /// The first `targets.len()` hold a packet.
    packets: [Vec<u8>; BATCH_PACKETS],
    targets: Vec<SocketAddr>,
    /// Wraps; only differences are used.
    pub total_bytes: usize,
}

impl Batch {
    pub fn new(socket: UdpSocket) -> Self {
        Self { socket, packets: std::array::from_fn(|_| Vec::new()), targets: Vec::new(), total_bytes: 0 }
    }

    pub fn send_all(&mut self) {
        if !self.targets.is_empty() {
            udp::send(&self.socket, &self.packets, &self.targets);
            self.targets.clear();
        }
    }
}

impl Outlet for Batch {
    fn buffer(&mut self) -> &mut Vec<u8> {
        let buffer = &mut self.packets[self.targets.len()];
        buffer.clear();
        buffer
    }

    fn send(&mut self, to: SocketAddr) {
        let bytes = self.packets[self.targets.len()].len() + udp::header_bytes(to);
        self.total_bytes = self.total_bytes.wrapping_add(bytes);
        self.targets.push(to);
        if self.targets.len() == BATCH_PACKETS {
            self.send_all();
        }
    }
}
