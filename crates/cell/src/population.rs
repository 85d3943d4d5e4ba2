//! The entities that a cell owns, and when each next needs attention. One that sleeps is never looked at.
//!
//! No game can tell in which order turns come, so they go chunk by chunk: neighbours read the same ghosts and
//! write to the same news, which are then in the cache.

use std::collections::BTreeSet;
use std::hint::black_box;

use bytes::Bytes;
use cellmesh_wire::backup::{part, write_entity, write_removal};
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::{Entity, Move, Seat};
use cellmesh_wire::{EntityId, Tick};
use rustc_hash::FxHashMap;

use crate::publisher::Listing;

/// The residents that are fetched from memory together, ahead of their turns.
pub const FETCHED_TOGETHER: usize = 16;
/// A new copy of the cell is sent so many entities in a tick, or so many bytes of them: about a millisecond's work.
const SHARE: (usize, usize) = (1024, 512 << 10);
/// Changes go in pieces of about this size.
const PIECE_BYTES: usize = 8 << 20;

/// An entity, with what only its present owner needs to know of it.
#[derive(Debug)]
pub(crate) struct Resident {
    pub entity: Entity,
    /// The chunks that it keeps the cell interested in.
    pub anchors: Vec<Chunk>,
    pub moving: Option<Move>,
    /// Where other cells last heard of it.
    pub ghosted: Listing,
    /// Where gateways did.
    pub shown: Listing,
    /// Whether what clients see of it has changed since.
    pub looks_different: bool,
    /// Its turns since the last report to the master.
    pub turns: u32,
    /// Whether it has yet to have a turn since another cell, perhaps of an older build, wrote it.
    pub may_lack_fields: bool,
    /// The parts of it that the backup lacks. Whoever changes more than its body must say so here.
    pub unsaved: u8,
    next_turn: Tick,
    slot: u32,
}

impl Resident {
    pub fn new(entity: Entity) -> Box<Self> {
        Box::new(Self {
            entity,
            anchors: Vec::new(),
            moving: None,
            ghosted: Listing::default(),
            shown: Listing::default(),
            looks_different: false,
            turns: 0,
            may_lack_fields: false,
            unsaved: 0,
            next_turn: Tick::NEVER,
            slot: 0,
        })
    }

    /// The tick for which it is booked.
    pub fn next_turn(&self) -> Tick {
        self.next_turn
    }

    fn touch(&mut self, touched: &mut Vec<u32>) {
        if self.unsaved & part::BODY == 0 {
            self.unsaved |= part::BODY;
            touched.push(self.slot);
        }
    }

    /// The earliest tick in which it has something to do.
    fn wanted_turn(&self) -> Tick {
        let entity = &self.entity;
        let has_deeds = |seat: &Seat| !seat.inputs.is_empty() || !seat.messages.is_empty() || seat.left;
        if entity.seat.as_deref().is_some_and(has_deeds) || entity.has_unfinished_mail() {
            return Tick::LONG_AGO;
        }
        let landing = entity.teleports.front().map(|landing| landing.0);
        let lapse = entity.offers.values().next().map(|offer| offer.lapses);
        let lapse = lapse.into_iter().chain(entity.seat.as_ref().and_then(|seat| seat.away_until));
        entity.inbox.iter().map(|letter| letter.due).chain(landing).chain(lapse).fold(entity.wakes, Tick::min)
    }

    /// Its place in the order of turns: the low bits of its chunk, then its slot.
    fn ticket(&self) -> u64 {
        let [x, y, z] = self.ghosted.chunk.unwrap_or_default().0.map(|part| part as u64);
        (x & 0xfff) << 52 | (y & 0xfff) << 40 | (z & 0xff) << 32 | u64::from(self.slot)
    }

    /// Reads that do not depend on each other wait for memory together. In their turns they would wait one by one.
    #[inline]
    pub fn fetch<'a>(next: impl Iterator<Item = &'a Self> + Clone) {
        black_box(next.clone().fold(0, |sum, resident| sum ^ resident.glance()));
        for Self { entity, .. } in next {
            let inputs = entity
                .seat
                .as_ref()
                .map(|seat| (seat.inputs.front().map(|input| input.record.len()), seat.left));
            black_box((entity.record.first().copied(), entity.record.last().copied(), inputs));
        }
    }

    /// Reads a little of every part of it, wherever the compiler has put them.
    fn glance(&self) -> u64 {
        let Entity { id, kind, at, thought, teleports, inbox, travels, .. } = &self.entity;
        let chunks = [self.ghosted.chunk, self.shown.chunk].iter().flatten().count();
        let counts = chunks + teleports.len() + inbox.len() + self.anchors.len() + usize::from(*kind);
        id.0 ^ at.y.to_bits()
            ^ thought.0 as u64
            ^ u64::from(travels.pace.to_bits() ^ self.slot)
            ^ counts as u64
    }
}

