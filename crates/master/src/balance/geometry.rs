//! Boxes, and the middle and long axis of a set of loads.

use glam::DVec3;

/// Load further from the middle than this many root-mean-square radii does not pull on a mast.
const STRAY_RADII: f64 = 3.0;
/// Enough to find the long axis wherever one is clearly longest; elsewhere any axis will do.
const AXIS_ITERATIONS: usize = 8;

/// All the load at one place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spot {
    pub at: DVec3,
    pub load: f64,
}

/// A box along the axes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub centre: DVec3,
    pub half: DVec3,
}

impl Bounds {
    /// The least box that holds `points`; the origin if there are none.
    pub fn of(mut points: impl Iterator<Item = DVec3>) -> Self {
        let first = points.next().unwrap_or_default();
        let (low, high) = points.fold((first, first), |(low, high), at| (low.min(at), high.max(at)));
        Self { centre: (low + high) / 2.0, half: (high - low) / 2.0 }
    }
}

/// Where a set of loads lies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub centre: DVec3,
    /// The root of the mean squared distance from the centre.
    pub radius: f64,
}

impl Shape {
    /// The shape of all of `spots`, if there are any.
    pub fn of<'a>(spots: impl Iterator<Item = &'a Spot>) -> Option<Self> {
        let mut spots = spots.peekable();
        // Sums of offsets keep their precision far from the origin.
        let origin = spots.peek()?.at;
        let (mut load, mut sum, mut squares) = (0.0, DVec3::ZERO, 0.0);
        for spot in spots {
            let offset = spot.at - origin;
            load += spot.load;
            sum += offset * spot.load;
            squares += offset.length_squared() * spot.load;
        }
        let mean = sum / load;
        Some(Self { centre: origin + mean, radius: (squares / load - mean.length_squared()).max(0.0).sqrt() })
    }

    /// The shape without strays, one of which could otherwise drag a mast out of its crowd.
    pub fn of_bulk<'a>(spots: impl Iterator<Item = &'a Spot> + Clone) -> Option<Self> {
        let all = Self::of(spots.clone())?;
        let reach = STRAY_RADII * all.radius;
        Self::of(spots.filter(|spot| spot.at.distance_squared(all.centre) <= reach * reach)).or(Some(all))
    }
}

/// The unit direction in which `spots` spread furthest from `centre`.
pub(super) fn long_axis(spots: &[Spot], centre: DVec3) -> DVec3 {
    let mut covariance = glam::DMat3::ZERO;
    for spot in spots {
        let offset = spot.at - centre;
        covariance +=
            glam::DMat3::from_cols(offset * offset.x, offset * offset.y, offset * offset.z) * spot.load;
    }
    let diagonal = DVec3::new(covariance.x_axis.x, covariance.y_axis.y, covariance.z_axis.z);
    let start = DVec3::AXES[diagonal.max_position()];
    (0..AXIS_ITERATIONS).fold(start, |axis, _| (covariance * axis).normalize_or(axis))
}

/// Sorts `spots` along `axis`, and counts those that make up the first `part` of the load.
pub(super) fn cut(spots: &mut [Spot], axis: DVec3, part: f64) -> usize {
    let origin = spots.first().map_or(DVec3::ZERO, |spot| spot.at);
    spots.sort_by(|a, b| (a.at - origin).dot(axis).total_cmp(&(b.at - origin).dot(axis)));
    let mut wanted = part * spots.iter().map(|spot| spot.load).sum::<f64>();
    let fits = |spot: &&Spot| {
        wanted -= spot.load;
        wanted >= -spot.load / 2.0
    };
    spots.iter().take_while(fits).count()
}

/// The middle one of `values`; zero if there are none.
pub(super) fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}
