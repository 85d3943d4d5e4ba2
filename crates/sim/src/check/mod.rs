//! The contract, checked from the cells' journals against the whole world, which no cell has.

mod checkpoints;
mod inputs;
mod journals;
mod mail;
mod motion;
mod ownership;
mod perception;
mod transfers;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cellmesh_cell::Cell;
use cellmesh_cell::journal::{Crossing, Event, TurnRecord};
use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::control::Row;
use cellmesh_wire::play::Uplink;
use cellmesh_wire::report::Counters;
use cellmesh_wire::schema::{Body, Schema};
use cellmesh_wire::transfer::Pass;
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{CellId, EntityId, SessionId, Tick, Time, hash, news};
use rustc_hash::FxHashMap;

pub(crate) use self::transfers::Transfers;

/// The most violations that are kept in words. All are counted.
const MAX_DESCRIBED: usize = 100;
/// A promise about timing is excused this close to a stale tick, in seconds. Some lateness is noticed only later.
const EXCUSE_S: f64 = 3.0;

/// A breach of the contract.
#[derive(Clone, Debug)]
pub struct Violation {
    /// When.
    pub tick: Tick,
    /// Which checker saw it.
    pub checker: &'static str,
    /// What it saw.
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tick {}, {}: {}", self.tick, self.checker, self.what)
    }
}

#[derive(Debug, Default)]
struct Findings {
    /// Counts by tick and by whether a stale tick excuses them, with the words for the first.
    counts: BTreeMap<(Tick, bool), (u64, Vec<Violation>)>,
    /// How many that nothing excuses have words.
    described: usize,
}

impl Findings {
    fn add(&mut self, (tick, checker): (Tick, &'static str), is_excusable: bool, what: fmt::Arguments<'_>) {
        let (count, described) = self.counts.entry((tick, is_excusable)).or_default();
        *count += 1;
        let is_first_of_its_sort = *count < 4 || described.iter().all(|each| each.checker != checker);
        if is_excusable && is_first_of_its_sort || !is_excusable && self.described < MAX_DESCRIBED {
            self.described += usize::from(!is_excusable);
            described.push(Violation { tick, checker, what: what.to_string() });
        }
    }
}

/// One tick, as a checker gets it.
struct Case<'a> {
    tick: Tick,
    start: Tick,
    /// The last tick that some cell did not run. What is missing may be waiting there.
    last_gap: Tick,
    schema: &'a Schema,
    before: &'a FxHashMap<EntityId, Row>,
    after: &'a FxHashMap<EntityId, Row>,
    events: &'a [Event],
    turns: FxHashMap<EntityId, &'a TurnRecord>,
    checker: &'static str,
    findings: &'a mut Findings,
}

impl Case<'_> {
    /// Reports the breach of a promise that always holds.
    fn breach(&mut self, what: fmt::Arguments<'_>) {
        self.findings.add((self.tick, self.checker), false, what);
    }

    /// Reports the breach of a promise that holds while no tick is stale.
    fn mistiming(&mut self, what: fmt::Arguments<'_>) {
        self.findings.add((self.tick, self.checker), true, what);
    }

    fn body(&self, id: EntityId) -> Option<Body> {
        self.schema.kind(self.before.get(&id)?.kind)?.body
    }
}

fn digest(row: &Row) -> u64 {
    news::digest(row.id, row.kind, row.at, &row.record)
}

/// Puts the cells' journals together, tick by tick.
#[derive(Debug)]
pub struct Checker {
    schema: Schema,
    tick: Tick,
    world: FxHashMap<EntityId, Row>,
    hash: u64,
    last_gap: Tick,
    /// What has named each world, the present one last, and the tick at which that starts.
    origins: Vec<Time>,
    start: Tick,
    journals: journals::Journals,
    /// Those of every cell that has run, in each world.
    counters: BTreeMap<(Time, CellId), Counters>,
    stale: BTreeMap<Tick, &'static str>,
    /// The ticks in which a fault went on. What it holds up makes a tick stale only when it arrives.
    faulty: BTreeSet<Tick>,
    /// The violations in earlier worlds: how many, and the first.
    earlier: (u64, Vec<Violation>),
    checkpoints: checkpoints::Checkpoints,
    findings: Findings,
    ownership: ownership::Ownership,
    perception: perception::Perception,
    mail: mail::Mail,
    motion: motion::Motion,
    inputs: inputs::Inputs,
    /// For the checker that sees all zones.
    crossings: Vec<(Pass, Tick, Crossing)>,
}

