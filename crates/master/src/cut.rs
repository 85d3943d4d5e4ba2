//! Collecting a checkpoint. Each cell sends the master what it sends its backup, beginning with all that it has, a share
//! in each tick. When every copy is whole, each is brought up to one tick.
//!
//! That cut is consistent, as a cell takes in a tick only what was sent in earlier ones. The ways' numbers prove it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use cellmesh_wire::backup::Backup;
use cellmesh_wire::batch::Parcel;
use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::entity::Seat;
use cellmesh_wire::letter::{Letter, Nature};
use cellmesh_wire::replica::Replica;
use cellmesh_wire::roster::World;
use cellmesh_wire::service::{Account, DESK};
use cellmesh_wire::transfer::Pass;
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{CellId, DecodeError, EntityId, Tick};

/// The account of each service's desk.
pub(crate) type Desks = BTreeMap<EntityId, Result<Account, DecodeError>>;

/// Copies of all cells.
#[derive(Debug)]
pub struct Cut {
    pub(crate) number: u64,
    world: World,
    copies: BTreeMap<CellId, Replica>,
    /// Chosen once all are whole.
    tick: Option<Tick>,
    /// The cells that may yet send something of the ticks up to that.
    awaited: BTreeSet<CellId>,
    /// Set when it is decoded, for the master to read once it has been written.
    pub(crate) desks: Arc<OnceLock<Desks>>,
    /// With the first zone's: those of the others.
    pub(crate) zones: Vec<(ZoneId, Cut)>,
}

impl Cut {
    pub(crate) fn new(number: u64, world: World, cells: impl Iterator<Item = CellId>) -> Self {
        let copies: BTreeMap<_, _> = cells.map(|cell| (cell, Replica::default())).collect();
        Self {
            number,
            world,
            awaited: copies.keys().copied().collect(),
            copies,
            tick: None,
            desks: Arc::default(),
            zones: Vec::new(),
        }
    }

    /// Returns whether the cut is complete.
    pub(crate) fn add(&mut self, from: CellId, frame: Backup) -> Result<bool, DecodeError> {
        let is_wanted = frame.term == self.number && self.awaited.contains(&from);
        let Some(copy) = self.copies.get_mut(&from).filter(|_| is_wanted) else { return Ok(false) };
        match frame.close.as_ref().zip(self.tick) {
            Some((close, tick)) if close.tick > tick => _ = self.awaited.remove(&from),
            _ => copy.apply(frame)?,
        }
        if self.tick.is_none() && self.copies.values().all(|copy| copy.tick().is_some()) {
            self.tick = self.copies.values().filter_map(Replica::tick).max();
        }
        self.awaited.retain(|cell| self.tick.is_none() || self.copies[cell].tick() < self.tick);
        Ok(self.awaited.is_empty())
    }

    /// Rises with each checkpoint that one master begins.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Decodes it, which takes too long for the master's own thread. Fails if the copies do not fit together.
    pub fn into_checkpoint(mut self) -> Result<Checkpoint, String> {
        let (mut arrived, others) = (BTreeSet::new(), std::mem::take(&mut self.zones));
        let mut checkpoint = self.decode(&mut arrived)?;
        for (zone, cut) in others {
            let decoded = cut.decode(&mut arrived).map_err(|error| format!("in zone {zone}, {error}"))?;
            checkpoint.zones.push((zone, decoded));
        }
        end_transfers(&mut checkpoint, &arrived);
        checkpoint.zones.iter_mut().for_each(|zone| end_transfers(&mut zone.1, &arrived));
        Ok(checkpoint)
    }

    /// One zone. Adds the travellers for whom it has receipts to a set.
    fn decode(self, arrived: &mut BTreeSet<Pass>) -> Result<Checkpoint, String> {
        let World { schema, seed, incarnation, .. } = self.world;
        let tick = self.tick.unwrap_or_default();
        let mut checkpoint = Checkpoint { schema, seed, incarnation, tick, ..Checkpoint::default() };
        let (mut owed, mut taken) = (Vec::new(), BTreeMap::new());
        for (cell, copy) in self.copies {
            let estate = copy.into_estate().map_err(|error| format!("cell {cell} sent a {error}"))?;
            checkpoint.entities.extend(estate.entities);
            checkpoint.letters.extend(estate.pending.letters);
            checkpoint.searches.extend(estate.pending.searches);
            arrived.extend(estate.pending.receipts.iter().map(|receipt| receipt.pass));
            owed.extend(estate.owed);
            taken.extend(estate.taken);
        }
        for (way, first, parcels) in owed.into_iter().filter(|owed| !owed.2.is_empty()) {
            let arrived = taken.get(&way).map_or(0, |&taken| taken).checked_sub(first);
            let arrived = arrived.filter(|&arrived| arrived <= parcels.len() as u64);
            let arrived = arrived.ok_or(format!(
                "cells {} and {} disagree on what has passed between them",
                way.from, way.to
            ))?;
            for parcel in parcels.into_iter().skip(arrived as usize) {
                match parcel {
                    Parcel::Handover(handover) => checkpoint.entities.push(handover.entity),
                    Parcel::Letter(letter) => checkpoint.letters.push(letter),
                    Parcel::Relay(search) | Parcel::Search(search) => checkpoint.searches.push(*search),
                }
            }
        }
        end_visits(&mut checkpoint);
        checkpoint.searches.sort_by_key(|search| (search.from, search.stamp));
        checkpoint.searches.dedup_by_key(|search| (search.from, search.stamp));
        checkpoint.entities.sort_by_key(|entity| entity.id);
        let desk = checkpoint.schema.kind_index(DESK);
        let desks = checkpoint.entities.iter().filter(|entity| Some(entity.kind) == desk);
        self.desks.get_or_init(|| desks.map(|desk| (desk.id, Account::in_record(&desk.record))).collect());
        match checkpoint.entities.windows(2).find(|pair| pair[0].id == pair[1].id) {
            Some(pair) => Err(format!("two cells have entity {}", pair[0].id)),
            None => Ok(checkpoint),
        }
    }
}

/// In a checkpoint every transfer has either happened or been turned back.
fn end_transfers(Checkpoint { entities, letters, tick, .. }: &mut Checkpoint, arrived: &BTreeSet<Pass>) {
    for gone in entities.extract_if(.., |entity| entity.pass().is_some_and(|pass| arrived.contains(&pass))) {
        // Their target is unknown from now on, so they go back.
        letters.extend(gone.inbox.into_iter().filter(|letter| letter.nature.returns()));
    }
    entities.iter_mut().for_each(|entity| entity.turn_back(*tick));
}

/// No connection outlives a world, so in a checkpoint every player has just left.
fn end_visits(Checkpoint { entities, letters, .. }: &mut Checkpoint) {
    let end = |seat: &mut Seat| *seat = Seat { left: true, ..Seat::default() };
    let end_in = |letter: &mut Letter| {
        if let Nature::Player(player) | Nature::PlayerReturned(player) = &mut letter.nature {
            end(&mut player.0);
        }
    };
    letters.iter_mut().for_each(end_in);
    for entity in entities {
        entity.seat.as_deref_mut().into_iter().for_each(end);
        entity.inbox.iter_mut().for_each(end_in);
    }
}
