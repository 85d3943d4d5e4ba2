//! Every entity that the gateway can show. What is read of all of them for each client is kept apart, and small.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cellmesh_wire::EntityId;
use cellmesh_wire::cache::prefetch;
use cellmesh_wire::mirror::Mirror;
use cellmesh_wire::schema::{Kind, KindIndex, Schema, team_mask};
use cellmesh_wire::stream::{Frame, Lane, Layout};
use glam::DVec3;
use rustc_hash::FxHashMap;

use super::index::Index;
use super::track::{Revision, Sighting, Track};
use crate::curve::curve_through;

/// An entity's place in the table.
pub(super) type Slot = u32;
/// Counts the frames that have been cut. A gateway that has had to skip frames then has no more due than usual.
pub(super) type Beat = u32;

const AT_ONCE: usize = 8;
const SLOT_BITS: u32 = 22;
/// For how many frames an entity is taken to go on, rather than to have stopped, while some cell is late.
const LATE_FRAMES: Frame = 2;

/// What decides who sees an entity.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Brief {
    /// Not a number if it is world-wide.
    pub at: DVec3,
    pub seen_by: u32,
    pub kind: KindIndex,
}

/// What decides what its player sees.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outlook {
    pub teams: Option<u32>,
    pub facing: DVec3,
}

/// The world as of one frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut<'a> {
    pub frame: Frame,
    pub mirror: &'a Mirror<Vec<u8>>,
    pub changed: &'a [EntityId],
    /// Whether every cell's feed has come.
    pub is_whole: bool,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    pub frame: Frame,
    pub beat: Beat,
    pub layouts: Vec<Layout>,
    pub revisions: Vec<Revision>,
    /// [`Track::recent`].
    pub recent: Vec<u8>,
    /// The beat of the newest revision, and in how many beats on end there had then been one.
    pub streaks: Vec<(Beat, u8)>,
    pub is_steady: Vec<bool>,
    pub briefs: Vec<Brief>,
    pub outlooks: Vec<Outlook>,
    pub tracks: Vec<Option<Track>>,
    /// When each slot was last emptied, and when any was.
    pub vacated: Vec<Beat>,
    pub last_departure: Beat,
    /// The slots that were filled and emptied in this beat.
    pub arrivals: Vec<Slot>,
    pub departures: Vec<Slot>,
    /// Those that have had a revision in it.
    pub revised: Vec<Slot>,
    /// The entities that have arrived or teleported in this beat, and where they were before.
    pub surprises: Vec<(Slot, DVec3)>,
    /// No other entity has gone further between two beats than this has grown.
    pub drift: f64,
    /// The entities that are seen at any distance, in order of slot. The rest are in the index.
    pub everywhere: Vec<Slot>,
    pub index: Index,

    kinds: Vec<Kind>,
    frame_s: f64,
    /// The square of the longest such move in this beat.
    longest_move: f64,
    slots: FxHashMap<EntityId, Slot>,
    free: BinaryHeap<Reverse<Slot>>,
    mirror_version: Option<u64>,
    moving: Vec<Slot>,
    were_moving: Vec<Slot>,
    state: Vec<Lane>,
}

impl Table {
    pub fn new(schema: &Schema) -> Self {
        let (layouts, kinds) = (schema.kinds.iter().map(Layout::of).collect(), schema.kinds.clone());
        Self { layouts, kinds, frame_s: 1.0 / schema.rules.update_rate(), ..Self::default() }
    }

    pub fn slot_of(&self, id: EntityId) -> Option<Slot> {
        self.slots.get(&id).copied()
    }

    #[inline]
    pub fn track(&self, slot: Slot) -> Option<(&Track, &Layout)> {
        self.tracks[slot as usize].as_ref().map(|track| (track, &self.layouts[usize::from(track.kind)]))
    }

    pub fn update(&mut self, Cut { frame, mirror, changed, is_whole }: Cut<'_>) {
        let elapsed = frame.saturating_sub(self.frame);
        (self.frame, self.beat) = (frame, self.beat + 1);
        self.arrivals.clear();
        self.departures.clear();
        self.revised.clear();
        self.surprises.clear();
        std::mem::swap(&mut self.moving, &mut self.were_moving);
        self.moving.clear();
        if self.mirror_version.replace(mirror.population_version()) != Some(mirror.population_version()) {
            self.follow_population(mirror, elapsed);
        }
        // Each step is taken for a few at once, so that they wait for memory together.
        for ids in changed.chunks(AT_ONCE) {
            let mut found = [None; AT_ONCE];
            for (found, &id) in found.iter_mut().zip(ids) {
                *found = self.slot_of(id).zip(mirror.find(id));
                found.iter().for_each(|&(slot, _)| prefetch(&self.tracks[slot as usize]));
            }
            for &(slot, image) in found.iter().flatten() {
                // The place of the next state, and the last few, which are the usual baselines.
                self.track(slot)
                    .into_iter()
                    .for_each(|(track, layout)| track.prefetch_states(layout, [u16::MAX, 0, 1, 2]));
                prefetch(&*image.data);
                prefetch(&self.briefs[slot as usize]);
                prefetch(&self.streaks[slot as usize]);
                prefetch(&self.revisions[slot as usize]);
            }
            for &(slot, image) in found.iter().flatten() {
                self.observe(slot, elapsed, Some((image.at, &image.data)));
            }
        }
        for index in 0..self.were_moving.len() {
            let slot = self.were_moving[index];
            match self.tracks[slot as usize].as_ref().map(|track| frame - track.seen) {
                Some(1..=LATE_FRAMES) if !is_whole => self.moving.push(slot),
                _ => self.observe(slot, elapsed, None),
            }
        }
        self.drift += std::mem::take(&mut self.longest_move).sqrt();
        let has_new_members = !self.arrivals.is_empty() || !self.departures.is_empty();
        if has_new_members || !self.moving.is_empty() {
            let is_local = |slot: &Slot| {
                let track = self.tracks[*slot as usize].as_ref();
                track.is_some_and(|track| !self.kinds[usize::from(track.kind)].is_seen_everywhere())
            };
            let members = has_new_members.then(|| (0..self.tracks.len() as Slot).filter(is_local));
            self.index.rebuild(members, &self.briefs);
        }
    }

