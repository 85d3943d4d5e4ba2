//! The commands and their flags.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use cellmesh_net::quic::limits::MAX_SERVERS_PER_PORT;
use cellmesh_wire::zones::ZoneId;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser};
use glam::DVec3;

use super::access::{CertificateArgs, KeyArgs};
use super::bench::Workload;
use super::catalogue::REPLAY;
use super::cooperative::CooperativeArgs;
use super::host::HostArgs;
use super::keys::Folder;
use super::network::NetworkArgs;
use super::record::RecordArgs;
use super::replay::ReplayArgs;
use super::scaling::{ProvisionerArgs, ScalingArgs};
use super::service::ServiceArgs;
use super::store::StoreArgs;
use super::token::TokenArgs;

pub(super) const DEFAULT_LISTEN: &str = "127.0.0.1:4700";
pub(super) const DEFAULT_ADMIN: &str = "127.0.0.1:4701";
pub(super) const DEFAULT_MESH: &str = crate::server::DEFAULT_MASTER;
const DEFAULT_GATEWAY: &str = "127.0.0.1:0";
/// The most bots, or simulated players, in one process.
pub(super) const MAX_BOTS: i64 = 16_384;
/// A year.
const MAX_SECONDS: f64 = 365.0 * 86_400.0;

/// One seamless world on many servers
#[derive(Parser)]
#[command(name = "cellmesh", version)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub game: GameArgs,
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long, global = true, display_order = 103)]
    pub json: bool,
}

impl Cli {
    /// The commands of a program with these games.
    pub fn describe(games: &[&str], has_services: bool) -> clap::Command {
        let help = format!("The game: {} [default: the first]", games.join(", "));
        let command = Self::command().mut_arg("game", |game| game.help(help).hide(games.is_empty()));
        let command = command.mut_arg("trace", |trace| trace.hide(!games.contains(&REPLAY)));
        let command = command.mut_subcommand("service", |service| service.hide(!has_services));
        // As a global flag, those after the command's name would silently replace those before it.
        let set: Vec<_> = command.get_arguments().filter(|arg| arg.get_id() == "set").cloned().collect();
        super::settings::with_config(
            command.mut_subcommands(|each| each.args(&set).mut_subcommands(|inner| inner.args(&set))),
        )
    }

    /// Exits with help or an error if that is what the command line comes to.
    pub fn read(command: clap::Command) -> Self {
        let matches = super::settings::read(command);
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let levels = std::iter::successors(Some(&matches), |matches| Some(matches.subcommand()?.1));
        cli.game.set.extend(levels.skip(1).filter_map(|matches| matches.get_many("set")).flatten().cloned());
        cli
    }
}

