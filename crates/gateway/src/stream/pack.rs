//! Writing what has been chosen into datagrams.

use cellmesh_wire::Time;
use cellmesh_wire::stream::{BitWriter, Frame, Handle, Spacing, Sweep, UPDATE_WINDOW};

use super::choose::{Choice, Pick};
use super::encode::Encoder;
use super::flight::{Entries, Sent};
use super::nearby::Nearby;
use super::viewer::Viewer;

/// What IPv6, UDP and QUIC add to a datagram at most, acknowledgements included.
pub(super) const DATAGRAM_OVERHEAD_BYTES: usize = 96;
/// No datagram is worth sending with less room than this.
pub(super) const LEAST_DATAGRAM_BYTES: usize = 32;
/// With more entities than this left over in its stretch, a sweep vouches for nothing.
const MAX_EXCEPTIONS: usize = 24;
/// What an update that is not the last of its frame says in place of confirmations.
const NO_CONFIRMATIONS_BITS: usize = 3;
/// The most bits before the first handle of a list.
pub(super) const LIST_HEAD_BITS: usize = 36;

/// The sizes of the datagrams that take at most `allowance` on the wire.
pub(super) fn datagram_sizes(allowance: usize, max_datagram: usize) -> impl Iterator<Item = usize> + Clone {
    let starts = (0..allowance).step_by(max_datagram + DATAGRAM_OVERHEAD_BYTES);
    let sizes = starts
        .map(move |spent| (allowance - spent).saturating_sub(DATAGRAM_OVERHEAD_BYTES).min(max_datagram));
    sizes.filter(|&size| size >= LEAST_DATAGRAM_BYTES)
}

/// The spacing of some handles in rising order, and the most bits that their list takes.
fn measure(handles: &[Handle]) -> (Spacing, usize) {
    let end = handles.last().map_or(0, |&last| usize::from(last) + 1);
    let spacing = Spacing::of(handles.len(), end);
    (spacing, spacing.list_bits(handles.len(), end))
}

pub(super) fn list_bits(handles: &[Handle]) -> usize {
    measure(handles).1
}

fn write_list(handles: &[Handle], out: &mut BitWriter) {
    measure(handles).0.write(handles.iter().copied(), out);
}

/// The most bits that the confirmations take, if so many entities are left over.
pub(super) fn confirmation_bits(choice: &Choice, left_over: usize, handles: usize) -> usize {
    let count = left_over.min(MAX_EXCEPTIONS);
    let sweep = if choice.sweep == Sweep::All { 1 } else { Sweep::MAX_BITS };
    sweep + Spacing::of(count, handles).list_bits(count, handles.max(count)) + list_bits(&choice.steady) + 1
}

/// Takes from the front of a list as many as fit in `room` bits, which shrinks by what they take.
fn take_fitting<'a, T>(
    items: &mut &'a [T],
    spacing: Spacing,
    room: &mut usize,
    size_of: impl Fn(&T) -> (Handle, u32),
) -> &'a [T] {
    let (mut used, mut next) = (0, 0);
    let fits = |(count, item): &(usize, &T)| {
        let (handle, bits) = size_of(item);
        let with = used + spacing.bits(usize::from(handle) - next) + bits as usize;
        let fits = with + spacing.head_bits(count + 1) <= *room + 1;
        (used, next) = if fits { (with, usize::from(handle) + 1) } else { (used, next) };
        fits
    };
    let (taken, rest) = items.split_at(items.iter().enumerate().take_while(fits).count());
    (*items, *room) = (rest, (*room + 1).saturating_sub(used + spacing.head_bits(taken.len())));
    taken
}

#[derive(Debug, Default)]
pub(super) struct Packer {
    pub out: BitWriter,
    /// Empty lists, kept for their memory.
    pub spare: Vec<Entries>,
    exceptions: Vec<Handle>,
}

/// What one client's datagrams are made of.
pub(super) struct Contents<'a> {
    pub frame: Frame,
    pub choice: &'a mut Choice,
    pub encoder: &'a Encoder,
    /// The messages from nearby and their bits.
    pub nearby: (&'a mut Nearby, usize),
}

