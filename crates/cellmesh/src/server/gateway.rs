//! One thread of a gateway: its state machine, its node links and its QUIC endpoint in one loop.

use std::time::{Duration, Instant};

use cellmesh_gateway::{ClientLink, Clients, Gateway};
use cellmesh_net::quic::{ConnectionId, QuicServer, ServerEvent};
use cellmesh_wire::control::Door;
use cellmesh_wire::node::Node;

use super::driver::{Driver, NodeOptions, Stop};
use super::gateway_threads::Figures;
use crate::Error;

/// While packets come, the socket is read this often. Waking for each one costs a fifth more, and inputs are
/// passed on only once a tick.
const READ_PERIOD: Duration = Duration::from_millis(4);
const SWEEP_PERIOD: Duration = Duration::from_millis(20);
/// Clients served between two reads of the socket.
const SLICE: usize = 128;
/// A client may be referred to the port as soon as one thread has the world. Its packets wait this long for the others.
const START_PATIENCE: Duration = Duration::from_secs(1);
const FIGURES_PERIOD: Duration = Duration::from_millis(100);

struct Connections<'a>(&'a mut QuicServer, Instant);

impl Clients for Connections<'_> {
    fn send_message(&mut self, link: ClientLink, message: &[u8]) {
        self.0.send_message(ConnectionId(link), message);
    }

    fn send_datagram(&mut self, link: ClientLink, datagram: &[u8]) {
        self.0.send_datagram(ConnectionId(link), datagram);
    }

    fn max_datagram(&mut self, link: ClientLink) -> usize {
        self.0.max_datagram(ConnectionId(link))
    }

    fn flush(&mut self, link: ClientLink) -> usize {
        self.0.flush(self.1, ConnectionId(link))
    }

    fn close(&mut self, link: ClientLink, reason: &str) {
        self.0.close(self.1, ConnectionId(link), reason);
    }
}

pub(super) struct Worker {
    driver: Driver,
    gateway: Gateway,
    quic: QuicServer,
    /// There are none without an admin address.
    figures: Option<Figures>,
}

impl Worker {
    pub fn join(
        options: &NodeOptions,
        quic: QuicServer,
        advertise: Option<String>,
        figures: Option<Figures>,
    ) -> Result<Self, Error> {
        let (driver, mesh_address) = Driver::join(options)?;
        let address = advertise.unwrap_or_else(|| driver.reachable(quic.local_address()));
        let door = Door { address, certificate_hash: quic.certificate_hash() };
        Ok(Self { gateway: Gateway::new(driver.now(), door, mesh_address), driver, quic, figures })
    }

    pub fn run(mut self, halt: &Stop) -> Result<(), Error> {
        let served = self.serve(halt);
        self.gateway.disconnect_all(self.driver.now(), "the server is stopping");
        self.gateway.serve(self.driver.now(), 0, &mut Connections(&mut self.quic, Instant::now()));
        self.quic.send_batch();
        served
    }

    fn serve(&mut self, halt: &Stop) -> Result<(), Error> {
        let (mut events, mut next_sweep, mut patience) = (Vec::new(), Instant::now(), Duration::ZERO);
        let started = Instant::now();
        let (mut last_packet, mut next_figures) = (started, started);
        while !self.driver.stop.is_set() && !halt.is_set() {
            self.driver.exchange(&mut self.gateway, patience)?;
            let instant = Instant::now();
            let is_ready = self.gateway.member().timetable().is_some() || instant - started > START_PATIENCE;
            let is_flooded = is_ready && self.quic.receive(instant, &mut events);
            if next_sweep <= instant {
                self.quic.sweep(instant, &mut events);
                next_sweep = instant + SWEEP_PERIOD;
            }
            if !events.is_empty() {
                last_packet = instant;
            }
            let now = self.driver.time_of(instant);
            for event in events.drain(..) {
                match event {
                    ServerEvent::Connected(id) => self.gateway.handle_connected(now, id.0),
                    ServerEvent::Message(id, message) => self.gateway.handle_message(now, id.0, &message),
                    ServerEvent::Datagram(id, datagram) => self.gateway.handle_datagram(now, id.0, &datagram),
                    ServerEvent::Closed(id) => self.gateway.handle_disconnected(now, id.0),
                }
            }
            self.gateway.handle_timeout(self.driver.now());
            self.driver.send(&mut self.gateway);
            let instant = Instant::now();
            let has_more = self.gateway.serve(
                self.driver.time_of(instant),
                SLICE,
                &mut Connections(&mut self.quic, instant),
            );
            self.quic.send_batch();
            if let Some(figures) = self.figures.as_ref().filter(|_| next_figures <= instant) {
                figures.post(serde_json::json!(self.gateway.report()));
                next_figures = instant + FIGURES_PERIOD;
            }
            self.driver.attend(self.gateway.member(), || self.figures.as_ref().map(Figures::total).into())?;
            patience = match (has_more || is_flooded, instant - last_packet < Duration::from_secs(1)) {
                (true, _) => Duration::ZERO,
                (_, true) => READ_PERIOD,
                _ => Duration::MAX,
            };
        }
        Ok(())
    }
}
