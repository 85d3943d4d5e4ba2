//! What one host can notice of another's silence. A bad link would look the same, so none of it convicts.

use std::collections::{BTreeMap, VecDeque};

use cellmesh_wire::schema::Rules;
use cellmesh_wire::{CellId, EntityId, Tick};

use crate::audience::MAX_STRIDE;
use crate::members::Members;
use crate::statement::Grounds;

/// A host is judged when updates have been due from it for this long, and suspected if less than this share has come.
const UPDATES: (f64, f64) = (4.0, 0.5);
/// It is given this long to learn of a subscription.
const SETTLING_S: f64 = 1.0;
/// The two introductions of one subscription come within this time of each other.
const INTRODUCTION_S: f64 = 0.7;
/// A holder is suspected when it has left out so many in a row, over more time than a crash takes to be noticed.
const OMISSIONS: (u32, f64) = (6, 3.0);
const MAX_AWAITED: usize = 1024;

#[derive(Debug, Default)]
struct Tally {
    /// Since when its player has been in sight without a break, and when last.
    in_sight: (Tick, Tick),
    last_update: Tick,
    due: u32,
    come: u32,
}

#[derive(Debug)]
struct Awaited {
    subscription: (CellId, EntityId, Tick),
    since: Tick,
    /// In each copy, the holder that has yet to introduce it.
    holders: [Option<CellId>; 2],
}

#[derive(Debug, Default)]
pub(crate) struct Suspicion {
    tallies: BTreeMap<CellId, Tally>,
    awaited: VecDeque<Awaited>,
    /// How many introductions each holder has left out in a row, and since when.
    omissions: BTreeMap<CellId, (u32, Tick)>,
}

/// Numbers the spans in each of which a player's host owes all who see it an update.
fn slot(tick: Tick, rules: &Rules) -> i64 {
    tick.0.div_euclid(MAX_STRIDE * i64::from(rules.update_every))
}

impl Suspicion {
    /// Notes, in an update tick, that a host's own beacon puts its player in sight.
    pub fn expect_update(&mut self, now: Tick, host: CellId, rules: &Rules) {
        let tally =
            self.tallies.entry(host).or_insert_with(|| Tally { in_sight: (now, now), ..Tally::default() });
        if now - tally.in_sight.1 > rules.update_every.into() {
            tally.in_sight.0 = now;
        }
        let is_new = slot(std::mem::replace(&mut tally.in_sight.1, now), rules) < slot(now, rules);
        tally.due += u32::from(is_new && now - tally.in_sight.0 >= rules.ticks_in(SETTLING_S));
    }

    pub fn note_update(&mut self, now: Tick, host: CellId, tick: Tick, rules: &Rules) {
        if let Some(tally) =
            self.tallies.get_mut(&host).filter(|tally| slot(tally.last_update, rules) != slot(tick, rules))
        {
            let is_due = now - tally.in_sight.0 >= rules.ticks_in(SETTLING_S)
                && now - tally.in_sight.1 <= rules.update_every.into();
            (tally.last_update, tally.come) = (tick, tally.come + u32::from(is_due));
        }
    }

    /// Notes a new subscription that reaches a publication of this host's, which these hold.
    pub fn expect_introductions(
        &mut self,
        now: Tick,
        subscription: (CellId, EntityId, Tick),
        holders: [Option<CellId>; 2],
    ) {
        self.awaited.extend((self.awaited.len() < MAX_AWAITED).then_some(Awaited {
            subscription,
            since: now,
            holders,
        }));
    }

    pub fn note_introduction(
        &mut self,
        from: CellId,
        subscription: (CellId, EntityId, Tick),
        is_second: bool,
    ) {
        self.omissions.remove(&from);
        if let Some(awaited) = self.awaited.iter_mut().rfind(|it| it.subscription == subscription) {
            awaited.holders[usize::from(is_second)].take_if(|holder| *holder == from);
        }
    }

    /// Those who have come under suspicion.
    pub fn review(&mut self, now: Tick, rules: &Rules, members: &Members) -> Vec<(CellId, Grounds)> {
        let mut suspects = Vec::new();
        while let Some(awaited) =
            self.awaited.pop_front_if(|it| now - it.since > rules.ticks_in(INTRODUCTION_S))
        {
            for holder in awaited.holders.into_iter().flatten() {
                let (count, since) = self.omissions.entry(holder).or_insert((0, now));
                *count += 1;
                if *count >= OMISSIONS.0
                    && now - *since >= rules.ticks_in(OMISSIONS.1)
                    && members.is_up(holder)
                {
                    suspects.push((holder, Grounds::MisroutedSubscriptions));
                }
            }
        }
        self.omissions
            .retain(|&host, it| members.is_up(host) && now - it.1 < rules.ticks_in(4.0 * OMISSIONS.1));
        let (due, come) = self.tallies.values().fold((0, 0), |sum, it| (sum.0 + it.due, sum.1 + it.come));
        self.tallies.retain(|&host, tally| {
            let is_judged = f64::from(tally.due) >= UPDATES.0 * rules.update_rate() / MAX_STRIDE as f64;
            // If all the others' are lost too, the fault is at this end.
            let others =
                if due > tally.due { f64::from(come - tally.come) / f64::from(due - tally.due) } else { 1.0 };
            if is_judged
                && members.is_up(host)
                && f64::from(tally.come) < UPDATES.1 * others.min(1.0) * f64::from(tally.due)
            {
                suspects.push((host, Grounds::WithheldUpdates));
            }
            if is_judged {
                (tally.due, tally.come) = (0, 0);
            }
            members.is_up(host) && now - tally.in_sight.1 < rules.ticks_in(UPDATES.0)
        });
        suspects
    }
}
