//! Messages and datagrams over one quinn-proto connection: what the client and the server have in common.

use std::collections::VecDeque;
use std::hint::black_box;
use std::net::SocketAddr;
use std::time::Instant;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use quinn_proto::{
    Connection, ConnectionError, ConnectionEvent, ConnectionHandle, Dir, Endpoint, Event, ReadError, Side,
    StreamEvent, StreamId, WriteError,
};

use super::congestion;
use super::inbox::{Inbox, LENGTH_BYTES};
use super::limits::{
    MAX_CLIENT_BACKLOG_BYTES, MAX_CLIENT_MESSAGE_BYTES, MAX_PACKETS_PER_FLUSH, MAX_QUEUED_DATAGRAMS,
    MAX_REASON_BYTES, MAX_SERVER_BACKLOG_BYTES, MAX_SERVER_MESSAGE_BYTES,
};
#[cfg(feature = "server")]
use super::webtransport::{self, WebSession};
use crate::deframer::Oversize;
use crate::pool;

/// The room for the messages of one flush that costs no allocation.
const OUTBOX_BYTES: usize = 1536;
/// Kept free beside a datagram. With the slack in quinn-proto's own bound, it holds an ACK frame with six gaps.
const ACK_ROOM_BYTES: usize = 16;

/// Why this end gives a connection up.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum StreamFault {
    #[error(transparent)]
    Oversize(#[from] Oversize),
    #[error("a backlog of over {0} bytes of messages")]
    Backlog(usize),
    #[error("the stream was ended")]
    Ended,
    #[cfg(feature = "server")]
    #[error("this port serves only WebTransport sessions")]
    NoSession,
}

pub(super) enum ChannelEvent {
    Connected,
    Message(Bytes),
    Datagram(Bytes),
    Lost(ConnectionError),
    /// The connection has been closed, with this as its reason.
    Failed(StreamFault),
}

/// Where packets go.
pub(super) trait Outlet {
    /// An empty buffer to build the next packet in.
    fn buffer(&mut self) -> &mut Vec<u8>;
    /// Sends what the buffer holds.
    fn send(&mut self, to: SocketAddr);
}

pub(super) struct Channel {
    pub connection: Connection,
    pub handle: ConnectionHandle,
    stream: Option<StreamId>,
    inbox: Inbox,
    outbox: BytesMut,
    datagrams: VecDeque<Bytes>,
    fault: Option<StreamFault>,
    #[cfg(feature = "server")]
    web: Option<WebSession>,
}

impl Channel {
    pub fn new(handle: ConnectionHandle, connection: Connection) -> Self {
        let is_server = connection.side().is_server();
        Self {
            connection,
            handle,
            stream: None,
            inbox: Inbox::new(is_server),
            outbox: BytesMut::zeroed(if is_server { 0 } else { LENGTH_BYTES }),
            datagrams: VecDeque::new(),
            fault: None,
            #[cfg(feature = "server")]
            web: None,
        }
    }

    /// Brings the connection into the cache.
    ///
    /// Among a thousand it is never there, and quinn-proto would wait for its kilobytes one line at a time. Copying it
    /// onto itself fetches them all at once, which saves about a fifth of a packet's cost. It needs no instruction for prefetching.
    pub fn warm(&mut self) {
        black_box(std::slice::from_mut(self)).swap(black_box(0), black_box(0));
    }

    pub fn send_message(&mut self, message: &[u8]) {
        let (limit, backlog_limit) = limits_of(self.connection.side());
        if self.fault.is_some() || self.connection.is_closed() {
            return;
        }
        if message.len() > limit {
            self.fault = Some(Oversize { bytes: message.len(), limit }.into());
        } else if self.outbox.len() + LENGTH_BYTES + message.len() > backlog_limit {
            self.fault = Some(StreamFault::Backlog(backlog_limit));
        } else {
            if self.outbox.capacity() == 0 {
                self.outbox = pool::take(OUTBOX_BYTES.max(LENGTH_BYTES + message.len()));
            }
            self.outbox.put_u32_le(message.len() as u32);
            self.outbox.put_slice(message);
        }
    }

