//! Choosing which entities go into one client's update.
//!
//! Entities are sorted into rings by distance, and each ring gets a period, a power of two, so that the update
//! about fills its room. An entity's turn comes when the frame plus its slot is a multiple of the period: every
//! client then gets it in the same frames, and most share one baseline.

use cellmesh_wire::schema::Rules;
use cellmesh_wire::stream::code_bits;
use glam::DVec3;

use super::encode::Span;
use super::table::{Slot, Table};
use super::viewer::{LEAVING, Viewer};

/// So many of the nearest changing entities go in every frame, if half the room allows.
const NEAREST: f32 = 64.0;
/// The share of the room that is planned for. The rest takes up the spread, and entities that enter.
const PLANNED_SHARE: f32 = 0.92;
/// Nothing is given a longer period than this for the sake of what is nearer, only for lack of room.
const FAR_PERIOD_S: f64 = 0.55;
const LONGEST_PERIOD: u32 = 1 << 12;
/// A ring is the exponent and the top bits of the squared distance: each is about 4% wider than the last.
const RING_SHIFT: u32 = 20;
const RINGS: usize = 1 << (31 - RING_SHIFT);
/// The ring of an entity that the client has as it stands.
const SETTLED: u16 = RINGS as u16;

/// An entity chosen for an update.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pick {
    /// Its place among the viewer's known entities.
    pub index: u32,
    pub slot: Slot,
    pub bits: Span,
    /// What is dropped first for lack of room is what has least of this.
    urgency: u32,
}

#[derive(Debug)]
pub(super) struct Chooser {
    far_period: u32,
    frame: u32,
    /// The ring of each known entity.
    rings: Vec<u16>,
    counts: Vec<u32>,
    /// Each ring's period, less one.
    masks: Vec<u32>,
    by_urgency: Vec<u64>,
}

impl Chooser {
    pub fn new(rules: &Rules) -> Self {
        Self {
            far_period: 1 << ((FAR_PERIOD_S * rules.update_rate()) as u32).max(1).ilog2(),
            frame: 0,
            rings: Vec::new(),
            counts: vec![0; RINGS + 1],
            masks: vec![0; RINGS + 1],
            by_urgency: Vec::new(),
        }
    }

    /// Fills `picks` with the entities whose turn it is, in order of slot.
    pub fn choose(
        &mut self,
        viewer: &Viewer,
        table: &Table,
        eye: DVec3,
        room_bits: usize,
        picks: &mut Vec<Pick>,
    ) {
        self.frame = table.frame;
        self.rings.clear();
        self.rings.extend(viewer.known.iter().map(|known| {
            let brief = &table.briefs[known.slot as usize];
            let ring =
                ((brief.at.distance_squared(eye) as f32).to_bits() >> RING_SHIFT) as u16 & (SETTLED - 1);
            match known.acknowledged {
                LEAVING => 0,
                acknowledged if acknowledged >= brief.changed => SETTLED,
                _ if brief.is_worldwide => 0,
                _ => ring,
            }
        }));
        self.rings.iter().for_each(|&ring| self.counts[usize::from(ring)] += 1);
        let settled = std::mem::take(&mut self.counts[usize::from(SETTLED)]) as usize;
        self.plan(self.rings.len() - settled, room_bits as f32 * PLANNED_SHARE / viewer.mean_bits);

        // Written without a branch, which would be mispredicted about every fourth time.
        picks.resize(viewer.known.len() + 1, Pick::default());
        let mut count = 0;
        for (index, (known, &ring)) in viewer.known.iter().zip(&self.rings).enumerate() {
            let mask = self.masks[usize::from(ring)];
            let is_turn = self.frame.wrapping_add(known.slot) & mask == 0;
            let is_overdue = (self.frame - known.sent > mask + 1) | (known.sent == 0);
            (picks[count].index, picks[count].slot) = (index as u32, known.slot);
            count += usize::from((is_turn | is_overdue) & (ring != SETTLED));
        }
        picks.truncate(count);
    }

