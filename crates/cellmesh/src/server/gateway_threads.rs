//! A gateway's threads. They share a port and a certificate, and to the mesh each is a gateway of its own.

use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use cellmesh_gateway::MAX_CLIENTS;
use cellmesh_net::certificates::Certificates;
use cellmesh_net::http::{Site, SocketDoor, Sockets};
use cellmesh_net::quic::QuicServer;
use cellmesh_net::quic::limits::MAX_SERVERS_PER_PORT;
use cellmesh_wire::schema::Rules;
use serde_json::Value;

use super::driver::{Driver, NodeOptions, Stop, bind_tcp};
use super::gateway::Worker;
use crate::Error;

/// The longest that a thread in reserve takes to notice that it should stop.
const RESERVE_WAIT: Duration = Duration::from_millis(250);

/// A gateway's port, which clients cannot yet use.
pub(crate) struct GatewayPort {
    servers: Vec<QuicServer>,
    /// The first thread has them all.
    sockets: Sockets,
    listener: Option<(TcpListener, SocketDoor)>,
    is_filled_in_turn: bool,
}

impl GatewayPort {
    /// Clients are spread evenly over `threads`. With no number there is one for each core, and each is taken into use
    /// only when those before it are full.
    pub fn bind(
        listen: SocketAddr,
        threads: Option<usize>,
        certificates: &Certificates,
    ) -> Result<Self, Error> {
        if threads.is_some_and(|threads| !(1..=MAX_SERVERS_PER_PORT).contains(&threads)) {
            return Err(Error::new(format!("a gateway has 1 to {MAX_SERVERS_PER_PORT} threads")));
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = threads.unwrap_or(if cfg!(target_os = "linux") { cores } else { 1 });
        let period = Duration::from_secs_f64(1.0 / Rules::default().update_rate());
        let bind = || {
            let listener = bind_tcp(listen, "players")?;
            let servers = QuicServer::bind(
                listener.local_addr().map_err(Error::new)?,
                count,
                MAX_CLIENTS,
                period,
                certificates,
            );
            Ok::<_, Error>((listener, servers.map_err(Error::new)?))
        };
        // A free TCP port may be taken for UDP, so a few are tried.
        let (listener, mut servers) =
            (0..if listen.port() == 0 { 8 } else { 0 }).find_map(|_| bind().ok()).map_or_else(bind, Ok)?;
        let (sockets, door) = Sockets::new();
        if threads.is_none() {
            servers[0].report_load(0.0);
        }
        Ok(Self { servers, sockets, listener: Some((listener, door)), is_filled_in_turn: threads.is_none() })
    }

    /// Leaves its TCP side to a master on the same port.
    pub fn take_listener(&mut self) -> Option<(TcpListener, SocketDoor)> {
        self.listener.take()
    }

    /// For a loop of one thread: its connections, and the TCP side.
    pub(super) fn into_parts(mut self) -> Option<(QuicServer, Sockets, (TcpListener, SocketDoor))> {
        Some((self.servers.pop()?, self.sockets, self.listener?))
    }

    pub fn address(&self) -> SocketAddr {
        self.servers[0].local_address()
    }

    pub fn threads(&self) -> usize {
        self.servers.len()
    }
}

/// What a thread needs besides its links.
pub(super) struct Seat {
    pub quic: QuicServer,
    pub sockets: Sockets,
    pub advertise: Option<String>,
    pub figures: Option<Figures>,
    pub is_filled_in_turn: bool,
}

enum Thread {
    Joined(Box<Worker>),
    /// It joins the mesh when it is sent its first packet, and until then costs the other nodes nothing.
    InReserve(Box<(Seat, NodeOptions)>),
}

impl Thread {
    fn run(self, Halter(halt): &Halter, stops_with_world: bool) -> Result<(), Error> {
        let (mut seat, options) = match self {
            Self::Joined(worker) => return worker.run(halt, stops_with_world),
            Self::InReserve(reserve) => *reserve,
        };
        while !options.stop.is_set() && !halt.is_set() {
            let waited = seat.quic.wait_for_packet(RESERVE_WAIT);
            if waited.map_err(|error| Error::new(format!("cannot wait for clients: {error}")))? {
                match Driver::join(&options) {
                    Ok(joined) => return Worker::new(joined, seat).run(halt, stops_with_world),
                    // The world goes on without a master, and so must the threads that have clients.
                    Err(error) => tracing::debug!("a gateway's thread stays in reserve: {error}"),
                }
                std::thread::sleep(RESERVE_WAIT);
            }
        }
        Ok(())
    }
}

pub(crate) struct GatewayNode(Vec<Thread>);

impl GatewayNode {
    pub fn join(options: &NodeOptions, port: GatewayPort, advertise: Option<String>) -> Result<Self, Error> {
        let reports = options.admin.map(|_| Arc::new(Mutex::new(vec![Value::Null; port.threads()])));
        let (GatewayPort { servers, sockets, mut listener, is_filled_in_turn }, mut options) =
            (port, options.clone());
        let (mut threads, mut sockets) = (Vec::new(), Some(sockets));
        for (thread, quic) in servers.into_iter().enumerate() {
            let figures = reports.clone().map(|reports| Figures { reports, thread });
            let sockets = sockets.take().unwrap_or_else(|| Sockets::new().0);
            let seat = Seat { quic, sockets, advertise: advertise.clone(), figures, is_filled_in_turn };
            threads.push(match is_filled_in_turn && thread > 0 {
                true => Thread::InReserve(Box::new((seat, options.clone()))),
                false => {
                    let mut joined = Driver::join(&options)?;
                    listener
                        .take()
                        .map(|(listener, door)| joined.0.serve(listener, Site::Gateway(door)))
                        .transpose()?;
                    Thread::Joined(Box::new(Worker::new(joined, seat)))
                }
            });
            // The first thread has the addresses that were asked for. Gateways dial cells, so nobody needs the others'.
            options.mesh.set_port(0);
            options.admin = None;
        }
        Ok(Self(threads))
    }

