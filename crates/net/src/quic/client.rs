//! A client's one connection, polled from its game loop.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use quinn_proto::{DatagramEvent, Endpoint};

use super::channel::{Channel, ChannelEvent, Outlet};
use super::limits::CLIENT_QUIET;
use super::traffic::Meter;
use super::udp::{self, Packet};
use super::{CloseReason, QuicError, Traffic, config};
use crate::tls::SERVER_NAME;

/// The most batches read in one `receive`.
const MAX_BATCHES_PER_RECEIVE: usize = 8;

/// What a client's connection reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClientEvent {
    /// The handshake is over, and the server is the one that was pinned.
    Connected,
    /// The server's next message.
    Message(Bytes),
    /// A datagram. They may be lost or reordered.
    Datagram(Bytes),
    /// The last event. It does not follow [`QuicClient::close`].
    Closed(CloseReason),
}

/// A connection to a server, on a non-blocking socket of its own. Call `receive` and `flush` every frame.
pub struct QuicClient {
    endpoint: Endpoint,
    channel: Box<Channel>,
    wire: Wire,
    /// Something is waiting that should not be held back for an input to ride on.
    is_due: bool,
    /// No more events will be reported.
    is_over: bool,
    /// The latest instant that the connection has been told of; it must not see time run backwards.
    clock: Instant,
    last_sent: Instant,
}

/// The socket, and the count of what crosses it.
struct Wire {
    socket: UdpSocket,
    server: SocketAddr,
    buffer: Vec<u8>,
    meter: Meter,
    /// The server's host has answered that the port is closed.
    was_refused: bool,
}

impl Outlet for Wire {
    fn buffer(&mut self) -> &mut Vec<u8> {
        self.buffer.clear();
        &mut self.buffer
    }

    fn send(&mut self, _: SocketAddr) {
        match self.socket.send(&self.buffer) {
            Ok(bytes) => self.meter.count_sent(bytes + udp::header_bytes(self.server)),
            Err(error) => self.note(&error),
        }
    }
}

impl Wire {
    /// Any other error costs one packet, which QUIC copes with.
    fn note(&mut self, error: &io::Error) {
        self.was_refused |= matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset);
    }
}

impl QuicClient {
    /// Starts a handshake with the server whose certificate has this SHA-256 hash. It does not block.
    pub fn connect(server: SocketAddr, certificate_hash: [u8; 32]) -> Result<Self, QuicError> {
        let error = |cause| QuicError::Connect { address: server, cause };
        let (mut endpoint, config) = config::client(certificate_hash)?;
        let now = Instant::now();
        let (handle, connection) = endpoint
            .connect(now, config, server, SERVER_NAME)
            .map_err(|cause| error(io::Error::other(cause)))?;
        let socket = open_socket(server).map_err(error)?;
        let mut client = Self {
            endpoint,
            channel: Box::new(Channel::new(handle, connection)),
            wire: Wire { socket, server, buffer: Vec::new(), meter: Meter::default(), was_refused: false },
            is_due: true,
            is_over: false,
            clock: now,
            last_sent: now,
        };
        client.flush(now);
        Ok(client)
    }

