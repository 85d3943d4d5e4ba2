//! An order of points in which neighbours are mostly close, so that what is used together lies together.

use glam::DVec3;

/// Gives each point within the box of these its place on a Z-order curve, in 48 bits.
pub(crate) fn curve_through(points: &mut dyn Iterator<Item = DVec3>) -> impl Fn(DVec3) -> u64 + use<> {
    let (low, high) = points.fold((DVec3::MAX, DVec3::MIN), |(low, high), at| (low.min(at), high.max(at)));
    let per_unit = f64::from(u16::MAX) / (high - low).max_element();
    move |at| {
        let [x, y, z] = ((at - low) * per_unit).to_array().map(|part| u64::from(part as u16));
        (0..16)
            .fold(0, |key, bit| key | (x >> bit & 1 | (y >> bit & 1) << 1 | (z >> bit & 1) << 2) << (3 * bit))
    }
}
