//! When a tick may begin, and which of the frames that have arrived belong to it.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use cellmesh_wire::batch::Batch;
use cellmesh_wire::control::ToMaster;
use cellmesh_wire::feed::Errands;
use cellmesh_wire::{CellId, GatewayId, MAX_STRETCH, Tick, Time, Timetable};

use crate::strain::Strain;

/// Frames held for one peer that is ahead. Beyond this the next tick takes the oldest early.
const MAX_EARLY_FRAMES: usize = 512;

/// How a tick begins.
#[derive(Debug)]
pub(crate) struct Start {
    pub tick: Tick,
    /// How long after its time.
    pub late: Duration,
    pub skipped: u64,
    /// Whether a promised batch is missing.
    pub overdue: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Pace {
    /// None before the first tick is known, and during a tick.
    next: Option<Tick>,
    /// That at whose end the first entities stand.
    start: Tick,
    /// Those before it are skipped.
    pub earliest: Option<Tick>,
    last: Tick,
    last_began: Time,
    last_ended: Option<Time>,
    strain: Strain,
    batches: BTreeMap<CellId, VecDeque<Batch>>,
    errands: BTreeMap<GatewayId, VecDeque<Errands>>,
    /// The tick of the latest batch of each cell that has promised another, and whether the tick is stale without it.
    promises: BTreeMap<CellId, (Tick, bool)>,
}

impl Pace {
    pub fn start_at(&mut self, first: Tick, start: Tick) {
        (self.next, self.start) = (Some(first), start);
    }

    pub fn push_batch(&mut self, from: CellId, batch: Batch) {
        if batch.more || batch.more_to_hold {
            self.promises.insert(from, (batch.tick, batch.more));
        } else {
            self.promises.remove(&from);
        }
        self.batches.entry(from).or_default().push_back(batch);
    }

    pub fn push_errands(&mut self, from: GatewayId, errands: Errands) {
        self.errands.entry(from).or_default().push_back(errands);
    }

    pub fn stop_waiting_for(&mut self, cell: CellId) {
        self.promises.remove(&cell);
    }

    /// Whether any frame waits for its tick, or has been promised.
    pub fn has_mail(&self) -> bool {
        !(self.batches.is_empty() && self.errands.is_empty() && self.promises.is_empty())
    }

    /// For each promised batch that has not come, whether the tick needs it.
    fn missing(&self, tick: Tick) -> impl Iterator<Item = bool> {
        self.promises.values().filter(move |promise| promise.0 < tick - 1).map(|promise| promise.1)
    }

    /// The tick of the last batch of the cell that has owed another for longest.
    pub fn oldest_promise(&self) -> Option<(Tick, CellId)> {
        self.promises.iter().map(|(&cell, &(tick, _))| (tick, cell)).min()
    }

    /// A tick that has not been released is waited for like a batch. It would otherwise be held for all of the next.
    pub fn next_due(&self, timetable: Timetable, is_released: bool) -> Option<Time> {
        let tick = self.next.max(self.earliest).filter(|_| self.next.is_some())?;
        if is_released && self.missing(tick).next().is_none() {
            return Some(timetable.start_of(tick));
        }
        let patience = self.last_ended.map(|ended| ended + patience(ended - self.last_began, timetable));
        patience.into_iter().chain([timetable.start_of(tick + 1)]).max()
    }

    pub fn begin(&mut self, now: Time, timetable: Timetable, is_released: bool) -> Option<Start> {
        self.next_due(timetable, is_released).filter(|&due| due <= now)?;
        let (next, present) = (self.next.take()?, timetable.tick_at(now));
        let max_lag = timetable.max_lag(self.strain.median().into());
        self.last_began = now;
        // The ticks before the start are never skipped: the world's first entities would be born late.
        self.last = if present - next > max_lag && next > self.start { present } else { next };
        self.last = self.earliest.take().map_or(self.last, |earliest| earliest.max(self.last));
        Some(Start {
            tick: self.last,
            late: now - timetable.start_of(next),
            skipped: (self.last - next) as u64,
            overdue: self.missing(self.last).any(|is_needed| is_needed),
        })
    }

    pub fn strain(&self) -> f32 {
        self.strain.median()
    }

    /// How long the tick in progress has taken.
    pub fn spent(&self, now: Time) -> Duration {
        now - self.last_began
    }

    /// Returns what the master should hear of the cell's strain.
    pub fn end(&mut self, now: Time, timetable: Option<Timetable>) -> Option<ToMaster> {
        let next = self.last + 1;
        (self.next, self.last_ended) = (Some(next), Some(now));
        // Founding a world is no sign of what running it takes.
        let timetable = timetable.filter(|_| self.last > self.start)?;
        let share = (now - self.last_began).div_duration_f64(timetable.period()) * timetable.stretch();
        self.strain.record(now, share as f32);
        let late_for = (now > timetable.after(next, 1)).then_some(next);
        Some(ToMaster::Strain(self.strain.poll_report(now, late_for.is_some())?, late_for))
    }

    /// The batches of all ticks before `tick`, oldest first.
    pub fn take_batches(&mut self, tick: Tick) -> Vec<(CellId, Batch)> {
        let mut due = take_due(&mut self.batches, |batch| batch.tick < tick);
        due.sort_by_key(|(_, batch)| batch.tick);
        due
    }

    /// The errands for all ticks up to `tick`.
    pub fn take_errands(&mut self, tick: Tick) -> Vec<(GatewayId, Errands)> {
        take_due(&mut self.errands, |errands| errands.tick <= tick)
    }
}

/// How long after a tick of some length a cell waits for its neighbours, however late it is itself.
fn patience(length: Duration, timetable: Timetable) -> Duration {
    // Some cell is known to be near its capacity, and any batch may have to wait for that one as a backup.
    let length = if timetable.is_strained() { length.max(timetable.period().mul_f64(1.01)) } else { length };
    if length <= timetable.period() {
        // After a pause that all cells shared, each is late and still gives the others time to answer. Half a
        // tick of that leaves room to catch up even beside a dead neighbour.
        return timetable.period() / 2;
    }
    // A load that the timetable does not yet allow for has probably struck the neighbours too, and some harder.
    (2 * length).min(timetable.period().mul_f64(MAX_STRETCH / timetable.stretch()))
}

fn take_due<K: Ord + Copy, T>(
    queues: &mut BTreeMap<K, VecDeque<T>>,
    is_due: impl Fn(&T) -> bool,
) -> Vec<(K, T)> {
    let mut due = Vec::new();
    queues.retain(|&peer, queue| {
        let count = queue.iter().take_while(|frame| is_due(frame)).count();
        let count = count.max(queue.len().saturating_sub(MAX_EARLY_FRAMES));
        due.extend(queue.drain(..count).map(|frame| (peer, frame)));
        !queue.is_empty()
    });
    due
}
