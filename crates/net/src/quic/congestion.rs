//! CUBIC with a floor under its window.
//!
//! A sender that never fills its window never grows it, yet every random loss shrinks it. One datagram a flush would so
//! end up at two packets a round trip, and be held back on a path that has ample room.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use quinn_proto::congestion::{Controller, ControllerFactory, CubicConfig};
use quinn_proto::{Connection, RttEstimator};

/// So large that quinn-proto also stops pacing.
const UNLIMITED_BYTES: u64 = 1 << 40;

/// Makes controllers whose window is never under this many bytes.
pub(super) struct WindowFloor(pub u64);

impl ControllerFactory for WindowFloor {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let cubic = Arc::new(CubicConfig::default()).build(now, mtu);
        Box::new(Floored { cubic, floor_bytes: Arc::new(AtomicU64::new(self.0)) })
    }
}

/// Lets a closing connection send its last packet.
///
/// quinn-proto holds the close back while data is waiting on a full window, and a closed connection's window never
/// opens again. That is just the state of a client closed for its backlog, which would never learn why.
pub(super) fn lift(connection: &Connection) {
    if let Ok(controller) = connection.congestion_state().clone_box().into_any().downcast::<Floored>() {
        controller.floor_bytes.store(UNLIMITED_BYTES, Ordering::Relaxed);
    }
}

struct Floored {
    cubic: Box<dyn Controller>,
    /// Shared with clones, which are the only way to reach a connection's controller.
    floor_bytes: Arc<AtomicU64>,
}

impl Controller for Floored {
    fn on_sent(&mut self, now: Instant, bytes: u64, last_packet_number: u64) {
        self.cubic.on_sent(now, bytes, last_packet_number);
    }

    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, app_limited: bool, rtt: &RttEstimator) {
        self.cubic.on_ack(now, sent, bytes, app_limited, rtt);
    }

    fn on_end_acks(&mut self, now: Instant, in_flight: u64, app_limited: bool, largest_acked: Option<u64>) {
        self.cubic.on_end_acks(now, in_flight, app_limited, largest_acked);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, is_persistent: bool, lost_bytes: u64) {
        self.cubic.on_congestion_event(now, sent, is_persistent, lost_bytes);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window().max(self.floor_bytes.load(Ordering::Relaxed))
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), floor_bytes: self.floor_bytes.clone() })
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
