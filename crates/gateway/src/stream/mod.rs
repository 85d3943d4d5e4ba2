//! The stream to each client, in three steps: choose the entities, encode them, pace the bytes.
//!
//! State is never queued. An entity that does not fit is sent in a later frame as it then stands.

mod budget;
mod choose;
mod encode;
mod fit;
mod flight;
mod handles;
mod index;
mod large;
mod link;
mod near;
mod nearby;
mod occluders;
mod pack;
mod rota;
mod sight;
mod survey;
mod table;
mod track;
mod view;
mod viewer;

use cellmesh_wire::schema::Schema;
use cellmesh_wire::{EntityId, Time};
use glam::DVec3;

use self::choose::Choice;
use self::encode::Encoder;
use self::fit::Fitter;
use self::nearby::Nearby;
pub(crate) use self::nearby::Shout;
use self::pack::{Contents, Packer, confirmation_bits, datagram_sizes, list_bits};
use self::rota::Usage;
use self::sight::{Scene, Sight};
use self::survey::Surveyor;
pub(crate) use self::table::Cut;
use self::table::Table;
pub(crate) use self::viewer::Viewer;

/// An update with nothing in it, on the wire.
const LEAST_UPDATE_BYTES: usize = pack::DATAGRAM_OVERHEAD_BYTES + pack::LEAST_DATAGRAM_BYTES;
/// An entry that is longer than this, or than half of what an update usually holds, goes as a message.
const LARGEST_ENTRY_BITS: usize = 512 * 8;
/// A stalled client is asked for a sign of life in one of so many frames.
const PROBE_PERIOD: u32 = 4;

/// One client's turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Turn {
    pub now: Time,
    /// Where it looks from if it has no entity.
    pub eye: DVec3,
    pub avatar: Option<EntityId>,
    /// What its datagrams may take on the wire, and the longest one.
    pub allowance: usize,
    pub max_datagram: usize,
    /// The share of that which an overloaded gateway has time for.
    pub thinning: f32,
}

/// What all clients share.
#[derive(Debug)]
pub(crate) struct Streamer {
    table: Table,
    sight: Sight,
    nearby: Nearby,
    surveyor: Surveyor,
    choice: Choice,
    encoder: Encoder,
    fitter: Fitter,
    packer: Packer,
}

impl Streamer {
    pub fn new(schema: &Schema) -> Self {
        let (table, sight, nearby) = (Table::new(schema), Sight::new(schema), Nearby::new(schema));
        let (surveyor, choice, encoder, fitter, packer) = Default::default();
        Self { table, sight, nearby, surveyor, choice, encoder, fitter, packer }
    }

    pub fn begin_frame(&mut self, cut: Cut<'_>, shouts: &[Shout]) {
        if cut.frame > self.table.frame {
            self.table.update(cut);
            self.encoder.begin_frame(&self.table);
            self.nearby.begin_frame(&self.table, shouts);
        }
    }

    /// Sends a client its update. Returns how many entities it carried. What the `next` client's will read is fetched
    /// meanwhile, a little at a time, as the processor drops requests that come all at once.
    pub fn stream(
        &mut self,
        (viewer, next): (&mut Viewer, Option<&Viewer>),
        turn: Turn,
        send: impl FnMut(&[u8]),
    ) -> usize {
        let Self { table, sight, nearby, surveyor, choice, encoder, fitter, packer } = self;
        viewer.flight.settle(&mut viewer.view, table.beat, &mut packer.spare);
        let sizes = datagram_sizes(turn.allowance, turn.max_datagram).take(viewer.flight.room());
        if table.frame == 0 || turn.allowance < LEAST_UPDATE_BYTES {
            return 0;
        }
        if viewer.is_stalled(turn.now) || viewer.flight.room() == 0 {
            if table.beat.is_multiple_of(PROBE_PERIOD) {
                packer.probe((turn.now, viewer), table.frame, send);
            }
            return 0;
        }
        let eye = &sight.eye(table, turn.eye, turn.avatar, &mut viewer.own);
        let scene = Scene { table, sight, eye };
        viewer.large.thaw(&mut viewer.view, viewer.flight.settled.0, table.beat);
        viewer.view.follow_departures(table);
        surveyor.look(scene, &mut viewer.view, &mut viewer.ranks);
        next.into_iter().for_each(Viewer::prefetch_view);
        choice.visit(scene, viewer);
        let usual_bits = viewer.link.share().saturating_sub(LEAST_UPDATE_BYTES) * 8;
        let most_bits = LARGEST_ENTRY_BITS.min(usual_bits / 2) as u32;
        choice.encode((table, encoder), viewer, most_bits);

        next.into_iter().for_each(Viewer::prefetch_flight);

        // The room goes to leaves, messages and confirmations, each within its share, and the rest to entities.
        viewer.write_header(viewer.flight.last_number() + 1, table.frame, &mut packer.out);
        let mut rooms = sizes.clone().map(|size| (size * 8).saturating_sub(packer.out.bits()));
        let first = rooms.next().unwrap_or(0);
        let whole = first
            + rooms
                .map(|room| room.saturating_sub(most_bits as usize / 8 + 3 * pack::LIST_HEAD_BITS))
                .sum::<usize>();
        viewer.view.leaving.sort_unstable();
        choice.leaves = viewer.view.leaving.len().min(whole / 32);
        let nearby_share = ((whole as f32 * turn.thinning) as usize / 5).min(first / 2);
        let nearby_bits = nearby.choose(scene, &viewer.view, (nearby_share, first / 2));
        if list_bits(&choice.steady) > whole / 6 {
            choice.steady.clear();
        }
        let fixed = list_bits(&viewer.view.leaving[..choice.leaves]) + nearby_bits;
        let handles = viewer.view.known.len();
        let left_over = choice.deferred.len() + viewer.large.handles().count();
        let room = whole.saturating_sub(fixed + confirmation_bits(choice, left_over, handles));

        let (wanted_bits, entries) = (choice.changing.listed_bits(), choice.changing.list.len());
        if !surveyor.near.strangers.is_empty() || !viewer.ranks.strangers.is_empty() {
            let spare =
                room.saturating_sub(wanted_bits).max(room / 2).saturating_sub(choice.entering.listed_bits());
            choice.admit((scene, encoder), (viewer, &mut surveyor.near.strangers), spare, most_bits);
        }
        let entering_bits = choice.entering.listed_bits();
        if wanted_bits + entering_bits > room {
            let confirmations = confirmation_bits(choice, left_over + 16, viewer.view.known.len());
            fitter.fit(scene, viewer, choice, whole.saturating_sub(fixed + confirmations));
        }
        let is_admitting = !surveyor.near.strangers.is_empty() || !viewer.ranks.strangers.is_empty();
        let room_bits = room - if is_admitting { room / 2 } else { entering_bits.min(room / 2) };
        viewer
            .rota
            .adjust(viewer.view.len(), Usage { wanted_bits, entries, room_bits, thinning: turn.thinning });
        viewer.wanted_bytes = (wanted_bits + entering_bits + fixed) / 8;

        let contents = Contents { frame: table.frame, choice, encoder, nearby: (nearby, nearby_bits) };
        viewer.last_entries = packer.pack((turn.now, viewer), contents, sizes, send);
        viewer.view.defer(&choice.deferred, table.beat);
        viewer.last_entries
    }
}
