//! An estimate of the master's clock, from pings.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Tempo, Time};

/// The pings from which the quickest is believed: a slow one was held up on one leg, and misleads.
const WINDOW: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Clock {
    /// Round trip, and how far the master's clock is ahead.
    samples: VecDeque<(i64, i64)>,
}

impl Clock {
    pub(crate) fn record(&mut self, sent: Time, master: Time, now: Time) {
        let round_trip = now.nanos_since(sent).max(0);
        if self.samples.len() == WINDOW {
            self.samples.pop_front();
        }
        self.samples.push_back((round_trip, master.nanos_since(sent.shifted(round_trip / 2))));
    }

    /// A tempo of the master's on our clock.
    pub(crate) fn localize(&self, mut tempo: Tempo) -> Option<Tempo> {
        let behind = self.samples.iter().min()?.1.saturating_neg();
        tempo.origin = tempo.origin.shifted(behind);
        tempo.strained_until = tempo.strained_until.map(|until| until.shifted(behind));
        Some(tempo)
    }

    /// Pings come quickly until there are a few to choose from.
    pub(crate) fn ping_period(&self) -> Duration {
        Duration::from_millis(if self.samples.len() < 4 { 25 } else { 500 })
    }
}