    /// Runs until it is stopped. If one thread fails all end, as the port would go on giving it clients.
    /// `stops_with_world` is for a mesh in one process, whose clients will find no other gateway.
    pub fn run(self, stops_with_world: bool) -> Result<(), Error> {
        let halt = Stop::default();
        std::thread::scope(|scope| {
            let start = |thread: Thread| {
                let halter = Halter(&halt);
                std::thread::Builder::new()
                    .name("gateway".into())
                    .spawn_scoped(scope, move || thread.run(&halter, stops_with_world))
            };
            let threads: Vec<_> = self.0.into_iter().map(start).collect();
            let ends = threads.into_iter().map(|thread| match thread {
                Ok(thread) => thread.join().unwrap_or_else(|_| Err(Error::new("a gateway has panicked"))),
                Err(error) => Err(Error::new(format!("cannot start a thread for a gateway: {error}"))),
            });
            ends.collect::<Vec<_>>().into_iter().collect()
        })
    }
}

/// Stops the other threads however its own ends, or fails to start.
struct Halter<'a>(&'a Stop);

impl Drop for Halter<'_> {
    fn drop(&mut self) {
        self.0.set();
    }
}

/// Where a thread leaves its figures, so that the admin address can answer for them all.
pub(super) struct Figures {
    reports: Arc<Mutex<Vec<Value>>>,
    thread: usize,
}

impl Figures {
    pub fn post(&self, report: Value) {
        self.reports.lock().unwrap_or_else(PoisonError::into_inner)[self.thread] = report;
    }

    /// Counts are added up. Anything else is the first thread's.
    pub fn total(&self) -> Value {
        let (reports, mut total) =
            (self.reports.lock().unwrap_or_else(PoisonError::into_inner), serde_json::Map::new());
        for (name, value) in reports.iter().filter_map(Value::as_object).flatten() {
            let add = |sum: &mut Value| {
                if let Some((earlier, count)) = sum.as_u64().zip(value.as_u64()) {
                    *sum = earlier.saturating_add(count).into();
                }
            };
            total.entry(name).and_modify(add).or_insert_with(|| value.clone());
        }
        total.into()
    }
}
