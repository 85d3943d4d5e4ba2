//! One thread of a gateway: its state machine, its node links and its clients' connections in one loop.

use std::time::{Duration, Instant};

use cellmesh_gateway::{ClientLink, Clients, Gateway};
use cellmesh_net::http::Sockets;
use cellmesh_net::quic::{ConnectionId, QuicServer, ServerEvent};
use cellmesh_wire::Time;
use cellmesh_wire::control::{Door, Role};
use cellmesh_wire::node::{Node, Peer};

use super::driver::{Driver, Stop, log_as};
use super::gateway_threads::{Figures, Seat};
use super::herald::Herald;
use crate::Error;

/// The socket is read before everything that the gateway has due, and inputs are passed on only once a tick. So further
/// reads serve only handshakes and the socket's buffer, and waking for each packet would cost a fifth more.
pub(super) const MIN_READ_PERIOD: Duration = Duration::from_millis(4);
/// Divided among the connections, this gives the time in which they send about 120 packets: a quarter of what the
/// smallest usual buffer holds.
const READ_SPAN: Duration = Duration::from_secs(4);
/// How long a flooded socket is read before the gateway turns to what is due. In that time it takes in far more than
/// arrives while a slice is served, so a burst drains, and a flood cannot stop the updates.
const MAX_READING: Duration = Duration::from_millis(4);
/// While it has clients a gateway rouses the cells this often, as its frames wait for the marks of empty ones too.
const ROUSE_PERIOD: Duration = Duration::from_secs(1);
pub(super) const SWEEP_PERIOD: Duration = Duration::from_millis(20);
/// Clients served between two reads of the socket.
const SLICE: usize = 128;
/// A client may be referred to the port as soon as one thread has the world. Its packets wait this long for the others.
const START_PATIENCE: Duration = Duration::from_secs(1);
/// A thread is full with this many connections, or when it has worked for this share of the last `LOAD_SPAN`. The rest
/// is for what its clients may come to need, as they cannot move to another.
const FULL_CONNECTIONS: f32 = 1024.0;
const FULL_SHARE: f32 = 0.6;
const LOAD_SPAN: Duration = Duration::from_secs(1);
const FIGURES_PERIOD: Duration = Duration::from_millis(100);

pub(super) struct Connections<'a>(pub &'a mut QuicServer, pub &'a mut Sockets, pub Instant);

impl Connections<'_> {
    #[inline]
    fn either<R>(
        &mut self,
        link: ClientLink,
        quic: impl FnOnce(&mut QuicServer, ConnectionId) -> R,
        socket: impl FnOnce(&mut Sockets, ConnectionId) -> R,
    ) -> R {
        let id = ConnectionId(link);
        if Sockets::names(id) { socket(self.1, id) } else { quic(self.0, id) }
    }
}

impl Clients for Connections<'_> {
    fn send_message(&mut self, link: ClientLink, message: &[u8]) {
        self.either(link, |quic, id| quic.send_message(id, message), |web, id| web.send_message(id, message));
    }

    fn send_datagram(&mut self, link: ClientLink, datagram: &[u8]) {
        self.either(
            link,
            |quic, id| quic.send_datagram(id, datagram),
            |web, id| web.send_datagram(id, datagram),
        );
    }

    fn max_datagram(&mut self, link: ClientLink) -> usize {
        self.either(link, QuicServer::max_datagram, |_, _| Sockets::MAX_DATAGRAM_BYTES)
    }

    fn flush(&mut self, link: ClientLink) -> usize {
        let now = self.2;
        self.either(link, |quic, id| quic.flush(now, id), Sockets::flush)
    }

    fn round_trip(&mut self, link: ClientLink) -> Duration {
        self.either(link, QuicServer::round_trip, |web, id| web.round_trip(id))
    }

    fn close(&mut self, link: ClientLink, reason: &str) {
        let now = self.2;
        tracing::debug!(reason, "closed a client's connection");
        self.either(link, |quic, id| quic.close(now, id, reason), |web, id| web.close(id, reason));
    }
}

pub(super) struct Worker {
    driver: Driver,
    gateway: Gateway,
    quic: QuicServer,
    sockets: Sockets,
    events: Vec<ServerEvent>,
    /// There are none without an admin address.
    figures: Option<Figures>,
    /// There is none if the port spreads its clients evenly.
    work: Option<Work>,
    herald: Herald,
}

/// The share of its time for which a thread works.
struct Work {
    since: Instant,
    spent: Duration,
    share: f32,
}

impl Work {
    fn add(&mut self, from: Instant, until: Instant) {
        self.spent += until - from;
        if until - self.since >= LOAD_SPAN {
            let share = self.spent.div_duration_f32(until - self.since);
            *self = Self { since: until, spent: Duration::ZERO, share };
        }
    }
}

impl Worker {
    /// Takes what [`Driver::join`] gave.
    pub fn new((driver, mesh_address): (Driver, String), seat: Seat) -> Self {
        let Seat { quic, sockets, advertise, figures, is_filled_in_turn } = seat;
        let address = advertise.unwrap_or_else(|| driver.reachable(quic.local_address()));
        let door =
            Door { address, certificate_hashes: quic.pins(), has_tls: quic.has_supplied_certificate() };
        let herald = Herald::new(door.clone());
        let gateway = Gateway::new(driver.now(), door, mesh_address, driver.ticket_key);
        let work =
            is_filled_in_turn.then(|| Work { since: Instant::now(), spent: Duration::ZERO, share: 0.0 });
        Self { gateway, driver, quic, sockets, events: Vec::new(), figures, work, herald }
    }