    pub fn send_datagram(&mut self, datagram: &[u8]) {
        if self.datagrams.len() == MAX_QUEUED_DATAGRAMS {
            self.datagrams.pop_front();
        }
        let mut bytes = pool::take(self.inbox.datagram_prefix.len() + datagram.len());
        bytes.put_slice(self.inbox.datagram_prefix);
        bytes.put_slice(datagram);
        self.datagrams.push_back(bytes.freeze());
    }

    pub fn max_datagram(&mut self) -> usize {
        self.connection
            .datagrams()
            .max_size()
            .map_or(0, |bytes| bytes.saturating_sub(ACK_ROOM_BYTES + self.inbox.datagram_prefix.len()))
    }

    /// Takes a packet, or with none runs the timers, and reports what follows.
    pub fn advance(
        &mut self,
        now: Instant,
        packet: Option<ConnectionEvent>,
        endpoint: &mut Endpoint,
        mut emit: impl FnMut(ChannelEvent),
    ) {
        match packet {
            Some(packet) => self.connection.handle_event(packet),
            None => self.connection.handle_timeout(now),
        }
        while let Some(event) = self.connection.poll_endpoint_events() {
            if let Some(reply) = endpoint.handle_event(self.handle, event) {
                self.connection.handle_event(reply);
            }
        }
        while let Some(event) = self.connection.poll() {
            if let Err(fault) = self.handle_event(now, event, &mut emit) {
                self.fault.get_or_insert(fault);
            }
        }
        #[cfg(feature = "server")]
        if let Some(fault) = self.web.as_ref().and_then(|web| web.overdue(now)) {
            self.fault = Some(fault);
        }
        if let Some(fault) = self.fault.filter(|_| !self.connection.is_closed()) {
            self.close(now, &fault.to_string());
            emit(ChannelEvent::Failed(fault));
        }
    }

