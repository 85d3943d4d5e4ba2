//! Choosing which entities go into one client's update: those that are due and have changed, then newcomers.

use std::ops::Range;

use cellmesh_wire::cache::prefetch;
use cellmesh_wire::stream::{BitWriter, Handle, Sweep};

use super::encode::{Encoder, Entry};
use super::handles::Handles;
use super::index::Found;
use super::known::{Known, Stage};
use super::picks::Picks;
use super::sight::Scene;
use super::table::Table;
use super::track::{Revision, Track};
use super::view::View;
use super::viewer::Viewer;

/// The most far entities that may wait, beyond an update's worth. It is enough to keep their share against the nearest.
const MAX_BACKLOG: usize = 256;
/// Finding an entity in a view takes as long as looking at so many in turn.
const LOOK_UP_COST: usize = 2;
/// About what the handle of an entity that enters takes.
const ENTERING_HANDLE_BITS: usize = 8;

/// What one update is to say.
#[derive(Debug, Default)]
pub(super) struct Choice {
    pub leaving: Picks,
    pub entering: Picks,
    pub changing: Picks,
    pub sweep: Sweep,
    /// The near entities that are still on their lines.
    pub steady: Vec<Handle>,
    /// Whether what is near is sent until it is acknowledged, rather than again when it is known to be lost.
    pub is_careful: bool,
    /// Those that are due and have to wait.
    pub deferred: Vec<Handle>,
    due: Vec<Handle>,
    pub marked: Handles,
    /// The entries of the regulars.
    pub regular_body: BitWriter,
    /// Those that enter, in any order.
    wholes: Vec<(Handle, Revision, Entry)>,
}

#[inline]
fn has_news(table: &Table, known: Known) -> bool {
    table.revisions[known.slot() as usize] != known.sent
}

/// Which have news cannot be predicted, so the answers are gathered as bits, without a branch.
#[inline(never)]
fn mark_news(
    revisions: &[Revision],
    known: &[Known],
    mut range: Range<usize>,
    (regulars, marked): (&Handles, &mut Handles),
) {
    let is_new = |known: &Known| u64::from(revisions[known.slot() as usize] != known.sent);
    while !range.is_empty() {
        let (word, first) = (range.start / 64, range.start % 64);
        let block = &known[range.start..range.end.min(word * 64 + 64)];
        let mut others = !regulars.words[word] >> first & u64::MAX >> (64 - block.len());
        let mut news = 0;
        if 2 * others.count_ones() as usize > block.len() {
            news = block.iter().rev().fold(0, |news, known| 2 * news + is_new(known));
        } else {
            while others != 0 {
                news |= is_new(&block[others.trailing_zeros() as usize]) << others.trailing_zeros();
                others &= others - 1;
            }
        }
        marked.words[word] |= news << first;
        range.start += block.len();
    }
}

impl Choice {
    /// In the order in which they are written.
    pub fn lists(&mut self) -> [&mut Picks; 3] {
        [&mut self.leaving, &mut self.entering, &mut self.changing]
    }

    /// Finds the entities whose turn it is, and dismisses those of them that are out of sight.
    pub fn line_up(&mut self, scene: Scene<'_>, viewer: &mut Viewer) {
        let Viewer { view, ranks, rota, last_entries, .. } = viewer;
        // With much of theirs left over from before, the tiers' rounds wait, and then the sweep too.
        let backlog = view.late.iter().filter(|late| !view.near.contains(late.0)).count();
        let is_behind = backlog > *last_entries + MAX_BACKLOG;
        let (held, end) = (view.len(), view.known.len());
        self.sweep = match (ranks.near.is_all, is_behind) {
            (true, _) => Sweep::All,
            (_, true) => Sweep::Nothing,
            _ => rota.sweep(held, end),
        };
        self.due.clear();
        view.late.sort_unstable();
        self.due.extend(view.late.iter().map(|late| late.0));
        if matches!(self.sweep, Sweep::Between(..)) && backlog <= *last_entries {
            rota.rounds(held, &ranks.tiers, |handles| self.due.extend_from_slice(handles));
        }
        self.due.iter().for_each(|&handle| prefetch(&view.known[usize::from(handle)].sent));
        if scene.sight.can_hide() && !ranks.near.is_all {
            let swept = self.sweep.ranges(end).into_iter().flatten().map(|handle| handle as Handle);
            for handle in swept.chain(self.due.iter().copied()) {
                if !scene.allows(view.known[usize::from(handle)].slot()) {
                    view.dismiss(handle);
                }
            }
        }
    }

