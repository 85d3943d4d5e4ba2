//! Faults at random. The seed draws how often each sort comes, too: a mix that is the same in every run would never give
//! a long spell of one sort, or of none.

use std::borrow::BorrowMut;
use std::time::Duration;

use cellmesh_client::Client;
use cellmesh_master::Stage;
use cellmesh_wire::{Time, hash};

use super::Sim;
use super::nodes::{Machine, Role};
use crate::network::{Conditions, End, Link};

/// A sort of fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// All links between nodes are slow for a while.
    Delay,
    /// The clients' datagrams are lost, repeated and reordered for a while.
    BadLines,
    /// A client's connection dies.
    DroppedLine,
    /// Nothing passes one way between two nodes for a while.
    Partition,
    /// Likewise, both ways, between one node and all others.
    Isolation,
    /// A node's link with the master breaks.
    BrokenLink,
    /// A node stands still for a while.
    Pause,
    /// A node's clock runs fast or slow from now on.
    Drift,
    /// A node dies, and another is started.
    Crash,
    /// Every node does.
    Blackout,
    /// A cell is drained, and another is started.
    Drain,
    /// The store is slow or full for a while.
    StoreTrouble,
}

/// Each sort, and the seconds between two of it at their most frequent.
const SORTS: [(Fault, f64); 12] = [
    (Fault::Delay, 4.0),
    (Fault::BadLines, 4.0),
    (Fault::DroppedLine, 2.0),
    (Fault::Partition, 1.5),
    (Fault::Isolation, 8.0),
    (Fault::BrokenLink, 5.0),
    (Fault::Pause, 3.0),
    (Fault::Drift, 3.0),
    (Fault::Crash, 2.5),
    (Fault::Blackout, 30.0),
    (Fault::Drain, 6.0),
    (Fault::StoreTrouble, 5.0),
];
/// Most faults are short, and few last as long as this.
const LONGEST_S: f64 = 10.0;
const MAX_DRIFT: f64 = 500e-6;

#[derive(Default)]
pub(super) struct Faults {
    state: u64,
    /// The chance of each sort in a second.
    rates: Vec<(Fault, f64)>,
    log: Vec<(Time, Fault)>,
    /// Until then some fault goes on.
    until: Time,
    restarts: Vec<(Time, Role)>,
    /// The network as it was, and until when the nodes' and the clients' links are not so.
    usual: Option<(Conditions, Time, Time)>,
}

impl Faults {
    /// From 0 up to 1.
    fn draw(&mut self) -> f64 {
        self.state = hash::scramble(self.state);
        hash::share(self.state)
    }

    fn pick(&mut self, among: &[usize]) -> Option<usize> {
        among.get((self.draw() * among.len() as f64) as usize).copied()
    }

    fn span(&mut self) -> Duration {
        let draw = self.draw();
        Duration::from_secs_f64(0.02 + LONGEST_S * draw * draw * draw)
    }

    pub fn last_until(&mut self, until: Time) {
        self.until = self.until.max(until);
    }
}

impl<C: BorrowMut<Client>> Sim<C> {
    /// From now on faults of these sorts come at random, or of all.
    pub fn start_faults(&mut self, only: Option<&[Fault]>) {
        let faults = &mut self.faults;
        faults.state = hash::of_words(&[self.seed, self.network.now.0 as u64]);
        for (sort, gap_s) in SORTS {
            let draw = faults.draw();
            match only {
                None => faults.rates.push((sort, (1.5 * draw - 0.5).max(0.0) / gap_s)),
                Some(sorts) => faults.rates.extend(sorts.contains(&sort).then_some((sort, 1.0 / gap_s))),
            }
        }
    }

    /// One fault of a sort, with its victims and its length at random.
    pub fn strike(&mut self, sort: Fault) {
        self.faults.state = hash::of_words(&[self.seed, self.network.now.0 as u64]);
        if self.inflict(sort).is_some() {
            self.faults.log.push((self.network.now, sort));
        }
    }

    /// No more begin, and those that have run their course.
    pub fn stop_faults(&mut self) {
        self.faults.rates.clear();
    }

    /// Those that there have been, and when.
    pub fn faults(&self) -> &[(Time, Fault)] {
        &self.faults.log
    }

    pub(super) fn disturb(&mut self) {
        let (now, step_s) = (self.network.now, self.timetable.period().as_secs_f64());
        self.nodes.iter_mut().for_each(|node| node.skew_nanos += (node.drift * step_s * 1e9) as i64);
        for (_, role) in self.faults.restarts.extract_if(.., |restart| restart.0 <= now).collect::<Vec<_>>() {
            self.replace(role);
        }
        if let Some((usual, nodes_until, clients_until)) = self.faults.usual {
            self.conditions.nodes = if nodes_until <= now { usual.nodes } else { self.conditions.nodes };
            if clients_until <= now {
                (self.conditions.clients, self.network.duplication) = (usual.clients, 0.0);
            }
        }
        for (sort, rate) in self.faults.rates.clone() {
            if self.faults.draw() < rate * step_s && self.inflict(sort).is_some() {
                self.faults.log.push((now, sort));
            }
        }
        if now < self.faults.until {
            self.checker.note_fault();
            self.note_fault_in_zones();
        }
    }

