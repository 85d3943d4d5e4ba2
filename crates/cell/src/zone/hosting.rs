//! A tick in a host's cell. The turns are those of any cell. What differs is that ghosts come as they come, and that the
//! host finds their subscribers and chooses the handovers.
//!
//! Whatever one tick leaves for the next must be in the [`Snapshot`], and must not show the order of turns.

use cellmesh_wire::batch::{Handover, Parcel, Whereabouts};
use cellmesh_wire::entity::{Entity, Move};
use cellmesh_wire::letter::{Letter, Nature};
use cellmesh_wire::member::Member;
use cellmesh_wire::news::Item;
use cellmesh_wire::roster::Roster;
use cellmesh_wire::{CellId, EntityId, GatewayId, Tick, encode, record};

use super::Zone;
use crate::directory::{RING, RingDirectory};
use crate::hosted::{Given, Made, Shipment, Snapshot};
use crate::population::Resident;

/// Each entity is registered at its home this often, as a home may have taken its owner for dead.
const REGISTER_S: f64 = 10.0;

/// What is added to the time for an answer, as hosts are further apart than a cluster's cells.
const LEEWAY_S: f64 = 0.25;

impl Zone {
    /// The ticks by which an answer from another cell may be late.
    pub fn leeway(&self) -> i64 {
        self.hosted.as_ref().map_or(0, |_| self.schema.rules.ticks_in(LEEWAY_S))
    }

    /// Makes a new zone a host's, as it stood.
    pub fn resume(&mut self, snapshot: Snapshot) {
        self.directory = Box::new(RingDirectory::new(self.me));
        self.follow_hosts(snapshot.hosts);
        self.hosted = Some(snapshot.hosted);
        if snapshot.horizon != Tick::LONG_AGO {
            self.horizon = snapshot.horizon;
        }
        for (entity, moving, next_turn) in snapshot.entities {
            let (id, mut resident) = (entity.id, Resident::new(entity));
            resident.moving = moving;
            self.leaving.extend(moving.map(|_| id));
            self.move_in(resident);
            self.population.rebook(id, next_turn);
        }
        self.post.restore(snapshot.addresses);
        (self.letters, self.boarders) = (snapshot.parked, snapshot.boarders);
        self.jobs = snapshot.jobs.into_iter().map(|request| (request.from, request)).collect();
        let keyed =
            |(judged, it): (_, cellmesh_wire::query::Search)| ((judged, it.from, it.stamp), Box::new(it));
        self.searches = snapshot.searches.into_iter().map(keyed).collect();
        self.outbox.take_all();
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut entities: Vec<_> =
            self.population.iter().map(|each| (each.entity.clone(), each.moving, each.next_turn())).collect();
        entities.sort_unstable_by_key(|each| each.0.id);
        Snapshot {
            tick: self.tick,
            horizon: self.horizon,
            hosts: self.cells.iter().copied().collect(),
            entities,
            hosted: self.hosted.clone().unwrap_or_default(),
            addresses: self.post.addresses(),
            parked: self.letters.clone(),
            jobs: self.jobs.values().cloned().collect(),
            searches: self.searches.iter().map(|(key, search)| (key.0, (**search).clone())).collect(),
            boarders: self.boarders.clone(),
        }
    }

    fn follow_hosts(&mut self, mut hosts: Vec<CellId>) {
        hosts.push(self.me);
        hosts.sort_unstable();
        hosts.dedup();
        self.follow_roster(&Roster {
            cells: hosts.iter().map(|&host| (host, String::new())).collect(),
            gateways: vec![(GatewayId(self.me.0), String::new())],
            homes: hosts,
            newest: (CellId(u32::MAX), GatewayId(u32::MAX)),
            ..Roster::default()
        });
    }

    /// Takes in all that the host has for this tick, and lines up the turns.
    pub fn receive_given(&mut self, given: Vec<Given>) {
        let carried =
            self.hosted.as_mut().map(|hosted| std::mem::take(&mut hosted.carried)).unwrap_or_default();
        let (mut letters, mut relays, mut errands) = (Vec::new(), Vec::new(), Vec::new());
        for each in std::iter::once(Given::Shipment(self.me, carried)).chain(given) {
            match each {
                Given::Hosts(hosts) => self.follow_hosts(hosts),
                Given::Ghosts(from, as_of, items) => {
                    Item::read_all(&items).flatten().for_each(|item| self.receive_item(from, as_of, item))
                }
                Given::Shipment(from, Shipment { parcels, whereabouts }) => {
                    let keep_until = self.tick + self.memory_ticks;
                    whereabouts.into_iter().for_each(|each| self.post.record(from, each, keep_until));
                    for parcel in parcels {
                        match parcel {
                            Parcel::Handover(handover) => self.take_from_host(handover.entity),
                            Parcel::Letter(letter) if from == self.me || self.may_come_from_afar(&letter) => {
                                letters.push(letter)
                            }
                            Parcel::Relay(search) if from == self.me => relays.push(search),
                            Parcel::Search(search) if from == self.me => self.receive_search(search),
                            _ => {}
                        }
                    }
                }
                Given::Search(search) => self.receive_search(search),
                Given::Errands(each) => errands.push(each),
                Given::Move(id, to) => self.hosted.iter_mut().for_each(|hosted| hosted.moves.push((id, to))),
                Given::Recall(host) => {
                    let parted = self.hosted.iter().flat_map(|hosted| &hosted.parted);
                    let theirs: Vec<_> =
                        parted.filter(|each| each.1 == host).map(|each| each.2.clone()).collect();
                    self.hosted.iter_mut().for_each(|hosted| hosted.parted.retain(|each| each.1 != host));
                    theirs.into_iter().for_each(|entity| self.take_from_host(entity));
                }
                Given::Estate(estate) => {
                    let Snapshot { entities, hosted, .. } = *estate;
                    for (entity, ..) in
                        entities.into_iter().filter(|each| !hosted.retinue.contains(&each.0.id))
                    {
                        self.take_from_host(Entity { epoch: entity.epoch.next(), ..entity });
                    }
                }
            }
        }
        letters.into_iter().for_each(|letter| self.receive_letter(letter));
        errands.into_iter().for_each(|errands| self.receive_errands(GatewayId(self.me.0), errands));
        relays.into_iter().for_each(|search| self.relay_search(search));
        self.set_scene();
        self.settle_scene();
        self.judge_searches();
        self.population.line_up(self.tick);
    }