    /// Keeps those of which there is news, and adds the near. Regulars are left out.
    pub fn find_news(&mut self, table: &Table, viewer: &mut Viewer) {
        let (end, regulars) = (viewer.view.known.len(), &viewer.regulars.members);
        self.is_careful = viewer.link.is_lossy();
        self.steady.clear();
        self.marked.reset(end);
        if self.is_careful || self.sweep != Sweep::All {
            self.visit_near(table, &viewer.view, regulars);
        }
        let known = &viewer.view.known;
        self.due
            .iter()
            .for_each(|&handle| self.marked.add_if(handle, has_news(table, known[usize::from(handle)])));
        if self.sweep == Sweep::All
            && viewer.swept + 1 == table.beat
            && table.revised.len() * LOOK_UP_COST < end
        {
            let revised = table.revised.iter().filter_map(|&slot| viewer.view.find(slot));
            revised.for_each(|handle| self.marked.add_if(handle, true));
        } else {
            let ranges = self.sweep.ranges(end).into_iter();
            ranges.for_each(|range| mark_news(&table.revisions, known, range, (regulars, &mut self.marked)));
        }
        viewer.swept = if self.sweep == Sweep::All { table.beat } else { 0 };
        self.marked.words.iter_mut().zip(&regulars.words).for_each(|(marked, regulars)| *marked &= !regulars);
        self.marked.list(&mut self.due);
    }

    /// Lists the steady among the near, and marks those that must be sent.
    fn visit_near(&mut self, table: &Table, view: &View, regulars: &Handles) {
        view.near.list_without(regulars, &mut self.steady);
        self.steady.iter().for_each(|&handle| prefetch(&view.known[usize::from(handle)].sent));
        let mut count = 0;
        for place in 0..self.steady.len() {
            let handle = self.steady[place];
            let (known, slot) =
                (view.known[usize::from(handle)], view.known[usize::from(handle)].slot() as usize);
            let held = if self.is_careful { known.acknowledged } else { known.sent };
            let is_current = (table.revisions[slot] == held) & (!self.is_careful | known.is_shown());
            self.marked.add_if(handle, !is_current);
            self.steady[count] = handle;
            count += usize::from(is_current & table.is_steady[slot] & (known.stage() != Stage::Large));
        }
        self.steady.truncate(count);
    }

    /// Encodes them. One of more than `most_bits` goes as a message.
    pub fn encode(&mut self, (table, encoder): (&Table, &mut Encoder), viewer: &mut Viewer, most_bits: u16) {
        self.deferred.clear();
        self.wholes.clear();
        encoder.prefetch(table, &self.due, &viewer.view.known);
        self.changing.set_len(self.due.len());
        let (mut due, mut count) = (&*self.due, 0);
        loop {
            let ready = encoder.pick_ready(table, (due, &mut viewer.view.known), (&mut self.changing, count));
            count += ready;
            let Some((&handle, rest)) = due[ready..].split_first() else { break };
            due = rest;
            let known = &mut viewer.view.known[usize::from(handle)];
            let revision = table.revisions[known.slot() as usize];
            let entry = match known.stage() {
                Stage::Entering => encoder.whole(table, known.slot()),
                Stage::Shown if revision != known.acknowledged => encoder.change(table, *known, revision),
                _ => continue,
            };
            known.sent = revision;
            if entry.count > most_bits && viewer.large.has_room() {
                viewer.large.send(table, &mut viewer.view, handle, viewer.flight.last_number());
            } else if entry.count > most_bits {
                self.deferred.push(handle);
            } else if known.is_shown() {
                (self.changing.list[count], self.changing.entries[count]) = ((handle, revision), entry);
                count += 1;
            } else {
                self.wholes.push((handle, revision, entry));
            }
        }
        self.changing.set_len(count);
        self.changing.add_up();
        self.entering.refill(self.wholes.iter().copied());
    }

    /// Lets entities enter, the nearest first, while they fit in `room` bits. The first need not.
    pub fn admit(
        &mut self,
        (scene, encoder): (Scene<'_>, &mut Encoder),
        (viewer, near_strangers): (&mut Viewer, &mut Vec<Found>),
        mut room: usize,
        most_bits: u16,
    ) {
        let (table, Viewer { view, ranks, large, flight, .. }) = (scene.table, viewer);
        let (before, mut has_passed_over) = (self.wholes.len(), false);
        while let Some(slot) = near_strangers.last().or(ranks.strangers.last()).map(|found| found.slot()) {
            let is_near = !near_strangers.is_empty();
            let track = table.tracks[slot as usize]
                .as_ref()
                .filter(|_| view.find(slot).is_none() && scene.allows(slot));
            if let Some(&Track { id, revision, .. }) = track {
                let entry = encoder.whole(table, slot);
                let (is_large, bits) =
                    (entry.count > most_bits, usize::from(entry.count) + ENTERING_HANDLE_BITS);
                if !is_large && bits > room && self.wholes.len() > before {
                    break;
                }
                let may_go = !large.carries(id) && (!is_large || large.has_room());
                let handle = may_go.then(|| view.admit(slot, revision, is_near)).flatten();
                match handle {
                    Some(handle) if is_large => large.send(table, view, handle, flight.last_number()),
                    Some(handle) => {
                        self.wholes.push((handle, revision, entry));
                        room = room.saturating_sub(bits);
                    }
                    // It is found again by the next search or survey.
                    None => has_passed_over |= is_near,
                }
            }
            near_strangers.pop().or_else(|| ranks.strangers.pop());
        }
        if has_passed_over || !near_strangers.is_empty() {
            ranks.near.margin = 0.0;
        }
        self.wholes.sort_unstable_by_key(|whole| whole.0);
        self.entering.refill(self.wholes.iter().copied());
    }
}
