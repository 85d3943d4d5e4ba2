//! What the store's thread does.

use std::time::UNIX_EPOCH;

use cellmesh_master::{Cut, Lineage, StoreRequest};
use cellmesh_store::{CheckpointId, Store, Summary};
use cellmesh_wire::checkpoint::Checkpoint;
use serde_json::{Value, json};

use super::keeper::Reply;

pub(super) enum Job {
    Master(StoreRequest),
    List(Reply),
    Restore(Option<u64>, Reply),
}

pub(super) enum Done {
    Loaded(Result<Option<Box<Checkpoint>>, String>),
    Saved(u64, Result<Summary, String>),
    Listed,
    Rejected(String),
    Restored(Result<Summary, String>, Reply),
}

pub(super) fn describe(Summary { id, tick, saved_at, entities }: Summary) -> Value {
    let saved_at = saved_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    json!({ "id": id.0, "tick": tick.0, "saved_at": saved_at, "entities": entities })
}

pub(super) struct Clerk {
    pub store: Box<dyn Store>,
    /// From a restore until the next world is founded. A save of the last would take the restored one's place.
    is_going_back: bool,
    /// The checkpoint that was the newest before a restore, until the restored world has been saved.
    displaced: Option<CheckpointId>,
    pub lineage: Option<Lineage>,
}

impl Clerk {
    pub fn new(store: Box<dyn Store>) -> Self {
        Self { store, is_going_back: false, displaced: None, lineage: None }
    }

    pub fn read_lineage(&mut self) -> Result<(), String> {
        self.lineage =
            load_newest(&mut *self.store)?.map(|Checkpoint { schema, seed, incarnation, .. }| {
                // A restore ends whatever runs.
                Lineage {
                    game: schema.name,
                    seed,
                    incarnation: if self.is_going_back { u32::MAX } else { incarnation },
                }
            });
        Ok(())
    }

    fn newest(&mut self) -> Result<Summary, String> {
        let list = self.store.list().map_err(|error| error.to_string())?;
        list.first().copied().ok_or("there is no checkpoint yet".into())
    }

    fn load(&mut self) -> Result<Option<Box<Checkpoint>>, String> {
        self.is_going_back = false;
        let Some(checkpoint) = load_newest(&mut *self.store)? else { return Ok(None) };
        let incarnation = self.store.next_incarnation().map_err(|error| error.to_string())?;
        Ok(Some(Checkpoint { incarnation, ..checkpoint }.into()))
    }

    fn save(&mut self, cut: Cut) -> Result<Summary, String> {
        if self.is_going_back {
            return Err("the world is going back to an earlier one".into());
        }
        self.store.save(&cut.into_checkpoint()?).map_err(|error| error.to_string())?;
        self.displaced = None;
        self.newest()
    }

    pub fn restore(&mut self, id: Option<u64>) -> Result<Summary, String> {
        let newest = self.newest()?.id;
        self.store.restore(id.map_or(newest, CheckpointId)).map_err(|error| error.to_string())?;
        (self.is_going_back, self.displaced) = (true, self.displaced.or(Some(newest)));
        self.newest()
    }

    pub fn work(&mut self, job: Job) -> Done {
        match job {
            Job::Master(StoreRequest::Load) => Done::Loaded(self.load()),
            Job::Master(StoreRequest::Save(cut)) => Done::Saved(cut.number(), self.save(*cut)),
            Job::Master(StoreRequest::Reject(reason)) => {
                let undone = self.displaced.take().map(|id| self.store.restore(id));
                undone.and_then(Result::err).into_iter().for_each(|error| tracing::error!("{error}"));
                Done::Rejected(reason)
            }
            Job::Restore(id, reply) => Done::Restored(self.restore(id), reply),
            Job::List(reply) => {
                let list = self.store.list().map_err(|error| error.to_string());
                reply(
                    list.map(|list| json!({ "checkpoints": Vec::from_iter(list.into_iter().map(describe)) })),
                );
                Done::Listed
            }
        }
    }
}

fn load_newest(store: &mut dyn Store) -> Result<Option<Checkpoint>, String> {
    store.load_newest().map(|newest| Some(newest?.1)).map_err(|error| {
        let older: Vec<_> = store.list().iter().flatten().skip(1).map(|each| each.id.to_string()).collect();
        match older.is_empty() {
            true => error.to_string(),
            false => format!("{error}. --from-checkpoint takes an older one: {}", older.join(", ")),
        }
    })
}
