//! `sim`: the mesh in virtual time, and what its checkers found.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use cellmesh_sim::{Checker, Conditions};
use cellmesh_wire::Tick;
use cellmesh_wire::report::Counters;
use cellmesh_wire::schema::Schema;
use hdrhistogram::Histogram;
use serde::Serialize;

use super::Invocation;
use super::args::SimArgs;
use super::network::NetworkArgs;
use super::output::{Failure, figures};
use crate::Error;
use crate::error::cannot;
use crate::sim::Simulation;
use crate::table::{Sheet, Table};

const DEFAULT_CELLS: u16 = 4;
const DEFAULT_PLAYERS: u16 = 100;
/// The time that the masts are given before the balance is measured.
const SETTLING_S: f64 = 5.0;

#[derive(Serialize)]
struct Report {
    ticks: i64,
    cells: u16,
    entities: usize,
    #[serde(flatten)]
    counters: Counters,
    stale_causes: Vec<String>,
    /// The busiest cell's entities over the mean, at the 95th percentile of the ticks after the settling.
    balance_p95: Option<f64>,
    down_bytes_per_s_max: u64,
    world_hash: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    faults: Option<usize>,
    violations: u64,
}

impl Report {
    fn describe(&self, seconds: f64) -> String {
        let Counters { handovers, stale_ticks, messages_sent, messages_handled, clamped_moves, .. } =
            self.counters;
        let causes = self.stale_causes.iter().fold(String::new(), |text, cause| text + "; " + cause);
        let balance = self.balance_p95.map(|ratio| format!("busiest cell {ratio:.2} times the mean, at p95"));
        let mut rows = vec![
            ("ticks", format!("{} on {} cells", self.ticks, self.cells)),
            ("entities", self.entities.to_string()),
            ("handovers", format!("{handovers}, {:.1} a second", handovers as f64 / seconds.max(1.0))),
            ("balance", balance.unwrap_or_else(|| format!("measured after the first {SETTLING_S} s"))),
            ("messages", format!("{messages_sent} sent, {messages_handled} handled")),
            ("clamped moves", clamped_moves.to_string()),
            ("download", format!("at most {} B to a client in any second", self.down_bytes_per_s_max)),
            ("stale ticks", format!("{stale_ticks}{causes}")),
            ("world hash", self.world_hash.clone()),
            ("violations", self.violations.to_string()),
        ];
        rows.extend(self.faults.map(|count| ("faults", count.to_string())));
        figures(&rows)
    }
}

/// What is noted after each tick.
struct Observer<'a> {
    schema: &'a Schema,
    cells: u16,
    dump: Option<Table<File>>,
    /// In thousandths.
    balance: Histogram<u64>,
}

impl Observer<'_> {
    fn observe(&mut self, checker: &Checker) -> io::Result<()> {
        let (tick, rows, rules) = (checker.tick(), checker.rows(), &self.schema.rules);
        let mut counts = BTreeMap::<_, u64>::new();
        let placed =
            rows.iter().filter(|row| self.schema.kind(row.kind).is_some_and(|kind| kind.body.is_some()));
        placed.for_each(|row| *counts.entry(row.cell).or_default() += 1);
        if let Some(busiest) = counts.values().max().filter(|_| rules.seconds_at(tick) >= SETTLING_S) {
            self.balance
                .saturating_record(1000 * busiest * u64::from(self.cells) / counts.values().sum::<u64>());
        }
        let dump = self.dump.as_mut().filter(|_| tick.is_every(rules.tick_rate.into()));
        dump.map_or(Ok(()), |table| table.write_world(tick, rows))
    }
}

/// The file that `--dump` names, with its header written.
pub(super) fn open_dump(
    args: &SimArgs,
    invocation: &Invocation,
    schema: &Schema,
) -> Result<Option<Table<File>>, Error> {
    let trace = invocation.games.trace().and_then(|file| Path::new(file).canonicalize().ok());
    if trace.is_some() && trace == args.dump.as_ref().and_then(|file| file.canonicalize().ok()) {
        return Err(Error::new("--dump would overwrite the trace: name another file"));
    }
    args.dump.as_deref().map(|path| create_dump(path, schema)).transpose()
}

pub(super) fn create_dump(path: &Path, schema: &Schema) -> Result<Table<File>, Error> {
    let table = File::create(path).and_then(|file| Table::of_dump(schema, Sheet::new(file, false)));
    table.map_err(|error| cannot("write", path, error))
}

pub(super) fn run(args: &SimArgs, invocation: &Invocation) -> Result<(), Failure> {
    let (game, cells) = (invocation.games.build()?, args.cells.unwrap_or(DEFAULT_CELLS));
    let (schema, path) = (game.schema()?, args.dump.as_deref().unwrap_or(Path::new("")));
    let unwritable = |error: io::Error| cannot("write", path, error);
    let dump = open_dump(args, invocation, &schema)?;
    let balance = Histogram::new_with_max(256_000, 4).map_err(Error::new)?;
    let mut observer = Observer { schema: &schema, cells, dump, balance };

    let players = args.players.unwrap_or(if game.has_bots() { DEFAULT_PLAYERS } else { 0 });
    let builder = Simulation::builder(&game).cells(cells.into()).bots(players.into());
    let NetworkArgs { loss, delay, jitter } = args.network;
    let builder = builder.client_links(delay.unwrap_or(Conditions::default().clients.delay), jitter, loss);
    let mut simulation = builder.seed(args.seed).faults(args.faults).start()?;
    let end = Tick((args.seconds.as_secs_f64() * f64::from(schema.rules.tick_rate)).round() as i64);
    let bar = invocation.output.progress(end.0 as u64);
    let mut written = observer.observe(simulation.checker());
    let mut observe = |checker: &Checker| {
        if written.is_ok() {
            written = observer.observe(checker);
        }
    };
    // Under faults the world's time can stand still or go back, so the simulation's own is counted.
    for step in 0.. {
        let reached = if args.faults { step } else { simulation.tick().number() };
        if reached >= end.0 || invocation.stop.is_set() {
            break;
        }
        bar.set_position(reached as u64);
        simulation.step_observed(&mut observe);
    }
    if args.faults && !invocation.stop.is_set() {
        simulation.heal_observed(&mut observe);
    }
    drop(bar);
    written.and_then(|()| observer.dump.map_or(Ok(()), |table| table.sheet.finish())).map_err(unwritable)?;

    let (checker, balance) = (simulation.checker(), &observer.balance);
    let report = Report {
        ticks: checker.tick().0,
        cells,
        entities: checker.rows().len(),
        counters: checker.counters(),
        stale_causes: simulation.stale_causes(),
        balance_p95: (!balance.is_empty()).then(|| balance.value_at_quantile(0.95) as f64 / 1000.0),
        down_bytes_per_s_max: simulation.down_bytes_per_s_max(),
        world_hash: format!("{:016x}", checker.world_hash()),
        faults: args.faults.then(|| simulation.faults()),
        violations: simulation.violation_count(),
    };
    invocation.output.report(&report, || report.describe(schema.rules.seconds_at(checker.tick())))?;
    match simulation.violations().first() {
        Some(first) => Err(Error::new(format!(
            "the contract was broken, first at {first}. --seed {} replays it",
            args.seed
        ))
        .into()),
        None => Ok(()),
    }
}
