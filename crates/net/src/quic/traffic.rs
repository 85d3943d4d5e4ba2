//! Measures what a client's connection carries.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

const WINDOW: Duration = Duration::from_secs(1);
/// The most packets remembered one by one. Further ones are added to the newest.
const MAX_WINDOW_PACKETS: usize = 4096;

/// What a client has sent and received. Bytes include the IP and UDP headers.
///
/// On Linux arrivals are timed by the kernel, so a client that polls late does not see bursts or gaps that were not
/// there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Bytes received.
    pub down_bytes: u64,
    /// Bytes sent.
    pub up_bytes: u64,
    /// Packets received.
    pub down_packets: u64,
    /// Packets sent.
    pub up_packets: u64,
    /// The most bytes received in any one second.
    pub down_bytes_per_s_max: u64,
    /// The longest time between two packets, since the first datagram.
    pub longest_gap: Duration,
    /// The smoothed round trip, without the time for which the server held its acknowledgements.
    pub round_trip: Duration,
}

#[derive(Default)]
pub(super) struct Meter {
    pub traffic: Traffic,
    /// Gaps count from the first datagram: before that the server has no reason to send steadily.
    pub is_streaming: bool,
    window: VecDeque<(SystemTime, u64)>,
    window_bytes: u64,
}

impl Meter {
    pub fn count_sent(&mut self, bytes: usize) {
        self.traffic.up_packets += 1;
        self.traffic.up_bytes += bytes as u64;
    }

    pub fn count_received(&mut self, at: SystemTime, bytes: usize) {
        let (traffic, bytes) = (&mut self.traffic, bytes as u64);
        traffic.down_packets += 1;
        traffic.down_bytes += bytes;
        // Either direction, so that a clock set back does not keep old packets in the window.
        let distance = |then| at.duration_since(then).unwrap_or_else(|error| error.duration());
        if let Some(&(last, _)) = self.window.back().filter(|_| self.is_streaming) {
            traffic.longest_gap = traffic.longest_gap.max(at.duration_since(last).unwrap_or_default());
        }
        while let Some((_, old_bytes)) = self.window.pop_front_if(|(then, _)| distance(*then) >= WINDOW) {
            self.window_bytes -= old_bytes;
        }
        let is_full = self.window.len() == MAX_WINDOW_PACKETS;
        match self.window.back_mut() {
            Some(newest) if is_full => *newest = (at, newest.1 + bytes),
            _ => self.window.push_back((at, bytes)),
        }
        self.window_bytes += bytes;
        traffic.down_bytes_per_s_max = traffic.down_bytes_per_s_max.max(self.window_bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_slides_and_gaps_count_from_the_first_datagram() {
        let mut meter = Meter::default();
        for (at_ms, bytes) in [(0, 1), (5900, 10), (6100, 20), (6899, 40), (6900, 5)] {
            meter.count_received(SystemTime::UNIX_EPOCH + Duration::from_millis(at_ms), bytes);
            meter.is_streaming = at_ms > 0;
        }
        assert_eq!(meter.traffic.down_bytes_per_s_max, 70);
        assert_eq!(meter.traffic.longest_gap, Duration::from_millis(799));
    }
}
