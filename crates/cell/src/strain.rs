//! How much of a tick's time a cell's ticks take, and when the master should hear of it.

use std::collections::VecDeque;
use std::time::Duration;

use cellmesh_wire::Time;
use cellmesh_wire::control::REPORT_PERIOD_S;

/// The fewest ticks of which the median is taken, so that one hiccup never counts, and the most.
const WINDOW: (usize, usize) = (3, 16);
/// Below this the master has no use for the figure, and a cell at ease says nothing.
const NOTABLE: f32 = 0.5;
/// A change by this share is told at once.
const NOTABLE_CHANGE: f32 = 0.05;

#[derive(Debug, Default)]
pub(crate) struct Strain {
    /// When each of the last ticks ended, and its length as a share of a tick at full speed.
    ticks: VecDeque<(Time, f32)>,
    median: f32,
    told: (Time, f32),
}

impl Strain {
    pub fn record(&mut self, now: Time, share: f32) {
        let is_old = |ended: Time| now - ended >= Duration::from_secs_f64(REPORT_PERIOD_S);
        while self.ticks.len() >= WINDOW.1 || self.ticks.len() >= WINDOW.0 && is_old(self.ticks[0].0) {
            self.ticks.pop_front();
        }
        self.ticks.push_back((now, share));
        let mut shares = [0.0; WINDOW.1];
        shares.iter_mut().zip(&self.ticks).for_each(|(share, tick)| *share = tick.1);
        let count = self.ticks.len().max(WINDOW.0);
        self.median = *shares[..count].select_nth_unstable_by((count - 1) / 2, f32::total_cmp).1;
    }

    /// The median share of the ticks in the last report period.
    pub fn median(&self) -> f32 {
        self.median
    }

    /// The median, if it is time to tell it. That goes by the clock, because ticks may be slow.
    pub fn poll_report(&mut self, now: Time, is_late: bool) -> Option<f32> {
        let (when, told) = self.told;
        let is_due = is_late
            || (self.median - told).abs() > told * NOTABLE_CHANGE
            || now - when >= Duration::from_secs_f64(REPORT_PERIOD_S);
        (is_due && self.median.max(told) >= NOTABLE).then(|| {
            self.told = (now, self.median);
            self.median
        })
    }
}
