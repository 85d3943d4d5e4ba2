//! The few hosts whose places on the ring one knows: its neighbours, its long links and its route cache.

use std::collections::VecDeque;

use cellmesh_wire::{CellId, Tick};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::curve::{KeyRange, RingKey};

/// How many are kept on each side. The ring holds until all on one side die together, and then mends by gossip.
const NEIGHBOURS: usize = 4;
const LONG_LINKS: usize = 8;
const CACHED: usize = 40;

/// A host's word on its range and its load.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub host: CellId,
    pub range: KeyRange,
    /// Notes and introductions a second.
    pub load: u32,
    pub as_of: Tick,
}

/// Why a claim is kept, besides that it may be a neighbour's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use {
    None,
    Cache,
    LongLink,
}

#[derive(Debug)]
pub(crate) struct Table {
    me: CellId,
    pub start: RingKey,
    /// Each with when it was last routed to.
    claims: FxHashMap<CellId, (Claim, Tick)>,
    long_links: VecDeque<CellId>,
    /// This host and then the others, going round, each with how far its range starts from this one's.
    order: Vec<(u32, CellId)>,
}

impl Table {
    pub fn new(me: CellId, start: RingKey) -> Self {
        Self { me, start, claims: FxHashMap::default(), long_links: VecDeque::new(), order: vec![(0, me)] }
    }

    fn offset(&self, start: RingKey) -> u32 {
        start.wrapping_sub(self.start)
    }

    fn sort(&mut self) {
        let others = self.claims.values().map(|(claim, _)| (self.offset(claim.range.first), claim.host));
        // One that starts where this host does is ignored until either moves.
        self.order = others.filter(|each| each.0 > 0).chain([(0, self.me)]).collect();
        self.order.sort_unstable();
    }

    pub fn move_to(&mut self, start: RingKey) {
        self.start = start;
        self.sort();
    }

    pub fn range(&self) -> KeyRange {
        KeyRange { first: self.start, span: self.order.get(1).map_or(u32::MAX, |next| next.0 - 1) }
    }

    pub fn get(&self, host: CellId) -> Option<&Claim> {
        self.claims.get(&host).map(|each| &each.0)
    }

    /// The nearest on each side, successors first.
    pub fn neighbours(&self, each_side: usize) -> impl Iterator<Item = CellId> {
        let others = &self.order[1..];
        let (after, rest) = others.split_at(each_side.min(others.len()));
        after.iter().chain(rest.iter().rev().take(each_side)).map(|each| each.1)
    }

    pub fn predecessor(&self) -> Option<&Claim> {
        self.get(self.order.last()?.1)
    }

    pub fn learn(&mut self, now: Tick, claim: Claim, purpose: Use) {
        let (claim, offset) =
            (Claim { as_of: claim.as_of.min(now), ..claim }, self.offset(claim.range.first));
        let place = self.order.partition_point(|each| each.0 < offset);
        let is_neighbour = place <= NEIGHBOURS || place + NEIGHBOURS > self.order.len();
        let has_moved = match self.claims.get_mut(&claim.host) {
            _ if claim.host == self.me => return,
            Some((known, _)) if known.as_of > claim.as_of => false,
            Some((known, _)) => std::mem::replace(known, claim).range.first != claim.range.first,
            None if is_neighbour || purpose != Use::None => {
                self.claims.insert(claim.host, (claim, now)).is_none()
            }
            None => return,
        };
        if purpose == Use::LongLink && !self.long_links.contains(&claim.host) {
            self.long_links.truncate(LONG_LINKS - 1);
            self.long_links.push_front(claim.host);
        }
        if has_moved {
            self.sort();
        }
        if self.claims.len() > 2 * NEIGHBOURS + LONG_LINKS + CACHED {
            let kept: Vec<_> = self.neighbours(NEIGHBOURS).chain(self.long_links.iter().copied()).collect();
            let spare = self.claims.iter().filter(|each| !kept.contains(each.0));
            spare
                .map(|(&host, each)| (each.1, host))
                .min()
                .into_iter()
                .for_each(|oldest| self.forget(oldest.1));
        }
    }

    /// A host has itself said where its range starts.
    pub fn correct(&mut self, now: Tick, host: CellId, start: RingKey) {
        if let Some(&known) = self.get(host).filter(|known| known.range.first != start) {
            self.learn(now, Claim { range: KeyRange::of(start), as_of: now, ..known }, Use::None);
        }
    }

    pub fn forget(&mut self, host: CellId) {
        self.claims.remove(&host);
        self.order.retain(|each| each.1 != host || host == self.me);
    }

    /// The host that has said that it holds a key, if that is known.
    pub fn holder(&self, key: RingKey) -> Option<CellId> {
        let host = self.order[self.order.partition_point(|each| each.0 <= self.offset(key)) - 1].1;
        self.get(host).is_none_or(|claim| claim.range.has(key)).then_some(host)
    }

    /// Cuts an arc where known ranges start. Each part goes to the last known host that starts no later, with where that
    /// does. `passes_over` leaves hosts out, for fewer parts; the successor must be among those that are left.
    pub fn split(
        &self,
        arc: KeyRange,
        mut passes_over: impl FnMut(usize) -> bool,
    ) -> Vec<(CellId, RingKey, KeyRange)> {
        let kept = self.order.iter().enumerate().filter(|&(place, _)| place < 2 || !passes_over(place));
        let order: Vec<_> = kept.map(|each| *each.1).collect();
        let (mut parts, mut first, mut left) = (Vec::new(), arc.first, u64::from(arc.span) + 1);
        while left > 0 {
            let next = order.partition_point(|each| each.0 <= self.offset(first));
            let end = order.get(next).map_or(1 << 32, |each| u64::from(each.0));
            let (length, (offset, host)) = (left.min(end - u64::from(self.offset(first))), order[next - 1]);
            parts.push((
                host,
                self.start.wrapping_add(offset),
                KeyRange { first, span: (length - 1) as u32 },
            ));
            (first, left) = (first.wrapping_add(length as u32), left - length);
        }
        parts
    }

    pub fn note_use(&mut self, now: Tick, host: CellId) {
        self.claims.get_mut(&host).into_iter().for_each(|each| each.1 = now);
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }
}
