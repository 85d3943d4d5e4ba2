//! The mesh in one thread, as a test sets it up and disturbs it.

mod calls;
mod faults;
mod nodes;
mod run;
mod store;
mod visits;
mod zones;

use std::borrow::BorrowMut;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_cell::Logic;
use cellmesh_client::Client;
use cellmesh_master::{Master, Refusal, Status};
use cellmesh_wire::node::Peer;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, Tempo, Tick, Time, Timetable};

pub use self::faults::Fault;
use self::faults::Faults;
use self::nodes::{Computer, Machine, Role};
use self::store::Store;
use crate::check::Checker;
use crate::clients::Visitor;
use crate::line::Line;
use crate::meter::Costs;
use crate::network::{Conditions, End, Garble, Network, Payload, TO_MASTER};

/// Sees each frame between two nodes and gives what arrives in its place, for planting faults.
pub type Tamper = Box<dyn FnMut(Peer, Peer, Bytes) -> Vec<Bytes>>;

/// Makes the game's code for a cell, each time that one starts.
pub type Game = Rc<dyn Fn() -> Box<dyn Logic>>;

/// A master, gateways, cells and clients of type `C`.
pub struct Sim<C> {
    /// The network as it is from now on.
    pub conditions: Conditions,
    /// Changes frames on their way.
    pub tamper: Option<Tamper>,
    seed: u64,
    network: Network,
    nodes: Vec<Computer>,
    named: BTreeMap<Peer, usize>,
    /// The node that is the master, or last was.
    master: usize,
    /// The node at the other end of each of its links, and how many there have been.
    calls: (BTreeMap<u64, usize>, u64),
    cells_to_start: usize,
    store: Store,
    faults: Faults,
    visitors: Vec<Visitor<C>>,
    lines: Vec<Line>,
    checker: Checker,
    zones: zones::Zones,
    /// The steps, which keep to full speed when the zone is slowed, as a client's frames do.
    timetable: Timetable,
    /// Time stands half a tick after the start of this one.
    tick: Tick,
    refusals: Vec<String>,
}

impl<C: BorrowMut<Client>> Sim<C> {
    /// Starts a world, and runs it to the first of the ticks before 0. Clients added now exist at tick 0.
    pub fn new(
        schema: &Schema,
        (cells, game): (usize, Game),
        gateways: usize,
        seed: u64,
        conditions: Conditions,
    ) -> Self {
        let mut sim = Self {
            conditions,
            tamper: None,
            seed,
            network: Network::new(seed),
            nodes: Vec::new(),
            named: BTreeMap::new(),
            master: 0,
            calls: Default::default(),
            cells_to_start: cells,
            store: Store::default(),
            faults: Faults::default(),
            visitors: Vec::new(),
            lines: Vec::new(),
            checker: Checker::new(schema.clone()),
            zones: Default::default(),
            timetable: Timetable::new(Tempo::full_speed(Time(0)), schema.rules.tick_rate),
            tick: schema.rules.genesis(),
            refusals: Vec::new(),
        };
        sim.start(Role::Master);
        (0..gateways).for_each(|_| sim.start(Role::Gateway));
        (0..cells).for_each(|_| sim.add_cell(schema.clone(), game.clone()));
        sim.run_until(Time(0) + 2 * TO_MASTER.delay);
        let origin = sim.master().and_then(|(master, _)| master.origin()).unwrap_or_default();
        sim.timetable = Timetable::new(Tempo::full_speed(origin), schema.rules.tick_rate);
        sim.run_until(sim.timetable.after(sim.tick, 2));
        sim
    }

    /// Starts one more cell, which may run another build of the game.
    pub fn add_cell(&mut self, schema: Schema, game: Game) {
        self.start(Role::Cell(schema.into(), game));
    }

    /// The master and the time on its clock, unless it is down.
    fn master(&mut self) -> Option<(&mut Master, Time)> {
        let computer = &mut self.nodes[self.master];
        let Machine::Master(master) = &mut computer.machine else { return None };
        Some((master, self.network.now.shifted(computer.skew_nanos)))
    }

    /// Asks something of the master, as an operator would.
    pub fn operate<T>(
        &mut self,
        act: impl FnOnce(&mut Master, Time) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let answer = self.master().map_or(Err(Refusal::NoWorld), |(master, now)| act(master, now));
        self.wake(self.master, Duration::ZERO);
        answer
    }

    /// Begins to empty a cell, which then stops.
    pub fn drain(&mut self, cell: CellId) -> Result<(), Refusal> {
        self.operate(|master, now| master.drain(now, cell))
    }

    /// Stops a node for a while, as a signal or a busy machine would. What is sent to it waits.
    pub fn pause(&mut self, peer: Peer, span: Duration) {
        if let Some(&index) = self.named.get(&peer) {
            self.occupy(index, span);
            self.faults.last_until(self.network.now + span);
        }
    }