    /// Gives each ring its period. Counted outward, the first `near` entities have 1, and it doubles each time that
    /// the count does, up to the longest.
    fn plan(&mut self, changing: usize, capacity: f32) {
        let changing = changing as f32;
        let demand = |near: f32, longest: u32| {
            let (mut demand, mut covered, mut period) = (0.0, 0.0, 1);
            while period < longest && near * (period as f32) < changing {
                demand += (near * period as f32 - covered) / period as f32;
                (covered, period) = (near * period as f32, period * 2);
            }
            demand + (changing - covered) / period as f32
        };
        let nearest = NEAREST.min(capacity / 2.0).max(1.0);
        // With little room the nearest come first, the far next, and those between last.
        let mut longest = self.far_period;
        while longest < LONGEST_PERIOD && nearest + (changing - nearest) / longest as f32 > capacity {
            longest *= 2;
        }
        let (mut low, mut high) = (0.0, changing.max(1.0));
        for _ in 0..12 {
            let near = (low + high) / 2.0;
            let fits = demand(near, longest) + (nearest - near).max(0.0) * 0.75 <= capacity;
            *(if fits { &mut low } else { &mut high }) = near;
        }

        let (mut nearer, mut period) = (0.0, 1);
        let first = self.counts.iter().skip(1).position(|&count| count > 0).map_or(RINGS, |ring| ring + 1);
        for ring in [0].into_iter().chain(first..RINGS) {
            if nearer >= changing {
                break;
            }
            while period < longest && nearer >= nearest && nearer >= low * period as f32 {
                period *= 2;
            }
            self.masks[ring] = period - 1;
            nearer += std::mem::take(&mut self.counts[ring]) as f32;
        }
    }

    /// Drops the least urgent of the encoded picks until the rest fit. They are then overdue, and more urgent.
    pub fn fit(&mut self, viewer: &mut Viewer, room_bits: usize, picks: &mut Vec<Pick>) {
        let (mut needed, mut delta_bits, mut deltas, mut next_slot) = (0, 0, 0, 0);
        for pick in picks.iter() {
            let bits = (code_bits(pick.slot - next_slot) + pick.bits.count) as usize;
            let is_delta = usize::from(viewer.known[pick.index as usize].acknowledged.wrapping_add(1) > 1);
            (needed, delta_bits, deltas) = (needed + bits, delta_bits + bits * is_delta, deltas + is_delta);
            next_slot = pick.slot + 1;
        }
        if deltas > 0 {
            viewer.mean_bits += (delta_bits as f32 / deltas as f32 - viewer.mean_bits) / 8.0;
        }
        if needed <= room_bits {
            return;
        }

        self.by_urgency.clear();
        for (place, pick) in picks.iter_mut().enumerate() {
            let (known, ring) = (viewer.known[pick.index as usize], self.rings[pick.index as usize]);
            let period = self.masks[usize::from(ring)] + 1;
            // In sixteenths of a period. One that enters counts as a little late, and the nearest as very.
            let lateness = match known.sent {
                0 => 20 + (self.frame - known.since).min(64) / 16,
                sent => (self.frame - sent).min(1 << 16) * 16 / period,
            };
            pick.urgency = (lateness + if period == 1 { 48 } else { 0 }).min(1 << 20) << 11
                | (RINGS as u32 - 1 - u32::from(ring));
            self.by_urgency.push(u64::from(!pick.urgency) << 32 | place as u64);
        }
        self.by_urgency.sort_unstable();
        // The gaps between slots are not known until the choice is made, so their cost is estimated, then checked.
        let gap_bits = |count: usize| code_bits((next_slot as usize / count.max(1)) as u32) as usize;
        let bits_of = |key: &u64| picks[*key as u32 as usize].bits.count as usize;
        let (mut kept, mut bits) = (0, 0);
        for each in self.by_urgency.iter().map(bits_of) {
            if bits + each + (kept + 1) * gap_bits(kept + 1) > room_bits {
                break;
            }
            (kept, bits) = (kept + 1, bits + each);
        }
        loop {
            self.by_urgency.drain(kept..).for_each(|key| picks[key as u32 as usize].urgency = 0);
            let (mut needed, mut next_slot) = (0, 0);
            for pick in picks.iter().filter(|pick| pick.urgency > 0) {
                needed += (code_bits(pick.slot - next_slot) + pick.bits.count) as usize;
                next_slot = pick.slot + 1;
            }
            if needed <= room_bits {
                return picks.retain(|pick| pick.urgency > 0);
            }
            kept = kept.saturating_sub(1 + (needed - room_bits) / viewer.mean_bits.max(8.0) as usize);
        }
    }
}
