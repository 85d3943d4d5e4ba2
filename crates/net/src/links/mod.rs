//! Links between nodes: TCP and TLS 1.3 on one non-blocking poll, driven by a state machine's [`Action`]s.
//!
//! Certificates are not checked. Each end instead proves that it holds the world's [`Secret`], with a keyed hash of a
//! value unique to the TLS session, so a proof is useless to a host in the middle.
//!
//! A link with the master lasts as long as its connection. A link between two named nodes outlives its connections:
//! the greater [`Peer`] redials and both replay what was not acknowledged, so each frame arrives once and in order.

mod dialer;
mod error;
mod handshake;
mod join;
mod ledger;
pub mod limits;
pub(crate) mod record;
mod secret;
mod state;
mod stream;
mod transfer;
mod turn;

use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use cellmesh_wire::node::{Action, MAX_FRAME_BYTES, Peer};
use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token, Waker};
use rustls::sign::SingleCertAndKey;

use self::dialer::Dialer;
pub use self::error::LinkError;
use self::join::Joining;
use self::limits::{CLOSE_TIMEOUT, MAX_BACKLOG_BYTES, MAX_READY_PER_WAIT};
pub use self::secret::{Secret, random_bytes};
use self::state::{Connection, Intent, Link, Phase, Warnings, resumes};
use self::transfer::Scratch;
use crate::certificates::{MAX_LIFETIME, generate};
use crate::quic::QuicServer;
use crate::quota::Quota;
use crate::tls;

const ALPN: &[u8] = b"cellmesh-link";

const LISTENER: Token = Token(0);
const WAKER: Token = Token(1);
const WATCHED: Token = Token(2);

/// What the links have for the state machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkEvent {
    /// The next frame from a peer.
    Frame(Peer, Bytes),
    /// The link is gone for good: the peer closed it, its backlog overflowed, or it was a link with the master and its
    /// connection broke. Never follows this node's own `Close`.
    Lost(Peer),
}

/// Ends a [`Links::wait`] from another thread.
#[derive(Clone, Debug)]
pub struct LinkWaker(pub(crate) Arc<Waker>);

impl LinkWaker {
    /// Makes the present `wait` return, or else the next one.
    pub fn wake(&self) {
        if let Err(error) = self.0.wake() {
            tracing::warn!("cannot wake a node: {error}");
        }
    }
}

/// All the links of one node.
pub struct Links {
    poll: Poll,
    ready: Events,
    listener: TcpListener,
    address: SocketAddr,
    waker: LinkWaker,
    secret: Secret,
    server_tls: Arc<rustls::ServerConfig>,
    client_tls: Arc<rustls::ClientConfig>,
    name: Option<Peer>,
    links: BTreeMap<Peer, Link>,
    /// Tokens only rise, so the oldest connection comes first.
    connections: BTreeMap<Token, Connection>,
    last_token: Token,
    last_caller: u64,
    accept_at: Option<Instant>,
    joining: Joining,
    events: Vec<LinkEvent>,
    /// The waker or the watched socket has fired, and `wait` has not yet returned for it.
    woken: bool,
    is_dozing: bool,
    finishing: bool,
    warnings: Warnings,
    strangers: Quota,
    scratch: Scratch,
}

impl Links {
    /// Listens for nodes that hold `secret`. None is accepted until this node is named.
    pub fn bind(address: SocketAddr, secret: Secret) -> Result<Self, LinkError> {
        let bind_error = |cause| LinkError::Bind { address, cause };
        let tls_error = |error: rustls::Error| LinkError::Tls(error.to_string());
        // Nodes do not look at its dates, so it is never renewed.
        let certificate = SingleCertAndKey::from(generate(SystemTime::now(), MAX_LIFETIME));
        let mut listener = TcpListener::bind(address).map_err(bind_error)?;
        let poll = Poll::new().map_err(LinkError::Poll)?;
        poll.registry().register(&mut listener, LISTENER, Interest::READABLE).map_err(LinkError::Poll)?;
        Ok(Self {
            address: listener.local_addr().map_err(bind_error)?,
            waker: LinkWaker(Arc::new(Waker::new(poll.registry(), WAKER).map_err(LinkError::Poll)?)),
            server_tls: Arc::new(tls::server_config(&[ALPN], certificate).map_err(tls_error)?),
            client_tls: Arc::new(tls::client_config(ALPN, None).map_err(tls_error)?),
            poll,
            ready: Events::with_capacity(MAX_READY_PER_WAIT),
            listener,
            secret,
            name: None,
            links: BTreeMap::new(),
            connections: BTreeMap::new(),
            last_token: WATCHED,
            last_caller: 0,
            accept_at: None,
            joining: Joining::default(),
            events: Vec::new(),
            woken: false,
            is_dozing: false,
            finishing: false,
            warnings: Warnings::default(),
            strangers: Quota::default(),
            scratch: Scratch::default(),
        })
    }

