//! The stages of overload: put off what has low priority, thin what is far, then ask for a slower tick.

use std::time::Duration;

use cellmesh_wire::Time;

/// The shares of an update period at which serving a frame begins the first two stages.
const DEFERS_AT: f32 = 0.6;
const THINS_AT: f32 = 0.75;
/// The least share of its room that an update is thinned to.
const THINNEST: f32 = 0.125;
/// What is far is still looked at at the first of these rates. Only to keep within this share of a period, rather than
/// have the zone slowed, does it fall towards the second.
const FAR_HZ: (f32, f32) = (1.2, 0.3);
const STARVES_AT: f32 = 0.97;

/// What the gateway has time for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thinning {
    /// The share of an update's room that it fills.
    pub room: f32,
    /// But it looks at what is far at least this often.
    pub far_hz: f32,
}

#[derive(Debug)]
pub(crate) struct Load {
    period: Duration,
    began: Option<Time>,
    /// The shares that the last three frames took.
    shares: [f32; 3],
    pub thinning: Thinning,
}

impl Load {
    pub fn new(period: Duration) -> Self {
        Self { period, began: None, shares: [0.0; 3], thinning: Thinning { room: 1.0, far_hz: FAR_HZ.0 } }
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
        let (share, Thinning { room, far_hz }) = (self.share(), self.thinning);
        let towards = |aim: f32| (aim / share).clamp(0.6, 2.0);
        self.thinning.room = (room * towards(THINS_AT)).clamp(THINNEST, 1.0);
        let far_hz = if room > THINNEST { FAR_HZ.0 } else { far_hz * towards(STARVES_AT) };
        self.thinning.far_hz = far_hz.clamp(FAR_HZ.1, FAR_HZ.0);
    }

    pub fn defers(&self) -> bool {
        self.share() > DEFERS_AT
    }

    /// What the master is told. It hears of no more than it can bear until thinning has done what it can.
    pub fn strain(&self) -> f32 {
        if self.thinning.far_hz > FAR_HZ.1 { self.share().min(THINS_AT) } else { self.share() }
    }
}
