//! The test harness: a game on any number of cells, in virtual time, with the contract checked at every tick.
//!
//! It runs the same state machines as a real mesh. A run depends only on its game, its seed and its calls.

pub(crate) mod cooperative;
mod costs;
mod faults;
mod steps;
mod zones;

use std::borrow::{Borrow, BorrowMut};
use std::rc::Rc;
use std::time::Duration;

use cellmesh_master::Scaling;
use cellmesh_sim::{Checker, Conditions, Link, Sim, Speeds};
use cellmesh_wire::node::Peer;
use cellmesh_wire::play::Visit;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::zones::{Standing, ZoneId};

pub use self::steps::record_steps;
use crate::__private::from_record;
use crate::client::Session;
use crate::game::{Runner, Timing, bot_name};
use crate::server::{Status, check_node_counts, check_scaling};
use crate::{Bot, CellId, Entity, EntityId, Error, Game, Position, Tick};

/// Longer than any fault holds a world up.
const STANDSTILL_S: f64 = 600.0;

/// Short, so that faults often strike during one.
const FAULTY_CHECKPOINT_PERIOD: Duration = Duration::from_secs(3);
/// Under faults, the master of every fifth seed waits this long for a silent cell.
const LONG_FAILOVER: Duration = Duration::from_secs(3);

/// How a [`Simulation`] is set up.
#[must_use]
pub struct SimulationBuilder {
    game: Game,
    cells: usize,
    gateways: usize,
    bots: usize,
    seed: u64,
    conditions: Conditions,
    load_ticks: u32,
    contains_panics: bool,
    has_faults: bool,
}

impl SimulationBuilder {
    /// The number of cells; 1 by default.
    pub fn cells(self, cells: usize) -> Self {
        Self { cells, ..self }
    }

    /// Has cells added, up to this many, while the load is high, and drained when it has been low for a minute. There is
    /// no load until [`Simulation::set_machine_speeds`] makes work take time.
    pub fn max_cells(mut self, most: usize) -> Self {
        self.conditions.scaling = Some(Scaling::between(1, most));
        self
    }

    /// The number of gateways; 1 by default.
    pub fn gateways(self, gateways: usize) -> Self {
        Self { gateways, ..self }
    }

    /// The number of the game's bots, which are in the world from tick 0; none by default.
    pub fn bots(self, bots: usize) -> Self {
        Self { bots, ..self }
    }

    /// The seed of the world, the bots and the network; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Each way between clients and gateways: the delay, the most jitter, and the share of datagrams lost.
    /// By default 20 ms, and none.
    pub fn client_links(mut self, delay: Duration, jitter: Duration, loss: f64) -> Self {
        self.conditions.clients = Link { delay, jitter, loss };
        self
    }

    /// Each way between cells and gateways: the delay and the most jitter. By default 0.1 ms and 0.65 ms. Beyond a
    /// twelfth of a tick together, inputs can fall in other ticks on other numbers of cells.
    pub fn node_links(mut self, delay: Duration, jitter: Duration) -> Self {
        self.conditions.nodes = Link { delay, jitter, loss: 0.0 };
        self
    }

    /// The ticks that a cell takes to load one of [`Game::chunks`]; 0 by default.
    pub fn chunk_load_ticks(self, load_ticks: u32) -> Self {
        Self { load_ticks, ..self }
    }

    /// Whether a panic in the game's code is dealt with as in a real mesh. By default it reaches the caller, and so
    /// fails a test.
    pub fn contain_panics(self, contains_panics: bool) -> Self {
        Self { contains_panics, ..self }
    }

    /// Whether faults of every sort come at random from tick 0 until [`Simulation::heal`], at rates that the seed draws.
    /// The world then has a store, and may go back to a checkpoint. Bots that lose their place join again.
    pub fn faults(mut self, has_faults: bool) -> Self {
        self.conditions.checkpoint_period = has_faults.then_some(FAULTY_CHECKPOINT_PERIOD);
        Self { has_faults, ..self }
    }

