//! A gateway's threads. They share a port and a certificate, and to the mesh each is a gateway of its own.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use cellmesh_gateway::MAX_CLIENTS;
use cellmesh_net::quic::QuicServer;
use cellmesh_net::quic::limits::MAX_SERVERS_PER_PORT;
use cellmesh_wire::schema::Rules;
use serde_json::Value;

use super::driver::{NodeOptions, Stop};
use super::gateway::Worker;
use crate::Error;

/// Each thread decodes every feed that its clients need, so threads that are not needed are not free.
const MAX_DEFAULT_THREADS: usize = 8;

/// A gateway's port, which clients cannot yet use.
pub(crate) struct GatewayPort(Vec<QuicServer>);

impl GatewayPort {
    /// By default there is a thread for each core.
    pub fn bind(listen: SocketAddr, threads: Option<usize>) -> Result<Self, Error> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let default = if cfg!(target_os = "linux") { cores.min(MAX_DEFAULT_THREADS) } else { 1 };
        let threads = threads.unwrap_or(default);
        if !(1..=MAX_SERVERS_PER_PORT).contains(&threads) {
            return Err(Error::new(format!("a gateway has 1 to {MAX_SERVERS_PER_PORT} threads")));
        }
        let period = Duration::from_secs_f64(1.0 / Rules::default().update_rate());
        QuicServer::bind(listen, threads, MAX_CLIENTS, period).map(Self).map_err(Error::new)
    }

    pub fn address(&self) -> SocketAddr {
        self.0[0].local_address()
    }

    pub fn threads(&self) -> usize {
        self.0.len()
    }
}

pub(crate) struct GatewayNode {
    workers: Vec<Worker>,
    /// Ends the threads of this gateway alone.
    halt: Stop,
}

impl GatewayNode {
    pub fn join(options: &NodeOptions, port: GatewayPort, advertise: Option<String>) -> Result<Self, Error> {
        let (mut options, mut workers) = (options.clone(), Vec::new());
        let reports = options.admin.map(|_| Arc::new(Mutex::new(vec![Value::Null; port.threads()])));
        for (thread, quic) in port.0.into_iter().enumerate() {
            let figures = reports.clone().map(|reports| Figures { reports, thread });
            workers.push(Worker::join(&options, quic, advertise.clone(), figures)?);
            // The first thread has the addresses that were asked for.
            options.mesh.set_port(0);
            options.admin = None;
        }
        Ok(Self { workers, halt: Stop::default() })
    }

    /// Runs until it is stopped. If one thread fails all end, as the port would go on giving it clients.
    pub fn run(self) -> Result<(), Error> {
        let halt = &self.halt;
        std::thread::scope(|scope| {
            let start = |worker: Worker| {
                let halter = Halter(halt);
                let thread = std::thread::Builder::new().name("gateway".into());
                thread.spawn_scoped(scope, move || {
                    let halter = halter;
                    worker.run(halter.0)
                })
            };
            let threads: Vec<_> = self.workers.into_iter().map(start).collect();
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
