//! The game's rules of who may see what, and of what matters most.

use cellmesh_wire::EntityId;
use cellmesh_wire::schema::Schema;
use glam::DVec3;

use super::index::Found;
use super::occluders::Occluders;
use super::table::{Beat, Brief, Slot, Table};

/// What is behind a player counts as this many times as far.
const BEHIND: f32 = 2.0;

/// Where a client looks from.
#[derive(Clone, Copy, Debug)]
pub(super) struct Eye {
    pub at: DVec3,
    pub own: Option<Slot>,
    teams: u32,
    /// Zero if it looks all round.
    facing: DVec3,
}

#[derive(Clone, Copy, Debug)]
struct Rule {
    range_squared: f64,
    has_teams: bool,
    can_hide: bool,
    /// What its squared distance is multiplied by.
    weight: f32,
}

#[derive(Debug)]
pub(super) struct Sight {
    /// The longest range of an entity in the index.
    pub reach: f64,
    /// Whether all within the reach may be seen.
    pub is_open: bool,
    has_outlooks: bool,
    rules: Vec<Rule>,
    occluders: Occluders,
    spectator_teams: u32,
}

/// What one client is looked at with.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub table: &'a Table,
    pub sight: &'a Sight,
    pub eye: &'a Eye,
}

impl Scene<'_> {
    #[inline]
    pub fn allows(&self, slot: Slot) -> bool {
        self.eye.own == Some(slot) || self.sight.allows(self.eye, &self.table.briefs[slot as usize])
    }

    #[inline]
    pub fn is_in_reach(&self, slot: Slot) -> bool {
        self.table.briefs[slot as usize].at.distance_squared(self.eye.at)
            <= self.sight.reach * self.sight.reach
    }

    #[inline]
    pub fn appraise(&self, slot: Slot) -> Found {
        Found::new(self.sight.remoteness(self.eye, &self.table.briefs[slot as usize]), slot)
    }
}

/// A player's entity, its slot, and when that was looked up.
pub(super) type Own = Option<(EntityId, Slot, Beat)>;

impl Sight {
    pub fn new(schema: &Schema) -> Self {
        let (reach, occluders) = (schema.longest_view(), Occluders::new(&schema.occluders));
        let rules = schema.kinds.iter().map(|kind| Rule {
            range_squared: schema.view_range(kind) * schema.view_range(kind),
            has_teams: kind.sight.seen_by.is_some(),
            can_hide: !kind.is_seen_everywhere() && !occluders.is_empty(),
            weight: 1.0 / (kind.sight.importance * kind.sight.importance),
        });
        let rules: Vec<_> = rules.collect();
        let is_open =
            rules.iter().all(|rule| rule.range_squared >= reach * reach && !rule.has_teams && !rule.can_hide);
        let has_outlooks = schema.kinds.iter().any(|kind| kind.sight.sees_as.or(kind.sight.facing).is_some());
        Self { reach, is_open, has_outlooks, rules, occluders, spectator_teams: schema.rules.spectator_teams }
    }

    /// A player looks from its entity as the frame has it. `at` is for a client whose entity is not in the frame.
    pub fn eye(&self, table: &Table, at: DVec3, avatar: Option<EntityId>, known: &mut Own) -> Eye {
        let holds =
            |&(id, slot, since): &(_, Slot, _)| Some(id) == avatar && table.vacated[slot as usize] <= since;
        *known = known.filter(holds).or_else(|| Some((avatar?, table.slot_of(avatar?)?, table.beat)));
        let own = known.map(|known| known.1);
        let outlook =
            own.filter(|_| self.has_outlooks).map(|slot| table.outlooks[slot as usize]).unwrap_or_default();
        Eye {
            at: own.map(|slot| table.briefs[slot as usize].at).filter(|at| !at.is_nan()).unwrap_or(at),
            own,
            // A player who is between two chunks is in no team, rather than in the spectators'.
            teams: outlook.teams.unwrap_or(if avatar.is_some() && own.is_none() {
                0
            } else {
                self.spectator_teams
            }),
            facing: outlook.facing,
        }
    }

    /// Whether anything can go out of sight.
    pub fn can_hide(&self) -> bool {
        !self.is_open || self.reach.is_finite()
    }

    #[inline]
    pub fn allows(&self, eye: &Eye, brief: &Brief) -> bool {
        let Some(rule) = self.rules.get(usize::from(brief.kind)) else { return false };
        let is_too_far = brief.at.distance_squared(eye.at) > rule.range_squared;
        let is_barred = rule.has_teams && brief.seen_by & eye.teams == 0;
        !(is_too_far || is_barred || rule.can_hide && self.occluders.block(eye.at, brief.at))
    }

    /// The squared distance at which an ordinary entity in front would matter as much.
    #[inline]
    fn remoteness(&self, eye: &Eye, brief: &Brief) -> f32 {
        let way = brief.at - eye.at;
        let turn = if way.dot(eye.facing) < 0.0 { BEHIND * BEHIND } else { 1.0 };
        (way.length_squared() as f32 * self.rules[usize::from(brief.kind)].weight * turn).max(0.0)
    }
}
