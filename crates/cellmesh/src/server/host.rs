//! A host of a cooperative world on real sockets. One thread runs its ticks, and another its court and its disk.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use cellmesh_host::audit::{Court, Evidence, Ruling};
use cellmesh_host::keys::{Foundation, Key, Notary, Permit};
use cellmesh_host::log::Record;
use cellmesh_host::{Applicant, Event, Host, MAX_PACKET_BYTES, Setup, Welcome};
use cellmesh_net::certificates::Certificates;
use cellmesh_net::http::{Admission, Answer, Call, HttpServer, Question, Referral, Site, Sockets};
use cellmesh_net::links::{Secret, random_bytes};
use cellmesh_net::peers::PeerSocket;
use cellmesh_net::quic::QuicServer;
use cellmesh_wire::control::Door;
use cellmesh_wire::token::unix_seconds;
use cellmesh_wire::{CellId, Time};
use serde_json::{Value, json};

use super::driver::{MAX_CALLS, healthy, spawn};
use super::gateway::{Connections, MIN_READ_PERIOD, SWEEP_PERIOD, pass_events};
use super::logs::{self, LogWriter};
use super::{GatewayPort, Stop, bind_tcp, metrics};
use crate::game::{Runner, Timing, player_pages};
use crate::{Error, Game};

const KNOCK_PERIOD: Duration = Duration::from_millis(300);
const JOIN_PATIENCE: Duration = Duration::from_secs(10);
/// The most cases and records that wait for the court's thread.
const MAX_WAITING: usize = 4096;
/// How often the folder of evidence is looked at.
const WATCH_PERIOD: Duration = Duration::from_secs(1);

pub(crate) struct HostOptions {
    pub key: Key,
    pub permit: Permit,
    /// Where other hosts reach it, if not where it listens.
    pub mesh_advertise: Option<SocketAddr>,
    pub listen: SocketAddr,
    pub advertise: Option<String>,
    pub admin: Option<(SocketAddr, Option<Secret>)>,
    /// It has the folders `logs` and `evidence`.
    pub folder: PathBuf,
}

/// A host's socket and clock, before it is in a world.
pub(crate) struct Porch {
    socket: PeerSocket,
    started: Instant,
}

impl Porch {
    pub fn bind(address: SocketAddr) -> Result<Self, Error> {
        let socket = PeerSocket::bind(address)
            .map_err(|error| Error::new(format!("cannot listen for hosts on {address}: {error}")))?;
        Ok(Self { socket, started: Instant::now() })
    }

    pub fn now(&self) -> Time {
        Time(0) + self.started.elapsed()
    }

    fn receive(
        &mut self,
        patience: Duration,
        mut take: impl FnMut(Time, SocketAddr, &[u8]),
    ) -> Result<(), Error> {
        let started = self.started;
        let waited = self.socket.receive(patience, &mut [0; MAX_PACKET_BYTES], |from, packet| {
            take(Time(0) + started.elapsed(), from, packet)
        });
        waited.map_err(|error| Error::new(format!("cannot wait for other hosts: {error}")))
    }

    /// Knocks at some members until one answers. Gives nothing if it is stopped first.
    pub fn apply(
        &mut self,
        permit: Permit,
        members: &[SocketAddr],
        stop: &Stop,
    ) -> Result<Option<Welcome>, Error> {
        let (applicant, began, mut answer) = (Applicant::new(self.now(), permit), Instant::now(), None);
        let mut next_knock = began;
        while answer.is_none() && !stop.is_set() {
            if began.elapsed() > JOIN_PATIENCE {
                let members = members.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(" or ");
                let advice = "--join takes a running host's --mesh address, and UDP must pass both ways";
                return Err(Error::new(format!(
                    "no host has answered at {members} in {} s: {advice}",
                    JOIN_PATIENCE.as_secs()
                )));
            }
            if next_knock <= Instant::now() {
                members.iter().for_each(|&member| self.socket.send(member, &applicant.knock(self.now())));
                next_knock += KNOCK_PERIOD;
            }
            self.receive(KNOCK_PERIOD, |now, _, packet| {
                answer = answer.take().or_else(|| applicant.handle_packet(now, packet))
            })?;
        }
        answer.transpose().map_err(|reason| Error::new(format!("the world has refused this host: {reason}")))
    }
}

type ChambersHandle = (SyncSender<Event>, Receiver<Finding>, JoinHandle<()>);

enum Finding {
    Ruling(Ruling),
    Evidence(Evidence),
}

/// The work that must not hold up a tick.
struct Chambers {
    court: Court,
    world: Foundation,
    log: Option<LogWriter>,
    evidence: PathBuf,
    /// The files there that have been read, each with when it was written.
    read: BTreeMap<PathBuf, Option<SystemTime>>,
    findings: Sender<Finding>,
}

