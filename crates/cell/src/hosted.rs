//! What passes between a cell and the host that holds it, in a world without a master.
//!
//! Such a cell is a function: from a [`Snapshot`] and what it is [`Given`] in each tick follow all that it has [`Made`], and
//! the next snapshot. That is what lets another host check it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::Bytes;
use cellmesh_wire::batch::{Parcel, Whereabouts};
use cellmesh_wire::entity::{Entity, Move};
use cellmesh_wire::feed::{Errands, Feed};
use cellmesh_wire::letter::Letter;
use cellmesh_wire::query::Search;
use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::trail::Trail;
use cellmesh_wire::{CellId, EntityId, Epoch, Tick};
use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::post::Addresses;

/// A ghost of which its owner has said nothing for this long is dropped.
pub const GHOST_LIFE_S: f64 = 2.5;
/// The same for an entity that every host is told of.
pub const WORLDWIDE_LIFE_S: f64 = 15.0;
/// The same for one that has been handed over, while its new owner finds its subscribers.
pub const PASSING_S: f64 = 0.6;
/// The most ghosts that a host keeps.
pub const MAX_GHOSTS: usize = 1 << 14;

/// Something for a cell to take in at the start of a tick.
#[derive(Clone, Debug)]
pub enum Given {
    /// The hosts that are up.
    Hosts(Vec<CellId>),
    /// News items from a host, as of one of its ticks.
    Ghosts(CellId, Tick, Bytes),
    /// What a host's cell has made for this one.
    Shipment(CellId, Shipment),
    /// Another cell's far query.
    Search(Box<Search>),
    /// From the host's gateway.
    Errands(Errands),
    /// An entity is to go to a host, if it is free to.
    Move(EntityId, CellId),
    /// A host has gone, and perhaps with it what was lately handed over there.
    Recall(CellId),
    /// How a host that has gone last stood.
    Estate(Box<Snapshot>),
}

/// What must not be lost between two cells.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shipment {
    /// Messages and entities.
    pub parcels: Vec<Parcel>,
    /// For the receiver as a home.
    pub whereabouts: Vec<Whereabouts>,
}

/// All that a tick has made.
#[derive(Debug, Default)]
pub struct Made {
    /// For other cells.
    pub shipments: BTreeMap<CellId, Shipment>,
    /// For whichever cells have entities in their way.
    pub searches: Vec<Search>,
    /// For the host's gateway, with the posts for all others.
    pub feed: Option<Feed>,
}

/// A copy of another host's entity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Remote {
    pub owner: CellId,
    pub epoch: Epoch,
    /// The owner's tick.
    pub as_of: Tick,
    pub expires: Tick,
    pub kind: KindIndex,
    pub at: DVec3,
    pub record: Vec<u8>,
    pub trail: Trail,
}

/// What only a host's cell has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Hosted {
    pub remotes: BTreeMap<EntityId, Remote>,
    /// The entities that were made for the host's players, and all that those have spawned.
    pub retinue: BTreeSet<EntityId>,
    /// What it has lately handed over, with when and where to, oldest first.
    pub parted: VecDeque<(Tick, CellId, Entity)>,
    /// The cell's shipment to itself.
    pub carried: Shipment,
    #[serde(skip)]
    pub moves: Vec<(EntityId, CellId)>,
}

/// All of a host's cell between two ticks that any later one depends on. Equal states have equal bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub(crate) tick: Tick,
    pub(crate) horizon: Tick,
    pub(crate) hosts: Vec<CellId>,
    /// Each with its coming handover, and the tick of its next turn.
    pub(crate) entities: Vec<(Entity, Option<Move>, Tick)>,
    pub(crate) hosted: Hosted,
    pub(crate) addresses: Addresses,
    pub(crate) parked: Vec<(Letter, bool)>,
    pub(crate) jobs: Vec<Letter>,
    pub(crate) searches: Vec<(Tick, Search)>,
    pub(crate) boarders: BTreeSet<EntityId>,
}

impl Snapshot {
    /// That of a cell with nothing, whose first tick is the one after.
    pub fn empty(tick: Tick) -> Self {
        Self { tick, horizon: Tick::LONG_AGO, ..Self::default() }
    }

    /// Whether one that another host has written can be computed with.
    pub fn is_sound(&self, schema: &Schema) -> bool {
        let is_placed = |kind, at: DVec3, trail: &Trail| {
            schema.kind(kind).is_some() && at.is_finite() && trail.is_sound()
        };
        self.entities.is_sorted_by(|a, b| a.0.id < b.0.id)
            && self.entities.iter().all(|(it, ..)| it.anchors().all(|at| is_placed(it.kind, at, &it.trail)))
            && self.hosted.remotes.values().all(|it| is_placed(it.kind, it.at, &it.trail))
            && self.searches.iter().all(|each| each.1.query.is_sound())
    }

    /// The tick that has ended.
    pub fn tick(&self) -> Tick {
        self.tick
    }
}
