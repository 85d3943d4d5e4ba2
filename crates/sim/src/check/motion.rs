//! Rule 2, for movement: nothing outruns `max_speed`, and a teleport takes K ticks of standing still. A rider
//! is in its place in every tick, on the cell of its carrier.

use std::collections::VecDeque;

use cellmesh_cell::journal::Event;
use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::ties::Mount;
use cellmesh_wire::{EntityId, Tick};
use glam::DVec3;
use rustc_hash::FxHashMap;

use super::Case;

#[derive(Debug, Default)]
pub(super) struct Motion {
    landings: FxHashMap<EntityId, VecDeque<(Tick, DVec3)>>,
    mounts: FxHashMap<EntityId, Mount>,
}

impl Motion {
    pub fn resume(&mut self, checkpoint: &Checkpoint) {
        for entity in &checkpoint.entities {
            self.landings.insert(entity.id, entity.teleports.clone());
            self.mounts
                .extend(entity.ties.as_ref().and_then(|ties| ties.mount).map(|mount| (entity.id, mount)));
        }
    }

    fn check_riders(&mut self, case: &mut Case<'_>) {
        for event in case.events {
            match *event {
                Event::Tied(id, Some(mount)) => drop(self.mounts.insert(id, mount)),
                Event::Tied(id, None) | Event::Died(id) => drop(self.mounts.remove(&id)),
                _ => {}
            }
        }
        for (&id, mount) in self.mounts.iter().filter(|each| case.after.contains_key(each.0)) {
            let placed =
                |id| case.after.get(&id).and_then(|row| Some((row, case.schema.kind(row.kind)?.body?)));
            let is_carried =
                placed(id).zip(placed(mount.carrier)).is_some_and(|((rider, body), (carrier, its_body))| {
                    (rider.cell, rider.at)
                        == (carrier.cell, mount.position(&body, its_body.pose(carrier.at, &carrier.record)))
                });
            if !is_carried {
                case.breach(format_args!("entity {id} is parted from its carrier"));
            }
        }
    }

    pub fn check(&mut self, case: &mut Case<'_>) {
        case.checker = "motion";
        self.check_riders(case);
        let (tick, rules, after) = (case.tick, case.schema.rules, case.after);
        for (&id, was) in case.before {
            let (Some(body), now) = (case.body(id), after.get(&id).map(|row| row.at)) else { continue };
            let now = now.filter(|_| !self.mounts.contains_key(&id));
            let mut landings = self.landings.remove(&id).unwrap_or_default();
            if let Some(turn) = case.turns.get(&id).copied() {
                let mut start = was.at;
                while let Some((_, to)) = landings.pop_front_if(|landing| landing.0 <= tick) {
                    start = to;
                }
                let step = if landings.is_empty() { body.max_speed * rules.dt() } else { 0.0 };
                let rounding = step * 1e-6 + start.length() * 1e-14;
                if turn.centre != start || now.is_some_and(|now| now.distance(start) > step + rounding) {
                    case.breach(format_args!("entity {id} went further than it may in one tick"));
                }
                landings.extend(turn.teleport.map(|to| (tick + rules.far(), to)));
            } else if now.is_some_and(|now| now != was.at) {
                case.breach(format_args!("entity {id} moved without a turn"));
            } else if landings.front().is_some_and(|landing| landing.0 <= tick) {
                case.mistiming(format_args!("entity {id} did not land in its tick"));
            }
            if !landings.is_empty() && now.is_some() {
                self.landings.insert(id, landings);
            }
        }
    }
}
