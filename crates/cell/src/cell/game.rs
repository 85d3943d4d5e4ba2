//! What game code does in a tick outside any entity's turn: founding the world, joins, chunks and slow work.

use bytes::Bytes;
use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::control::ToMaster;
use cellmesh_wire::node::Peer;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{EntityId, Tag, Tick};

use super::{Call, Cell};
use crate::scene::Scene;
use crate::senses::Senses;
use crate::turn::Job;
use crate::zone::{Admission, Join, Newborn};

impl Cell {
    /// The schema of this cell's build of the game.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The world's seed.
    pub fn seed(&self) -> u64 {
        self.zone.as_ref().map_or(0, |zone| zone.seed)
    }

    /// Whether this is the tick in which this cell makes the world's first entities, with [`Self::plant`].
    pub fn is_founding(&self) -> bool {
        self.zone.as_ref().is_some_and(|zone| zone.founding.is_some())
    }

    /// The checkpoint from which a founder goes on, in place of making the first entities. Bring it up to this cell's
    /// schema, and give it to [`Self::restore`].
    pub fn take_checkpoint(&mut self) -> Option<Checkpoint> {
        self.checkpoint.take()
    }

    /// Founds the world with a checkpoint, or tells the master why not.
    pub fn restore(&mut self, checkpoint: Result<Checkpoint, String>) {
        match checkpoint {
            Ok(checkpoint) => {
                if let Some(zone) = &mut self.zone {
                    zone.restore(checkpoint);
                }
            }
            Err(reason) => self.member.send(Peer::Master, &ToMaster::CannotRestore(reason)),
        }
    }

    /// The next job that a dead cell had begun, with the type and the fields of its request.
    pub fn next_orphaned_job(&mut self) -> Option<(Job, Tag, Bytes)> {
        let zone = self.zone.as_mut()?;
        let request = zone.jobs.get(&zone.orphaned_jobs.pop()?)?;
        Some((Job { id: request.from, owner: request.to }, request.tag, request.record.clone()))
    }

    /// Makes one of the first entities, to exist from a tick that is not before 0.
    pub fn plant(&mut self, newborn: Newborn, birth: Tick) -> EntityId {
        self.zone.as_mut().map_or(EntityId(0), |zone| zone.plant(newborn, birth))
    }

    /// Makes one of the first world-wide entities, with an id that is known beforehand.
    pub fn plant_as(&mut self, id: EntityId, newborn: Newborn) {
        if let Some(zone) = &mut self.zone {
            zone.conceive(id, newborn, zone.tick, None);
        }
    }

    /// What can be read from nowhere in particular: the world-wide entities.
    pub fn senses(&self) -> Option<Senses<'_>> {
        self.zone.as_ref().map(|zone| Senses::new(zone, EntityId(0), None))
    }

    /// All that the cell has of the world. Call it before the first turn.
    pub fn scene(&mut self) -> Option<Scene<'_>> {
        self.zone.as_mut().map(Scene)
    }

    /// The chunks that the cell has come to need, or has ceased to, since the last call. It is handed no entity
    /// until [`Self::note_loaded`] has named all round that.
    pub fn take_chunk_events(&mut self) -> Vec<(Chunk, bool)> {
        self.zone.as_mut().map(|zone| std::mem::take(&mut zone.chunk_events)).unwrap_or_default()
    }

    /// Notes that the game has loaded what it needs for a chunk.
    pub fn note_loaded(&mut self, chunk: Chunk) {
        self.note_call(|| Call::Loaded(chunk));
        self.zone.iter_mut().for_each(|zone| _ = zone.unloaded.remove(&chunk));
    }

    /// The next player who waits for [`Self::admit`].
    pub fn next_join(&mut self) -> Option<Join> {
        self.zone.as_mut()?.joins.pop_front()
    }

    /// Answers a join.
    pub fn admit(&mut self, join: &Join, admission: Admission) {
        if let Some(zone) = &mut self.zone {
            zone.admit(join, admission);
        }
    }

    /// Sends the result of slow work to the entity that asked for it, wherever that now is.
    pub fn finish_job(&mut self, job: Job, result: Option<(Tag, Bytes)>) {
        self.note_call(|| Call::Job(job.id, result.clone()));
        self.finish_turn();
        if let Some(zone) = &mut self.zone {
            zone.finish_job(job, result);
        }
    }
}
