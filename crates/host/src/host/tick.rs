//! One tick of a host: all that has come is logged and given to the cell, and what that makes is signed and sent.

use bytes::Bytes;
use cellmesh_cell::Call;
use cellmesh_cell::hosted::Made;
use cellmesh_wire::batch::Parcel;
use cellmesh_wire::feed::{Address, Feed, Notice, Post};
use cellmesh_wire::news::Item;
use cellmesh_wire::node::{Node, Peer};
use cellmesh_wire::schema::Delivery;
use cellmesh_wire::{Tick, encode};
use rustc_hash::FxHashMap;

use super::{Host, Probe};
use crate::beacons::{Ranges, destination};
use crate::log::{Entry, Input};
use crate::machine::{FRESH_S, Refusal};
use crate::placement;
use crate::statement::{Beacon, Says, Signed};
use crate::view::OTHERS;
use crate::words::{Note, Word};

/// How often placement is judged, and the cell is told who is up.
const PLACEMENT_S: f64 = 0.25;
/// How often a host says again that it has a player in a channel.
const ENLISTING_S: f64 = 4.0;
/// How long the next beacon may take to come.
const RENEWAL_DELAY_S: f64 = 0.5;
/// The longest that a host that leaves waits for its last shipments to be signed for.
const PARTING_S: f64 = 2.0;

impl Host {
    /// Gives the cell something, and if that takes it, logs it.
    pub(super) fn give(&mut self, tick: Tick, input: Input, log: &mut Vec<Input>) -> Result<(), Refusal> {
        let speaker =
            if let Input::Heard(signed) | Input::Estate(signed, _) = &input { signed.read() } else { None };
        let permit = speaker.map(|it| self.members.permit_of(it.host).ok_or(Refusal::Unfit)).transpose()?;
        self.machine.take(tick, &input)?;
        permit.into_iter().for_each(|permit| self.chain.vouch_for(permit));
        log.push(input);
        Ok(())
    }

    fn gather(&mut self, tick: Tick) -> Vec<Input> {
        let (mut log, mut inputs) = (Vec::new(), Vec::new());
        if self.is_time_for(PLACEMENT_S) || self.leaving_since.is_some() {
            if std::mem::replace(&mut self.told_members, self.members.version) != self.members.version {
                inputs.push(Input::Hosts(self.members.up().to_vec()));
            }
            let moves = placement::plan(
                tick,
                self.me,
                self.cell(),
                &self.audience,
                &self.members,
                self.leaving_since.is_some(),
            );
            inputs.extend(moves.into_iter().map(|(id, to)| Input::Move(id, to)));
        }
        for update in self.view.take_due(tick, &self.schema) {
            let Says::Update { is_sensed, items } = &update.says else { continue };
            let (cell, mut appeared) = (&self.machine.cell, Vec::new());
            self.view.apply(tick, (update.host, update.tick), items, cell, |id| appeared.push(id));
            // A crash can leave two hosts with one entity, and the cell settles which keeps it.
            let is_rival = Item::read_all(items)
                .any(|item| matches!(item, Ok(Item::Put(put)) if cell.entity(put.id).is_some()));
            inputs.extend((*is_sensed || is_rival).then(|| Input::Heard(update.signed.clone())));
            appeared.into_iter().for_each(|id| self.probe(Probe::Appeared(id)));
        }
        inputs.extend(
            std::iter::from_fn(|| self.errands.pop_front_if(|errands| errands.tick <= tick))
                .map(Input::Errands),
        );
        inputs.append(&mut self.inputs);
        for input in inputs {
            if self.give(tick, input.clone(), &mut log) == Err(Refusal::Early) {
                self.inputs.push(input);
            }
        }
        self.take_shipments(tick, &mut log);
        log
    }

    pub(super) fn run_tick(&mut self, tick: Tick) {
        self.ring.now = tick;
        let mut inputs = self.gather(tick);
        let Made { shipments, searches, feed } = self.machine.run(tick, &mut *self.logic, std::iter::empty());
        self.tamper();
        inputs.extend(
            self.machine
                .cell
                .take_tape()
                .into_iter()
                .filter(|call| matches!(call, Call::Job(..)))
                .map(Input::Call),
        );
        self.chain.body.entries.push(Entry { tick, inputs, became: self.cell().digest() });

        let parcels = shipments.values().flat_map(|shipment| &shipment.parcels);
        let passed = parcels
            .filter_map(|parcel| if let Parcel::Handover(it) = parcel { Some(it.entity.id) } else { None });
        self.audience.follow(tick, &self.machine.cell, passed);
        self.ship(&shipments);
        for search in searches {
            self.ring
                .send(Note::Search(self.pen.sign(tick, Says::Search(search.into())).signed), &mut self.links);
        }
        for beacon in self.beacons.renew(tick, &self.machine.cell) {
            self.light(beacon);
            self.hack_map(beacon);
        }
        let is_update_tick = tick.is_every(self.schema.rules.update_every.into());
        self.send_updates(is_update_tick);
        for (is_sensed, items) in self.audience.poll_broadcasts(tick, &self.machine.cell) {
            self.ring.send(
                Note::Broadcast(self.pen.sign(tick, Says::Update { is_sensed, items }).signed),
                &mut self.links,
            );
        }
        feed.into_iter().for_each(|feed| self.feed_gateway(feed));
        if is_update_tick {
            let feed = self.view.feed(tick, &self.machine.cell);
            self.gateway.handle_frame(self.now, Peer::Cell(OTHERS), &encode(&feed));
            self.expect_updates();
        }
        self.do_chores();
    }

