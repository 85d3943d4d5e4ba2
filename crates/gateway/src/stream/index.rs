//! Finding the entities near a point. They are sorted into strips that hold equally many, and along each strip, so
//! a crowd in an empty world is searched as quickly as an even spread.

use glam::DVec3;

use super::table::{Brief, Slot};

/// A squared distance above a slot, so that these sort nearest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Found(u64);

impl Found {
    /// Not a number, which is the distance of what is world-wide, counts as 0.
    #[inline]
    pub fn new(squared: f32, slot: Slot) -> Self {
        Self(u64::from(squared.max(0.0).to_bits()) << 32 | u64::from(slot))
    }

    #[inline]
    pub fn squared(self) -> f32 {
        f32::from_bits((self.0 >> 32) as u32)
    }

    #[inline]
    pub fn slot(self) -> Slot {
        self.0 as Slot
    }
}

/// A whole number that sorts as a coordinate does, though near ones may tie.
#[inline]
fn ordinal(coordinate: f64) -> u32 {
    let bits = (coordinate as f32 + 0.0).to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}

#[derive(Debug, Default)]
pub(super) struct Index {
    /// The axes across the strips and along them: the two on which the entities are most spread.
    axes: (usize, usize),
    strip: usize,
    /// The least and the greatest ordinal across each strip.
    bounds: Vec<(u32, u32)>,
    /// Each entity's ordinal along its strip, above its slot.
    keys: Vec<u64>,
    places: Vec<DVec3>,
}

impl Index {
    pub fn len(&self) -> usize {
        self.keys.len()
    }

    /// Follows the entities' moves. `members` replaces those that it has.
    pub fn rebuild(&mut self, members: Option<impl Iterator<Item = Slot>>, briefs: &[Brief]) {
        if let Some(members) = members {
            self.keys.clear();
            self.keys.extend(members.map(u64::from));
        }
        let at = |key: u64| briefs[key as Slot as usize].at;
        let widen = |(low, high): (DVec3, DVec3), &key: &u64| (low.min(at(key)), high.max(at(key)));
        let (low, high) = self.keys.iter().fold((DVec3::MAX, DVec3::MIN), widen);
        let mut axes = [0, 1, 2];
        axes.sort_by(|&a, &b| (high - low)[b].total_cmp(&(high - low)[a]));
        self.axes = (axes[0].max(axes[1]), axes[0].min(axes[1]));
        let sort = |keys: &mut [u64], axis: usize| {
            keys.iter_mut()
                .for_each(|key| *key = u64::from(ordinal(at(*key)[axis])) << 32 | *key & 0xffff_ffff);
            keys.sort_unstable();
        };
        sort(&mut self.keys, self.axes.0);
        self.strip = 3 * self.keys.len().isqrt().max(16);
        self.bounds.clear();
        for strip in self.keys.chunks_mut(self.strip) {
            self.bounds.push(((strip[0] >> 32) as u32, (strip[strip.len() - 1] >> 32) as u32));
            sort(strip, self.axes.1);
        }
        self.places.clear();
        self.places.extend(self.keys.iter().map(|&key| at(key)));
    }

    /// Appends the entities within a distance of a point.
    pub fn gather(&self, centre: DVec3, radius: f64, found: &mut Vec<Found>) {
        let span = |axis: usize| (ordinal(centre[axis] - radius), ordinal(centre[axis] + radius));
        let (across, along, limit) = (span(self.axes.0), span(self.axes.1), radius * radius);
        let first = self.bounds.partition_point(|bounds| bounds.1 < across.0);
        for (strip, _) in self.bounds.iter().enumerate().skip(first).take_while(|each| each.1.0 <= across.1) {
            let keys = &self.keys[strip * self.strip..self.keys.len().min((strip + 1) * self.strip)];
            let start = keys.partition_point(|key| ((key >> 32) as u32) < along.0);
            let end = keys.partition_point(|key| (key >> 32) as u32 <= along.1).max(start);
            // Which are inside cannot be predicted, so each is written, and kept or not without a branch.
            let mut count = found.len();
            found.resize(count + end - start, Found(0));
            for (&key, place) in keys[start..end].iter().zip(&self.places[strip * self.strip + start..]) {
                let squared = place.distance_squared(centre);
                found[count] = Found(u64::from((squared as f32).to_bits()) << 32 | key & 0xffff_ffff);
                count += usize::from(squared <= limit);
            }
            found.truncate(count);
        }
    }
}
