//! Choosing which entities go into one client's update: those that are due and have changed, then newcomers.

use cellmesh_wire::stream::{Handle, Spacing, Sweep};

use super::encode::{Encoder, Span};
use super::index::Found;
use super::survey::Scene;
use super::table::Table;
use super::track::Revision;
use super::view::{Known, Stage, View};
use super::viewer::Viewer;

/// About what the handle of an entity that enters takes.
const ENTERING_HANDLE_BITS: usize = 8;

/// An entity chosen for an update.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pick {
    pub span: Span,
    pub handle: Handle,
    pub revision: Revision,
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
        self.bits += pick.span.count as usize;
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

/// A set of handles.
#[derive(Debug, Default)]
pub(super) struct Handles(Vec<u64>);

impl Handles {
    pub fn reset(&mut self, end: usize) {
        self.0.clear();
        self.0.resize(end.div_ceil(64), 0);
    }

    #[inline]
    pub fn add_if(&mut self, handle: Handle, is_in: bool) {
        self.0[usize::from(handle) / 64] |= u64::from(is_in) << (handle % 64);
    }

    #[inline]
    pub fn contains(&self, handle: Handle) -> bool {
        self.0[usize::from(handle) / 64] >> (handle % 64) & 1 == 1
    }

    #[inline]
    fn list(&self, handles: &mut Vec<Handle>) {
        handles.clear();
        for (first, &(mut word)) in (0..).step_by(64).zip(&self.0) {
            handles.extend((0..word.count_ones()).map(|_| {
                let lowest = word.trailing_zeros();
                word &= word - 1;
                (first + lowest) as Handle
            }));
        }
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
        // With much left over from before, the rounds wait.
        let is_behind = view.late.len() > *last_entries + 64;
        let (held, end) = (view.len(), view.known.len());
        self.sweep = match (ranks.is_all_near, is_behind) {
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
        if scene.sight.can_hide() && !ranks.is_all_near {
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
            self.visit_near(table, &viewer.view, &viewer.ranks.near);
        }
        let known = &viewer.view.known;
        self.due.iter().for_each(|&handle| self.marked.add_if(handle, has_news(table, known[usize::from(handle)])));
        for mut range in self.sweep.ranges(end) {
            // Which have news cannot be predicted, so the answers are gathered as bits, without a branch.
            while !range.is_empty() {
                let block = &known[range.start..range.end.min((range.start | 63) + 1)];
                let news = block.iter().rev().fold(0, |news, &known| news << 1 | u64::from(has_news(table, known)));
                self.marked.0[range.start / 64] |= news << (range.start % 64);
                range.start += block.len();
            }
        }
        self.marked.list(&mut self.due);
    }

    /// Lists the steady among the near, and leaves marked those that must be sent.
    fn visit_near(&mut self, table: &Table, view: &View, near: &[(u32, Handle)]) {
        let is_current = |slot: u32, known: Known| {
            let held = if self.is_careful { known.acknowledged } else { known.sent };
            (table.revisions[slot as usize] == held) & (!self.is_careful | (known.stage() == Stage::Shown))
        };
        for &(slot, handle) in near {
            let known = view.known[usize::from(handle)];
            let is_steady = table.is_steady[slot as usize] & (known.stage() != Stage::Large);
            self.marked.add_if(handle, is_steady & is_current(slot, known));
        }
        self.marked.list(&mut self.steady);
        self.marked.reset(view.known.len());
        for &(slot, handle) in near {
            self.marked.add_if(handle, !is_current(slot, view.known[usize::from(handle)]));
        }
    }

    /// Encodes them. One of more than `most_bits` goes as a message.
    pub fn encode(&mut self, (table, encoder): (&Table, &mut Encoder), viewer: &mut Viewer, most_bits: u32) {
        for picks in [&mut self.entering, &mut self.changing] {
            picks.list.clear();
            picks.bits = 0;
        }
        self.deferred.clear();
        for &handle in &self.due {
            let known = viewer.view.known[usize::from(handle)];
            let revision = table.revisions[known.slot() as usize];
            let (span, picks) = match known.stage() {
                Stage::Shown if revision != known.acknowledged => {
                    (encoder.change(table, known, revision), &mut self.changing)
                }
                Stage::Entering => (encoder.whole(table, known.slot()), &mut self.entering),
                _ => continue,
            };
            if span.count <= most_bits {
                picks.push(Pick { span, handle, revision });
            } else if viewer.large.has_room() {
                viewer.large.send((table, encoder), &mut viewer.view, handle, viewer.flight.last_number());
            } else {
                self.deferred.push(handle);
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
        let before = self.entering.list.len();
        'lists: for strangers in [near_strangers, &mut ranks.strangers] {
            while let Some(slot) = strangers.last().map(|found| found.slot()) {
                let track = table.tracks[slot as usize].as_ref();
                let track = track.filter(|track| !large.carries(track.id) && view.find(slot).is_none() && scene.allows(slot));
                if let Some(revision) = track.map(|track| track.revision) {
                    let span = encoder.whole(table, slot);
                    let (is_large, bits) = (span.count > most_bits, span.count as usize + ENTERING_HANDLE_BITS);
                    if !is_large && bits > room && self.entering.list.len() > before {
                        break 'lists;
                    }
                    // A large one that must wait is found again by a survey.
                    if let Some(handle) = (!is_large || large.has_room()).then(|| view.admit(slot, revision)).flatten() {
                        ranks.near.push((slot, handle));
                        if is_large {
                            large.send((table, encoder), view, handle, flight.last_number());
                        } else {
                            self.entering.push(Pick { span, handle, revision });
                            room = room.saturating_sub(bits);
                        }
                    }
                }
                strangers.pop();
            }
        }
        self.entering.list.sort_unstable_by_key(|pick| pick.handle);
    }
}
