//! The near entities that change in every frame, and that one client has been sent in every frame.
//!
//! What it has of each then follows from how many frames are on their way. So nothing is noted when they are sent or
//! acknowledged, and sending one is copying its bits: a sixth of the work. Their [`Known`] is out of date until they
//! are released, which a loss does to all.

use cellmesh_wire::cache::prefetch;
use cellmesh_wire::stream::{BitWriter, Handle, Spacing};

use super::encode::{Encoder, MAX_REGULAR_LAG};
use super::flight::Flight;
use super::handles::Handles;
use super::known::Known;
use super::table::{Beat, Slot, Table};
use super::view::View;

/// An entity is taken up once it has changed in so many frames on end.
const STREAK: u8 = 4;

#[derive(Debug, Default)]
pub(super) struct Regulars {
    pub members: Handles,
    /// In rising order, and the slot of each.
    handles: Vec<Handle>,
    slots: Vec<Slot>,
    /// When they were last sent.
    beat: Beat,
}

/// What taking one up or releasing it touches.
pub(super) struct Books<'a> {
    pub table: &'a Table,
    pub view: &'a mut View,
    pub flight: &'a mut Flight,
}

impl Regulars {
    pub fn len(&self) -> usize {
        self.handles.len()
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(&*self.members.words);
        prefetch(&*self.handles);
        prefetch(&*self.slots);
    }

    /// Writes down what has been left unsaid of one.
    fn write_down(&self, handle: Handle, Books { table, view, flight }: &mut Books<'_>) {
        let known = &mut view.known[usize::from(handle)];
        if known.is_shown() {
            let slot = known.slot() as usize;
            let sent = table.revisions[slot].wrapping_sub((table.streaks[slot].0 > self.beat).into());
            let acknowledged = flight.leaders_mut().rev().fold(sent, |revision, leader| {
                leader.entries.push((handle, revision));
                revision.wrapping_sub(1)
            });
            *known = Known::in_step(known.slot(), sent, acknowledged);
        }
    }

    fn release(&mut self, place: usize, books: &mut Books<'_>) {
        let handle = self.handles.remove(place);
        self.slots.remove(place);
        self.members.remove(handle);
        self.write_down(handle, books);
    }

    pub fn release_all(&mut self, books: &mut Books<'_>) {
        self.handles.iter().for_each(|&handle| self.write_down(handle, books));
        self.handles.clear();
        self.slots.clear();
        self.members.words.fill(0);
    }

    /// Writes this frame's entries into `body`, and releases those that have none or are no longer near. Returns the
    /// most bits that their list takes, unless that is more than `room` and all are released.
    pub fn encode(
        &mut self,
        (encoder, body): (&mut Encoder, &mut BitWriter),
        books: &mut Books<'_>,
        room: usize,
    ) -> usize {
        let (table, lag) = (books.table, books.flight.leaders().count() + 1);
        body.clear();
        self.members.reach(books.view.known.len());
        if self.handles.is_empty() {
            return 1;
        }
        if self.beat + 1 != table.beat || lag > MAX_REGULAR_LAG {
            self.release_all(books);
        }
        for word in 0..self.members.words.len() {
            while let gone @ 1.. = self.members.words[word] & !books.view.near.words[word] {
                let handle = (word as u32 * 64 + gone.trailing_zeros()) as Handle;
                self.release(self.handles.partition_point(|&each| each < handle), books);
            }
        }
        let mut place = 0;
        while place < self.len() {
            place += encoder.copy_regulars((&self.slots[place..], lag), body);
            let Some(&slot) = self.slots.get(place) else { break };
            if table.streaks[slot as usize].0 == table.beat && encoder.copy_regular(table, (slot, lag), body)
            {
                place += 1;
            } else {
                self.release(place, books);
            }
        }
        let bits = body.bits() + self.spacing().list_bits(self.len(), self.end());
        if bits > room {
            self.release_all(books);
            body.clear();
            return 1;
        }
        bits
    }

    fn end(&self) -> usize {
        self.handles.last().map_or(0, |&last| usize::from(last) + 1)
    }

    fn spacing(&self) -> Spacing {
        Spacing::of(self.len(), self.end())
    }

    /// Writes their list into the first update of a frame.
    #[inline]
    pub fn write(&mut self, (beat, body): (Beat, &BitWriter), out: &mut BitWriter) {
        self.beat = beat;
        if self.handles.is_empty() {
            return out.put_code(0, 0);
        }
        self.spacing().write_set(&self.handles, &self.members.words, out);
        out.append(body.read_from(0), body.bits());
    }

    /// After a frame has been sent, takes up at most `most` of the near among those that it has `picked`.
    pub fn take_up(&mut self, picked: &Handles, mut most: usize, Books { table, view, flight }: &Books<'_>) {
        self.members.reach(view.known.len());
        let lag = flight.leaders().count();
        for (first, (picked, near)) in (0..).step_by(64).zip(picked.words.iter().zip(&view.near.words)) {
            let mut candidates = picked & near;
            while candidates != 0 && most > 0 {
                let handle = (first + candidates.trailing_zeros()) as Handle;
                candidates &= candidates - 1;
                let known = view.known[usize::from(handle)];
                let revision = table.revisions[known.slot() as usize];
                let carries = |(back, leader): (usize, &super::flight::Sent)| {
                    leader.changes(handle, revision.wrapping_sub(back as u16))
                };
                if known == Known::in_step(known.slot(), revision, revision.wrapping_sub(lag as u16))
                    && table.streaks[known.slot() as usize].1 >= STREAK
                    && lag < MAX_REGULAR_LAG
                    && flight.leaders().rev().enumerate().all(carries)
                {
                    let place = self.handles.partition_point(|&each| each < handle);
                    self.handles.insert(place, handle);
                    self.slots.insert(place, known.slot());
                    self.members.add_if(handle, true);
                    most -= 1;
                }
            }
        }
    }
}
