//! Positions as keys. A Hilbert curve through the world's bounds keeps a range of keys a compact patch of ground.

use cellmesh_wire::chunk::Region;
use cellmesh_wire::schema::Schema;
use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

pub(crate) type RingKey = u32;

const BITS: u32 = 16;
/// A game that names no bounds is taken to stay within so many of its longest ranges of the origin.
const RANGES_OUT: f64 = 256.0;
/// A region is covered with squares of which at most so many lie along it.
const MOST_ACROSS: u32 = 11;

/// The keys from one to another, both included, going round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct KeyRange {
    pub first: RingKey,
    /// How far the last is from that.
    pub span: u32,
}

impl KeyRange {
    pub const ALL: Self = Self { first: 0, span: u32::MAX };

    pub fn of(key: RingKey) -> Self {
        Self { first: key, span: 0 }
    }

    pub fn has(self, key: RingKey) -> bool {
        key.wrapping_sub(self.first) <= self.span
    }

    pub fn meets(self, other: Self) -> bool {
        self.has(other.first) || other.has(self.first)
    }

    /// Where the second copy of what belongs here is.
    pub fn opposite(self) -> Self {
        Self { first: self.first ^ 1 << 31, ..self }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Curve {
    low: DVec2,
    per_unit: f64,
}

impl Curve {
    /// What lies outside the bounds has the key of the nearest point within.
    pub fn new(schema: &Schema) -> Self {
        let senses = schema.kinds.iter().filter_map(|kind| Some(kind.body?.sense));
        let range =
            senses.chain([schema.longest_view()]).filter(|range| range.is_finite()).fold(1.0, f64::max);
        let (low, high) = schema
            .rules
            .bounds
            .unwrap_or((DVec3::splat(-range * RANGES_OUT), DVec3::splat(range * RANGES_OUT)));
        let side = (high - low).truncate().max_element().max(f64::MIN_POSITIVE.sqrt());
        Self { low: low.truncate(), per_unit: f64::from(1 << BITS) / side }
    }

    fn square_of(&self, at: DVec2) -> [u32; 2] {
        ((at - self.low) * self.per_unit).to_array().map(|part| (part as u32).min((1 << BITS) - 1))
    }

    pub fn key(&self, at: DVec3) -> RingKey {
        hilbert(self.square_of(at.truncate()))
    }

    /// Ranges that between them have the key of every point of a region.
    pub fn cover(&self, region: Region) -> Vec<KeyRange> {
        let (from, to) = (region.from.truncate(), (region.from + region.way * region.length).truncate());
        let (low, high) =
            (self.square_of(from.min(to) - region.radius), self.square_of(from.max(to) + region.radius));
        let across =
            |shift: u32| (0..2).map(|axis| (high[axis] >> shift).saturating_sub(low[axis] >> shift)).max();
        let shift = (0..BITS).find(|&shift| across(shift) < Some(MOST_ACROSS)).unwrap_or(BITS - 1);
        let (side, last) = (f64::from(1 << shift) / self.per_unit, ((1 << BITS) - 1) >> shift);
        let (way, length) = (to - from).extend(0.0).normalize_and_length();
        let flat = Region { from: from.extend(0.0), way, length, ..region };
        let is_inside = |at: DVec2| {
            (0..2).all(|axis| (0.0..f64::from(1 << BITS)).contains(&((at - self.low)[axis] * self.per_unit)))
        };
        let leaves = !is_inside(from.min(to) - region.radius) || !is_inside(from.max(to) + region.radius);
        let mut arcs = Vec::new();
        for (x, y) in (low[0] >> shift..=high[0] >> shift)
            .flat_map(|x| (low[1] >> shift..=high[1] >> shift).map(move |y| (x, y)))
        {
            let middle = self.low + (DVec2::new(x.into(), y.into()) + 0.5) * side;
            let is_edge = [x, y].iter().any(|part| [0, last].contains(part));
            if leaves && is_edge || flat.is_near(middle.extend(0.0), side * std::f64::consts::FRAC_1_SQRT_2) {
                let span = (1 << (2 * shift)) - 1;
                arcs.push(KeyRange { first: hilbert([x << shift, y << shift]) & !span, span });
            }
        }
        arcs
    }
}

pub(crate) fn disc(centre: DVec3, radius: f64) -> Region {
    Region { from: centre, way: DVec3::ZERO, length: 0.0, radius }
}

fn hilbert([mut x, mut y]: [u32; 2]) -> RingKey {
    (0..BITS).rev().fold(0, |key, bit| {
        let (right, up) = (x >> bit & 1, y >> bit & 1);
        if up == 0 {
            (x, y) = if right == 1 { (!y, !x) } else { (y, x) };
        }
        key << 2 | ((3 * right) ^ up)
    })
}

#[cfg(test)]
mod tests {
    use cellmesh_wire::hash::of_words;

    use super::*;

    #[test]
    fn the_curve_goes_from_each_square_to_one_that_touches_it() {
        let mut squares: Vec<_> = (0..32).flat_map(|x| (0..32).map(move |y| [x, y])).collect();
        squares.sort_by_key(|square| hilbert(square.map(|part| part << 11)));
        assert!(
            squares
                .windows(2)
                .all(|pair| pair[0][0].abs_diff(pair[1][0]) + pair[0][1].abs_diff(pair[1][1]) == 1)
        );
    }

    #[test]
    fn a_cover_has_the_key_of_every_point_of_its_region_within_the_bounds_or_not() {
        let curve = Curve { low: DVec2::ZERO, per_unit: 65.536 };
        for seed in 0..5000 {
            let draw = |purpose| cellmesh_wire::hash::share(of_words(&[seed, purpose]));
            let way = |purpose| DVec2::from_angle(draw(purpose) * 7.0).extend(0.0);
            let from = DVec3::new(draw(0), draw(1), 0.5) * 1600.0 - 300.0;
            let region = Region {
                from,
                way: way(2),
                length: [draw(3); 4].iter().product::<f64>() * 900.0,
                radius: [draw(4); 3].iter().product::<f64>() * 400.0,
            };
            let point = from + region.way * region.length * draw(5) + way(6) * region.radius * draw(7).sqrt();
            assert!(curve.cover(region).iter().any(|arc| arc.has(curve.key(point))), "{region:?} {point}");
        }
        let everywhere = curve.cover(disc(DVec3::ZERO, f64::INFINITY));
        assert_eq!(everywhere.iter().map(|arc| u64::from(arc.span) + 1).sum::<u64>(), 1 << 32);
    }
}