impl Checker {
    pub(crate) fn new(schema: Schema) -> Self {
        Self {
            tick: schema.rules.genesis() - 1,
            schema,
            world: FxHashMap::default(),
            hash: 0,
            last_gap: Tick::LONG_AGO,
            origins: Vec::new(),
            start: Tick(0),
            journals: Default::default(),
            faulty: BTreeSet::new(),
            earlier: Default::default(),
            checkpoints: Default::default(),
            counters: BTreeMap::new(),
            stale: BTreeMap::new(),
            findings: Findings::default(),
            ownership: Default::default(),
            perception: Default::default(),
            mail: Default::default(),
            motion: Default::default(),
            inputs: Default::default(),
            crossings: Vec::new(),
        }
    }

    /// Begins again if the master has founded another world, which it does from the checkpoint that it has loaded.
    pub(crate) fn follow_world(&mut self, origin: Time, checkpoint: Option<&Checkpoint>) {
        if self.origins.contains(&origin) {
            return;
        }
        while self.check_next() {}
        let earlier = (self.violation_count(), self.violations().into_iter().cloned().collect());
        let old = std::mem::replace(self, Self::new(self.schema.clone()));
        (self.origins, self.hash, self.counters, self.earlier) =
            (old.origins, old.hash, old.counters, earlier);
        self.origins.push(origin);
        if let Some(checkpoint) = checkpoint {
            (self.start, self.tick) = (checkpoint.tick, checkpoint.tick + self.tick.0);
            self.checkpoints.resume(checkpoint);
            self.ownership.resume(checkpoint);
            self.mail.resume(checkpoint);
            self.motion.resume(checkpoint);
        }
    }

    /// Keeps the violations of a zone that has ended.
    pub(crate) fn take_over(&mut self, zone: &ZoneId, mut other: Self) {
        while other.check_next() {}
        let name = |it: &Violation| Violation { what: format!("in zone {zone}, {}", it.what), ..it.clone() };
        self.earlier.0 += other.violation_count();
        self.earlier.1.extend(other.violations().into_iter().map(name));
    }

    pub(crate) fn take_crossings(&mut self) -> impl Iterator<Item = (Pass, Tick, Crossing)> {
        self.crossings.drain(..)
    }

    /// The zone's schema.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The world time from a tick to the last that has been checked.
    pub fn seconds_since(&self, tick: Tick) -> f64 {
        self.schema.rules.seconds_at(Tick(self.tick - tick))
    }

    pub(crate) fn check_checkpoint(&mut self, checkpoint: Result<&Checkpoint, &String>) {
        match checkpoint {
            // One of a world that has just ended can no longer be compared with it.
            Ok(checkpoint) if checkpoint.tick > self.start => self.checkpoints.expect(checkpoint),
            Ok(_) => {}
            Err(error) => self.report("checkpoints", format_args!("{error}")),
        }
    }

    pub(crate) fn report(&mut self, checker: &'static str, what: fmt::Arguments<'_>) {
        self.findings.add((self.tick, checker), false, what);
    }

    pub(crate) fn note_fault(&mut self) {
        self.faulty.extend(self.journals.furthest());
    }

