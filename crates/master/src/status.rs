//! The mesh's figures, as `status` shows them.

use cellmesh_wire::report::{Counters, Vitals};
use cellmesh_wire::{Tick, Time};
use serde::{Deserialize, Serialize};

use crate::balance::GrapeStatus;
use crate::master::Master;
use crate::nodes::{CellEntry, Stage};

/// The whole mesh. Counts are totals since the world was founded, less those of cells that went under another master.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Status {
    /// The game, once a cell has brought one.
    pub game: Option<String>,
    /// Whether there is a world, and its first entities stand.
    pub is_running: bool,
    /// The tick in progress, or the last of a cell that has fallen silent.
    pub tick: i64,
    /// Ticks a second that the slowest cell now runs.
    pub tick_rate: f64,
    /// Game seconds to the second: 1, unless the zone has been slowed for a node that cannot keep up.
    pub speed: f64,
    /// Clients that joined to play.
    pub players: u64,
    /// Clients that joined to watch.
    pub spectators: u64,
    /// Living entities.
    pub entities: u64,
    /// The sums of the counters of all cells, past and present.
    #[serde(flatten)]
    pub counters: Counters,
    /// Each cell.
    pub cells: Vec<CellStatus>,
    /// Each grape, the zone first, if the game declares any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grapes: Vec<GrapeStatus>,
    /// The last cells to have gone without being drained.
    pub lost_cells: Vec<u32>,
    /// How many of those their backups have taken over from, since this master started.
    pub recoveries: u64,
    /// Rises whenever the world goes on from a checkpoint.
    pub incarnation: u32,
    /// The tick of the last checkpoint that this master has written or read.
    pub checkpoint_tick: Option<i64>,
    /// The term of this master's lease, which rises whenever one takes it. 0 if it has none.
    pub term: u64,
    /// Why the last checkpoint could not be written.
    pub store_error: Option<String>,
    /// Some of the entities that get no turns, because their code keeps panicking.
    pub set_aside: Vec<String>,
    /// Each gateway.
    pub gateways: Vec<GatewayStatus>,
    /// The zone that all this is of.
    pub zone: String,
    /// With the first zone: how many entities this master has seen from one zone to another.
    pub transfers: u64,
    /// With the first zone: the others.
    pub zones: Vec<ZoneStatus>,
}

/// A zone besides the first. Each figure but `cells` is as in its own [`Status`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ZoneStatus {
    /// Its name, with its number if it is an instance.
    pub id: String,
    /// Whether it has been founded, and its first entities stand.
    pub is_running: bool,
    /// The tick in progress.
    pub tick: i64,
    /// Ticks a second.
    pub tick_rate: f64,
    /// Game seconds to the second.
    pub speed: f64,
    /// Clients that joined to play.
    pub players: u64,
    /// Living entities.
    pub entities: u64,
    /// Its cells' stale ticks.
    pub stale_ticks: u64,
    /// Calls of the game's code that panicked.
    pub panics: u64,
    /// Cells whose backups have taken over.
    pub recoveries: u64,
    /// Entities that get no turns.
    pub set_aside: Vec<String>,
    /// Its cells' numbers.
    pub cells: Vec<u32>,
}

impl From<Status> for ZoneStatus {
    fn from(status: Status) -> Self {
        let Status {
            zone: id,
            is_running,
            tick,
            tick_rate,
            speed,
            players,
            entities,
            recoveries,
            set_aside,
            ..
        } = status;
        let panics = status.counters.panics;
        let (stale_ticks, cells) =
            (status.counters.stale_ticks, status.cells.iter().map(|it| it.id).collect());
        Self {
            id,
            is_running,
            tick,
            tick_rate,
            speed,
            players,
            entities,
            stale_ticks,
            panics,
            recoveries,
            set_aside,
            cells,
        }
    }
}

/// One cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellStatus {
    /// Its number.
    pub id: u32,
    /// The same for cells that die together.
    pub process: String,
    /// Where it is in its life.
    pub state: Stage,
    /// The cell that holds a whole copy of it.
    pub backup: Option<u32>,
    /// How long the master has not heard from it. Its other figures are at least as old.
    pub silent_ms: u64,
    /// The entities that it owns.
    pub entities: u64,
    /// Its copies of other cells' entities.
    pub ghosts: u64,
    /// Microseconds a tick that its entities cost.
    pub load_us: f64,
    /// The share of a tick's time that all its work takes.
    pub strain: f64,
    /// Entities that it has handed over.
    pub handovers: u64,
    /// Its stale ticks.
    pub stale_ticks: u64,
    /// Why the last of them was.
    pub stale_cause: Option<String>,
    /// The worst of its last few ticks.
    #[serde(flatten)]
    pub vitals: Vitals,
    /// Where its mast stands; the first, if it serves several grapes.
    pub mast: Option<[f64; 3]>,
    /// What is taken from the square of a distance to that.
    pub weight: Option<f64>,
    /// Its mesh address.
    pub address: String,
}

