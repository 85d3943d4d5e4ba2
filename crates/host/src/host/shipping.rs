//! Messages and entities between hosts. The receiver signs for each shipment in the tick in which its cell takes it, and the
//! receipt goes to its witness. A shipment that has none is delivered again through that witness.
//!
//! Each names the one before, so a receipt stands for all earlier ones, and none can be left out alone.

use std::collections::{BTreeMap, VecDeque};

use cellmesh_cell::hosted::Shipment;
use cellmesh_wire::{CellId, Tick, encode};

use super::Host;
use crate::log::Input;
use crate::machine::{FRESH_S, Refusal};
use crate::members::Members;
use crate::statement::{Says, Signed, Sworn};
use crate::words::Word;

/// How long a receipt is waited for, before the witness is asked, and then before it is asked again.
const PATIENCE_S: (f64, f64) = (1.0, 4.0);
/// The most shipments of one host that wait for a tick.
const MAX_WAITING: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Shipping {
    /// By receiver, oldest first, each with when the witness is next given it.
    unsigned: BTreeMap<CellId, VecDeque<(Tick, Signed, Tick)>>,
    /// By sender, each with the host that has brought it.
    waiting: BTreeMap<CellId, VecDeque<(CellId, Sworn)>>,
    /// The last receipt given to each, which stands for all before.
    receipts: BTreeMap<CellId, Signed>,
}

impl Shipping {
    pub fn forget(&mut self, host: CellId) {
        self.unsigned.remove(&host);
        self.receipts.remove(&host);
    }

    /// Whether all has been signed for that can be.
    pub fn is_settled(&self, members: &Members) -> bool {
        self.unsigned.keys().all(|&host| !members.is_up(host))
    }
}

impl Host {
    pub(super) fn ship(&mut self, shipments: &BTreeMap<CellId, Shipment>) {
        let (now, claimed) = (self.machine.tick, self.claimed_tick());
        let [patience, again, memory] =
            [PATIENCE_S.0, PATIENCE_S.1, FRESH_S.1].map(|seconds| self.ticks_in(seconds));
        for (&to, shipment) in shipments {
            let Some(life) = self.members.get(to).map(|member| member.life) else { continue };
            let unsigned = self.shipping.unsigned.entry(to).or_default();
            let says = Says::Shipment {
                to: (to, life),
                after: unsigned.back().map(|last| last.0),
                goods: encode(shipment),
            };
            let signed = self.pen.sign(claimed, says).signed;
            unsigned.push_back((claimed, signed.clone(), now + patience));
            self.links.send_surely(to, Word::Said(signed));
        }
        self.shipping.unsigned.retain(|&to, unsigned| {
            while unsigned.pop_front_if(|oldest| now - oldest.0 > memory).is_some() {}
            let witness = self.members.witness_of(to).filter(|_| self.members.is_up(to));
            for (_, signed, due) in unsigned.iter_mut().filter(|each| each.2 <= now) {
                if let Some(witness) = witness {
                    *due = now + again;
                    self.links.send_surely(witness, Word::Redelivery(signed.clone()));
                }
            }
            !unsigned.is_empty()
        });
    }

    pub(super) fn redeliver(&mut self, sworn: Sworn) {
        if let Says::Shipment { to: (ward, life), .. } = sworn.says
            && self.members.get(ward).is_some_and(|member| member.life == life)
        {
            if self.machine.tick - sworn.tick < self.ticks_in(FRESH_S.1 / 2.0) {
                self.witness.expect_receipt(self.machine.tick, ward, (sworn.host, sworn.tick));
            }
            self.links.send_for_audit(ward, Word::Said(sworn.signed));
        }
    }

    pub(super) fn handle_shipment(&mut self, from: CellId, sworn: Sworn) {
        let waiting = self.shipping.waiting.entry(sworn.host).or_default();
        waiting.extend((waiting.len() < MAX_WAITING).then_some((from, sworn)));
    }

    /// Gives the cell the shipments that are due, and signs for them.
    pub(super) fn take_shipments(&mut self, tick: Tick, inputs: &mut Vec<Input>) {
        let mut all = std::mem::take(&mut self.shipping.waiting);
        for (&sender, waiting) in &mut all {
            while let Some((bringer, sworn)) = waiting.pop_front_if(|first| first.1.tick <= tick) {
                let taken = match self.ignores(bringer, &sworn) {
                    Some(false) => continue,
                    Some(true) => Ok(()),
                    None => self.give(tick, Input::Heard(sworn.signed.clone()), inputs),
                };
                if taken.is_ok() {
                    self.shipping
                        .receipts
                        .insert(sender, self.pen.sign(tick, Says::Receipt(sender, sworn.tick)).signed);
                    self.members
                        .witness_of(sender)
                        .into_iter()
                        .for_each(|it| self.links.send(it, Word::Tip(sworn.signed.clone())));
                }
                if let Some(receipt) = self
                    .shipping
                    .receipts
                    .get(&sender)
                    .filter(|_| matches!(taken, Ok(()) | Err(Refusal::Late)))
                {
                    self.links.send_for_audit(bringer, Word::Said(receipt.clone()));
                }
            }
        }
        all.retain(|_, waiting| !waiting.is_empty());
        self.shipping.waiting = all;
    }

    pub(super) fn handle_receipt(&mut self, from: CellId, receipt: &Sworn, (sender, tick): (CellId, Tick)) {
        self.witness.handle_receipt(receipt.host, (sender, tick));
        if sender != self.me {
            self.handle_tip(from, receipt.clone());
            return self.links.send_for_audit(sender, Word::Said(receipt.signed.clone()));
        }
        let Some(unsigned) = self.shipping.unsigned.get_mut(&receipt.host) else { return };
        if std::iter::from_fn(|| unsigned.pop_front_if(|oldest| oldest.0 <= tick)).count() > 0 {
            let witness = self.members.witness_of(receipt.host);
            witness
                .into_iter()
                .for_each(|witness| self.links.send_surely(witness, Word::Tip(receipt.signed.clone())));
        }
    }
}
