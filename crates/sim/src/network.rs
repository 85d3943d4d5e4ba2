//! Virtual time, and what is on its way.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_cell::journal::Flaw;
use cellmesh_wire::{Time, hash};
use rustc_hash::FxHashMap;

use crate::meter::Stopwatch;
use crate::work::Speeds;

/// One direction of a link.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The least time that anything takes.
    pub delay: Duration,
    /// The most that is added to that.
    pub jitter: Duration,
    /// The share of datagrams lost. Reliable traffic is never lost.
    pub loss: f64,
}

/// The simulated network and machines.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// Between cells, and between cells and gateways.
    pub nodes: Link,
    /// Between clients and gateways.
    pub clients: Link,
    /// The bottleneck towards each client that connects, if there is one.
    pub down_bytes_per_s: Option<u32>,
    /// How long work takes.
    pub speeds: Speeds,
    /// The time between checkpoints, if the master has a store.
    pub checkpoint_period: Option<Duration>,
    /// The silence after which the master has a cell taken over, if not the usual.
    pub failover_after: Option<Duration>,
    /// How the number of cells follows the load.
    pub scaling: Option<cellmesh_master::Scaling>,
    /// A bug that every cell has.
    pub flaw: Option<Flaw>,
    /// What times the cells and the master. They then keep no journal, which would be timed too, and nothing is checked.
    pub stopwatch: Option<Stopwatch>,
}

impl Default for Conditions {
    fn default() -> Self {
        Self {
            nodes: Link { delay: Duration::from_micros(100), jitter: Duration::from_micros(650), loss: 0.0 },
            clients: Link { delay: Duration::from_millis(20), jitter: Duration::ZERO, loss: 0.0 },
            down_bytes_per_s: None,
            speeds: Speeds::INSTANT,
            checkpoint_period: None,
            failover_after: None,
            scaling: None,
            flaw: None,
            stopwatch: None,
        }
    }
}

/// Links to the master have no jitter, so that the clocks come out the same however many nodes there are.
pub(crate) const TO_MASTER: Link =
    Link { delay: Duration::from_micros(300), jitter: Duration::ZERO, loss: 0.0 };

/// A machine, by its index among the nodes or among the clients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum End {
    Node(usize),
    Client(usize),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Payload {
    Wake,
    Connected,
    Reliable(Bytes),
    Datagram(Bytes),
    Closed(String),
    /// A node tries to reach the master.
    Dial,
    /// On the link with the master that has this number: a frame, or its end.
    Call(u64, Option<Bytes>),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Delivery {
    pub at: Time,
    order: u64,
    pub from: End,
    pub to: End,
    pub payload: Payload,
}

/// Sees what a client sends or is sent and gives what arrives in its place, for planting faults.
pub type Garble = Box<dyn FnMut(Bytes) -> Bytes>;

pub(crate) struct Network {
    pub now: Time,
    pub garble: Option<Garble>,
    /// The directions that carry nothing until some time. As with TCP, all arrives then.
    pub cuts: FxHashMap<(End, End), Time>,
    /// The share of datagrams that arrive twice.
    pub duplication: f64,
    seed: u64,
    queue: BinaryHeap<Reverse<Delivery>>,
    queued: u64,
    /// For each direction: how much it has carried, and when its last reliable payload arrives.
    links: FxHashMap<(End, End), (u64, Time)>,
}

impl Network {
    pub fn new(seed: u64) -> Self {
        Self {
            now: Time(0),
            garble: None,
            cuts: FxHashMap::default(),
            duplication: 0.0,
            seed,
            queue: BinaryHeap::new(),
            queued: 0,
            links: FxHashMap::default(),
        }
    }

    /// Each direction draws its own random numbers, so a client's luck does not depend on how many cells there are.
    pub fn send(&mut self, from: End, to: End, link: Link, mut payload: Payload) {
        if let (Some(garble), Payload::Reliable(bytes) | Payload::Datagram(bytes)) =
            (&mut self.garble, &mut payload)
            && (matches!(from, End::Client(_)) || matches!(to, End::Client(_)))
        {
            *bytes = garble(bytes.clone());
        }
        let (carried, last_arrival) = self.links.entry((from, to)).or_default();
        *carried += 1;
        let name = match (from, to) {
            (End::Client(client), _) => [0, client],
            (_, End::Client(client)) => [1, client],
            (End::Node(from), End::Node(to)) => [2 + from, to],
        };
        let draw = |purpose| {
            let word = hash::of_words(&[self.seed, name[0] as u64, name[1] as u64, *carried, purpose]);
            hash::share(word)
        };
        let mut at = self.now + link.delay + link.jitter.mul_f64(draw(0));
        match &payload {
            Payload::Datagram(_) if draw(1) < link.loss => return,
            Payload::Datagram(bytes) if draw(2) < self.duplication => {
                let again = at + (link.delay + link.jitter).mul_f64(draw(3));
                self.schedule(again, from, to, Payload::Datagram(bytes.clone()));
            }
            Payload::Datagram(_) => {}
            _ => {
                at = at.max(*last_arrival).max(self.cuts.get(&(from, to)).copied().unwrap_or(at));
                *last_arrival = at;
            }
        }
        self.schedule(at, from, to, payload);
    }

    pub fn schedule(&mut self, at: Time, from: End, to: End, payload: Payload) {
        self.queued += 1;
        self.queue.push(Reverse(Delivery { at: at.max(self.now), order: self.queued, from, to, payload }));
    }

    /// Moves time to the next delivery, or to `until` if that comes first.
    pub fn next(&mut self, until: Time) -> Option<Delivery> {
        let is_due = self.queue.peek().is_some_and(|next| next.0.at <= until);
        let delivery = is_due.then(|| self.queue.pop()).flatten().map(|next| next.0);
        self.now = delivery.as_ref().map_or(until, |delivery| delivery.at).max(self.now);
        delivery
    }
}
