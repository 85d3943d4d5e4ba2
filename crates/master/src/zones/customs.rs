//! Decides each transfer's next step, from what the zones' cells said in their last musters.
//!
//! A zone is given orders only between two musters, and down the links by which the next is called. So each muster shows
//! what has come of all orders before it, even those of an earlier master.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use bytes::Bytes;
use cellmesh_wire::transfer::{Leaver, MAX_MUSTER_BYTES, MAX_PARTY, Pass, Receipt, TransferOrder};
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{CellId, Tick, Time};

use super::musters::Call;

/// How long a traveller waits for the rest of its party, and for its zone to take it.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// What all of a zone's cells have said, and which said it.
#[derive(Debug, Default)]
pub(super) struct Findings {
    pub leavers: BTreeMap<Pass, (CellId, Leaver)>,
    pub receipts: BTreeMap<Pass, (CellId, Receipt)>,
    /// Whether they have all counted as of one tick, and found no player and no character.
    pub is_vacant: bool,
}

#[derive(Debug, Default)]
pub(super) struct Desk {
    /// There are none until a zone that was found running has been mustered.
    pub findings: Option<Findings>,
    /// The travellers about whom it has been given an order since those.
    pub ordered: BTreeSet<Pass>,
    pub call: Option<Call>,
    /// Whether it is to be mustered when it next can be.
    pub is_wanted: bool,
    pub next_count: Time,
    /// When each of its leavers was first heard of.
    pub since: BTreeMap<Pass, Time>,
}

impl Desk {
    /// Its findings, if it can be given orders.
    pub fn at_rest(&self) -> Option<&Findings> {
        self.findings.as_ref().filter(|_| self.call.is_none() && self.ordered.is_empty())
    }
}

#[derive(Debug, Default)]
pub(super) struct Customs {
    pub all: BTreeMap<ZoneId, Desk>,
    /// Whether there may be something new to decide.
    pub has_news: bool,
    /// That of the last call. It is the time, so that no answer to an earlier master can be taken for one.
    pub number: u64,
}

/// A whole party, or one who goes alone.
#[derive(Debug)]
pub(super) struct Arrival {
    pub from: ZoneId,
    pub bodies: Vec<(Pass, Bytes)>,
    /// Its players' keys.
    pub players: Vec<u64>,
}

/// What one zone is to be told.
#[derive(Debug, Default)]
pub(super) struct Decisions {
    pub arrivals: Vec<Arrival>,
    releases: BTreeMap<CellId, Vec<(Pass, Tick)>>,
    turned_back: BTreeMap<CellId, Vec<Pass>>,
    forgotten: BTreeMap<CellId, Vec<Pass>>,
}

impl Decisions {
    pub fn released(&self) -> usize {
        self.releases.values().map(Vec::len).sum()
    }

    /// All but the arrivals, which any cell can take.
    pub fn into_orders(self) -> impl Iterator<Item = (CellId, TransferOrder)> {
        let releases = self.releases.into_iter().map(|(cell, all)| (cell, TransferOrder::Release(all)));
        let turned_back =
            self.turned_back.into_iter().map(|(cell, all)| (cell, TransferOrder::TurnBack(all)));
        let forgotten = self.forgotten.into_iter().map(|(cell, all)| (cell, TransferOrder::Forget(all)));
        releases.chain(turned_back).chain(forgotten)
    }

    fn passes(&self) -> impl Iterator<Item = Pass> {
        let arrivals = self.arrivals.iter().flat_map(|party| &party.bodies).map(|each| each.0);
        let others = self.turned_back.values().chain(self.forgotten.values()).flatten().copied();
        arrivals.chain(self.releases.values().flatten().map(|each| each.0)).chain(others)
    }
}

impl Customs {
    /// One that is new has no travellers, and that need not be asked.
    pub fn open(&mut self, zone: &ZoneId, is_new: bool) {
        self.all.insert(zone.clone(), Desk { findings: is_new.then(Findings::default), ..Desk::default() });
    }

    pub fn close(&mut self, zone: &ZoneId) {
        self.all.remove(zone);
        self.has_news = true;
    }

    pub fn want(&mut self, zone: &ZoneId) {
        if zone.is_first() {
            self.all.entry(zone.clone()).or_default();
        }
        self.all.entry(zone.clone()).and_modify(|desk| desk.is_wanted = true);
        self.has_news = true;
    }