    fn inflict(&mut self, sort: Fault) -> Option<()> {
        let running =
            (0..self.nodes.len()).filter(|&index| !matches!(self.nodes[index].machine, Machine::Stopped));
        let (running, now) = (running.collect::<Vec<_>>(), self.network.now);
        let (node, other) = (self.faults.pick(&running)?, self.faults.pick(&running)?);
        let (span, share) = (self.faults.span(), self.faults.draw());
        let usual = self.faults.usual.get_or_insert((self.conditions, now, now));
        let name = |index: usize| self.nodes[index].name.map_or("a new node".into(), |name| name.to_string());
        let what = match sort {
            Fault::Partition => format!(" from {} to {} for {span:.2?}", name(node), name(other)),
            Fault::Isolation | Fault::Pause => format!(" of {} for {span:.2?}", name(node)),
            Fault::BrokenLink | Fault::Drift | Fault::Crash | Fault::Drain => format!(" of {}", name(node)),
            Fault::Delay | Fault::BadLines | Fault::DroppedLine | Fault::StoreTrouble => {
                format!(" for {span:.2?}")
            }
            Fault::Blackout => String::new(),
        };
        tracing::info!("fault at {:.3} s: {sort:?}{what}", now.0 as f64 / 1e9);
        match sort {
            Fault::Delay => {
                (usual.1, self.conditions.nodes.jitter) =
                    (now + span, Duration::from_millis(150).mul_f64(share * share));
                self.faults.last_until(now + span);
            }
            Fault::BadLines => {
                let link = Link {
                    jitter: Duration::from_millis(200).mul_f64(share),
                    loss: share / 3.0,
                    ..usual.0.clients
                };
                (usual.2, self.conditions.clients, self.network.duplication) = (now + span, link, 0.2);
            }
            Fault::DroppedLine => {
                let connected =
                    (0..self.visitors.len()).filter(|&index| self.visitors[index].closed.is_none());
                let client = self.faults.pick(&connected.collect::<Vec<_>>())?;
                self.drop_link(client, span);
            }
            Fault::Partition => self.cut_nodes(node, other, span),
            Fault::Isolation => {
                for &other in &running {
                    self.cut_nodes(node, other, span);
                    self.cut_nodes(other, node, span);
                }
            }
            Fault::BrokenLink => self.break_call(node, span.mul_f64(share.round())),
            Fault::Pause => {
                self.occupy(node, span);
                self.faults.last_until(now + span);
            }
            Fault::Drift => self.nodes[node].drift = MAX_DRIFT * (2.0 * share - 1.0),
            Fault::Crash => self.crash(node, share < 0.5),
            Fault::Blackout => running.into_iter().for_each(|node| self.crash(node, false)),
            Fault::Drain => {
                let Machine::Cell(cell, _) = &self.nodes[node].machine else { return None };
                let id = cell.id()?;
                self.drain(id).ok()?;
                self.faults.restarts.push((now + span, self.nodes[node].role.clone()));
            }
            Fault::StoreTrouble if share < 0.5 => self.store.fails_until = now + span,
            Fault::StoreTrouble => self.store.delay = span / 10,
        }
        Some(())
    }

    fn crash(&mut self, index: usize, with_its_machine: bool) {
        self.nodes[index].has_vanished = with_its_machine && index != self.master;
        self.stop_node(index);
        let back_at = self.network.now + self.faults.span() / 2;
        self.faults.restarts.push((back_at, self.nodes[index].role.clone()));
        self.faults.last_until(back_at);
    }

    pub(super) fn cut_nodes(&mut self, from: usize, to: usize, span: Duration) {
        let until = self.network.now + span;
        self.network.cuts.insert((End::Node(from), End::Node(to)), until);
        self.faults.last_until(until);
    }

    /// Why the mesh has yet to get over its faults, if it has.
    pub fn ailment(&mut self) -> Option<String> {
        let is_cell =
            |machine: &&Machine| matches!(machine, Machine::Cell(cell, _) if cell.charter().zone.is_first());
        let cells = self.nodes.iter().map(|node| &node.machine).filter(is_cell).count();
        let status = self.status();
        let unready = status
            .cells
            .iter()
            .find(|cell| cell.state != Stage::Running || cell.backup.is_none() && cells > 1);
        Some(if self.network.now < self.faults.until || !self.faults.restarts.is_empty() {
            "a fault goes on".into()
        } else if status.game.is_none() || status.gateways.is_empty() || status.cells.len() != cells {
            format!(
                "the master has {} of {cells} cells, and {} gateways",
                status.cells.len(),
                status.gateways.len()
            )
        } else if let Some(cell) = unready {
            format!("cell {} is {:?}, and its backup is {:?}", cell.id, cell.state, cell.backup)
        } else if status.tick - self.checker.tick().0 > 3 {
            format!(
                "tick {} is due, and not every cell has run tick {}",
                status.tick,
                self.checker.tick() + 1
            )
        } else if let Some(ailment) = self.ailment_in_zones() {
            ailment
        } else {
            format!("ticks are stale: {}", self.checker.recent_stale_cause()?)
        })
    }

    /// Records that the mesh has not got over its faults in time.
    pub fn report_no_progress(&mut self, why: &str) {
        self.checker.report("progress", format_args!("{why}"));
    }
}
