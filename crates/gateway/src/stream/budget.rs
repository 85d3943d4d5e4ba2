//! Pacing: a bucket of bytes for each client.

use cellmesh_wire::Time;
use cellmesh_wire::schema::Rules;

/// Any one second holds at most a second's refill and one full bucket, so the two together make up the budget.
/// The bucket holds one period's worth, and goes into debt for whatever else the connection sends.
#[derive(Debug)]
pub(crate) struct Budget {
    bytes: f64,
    refilled: Time,
}

/// The share of the budget that is kept back for the transport's own packets.
const RESERVE: f64 = 0.01;

impl Budget {
    pub fn new(now: Time) -> Self {
        Self { bytes: 0.0, refilled: now }
    }

    pub fn refill(&mut self, now: Time, rules: &Rules) {
        let period_bytes =
            f64::from(rules.budget_bytes_per_s) * (1.0 - RESERVE) / (rules.update_rate() + 1.0);
        let periods = (now - self.refilled).as_secs_f64() * rules.update_rate();
        (self.bytes, self.refilled) = ((self.bytes + periods * period_bytes).min(period_bytes), now);
    }

    pub fn allowance(&self) -> usize {
        self.bytes as usize
    }

    pub fn charge(&mut self, bytes: usize) {
        self.bytes -= bytes as f64;
    }
}
