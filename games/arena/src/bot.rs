//! A player made of code. It knows only what its client is sent.

use cellmesh::client::Session;
use cellmesh::{Bot, DVec2, Error, Random, Text};

use crate::Controls;
use crate::radio::{Chat, Enlist};
use crate::soldier::RANGE;

/// The radius, as a share of the square's side, of a disc that lies inside the central 2% of its area.
const CENTRE_RADIUS: f64 = 0.07;
/// A bot turns this far before a wall or a goal, because it sees itself a little late.
const LOOK_AHEAD: f64 = 1.0;
/// Each bot joins one of so many squads.
const SQUADS: f64 = 250.0;
/// The chance in each tick that a bot says something, and the share of that which is to everyone.
const TALKATIVENESS: (f64, f64) = (1.0 / 1800.0, 0.1);

#[derive(Clone, Copy)]
pub(crate) enum Pattern {
    Wander,
    Converge,
}

pub(crate) struct Recruit {
    pattern: Pattern,
    shoots: bool,
    random: Random,
    heading: DVec2,
    goal: Option<DVec2>,
    next_turn_s: f64,
    next_shot_s: f64,
    has_enlisted: bool,
}

impl Recruit {
    pub fn new(pattern: Pattern, shoots: bool, random: Random) -> Self {
        Self {
            pattern,
            shoots,
            random,
            heading: DVec2::X,
            goal: None,
            next_turn_s: 0.0,
            next_shot_s: 0.0,
            has_enlisted: false,
        }
    }

    fn wander(&mut self, now: f64, at: DVec2, side: f64) {
        if self.next_turn_s <= now {
            (self.heading, self.next_turn_s) = (self.random.direction(), now + self.random.range(2.0..5.0));
        }
        let ahead = at + self.heading * LOOK_AHEAD.min(side / 4.0);
        let leaves = ahead.cmplt(DVec2::ZERO) | ahead.cmpgt(DVec2::splat(side));
        self.heading = DVec2::select(leaves, -self.heading, self.heading);
    }

    fn converge(&mut self, at: DVec2, side: f64) {
        let goal = self.goal.filter(|goal| goal.distance(at) > LOOK_AHEAD).unwrap_or_else(|| {
            side / 2.0 + self.random.direction() * self.random.range(0.0..1.0).sqrt() * CENTRE_RADIUS * side
        });
        (self.goal, self.heading) = (Some(goal), (goal - at).normalize_or(self.heading));
    }

    fn talk(&mut self, session: &mut Session) -> Result<(), Error> {
        if !std::mem::replace(&mut self.has_enlisted, true) {
            session.send(&Enlist { squad: 1 + self.random.range(0.0..SQUADS) as u16 })?;
        }
        if self.random.chance(TALKATIVENESS.0) {
            session.send(&Chat {
                text: Text::truncated("on my way"),
                to_all: self.random.chance(TALKATIVENESS.1),
            })?;
        }
        Ok(())
    }

    /// The way to the nearest soldier in range, about once a second.
    fn take_aim(&mut self, session: &Session, at: DVec2) -> Option<DVec2> {
        if !self.shoots || session.time() < self.next_shot_s {
            return None;
        }
        self.next_shot_s = session.time() + self.random.range(0.5..1.5);
        let others = session.entities().filter(|other| Some(other.id()) != session.id());
        let ways = others.filter_map(|other| Some(other.position()?.truncate() - at));
        ways.min_by(|a, b| a.length_squared().total_cmp(&b.length_squared()))
            .filter(|way| way.length() <= RANGE)
    }
}

impl Bot for Recruit {
    fn act(&mut self, session: &mut Session) {
        let (Some(at), Some((_, corner))) = (session.me().and_then(|me| me.position()), session.bounds())
        else {
            return;
        };
        if !session.wants_input() {
            return;
        }
        let at = at.truncate();
        match self.pattern {
            Pattern::Wander => self.wander(session.time(), at, corner.x),
            Pattern::Converge => self.converge(at, corner.x),
        }
        let target = self.take_aim(session, at);
        let controls =
            Controls { direction: self.heading, aim: target.unwrap_or(self.heading), fire: target.is_some() };
        // These fail only for a client without an entity, which then has nothing to steer.
        let _ = session.send_input(&controls).and_then(|_| self.talk(session));
    }
}
