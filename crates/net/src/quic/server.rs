//! A gateway's end of all its clients' connections, on one socket.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::{Bytes, BytesMut};
use mio::net::UdpSocket;
use quinn_proto::{ConnectionHandle, DatagramEvent, Incoming};
use rustc_hash::FxHashMap;

use super::batch::Batch;
use super::channel::{Channel, Outlet};
use super::limits::{HANDSHAKE_TIMEOUT, IDLE_TIMEOUT};
use super::porter::{Places, Porter, Verdict};
use super::slot::{Census, Phase, Shared, Slot};
use super::usher::Usher;
use super::webtransport::PARTING;
use super::{Pins, QuicError, config, port, udp};
use crate::certificates::Certificates;
use crate::quota::Meter;

/// The most batches read in one `receive`.
const MAX_BATCHES_PER_RECEIVE: usize = 16;
/// After this many new connections `receive` reads no further batch, as each costs a signature.
const MAX_ACCEPTS_PER_RECEIVE: u64 = 16;
/// The flush periods that a connection may miss before `sweep` serves it.
const MAX_MISSED_FLUSHES: u32 = 2;
const LINGER_STEP: Duration = Duration::from_millis(5);

/// One connection. A server never gives the same number twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

/// What a server's connections report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ServerEvent {
    /// The first event of a connection: its handshake is over.
    Connected(ConnectionId),
    /// A client's next message.
    Message(ConnectionId, Bytes),
    /// A datagram. They may be lost or reordered.
    Datagram(ConnectionId, Bytes),
    /// The last event of a connection: the client left, fell silent, or met one of the [limits](super::limits).
    Closed(ConnectionId),
}

/// Accepts clients and sends to each only when told to. Calls about a connection that has closed do nothing.
pub struct QuicServer {
    shared: Shared,
    slots: FxHashMap<ConnectionId, Slot>,
    ids: FxHashMap<ConnectionHandle, ConnectionId>,
    last_id: u64,
    address: SocketAddr,
    certificates: Certificates,
    porter: Porter,
    neglect: Duration,
    /// The latest instant that any connection has been told of; none must see time run backwards.
    clock: Instant,
    /// Empty between calls.
    packets: Vec<udp::Packet>,
    usher: Arc<Usher>,
    /// Which of the port's servers this is.
    index: usize,
}

impl QuicServer {
    /// Makes `count` servers that share a port and their certificates, and nothing else. New clients are spread evenly
    /// over them. There is only one where the system cannot do that, and never over
    /// [`MAX_SERVERS_PER_PORT`](super::limits::MAX_SERVERS_PER_PORT). Once one is dropped, the rest can only send.
    ///
    /// Each holds `max_connections`. The caller means to flush each connection once every `flush_period`.
    pub fn bind(
        address: SocketAddr,
        count: usize,
        max_connections: usize,
        flush_period: Duration,
        certificates: &Certificates,
    ) -> Result<Vec<Self>, QuicError> {
        let error = |cause| QuicError::Bind { address, cause };
        let sockets = port::open(address, count).map_err(error)?;
        let address = sockets[0].local_addr().map_err(error)?;
        let neglect = flush_period.saturating_mul(MAX_MISSED_FLUSHES).min(IDLE_TIMEOUT / 4);
        let endpoints = config::servers(sockets.len(), flush_period, neglect, certificates)?;
        let usher = Arc::new(Usher::new(sockets.len()));
        let server = |(index, (socket, endpoint))| Self {
            index,
            usher: usher.clone(),
            address,
            shared: Shared {
                endpoint,
                batch: Batch::new(socket),
                census: Census::default(),
                events: Vec::new(),
                warmed: None,
            },
            slots: FxHashMap::default(),
            ids: FxHashMap::default(),
            last_id: 0,
            certificates: certificates.clone(),
            porter: Porter::new(Instant::now(), max_connections),
            neglect,
            clock: Instant::now(),
            packets: Vec::new(),
        };
        Ok(sockets.into_iter().zip(endpoints).enumerate().map(server).collect())
    }

    /// The address that the server listens on.
    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// What clients must pin. Asking is what renews the certificate, so a caller that lasts keeps asking.
    pub fn pins(&self) -> Pins {
        self.certificates.pins(SystemTime::now())
    }

    /// Whether browsers are shown the operator's certificate, and need no hash.
    pub fn has_supplied_certificate(&self) -> bool {
        self.certificates.are_supplied()
    }

    /// How many connections there are, those that are handshaking or closing included.
    pub fn connections(&self) -> usize {
        self.slots.len()
    }

