//! A cooperative world in virtual time: real hosts, each with its player beside it, on a network that loses datagrams.

mod faults;
mod gauge;
mod run;

use std::borrow::BorrowMut;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cellmesh_client::Client;
use cellmesh_host::audit::{Conviction, Court};
use cellmesh_host::keys::{Foundation, Key, Notary, Permit, Recipe};
use cellmesh_host::log::Record;
use cellmesh_host::{Applicant, Cheat, Host};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, Tempo, Tick, Time, Timetable, hash};

use self::faults::Faults;
use self::gauge::Gauge;
pub use self::gauge::{Reading, Spread};
use crate::check::Checker;
use crate::clients::Visitor;
use crate::line::Line;
use crate::network::{Conditions, Link, Network};
use crate::sim::Game;

/// The hosts join over this time, and the world starts this long after the first.
const JOINING_S: f64 = 1.5;
const PRELUDE_S: f64 = 5.0;
/// Between a player and their host.
const LOCAL: Link = Link { delay: Duration::from_micros(200), jitter: Duration::ZERO, loss: 0.0 };

/// What is simulated.
pub struct Plan {
    /// How many.
    pub hosts: usize,
    /// Of the world, the keys and the network.
    pub seed: u64,
    /// Between hosts. Each pair has a delay of its own, from a quarter of this to seven quarters.
    pub link: Link,
    /// The game.
    pub schema: Schema,
    /// Its settings.
    pub settings: Vec<(String, String)>,
    /// Its code for a host.
    pub game: Game,
    /// Its code for a replay.
    pub replayer: Game,
    /// What one host, which the seed draws, does wrong.
    pub cheat: Option<Cheat>,
    /// Whether hosts crash, come back, stall and are cut off, and the network is one that the seed draws.
    pub has_faults: bool,
}

enum Stage {
    Off,
    Applying(Applicant),
    Running(Box<Host>),
}

struct Computer {
    stage: Stage,
    key: Key,
    permit: Permit,
    skew_nanos: i64,
    lives: u64,
    next_wake: Option<Time>,
    /// Until then it runs nothing, and what is sent to it is lost.
    stalled_until: Time,
    /// Until then it runs, and neither sends nor receives.
    cut_until: Time,
}

/// Hosts, and players of type `C`.
pub struct Community<C> {
    plan: Plan,
    /// The world.
    pub foundation: Foundation,
    /// Takes what each host writes to its log.
    pub log: Box<dyn FnMut(CellId, Record)>,
    /// The hosts that any has expelled: why, and which have.
    pub expelled: BTreeMap<CellId, (Conviction, BTreeSet<CellId>)>,
    /// Those that any has suspected.
    pub suspected: BTreeSet<CellId>,
    network: Network,
    conditions: Conditions,
    computers: Vec<Computer>,
    notary: Notary,
    court: Court,
    cheater: Option<usize>,
    visitors: Vec<Visitor<C>>,
    lines: Vec<Line>,
    /// Clients tell it their inputs, and it has no journal to hold them against.
    checker: Checker,
    /// The hosts that have come back, and have no player yet.
    returned: Vec<CellId>,
    faults: Faults,
    gauge: Gauge,
    timetable: Timetable,
    tick: Tick,
}

fn draw(words: &[u64]) -> f64 {
    hash::share(hash::of_words(words))
}

fn secret(words: [u64; 3]) -> [u8; 32] {
    std::array::from_fn(|place| hash::of_words(&[words[0], words[1], words[2], place as u64]) as u8)
}

fn id_of(index: usize) -> CellId {
    CellId(index as u32 + 1)
}