    /// Why a tick of the last second was stale, if one was.
    pub(crate) fn recent_stale_cause(&self) -> Option<&'static str> {
        self.stale.range(self.tick - self.schema.rules.ticks_in(1.0)..).next().map(|each| *each.1)
    }

    pub(crate) fn take_journal(&mut self, cell: &mut Cell) {
        let origin = cell.member().roster().world.as_ref().map(|world| world.origin);
        let (events, Some(id), Some(origin)) = (cell.take_journal(), cell.id(), origin) else { return };
        if Some(&origin) != self.origins.last() {
            return;
        }
        if !events.is_empty() {
            self.counters.insert((origin, id), cell.report().counters);
        }
        for (_, event) in &events {
            if let Event::Seated(player, Some(entity)) = *event {
                self.inputs.drivers.insert(entity, player);
            }
        }
        self.journals.add((id, cell), events, self.tick);
    }

    /// How many worlds there have been.
    pub(crate) fn worlds(&self) -> usize {
        self.origins.len()
    }

    pub(crate) fn driver_of(&self, entity: EntityId) -> Option<SessionId> {
        self.inputs.drivers.get(&entity).copied()
    }

    pub(crate) fn expect_inputs(&mut self, player: SessionId, uplink: &Uplink<'_>) {
        self.inputs.expect(player, uplink);
    }

    pub(crate) fn check_next(&mut self) -> bool {
        let tick = self.tick + 1;
        let Some((mut events, is_gap)) = self.journals.take(tick) else { return false };
        if is_gap {
            self.faulty.insert(tick);
        }
        if self.faulty.range(tick - 1..=tick).next().is_some() {
            self.last_gap = tick;
        }
        let mut census = Vec::new();
        for event in &mut events {
            if let Event::Census(rows, stale) = event {
                census.append(rows);
                self.stale.extend(stale.map(|cause| (tick, cause)));
            } else if let Event::Crossing(pass, tick, step) = *event {
                self.crossings.push((pass, tick, step));
            }
        }
        let (after, doubled) = self.ownership.assemble(&self.world, census, &events);
        let turns =
            events.iter().filter_map(|event| if let Event::Turn(turn) = event { Some(turn) } else { None });
        let turns = turns.map(|turn| (turn.id, turn)).collect();
        let (schema, before, findings) = (&self.schema, &self.world, &mut self.findings);
        let mut case = Case {
            tick,
            start: self.start,
            last_gap: self.last_gap,
            schema,
            before,
            after: &after,
            events: &events,
            turns,
            checker: "",
            findings,
        };
        self.ownership.check(&mut case, &doubled);
        self.perception.check(&mut case);
        self.mail.check(&mut case);
        self.motion.check(&mut case);
        self.inputs.check(&mut case);
        if tick >= self.start {
            let sum = after.values().map(digest).fold(0, u64::wrapping_add);
            self.hash = hash::of_words(&[self.hash, sum]);
            let sum = self.checkpoints.restored.take().map_or(sum, |ids| {
                ids.iter().filter_map(|id| after.get(id)).map(digest).fold(0, u64::wrapping_add)
            });
            // The first entities are born late if their cell is.
            if let Some(wrong) = self.checkpoints.check(tick, sum) {
                let what = format_args!("the checkpoint of tick {wrong} is not the world as it stood");
                self.findings.add((tick, "checkpoints"), wrong == self.start, what);
            }
        }
        (self.tick, self.world) = (tick, after);
        true
    }

    /// The last tick that has been checked.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    /// Every entity at the end of that tick, in order of id.
    pub fn rows(&self) -> Vec<&Row> {
        let mut rows: Vec<_> = self.world.values().collect();
        rows.sort_unstable_by_key(|row| row.id);
        rows
    }

    /// One of them.
    pub fn row(&self, id: EntityId) -> Option<&Row> {
        self.world.get(&id)
    }

    /// A hash of every field of every entity in every tick from 0. Owners are not in it.
    pub fn world_hash(&self) -> u64 {
        self.hash
    }

    /// The sums of all cells' counters.
    pub fn counters(&self) -> Counters {
        self.counters.values().fold(Counters::default(), |mut sum, &counters| {
            sum += counters;
            sum
        })
    }

    /// Why ticks were stale.
    pub fn stale_causes(&self) -> BTreeSet<&'static str> {
        self.stale.values().copied().collect()
    }

    fn is_excused(&self, tick: Tick) -> bool {
        let span = self.schema.rules.ticks_in(EXCUSE_S);
        let near = tick - span..=tick + span;
        self.stale.range(near.clone()).next().is_some() || self.faulty.range(near).next().is_some()
    }

    fn unexcused(&self) -> impl Iterator<Item = (bool, &(u64, Vec<Violation>))> {
        let counts = self.findings.counts.iter();
        let counts = counts.filter(|&(&(tick, is_excusable), _)| !(is_excusable && self.is_excused(tick)));
        counts.map(|(&(_, is_excusable), found)| (is_excusable, found))
    }

    /// How many violations there have been.
    pub fn violation_count(&self) -> u64 {
        self.earlier.0 + self.unexcused().map(|each| each.1.0).sum::<u64>()
    }

    /// The first of them.
    pub fn violations(&self) -> Vec<&Violation> {
        let first = |excusable: bool| {
            self.unexcused()
                .filter(move |each| each.0 == excusable)
                .flat_map(|each| &each.1.1)
                .take(MAX_DESCRIBED)
        };
        let mut present: Vec<_> = first(false).chain(first(true)).collect();
        present.sort_by_key(|violation| violation.tick);
        self.earlier.1.iter().take(MAX_DESCRIBED).chain(present).collect()
    }
}
