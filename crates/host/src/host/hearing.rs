//! What a host does with each word of another. A share of what others sign is passed to their witnesses, so a host that
//! tells different peers different things cannot know which will be compared.

use crate::members::MAX_HOSTS;
use std::collections::hash_map::Entry;

use cellmesh_wire::feed::{Address, Notice};
use cellmesh_wire::hash::of_bytes;
use cellmesh_wire::{CellId, Tick};

use super::{Event, Host, Probe};
use crate::audit::{Evidence, Matter, Proof};
use crate::beacons::Ranges;
use crate::log::{Input, Record};
use crate::machine::FRESH_S;
use crate::ring::KeyRange;
use crate::statement::{Beacon, Says, Signed, Sworn};
use crate::words::{Note, Routed, Word};

/// The shares of updates, and of beacons, posts and far queries, that are passed on.
const TIPPED: (f64, f64) = (1.0 / 32.0, 1.0 / 12.0);
/// A statement may be this far ahead of the clock.
const EARLY_S: f64 = 1.0;
/// The most far queries that wait for a tick, and the most that are remembered with the posts.
const MAX_INPUTS: usize = 1024;
const MAX_RECENT: usize = 1 << 16;

impl Host {
    /// A statement, if a member has signed it in its present life and it is not from the future.
    pub(super) fn believe(&self, signed: Signed) -> Option<Sworn> {
        let latest = self.machine.tick + self.ticks_in(EARLY_S);
        self.pen.reader.check(signed, |it| {
            let member = self.members.get(it.host)?;
            (member.life == it.life && (it.life.first..=latest).contains(&it.tick))
                .then_some(member.permit.key)
        })
    }

    pub(super) fn handle_word(&mut self, from: CellId, word: Word) {
        match word {
            Word::Said(signed) => {
                self.believe(signed).into_iter().for_each(|sworn| self.handle_statement(from, sworn))
            }
            Word::Introduction(is_second, signed) => {
                if let Some(
                    sworn @ Sworn {
                        statement: crate::statement::Statement { says: Says::Beacon(beacon), .. },
                        ..
                    },
                ) = &self.believe(signed)
                {
                    self.handle_subscription(sworn, *beacon);
                    self.suspicion.note_introduction(
                        from,
                        (sworn.host, beacon.entity, sworn.tick),
                        is_second,
                    );
                }
            }
            Word::Routed(routed) => self.handle_routed(from, &routed),
            Word::Claims(occasion, claims) => {
                self.ring.handle_claims(from, occasion, &claims, &self.members, &mut self.links)
            }
            Word::Invitation(key, load) if self.members.is_up(from) && !self.is_hijacking() => {
                self.ring.handle_invitation(from, key, load, &mut self.links)
            }
            Word::Invitation(..) => {}
            Word::Gossip(sent, digest, claim) => self.handle_gossip(from, sent, digest, claim),
            Word::Echo(sent, theirs, claim) => self.handle_echo(from, sent, theirs, claim),
            Word::Summary(summary) => self.handle_summary(from, &summary),
            Word::Members(cards, downs) => {
                cards.into_iter().take(MAX_HOSTS).for_each(|card| _ = self.handle_card(card));
                downs
                    .into_iter()
                    .take(MAX_HOSTS)
                    .for_each(|(host, serial)| self.handle_down(from, host, serial));
            }
            Word::Segment(segment) => self.handle_segment(from, segment),
            // A ward could crowd out others' tips with true ones of its own.
            Word::Tip(signed) => self
                .believe(signed)
                .filter(|tip| tip.host != from)
                .into_iter()
                .for_each(|tip| self.handle_tip(from, tip)),
            Word::Redelivery(signed) => self.believe(signed).into_iter().for_each(|it| self.redeliver(it)),
            Word::Evidence(evidence) => self.accuse(from, *evidence),
        }
    }

    fn handle_routed(&mut self, from: CellId, routed: &Routed) {
        // A card is checked by the permit in it.
        let card =
            routed.note.signed().filter(|it| it.read().is_some_and(|it| matches!(it.says, Says::Card(_))));
        let sworn = match routed
            .note
            .signed()
            .filter(|_| card.is_none())
            .map(|signed| self.believe(signed.clone()))
        {
            Some(Some(sworn)) if self.is_sound(&sworn) => Some(sworn),
            Some(_) => return,
            None => None,
        };
        if !self.ring.pass_on(from, routed, &mut self.links) || self.drops(routed) {
            return;
        }
        match (&routed.note, card, sworn) {
            (Note::Broadcast(_), Some(card), _) => _ = self.handle_card(card.clone()),
            (Note::Broadcast(_), _, Some(sworn)) => self.handle_statement(from, sworn),
            (&Note::Down(host, serial), ..) => self.handle_down(from, host, serial),
            (Note::Seek(_, claim), ..) if !self.members.is_up(claim.host) => {}
            (Note::Enlist(_), ..) if !self.members.is_up(routed.origin) => {}
            (note, _, sworn) => {
                if let (Note::Subscribe(_), Some(sworn), Some(hops)) = (note, &sworn, routed.hops) {
                    self.probe(Probe::Reached(hops));
                    self.tip_at_random(sworn, TIPPED.1);
                }
                self.ring.hold(routed, sworn.as_ref(), &mut self.links);
            }
        }
    }