    /// Reads the waiting packets, runs the timers, and appends what happened.
    pub fn receive(&mut self, now: Instant, events: &mut Vec<ClientEvent>) {
        if self.is_over {
            return;
        }
        let mut packets = Vec::new();
        for _ in 0..MAX_BATCHES_PER_RECEIVE {
            match udp::receive(&self.wire.socket, udp::Kind::Client, &mut packets) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => self.wire.note(&error),
            }
        }
        for packet in packets {
            self.handle_packet(now, packet, events);
        }
        self.clock = self.clock.max(now);
        self.advance(None, events);
        // Anyone can forge the refusal, so it is not allowed to end an established connection.
        if self.wire.was_refused && self.channel.connection.is_handshaking() && !self.is_over {
            self.is_over = true;
            events.push(ClientEvent::Closed(CloseReason::Unreachable(self.wire.server)));
        }
    }

    fn handle_packet(&mut self, now: Instant, packet: Packet, events: &mut Vec<ClientEvent>) {
        let wall_clock = SystemTime::now();
        let arrival = packet.arrival.unwrap_or(wall_clock);
        let server = self.wire.server;
        self.wire.meter.count_received(arrival, packet.bytes.len() + udp::header_bytes(server));
        // The wait in the socket is ours, not the path's, and must not count in the round trip.
        let waited = wall_clock.duration_since(arrival).unwrap_or_default();
        self.clock = self.clock.max(now.checked_sub(waited).unwrap_or(now));
        self.is_due |= self.channel.connection.is_handshaking();
        let event = self.endpoint.handle(self.clock, server, None, None, packet.bytes, self.wire.buffer());
        if let Some(DatagramEvent::ConnectionEvent(_, event)) = event {
            self.advance(Some(event), events);
        }
    }

    fn advance(&mut self, packet: Option<quinn_proto::ConnectionEvent>, events: &mut Vec<ClientEvent>) {
        if self.is_over {
            return;
        }
        self.channel.advance(self.clock, packet, &mut self.endpoint, |event| {
            let event = match event {
                ChannelEvent::Connected => ClientEvent::Connected,
                ChannelEvent::Message(message) => ClientEvent::Message(message),
                ChannelEvent::Datagram(datagram) => ClientEvent::Datagram(datagram),
                ChannelEvent::Lost(error) => ClientEvent::Closed(CloseReason::of(error)),
                ChannelEvent::Failed(fault) => ClientEvent::Closed(CloseReason::Stream(fault.to_string())),
            };
            self.wire.meter.is_streaming |= matches!(event, ClientEvent::Datagram(_));
            self.is_over |= matches!(event, ClientEvent::Closed(_));
            events.push(event);
        });
        // The caller has no reason to flush a closed client, but the server should hear of it.
        if self.is_over {
            self.channel.transmit(self.clock, &mut self.wire);
        }
    }

    /// Queues a message, even before `Connected`. One over the [limits](super::limits) closes the connection.
    pub fn send_message(&mut self, message: &[u8]) {
        self.channel.send_message(message);
        self.is_due = true;
    }

    /// Queues a datagram for the next flush. One too large for a packet is dropped.
    pub fn send_datagram(&mut self, datagram: Bytes) {
        self.channel.send_datagram(datagram);
        self.is_due = true;
    }

    /// The largest datagram that shares its packet with an acknowledgement. Zero until the server has answered.
    pub fn max_datagram(&mut self) -> usize {
        self.channel.max_datagram()
    }

    /// Sends what is queued. With nothing queued it stays silent for [`CLIENT_QUIET`] after its last packet, so that
    /// acknowledgements ride on inputs however often it is called.
    pub fn flush(&mut self, now: Instant) {
        let is_due =
            self.is_due || now >= self.last_sent + CLIENT_QUIET || self.channel.connection.is_handshaking();
        if self.is_over || !is_due {
            return;
        }
        self.is_due = false;
        self.clock = self.clock.max(now);
        let packets_before = self.wire.meter.traffic.up_packets;
        self.channel.transmit(self.clock, &mut self.wire);
        if self.wire.meter.traffic.up_packets > packets_before {
            self.last_sent = now;
        }
    }

    /// Sends what is queued, once, then tells the server that the client has left. Dropping it does the same.
    pub fn close(&mut self, now: Instant) {
        if !self.is_over {
            self.flush(now);
            self.is_over = true;
            self.channel.close(now, "");
            self.channel.transmit(now, &mut self.wire);
        }
    }

    /// What the connection has carried so far.
    pub fn traffic(&self) -> Traffic {
        Traffic { round_trip: self.channel.connection.rtt(), ..self.wire.meter.traffic }
    }
}

impl Drop for QuicClient {
    fn drop(&mut self) {
        self.close(Instant::now());
    }
}

fn open_socket(server: SocketAddr) -> io::Result<UdpSocket> {
    let socket = match server {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    socket.connect(server)?;
    socket.set_nonblocking(true)?;
    udp::time_arrivals(&socket);
    Ok(socket)
}
