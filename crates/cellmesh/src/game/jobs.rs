//! Slow work, off the tick.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, SyncSender, TrySendError, channel, sync_channel};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use cellmesh_cell::Job;
use cellmesh_wire::Tag;

use super::{Data, Timing};

const WORKERS: usize = 2;
/// The most jobs that wait for a worker. Another is then done in the tick, which is slow but loses nothing.
const MAX_WAITING: usize = 4096;

/// Takes a request's record, and gives the type and the record of the result.
pub(crate) type Work = dyn Fn(&[u8], &Data) -> (Tag, Vec<u8>) + Send + Sync;
type Task = (Job, Arc<Work>, Vec<u8>);
type Finished = (Job, Option<(Tag, Bytes)>);

pub(crate) struct Jobs {
    data: Data,
    timing: Timing,
    /// The workers start with the first job, and end when this is dropped.
    waiting: Option<SyncSender<Task>>,
    finished: (Sender<Finished>, Receiver<Finished>),
}

fn perform((job, work, request): Task, data: &Data) -> Finished {
    let (tag, record) = work(&request, data);
    (job, Some((tag, record.into())))
}

impl Jobs {
    pub fn new(data: Data, timing: Timing) -> Self {
        Self { data, timing, waiting: None, finished: channel() }
    }

    pub fn start(&mut self, job: Job, work: Arc<Work>, request: Vec<u8>) {
        let mut task = (job, work, request);
        if self.timing == Timing::Real {
            match self.waiting.get_or_insert_with(|| hire(&self.data, &self.finished.0)).try_send(task) {
                Ok(()) => return,
                Err(TrySendError::Full(refused) | TrySendError::Disconnected(refused)) => task = refused,
            }
        }
        let _ = self.finished.0.send(perform(task, &self.data));
    }

    pub fn take_finished(&self) -> impl Iterator<Item = Finished> {
        self.finished.1.try_iter()
    }
}

fn hire(data: &Data, finished: &Sender<Finished>) -> SyncSender<Task> {
    let (waiting, tasks) = sync_channel::<Task>(MAX_WAITING);
    let tasks = Arc::new(Mutex::new(tasks));
    for _ in 0..WORKERS {
        let (tasks, data, finished) = (tasks.clone(), data.clone(), finished.clone());
        // If no thread can be had, the queue has no reader and jobs are done in the tick.
        let _ = std::thread::Builder::new().name("job".into()).spawn(move || {
            let next = || tasks.lock().ok().and_then(|tasks| tasks.recv().ok());
            while let Some((job, work, request)) = next() {
                // A job that panics has no result, but it must still end, or its cell could never be drained.
                let result = catch_unwind(AssertUnwindSafe(|| work(&request, &data))).ok();
                let _ = finished.send((job, result.map(|(tag, record)| (tag, record.into()))));
            }
        });
    }
    waiting
}
