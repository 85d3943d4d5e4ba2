//! What cells and gateways report to the master. The names of `Vitals`' and `Counters`' fields are keys of `status --json`.

use serde::{Deserialize, Serialize};

use crate::map::LoadPoint;
use crate::{EntityId, Tick};

/// What a cell tells the master every [`REPORT_PERIOD_S`](crate::control::REPORT_PERIOD_S).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CellReport {
    /// The tick that has just ended.
    pub tick: Tick,
    /// The roster that it ran with.
    pub roster_version: u64,
    /// The entities that it owns.
    pub entities: u64,
    /// Its copies of other cells' entities.
    pub ghosts: u64,
    /// Whether it neither holds nor expects any entity or job.
    pub empty: bool,
    /// Where its load is.
    pub load: Vec<LoadPoint>,
    /// The share of a tick's time, at full speed, that its last ticks have taken.
    pub strain: f32,
    /// Totals since it started.
    pub counters: Counters,
    /// How its ticks have gone since the report before.
    pub vitals: Vitals,
    /// Why its last stale tick was.
    pub stale_cause: Option<String>,
    /// Whether it owes a parcel to or for a cell that has died.
    pub has_legacies: bool,
    /// Some of its entities that get no turns, because their code keeps panicking.
    pub set_aside: Vec<EntityId>,
}

/// The worst of each, in milliseconds, over some ticks of one cell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vitals {
    /// The time from a tick's beginning to the end of its last turn.
    pub tick_ms: f32,
    /// How long after its time a tick began: waiting for a neighbour's batch, or for the machine.
    pub late_ms: f32,
    /// The age of the oldest message or handover that its receiver had not acknowledged.
    pub unacknowledged_ms: f32,
    /// The age of the oldest message whose target had not been found.
    pub parked_ms: f32,
    /// How long a player's input would wait at its entity.
    pub input_queue_ms: f32,
}

/// What cells count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Living entities handed to another cell.
    pub handovers: u64,
    /// Ticks that ran without something that was due.
    pub stale_ticks: u64,
    /// Ticks not run, because the cell was too far behind.
    pub skipped_ticks: u64,
    /// Moves cut down to `max_speed`.
    pub clamped_moves: u64,
    /// Messages that entities sent.
    pub messages_sent: u64,
    /// Messages that entities handled.
    pub messages_handled: u64,
    /// Messages whose target was dead or unknown, or that broke a limit.
    pub messages_undelivered: u64,
    /// Inputs that had their tick.
    pub inputs_applied: u64,
    /// Calls of the game's code that panicked.
    pub panics: u64,
}

impl std::ops::AddAssign for Counters {
    fn add_assign(&mut self, other: Self) {
        for (sum, part) in [
            (&mut self.handovers, other.handovers),
            (&mut self.stale_ticks, other.stale_ticks),
            (&mut self.skipped_ticks, other.skipped_ticks),
            (&mut self.clamped_moves, other.clamped_moves),
            (&mut self.messages_sent, other.messages_sent),
            (&mut self.messages_handled, other.messages_handled),
            (&mut self.messages_undelivered, other.messages_undelivered),
            (&mut self.inputs_applied, other.inputs_applied),
            (&mut self.panics, other.panics),
        ] {
            *sum = sum.saturating_add(part);
        }
    }
}

/// What a gateway tells the master every [`REPORT_PERIOD_S`](crate::control::REPORT_PERIOD_S).
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GatewayReport {
    /// Connected clients that joined to play.
    pub players: u32,
    /// Connected clients that joined to watch.
    pub spectators: u32,
    /// Bytes sent to clients since it started, headers included.
    pub sent_bytes: u64,
    /// Entity updates sent since it started.
    pub sent_updates: u64,
    /// The time that its work for one tick lately takes, as a share of a tick at full speed. The master slows the
    /// zone for it as for a cell.
    pub strain: f32,
}
