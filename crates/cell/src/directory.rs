//! How a cell learns which other cells subscribe to its chunks.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use cellmesh_wire::batch::DirectoryNote;
use cellmesh_wire::chunk::{Chunk, Grid, Region};
use cellmesh_wire::roster::Roster;
use cellmesh_wire::{CellId, Tick, hash};
use rustc_hash::FxHashMap;

use crate::homes::Homes;

/// The cells that subscribe to a chunk, each with the tick since which it has.
pub(crate) type Members = Vec<(CellId, Tick)>;

/// Introduces the cells that subscribe to one chunk to each other. Ghosts then go directly.
pub(crate) trait Directory: Debug + Send {
    fn join(&mut self, chunk: Chunk, since: Tick);
    fn leave(&mut self, _: Chunk) {}
    fn follow_roster(&mut self, _: &Roster) {}
    fn handle_note(&mut self, _now: Tick, _from: CellId, _: DirectoryNote) {}
    /// The notes to send at the end of a tick.
    fn poll_notes(&mut self, _now: Tick) -> Vec<(CellId, DirectoryNote)> {
        Vec::new()
    }
    /// The joined chunks whose other members have changed, or are known for the first time.
    fn poll_members(&mut self) -> Vec<(Chunk, Members)>;
    /// The cells that between them know the members of all chunks that a region reaches into.
    fn keepers(&self, grid: Grid, region: Region) -> BTreeSet<CellId>;
    /// Those members, as far as this cell is one that knows.
    fn members_in(&self, grid: Grid, region: Region) -> BTreeSet<CellId>;
}

/// For a region of more chunks than this, every home is asked.
const MAX_LISTED_CHUNKS: usize = 4096;

/// A join is repeated this often, in seconds.
pub(crate) const RENEW_S: f64 = 2.0;
/// It lapses after this many renewals have been missed.
const MISSED_RENEWALS: i64 = 4;

/// The directory of a mesh with a master: each chunk has a home among the cells on its roster.
///
/// Homes depend on the roster alone, not on the masts, so moving borders disturb no subscription, and an entity
/// can be anywhere: teleported, or far inside another cell's region.
#[derive(Debug)]
pub(crate) struct RosterDirectory {
    me: CellId,
    homes: Homes,
    renew_ticks: i64,
    joined: FxHashMap<Chunk, Joined>,
    /// The chunks that this cell is home to: each member, since when, and until when.
    homed: FxHashMap<Chunk, BTreeMap<CellId, (Tick, Tick)>>,
    hosted_changes: Vec<Chunk>,
    joined_changes: Vec<Chunk>,
    notes: Vec<(CellId, DirectoryNote)>,
}

#[derive(Debug)]
struct Joined {
    since: Tick,
    answers: BTreeMap<CellId, Members>,
}

/// Blocks of four chunks a side share a home, so that a cell's notes go to few.
fn key(Chunk(parts): Chunk) -> u64 {
    hash::of_words(&parts.map(|part| (part >> 2) as u64))
}

fn distinct(mut chunks: Vec<Chunk>) -> Vec<Chunk> {
    chunks.sort_unstable();
    chunks.dedup();
    chunks
}

impl RosterDirectory {
    pub fn new(me: CellId, renew_ticks: i64) -> Self {
        Self {
            me,
            homes: Homes::default(),
            renew_ticks,
            joined: FxHashMap::default(),
            homed: FxHashMap::default(),
            hosted_changes: Vec::new(),
            joined_changes: Vec::new(),
            notes: Vec::new(),
        }
    }

    fn evict(&mut self, goes: impl Fn(CellId, Tick) -> bool) {
        for (&chunk, members) in &mut self.homed {
            let before = members.len();
            members.retain(|&cell, &mut (_, until)| !goes(cell, until));
            self.hosted_changes.extend((members.len() != before).then_some(chunk));
        }
    }
}

impl Directory for RosterDirectory {
    fn keepers(&self, grid: Grid, region: Region) -> BTreeSet<CellId> {
        let Some(chunks) = grid.covering(region, MAX_LISTED_CHUNKS) else {
            return self.homes.cells().collect();
        };
        let keys: BTreeSet<_> = chunks.map(key).collect();
        keys.into_iter().flat_map(|key| self.homes.all(key)).collect()
    }

    fn members_in(&self, grid: Grid, region: Region) -> BTreeSet<CellId> {
        grid.select(region, &self.homed).into_iter().flat_map(BTreeMap::keys).copied().collect()
    }

    fn join(&mut self, chunk: Chunk, since: Tick) {
        self.joined.insert(chunk, Joined { since, answers: BTreeMap::new() });
        self.notes.extend(self.homes.all(key(chunk)).map(|home| (home, DirectoryNote::Join(chunk, since))));
    }

