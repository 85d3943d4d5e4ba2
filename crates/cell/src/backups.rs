//! The copies that others keep of this cell. Nothing that a tick has made leaves until every backup holds that tick, so
//! no other node ever depends on a state that a crash can lose. A backup that has been made the heir acknowledges no more,
//! and that is all the fence there is.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_wire::backup::{Backup, Balance, Close, ParcelList};
use cellmesh_wire::batch::FromCell;
use cellmesh_wire::control::ToMaster;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::{Action, Peer};
use cellmesh_wire::roster::Roster;
use cellmesh_wire::{CellId, Tick, Time};

use crate::zone::Zone;

/// The most ticks that have ended and are not yet held by every backup.
const MAX_AHEAD: usize = 2;
/// A backup that has owed an answer for this long is reported to the master, and as often again.
const PATIENCE: Duration = Duration::from_secs(1);

/// A backup, or the master during a checkpoint.
#[derive(Debug)]
struct Copy {
    keeper: Peer,
    term: u64,
    /// The number of the last changes that it holds.
    held: u64,
    /// The population's slot from which it has yet to be sent the entities.
    next_slot: Option<usize>,
    is_new: bool,
}

/// What one tick has made.
#[derive(Debug)]
struct Withheld {
    tick: Tick,
    number: u64,
    actions: VecDeque<Action>,
}

#[derive(Debug, Default)]
pub(crate) struct Backups {
    copies: Vec<Copy>,
    /// Counts the ticks that have changed anything.
    number: u64,
    /// As last sent.
    balance: Balance,
    pending: Bytes,
    withheld: VecDeque<Withheld>,
    next_complaint: Option<Time>,
    /// The last tick whose frames have left.
    pub released: Option<Tick>,
    /// A planted flaw.
    pub releases_early: bool,
}

impl Backups {
    fn begin(&mut self, keeper: Peer, term: u64) {
        if !self.copies.iter().any(|copy| (copy.keeper, copy.term) == (keeper, term)) {
            self.copies.push(Copy { keeper, term, held: self.number, next_slot: Some(0), is_new: true });
        }
    }

    pub fn follow_roster(&mut self, me: CellId, roster: &Roster) {
        let mine = roster.backings.iter().filter(|each| each.cell == me && each.backup != me);
        let mine: Vec<_> = mine.map(|each| (Peer::Cell(each.backup), each.term)).collect();
        self.copies.retain(|copy| copy.keeper == Peer::Master || mine.contains(&(copy.keeper, copy.term)));
        mine.into_iter().for_each(|(keeper, term)| self.begin(keeper, term));
    }

    /// Begins to send the master a copy, or stops.
    pub fn save_to_master(&mut self, checkpoint: Option<u64>) {
        self.copies.retain(|copy| copy.keeper != Peer::Master);
        checkpoint.into_iter().for_each(|number| self.begin(Peer::Master, number));
    }

    /// Whether a copy waits for entities, or the master for every tick.
    pub fn is_copying(&self) -> bool {
        self.copies.iter().any(|copy| copy.next_slot.is_some() || copy.keeper == Peer::Master)
    }

    pub fn handle_held(&mut self, from: Peer, term: u64, number: u64) {
        for copy in self.copies.iter_mut().filter(|copy| (copy.keeper, copy.term) == (from, term)) {
            copy.held = copy.held.max(number);
        }
    }

    /// A backup that does not hold the changes with a number.
    fn laggard(&self, number: u64) -> Option<CellId> {
        self.copies.iter().find_map(|copy| match copy.keeper {
            Peer::Cell(cell) if copy.held < number => Some(cell),
            _ => None,
        })
    }

    /// Whether the next tick must wait.
    pub fn is_too_far_ahead(&self) -> bool {
        self.laggard((self.number + 1).saturating_sub(MAX_AHEAD as u64)).is_some()
            || self.withheld.len() >= MAX_AHEAD
    }

