//! The command line that every game's binary has. docs/commands.md is its manual.

mod access;
mod admin;
mod args;
mod audit;
mod bench;
mod bots;
mod catalogue;
mod checkpoints;
mod cooperative;
mod dev;
mod diff;
mod host;
mod keys;
mod network;
mod new;
mod nodes;
mod output;
mod record;
mod replay;
mod scaling;
mod service;
mod settings;
mod sim;
mod store;
mod swarm;
mod token;
mod watch;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use cellmesh_net::http::{HttpError, Remote};
use cellmesh_net::links::Secret;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};

use self::args::{Cli, Command};
pub use self::catalogue::Catalogue;
use self::catalogue::Games;
use self::output::{Failure, Output};
use crate::logging::LOG_FORMAT;
use crate::server::Stop;
use crate::{Error, Game, Settings};

/// Gives the program cellmesh's commands, with a game that `--set KEY=VALUE` can configure. Call it from `main`.
///
/// ```no_run
/// use cellmesh::{DVec2, Game};
///
/// fn main() -> std::process::ExitCode {
///     cellmesh::run(|settings| {
///         let side = settings.number("side", 100.0, 1.0..=1e6)?;
///         Ok(Game::new("meadow").bounds(DVec2::ZERO, DVec2::splat(side)))
///     })
/// }
/// ```
pub fn run(make: impl Fn(&mut Settings) -> Result<Game, Error> + 'static) -> ExitCode {
    Catalogue::of_one(make).run()
}

/// What every command is given.
struct Invocation {
    games: Games,
    output: Output,
    stop: Stop,
}

fn main(catalogue: Catalogue) -> ExitCode {
    let described = Cli::describe(&catalogue.names(), catalogue.has_services());
    let Cli { command, game, json } = Cli::read(described.clone());
    let performed = prepare_process().and_then(|stop| {
        let games = catalogue.choose(game)?;
        Ok(Invocation { games, output: Output { json }, stop })
    });
    match performed.map_err(Failure::from).and_then(|invocation| perform(command, described, &invocation)) {
        Ok(()) | Err(Failure::NoReader) => ExitCode::SUCCESS,
        Err(Failure::Cause(error)) => {
            match std::env::var(LOG_FORMAT).as_deref() {
                Ok("json") => {
                    let mut timestamp = String::new();
                    let _ = SystemTime.format_time(&mut Writer::new(&mut timestamp));
                    let message = error.to_string();
                    eprintln!(
                        "{}",
                        serde_json::json!({ "timestamp": timestamp, "level": "ERROR", "message": message })
                    )
                }
                _ => eprintln!("error: {}", output::printable(&error.to_string())),
            }
            ExitCode::FAILURE
        }
    }
}

fn perform(command: Command, described: clap::Command, invocation: &Invocation) -> Result<(), Failure> {
    // A setting that no game has is a mistake even where no game is run.
    if !command.uses_a_game() && invocation.games.has_settings() {
        drop(invocation.games.build()?);
    }
    match command {
        Command::Dev(args) => dev::run(args, invocation),
        Command::Master(args) => nodes::master(args, invocation),
        Command::Cell(args) => nodes::cell(args, invocation),
        Command::Gateway(args) => nodes::gateway(args, invocation),
        Command::Bots(args) => bots::run(&args, invocation),
        Command::Watch(args) => watch::run(&args, invocation),
        Command::Record(args) => record::run(&args, invocation),
        Command::Service(args) => service::run(&args, invocation),
        Command::Status { admin, zone } => admin::status(&admin, &zone.zone, invocation),
        Command::Dump { admin, zone } => admin::dump(&admin, &zone.zone, invocation),
        Command::Drain { admin, cell } => admin::drain(&admin, cell, invocation),
        Command::Checkpoint { admin, list: false } => checkpoints::save(&admin, invocation),
        Command::Checkpoint { admin, list: true } => checkpoints::list(&admin, invocation),
        Command::Restore { admin, id } => checkpoints::restore(&admin, id, invocation),
        Command::Kick { admin, player, reason } => {
            admin::kick(&admin, &player, reason.as_deref(), invocation)
        }
        Command::Token(args) => token::run(&args, invocation),
        Command::New { dir } => new::run(&dir, invocation),
        Command::Host(args) => host::run(args, invocation),
        Command::Key(folder) => keys::show(&folder, invocation),
        Command::Admit { folder, key } => keys::admit(&folder, key, invocation),
        Command::Audit { path } => audit::run(&path, invocation),
        Command::Replay(args) => replay::run(&args, invocation),
        Command::Sim(args) if args.cooperative.is_on => cooperative::run(&args, invocation),
        Command::Sim(args) => sim::run(&args, invocation),
        Command::Bench { workload } => bench::run(workload, invocation),
        Command::Completions { shell } => complete(shell, described, invocation),
        Command::Diff { a, b } => diff::run(&a, &b, invocation),
    }
}

/// The script is for this program's own name, which is the game's in a game's binary.
fn complete(
    shell: clap_complete::Shell,
    mut described: clap::Command,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let (name, mut script) =
        (program.file_stem().unwrap_or("cellmesh".as_ref()).to_string_lossy(), Vec::new());
    clap_complete::generate(shell, &mut described, name, &mut script);
    let script = String::from_utf8_lossy(&script);
    invocation.output.report(&serde_json::json!({ "script": script }), || script.to_string())
}

/// Sets up logs, signals and the limit on open files.
fn prepare_process() -> Result<Stop, Error> {
    crate::logging::set_up()?;
    // Each bot has a socket. If the limit stays low, the bot that meets it says so.
    let _ = rlimit::increase_nofile_limit(1 << 16);

    let stop = Stop::default();
    let signalled = stop.clone();
    let handler = ctrlc::set_handler(move || {
        if signalled.is_set() {
            std::process::exit(130);
        }
        signalled.set();
    });
    handler.map_err(|error| Error::new(format!("cannot handle Ctrl-C: {error}")))?;
    Ok(stop)
}

/// Gives a server that was started at the same moment a little time to come up.
fn wait_for_server(url: &str, token: Option<&str>, stop: &Stop) -> Result<(), Error> {
    const PATIENCE: Duration = Duration::from_secs(3);
    let (server, started) = (Remote::new(url).map_err(Error::new)?, Instant::now());
    loop {
        match server.find_gateway(token) {
            Err(error @ (HttpError::Denied(..) | HttpError::Credential)) => return Err(Error::new(error)),
            Err(_) if started.elapsed() < PATIENCE && !stop.is_set() => {
                std::thread::sleep(Duration::from_millis(100))
            }
            found => return found.map(drop).map_err(Error::new),
        }
    }
}

fn secret() -> Option<String> {
    std::env::var("CELLMESH_SECRET").ok().filter(|secret| !secret.is_empty())
}

fn required_secret() -> Result<Secret, Error> {
    let missing = "CELLMESH_SECRET is not set: give every node of the mesh the same long random text";
    secret().map(|secret| Secret::new(&secret)).ok_or_else(|| Error::new(missing))
}
