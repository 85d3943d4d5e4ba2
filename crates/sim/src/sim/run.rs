//! Hands each machine its frames and its time, and carries what the machine sends.

use std::borrow::BorrowMut;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_client::Client;
use cellmesh_wire::Time;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::{Action, Peer};

use super::Sim;
use super::nodes::{Computer, Machine};
use crate::clients::{Transport, deliver_to_gateway, index_of};
use crate::network::{Delivery, End, Payload};

impl<C: BorrowMut<Client>> Sim<C> {
    pub(super) fn run_until(&mut self, until: Time) {
        while let Some(delivery) = self.network.next(until) {
            match delivery.to {
                End::Client(end) => {
                    let index = index_of(end);
                    let is_update = matches!(delivery.payload, Payload::Datagram(_));
                    self.visitors[index].receive(self.network.now, end, delivery.payload);
                    if is_update {
                        self.flush_client(index);
                    }
                }
                End::Node(index) => {
                    if let (
                        End::Node(_),
                        Payload::Reliable(frame) | Payload::Call(_, Some(frame)),
                        Some(costs),
                    ) = (delivery.from, &delivery.payload, &mut self.nodes[index].costs)
                    {
                        costs.count(frame);
                    }
                    self.nodes[index].backlog.push(delivery);
                    if self.nodes[index].paused_until <= self.network.now {
                        let began = self.read_stopwatch(index);
                        self.end_tick(index);
                        std::mem::take(&mut self.nodes[index].backlog)
                            .into_iter()
                            .for_each(|each| self.deliver(each));
                        self.run_timed(index, began);
                    }
                }
            }
        }
    }

    /// Gateways are not timed: their work includes the simulated network's, and comes in too many pieces.
    fn read_stopwatch(&self, index: usize) -> Option<Duration> {
        let Computer { costs, machine, .. } = &self.nodes[index];
        let is_timed = costs.is_some() && !matches!(machine, Machine::Gateway(_));
        self.conditions.stopwatch.filter(|_| is_timed).map(|stopwatch| stopwatch())
    }

    fn deliver(&mut self, Delivery { from, to, payload, .. }: Delivery) {
        let End::Node(to) = to else { return };
        let now = self.network.now.shifted(self.nodes[to].skew_nanos);
        match from {
            End::Node(from) if self.nodes[from].has_vanished => {}
            End::Node(from) => match (self.nodes[from].name, self.nodes[to].machine.node(), payload) {
                (Some(peer), Some(node), Payload::Reliable(frame)) => node.handle_frame(now, peer, &frame),
                (_, Some(_), Payload::Call(number, frame)) => self.deliver_call(now, to, number, frame),
                (_, Some(_), Payload::Dial) => self.dial(to),
                _ => {}
            },
            End::Client(client) => {
                if let Machine::Gateway(gateway) = &mut self.nodes[to].machine {
                    deliver_to_gateway(gateway, now, client, payload);
                }
            }
        }
    }

    /// Lets a node do all that is due, and carries what it sends.
    pub(super) fn run_node(&mut self, index: usize) {
        self.run_timed(index, None);
    }

    fn run_timed(&mut self, index: usize, began: Option<Duration>) {
        let computer = &mut self.nodes[index];
        let now = self.network.now.shifted(computer.skew_nanos);
        let Some(node) = computer.machine.node() else { return };
        node.handle_timeout(now);
        let (mut is_finished, mut work) = (false, Duration::ZERO);
        match &mut computer.machine {
            Machine::Cell(cell, logic) => {
                while work.is_zero() && cell.begin_tick(now).is_some() {
                    logic.run_tick(cell);
                    work = self.conditions.speeds.of_tick(logic.simulated_us());
                    computer.is_in_tick = !work.is_zero();
                    if work.is_zero() {
                        cell.end_tick(now);
                    }
                }
                is_finished = cell.is_finished();
                match cell.charter().zone.clone() {
                    zone if zone.is_first() => self.checker.take_journal(cell),
                    zone => self.zones.checker_mut(&zone).into_iter().for_each(|it| it.take_journal(cell)),
                }
                self.start_recruits(index);
            }
            Machine::Gateway(gateway) => {
                let (network, conditions, lines) = (&mut self.network, &self.conditions, &mut *self.lines);
                let mut transport =
                    Transport { network, gateway: index, conditions, lines, unflushed: 0, served: (0, 0) };
                let has_more = gateway.serve(now, conditions.speeds.slice(), &mut transport);
                work = conditions.speeds.of_serving(transport.served.0, transport.served.1);
                work = work.max(Duration::from_nanos(has_more.into()));
            }
            Machine::Master(_) => {
                self.serve_store();
                if let Some(origin) = self.master().and_then(|(master, _)| master.origin()) {
                    self.checker.follow_world(origin, self.store.loaded.as_ref());
                }
                self.follow_zones();
            }
            Machine::Stopped => {}
        }
        if let Some(((began, ended), costs)) =
            began.zip(self.read_stopwatch(index)).zip(self.nodes[index].costs.as_mut())
        {
            costs.work += ended - began;
        }
        while let Some(action) = self.nodes[index].machine.node().and_then(|node| node.poll_action()) {
            self.perform(index, action);
        }
        let member = self.nodes[index].machine.member();
        let refusal = member.and_then(Member::refusal).map(str::to_owned);
        if member.and_then(Member::dismissal).is_some() && !is_finished {
            self.stop_node(index);
            return self.replace(self.nodes[index].role.clone());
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
            self.network.schedule(due, End::Node(index), End::Node(index), Payload::Wake);
        }
    }

    /// Ends the tick that a cell has been at work on.
    fn end_tick(&mut self, index: usize) {
        let computer = &mut self.nodes[index];
        if let (Machine::Cell(cell, _), true) =
            (&mut computer.machine, std::mem::take(&mut computer.is_in_tick))
        {
            cell.end_tick(self.network.now.shifted(computer.skew_nanos));
        }
    }

    fn perform(&mut self, index: usize, action: Action) {
        match action {
            Action::Named(name) => {
                self.nodes[index].name = Some(name);
                self.named.insert(name, index);
            }
            Action::Send(peer, frame) => {
                self.nodes[index].costs.iter_mut().for_each(|costs| costs.count_sent(peer, &frame));
                let frames = match (&mut self.tamper, self.nodes[index].name) {
                    (Some(tamper), Some(name)) => tamper(name, peer, frame),
                    _ => vec![frame],
                };
                frames.into_iter().for_each(|frame| self.carry(index, peer, frame));
            }
            Action::Open(Peer::Master, _) => self.dial(index),
            Action::Close(Peer::Caller(number)) => self.call_node(number, None),
            Action::Open(peer, address) => {
                let other = address.parse().ok().filter(|&other| other < self.nodes.len());
                self.nodes[index].links.extend(other.map(|other| (peer, other)));
            }
            Action::Close(peer) => _ = self.nodes[index].links.remove(&peer),
        }
    }

    fn carry(&mut self, from: usize, peer: Peer, frame: Bytes) {
        match peer {
            Peer::Master => self.call_master(from, frame),
            Peer::Caller(number) => self.call_node(number, Some(frame)),
            Peer::Cell(_) | Peer::Gateway(_) => {
                if let Some(&to) = self.nodes[from].links.get(&peer) {
                    self.network.send(
                        End::Node(from),
                        End::Node(to),
                        self.conditions.nodes,
                        Payload::Reliable(frame),
                    );
                }
            }
        }
    }
}
