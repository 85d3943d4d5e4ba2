//! The last frames of a simulated world, to hold clients' pictures against.

use std::collections::BTreeMap;

use cellmesh_wire::EntityId;
use cellmesh_wire::control::Row;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::stream::Frame;

use crate::sim::Simulation;

/// How long a frame is kept: longer than the longest delay.
const MEMORY_S: f64 = 5.0;

/// The entities that have a position, in one frame.
pub(super) type Bodies = BTreeMap<EntityId, Row>;

pub(super) struct Truth<'a> {
    schema: &'a Schema,
    frames: BTreeMap<Frame, Bodies>,
}

impl<'a> Truth<'a> {
    pub fn new(schema: &'a Schema) -> Self {
        Self { schema, frames: BTreeMap::new() }
    }

    /// Runs the simulation for a tick.
    pub fn step(&mut self, simulation: &mut Simulation) {
        let (schema, every) = (self.schema, i64::from(self.schema.rules.update_every));
        simulation.step_observed(|checker| {
            if checker.tick().is_every(every) {
                let bodies = checker
                    .rows()
                    .into_iter()
                    .filter(|row| schema.kind(row.kind).is_some_and(|kind| kind.body.is_some()));
                self.frames.insert(
                    (checker.tick().0 / every) as Frame,
                    bodies.map(|row| (row.id, row.clone())).collect(),
                );
            }
        });
        while self.frames.len() as f64 > MEMORY_S * schema.rules.update_rate() {
            self.frames.pop_first();
        }
    }

    pub fn get(&self, frame: Frame) -> Option<&Bodies> {
        self.frames.get(&frame)
    }

    /// The step of an entity's position.
    pub fn step_of(&self, row: &Row) -> f64 {
        self.schema.kind(row.kind).and_then(|kind| kind.body).map_or(1.0, |body| body.step)
    }
}
