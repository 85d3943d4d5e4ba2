//! Choosing which entities go into one client's update.
//!
//! An entity's turn comes when the beat plus its slot is a multiple of its period: every client then gets it in
//! the same frames, and most share one baseline.

use cellmesh_wire::schema::Rules;
use cellmesh_wire::stream::code_bits;
use glam::DVec3;

use super::encode::Span;
use super::plan::Planner;
use super::table::{Slot, Table};
use super::viewer::{Known, LEAVING, Viewer};

/// The share of the room that is planned for. The rest takes up the spread, and entities that enter.
const PLANNED_SHARE: f32 = 0.92;
/// An id, and little else.
const LEAST_ENTERING_BITS: usize = 80;

/// An entity chosen for an update.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pick {
    /// Its place among the viewer's known entities.
    pub index: u32,
    pub slot: Slot,
    pub bits: Span,
    is_dropped: bool,
}

impl Pick {
    fn new(index: u32, known: &Known) -> Self {
        Self { index, slot: known.slot, ..Self::default() }
    }
}

#[derive(Debug)]
pub(super) struct Chooser {
    planner: Planner,
    /// The squared distance and the place of each entity that has yet to enter.
    strangers: Vec<u64>,
    by_urgency: Vec<u64>,
}

/// An entity's squared distance, which is 0 for what must always be told at once, and whether there is news of it.
#[inline]
fn appraise(table: &Table, eye: DVec3, known: &Known) -> (f32, bool) {
    let brief = &table.briefs[known.slot as usize];
    // The position of a world-wide entity is not a number, and `max` passes over that.
    let squared = (brief.at.distance_squared(eye) as f32).max(0.0);
    if known.acknowledged == LEAVING { (0.0, true) } else { (squared, known.acknowledged < brief.changed) }
}

/// A number below 32 that differs for each highest bit.
#[inline]
fn exponent(number: u32) -> usize {
    (f64::from(number).to_bits() >> 52) as usize % 32
}

impl Chooser {
    pub fn new(rules: &Rules) -> Self {
        Self { planner: Planner::new(rules), strangers: Vec::new(), by_urgency: Vec::new() }
    }

    /// Fills `picks` with the entities whose turn it is or has been, in order of slot. `room_bits` is what an
    /// update usually holds. Those that have yet to enter are left for [`Self::admit`].
    pub fn choose(
        &mut self,
        viewer: &mut Viewer,
        table: &Table,
        eye: DVec3,
        room_bits: usize,
        picks: &mut Vec<Pick>,
    ) {
        let beat = table.beat;
        if !viewer.plan.holds(beat, eye, viewer.known.len()) {
            let entities = viewer.known.iter().map(|known| (appraise(table, eye, known), known.sent == 0));
            viewer.plan =
                self.planner.plan(beat, eye, entities, room_bits as f32 * PLANNED_SHARE / viewer.mean_bits);
        }
        // By the exponent of a float, which is quicker to find than an integer's highest bit.
        let mut reach = [f64::INFINITY; 32];
        (0..)
            .zip(viewer.plan.reach)
            .for_each(|(level, squared)| reach[exponent(1 << level)] = squared.into());
        picks.clear();
        self.strangers.clear();
        // Whether an entity is due cannot be predicted, so the answers are gathered as bits, without a branch.
        for (first, block) in (0..).step_by(64).zip(viewer.known.chunks(64)) {
            let mut due = block.iter().rev().fold(0u64, |due, known| {
                // The highest bit that has changed since it was last sent: the longest period that has come round.
                let turned = beat.wrapping_add(known.slot) ^ known.sent.wrapping_add(known.slot);
                let brief = &table.briefs[known.slot as usize];
                let is_beyond = brief.at.distance_squared(eye) > reach[exponent(turned)];
                let is_due = !is_beyond & (known.acknowledged < brief.changed);
                due << 1 | u64::from(is_due | (known.sent == 0) | (known.acknowledged == LEAVING))
            });
            while due != 0 {
                let (place, known) = (due.trailing_zeros(), &block[due.trailing_zeros() as usize]);
                match (known.sent == 0).then(|| appraise(table, eye, known).0) {
                    Some(squared) => {
                        self.strangers.push(u64::from(squared.to_bits()) << 32 | u64::from(first + place))
                    }
                    None => picks.push(Pick::new(first + place, known)),
                }
                due &= due - 1;
            }
        }
    }

