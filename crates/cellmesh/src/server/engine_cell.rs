//! A cell on real sockets, for an engine that keeps objects of its own.

use std::net::ToSocketAddrs;
use std::time::{Duration, Instant};

use super::cell::{ASKING_PERIOD, has_nowhere_to_go};
use super::{Cell, DEFAULT_MASTER, DRAIN_PATIENCE, LOCAL_SECRET};
use crate::game::{EngineTick, Stage};
use crate::{CellId, Error, Game, Tick};

/// What has come of waiting for a tick.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// It has begun.
    Begun {
        /// Which.
        tick: Tick,
        /// Its time since the start of the world, in seconds.
        time: f64,
        /// Its length.
        dt: f64,
    },
    /// It is not yet time.
    NotYet,
    /// There will be no more: the cell is drained, or was told to stop and cannot be.
    Finished,
}

/// Where a cell joins. What is not given comes from the environment, as for the `cell` command, or else suits
/// `dev --cells 0` on this machine.
#[derive(Clone, Default)]
pub struct CellOptions {
    /// The masters' mesh addresses, with commas between.
    pub master: Option<String>,
    /// The mesh's secret.
    pub secret: Option<String>,
    /// Where it listens for other nodes.
    pub mesh: Option<String>,
    /// Where they reach it.
    pub mesh_advertise: Option<String>,
}

/// A cell whose ticks are [`EngineTick`]s.
pub struct EngineCell {
    cell: Cell,
    stage: Stage,
    is_in_tick: bool,
    /// When it was told to stop, and when it last asked to be drained.
    stopping: Option<(Instant, Instant)>,
    is_finished: bool,
}

impl EngineCell {
    /// Fails if a game's declaration is unsound.
    pub fn check(game: &Game) -> Result<(), Error> {
        game.schema().map(drop)
    }

    /// Connects, and waits to be admitted.
    pub fn join(game: &Game, options: CellOptions) -> Result<Self, Error> {
        let or_variable = |given: Option<String>, name| {
            given.or_else(|| std::env::var(name).ok().filter(|value| !value.is_empty()))
        };
        let masters = or_variable(options.master, "CELLMESH_CELL_MASTER").unwrap_or(DEFAULT_MASTER.into());
        let is_local =
            || masters.to_socket_addrs().is_ok_and(|mut all| all.all(|each| each.ip().is_loopback()));
        let secret = or_variable(options.secret, "CELLMESH_SECRET")
            .or_else(|| is_local().then(|| LOCAL_SECRET.into()));
        let secret = secret.ok_or_else(|| {
            Error::new(format!("the master at {masters} needs a secret: set CELLMESH_SECRET"))
        })?;
        let mut builder = Cell::builder(&game.clone().for_engine()?, &masters, &secret);
        builder.options.mesh_advertise = or_variable(options.mesh_advertise, "CELLMESH_CELL_MESH_ADVERTISE");
        if let Some(text) = or_variable(options.mesh, "CELLMESH_CELL_MESH") {
            let unsound = |_| Error::new(format!("{text:?} is no address to listen at, as 0.0.0.0:4710 is"));
            builder = builder.mesh(text.parse().map_err(unsound)?);
        }
        let cell = builder.join()?;
        Ok(Self { cell, stage: Stage::default(), is_in_tick: false, stopping: None, is_finished: false })
    }

    /// Sends the process's logs to standard error as the commands do, unless it has set up its own.
    pub fn log_to_stderr() -> Result<(), Error> {
        crate::logging::set_up()
    }

    /// As [`Cell::id`].
    pub fn id(&self) -> CellId {
        self.cell.id()
    }

    /// Talks to the other nodes until the next tick begins, or `patience` has passed. No tick may be in progress.
    pub fn begin_tick(&mut self, patience: Duration) -> Result<Progress, Error> {
        assert!(!self.is_in_tick, "a tick is in progress");
        if let Some((told, asked)) = &mut self.stopping {
            self.is_finished |= told.elapsed() > DRAIN_PATIENCE || has_nowhere_to_go(&self.cell.cell);
            if asked.elapsed() > ASKING_PERIOD {
                *asked = Instant::now();
                self.cell.drain();
            }
        }
        self.is_finished |= self.cell.is_drained();
        if self.is_finished {
            return Ok(Progress::Finished);
        }
        let tick = self.cell.await_tick(patience);
        if self.cell.take_restart() {
            self.stage.forget_all();
        }
        match tick {
            // The master refuses to drain the last cell, once it has saved the world.
            Err(_) if self.stopping.is_some() => {
                self.is_finished = true;
                Ok(Progress::Finished)
            }
            Err(error) => Err(error),
            Ok(None) => Ok(Progress::NotYet),
            Ok(Some(tick)) => {
                self.is_in_tick = true;
                self.tick().into_iter().for_each(|mut open| open.open(tick.0));
                let rules = self.cell.cell.schema().rules;
                Ok(Progress::Begun { tick, time: rules.seconds_at(tick.0), dt: rules.dt() })
            }
        }
    }

    /// The tick in progress.
    #[inline]
    pub fn tick(&mut self) -> Option<EngineTick<'_>> {
        let Self { cell: Cell { cell, runner, .. }, stage, .. } = self;
        self.is_in_tick.then_some(EngineTick { cell, runner, stage })
    }

    /// Publishes the tick in progress. All its events must have been read.
    pub fn end_tick(&mut self) -> Result<(), Error> {
        let mut tick = self.tick().ok_or_else(|| Error::new("no tick is in progress"))?;
        if !tick.has_read_all() {
            return Err(Error::new("the tick has events that have not been read"));
        }
        tick.close();
        self.is_in_tick = false;
        self.cell.finish_tick();
        Ok(())
    }

    /// Has the cell hand over all that it owns. Go on ticking until it is [finished](Progress::Finished).
    pub fn stop(&mut self) {
        if self.stopping.is_none() {
            self.stopping = Some((Instant::now(), Instant::now()));
            self.cell.drain();
        }
    }
}