impl<C: BorrowMut<Client>> Community<C> {
    /// Founds a world, some seconds before tick 0. Its hosts join in the steps until then.
    pub fn new(mut plan: Plan) -> Result<Self, String> {
        let (seed, rules, notary) = (plan.seed, plan.schema.rules, Notary::remembering());
        let (first, keys) = (
            Tick(-rules.ticks_in(PRELUDE_S)),
            Vec::from_iter((0..plan.hosts).map(|index| Key::new(secret([seed, index as u64, 0])))),
        );
        let foundation =
            Foundation::new(&keys[0], Recipe::new(plan.settings.clone(), &plan.schema), seed, first)?;
        let computers = keys.iter().enumerate().map(|(index, key)| Computer {
            stage: Stage::Off,
            key: key.clone(),
            permit: Permit::new(&keys[0], id_of(index), key.public()),
            skew_nanos: hash::of_words(&[seed, index as u64]) as i64 >> 20,
            lives: 0,
            next_wake: None,
            stalled_until: Time(0),
            cut_until: Time(0),
        });
        let origin = Time(0) + Duration::from_secs_f64(rules.seconds_at(Tick(-first.0)));
        let faults = Faults::new(&mut plan);
        let mut community = Self {
            log: Box::new(|_, _| {}),
            expelled: BTreeMap::new(),
            suspected: BTreeSet::new(),
            network: Network::new(seed),
            conditions: Conditions { clients: LOCAL, ..Conditions::default() },
            computers: computers.collect(),
            court: Court::new(foundation.clone(), plan.schema.clone(), (plan.replayer)(), notary.clone()),
            notary,
            cheater: plan.cheat.map(|_| (draw(&[seed, 1]) * plan.hosts as f64) as usize),
            visitors: Vec::new(),
            lines: Vec::new(),
            checker: Checker::new(plan.schema.clone()),
            returned: Vec::new(),
            faults,
            gauge: Gauge::default(),
            timetable: Timetable::new(Tempo::full_speed(origin), rules.tick_rate),
            tick: first,
            foundation,
            plan,
        };
        community.found();
        for index in 1..community.plan.hosts {
            community.start(
                index,
                Duration::from_secs_f64(JOINING_S * index as f64 / community.plan.hosts as f64),
            );
        }
        Ok(community)
    }

    /// The last tick that is due.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// The time on the players' clocks.
    pub fn now(&self) -> Time {
        self.network.now
    }

    /// The host that has been made to cheat.
    pub fn cheater(&self) -> Option<CellId> {
        self.cheater.map(id_of)
    }

    /// Those that run.
    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        running(&self.computers)
    }

    /// One of them, to act on.
    pub fn host(&mut self, id: CellId) -> Option<&mut Host> {
        let Stage::Running(host) = &mut self.computers.get_mut(id.0.checked_sub(1)? as usize)?.stage else {
            return None;
        };
        Some(host)
    }

    /// Connects a player to a host.
    pub fn add_client(&mut self, host: CellId, client: C) {
        let (index, gateway) = (self.visitors.len(), host.0 as usize - 1);
        self.visitors.push(Visitor::new(client, index, gateway));
        self.lines.push(Line::new(&self.conditions));
        self.connect(index, gateway);
    }

    /// The players whose visits go on.
    pub fn clients(&mut self) -> impl Iterator<Item = &mut C> {
        self.visitors.iter_mut().filter(|visitor| visitor.closed.is_none()).map(|visitor| &mut visitor.client)
    }

    /// The hosts that have come back after a crash since the last call.
    pub fn take_returned(&mut self) -> Vec<CellId> {
        std::mem::take(&mut self.returned)
    }

    /// Lets the time of one tick pass.
    pub fn step(&mut self) {
        self.tick = self.tick + 1;
        self.disturb();
        for quarters in [0, 2] {
            (0..self.visitors.len()).for_each(|index| self.flush_client(index));
            self.run_until(self.timetable.after(self.tick, quarters));
        }
        if self.tick >= Tick(0) {
            self.gauge.observe(
                (self.tick, self.network.now),
                &self.plan.schema,
                &running(&self.computers).collect::<Vec<_>>(),
            );
        }
    }

    /// Has every host seal its log, and gives what was measured.
    pub fn finish(&mut self) -> Reading {
        let reading = self.gauge.read(&self.plan.schema, &running(&self.computers).collect::<Vec<_>>());
        for index in 0..self.computers.len() {
            self.host(id_of(index)).into_iter().for_each(Host::finish_log);
            self.attend(index);
        }
        reading
    }
}

fn running(computers: &[Computer]) -> impl Iterator<Item = &Host> {
    computers
        .iter()
        .filter_map(|computer| if let Stage::Running(host) = &computer.stage { Some(&**host) } else { None })
}
