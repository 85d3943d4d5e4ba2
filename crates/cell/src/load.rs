//! What a cell tells the master of its load.

use cellmesh_wire::EntityId;
use cellmesh_wire::entity::Travels;
use cellmesh_wire::map::LoadPoint;

/// The most points in one report.
pub(crate) const MAX_POINTS: usize = 512;
/// What a turn costs besides the game's code: encoding, ghosting, feeding gateways.
pub(crate) const OVERHEAD_US: f32 = 2.0;

/// Folds the time that the game's code took in one turn into an entity's running mean.
pub(crate) fn charge(travels: &mut Travels, think_us: f32) {
    // A turn in which the thread was descheduled says nothing about the entity.
    let sample = think_us.min(4.0 * travels.cost_us + OVERHEAD_US);
    travels.cost_us += (sample - travels.cost_us) / 16.0;
}

/// Takes the points, and gives at most `limit` with the same total load.
/// Ids are random, so the lowest are a fair and steady sample.
pub(crate) fn sample(points: &mut Vec<(EntityId, LoadPoint)>, limit: usize) -> Vec<LoadPoint> {
    let total =
        |points: &[(EntityId, LoadPoint)]| points.iter().map(|point| f64::from(point.1.load)).sum::<f64>();
    let whole = total(points);
    if points.len() > limit {
        points.select_nth_unstable_by_key(limit, |point| point.0);
        points.truncate(limit);
    }
    let scale = (whole / total(points)) as f32;
    points.drain(..).map(|(_, point)| LoadPoint { load: point.load * scale, ..point }).collect()
}
