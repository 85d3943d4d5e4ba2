//! One pass of the event loop: timers, dials, the poll, and new connections.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use cellmesh_wire::node::Peer;
use mio::Token;
use mio::net::TcpStream;
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, ServerConnection};

use super::error::Fault;
use super::limits::{
    ACCEPT_PAUSE, DIALS_OF_ADDRESS, MAX_ACCEPTS_PER_WAIT, MAX_STRANGERS, MAX_STRANGERS_OF_ADDRESS,
    NEXT_MASTER_TIMEOUT,
};
use super::state::{Connection, Intent, Phase};
use super::stream::TlsStream;
use super::{LISTENER, Links, WAKER, WATCHED};
use crate::tls::SERVER_NAME;

impl Links {
    pub(super) fn turn(&mut self, timeout: Duration) -> io::Result<()> {
        let now = Instant::now();
        let before = (self.events.len(), self.links.len());
        self.expire(now);
        self.dial(now);
        self.flush();
        // The caller may be waiting for just what the timers did.
        let timeout = if before == (self.events.len(), self.links.len()) { timeout } else { Duration::ZERO };
        let timeout =
            self.next_work(now).map_or(timeout, |at| timeout.min(at.saturating_duration_since(now)));
        for (&token, connection) in &mut self.connections {
            let is_to_cell = matches!(connection.phase, Phase::Up(Peer::Cell(_)));
            connection.stream.set_muted(
                is_to_cell && self.is_dozing && !self.finishing,
                self.poll.registry(),
                token,
            );
        }
        match self.poll.poll(&mut self.ready, Some(timeout)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }

        let now = Instant::now();
        for event in &self.ready {
            match event.token() {
                LISTENER => self.accept_at = self.accept_at.or(Some(now)),
                WAKER | WATCHED => self.woken = true,
                token => self.connections.get_mut(&token).into_iter().for_each(|it| it.stream.note(event)),
            }
        }
        self.connections.values_mut().for_each(|connection| connection.stream.probe_if_muted());
        if self.accept_at.is_some_and(|at| at <= now) {
            self.accept(now);
        }
        self.read_all(now);
        self.flush();
        Ok(())
    }

    /// When there is something to do that no socket will announce.
    fn next_work(&self, now: Instant) -> Option<Instant> {
        let of_connections = self.connections.values().map(|connection| match connection.phase {
            _ if connection.stream.is_readable() => Some(now),
            // An acknowledgement that cannot be written waits for the socket, not for the clock.
            Phase::Up(peer) if connection.stream.has_room() => self.links.get(&peer)?.ledger.ack_at(),
            _ => connection.expires_at,
        });
        let of_links = self.links.values().flat_map(|link| {
            let idle_dialer = link.dialer.as_ref().filter(|_| link.connection.is_none());
            [link.expires_at, idle_dialer.and_then(|dialer| dialer.dial_at())]
        });
        of_connections.chain(of_links).chain([self.accept_at]).flatten().min()
    }

    fn expire(&mut self, now: Instant) {
        let is_past = |at: Option<Instant>| at.is_some_and(|at| at <= now);
        while let Some((&token, _)) = self.connections.iter().find(|(_, it)| is_past(it.expires_at)) {
            self.drop_connection(now, token, Fault::TimedOut);
        }
        while let Some((&peer, _)) = self.links.iter().find(|(_, link)| is_past(link.expires_at)) {
            self.end_link(now, peer);
        }
    }

    fn dial(&mut self, now: Instant) {
        let mut due = Vec::new();
        for (&peer, link) in self.links.iter_mut().filter(|(_, link)| link.connection.is_none()) {
            if let Some(address) = link.dialer.as_mut().and_then(|it| it.poll(now, &self.waker).transpose()) {
                due.push((peer, address));
            }
        }
        for (peer, address) in due {
            if let Err(fault) =
                address.map_err(Fault::Io).and_then(|address| self.connect(now, peer, address))
            {
                self.dial_failed(now, peer, &fault);
            }
        }
    }

