//! Rule 2, for messages: each is handled once, in order, in the tick that its distance gives it. One
//! that asks to come back is handled or comes back, and never both.

use std::collections::VecDeque;

use cellmesh_cell::journal::{Event, LetterName};
use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::letter::{Nature, Stamp};
use cellmesh_wire::{EntityId, Tick};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Case;

/// A message that is this late is lost, whatever the delays.
const LOST_AFTER_S: f64 = 5.0;

/// A source, and its target.
type Source = (EntityId, EntityId);

#[derive(Debug, Default)]
pub(super) struct Mail {
    /// For each source, the messages not yet handled, when they are due, whether they come back, and when they were sent.
    pending: FxHashMap<Source, VecDeque<(Stamp, Tick, bool, Tick)>>,
    /// When each recent message with a source of its own was sent.
    unordered: FxHashMap<Source, Tick>,
    unborn: FxHashSet<EntityId>,
    set_aside: FxHashSet<EntityId>,
}

fn is_near(case: &Case<'_>, LetterName { from, to, .. }: LetterName) -> bool {
    let senses = || {
        let (centre, sense) = (case.turns.get(&from)?.centre, case.body(from)?.sense);
        case.body(to)?;
        Some(case.before.get(&to)?.at.distance_squared(centre) <= sense * sense)
    };
    from == to || senses() == Some(true)
}

impl Mail {
    pub fn resume(&mut self, Checkpoint { entities, letters, tick, .. }: &Checkpoint) {
        let handled =
            entities.iter().flat_map(|to| to.handled.iter().map(|(&source, &last)| ((source, to.id), last)));
        let handled: FxHashMap<Source, Stamp> = handled.collect();
        self.unordered.extend(handled.keys().map(|&source| (source, *tick)));
        self.unborn.extend(entities.iter().map(|entity| entity.id));
        let mut letters: Vec<_> = entities.iter().flat_map(|entity| &entity.inbox).chain(letters).collect();
        letters.sort_by_key(|letter| letter.stamp);
        for letter in letters {
            let source = (letter.source(), letter.to);
            let is_for_a_game =
                !matches!(letter.nature, Nature::Finds(_) | Nature::Boarding | Nature::Berth(..));
            let last = self
                .pending
                .get(&source)
                .and_then(|queue| Some(queue.back()?.0))
                .or(handled.get(&source).copied());
            if is_for_a_game && !letter.is_job_request() && last < Some(letter.stamp) {
                self.unordered.insert(source, *tick);
                self.pending.entry(source).or_default().push_back((
                    letter.stamp,
                    letter.due,
                    letter.nature.returns(),
                    *tick,
                ));
            }
        }
    }

    pub fn check(&mut self, case: &mut Case<'_>) {
        case.checker = "messages";
        let (tick, mut last_handled) = (case.tick, None);
        for event in case.events {
            match *event {
                Event::Conceived(id) => _ = self.unborn.insert(id),
                Event::SetAside(id) => _ = self.set_aside.insert(id),
                Event::Born(id) => _ = self.unborn.remove(&id),
                // In a stale tick two cells may send the same share of an area effect.
                Event::Sent(LetterName { from, to, stamp, source, .. }, due) if source != from => {
                    let is_new = self.unordered.insert((source, to), tick).is_none();
                    self.pending.extend(is_new.then(|| ((source, to), [(stamp, due, false, tick)].into())));
                }
                Event::Sent(name @ LetterName { from, to, stamp, returns, .. }, due) => {
                    let queue = self.pending.entry((from, to)).or_default();
                    let earliest = tick + if is_near(case, name) { 1 } else { case.schema.rules.far() };
                    if due != queue.back().map_or(earliest, |last| last.1.max(earliest)) {
                        case.mistiming(format_args!(
                            "a message from {from} to {to} was given the wrong tick, {due}"
                        ));
                    }
                    queue.push_back((stamp, due, returns, tick));
                }
                Event::Handled(LetterName { from, to, stamp, source, rank, .. }) => {
                    let queue = self.pending.entry((source, to)).or_default();
                    let place = queue.iter().position(|letter| letter.0 == stamp);
                    let Some((_, due, ..)) = place.and_then(|place| queue.remove(place)) else {
                        case.breach(format_args!(
                            "a message from {from} to {to} was handled twice, or never sent"
                        ));
                        continue;
                    };
                    if place != Some(0) || due > tick {
                        case.breach(format_args!(
                            "a message from {from} to {to} was handled before its turn"
                        ));
                    }
                    let key = (due, from, stamp, rank);
                    if last_handled.replace((to, key)).is_some_and(|last| last.0 == to && last.1 > key) {
                        case.mistiming(format_args!(
                            "entity {to} handled its messages out of the canonical order"
                        ));
                    }
                }
                _ => {}
            }
        }
        self.check_returns(case);
        let lost_after = case.schema.rules.ticks_in(LOST_AFTER_S);
        if tick.is_every(lost_after) {
            self.unordered.retain(|_, sent| tick - case.last_gap.max(*sent) <= 6 * lost_after);
        }
        self.pending.retain(|(from, to), queue| {
            let Some(&(_, due, _, sent)) = queue.front().filter(|_| !self.set_aside.contains(to)) else {
                return false;
            };
            if due <= tick && case.before.contains_key(to) && case.after.contains_key(to) {
                case.mistiming(format_args!(
                    "a message from {from} to {to}, due at {due}, has not been handled"
                ));
                if tick - due.max(sent).max(case.last_gap) == lost_after {
                    case.breach(format_args!("a message from {from} to {to} is lost"));
                }
            }
            // A target that is not alive may yet be born, and late if its cell is stalled.
            let waits = queue
                .back()
                .is_some_and(|last| tick - last.1.max(last.3).max(case.last_gap) <= 2 * lost_after)
                || case.after.contains_key(to)
                || self.unborn.contains(to);
            if !waits && queue.iter().any(|letter| letter.2) {
                case.breach(format_args!("a message from {from} to {to} was neither handled nor returned"));
            }
            waits
        });
    }

    fn check_returns(&mut self, case: &mut Case<'_>) {
        for event in case.events {
            let Event::Sent(LetterName { from: target, to: sender, stamp, rank: 1, .. }, due) = *event else {
                continue;
            };
            let queue = self.pending.entry((sender, target)).or_default();
            let place = queue.iter().position(|letter| letter.0 == stamp);
            // One that has despawned, or has a player already, takes a letter only to send it back.
            let is_it = |event: &Event| matches!(event, Event::Handled(name) if (name.from, name.stamp) == (sender, stamp));
            match place.and_then(|place| queue.remove(place)) {
                None if case.events.iter().any(is_it) => {}
                None => case.breach(format_args!(
                    "a message from {sender} to {target} was both handled and returned"
                )),
                Some((_, was_due, ..))
                    if case.after.contains_key(&target) || due < was_due + case.schema.rules.far() =>
                {
                    case.mistiming(format_args!("a message from {sender} to {target} was returned too soon"));
                }
                Some(_) => {}
            }
        }
    }
}