    /// Founds the world, and runs it to tick 0.
    pub fn start(self) -> Result<Simulation, Error> {
        check_node_counts(self.cells, self.gateways)?;
        if self.cells == 0 || self.bots > self.gateways * cellmesh_gateway::MAX_CLIENTS {
            let most = cellmesh_gateway::MAX_CLIENTS;
            return Err(Error::new(format!(
                "a simulation needs a cell, and a gateway for each {most} players"
            )));
        }
        let (schema, timing) = (self.game.schema()?, Timing::Virtual { load_ticks: self.load_ticks.into() });
        let running = (timing, self.contains_panics);
        let cells = (self.cells, runners(&self.game, &schema, running));
        let failover_after = (self.has_faults && self.seed % 5 == 4).then_some(LONG_FAILOVER);
        let scaling = self.conditions.scaling.map(|scaling| Scaling { least: self.cells, ..scaling });
        check_scaling(scaling, true)?;
        let conditions = Conditions { failover_after, scaling, ..self.conditions };
        let sim = Sim::new(&schema, cells, self.gateways, self.seed, conditions);
        let mut simulation = Simulation {
            sim,
            game: self.game.clone(),
            schema,
            running,
            has_faults: self.has_faults,
            bots: Vec::new(),
        };
        for index in 0..self.bots {
            let player = simulation.join(&bot_name(index));
            simulation.bots.push((player, self.game.make_bot(self.seed, index)));
        }
        if conditions.stopwatch.is_none() {
            simulation.run_until(Tick::ZERO);
        }
        if self.has_faults {
            simulation.sim.start_faults(None);
        }
        Ok(simulation)
    }
}

fn runners(game: &Game, schema: &Schema, (timing, contains_panics): (Timing, bool)) -> cellmesh_sim::Game {
    let recruiter = game.for_cell(&ZoneId::default(), Standing::Recruiter);
    let (game, schema) = (recruiter.unwrap_or_else(|_| game.clone()), schema.clone());
    Rc::new(move || {
        let mut runner = Runner::new(&game, &schema, timing);
        runner.panics.are_contained = contains_panics;
        Box::new(runner)
    })
}

/// A client in a simulation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Player(usize);

struct Seat(Session);

impl Borrow<cellmesh_client::Client> for Seat {
    fn borrow(&self) -> &cellmesh_client::Client {
        &self.0.machine
    }
}

impl BorrowMut<cellmesh_client::Client> for Seat {
    fn borrow_mut(&mut self) -> &mut cellmesh_client::Client {
        &mut self.0.machine
    }
}

/// A whole mesh in one thread.
pub struct Simulation {
    sim: Sim<Seat>,
    game: Game,
    schema: Schema,
    /// How cells run the game's code, and whether they contain its panics.
    running: (Timing, bool),
    has_faults: bool,
    bots: Vec<(Player, Option<Box<dyn Bot>>)>,
}

impl Simulation {
    /// Begins to set one up.
    pub fn builder(game: &Game) -> SimulationBuilder {
        SimulationBuilder {
            game: game.clone(),
            cells: 1,
            gateways: 1,
            bots: 0,
            seed: 0,
            conditions: Conditions::default(),
            load_ticks: 0,
            contains_panics: false,
            has_faults: false,
        }
    }

    /// Lets the time of one tick at full speed pass. While the zone is slowed, some steps hold no tick.
    pub fn step(&mut self) {
        self.step_observed(|_| {});
    }

    /// Calls `observe` after each tick that is checked.
    pub(crate) fn step_observed(&mut self, mut observe: impl FnMut(&Checker)) {
        if self.has_faults {
            self.bring_back_bots();
        }
        let now = self.sim.now();
        for (player, bot) in &mut self.bots {
            let (Seat(session), closed) = self.sim.client(player.0);
            session.now = now;
            if let Some(bot) = bot.as_mut().filter(|_| closed.is_none() && session.machine.is_in_world()) {
                bot.act(session);
            }
            while session.machine.poll_event().is_some() {}
        }
        self.sim.step();
        while self.sim.check_next() {
            observe(self.sim.checker());
        }
    }

