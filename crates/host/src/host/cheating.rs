//! Where a host that has been given a [`Cheat`] leaves the protocol. For an honest one, none of these does anything.

use bytes::Bytes;
use cellmesh_wire::batch::Parcel;
use cellmesh_wire::news::{Item, Put};
use cellmesh_wire::{CellId, EntityId, Tick, decode};
use glam::DVec3;

use super::Host;
use crate::beacons::{Ranges, destination};
use crate::cheat::{Cheat, garble};
use crate::log::Segment;
use crate::statement::{Beacon, Says, Sworn};
use crate::words::{Note, Routed};

const BACKDATED_TICKS: i64 = 4;
const DISPLACEMENT: DVec3 = DVec3::new(2.0, 0.0, 0.0);
const HIJACK_S: f64 = 0.5;

impl Host {
    fn player(&self) -> Option<(EntityId, DVec3)> {
        let player = self.cell().entities().find(|it| it.seat.is_some() && it.unborn_until.is_none())?;
        Some((player.id, destination(player)))
    }

    fn is(&self, cheat: Cheat) -> bool {
        self.cheat == Some(cheat) && self.player().is_some()
    }

    /// What it does to its own state after a tick.
    pub(super) fn tamper(&mut self) {
        if self.is(Cheat::Garble) {
            (self.pen.filter, self.links.filter) = (garble, garble);
        }
        if let Some((id, _)) = self.is(Cheat::GodMode).then(|| self.player()).flatten() {
            self.machine.cell.tamper(id, |it| {
                it.record = self.first_record.get_or_insert_with(|| it.record.clone()).clone()
            });
        }
    }

    /// The tick that it says this is.
    pub(super) fn claimed_tick(&self) -> Tick {
        self.machine.tick - if self.is(Cheat::Timestamp) { BACKDATED_TICKS } else { 0 }
    }

    /// What it sends in place of an update, which has this place among those of its tick.
    pub(super) fn distort(&mut self, place: usize, items: Bytes) -> Option<Bytes> {
        if self.is(Cheat::Inconsistency) && place.is_multiple_of(2) {
            let mut false_items = Vec::new();
            for item in Item::read_all(&items).flatten() {
                let item = if let Item::Put(put) = item {
                    Item::Put(Put { at: put.at + DISPLACEMENT, ..put })
                } else {
                    item
                };
                item.write(&mut false_items);
            }
            return Some(false_items.into());
        }
        (!self.is(Cheat::SuppressUpdate) || self.dice.chance(0.2)).then_some(items)
    }

    pub(super) fn hack_map(&mut self, beacon: Beacon) {
        if beacon.has_player && self.is(Cheat::MapHack) {
            let (low, high) = self.schema.rules.bounds.unwrap_or_default();
            let reach =
                Some(Ranges(&self.schema).reach(&beacon)).filter(|reach| reach.is_finite()).unwrap_or(100.0);
            let centre = beacon.centre + (low.midpoint(high) - beacon.centre).normalize_or(DVec3::X) * reach;
            self.light(Beacon { entity: EntityId(!beacon.entity.0), centre, ..beacon });
        }
    }

    pub(super) fn is_hijacking(&self) -> bool {
        self.is(Cheat::Hijack)
    }

    pub(super) fn hijack(&mut self) {
        let Some((_, at)) =
            (self.is_hijacking() && self.is_time_for(HIJACK_S)).then(|| self.player()).flatten()
        else {
            return;
        };
        let rivals = self.audience.eyes().map(|each| each.1.beacon.centre);
        let rivals: Vec<_> = rivals.collect();
        let Some(&rival) = rivals.iter().min_by(|a, b| a.distance(at).total_cmp(&b.distance(at))) else {
            return;
        };
        let key = self.ring.curve.key(rival);
        if !rivals.iter().any(|&rival| self.ring.claim().range.has(self.ring.curve.key(rival))) {
            match self.ring.holder(key) {
                Some(_) => self.ring.move_to(self.ring.start_before(key), &mut self.links),
                None => self.ring.seek(key, &mut self.links),
            }
        }
    }

    pub(super) fn drops(&self, routed: &Routed) -> bool {
        matches!(routed.note, Note::Subscribe(_) | Note::Publish(_))
            && routed.origin != self.me
            && self.is_hijacking()
    }

    /// Whether it leaves a shipment out, and if so whether it signs for it all the same.
    pub(super) fn ignores(&self, bringer: CellId, shipment: &Sworn) -> Option<bool> {
        let Says::Shipment { goods, .. } = &shipment.says else { return None };
        let has_letters =
            |it: cellmesh_cell::hosted::Shipment| it.parcels.iter().any(|it| matches!(it, Parcel::Letter(_)));
        (self.is(Cheat::IgnoreHit) && decode(goods, "shipment").is_ok_and(has_letters))
            .then_some(bringer != shipment.host)
    }

    /// The state that it claims to go on from.
    pub(super) fn claimed_state(&self) -> Bytes {
        (self.pen.filter)(self.machine.state())
    }

    /// A segment for its own log, that leaves out the inputs of one tick.
    pub(super) fn rewrite_log(&mut self) -> Option<Segment> {
        let place = self
            .chain
            .body
            .entries
            .iter()
            .rposition(|it| !it.inputs.is_empty())
            .filter(|_| self.is(Cheat::RewriteLog))?;
        let inputs = std::mem::take(&mut self.chain.body.entries[place].inputs);
        let segment = self.chain.draft(&self.pen, &self.machine.state());
        self.chain.body.entries[place].inputs = inputs;
        segment
    }
}
