//! What one client has, or is about to have, of each entity in its view.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cellmesh_wire::cache::prefetch_at;
use cellmesh_wire::stream::{Handle, MAX_HANDLES};
use hashbrown::HashTable;

use super::handles::Handles;
use super::known::{Known, Stage};
use super::table::{Beat, Slot, Table};
use super::track::Revision;

const SPARE_HANDLES: usize = 64;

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
    /// Where that table's memory seems to begin, and its bytes. It serves only for fetching ahead.
    handles_memory: (usize, usize),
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

    /// Begins to fetch what an entity that enters or leaves touches, if the view is small enough for that to pay.
    #[inline]
    pub fn prefetch_doors(&self) {
        if let (start, bytes @ ..1024) = self.handles_memory {
            prefetch_at(std::ptr::without_provenance::<u8>(start), bytes);
            prefetch_at(self.free.as_slice().as_ptr(), 1);
            prefetch_at(self.leaving.as_ptr(), 1);
        }
    }

    /// Makes room for so many in all. Growing by doubling would cost a large crowd half as much memory again.
    pub fn reserve(&mut self, count: usize) {
        if count > self.known.capacity() {
            self.known.reserve_exact(count + SPARE_HANDLES - self.known.len());
            let more = count.saturating_sub(self.len());
            self.handles.reserve(more, |&each| hash(self.known[usize::from(each)].slot()));
        }
    }

    /// Gives an entity the lowest free handle.
    pub fn admit(&mut self, slot: Slot, revision: Revision, is_near: bool) -> Option<Handle> {
        let known = Known::entering(slot, revision);
        let handle = self.free.pop().map_or(self.known.len(), |handle| handle.0.into());
        match self.known.get_mut(handle) {
            Some(place) => *place = known,
            None if handle < MAX_HANDLES => {
                if handle == self.known.capacity() {
                    self.known.reserve_exact(SPARE_HANDLES.max(handle / 8));
                }
                self.known.push(known);
            }
            None => return None,
        }
        self.near.reach(self.known.len());
        self.near.add_if(handle as Handle, is_near);
        let entry = self
            .handles
            .insert_unique(hash(slot), handle as Handle, |&each| hash(self.known[usize::from(each)].slot()));
        // The table keeps its buckets backwards, and a byte for each after them.
        let (address, index) = (std::ptr::from_ref(entry.get()).addr(), entry.bucket_index());
        let after = (self.handles.num_buckets() - 1 - index) * size_of::<Handle>();
        self.handles_memory = (address.wrapping_sub(after), self.handles.allocation_size());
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
        if matches!(known.stage(), Stage::Shown | Stage::Entering) && known.sent == revision {
            known.unsend();
            self.late.push((handle, now));
        }
    }

    /// What has arrived counts as sent, though another copy was lost or a newer revision has had to wait.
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
            self.known[usize::from(handle)].unsend();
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
