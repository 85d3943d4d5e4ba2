//! A zone's rates and ranges, and what follows from them.

use std::time::Duration;

use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::query::judging_delay;
use crate::{Moment, Tick};

/// A second, and the time by which the way to a client may bring two packets closer.
pub const BUDGET_WINDOW: Duration = Duration::from_millis(1020);

/// The numbers that govern a zone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// Ticks a second.
    pub tick_rate: u32,
    /// Ticks from one update of the clients to the next.
    pub update_every: u32,
    /// K: the ticks that a far message, a teleport or a far spawn takes.
    pub far_ticks: u32,
    /// Whether chunks are columns, with no cut along z.
    pub flat: bool,
    /// How far a client sees; everywhere if `None`.
    pub view_range: Option<f64>,
    /// The mask of the teams that a client is in if no field of its entity says.
    pub spectator_teams: u32,
    /// What a client may be sent, IP and UDP headers included.
    pub budget_bytes_per_s: u32,
    /// The corners of the box in which play is expected. Only a hint for the first masts, and for viewers.
    pub bounds: Option<(DVec3, DVec3)>,
    /// The most ticks by which a query can be rewound. Unless it is 0, inputs say what their player saw.
    pub rewind_ticks: u32,
    /// How far a rider can be from the entity that carries its whole group, by way of those between.
    pub group_radius: f64,
    /// How long an entity waits for a player whose connection has failed.
    pub grace_ms: u32,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            tick_rate: 30,
            update_every: 2,
            far_ticks: 5,
            flat: false,
            view_range: None,
            spectator_teams: 0,
            budget_bytes_per_s: 20_000,
            bounds: None,
            rewind_ticks: 0,
            group_radius: 0.0,
            grace_ms: 15_000,
        }
    }
}

impl Rules {
    /// K, as ticks are counted.
    pub fn far(&self) -> i64 {
        self.far_ticks.into()
    }

    /// The seconds in a tick.
    pub fn dt(&self) -> f64 {
        self.seconds_at(Tick(1))
    }

    /// The middle of the bounds, or the origin.
    pub fn middle(&self) -> DVec3 {
        self.bounds.map(|(low, high)| low.midpoint(high)).unwrap_or_default()
    }

    /// How far back a query can look, from the last tick before it is judged.
    pub fn trail_ticks(&self) -> i64 {
        i64::from(self.rewind_ticks) + judging_delay(self.far())
    }

    /// The moment nearest to a world time.
    pub fn moment_at(&self, seconds: f64) -> Moment {
        Moment((seconds * f64::from(self.tick_rate) * Moment::PER_TICK as f64).round() as i64)
    }

    /// The first tick that a new world's cells run: early enough to place the masts, ship the first entities
    /// to their cells and subscribe, all before tick 0.
    pub fn genesis(&self) -> Tick {
        Tick(-2 * self.far() - 8)
    }

    /// How long a client may take to be seated: 10 s, and the ticks that a new world and then a birth take.
    pub fn seating_patience(&self) -> Duration {
        Duration::from_secs_f64(10.0 + self.seconds_at(Tick(2 * self.far() - self.genesis().0)))
    }

    /// The ticks of the grace, which are none if nobody can resume.
    pub fn grace_ticks(&self) -> i64 {
        (u64::from(self.grace_ms) * u64::from(self.tick_rate)).div_ceil(1000) as i64
    }

    /// The ticks in some seconds, at least one. The rounding of a decimal does not add another.
    pub fn ticks_in(&self, seconds: f64) -> i64 {
        ((seconds * f64::from(self.tick_rate) - 1e-9).ceil() as i64).max(1)
    }

    /// The world time of a tick.
    pub fn seconds_at(&self, tick: Tick) -> f64 {
        tick.0 as f64 / f64::from(self.tick_rate)
    }

    /// Updates a second.
    pub fn update_rate(&self) -> f64 {
        f64::from(self.tick_rate) / f64::from(self.update_every)
    }

    /// What a client is sent in [`BUDGET_WINDOW`] at most. A little is kept back for the transport's own packets.
    pub fn window_bytes(&self) -> usize {
        self.budget_bytes_per_s as usize * 98 / 100
    }

    /// One update's share of that. One more update than the rate can fall within the window.
    pub fn update_bytes(&self) -> usize {
        self.window_bytes() / (1 + (self.update_rate() * BUDGET_WINDOW.as_secs_f64()) as usize)
    }
}