    /// The address that this node listens on.
    pub fn local_address(&self) -> SocketAddr {
        self.address
    }

    /// What the state machine has said that this node is.
    pub fn name(&self) -> Option<Peer> {
        self.name
    }

    /// This machine's address on the route by which it joined the master: the one that other nodes can likely reach.
    pub fn local_ip_toward_master(&self) -> Option<IpAddr> {
        self.joining.local_ip
    }

    /// A handle with which other threads end a `wait`.
    pub fn waker(&self) -> LinkWaker {
        self.waker.clone()
    }

    /// Begins or ends a gateway's doze, in which a packet for `server` ends a `wait` and frames from cells do not.
    /// Those are still read whenever a `wait` ends.
    ///
    /// Only an arrival counts, so do not block while [`QuicServer::receive`] says that more may wait.
    pub fn set_dozing(&mut self, is_dozing: bool, server: &mut QuicServer) -> io::Result<()> {
        match (std::mem::replace(&mut self.is_dozing, is_dozing), is_dozing) {
            (false, true) => self.poll.registry().register(server.socket(), WATCHED, Interest::READABLE),
            (true, false) => self.poll.registry().deregister(server.socket()),
            _ => Ok(()),
        }
    }

    /// Takes what a state machine asks for. Nothing is written before `flush` or `wait`.
    pub fn apply(&mut self, action: Action) {
        match action {
            Action::Named(name) => self.name = Some(name),
            Action::Open(Peer::Master, _) => self.dial_master(),
            Action::Open(peer, address) => self.open(peer, address),
            Action::Send(peer, frame) => self.send(peer, frame),
            Action::Close(peer) => self.close(peer),
        }
    }

    /// Flushes, waits up to `timeout` for links, the waker or the watched socket, and appends what happened.
    ///
    /// It may return early with no event. The system rounds `timeout` up, on Linux to a whole millisecond.
    pub fn wait(&mut self, timeout: Duration, events: &mut Vec<LinkEvent>) -> io::Result<()> {
        let has_news = self.woken || !self.events.is_empty();
        self.turn(if has_news { Duration::ZERO } else { timeout })?;
        self.woken = false;
        events.append(&mut self.events);
        Ok(())
    }

    /// Closes every link, and blocks until the peers have read what was queued or `patience` has run out.
    pub fn finish(&mut self, patience: Duration) {
        self.finishing = true;
        for peer in self.links.keys().copied().collect::<Vec<_>>() {
            self.close(peer);
        }
        let start = Instant::now();
        while !self.links.is_empty() {
            let left = patience.saturating_sub(start.elapsed());
            if self.turn(left).is_err() || left.is_zero() {
                break;
            }
        }
    }

    fn open(&mut self, peer: Peer, address: String) {
        let Some(name) = self.name.filter(|name| resumes(*name) && resumes(peer) && *name != peer) else {
            return tracing::warn!(
                "ignored an order to open a link to {peer}: only two named nodes have one"
            );
        };
        let now = Instant::now();
        if self.links.get(&peer).is_some_and(|link| link.said_bye) {
            self.end_link(now, peer);
        }
        let link = self.links.entry(peer).or_default();
        (link.intent, link.expires_at) = (Intent::Open, None);
        if name > peer && link.dialer.as_ref().is_none_or(|dialer| dialer.name() != address) {
            link.dialer = Some(Dialer::new(now, vec![address]));
        }
    }

    fn send(&mut self, peer: Peer, frame: Bytes) {
        let Some(link) = self.links.get_mut(&peer).filter(|link| link.intent == Intent::Open) else { return };
        let bytes = frame.len();
        if bytes > MAX_FRAME_BYTES {
            tracing::warn!("gave up the link to {peer}: a frame of {bytes} bytes is over {MAX_FRAME_BYTES}");
        } else if !link.ledger.push(frame) {
            tracing::warn!("gave up the link to {peer}: over {MAX_BACKLOG_BYTES} bytes were waiting for it");
        } else {
            return;
        }
        self.end_link(Instant::now(), peer);
    }

    fn close(&mut self, peer: Peer) {
        self.events.retain(|event| *event != LinkEvent::Lost(peer));
        let Some(link) = self.links.get_mut(&peer).filter(|link| link.intent != Intent::Closing) else {
            return;
        };
        let now = Instant::now();
        (link.intent, link.expires_at) = (Intent::Closing, Some(now + CLOSE_TIMEOUT));
        let connection = link.connection.and_then(|token| self.connections.get(&token));
        if link.ledger.is_all_acknowledged() && connection.is_none_or(|it| it.phase != Phase::Up(peer)) {
            self.end_link(now, peer);
        }
    }
}