#[derive(Debug, Default)]
pub(crate) struct Population {
    /// A resident keeps its slot while it is out for its turn.
    residents: Vec<Option<Box<Resident>>>,
    free_slots: Vec<u32>,
    slots: FxHashMap<EntityId, u32>,
    /// The last tick whose turns have been lined up.
    lined_up: Tick,
    /// Tickets, the next last. One may be out of date, so the resident in its slot has the last word.
    turns: Vec<u64>,
    /// Most entities are due in the very next tick, and take this short way.
    soon: Vec<u64>,
    later: BTreeSet<(Tick, EntityId)>,
    births: BTreeSet<(Tick, EntityId)>,
    /// Since the last backup: the slots of the residents that may have changed, and the entities that have gone.
    touched: Vec<u32>,
    gone: Vec<EntityId>,
}

impl Population {
    pub fn new(tick: Tick) -> Self {
        Self { lined_up: tick, ..Self::default() }
    }

    /// Adds a resident, and books its next turn.
    pub fn insert(&mut self, mut resident: Box<Resident>) {
        let (id, birth) = (resident.entity.id, resident.entity.unborn_until);
        self.remove(id);
        resident.slot = self.free_slots.pop().unwrap_or_else(|| {
            self.residents.push(None);
            (self.residents.len() - 1) as u32
        });
        self.slots.insert(id, resident.slot);
        self.births.extend(birth.map(|birth| (birth, id)));
        resident.unsaved = part::RECORD | part::MEMORY;
        self.put_back(resident);
    }

    /// Takes a resident out for a moment, so that it can be written together with the rest of the zone.
    pub fn lend(&mut self, id: EntityId) -> Option<Box<Resident>> {
        self.residents[*self.slots.get(&id)? as usize].take()
    }

    /// Returns a resident that [`Self::take_next`] or [`Self::lend`] gave, and books its next turn.
    pub fn put_back(&mut self, mut resident: Box<Resident>) {
        resident.touch(&mut self.touched);
        let (slot, tick) = (resident.slot, resident.wanted_turn());
        self.residents[slot as usize] = Some(resident);
        self.book(slot, tick);
    }

    /// Frees the slot of a resident that is out, and will not be put back.
    pub fn release(&mut self, resident: &Resident) {
        self.slots.remove(&resident.entity.id);
        self.gone.push(resident.entity.id);
        self.free_slots.push(resident.slot);
    }

    /// Gives an entity a turn at `tick` at the latest, or as soon after as it may have one.
    pub fn wake(&mut self, id: EntityId, tick: Tick) {
        if let Some(&slot) = self.slots.get(&id) {
            self.book(slot, tick);
        }
    }

    /// Books an entity's next turn for a tick, whatever it was booked for.
    pub fn rebook(&mut self, id: EntityId, tick: Tick) {
        let booked = self.get_mut(id).map(|resident| std::mem::replace(&mut resident.next_turn, Tick::NEVER));
        booked.into_iter().for_each(|booked| _ = self.later.remove(&(booked, id)));
        self.wake(id, tick);
    }

    /// Gives an entity a turn in the tick that has been lined up, unless it has had one.
    pub fn wake_now(&mut self, id: EntityId) {
        let now = self.lined_up;
        let may_think = |each: &&mut Resident| {
            each.entity.thought < now && each.entity.unborn_until.is_none() && !each.entity.is_set_aside()
        };
        let Some(resident) = self.get_mut(id).filter(|each| may_think(each) && each.next_turn > now) else {
            return;
        };
        let (booked, ticket) = (std::mem::replace(&mut resident.next_turn, now), resident.ticket());
        self.later.remove(&(booked, id));
        self.turns.push(ticket);
    }

    fn book(&mut self, slot: u32, tick: Tick) {
        let Some(resident) = &mut self.residents[slot as usize] else { return };
        let (id, tick) = (resident.entity.id, tick.max(resident.entity.thought + 1).max(self.lined_up + 1));
        if tick >= resident.next_turn
            || resident.entity.unborn_until.is_some()
            || resident.entity.is_set_aside()
        {
            return;
        }
        if resident.next_turn != Tick::NEVER {
            self.later.remove(&(resident.next_turn, id));
        }
        resident.next_turn = tick;
        if tick == self.lined_up + 1 {
            self.soon.push(resident.ticket());
        } else {
            self.later.insert((tick, id));
        }
    }

    pub fn remove(&mut self, id: EntityId) -> Option<Box<Resident>> {
        let mut resident = self.lend(id)?;
        self.release(&resident);
        if resident.next_turn > self.lined_up + 1 {
            self.later.remove(&(resident.next_turn, id));
        }
        if let Some(birth) = resident.entity.unborn_until {
            self.births.remove(&(birth, id));
        }
        resident.next_turn = Tick::NEVER;
        Some(resident)
    }