    pub fn has_work(&self) -> bool {
        self.all.values().any(|desk| desk.is_wanted || desk.call.is_some())
    }

    /// The zones that somebody is bound for.
    pub fn destinations(&self) -> BTreeSet<ZoneId> {
        let findings = self.all.values().filter_map(|desk| desk.findings.as_ref());
        let named: BTreeSet<_> = findings.flat_map(|it| it.leavers.values()).map(|it| &it.1.to).collect();
        named.into_iter().cloned().collect()
    }

    /// `is_open` says whether a zone can take arrivals.
    pub fn decide(&mut self, now: Time, is_open: impl Fn(&ZoneId) -> bool) -> BTreeMap<ZoneId, Decisions> {
        let mut decisions: BTreeMap<ZoneId, Decisions> = BTreeMap::new();
        let open: BTreeSet<_> = self.all.keys().filter(|zone| is_open(zone)).collect();
        for (zone, desk) in &self.all {
            self.decide_for_leavers(now, (zone, desk), &open, &mut decisions);
            for (&pass, (cell, Receipt { from, .. })) in desk.at_rest().iter().flat_map(|it| &it.receipts) {
                let is_released = |findings: &Findings| !findings.leavers.contains_key(&pass);
                if self.all.get(from).is_none_or(|from| from.findings.as_ref().is_some_and(is_released)) {
                    decisions.entry(zone.clone()).or_default().forgotten.entry(*cell).or_default().push(pass);
                }
            }
        }
        for (zone, decided) in &decisions {
            self.all.entry(zone.clone()).and_modify(|desk| desk.ordered.extend(decided.passes()));
        }
        decisions
    }

    fn decide_for_leavers(
        &self,
        now: Time,
        (zone, desk): (&ZoneId, &Desk),
        open: &BTreeSet<&ZoneId>,
        decisions: &mut BTreeMap<ZoneId, Decisions>,
    ) {
        let takes_orders = desk.at_rest().is_some();
        let mut parties: BTreeMap<_, Vec<&(CellId, Leaver)>> = BTreeMap::new();
        for (pass, entry @ (cell, leaver)) in desk.findings.iter().flat_map(|it| &it.leavers) {
            let there = self.all.get(&leaver.to);
            let receipt = there.and_then(|there| there.findings.as_ref()?.receipts.get(pass));
            let is_in_doubt =
                there.is_some_and(|there| there.findings.is_none() || there.ordered.contains(pass));
            match receipt {
                Some((_, receipt)) if takes_orders => {
                    let releases = &mut decisions.entry(zone.clone()).or_default().releases;
                    releases.entry(*cell).or_default().push((*pass, receipt.tick));
                }
                None if !is_in_doubt && !desk.ordered.contains(pass) => {
                    parties.entry((&leaver.to, leaver.party)).or_default().push(entry)
                }
                _ => {}
            }
        }
        let since = |leaver: &Leaver| desk.since.get(&leaver.pass).copied().unwrap_or(now);
        for ((to, party), mut members) in parties {
            members.sort_by_key(|member| since(&member.1));
            let (there, size) = (self.all.get(to), party.map_or(1, |it| it.size.clamp(1, MAX_PARTY)).into());
            for party in members.chunks(size) {
                let bodies = party.iter().map(|(_, leaver)| Some((leaver.pass, leaver.body.clone()?)));
                let bodies = bodies.collect::<Option<Vec<_>>>().filter(|bodies| {
                    bodies.len() == size
                        && bodies.iter().map(|it| it.1.len()).sum::<usize>() <= MAX_MUSTER_BYTES
                });
                // One that a zone keeps refusing is not offered for ever.
                let is_overdue = there.is_none() || now - since(&party[0].1) > PATIENCE;
                if is_overdue && takes_orders {
                    let turned_back = &mut decisions.entry(zone.clone()).or_default().turned_back;
                    party
                        .iter()
                        .for_each(|(cell, leaver)| turned_back.entry(*cell).or_default().push(leaver.pass));
                } else if let (Some(bodies), Some(_), true) =
                    (bodies, there.and_then(Desk::at_rest), !is_overdue && open.contains(to))
                {
                    let players = party.iter().filter_map(|member| member.1.player).collect();
                    decisions.entry(to.clone()).or_default().arrivals.push(Arrival {
                        from: zone.clone(),
                        bodies,
                        players,
                    });
                }
            }
        }
    }
}
