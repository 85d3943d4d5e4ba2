//! What every real node has: links, a clock, an admin address, and a loop that feeds its state machine.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::Bytes;
use cellmesh_net::certificates::Certificates;
use cellmesh_net::http::{Answer, Call, HttpServer, Question, Site};
use cellmesh_net::links::{LinkEvent, Links, Secret};
use cellmesh_wire::Time;
use cellmesh_wire::control::REPORT_PERIOD_S;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::{Action, Node, Peer};

use crate::Error;

/// How long a node keeps trying to reach a master.
const MASTER_PATIENCE: Duration = Duration::from_secs(10);
/// How long a node that stops waits for its last frames to be read.
const PARTING: Duration = Duration::from_millis(500);
/// The longest that a loop sleeps, and so takes to notice that it should stop.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
/// A node that nothing has needed for this long stops following the ticks. A gateway has by then let go of its
/// subscriptions.
const DOZE_AFTER: Duration = Duration::from_secs(3);
/// The most HTTP questions that wait for the loop.
pub(super) const MAX_CALLS: usize = 1024;

/// Tells loops to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn flag(&self) -> &AtomicBool {
        &self.0
    }
}

#[derive(Clone, Debug)]
pub(crate) struct NodeOptions {
    pub secret: Secret,
    pub masters: Vec<String>,
    pub mesh: SocketAddr,
    /// One that ends in a colon gets the port that the node listens on.
    pub mesh_advertise: Option<String>,
    pub admin: Option<SocketAddr>,
    pub certificates: Certificates,
    pub stop: Stop,
    /// Where cells keep logs, and the game's settings for those.
    pub logs: Option<(PathBuf, Vec<(String, String)>)>,
}

impl NodeOptions {
    pub fn new(secret: Secret, masters: Vec<String>, stop: Stop) -> Self {
        Self {
            secret,
            masters,
            mesh: (Ipv4Addr::LOCALHOST, 0).into(),
            mesh_advertise: None,
            admin: None,
            certificates: Certificates::default(),
            logs: None,
            stop,
        }
    }
}

pub(crate) fn bind_tcp(address: SocketAddr, purpose: &str) -> Result<TcpListener, Error> {
    TcpListener::bind(address)
        .map_err(|error| Error::new(format!("cannot listen for {purpose} on {address}: {error}")))
}

pub(super) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>, Error> {
    let thread = std::thread::Builder::new().name(name.into()).spawn(work);
    thread.map_err(|error| Error::new(format!("cannot start the thread `{name}`: {error}")))
}

