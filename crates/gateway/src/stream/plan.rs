//! How often one client is sent the entities at each distance.
//!
//! Each distance gets a period, a power of two, so that an update about fills its room. The distances at which
//! the period doubles change slowly, so a plan serves a few frames.

use cellmesh_wire::schema::Rules;
use glam::DVec3;

/// So many of the nearest changing entities go in every frame, if half the room allows.
const NEAREST: f32 = 64.0;
/// Nothing is given a longer period than this for the sake of what is nearer, only for lack of room.
const FAR_PERIOD_S: f64 = 0.55;
/// The periods are 1, 2, 4 and so on, this many of them.
const LEVELS: usize = 13;
/// What an entity that enters takes of each update in a plan's life, where one that has changed takes 1.
const ENTERING_COST: f32 = 1.5;
/// The frames that a plan serves.
const LIFE: u32 = 4;
/// A ring is the exponent and the top bits of the squared distance: each is about 4% wider than the last.
const RING_SHIFT: u32 = 20;
const RINGS: usize = 1 << (31 - RING_SHIFT);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Plan {
    /// The squared distance within which the period is at most 2 to the power of the index.
    pub reach: [f32; LEVELS],
    eye: DVec3,
    known: usize,
    expires: u32,
}

impl Plan {
    /// Whether it still suits a client who looks from `eye` at so many entities.
    pub fn holds(&self, beat: u32, eye: DVec3, known: usize) -> bool {
        let has_stayed = self.eye.distance_squared(eye) as f32 <= self.reach[0] / 16.0;
        beat < self.expires && has_stayed && known.abs_diff(self.known) <= self.known / 16
    }

    /// The period at a squared distance, as a power of two.
    pub fn level_at(&self, squared: f32) -> u32 {
        self.reach.iter().map(|&reach| u32::from(reach < squared)).sum()
    }
}

#[derive(Debug)]
pub(super) struct Planner {
    far_period: u32,
    /// The changing entities in each ring. All zero between plans.
    counts: Box<[u32; RINGS]>,
    plans_made: u32,
}

impl Planner {
    pub fn new(rules: &Rules) -> Self {
        let far_period = 1 << ((FAR_PERIOD_S * rules.update_rate()) as u32).max(1).ilog2();
        Self { far_period, counts: Box::new([0; RINGS]), plans_made: 0 }
    }

    /// `entities` gives the squared distance of each that the client knows, whether it has changed since the
    /// client last had it, and whether it has yet to enter. `capacity` is how many fit in an update.
    pub fn plan(
        &mut self,
        beat: u32,
        eye: DVec3,
        entities: impl ExactSizeIterator<Item = ((f32, bool), bool)>,
        capacity: f32,
    ) -> Plan {
        let (known, mut changing, mut entering) = (entities.len(), 0, 0);
        for ((squared, changes), enters) in entities {
            entering += u32::from(enters);
            self.counts[(squared.to_bits() >> RING_SHIFT) as usize % RINGS] += u32::from(changes);
            changing += u32::from(changes);
        }
        let nearest = NEAREST.min(capacity / 2.0).max(1.0);
        let (near, longest) = self.share_out(changing as f32, nearest, capacity, entering as f32);

        let (mut reach, mut level, mut nearer) = ([f32::INFINITY; LEVELS], 0, 0);
        let mut next = |ring: usize, count: u32| {
            while 1 << level < longest && nearer as f32 >= nearest.max(near * (1 << level) as f32) {
                (reach[level], level) = (f32::from_bits((ring as u32) << RING_SHIFT), level + 1);
            }
            nearer += count;
        };
        for (block, counts) in self.counts.chunks_exact_mut(32).enumerate() {
            if counts.iter().fold(0, |any, count| any | count) != 0 {
                let rings = (32 * block..).zip(counts).filter(|(_, count)| **count > 0);
                rings.for_each(|(ring, count)| next(ring, std::mem::take(count)));
            }
        }
        // Lives differ, so that clients who joined together do not all plan in one frame.
        self.plans_made = self.plans_made.wrapping_add(1);
        Plan { reach, eye, known, expires: beat + LIFE - 1 + self.plans_made % 3 }
    }

    /// Counted outward, the first `near` entities have a period of 1, and it doubles each time that the count
    /// does, up to the longest. Returns `near` and the longest.
    fn share_out(&self, changing: f32, nearest: f32, capacity: f32, entering: f32) -> (f32, u32) {
        let demand = |near: f32, longest: u32| {
            let (mut demand, mut covered, mut period) = (0.0, 0.0, 1);
            while period < longest && near * (period as f32) < changing {
                demand += (near * period as f32 - covered) / period as f32;
                (covered, period) = (near * period as f32, period * 2);
            }
            demand + (changing - covered) / period as f32
        };
        // With little room the nearest come first, the far next, and those between last.
        let mut longest = self.far_period;
        while longest < 1 << (LEVELS - 1) && nearest + (changing - nearest) / longest as f32 > capacity {
            longest *= 2;
        }
        // What is between also gives way to entities that wait to enter.
        let capacity = capacity - (entering * ENTERING_COST).min(capacity / 2.0);
        let (mut low, mut high) = (0.0, changing + 1.0);
        for _ in 0..12 {
            let near = (low + high) / 2.0;
            let fits = demand(near, longest) + (nearest - near).max(0.0) * 0.75 <= capacity;
            *(if fits { &mut low } else { &mut high }) = near;
        }
        (low, longest)
    }
}