    /// Likewise for all nodes.
    pub fn pause_all(&mut self, span: Duration) {
        self.named.keys().copied().collect::<Vec<_>>().into_iter().for_each(|peer| self.pause(peer, span));
    }

    /// Stops a node for good.
    pub fn kill(&mut self, peer: Peer) {
        if let Some(&index) = self.named.get(&peer) {
            self.stop_node(index);
        }
    }

    /// Starts a node like one that has been stopped, with nothing of its state.
    pub fn restart(&mut self, peer: Peer) {
        if let Some(&index) = self.named.get(&peer) {
            self.start(self.nodes[index].role.clone());
        }
    }

    /// Holds up all that one node sends another, for a while.
    pub fn cut(&mut self, from: Peer, to: Peer, span: Duration) {
        if let Some((&from, &to)) = self.named.get(&from).zip(self.named.get(&to)) {
            self.cut_nodes(from, to, span);
        }
    }

    /// Connects a client to the gateway that the master chooses, or ends its visit with why there is none. Returns its
    /// index.
    pub fn add_client(&mut self, client: C) -> usize {
        let referral = self.master().ok_or(Refusal::NoWorld).and_then(|(master, _)| master.refer_client());
        let gateway = referral.as_ref().ok().and_then(|door| door.address.parse().ok()).unwrap_or(0);
        let index = self.visitors.len();
        self.visitors.push(Visitor::new(client, index, gateway));
        self.lines.push(Line::new(&self.conditions));
        let (from, to) = (End::Client(index), End::Node(gateway));
        match referral {
            // The master has yet to learn of that.
            Ok(_) if matches!(self.nodes[gateway].machine, Machine::Stopped) => {
                self.visitors[index].lose_gateway()
            }
            Ok(_) => self.network.send(from, to, self.conditions.clients, Payload::Connected),
            Err(refusal) => self.visitors[index].closed = Some(refusal.to_string()),
        }
        index
    }

    /// Changes what passes between clients and gateways, from now on.
    pub fn garble(&mut self, garble: Option<Garble>) {
        self.network.garble = garble;
    }

    /// A client, and why its visit has ended if it has.
    pub fn client(&mut self, index: usize) -> (&mut C, Option<&str>) {
        let visitor = &mut self.visitors[index];
        (&mut visitor.client, visitor.closed.as_deref())
    }

    /// A client's line, which may be changed at any time.
    pub fn line(&mut self, index: usize) -> &mut Line {
        &mut self.lines[index]
    }

    /// Has a client neither read nor send for a while. Datagrams to it are lost, and the rest waits.
    pub fn stall(&mut self, index: usize, span: Duration) {
        let (until, client) = (self.network.now + span, End::Client(index));
        self.visitors[index].stalled_until = until;
        self.network.schedule(until, client, client, Payload::Wake);
    }

    /// The bytes that have reached a client, with an allowance for headers.
    pub fn received_bytes(&self, index: usize) -> u64 {
        self.visitors[index].received_bytes
    }

    /// The time on the clients' clocks.
    pub fn now(&self) -> Time {
        self.network.now
    }

    /// Sends what the clients have to send, and lets the time of one tick at full speed pass.
    pub fn step(&mut self) {
        self.tick = self.tick + 1;
        self.disturb();
        self.provision();
        // As a game loop of twice the tick rate would.
        for quarters in [0, 2] {
            (0..self.visitors.len()).for_each(|index| self.flush_client(index));
            self.run_until(self.timetable.after(self.tick, quarters));
        }
    }

    /// The world as far as every cell has run it, and what is wrong with it.
    pub fn checker(&self) -> &Checker {
        &self.checker
    }

    /// Checks the next tick, if every cell has run it.
    pub fn check_next(&mut self) -> bool {
        let has_checked = self.checker.check_next();
        self.check_zones();
        has_checked
    }

    /// What the master would tell an operator.
    pub fn status(&mut self) -> Status {
        self.master().map(|(master, now)| master.status(now)).unwrap_or_default()
    }

    /// The most that any one client has received in any one second.
    pub fn down_bytes_per_s_max(&self) -> u64 {
        self.visitors.iter().map(|visitor| visitor.down_bytes_per_s_max).max().unwrap_or(0)
    }

    /// What each node has cost since the last call.
    pub fn take_costs(&mut self) -> Vec<(Peer, Costs)> {
        let nodes = self.nodes.iter_mut().filter(|node| !matches!(node.machine, Machine::Stopped));
        nodes
            .filter_map(|node| node.costs.replace(Costs::default()).zip(node.name))
            .map(|it| (it.1, it.0))
            .collect()
    }

    /// Why the master has turned nodes away.
    pub fn refusals(&self) -> &[String] {
        &self.refusals
    }
}