#[derive(Args)]
pub(super) struct GameArgs {
    #[arg(long, global = true, value_name = "NAME", display_order = 100)]
    pub game: Option<String>,
    /// Replay the movement in a CSV file
    #[arg(long, global = true, value_name = "FILE", display_order = 101)]
    pub trace: Option<String>,
    /// Pass a setting to the game; repeat it for several
    #[arg(long, value_name = "KEY=VALUE", value_parser = setting, display_order = 102)]
    pub set: Vec<(String, String)>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run the whole mesh in this process, and show live figures
    Dev(DevArgs),
    /// Write a small game of your own, with a test and a page to play it on
    New {
        /// The folder to make. Its name is the game's
        dir: PathBuf,
    },
    /// Run the master: it admits nodes, keeps the clock and moves the borders
    Master(MasterArgs),
    /// Run one cell: a server of the game
    Cell(CellArgs),
    /// Run one gateway: it holds the players' connections
    Gateway(GatewayArgs),
    /// Be one host of a cooperative world, which has no central server
    Host(HostArgs),
    /// Print a host's public key, for a founder to admit. It is made if there is none
    Key(Folder),
    /// As a cooperative world's founder, print the permit with which a key can join
    Admit {
        #[command(flatten)]
        folder: Folder,
        /// What `key` has printed on that host
        key: cellmesh_host::keys::PublicKey,
    },
    /// Replay hosts' logs, name the cheats, and write evidence that anyone can check
    Audit {
        /// A folder with logs at any depth, or one file of evidence
        path: PathBuf,
    },
    /// Run a cell's or a host's log again, and find where it comes out differently
    Replay(ReplayArgs),
    /// Play with real clients, and report what they got
    Bots(BotsArgs),
    /// Look on as one client, and print each update as CSV
    Watch(WatchArgs),
    /// Write the movement in any box of the world to a trace
    Record(RecordArgs),
    /// Run a sample game's service: `auction`, for the market
    Service(ServiceArgs),
    /// Show a running mesh's figures
    Status {
        #[command(flatten)]
        admin: AdminArgs,
        #[command(flatten)]
        zone: ZoneArgs,
    },
    /// Print a whole zone at one tick, as CSV
    Dump {
        #[command(flatten)]
        admin: AdminArgs,
        #[command(flatten)]
        zone: ZoneArgs,
    },
    /// Empty a cell, which then exits
    Drain {
        #[command(flatten)]
        admin: AdminArgs,
        /// The cell's number, as `status` shows it
        cell: u32,
    },
    /// Save the whole world now
    Checkpoint {
        #[command(flatten)]
        admin: AdminArgs,
        /// List the checkpoints that the store has, and save none
        #[arg(long)]
        list: bool,
    },
    /// Take the whole world back to a checkpoint
    Restore {
        #[command(flatten)]
        admin: AdminArgs,
        /// Its number, as `checkpoint --list` shows it [default: the newest]
        id: Option<u64>,
    },
    /// End a player's visits
    Kick {
        #[command(flatten)]
        admin: AdminArgs,
        /// Their id, or their name
        player: String,
        /// What they are told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Print a token with which a player can join
    Token(TokenArgs),
    /// Run the mesh in virtual time, checking the contract at every tick
    Sim(SimArgs),
    /// Measure the stream and the server on a workload
    Bench {
        #[command(subcommand)]
        workload: Workload,
    },
    /// Print a script with which a shell completes these commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Find the first time, entity and field at which two dumps differ, owners aside
    Diff {
        /// A dump
        a: PathBuf,
        /// Another
        b: PathBuf,
    },
}

impl Command {
    pub fn uses_a_game(&self) -> bool {
        matches!(self, Self::Dev(_) | Self::Cell(_) | Self::Bots(_) | Self::Sim(_))
            || matches!(self, Self::Host(_) | Self::Audit { .. } | Self::Replay(_))
            || matches!(self, Self::Bench { workload } if workload.uses_a_game())
    }
}

#[derive(Args, Default, PartialEq)]
pub(super) struct DevArgs {
    /// The number of cells. With 0 they come from outside, and bring their game unless --game names one [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(0..=256))]
    pub cells: Option<u16>,
    #[command(flatten)]
    pub scaling: ScalingArgs,
    /// The number of gateways [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub gateways: Option<u16>,
    /// Spread each gateway's clients over this many threads [default: as many as its load needs, up to one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_SERVERS_PER_PORT as i64))]
    pub threads: Option<u16>,
    /// Bots to play in this process [default: 100 if no other flag is given, otherwise 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(..=MAX_BOTS))]
    pub bots: Option<u16>,
    /// Where players join, by TCP and UDP [default: 127.0.0.1:4700, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub listen: Option<SocketAddr>,
    /// Where status, dump and drain ask [default: 127.0.0.1:4701, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub admin: Option<SocketAddr>,
    /// The gateway's address as clients are given it, if that is not --listen
    #[arg(long, value_name = "ADDR", value_parser = host_and_port)]
    pub advertise: Option<String>,
    /// Where nodes in other processes join [default: a free port; with --cells 0, 127.0.0.1:4702]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub mesh: Option<SocketAddr>,
    #[command(flatten)]
    pub store: StoreArgs,
    /// The world's seed [default: 0, or a new one with --store]
    #[arg(long, value_name = "K")]
    pub seed: Option<u64>,
    /// Stop after this long
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<Duration>,
    /// Have each cell record all that it is given in this folder, for `replay`
    #[arg(long, value_name = "DIR")]
    pub logs: Option<PathBuf>,
    /// Let in only players with a token
    #[arg(long, conflicts_with = "bots")]
    pub no_guests: bool,
    #[command(flatten)]
    pub tokens: KeyArgs,
    #[command(flatten)]
    pub certificate: CertificateArgs,
}

#[derive(Args)]
pub(super) struct MasterArgs {
    /// Where players ask for a gateway
    #[arg(long, value_name = "ADDR", value_parser = address, default_value = DEFAULT_LISTEN)]
    pub listen: SocketAddr,
    /// Where cells and gateways join
    #[arg(long, value_name = "ADDR", value_parser = address, default_value = DEFAULT_MESH)]
    pub mesh: SocketAddr,
    /// Where they reach it, if that differs
    #[arg(long, value_name = "ADDR", value_parser = host_and_port)]
    pub mesh_advertise: Option<String>,
    /// Where status, dump and drain ask
    #[arg(long, value_name = "ADDR", value_parser = address, default_value = DEFAULT_ADMIN)]
    pub admin: SocketAddr,
    /// Let anyone join, without a token
    #[arg(long)]
    pub guests: bool,
    #[command(flatten)]
    pub tokens: KeyArgs,
    #[command(flatten)]
    pub certificate: CertificateArgs,
    /// Found the world when this many cells have joined
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1000))]
    pub cells: u16,
    #[command(flatten)]
    pub scaling: ScalingArgs,
    #[command(flatten)]
    pub provisioner: ProvisionerArgs,
    /// The world's seed [default: a new one each time]
    #[arg(long, value_name = "K")]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub store: StoreArgs,
    /// The silence after which a cell's backup takes over, besides two ticks [default: 0.5]
    #[arg(long, value_name = "S", value_parser = patience)]
    pub failover_after: Option<Duration>,
}