    fn run_until(&mut self, tick: Tick) {
        let (patience, mut idle) = (self.schema.rules.ticks_in(STANDSTILL_S), 0);
        while self.tick() < tick {
            let before = self.tick();
            self.step();
            idle = if self.tick() == before { idle + 1 } else { 0 };
            assert!(idle <= patience, "the world has stood still for {STANDSTILL_S} s: does any cell run?");
        }
    }

    /// Runs the world for so many seconds of game time.
    ///
    /// # Panics
    /// If it stands still for ten minutes, as it does once its last cell is killed.
    pub fn run_seconds(&mut self, seconds: f64) {
        self.run_until(Tick(self.tick().0 + self.schema.rules.ticks_in(seconds)));
    }

    /// The last tick that every cell has run. The world is read as of its end.
    pub fn tick(&self) -> Tick {
        Tick(self.sim.checker().tick())
    }

    /// Every entity of a kind, with all its fields, in order of id.
    pub fn entities<T: Entity>(&self) -> Vec<(EntityId, T)> {
        self.sim
            .checker()
            .rows()
            .into_iter()
            .filter_map(|row| Some((EntityId(row.id), self.get(EntityId(row.id))?)))
            .collect()
    }

    /// One entity, if it is alive and of that kind.
    pub fn get<T: Entity>(&self, id: EntityId) -> Option<T> {
        let row =
            self.sim.checker().row(id.0).filter(|row| Some(row.kind) == self.schema.kind_index(T::TAG))?;
        Some(from_record(row.at, &row.record))
    }

    /// The cell that owns an entity.
    pub fn owner(&self, id: EntityId) -> Option<CellId> {
        self.sim.checker().row(id.0).map(|row| CellId(row.cell))
    }

    /// A hash of every field of every entity of the first zone, in every tick so far. It is the same on any number of cells,
    /// as long as those who come from other zones do so in the same ticks. Compare it between runs, and do not store it: it may differ in another release.
    pub fn world_hash(&self) -> u64 {
        self.sim.checker().world_hash()
    }

    /// The mesh's figures.
    pub fn status(&mut self) -> Status {
        let (mut status, checker) = (self.sim.status(), self.sim.checker());
        (status.counters, status.entities) = (checker.counters(), checker.rows().len() as u64);
        Status(status)
    }

    /// The most bytes that any one client has been sent in any one second, with an allowance for headers.
    pub fn down_bytes_per_s_max(&self) -> u64 {
        self.sim.down_bytes_per_s_max()
    }

    /// Why ticks have been stale, in words for people.
    pub fn stale_causes(&self) -> Vec<String> {
        self.sim.checker().stale_causes().into_iter().map(String::from).collect()
    }

    /// The first breaches of the contract, in words for people. A sound mesh has none, whatever the game does.
    pub fn violations(&self) -> Vec<String> {
        self.sim.violations().1
    }

    /// How many violations there have been.
    pub(crate) fn violation_count(&self) -> u64 {
        self.sim.violations().0
    }

    pub(crate) fn checker(&self) -> &Checker {
        self.sim.checker()
    }

    pub(crate) fn bots_received_bytes(&self) -> u64 {
        self.bots.iter().map(|bot| self.received_bytes(bot.0)).sum()
    }

    pub(crate) fn bot_session(&mut self, index: usize) -> &mut Session {
        self.session(self.bots[index].0)
    }

    fn visit(&mut self, visit: &Visit, token: Option<&str>) -> Player {
        Player(self.sim.add_client(Seat(Session::new(visit, token))))
    }

    /// Connects a player whom the test drives, through [`Self::session`].
    pub fn join(&mut self, name: &str) -> Player {
        self.visit(&Visit::Play(name.into()), None)
    }

    /// Likewise, with a token for a player's id.
    pub fn join_as(&mut self, id: &str, name: &str) -> Player {
        self.visit(&Visit::Play(name.into()), Some(&self.sim.token(id)))
    }

    /// Connects a spectator.
    pub fn watch(&mut self, at: impl Position) -> Player {
        self.visit(&Visit::Watch(at.to_space()), None)
    }

