//! What a host keeps of those whose logs it checks. A segment waits a little for what its writer has told others.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use cellmesh_wire::schema::Rules;
use cellmesh_wire::{CellId, Tick};

use super::court::{Matter, conflict, covers, seal_of};
use super::evidence::{Evidence, Proof};
use crate::keys::{Permit, hash};
use crate::log::{Input, Segment};
use crate::members::Members;
use crate::statement::{Grounds, Signed, Sworn};

/// How long after its last tick a segment is heard.
const WAIT_S: f64 = 1.5;
/// A ward that is up is suspected if it sends no segment for this long, or signs for no shipment that its witness brings.
const PATIENCE_S: f64 = 10.0;
/// A ward that is down has this long to say that it is not, before its entities are taken over.
const MOURNING_S: f64 = 1.5;
/// Whoever was sent a segment within this time before that has probably had the last.
const HEIR_S: f64 = 7.0;
const MAX_SEGMENTS: usize = 8;
const MAX_TIPS: usize = 1 << 14;
/// The most that are taken from one host between two reviews.
const TIPS_A_REVIEW: usize = 48;

#[derive(Debug, Default)]
struct Ward {
    waiting: VecDeque<(Permit, Sworn, Segment)>,
    /// Its cases that a court has.
    heard: usize,
    tips: Vec<Sworn>,
    last_seal: Option<Sworn>,
    /// Since when it has owed a segment, and a receipt for which shipment.
    owes_segment: Option<Tick>,
    owes_receipt: Option<(Tick, (CellId, Tick))>,
    estate: Option<(Signed, Bytes)>,
    down_since: Option<Tick>,
    has_restarted: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Witness {
    wards: BTreeMap<CellId, Ward>,
    tipped: BTreeMap<CellId, usize>,
    pub matters: VecDeque<Matter>,
    pub suspicions: Vec<(CellId, Grounds)>,
}

impl Witness {
    /// Returns whether it is kept.
    pub fn handle_segment(&mut self, me: CellId, permit: Permit, sealed: Sworn, segment: Segment) -> bool {
        let ward = self.wards.entry(permit.host).or_default();
        // The state of a new life must not take the place of the old one's before that is inherited.
        if ward.has_restarted && ward.last_seal.as_ref().is_some_and(|last| last.life != sealed.life) {
            return false;
        }
        let Some(number) = seal_of(&sealed)
            .filter(|seal| seal.body == hash(&segment.body))
            .map(|seal| seal.number)
            .filter(|_| ward.waiting.len() + ward.heard < MAX_SEGMENTS)
        else {
            return false;
        };
        if let Some(last) = ward.last_seal.replace(sealed.clone()).filter(|last| last.life == sealed.life) {
            if conflict(&last, &sealed).is_some() {
                let proof = Proof::Seals(last.signed, sealed.signed.clone());
                self.matters.push_back(Matter::Evidence(me, Evidence { permit, proof }));
            } else if ward.owes_segment == Some(last.tick)
                && seal_of(&last).is_some_and(|last| last.number.checked_add(1) != Some(number))
            {
                self.suspicions.push((permit.host, Grounds::WithheldLog));
            }
        }
        ward.owes_segment = ward.owes_segment.map(|since| since.max(sealed.tick));
        ward.waiting.push_back((permit, sealed, segment));
        true
    }

    /// Returns whether it is kept.
    pub fn handle_tip(&mut self, from: CellId, tip: &Sworn) -> bool {
        let (tips, count) =
            (&mut self.wards.entry(tip.host).or_default().tips, self.tipped.entry(from).or_default());
        let is_known = || tips.iter().rev().take(TIPS_A_REVIEW).any(|known| known.signed == tip.signed);
        let is_kept = *count < TIPS_A_REVIEW && tips.len() < MAX_TIPS && !is_known();
        *count += 1;
        tips.extend(is_kept.then(|| tip.clone()));
        is_kept
    }

    pub fn expect_receipt(&mut self, now: Tick, ward: CellId, shipment: (CellId, Tick)) {
        self.wards.entry(ward).or_default().owes_receipt.get_or_insert((now, shipment));
    }

    pub fn handle_receipt(&mut self, ward: CellId, (from, tick): (CellId, Tick)) {
        let owed = self.wards.get_mut(&ward).map(|ward| &mut ward.owes_receipt);
        owed.into_iter()
            .for_each(|owed| _ = owed.take_if(|(_, shipment)| shipment.0 == from && shipment.1 <= tick));
    }

    /// A ward has come back with nothing, before it was missed.
    pub fn note_restart(&mut self, host: CellId) {
        self.wards.entry(host).and_modify(|ward| {
            (ward.has_restarted, ward.owes_segment, ward.owes_receipt) = (true, None, None)
        });
    }

    pub fn handle_ruling(&mut self, host: CellId, estate: Option<(Signed, Bytes)>) {
        if let Some(ward) = self.wards.get_mut(&host) {
            ward.heard = ward.heard.saturating_sub(1);
            ward.estate = estate.or(ward.estate.take());
        }
    }

    /// Has the ripe segments heard, and returns what this host inherits.
    pub fn review(&mut self, now: Tick, me: CellId, rules: &Rules, members: &mut Members) -> Vec<Input> {
        for host in members.up().to_vec() {
            if members.witness_of(host) == Some(me) {
                self.wards.entry(host).or_default().owes_segment.get_or_insert(now);
            }
        }
        self.tipped.clear();
        let mut estates = Vec::new();
        self.wards.retain(|&host, ward| {
            let (is_up, is_ours) = (members.is_up(host), members.witness_of(host) == Some(me));
            let is_ripe = |each: &mut (Permit, Sworn, Segment)| {
                !is_up || ward.has_restarted || now - each.1.tick >= rules.ticks_in(WAIT_S)
            };
            while let Some((permit, sealed, segment)) = ward.waiting.pop_front_if(is_ripe) {
                let said = ward.tips.extract_if(.., |tip| covers(&sealed, tip)).collect();
                self.matters.push_back(Matter::Ward(permit, segment, said));
                ward.heard += 1;
            }
            let is_overdue = |since: Tick| now - since > rules.ticks_in(PATIENCE_S);
            ward.tips.retain(|tip| !is_overdue(tip.tick));
            if !is_up || !is_ours {
                (ward.owes_segment, ward.owes_receipt) = (None, None);
            }
            let segment = ward.owes_segment.take_if(|since| is_overdue(*since)).map(|_| Grounds::WithheldLog);
            let receipt =
                ward.owes_receipt.take_if(|owed| is_overdue(owed.0)).map(|_| Grounds::UnsignedMessages);
            self.suspicions.extend(segment.into_iter().chain(receipt).map(|grounds| (host, grounds)));

            ward.down_since = (!is_up).then(|| ward.down_since.unwrap_or(now));
            let is_gone = ward.has_restarted
                || ward.down_since.is_some_and(|since| now - since >= rules.ticks_in(MOURNING_S));
            if ward.heard == 0 && is_gone {
                // A newcomer may be the witness by now, and has nothing.
                let is_heir = is_ours
                    || ward.last_seal.as_ref().is_some_and(|seal| now - seal.tick < rules.ticks_in(HEIR_S));
                estates.extend(
                    ward.estate.take().filter(|_| is_heir).map(|(seal, state)| Input::Estate(seal, state)),
                );
                return false;
            }
            let is_recent = ward.last_seal.as_ref().is_some_and(|seal| !is_overdue(seal.tick));
            is_ours || is_recent || ward.heard > 0 || !ward.waiting.is_empty() || !ward.tips.is_empty()
        });
        estates
    }
}
