//! Nodes driven by the test's own thread, and a TCP relay that can be cut.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use cellmesh_net::links::{LinkError, LinkEvent, Links, Secret};
use cellmesh_wire::node::{Action, Peer};
use cellmesh_wire::{CellId, GatewayId};

/// Only ever reached by a failing test.
pub const PATIENCE: Duration = Duration::from_secs(30);
pub const CELL: Peer = Peer::Cell(CellId(1));
/// The greater of the two, so the one that dials.
pub const GATEWAY: Peer = Peer::Gateway(GatewayId(1));

pub struct Node {
    pub links: Links,
    pub events: Vec<LinkEvent>,
}

impl Node {
    pub fn with_secret(secret: &str) -> Self {
        let links = Links::bind(([127, 0, 0, 1], 0).into(), Secret::new(secret)).unwrap();
        Self { links, events: Vec::new() }
    }

    pub fn unnamed() -> Self {
        Self::with_secret("right")
    }

    pub fn named(name: Peer) -> Self {
        let mut node = Self::unnamed();
        node.links.apply(Action::Named(name));
        node
    }

    pub fn address(&self) -> SocketAddr {
        self.links.local_address()
    }

    pub fn open(&mut self, peer: Peer, address: SocketAddr) {
        self.links.apply(Action::Open(peer, address.to_string()));
    }

    pub fn send(&mut self, peer: Peer, frame: impl Into<Bytes>) {
        self.links.apply(Action::Send(peer, frame.into()));
    }

    pub fn turn(&mut self) {
        self.links.wait(Duration::from_millis(1), &mut self.events).unwrap();
    }

    /// Runs `master` while this node blocks on reaching one of `addresses`.
    pub fn join(&mut self, master: &mut Node, addresses: &[String]) -> Result<(), LinkError> {
        master.serve(|| self.links.connect_master(addresses, PATIENCE, &AtomicBool::new(false)))
    }

    /// Runs this node until `work` has finished on another thread.
    pub fn serve<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> T {
        thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                self.turn();
            }
            worker.join().unwrap()
        })
    }
}

/// A cell and a gateway that have each opened the link to the other.
pub fn pair() -> (Node, Node) {
    let (mut cell, mut gateway) = (Node::named(CELL), Node::named(GATEWAY));
    cell.open(GATEWAY, gateway.address());
    gateway.open(CELL, cell.address());
    (cell, gateway)
}

/// A master, and a node that is its first caller.
pub fn joined() -> (Node, Node) {
    let (mut master, mut node) = (Node::named(Peer::Master), Node::unnamed());
    let address = master.address().to_string();
    node.join(&mut master, &[address]).unwrap();
    (master, node)
}

#[track_caller]
pub fn run(a: &mut Node, b: &mut Node, mut is_done: impl FnMut(&mut Node, &mut Node) -> bool) {
    let start = Instant::now();
    while !is_done(a, b) {
        assert!(start.elapsed() < PATIENCE, "stuck after {} and {} events", a.events.len(), b.events.len());
        a.turn();
        b.turn();
    }
}

pub fn frame(from: Peer, bytes: impl Into<Bytes>) -> LinkEvent {
    LinkEvent::Frame(from, bytes.into())
}

/// Frames that all differ, from empty to several chunks long.
pub fn numbered(count: usize) -> Vec<Bytes> {
    (0..count).map(|n| (0..[0, 9, 700, 150_000][n % 4]).map(|i| (i * 7 + n) as u8).collect()).collect()
}

/// Carries one connection at a time to `target`.
pub struct Relay {
    listener: TcpListener,
    target: SocketAddr,
    ends: Option<[TcpStream; 2]>,
    /// Read from each end, and not yet written to the other.
    held: [Vec<u8>; 2],
    pub carried_bytes: usize,
}

impl Relay {
    pub fn to(target: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self { listener, target, ends: None, held: Default::default(), carried_bytes: 0 }
    }

    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().unwrap()
    }

    /// Drops the connection with whatever is in flight on it.
    pub fn cut(&mut self) {
        (self.ends, self.held, self.carried_bytes) = (None, Default::default(), 0);
    }

    pub fn turn(&mut self) {
        if let Ok((inbound, _)) = self.listener.accept() {
            self.cut();
            let ends = [inbound, TcpStream::connect(self.target).unwrap()];
            ends.iter().for_each(|end| end.set_nonblocking(true).unwrap());
            self.ends = Some(ends);
        }
        if (0..2).any(|from| self.carry(from).is_err_and(|error| error.kind() != ErrorKind::WouldBlock)) {
            self.cut();
        }
    }

    fn carry(&mut self, from: usize) -> io::Result<()> {
        let (Some(ends), held) = (&mut self.ends, &mut self.held[from]) else { return Ok(()) };
        if held.is_empty() {
            let mut buffer = [0; 1 << 16];
            match ends[from].read(&mut buffer)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                bytes => held.extend(&buffer[..bytes]),
            }
        }
        let bytes = ends[1 - from].write(held)?;
        held.drain(..bytes);
        self.carried_bytes += bytes;
        Ok(())
    }
}