    fn observe(&mut self, slot: Slot, elapsed: Frame, news: Option<(DVec3, &[u8])>) {
        let place = slot as usize;
        let Some(track) = self.tracks[place].as_mut().filter(|track| track.seen != self.frame) else {
            return;
        };
        let (kind, layout) = (&self.kinds[usize::from(track.kind)], &self.layouts[usize::from(track.kind)]);
        let (stride, step) =
            kind.body.map_or((0.0, 1.0), |body| (body.max_speed * self.frame_s * 1.01, body.step));
        let (is_new, longest) = (track.seen == 0, stride * f64::from(elapsed));
        track.observe(
            layout,
            Sighting { frame: self.frame, elapsed, news, stride: stride / step },
            &mut self.state,
        );
        if self.revisions[place] != track.revision {
            self.revised.push(slot);
            self.recent[place] = track.recent();
            let (last, length) = self.streaks[place];
            self.streaks[place] =
                (self.beat, if last + 1 == self.beat { length.saturating_add(1) } else { 1 });
        }
        (self.revisions[place], self.is_steady[place]) = (track.revision, layout.is_steady(&self.state));
        if !track.is_at_rest() {
            self.moving.push(slot);
        }
        let Some((at, record)) = news else { return };
        let (at, seen_by) = (kind.body.map_or(DVec3::NAN, |_| at), team_mask(kind.sight.seen_by, record));
        let from = if is_new { at } else { self.briefs[place].at };
        if is_new || from.distance_squared(at) > longest * longest {
            self.surprises.push((slot, from));
        } else {
            self.longest_move = self.longest_move.max(from.distance_squared(at));
        }
        self.briefs[place] = Brief { at, seen_by: seen_by.unwrap_or(0), kind: track.kind };
        if kind.sight.sees_as.or(kind.sight.facing).is_some() {
            let (teams, facing) =
                (team_mask(kind.sight.sees_as, record), kind.facing(record).unwrap_or_default());
            self.outlooks[place] = Outlook { teams, facing };
        }
    }

    /// Slots go to newcomers lowest first in order of position, so neighbours share the processor's cache, and
    /// the stream does not depend on which cell spoke first.
    fn follow_population(&mut self, mirror: &Mirror<Vec<u8>>, elapsed: Frame) {
        self.departures
            .extend(self.slots.extract_if(|&id, _| mirror.find(id).is_none()).map(|(_, slot)| slot));
        self.departures.sort_unstable();
        for &slot in &self.departures {
            (self.tracks[slot as usize], self.outlooks[slot as usize]) = (None, Outlook::default());
            (self.vacated[slot as usize], self.last_departure) = (self.beat, self.beat);
            self.free.push(Reverse(slot));
        }
        self.everywhere.retain(|&slot| self.tracks[slot as usize].is_some());

        let mut strangers: Vec<_> =
            mirror.iter().filter(|image| !self.slots.contains_key(&image.id)).collect();
        let curve = curve_through(&mut strangers.iter().map(|image| image.at));
        strangers.sort_by_cached_key(|image| (curve(image.at), image.id));
        for image in strangers {
            let Some(layout) = self.layouts.get(usize::from(image.kind)) else { continue };
            let track = Track::new(image.id, image.kind, layout);
            let Some(slot) = self.free.pop().map(|slot| slot.0).or_else(|| self.add_slot()) else { break };
            self.tracks[slot as usize] = Some(track);
            self.slots.insert(image.id, slot);
            self.arrivals.push(slot);
            self.everywhere.extend(self.kinds[usize::from(image.kind)].is_seen_everywhere().then_some(slot));
            self.observe(slot, elapsed, Some((image.at, &image.data)));
        }
        self.everywhere.sort_unstable();
    }

    fn add_slot(&mut self) -> Option<Slot> {
        let slot = Some(self.tracks.len() as Slot).filter(|slot| slot >> SLOT_BITS == 0)?;
        self.tracks.push(None);
        self.revisions.push(0);
        self.recent.push(0);
        self.streaks.push((0, 0));
        self.is_steady.push(false);
        self.briefs.push(Brief::default());
        self.outlooks.push(Outlook::default());
        self.vacated.push(0);
        Some(slot)
    }
}
