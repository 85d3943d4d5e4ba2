//! Which chunks a cell needs, and whether it has them yet.

use std::collections::VecDeque;

use cellmesh_wire::chunk::{Chunk, Grid};
use cellmesh_wire::{CellId, Tick};
use rustc_hash::FxHashMap;

#[derive(Debug)]
struct Wanted {
    /// How many occupied chunks touch it.
    neighbours: u32,
    unneeded_since: Tick,
    state: Readiness,
}

#[derive(Debug, PartialEq)]
enum Readiness {
    Unanswered,
    /// These cells were there first and have not all sent their entities. One that comes later is bound to know
    /// of us before it puts anything there.
    Awaiting(Vec<CellId>),
    Ready,
}

/// A cell wants every chunk that holds or touches one of its anchors. That changes only when an anchor changes
/// chunk, so an entity at rest costs nothing here.
#[derive(Debug)]
pub(crate) struct Interest {
    grid: Grid,
    linger_ticks: i64,
    occupied: FxHashMap<Chunk, u32>,
    wanted: FxHashMap<Chunk, Wanted>,
    newly_wanted: Vec<Chunk>,
    lingering: VecDeque<(Tick, Chunk)>,
    awaiting: Vec<Chunk>,
}

impl Interest {
    pub fn new(grid: Grid, linger_ticks: i64) -> Self {
        Self {
            grid,
            linger_ticks,
            occupied: FxHashMap::default(),
            wanted: FxHashMap::default(),
            newly_wanted: Vec::new(),
            lingering: VecDeque::new(),
            awaiting: Vec::new(),
        }
    }

    /// Replaces the anchors in `held`.
    pub fn anchor(&mut self, now: Tick, held: &mut Vec<Chunk>, anchors: impl Iterator<Item = Chunk>) {
        let before = held.len();
        held.extend(anchors);
        if held[..before] != held[before..] {
            held[before..].iter().for_each(|&chunk| self.occupy(chunk));
            held[..before].iter().for_each(|&chunk| self.vacate(now, chunk));
        }
        held.drain(..before);
    }

    fn occupy(&mut self, chunk: Chunk) {
        let count = self.occupied.entry(chunk).or_default();
        *count += 1;
        if *count > 1 {
            return;
        }
        for touching in self.grid.around(chunk) {
            let wanted = self.wanted.entry(touching).or_insert_with(|| {
                self.newly_wanted.push(touching);
                Wanted { neighbours: 0, unneeded_since: Tick::NEVER, state: Readiness::Unanswered }
            });
            (wanted.neighbours, wanted.unneeded_since) = (wanted.neighbours + 1, Tick::NEVER);
        }
    }

    fn vacate(&mut self, now: Tick, chunk: Chunk) {
        let Some(count) = self.occupied.get_mut(&chunk) else { return };
        *count -= 1;
        if *count > 0 {
            return;
        }
        self.occupied.remove(&chunk);
        for touching in self.grid.around(chunk) {
            let Some(wanted) = self.wanted.get_mut(&touching) else { continue };
            wanted.neighbours -= 1;
            if wanted.neighbours == 0 {
                wanted.unneeded_since = now;
                self.lingering.push_back((now, touching));
            }
        }
    }

    /// The chunks to subscribe to.
    pub fn take_wanted(&mut self) -> Vec<Chunk> {
        std::mem::take(&mut self.newly_wanted)
    }

    /// The chunks that have not been needed for a while.
    pub fn take_unwanted(&mut self, now: Tick) -> Vec<Chunk> {
        let mut unwanted = Vec::new();
        while let Some((since, chunk)) =
            self.lingering.pop_front_if(|first| now - first.0 >= self.linger_ticks)
        {
            if self.wanted.get(&chunk).is_some_and(|wanted| wanted.unneeded_since == since) {
                self.wanted.remove(&chunk);
                unwanted.push(chunk);
            }
        }
        unwanted
    }

    /// The directory has named a chunk's other members.
    pub fn handle_members(&mut self, chunk: Chunk, members: &[(CellId, Tick)]) {
        let Some(wanted) = self.wanted.get_mut(&chunk) else { return };
        match &mut wanted.state {
            Readiness::Unanswered => {
                wanted.state = Readiness::Awaiting(members.iter().map(|member| member.0).collect());
                self.awaiting.push(chunk);
            }
            Readiness::Awaiting(cells) => cells.retain(|&cell| members.iter().any(|member| member.0 == cell)),
            Readiness::Ready => {}
        }
    }

    pub fn update_readiness(&mut self, has_heard: impl Fn(Chunk, CellId) -> bool) {
        self.awaiting.retain(|&chunk| {
            let Some(Wanted { state, .. }) = self.wanted.get_mut(&chunk) else { return false };
            let Readiness::Awaiting(cells) = state else { return false };
            let waits = !cells.iter().all(|&cell| has_heard(chunk, cell));
            if !waits {
                *state = Readiness::Ready;
            }
            waits
        });
    }

    /// Whether this cell has all that is in a chunk, and every cell that reads it gets what this one puts there.
    pub fn is_ready(&self, chunk: Chunk) -> bool {
        self.wanted.get(&chunk).is_some_and(|wanted| wanted.state == Readiness::Ready)
    }
}
