//! A whole mesh in one process: a thread for each node, with the same links as between processes.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use cellmesh_master::Scaling;
use cellmesh_net::links::Secret;

use super::driver::spawn;
use super::master::{CHECKPOINT_PATIENCE, MasterHandle};
use super::{
    Access, GatewayNode, GatewayPort, Keeping, LOCAL_SECRET, MasterNode, NodeOptions, Provisioner, Recruits,
    Status, Stop, bind_tcp, check_node_counts, check_scaling,
};
use crate::{CellId, Error, Game, Tick};

const START_PATIENCE: Duration = Duration::from_secs(30);
/// Cells in one process stall together, and one that dies is noticed at once. So they are given long.
const CELL_PATIENCE: Duration = Duration::from_secs(5);

/// How a [`Mesh`] is set up.
#[must_use]
pub struct MeshBuilder {
    game: Game,
    cells: usize,
    gateways: usize,
    threads: Option<usize>,
    seed: u64,
    listen: SocketAddr,
    admin: SocketAddr,
    mesh: SocketAddr,
    advertise: Option<String>,
    secret: Option<Secret>,
    pub(crate) access: Access,
    pub(crate) keeping: Keeping,
    pub(crate) logs: Option<(std::path::PathBuf, Vec<(String, String)>)>,
    pub(crate) scaling: Option<Scaling>,
    /// Whether the world's game is that of the first cell to join, whatever that is.
    pub(crate) takes_any_game: bool,
    /// Whether cells on this machine join without a secret, while there is none.
    pub(crate) takes_local_cells: bool,
}

impl MeshBuilder {
    /// The number of cells; 1 by default. With none, the world begins when a [`Cell`](super::Cell) joins.
    pub fn cells(self, cells: usize) -> Self {
        Self { cells, ..self }
    }

    /// Starts no cell, and runs the game of the first that joins, whatever that is. So an engine's cells can be tested
    /// against a mesh in their own process. Of the builder's game nothing is used.
    pub fn any_game(self) -> Self {
        Self { cells: 0, takes_any_game: true, ..self }
    }

    /// Has cells added, up to this many, while the load is high, and drained when it has been low for a minute. No fewer
    /// than [`Self::cells`] stay.
    pub fn max_cells(self, most: usize) -> Self {
        Self { scaling: Some(Scaling::between(1, most)), ..self }
    }

    /// The number of gateways; 1 by default. The first shares the port of [`Self::listen`], the rest take free ones.
    pub fn gateways(self, gateways: usize) -> Self {
        Self { gateways, ..self }
    }

    /// The threads of each gateway, from 1 to 64; its clients are spread evenly over them. By default there is one
    /// for each core, and each is used only when those before it are full. More than one needs Linux.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The world's seed; by default a new one each time.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Where players join, by TCP and UDP; by default a free port on 127.0.0.1.
    pub fn listen(self, listen: SocketAddr) -> Self {
        Self { listen, ..self }
    }

    /// Where operators ask; by default a free port on 127.0.0.1. Any other host needs a [`Self::secret`].
    pub fn admin(self, admin: SocketAddr) -> Self {
        Self { admin, ..self }
    }

    /// Where nodes from outside join; by default a free port on 127.0.0.1.
    pub fn mesh(self, mesh: SocketAddr) -> Self {
        Self { mesh, ..self }
    }

    /// The first gateway's address as clients are given it, where that differs from [`Self::listen`].
    pub fn advertise(self, address: &str) -> Self {
        Self { advertise: Some(address.into()), ..self }
    }

    /// The secret that operators and nodes from outside must have. Without one, no outside node can join.
    pub fn secret(self, secret: &str) -> Self {
        Self { secret: Some(Secret::new(secret)), ..self }
    }

    /// Where the world is kept: the path of an SQLite file, or a `postgres://` URL. It goes on from the newest checkpoint
    /// there, if there is one. Without a store nothing is kept.
    pub fn store(mut self, url: &str) -> Self {
        self.keeping.url = Some(url.into());
        self
    }

    /// The time between two checkpoints; 30 s by default.
    pub fn checkpoint_every(mut self, period: Duration) -> Self {
        self.keeping.period = Some(period);
        self
    }

