//! Where a host says that its entities are. A beacon is a disc that leans the way that the entity is going, so that what
//! lies ahead is subscribed before it comes into view, and the next beacon is not needed for as long as can be.

use std::collections::BTreeMap;

use cellmesh_cell::Cell;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::schema::{Body, KindIndex, Schema};
use cellmesh_wire::{EntityId, Tick};
use glam::DVec3;

use crate::ring::Held;
use crate::statement::{Beacon, Sworn};

/// A disc's radius is the way that its entity goes in this time, and at least this share of the range.
const SLACK: (f64, f64) = (1.5, 0.03);
/// A new one is made when the entity would leave it within this time, which a look-up takes.
const LOOK_AHEAD_S: f64 = 0.35;
/// It is renewed in the time that its kind takes for this share of the range, within these seconds.
const RENEWAL: (f64, f64, f64) = (0.16, 1.0, 8.0);
/// It lasts for so many such periods, and so outlives a renewal that is lost.
const LIFETIMES: f64 = 2.3;
/// The least time between two of one entity, and the most that a host makes in a tick.
const MIN_PERIOD_S: f64 = 0.1;
const MAX_PER_TICK: usize = 64;
/// An entity has one from this long before its birth.
const BEFORE_BIRTH_S: f64 = 1.0;

/// What follows from the schema for beacons.
#[derive(Clone, Copy)]
pub(crate) struct Ranges<'a>(pub &'a Schema);

impl Ranges<'_> {
    pub fn body(self, kind: KindIndex) -> Body {
        self.0.kind(kind).and_then(|kind| kind.body).unwrap_or_default()
    }

    /// The length by which a kind's beacons are measured.
    fn scale(self, kind: KindIndex) -> f64 {
        Some(self.0.longest_view()).filter(|view| view.is_finite()).unwrap_or(0.0).max(self.body(kind).sense)
    }

    fn slack(self, kind: KindIndex, speed: f64) -> f32 {
        (speed.min(self.body(kind).max_speed) * SLACK.0).max(self.scale(kind) * SLACK.1) as f32
    }

    /// Whether an honest host could make it, wherever its entities are.
    pub fn allows(self, beacon: &Beacon) -> bool {
        let has_body = self.0.kind(beacon.kind).is_some_and(|kind| kind.body.is_some());
        has_body
            && beacon.centre.is_finite()
            && (0.0..=self.slack(beacon.kind, f64::INFINITY)).contains(&beacon.slack)
    }

    /// How far from its centre it subscribes.
    pub fn reach(self, beacon: &Beacon) -> f64 {
        self.body(beacon.kind).sense.max(if beacon.has_player { self.0.longest_view() } else { 0.0 })
            + f64::from(beacon.slack)
    }

    pub fn subscribes(self, beacon: &Beacon) -> bool {
        beacon.has_player || self.body(beacon.kind).sense > 0.0
    }

    pub fn renewal_ticks(self, kind: KindIndex) -> i64 {
        let seconds = RENEWAL.0 * self.scale(kind) / self.body(kind).max_speed;
        self.0.rules.ticks_in(if seconds.is_nan() { RENEWAL.2 } else { seconds.clamp(RENEWAL.1, RENEWAL.2) })
    }

    /// As a publication.
    pub fn held(self, sworn: &Sworn, beacon: Beacon) -> Held {
        let expires = sworn.tick + (self.renewal_ticks(beacon.kind) as f64 * LIFETIMES) as i64;
        Held { signed: sworn.signed.clone(), beacon, radius: beacon.slack.into(), tick: sworn.tick, expires }
    }

    /// How far from a far query an entity may now be that it meets.
    pub fn search_margin(self) -> f64 {
        self.0.largest_reach() + self.0.travel(self.0.rules.trail_ticks())
    }
}

/// Where an entity will be once it has landed.
pub(crate) fn destination(entity: &Entity) -> DVec3 {
    entity.anchors().last().unwrap_or(entity.at)
}

#[derive(Debug)]
pub(crate) struct Lit {
    pub beacon: Beacon,
    pub made: Tick,
    due: Tick,
    last_at: DVec3,
    seen: Tick,
}

#[derive(Debug, Default)]
pub(crate) struct Beacons(pub BTreeMap<EntityId, Lit>);

impl Beacons {
    /// Has all renewed within some ticks, as holders have gone.
    pub fn hurry(&mut self, now: Tick, within: i64) {
        self.0
            .iter_mut()
            .for_each(|(id, lit)| lit.due = lit.due.min(now + 1 + (id.0 % within.max(1) as u64) as i64));
    }

    /// The beacons to make at the end of a tick.
    pub fn renew(&mut self, now: Tick, cell: &Cell) -> Vec<Beacon> {
        let (ranges, rules, mut made) = (Ranges(cell.schema()), &cell.schema().rules, Vec::new());
        let is_lit = |entity: &&Entity| {
            cell.schema().kind(entity.kind).is_some_and(|kind| kind.body.is_some())
                && entity.unborn_until.is_none_or(|birth| birth - now <= rules.ticks_in(BEFORE_BIRTH_S))
        };
        for entity in cell.entities().filter(is_lit) {
            let (at, has_player) = (destination(entity), entity.seat.is_some());
            let mut velocity = DVec3::ZERO;
            if let Some(lit) = self.0.get_mut(&entity.id) {
                let step =
                    (at - std::mem::replace(&mut lit.last_at, at)) / rules.seconds_at(Tick(now - lit.seen));
                // A jump says nothing of where it will go next.
                velocity = Some(step)
                    .filter(|step| step.length() <= ranges.body(entity.kind).max_speed * 1.01)
                    .unwrap_or_default();
                lit.seen = now;
                let is_inside =
                    (at + velocity * LOOK_AHEAD_S).distance(lit.beacon.centre) <= lit.beacon.slack.into();
                let holds = is_inside && now < lit.due && has_player == lit.beacon.has_player;
                if holds || now - lit.made < rules.ticks_in(MIN_PERIOD_S) {
                    continue;
                }
            }
            if has_player || made.len() < MAX_PER_TICK {
                let pace = velocity.length().max(f64::from(entity.travels.pace) * f64::from(rules.tick_rate));
                let slack = ranges.slack(entity.kind, pace);
                let centre = at + (velocity * SLACK.0).clamp_length_max(slack.into()) / 2.0;
                let beacon = Beacon { entity: entity.id, kind: entity.kind, centre, slack, has_player };
                let due = now + ranges.renewal_ticks(entity.kind);
                self.0.insert(entity.id, Lit { beacon, made: now, due, last_at: at, seen: now });
                made.push(beacon);
            }
        }
        self.0.retain(|_, lit| lit.seen == now);
        made
    }
}
