//! Starting and stopping the simulated nodes.

use std::borrow::BorrowMut;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_cell::{Cell, Logic};
use cellmesh_client::Client;
use cellmesh_gateway::Gateway;
use cellmesh_master::{Master, Options, Order};
use cellmesh_wire::control::Door;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::{Node, Peer};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{Time, hash};

use super::{Game, Sim, visits};
use crate::meter::Costs;
use crate::network::{Delivery, End, Payload};

/// What a node is started as.
#[derive(Clone)]
pub(super) enum Role {
    Master,
    Cell(Rc<Schema>, Game),
    /// A cell for another zone, which one with that game has started.
    Recruit(ZoneId, Game),
    Gateway,
}

pub(super) enum Machine {
    Master(Box<Master>),
    Cell(Box<Cell>, Box<dyn Logic>),
    Gateway(Box<Gateway>),
    Stopped,
}

impl Machine {
    pub fn node(&mut self) -> Option<&mut dyn Node> {
        match self {
            Self::Master(master) => Some(&mut **master),
            Self::Cell(cell, _) => Some(&mut **cell),
            Self::Gateway(gateway) => Some(&mut **gateway),
            Self::Stopped => None,
        }
    }

    pub fn member(&self) -> Option<&Member> {
        match self {
            Self::Cell(cell, _) => Some(cell.member()),
            Self::Gateway(gateway) => Some(gateway.member()),
            Self::Master(_) | Self::Stopped => None,
        }
    }
}

/// One life of one node.
pub(super) struct Computer {
    pub role: Role,
    pub machine: Machine,
    pub name: Option<Peer>,
    /// How far its clock is from the simulation's, and by what share it runs fast.
    pub skew_nanos: i64,
    pub drift: f64,
    pub next_wake: Option<Time>,
    /// Until then it is stalled or at work, and what is sent to it waits.
    pub paused_until: Time,
    /// Whether it is a cell that has begun a tick and not ended it.
    pub is_in_tick: bool,
    pub backlog: Vec<Delivery>,
    /// The nodes to which it has opened a link.
    pub links: BTreeMap<Peer, usize>,
    /// The number of its link with the master, or what waits for it to have one.
    pub call: Result<u64, Vec<Bytes>>,
    /// Whether its machine has failed with it, so that what it last sent never left.
    pub has_vanished: bool,
    /// There are none until they are first asked for.
    pub costs: Option<Costs>,
}

impl<C: BorrowMut<Client>> Sim<C> {
    pub(super) fn start(&mut self, role: Role) {
        let index = self.nodes.len();
        let skew_nanos = if index == 0 { 0 } else { hash::of_words(&[self.seed, index as u64]) as i64 >> 20 };
        let (now, address) = (self.network.now.shifted(skew_nanos), index.to_string());
        let machine = match &role {
            Role::Master => {
                self.master = index;
                Machine::Master(Box::new(Master::new(Options {
                    cells_to_start: if index == 0 { self.cells_to_start } else { 1 },
                    seed: self.seed,
                    guests: true,
                    token_key: Some(visits::token_key()),
                    keeps_checkpoints: self.conditions.checkpoint_period.is_some(),
                    checkpoint_period: self.conditions.checkpoint_period,
                    patience: self.conditions.failover_after,
                    may_be_restart: index > 0,
                    scaling: self.conditions.scaling,
                    ..Options::default()
                })))
            }
            Role::Cell(_, game) | Role::Recruit(_, game) => {
                let made = match &role {
                    Role::Cell(schema, _) => Some(((**schema).clone(), game())),
                    Role::Recruit(zone, _) => game().recruit(zone),
                    _ => None,
                };
                let Some((schema, logic)) = made else { return };
                let mut cell = Cell::new(now, schema, logic.equipment(), address);
                if self.conditions.stopwatch.is_none() {
                    cell.keep_journal();
                }
                self.conditions.flaw.into_iter().for_each(|flaw| cell.plant_flaw(flaw));
                Machine::Cell(Box::new(cell), logic)
            }
            Role::Gateway => {
                let door = Door { address: address.clone(), ..Door::default() };
                Machine::Gateway(Box::new(Gateway::new(now, door, address, visits::TICKET_KEY)))
            }
        };
        self.nodes.push(Computer {
            role,
            machine,
            name: None,
            skew_nanos,
            drift: 0.0,
            next_wake: None,
            paused_until: Time(0),
            is_in_tick: false,
            backlog: Vec::new(),
            links: BTreeMap::new(),
            call: Err(Vec::new()),
            has_vanished: false,
            costs: None,
        });
        if index != self.master {
            self.dial(index);
        }
        self.run_node(index);
    }

    /// Starts a node in the place of one that has stopped. That of a recruit is for the master to ask for.
    pub(super) fn replace(&mut self, role: Role) {
        if !matches!(role, Role::Recruit(..)) {
            self.start(role);
        }
    }

    /// Starts the cells that the master has asked a node to recruit.
    pub(super) fn start_recruits(&mut self, index: usize) {
        while let Computer { machine: Machine::Cell(cell, _), role: Role::Cell(_, game), .. } =
            &mut self.nodes[index]
            && let Some(zone) = cell.poll_recruit()
        {
            let role = Role::Recruit(zone, game.clone());
            self.start(role);
        }
    }

    /// Starts and drains cells as the master asks. They run the newest build.
    pub(super) fn provision(&mut self) {
        match self.master().and_then(|(master, now)| master.poll_order(now)) {
            Some(Order::Grow { by, .. }) => {
                let newest = self.nodes.iter().rfind(|node| matches!(node.role, Role::Cell(..)));
                let role = newest.map(|node| node.role.clone());
                std::iter::repeat_n(role, by).flatten().for_each(|role| self.start(role));
            }
            Some(Order::Shrink { cell, .. }) => _ = self.drain(cell),
            None => {}
        }
    }

    pub(super) fn wake(&mut self, index: usize, after: Duration) {
        self.network.schedule(self.network.now + after, End::Node(index), End::Node(index), Payload::Wake);
    }

    /// Keeps a node from all else for a while.
    pub(super) fn occupy(&mut self, index: usize, span: Duration) {
        let until = self.nodes[index].paused_until.max(self.network.now + span);
        self.nodes[index].paused_until = until;
        self.wake(index, until - self.network.now);
    }

    pub(super) fn stop_node(&mut self, index: usize) {
        if let Machine::Stopped = std::mem::replace(&mut self.nodes[index].machine, Machine::Stopped) {
            return;
        }
        // As with real links, only those with the master end. Other nodes would redial, and learn it from the roster.
        self.end_calls(index);
        for visitor in self.visitors.iter_mut().filter(|visitor| visitor.gateway == index) {
            visitor.lose_gateway();
        }
    }
}