    fn connect(&mut self, now: Instant, peer: Peer, address: SocketAddr) -> Result<(), Fault> {
        let name = ServerName::try_from(SERVER_NAME).map_err(io::Error::other)?;
        let tcp = TcpStream::connect(address)?;
        let tls = ClientConnection::new(self.client_tls.clone(), name)?;
        let token = self.add_connection(now, tcp, tls.into(), address, Phase::Dialling(peer))?;
        self.links.entry(peer).and_modify(|link| link.connection = Some(token));
        if peer == Peer::Master && self.joining.last.is_some() {
            self.connections.entry(token).and_modify(|it| it.expires_at = Some(now + NEXT_MASTER_TIMEOUT));
        }
        Ok(())
    }

    pub(super) fn dial_failed(&mut self, now: Instant, peer: Peer, fault: &Fault) {
        let Some(link) = self.links.get_mut(&peer) else { return };
        let Some(dialer) = &mut link.dialer else { return };
        if peer == Peer::Master {
            self.joining.outcome = fault.fatal(dialer.name()).map(Err);
            if let (Some(Err(error)), Some(_)) = (&self.joining.outcome, &self.joining.last) {
                self.warnings.warn(now, format_args!("{error}"));
            }
            self.joining.last_failure = Some(fault.to_string());
        } else if dialer.is_struggling() && link.intent != Intent::Closing {
            self.warnings.warn(now, format_args!("cannot reach {peer} at {}: {fault}", dialer.name()));
        }
        dialer.failed(now);
    }

    fn accept(&mut self, now: Instant) {
        for _ in 0..MAX_ACCEPTS_PER_WAIT {
            let result = match self.listener.accept() {
                Ok((tcp, remote)) => self.listen_to(now, tcp, remote),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.accept_at = None;
                    return;
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::ConnectionAborted) =>
                {
                    Ok(())
                }
                Err(error) => Err(error.into()),
            };
            if let Err(fault) = result {
                self.warnings.warn(now, format_args!("cannot accept a node on {}: {fault}", self.address));
                self.accept_at = Some(now + ACCEPT_PAUSE);
                return;
            }
        }
    }

    fn listen_to(&mut self, now: Instant, tcp: TcpStream, remote: SocketAddr) -> Result<(), Fault> {
        let place = self.strangers.hold(now, remote.ip(), MAX_STRANGERS_OF_ADDRESS);
        let Some(place) = place.filter(|_| self.strangers.spend(now, remote.ip(), DIALS_OF_ADDRESS)) else {
            self.warnings.warn(now, format_args!("too many unproved connections from {}", remote.ip()));
            return Ok(());
        };
        // Turning the newcomer away instead would let a few silent connections lock every real node out.
        let mut strangers = self.connections.iter().filter(|(_, connection)| connection.is_stranger());
        if let Some((&oldest, _)) = strangers.next()
            && strangers.count() + 1 >= MAX_STRANGERS
        {
            self.connections.remove(&oldest);
            self.warnings
                .warn(now, format_args!("over {MAX_STRANGERS} unproved connections on {}", self.address));
        }
        let tls = ServerConnection::new(self.server_tls.clone())?;
        let token = self.add_connection(now, tcp, tls.into(), remote, Phase::Listening)?;
        self.connections.entry(token).and_modify(|connection| connection.place = Some(place));
        Ok(())
    }

    fn add_connection(
        &mut self,
        now: Instant,
        tcp: TcpStream,
        tls: rustls::Connection,
        remote: SocketAddr,
        phase: Phase,
    ) -> io::Result<Token> {
        self.last_token.0 += 1;
        let stream = TlsStream::new(tcp, tls, self.poll.registry(), self.last_token)?;
        self.connections.insert(self.last_token, Connection::new(now, stream, remote, phase));
        Ok(self.last_token)
    }
}