    /// Whether it can be computed with. A beacon that is too wide is evidence in itself.
    fn is_sound(&mut self, sworn: &Sworn) -> bool {
        match (&sworn.says, self.members.get(sworn.host)) {
            (Says::Beacon(beacon), Some(member)) if !Ranges(&self.schema).allows(beacon) => {
                let evidence = Evidence { permit: member.permit, proof: Proof::Beacon(sworn.signed.clone()) };
                if self.accusers.insert(sworn.host) {
                    self.witness.matters.push_back(Matter::Evidence(sworn.host, evidence));
                }
                false
            }
            (Says::Search(search), _) => search.query.is_sound(),
            _ => true,
        }
    }

    fn handle_statement(&mut self, from: CellId, sworn: Sworn) {
        let (now, is_fresh) = (self.machine.tick, self.machine.tick - sworn.tick < self.ticks_in(FRESH_S.0));
        match &sworn.says {
            _ if sworn.host == self.me => {}
            Says::Update { .. } if is_fresh => {
                self.tip_at_random(&sworn, TIPPED.0);
                self.note(&sworn);
                self.suspicion.note_update(now, sworn.host, sworn.tick, &self.schema.rules);
                self.view.queue(now + 1, sworn, &self.schema);
            }
            &Says::Beacon(beacon) => self.handle_subscription(&sworn, beacon),
            Says::Shipment { .. } => self.handle_shipment(from, sworn),
            &Says::Receipt(sender, tick) => self.handle_receipt(from, &sworn, (sender, tick)),
            Says::Search(_) if is_fresh && self.inputs.len() < MAX_INPUTS && self.is_new(&sworn) => {
                self.inputs.push(Input::Heard(sworn.signed))
            }
            Says::Post(post) if is_fresh && self.is_new(&sworn) => {
                let is_for_all =
                    matches!(post.to, Address::Channel(_) | Address::Zone | Address::Near { .. });
                if is_for_all && matches!(post.notice, Notice::Message(_)) {
                    self.view.tell((**post).clone());
                }
            }
            _ => {}
        }
    }

    fn is_new(&mut self, sworn: &Sworn) -> bool {
        let is_new = self.recent.len() < MAX_RECENT
            && self.recent.insert(of_bytes(0, &sworn.signed.body), sworn.tick).is_none();
        if is_new {
            self.tip_at_random(sworn, TIPPED.1);
        }
        is_new
    }

    fn handle_subscription(&mut self, sworn: &Sworn, beacon: Beacon) {
        if sworn.host == self.me || !self.is_sound(sworn) {
            return;
        }
        let (ranges, now) = (Ranges(&self.schema), self.machine.tick);
        let (reach, is_fresh) = (ranges.reach(&beacon), now - sworn.tick < self.ticks_in(EARLY_S));
        if !self.audience.subscribe(sworn.host, ranges.held(sworn, beacon)) {
            return;
        }
        let met = self.beacons.0.values().filter(|lit| lit.beacon.centre.distance(beacon.centre) < reach);
        // Its holders have long had an older publication, and must have matched the two.
        if let Some(lit) =
            met.filter(|lit| is_fresh && lit.made < sworn.tick).min_by_key(|lit| !lit.beacon.has_player)
        {
            let key = KeyRange::of(self.ring.curve.key(lit.beacon.centre));
            let holders =
                [key, key.opposite()].map(|key| self.ring.holder(key.first).filter(|&host| host != self.me));
            self.suspicion.expect_introductions(now, (sworn.host, beacon.entity, sworn.tick), holders);
        }
        self.tip_at_random(sworn, TIPPED.1);
    }

    /// A host at the edge of sight is sent so few updates that none may be passed on. With one of every few seconds in its
    /// own log, an audit sees what it was told.
    fn note(&mut self, update: &Sworn) {
        if let Entry::Vacant(place) = self.noted.entry(update.host) {
            place.insert(self.machine.tick);
            self.events.push_back(Event::Record(Record::Statement(update.signed.clone())));
        }
    }

    fn tip_at_random(&mut self, sworn: &Sworn, share: f64) {
        if sworn.host != self.me && self.dice.chance(share) {
            self.members
                .witness_of(sworn.host)
                .into_iter()
                .for_each(|it| self.links.send(it, Word::Tip(sworn.signed.clone())));
        }
    }

    pub(super) fn forget_recent(&mut self, before: Tick) {
        self.recent.retain(|_, tick| *tick >= before);
        self.noted.retain(|_, tick| *tick >= before);
    }
}
