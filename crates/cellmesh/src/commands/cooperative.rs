//! `sim --cooperative`: hosts in virtual time, beside what one central server would send for the same game.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use cellmesh_host::log::Record;
use cellmesh_host::{Cheat, HEADER_BYTES};
use cellmesh_sim::Link;
use cellmesh_sim::cooperative::Reading;
use cellmesh_wire::Tick;
use clap::Args;
use serde::Serialize;

use super::Invocation;
use super::args::SimArgs;
use super::network::{NetworkArgs, share};
use super::output::{Failure, figures};
use super::sim::open_dump;
use crate::error::cannot;
use crate::server::logs::{self, LogWriter};
use crate::sim::Simulation;
use crate::sim::cooperative::{Cooperative, Terms, USUAL_LINK};
use crate::table::Line;
use crate::{Error, Game};

const DEFAULT_HOSTS: u16 = 25;
/// The central server is measured for at most this long, after this long.
const CENTRAL_S: (f64, f64) = (5.0, 1.0);
/// What a packet with one update has besides that and IP and UDP: the box's sender, count and tag, and three codes and lengths.
const FRAMING_BYTES: usize = 25;

#[derive(Args)]
#[command(next_help_heading = "Cooperative worlds")]
pub(super) struct CooperativeArgs {
    /// Run hosts with no central server. --loss, --delay and --jitter are then between hosts
    #[arg(long = "cooperative", id = "cooperative")]
    pub is_on: bool,
    /// Make one host cheat: god-mode, timestamp, inconsistency, map-hack, suppress-update, hijack, ignore-hit, rewrite-log or garble
    #[arg(long, value_name = "NAME", requires = "cooperative")]
    cheat: Option<Cheat>,
    /// Write each host's log in this folder, for `audit` and `replay`
    #[arg(long, value_name = "DIR", requires = "cooperative")]
    logs: Option<PathBuf>,
    /// Crash this share of the hosts at once, half way through: 0.1 or 10%
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "cooperative")]
    crash: Option<f64>,
}

#[derive(Serialize)]
struct Report {
    ticks: i64,
    hosts: u16,
    hosts_left: usize,
    entities: usize,
    in_sight: Option<f64>,
    hops_median: Option<f64>,
    hops_p95: Option<f64>,
    discovery_ms_median: Option<f64>,
    discovery_ms_p95: Option<f64>,
    missing_after_100ms: Option<f64>,
    missing_after_400ms: Option<f64>,
    /// A host's mean, and with `_max` the busiest host's.
    node_bytes_per_s: f64,
    node_bytes_per_s_max: f64,
    audit_bytes_per_s: f64,
    total_bytes_per_s_max: f64,
    central_bytes_per_s: f64,
    /// Worked out, and not run: one update of the mean length to every other host in each period.
    broadcast_bytes_per_s: Option<f64>,
    /// What all hosts send without the audit, over what the central server does.
    aggregate_overhead: Option<f64>,
    directory_load_ratio: Option<f64>,
    directory_load_ratio_worst: Option<f64>,
    faults: usize,
    crashes: usize,
    /// Absent if none crashed, or the directory was not whole by the end.
    recovery_s: Option<f64>,
    cheaters: Vec<u32>,
    expelled: Vec<u32>,
    suspected: Vec<u32>,
    #[serde(skip)]
    charges: Vec<String>,
}