    /// Starts every node, and waits until players can join.
    pub fn start(self) -> Result<Mesh, Error> {
        check_node_counts(self.cells, self.gateways)?;
        let scaling = self.scaling.map(|scaling| Scaling { least: self.cells.max(1), ..scaling });
        check_scaling(scaling, true)?;
        if self.secret.is_none() && !self.admin.ip().is_loopback() {
            return Err(Error::new(
                "an admin address that other machines can reach needs a secret: set CELLMESH_SECRET",
            ));
        }
        let is_open = self.takes_local_cells && self.secret.is_none();
        if is_open
            && !(self.listen.ip().is_loopback() && self.mesh.ip().is_loopback() && self.advertise.is_none())
        {
            return Err(Error::new(
                "with --cells 0, an address that other machines can reach needs a secret: set CELLMESH_SECRET",
            ));
        }
        let (certificates, game) =
            (self.access.certificates()?, (!self.takes_any_game).then_some(&self.game));
        let (schema, mut port) = (
            game.map(Game::schema).transpose()?,
            GatewayPort::bind(self.listen, self.threads, &certificates)?,
        );
        let (listener, door) = port.take_listener().ok_or_else(|| Error::new("the port has no listener"))?;
        let admin = (bind_tcp(self.admin, "operators")?, self.secret.clone());
        let address = port.address();
        let (guests, token_key) = (self.access.guests, self.access.token_key(self.secret.as_ref())?);
        let secret =
            if is_open { Secret::new(LOCAL_SECRET) } else { self.secret.unwrap_or_else(Secret::random) };
        let mut options = NodeOptions::new(secret, Vec::new(), Stop::default());
        options.logs = self.logs.clone();
        options.certificates = certificates.clone();
        let rules = cellmesh_master::Options {
            cells_to_start: self.cells,
            seed: self.seed,
            guests,
            token_key,
            schema,
            patience: (!self.takes_local_cells).then_some(CELL_PATIENCE),
            scaling,
            ..Default::default()
        };
        let players = (listener, game, Some(door));
        let mut master = MasterNode::bind(
            &NodeOptions { mesh: self.mesh, ..options.clone() },
            (rules, &self.keeping),
            players,
            admin,
        )?;
        options.masters = vec![master.mesh_address.to_string()];
        options.mesh.set_ip(self.mesh.ip());
        let (admin, handle) = (master.admin_address, master.handle.clone());
        let recruits = Recruits::new(&self.game, &options);
        let nodes = Nodes { options, threads: Arc::default() };
        let mut mesh = Mesh {
            recruits: recruits.clone(),
            nodes: nodes.clone(),
            master: handle,
            address,
            admin,
            is_unsaved: false,
        };
        let provisioner = Provisioner::Threads(Box::new(move || {
            let recruits = recruits.clone();
            nodes.spawn("cell", move |options| {
                recruits.join_recruiter(options)?.run_until(|_| options.stop.is_set())
            })
        }));
        master.provisioner = game.map(|_| provisioner);

        mesh.nodes.spawn("master", move |_| master.run(false))?;
        mesh.nodes
            .spawn("gateway", move |options| GatewayNode::join(options, port, self.advertise)?.run(true))?;
        for _ in 1..self.gateways {
            let port = GatewayPort::bind(SocketAddr::new(address.ip(), 0), self.threads, &certificates)?;
            mesh.nodes.spawn("gateway", move |options| GatewayNode::join(options, port, None)?.run(true))?;
        }
        (0..self.cells).try_for_each(|_| mesh.add_cell().map(drop))?;
        let started = Instant::now();
        loop {
            let Status(status) = mesh.status()?;
            if status.gateways.len() >= self.gateways && (self.cells == 0 || status.is_running) {
                mesh.is_unsaved = self.keeping.url.is_some();
                return Ok(mesh);
            } else if started.elapsed() > START_PATIENCE {
                return Err(Error::new(format!(
                    "the mesh did not start within {} s",
                    START_PATIENCE.as_secs()
                )));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// A master, gateways and cells in this process. Dropping it stops them, after a last checkpoint if it has a store.
pub struct Mesh {
    recruits: Recruits,
    nodes: Nodes,
    master: MasterHandle,
    address: SocketAddr,
    admin: SocketAddr,
    /// Whether it has a store, and has yet to take its last checkpoint.
    is_unsaved: bool,
}

type NodeThread = JoinHandle<Result<(), Error>>;

/// The nodes of one process, to which the inspector can add.
#[derive(Clone)]
struct Nodes {
    options: NodeOptions,
    threads: Arc<Mutex<Vec<NodeThread>>>,
}

impl Nodes {
    fn threads(&self) -> MutexGuard<'_, Vec<NodeThread>> {
        self.threads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(
        &self,
        role: &str,
        node: impl FnOnce(&NodeOptions) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        let options = self.options.clone();
        let thread = spawn(role, move || node(&options))?;
        self.threads().push(thread);
        Ok(())
    }
}

fn url_of(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    format!("http://{address}")
}

impl Mesh {
    /// Begins to set one up.
    pub fn builder(game: &Game) -> MeshBuilder {
        let free = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        MeshBuilder {
            game: game.clone(),
            cells: 1,
            gateways: 1,
            threads: None,
            seed: super::fresh_seed(),
            listen: free,
            admin: free,
            mesh: free,
            advertise: None,
            secret: None,
            access: Access::default(),
            keeping: Keeping::default(),
            scaling: None,
            takes_any_game: false,
            logs: None,
            takes_local_cells: false,
        }
    }

    /// What a client on this machine joins.
    pub fn url(&self) -> String {
        url_of(self.address)
    }

    /// What `status`, `dump` and `drain` take.
    pub fn admin_url(&self) -> String {
        url_of(self.admin)
    }

    /// What a cell or a gateway from outside joins.
    pub fn master_address(&self) -> &str {
        &self.nodes.options.masters[0]
    }

    /// The mesh's figures, at most a third of a second old. Fails if a node has.
    pub fn status(&mut self) -> Result<Status, Error> {
        for thread in self.nodes.threads().extract_if(.., |thread| thread.is_finished()) {
            let role = thread.thread().name().unwrap_or("node").to_owned();
            let ended = thread.join().unwrap_or_else(|_| Err(Error::new(format!("a {role} has panicked"))));
            ended.or_else(|error| if self.nodes.options.stop.is_set() { Ok(()) } else { Err(error) })?;
        }
        Ok(self.master.status())
    }

    /// Starts one more cell, which takes its share in about a second.
    pub fn add_cell(&mut self) -> Result<CellId, Error> {
        let mut cell = self.recruits.join_recruiter(&self.nodes.options)?;
        let id = cell.id();
        self.nodes.spawn("cell", move |options| cell.run_until(|_| options.stop.is_set())).map(|()| id)
    }

    /// Begins to empty a cell, which then stops.
    pub fn drain(&mut self, cell: CellId) -> Result<(), Error> {
        self.master.drain(cell.0)
    }

    /// Saves the whole world, and waits until that is written. Returns the tick at whose end it was saved.
    pub fn checkpoint(&mut self) -> Result<Tick, Error> {
        let answer = self.master.checkpoint().recv_timeout(CHECKPOINT_PATIENCE);
        let saved = answer.unwrap_or_else(|_| Err("the master did not answer".into()));
        let saved = saved.map_err(|error| Error::new(format!("cannot take a checkpoint: {error}")))?;
        Ok(Tick(cellmesh_wire::Tick(saved["tick"].as_i64().unwrap_or_default())))
    }

    /// Stops it as dropping it does, and says if its last checkpoint has failed.
    pub fn stop(mut self) -> Result<(), Error> {
        self.save_for_the_last_time()
    }

    fn save_for_the_last_time(&mut self) -> Result<(), Error> {
        match std::mem::take(&mut self.is_unsaved) && self.master.status().0.is_running {
            true => self.checkpoint().map(drop),
            false => Ok(()),
        }
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        if let Err(error) = self.save_for_the_last_time() {
            tracing::error!("{error}");
        }
        self.nodes.options.stop.set();
        let next = || self.nodes.threads().pop();
        std::iter::from_fn(next).for_each(|thread| drop(thread.join()));
        self.recruits.stop();
    }
}
