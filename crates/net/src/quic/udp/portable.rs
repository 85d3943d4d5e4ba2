//! One system call for each packet, on systems without batches.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};

use super::{BATCH_PACKETS, Kind, Packet, RECEIVE_BYTES};
use crate::pool;

/// A client's socket or a server's. The latter must be read through mio, which on Windows re-arms it that way.
pub trait Socket {
    fn read(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)>;
}

impl Socket for UdpSocket {
    fn read(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.recv_from(buffer)
    }
}

#[cfg(feature = "server")]
impl Socket for mio::net::UdpSocket {
    fn read(&self, buffer: &mut [u8]) -> io::Result<(usize, SocketAddr)> {
        self.recv_from(buffer)
    }
}

/// Does nothing: packets are timed as they are read.
pub fn time_arrivals(_: &impl Socket) {}

/// Appends up to one batch of packets. True if more may wait.
pub fn receive(socket: &impl Socket, _: Kind, packets: &mut Vec<Packet>) -> io::Result<bool> {
    let mut buffer = [0; RECEIVE_BYTES];
    for _ in 0..BATCH_PACKETS {
        match socket.read(&mut buffer) {
            Ok((bytes, from)) => {
                packets.push(Packet { bytes: pool::copy(&buffer[..bytes]), from: Some(from), arrival: None })
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
            Err(error) => return Err(error),
        }
    }
    Ok(true)
}

/// Sends a packet to each target. What the kernel refuses is lost, as it might be on the way.
#[cfg(feature = "server")]
pub fn send(socket: &mio::net::UdpSocket, packets: &[Vec<u8>; BATCH_PACKETS], targets: &[SocketAddr]) {
    for (packet, target) in packets.iter().zip(targets) {
        _ = socket.send_to(packet, *target);
    }
}