impl Chambers {
    fn run(mut self, events: &Receiver<Event>) {
        let mut watched = Instant::now();
        loop {
            match events.recv_timeout(WATCH_PERIOD) {
                Ok(event) => self.handle(event).unwrap_or_else(|error| tracing::error!("{error}")),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if watched.elapsed() >= WATCH_PERIOD {
                watched = Instant::now();
                for path in logs::list(&self.evidence).unwrap_or_default() {
                    self.read_evidence(&path).unwrap_or_else(|error| tracing::warn!("{error}"));
                }
            }
        }
    }

    fn handle(&mut self, event: Event) -> Result<(), Error> {
        match event {
            // Evidence reaches every host, so a case that brought a court down would end the world.
            Event::Case(case) => match catch_unwind(AssertUnwindSafe(|| self.court.hear(case))) {
                Ok(ruling) => drop(self.findings.send(Finding::Ruling(ruling))),
                Err(_) => {
                    return Err(Error::new("the replay of a log has panicked, and that case is dropped"));
                }
            },
            Event::Record(record) => {
                let Some(mut log) = self.log.take() else { return Ok(()) };
                log.write(&record).map_err(|error| {
                    Error::new(format!("{error}. The host goes on, and only its witness has its log"))
                })?;
                self.log = Some(log);
            }
            Event::Expelled(conviction) => {
                tracing::warn!("host {} is expelled for {conviction}", conviction.evidence.host());
                logs::write_evidence(&self.evidence, &self.world, &conviction.evidence)?;
            }
            Event::Suspected(host, grounds) => {
                tracing::warn!("host {host} is suspected of {grounds}; a bad link looks the same")
            }
            Event::Probe(_) => {}
        }
        Ok(())
    }

    fn read_evidence(&mut self, path: &Path) -> Result<(), Error> {
        let written = path.metadata().and_then(|metadata| metadata.modified()).ok();
        if self.read.insert(path.into(), written) == Some(written) {
            return Ok(());
        }
        let (first, records) = logs::read(path)?;
        for record in records.filter(|_| matches!(&first, Record::World(world, _) if *world == self.world)) {
            if let Record::Evidence(evidence) = record? {
                drop(self.findings.send(Finding::Evidence(evidence)));
            }
        }
        Ok(())
    }
}

pub(crate) struct HostNode {
    host: Host,
    porch: Porch,
    pub mesh_address: SocketAddr,
    door: Door,
    quic: QuicServer,
    sockets: Sockets,
    sites: Vec<HttpServer>,
    calls: Receiver<Call>,
    chambers: ChambersHandle,
    /// The hosts that it has expelled, and those that it has suspected.
    verdicts: [Vec<u32>; 2],
}

impl HostNode {
    pub fn start(game: &Game, options: HostOptions, porch: Porch, welcome: Welcome) -> Result<Self, Error> {
        let HostOptions { key, permit, mesh_advertise, listen, advertise, admin, folder } = options;
        let (world, certificates) = (welcome.foundation.clone(), Certificates::default());
        let schema = game.schema_for(&world)?;
        let parts = GatewayPort::bind(listen, Some(1), &certificates)?.into_parts();
        let (quic, sockets, (listener, socket_door)) =
            parts.ok_or_else(|| Error::new("the players' port has no listener"))?;
        let address = advertise.unwrap_or_else(|| quic.local_address().to_string());
        let door = Door { address, certificate_hashes: quic.pins(), has_tls: false };

        let (caller, calls) = sync_channel(MAX_CALLS);
        let public = Site::Public(
            player_pages(Some(game)),
            Some(socket_door),
            Admission { guests: true, token_key: None },
        );
        let admin = admin.map(|(address, secret)| {
            Ok::<_, Error>((bind_tcp(address, "operators")?, Site::Admin(Default::default(), secret)))
        });
        let serve = |(listener, site)| {
            HttpServer::start(listener, site, &certificates, caller.clone(), porch.socket.waker())
        };
        let sites =
            [(listener, public)].into_iter().chain(admin.transpose()?).map(serve).collect::<Result<_, _>>();
        let sites = sites.map_err(|error| Error::new(format!("cannot start serving HTTP: {error}")))?;

        let chambers = Self::open_chambers(game, &world, permit.host, &folder)?;
        let mesh_address =
            mesh_advertise.map_or_else(|| porch.socket.local_address().map_err(Error::new), Ok)?;
        let (entropy, notary) = (random_bytes(), Notary::default());
        let setup = Setup {
            key,
            permit,
            address: mesh_address,
            door: door.clone(),
            entropy,
            notary,
            checks_itself: true,
        };
        let runner = Box::new(Runner::new(game, &schema, Timing::Real));
        let host = Host::new(porch.now(), setup, welcome, schema, runner);
        Ok(Self {
            host,
            porch,
            mesh_address,
            door,
            quic,
            sockets,
            sites,
            calls,
            chambers,
            verdicts: Default::default(),
        })
    }

