//! Which of a cell's entities may hold a player: as a seat, as their character, or in a letter.
//!
//! An entry is only a hint, so nothing that takes a player out of an entity need know of it.

use std::collections::BTreeSet;
use std::ops::Bound;

use cellmesh_wire::EntityId;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::letter::{Letter, Nature};
use cellmesh_wire::visit::{Identity, key_of};

/// The entries that are checked for each that is added, which keeps the outdated ones to a share of all.
const CHECKS_PER_ENTRY: usize = 3;

/// The player whom a letter carries.
pub(crate) fn passenger(letter: &Letter) -> Option<&Identity> {
    match &letter.nature {
        Nature::Player(player) | Nature::PlayerReturned(player) => Some(&player.0.identity),
        _ => None,
    }
}

/// The keys of all whom an entity holds.
pub(crate) fn keys(entity: &Entity) -> impl Iterator<Item = u64> {
    let seated =
        entity.seat.iter().map(|seat| &seat.identity).chain(entity.inbox.iter().filter_map(passenger));
    seated.map(Identity::key).chain(entity.character.as_deref().map(key_of))
}

#[derive(Debug, Default)]
pub(crate) struct Holders {
    entries: BTreeSet<(u64, EntityId)>,
    last_checked: (u64, EntityId),
    checks_owed: usize,
}

impl Holders {
    pub fn add(&mut self, key: u64, id: EntityId) {
        self.checks_owed += CHECKS_PER_ENTRY * usize::from(self.entries.insert((key, id)));
    }

    pub fn of(&self, key: u64) -> impl Iterator<Item = EntityId> {
        self.entries.range((key, EntityId(0))..=(key, EntityId(u64::MAX))).map(|entry| entry.1)
    }

    /// Drops some of the entries that no longer hold. No entity may be out for its turn.
    pub fn prune<'a>(&mut self, find: impl Fn(EntityId) -> Option<&'a Entity>) {
        for _ in 0..std::mem::take(&mut self.checks_owed).min(self.entries.len()) {
            let mut later = self.entries.range((Bound::Excluded(self.last_checked), Bound::Unbounded));
            let Some(&(key, id)) = later.next().or(self.entries.first()) else { return };
            self.last_checked = (key, id);
            if !find(id).is_some_and(|entity| keys(entity).any(|each| each == key)) {
                self.entries.remove(&(key, id));
            }
        }
    }
}