impl Report {
    fn describe(&self) -> String {
        let number =
            |value: Option<f64>, digits: usize| value.map_or("-".into(), |value| format!("{value:.digits$}"));
        let percent = |share: Option<f64>| number(share.map(|share| share * 100.0), 2);
        let hosts = |list: &[u32]| {
            if list.is_empty() {
                "nobody".into()
            } else {
                list.iter().map(|host| format!("host {host}")).collect::<Vec<_>>().join(", ")
            }
        };
        let Self { node_bytes_per_s: node, node_bytes_per_s_max: most, audit_bytes_per_s: audit, .. } = self;
        let mut rows = vec![
            (
                "ticks",
                format!("{} on {} hosts, of which {} are left", self.ticks, self.hosts, self.hosts_left),
            ),
            (
                "entities",
                format!("{}; a player has {} others in sight", self.entities, number(self.in_sight, 1)),
            ),
            ("hops", format!("median {}, p95 {}", number(self.hops_median, 0), number(self.hops_p95, 0))),
            (
                "discovery",
                format!(
                    "median {} ms, p95 {} ms",
                    number(self.discovery_ms_median, 0),
                    number(self.discovery_ms_p95, 0)
                ),
            ),
            (
                "missing",
                format!(
                    "{}% after 100 ms, {}% after 400 ms",
                    percent(self.missing_after_100ms),
                    percent(self.missing_after_400ms)
                ),
            ),
            ("a host sends", format!("{node:.0} B/s, and {audit:.0} for the audit")),
            ("the busiest", format!("{most:.0} B/s, and {:.0} with the audit", self.total_bytes_per_s_max)),
            (
                "a central server",
                format!(
                    "{:.0} B/s; all hosts send {} times that, audit aside",
                    self.central_bytes_per_s,
                    number(self.aggregate_overhead, 1)
                ),
            ),
            ("broadcast", format!("{} B/s a host, worked out", number(self.broadcast_bytes_per_s, 0))),
            (
                "directory load",
                format!(
                    "busiest host {} times the mean; {} in the worst 10 s",
                    number(self.directory_load_ratio, 2),
                    number(self.directory_load_ratio_worst, 2)
                ),
            ),
        ];
        rows.retain(|row| row.0 != "a central server" || self.aggregate_overhead.is_some());
        let recovery = self.recovery_s.map_or("not whole again by the end".into(), |seconds| {
            format!("whole {seconds:.1} s after the last")
        });
        rows.extend((self.faults > 0).then(|| ("faults", self.faults.to_string())));
        rows.extend(
            (self.crashes > 0).then(|| ("crashes", format!("{}; discovery was {recovery}", self.crashes))),
        );
        rows.push(("cheating", hosts(&self.cheaters)));
        rows.extend(self.charges.iter().map(|charge| ("expelled", charge.clone())));
        rows.extend(self.charges.is_empty().then(|| ("expelled", hosts(&[]))));
        rows.push(("suspected", hosts(&self.suspected)));
        figures(&rows)
    }
}

/// What a cluster sends all its players in a second, with headers.
fn central_bytes_per_s(game: &Game, players: usize, args: &SimArgs) -> Result<f64, Error> {
    if players == 0 {
        return Ok(0.0);
    }
    let _quiet = tracing::subscriber::set_default(tracing::subscriber::NoSubscriber::new());
    let builder = Simulation::builder(game).bots(players).seed(args.seed);
    let mut simulation = builder
        .client_links(args.network.delay.unwrap_or(USUAL_LINK.delay), args.network.jitter, 0.0)
        .start()?;
    simulation.run_seconds(CENTRAL_S.1);
    let (before, seconds) =
        (simulation.bots_received_bytes(), args.seconds.as_secs_f64().ceil().clamp(1.0, CENTRAL_S.0));
    simulation.run_seconds(seconds);
    Ok((simulation.bots_received_bytes() - before) as f64 / seconds)
}

/// Has the hosts' records written to a folder. The result gets the first error.
fn keep_logs(folder: &Path, world: &mut Cooperative) -> Result<Rc<RefCell<Result<(), Error>>>, Error> {
    logs::make_folder(folder)?;
    if let Some(file) = logs::list(folder).map_err(|error| cannot("read", folder, error))?.first() {
        // Two runs with one seed are one world with two histories.
        return Err(Error::new(format!("{} is there already: give --logs an empty folder", file.display())));
    }
    let (folder, foundation, outcome) =
        (folder.to_owned(), world.community.foundation.clone(), Rc::new(RefCell::new(Ok(()))));
    let (mut writers, written) = (BTreeMap::new(), outcome.clone());
    world.community.log = Box::new(move |host, record| {
        let open =
            || LogWriter::new(&folder, &format!("host-{host}"), Record::World(foundation.clone(), host));
        if written.borrow().is_ok() {
            *written.borrow_mut() = writers.entry(host).or_insert_with(open).write(&record);
        }
    });
    Ok(outcome)
}

