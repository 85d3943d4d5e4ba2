//! How a zone besides the first comes to run, and ceases to.

use std::collections::BTreeSet;
use std::time::Duration;

use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::control::FromMaster;
use cellmesh_wire::node::Node;
use cellmesh_wire::roster::Roster;
use cellmesh_wire::zones::{MAX_ZONES, ZoneId};
use cellmesh_wire::{Time, hash};

use super::customs::PATIENCE;
use super::{Other, State, Zones};
use crate::master::{Master, Options};
use crate::saving::Loading;
use crate::scaling::Scaling;
use crate::world::Running;

/// How long a master that has just started waits for the first node of a zone that the last one had.
const SEEKING: Duration = Duration::from_secs(15);

impl Master {
    fn add_zone(&mut self, now: Time, zone: ZoneId, state: State, checkpoint: Option<Checkpoint>) {
        // An instance is another each time that it is founded.
        let founded = |world: &Running| zone.instance().map_or(0, |_| world.conductor.tick_at(now).0 as u64);
        let seed = self.world.as_ref().map_or(0, |it| hash::of_words(&[it.info.present_seed(), founded(it)]));
        let range = self.zones.rule(&zone).and_then(|rule| rule.cells).filter(|(least, most)| least < most);
        let usual = self.options.scaling.unwrap_or(Scaling::between(1, 1));
        let mut master = Box::new(Self::new(Options {
            seed: hash::of_bytes(seed, zone.to_string().as_bytes()),
            cells_to_start: 1,
            schema: None,
            saved: None,
            may_be_restart: matches!(state, State::Sought(_)),
            scaling: range.map(|(least, most)| Scaling { least: least.into(), most: most.into(), ..usual }),
            ..self.options.clone()
        }));
        (master.zones.own, master.saving.loading) = (zone.clone(), Loading::Done(checkpoint.map(Box::new)));
        self.zones.desks.open(&zone, !matches!(state, State::Sought(_)));
        let (is_pristine, greeted) = (state == State::Wanted, BTreeSet::new());
        let other = Other {
            master,
            state,
            is_pristine,
            used_at: now,
            promised: None,
            replaced: None,
            greeted,
            is_stirred: true,
        };
        self.zones.others.insert(zone, other);
    }

    /// Has a zone founded unless it is there. Returns whether it is, or will be.
    pub(super) fn want_zone(&mut self, now: Time, zone: &ZoneId) -> bool {
        let is_there = zone.is_first() || self.zones.others.contains_key(zone);
        let may_come = self.zones.rule(zone).is_some() && self.zones.others.len() < MAX_ZONES;
        if !is_there && may_come {
            self.add_zone(now, zone.clone(), State::Wanted, None);
            self.staff(now, zone);
        }
        is_there || may_come
    }

    /// The world is being founded from a checkpoint that has these.
    pub(crate) fn restore_zones(&mut self, now: Time, saved: Vec<(ZoneId, Checkpoint)>, incarnation: u32) {
        for (zone, checkpoint) in saved.into_iter().filter(|saved| !saved.0.is_first()) {
            self.add_zone(now, zone, State::Restoring, Some(Checkpoint { incarnation, ..checkpoint }));
        }
    }

    /// The world has been found running, with this roster.
    pub(crate) fn seek_zones(&mut self, now: Time, roster: &Roster) {
        let listed = roster.zones.iter().filter(|listed| !listed.0.is_first() && self.zones.own.is_first());
        for (zone, origin) in listed.take(MAX_ZONES).cloned().collect::<Vec<_>>() {
            self.add_zone(now, zone, State::Sought(origin), None);
        }
    }

    /// Notices that a zone has been founded or found, or has ended.
    pub(super) fn follow_life(&mut self, now: Time, zone: &ZoneId) {
        let Some(other) = self.zones.others.get_mut(zone) else { return };
        match (other.state, other.master.origin()) {
            (State::Running(listed, _), origin) if origin != Some(listed) => {
                self.lose_zone(now, zone, "has ended")
            }
            (State::Sought(_), None) if other.master.has_had_a_world => {
                self.lose_zone(now, zone, "has ended")
            }
            (State::Wanted | State::Restoring | State::Sought(_), Some(origin)) => {
                tracing::info!(%zone, "zone {zone} runs");
                (other.state, other.used_at) = (State::Running(origin, self.roster_version + 1), now);
                self.send_roster();
            }
            _ => {}
        }
    }

