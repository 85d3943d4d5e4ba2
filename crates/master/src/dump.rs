//! Collecting the whole world at one tick.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_wire::control::Row;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, EntityId, Tick, Time};

/// Every entity at the end of one tick, in order of id.
#[derive(Clone, Debug)]
pub struct Dump {
    /// What the rows mean.
    pub schema: Schema,
    /// The tick.
    pub tick: Tick,
    /// The entities.
    pub rows: Vec<Row>,
}

#[derive(Debug)]
pub(crate) struct Collection {
    pub tick: Tick,
    pub deadline: Time,
    pub awaited: BTreeSet<CellId>,
    pub rows: BTreeMap<EntityId, Row>,
}

impl Collection {
    /// An entity whose handover is not yet acknowledged comes from both cells, with one epoch. The new owner's
    /// row is the later.
    pub fn add(&mut self, from: CellId, rows: Vec<Row>, is_last: bool) {
        for row in rows {
            let replaces = |known: &Row| (known.epoch, false) < (row.epoch, row.cell == from);
            if self.rows.get(&row.id).is_none_or(replaces) {
                self.rows.insert(row.id, row);
            }
        }
        if is_last {
            self.awaited.remove(&from);
        }
    }
}
