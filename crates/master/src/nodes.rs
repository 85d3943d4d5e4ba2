//! The master's record of each node.

use std::collections::VecDeque;

use cellmesh_wire::control::Door;
use cellmesh_wire::node::Peer;
use cellmesh_wire::report::{CellReport, GatewayReport};
use cellmesh_wire::roster::Backing;
use cellmesh_wire::zones::Standing;
use cellmesh_wire::{Tick, Time};
use serde::{Deserialize, Serialize};

/// The reports over which a cell's tick rate is measured: most of a second, so that recovery soon shows.
const RATE_WINDOW: usize = 4;

/// The stages of a cell's life, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// It is becoming a home, and learning the world-wide entities.
    Joining,
    /// It has a mast.
    Running,
    /// It has lost its mast, and is handing its entities over.
    Draining,
    /// It is empty, and ceasing to be a home.
    Leaving,
    /// It has been told that it may stop.
    Released,
}

#[derive(Debug)]
pub(crate) struct CellEntry {
    pub contact: Contact,
    pub address: String,
    pub process: u64,
    pub standing: Standing,
    /// Whether this master knows it only from the last one's roster. No link has ended, so it may merely stand still.
    pub is_unseen: bool,
    /// When this master admitted it, unless an earlier one did.
    pub admitted: Option<Time>,
    /// The cells of which it holds a whole copy.
    pub holds: Vec<Backing>,
    /// The roster that last made it an heir.
    pub inherited: u64,
    pub followed: u64,
    pub stage: Stage,
    pub stage_since: Tick,
    /// Whether it is to be drained as soon as another cell runs.
    pub awaits_drain: bool,
    pub report: Option<CellReport>,
    /// The tick and the count of skipped ticks in its latest reports.
    pub skips: VecDeque<(Tick, u64)>,
}

impl CellEntry {
    pub fn new(contact: Contact, address: String, process: u64) -> Self {
        Self {
            contact,
            address,
            process,
            standing: Standing::default(),
            is_unseen: false,
            admitted: None,
            holds: Vec::new(),
            inherited: 0,
            followed: 0,
            stage: Stage::Joining,
            stage_since: Tick(0),
            awaits_drain: false,
            report: None,
            skips: VecDeque::new(),
        }
    }

    /// Whether its backups have all that it has inherited.
    pub fn has_secured_its_estates(&self) -> bool {
        self.report.as_ref().map_or(0, |report| report.roster_version).max(self.followed) >= self.inherited
    }

    pub fn record(&mut self, report: CellReport) {
        if self.skips.len() > RATE_WINDOW {
            self.skips.pop_front();
        }
        self.skips.push_back((report.tick, report.counters.skipped_ticks));
        self.report = Some(report);
    }

    pub fn enter(&mut self, stage: Stage, now: Tick) {
        (self.stage, self.stage_since) = (stage, now);
    }
}

#[derive(Debug)]
pub(crate) struct GatewayEntry {
    pub contact: Contact,
    pub address: String,
    pub door: Door,
    pub report: GatewayReport,
    /// Clients sent to it that its report cannot yet include.
    pub referred: u32,
}

/// How the master reaches a node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contact {
    /// There is none from when a link is lost until the node comes back.
    pub link: Option<Peer>,
    pub last_heard: Time,
}
