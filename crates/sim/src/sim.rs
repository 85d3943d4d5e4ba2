//! The mesh in one thread: it hands each machine its frames and its time, and carries what the machine sends.

use std::borrow::BorrowMut;
use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_cell::{Cell, Logic};
use cellmesh_client::Client;
use cellmesh_gateway::Gateway;
use cellmesh_master::{Master, Options, Refusal, Status};
use cellmesh_wire::control::Door;
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, Tick, Time, Timetable, hash};

use crate::check::Checker;
use crate::clients::{Transport, Visitor};
use crate::network::{Conditions, Delivery, Garble, Host, Network, Payload, TO_MASTER};

/// Sees each frame between two nodes and gives what arrives in its place, for planting faults.
pub type Tamper = Box<dyn FnMut(Peer, Peer, Bytes) -> Vec<Bytes>>;

/// The master is the first node.
const MASTER: usize = 0;

enum Machine {
    Master(Box<Master>),
    Cell(Box<Cell>, Box<dyn Logic>),
    Gateway(Box<Gateway>),
    Stopped,
}

struct Computer {
    machine: Machine,
    name: Option<Peer>,
    /// How far its clock is from the master's.
    skew_nanos: i64,
    next_wake: Option<Time>,
    paused_until: Time,
    backlog: Vec<Delivery>,
}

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
    visitors: Vec<Visitor<C>>,
    checker: Checker,
    timetable: Timetable,
    /// Time stands half a tick after the start of this one.
    tick: Tick,
    refusals: Vec<String>,
}

