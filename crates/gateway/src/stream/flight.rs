//! The updates that are on their way to one client, and what follows from their fates.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use cellmesh_wire::Time;
use cellmesh_wire::cache::{prefetch, prefetch_at};
use cellmesh_wire::stream::{Frame, Handle, UPDATE_WINDOW};

use super::known::Known;
use super::link::{Link, Receipt};
use super::table::Beat;
use super::track::Revision;
use super::view::View;

pub(super) type Entries = Vec<(Handle, Revision)>;

#[derive(Debug)]
pub(super) struct Sent {
    pub frame: Frame,
    pub at: Time,
    /// On the wire, with the messages that went beside it.
    pub bytes: u32,
    pub entries: Entries,
    /// How many of the first are leaves.
    pub leaves: u16,
    /// Where the changes begin.
    pub changes: u16,
    /// Whether it is the first of a frame, and so has the regulars.
    pub is_leader: bool,
    /// The version of the owner fields that the client has if it arrives.
    pub own_version: Option<u32>,
    pub is_lost: bool,
}

impl Sent {
    /// Whether it is found to carry a revision as a change.
    pub fn changes(&self, handle: Handle, revision: Revision) -> bool {
        self.entries[self.changes.into()..].binary_search(&(handle, revision)).is_ok()
    }
}

#[derive(Debug, Default)]
pub(super) struct Flight {
    /// The number and the frame of the newest update whose arrival has been applied.
    pub settled: (u32, Frame),
    pub own_acknowledged: u32,
    pub updates: VecDeque<Sent>,
    /// How many of the first updates the client has spoken of.
    reported: usize,
    last_report: Option<Time>,
    /// Whether the newest update is an empty one, which is repeated until the client answers.
    pub is_probing: bool,
}

#[inline(never)]
fn acknowledge_all(entries: &[(Handle, Revision)], known: &mut [Known]) {
    entries.iter().for_each(|&(handle, revision)| known[usize::from(handle)].acknowledge(revision));
}

impl Flight {
    pub fn last_number(&self) -> u32 {
        self.settled.0 + self.updates.len() as u32
    }

    pub fn last_reported(&self) -> u32 {
        self.settled.0 + self.reported as u32
    }

    /// Begins to fetch the oldest update's entries, and the place of the next update.
    #[inline]
    pub fn prefetch(&self) {
        self.updates.front().into_iter().for_each(|oldest| prefetch(&*oldest.entries));
        self.updates.back().into_iter().for_each(|newest| prefetch_at(newest, 2 * size_of::<Sent>()));
    }

    pub fn leaders(&self) -> impl DoubleEndedIterator<Item = &Sent> {
        self.updates.iter().filter(|sent| sent.is_leader)
    }

    pub fn leaders_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Sent> {
        self.updates.iter_mut().filter(|sent| sent.is_leader)
    }

    /// Whether a loss is about to be applied.
    pub fn has_lost_a_leader(&self) -> bool {
        self.updates.range(..self.reported).any(|sent| sent.is_lost && sent.is_leader)
    }

    /// How many more updates may be sent, besides a probe.
    pub fn room(&self) -> usize {
        (UPDATE_WINDOW as usize - 1).saturating_sub(self.updates.len())
    }

    /// For how long the client has owed an acknowledgement.
    pub fn silence(&self, now: Time) -> Duration {
        let oldest = self.updates.get(self.reported).map(|sent| sent.at);
        oldest.map_or(Duration::ZERO, |oldest| now - oldest.max(self.last_report.unwrap_or(oldest)))
    }

    /// Notes the fates that a datagram tells. They are applied in the client's turn, so that its view is fetched from
    /// memory once a frame.
    pub fn acknowledge(
        &mut self,
        (newest, now): (u32, Time),
        gaps: impl Iterator<Item = Range<u32>>,
        link: &mut Link,
    ) {
        let (first, count) = (self.settled.0 + 1, newest.saturating_sub(self.settled.0) as usize);
        if count <= self.reported || count > self.updates.len() {
            return;
        }
        for gap in gaps {
            let place = |number: u32| (number.saturating_sub(first) as usize).max(self.reported);
            self.updates.range_mut(place(gap.start)..place(gap.end)).for_each(|sent| sent.is_lost = true);
        }
        for (place, sent) in self.updates.range(self.reported..count).enumerate() {
            let is_newest = self.reported + place + 1 == count;
            link.handle_receipt(
                now,
                Receipt {
                    frame: sent.frame,
                    at: sent.at,
                    bytes: sent.bytes,
                    is_lost: sent.is_lost,
                    is_newest,
                },
            );
        }
        (self.reported, self.last_report, self.is_probing) = (count, Some(now), false);
    }

    /// Applies the fates that are known. The lists of entries go to `spare`, so the next update's is still in the cache.
    pub fn settle(&mut self, view: &mut View, now: Beat, spare: &mut Vec<Entries>) {
        for mut sent in self.updates.drain(..std::mem::take(&mut self.reported)) {
            let (leaves, others) = sent.entries.split_at(sent.leaves.into());
            self.settled = (self.settled.0 + 1, sent.frame);
            if sent.is_lost {
                view.leaving.extend(leaves.iter().map(|leave| leave.0));
                others.iter().for_each(|&(handle, revision)| view.lose(handle, revision, now));
            } else {
                self.own_acknowledged = sent.own_version.unwrap_or(self.own_acknowledged);
                leaves.iter().for_each(|leave| view.release(leave.0));
                acknowledge_all(others, &mut view.known);
            }
            sent.entries.clear();
            spare.push(sent.entries);
        }
        view.forgive_losses();
    }
}
