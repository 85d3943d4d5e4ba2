//! The zones besides the first. Each has a [`Master`] of its own, with its own cells, clock and roster, which the first
//! zone's holds and stands in for on the links. They live and end with the first zone's world, whose roster lists them.
//!
//! | file | its job |
//! |---|---|
//! | `routing` | which master hears a node, and how its answers get out |
//! | `lives` | founding, finding again, retiring and losing a zone |
//! | `staffing` | getting a zone its cells and gateways |
//! | `customs` | deciding transfers |
//! | `musters` | asking the cells what those are decided from |
//! | `joint` | one checkpoint of all zones |

mod customs;
mod joint;
mod lives;
mod musters;
mod routing;
mod staffing;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cellmesh_wire::control::{REPORT_PERIOD_S, ToMaster};
use cellmesh_wire::node::{Node, Peer};
use cellmesh_wire::roster::World;
use cellmesh_wire::zones::{ZoneId, ZoneRule, rule_for};
use cellmesh_wire::{CellId, Time};

use self::customs::Customs;
use self::joint::Joint;
use self::staffing::Promise;
use crate::master::{Master, Refusal};

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// It is to be founded once it has cells.
    Wanted,
    /// Likewise, from a checkpoint.
    Restoring,
    /// An earlier master had it with this origin, and its nodes have yet to come back.
    Sought(Option<Time>),
    /// With its origin, and the first zone's roster that lists it.
    Running(Time, u64),
}

#[derive(Debug)]
struct Other {
    master: Box<Master>,
    state: State,
    /// Whether nobody has yet been sent to it, so that it has nothing to lose.
    is_pristine: bool,
    /// When it was made, or last had a player or a traveller.
    used_at: Time,
    promised: Option<Promise>,
    /// The recruit to drain once the cell that has been asked for in its place runs.
    replaced: Option<CellId>,
    /// The gateways' links on which it has asked what they know.
    greeted: BTreeSet<Peer>,
    /// Whether it has been given something since it last had the time.
    is_stirred: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Zones {
    /// The one that this master is for.
    pub own: ZoneId,
    /// In the others: what is for the first zone's master to deal with, and who has said it.
    upward: Vec<(Peer, ToMaster)>,
    /// In the others: whether a cell can be had in the place of the last.
    pub has_recruiters: bool,

    rules: Vec<ZoneRule>,
    others: BTreeMap<ZoneId, Other>,
    /// The links of their cells.
    links: BTreeMap<Peer, ZoneId>,
    /// Cells that have said hello or come back, and when, while it is not known what their zones are to be.
    waiting: BTreeMap<Peer, (Time, ToMaster)>,
    desks: Customs,
    joint: Option<Joint>,
    last_recruiter: CellId,
    reviews: usize,
    /// When all are next looked over, unless the roster changes from this one first.
    review: (Time, u64),
    /// How many transfers this master has seen through.
    pub transfers: u64,
}

impl Zones {
    fn rule(&self, zone: &ZoneId) -> Option<&ZoneRule> {
        rule_for(&self.rules, zone)
    }

    fn names(&self) -> Vec<ZoneId> {
        self.others.keys().cloned().collect()
    }

    /// What the roster says of them.
    pub fn listed(&self) -> Vec<(ZoneId, Option<Time>)> {
        let entry = |(zone, other): (&ZoneId, &Other)| match other.state {
            State::Wanted => None,
            State::Restoring => Some((zone.clone(), None)),
            State::Sought(origin) => Some((zone.clone(), origin)),
            State::Running(origin, _) => Some((zone.clone(), Some(origin))),
        };
        self.others.iter().filter_map(entry).collect()
    }

    /// Those in which a player may be, unless that cannot yet be told of one.
    pub fn peopled(&self) -> Option<Vec<ZoneId>> {
        let peopled = self.others.iter().filter(|(_, other)| !other.is_pristine);
        peopled.map(|(zone, other)| matches!(other.state, State::Running(..)).then(|| zone.clone())).collect()
    }

    /// Their masters.
    pub fn masters(&self) -> impl Iterator<Item = &Master> {
        self.others.values().map(|other| &*other.master)
    }

    pub fn next_due(&self) -> Option<Time> {
        let has_work = !(self.rules.is_empty() && self.others.is_empty() && self.waiting.is_empty());
        let review = (has_work || self.desks.has_work()).then_some(self.review.0);
        self.masters().filter_map(Node::poll_timeout).chain(review).min()
    }
}

impl Master {
    /// The master of a zone, to be read.
    pub fn of_zone(&self, zone: &ZoneId) -> Result<&Self, Refusal> {
        match self.zones.others.get(zone) {
            _ if *zone == self.zones.own => Ok(self),
            Some(other) => Ok(&other.master),
            None => Err(self.no_such_zone(zone)),
        }
    }

    fn no_such_zone(&self, zone: &ZoneId) -> Refusal {
        const MOST_NAMED: usize = 12;
        let names = [&self.zones.own].into_iter().chain(self.zones.others.keys()).map(ZoneId::to_string);
        let more = (self.zones.others.len() >= MOST_NAMED).then(|| "and more".into());
        Refusal::NoSuchZone(zone.clone(), names.take(MOST_NAMED).chain(more).collect::<Vec<_>>().join(", "))
    }

    /// Each zone besides the first that has been founded.
    pub fn other_worlds(&self) -> impl Iterator<Item = (&ZoneId, &World)> {
        self.zones.others.iter().filter_map(|(zone, it)| Some((zone, &it.master.world.as_ref()?.info)))
    }

    /// The zone that has a cell, if that is not the first.
    pub(crate) fn zone_of(&self, cell: CellId) -> Option<ZoneId> {
        self.zones.others.iter().find(|(_, it)| it.master.cells.contains_key(&cell)).map(|it| it.0.clone())
    }

    /// Does something in every zone besides the first.
    pub(crate) fn in_other_zones(&mut self, now: Time, mut act: impl FnMut(&mut Self)) {
        self.zones.names().iter().for_each(|zone| _ = self.in_zone(now, zone, &mut act));
    }

    pub(crate) fn attend_to_zones(&mut self, now: Time) {
        let is_due =
            |other: &Other| other.is_stirred || other.master.poll_timeout().is_some_and(|at| at <= now);
        let due = self.zones.others.iter().filter(|(_, other)| is_due(other)).map(|it| it.0.clone());
        for zone in due.collect::<Vec<_>>() {
            _ = self.in_zone(now, &zone, |master| master.handle_timeout(now));
            self.zones.others.entry(zone).and_modify(|other| other.is_stirred = false);
        }
        let is_review = self.zones.review.0 <= now || self.zones.review.1 != self.roster_version;
        if is_review {
            self.zones.review = (now + Duration::from_secs_f64(REPORT_PERIOD_S / 2.0), self.roster_version);
        }
        if self.world.is_none() || self.relearning.is_some() {
            return;
        }
        if is_review && self.has_authority(now) {
            self.review_lives(now);
            self.zones.names().iter().for_each(|zone| self.staff(now, zone));
            self.spread_recruits(now);
        }
        self.route_waiting_cells(now);
        self.attend_to_transfers(now, is_review);
    }
}
