//! What convicts a host. It is made of the host's own signatures, so nobody need trust who has found it.

use std::fmt;

use cellmesh_wire::{CellId, Tick};
use serde::{Deserialize, Serialize};

use crate::keys::{Permit, PublicKey};
use crate::log::Segment;
use crate::statement::Signed;

/// What a host has been shown to have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charge {
    /// Its entities became what the game's code does not make of them.
    GodMode,
    /// It has reordered or backdated events.
    Timestamp,
    /// It has told a peer something other than its log has.
    Inconsistency,
    /// It has subscribed to what none of its entities can sense or see.
    MapHack,
    /// It has signed two histories, or one that is not a log.
    RewrittenLog,
    /// It has signed for a message, and left it out.
    IgnoredMessage,
}

impl fmt::Display for Charge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::GodMode => "god-mode",
            Self::Timestamp => "timestamp",
            Self::Inconsistency => "inconsistency",
            Self::MapHack => "map-hack",
            Self::RewrittenLog => "rewritten-log",
            Self::IgnoredMessage => "ignored-message",
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Proof {
    /// A segment that does not replay, or that belies a statement.
    Segment(Segment, Option<Signed>),
    /// Two seals that cannot be of one log.
    Seals(Signed, Signed),
    /// A beacon that no entity could have.
    Beacon(Signed),
}

/// What is brought against a host, in one world. [`Court::check`](super::Court::check) says whether it holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub(crate) permit: Permit,
    pub(crate) proof: Proof,
}

impl Evidence {
    /// Against whom.
    pub fn host(&self) -> CellId {
        self.permit.host
    }
}

/// Evidence that holds.
#[derive(Clone, Debug)]
pub struct Conviction {
    /// Of what.
    pub charge: Charge,
    /// In which tick.
    pub tick: Tick,
    /// How it shows.
    pub detail: &'static str,
    /// The evidence.
    pub evidence: Box<Evidence>,
}

impl Conviction {
    /// The host's key.
    pub fn key(&self) -> PublicKey {
        self.evidence.permit.key
    }
}

impl fmt::Display for Conviction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in tick {}: {}", self.charge, self.tick, self.detail)
    }
}
