//! What a cell has for each peer at the end of the tick.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_wire::batch::{Batch, FromCell, Parcel};
use cellmesh_wire::feed::{Address, Feed};
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::{CellId, GatewayId, Tick, encode};

use crate::hosted::Shipment;
use crate::ledger::Ledger;

#[derive(Debug)]
pub(crate) struct Outbox {
    batches: BTreeMap<CellId, Batch>,
    feeds: BTreeMap<GatewayId, Feed>,
    /// The cells that wait for this tick's batch.
    promised: Vec<CellId>,
    pub ledger: Ledger,
}

impl Outbox {
    pub fn new(me: CellId) -> Self {
        Self {
            batches: BTreeMap::new(),
            feeds: BTreeMap::new(),
            promised: Vec::new(),
            ledger: Ledger::new(me),
        }
    }

    /// Parcels are not put in this, but in the ledger.
    pub fn batch(&mut self, to: CellId) -> &mut Batch {
        self.batches.entry(to).or_default()
    }

    pub fn feed(&mut self, to: GatewayId) -> &mut Feed {
        self.feeds.entry(to).or_default()
    }

    /// The parcels that have left and may not have arrived, with where they went.
    pub fn in_flight(&self) -> impl Iterator<Item = (CellId, &Parcel)> {
        self.ledger.in_flight()
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.promised.is_empty() && self.in_flight().next().is_none()
    }

    /// This tick's posts that must not be lost, for the backup.
    pub fn encode_posts(&self) -> Bytes {
        let posts =
            self.feeds.iter().flat_map(|(gateway, feed)| feed.posts.iter().map(move |post| (gateway, post)));
        let posts: Vec<_> = posts.filter(|(_, post)| !matches!(post.to, Address::Near { .. })).collect();
        if posts.is_empty() { Bytes::new() } else { encode(&posts) }
    }

    /// Takes what a host passes on: the shipment for each cell, and the feed of its one gateway.
    pub fn take_all(&mut self) -> (BTreeMap<CellId, Shipment>, Option<Feed>) {
        let batches =
            std::mem::take(&mut self.batches).into_iter().filter(|each| !each.1.whereabouts.is_empty());
        let mut shipments: BTreeMap<_, _> = batches
            .map(|(to, it)| (to, Shipment { parcels: Vec::new(), whereabouts: it.whereabouts }))
            .collect();
        self.ledger.take_all().for_each(|(to, parcel)| shipments.entry(to).or_default().parcels.push(parcel));
        (shipments, std::mem::take(&mut self.feeds).into_values().next())
    }

    /// Sends everything. The cell's batch to itself is returned, to be taken with the others in the next tick.
    pub fn send(&mut self, me: CellId, tick: Tick, member: &mut Member) -> Option<Batch> {
        for cell in self.promised.drain(..) {
            self.batches.entry(cell).or_default();
        }
        self.ledger.dispatch(tick, |to, legacy, numbers, parcels| {
            let batch = self.batches.entry(to).or_default();
            match legacy {
                Some(way) => batch.legacies.push((way, numbers, parcels)),
                None => (batch.numbers, batch.parcels) = (numbers, parcels),
            }
        });
        let own = self.batches.remove(&me).map(|batch| Batch { tick, more: false, ..batch });
        for (cell, batch) in std::mem::take(&mut self.batches) {
            self.promised.extend((batch.more || batch.more_to_hold).then_some(cell));
            member.send(Peer::Cell(cell), &FromCell::Batch(Batch { tick, ..batch }));
        }
        for (gateway, feed) in std::mem::take(&mut self.feeds) {
            member.send(Peer::Gateway(gateway), &Feed { tick, ..feed });
        }
        own
    }
}
