//! Slow work, off the tick.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use bytes::Bytes;
use cellmesh_cell::Job;
use cellmesh_wire::Tag;

use super::workers::Workers;
use super::{Data, Timing};

/// Takes a request's record, and gives the type and the record of the result.
pub(crate) type Work = dyn Fn(&[u8], &Data) -> (Tag, Bytes) + Send + Sync;
type Finished = (Job, Option<(Tag, Bytes)>);

pub(crate) struct Jobs {
    data: Arc<Data>,
    timing: Timing,
    workers: Workers,
    finished: (Sender<Finished>, Receiver<Finished>),
}

impl Jobs {
    pub fn new(data: Data, timing: Timing) -> Self {
        Self { data: Arc::new(data), timing, workers: Workers::default(), finished: channel() }
    }

    pub fn start(&mut self, job: Job, work: Arc<Work>, request: Bytes) {
        let (data, finished) = (self.data.clone(), self.finished.0.clone());
        match self.timing {
            // A job that panics has no result, but it must still end, or its cell could never be drained.
            Timing::Real => self.workers.run(move || {
                _ = finished.send((job, catch_unwind(AssertUnwindSafe(|| work(&request, &data))).ok()));
            }),
            Timing::Virtual { .. } => _ = finished.send((job, Some(work(&request, &data)))),
            Timing::Replay => {}
        }
    }

    pub fn take_finished(&self) -> impl Iterator<Item = Finished> {
        self.finished.1.try_iter()
    }
}