pub(super) fn run(args: &SimArgs, invocation: &Invocation) -> Result<(), Failure> {
    let (hosts, CooperativeArgs { cheat, logs, crash, .. }) =
        (args.cells.unwrap_or(DEFAULT_HOSTS), &args.cooperative);
    let (game, settings) = invocation.games.build_for_hosts(args.players.unwrap_or(hosts).into())?;
    let (schema, bots) =
        (game.cooperative_schema()?, args.players.unwrap_or(if game.has_bots() { hosts } else { 0 }).into());
    if cheat.is_some() && (hosts < 3 || bots < hosts.into()) {
        return Err(Error::new("--cheat needs at least 3 hosts, and a player on each").into());
    }
    let NetworkArgs { loss, delay, jitter } = args.network;
    let link = Link { delay: delay.unwrap_or(USUAL_LINK.delay), jitter, loss };
    let terms = Terms {
        hosts: hosts.into(),
        bots,
        seed: args.seed,
        link,
        settings,
        cheat: *cheat,
        has_faults: args.faults,
    };
    let (mut world, mut dump) = (Cooperative::new(&game, terms)?, open_dump(args, invocation, &schema)?);
    let written = logs.as_deref().map(|folder| keep_logs(folder, &mut world)).transpose()?;

    let (rules, first) = (schema.rules, world.community.tick());
    let end = Tick((args.seconds.as_secs_f64() * f64::from(rules.tick_rate)).round() as i64);
    let bar = invocation.output.progress((end - first) as u64);
    while world.community.tick() < end && !invocation.stop.is_set() {
        world.step();
        let tick = world.community.tick();
        crash.iter().filter(|_| tick.0 == end.0 / 2).for_each(|&share| world.community.crash_share(share));
        if let Some(table) = dump.as_mut().filter(|_| tick.0 >= 0 && tick.is_every(rules.tick_rate.into())) {
            let all = world
                .community
                .hosts()
                .flat_map(|host| host.cell().entities().map(|entity| (entity, host.id())));
            let mut born: Vec<_> = all.filter(|each| each.0.unborn_until.is_none()).collect();
            born.sort_by_key(|each| each.0.id);
            let time = rules.seconds_at(tick);
            let mut lines = born.into_iter().map(|(it, host)| Line {
                time,
                id: it.id,
                kind: it.kind,
                cell: Some(host),
                at: Some(it.at),
                record: &it.record,
            });
            lines.try_for_each(|line| table.write(&line)).and_then(|()| table.sheet.flush())?;
        }
        bar.inc(1);
    }
    let (community, central) = (&mut world.community, central_bytes_per_s(&game, bots, args)?);
    let Reading {
        in_sight,
        hops,
        discovery_ms,
        missing,
        node_bytes_per_s: node,
        audit_bytes_per_s,
        bytes_per_s,
        update_bytes,
        directory_ratio,
        recovery_s,
    } = community.finish();
    drop(bar);
    written.map_or(Ok(()), |written| written.replace(Ok(())))?;
    let packets_per_s = f64::from(hosts - 1) * rules.update_rate();
    let report = Report {
        ticks: community.tick().0,
        hosts,
        hosts_left: community.hosts().count(),
        entities: community.hosts().map(|host| host.figures().entities).sum(),
        in_sight,
        hops_median: hops.map(|it| it[0]),
        hops_p95: hops.map(|it| it[1]),
        discovery_ms_median: discovery_ms.map(|it| it[0]),
        discovery_ms_p95: discovery_ms.map(|it| it[1]),
        missing_after_100ms: missing[0],
        missing_after_400ms: missing[1],
        node_bytes_per_s: node.mean.round(),
        node_bytes_per_s_max: node.most.round(),
        audit_bytes_per_s: audit_bytes_per_s.mean.round(),
        total_bytes_per_s_max: bytes_per_s.most.round(),
        central_bytes_per_s: central.round(),
        broadcast_bytes_per_s: update_bytes
            .map(|bytes| (packets_per_s * (bytes + (HEADER_BYTES + FRAMING_BYTES) as f64)).round()),
        aggregate_overhead: (central > 0.0).then(|| node.mean * f64::from(hosts) / central),
        directory_load_ratio: directory_ratio[0],
        directory_load_ratio_worst: directory_ratio[1],
        faults: community.faults().0,
        crashes: community.faults().1,
        recovery_s: recovery_s.filter(|seconds| seconds.is_finite()),
        cheaters: community.cheater().into_iter().map(|host| host.0).collect(),
        expelled: community.expelled.keys().map(|host| host.0).collect(),
        suspected: community
            .suspected
            .iter()
            .filter(|host| !community.expelled.contains_key(host))
            .map(|host| host.0)
            .collect(),
        charges: community
            .expelled
            .iter()
            .map(|(host, (why, by))| format!("host {host}, by {} others, for {why}", by.len()))
            .collect(),
    };
    invocation.output.report(&report, || report.describe())?;
    match report.expelled.iter().find(|host| !report.cheaters.contains(host)) {
        Some(host) => Err(Error::new(format!(
            "host {host} is honest and was expelled: is the game deterministic? --seed {} replays it",
            args.seed
        ))
        .into()),
        None => Ok(()),
    }
}