    /// Whether some client is waiting for an answer that only `receive` gives.
    pub fn is_handshaking(&self) -> bool {
        self.shared.census.handshaking > 0
    }

    /// Tells the port how loaded this server is, where 1 is full. From then on new clients are not spread evenly, but
    /// go to the first server that is not full, or else the least loaded. One that has never said counts as empty.
    pub fn report_load(&mut self, load: f32) {
        self.usher.report(self.index, load, &self.shared.batch.socket);
    }

    /// Blocks until a packet is waiting, which it leaves there, or `timeout` has passed. True if one is.
    pub fn wait_for_packet(&mut self, timeout: Duration) -> io::Result<bool> {
        port::wait(self.socket(), timeout)
    }

    pub(crate) fn socket(&mut self) -> &mut UdpSocket {
        &mut self.shared.batch.socket
    }

    /// Reads a bounded number of waiting packets and appends what happened. True if more may wait.
    ///
    /// Handshakes are answered at once. Established connections send nothing here, not even acknowledgements.
    pub fn receive(&mut self, now: Instant, events: &mut Vec<ServerEvent>) -> bool {
        let kind = if self.address.is_ipv4() { udp::Kind::ServerV4 } else { udp::Kind::ServerV6 };
        let (first_id, mut packets, mut has_more) = (self.last_id, std::mem::take(&mut self.packets), false);
        let wall_clock = SystemTime::now();
        for _ in 0..MAX_BATCHES_PER_RECEIVE {
            // An error concerns one earlier packet, and others may wait behind it.
            has_more = udp::receive(&self.shared.batch.socket, kind, &mut packets).unwrap_or(true);
            for packet in packets.drain(..) {
                if let Some(from) = packet.from {
                    // The wait in the socket is ours, not the path's, and must count in neither end's round trip.
                    self.clock = self.clock.max(packet.times(now, wall_clock).1);
                    self.handle_packet(now, from, packet.bytes);
                }
            }
            if !has_more || self.last_id - first_id >= MAX_ACCEPTS_PER_RECEIVE {
                break;
            }
        }
        self.packets = packets;
        self.send_batch();
        events.append(&mut self.shared.events);
        has_more
    }

    fn handle_packet(&mut self, now: Instant, from: SocketAddr, bytes: BytesMut) {
        match self.shared.endpoint.handle(self.clock, from, None, None, bytes, self.shared.batch.buffer()) {
            Some(DatagramEvent::ConnectionEvent(handle, packet)) => {
                let Some(slot) = self.ids.get(&handle).and_then(|id| self.slots.get_mut(id)) else { return };
                slot.warm(&mut self.shared);
                let was_handshaking = slot.phase == Phase::Handshaking;
                slot.advance(self.clock, Some(packet), &mut self.shared);
                if was_handshaking {
                    self.clock = now;
                    slot.transmit(now, &mut self.shared.batch);
                }
            }
            Some(DatagramEvent::NewConnection(incoming)) => self.admit(now, incoming),
            Some(DatagramEvent::Response(response)) => self.shared.batch.send(response.destination),
            None => {}
        }
    }

    fn admit(&mut self, now: Instant, incoming: Incoming) {
        let Shared { endpoint, batch, census, .. } = &mut self.shared;
        let (from, is_validated) = (incoming.remote_address().ip(), incoming.remote_address_validated());
        let response = match self.porter.judge(now, from, is_validated, census, self.slots.len()) {
            Verdict::Refuse => Some(endpoint.refuse(incoming, batch.buffer())),
            Verdict::Defer => return endpoint.ignore(incoming),
            Verdict::Retry => endpoint
                .retry(incoming, batch.buffer())
                .map_err(|error| endpoint.ignore(error.into_incoming()))
                .ok(),
            Verdict::Accept(places) => match endpoint.accept(incoming, now, batch.buffer(), None) {
                Ok((handle, connection)) => return self.add(now, Channel::new(handle, connection), places),
                Err(error) => error.response,
            },
        };
        if let Some(response) = response {
            batch.send(response.destination);
        }
    }

    fn add(&mut self, now: Instant, channel: Channel, places: Places) {
        (self.last_id, self.clock) = (self.last_id + 1, now);
        let id = ConnectionId(self.last_id);
        self.ids.insert(channel.handle, id);
        self.shared.census.handshaking += 1;
        let mut slot = Slot {
            id,
            channel: Box::new(channel),
            phase: Phase::Handshaking,
            since: now,
            sent_bytes: 0,
            places,
            meter: Meter(now),
        };
        slot.advance(now, None, &mut self.shared);
        slot.transmit(now, &mut self.shared.batch);
        self.slots.insert(id, slot);
    }

