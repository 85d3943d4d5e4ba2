//! Counts a link's frames in both directions, and keeps the outgoing ones until they are acknowledged.

use std::collections::VecDeque;
use std::time::Instant;

use bytes::Bytes;

use super::limits::{ACK_AFTER_BYTES, ACK_DELAY, CHUNK_BYTES, FRAME_OVERHEAD_BYTES, MAX_BACKLOG_BYTES};
use super::record::{Kind, put_header};

/// The part of a link that outlives its connections.
#[derive(Default)]
pub(super) struct Ledger {
    /// The frames that follow the first `acknowledged`.
    frames: VecDeque<Bytes>,
    acknowledged: u64,
    backlog_bytes: usize,
    /// How many of `frames` the present connection has taken whole.
    written: usize,
    /// How much of the next one's body it has taken, once it has the header.
    partly_written: Option<usize>,
    received: u64,
    unreported_bytes: usize,
    ack_at: Option<Instant>,
}

impl Ledger {
    /// Queues a frame, unless the backlog is full.
    #[must_use]
    pub fn push(&mut self, frame: Bytes) -> bool {
        let backlog_bytes = self.backlog_bytes + frame.len() + FRAME_OVERHEAD_BYTES;
        if backlog_bytes > MAX_BACKLOG_BYTES {
            return false;
        }
        self.backlog_bytes = backlog_bytes;
        self.frames.push_back(frame);
        true
    }

    /// Takes the peer's count of frames received, unless it goes backwards or covers frames never written.
    #[must_use]
    pub fn acknowledge(&mut self, count: u64) -> bool {
        let Some(fresh) = count.checked_sub(self.acknowledged).filter(|fresh| *fresh <= self.written as u64)
        else {
            return false;
        };
        for frame in self.frames.drain(..fresh as usize) {
            self.backlog_bytes -= frame.len() + FRAME_OVERHEAD_BYTES;
        }
        self.written -= fresh as usize;
        self.acknowledged = count;
        true
    }

    /// Starts a new connection at the frame after the peer's `count`, unless that count is impossible.
    #[must_use]
    pub fn resume(&mut self, count: u64) -> bool {
        self.written = self.frames.len();
        let possible = self.acknowledge(count);
        (self.written, self.partly_written) = (0, None);
        possible
    }

    pub fn count_received(&mut self, now: Instant, frame_bytes: usize) {
        self.received += 1;
        self.unreported_bytes += frame_bytes + FRAME_OVERHEAD_BYTES;
        if self.unreported_bytes >= ACK_AFTER_BYTES {
            self.ack_at = Some(now);
        }
        self.ack_at.get_or_insert(now + ACK_DELAY);
    }

    pub fn received(&self) -> u64 {
        self.received
    }

    /// When a bare acknowledgement is due, if no frame carries it before.
    pub fn ack_at(&self) -> Option<Instant> {
        self.ack_at
    }

    pub fn is_all_acknowledged(&self) -> bool {
        self.frames.is_empty()
    }

    pub fn is_all_written(&self) -> bool {
        self.written == self.frames.len()
    }

    pub fn is_between_records(&self) -> bool {
        self.partly_written.is_none()
    }

    /// Appends about one chunk of what the connection should carry next, so a large frame is never copied whole.
    pub fn write(&mut self, now: Instant, out: &mut Vec<u8>) {
        while out.len() < CHUNK_BYTES
            && let Some(frame) = self.frames.get(self.written)
        {
            let start = self.partly_written.take().unwrap_or_else(|| {
                put_header(out, Kind::Frame, self.received, frame.len());
                (self.ack_at, self.unreported_bytes) = (None, 0);
                0
            });
            let end = frame.len().min(start + CHUNK_BYTES.saturating_sub(out.len()));
            out.extend_from_slice(&frame[start..end]);
            if end == frame.len() {
                self.written += 1;
            } else {
                self.partly_written = Some(end);
            }
        }
        if self.is_between_records() && self.ack_at.is_some_and(|at| at <= now) {
            put_header(out, Kind::Ack, self.received, 0);
            (self.ack_at, self.unreported_bytes) = (None, 0);
        }
    }
}