    #[cfg_attr(
        not(feature = "server"),
        expect(unused_variables, reason = "only a browser's session is timed")
    )]
    fn handle_event(
        &mut self,
        now: Instant,
        event: Event,
        emit: &mut impl FnMut(ChannelEvent),
    ) -> Result<(), StreamFault> {
        match event {
            Event::Connected => {
                emit(ChannelEvent::Connected);
                if self.connection.side().is_client() {
                    self.stream = Some(self.connection.streams().open(Dir::Bi).ok_or(StreamFault::Ended)?);
                }
                #[cfg(feature = "server")]
                if let Some(web) = WebSession::begin(now, &mut self.connection)? {
                    (self.web, self.inbox) = (Some(web), Inbox::of_web_session());
                }
            }
            Event::DatagramReceived => {
                while let Some(datagram) = self.connection.datagrams().recv() {
                    self.inbox.datagram(datagram).into_iter().for_each(|it| emit(ChannelEvent::Datagram(it)));
                }
            }
            Event::Stream(StreamEvent::Opened { dir }) => {
                while let Some(id) = self.connection.streams().accept(dir) {
                    self.read(id, emit)?;
                }
            }
            Event::Stream(StreamEvent::Readable { id }) => self.read(id, emit)?,
            Event::Stream(StreamEvent::Stopped { .. }) => return Err(StreamFault::Ended),
            Event::ConnectionLost { reason } => emit(ChannelEvent::Lost(reason)),
            Event::Stream(_) | Event::HandshakeDataReady | Event::DatagramsUnblocked => {}
        }
        Ok(())
    }

    fn read(&mut self, id: StreamId, emit: &mut impl FnMut(ChannelEvent)) -> Result<(), StreamFault> {
        #[cfg(feature = "server")]
        if let Some(web) = self.web.as_mut().filter(|_| id == webtransport::request_stream()) {
            return web.read_request(&mut self.connection);
        }
        if id.dir() == Dir::Uni || *self.stream.get_or_insert(id) != id {
            // A browser's settings and header tables, of which we need nothing.
            return read_stream(&mut self.connection, id, |_| Ok(())).or(Ok(()));
        }
        let (limit, _) = limits_of(!self.connection.side());
        read_stream(&mut self.connection, id, |input| {
            self.inbox.read(input, limit, |message| emit(ChannelEvent::Message(message)))
        })
    }

    /// Sends what is queued and whatever QUIC itself has to say, as far as congestion control allows.
    pub fn transmit(&mut self, now: Instant, outlet: &mut impl Outlet) {
        let mut budget = MAX_PACKETS_PER_FLUSH;
        if self.connection.is_closed() {
            return congestion::lifted(|| while self.transmit_one(now, outlet, &mut budget) {});
        }
        if !self.connection.is_handshaking() {
            self.write_messages();
            // quinn-proto holds one packet's worth. The first datagram may displace what an earlier flush left there;
            // the others first give their predecessors the chance to leave.
            let mut is_first = true;
            while let Some(datagram) = self.datagrams.pop_front() {
                while !is_first
                    && self.connection.datagrams().send_buffer_space() <= datagram.len()
                    && self.transmit_one(now, outlet, &mut budget)
                {}
                // One that is too large is lost, as any datagram may be.
                is_first &= self.connection.datagrams().send(datagram, true).is_err();
            }
        }
        while self.transmit_one(now, outlet, &mut budget) {}
    }

    fn transmit_one(&mut self, now: Instant, outlet: &mut impl Outlet, budget: &mut usize) -> bool {
        if *budget == 0 {
            return false;
        }
        *budget -= 1;
        let transmit = self.connection.poll_transmit(now, 1, outlet.buffer());
        transmit.map(|transmit| outlet.send(transmit.destination)).is_some()
    }

    fn write_messages(&mut self) {
        let Some(id) = self.stream.filter(|_| !self.outbox.is_empty()) else { return };
        match self.connection.send_stream(id).write(&self.outbox) {
            // The buffer is given up, so that one large message does not cost its memory for the rest of the visit.
            Ok(bytes) if bytes == self.outbox.len() => self.outbox = BytesMut::new(),
            Ok(bytes) => self.outbox.advance(bytes),
            Err(WriteError::Blocked) => {}
            Err(_) => self.fault = Some(StreamFault::Ended),
        }
    }

    /// Discards what is queued. The next `transmit` carries the reason.
    pub fn close(&mut self, now: Instant, reason: &str) {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        self.outbox = BytesMut::new();
        self.datagrams.clear();
        #[cfg(feature = "server")]
        if self.fault.is_none()
            && self.web.as_mut().is_some_and(|web| web.part(now, &mut self.connection, reason))
        {
            return;
        }
        self.connection.close(now, 0u32.into(), Bytes::copy_from_slice(reason.as_bytes()));
    }
}

/// Gives `take` all that has arrived on a stream.
pub(super) fn read_stream(
    connection: &mut Connection,
    id: StreamId,
    mut take: impl FnMut(&[u8]) -> Result<(), StreamFault>,
) -> Result<(), StreamFault> {
    let mut stream = connection.recv_stream(id);
    // Dropping `chunks` gives the sender its credit back.
    let mut chunks = stream.read(true).map_err(|_| StreamFault::Ended)?;
    loop {
        match chunks.next(usize::MAX) {
            Ok(Some(chunk)) => take(&chunk.bytes)?,
            Err(ReadError::Blocked) => return Ok(()),
            Ok(None) | Err(ReadError::Reset(_)) => return Err(StreamFault::Ended),
        }
    }
}

/// The largest message and the largest backlog of a side.
fn limits_of(sender: Side) -> (usize, usize) {
    match sender {
        Side::Client => (MAX_CLIENT_MESSAGE_BYTES, MAX_CLIENT_BACKLOG_BYTES),
        Side::Server => (MAX_SERVER_MESSAGE_BYTES, MAX_SERVER_BACKLOG_BYTES),
    }
}