#[derive(Args)]
pub(super) struct NodeArgs {
    /// The master's --mesh address; several, with commas, are tried in turn
    #[arg(long, value_name = "ADDR", value_parser = host_and_port, value_delimiter = ',', required = true)]
    pub master: Vec<String>,
    /// Where other nodes reach this one [default: a free port on 127.0.0.1]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub mesh: Option<SocketAddr>,
    /// That address as they are given it, if it differs
    #[arg(long, value_name = "ADDR", value_parser = host_and_port)]
    pub mesh_advertise: Option<String>,
    /// Where `status` can ask for this node's own figures
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub admin: Option<SocketAddr>,
}

#[derive(Args)]
pub(super) struct ZoneArgs {
    /// The zone, or an instance of one: crypt, crypt/7
    #[arg(long, value_name = "NAME", default_value_t)]
    pub zone: ZoneId,
}

#[derive(Args)]
pub(super) struct CellArgs {
    #[command(flatten)]
    pub node: NodeArgs,
    #[command(flatten)]
    pub zone: ZoneArgs,
    /// Record all that it is given in this folder, for `replay`
    #[arg(long, value_name = "DIR")]
    pub logs: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct GatewayArgs {
    #[command(flatten)]
    pub node: NodeArgs,
    /// Where clients connect
    #[arg(long, value_name = "ADDR", value_parser = address, default_value = DEFAULT_GATEWAY)]
    pub listen: SocketAddr,
    /// That address as clients are given it, if it differs
    #[arg(long, value_name = "ADDR", value_parser = host_and_port)]
    pub advertise: Option<String>,
    /// Spread the clients over this many threads [default: as many as its load needs, up to one for each core]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_SERVERS_PER_PORT as i64))]
    pub threads: Option<u16>,
    #[command(flatten)]
    pub certificate: CertificateArgs,
}

#[derive(Args)]
pub(super) struct BotsArgs {
    /// http:// or https:// and the --listen address of `dev` or a master
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:4700")]
    pub server: String,
    /// Join with this token, and not as guests. Each bot takes one of its seats
    #[arg(long)]
    pub token: Option<String>,
    /// The number of bots
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u16).range(1..=MAX_BOTS))]
    pub count: u16,
    /// Play for this long once all have joined [default: until Ctrl-C]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<Duration>,
    /// Play for this long first, and leave that out of the rates, latencies and entities' gaps
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub warm_up: Option<Duration>,
    /// The seed of the bots' choices, and of their losses and jitter
    #[arg(long, value_name = "K", default_value_t = 0)]
    pub seed: u64,
    #[command(flatten)]
    pub network: NetworkArgs,
}

