//! `master`, `cell` and `gateway`: one node to a process. Each says where it is once it is up.

use cellmesh_master::Options;
use cellmesh_wire::zones::Standing;
use serde_json::json;

use super::args::{CellArgs, GatewayArgs, MasterArgs, NodeArgs};
use super::output::Failure;
use super::{Invocation, required_secret};
use crate::server::{
    Access, Cell, DRAIN_PATIENCE, GatewayNode, GatewayPort, MasterNode, NodeOptions, Recruits, Stop,
    bind_tcp, fresh_seed,
};
use crate::{Error, Game};

fn options(args: NodeArgs, invocation: &Invocation) -> Result<NodeOptions, Error> {
    let plain = NodeOptions::new(required_secret()?, args.master, invocation.stop.clone());
    let mesh = args.mesh.unwrap_or(plain.mesh);
    Ok(NodeOptions { mesh, mesh_advertise: args.mesh_advertise, admin: args.admin, ..plain })
}

pub(super) fn master(args: MasterArgs, invocation: &Invocation) -> Result<(), Failure> {
    let (games, secret) = (&invocation.games, required_secret()?);
    let game = (games.is_chosen() || games.has_settings()).then(|| games.build()).transpose()?;
    let schema = game.as_ref().map(Game::schema).transpose()?;
    let access = args.certificate.added_to(args.tokens.access(args.guests)?);
    let (scaling, keeping) = (args.scaling.scaling(args.cells), args.store.keeping());
    args.provisioner.check(scaling, keeping.shared_url().is_some())?;
    let options = Options {
        cells_to_start: args.cells.into(),
        seed: args.seed.unwrap_or_else(fresh_seed),
        guests: args.guests,
        token_key: access.token_key(Some(&secret))?,
        schema,
        patience: args.failover_after,
        may_be_restart: true,
        scaling,
        ..Options::default()
    };
    let players = bind_tcp(args.listen, "players")?;
    let server = format!("http://{}", players.local_addr()?);
    let admin = (bind_tcp(args.admin, "operators")?, Some(secret.clone()));
    let node = NodeOptions {
        mesh: args.mesh,
        mesh_advertise: args.mesh_advertise.clone(),
        certificates: access.certificates()?,
        ..NodeOptions::new(secret, Vec::new(), invocation.stop.clone())
    };
    let mut master = MasterNode::bind(&node, (options, &keeping), (players, game.as_ref(), None), admin)?;
    master.provisioner =
        scaling.map(|_| args.provisioner.provisioner(games, master.mesh_address)).transpose()?;

    let mesh = args.mesh_advertise.unwrap_or_else(|| master.mesh_address.to_string());
    let admin = format!("http://{}", master.admin_address);
    let text = || format!("master: --server {server} --admin {admin} --master {mesh}");
    invocation.output.report(&json!({ "server": server, "admin": admin, "mesh": mesh }), text)?;
    Ok(master.run(true)?)
}

pub(super) fn cell(args: CellArgs, invocation: &Invocation) -> Result<(), Failure> {
    let (game, logs) =
        (invocation.games.build()?, args.logs.map(|folder| (folder, invocation.games.settings())));
    let options = NodeOptions { logs, ..options(args.node, invocation)? };
    // They go on for as long as this cell takes to hand over.
    let recruits = Recruits::new(&game, &NodeOptions { stop: Stop::default(), ..options.clone() });
    let joined = match args.zone.zone {
        zone if zone.is_first() => recruits.join_recruiter(&options),
        zone => Cell::join(&game.for_cell(&zone, Standing::Alone)?, &options),
    };
    let mut cell = match joined {
        Err(_) if invocation.stop.is_set() => return Ok(()),
        joined => joined?,
    };
    let id = cell.id().number();
    invocation.output.report(&json!({ "cell": id }), || format!("cell {id} has joined"))?;
    cell.run_until(|_| invocation.stop.is_set())?;
    cell.hand_over(&Stop::default());
    let id = cell.id().number();
    match cell.is_drained() {
        true => {
            tracing::info!("cell {id} has been drained");
            drop(cell);
            recruits.see_out(DRAIN_PATIENCE);
        }
        false => {
            let entities = cell.entities();
            tracing::warn!(
                cell = id,
                entities,
                "cell {id} has stopped undrained, and leaves {entities} entities to its backup or the store"
            )
        }
    }
    recruits.stop();
    Ok(())
}

pub(super) fn gateway(args: GatewayArgs, invocation: &Invocation) -> Result<(), Failure> {
    let certificates = args.certificate.added_to(Access::default()).certificates()?;
    let options = NodeOptions { certificates, ..options(args.node, invocation)? };
    let port = GatewayPort::bind(args.listen, args.threads.map(usize::from), &options.certificates)?;
    let (listen, threads) = (port.address(), port.threads());
    let gateway = match GatewayNode::join(&options, port, args.advertise) {
        Err(_) if invocation.stop.is_set() => return Ok(()),
        joined => joined?,
    };
    invocation.output.report(&json!({ "listen": listen, "threads": threads }), || {
        format!("gateway: clients connect at {listen}")
    })?;
    Ok(gateway.run(false)?)
}