pub(super) fn healthy() -> Answer {
    Answer::Json(r#"{"ok":true}"#.into())
}

/// Has this thread's lines in the log say which node they are from, while it lasts.
pub(super) fn log_as(role: &str, id: Option<u32>) -> tracing::span::EnteredSpan {
    tracing::error_span!("node", role, id).entered()
}

pub(crate) struct Driver {
    pub links: Links,
    pub stop: Stop,
    pub calls: Receiver<Call>,
    pub ticket_key: [u8; 32],
    caller: SyncSender<Call>,
    sites: Vec<HttpServer>,
    certificates: Certificates,
    /// Where other nodes reach this one.
    mesh_address: String,
    started: Instant,
    awake_until: Instant,
    events: Vec<LinkEvent>,
}

impl Driver {
    pub fn bind(options: &NodeOptions) -> Result<Self, Error> {
        let links = Links::bind(options.mesh, options.secret.clone()).map_err(Error::new)?;
        let ((caller, calls), stop) = (sync_channel(MAX_CALLS), options.stop.clone());
        let mut driver = Self {
            links,
            stop,
            calls,
            ticket_key: options.secret.ticket_key(),
            caller,
            sites: Vec::new(),
            certificates: options.certificates.clone(),
            mesh_address: String::new(),
            started: Instant::now(),
            awake_until: Instant::now() + DOZE_AFTER,
            events: Vec::new(),
        };
        if let Some(admin) = options.admin {
            driver.serve(
                bind_tcp(admin, "operators")?,
                Site::Admin(Default::default(), Some(options.secret.clone())),
            )?;
        }
        Ok(driver)
    }

    /// Binds, and reaches a master. Also returns the address at which other nodes reach this one.
    pub fn join(options: &NodeOptions) -> Result<(Self, String), Error> {
        let mut driver = Self::bind(options)?;
        driver
            .links
            .connect_master(&options.masters, MASTER_PATIENCE, options.stop.flag())
            .map_err(Error::new)?;
        let local = driver.links.local_address();
        let address = match &options.mesh_advertise {
            Some(host) if host.ends_with(':') => format!("{host}{}", local.port()),
            Some(address) => address.clone(),
            None => driver.reachable(local),
        };
        driver.mesh_address.clone_from(&address);
        Ok((driver, address))
    }

    /// An address of this machine as others can use it: a wildcard becomes the interface towards the master.
    pub fn reachable(&self, mut address: SocketAddr) -> String {
        if let Some(ip) = self
            .links
            .local_ip_toward_master()
            .filter(|ip| address.ip().is_unspecified() && !ip.is_loopback())
        {
            address.set_ip(ip);
        }
        address.to_string()
    }

    pub fn serve(&mut self, listener: TcpListener, site: Site) -> Result<SocketAddr, Error> {
        let server =
            HttpServer::start(listener, site, &self.certificates, self.caller.clone(), self.links.waker());
        let server = server.map_err(|error| Error::new(format!("cannot start serving HTTP: {error}")))?;
        let address = server.address();
        self.sites.push(server);
        Ok(address)
    }

    pub fn time_of(&self, instant: Instant) -> Time {
        Time(0) + (instant - self.started)
    }

    pub fn now(&self) -> Time {
        self.time_of(Instant::now())
    }

    /// If the mesh has gone on without this node, drops its links and gives the address with which it asks to join anew.
    pub fn start_afresh_if_dismissed(&mut self, member: &Member) -> Option<String> {
        let reason = member.dismissal().filter(|_| !self.stop.is_set())?;
        tracing::warn!("joining anew, with nothing: {reason}");
        self.links.start_afresh();
        self.keep_awake();
        Some(self.mesh_address.clone())
    }

    pub fn keep_awake(&mut self) {
        self.awake_until = Instant::now() + DOZE_AFTER;
    }

    /// Whether nothing has lately kept the node awake.
    pub fn may_doze(&self) -> bool {
        self.awake_until <= Instant::now()
    }

    /// The time until the cells next report, which is well within the lag at which a cell skips ticks. Nodes that doze
    /// until then all wake together, which costs the machine and the master far less than one after another.
    pub fn doze_span(&self, member: &Member) -> Duration {
        let (now, longest) = (self.now(), Duration::from_secs_f64(REPORT_PERIOD_S));
        let Some((timetable, world)) = member.timetable().zip(member.roster().world.as_ref()) else {
            return longest;
        };
        let (tick, period) = (timetable.tick_at(now), world.schema.rules.ticks_in(REPORT_PERIOD_S).max(1));
        (timetable.start_of(tick + (period - tick.0.rem_euclid(period))) - now).min(longest)
    }

    /// Keeps every cell awake, with an empty frame that its machine does not see.
    pub fn rouse_cells(&mut self, member: &Member) {
        for &(cell, _) in &member.roster().cells {
            self.links.apply(Action::Send(Peer::Cell(cell), Bytes::new()));
        }
    }

    /// Sends what the machine has to send.
    pub fn send(&mut self, node: &mut impl Node) {
        while let Some(action) = node.poll_action() {
            if matches!(action, Action::Send(Peer::Cell(_), _)) {
                self.keep_awake();
            }
            self.links.apply(action);
        }
        self.links.flush();
    }

    /// Sends, waits until the machine has something to do or `patience` has passed, and gives it what has arrived.
    pub fn exchange(&mut self, node: &mut impl Node, patience: Duration) -> Result<(), Error> {
        self.send(node);
        let due_in = node.poll_timeout().map_or(LONGEST_WAIT, |due| due - self.now());
        self.wait(node, due_in.min(patience))
    }

    fn gather(&mut self, patience: Duration) -> Result<(), Error> {
        let waited = self.links.wait(patience.min(LONGEST_WAIT), &mut self.events);
        waited.map_err(|error| Error::new(format!("cannot wait for the node's links: {error}")))
    }

    /// Waits a little, for a node that has no machine.
    pub fn idle(&mut self) -> Result<(), Error> {
        self.events.clear();
        self.gather(LONGEST_WAIT)
    }

    /// Waits at most `patience`, whatever the machine has due, and gives it what has arrived.
    pub fn wait(&mut self, node: &mut impl Node, patience: Duration) -> Result<(), Error> {
        self.gather(patience)?;
        let now = self.now();
        let is_from_peer =
            |event: &LinkEvent| matches!(event, LinkEvent::Frame(Peer::Cell(_) | Peer::Gateway(_), _));
        // Cells mark each frame for every gateway, wanted or not.
        if matches!(self.links.name(), Some(Peer::Cell(_))) && self.events.iter().any(is_from_peer) {
            self.keep_awake();
        }
        for event in self.events.drain(..) {
            match event {
                LinkEvent::Frame(Peer::Gateway(_), frame) if frame.is_empty() => {}
                LinkEvent::Frame(from, frame) => node.handle_frame(now, from, &frame),
                // When a whole process stops, its nodes' links end in no particular order.
                LinkEvent::Lost(Peer::Caller(_)) if self.stop.is_set() => {}
                LinkEvent::Lost(peer) => {
                    if peer == Peer::Master && !self.stop.is_set() && !node.is_dismissed() {
                        tracing::warn!("the link to the master has ended");
                    }
                    node.handle_link_lost(now, peer);
                }
            }
        }
        Ok(())
    }

    /// Answers the admin questions that a cell or a gateway can, and fails if the master will not have it.
    pub fn attend(&self, member: &Member, figures: impl Fn() -> serde_json::Value) -> Result<(), Error> {
        for call in self.calls.try_iter() {
            let answer = match call.question {
                Question::Status => {
                    let node = member.me().map(|me| me.to_string());
                    let status = serde_json::json!({ "node": node, "has_master": member.has_master(), "figures": figures() });
                    Answer::Json(status.to_string())
                }
                Question::Metrics => {
                    let (scope, id) = match member.me() {
                        Some(Peer::Cell(id)) => ("cell", id.0),
                        Some(Peer::Gateway(id)) => ("gateway", id.0),
                        _ => ("node", 0),
                    };
                    let mut row = figures();
                    row.as_object_mut().into_iter().for_each(|row| {
                        _ = row.insert("has_master".into(), u8::from(member.has_master()).into())
                    });
                    row.as_object_mut().into_iter().for_each(|row| _ = row.insert("id".into(), id.into()));
                    super::metrics::answer(vec![(scope, vec![row])])
                }
                Question::Readiness if member.timetable().is_none() => {
                    Answer::Unready("it is in no world yet".into())
                }
                Question::Health | Question::Readiness => healthy(),
                _ => Answer::Refused("this is not a master's admin address".into()),
            };
            call.answer(answer);
        }
        member
            .refusal()
            .map_or(Ok(()), |reason| Err(Error::new(format!("the master refused this node: {reason}"))))
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.links.finish(PARTING);
    }
}