    /// What a client sees, and its means to act. What it sends leaves at the next step.
    pub fn session(&mut self, player: Player) -> &mut Session {
        let now = self.sim.now();
        let Seat(session) = self.sim.client(player.0).0;
        session.now = now;
        session
    }

    /// Why a client's visit has ended, if it has.
    pub fn disconnection(&mut self, player: Player) -> Option<String> {
        self.sim.client(player.0).1.map(str::to_owned)
    }

    /// Disconnects a client.
    pub fn leave(&mut self, player: Player) {
        self.sim.disconnect(player.0);
    }

    /// Breaks a client's connection without a word, and keeps it from making another for a while. It then resumes by
    /// itself, if the grace allows.
    pub fn drop_link(&mut self, player: Player, span: Duration) {
        self.sim.drop_link(player.0, span);
    }

    /// Stops a client's gateway for good, as a crash would.
    pub fn kill_gateway_of(&mut self, player: Player) {
        self.sim.gateway_of(player.0).into_iter().for_each(|id| self.sim.kill(Peer::Gateway(id)));
    }

    /// Ends the visits of the player with this id or name, as an operator would.
    pub fn kick(&mut self, who: &str, reason: &str) -> Result<(), Error> {
        self.sim.operate(|master, now| master.kick(now, who, reason)).map_err(Error::new)
    }

    /// Changes one client's delay, jitter and loss, which are as in [`SimulationBuilder::client_links`].
    pub fn set_link(&mut self, player: Player, delay: Duration, jitter: Duration, loss: f64) {
        self.sim.line(player.0).link = Some(Link { delay, jitter, loss });
    }

    /// Sets or removes a bottleneck towards one client, in bytes a second with headers. Datagrams that would queue at
    /// it for more than 300 ms are dropped.
    pub fn set_bandwidth(&mut self, player: Player, bytes_per_s: Option<u32>) {
        self.sim.line(player.0).down_bytes_per_s = bytes_per_s;
    }

    /// Has a client neither read nor send for a while. Its updates are lost, and its messages wait.
    pub fn stall(&mut self, player: Player, span: Duration) {
        self.sim.stall(player.0, span);
    }

    /// The bytes that have reached a client, with an allowance for headers.
    pub fn received_bytes(&self, player: Player) -> u64 {
        self.sim.received_bytes(player.0)
    }

    /// Changes how fast the cells' and the gateways' machines are. At 1 a cell's tick takes the sum of its turns'
    /// simulated costs, and a gateway 15 µs for each client that it serves and 20 ns a byte. At 0.5 work takes twice
    /// that, and at infinity, the default, no time.
    pub fn set_machine_speeds(&mut self, cells: f64, gateways: f64) {
        self.sim.conditions.speeds = Speeds { cells, gateways };
    }

    /// Starts one more cell, with this game or another build of it. Fails if the master refuses it.
    pub fn add_cell(&mut self, game: &Game) -> Result<CellId, Error> {
        let (schema, refused) = (game.schema()?, self.sim.refusals().len());
        self.sim.add_cell(schema.clone(), runners(game, &schema, self.running));
        self.step();
        match (self.sim.refusals().get(refused).cloned(), self.status().cells().last()) {
            (None, Some(newest)) => Ok(newest.id()),
            (reason, _) => Err(Error::new(reason.unwrap_or_else(|| "the cell did not join".into()))),
        }
    }

    /// Starts one more gateway.
    pub fn add_gateway(&mut self) {
        self.sim.add_gateway();
    }

    /// Begins to empty a cell, which stops a second or two later.
    pub fn drain(&mut self, cell: CellId) -> Result<(), Error> {
        self.sim.drain(cell.0).map_err(Error::new)
    }

    /// Stalls a cell for a while, which makes ticks stale. After half a second its backup takes over, and it
    /// comes back empty as a new cell.
    pub fn pause(&mut self, cell: CellId, span: Duration) {
        self.sim.pause(Peer::Cell(cell.0), span);
    }
}
