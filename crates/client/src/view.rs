//! The entities in the client's view, as the newest update has them.

use std::collections::VecDeque;

use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::stream::{Frame, Handle, Lane, Layout};
use cellmesh_wire::{DecodeError, EntityId};
use glam::DVec3;
use rustc_hash::FxHashMap;

use crate::client::Event;
use crate::shelf::{Row, Shelf};

/// What every update of an entity reads.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tracked {
    pub kind: KindIndex,
    pub row: Row,
    /// The frame of the last update with an entry for it.
    pub received: Frame,
    /// Where the values of its text, bytes and lists begin among the view's.
    pub blobs: u32,
}

/// An entity in view.
#[derive(Clone, Copy, Debug)]
pub struct Seen<'a> {
    view: &'a View,
    handle: usize,
    tracked: Tracked,
}

impl<'a> Seen<'a> {
    #[inline]
    fn state(self) -> (&'a Layout, &'a [Lane]) {
        let shelf = &self.view.shelves[usize::from(self.tracked.kind)];
        (&shelf.layout, shelf.newest(self.tracked.row))
    }

    /// Which entity.
    #[inline]
    pub fn id(self) -> EntityId {
        self.view.ids[self.handle]
    }

    /// Its kind.
    pub fn kind(self) -> KindIndex {
        self.tracked.kind
    }

    /// The last frame for which the gateway has sent its state, or vouched that it is still on its line.
    pub fn updated(self) -> Frame {
        let (layout, state) = self.state();
        if layout.is_steady(state) { self.confirmed() } else { self.tracked.received }
    }

    /// The frame in which its newest state began.
    pub fn began(self) -> Frame {
        Layout::frame(self.state().1)
    }

    /// The last frame for which its picture is known to have been right, whether it moves or not.
    pub fn confirmed(self) -> Frame {
        self.view.confirmed[self.handle]
    }

    /// Where it is reckoned to be in a frame, unless it is world-wide.
    #[inline]
    pub fn position(self, frame: Frame) -> Option<DVec3> {
        let (layout, state) = self.state();
        layout.has_position().then(|| layout.to_units(layout.motion(state).at(frame)))
    }

    /// How far that moves in each frame.
    pub fn velocity(self) -> DVec3 {
        let (layout, state) = self.state();
        layout.to_units(layout.motion(state).velocity())
    }

    /// The fields that everyone sees.
    pub fn record(self) -> Vec<u8> {
        let (layout, state) = self.state();
        layout.restore(state, &self.view.blobs[self.tracked.blobs as usize..])
    }
}

/// The entities that a client has been sent, by handle.
#[derive(Debug, Default)]
pub struct View {
    pub(crate) shelves: Vec<Shelf>,
    pub(crate) tracked: Vec<Option<Tracked>>,
    pub(crate) confirmed: Vec<Frame>,
    pub(crate) ids: Vec<EntityId>,
    pub(crate) blobs: Vec<Vec<u8>>,
    /// By kind, then by row: where the blobs are. A row keeps them when it is reused.
    blob_starts: Vec<Vec<u32>>,
    by_id: FxHashMap<EntityId, Handle>,
    pub(crate) longest_gap: Frame,
    /// After a move, what the last gateway had sent and this one has yet to, and the last frame in which some of it came.
    former: Option<(Box<View>, Option<Frame>)>,
}

impl View {
    pub(crate) fn new(schema: &Schema) -> Self {
        let shelves: Vec<_> = schema.kinds.iter().map(Layout::of).map(Shelf::new).collect();
        Self { blob_starts: vec![Vec::new(); shelves.len()], shelves, ..Self::default() }
    }

