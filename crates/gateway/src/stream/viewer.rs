//! What one client is known to have.

use std::collections::VecDeque;

use bytes::Bytes;
use cellmesh_wire::EntityId;
use cellmesh_wire::stream::{Frame, Header};
use glam::DVec3;

use super::budget::Budget;
use super::choose::Pick;
use super::plan::Plan;
use super::table::{Slot, Table};

/// The most updates that wait for their acknowledgement. An older one is taken for lost.
const MAX_IN_FLIGHT: usize = 64;
/// Marks an entity that the client must be told to drop, in place of an acknowledged frame.
pub(super) const LEAVING: Frame = Frame::MAX;

/// One entity in one client's view.
#[derive(Clone, Copy, Debug)]
pub(super) struct Known {
    pub slot: Slot,
    /// When it entered the view, or began to leave. Acknowledgements of earlier frames are of something else.
    pub since: Frame,
    /// The newest state that the client has: 0 if none, or [`LEAVING`].
    pub acknowledged: Frame,
    /// The beat in which it was last sent; 0 if never.
    pub sent: u32,
}

#[derive(Debug)]
struct Sent {
    number: u32,
    frame: Frame,
    /// The version of the owner fields that it carried, if any.
    own_version: Option<u32>,
    /// Each entity's slot, and its place among the known at the time.
    entries: Vec<(Slot, u32)>,
    /// None until the client has said.
    arrived: Option<bool>,
}

/// How far the client's inputs have come.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub inputs_received: u32,
    pub inputs_applied: u32,
    pub inputs_waiting: u8,
}

#[derive(Debug)]
pub(crate) struct Viewer {
    pub budget: Budget,
    pub progress: Progress,
    /// In order of slot.
    pub(super) known: Vec<Known>,
    /// A running mean of the bits that one of its updates takes.
    pub(super) mean_bits: f32,
    pub(super) plan: Plan,
    refreshed: Frame,
    updates_sent: u32,
    in_flight: VecDeque<Sent>,
    own_record: Bytes,
    own_version: u32,
    own_acknowledged: u32,
}

impl Viewer {
    pub fn new() -> Self {
        Self {
            budget: Budget::default(),
            progress: Progress::default(),
            known: Vec::new(),
            mean_bits: 48.0,
            plan: Plan::default(),
            refreshed: 0,
            updates_sent: 0,
            in_flight: VecDeque::new(),
            own_record: Bytes::new(),
            own_version: 0,
            own_acknowledged: 0,
        }
    }

    pub fn set_own_record(&mut self, record: Bytes) {
        if self.own_record != record {
            (self.own_record, self.own_version) = (record, self.own_version.wrapping_add(1));
        }
    }

    /// Merges what is visible with what is known, which yields those that enter and those that leave.
    pub(super) fn refresh(&mut self, table: &Table, eye: DVec3, avatar: Option<EntityId>) {
        if table.view_range.is_none() && self.refreshed >= table.population_changed.max(1) {
            return;
        }
        let (frame, mut visible) = (table.frame, table.visible_from(eye));
        if let Some((slot, Err(place))) =
            avatar.and_then(|id| table.slot_of(id)).map(|s| (s, visible.binary_search(&s)))
        {
            visible.insert(place, slot);
        }
        let leave = |known: Known| match known {
            Known { acknowledged: LEAVING, .. } => Some(known),
            Known { sent: 0, .. } => None,
            _ => Some(Known { since: frame, acknowledged: LEAVING, ..known }),
        };
        let mut before =
            std::mem::replace(&mut self.known, Vec::with_capacity(visible.len())).into_iter().peekable();
        for slot in visible {
            while let Some(gone) = before.next_if(|known| known.slot < slot) {
                self.known.extend(leave(gone));
            }
            let held_since = table.entries[slot as usize].as_ref().map_or(frame, |entry| entry.since);
            self.known.push(match before.next_if(|known| known.slot == slot) {
                Some(known) if known.acknowledged != LEAVING && known.since >= held_since => known,
                // If the client may still hold something there, it must be told even should this one leave unsent.
                other => {
                    Known { slot, since: frame, acknowledged: 0, sent: other.map_or(0, |known| known.sent) }
                }
            });
        }
        self.known.extend(before.filter_map(leave));
        self.refreshed = frame;
    }

    /// The header of the next update.
    pub(super) fn header(&self, frame: Frame) -> Header {
        Header {
            number: self.updates_sent.wrapping_add(1),
            frame,
            inputs_received: self.progress.inputs_received,
            inputs_applied: self.progress.inputs_applied,
            inputs_waiting: self.progress.inputs_waiting,
            own_record: (self.own_version != self.own_acknowledged).then(|| self.own_record.to_vec()),
            entries: 0,
        }
    }

    pub(super) fn note_sent(&mut self, header: &Header, beat: u32, picks: &[Pick]) {
        picks.iter().for_each(|pick| self.known[pick.index as usize].sent = beat);
        if self.in_flight.len() == MAX_IN_FLIGHT {
            self.in_flight.pop_front();
        }
        self.updates_sent = header.number;
        self.in_flight.push_back(Sent {
            number: header.number,
            frame: header.frame,
            own_version: header.own_record.as_ref().map(|_| self.own_version),
            entries: picks.iter().map(|pick| (pick.slot, pick.index)).collect(),
            arrived: None,
        });
    }

    /// The client has update `newest`, and those of the 32 before it whose bits are set.
    pub fn acknowledge(&mut self, newest: u32, earlier: u32) {
        for sent in self.in_flight.iter_mut().take_while(|sent| sent.number <= newest) {
            let behind = newest - sent.number;
            let has_bit = || earlier.checked_shr(behind - 1).is_some_and(|bits| bits & 1 == 1);
            sent.arrived.get_or_insert_with(|| behind == 0 || has_bit());
        }
    }

    /// Applies the acknowledgements. That waits for the client's turn, so that what it knows is fetched from
    /// memory once a frame.
    pub(super) fn settle(&mut self) {
        while let Some(sent) = self.in_flight.pop_front_if(|sent| sent.arrived.is_some()) {
            if sent.arrived == Some(true) {
                self.confirm(&sent);
            }
        }
    }

    fn confirm(&mut self, sent: &Sent) {
        self.own_acknowledged = sent.own_version.unwrap_or(self.own_acknowledged);
        let mut gone = Vec::new();
        for &(slot, index) in &sent.entries {
            let index = match self.known.get(index as usize) {
                Some(known) if known.slot == slot => index as usize,
                _ => self.known.partition_point(|known| known.slot < slot),
            };
            match self.known.get_mut(index).filter(|known| known.slot == slot && known.since <= sent.frame) {
                Some(Known { acknowledged: LEAVING, .. }) => gone.push(slot),
                Some(known) => known.acknowledged = sent.frame,
                None => {}
            }
        }
        if !gone.is_empty() {
            self.known.retain(|known| gone.binary_search(&known.slot).is_err());
        }
    }
}
