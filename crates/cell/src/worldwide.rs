//! Every cell's copy of the world-wide entities, K ticks behind their owners.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_wire::batch::Worldwide;
use cellmesh_wire::schema::KindIndex;
use cellmesh_wire::{EntityId, Tick};

#[derive(Debug, Default)]
pub(crate) struct Bulletin {
    /// The dead stay for a while, so that an older state from a former owner cannot revive them.
    readable: BTreeMap<EntityId, (Tick, Worldwide)>,
    waiting: Vec<(Tick, Worldwide)>,
}

impl Bulletin {
    pub fn push(&mut self, tick: Tick, state: Worldwide) {
        self.waiting.push((tick, state));
    }

    /// Makes the states up to a tick readable.
    pub fn advance_to(&mut self, as_of: Tick, forgotten_before: Tick) {
        for (tick, state) in self.waiting.extract_if(.., |waiting| waiting.0 <= as_of) {
            if self.readable.get(&state.id).is_none_or(|known| known.0 <= tick) {
                if state.record.is_none() {
                    self.readable
                        .retain(|_, (tick, state)| state.record.is_some() || *tick >= forgotten_before);
                }
                self.readable.insert(state.id, (tick, state));
            }
        }
    }

    /// In order of id.
    pub fn iter(&self) -> impl Iterator<Item = (EntityId, KindIndex, &Bytes)> {
        self.readable.values().filter_map(|(_, state)| Some((state.id, state.kind, state.record.as_ref()?)))
    }
}
