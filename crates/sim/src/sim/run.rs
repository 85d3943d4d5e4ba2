//! Hands each machine its frames and its time, and carries what the machine sends.

use std::borrow::BorrowMut;
use std::time::Duration;

use cellmesh_client::Client;
use cellmesh_wire::Time;
use cellmesh_wire::node::{Action, Node, Peer};

use super::{MASTER, Machine, Sim};
use crate::clients::Transport;
use crate::network::{Delivery, Host, Payload, TO_MASTER};

impl<C: BorrowMut<Client>> Sim<C> {
    pub(super) fn run_until(&mut self, until: Time) {
        while let Some(delivery) = self.network.next(until) {
            match delivery.to {
                Host::Client(index) => {
                    let is_update = matches!(delivery.payload, Payload::Datagram(_));
                    self.visitors[index].receive(self.network.now, delivery.payload);
                    if is_update {
                        self.flush_client(index);
                    }
                }
                Host::Node(index) => {
                    self.nodes[index].backlog.push(delivery);
                    if self.nodes[index].paused_until <= self.network.now {
                        self.end_tick(index);
                        std::mem::take(&mut self.nodes[index].backlog)
                            .into_iter()
                            .for_each(|each| self.deliver(each));
                        self.run_node(index);
                    }
                }
            }
        }
    }

    pub(super) fn flush_client(&mut self, index: usize) {
        let link = self.lines[index].link(&self.conditions);
        self.visitors[index].flush(index, &mut self.network, link, &mut self.checker);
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
    pub(super) fn run_node(&mut self, index: usize) {
        let computer = &mut self.nodes[index];
        let now = self.network.now.shifted(computer.skew_nanos);
        let Some(node) = computer.machine.node() else { return };
        node.handle_timeout(now);
        let (mut is_finished, mut refusal, mut work) = (false, None, Duration::ZERO);
        match &mut computer.machine {
            Machine::Cell(cell, logic) => {
                while work.is_zero() && cell.begin_tick(now).is_some() {
                    logic.run_tick(cell);
                    work = self.conditions.speeds.of_tick(logic.simulated_us());
                    computer.is_in_tick = !work.is_zero();
                    if work.is_zero() {
                        cell.end_tick(now);
                        self.checker.take_journal(cell);
                    }
                }
                (is_finished, refusal) = (cell.is_finished(), cell.member().refusal().map(str::to_owned));
            }
            Machine::Gateway(gateway) => {
                let (network, conditions, lines) = (&mut self.network, &self.conditions, &mut *self.lines);
                let mut transport =
                    Transport { network, gateway: index, conditions, lines, unflushed: 0, served: (0, 0) };
                let has_more = gateway.serve(now, conditions.speeds.slice(), &mut transport);
                work = conditions.speeds.of_serving(transport.served.0, transport.served.1);
                work = work.max(Duration::from_nanos(has_more.into()));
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
        if !work.is_zero() {
            return self.occupy(index, work);
        }
        let computer = &mut self.nodes[index];
        let due = computer.machine.node().and_then(|node| node.poll_timeout());
        let Some(due) = due.map(|due| due.shifted(-computer.skew_nanos)) else { return };
        if computer.next_wake.is_none_or(|wake| wake <= self.network.now || due < wake) {
            computer.next_wake = Some(due);
            self.network.schedule(due, Host::Node(index), Host::Node(index), Payload::Wake);
        }
    }

    /// Keeps a node from all else for a while.
    pub(super) fn occupy(&mut self, index: usize, span: Duration) {
        let (until, node) = (self.nodes[index].paused_until.max(self.network.now + span), Host::Node(index));
        self.nodes[index].paused_until = until;
        self.network.schedule(until, node, node, Payload::Wake);
    }

    /// Ends the tick that a cell has been at work on.
    fn end_tick(&mut self, index: usize) {
        let computer = &mut self.nodes[index];
        if let (Machine::Cell(cell, _), true) =
            (&mut computer.machine, std::mem::take(&mut computer.is_in_tick))
        {
            cell.end_tick(self.network.now.shifted(computer.skew_nanos));
            self.checker.take_journal(cell);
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

    pub(super) fn stop_node(&mut self, index: usize) {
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
