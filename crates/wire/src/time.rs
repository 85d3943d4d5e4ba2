//! Ticks and instants. Their arithmetic saturates, because either may come from a peer.

use crate::play::FULL_SPEED;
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
    #[inline]
    pub fn is_every(self, period: i64) -> bool {
        self.0.rem_euclid(period.max(1)) == 0
    }
}

impl Add<i64> for Tick {
    type Output = Self;
    #[inline]
    fn add(self, ticks: i64) -> Self {
        Self(self.0.saturating_add(ticks))
    }
}

impl Sub<i64> for Tick {
    type Output = Self;
    #[inline]
    fn sub(self, ticks: i64) -> Self {
        Self(self.0.saturating_sub(ticks))
    }
}

impl Sub for Tick {
    type Output = i64;
    #[inline]
    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A point of world time, in 256ths of a tick. A whole tick stands for its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment(pub i64);

impl Moment {
    /// The parts of a tick.
    pub const PER_TICK: i64 = 256;

    /// The end of a tick.
    pub fn end_of(tick: Tick) -> Self {
        Self(tick.0.saturating_mul(Self::PER_TICK))
    }

    /// The last tick to have ended, and the share of the next that has passed.
    pub fn split(self) -> (Tick, f64) {
        (
            Tick(self.0.div_euclid(Self::PER_TICK)),
            self.0.rem_euclid(Self::PER_TICK) as f64 / Self::PER_TICK as f64,
        )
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

/// The most that ticks are slowed: they then start this many times as far apart.
pub const MAX_STRETCH: f64 = 10.0;
/// A cell that is further behind than this much game time skips to the present rather than catch up.
const MAX_LAG_S: f64 = 0.5;
const NANOS_PER_S: i128 = 1_000_000_000;

fn saturate(number: i128) -> i64 {
    number.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

/// How fast the zone's ticks follow each other. The game time in a tick never changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tempo {
    /// The anchor: when tick 0 would have started, had the tempo always been this.
    pub origin: Time,
    thousandths: u16,
    /// Set while some node is near its capacity or past it. Unless the master renews it, every node returns to
    /// full speed at this same instant, so they stay together without a master.
    pub strained_until: Option<Time>,
}

impl Tempo {
    /// Full speed, with tick 0 starting at `origin`.
    pub fn full_speed(origin: Time) -> Self {
        Self { origin, thousandths: FULL_SPEED, strained_until: None }
    }

    /// The same on a clock that is so far ahead.
    pub fn shifted(self, nanos: i64) -> Self {
        let strained_until = self.strained_until.map(|until| until.shifted(nanos));
        Self { origin: self.origin.shifted(nanos), strained_until, ..self }
    }

    fn thousandths(self) -> i128 {
        self.thousandths.clamp(FULL_SPEED, FULL_SPEED * MAX_STRETCH as u16).into()
    }

    /// Another stretch, from 1 to [`MAX_STRETCH`], that goes on from where this one is at `now`.
    pub fn stretched(self, now: Time, stretch: f64) -> Self {
        let next = Self { thousandths: (stretch * f64::from(FULL_SPEED)) as u16, ..self };
        let elapsed = i128::from(now.nanos_since(self.origin)) * next.thousandths() / self.thousandths();
        Self { origin: now.shifted(saturate(-elapsed)), ..next }
    }

    /// What this has become by `now`, if it has not been renewed.
    pub fn at(self, now: Time) -> Self {
        match self.strained_until {
            Some(until) if until <= now => Self::full_speed(self.stretched(until, 1.0).origin),
            _ => self,
        }
    }
}

/// When each tick starts, on one node's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timetable {
    tempo: Tempo,
    rate: u32,
}

impl Timetable {
    /// Ticks that come `rate` times a second at full speed.
    pub fn new(tempo: Tempo, rate: u32) -> Self {
        Self { tempo, rate: rate.max(1) }
    }

    /// The nanoseconds in which `rate` ticks pass.
    fn second(self) -> i128 {
        NANOS_PER_S / i128::from(FULL_SPEED) * self.tempo.thousandths()
    }

    /// The instant at which a tick starts.
    pub fn start_of(self, tick: Tick) -> Time {
        self.after(tick, 0)
    }

    /// The instant that lies some quarters of a tick after (or before) the start of one.
    pub fn after(self, tick: Tick, quarters: i64) -> Time {
        let scaled = (i128::from(tick.0) * 4 + i128::from(quarters)) * self.second();
        // Rounded up, so that `tick_at(start_of(t))` is `t`.
        self.tempo.origin.shifted(saturate(-(-scaled).div_euclid(i128::from(self.rate) * 4)))
    }

    /// The last tick to have started. It goes back when the master has the zone wait for a cell.
    pub fn tick_at(self, now: Time) -> Tick {
        let scaled = i128::from(now.nanos_since(self.tempo.origin)) * i128::from(self.rate);
        Tick(saturate(scaled.div_euclid(self.second())))
    }

    /// The time from the start of one tick to that of the next.
    pub fn period(self) -> Duration {
        Duration::from_nanos(self.second() as u64) / self.rate
    }

    /// Whether some node is near its capacity.
    pub fn is_strained(self) -> bool {
        self.tempo.strained_until.is_some()
    }

    /// How many times as long that is as at full speed: from 1 to [`MAX_STRETCH`].
    pub fn stretch(self) -> f64 {
        self.tempo.thousandths() as f64 / f64::from(FULL_SPEED)
    }

    /// The most ticks that a cell under some strain may be behind and not skip. It takes two slow ticks for the
    /// master to hear of the strain.
    pub fn max_lag(self, strain: f64) -> i64 {
        (MAX_LAG_S * f64::from(self.rate)).ceil().max(2.0) as i64 + 2 * strain.min(MAX_STRETCH) as i64
    }
}
