//! Links with the master. Unlike those between other nodes, each lasts only as long as one connection.

use std::borrow::BorrowMut;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_client::Client;
use cellmesh_wire::Time;
use cellmesh_wire::node::Peer;

use super::Sim;
use crate::network::{End, Payload, TO_MASTER};

const REDIAL: Duration = Duration::from_millis(400);

impl<C: BorrowMut<Client>> Sim<C> {
    pub(super) fn dial(&mut self, index: usize) {
        if self.master().is_none() {
            let node = End::Node(index);
            return self.network.schedule(self.network.now + REDIAL, node, node, Payload::Dial);
        }
        self.calls.1 += 1;
        self.calls.0.insert(self.calls.1, index);
        let waiting = std::mem::replace(&mut self.nodes[index].call, Ok(self.calls.1)).err();
        waiting.into_iter().flatten().for_each(|frame| self.call_master(index, frame));
    }

    pub(super) fn call_master(&mut self, index: usize, frame: Bytes) {
        match &mut self.nodes[index].call {
            &mut Ok(number) => self.carry_call((index, self.master), number, Some(frame)),
            Err(waiting) => waiting.push(frame),
        }
    }

    /// From the master. Without a frame, it ends the link.
    pub(super) fn call_node(&mut self, number: u64, frame: Option<Bytes>) {
        let node =
            if frame.is_some() { self.calls.0.get(&number).copied() } else { self.calls.0.remove(&number) };
        if let Some(node) = node {
            self.carry_call((self.master, node), number, frame);
        }
    }

    fn carry_call(&mut self, (from, to): (usize, usize), number: u64, frame: Option<Bytes>) {
        self.network.send(End::Node(from), End::Node(to), TO_MASTER, Payload::Call(number, frame));
    }

    pub(super) fn deliver_call(&mut self, now: Time, to: usize, number: u64, frame: Option<Bytes>) {
        let computer = &mut self.nodes[to];
        let peer = match to == self.master {
            true if self.calls.0.contains_key(&number) => Peer::Caller(number),
            false if computer.call == Ok(number) => Peer::Master,
            _ => return,
        };
        let Some(node) = computer.machine.node() else { return };
        if let Some(frame) = frame {
            return node.handle_frame(now, peer, &frame);
        }
        node.handle_link_lost(now, peer);
        match peer {
            Peer::Master => computer.call = Err(Vec::new()),
            _ => _ = self.calls.0.remove(&number),
        }
    }

    /// Ends the links of a node that has stopped.
    pub(super) fn end_calls(&mut self, index: usize) {
        if index == self.master {
            self.calls
                .0
                .keys()
                .copied()
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|number| self.call_node(number, None));
        } else if let Ok(number) = self.nodes[index].call {
            self.carry_call((index, self.master), number, None);
        }
    }

    /// Breaks a node's link with the master, with all that is on its way. The master may notice only later.
    pub(super) fn break_call(&mut self, index: usize, master_notices_after: Duration) {
        let Ok(number) = self.nodes[index].call else { return };
        let (node, master, now) = (End::Node(index), End::Node(self.master), self.network.now);
        self.network.schedule(now, node, node, Payload::Call(number, None));
        self.network.schedule(now + master_notices_after, master, master, Payload::Call(number, None));
    }
}
