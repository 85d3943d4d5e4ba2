//! `host`: one member of a cooperative world.

use std::io::{self, Write};
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use cellmesh_host::Welcome;
use cellmesh_host::keys::{Foundation, Key, Permit, Recipe};
use cellmesh_net::links::Secret;
use cellmesh_wire::CellId;
use clap::{Args, value_parser};
use serde_json::{Value, json};

use super::args::{DEFAULT_LISTEN, DEFAULT_MESH, address, host_and_port, seconds};
use super::dev::usual_or_free;
use super::keys::Folder;
use super::network::NetworkArgs;
use super::output::{Failure, figures};
use super::swarm::Swarm;
use super::{Invocation, secret};
use crate::server::host::{HostNode, HostOptions, Porch};
use crate::server::{Stop, fresh_seed};
use crate::{Error, Game};

const LINE_PERIOD: Duration = Duration::from_secs(5);

#[derive(Args)]
pub(super) struct HostArgs {
    /// Any running host's --mesh address; several, with commas, are all tried. Without it, this host founds a world
    #[arg(long, value_name = "ADDR", value_parser = address, value_delimiter = ',')]
    join: Vec<SocketAddr>,
    /// What the founder's `admit` has printed for this host's key. It is kept in --dir
    #[arg(long, value_name = "TEXT", requires = "join")]
    permit: Option<Permit>,
    #[command(flatten)]
    folder: Folder,
    /// Where other hosts reach this one, by UDP. All hosts must be able to reach each other [default: 127.0.0.1:4702, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    mesh: Option<SocketAddr>,
    /// That address as they are given it, if it differs
    #[arg(long, value_name = "ADDR", value_parser = address)]
    mesh_advertise: Option<SocketAddr>,
    /// Where this host's player joins, by TCP and UDP [default: 127.0.0.1:4700, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// That address as the player is given it, if it differs
    #[arg(long, value_name = "ADDR", value_parser = host_and_port)]
    advertise: Option<String>,
    /// Where `status` can ask for this host's figures
    #[arg(long, value_name = "ADDR", value_parser = address)]
    admin: Option<SocketAddr>,
    /// Bots to play on this host
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u16).range(..=64))]
    bots: u16,
    /// Leave after this long
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
}

impl HostArgs {
    fn mesh(&self) -> Result<SocketAddr, Error> {
        let usual: SocketAddr = DEFAULT_MESH.parse().map_err(Error::new)?;
        let is_free = || UdpSocket::bind(usual).is_ok() && !self.join.contains(&usual);
        let mesh = self
            .mesh
            .unwrap_or_else(|| SocketAddr::new(usual.ip(), if is_free() { usual.port() } else { 0 }));
        let told = self.mesh_advertise.unwrap_or(mesh).ip();
        if told.is_unspecified() || self.mesh_advertise.is_some_and(|address| address.port() == 0) {
            return Err(Error::new(format!(
                "other hosts cannot be told to reach this one at {}: give --mesh-advertise an address and a port",
                self.mesh_advertise.unwrap_or(mesh)
            )));
        }
        match self.join.iter().find(|member| told.is_loopback() && !member.ip().is_loopback()) {
            Some(member) => Err(Error::new(format!(
                "{member} cannot reach this host at {told}: give --mesh an address that all hosts can"
            ))),
            None => Ok(mesh),
        }
    }

    /// Founds or joins a world, unless it is stopped first.
    fn enter(
        &self,
        key: &Key,
        porch: &mut Porch,
        invocation: &Invocation,
    ) -> Result<Option<(Game, Permit, Welcome)>, Error> {
        let (games, permit) = (&invocation.games, self.folder.permit(key, self.permit)?);
        if self.join.is_empty() && permit.is_some() {
            let folder = self.folder.dir.display();
            return Err(Error::new(format!(
                "{folder} has a permit for another's world: give --join to join that, or another --dir to found one"
            )));
        } else if self.join.is_empty() {
            let game = games.build()?;
            let schema = game.cooperative_schema()?;
            let recipe = Recipe::new(games.settings(), &schema);
            let world =
                Foundation::new(key, recipe, fresh_seed(), schema.rules.genesis()).map_err(Error::new)?;
            return Ok(Some((
                game,
                world.permit,
                Welcome::of_founder(porch.now(), world, schema.rules.tick_rate),
            )));
        }
        // A founder who comes back needs none.
        let own = Permit::new(key, CellId(1), key.public());
        let advice = |error: Error| match permit {
            None if error.to_string().contains("another founder") => Error::new(format!(
                "this host has no permit: have the founder run `admit {}`, and give what that prints to --permit",
                key.public()
            )),
            _ => error,
        };
        let Some(welcome) =
            porch.apply(permit.unwrap_or(own), &self.join, &invocation.stop).map_err(advice)?
        else {
            return Ok(None);
        };
        Ok(Some((games.build_recipe(&welcome.foundation.recipe)?, permit.unwrap_or(own), welcome)))
    }
}

fn headline(status: &Value) -> String {
    let names = ["hosts", "players", "entities", "ghosts", "witnessed"];
    let counts = names.map(|name| format!("{name} {}", status[name]));
    let verdicts = ["expelled", "suspected"].into_iter().filter(|&name| status[name] != json!([]));
    counts
        .into_iter()
        .chain(verdicts.map(|name| format!("{name} {}", status[name])))
        .fold(format!("tick {}", status["tick"]), |line, part| line + ", " + &part)
}

pub(super) fn run(args: HostArgs, invocation: &Invocation) -> Result<(), Failure> {
    let (output, mesh) = (invocation.output, args.mesh()?);
    let (_lock, key, mut porch) = (args.folder.occupy()?, args.folder.key()?, Porch::bind(mesh)?);
    let Some((game, permit, welcome)) = args.enter(&key, &mut porch, invocation)? else { return Ok(()) };
    let options = HostOptions {
        key,
        permit,
        mesh_advertise: args.mesh_advertise,
        listen: args.listen.map_or_else(|| usual_or_free(DEFAULT_LISTEN), Ok)?,
        advertise: args.advertise,
        admin: args.admin.map(|address| (address, secret().map(|secret| Secret::new(&secret)))),
        folder: args.folder.dir,
    };
    let host = HostNode::start(&game, options, porch, welcome)?;

    let (urls, id): (Vec<_>, _) = (host.urls().collect(), host.id().0);
    let mut lines = vec![("this is host", id.to_string()), ("play in a browser at", urls[0].clone())];
    lines.extend(
        [("other hosts --join", host.mesh_address.to_string())]
            .into_iter()
            .chain(urls.get(1).map(|url| ("status --admin", url.clone()))),
    );
    output.report(
        &json!({ "host": id, "server": urls[0], "mesh": host.mesh_address, "admin": urls.get(1) }),
        || figures(&lines),
    )?;

    let (mut swarm, bots_stop) =
        (Swarm::new(&urls[0], args.bots.into(), fresh_seed(), NetworkArgs::default())?, Stop::default());
    swarm.first_number = id as usize * 100;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            swarm.give_minds(game.clone());
            while args.bots > 0 && !bots_stop.is_set() {
                if let Err(error) = swarm.play_one_tick() {
                    return tracing::warn!("the bots have stopped: {error}");
                }
            }
        });
        let started = Instant::now();
        let leaves =
            || invocation.stop.is_set() || args.seconds.is_some_and(|span| started.elapsed() >= span);
        let show =
            |status: &Value| drop((!output.json).then(|| writeln!(io::stdout(), "{}", headline(status))));
        let ran = host.run(leaves, LINE_PERIOD, show);
        bots_stop.set();
        Ok(ran?)
    })
}