    /// A host could otherwise have its letters wait here for ever. A timer is due when it is, and waits in its entity.
    fn may_come_from_afar(&self, letter: &Letter) -> bool {
        let horizon = self.tick + self.memory_ticks;
        !letter.nature.carries_player()
            && letter.stamp.tick <= horizon
            && (letter.due <= horizon || matches!(letter.nature, Nature::Timer))
    }

    /// No player comes from another host, and one of two copies that a crash has left is dropped.
    fn take_from_host(&mut self, mut entity: Entity) {
        if self.entity(entity.id).is_some_and(|own| self.yields(own, (entity.epoch, RING))) {
            self.yield_to_rival(entity.id);
        }
        let Some(kind) = self.schema.kind(entity.kind).filter(|_| self.population.get(entity.id).is_none())
        else {
            return;
        };
        record::complete(&mut entity.record, &kind.fields);
        entity.inbox.retain(|letter| !letter.nature.carries_player());
        self.hosted.iter_mut().for_each(|hosted| _ = hosted.remotes.remove(&entity.id));
        self.adopt(Handover { entity: Entity { seat: None, ..entity }, shown_in: None }, self.tick);
    }

    /// Notes an entity that is made for a player, or by one that is.
    pub fn note_descent(&mut self, id: EntityId, parent: Option<&Entity>) {
        if let Some(retinue) = self.hosted.as_mut().map(|hosted| &mut hosted.retinue)
            && parent.is_none_or(|parent| parent.seat.is_some() || retinue.contains(&parent.id))
        {
            retinue.insert(id);
        }
    }

    /// Whether an entity's group stays on this host, come what may.
    pub fn must_stay(&self, id: EntityId) -> bool {
        let Some(hosted) = &self.hosted else { return false };
        let stays =
            |it: &Entity| it.seat.is_some() || it.travels.is_pinned || hosted.retinue.contains(&it.id);
        self.members(self.root_of(id)).into_iter().filter_map(|id| self.entity(id)).any(stays)
    }

    /// Whether the host may choose another for it.
    pub fn is_free(&self, id: EntityId) -> bool {
        let is_root =
            self.population.get(id).is_some_and(|it| it.moving.is_none() && it.entity.carrier().is_none());
        is_root && !self.must_stay(id) && !self.is_under_way(id) && !self.is_held(&self.members(id))
    }

    pub fn close_hosted_tick(&mut self, member: &mut Member) -> Made {
        self.give_birth();
        if self.tick >= self.start {
            self.return_unopened();
            self.settle_groups();
        }
        for (id, to) in
            self.hosted.as_mut().map(|hosted| std::mem::take(&mut hosted.moves)).unwrap_or_default()
        {
            if to != self.me && self.cells.contains(&to) && self.is_free(id) {
                self.schedule_group(id, Move { to, tick: self.tick + 1 });
            }
        }
        self.publish();
        self.send_handovers();
        self.register_again();
        self.letters.sort_by_cached_key(encode);
        self.route_letters();
        self.close_visits(member);
        self.conclude(None);
        self.founding = None;
        // Nobody weighs, judges or backs up this cell's entities.
        (self.load, self.dozed, self.to_judge) = Default::default();
        self.forget_changes();
        self.take_made()
    }

    fn register_again(&mut self) {
        let period = self.schema.rules.ticks_in(REGISTER_S);
        let due = self.population.select(|entity| (self.tick + entity.id.0 as i64 % period).is_every(period));
        for id in due {
            let epoch = self.entity(id).map(|entity| entity.epoch).unwrap_or_default();
            self.tell_homes(id, Whereabouts::Owned(id, epoch));
        }
    }

    fn take_made(&mut self) -> Made {
        let (mut shipments, feed) = self.outbox.take_all();
        for shipment in shipments.values_mut() {
            shipment.whereabouts.sort_by_cached_key(encode);
            // Stable, so that the entities stay ahead of the messages that follow them.
            shipment.parcels.sort_by_cached_key(|parcel| match parcel {
                Parcel::Relay(_) | Parcel::Search(_) => Some(encode(parcel)),
                Parcel::Handover(_) | Parcel::Letter(_) => None,
            });
        }
        let search = |parcel| if let Parcel::Relay(search) = parcel { Some(*search) } else { None };
        let searches =
            shipments.remove(&RING).unwrap_or_default().parcels.into_iter().filter_map(search).collect();
        if let Some(hosted) = &mut self.hosted {
            hosted.carried = shipments.remove(&self.me).unwrap_or_default();
            hosted.retinue.retain(|&id| self.population.get(id).is_some());
        }
        Made {
            shipments,
            searches,
            feed: feed.map(|feed| cellmesh_wire::feed::Feed { tick: self.tick, ..feed }),
        }
    }
}
