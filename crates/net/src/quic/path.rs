//! What lies between a client's connection and its server: the socket, any impairment, and the count of what crosses.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::{Instant, SystemTime};

use bytes::BytesMut;

use super::channel::Outlet;
use super::impairment::{Impairment, Lane};
use super::traffic::Meter;
use super::udp::{self, Packet};
use crate::pool;

/// The most batches read in one `receive`.
const MAX_BATCHES_PER_RECEIVE: usize = 64;

struct Lanes {
    up: Lane<BytesMut>,
    down: Lane<Packet>,
}

pub(super) struct Path {
    socket: UdpSocket,
    lanes: Option<Box<Lanes>>,
    pub server: SocketAddr,
    pub meter: Meter,
    /// The server's host has answered that the port is closed.
    pub was_refused: bool,
}

/// A path at one instant, and a buffer to build packets in.
pub(super) struct Departure<'a> {
    pub path: &'a mut Path,
    pub now: Instant,
    pub buffer: &'a mut Vec<u8>,
}

impl Outlet for Departure<'_> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        self.buffer.clear();
        self.buffer
    }

    fn send(&mut self, to: SocketAddr) {
        self.path.meter.count_sent(self.buffer.len() + udp::header_bytes(to));
        match &mut self.path.lanes {
            Some(lanes) => lanes.up.push(self.now, |_| pool::copy(self.buffer)),
            None => self.path.write(self.buffer),
        }
    }
}

impl Path {
    pub fn open(server: SocketAddr, impairment: Impairment) -> io::Result<Self> {
        let socket = match server {
            SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
            SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
        }?;
        socket.connect(server)?;
        socket.set_nonblocking(true)?;
        udp::time_arrivals(&socket);
        let lanes = (!impairment.is_none())
            .then(|| Box::new(Lanes { up: Lane::new(impairment, 0), down: Lane::new(impairment, 1) }));
        Ok(Self { socket, lanes, server, meter: Meter::default(), was_refused: false })
    }

    fn write(&mut self, packet: &[u8]) {
        if let Err(error) = self.socket.send(packet) {
            self.note(&error);
        }
    }

    /// Any other error costs one packet, which QUIC copes with.
    fn note(&mut self, error: &io::Error) {
        self.was_refused |= matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset);
    }

    /// Fills the empty `packets` with those that have arrived.
    pub fn receive(&mut self, now: Instant, packets: &mut Vec<Packet>) {
        for _ in 0..MAX_BATCHES_PER_RECEIVE {
            match udp::receive(&self.socket, udp::Kind::Client, packets) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.note(&error),
            }
        }
        let Some(Lanes { down, .. }) = self.lanes.as_deref_mut() else { return };
        for packet in packets.drain(..) {
            // The hold runs from the arrival, so it is exact however seldom the socket is read.
            let (arrival, at) = packet.times(now, SystemTime::now());
            down.push(at, |hold| Packet { arrival: Some(arrival + hold), ..packet });
        }
        packets.extend(std::iter::from_fn(|| down.pop(now)));
    }

    /// Sends the held packets whose time has come, and says when the next one's does.
    pub fn release(&mut self, now: Instant) -> Option<Instant> {
        while let Some(packet) = self.lanes.as_mut()?.up.pop(now) {
            self.write(&packet);
        }
        self.lanes.as_ref()?.up.next_due()
    }

    /// Sends all that is held and impairs no more, for a client that will not be polled again.
    pub fn mend(&mut self) {
        let mut due = self.lanes.as_ref().and_then(|lanes| lanes.up.next_due());
        while let Some(at) = due {
            due = self.release(at);
        }
        self.lanes = None;
    }
}
