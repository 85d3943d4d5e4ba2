//! `status`, `dump`, `drain` and `kick`: what an operator asks of a running mesh.

use std::fmt::Write;
use std::io::{self, BufWriter, Read};
use std::time::{Duration, Instant};

use cellmesh_master::balance::GrapeStatus;
use cellmesh_master::{Status, ZoneStatus};
use cellmesh_net::http::Remote;
use cellmesh_wire::zones::{FIRST_ZONE, ZoneId};
use serde_json::{Value, json};

use super::args::AdminArgs;
use super::output::{Failure, printable};
use super::{Invocation, secret};
use crate::Error;
use crate::table::Sheet;

const DRAIN_PATIENCE: Duration = Duration::from_secs(60);
const MAX_JSON_BYTES: u64 = 16 << 20;
/// The width of the bar of the cell with the most entities.
const BAR_WIDTH: u64 = 24;
/// The widest that a column of names gets.
const NAME_WIDTH: usize = 64;

fn ask(args: &AdminArgs, method: &str, path: &str) -> Result<impl Read + use<>, Error> {
    Remote::new(&args.admin)
        .and_then(|remote| remote.ask(method, path, secret().as_deref()))
        .map_err(Error::new)
}

pub(super) fn ask_json(args: &AdminArgs, method: &str, path: &str) -> Result<Value, Error> {
    let body = io::BufReader::new(ask(args, method, path)?.take(MAX_JSON_BYTES));
    serde_json::from_reader(body).map_err(|error| {
        Error::new(format!("{} did not answer as an admin address does: {error}", args.admin))
    })
}

fn ask_status(args: &AdminArgs, zone: &ZoneId) -> Result<Value, Error> {
    ask_json(args, "GET", &format!("/status?zone={zone}"))
}

pub(super) fn status(args: &AdminArgs, zone: &ZoneId, invocation: &Invocation) -> Result<(), Failure> {
    let status = ask_status(args, zone)?;
    invocation.output.report(&status, || match serde_json::from_value(status.clone()) {
        Ok(status) => describe(&status),
        // A cell's or a gateway's own figures.
        Err(_) => format!("{status:#}"),
    })
}

/// The whole mesh in one line.
pub(super) fn headline(status: &Status) -> String {
    let Status { tick, tick_rate, players, entities, counters, .. } = status;
    let Some(game) = status.game.as_deref().map(printable) else {
        return "no world yet: start a cell".into();
    };
    let zone =
        if status.zone == FIRST_ZONE { String::new() } else { format!(", zone {}", printable(&status.zone)) };
    let slowed =
        if status.speed < 1.0 { format!(" (slowed to speed {:.2})", status.speed) } else { String::new() };
    format!(
        "{game}{zone}: tick {tick} at {tick_rate} Hz{slowed}, {players} players, {entities} entities, {} handovers, {} stale ticks",
        counters.handovers, counters.stale_ticks
    )
}

/// The headline, and a line for each node.
pub(super) fn describe(status: &Status) -> String {
    let mut text = format!(
        "{}\n\ncell  state     backup  entities  ghosts  load µs  handovers  stale\n",
        headline(status)
    );
    let most = status.cells.iter().map(|cell| cell.entities).fold(1, u64::max);
    for cell in &status.cells {
        let state = format!("{:?}", cell.state).to_lowercase();
        let state = if cell.silent_ms > 1000 { "silent".into() } else { state };
        let backup = cell.backup.map_or("none".into(), |backup| backup.to_string());
        let bar = "#".repeat((cell.entities.saturating_mul(BAR_WIDTH) / most) as usize);
        let _ = writeln!(
            text,
            "{:>4}  {state:8}  {backup:>6}  {:>8}  {:>6}  {:>7}  {:>9}  {:>5}  {bar}",
            cell.id, cell.entities, cell.ghosts, cell.load_us, cell.handovers, cell.stale_ticks
        );
    }
    if !status.grapes.is_empty() {
        let _ = writeln!(text, "\n{}", describe_grapes(&status.grapes));
    }
    if !status.lost_cells.is_empty() {
        let _ = writeln!(text, "cells that went undrained: {:?}", status.lost_cells);
    }
    if let Some(tick) = status.checkpoint_tick {
        let _ = writeln!(text, "last checkpoint: tick {tick}");
    }
    if let Some(error) = &status.store_error {
        let _ = writeln!(text, "the last checkpoint failed: {}", printable(error));
    }
    if !status.set_aside.is_empty() {
        let _ = writeln!(text, "entities set aside for panics: {}", printable(&status.set_aside.join(", ")));
    }
    if !status.zones.is_empty() {
        let _ = writeln!(text, "\n{}\n{} transfers", describe_zones(&status.zones), status.transfers);
    }
    text.push_str("\ngateway  clients  sent MB  address\n");
    for gateway in &status.gateways {
        let (megabytes, address) = (gateway.sent_bytes as f64 / 1e6, printable(&gateway.address));
        let _ = writeln!(text, "{:>7}  {:>7}  {megabytes:>7.1}  {address}", gateway.id, gateway.clients);
    }
    text
}

