//! Who is in a mesh, and what follows from that for cells that have died.

use serde::{Deserialize, Serialize};

use crate::schema::Schema;
use crate::token::TokenKey;
use crate::zones::ZoneId;
use crate::{CellId, GatewayId, Tempo, Tick, Time, hash};

/// Who is in the mesh, and what it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Roster {
    /// Rises at every change.
    pub version: u64,
    /// The world, once it has been founded.
    pub world: Option<World>,
    /// Every cell, with its mesh address.
    pub cells: Vec<(CellId, String)>,
    /// Every gateway, with its mesh address.
    pub gateways: Vec<(GatewayId, String)>,
    /// The cells that take new players.
    pub open_cells: Vec<CellId>,
    /// The cells among which entities and chunks have their homes.
    pub homes: Vec<CellId>,
    /// The cells that take over from `homes` once everything is registered with both.
    pub next_homes: Option<Vec<CellId>>,
    /// The cells that are being emptied.
    pub draining: Vec<CellId>,
    /// The highest numbers that have been given.
    pub newest: (CellId, GatewayId),
    /// Who keeps a copy of whom, oldest first. A cell has two backups while one takes over from the other.
    pub backings: Vec<Backing>,
    /// Cells that have died, each with the one that goes on in its place, until no parcel is owed to or by them.
    pub heirs: Vec<(CellId, CellId)>,
    /// Whether clients may join without a token.
    pub guests: bool,
    /// What their tokens are checked with. Without a key no token is taken.
    pub token_key: Option<TokenKey>,
    /// The term of the master's lease, or 0 if it has none, and so no other stands by.
    pub term: u64,
    /// In the first zone: the others, each with its [`World::origin`], or none while it waits to go on from a checkpoint.
    pub zones: Vec<(ZoneId, Option<Time>)>,
}

/// One run of one game.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct World {
    /// The schema, with the fields of every build that has joined.
    pub schema: Schema,
    /// What ids and random numbers derive from.
    pub seed: u64,
    /// How many times it has gone back to a checkpoint.
    pub incarnation: u32,
    /// The tick at whose end its first entities stand: 0, or that of the checkpoint.
    pub start: Tick,
    /// When tick 0 was first due on the master's clock, which tells one world from the next.
    pub origin: Time,
    /// When its ticks start on that clock.
    pub tempo: Tempo,
    /// The cell that makes the first entities.
    pub founder: CellId,
}

/// One cell keeps a copy of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Backing {
    /// The cell that is copied.
    pub cell: CellId,
    /// The cell that keeps the copy.
    pub backup: CellId,
    /// The version of the roster since which it has.
    pub term: u64,
}

impl Roster {
    /// Whether a cell was in the mesh and no longer is. One that is neither is a newcomer, of which a later roster tells.
    pub fn has_gone(&self, cell: CellId) -> bool {
        cell <= self.newest.0 && self.cells.iter().all(|each| each.0 != cell)
    }
}

/// The cell that goes on in the place of one that has died, by way of any heirs that have died too.
pub fn last_heir(heirs: &[(CellId, CellId)], dead: CellId) -> Option<CellId> {
    let heir_of = |cell: &CellId| heirs.iter().find(|each| each.0 == *cell).map(|each| each.1);
    std::iter::successors(heir_of(&dead), heir_of).take(heirs.len()).last()
}

impl World {
    /// What ids and random numbers derive from. A world that has gone back to a checkpoint gives no id again that
    /// someone may have seen since.
    pub fn present_seed(&self) -> u64 {
        match self.incarnation {
            0 => self.seed,
            incarnation => hash::of_words(&[self.seed, incarnation.into()]),
        }
    }
}
