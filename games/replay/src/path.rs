//! Where a track is between its rows.

use cellmesh::{DVec3, Quat};

use crate::ROUNDING_S;
use crate::trace::Row;

/// A mover goes straight from row to row. Before a step that is too fast it waits, and lands on the next row.
pub(crate) fn pose_at(rows: &[Row], time: f64, max_speed: f64) -> (DVec3, Quat) {
    let reached = rows.partition_point(|row| row.time <= time + ROUNDING_S);
    let from = rows[reached.saturating_sub(1)];
    let rotation = from.rotation.unwrap_or(Quat::IDENTITY);
    let is_walked =
        |to: &&Row| time > from.time && from.at.distance(to.at) <= max_speed * (to.time - from.time);
    let Some(to) = rows.get(reached).filter(is_walked) else { return (from.at, rotation) };
    let share = (time - from.time) / (to.time - from.time);
    let turned = to.rotation.filter(|&to| to != rotation).map(|to| rotation.slerp(to, share as f32));
    (from.at + (to.at - from.at) * share, turned.unwrap_or(rotation))
}
