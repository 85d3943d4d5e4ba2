//! What one client has, or is about to have, of each entity in its view.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cellmesh_wire::stream::{HISTORY, Handle, MAX_HANDLES};
use hashbrown::HashTable;

use super::handles::Handles;
use super::table::{Beat, SLOT_BITS, Slot, Table};
use super::track::Revision;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// The client is known to have it.
    Shown,
    /// It is sent whole until that is known.
    Entering,
    /// It is on its way as a message, and no update may name it.
    Large,
    /// Likewise, and it has gone out of view meanwhile.
    LargeLeaving,
    /// The handle is free once the client is known to have dropped it.
    Leaving,
    Free,
}

/// One entity in one client's view. There are clients times entities of these, so it is packed into 8 bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Known {
    /// The slot, 3 bits of stage, then the gap.
    word: u32,
    /// The newest revision that is with the client or on its way.
    pub sent: Revision,
    /// The newest that has arrived.
    pub acknowledged: Revision,
}

const GAP_SHIFT: u32 = SLOT_BITS + 3;

impl Known {
    #[inline]
    pub fn slot(self) -> Slot {
        self.word & ((1 << SLOT_BITS) - 1)
    }

    #[inline]
    pub fn stage(self) -> Stage {
        match self.word >> SLOT_BITS & 7 {
            0 => Stage::Shown,
            1 => Stage::Entering,
            2 => Stage::Large,
            3 => Stage::LargeLeaving,
            4 => Stage::Leaving,
            _ => Stage::Free,
        }
    }

    #[inline]
    pub fn is_shown(self) -> bool {
        self.word >> SLOT_BITS & 7 == Stage::Shown as u32
    }

    /// Whether it is in the view.
    #[inline]
    pub fn is_held(self) -> bool {
        self.word >> SLOT_BITS & 7 <= Stage::Large as u32
    }

    /// The revisions between the last two that have arrived; 0 if there is only one, or they are too far apart.
    #[inline]
    pub fn gap(self) -> Revision {
        (self.word >> GAP_SHIFT) as Revision
    }

    /// Also forgets the gap.
    #[inline]
    pub fn set_stage(&mut self, stage: Stage) {
        self.word = self.slot() | (stage as u32) << SLOT_BITS;
    }

    /// A revision has arrived.
    #[inline]
    pub fn acknowledge(&mut self, revision: Revision) {
        let gap = match self.stage() {
            Stage::Shown if revision != self.acknowledged => revision.wrapping_sub(self.acknowledged),
            Stage::Entering => 0,
            _ => return,
        };
        let gap = if usize::from(gap) < HISTORY { gap.into() } else { 0u32 };
        (self.word, self.acknowledged) = (self.slot() | gap << GAP_SHIFT, revision);
    }
}

#[derive(Debug, Default)]
pub(super) struct View {
    /// By handle.
    pub known: Vec<Known>,
    /// Those that are looked at in every frame. All are held.
    pub near: Handles,
    /// Those that the client has yet to be told to drop.
    pub leaving: Vec<Handle>,
    /// Those that were lost or did not fit, and since when.
    pub late: Vec<(Handle, Beat)>,
    /// The handles of those that are held, by slot.
    handles: HashTable<Handle>,
    free: BinaryHeap<Reverse<Handle>>,
    /// The last beat whose departures have been followed.
    followed: Beat,
}

#[inline]
fn hash(slot: Slot) -> u64 {
    u64::from(slot).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26)
}

/// Since when an entity has been among the late, which must be sorted.
pub(super) fn late_since(late: &[(Handle, Beat)], handle: Handle) -> Option<Beat> {
    late.get(late.partition_point(|each| each.0 < handle)).filter(|each| each.0 == handle).map(|each| each.1)
}

impl View {
    /// How many entities are held.
    pub fn len(&self) -> usize {
        self.handles.len()
    }

    #[inline]
    pub fn find(&self, slot: Slot) -> Option<Handle> {
        self.handles.find(hash(slot), |&handle| self.known[usize::from(handle)].slot() == slot).copied()
    }

    /// Gives an entity the lowest free handle. It counts as unsent.
    pub fn admit(&mut self, slot: Slot, revision: Revision, is_near: bool) -> Option<Handle> {
        let mut known = Known { word: slot, sent: revision.wrapping_sub(1), acknowledged: 0 };
        known.set_stage(Stage::Entering);
        let handle = self.free.pop().map_or(self.known.len(), |handle| handle.0.into());
        match self.known.get_mut(handle) {
            Some(place) => *place = known,
            None if handle < MAX_HANDLES => self.known.push(known),
            None => return None,
        }
        self.near.reach(self.known.len());
        self.near.add_if(handle as Handle, is_near);
        self.handles
            .insert_unique(hash(slot), handle as Handle, |&each| hash(self.known[usize::from(each)].slot()));
        Some(handle as Handle)
    }

    /// Takes an entity out of the view, if it is in it.
    pub fn dismiss(&mut self, handle: Handle) {
        let known = &mut self.known[usize::from(handle)];
        if !known.is_held() {
            return;
        }
        self.near.remove(handle);
        if let Ok(entry) = self.handles.find_entry(hash(known.slot()), |&each| each == handle) {
            entry.remove();
        }
        if known.stage() == Stage::Large {
            known.set_stage(Stage::LargeLeaving);
        } else {
            known.set_stage(Stage::Leaving);
            self.leaving.push(handle);
        }
    }

    /// The client has dropped an entity.
    pub fn release(&mut self, handle: Handle) {
        self.known[usize::from(handle)].set_stage(Stage::Free);
        self.free.push(Reverse(handle));
    }

    /// An entry did not arrive. It is sent again at once, as the entity then stands, unless a newer one has been.
    pub fn lose(&mut self, handle: Handle, revision: Revision, now: Beat) {
        let known = &mut self.known[usize::from(handle)];
        known.sent = match known.stage() {
            Stage::Shown if known.sent == revision => known.acknowledged,
            Stage::Entering if known.sent == revision => revision.wrapping_sub(1),
            _ => return,
        };
        self.late.push((handle, now));
    }

    /// Takes back the loss of each entry of which a later copy has arrived.
    #[inline]
    pub fn forgive_losses(&mut self) {
        for &(handle, _) in &self.late {
            let known = &mut self.known[usize::from(handle)];
            if known.is_shown() && (known.acknowledged.wrapping_sub(known.sent) as i16) > 0 {
                known.sent = known.acknowledged;
            }
        }
    }

    /// Makes these the late ones. Those that were late already keep their time.
    pub fn defer(&mut self, handles: &[Handle], now: Beat) {
        let before = self.late.len();
        for &handle in handles {
            self.late.push((handle, late_since(&self.late[..before], handle).unwrap_or(now)));
        }
        self.late.drain(..before);
    }

    /// Dismisses the entities that have left the table, before their slots are taken for those of newcomers.
    pub fn follow_departures(&mut self, table: &Table) {
        let followed = std::mem::replace(&mut self.followed, table.beat);
        if table.last_departure <= followed {
            return;
        }
        if followed + 1 == table.beat && table.departures.len() * 16 <= self.known.len() {
            for &slot in &table.departures {
                self.find(slot).into_iter().for_each(|handle| self.dismiss(handle));
            }
            return;
        }
        for handle in 0..self.known.len() {
            if table.vacated[self.known[handle].slot() as usize] > followed {
                self.dismiss(handle as Handle);
            }
        }
    }
}
