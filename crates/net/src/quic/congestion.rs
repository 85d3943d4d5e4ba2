//! CUBIC with a floor under its window.
//!
//! A sender that never fills its window never grows it, yet every random loss shrinks it. One datagram a flush would so
//! end up at two packets a round trip, and be held back on a path that has ample room.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use quinn_proto::RttEstimator;
use quinn_proto::congestion::{Controller, ControllerFactory, Cubic};

/// So large that quinn-proto also stops pacing.
const UNLIMITED_BYTES: u64 = 1 << 40;

thread_local! {
    /// quinn-proto gives no way to change a connection's controller.
    static IS_LIFTED: Cell<bool> = const { Cell::new(false) };
}

/// Makes controllers whose window is never under this many bytes.
pub(super) struct WindowFloor(pub u64);

impl ControllerFactory for WindowFloor {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        Box::new(Floored { cubic: Cubic::new(Arc::default(), now, mtu), floor_bytes: self.0 })
    }
}

/// Runs `send` with no limit on any window, so that a closing connection can send its last packet.
///
/// quinn-proto holds the close back while data is waiting on a full window, and a closed connection's window never
/// opens again. That is just the state of a client closed for its backlog, which would never learn why.
pub(super) fn lifted(send: impl FnOnce()) {
    IS_LIFTED.set(true);
    send();
    IS_LIFTED.set(false);
}

#[derive(Clone)]
struct Floored {
    cubic: Cubic,
    floor_bytes: u64,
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
        if IS_LIFTED.get() { UNLIMITED_BYTES } else { self.cubic.window().max(self.floor_bytes) }
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
