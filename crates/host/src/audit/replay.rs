//! One cell's log, run again tick by tick, for one who wants to see what happened or to put a breakpoint there.

use cellmesh_cell::{Cell, Logic};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, Tick, decode};

use super::court::{Court, seal_of};
use crate::keys::{Hash, hash};
use crate::log::{Body, Input, Recording, Segment};

/// One tick that has been run again.
pub struct Step<'a> {
    /// Which.
    pub tick: Tick,
    /// Whose it is.
    pub owner: CellId,
    /// As it then stands.
    pub cell: &'a Cell,
    /// Whether its entities have become what they did the first time.
    pub is_alike: bool,
}

enum Subject {
    Host(Box<Court>, CellId),
    Cell(Box<Cell>, Box<dyn Logic>, Hash),
}

/// The replay of one cell.
pub struct Replay(Subject);

impl Replay {
    /// That of a host's. Others' segments are passed over.
    pub fn of_host(court: Court, host: CellId) -> Self {
        Self(Subject::Host(court.into(), host))
    }

    /// That of a cluster's cell. `logic` must start no slow work and load no chunks.
    pub fn of_cell(recording: &Recording, schema: Schema, logic: Box<dyn Logic>) -> Self {
        Self(Subject::Cell(
            Cell::new(recording.started, schema, logic.equipment(), String::new()).into(),
            logic,
            [0; 32],
        ))
    }

    /// Runs the next segment.
    pub fn play(&mut self, segment: &Segment, mut observe: impl FnMut(Step<'_>)) -> Result<(), String> {
        let damaged = || "a segment is damaged".to_owned();
        let sealed = segment.seal.read().ok_or_else(damaged)?;
        let seal = seal_of(&sealed).filter(|seal| seal.body == hash(&segment.body)).ok_or_else(damaged)?;
        match &mut self.0 {
            Subject::Host(_, host) if *host != sealed.host => Ok(()),
            &mut Subject::Host(ref mut court, owner) => {
                let mut is_alike = true;
                let played = court.replay(&sealed, &segment.body, |machine, _, entry| {
                    is_alike = machine.cell.digest() == entry.became;
                    observe(Step { tick: entry.tick, owner, cell: &machine.cell, is_alike })
                });
                played
                    .err()
                    .filter(|_| is_alike)
                    .map_or(Ok(()), |(_, tick, detail)| Err(format!("in tick {tick} {detail}")))
            }
            Subject::Cell(cell, logic, previous) => {
                if std::mem::replace(previous, hash(&segment.seal.body)) != seal.previous {
                    return Err(format!("the part before segment {} is missing", seal.number));
                }
                for entry in decode::<Body>(&segment.body, "log").map_err(|_| damaged())?.entries {
                    for input in entry.inputs {
                        if let Input::Call(call) = input {
                            cell.replay(call, &mut **logic);
                        }
                    }
                    let (owner, is_alike) = (cell.id().unwrap_or_default(), cell.digest() == entry.became);
                    observe(Step { tick: entry.tick, owner, cell, is_alike });
                }
                Ok(())
            }
        }
    }
}
