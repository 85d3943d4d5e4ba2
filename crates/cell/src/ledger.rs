//! Parcels between cells, each taken exactly once whichever cells die.
//!
//! A way's parcels are numbered. One end keeps them until they are acknowledged, and the other counts those that it has
//! taken. Both are in the cells' backups, so when an end dies its heir goes on from where it stood.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use cellmesh_wire::backup::{Balance, ParcelList};
use cellmesh_wire::batch::{Parcel, Way};
use cellmesh_wire::letter::Letter;
use cellmesh_wire::replica::Estate;
use cellmesh_wire::roster::Roster;
use cellmesh_wire::roster::last_heir;
use cellmesh_wire::{CellId, Tick, encode};

/// The parcels of one way in one batch. More wait for the next, so that a batch stays far below a frame's limit.
const MAX_BATCH_PARCEL_BYTES: usize = 16 << 20;
/// A legacy is sent again after this many ticks: its receiver may not yet have known that it is an heir.
const REPEAT_TICKS: i64 = 8;

/// The sending end of a way.
#[derive(Debug, Default)]
struct Owed {
    /// The number of the first parcel.
    first: u64,
    /// Each with the tick since which it has been owed.
    parcels: VecDeque<(Tick, Parcel)>,
    /// How many of them have been sent, and how many backed up.
    sent: usize,
    saved: usize,
}

impl Owed {
    fn numbers(&self, places: Range<usize>) -> Range<u64> {
        self.first.saturating_add(places.start as u64)..self.first.saturating_add(places.end as u64)
    }
}

#[derive(Debug)]
pub(crate) struct Ledger {
    me: CellId,
    owed: BTreeMap<Way, Owed>,
    taken: BTreeMap<Way, u64>,
    /// The dead cells whose ends this one has.
    estates: BTreeSet<CellId>,
    heirs: Vec<(CellId, CellId)>,
    /// A planted flaw.
    pub takes_repeats: bool,
}

impl Ledger {
    pub fn new(me: CellId) -> Self {
        Self {
            me,
            owed: BTreeMap::new(),
            taken: BTreeMap::new(),
            estates: BTreeSet::new(),
            heirs: Vec::new(),
            takes_repeats: false,
        }
    }

    pub fn push(&mut self, now: Tick, to: CellId, parcel: Parcel) {
        self.owed.entry(Way { from: self.me, to }).or_default().parcels.push_back((now, parcel));
    }

    /// Gives up every parcel to one who will deliver it.
    pub fn take_all(&mut self) -> impl Iterator<Item = (CellId, Parcel)> {
        let owed = std::mem::take(&mut self.owed).into_iter();
        owed.flat_map(|(way, owed)| owed.parcels.into_iter().map(move |each| (way.to, each.1)))
    }

    pub fn acknowledge(&mut self, way: Way, count: u64) {
        if let Some(owed) = self.owed.get_mut(&way) {
            let arrived = count.saturating_sub(owed.first).min(owed.parcels.len() as u64) as usize;
            owed.parcels.drain(..arrived);
            owed.first += arrived as u64;
            (owed.sent, owed.saved) = (owed.sent.saturating_sub(arrived), owed.saved.saturating_sub(arrived));
        }
    }

    /// Notes some parcels as taken, and gives how many of them had been before and how many have been in all. Gives
    /// nothing if they are not for this cell, or not yet.
    pub fn take(&mut self, way: Way, numbers: Range<u64>) -> Option<(usize, u64)> {
        if way.to != self.me && !self.estates.contains(&way.to) {
            return None;
        }
        let taken = self.taken.entry(way).or_default();
        let repeats = taken.checked_sub(numbers.start)?;
        *taken = numbers.end.max(*taken);
        Some((if self.takes_repeats { 0 } else { repeats as usize }, *taken))
    }

    /// The cell that has an end.
    fn holder(heirs: &[(CellId, CellId)], end: CellId) -> CellId {
        last_heir(heirs, end).unwrap_or(end)
    }

    /// Ends the ways of cells that have gone and have no heir, or no longer need one. Returns the messages on those that
    /// were never acknowledged. The cell may have taken an entity and handed it on, so nothing else is sent again.
    pub fn follow_roster(&mut self, roster: &Roster) -> Vec<Letter> {
        self.heirs.clone_from(&roster.heirs);
        let has_ended = |cell| roster.has_gone(Self::holder(&roster.heirs, cell));
        self.estates.retain(|&cell| !has_ended(cell));
        self.taken.retain(|way, _| !has_ended(way.from) && !has_ended(way.to));
        let ended = self.owed.extract_if(.., |way, _| has_ended(way.from) || has_ended(way.to));
        let letter = |(_, parcel)| if let Parcel::Letter(letter) = parcel { Some(letter) } else { None };
        ended.flat_map(|(_, owed)| owed.parcels).filter_map(letter).collect()
    }

