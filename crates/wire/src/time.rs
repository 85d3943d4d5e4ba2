//! Ticks and instants. Their arithmetic saturates, because either may come from a peer.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A step of the world. The first entities stand at tick 0; the cells use a few ticks before it to subscribe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tick(pub i64);

impl Tick {
    /// Later than every tick that will run.
    pub const NEVER: Self = Self(i64::MAX);
    /// Earlier than every tick that has run.
    pub const LONG_AGO: Self = Self(i64::MIN);

    /// Whether this is one of the ticks that come every `period`.
    pub fn is_every(self, period: i64) -> bool {
        self.0.rem_euclid(period.max(1)) == 0
    }
}

impl Add<i64> for Tick {
    type Output = Self;
    fn add(self, ticks: i64) -> Self {
        Self(self.0.saturating_add(ticks))
    }
}

impl Sub<i64> for Tick {
    type Output = Self;
    fn sub(self, ticks: i64) -> Self {
        Self(self.0.saturating_sub(ticks))
    }
}

impl Sub for Tick {
    type Output = i64;
    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An instant on one node's clock, in nanoseconds from wherever that clock began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub i64);

impl Time {
    /// This instant moved by a signed number of nanoseconds.
    pub fn shifted(self, nanos: i64) -> Self {
        Self(self.0.saturating_add(nanos))
    }

    /// Nanoseconds since `earlier`, negative if that is later.
    pub fn nanos_since(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Time {
    type Output = Self;
    fn add(self, span: Duration) -> Self {
        self.shifted(i64::try_from(span.as_nanos()).unwrap_or(i64::MAX))
    }
}

impl Sub for Time {
    type Output = Duration;
    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.nanos_since(earlier).max(0) as u64)
    }
}

/// When each tick starts, on one node's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timetable {
    /// The start of tick 0.
    pub origin: Time,
    /// Ticks a second.
    pub rate: u32,
}

const NANOS_PER_S: i128 = 1_000_000_000;

impl Timetable {
    /// The instant at which a tick starts.
    pub fn start_of(self, tick: Tick) -> Time {
        self.after(tick, 0)
    }

    /// The instant that lies some quarters of a tick after (or before) the start of one.
    pub fn after(self, tick: Tick, quarters: i64) -> Time {
        let scaled = (i128::from(tick.0) * 4 + i128::from(quarters)) * NANOS_PER_S;
        // Rounded up, so that `tick_at(start_of(t))` is `t`.
        let nanos = -(-scaled).div_euclid(i128::from(self.rate.max(1)) * 4);
        self.origin.shifted(nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// The last tick to have started.
    pub fn tick_at(self, now: Time) -> Tick {
        Tick((i128::from(now.nanos_since(self.origin)) * i128::from(self.rate)).div_euclid(NANOS_PER_S) as i64)
    }

    /// The length of a tick.
    pub fn period(self) -> Duration {
        Duration::from_secs(1) / self.rate.max(1)
    }
}
