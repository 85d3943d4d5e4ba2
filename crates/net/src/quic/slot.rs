//! The server's record of one connection.

use std::time::Instant;

use quinn_proto::{ConnectionEvent, Endpoint};

use super::batch::Batch;
use super::channel::{Channel, ChannelEvent};
use super::limits::PACKETS_OF_CLIENT;
use super::porter::Places;
use super::{ConnectionId, ServerEvent};
use crate::quota::{Meter, Place};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Handshaking,
    Established,
    /// Kept for a few round trips, to repeat the reason to a client that missed it.
    Closing,
}

/// How many connections are in each phase that takes a place.
#[derive(Default)]
pub(super) struct Census {
    pub handshaking: usize,
    pub established: usize,
}

/// The part of the server that all its connections work on.
pub(super) struct Shared {
    pub endpoint: Endpoint,
    pub batch: Batch,
    pub census: Census,
    pub events: Vec<ServerEvent>,
    /// The connection that was last brought into the cache.
    pub warmed: Option<ConnectionId>,
}

pub(super) struct Slot {
    pub id: ConnectionId,
    /// Boxed, so that a sweep over the slots stays in the cache.
    pub channel: Box<Channel>,
    pub phase: Phase,
    /// When the handshake began, or the established connection last had its turn to send.
    pub since: Instant,
    /// Bytes sent that no flush has reported yet.
    pub sent_bytes: usize,
    pub places: Places,
    /// What the client has sent.
    pub meter: Meter,
}

impl Slot {
    pub fn warm(&mut self, shared: &mut Shared) {
        if shared.warmed.replace(self.id) != Some(self.id) {
            self.channel.warm();
        }
    }

    /// Takes a packet, or with none runs the timers.
    pub fn advance(&mut self, now: Instant, packet: Option<ConnectionEvent>, shared: &mut Shared) {
        let Shared { endpoint, census, events, .. } = shared;
        let (id, phase) = (self.id, &mut self.phase);
        let (is_packet, earlier_events) = (packet.is_some(), events.len());
        self.channel.advance(now, packet, endpoint, |event| match (*phase, event) {
            (Phase::Handshaking, ChannelEvent::Connected) => {
                census.enter(phase, Phase::Established);
                events.push(ServerEvent::Connected(id));
            }
            (Phase::Established, ChannelEvent::Message(bytes)) => {
                events.push(ServerEvent::Message(id, bytes))
            }
            (Phase::Established, ChannelEvent::Datagram(bytes)) => {
                events.push(ServerEvent::Datagram(id, bytes))
            }
            _ => {}
        });
        // One packet can hold hundreds of empty messages or datagrams.
        let cost = (events.len() - earlier_events).max(1) as u32;
        let is_flood =
            is_packet && self.phase != Phase::Closing && !self.meter.take(now, PACKETS_OF_CLIENT, cost);
        if is_flood {
            self.channel
                .close(now, &format!("too many packets: the limit is {} a second", PACKETS_OF_CLIENT.per_s));
        }
        if is_flood || self.channel.connection.is_closed() {
            events.extend((self.phase == Phase::Established).then_some(ServerEvent::Closed(id)));
            census.enter(&mut self.phase, Phase::Closing);
        }
        if self.phase != Phase::Handshaking {
            self.places.handshake = Place::default();
        }
    }

    pub fn transmit(&mut self, now: Instant, batch: &mut Batch) {
        let before = batch.total_bytes;
        self.channel.transmit(now, batch);
        self.sent_bytes = self.sent_bytes.saturating_add(batch.total_bytes.wrapping_sub(before));
        if self.phase == Phase::Established {
            self.since = now;
        }
    }

    /// Closes without an event.
    pub fn close(&mut self, now: Instant, reason: &str, shared: &mut Shared) {
        shared.census.enter(&mut self.phase, Phase::Closing);
        self.channel.close(now, reason);
        self.transmit(now, &mut shared.batch);
    }
}

impl Census {
    fn enter(&mut self, phase: &mut Phase, next: Phase) {
        match std::mem::replace(phase, next) {
            Phase::Handshaking => self.handshaking -= 1,
            Phase::Established => self.established -= 1,
            Phase::Closing => {}
        }
        self.established += usize::from(next == Phase::Established);
    }
}
