//! Reading the body of an update into the view.

use std::collections::VecDeque;

use cellmesh_wire::cache::prefetch_at;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::stream::{Baseline, BitReader, Frame, Handle, Header, Layout, Sweep, read_handles};
use cellmesh_wire::{DecodeError, EntityId, Tag};

use crate::client::Event;
use crate::view::View;

/// How many entries ahead their rows are fetched.
const LOOK_AHEAD: usize = 8;

#[derive(Debug, Default)]
pub(crate) struct Decoder {
    pub view: View,
    pub entity_updates: u64,
    messages: Vec<(Tag, Layout)>,
    handles: Vec<Handle>,
    kept: Vec<Frame>,
}

impl Decoder {
    pub fn new(schema: &Schema) -> Self {
        let messages = schema.messages.iter().map(|ty| (ty.tag, Layout::of_fields(&ty.fields))).collect();
        Self { view: View::new(schema), messages, ..Self::default() }
    }

    /// `has_all` says that no update is missing whose loss the gateway had yet to learn of.
    pub fn read_update(
        &mut self,
        (header, has_all): (&Header, bool),
        bits: &mut BitReader<'_>,
        events: &mut VecDeque<Event>,
    ) -> Result<(), DecodeError> {
        self.read_list(bits)?;
        self.handles.iter().for_each(|&handle| self.view.vacate(handle, events));
        self.read_list(bits)?;
        for index in 0..self.handles.len() {
            self.read_entering(self.handles[index], header, bits, events)?;
        }
        for _ in 0..2 {
            self.read_list(bits)?;
            self.read_changes(header, bits)?;
        }
        for _ in 0..bits.get_code(0) {
            events.push_back(self.read_message(bits)?);
        }
        self.read_confirmations(header.frame, has_all, bits)
    }

    fn read_list(&mut self, bits: &mut BitReader<'_>) -> Result<(), DecodeError> {
        read_handles(bits, &mut self.handles);
        bits.check("list of handles")
    }

    fn read_entering(
        &mut self,
        handle: Handle,
        header: &Header,
        bits: &mut BitReader<'_>,
        events: &mut VecDeque<Event>,
    ) -> Result<(), DecodeError> {
        let name = (EntityId(bits.get_long()), bits.get_code(0).try_into().unwrap_or(KindIndex::MAX));
        bits.check("entity")?;
        self.view.occupy(handle, name, header.frame, events)?;
        self.read_state(handle, header, true, bits)
    }

    /// Reads an entity that has come as a message. It becomes the baseline at once.
    pub fn read_large(
        &mut self,
        (handle, frame): (Handle, Frame),
        entry: &[u8],
        events: &mut VecDeque<Event>,
    ) -> Result<(), DecodeError> {
        if let Some(Some(tracked)) = self.view.tracked.get(usize::from(handle)) {
            self.view.shelves[usize::from(tracked.kind)].forget(tracked.row);
        }
        let mut bits = BitReader::new(entry);
        self.read_entering(handle, &Header { frame, ..Header::default() }, &mut bits, events)?;
        bits.check("large entity")
    }

    fn read_changes(&mut self, header: &Header, bits: &mut BitReader<'_>) -> Result<(), DecodeError> {
        // A process with many clients waits mostly for memory, and this way it waits while it reads.
        for &handle in &self.handles {
            prefetch_at(self.view.tracked.as_ptr().wrapping_add(handle.into()), 1);
            prefetch_at(self.view.confirmed.as_ptr().wrapping_add(handle.into()), 1);
        }
        for index in 0..self.handles.len() + LOOK_AHEAD {
            let later =
                self.handles.get(index).and_then(|&handle| *self.view.tracked.get(usize::from(handle))?);
            later
                .into_iter()
                .for_each(|each| self.view.shelves[usize::from(each.kind)].prefetch(each.row, LOOK_AHEAD));
            if let Some(index) = index.checked_sub(LOOK_AHEAD) {
                self.read_state(self.handles[index], header, false, bits)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn read_state(
        &mut self,
        handle: Handle,
        header: &Header,
        is_whole: bool,
        bits: &mut BitReader<'_>,
    ) -> Result<(), DecodeError> {
        let View { tracked, shelves, blobs, confirmed, longest_gap, .. } = &mut self.view;
        let tracked = tracked.get_mut(usize::from(handle)).and_then(Option::as_mut);
        let tracked = tracked.ok_or(DecodeError("change: its handle is free"))?;
        let place = (tracked.row, &mut blobs[tracked.blobs as usize..]);
        tracked.received = header.frame;
        confirm(&mut confirmed[usize::from(handle)], header.frame, longest_gap);
        self.entity_updates += 1;
        shelves[usize::from(tracked.kind)].read(place, header, is_whole, bits)
    }

    fn read_message(&self, bits: &mut BitReader<'_>) -> Result<Event, DecodeError> {
        let (tag, layout) =
            self.messages.get(bits.get_code(1) as usize).ok_or(DecodeError("message type"))?;
        let sender = match bits.get_flag() {
            true => *self.view.ids.get(bits.get_code(8) as usize).ok_or(DecodeError("message's sender"))?,
            false => EntityId(bits.get_long()),
        };
        let (blank, mut blobs) = (vec![0; layout.value_lanes()], vec![Vec::new(); layout.blobs()]);
        let mut state = blank.clone();
        layout.read(Baseline { last: &blank, before: None }, 0, (&mut state, &mut blobs), bits);
        bits.check("message")?;
        let record = layout.restore(&state, &blobs).into();
        Ok(Event::Message(sender, PlayerMessage { tag: *tag, request: None, record }))
    }

    fn read_confirmations(
        &mut self,
        frame: Frame,
        has_all: bool,
        bits: &mut BitReader<'_>,
    ) -> Result<(), DecodeError> {
        let sweep = Sweep::read(bits);
        if sweep != Sweep::Nothing {
            self.read_list(bits)?;
            if has_all {
                self.sweep(sweep, frame);
            }
        }
        self.read_list(bits)?;
        // The gateway may say that it names only those whose state the client has acknowledged.
        if !self.handles.is_empty() && (bits.get_flag() || has_all) {
            let View { confirmed, longest_gap, .. } = &mut self.view;
            for &handle in &self.handles {
                confirmed
                    .get_mut(usize::from(handle))
                    .into_iter()
                    .for_each(|each| confirm(each, frame, longest_gap));
            }
        }
        bits.check("update")
    }

    /// Confirms a sweep's handles, but for those in the last list.
    fn sweep(&mut self, sweep: Sweep, frame: Frame) {
        let View { confirmed, longest_gap, .. } = &mut self.view;
        self.handles.retain(|&handle| usize::from(handle) < confirmed.len());
        self.kept.clear();
        self.kept.extend(
            self.handles.iter().map(|&each| std::mem::replace(&mut confirmed[usize::from(each)], frame)),
        );
        for range in sweep.ranges(confirmed.len()) {
            confirmed[range].iter_mut().for_each(|each| confirm(each, frame, longest_gap));
        }
        self.handles
            .iter()
            .zip(&self.kept)
            .for_each(|(&handle, &kept)| confirmed[usize::from(handle)] = kept);
    }
}

#[inline]
fn confirm(confirmed: &mut Frame, frame: Frame, longest_gap: &mut Frame) {
    *longest_gap = frame.saturating_sub(std::mem::replace(confirmed, frame)).max(*longest_gap);
}
