//! Exactly once and in order, between any two entities, whichever way each message went.
//!
//! Each message names the one before it between the same pair. The target remembers the last one that it handled
//! from each sender, and holds a message back until its predecessor has come. Both records travel with the entity.
//! A message that keeps no order, such as a share of an area effect, is remembered by itself.

use std::collections::BTreeMap;

use cellmesh_wire::entity::Entity;
use cellmesh_wire::letter::{Letter, Nature, Stamp};
use cellmesh_wire::{EntityId, Tick};

/// How long a pair of entities remember each other. A message that takes longer to arrive is dropped and counted.
pub(crate) const MEMORY_S: f64 = 30.0;
/// The most that an outage stretches that to.
pub(crate) const LONGEST_MEMORY_S: f64 = 3600.0;
/// The most messages that may wait for one entity.
const MAX_INBOX: usize = 1 << 18;

/// What became of a message at its target.
#[derive(Debug, PartialEq)]
pub(crate) enum Arrival {
    Filed,
    Duplicate,
    Dropped,
}

/// Notes a message as sent. Returns its predecessor, and its due tick, which is not before that one's.
pub(crate) fn note_sent(
    sender: &mut Entity,
    to: EntityId,
    stamp: Stamp,
    due: Tick,
    forgotten_before: Tick,
) -> (Option<Stamp>, Tick) {
    let previous = sender.sent.get(&to).copied();
    let due = previous.map_or(due, |(_, previous_due)| due.max(previous_due));
    if sender.sent.insert(to, (stamp, due)).is_none() {
        forget(&mut sender.sent, |last| last.0.tick < forgotten_before);
    }
    (previous.map(|previous| previous.0), due)
}

pub(crate) fn file(target: &mut Entity, letter: Letter, forgotten_before: Tick) -> Arrival {
    if target.handled.get(&letter.source()).is_some_and(|&last| letter.stamp <= last) {
        Arrival::Duplicate
    } else if letter.stamp.tick < forgotten_before || target.inbox.len() >= MAX_INBOX {
        Arrival::Dropped
    } else {
        target.inbox.push(letter);
        Arrival::Filed
    }
}

/// Puts the inbox in the canonical order, last first.
pub(crate) fn sort(target: &mut Entity) {
    target.inbox.sort_unstable_by_key(|letter| {
        std::cmp::Reverse((letter.due, letter.from, letter.stamp, letter.nature.rank()))
    });
}

/// Takes the next message to handle from a sorted inbox. Those that must wait for another go to `held`.
pub(crate) fn take_next(
    target: &mut Entity,
    now: Tick,
    forgotten_before: Tick,
    held: &mut Vec<Letter>,
) -> Option<Letter> {
    loop {
        let letter = target.inbox.pop_if(|letter| letter.due <= now)?;
        // What an entity leaves for itself is never sent twice, and need not be remembered.
        if matches!(letter.nature, Nature::Timer | Nature::Answer) {
            return Some(letter);
        }
        let last = target.handled.get(&letter.source()).copied();
        if last >= Some(letter.stamp) {
            continue;
        }
        let horizon = Some(forgotten_before).max(target.travels.forgot_before);
        if letter.after.map(|after| after.tick) >= horizon && last < letter.after {
            held.push(letter);
            continue;
        }
        let is_new = target.handled.insert(letter.source(), letter.stamp).is_none();
        if is_new && forget(&mut target.handled, |last| last.tick < forgotten_before) {
            target.travels.forgot_before = horizon;
        }
        return Some(letter);
    }
}

/// Takes every message that has not been handled, each once.
pub(crate) fn take_all(target: &mut Entity) -> Vec<Letter> {
    sort(target);
    let mut letters = std::mem::take(&mut target.inbox);
    letters.retain(|letter| target.handled.get(&letter.source()) < Some(&letter.stamp));
    letters.dedup_by_key(|letter| (letter.source(), letter.stamp));
    letters
}

/// Prunes a table each time that it has doubled, which bounds it at little cost. Returns whether anything went.
fn forget<T>(table: &mut BTreeMap<EntityId, T>, is_old: impl Fn(&T) -> bool) -> bool {
    let before = table.len();
    if before >= 8 && before.is_power_of_two() {
        table.retain(|_, last| !is_old(last));
    }
    table.len() < before
}
