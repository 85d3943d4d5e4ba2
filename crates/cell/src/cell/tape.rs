//! All that is done to a cell from outside, so that it can be done again.

use bytes::Bytes;
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::node::{Node, Peer};
use cellmesh_wire::{EntityId, Tag, Time, news};
use serde::{Deserialize, Serialize};

use super::{Cell, Logic};
use crate::turn::Job;

/// One call of a cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    /// [`Node::handle_frame`].
    Frame(Time, Peer, Bytes),
    /// [`Node::handle_link_lost`].
    LinkLost(Time, Peer),
    /// [`Node::handle_timeout`].
    Timeout(Time),
    /// [`Cell::begin_tick`].
    Begin(Time),
    /// [`Cell::note_loaded`].
    Loaded(Chunk),
    /// [`Cell::finish_job`].
    Job(EntityId, Option<(Tag, Bytes)>),
    /// [`Cell::end_tick`].
    End(Time),
}

impl Cell {
    /// Makes the cell keep its calls. Call it before any other.
    pub fn keep_tape(&mut self) {
        self.tape = Some(Vec::new());
    }

    /// The calls since this was last asked.
    pub fn take_tape(&mut self) -> Vec<Call> {
        self.tape.as_mut().map(std::mem::take).unwrap_or_default()
    }

    pub(super) fn note_call(&mut self, call: impl FnOnce() -> Call) {
        self.tape.iter_mut().zip([call]).for_each(|(tape, call)| tape.push(call()));
    }

    /// Makes a call again. `logic` must start no slow work and load no chunks, as the tape says when those ended.
    pub fn replay(&mut self, call: Call, logic: &mut dyn Logic) {
        match call {
            Call::Frame(now, from, frame) => self.handle_frame(now, from, &frame),
            Call::LinkLost(now, peer) => self.handle_link_lost(now, peer),
            Call::Timeout(now) => self.handle_timeout(now),
            Call::Begin(now) => self.begin_tick(now).into_iter().for_each(|_| logic.run_tick(self)),
            Call::Loaded(chunk) => self.note_loaded(chunk),
            Call::Job(id, result) => {
                let owner = self.zone.as_ref().and_then(|zone| Some(zone.jobs.get(&id)?.to));
                owner.into_iter().for_each(|owner| self.finish_job(Job { id, owner }, result.clone()));
            }
            Call::End(now) => self.end_tick(now),
        }
        while self.poll_action().is_some() {}
    }

    /// A hash of the position and the fields of all its entities.
    pub fn digest(&self) -> u64 {
        self.entities().map(|it| news::digest(it.id, it.kind, it.at, &it.record)).fold(0, u64::wrapping_add)
    }
}