    pub fn run(mut self, halt: &Stop, stops_with_world: bool) -> Result<(), Error> {
        let served = self.serve(halt);
        self.gateway.stop(self.driver.now(), stops_with_world);
        self.gateway.serve(
            self.driver.now(),
            0,
            &mut Connections(&mut self.quic, &mut self.sockets, Instant::now()),
        );
        // The links end first, so that the master sends nobody here meanwhile.
        drop(self.driver);
        self.quic.linger();
        served
    }

    fn serve(&mut self, halt: &Stop) -> Result<(), Error> {
        let started = Instant::now();
        let (mut next_sweep, mut next_figures, mut next_rouse) = (started, started, started);
        let (mut is_busy, mut span) = (false, None);
        while !self.driver.stop.is_set() && !halt.is_set() {
            if let (None, Some(Peer::Gateway(id))) = (&span, self.gateway.member().me()) {
                span = Some(log_as("gateway", Some(id.0)));
            }
            if let Some(address) = self.driver.start_afresh_if_dismissed(self.gateway.member()) {
                span = None;
                self.start_afresh(address);
            }
            if self.connections() > 0 {
                self.driver.keep_awake();
                if next_rouse <= Instant::now() {
                    self.gateway.busy_members().for_each(|member| self.driver.rouse_cells(member));
                    next_rouse = Instant::now() + ROUSE_PERIOD;
                }
            }
            self.rest(is_busy)?;
            let woken = Instant::now();
            let is_ready = self.gateway.member().timetable().is_some() || started.elapsed() > START_PATIENCE;
            let is_flooded = is_ready && self.read();
            let instant = Instant::now();
            if next_sweep <= instant {
                self.quic.sweep(instant, &mut self.events);
                self.pass_events(instant);
                next_sweep = instant + SWEEP_PERIOD;
                if let Some(Work { share, .. }) = self.work {
                    let crowding = self.connections() as f32 / FULL_CONNECTIONS;
                    self.quic.report_load(crowding.max(share / FULL_SHARE));
                }
            }
            self.gateway.handle_timeout(self.driver.now());
            self.driver.send(&mut self.gateway);
            let instant = Instant::now();
            let clients = &mut Connections(&mut self.quic, &mut self.sockets, instant);
            is_busy = self.gateway.serve(self.driver.time_of(instant), SLICE, clients) || is_flooded;
            self.quic.send_batch();
            self.work.iter_mut().for_each(|work| work.add(woken, Instant::now()));
            if let Some(figures) = self.figures.as_ref().filter(|_| next_figures <= instant) {
                figures.post(serde_json::json!(self.gateway.report()));
                next_figures = instant + FIGURES_PERIOD;
            }
            self.herald.attend(instant, &self.quic, self.gateway.member(), &mut self.driver.links);
            self.driver.attend(self.gateway.member(), || self.figures.as_ref().map(Figures::total).into())?;
        }
        Ok(())
    }

    /// Its clients' connections end without a word, so that they resume as if it had died.
    fn start_afresh(&mut self, mesh_address: String) {
        let Role::Gateway(door) = self.gateway.member().role().clone() else { return };
        self.gateway = Gateway::new(self.driver.now(), door, mesh_address, self.driver.ticket_key);
    }

    fn connections(&self) -> usize {
        self.quic.connections() + self.sockets.count()
    }

    /// Talks to the other nodes until there is something else to do.
    fn rest(&mut self, is_busy: bool) -> Result<(), Error> {
        let is_dozing = self.driver.may_doze() && !is_busy;
        let set = self.driver.links.set_dozing(is_dozing, &mut self.quic);
        set.map_err(|error| Error::new(format!("cannot wait for clients: {error}")))?;
        if is_dozing {
            self.driver.send(&mut self.gateway);
            let span = self.driver.doze_span(self.gateway.member());
            return self.driver.wait(&mut self.gateway, span);
        }
        let patience = match (is_busy, self.quic.is_handshaking()) {
            (true, _) => Duration::ZERO,
            (_, true) => MIN_READ_PERIOD,
            _ => (READ_SPAN / self.quic.connections().max(1) as u32).max(MIN_READ_PERIOD),
        };
        self.driver.exchange(&mut self.gateway, patience)
    }

    /// True if more packets may wait.
    fn read(&mut self) -> bool {
        let started = Instant::now();
        self.gateway.set_unix_seconds(cellmesh_wire::token::unix_seconds());
        self.sockets.receive(&mut self.events);
        loop {
            let instant = Instant::now();
            let has_more = self.quic.receive(instant, &mut self.events);
            self.pass_events(instant);
            if !has_more || started.elapsed() >= MAX_READING {
                return has_more;
            }
        }
    }

    fn pass_events(&mut self, instant: Instant) {
        pass_events((&mut self.gateway, self.driver.time_of(instant)), &mut self.events);
    }
}

pub(super) fn pass_events((gateway, now): (&mut Gateway, Time), events: &mut Vec<ServerEvent>) {
    for event in events.drain(..) {
        match event {
            ServerEvent::Connected(id) => gateway.handle_connected(now, id.0),
            ServerEvent::Message(id, message) => gateway.handle_message(now, id.0, &message),
            ServerEvent::Datagram(id, datagram) => gateway.handle_datagram(now, id.0, &datagram),
            ServerEvent::Closed(id) => gateway.handle_disconnected(now, id.0),
        }
    }
}