    /// Adds entities that have yet to enter, nearest first, until they fill `spare_bits`. `encode` gives one's bits.
    /// Returns whether there were any.
    pub fn admit(
        &mut self,
        viewer: &Viewer,
        mut spare_bits: usize,
        picks: &mut Vec<Pick>,
        mut encode: impl FnMut(&Known) -> Span,
    ) -> bool {
        let most = spare_bits / LEAST_ENTERING_BITS + 1;
        if most < self.strangers.len() {
            self.strangers.select_nth_unstable(most);
            self.strangers.truncate(most);
        }
        self.strangers.sort_unstable();
        for (count, &key) in self.strangers.iter().enumerate() {
            let known = &viewer.known[key as u32 as usize];
            let pick = Pick { bits: encode(known), ..Pick::new(key as u32, known) };
            let bits = (pick.bits.count + code_bits(16)) as usize;
            if bits > spare_bits && count > 0 {
                break;
            }
            spare_bits = spare_bits.saturating_sub(bits);
            picks.push(pick);
        }
        if !self.strangers.is_empty() {
            picks.sort_by_key(|pick| pick.slot);
        }
        !self.strangers.is_empty()
    }

    /// Drops the least urgent of the encoded picks, which take `needed` bits, until the rest fit in `room_bits`.
    /// They are then overdue, and more urgent.
    pub fn fit(
        &mut self,
        viewer: &Viewer,
        table: &Table,
        eye: DVec3,
        (mut needed, room_bits): (usize, usize),
        picks: &mut Vec<Pick>,
    ) {
        self.by_urgency.clear();
        for (place, pick) in picks.iter().enumerate() {
            let known = &viewer.known[pick.index as usize];
            let squared = appraise(table, eye, known).0;
            let level = viewer.plan.level_at(squared);
            // In sixteenths of a period. The nearest count as very late.
            let lateness = match known.sent {
                0 => 17 + (table.frame - known.since).min(1 << 16) / 4,
                sent => ((table.beat - sent).min(1 << 16) * 16) >> level,
            };
            let urgency = (lateness + if level == 0 { 48 } else { 0 }).min(1 << 20) << 11
                | (!squared.to_bits() >> 20 & 0x7ff);
            self.by_urgency.push(u64::from(urgency) << 32 | place as u64);
        }
        // Mostly there is little too much, and only the few least urgent need sorting.
        let (mut dropped, mut sorted) = (0, 0);
        while needed > room_bits {
            if dropped == sorted {
                let rest = &mut self.by_urgency[sorted..];
                let batch = (16 + 3 * sorted).min(rest.len());
                rest.select_nth_unstable(batch - 1).0.sort_unstable();
                sorted += batch;
            }
            let pick = &mut picks[self.by_urgency[dropped] as u32 as usize];
            (pick.is_dropped, dropped) = (true, dropped + 1);
            // What its gap saves depends on its neighbours, so it is estimated, then checked.
            needed = needed.saturating_sub((pick.bits.count + code_bits(0)) as usize);
            if needed <= room_bits || dropped == picks.len() {
                needed = bits_of(picks.iter().filter(|pick| !pick.is_dropped));
            }
        }
        picks.retain(|pick| !pick.is_dropped);
    }
}

/// The length of some entries, with the gaps between their slots.
pub(super) fn bits_of<'a>(picks: impl Iterator<Item = &'a Pick>) -> usize {
    let mut next_slot = 0;
    picks
        .map(|pick| {
            (code_bits(pick.slot - std::mem::replace(&mut next_slot, pick.slot + 1)) + pick.bits.count)
                as usize
        })
        .sum()
}
