//! One cell on real sockets, driven by whoever owns the main loop.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use cellmesh_cell::Logic;
use cellmesh_net::links::Secret;
use cellmesh_wire::Time;
use cellmesh_wire::node::Node;
use cellmesh_wire::zones::{Standing, ZoneId};

use super::Recruits;
use super::driver::{Driver, NodeOptions, Stop, log_as};
use super::logs::CellLog;
use crate::game::{Runner, Timing, Turn};
use crate::{CellId, Error, Game, Tick};

/// How long a cell that is told to stop tries to hand its entities over.
pub(crate) const DRAIN_PATIENCE: Duration = Duration::from_secs(15);
pub(super) const ASKING_PERIOD: Duration = Duration::from_millis(250);

/// How a [`Cell`] joins a mesh.
#[must_use]
pub struct CellBuilder {
    game: Game,
    pub(super) options: NodeOptions,
    zone: String,
}

impl CellBuilder {
    /// Where it listens for other nodes; by default a free port on 127.0.0.1.
    pub fn mesh(mut self, address: SocketAddr) -> Self {
        self.options.mesh = address;
        self
    }

    /// Where other nodes reach it, if that differs.
    pub fn mesh_advertise(mut self, address: &str) -> Self {
        self.options.mesh_advertise = Some(address.into());
        self
    }

    /// The [zone](crate::Zone) that it runs, which has no instances; by default the first. Give the builder the game that
    /// declares it.
    pub fn zone(self, name: &str) -> Self {
        Self { zone: name.into(), ..self }
    }

    /// Connects, and waits to be admitted. Fails with the master's reason if it is not.
    pub fn join(self) -> Result<Cell, Error> {
        let zone = self.zone.parse().map_err(Error::new)?;
        Cell::join(&self.game.for_cell(&zone, Standing::Alone)?, &self.options)
    }
}

/// A cell for an engine that owns its main loop. The `cell` command is this, with nothing added to each tick.
///
/// ```no_run
/// # use std::time::Duration;
/// # use cellmesh::{DVec3, Entity, Game, server::Cell};
/// #[derive(Entity)]
/// #[entity(max_speed = 50.0)]
/// struct Barrel {
///     #[field(position)] at: DVec3,
/// }
///
/// # fn main() -> Result<(), cellmesh::Error> {
/// let game = Game::new("barrels").driven_kind::<Barrel>();
/// let mut cell = Cell::builder(&game, "127.0.0.1:4702", "the mesh's secret").join()?;
/// while !cell.is_drained() {
///     let Some(mut tick) = cell.begin_tick(Duration::from_millis(5))? else { continue };
///     while let Some(mut turn) = tick.next_turn() {
///         turn.update(|barrel: &mut Barrel, world| barrel.at.z -= 9.0 * world.dt());
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Cell {
    driver: Driver,
    pub(super) cell: cellmesh_cell::Cell,
    pub(super) runner: Runner,
    id: CellId,
    has_started_afresh: bool,
    /// Where it starts cells for other zones, if it does.
    pub(super) recruits: Option<Recruits>,
    log: Option<CellLog>,
    /// The tick in progress, or the last.
    tick: Tick,
}

impl Cell {
    /// Begins to set one up, given a master's mesh address, or several with commas between, and the mesh's secret.
    pub fn builder(game: &Game, master: &str, secret: &str) -> CellBuilder {
        let options = NodeOptions::new(
            Secret::new(secret),
            master.split(',').map(str::to_owned).collect(),
            Stop::default(),
        );
        CellBuilder { game: game.clone(), options, zone: ZoneId::default().to_string() }
    }

