//! Finding an entity by its id: the homes' records, and the forwarding addresses that cover their lag.

use std::collections::{BTreeMap, VecDeque};

use cellmesh_wire::batch::Whereabouts;
use cellmesh_wire::roster::Roster;
use cellmesh_wire::{CellId, EntityId, Epoch, Tick};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::homes::Homes;

/// Where a message for an entity that this cell does not own should go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Route {
    To(CellId),
    Dead,
    /// This is its home and has not heard of it, or not yet.
    Unknown,
}

/// All that a [`Post`] knows of entities, in one order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Addresses {
    records: BTreeMap<EntityId, (Epoch, Option<CellId>)>,
    graves: VecDeque<(Tick, EntityId)>,
    forwarding: BTreeMap<EntityId, (Tick, Route)>,
}

#[derive(Debug)]
pub(crate) struct Post {
    me: CellId,
    pub homes: Homes,
    /// As a home: each entity's owner, or none if it has died.
    records: FxHashMap<EntityId, (Epoch, Option<CellId>)>,
    graves: VecDeque<(Tick, EntityId)>,
    /// Entities that left this cell lately. An old address would send messages the long way, so they soon lapse.
    forwarding: FxHashMap<EntityId, (Tick, Route)>,
    /// A planted flaw.
    pub ignores_epochs: bool,
}

impl Post {
    pub fn new(me: CellId) -> Self {
        Self {
            me,
            homes: Homes::default(),
            records: FxHashMap::default(),
            graves: VecDeque::new(),
            forwarding: FxHashMap::default(),
            ignores_epochs: false,
        }
    }

    pub fn addresses(&self) -> Addresses {
        Addresses {
            records: self.records.clone().into_iter().collect(),
            graves: self.graves.clone(),
            forwarding: self.forwarding.clone().into_iter().collect(),
        }
    }

    pub fn restore(&mut self, Addresses { records, graves, forwarding }: Addresses) {
        (self.records, self.graves, self.forwarding) =
            (records.into_iter().collect(), graves, forwarding.into_iter().collect());
    }

    /// Returns the homes as they were.
    pub fn follow_roster(&mut self, roster: &Roster) -> Homes {
        let before = std::mem::replace(&mut self.homes, Homes::of(roster));
        let (homes, me) = (&self.homes, self.me);
        self.records.retain(|id, _| homes.includes(id.0, me) || !before.includes(id.0, me));
        before
    }

    pub fn forget_cell(&mut self, cell: CellId) {
        self.records.retain(|_, record| record.1 != Some(cell));
        self.forwarding.retain(|_, address| address.1 != Route::To(cell));
    }

    pub fn record(&mut self, from: CellId, whereabouts: Whereabouts, keep_until: Tick) {
        let (id, epoch, owner) = match whereabouts {
            Whereabouts::Owned(id, epoch) => (id, epoch, Some(from)),
            Whereabouts::Dead(id) => {
                self.graves.push_back((keep_until, id));
                (id, Epoch(u32::MAX), None)
            }
        };
        let record = self.records.entry(id).or_insert((epoch, owner));
        if record.0 <= epoch || self.ignores_epochs {
            *record = (epoch, owner);
        }
    }

    /// An entity has gone from here. As its home, this cell need not wait to be told by the new owner, which may stall.
    pub fn hand_over(&mut self, (id, epoch): (EntityId, Epoch), to: CellId, forward_until: Tick) {
        self.forward(id, Route::To(to), forward_until);
        if self.homes.includes(id.0, self.me) {
            self.record(to, Whereabouts::Owned(id, epoch), forward_until);
        }
    }

    pub fn forward(&mut self, id: EntityId, route: Route, until: Tick) {
        self.forwarding.insert(id, (until, route));
    }

    pub fn expire(&mut self, now: Tick) {
        self.forwarding.retain(|_, address| address.0 >= now);
        while let Some((_, id)) = self.graves.pop_front_if(|grave| grave.0 < now) {
            self.records.remove(&id);
        }
    }

    pub fn route(&self, id: EntityId) -> Route {
        if let Some(&(_, route)) = self.forwarding.get(&id) {
            return route;
        }
        // A record that came as this cell ceased to be its home is no longer kept up to date.
        match self.records.get(&id).filter(|_| self.homes.includes(id.0, self.me)) {
            Some(&(_, Some(owner))) if owner != self.me => Route::To(owner),
            Some((_, None)) => Route::Dead,
            _ => self.homes.lookup(id.0).filter(|&home| home != self.me).map_or(Route::Unknown, Route::To),
        }
    }
}
