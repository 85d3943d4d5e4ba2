//! A cell's link belongs to one zone's master. A gateway is in every zone, so all share its link, and what is for any but
//! the first goes in an envelope.

use cellmesh_wire::Time;
use cellmesh_wire::control::{FromMaster, Role, ToMaster};
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::roster::Backing;
use cellmesh_wire::zones::{Charter, MAX_ZONES, Standing, ZoneId};

use super::State;
use crate::admission::MAX_NODES;
use crate::master::{Master, Refusal};

fn charter_in(message: &ToMaster) -> Option<&Charter> {
    match message {
        ToMaster::Hello(Role::Cell(.., charter), _) => Some(charter),
        ToMaster::Rejoin(rejoin) => match &rejoin.role {
            Role::Cell(.., charter) => Some(charter),
            Role::Gateway(_) => None,
        },
        _ => None,
    }
}

impl Master {
    /// Does something with the master of a zone, which may be this one.
    pub fn in_zone<T>(
        &mut self,
        now: Time,
        zone: &ZoneId,
        act: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, Refusal> {
        if *zone == self.zones.own {
            return Ok(act(self));
        }
        let Some(other) = self.zones.others.get_mut(zone) else { return Err(self.no_such_zone(zone)) };
        let master = &mut *other.master;
        master.authority.follow(&self.authority);
        // No two cells of a world have one number, whatever their zones.
        master.newest.0 = master.newest.0.max(self.newest.0);
        let outcome = act(master);
        other.is_stirred = true;
        let (newest, term) = (master.newest.0, master.authority.latest_term);
        let upward = std::mem::take(&mut master.zones.upward);
        self.hear_of_term(term);
        if newest > self.newest.0 {
            self.newest.0 = newest;
            self.send_roster();
        }
        self.follow_life(now, zone);
        self.pass_on_actions(now, zone);
        upward.into_iter().for_each(|(from, message)| self.hear_from_zone(now, zone, from, message));
        Ok(outcome)
    }

    fn pass_on_actions(&mut self, now: Time, zone: &ZoneId) {
        while let Some(action) = self.zones.others.get_mut(zone).and_then(|it| it.master.poll_action()) {
            match action {
                Action::Send(link, frame) if !self.zones.links.contains_key(&link) => {
                    self.send(link, &FromMaster::InZone(zone.clone(), frame))
                }
                Action::Close(link) if !self.zones.links.contains_key(&link) => {
                    self.dismiss_gateway(now, link)
                }
                action => self.pass_on_to_cell(action),
            }
        }
    }

    pub(super) fn pass_on_to_cell(&mut self, action: Action) {
        match &action {
            Action::Send(link, _) if self.zones.links.contains_key(link) => {}
            Action::Close(link) if self.zones.links.remove(link).is_some() => {}
            _ => return,
        }
        self.actions.push_back(action);
    }

    /// A gateway is in all zones or none. It comes back under a new number.
    pub(super) fn dismiss_gateway(&mut self, now: Time, link: Peer) {
        if self.callers.contains_key(&link) {
            self.send(link, &FromMaster::Dismissed("one of the zones has gone on without it".into()));
            self.actions.push_back(Action::Close(link));
            self.lose_link(now, link);
        }
    }

    /// The zone whose master has a link, if that is not this one.
    pub(crate) fn zone_on(&self, link: Peer) -> Option<ZoneId> {
        self.zones.links.get(&link).cloned()
    }

    pub(crate) fn lose_link_in_zones(&mut self, now: Time, link: Peer) {
        self.zones.waiting.remove(&link);
        match self.zone_on(link) {
            Some(zone) => _ = self.in_zone(now, &zone, |master| master.handle_link_lost(now, link)),
            None => self.in_other_zones(now, |master| master.handle_link_lost(now, link)),
        }
        self.zones.links.remove(&link);
    }

    /// Takes a message that is not for this zone alone, and gives back any other.
    pub(crate) fn divert(
        &mut self,
        now: Time,
        link: Peer,
        message: ToMaster,
    ) -> Result<Option<ToMaster>, String> {
        let (name, is_first) = (self.callers.get(&link).copied(), self.zones.own.is_first());
        if let Some(charter) = charter_in(&message).filter(|_| is_first && name.is_none()) {
            if charter.rules.len() > MAX_ZONES {
                return Err(format!("its game has more than {MAX_ZONES} zones"));
            } else if charter.zone.is_first() {
                return Ok(Some(message));
            } else if self.zones.waiting.len() >= MAX_NODES {
                return Err(format!("{MAX_NODES} cells are already waiting for their zones"));
            }
            self.zones.waiting.insert(link, (now, message));
            return Ok(None);
        }
        match (name, message) {
            (None, ToMaster::Holds(holds)) if self.zones.waiting.contains_key(&link) => {
                self.note_holds(link, holds)
            }
            (Some(Peer::Gateway(_)), ToMaster::InZone(zone, frame)) if is_first && !zone.is_first() => {
                _ = self.in_zone(now, &zone, |master| master.handle_frame(now, link, &frame))
            }
            (Some(from @ Peer::Gateway(_)), message @ ToMaster::Login(_))
            | (
                Some(from @ Peer::Cell(_)),
                message @ (ToMaster::Roll(..)
                | ToMaster::Travellers
                | ToMaster::Muster(..)
                | ToMaster::CannotRestore(_)),
            ) => match is_first {
                true => self.hear_from_zone(now, &ZoneId::default(), from, message),
                false => self.zones.upward.push((from, message)),
            },
            (_, message) => return Ok(Some(message)),
        }
        Ok(None)
    }

    fn note_holds(&mut self, link: Peer, holds: Vec<Backing>) {
        if let Some((_, ToMaster::Rejoin(rejoin))) = self.zones.waiting.get_mut(&link) {
            rejoin.holds = holds;
        }
    }

    fn hear_from_zone(&mut self, now: Time, zone: &ZoneId, from: Peer, message: ToMaster) {
        match (from, message) {
            (_, ToMaster::Login(login)) => self.handle_login(zone.clone(), login),
            (Peer::Cell(id), ToMaster::Roll(number, answer)) => self.handle_roll((zone, id), number, answer),
            (Peer::Cell(id), ToMaster::Muster(number, answer)) => {
                self.handle_muster(now, (zone, id), number, answer)
            }
            (_, ToMaster::Travellers) => self.zones.desks.want(zone),
            (_, ToMaster::CannotRestore(reason)) if zone.is_first() => self.reject_checkpoint(now, &reason),
            (_, ToMaster::CannotRestore(reason)) => {
                self.reject_checkpoint(now, &format!("in zone {zone}, {reason}"))
            }
            _ => {}
        }
    }

    /// Takes note of the zones that a cell of the first declares. A later build has the last word.
    pub(crate) fn learn_rules(&mut self, charter: &Charter) {
        if !self.zones.own.is_first() {
            return;
        }
        let rules = &mut self.zones.rules;
        rules.retain(|rule| charter.rules.iter().all(|new| new.name != rule.name));
        rules.extend(charter.rules.iter().cloned());
        rules.drain(..rules.len().saturating_sub(MAX_ZONES));
    }

    pub(super) fn route_waiting_cells(&mut self, now: Time) {
        for (link, (came, mut message)) in std::mem::take(&mut self.zones.waiting) {
            let Some(Charter { zone, standing, .. }) = charter_in(&message).cloned() else { continue };
            let state = self.zones.others.get(&zone).map(|other| other.state);
            let rule = self.zones.rule(&zone);
            let is_always_there = rule.is_some_and(|rule| rule.instancing.is_none());
            let last_words = match (&mut message, state) {
                (ToMaster::Rejoin(rejoin), Some(State::Sought(Some(origin)) | State::Running(origin, _)))
                    if rejoin.roster.world.as_ref().is_some_and(|world| world.origin == origin) =>
                {
                    rejoin.time = rejoin.time + (now - came);
                    None
                }
                (ToMaster::Rejoin(_), _) => Some(FromMaster::Dismissed("its zone has ended".into())),
                (_, Some(State::Wanted | State::Restoring | State::Running(..))) => None,
                (_, None) if standing == Standing::Recruit => {
                    Some(FromMaster::Dismissed("its zone has ended".into()))
                }
                (_, None) if !is_always_there => Some(FromMaster::Refused(format!(
                    "the first zone's game has no zone {zone} that always runs"
                ))),
                _ => {
                    self.zones.waiting.insert(link, (came, message));
                    continue;
                }
            };
            match last_words {
                Some(words) => self.hang_up(Some(link), &words),
                None => {
                    self.zones.links.insert(link, zone.clone());
                    _ = self.in_zone(now, &zone, |master| master.hear(now, link, Ok(message)));
                }
            }
        }
    }
}
