//! Choosing which entities go into one client's update: those that are due and have changed, then newcomers.

use cellmesh_wire::cache::prefetch;
use cellmesh_wire::stream::{Handle, Spacing, Sweep};

use super::encode::{Encoder, Span};
use super::handles::Handles;
use super::index::Found;
use super::sight::Scene;
use super::table::Table;
use super::track::{Revision, Track};
use super::view::{Known, Stage, View};
use super::viewer::Viewer;

/// About what the handle of an entity that enters takes.
const ENTERING_HANDLE_BITS: usize = 8;

/// An entity chosen for an update.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pick {
    bits: u64,
    pub count: u16,
    pub handle: Handle,
    pub revision: Revision,
}

impl Pick {
    #[inline]
    fn new(span: Span, handle: Handle, revision: Revision) -> Self {
        Self { bits: span.bits, count: span.count as u16, handle, revision }
    }

    #[inline]
    pub fn span(&self) -> Span {
        Span { bits: self.bits, count: self.count.into() }
    }
}

/// Picks in order of handle.
#[derive(Debug, Default)]
pub(super) struct Picks {
    pub list: Vec<Pick>,
    /// The sum of their spans.
    pub bits: usize,
}

impl Picks {
    #[inline]
    fn push(&mut self, pick: Pick) {
        self.bits += usize::from(pick.count);
        self.list.push(pick);
    }

    fn end(&self) -> usize {
        self.list.last().map_or(0, |pick| usize::from(pick.handle) + 1)
    }

    pub fn spacing(&self) -> Spacing {
        Spacing::of(self.list.len(), self.end())
    }

    /// The most that they take with their handles.
    pub fn listed_bits(&self) -> usize {
        self.bits + self.spacing().list_bits(self.list.len(), self.end())
    }
}

/// What one update is to say.
#[derive(Debug, Default)]
pub(super) struct Choice {
    /// How many of the view's leaves.
    pub leaves: usize,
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
    marked: Handles,
}

#[inline]
fn has_news(table: &Table, known: Known) -> bool {
    table.revisions[known.slot() as usize] != known.sent
}

impl Choice {
    /// Finds the entities whose turn it is, and of which there is news.
    pub fn visit(&mut self, scene: Scene<'_>, viewer: &mut Viewer) {
        let (table, Viewer { view, ranks, rota, last_entries, .. }) = (scene.table, &mut *viewer);
        // With much of theirs left over from before, the rounds wait.
        let is_behind = view.late.iter().filter(|late| !view.near.contains(late.0)).count() > *last_entries + 64;
        let (held, end) = (view.len(), view.known.len());
        self.sweep = match (ranks.near.is_all, is_behind) {
            (true, _) => Sweep::All,
            (_, true) => Sweep::Nothing,
            _ => rota.sweep(held, end),
        };
        self.due.clear();
        view.late.sort_unstable();
        self.due.extend(view.late.iter().map(|late| late.0));
        if matches!(self.sweep, Sweep::Between(..)) {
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

        self.is_careful = viewer.link.is_lossy();
        self.steady.clear();
        self.marked.reset(end);
        if self.is_careful || self.sweep != Sweep::All {
            self.visit_near(table, &viewer.view);
        }
        let known = &viewer.view.known;
        self.due
            .iter()
            .for_each(|&handle| self.marked.add_if(handle, has_news(table, known[usize::from(handle)])));
        for mut range in self.sweep.ranges(end) {
            // Which have news cannot be predicted, so the answers are gathered as bits, without a branch.
            while !range.is_empty() {
                let block = &known[range.start..range.end.min((range.start | 63) + 1)];
                let news =
                    block.iter().rev().fold(0, |news, &known| news << 1 | u64::from(has_news(table, known)));
                self.marked.words[range.start / 64] |= news << (range.start % 64);
                range.start += block.len();
            }
        }
        self.marked.list(&mut self.due);
    }

    /// Lists the steady among the near, and marks those that must be sent.
    fn visit_near(&mut self, table: &Table, view: &View) {
        view.near.list(&mut self.steady);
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
    pub fn encode(&mut self, (table, encoder): (&Table, &mut Encoder), viewer: &mut Viewer, most_bits: u32) {
        self.deferred.clear();
        self.entering.list.clear();
        self.entering.bits = 0;
        // Nearly all are small changes. Those are picked in a loop that does nothing else, and the rest are kept.
        let (due, known, revisions) = (&mut *self.due, &*viewer.view.known, &*table.revisions);
        self.changing.list.resize(due.len(), Pick::new(Span::default(), 0, 0));
        let (picks, mut count, mut bits, mut others) = (&mut *self.changing.list, 0, 0, 0);
        for place in 0..due.len() {
            let (handle, known) = (due[place], known[usize::from(due[place])]);
            let revision = revisions[known.slot() as usize];
            let span = (known.is_shown() && revision != known.acknowledged)
                .then(|| encoder.change(table, known, revision));
            match span.filter(|span| span.count <= most_bits) {
                Some(span) => {
                    (picks[count], count, bits) =
                        (Pick::new(span, handle, revision), count + 1, bits + span.count as usize)
                }
                None => (due[others], others) = (handle, others + 1),
            }
        }
        self.changing.list.truncate(count);
        self.changing.bits = bits;
        for &handle in &self.due[..others] {
            let known = viewer.view.known[usize::from(handle)];
            let revision = table.revisions[known.slot() as usize];
            let whole = match known.stage() {
                Stage::Entering => Some(encoder.whole(table, known.slot())),
                Stage::Shown if revision != known.acknowledged => None,
                _ => continue,
            };
            match whole.filter(|span| span.count <= most_bits) {
                Some(span) => self.entering.push(Pick::new(span, handle, revision)),
                None if viewer.large.has_room() => {
                    viewer.large.send((table, encoder), &mut viewer.view, handle, viewer.flight.last_number())
                }
                None => self.deferred.push(handle),
            }
        }
    }

    /// Lets entities enter, the nearest first, while they fit in `room` bits. The first need not.
    pub fn admit(
        &mut self,
        (scene, encoder): (Scene<'_>, &mut Encoder),
        (viewer, near_strangers): (&mut Viewer, &mut Vec<Found>),
        mut room: usize,
        most_bits: u32,
    ) {
        let (table, Viewer { view, ranks, large, flight, .. }) = (scene.table, viewer);
        let (before, mut has_passed_over) = (self.entering.list.len(), false);
        while let Some(slot) = near_strangers.last().or(ranks.strangers.last()).map(|found| found.slot()) {
            let is_near = !near_strangers.is_empty();
            let track = table.tracks[slot as usize]
                .as_ref()
                .filter(|_| view.find(slot).is_none() && scene.allows(slot));
            if let Some(&Track { id, revision, .. }) = track {
                let span = encoder.whole(table, slot);
                let (is_large, bits) = (span.count > most_bits, span.count as usize + ENTERING_HANDLE_BITS);
                if !is_large && bits > room && self.entering.list.len() > before {
                    break;
                }
                let may_go = !large.carries(id) && (!is_large || large.has_room());
                let handle = may_go.then(|| view.admit(slot, revision, is_near)).flatten();
                match handle {
                    Some(handle) if is_large => {
                        large.send((table, encoder), view, handle, flight.last_number())
                    }
                    Some(handle) => {
                        self.entering.push(Pick::new(span, handle, revision));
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
        self.entering.list.sort_unstable_by_key(|pick| pick.handle);
    }
}