    pub(crate) fn join(game: &Game, options: &NodeOptions) -> Result<Self, Error> {
        const PATIENCE: Duration = Duration::from_secs(10);
        let schema = game.schema()?;
        let runner = Runner::new(game, &schema, Timing::Real);
        let (mut driver, address) = Driver::join(options)?;
        let (now, started) = (driver.now(), Instant::now());
        let mut cell = cellmesh_cell::Cell::new(now, schema, runner.equipment(), address);
        let mut log = options.logs.clone().map(|logs| CellLog::new(logs, now, &mut cell)).transpose()?;
        while started.elapsed() < PATIENCE {
            driver.exchange(&mut cell, Duration::MAX)?;
            cell.handle_timeout(driver.now());
            driver.attend(cell.member(), Default::default)?;
            if let Some(reason) = cell.member().dismissal().filter(|_| is_recruit(&cell)) {
                return Err(Error::new(reason));
            } else if let Some(address) = driver.start_afresh_if_dismissed(cell.member()) {
                let now = driver.now();
                cell = cellmesh_cell::Cell::new(now, cell.schema().clone(), runner.equipment(), address);
                log.iter_mut().for_each(|log| log.start_afresh(now, &mut cell));
            }
            if let Some(id) = cell.id().map(CellId) {
                return Ok(Self {
                    driver,
                    cell,
                    runner,
                    id,
                    has_started_afresh: false,
                    recruits: None,
                    log,
                    tick: Tick::ZERO,
                });
            }
        }
        Err(Error::new(format!("the master did not admit this cell within {} s", PATIENCE.as_secs())))
    }

    /// The number that the master last gave it.
    pub fn id(&self) -> CellId {
        self.id
    }

    /// Talks to the other nodes until the next tick may begin, or `patience` has passed. Call it without long
    /// pauses: a cell that is late makes its neighbours' ticks stale.
    pub fn begin_tick(&mut self, patience: Duration) -> Result<Option<CellTick<'_>>, Error> {
        let Some(tick) = self.await_tick(patience)? else { return Ok(None) };
        self.runner.open_tick(&mut self.cell);
        Ok(Some(CellTick { cell: self, tick }))
    }

    pub(super) fn await_tick(&mut self, patience: Duration) -> Result<Option<Tick>, Error> {
        let started = Instant::now();
        loop {
            self.driver.exchange(&mut self.cell, patience.saturating_sub(started.elapsed()))?;
            let now = self.driver.now();
            self.cell.handle_timeout(now);
            // Another cell may be waiting to hear that this one holds its tick.
            self.driver.send(&mut self.cell);
            self.follow_membership(now);
            while let Some((zone, recruits)) = self.cell.poll_recruit().zip(self.recruits.as_ref()) {
                recruits.start(zone);
            }
            self.driver.attend(self.cell.member(), || serde_json::json!(self.cell.report()))?;
            if let Some(reason) = self.cell.take_drain_refusal() {
                return Err(Error::new(reason));
            }
            if let Some(tick) = self.cell.begin_tick(now) {
                self.tick = Tick(tick);
                return Ok(Some(self.tick));
            }
            if started.elapsed() >= patience {
                return Ok(None);
            }
        }
    }

    pub(super) fn finish_tick(&mut self) {
        self.runner.close_tick(&mut self.cell);
        self.cell.end_tick(self.driver.now());
        self.driver.send(&mut self.cell);
        self.log.iter_mut().for_each(|log| log.note_tick(self.tick.0, &mut self.cell));
    }

    fn follow_membership(&mut self, now: Time) {
        if let Some(address) =
            (!self.is_over()).then(|| self.driver.start_afresh_if_dismissed(self.cell.member())).flatten()
        {
            let schema = self.cell.schema().clone();
            self.runner = Runner::new(&self.runner.game, &schema, Timing::Real);
            self.cell = cellmesh_cell::Cell::new(now, schema, self.runner.equipment(), address);
            self.log.iter_mut().for_each(|log| log.start_afresh(now, &mut self.cell));
            self.has_started_afresh = true;
        }
        self.id = self.cell.id().map_or(self.id, CellId);
    }

    /// Whether the mesh has gone on without this cell since the last call, as it does when one has stalled or the world
    /// goes back to a checkpoint. The cell then joins again by itself, empty and with a new [number](Self::id): drop all
    /// that you keep of its entities.
    pub fn take_restart(&mut self) -> bool {
        std::mem::take(&mut self.has_started_afresh)
    }

    /// Asks the master to move everything elsewhere. Go on ticking until [`Self::is_drained`]. If this is the only
    /// cell, one call of [`Self::begin_tick`] fails and says so, and the cell can go on.
    pub fn drain(&mut self) {
        self.cell.ask_to_drain();
    }

    /// Whether the cell has been emptied, and dropping it loses nothing.
    pub fn is_drained(&self) -> bool {
        self.cell.is_finished()
    }

    /// A recruit that the mesh has gone on without does not come back: the master asks for another if it needs one.
    fn is_over(&self) -> bool {
        self.is_drained() || is_recruit(&self.cell) && self.cell.member().dismissal().is_some()
    }

    /// Has the cell drained, unless that cannot be, takes too long, or `stop` is set.
    pub(crate) fn hand_over(&mut self, stop: &Stop) {
        let told = Instant::now();
        // One that has inherited from a cell that stopped with it must ask anew.
        while !self.is_over() && !stop.is_set() && told.elapsed() < DRAIN_PATIENCE {
            self.drain();
            let asked = Instant::now();
            let ran = self.run_until(|cell| {
                has_nowhere_to_go(cell) || stop.is_set() || asked.elapsed() > ASKING_PERIOD
            });
            // The master refuses to drain the last cell, once it has saved the world.
            if ran.is_err() || asked.elapsed() <= ASKING_PERIOD {
                break;
            }
        }
    }

    pub(crate) fn entities(&self) -> u64 {
        self.cell.report().entities
    }

    /// Ticks until the cell is drained or `ends` says so.
    ///
    /// Waking costs far more than an empty tick. So while the cell is empty, and no other cell or client needs it, it
    /// runs its ticks late and several at a time. Any frame makes it catch up at once.
    pub(crate) fn run_until(&mut self, ends: impl Fn(&cellmesh_cell::Cell) -> bool) -> Result<(), Error> {
        let (mut roster_version, mut span) = (None, None);
        while !self.is_over() && !ends(&self.cell) {
            if span.take_if(|(id, _)| *id != self.id).is_some() || span.is_none() {
                span = Some((self.id, log_as("cell", Some(self.id.number()))));
                tracing::debug!("running");
            }
            let version = self.cell.member().roster().version;
            if roster_version.replace(version) != Some(version) {
                self.driver.keep_awake();
            }
            if !self.driver.may_doze() || !self.cell.report().empty {
                self.begin_tick(Duration::from_millis(100))?;
            } else if self.begin_tick(Duration::ZERO)?.is_none()
                && self.driver.may_doze()
                && self.cell.member().roster().version == version
            {
                self.driver.send(&mut self.cell);
                let span = self.driver.doze_span(self.cell.member());
                self.driver.wait(&mut self.cell, span)?;
            }
        }
        Ok(())
    }
}

