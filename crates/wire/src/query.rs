//! Queries of space, and what they find.

use bytes::Bytes;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::chunk::Region;
use crate::letter::Stamp;
use crate::schema::{KindIndex, MAX_LENGTH, Solid};
use crate::trail::Pose;
use crate::{CellId, EntityId, Moment, Tag, Tick};

/// The most entities in one answer.
pub const MAX_FINDS: usize = 4096;
/// A far answer ends with the entity whose fields take it past this size.
pub const MAX_FIND_BYTES: usize = 1 << 20;
/// The most entities that a query can pass over.
pub const MAX_IGNORED: usize = 64;

/// A shape that stands somewhere, or goes along a line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    /// A point, for a ray.
    pub solid: Solid,
    /// Where it stands or starts.
    pub pose: Pose,
    /// A direction of length 1, and how far it goes.
    pub path: Option<(DVec3, f64)>,
    /// The kind or group that it finds, if not all.
    pub only: Option<Tag>,
    /// The entities that it passes over.
    pub ignored: Vec<EntityId>,
    /// Whether the level stops its path, or hides entities from where it stands.
    pub heeds_level: bool,
    /// The most entities that it finds.
    pub limit: usize,
    /// When entities are taken to have stood.
    pub moment: Moment,
}

impl Query {
    /// Whether it can be computed with. One that cannot finds nothing.
    pub fn is_sound(&self) -> bool {
        let is_path =
            |(way, length): (DVec3, f64)| way.is_normalized() && (0.0..=MAX_LENGTH).contains(&length);
        self.solid.is_sound()
            && self.pose.is_sound()
            && self.path.is_none_or(is_path)
            && self.ignored.len() <= MAX_IGNORED
            && self.limit <= MAX_FINDS
    }

    /// All that is within `margin` of anywhere that it reaches.
    pub fn region(&self, margin: f64) -> Region {
        let (way, length) = self.path.unwrap_or_default();
        Region { from: self.pose.at, way, length, radius: self.solid.reach() + margin }
    }
}

/// Where a query meets something.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Touch {
    /// How far along its path, or without one, how far the two positions are apart.
    pub distance: f64,
    /// The point of the surface that it meets, or without a path, the entity's position.
    pub point: DVec3,
    /// Straight out of that surface, or without a path, towards the query's position.
    pub normal: DVec3,
}

/// An entity that a far query has found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Find {
    /// Which entity.
    pub id: EntityId,
    /// Its kind.
    pub kind: KindIndex,
    /// Its position at the query's moment.
    pub at: DVec3,
    /// How it was met.
    pub touch: Touch,
    /// The fields that other entities read.
    pub record: Bytes,
}

/// A far query, as the entity that asked holds it until the answer is due.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inquiry {
    /// The most entities that it finds.
    pub limit: usize,
    /// Where the level ends its path.
    pub wall: Option<Touch>,
    /// What cells have found so far, in the canonical order.
    pub finds: Vec<Find>,
}

impl Inquiry {
    /// Adds what a cell has found. What is kept does not depend on how the finds were divided among cells.
    pub fn merge(&mut self, finds: Vec<Find>) {
        self.finds.extend(finds);
        self.finds.sort_by(|a, b| a.touch.distance.total_cmp(&b.touch.distance).then(a.id.cmp(&b.id)));
        // In a stale tick an entity's owner and a cell with an old ghost of it may each find it, in two places.
        let mut found = rustc_hash::FxHashSet::default();
        self.finds.retain(|find| found.insert(find.id));
        self.finds.truncate(self.limit);
        let mut bytes = 0;
        self.finds.retain(|find| {
            let fits = bytes <= MAX_FIND_BYTES;
            bytes += find.record.len();
            fits
        });
    }
}

/// A far query on its way to the cells whose entities it may find.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Search {
    /// The entity that asks.
    pub from: EntityId,
    /// Its name among that entity's messages.
    pub stamp: Stamp,
    /// What it looks for.
    pub query: Query,
    /// What becomes of the finds.
    pub purpose: Purpose,
}

/// What becomes of a far query's finds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// They go to the entity that asks, which this cell will then own.
    Answer(CellId),
    /// Each is sent this message.
    Effect(Tag, Bytes),
}

impl Search {
    /// The tick in which every cell looks among the entities that it owned in the tick before.
    pub fn judged(&self, far: i64) -> Tick {
        self.stamp.tick + judging_delay(far)
    }
}

/// The ticks from a far query to its judging: two hops there, and the rest of K for the way back.
pub fn judging_delay(far: i64) -> i64 {
    (far + 1) / 2
}
