//! One entity's revisions, which all clients share. There is a new one only when the last has become wrong.

use cellmesh_wire::EntityId;
use cellmesh_wire::cache::prefetch_at;
use cellmesh_wire::schema::KindIndex;
use cellmesh_wire::stream::{Current, Frame, HISTORY, Lane, Layout, Motion};
use glam::DVec3;

/// Counts an entity's states from 0, and wraps.
pub(super) type Revision = u16;

/// How far, in steps, the picture may be from the truth. It is short of one for the sake of rounding.
const TOLERANCE: f64 = 0.98;
/// After so many frames at rest an entity is put on the nearest step, and no longer looked at.
const REST_FRAMES: u8 = 4;
/// A revision with a velocity costs about as much as this many without.
const STEADY_COST: f64 = 3.0;
/// The most steps a frame that a velocity can hold.
const FASTEST: f64 = (1 << 24) as f64;

/// What a frame says of an entity.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sighting<'a> {
    pub frame: Frame,
    /// The frames since the last that was cut.
    pub elapsed: Frame,
    /// Its position and its fields, if either has changed.
    pub news: Option<(DVec3, &'a [u8])>,
    /// The most that its kind moves in a frame. More is a teleport.
    pub stride: f64,
}

#[derive(Debug)]
pub(super) struct Track {
    pub id: EntityId,
    pub kind: KindIndex,
    pub revision: Revision,
    pub blobs: Box<[Vec<u8>]>,
    /// For each column the revision in which it last changed, then a ring of the last states.
    lanes: Vec<Lane>,
    columns: u16,
    /// The last frame in which it was looked at; 0 before the first.
    pub seen: Frame,
    /// The truth then, in steps.
    at: DVec3,
    velocity: DVec3,
    /// The frames up to the newest revision's that have had one, the newest lowest.
    revised_in: u16,
    frames_at_rest: u8,
    /// A running mean of the revisions a frame that a velocity saves.
    gain: f32,
}

impl Track {
    pub fn new(id: EntityId, kind: KindIndex, layout: &Layout) -> Self {
        let columns = layout.columns().len();
        Self {
            id,
            kind,
            revision: 0,
            blobs: vec![Vec::new(); layout.blobs()].into(),
            lanes: vec![0; columns + layout.lanes()],
            columns: columns as u16,
            seen: 0,
            at: DVec3::ZERO,
            velocity: DVec3::ZERO,
            revised_in: 0,
            frames_at_rest: REST_FRAMES,
            gain: 0.5,
        }
    }

    fn start_of(&self, layout: &Layout, revision: Revision) -> usize {
        usize::from(self.columns) + usize::from(revision) % HISTORY * layout.lanes()
    }

    /// Its state so many revisions ago, which must be fewer than [`HISTORY`].
    #[inline]
    pub fn state(&self, layout: &Layout, back: Revision) -> &[Lane] {
        &self.lanes[self.start_of(layout, self.revision.wrapping_sub(back))..][..layout.lanes()]
    }

    /// Begins to fetch the states of so many revisions ago.
    #[inline]
    pub fn prefetch_states<const N: usize>(&self, layout: &Layout, backs: [Revision; N]) {
        prefetch_at(self.lanes.as_ptr(), 1);
        for start in backs.map(|back| self.start_of(layout, self.revision.wrapping_sub(back))) {
            prefetch_at(self.lanes.as_ptr().wrapping_add(start), layout.lanes() * size_of::<Lane>());
        }
    }

    #[inline]
    pub fn current(&self, layout: &Layout, frame: Frame) -> Current<'_> {
        Current { frame, state: self.state(layout, 0), blobs: &self.blobs }
    }

    /// Whether a column has changed in the last so many revisions. One that has not for very long may seem to have.
    pub fn has_changed(&self, column: usize, back: Revision) -> bool {
        self.revision.wrapping_sub(self.lanes[column] as Revision) < back
    }

    /// How many of its states are recent enough to be the older of a baseline's two.
    pub fn recent(&self) -> u8 {
        const { assert!(HISTORY == u16::BITS as usize) };
        self.revised_in.count_ones() as u8
    }

    pub fn is_at_rest(&self) -> bool {
        self.frames_at_rest == REST_FRAMES
    }

    /// How many steps a state is from the truth.
    pub fn error_of(&self, layout: &Layout, state: &[Lane]) -> f64 {
        layout.motion(state).at(self.seen).distance(self.at)
    }

    /// Makes a revision if the newest no longer holds. `state` is scratch, and is left holding the newest.
    pub fn observe(&mut self, layout: &Layout, sighting: Sighting<'_>, state: &mut Vec<Lane>) {
        let is_first = self.seen == 0;
        self.state(layout, 0).clone_into(state);
        if let Some((_, record)) = sighting.news {
            layout.quantize(record, state, &mut self.blobs);
        }
        if layout.has_position() {
            let at = sighting.news.map_or(self.at, |news| layout.to_steps(news.0));
            self.follow(at, &sighting);
            let is_wrong =
                layout.motion(state).at(sighting.frame).distance_squared(at) > TOLERANCE * TOLERANCE;
            if is_wrong || is_first || self.is_at_rest() {
                let velocity = if self.gain > 0.0 { self.velocity } else { DVec3::ZERO };
                layout.set_motion(state, Motion::new(at, sighting.frame, velocity));
            }
        }
        self.seen = sighting.frame;
        if is_first || state.iter().zip(self.state(layout, 0)).any(|(new, old)| new != old) {
            self.revised_in = self.revised_in.unbounded_shl(sighting.frame - Layout::frame(state)) | 1;
            Layout::set_frame(state, sighting.frame);
            self.push(layout, state, is_first);
        }
    }

    /// Learns how the entity moves. Held still, it needs a revision for each step that it goes. On a line, it needs
    /// one whenever its acceleration has added up to a step.
    fn follow(&mut self, at: DVec3, sighting: &Sighting<'_>) {
        let frames = if self.is_at_rest() { sighting.elapsed } else { sighting.frame - self.seen };
        let velocity = (at - self.at) / f64::from(frames.max(1));
        let speed = velocity.length();
        if self.seen == 0 || speed == 0.0 {
            (self.velocity, self.frames_at_rest) = (DVec3::ZERO, REST_FRAMES.min(self.frames_at_rest + 1));
        } else if speed <= FASTEST.min(sighting.stride) {
            let saving = speed.min(1.0) - STEADY_COST * velocity.distance(self.velocity).min(1.0).sqrt();
            self.gain += (saving as f32 - self.gain) / 8.0;
            (self.velocity, self.frames_at_rest) = (velocity, 0);
        } else {
            (self.velocity, self.frames_at_rest) = (DVec3::ZERO, 0);
        }
        self.at = at;
    }

    fn push(&mut self, layout: &Layout, state: &[Lane], is_first: bool) {
        let (last, revision) =
            (self.start_of(layout, self.revision), self.revision.wrapping_add((!is_first).into()));
        for (column, lanes) in layout.columns().enumerate() {
            if state[lanes.clone()].iter().zip(&self.lanes[last + lanes.start..]).any(|(new, old)| new != old)
            {
                self.lanes[column] = revision.into();
            }
        }
        let start = self.start_of(layout, revision);
        if start == self.lanes.len() {
            // An entity that never changes takes one place.
            self.lanes.reserve_exact(self.start_of(layout, HISTORY as Revision - 1) + state.len() - start);
            self.lanes.extend_from_slice(state);
        } else {
            self.lanes[start..][..state.len()].copy_from_slice(state);
        }
        self.revision = revision;
    }
}