/// Where masters have a lease and none leads, another is about to.
pub(super) fn has_nowhere_to_go(cell: &cellmesh_cell::Cell) -> bool {
    let (member, roster) = (cell.member(), cell.member().roster());
    roster.world.is_none() || !member.has_master() && roster.term == 0
}

fn is_recruit(cell: &cellmesh_cell::Cell) -> bool {
    cell.charter().standing == Standing::Recruit
}

/// A tick in progress. Dropping it runs the turns that are left, and ends it.
pub struct CellTick<'a> {
    cell: &'a mut Cell,
    tick: Tick,
}

impl CellTick<'_> {
    /// Which tick it is.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The turn of the next entity that is awake. Its handlers have run, and its `think` if it has one. If one of
    /// them has despawned it, [`Turn::update`] does nothing.
    pub fn next_turn(&mut self) -> Option<Turn<'_>> {
        let Cell { cell, runner, .. } = &mut *self.cell;
        let mut turn = cell.next_turn()?;
        runner.run_turn(&mut turn);
        Some(Turn::new(turn, runner))
    }
}

impl Drop for CellTick<'_> {
    fn drop(&mut self) {
        // A half-run tick must not be published.
        if std::thread::panicking() {
            return;
        }
        while self.next_turn().is_some() {}
        self.cell.finish_tick();
    }
}
