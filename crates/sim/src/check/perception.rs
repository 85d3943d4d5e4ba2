//! Rule 1: each entity can read exactly those in its range as of the last tick, and the world-wide as of K ago.

use std::collections::VecDeque;

use cellmesh_wire::control::Row;
use cellmesh_wire::schema::Audiences;
use cellmesh_wire::{EntityId, news, record};
use glam::DVec3;
use rustc_hash::FxHashMap;

use super::Case;

#[derive(Debug, Default)]
pub(super) struct Perception {
    /// The sum of the world-wide entities' digests after each of the last K ticks.
    worldwide: VecDeque<u64>,
}

fn ghost_digest(row: &Row, scratch: &mut Vec<u8>) -> u64 {
    scratch.clear();
    record::filter(&row.record, Audiences::GHOST, scratch);
    news::digest(row.id, row.kind, row.at, scratch)
}

impl Perception {
    pub fn check(&mut self, case: &mut Case<'_>) {
        case.checker = "perception";
        let (schema, mut scratch) = (case.schema, Vec::new());
        let has_body = |row: &&Row| schema.kind(row.kind).is_some_and(|kind| kind.body.is_some());
        // A search of its own, in columns wider than any range, so that a fault in the cells' chunks shows.
        let side = schema
            .kinds
            .iter()
            .filter_map(|kind| kind.body)
            .map(|body| body.sense * 1.01)
            .fold(1e-6, f64::max);
        let column = |at: DVec3| ((at.x / side).floor() as i64, (at.y / side).floor() as i64);
        let mut columns: FxHashMap<_, Vec<(DVec3, EntityId, u64)>> = FxHashMap::default();
        for row in case.before.values().filter(has_body) {
            columns.entry(column(row.at)).or_default().push((
                row.at,
                row.id,
                ghost_digest(row, &mut scratch),
            ));
        }
        let is_full = self.worldwide.len() as i64 == schema.rules.far();
        let worldwide = is_full.then(|| self.worldwide.pop_front()).flatten().unwrap_or(0);

        for turn in case.turns.values().copied().collect::<Vec<_>>() {
            let (id, (x, y), mut in_range) = (turn.id, column(turn.centre), 0u64);
            if let Some(sense) = case.body(id).map(|body| body.sense) {
                let around =
                    (-1..=1).flat_map(|i| (-1..=1).map(move |j| (x.wrapping_add(i), y.wrapping_add(j))));
                for &(at, other, digest) in around.filter_map(|key| columns.get(&key)).flatten() {
                    let counts = (at.distance_squared(turn.centre) <= sense * sense) & (other != id);
                    in_range = in_range.wrapping_add(digest * u64::from(counts));
                }
            }
            if turn.sensed != in_range {
                case.mistiming(format_args!("entity {id} did not sense its neighbours as they stood"));
            }
            if turn.worldwide != worldwide {
                case.mistiming(format_args!(
                    "entity {id} did not read the world-wide entities as they stood"
                ));
            }
        }
        let digests =
            case.after.values().filter(|row| !has_body(row)).map(|row| ghost_digest(row, &mut scratch));
        self.worldwide.push_back(digests.fold(0, u64::wrapping_add));
    }
}