    /// Takes over the ends that a cell had.
    pub fn inherit(&mut self, now: Tick, dead: CellId, estate: &mut Estate) {
        for (way, first, parcels) in estate.owed.drain(..) {
            let parcels = parcels.into_iter().map(|parcel| (now, parcel)).collect();
            self.owed.entry(way).or_insert(Owed { first, parcels, sent: 0, saved: 0 });
        }
        self.taken.extend(estate.taken.drain(..));
        self.estates.extend(estate.estates.drain(..).chain([dead]));
    }

    /// The dead cells whose ends this one should have, and has not.
    pub fn missing_estates(&self) -> impl Iterator<Item = CellId> {
        let dead = self.heirs.iter().map(|each| each.0);
        dead.filter(|&dead| Self::holder(&self.heirs, dead) == self.me && !self.estates.contains(&dead))
    }

    fn is_legacy(&self, way: Way) -> bool {
        way.from != self.me || Self::holder(&self.heirs, way.to) != way.to
    }

    pub fn has_legacies(&self) -> bool {
        self.owed.iter().any(|(&way, owed)| !owed.parcels.is_empty() && self.is_legacy(way))
    }

    /// Every parcel that may not have arrived, with the cell that it goes to.
    pub fn in_flight(&self) -> impl Iterator<Item = (CellId, &Parcel)> {
        self.owed.iter().flat_map(|(way, owed)| {
            let to = Self::holder(&self.heirs, way.to);
            owed.parcels.iter().map(move |each| (to, &each.1))
        })
    }

    /// When the oldest of those was sent, and to which cell.
    pub fn oldest(&self) -> Option<(Tick, CellId)> {
        let first =
            |(way, owed): (&Way, &Owed)| Some((owed.parcels.front()?.0, Self::holder(&self.heirs, way.to)));
        self.owed.iter().filter_map(first).min()
    }

    /// Gives `send` the parcels that go out in this tick, with their cell, and their way if it is a legacy.
    pub fn dispatch(
        &mut self,
        now: Tick,
        mut send: impl FnMut(CellId, Option<Way>, Range<u64>, Vec<Parcel>),
    ) {
        for (&way, owed) in &mut self.owed {
            let to = Self::holder(&self.heirs, way.to);
            let is_legacy = (way.from, way.to) != (self.me, to);
            if is_legacy && now.is_every(REPEAT_TICKS) {
                owed.sent = 0;
            }
            let mut bytes = 0;
            let fitting = owed.parcels.range(owed.sent..).map(|each| &each.1).take_while(|parcel| {
                // A group is parted only if it is vast.
                let is_rider = matches!(parcel, Parcel::Handover(it) if it.entity.carrier().is_some());
                let fits = bytes < MAX_BATCH_PARCEL_BYTES << usize::from(is_rider);
                bytes += cellmesh_wire::encoded_bytes(parcel);
                fits
            });
            let parcels: Vec<_> = fitting.cloned().collect();
            if !parcels.is_empty() {
                let numbers = owed.numbers(owed.sent..owed.sent + parcels.len());
                owed.sent += parcels.len();
                send(to, is_legacy.then_some(way), numbers, parcels);
            }
        }
    }

    pub fn balance(&self) -> Balance {
        Balance {
            owed: self.owed.iter().map(|(&way, owed)| (way, owed.numbers(0..owed.parcels.len()))).collect(),
            taken: self.taken.iter().map(|(&way, &count)| (way, count)).collect(),
            estates: self.estates.iter().copied().collect(),
        }
    }

    /// The parcels that have not been backed up, or all, in lists that each fit a frame.
    pub fn encode_parcels(&self, all: bool) -> Vec<ParcelList> {
        let mut lists = Vec::new();
        for (&way, owed) in &self.owed {
            let mut start = if all { 0 } else { owed.saved };
            while start < owed.parcels.len() {
                let mut bytes = 0;
                let list = owed.parcels.range(start..).map(|each| &each.1).take_while(|parcel| {
                    let fits = bytes < MAX_BATCH_PARCEL_BYTES / 4;
                    bytes += cellmesh_wire::encoded_bytes(parcel);
                    fits
                });
                let list: Vec<_> = list.collect();
                lists.push((way, owed.numbers(start..start + list.len()), encode(&list)));
                start += list.len();
            }
        }
        lists
    }

    pub fn note_saved(&mut self) {
        self.owed.values_mut().for_each(|owed| owed.saved = owed.parcels.len());
    }
}