#[derive(Args)]
pub(super) struct WatchArgs {
    /// http:// or https:// and the --listen address of `dev` or a master
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:4700")]
    pub server: String,
    /// Join with this token, which must have the right to spectate, and not as a guest
    #[arg(long)]
    pub token: Option<String>,
    /// Where to look from
    #[arg(long, value_name = "X,Y[,Z]", value_parser = point, allow_hyphen_values = true, default_value = "0,0")]
    pub at: DVec3,
    #[command(flatten)]
    pub zone: ZoneArgs,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Option<Duration>,
    #[command(flatten)]
    pub network: NetworkArgs,
}

#[derive(Args)]
pub(super) struct AdminArgs {
    /// http:// or https:// and the --admin address of `dev` or a master
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:4701")]
    pub admin: String,
}

#[derive(Args)]
pub(super) struct SimArgs {
    /// The number of cells, or with --cooperative of hosts [default: 4, or 25 hosts]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub cells: Option<u16>,
    /// The number of players [default: if the game has bots, 100 or one for each host, otherwise 0]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(..=MAX_BOTS))]
    pub players: Option<u16>,
    /// The world time to run
    #[arg(long, value_name = "S", value_parser = seconds)]
    pub seconds: Duration,
    /// The seed of the world, the players and the network
    #[arg(long, value_name = "K", default_value_t = 0)]
    pub seed: u64,
    /// Inflict faults of every sort at rates that the seed draws, then let the mesh heal and demand that it does
    #[arg(long)]
    pub faults: bool,
    /// Write the world to a CSV file at each whole second
    #[arg(long, value_name = "FILE")]
    pub dump: Option<PathBuf>,
    #[command(flatten)]
    pub network: NetworkArgs,
    #[command(flatten)]
    pub cooperative: CooperativeArgs,
}

/// A port alone is on 127.0.0.1.
pub(super) fn host_and_port(text: &str) -> Result<String, String> {
    let (host, port) = text.rsplit_once(':').unwrap_or(("", text));
    match port.parse::<u16>() {
        Ok(port) if !host.contains('/') => {
            Ok(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host }))
        }
        _ => Err("it must be a host and a port, like 127.0.0.1:4700".into()),
    }
}

pub(super) fn address(text: &str) -> Result<SocketAddr, String> {
    let addresses = host_and_port(text)?.to_socket_addrs().map_err(|error| error.to_string())?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "the host has no address".into())
}

pub(super) fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=MAX_SECONDS).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| format!("it must be a number of seconds from 0 to {MAX_SECONDS}"))
}

/// With less, cells that are well are taken for dead between two of their reports.
fn patience(text: &str) -> Result<Duration, String> {
    let patience = seconds(text).ok().filter(|patience| patience.as_millis() >= 250);
    patience.ok_or_else(|| "it must be a number of seconds, and at least 0.25".into())
}

pub(super) fn point(text: &str) -> Result<DVec3, String> {
    let parts = text.split(',').map(|part| part.trim().parse().ok().filter(|part: &f64| part.is_finite()));
    match parts.collect::<Option<Vec<_>>>().as_deref() {
        Some(&[x, y]) => Ok(DVec3::new(x, y, 0.0)),
        Some(&[x, y, z]) => Ok(DVec3::new(x, y, z)),
        _ => Err("it must be two or three numbers with commas between, like 250,250".into()),
    }
}

fn setting(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or("it must be KEY=VALUE")?;
    Ok((key.into(), value.into()))
}
