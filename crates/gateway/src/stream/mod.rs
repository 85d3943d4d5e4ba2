//! The stream to each client, in three steps: choose the entities, encode them, pace the bytes.
//!
//! State is never queued. An entity that does not fit is sent in a later frame as it then stands.

mod budget;
mod choose;
mod encode;
mod plan;
mod table;
mod viewer;

use bytes::Bytes;
use cellmesh_wire::EntityId;
use cellmesh_wire::mirror::Mirror;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::stream::{BitWriter, Frame, MAX_ENTRIES, code_bits};
use glam::DVec3;

use self::choose::{Chooser, Pick};
use self::encode::Encoder;
use self::table::Table;
pub(crate) use self::viewer::Viewer;

/// What IPv6, UDP and QUIC add to a datagram at most, acknowledgements included.
const DATAGRAM_OVERHEAD_BYTES: usize = 96;
/// No datagram is worth sending with less room than this.
const LEAST_DATAGRAM_BYTES: usize = 32;

/// What all clients share.
#[derive(Debug)]
pub(crate) struct Streamer {
    table: Table,
    chooser: Chooser,
    encoder: Encoder,
    picks: Vec<Pick>,
    out: BitWriter,
}

impl Streamer {
    pub fn new(schema: &Schema) -> Self {
        Self {
            table: Table::new(schema),
            chooser: Chooser::new(&schema.rules),
            encoder: Encoder::default(),
            picks: Vec::new(),
            out: BitWriter::default(),
        }
    }

    pub fn begin_frame(&mut self, frame: Frame, mirror: &Mirror<Vec<u8>>, changed: &[EntityId]) {
        if frame > 0 {
            self.table.update(frame, mirror, changed);
            self.encoder.begin_frame(&self.table);
        }
    }

    /// Sends a client its update: datagrams of at most `max_datagram` bytes that take at most `allowance` on the wire.
    /// Returns how many entities it carried.
    pub fn stream(
        &mut self,
        viewer: &mut Viewer,
        eye: DVec3,
        avatar: Option<EntityId>,
        (allowance, max_datagram): (usize, usize),
        mut send: impl FnMut(Bytes),
    ) -> u64 {
        let frame = self.table.frame;
        let sizes = datagram_sizes(allowance, max_datagram);
        if frame == 0 || sizes.clone().next().is_none() {
            return 0;
        }
        viewer.settle();
        viewer.refresh(&self.table, eye, avatar);
        self.out.clear();
        viewer.header(frame).write(&mut self.out);
        let room_in = |bytes| {
            datagram_sizes(bytes, max_datagram).map(|size| (size * 8).saturating_sub(self.out.bits())).sum()
        };
        let (room_bits, usual_bits) = (room_in(allowance), room_in(viewer.budget.share()));

        self.chooser.choose(viewer, &self.table, eye, usual_bits, &mut self.picks);
        let mut needed = self.encode_picks(viewer);
        let encode = |known: &_| self.encoder.encode(&self.table, known);
        if self.chooser.admit(viewer, room_bits.saturating_sub(needed), &mut self.picks, encode) {
            needed = choose::bits_of(self.picks.iter());
        }
        if needed > room_bits {
            self.chooser.fit(viewer, &self.table, eye, (needed, room_bits), &mut self.picks);
        }

        let mut rest = &self.picks[..];
        for (index, size) in sizes.enumerate() {
            // The first goes even if it is empty: it carries the acknowledgements, and shows that time passes.
            if index > 0 && rest.is_empty() {
                break;
            }
            let mut header = viewer.header(frame);
            self.out.clear();
            header.write(&mut self.out);
            let Some(room) = (size * 8).checked_sub(self.out.bits()) else { break };
            let (entries, after) = match index == 0 && needed <= room && rest.len() <= MAX_ENTRIES {
                true => (rest, &[][..]),
                false => rest.split_at(count_fitting(rest, room)),
            };
            header.entries = entries.len() as u32;
            self.out.clear();
            header.write(&mut self.out);
            let mut next_slot = 0;
            for pick in entries {
                self.out.put_code(pick.slot - next_slot);
                self.encoder.copy(pick.bits, &mut self.out);
                next_slot = pick.slot + 1;
            }
            send(Bytes::copy_from_slice(self.out.as_bytes()));
            viewer.note_sent(&header, self.table.beat, entries);
            rest = after;
        }
        (self.picks.len() - rest.len()) as u64
    }

    /// Returns the bits that the picks take, and notes what one takes on average once it has entered.
    fn encode_picks(&mut self, viewer: &mut Viewer) -> usize {
        let (mut needed, mut next_slot, mut entering) = (0, 0, (0, 0));
        for pick in &mut self.picks {
            let known = &viewer.known[pick.index as usize];
            pick.bits = self.encoder.encode(&self.table, known);
            let bits = (code_bits(pick.slot - next_slot) + pick.bits.count) as usize;
            (needed, next_slot) = (needed + bits, pick.slot + 1);
            if known.acknowledged == 0 {
                entering = (entering.0 + 1, entering.1 + bits);
            }
        }
        if let deltas @ 1.. = self.picks.len() - entering.0 {
            viewer.mean_bits += ((needed - entering.1) as f32 / deltas as f32 - viewer.mean_bits) / 8.0;
        }
        needed
    }
}

fn datagram_sizes(allowance: usize, max_datagram: usize) -> impl Iterator<Item = usize> + Clone {
    let starts = (0..allowance).step_by(max_datagram + DATAGRAM_OVERHEAD_BYTES);
    let sizes = starts
        .map(move |spent| (allowance - spent).saturating_sub(DATAGRAM_OVERHEAD_BYTES).min(max_datagram));
    sizes.filter(|&size| size >= LEAST_DATAGRAM_BYTES)
}

/// How many of the first picks fit in `room` bits.
fn count_fitting(picks: &[Pick], room: usize) -> usize {
    let (mut used, mut next_slot) = (0, 0);
    let fits = |pick: &&Pick| {
        used += (code_bits(pick.slot - next_slot) + pick.bits.count) as usize;
        next_slot = pick.slot + 1;
        used <= room
    };
    picks.iter().take(MAX_ENTRIES).take_while(fits).count()
}
