//! A host of a cooperative world on real sockets. One thread runs its ticks, and another its court and its disk.

mod chambers;
mod porch;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::{Duration, Instant};

use cellmesh_host::keys::{Key, Notary, Permit};
use cellmesh_host::{Event, Host, Setup, Welcome};
use cellmesh_net::certificates::Certificates;
use cellmesh_net::http::{Admission, Answer, Call, HttpServer, Question, Referral, Site, Sockets};
use cellmesh_net::links::{Secret, random_bytes};
use cellmesh_net::quic::QuicServer;
use cellmesh_wire::CellId;
use cellmesh_wire::control::Door;
use cellmesh_wire::token::unix_seconds;
use serde_json::{Value, json};

use self::chambers::{Chambers, Finding};
pub(crate) use self::porch::Porch;
use super::driver::{MAX_CALLS, healthy};
use super::gateway::{Connections, MIN_READ_PERIOD, SWEEP_PERIOD, pass_events};
use super::{GatewayPort, bind_tcp, metrics};
use crate::game::{Runner, Timing, player_pages};
use crate::{Error, Game};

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

pub(crate) struct HostNode {
    host: Host,
    porch: Porch,
    pub mesh_address: SocketAddr,
    door: Door,
    quic: QuicServer,
    sockets: Sockets,
    sites: Vec<HttpServer>,
    calls: Receiver<Call>,
    chambers: Chambers,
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

        let chambers = Chambers::open(game, &world, permit.host, &folder)?;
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
        let Self { host, quic, chambers, .. } = self;
        chambers.close();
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
        for finding in self.chambers.findings.try_iter() {
            match finding {
                Finding::Ruling(ruling) => self.host.handle_ruling(ruling),
                Finding::Evidence(evidence) => self.host.submit(*evidence),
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
            self.chambers.give(event)?;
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