fn describe_zones(zones: &[ZoneStatus]) -> String {
    let width = zones.iter().map(|zone| zone.id.len()).fold(10, usize::max).min(NAME_WIDTH);
    let mut text = format!("{:width$}      tick     Hz  players  entities  stale  cells", "other zone");
    for ZoneStatus { id, tick, tick_rate, players, entities, stale_ticks, cells, .. } in zones {
        let (id, cells) = (printable(id), cells.iter().map(u32::to_string).collect::<Vec<_>>().join(" "));
        let _ = write!(
            text,
            "\n{id:width$}  {tick:>8}  {tick_rate:>5.1}  {players:>7}  {entities:>8}  {stale_ticks:>5}  {cells}"
        );
    }
    text
}

fn describe_grapes(grapes: &[GrapeStatus]) -> String {
    let width = grapes.iter().map(|grape| grape.name.chars().count()).fold(5, usize::max).min(NAME_WIDTH);
    let mut text = format!("{:width$}  {:width$}  least  most  load µs  cells", "grape", "in");
    for GrapeStatus { name, parent, least, most, load_us, masts, .. } in grapes {
        let (name, parent) = (printable(name), printable(parent.as_deref().unwrap_or("")));
        let most = most.map_or("any".into(), |most| most.to_string());
        let cells = masts.iter().map(|mast| mast.cell.to_string()).collect::<Vec<_>>().join(" ");
        let _ =
            write!(text, "\n{name:width$}  {parent:width$}  {least:>5}  {most:>4}  {load_us:>7}  {cells}");
    }
    text
}

pub(super) fn dump(args: &AdminArgs, zone: &ZoneId, invocation: &Invocation) -> Result<(), Failure> {
    let rows = csv::ReaderBuilder::new().has_headers(false).from_reader(ask(
        args,
        "GET",
        &format!("/dump?zone={zone}"),
    )?);
    let mut sheet = Sheet::new(BufWriter::new(io::stdout()), invocation.output.json);
    for row in rows.into_records() {
        let row =
            row.map_err(|error| Error::new(format!("the dump from {} broke off: {error}", args.admin)))?;
        sheet.write(&row.iter().collect::<Vec<_>>())?;
    }
    Ok(sheet.finish()?)
}

/// Returns once the cell has gone.
pub(super) fn drain(args: &AdminArgs, cell: u32, invocation: &Invocation) -> Result<(), Failure> {
    let first = ask_status(args, &ZoneId::default())?;
    let has = |list: &Value| list.as_array().is_some_and(|cells| cells.iter().any(|each| *each == cell));
    let zone = first["zones"].as_array().into_iter().flatten().find(|zone| has(&zone["cells"]));
    let zone = zone.and_then(|zone| zone["id"].as_str()?.parse().ok()).unwrap_or_default();
    ask(args, "POST", &format!("/cells/{cell}/drain"))?;
    let started = Instant::now();
    while ask_status(args, &zone)?["cells"]
        .as_array()
        .is_some_and(|cells| cells.iter().any(|each| each["id"] == cell))
    {
        if invocation.stop.is_set() || started.elapsed() > DRAIN_PATIENCE {
            let waited = started.elapsed().as_secs();
            return Err(
                Error::new(format!("cell {cell} is still draining after {waited} s, and goes on")).into()
            );
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    if has(&ask_status(args, &zone)?["lost_cells"]) {
        return Err(Error::new(format!("cell {cell} failed before it was drained")).into());
    }
    let seconds = started.elapsed().as_secs_f64();
    let text = || format!("cell {cell} was drained in {seconds:.1} s, and has left");
    invocation.output.report(&json!({ "drained": cell, "seconds": seconds }), text)
}

pub(super) fn kick(
    args: &AdminArgs,
    player: &str,
    reason: Option<&str>,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let mut query = form_urlencoded::Serializer::new(String::new());
    query.append_pair("player", player).extend_pairs(reason.map(|reason| ("reason", reason)));
    let answer = ask_json(args, "POST", &format!("/kick?{}", query.finish()))?;
    invocation.output.report(&answer, || {
        format!("if there was a player {}, their visit has been ended", printable(player))
    })
}