    pub fn line_up(&mut self, tick: Tick) {
        self.lined_up = tick;
        self.turns.append(&mut self.soon);
        while let Some(&(_, id)) = self.later.first().filter(|first| first.0 <= tick) {
            self.later.pop_first();
            let ticket = self.get(id).map(Resident::ticket);
            self.turns.extend(ticket);
        }
        self.turns.sort_unstable();
    }

    /// Takes out the next entity that has a turn in this tick.
    pub fn take_next(&mut self) -> Option<Box<Resident>> {
        loop {
            if self.turns.len().is_multiple_of(FETCHED_TOGETHER) {
                self.fetch_ahead();
            }
            let slot = &mut self.residents[self.turns.pop()? as u32 as usize];
            if let Some(mut resident) = slot.take_if(|resident| resident.next_turn <= self.lined_up) {
                resident.next_turn = Tick::NEVER;
                return Some(resident);
            }
        }
    }

    fn fetch_ahead(&self) {
        let tickets = self.turns.iter().rev().take(FETCHED_TOGETHER);
        Resident::fetch(tickets.filter_map(|&ticket| self.residents[ticket as u32 as usize].as_deref()));
    }

    /// The same, for entities that are about to be given their players' deeds.
    pub fn fetch_seats(&self, ids: impl Iterator<Item = EntityId>) {
        for resident in ids.filter_map(|id| self.get(id)) {
            let seat = resident.entity.seat.as_ref().map(|seat| (seat.deeds_received, seat.inputs.len()));
            black_box((seat, resident.next_turn, resident.entity.thought));
        }
    }

    /// Takes out the next entity whose birth is due.
    pub fn take_unborn(&mut self, tick: Tick) -> Option<Box<Resident>> {
        let &(_, id) = self.births.first().filter(|first| first.0 <= tick)?;
        self.remove(id)
    }

    pub fn get(&self, id: EntityId) -> Option<&Resident> {
        self.residents[*self.slots.get(&id)? as usize].as_deref()
    }

    pub fn get_mut(&mut self, id: EntityId) -> Option<&mut Resident> {
        let resident = self.residents[*self.slots.get(&id)? as usize].as_deref_mut()?;
        resident.touch(&mut self.touched);
        Some(resident)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Resident> {
        self.residents.iter().filter_map(Option::as_deref)
    }

    pub fn ids(&self) -> impl Iterator<Item = EntityId> {
        self.slots.keys().copied()
    }

    /// The ids of the residents that a test picks.
    pub fn select(&self, picks: impl Fn(&Entity) -> bool) -> Vec<EntityId> {
        self.iter().filter(|resident| picks(&resident.entity)).map(|resident| resident.entity.id).collect()
    }

    pub fn living(&self) -> usize {
        self.slots.len() - self.births.len()
    }

    /// Whether no entity has a turn or a birth to come, unless something wakes it.
    pub fn is_asleep(&self) -> bool {
        self.soon.is_empty()
            && self.later.is_empty()
            && self.births.first().is_none_or(|birth| birth.0 == Tick::NEVER)
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }
}

/// For the backups.
impl Population {
    /// What may have changed since [`Self::forget_changes`].
    pub fn encode_changes(&mut self) -> Vec<Bytes> {
        let (mut pieces, mut scratch) = (Vec::new(), Vec::new());
        let mut piece = Vec::with_capacity((self.touched.len() * 256).min(PIECE_BYTES));
        self.gone.iter().for_each(|&id| write_removal(&mut piece, id));
        for slot in self.touched.drain(..) {
            let Some(resident) = self.residents[slot as usize].as_mut().filter(|each| each.unsaved != 0)
            else {
                continue;
            };
            write_entity(
                &mut piece,
                &mut resident.entity,
                std::mem::take(&mut resident.unsaved),
                &mut scratch,
            );
            if piece.len() >= PIECE_BYTES {
                pieces.push(std::mem::take(&mut piece).into());
            }
        }
        pieces.extend((!piece.is_empty()).then(|| piece.into()));
        pieces
    }

    /// Adds a share of all the entities, from a slot on. Returns the slot of the next share, unless that was the last.
    pub fn encode_share(&mut self, from: usize, pieces: &mut Vec<Bytes>) -> Option<usize> {
        let (mut piece, mut scratch, mut next) = (Vec::new(), Vec::new(), from);
        while next < self.residents.len().min(from + SHARE.0) && piece.len() < SHARE.1 {
            if let Some(resident) = &mut self.residents[next] {
                write_entity(&mut piece, &mut resident.entity, part::ALL, &mut scratch);
            }
            next += 1;
        }
        pieces.extend((!piece.is_empty()).then(|| piece.into()));
        (next < self.residents.len()).then_some(next)
    }

    pub fn forget_changes(&mut self) {
        self.gone.clear();
        for slot in self.touched.drain(..) {
            self.residents[slot as usize].iter_mut().for_each(|resident| resident.unsaved = 0);
        }
    }
}
