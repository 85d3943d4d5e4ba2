//! The stages of overload: put off what has low priority, thin what is far, then ask for a slower tick.

use std::time::Duration;

use cellmesh_wire::Time;

/// The shares of an update period at which serving a frame begins the first two stages.
const DEFERS_AT: f32 = 0.6;
const THINS_AT: f32 = 0.75;
/// The least share of its room that an update is thinned to.
const THINNEST: f32 = 0.125;

#[derive(Debug)]
pub(crate) struct Load {
    period: Duration,
    began: Option<Time>,
    /// The shares that the last three frames took.
    shares: [f32; 3],
    pub thinning: f32,
}

impl Load {
    pub fn new(period: Duration) -> Self {
        Self { period, began: None, shares: [0.0; 3], thinning: 1.0 }
    }

    /// The median, so that one hitch counts for nothing.
    fn share(&self) -> f32 {
        let [a, b, c] = self.shares;
        c.clamp(a.min(b), a.max(b))
    }

    pub fn begin_frame(&mut self, now: Time) {
        self.end_frame(now);
        self.began = Some(now);
    }

    pub fn end_frame(&mut self, now: Time) {
        let Some(began) = self.began.take() else { return };
        self.shares = [self.shares[1], self.shares[2], (now - began).div_duration_f32(self.period)];
        self.thinning = (self.thinning * (THINS_AT / self.share()).clamp(0.6, 2.0)).clamp(THINNEST, 1.0);
    }

    pub fn defers(&self) -> bool {
        self.share() > DEFERS_AT
    }

    /// What the master is told. It hears of no more than it can bear until thinning has done what it can.
    pub fn strain(&self) -> f32 {
        if self.thinning > THINNEST { self.share().min(THINS_AT) } else { self.share() }
    }
}