    #[inline]
    fn seen(&self, handle: usize) -> Option<Seen<'_>> {
        Some(Seen { view: self, handle, tracked: self.tracked[handle]? })
    }

    /// One entity.
    pub fn get(&self, id: EntityId) -> Option<Seen<'_>> {
        self.held(id).or_else(|| self.former.as_ref()?.0.held(id))
    }

    fn held(&self, id: EntityId) -> Option<Seen<'_>> {
        self.seen(usize::from(*self.by_id.get(&id)?))
    }

    /// Every entity.
    pub fn iter(&self) -> impl Iterator<Item = Seen<'_>> {
        let views = [self].into_iter().chain(self.former.as_ref().map(|former| &*former.0));
        views.flat_map(|view| (0..view.tracked.len()).filter_map(|handle| view.seen(handle)))
    }

    /// Keeps the entities of the view before a move, each until it is sent again.
    pub(crate) fn inherit(&mut self, mut former: View, events: &mut VecDeque<Event>) {
        former.drop_former(events);
        (self.longest_gap, self.former) = (former.longest_gap, Some((former.into(), None)));
    }

    /// Those that are left when none has come for so many frames have gone.
    pub(crate) fn settle_former(&mut self, frame: Frame, patience: Frame, events: &mut VecDeque<Event>) {
        if self.former.as_mut().is_some_and(|it| frame.saturating_sub(*it.1.get_or_insert(frame)) >= patience)
        {
            self.drop_former(events);
        }
    }

    fn drop_former(&mut self, events: &mut VecDeque<Event>) {
        if let Some((former, _)) = self.former.take() {
            events.extend(former.iter().map(|seen| Event::Left(seen.id())));
        }
    }

    /// Takes an entity out of the former view, and says whether it was there.
    fn reclaim(&mut self, id: EntityId, frame: Frame) -> bool {
        let Some((former, last)) = &mut self.former else { return false };
        let Some(handle) = former.by_id.remove(&id) else { return false };
        (former.tracked[usize::from(handle)], *last) = (None, Some(frame));
        true
    }

    pub(crate) fn vacate(&mut self, handle: Handle, events: &mut VecDeque<Event>) {
        if let Some(tracked) = self.tracked.get_mut(usize::from(handle)).and_then(Option::take) {
            let id = self.ids[usize::from(handle)];
            self.shelves[usize::from(tracked.kind)].remove(tracked.row);
            self.by_id.remove(&id);
            events.push_back(Event::Left(id));
        }
    }

    /// Gives a handle to an entity, unless it has it already.
    pub(crate) fn occupy(
        &mut self,
        handle: Handle,
        (id, kind): (EntityId, KindIndex),
        frame: Frame,
        events: &mut VecDeque<Event>,
    ) -> Result<Tracked, DecodeError> {
        let count = self.shelves.get(usize::from(kind)).ok_or(DecodeError("kind"))?.layout.blobs();
        match self.held(id).map(|seen| (seen.handle as Handle, seen.tracked)) {
            Some((held, tracked)) if (held, tracked.kind) == (handle, kind) => return Ok(tracked),
            // It left and came back with another handle, and the leave is yet to arrive.
            Some((held, _)) => self.vacate(held, events),
            None => {}
        }
        self.vacate(handle, events);
        let place = usize::from(handle);
        if self.tracked.len() <= place {
            self.tracked.resize(place + 1, None);
            self.confirmed.resize(place + 1, frame);
            self.ids.resize(place + 1, id);
        }
        let (row, starts) = (self.shelves[usize::from(kind)].add(), &mut self.blob_starts[usize::from(kind)]);
        if starts.len() == row as usize {
            starts.push(self.blobs.len() as u32);
            self.blobs.resize(self.blobs.len() + count, Vec::new());
        }
        let start = starts[row as usize];
        self.blobs[start as usize..][..count].iter_mut().for_each(Vec::clear);
        let tracked = Tracked { kind, row, received: frame, blobs: start };
        (self.tracked[place], self.confirmed[place], self.ids[place]) = (Some(tracked), frame, id);
        self.by_id.insert(id, handle);
        events.extend((!self.reclaim(id, frame)).then_some(Event::Entered(id)));
        Ok(tracked)
    }
}
