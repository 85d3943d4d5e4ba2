//! What every role's state machine has in common, so that one driver or simulator can run them all.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{CellId, GatewayId, Time};

/// The most bytes in one frame between two nodes.
pub const MAX_FRAME_BYTES: usize = 64 << 20;

/// The other end of a node link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Peer {
    /// The master, as cells and gateways see it.
    Master,
    /// A cell, as other cells and gateways see it.
    Cell(CellId),
    /// A gateway, as cells see it.
    Gateway(GatewayId),
    /// A node as the master sees it: a link that has no name until the master gives it one.
    Caller(u64),
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Master => f.write_str("the master"),
            Self::Cell(id) => write!(f, "cell {id}"),
            Self::Gateway(id) => write!(f, "gateway {id}"),
            Self::Caller(number) => write!(f, "caller {number}"),
        }
    }
}

/// What a state machine asks of its driver.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// The master has named this node. Comes once, before any `Open`.
    Named(Peer),
    /// Keep a link to this peer until `Close`. Both ends ask for it, at about the same time. The master is
    /// dialled where it was first, and the link lasts until it is lost.
    Open(Peer, String),
    /// Deliver a frame, once and in order with the others to the same peer.
    Send(Peer, Bytes),
    /// Send what is queued, then drop the link.
    Close(Peer),
}

/// A role without sockets, threads or a clock.
pub trait Node {
    /// Takes a frame that a peer sent.
    fn handle_frame(&mut self, now: Time, from: Peer, frame: &[u8]);
    /// The link to a peer is gone for good.
    fn handle_link_lost(&mut self, now: Time, peer: Peer);
    /// Does what is due. Harmless at any other time.
    fn handle_timeout(&mut self, now: Time);
    /// When something is next due.
    fn poll_timeout(&self) -> Option<Time>;
    /// The next thing for the driver to do.
    fn poll_action(&mut self) -> Option<Action>;
    /// Whether the master has sent it away, so that the end of their link is no news.
    fn is_dismissed(&self) -> bool {
        false
    }
}