impl Packer {
    /// Sends the contents. What does not fit after all is deferred. Returns how many entities have gone.
    pub fn pack(
        &mut self,
        (now, viewer): (Time, &mut Viewer),
        Contents { frame, choice, encoder, nearby: (nearby, mut nearby_bits) }: Contents<'_>,
        sizes: impl Iterator<Item = usize>,
        mut send: impl FnMut(&[u8]),
    ) -> usize {
        self.find_exceptions(viewer, choice);
        let leaving = std::mem::take(&mut viewer.view.leaving);
        let mut rest = (&leaving[..choice.leaves], &choice.entering.list[..], &choice.changing.list[..]);
        let spacings = (measure(rest.0).0, choice.entering.spacing(), choice.changing.spacing());
        let last_bits = confirmation_bits(choice, 0, 0) + list_bits(&self.exceptions) - 1;
        let mut all_bits = list_bits(rest.0) + choice.entering.listed_bits() + choice.changing.listed_bits();
        for size in sizes {
            let out = &mut self.out;
            viewer.write_header(viewer.flight.last_number() + 1, frame, out);
            let Some(free) = (size * 8).checked_sub(out.bits() + nearby_bits + 3 + NO_CONFIRMATIONS_BITS)
            else {
                break;
            };
            let (mut room, of_pick) = (free, |pick: &Pick| (pick.handle, pick.count.into()));
            let (leaves, entering, changing) = if all_bits <= free + 3 {
                std::mem::take(&mut rest)
            } else {
                let leaves = take_fitting(&mut rest.0, spacings.0, &mut room, |&handle| (handle, 0));
                let entering = take_fitting(&mut rest.1, spacings.1, &mut room, of_pick);
                (leaves, entering, take_fitting(&mut rest.2, spacings.2, &mut room, of_pick))
            };
            spacings.0.write(leaves.iter().copied(), out);
            for (picks, spacing) in [(entering, spacings.1), (changing, spacings.2)] {
                spacing.write(picks.iter().map(|pick| pick.handle), out);
                encoder.copy(picks.iter().map(Pick::span), out);
            }
            nearby.write(out);
            (all_bits, nearby_bits) = (usize::MAX, 1);
            let is_last =
                rest.0.len() + rest.1.len() + rest.2.len() == 0 && out.bits() + last_bits <= size * 8;
            self.write_confirmations(Some(&*choice).filter(|_| is_last));
            send(self.out.as_bytes());
            self.note_sent(viewer, (now, frame, self.out.bits() / 8), leaves, [entering, changing]);
            if is_last {
                break;
            }
        }
        let sent = choice.entering.list.len() + choice.changing.list.len() - rest.1.len() - rest.2.len();
        choice.deferred.extend(rest.1.iter().chain(rest.2).map(|pick| pick.handle));
        let told = choice.leaves - rest.0.len();
        viewer.view.leaving = leaving;
        viewer.view.leaving.drain(..told);
        sent
    }

    /// Sends a client that has fallen silent an empty update, the same each time, until it answers.
    pub fn probe(&mut self, (now, viewer): (Time, &mut Viewer), frame: Frame, mut send: impl FnMut(&[u8])) {
        if !viewer.flight.is_probing && viewer.flight.updates.len() < UPDATE_WINDOW as usize {
            viewer.flight.is_probing = true;
            self.note_sent(viewer, (now, frame, 0), &[], [&[], &[]]);
        }
        let frame = viewer.flight.updates.back().map_or(frame, |sent| sent.frame);
        viewer.write_header(viewer.flight.last_number(), frame, &mut self.out);
        (0..4).for_each(|_| self.out.put_code(0, 0));
        self.write_confirmations(None);
        send(self.out.as_bytes());
    }

    fn find_exceptions(&mut self, viewer: &Viewer, choice: &mut Choice) {
        let ranges = choice.sweep.ranges(viewer.view.known.len());
        let unsent = choice.deferred.iter().copied().chain(viewer.large.handles());
        let unsent = unsent.chain(viewer.view.leaving.iter().copied().skip(choice.leaves));
        self.exceptions.clear();
        self.exceptions
            .extend(unsent.filter(|&handle| ranges.iter().any(|range| range.contains(&handle.into()))));
        if self.exceptions.len() > MAX_EXCEPTIONS {
            self.exceptions.clear();
            choice.sweep = Sweep::Nothing;
        }
        self.exceptions.sort_unstable();
        self.exceptions.dedup();
    }

    fn write_confirmations(&mut self, choice: Option<&Choice>) {
        let (sweep, steady) =
            choice.map_or((Sweep::Nothing, &[][..]), |choice| (choice.sweep, &choice.steady));
        sweep.write(&mut self.out);
        if sweep != Sweep::Nothing {
            write_list(&self.exceptions, &mut self.out);
        }
        write_list(steady, &mut self.out);
        if !steady.is_empty() {
            self.out.put_flag(choice.is_some_and(|choice| choice.is_careful));
        }
    }

    fn note_sent(
        &mut self,
        viewer: &mut Viewer,
        (at, frame, bytes): (Time, Frame, usize),
        leaves: &[Handle],
        lists: [&[Pick]; 2],
    ) {
        let (mut entries, known) = (self.spare.pop().unwrap_or_default(), &mut *viewer.view.known);
        entries.extend(leaves.iter().map(|&handle| (handle, 0)));
        for picks in lists {
            entries.extend(picks.iter().map(|pick| {
                known[usize::from(pick.handle)].sent = pick.revision;
                (pick.handle, pick.revision)
            }));
        }
        viewer.flight.updates.push_back(Sent {
            frame,
            at,
            bytes: (bytes + DATAGRAM_OVERHEAD_BYTES) as u32,
            entries,
            leaves: leaves.len() as u16,
            own_version: (!viewer.flight.is_probing).then_some(viewer.own_version),
            is_lost: false,
        });
    }
}