    fn leave(&mut self, chunk: Chunk) {
        self.joined.remove(&chunk);
        self.notes.extend(self.homes.all(key(chunk)).map(|home| (home, DirectoryNote::Leave(chunk))));
    }

    fn follow_roster(&mut self, roster: &Roster) {
        let before = std::mem::replace(&mut self.homes, Homes::of(roster));
        let (homes, is_listed) = (&self.homes, |cell| roster.cells.iter().any(|listed| listed.0 == cell));
        for (&chunk, joined) in &mut self.joined {
            let join = |home| (home, DirectoryNote::Join(chunk, joined.since));
            self.notes.extend(homes.gained(&before, key(chunk)).map(join));
            // A home does not forget by itself: a join may still be on its way there, and would then stay.
            let former = before.gained(homes, key(chunk)).filter(|&home| is_listed(home));
            self.notes.extend(former.map(|home| (home, DirectoryNote::Leave(chunk))));
            joined.answers.retain(|&home, _| homes.includes(key(chunk), home));
            self.joined_changes.push(chunk);
        }
        self.evict(|cell, _| !is_listed(cell));
    }

    fn handle_note(&mut self, now: Tick, from: CellId, note: DirectoryNote) {
        match note {
            DirectoryNote::Join(chunk, since) => {
                let until = now + self.renew_ticks * MISSED_RENEWALS;
                let before = self.homed.entry(chunk).or_default().insert(from, (since, until));
                self.hosted_changes.extend(before.is_none_or(|before| before.0 != since).then_some(chunk));
            }
            DirectoryNote::Leave(chunk) => {
                let left = self.homed.get_mut(&chunk).and_then(|members| members.remove(&from));
                self.hosted_changes.extend(left.map(|_| chunk));
            }
            DirectoryNote::Members(chunk, members) => {
                let Some(joined) = self.joined.get_mut(&chunk) else { return };
                // A list without this very join answers an earlier one.
                if members.contains(&(self.me, joined.since)) && self.homes.includes(key(chunk), from) {
                    joined.answers.insert(from, members);
                    self.joined_changes.push(chunk);
                }
            }
        }
    }

    fn poll_notes(&mut self, now: Tick) -> Vec<(CellId, DirectoryNote)> {
        if (now + i64::from(self.me.0)).is_every(self.renew_ticks) {
            for (&chunk, joined) in &self.joined {
                let join = |home| (home, DirectoryNote::Join(chunk, joined.since));
                self.notes.extend(self.homes.all(key(chunk)).map(join));
            }
            self.evict(|_, until| until < now);
        }
        for chunk in distinct(std::mem::take(&mut self.hosted_changes)) {
            let homed = self.homed.get(&chunk).into_iter().flatten();
            let members: Members = homed.map(|(&cell, &(since, _))| (cell, since)).collect();
            self.notes.extend(
                members.iter().map(|&(cell, _)| (cell, DirectoryNote::Members(chunk, members.clone()))),
            );
            if members.is_empty() {
                self.homed.remove(&chunk);
            }
        }
        std::mem::take(&mut self.notes)
    }

    fn poll_members(&mut self) -> Vec<(Chunk, Members)> {
        let changes = distinct(std::mem::take(&mut self.joined_changes));
        let members_of = |chunk: Chunk| {
            let answers = &self.joined.get(&chunk)?.answers;
            answers.get(&self.homes.lookup(key(chunk))?)?;
            let mut latest = BTreeMap::new();
            for &(cell, since) in answers.values().flatten().filter(|member| member.0 != self.me) {
                latest.entry(cell).and_modify(|known: &mut Tick| *known = since.max(*known)).or_insert(since);
            }
            Some((chunk, latest.into_iter().collect()))
        };
        changes.into_iter().filter_map(members_of).collect()
    }
}

/// Stands for a cooperative world's ring, where a host's cell has something for it.
pub(crate) const RING: CellId = CellId(0);

/// A host's cell's end of the ring. The host subscribes and publishes for it, by range and not by chunk, so every chunk
/// has at once all the members that it will get.
#[derive(Debug)]
pub(crate) struct RingDirectory {
    me: CellId,
    joined: Vec<Chunk>,
}

impl RingDirectory {
    pub fn new(me: CellId) -> Self {
        Self { me, joined: Vec::new() }
    }
}

impl Directory for RingDirectory {
    fn join(&mut self, chunk: Chunk, _: Tick) {
        self.joined.push(chunk);
    }

    fn poll_members(&mut self) -> Vec<(Chunk, Members)> {
        self.joined.drain(..).map(|chunk| (chunk, Members::new())).collect()
    }

    fn keepers(&self, _: Grid, _: Region) -> BTreeSet<CellId> {
        [RING, self.me].into()
    }

    fn members_in(&self, _: Grid, _: Region) -> BTreeSet<CellId> {
        [self.me].into()
    }
}