    pub(super) fn light(&mut self, beacon: Beacon) {
        let (signed, ranges) =
            (self.pen.sign(self.machine.tick, Says::Beacon(beacon)).signed, Ranges(&self.schema));
        let (subscribes, reach) = (ranges.subscribes(&beacon), ranges.reach(&beacon));
        self.ring.send(Note::Publish(signed.clone()), &mut self.links);
        if beacon.has_player {
            // Those that it has found need no introduction, so no holder can part two hosts that have met.
            let mut known: Vec<_> = self
                .view
                .positions()
                .filter(|it| it.2.distance(beacon.centre) <= reach)
                .map(|it| it.0)
                .collect();
            known.sort_unstable();
            known.dedup();
            known.into_iter().for_each(|host| self.links.send(host, Word::Said(signed.clone())));
        }
        if subscribes {
            self.ring.send(Note::Subscribe(signed), &mut self.links);
            self.probe(Probe::Subscribed(beacon.centre, reach));
        }
    }

    /// Hosts that get the same entities share one signature.
    pub(super) fn send_updates(&mut self, all: bool) {
        let mut signed = FxHashMap::<(bool, Bytes), Signed>::default();
        let updates = self.audience.poll_updates(self.machine.tick, &self.machine.cell, all);
        for (place, (host, is_sensed, items)) in updates.into_iter().enumerate() {
            let Some(items) = self.distort(place, items) else { continue };
            let sign = |(_, items): &(bool, Bytes)| {
                self.pen.sign(self.claimed_tick(), Says::Update { is_sensed, items: items.clone() }).signed
            };
            let update = signed.entry((is_sensed, items)).or_insert_with_key(sign).clone();
            self.figures.updates =
                (self.figures.updates.0 + 1, self.figures.updates.1 + update.body.len() as u64);
            self.links.send(host, Word::Said(update));
        }
    }

    fn feed_gateway(&mut self, feed: Feed) {
        feed.posts.iter().for_each(|post| self.pass_on(post));
        self.gateway.handle_frame(self.now, Peer::Cell(self.me), &encode(&feed));
    }

    /// Brings a post to the players on other hosts.
    fn pass_on(&mut self, post: &Post) {
        let sign = || self.pen.sign(self.machine.tick, Says::Post(post.clone().into())).signed;
        match (post.to, &post.notice) {
            (Address::Player(session, _), &Notice::Membership(channel, false)) => {
                _ = self.channels.remove(&(channel, session))
            }
            (Address::Player(session, _), &Notice::Membership(channel, true)) => {
                self.channels.insert((channel, session));
                self.ring.send(Note::Enlist(channel), &mut self.links);
            }
            (Address::Channel(_), _) => self.ring.send(Note::Tell(sign()), &mut self.links),
            (Address::Zone, _) => self.ring.send(Note::Broadcast(sign()), &mut self.links),
            (Address::Near { at, .. }, Notice::Message(message)) => {
                let Some(Delivery::IndirectDiscrete(range)) =
                    self.schema.message(message.tag).map(|it| it.delivery)
                else {
                    return;
                };
                let hearers = self.audience.hearers(at, range);
                let signed = (!hearers.is_empty()).then(sign);
                hearers
                    .into_iter()
                    .zip(signed.iter().cycle())
                    .for_each(|(host, it)| self.links.send(host, Word::Said(it.clone())));
            }
            _ => {}
        }
    }

    /// A host that subscribes from within this one's sight has a player there, and owes updates.
    fn expect_updates(&mut self) {
        let (now, ranges, lateness) =
            (self.machine.tick, Ranges(&self.schema), self.ticks_in(RENEWAL_DELAY_S));
        let own: Vec<_> =
            self.machine.cell.entities().filter(|it| it.seat.is_some()).map(destination).collect();
        for (host, held) in self
            .audience
            .eyes()
            .filter(|each| now - each.1.tick <= ranges.renewal_ticks(each.1.beacon.kind) + lateness)
        {
            let view = self.schema.kind(held.beacon.kind).map_or(0.0, |kind| self.schema.view_range(kind));
            if own.iter().any(|eye| eye.distance(held.beacon.centre) + held.radius < view) {
                self.suspicion.expect_update(now, host, &self.schema.rules);
            }
        }
    }

    fn do_chores(&mut self) {
        let now = self.machine.tick;
        self.keep_company();
        self.keep_watch();
        self.hijack();
        if self.is_time_for(ENLISTING_S) {
            self.forget_recent(now - self.ticks_in(FRESH_S.0) - 1);
            let seats = self.machine.cell.entities().filter_map(|entity| Some(entity.seat.as_ref()?.session));
            let seats: Vec<_> = seats.collect();
            // A seat may be between two entities, in a message, so a channel is only dropped with the last player.
            self.channels.retain(|_| !seats.is_empty() || self.gateway.report().players > 0);
            let mut channels: Vec<_> = self.channels.iter().map(|each| each.0).collect();
            channels.dedup();
            channels.into_iter().for_each(|channel| self.ring.send(Note::Enlist(channel), &mut self.links));
        }
        if let Some(since) = self.leaving_since {
            let is_empty =
                self.members.up().len() == 1 || self.cell().entities().all(|it| !self.cell().is_free(it.id));
            if is_empty && self.shipping.is_settled(&self.members) && now > since + 1
                || now - since >= self.ticks_in(PARTING_S)
            {
                self.is_closed = true;
                self.finish_log();
                self.go_if_ready();
            }
        }
    }
}
