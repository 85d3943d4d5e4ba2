//! Writing what has been chosen into datagrams.

use cellmesh_wire::Time;
use cellmesh_wire::stream::{BitWriter, Frame, Handle, Spacing, Sweep, UPDATE_WINDOW};

use super::choose::Choice;
use super::encode::Encoder;
use super::flight::{Entries, Sent};
use super::nearby::Nearby;
use super::table::Table;
use super::viewer::Viewer;

/// What IPv6, UDP and QUIC add to a datagram at most, acknowledgements included.
pub(super) const DATAGRAM_OVERHEAD_BYTES: usize = 96;
/// No datagram is worth sending with less room than this.
pub(super) const LEAST_DATAGRAM_BYTES: usize = 32;
/// With more entities than this left over in its stretch, a sweep ends before the next.
pub(super) const MAX_EXCEPTIONS: usize = 24;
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

#[inline]
pub(super) fn list_bits(handles: &[Handle]) -> usize {
    if handles.is_empty() { 1 } else { measure(handles).1 }
}

#[inline]
fn write_list(handles: &[Handle], out: &mut BitWriter) {
    if handles.is_empty() {
        out.put_code(0, 0)
    } else {
        measure(handles).0.write(handles.iter().copied(), out)
    }
}

/// The most bits that the confirmations take, if so many entities are left over.
pub(super) fn confirmation_bits(choice: &Choice, left_over: usize, handles: usize) -> usize {
    let count = left_over.min(MAX_EXCEPTIONS);
    let sweep = if choice.sweep == Sweep::All { 1 } else { Sweep::MAX_BITS };
    sweep + Spacing::of(count, handles).list_bits(count, handles.max(count)) + list_bits(&choice.steady) + 1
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
    pub table: &'a Table,
    pub choice: &'a mut Choice,
    pub encoder: &'a Encoder,
    pub nearby: &'a mut Nearby,
    /// The most bits of those and of the regulars, which all go in the first datagram.
    pub leading_bits: usize,
}

impl Packer {
    /// Sends the contents, behind the header that `out` has. What does not fit after all is deferred. Returns how many entities have gone.
    pub fn pack(
        &mut self,
        (now, viewer): (Time, &mut Viewer),
        Contents { table, choice, encoder, nearby, mut leading_bits }: Contents<'_>,
        sizes: impl Iterator<Item = usize>,
        mut send: impl FnMut(&[u8]),
    ) -> usize {
        self.find_exceptions(viewer, choice);
        let last_bits = confirmation_bits(choice, 0, 0) + list_bits(&self.exceptions) - 1;
        let mut all_bits = choice.lists().iter().map(|picks| picks.listed_bits()).sum::<usize>();
        for (index, size) in sizes.enumerate() {
            let out = &mut self.out;
            if index > 0 {
                viewer.write_header(viewer.flight.last_number() + 1, table.frame, out);
            }
            let Some(mut room) =
                (size * 8).checked_sub(out.bits() + leading_bits + 3 + NO_CONFIRMATIONS_BITS)
            else {
                break;
            };
            let (is_tight, mut entries, mut counts) =
                (all_bits > room + 3, self.spare.pop().unwrap_or_default(), [0; 3]);
            for (picks, count) in choice.lists().into_iter().zip(&mut counts) {
                let written = picks.write(encoder, Some(&mut room).filter(|_| is_tight), out);
                *count = written.len();
                if *count > 0 {
                    entries.extend_from_slice(&picks.list[written]);
                }
            }
            if index == 0 {
                viewer.regulars.write((table.beat, &choice.regular_body), out);
            } else {
                out.put_code(0, 0);
            }
            nearby.write(out);
            (all_bits, leading_bits) = (usize::MAX, 2);
            let is_last = choice.lists().iter().all(|picks| picks.unwritten().is_empty())
                && out.bits() + last_bits <= size * 8;
            self.write_confirmations(Some(&*choice).filter(|_| is_last));
            send(self.out.as_bytes());
            note_sent(viewer, (now, table.frame, self.out.bits() / 8), (entries, counts), index == 0);
            if is_last {
                break;
            }
        }
        let Choice { leaving, entering, changing, deferred, .. } = choice;
        deferred.extend(entering.unwritten().iter().chain(changing.unwritten()).map(|pick| pick.0));
        viewer.view.leaving.drain(..leaving.list.len() - leaving.unwritten().len());
        [entering, changing].iter().map(|picks| picks.list.len() - picks.unwritten().len()).sum()
    }

    /// Sends a client that has fallen silent an empty update, the same each time, until it answers.
    pub fn probe(&mut self, (now, viewer): (Time, &mut Viewer), frame: Frame, mut send: impl FnMut(&[u8])) {
        if !viewer.flight.is_probing && viewer.flight.updates.len() < UPDATE_WINDOW as usize {
            viewer.flight.is_probing = true;
            note_sent(viewer, (now, frame, 0), Default::default(), false);
        }
        let frame = viewer.flight.updates.back().map_or(frame, |sent| sent.frame);
        viewer.write_header(viewer.flight.last_number(), frame, &mut self.out);
        (0..5).for_each(|_| self.out.put_code(0, 0));
        self.write_confirmations(None);
        send(self.out.as_bytes());
    }

    fn find_exceptions(&mut self, viewer: &mut Viewer, choice: &mut Choice) {
        self.exceptions.clear();
        let ranges = choice.sweep.ranges(viewer.view.known.len());
        let unsent = choice.deferred.iter().copied().chain(viewer.large.handles());
        let unsent = unsent.chain(viewer.view.leaving.iter().copied().skip(choice.leaving.list.len()));
        self.exceptions
            .extend(unsent.filter(|&handle| ranges.iter().any(|range| range.contains(&handle.into()))));
        self.exceptions.sort_unstable();
        self.exceptions.dedup();
        if self.exceptions.len() <= MAX_EXCEPTIONS {
            return;
        }
        if let Sweep::Between(from, _) = choice.sweep {
            self.exceptions.sort_unstable_by_key(|handle| handle.wrapping_sub(from));
            choice.sweep = Sweep::Between(from, self.exceptions[MAX_EXCEPTIONS]);
            viewer.rota.sweep_on_from(self.exceptions[MAX_EXCEPTIONS]);
            self.exceptions.truncate(MAX_EXCEPTIONS);
            self.exceptions.sort_unstable();
        } else {
            self.exceptions.clear();
            choice.sweep = Sweep::Nothing;
        }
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
}

/// `counts` says how many of the entries leave, enter and change.
fn note_sent(
    viewer: &mut Viewer,
    (at, frame, bytes): (Time, Frame, usize),
    (entries, counts): (Entries, [usize; 3]),
    is_leader: bool,
) {
    viewer.flight.updates.push_back(Sent {
        frame,
        at,
        bytes: (bytes + DATAGRAM_OVERHEAD_BYTES) as u32,
        entries,
        leaves: counts[0] as u16,
        changes: (counts[0] + counts[1]) as u16,
        is_leader,
        own_version: (!viewer.flight.is_probing).then_some(viewer.own_version),
        is_lost: false,
    });
}