/// One gateway: all the nodes that clients reach at one address.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GatewayStatus {
    /// The lowest of their numbers.
    pub id: u32,
    /// Its players and spectators.
    pub clients: u64,
    /// Bytes sent to them, headers included.
    pub sent_bytes: u64,
    /// Entity updates sent to them.
    pub sent_updates: u64,
    /// Where clients reach it.
    pub address: String,
}

/// The share of its ticks that a cell has run lately. Those past a second's silence count as not run.
fn share_run(cell: &CellEntry, now: Tick, ticks_per_s: i64) -> f64 {
    let (Some(first), Some(last)) = (cell.skips.front(), cell.skips.back()) else { return 1.0 };
    let missed =
        last.1.saturating_sub(first.1) as f64 + (now - last.0).saturating_sub(ticks_per_s).max(0) as f64;
    (1.0 - missed / (now - first.0).max(1) as f64).max(0.0)
}

impl Master {
    /// The cells of the zones besides the first.
    pub fn cells_of_other_zones(&self, now: Time) -> Vec<CellStatus> {
        self.zones.masters().flat_map(|master| master.status(now).cells).collect()
    }

    /// The figures as last reported.
    pub fn status(&self, now: Time) -> Status {
        let mut status = Status {
            counters: self.departed,
            lost_cells: self.lost_cells.iter().map(|cell| cell.0).collect(),
            recoveries: self.recoveries,
            checkpoint_tick: self.saving.saved.map(|tick| tick.0),
            store_error: self.saving.error.clone(),
            term: self.options.term,
            speed: 1.0,
            zone: self.zones.own.to_string(),
            transfers: self.zones.transfers,
            zones: self.zones.masters().map(|master| master.status(now).into()).collect(),
            ..Status::default()
        };
        if let Some(world) = &self.world {
            let (tick, rate) = (world.conductor.tick_at(now), world.rules().tick_rate);
            let reported = self.cells.values().filter_map(|cell| Some(cell.report.as_ref()?.tick)).min();
            let slowest =
                self.cells.values().map(|cell| share_run(cell, tick, rate.into())).fold(1.0, f64::min);
            status.grapes = world.balancer.status();
            status.incarnation = world.info.incarnation;
            status.is_running =
                tick > world.info.start && reported.is_some_and(|last| last >= world.info.start);
            status.game = Some(world.info.schema.name.clone());
            status.tick = reported.filter(|&last| tick - last > rate.into()).unwrap_or(tick).0.max(0);
            let speed = 1.0 / world.conductor.timetable().stretch();
            status.speed = (speed * 1000.0).round() / 1000.0;
            status.tick_rate = (f64::from(rate) * speed * slowest * 10.0).round() / 10.0;
        }
        let masts = self.world.as_ref().map(|world| world.balancer.masts()).unwrap_or_default();
        for (&id, cell) in &self.cells {
            let report = cell.report.clone().unwrap_or_default();
            let mast = masts.iter().find(|mast| mast.cell == id);
            status.entities = status.entities.saturating_add(report.entities);
            status.counters += report.counters;
            status.set_aside.extend(report.set_aside.iter().map(ToString::to_string));
            status.cells.push(CellStatus {
                id: id.0,
                process: format!("{:08x}", cell.process as u32),
                state: cell.stage,
                silent_ms: (now - cell.contact.last_heard).as_millis() as u64,
                backup: self
                    .holders(id)
                    .next()
                    .filter(|_| cell.has_secured_its_estates())
                    .map(|holder| holder.0.0),
                entities: report.entities,
                ghosts: report.ghosts,
                load_us: report.load.iter().fold(0.0, |sum, point| sum + f64::from(point.load)).round(),
                strain: (f64::from(report.strain).max(0.0) * 1000.0).round() / 1000.0,
                handovers: report.counters.handovers,
                stale_ticks: report.counters.stale_ticks,
                stale_cause: report.stale_cause,
                vitals: report.vitals,
                weight: mast.map(|mast| mast.weight),
                mast: mast.map(|mast| mast.at.to_array()),
                address: cell.address.clone(),
            });
        }
        for (&id, gateway) in &self.gateways {
            let (players, spectators) =
                (u64::from(gateway.report.players), u64::from(gateway.report.spectators));
            status.players += players;
            status.spectators += spectators;
            let address = gateway.door.address.clone();
            let index =
                status.gateways.iter().position(|each| each.address == address).unwrap_or_else(|| {
                    status.gateways.push(GatewayStatus { id: id.0, address, ..GatewayStatus::default() });
                    status.gateways.len() - 1
                });
            let sum = &mut status.gateways[index];
            sum.clients += players + spectators;
            sum.sent_bytes = sum.sent_bytes.saturating_add(gateway.report.sent_bytes);
            sum.sent_updates = sum.sent_updates.saturating_add(gateway.report.sent_updates);
        }
        status
    }
}