    /// Sends the changes of the tick that has just ended, and holds back what it has made for others.
    pub fn close_tick(
        &mut self,
        zone: &mut Zone,
        posts: Bytes,
        mut actions: VecDeque<Action>,
        member: &mut Member,
    ) {
        if self.copies.is_empty() {
            zone.forget_changes();
        } else {
            actions.append(&mut self.send_changes(zone, posts, member));
        }
        self.withheld.push_back(Withheld { tick: zone.tick, number: self.number, actions });
    }

    /// Returns what is for the master.
    fn send_changes(&mut self, zone: &mut Zone, posts: Bytes, member: &mut Member) -> VecDeque<Action> {
        let (entities, parcels) = (zone.population.encode_changes(), zone.ledger().encode_parcels(false));
        let (balance, pending) = (zone.ledger().balance(), zone.encode_pending());
        let has_new_pending = pending != self.pending;
        let is_seeding = |copy: &Copy| copy.next_slot.is_some() && copy.keeper != Peer::Master;
        let has_changed = !(entities.is_empty() && posts.is_empty() && balance == self.balance)
            || has_new_pending
            || self.copies.iter().any(is_seeding);
        self.number += u64::from(has_changed);
        let mut for_master = VecDeque::new();
        for copy in self.copies.iter_mut().filter(|copy| has_changed || copy.keeper == Peer::Master) {
            let (is_new, mut entities) = (std::mem::take(&mut copy.is_new), entities.clone());
            if let Some(slot) = copy.next_slot {
                copy.next_slot = zone.population.encode_share(slot, &mut entities);
            }
            let close = Close {
                tick: zone.tick,
                number: self.number,
                is_whole: copy.next_slot.is_none(),
                balance: balance.clone(),
                pending: (is_new || has_new_pending).then(|| pending.clone()),
                posts: if copy.keeper == Peer::Master { Bytes::new() } else { posts.clone() },
            };
            let parcels = if is_new { zone.ledger().encode_parcels(true) } else { parcels.clone() };
            for frame in frames(copy.term, entities, parcels, close) {
                match copy.keeper {
                    Peer::Master => for_master
                        .extend(member.withhold(|member| member.send(Peer::Master, &ToMaster::Save(frame)))),
                    keeper => member.send(keeper, &FromCell::Backup(frame)),
                }
            }
        }
        zone.forget_changes();
        (self.balance, self.pending) = (balance, pending);
        for_master
    }

    /// Lets go of the ticks that every backup holds, and complains of a backup that has long been silent.
    pub fn release(&mut self, now: Time, member: &mut Member) {
        while self
            .withheld
            .front()
            .is_some_and(|first| self.releases_early || self.laggard(first.number).is_none())
        {
            let Some(Withheld { tick, actions, .. }) = self.withheld.pop_front() else { break };
            member.release(actions);
            (self.released, self.next_complaint) = (Some(tick), None);
        }
        let Some(laggard) = self.laggard(self.number) else { return self.next_complaint = None };
        if *self.next_complaint.get_or_insert(now + PATIENCE) <= now {
            member.send(Peer::Master, &ToMaster::CutOff(laggard));
            self.next_complaint = Some(now + PATIENCE);
        }
    }

    pub fn is_settled(&self) -> bool {
        self.withheld.is_empty()
    }
}

/// One frame, unless the changes are too many for that.
fn frames(term: u64, entities: Vec<Bytes>, mut parcels: Vec<ParcelList>, close: Close) -> Vec<Backup> {
    const MAX_PARCEL_BYTES: usize = 8 << 20;
    let mut frames: Vec<_> =
        entities.into_iter().map(|entities| Backup { term, entities, ..Backup::default() }).collect();
    if parcels.iter().map(|list| list.2.len()).sum::<usize>() > MAX_PARCEL_BYTES {
        frames.extend(parcels.drain(..).map(|list| Backup {
            term,
            parcels: vec![list],
            ..Backup::default()
        }));
    }
    let mut last = frames.pop().unwrap_or_else(|| Backup { term, ..Backup::default() });
    last.parcels.append(&mut parcels);
    frames.push(Backup { close: Some(close), ..last });
    frames
}
