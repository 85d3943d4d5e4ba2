//! What passes between the master and the other nodes.

use std::time::Duration;

use bytes::Bytes;
use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::backup::Backup;
use crate::checkpoint::Checkpoint;
use crate::inspect::{Census, Focus, Visitor};
use crate::map::{LoadPoint, Mast};
use crate::node::Peer;
use crate::report::{CellReport, GatewayReport};
use crate::roster::{Backing, Roster};
use crate::schema::{KindIndex, Schema};
use crate::service::DeskOrder;
use crate::transfer::Muster;
use crate::visit::{Login, Order, Presence};
use crate::zones::{Charter, ZoneId};
use crate::{CellId, EntityId, Epoch, Tempo, Tick, Time};

/// How often cells report and masts move.
pub const REPORT_PERIOD_S: f64 = 0.2;
/// How often gateways say where their clients are, and are told their regions.
pub const REGIONS_PERIOD: Duration = Duration::from_secs(1);
/// The most points that stand for one gateway's clients.
pub const MAX_EYES: usize = 256;
/// The most clients that one gateway sends to others in a period, and about the most that it is sent.
pub const MAX_MOVES: usize = 200;

/// From a cell or a gateway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ToMaster {
    /// Asks to be admitted, giving the address at which other nodes reach the sender.
    Hello(Role, String),
    /// From a node that has lost its master: asks for a [`FromMaster::Who`].
    Knock,
    /// The answer to that.
    Rejoin(Box<Rejoin>),
    /// The cells of which the sender now holds a whole copy.
    Holds(Vec<Backing>),
    /// The sender was named the heir of this cell, and has no whole copy of it.
    Lost(CellId),
    /// The sender has run a tick with the roster of this version, and its backups hold that tick.
    Followed(u64),
    /// The sender has been drained, owes nothing, and runs no more ticks.
    Finished,
    /// This cell has long owed the sender an answer.
    CutOff(CellId),
    /// A tick's changes, for a checkpoint.
    Save(Backup),
    /// From the founder: its game cannot go on from the checkpoint, for this reason.
    CannotRestore(String),
    /// Asks for the time, giving the sender's.
    Ping(Time),
    /// From the founder: where the world's first entities stand.
    FirstEntities(Vec<LoadPoint>),
    /// A cell's load and counters.
    Cell(CellReport),
    /// A gateway's counters.
    Gateway(GatewayReport),
    /// Where a gateway's clients look from. A point's load is how many it stands for.
    Eyes(Vec<LoadPoint>),
    /// How clients reach a gateway from now on, as it has renewed its certificate.
    Door(Door),
    /// Some of a cell's entities, for the dump at this tick, and whether they are the last.
    Dump(Tick, Vec<Row>, bool),
    /// The sending cell would like to be drained.
    Drain,
    /// The time that a cell's ticks lately take, as a share of a tick at full speed, and the tick that it is late
    /// for if there is one. A cell at ease sends none.
    Strain(f32, Option<Tick>),
    /// A cell's entities, for the inspector.
    Census(Census),
    /// A gateway's clients, likewise.
    Visitors(Vec<Visitor>),
    /// A gateway's client waits to be seated. It is repeated until then, so the master may forget it.
    Login(Login),
    /// What a cell has of each player in the roll call with this number. Nothing, if it did not run the call's tick.
    Roll(u64, Option<Vec<Presence>>),
    /// From the master that has taken the lease, in this term.
    Deposed(u64),
    /// A service's desk is further than the last checkpoint has it.
    DeskHasNews,
    /// The sending cell has entities that have left for other zones, or receipts.
    Travellers,
    /// The answer to the muster with this number. Nothing, if the cell has yet to run a tick.
    Muster(u64, Option<Muster>),
    /// One of these, from a gateway for a zone besides the first.
    InZone(ZoneId, Bytes),
}

/// What a node knows of its mesh, from which a master that has just started learns it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rejoin {
    /// The name that it was given.
    pub me: Peer,
    /// What it is.
    pub role: Role,
    /// Its last roster.
    pub roster: Roster,
    /// The last masts that it was told.
    pub masts: Vec<Mast>,
    /// The time by the clock of the master that it has lost.
    pub time: Time,
    /// The cells of which it holds a whole copy.
    pub holds: Vec<Backing>,
}

/// What a node offers to be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    /// A cell that runs this game, in the process with this random number.
    Cell(Box<Schema>, u64, Charter),
    /// A gateway that clients reach like this.
    Gateway(Door),
}

/// How a client reaches a gateway.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Door {
    /// Host and port.
    pub address: String,
    /// The SHA-256 of its generated certificate, and of the one that will replace that.
    pub certificate_hashes: [[u8; 32]; 2],
    /// Whether browsers are shown the operator's certificate instead.
    pub has_tls: bool,
}

/// The part of the zone whose clients belong behind one door: that which is nearest to a weighted point, as with masts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Catchment {
    /// The door.
    pub door: Door,
    /// The point.
    pub at: DVec3,
    /// Its weight, in squared units of length.
    pub weight: f64,
    /// How many clients each other gateway may send there in this period.
    pub intake: u16,
}

/// From the master.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FromMaster {
    /// The node is admitted under this name.
    Welcome(Peer),
    /// The node is not admitted, or no longer, for this reason.
    Refused(String),
    /// The mesh has gone on without the node, for this reason. It may join again as a new one.
    Dismissed(String),
    /// Asks a node that has knocked what it knows.
    Who,
    /// Asks a cell to send its changes for the checkpoint with this number, or to stop.
    Save(Option<u64>),
    /// To the founder, before the roster: some of the checkpoint from which the world goes on.
    Restore(Box<Checkpoint>),
    /// The time in a ping, and the master's when it arrived.
    Pong(Time, Time),
    /// Who is in the mesh.
    Roster(Box<Roster>),
    /// Where the masts stand.
    Masts(Vec<Mast>),
    /// The gateways' regions, for one [`REGIONS_PERIOD`]. None are sent while moving clients would gain nothing.
    Regions(Vec<Catchment>),
    /// Asks a cell for its entities at the end of this tick.
    Dump(Tick),
    /// Nobody needs the cell any more: it may stop once it holds nothing.
    Release,
    /// The cell that asked will not be drained, for this reason.
    NoDrain(String),
    /// The world's tempo from now on.
    Tempo(Tempo),
    /// Asks for what the inspector shows, with each report for a while.
    Inspect(Focus),
    /// About players, and other entities that go between zones.
    Order(Order),
    /// About a service's desk.
    Desk(DeskOrder),
    /// Asks a cell to start another in its process, for this zone.
    Recruit(ZoneId),
    /// One of these, to a gateway for a zone besides the first.
    InZone(ZoneId, Bytes),
}

/// One entity in a dump.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// Which entity.
    pub id: EntityId,
    /// Its epoch.
    pub epoch: Epoch,
    /// Its owner.
    pub cell: CellId,
    /// Its kind.
    pub kind: KindIndex,
    /// Its position.
    pub at: DVec3,
    /// All its fields.
    pub record: Vec<u8>,
}