impl<C: BorrowMut<Client>> Sim<C> {
    /// Starts a world, and runs it to the first of the ticks before 0. Clients added now exist at tick 0.
    pub fn new(
        schema: &Schema,
        cells: Vec<Box<dyn Logic>>,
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
            visitors: Vec::new(),
            checker: Checker::new(schema.clone()),
            timetable: Timetable { origin: Time(0), rate: schema.rules.tick_rate },
            tick: schema.rules.genesis(),
            refusals: Vec::new(),
        };
        let options = Options { cells_to_start: cells.len(), seed, guests: true, schema: None };
        sim.add_node(|_, _| Machine::Master(Box::new(Master::new(options))));
        for _ in 0..gateways {
            sim.add_node(|now, address| {
                let door = Door { address: address.clone(), ..Door::default() };
                Machine::Gateway(Box::new(Gateway::new(now, door, address)))
            });
        }
        cells.into_iter().for_each(|logic| sim.add_cell(schema.clone(), logic));
        sim.run_until(Time(0) + 2 * TO_MASTER.delay);
        sim.timetable.origin = sim.master().origin().unwrap_or_default();
        sim.run_until(sim.timetable.after(sim.tick, 2));
        sim
    }

    fn add_node(&mut self, make: impl FnOnce(Time, String) -> Machine) {
        let index = self.nodes.len();
        let skew_nanos =
            if index == MASTER { 0 } else { hash::of_words(&[self.seed, index as u64]) as i64 >> 20 };
        let machine = make(self.network.now.shifted(skew_nanos), index.to_string());
        let paused_until = Time(0);
        self.nodes.push(Computer {
            machine,
            name: None,
            skew_nanos,
            next_wake: None,
            paused_until,
            backlog: Vec::new(),
        });
        self.run_node(index);
    }

    /// Starts one more cell, which may run another build of the game.
    pub fn add_cell(&mut self, schema: Schema, logic: Box<dyn Logic>) {
        self.add_node(|now, address| {
            let mut cell = Cell::new(now, schema, address);
            cell.keep_journal();
            Machine::Cell(Box::new(cell), logic)
        });
    }

    fn master(&mut self) -> &mut Master {
        match &mut self.nodes[MASTER].machine {
            Machine::Master(master) => master,
            _ => unreachable!("the master is never stopped"),
        }
    }

    /// Begins to empty a cell, which then stops.
    pub fn drain(&mut self, cell: CellId) -> Result<(), Refusal> {
        let now = self.network.now;
        self.master().drain(now, cell)?;
        self.run_node(MASTER);
        Ok(())
    }

    /// Stops a node for a while, as a signal or a busy machine would. What is sent to it waits.
    pub fn pause(&mut self, peer: Peer, span: Duration) {
        if let Some(&index) = self.named.get(&peer) {
            self.nodes[index].paused_until = self.network.now + span;
            self.network.schedule(
                self.network.now + span,
                Host::Node(index),
                Host::Node(index),
                Payload::Wake,
            );
        }
    }

    /// Stops a cell or a gateway for good.
    pub fn kill(&mut self, peer: Peer) {
        if let Some(&index) = self.named.get(&peer).filter(|&&index| index != MASTER) {
            self.stop_node(index);
        }
    }

    /// Connects a client to the gateway that the master chooses. Returns its index.
    pub fn add_client(&mut self, client: C) -> Result<usize, Refusal> {
        let gateway = self.master().refer_client()?.address.parse().unwrap_or(MASTER);
        let index = self.visitors.len();
        self.visitors.push(Visitor::new(client, gateway));
        self.network.send(
            Host::Client(index),
            Host::Node(gateway),
            self.conditions.clients,
            Payload::Connected,
        );
        Ok(index)
    }

    /// Changes what passes between clients and gateways, from now on.
    pub fn garble(&mut self, garble: Option<Garble>) {
        self.network.garble = garble;
    }

    /// A client, and why its connection has ended if it has.
    pub fn client(&mut self, index: usize) -> (&mut C, Option<&str>) {
        let visitor = &mut self.visitors[index];
        (&mut visitor.client, visitor.closed.as_deref())
    }

    /// Ends a client's connection from its side.
    pub fn disconnect(&mut self, index: usize) {
        let (visitor, reason) = (&mut self.visitors[index], String::from("the client has left"));
        visitor.flush(index, &mut self.network, self.conditions.clients, &mut self.checker);
        visitor.closed.get_or_insert(reason.clone());
        let gateway = Host::Node(visitor.gateway);
        self.network.send(Host::Client(index), gateway, self.conditions.clients, Payload::Closed(reason));
    }

    /// The time on the clients' clocks.
    pub fn now(&self) -> Time {
        self.network.now
    }

    /// Sends what the clients have to send, and runs one tick.
    pub fn step(&mut self) {
        for (index, visitor) in self.visitors.iter_mut().enumerate().filter(|(_, each)| each.closed.is_none())
        {
            visitor.flush(index, &mut self.network, self.conditions.clients, &mut self.checker);
        }
        self.tick = self.tick + 1;
        self.run_until(self.timetable.after(self.tick, 2));
    }

    /// The world as far as every cell has run it, and what is wrong with it.
    pub fn checker(&self) -> &Checker {
        &self.checker
    }

    /// Checks the next tick, if every cell has run it.
    pub fn check_next(&mut self) -> bool {
        self.checker.check_next(self.tick)
    }

    /// What the master would tell an operator.
    pub fn status(&mut self) -> Status {
        let now = self.network.now;
        self.master().status(now)
    }

    /// The most that any one client has received in any one second.
    pub fn down_bytes_per_s_max(&self) -> u64 {
        self.visitors.iter().map(|visitor| visitor.down_bytes_per_s_max).max().unwrap_or(0)
    }

    /// Why the master has turned nodes away.
    pub fn refusals(&self) -> &[String] {
        &self.refusals
    }

    fn run_until(&mut self, until: Time) {
        while let Some(delivery) = self.network.next(until) {
            match delivery.to {
                Host::Client(index) => self.visitors[index].receive(&self.network, delivery.payload),
                Host::Node(index) => {
                    self.nodes[index].backlog.push(delivery);
                    if self.nodes[index].paused_until <= self.network.now {
                        std::mem::take(&mut self.nodes[index].backlog)
                            .into_iter()
                            .for_each(|each| self.deliver(each));
                        self.run_node(index);
                    }
                }
            }
        }
    }

    fn deliver(&mut self, Delivery { from, to, payload, .. }: Delivery) {
        let Host::Node(to) = to else { return };
        let now = self.network.now.shifted(self.nodes[to].skew_nanos);
        match from {
            Host::Node(from) => {
                let peer = if to == MASTER { Some(Peer::Caller(from as u64)) } else { self.nodes[from].name };
                match (self.nodes[to].machine.node(), peer, payload) {
                    (Some(node), Some(peer), Payload::Reliable(frame)) => {
                        node.handle_frame(now, peer, &frame)
                    }
                    (Some(node), Some(peer), Payload::Closed(_)) => node.handle_link_lost(now, peer),
                    _ => {}
                }
            }
            Host::Client(client) => {
                let (Machine::Gateway(gateway), link) = (&mut self.nodes[to].machine, client as u64) else {
                    return;
                };
                match payload {
                    Payload::Connected => gateway.handle_connected(now, link),
                    Payload::Reliable(message) => gateway.handle_message(now, link, &message),
                    Payload::Datagram(datagram) => gateway.handle_datagram(now, link, &datagram),
                    Payload::Closed(_) => gateway.handle_disconnected(now, link),
                    Payload::Wake => {}
                }
            }
        }
    }

    /// Lets a node do all that is due, and carries what it sends.
    fn run_node(&mut self, index: usize) {
        let computer = &mut self.nodes[index];
        let now = self.network.now.shifted(computer.skew_nanos);
        let Some(node) = computer.machine.node() else { return };
        node.handle_timeout(now);
        let (mut is_finished, mut refusal) = (false, None);
        match &mut computer.machine {
            Machine::Cell(cell, logic) => {
                while cell.begin_tick(now).is_some() {
                    logic.run_tick(cell);
                    cell.end_tick(now);
                    self.checker.take_journal(cell);
                }
                (is_finished, refusal) = (cell.is_finished(), cell.member().refusal().map(str::to_owned));
            }
            Machine::Gateway(gateway) => {
                let (network, link) = (&mut self.network, self.conditions.clients);
                gateway.serve(
                    now,
                    usize::MAX,
                    &mut Transport { network, gateway: index, link, unflushed: 0 },
                );
            }
            Machine::Master(_) | Machine::Stopped => {}
        }
        while let Some(action) = self.nodes[index].machine.node().and_then(|node| node.poll_action()) {
            self.perform(index, action);
        }
        if is_finished || refusal.is_some() {
            self.refusals.extend(refusal);
            return self.stop_node(index);
        }
        let computer = &mut self.nodes[index];
        let due = computer.machine.node().and_then(|node| node.poll_timeout());
        let Some(due) = due.map(|due| due.shifted(-computer.skew_nanos)) else { return };
        if computer.next_wake.is_none_or(|wake| wake <= self.network.now || due < wake) {
            computer.next_wake = Some(due);
            self.network.schedule(due, Host::Node(index), Host::Node(index), Payload::Wake);
        }
    }

    fn perform(&mut self, index: usize, action: Action) {
        match action {
            Action::Named(name) => {
                self.nodes[index].name = Some(name);
                self.named.insert(name, index);
            }
            Action::Send(peer, frame) => {
                let to = if let Peer::Caller(to) = peer {
                    Some(to as usize)
                } else {
                    self.named.get(&peer).copied()
                };
                let Some(to) = to else { return };
                let frames = match (&mut self.tamper, self.nodes[index].name) {
                    (Some(tamper), Some(name)) => tamper(name, peer, frame),
                    _ => vec![frame],
                };
                frames.into_iter().for_each(|frame| self.carry(index, to, Payload::Reliable(frame)));
            }
            Action::Open(..) | Action::Close(_) => {}
        }
    }

    fn carry(&mut self, from: usize, to: usize, payload: Payload) {
        let link = if from == MASTER || to == MASTER { TO_MASTER } else { self.conditions.nodes };
        self.network.send(Host::Node(from), Host::Node(to), link, payload);
    }

    fn stop_node(&mut self, index: usize) {
        if let Machine::Cell(cell, _) = std::mem::replace(&mut self.nodes[index].machine, Machine::Stopped) {
            self.checker.retire(&cell);
        }
        // As with real links, only the master is told. The others would redial, and learn it from the roster.
        self.carry(index, MASTER, Payload::Closed(String::new()));
        for visitor in self.visitors.iter_mut().filter(|visitor| visitor.gateway == index) {
            visitor.closed.get_or_insert_with(|| "the gateway has stopped".into());
        }
    }
}

impl Machine {
    fn node(&mut self) -> Option<&mut dyn Node> {
        match self {
            Self::Master(master) => Some(&mut **master),
            Self::Cell(cell, _) => Some(&mut **cell),
            Self::Gateway(gateway) => Some(&mut **gateway),
            Self::Stopped => None,
        }
    }
}
