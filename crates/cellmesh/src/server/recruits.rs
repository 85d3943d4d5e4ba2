//! Cells for other zones, which run on threads of a process that has a cell of the first.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use cellmesh_wire::zones::{Standing, ZoneId};

use super::Cell;
use super::driver::{NodeOptions, Stop, spawn};
use crate::{Error, Game};

/// The most in one process.
const MAX_RECRUITS: usize = 1024;

/// All the recruits of one process.
#[derive(Clone)]
pub(crate) struct Recruits {
    game: Game,
    options: NodeOptions,
    /// Set when they are to hand over all that they have.
    notice: Stop,
    threads: Arc<Mutex<Vec<JoinHandle<()>>>>,
}

impl Recruits {
    /// They join as a node with these options does, on free ports, and end when its stop is set.
    pub fn new(game: &Game, options: &NodeOptions) -> Self {
        let mut options = NodeOptions { admin: None, ..options.clone() };
        options.mesh.set_port(0);
        options
            .mesh_advertise
            .iter_mut()
            .for_each(|it| it.truncate(it.trim_end_matches(char::is_numeric).len()));
        Self { game: game.clone(), options, notice: Stop::default(), threads: Arc::default() }
    }

    /// Joins a cell of the first zone that starts these when the master asks.
    pub fn join_recruiter(&self, options: &NodeOptions) -> Result<Cell, Error> {
        let mut cell = Cell::join(&self.game.for_cell(&ZoneId::default(), Standing::Recruiter)?, options)?;
        cell.recruits = Some(self.clone());
        Ok(cell)
    }

    pub(super) fn start(&self, zone: ZoneId) {
        let (mut threads, recruits) =
            (self.threads.lock().unwrap_or_else(PoisonError::into_inner), self.clone());
        threads.retain(|thread| !thread.is_finished());
        let report =
            |zone: &ZoneId, error: Error| tracing::error!("cannot run a cell for zone {zone}: {error}");
        if threads.len() >= MAX_RECRUITS {
            return report(&zone, Error::new(format!("this process has {MAX_RECRUITS} such cells")));
        }
        let named = zone.clone();
        let thread = spawn("cell", move || match recruits.run(&zone) {
            Err(error) if !recruits.options.stop.is_set() => report(&zone, error),
            _ => {}
        });
        threads.extend(thread.map_err(|error| report(&named, error)).ok());
    }

    fn run(&self, zone: &ZoneId) -> Result<(), Error> {
        let mut cell = Cell::join(&self.game.for_cell(zone, Standing::Recruit)?, &self.options)?;
        cell.run_until(|_| self.options.stop.is_set() || self.notice.is_set())?;
        cell.hand_over(&self.options.stop);
        Ok(())
    }

    /// Has them hand over to cells in other processes, and waits for that for at most `patience`.
    pub fn see_out(&self, patience: Duration) {
        self.notice.set();
        let (began, threads) =
            (Instant::now(), || self.threads.lock().unwrap_or_else(PoisonError::into_inner));
        while began.elapsed() < patience && !threads().iter().all(JoinHandle::is_finished) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Stops them, and waits until they have.
    pub fn stop(&self) {
        self.options.stop.set();
        let threads = std::mem::take(&mut *self.threads.lock().unwrap_or_else(PoisonError::into_inner));
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}
