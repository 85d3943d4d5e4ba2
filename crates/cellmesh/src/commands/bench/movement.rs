//! Movers on a square, for the workloads that need no game.

use clap::ValueEnum;
use glam::{DVec2, DVec3};

use crate::Random;

pub(super) const SPEED: f64 = 5.0;
/// Updates a second.
pub(super) const RATE: u32 = 15;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(in crate::commands) enum Pattern {
    /// Straight, with a turn to any heading every 1 to 4 s
    Legs,
    /// A turn of up to 0.2 radians in every period
    Weave,
    /// A turn to any heading in every period, which nothing can predict
    Dart,
}

/// Where some entities are in each frame, until that ends.
pub(super) trait Movement {
    fn advance(&mut self) -> Option<&[DVec3]>;
}

pub(super) struct Walkers {
    pattern: Pattern,
    side: f64,
    random: Random,
    places: Vec<DVec3>,
    /// Each one's heading, and the seconds until it turns.
    courses: Vec<(DVec2, f64)>,
}

impl Walkers {
    pub fn new(pattern: Pattern, count: usize, side: f64) -> Self {
        let mut random = Random::new(1);
        let places =
            (0..count).map(|_| DVec3::new(random.range(0.0..side), random.range(0.0..side), 0.0)).collect();
        let courses = (0..count).map(|_| (random.direction(), random.range(0.0..4.0))).collect();
        Self { pattern, side, random, places, courses }
    }
}

impl Movement for Walkers {
    fn advance(&mut self) -> Option<&[DVec3]> {
        for (place, (heading, turn_s)) in self.places.iter_mut().zip(&mut self.courses) {
            let (mut at, mut left_s) = (place.truncate(), 1.0 / f64::from(RATE));
            match self.pattern {
                // A turn falls inside a period: on the beat it would be easier to predict.
                Pattern::Legs if *turn_s < left_s => {
                    (at, left_s) = (at + *heading * SPEED * *turn_s, left_s - *turn_s);
                    (*heading, *turn_s) = (self.random.direction(), self.random.range(1.0..4.0));
                }
                Pattern::Legs => *turn_s -= left_s,
                Pattern::Weave => *heading = heading.rotate(DVec2::from_angle(self.random.range(-0.2..0.2))),
                Pattern::Dart => *heading = self.random.direction(),
            }
            at += *heading * SPEED * left_s;
            *heading =
                DVec2::select(at.cmplt(DVec2::ZERO) | at.cmpgt(DVec2::splat(self.side)), -*heading, *heading);
            *place = (self.side - (self.side - at.abs()).abs()).extend(0.0);
        }
        Some(&self.places)
    }
}

/// Movement that has been recorded.
pub(super) struct Recording {
    pub frames: Vec<Vec<DVec3>>,
    pub next: usize,
}

impl Movement for Recording {
    fn advance(&mut self) -> Option<&[DVec3]> {
        self.next += 1;
        self.frames.get(self.next - 1).map(|places| &**places)
    }
}