    /// What has come from it may be anywhere by now, so only the whole world can go back.
    fn lose_zone(&mut self, now: Time, zone: &ZoneId, how: &str) {
        let has_nothing = self.zones.others.get(zone).is_some_and(|other| other.is_pristine);
        if self.options.keeps_checkpoints && !(has_nothing && zone.instance().is_some()) {
            return self.end_world(now, &format!("zone {zone} {how}"));
        }
        tracing::warn!(%zone, "zone {zone} {how}, and what it had is lost");
        self.remove_zone(zone, "its zone has ended");
        self.abandon_checkpoint();
        self.give_up_joint();
        self.send_roster();
    }

    /// The gateways learn it from the next roster.
    fn remove_zone(&mut self, zone: &ZoneId, cause: &str) {
        let Some(Other { mut master, .. }) = self.zones.others.remove(zone) else { return };
        master.clear_world(&FromMaster::Dismissed(cause.into()));
        std::iter::from_fn(|| master.poll_action()).for_each(|action| self.pass_on_to_cell(action));
        // Those that it had yet to admit.
        for (link, _) in self.zones.links.extract_if(.., |_, each| each == zone).collect::<Vec<_>>() {
            self.hang_up(Some(link), &FromMaster::Dismissed(cause.into()));
        }
        self.zones.desks.close(zone);
    }

    /// The first zone's world is over.
    pub(crate) fn end_zones(&mut self) {
        self.give_up_joint();
        self.zones.names().iter().for_each(|zone| self.remove_zone(zone, "the world has ended"));
        let Zones { own, upward, waiting, transfers, .. } = std::mem::take(&mut self.zones);
        self.zones = Zones { own, upward, waiting, transfers, ..Zones::default() };
    }

    pub(super) fn review_lives(&mut self, now: Time) {
        let standing = self.zones.rules.iter().filter(|rule| rule.instancing.is_none());
        for zone in standing.filter_map(|rule| ZoneId::new(&rule.name, None).ok()).collect::<Vec<_>>() {
            self.want_zone(now, &zone);
        }
        for zone in self.zones.names() {
            let Some(other) = self.zones.others.get_mut(&zone) else { continue };
            if other.master.gateways.values().any(|gateway| gateway.report.players > 0) {
                other.used_at = now;
            }
            match (other.state, now - other.used_at) {
                (State::Sought(origin), waited) if origin.is_none() || waited > SEEKING => {
                    self.lose_zone(now, &zone, "has not come back to this master")
                }
                (State::Restoring, _) if self.zones.rule(&zone).is_none() => self.reject_checkpoint(
                    now,
                    &format!("it has the zone {zone}, which the game does not declare"),
                ),
                (State::Wanted, waited) if waited > 2 * PATIENCE && zone.instance().is_some() => {
                    tracing::warn!(%zone, "gave up zone {zone}: no cell of the first zone has started one for it");
                    self.remove_zone(&zone, "its zone has ended");
                }
                _ => {}
            }
        }
    }

    /// Whether an instance has been without players for as long as its game asks.
    pub(super) fn is_deserted(&self, now: Time, zone: &ZoneId) -> bool {
        let instancing = self.zones.rule(zone).and_then(|rule| rule.instancing);
        let other = self.zones.others.get(zone).zip(instancing);
        other.is_some_and(|(other, it)| now - other.used_at >= Duration::from_millis(it.linger_ms.into()))
    }

    pub(super) fn retire(&mut self, zone: &ZoneId) {
        tracing::info!(%zone, "retired zone {zone}");
        self.remove_zone(zone, "its zone has been retired");
        self.send_roster();
    }
}
