//! Entities that are too large for an update. Each goes whole as a reliable message, in parts, and is left alone
//! until the client has it. What it has become meanwhile then follows as a change.

use std::collections::VecDeque;

use bytes::Bytes;
use cellmesh_wire::play::ToClient;
use cellmesh_wire::stream::{BitWriter, Handle};
use cellmesh_wire::{EntityId, encode};

use super::encode::write_whole;
use super::known::Stage;
use super::table::{Beat, Table};
use super::view::View;

/// No other is begun while so many entities, or so many bytes, are on their way.
const MAX_ENTITIES: usize = 16;
const MAX_BYTES: usize = 16 << 10;

#[derive(Debug)]
struct InFlight {
    handle: Handle,
    id: EntityId,
    bytes: usize,
    /// The last update that may name it.
    after: u32,
}

#[derive(Debug, Default)]
pub(super) struct Large {
    /// For the reliable stream.
    pub messages: Vec<Bytes>,
    parcels: VecDeque<InFlight>,
    taken: usize,
}

impl Large {
    pub fn has_room(&self) -> bool {
        self.parcels.len() < MAX_ENTITIES
            && self.parcels.iter().map(|each| each.bytes).sum::<usize>() < MAX_BYTES
    }

    /// Whether an entity is on its way, under a handle that it may since have lost.
    pub fn carries(&self, id: EntityId) -> bool {
        self.parcels.iter().any(|parcel| parcel.id == id)
    }

    pub fn handles(&self) -> impl Iterator<Item = Handle> {
        self.parcels.iter().map(|parcel| parcel.handle)
    }

    pub fn send(&mut self, table: &Table, view: &mut View, handle: Handle, after: u32) {
        let known = &mut view.known[usize::from(handle)];
        let Some((track, layout)) = table.track(known.slot()) else { return };
        let mut bits = BitWriter::default();
        write_whole((track, layout), track.current(layout, table.frame), &mut bits);
        let entry = Bytes::copy_from_slice(bits.as_bytes());
        self.parcels.push_back(InFlight { handle, id: track.id, bytes: entry.len(), after });
        self.messages.push(encode(&ToClient::Large { handle, after, frame: table.frame, entry }));
        known.set_stage(Stage::Large);
        (known.sent, known.acknowledged) = (track.revision, track.revision);
    }

    /// The client has the next. Returns false if there is none.
    pub fn handle_took(&mut self) -> bool {
        let is_owed = self.taken < self.parcels.len();
        self.taken += usize::from(is_owed);
        is_owed
    }

    /// Lets updates name those again that the client has, once all that named them before have settled.
    pub fn thaw(&mut self, view: &mut View, settled: u32, now: Beat) {
        while self.taken > 0
            && let Some(InFlight { handle, .. }) = self.parcels.pop_front_if(|parcel| parcel.after <= settled)
        {
            self.taken -= 1;
            let known = &mut view.known[usize::from(handle)];
            if known.stage() == Stage::Large {
                known.set_stage(Stage::Shown);
                view.late.push((handle, now));
            } else {
                known.set_stage(Stage::Leaving);
                view.leaving.push(handle);
            }
        }
    }
}