    fn established(&mut self, id: ConnectionId) -> Option<&mut Channel> {
        let slot = self.slots.get_mut(&id).filter(|slot| slot.phase == Phase::Established)?;
        slot.warm(&mut self.shared);
        Some(&mut slot.channel)
    }

    /// Queues a message for the next flush.
    ///
    /// A message or a backlog over the [limits](super::limits) closes the connection with that reason, and a `Closed`
    /// event follows.
    pub fn send_message(&mut self, id: ConnectionId, message: &[u8]) {
        if let Some(channel) = self.established(id) {
            channel.send_message(message);
        }
    }

    /// Queues a datagram for the next flush. One too large for a packet is dropped.
    ///
    /// Of those that congestion control holds back, only the newest packet's worth is kept, until others need its room.
    pub fn send_datagram(&mut self, id: ConnectionId, datagram: &[u8]) {
        if let Some(channel) = self.established(id) {
            channel.send_datagram(datagram);
        }
    }

    /// The largest datagram that shares its packet with an acknowledgement. Zero if the connection has closed.
    pub fn max_datagram(&mut self, id: ConnectionId) -> usize {
        self.established(id).map_or(0, Channel::max_datagram)
    }

    /// The time that a packet takes to the client and back. Zero if the connection has closed.
    pub fn round_trip(&mut self, id: ConnectionId) -> Duration {
        self.established(id).map_or(Duration::ZERO, |channel| channel.connection.rtt())
    }

    /// Runs the connection's timers and adds its packets to the batch, which leaves when it is full.
    ///
    /// Returns the bytes sent to this client since its previous flush, IP and UDP headers included.
    pub fn flush(&mut self, now: Instant, id: ConnectionId) -> usize {
        let Some(slot) = self.slots.get_mut(&id) else { return 0 };
        slot.warm(&mut self.shared);
        self.clock = now;
        slot.advance(now, None, &mut self.shared);
        slot.transmit(now, &mut self.shared.batch);
        std::mem::take(&mut slot.sent_bytes)
    }

    /// Sends the batch, however few packets it holds.
    pub fn send_batch(&mut self) {
        self.shared.batch.send_all();
    }

    /// Sends what is queued, once, and then `reason`, cut to [`MAX_REASON_BYTES`](super::limits::MAX_REASON_BYTES).
    /// No `Closed` event follows.
    pub fn close(&mut self, now: Instant, id: ConnectionId, reason: &str) {
        self.clock = now;
        self.shared.events.retain(|event| *event != ServerEvent::Closed(id));
        if let Some(slot) = self.slots.get_mut(&id).filter(|slot| slot.phase == Phase::Established) {
            slot.transmit(now, &mut self.shared.batch);
            slot.close(now, reason, &mut self.shared);
            self.send_batch();
        }
    }

    /// Stays until every client has had the reason for its closing, for at most a second.
    ///
    /// A browser's goes on a stream, where it may wait for its turn or be lost. And a port that closes at once answers
    /// the client's next packet with an error, which its system reports ahead of all that has arrived before.
    pub fn linger(mut self) {
        let (began, clock) = (Instant::now(), self.clock);
        while !self.slots.is_empty() && began.elapsed() < PARTING {
            let now = clock.max(began) + began.elapsed();
            self.receive(now, &mut Vec::new());
            self.sweep(now, &mut Vec::new());
            std::thread::sleep(LINGER_STEP);
        }
    }

    /// Serves the connections that nobody flushes: those handshaking, closing or neglected. Call it every 20 ms or so.
    pub fn sweep(&mut self, now: Instant, events: &mut Vec<ServerEvent>) {
        self.clock = now;
        self.slots.retain(|id, slot| {
            let waited = now.saturating_duration_since(slot.since);
            match slot.phase {
                Phase::Established if waited < self.neglect => return true,
                Phase::Handshaking if waited > HANDSHAKE_TIMEOUT => slot.close(now, "", &mut self.shared),
                _ => {}
            }
            slot.advance(now, None, &mut self.shared);
            slot.transmit(now, &mut self.shared.batch);
            let is_drained = slot.phase == Phase::Closing && slot.channel.connection.is_drained();
            // The endpoint may have given the handle to a newcomer already.
            if is_drained && self.ids.get(&slot.channel.handle) == Some(id) {
                self.ids.remove(&slot.channel.handle);
            }
            !is_drained
        });
        self.send_batch();
        events.append(&mut self.shared.events);
    }
}