    fn open_chambers(
        game: &Game,
        world: &Foundation,
        me: CellId,
        folder: &Path,
    ) -> Result<ChambersHandle, Error> {
        let (game, world, [logs, evidence]) =
            (game.clone(), world.clone(), ["logs", "evidence"].map(|name| folder.join(name)));
        [&logs, &evidence].into_iter().try_for_each(|folder| logs::make_folder(folder))?;
        let ((sender, events), (findings, receiver)) = (sync_channel(MAX_WAITING), channel());
        let stem = format!("host-{me}-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis());
        let thread = spawn("court", move || {
            let log = Some(LogWriter::new(&logs, &stem, Record::World(world.clone(), me)));
            if let Ok(court) = game.court(&world, Notary::default()) {
                Chambers { court, world, log, evidence, read: BTreeMap::new(), findings }.run(&events);
            }
        })?;
        Ok((sender, receiver, thread))
    }

    pub fn id(&self) -> CellId {
        self.host.id()
    }

    /// Where players join, then where operators ask.
    pub fn urls(&self) -> impl Iterator<Item = String> {
        self.sites.iter().map(|site| format!("http://{}", site.address()))
    }

    fn status(&mut self) -> Value {
        let (figures, report) = (self.host.figures(), self.host.gateway(self.porch.now()).0.report());
        json!({
            "host": self.id().0,
            "hosts": figures.hosts,
            "tick": figures.tick,
            "players": report.players,
            "entities": figures.entities,
            "ghosts": figures.ghosts,
            "peer_bytes": figures.traffic.bytes,
            "audit_bytes": figures.traffic.audit_bytes,
            "witnessed": figures.witnessed,
            "expelled": self.verdicts[0],
            "suspected": self.verdicts[1],
        })
    }

    /// Runs until it has left, which it begins to when `leaves` says so. `show` is given its status every so often.
    pub fn run(
        mut self,
        leaves: impl Fn() -> bool,
        period: Duration,
        mut show: impl FnMut(&Value),
    ) -> Result<(), Error> {
        let (mut events, mut next_sweep, mut next_show) =
            (Vec::new(), Instant::now(), Instant::now() + period);
        while self.host.end().is_none() {
            let (patience, host) =
                ((self.host.poll_timeout() - self.porch.now()).min(MIN_READ_PERIOD), &mut self.host);
            self.porch.receive(patience, |now, from, packet| host.handle_packet(now, from, packet))?;
            let instant = Instant::now();
            self.sockets.receive(&mut events);
            self.quic.receive(instant, &mut events);
            if next_sweep <= instant {
                self.quic.sweep(instant, &mut events);
                next_sweep = instant + SWEEP_PERIOD;
            }
            pass_events(self.host.gateway(self.porch.now()), &mut events);
            self.host.handle_timeout(self.porch.now());
            self.serve_players();
            self.attend()?;
            if next_show <= instant {
                next_show = instant + period;
                show(&self.status());
            }
            if leaves() {
                self.host.leave();
            }
        }
        let (gateway, now) = self.host.gateway(self.porch.now());
        gateway.stop(now, true);
        self.serve_players();
        let Self { host, quic, chambers: (sender, _, thread), .. } = self;
        drop(sender);
        let _ = thread.join();
        quic.linger();
        host.end().cloned().unwrap_or(Ok(())).map_err(Error::new)
    }

    fn serve_players(&mut self) {
        let (gateway, now) = self.host.gateway(self.porch.now());
        gateway.set_unix_seconds(unix_seconds());
        while gateway.serve(
            now,
            usize::MAX,
            &mut Connections(&mut self.quic, &mut self.sockets, Instant::now()),
        ) {}
        self.quic.send_batch();
    }

    fn attend(&mut self) -> Result<(), Error> {
        for finding in self.chambers.1.try_iter() {
            match finding {
                Finding::Ruling(ruling) => self.host.handle_ruling(ruling),
                Finding::Evidence(evidence) => self.host.submit(evidence),
            }
        }
        while let Some((to, packet)) = self.host.poll_packet() {
            self.porch.socket.send(to, &packet);
        }
        while let Some(event) = self.host.poll_event() {
            match &event {
                Event::Expelled(conviction) => self.verdicts[0].push(conviction.evidence.host().0),
                Event::Suspected(host, _) if !self.verdicts[1].contains(&host.0) => {
                    self.verdicts[1].push(host.0)
                }
                _ => {}
            }
            let sent = self.chambers.0.try_send(event);
            sent.map_err(|_| Error::new("this host cannot keep up with writing and checking logs"))?;
        }
        while let Ok(call) = self.calls.try_recv() {
            let answer = match call.question {
                Question::Join => Answer::Json(
                    json!(Referral::from(Door { certificate_hashes: self.quic.pins(), ..self.door.clone() }))
                        .to_string(),
                ),
                Question::Status => Answer::Json(self.status().to_string()),
                Question::Metrics => metrics::answer(vec![("host", vec![self.status()])]),
                Question::Health | Question::Readiness => healthy(),
                _ => Answer::Refused(
                    "this is a host of a cooperative world, which has no master to ask".into(),
                ),
            };
            call.answer(answer);
        }
        Ok(())
    }
}
