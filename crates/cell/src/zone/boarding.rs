//! How an entity gets onto another. It asks; K ticks later the carrier promises to stay on its cell, and says which
//! that is; K ticks later the rider's group is announced there; K + 1 ticks later it has come, and is tied on.
//!
//! It takes as long when both are on one cell. All of it happens between turns, in order of id.
//!
//! Among hosts, a rider that must stay on its own names that in its request, and the carrier goes there instead.

use cellmesh_wire::entity::Move;
use cellmesh_wire::letter::{Letter, Nature, Stamp};
use cellmesh_wire::ties::{Berth, MAX_GROUP, Mount, Stage};
use cellmesh_wire::{CellId, EntityId, Tick, decode, encode, hash};

use super::Zone;

/// An entity asks again if it has had no reply this long after one was due, as when a cell has died.
const REPLY_PATIENCE_S: f64 = 5.0;

impl Zone {
    /// Changes ties as this tick's turns and letters have asked, and moves the riders.
    pub(super) fn settle_groups(&mut self) {
        self.cut_loose_ties();
        let mut wishes = std::mem::take(&mut self.wishes);
        wishes.sort_unstable_by_key(|wish| wish.0);
        wishes.into_iter().for_each(|(id, mount)| self.grant_wish(id, mount));
        let mut letters = std::mem::take(&mut self.tie_letters);
        letters.sort_unstable_by_key(|letter| (letter.to, letter.from, letter.stamp, letter.nature.rank()));
        letters.into_iter().for_each(|letter| self.read_tie_letter(letter));
        for id in std::mem::take(&mut self.boarders) {
            self.advance_boarding(id);
        }
        self.carry_riders();
    }

    /// The tick at whose end one who asked in some tick gets on.
    fn arrival(&self, asked: Tick) -> Tick {
        asked + 3 * self.far + 1
    }

    fn is_timely(&self, due: Tick) -> bool {
        (0..=self.leeway()).contains(&(self.tick - due))
    }

    /// Whether a group has promised a rider to stay on its cell.
    pub(super) fn is_held(&self, members: &[EntityId]) -> bool {
        members.iter().filter_map(|&id| self.ties(id)?.held_until).any(|until| self.tick < until)
    }

    /// Whether an entity has asked to board, so that its next cell is not for it to choose.
    pub(super) fn is_under_way(&self, id: EntityId) -> bool {
        self.ties(id)
            .and_then(|ties| ties.boarding)
            .is_some_and(|(_, stage)| !matches!(stage, Stage::Waiting(_)))
    }

    /// Whether a group is within its limits if an entity, with its riders, takes a place in it.
    fn fits(&self, id: EntityId, mount: Mount) -> bool {
        let depth = |id| self.mounts(id).map(|mount| mount.offset.length()).sum::<f64>();
        let (own, root) = (self.members(id), self.root_of(mount.carrier));
        let height = own.iter().map(|&member| depth(member)).fold(0.0, f64::max) - depth(id);
        let size = self.members(root).len() + if self.root_of(id) == root { 0 } else { own.len() };
        size <= MAX_GROUP
            && depth(mount.carrier) + mount.offset.length() + height
                <= self.schema.rules.group_radius * (1.0 + 1e-9)
    }

    fn set_boarding(&mut self, id: EntityId, boarding: Option<(Mount, Stage)>) {
        self.tie(id, |ties| ties.boarding = boarding);
        match boarding {
            Some(_) => _ = self.boarders.insert(id),
            None => {
                self.to_judge.push(id);
                self.alert(id);
            }
        }
    }

    fn grant_wish(&mut self, id: EntityId, wish: Option<Mount>) {
        let ties = self.ties(id);
        let (mount, boarding) = (ties.and_then(|ties| ties.mount), ties.and_then(|ties| ties.boarding));
        let teleports = self.entity(id).is_some_and(|entity| !entity.teleports.is_empty());
        match (wish, mount, boarding.filter(|_| !teleports)) {
            (Some(wish), Some(mount), _) if wish.carrier == mount.carrier && !teleports => {
                if self.fits(id, wish) {
                    self.mount(id, wish);
                }
            }
            (Some(wish), _, Some((mount, stage))) if wish.carrier == mount.carrier => {
                self.set_boarding(id, Some((wish, stage)))
            }
            _ => {
                self.dismount(id);
                self.set_boarding(id, wish.map(|wish| (wish, Stage::Waiting(self.tick))));
            }
        }
    }

    fn read_tie_letter(&mut self, letter: Letter) {
        let Letter { from, to, stamp, .. } = letter;
        match letter.nature {
            Nature::Berth(asked, berth) => self.take_berth(to, (from, asked), berth),
            _ => {
                let host = decode(&letter.record, "host").ok().filter(|_| self.hosted.is_some());
                let berth = Nature::Berth(stamp.tick, self.offer_berth(to, (from, host), stamp.tick));
                self.letters.push((Letter::bare((to, from), stamp, self.tick + self.far, berth), true));
            }
        }
    }

    fn offer_berth(
        &mut self,
        carrier: EntityId,
        (rider, host): (EntityId, Option<CellId>),
        asked: Tick,
    ) -> Berth {
        let root = self.root_of(carrier);
        let can_carry = self.entity(carrier).is_some_and(|entity| {
            !entity.is_dying && !entity.is_put_away() && self.body(entity.kind).is_some()
        });
        let Some(resident) = self.population.get(root).filter(|_| can_carry && root != rider) else {
            return Berth::Never;
        };
        if self.is_under_way(root) || !self.is_timely(asked + self.far) {
            return Berth::Later;
        }
        let (mut cell, until) = (resident.moving.map_or(self.me, |moving| moving.to), self.arrival(asked));
        match host.filter(|&host| host != cell) {
            Some(_) if self.must_stay(root) => return Berth::Never,
            Some(host) if !self.is_free(root) || !self.cells.contains(&host) => return Berth::Later,
            Some(host) => {
                self.schedule_group(root, Move { to: host, tick: self.tick + 1 });
                cell = host;
            }
            None => {}
        }
        self.tie(carrier, |ties| ties.held_until = Some(until));
        self.boarders.insert(carrier);
        Berth::On(cell)
    }

    fn take_berth(&mut self, id: EntityId, (carrier, asked): (EntityId, Tick), berth: Berth) {
        let boarding = self.ties(id).and_then(|ties| ties.boarding);
        let Some((mount, _)) =
            boarding.filter(|each| (each.0.carrier, each.1) == (carrier, Stage::Asking(asked)))
        else {
            return;
        };
        let stage = match berth {
            Berth::Never => return self.set_boarding(id, None),
            Berth::On(cell) if cell != self.me && self.must_stay(id) => Stage::Waiting(self.tick),
            Berth::On(cell) if self.is_timely(asked + 2 * self.far) && self.cells.contains(&cell) => {
                if cell != self.me {
                    self.schedule_group(id, Move { to: cell, tick: self.arrival(asked) });
                }
                Stage::Granted(self.arrival(asked))
            }
            // Two that ask each other must not keep doing so in step.
            _ => {
                let luck = hash::of_words(&[self.seed, id.0, self.tick.0 as u64]);
                Stage::Waiting(self.tick + (luck % (4 * self.far as u64)) as i64)
            }
        };
        self.set_boarding(id, Some((mount, stage)));
    }

    fn advance_boarding(&mut self, id: EntityId) {
        let now = self.tick;
        if self.tie(id, |ties| {
            ties.held_until.take_if(|until| *until <= now);
            ties.held_until.is_some()
        }) == Some(true)
        {
            self.boarders.insert(id);
        }
        let Some((mount, stage)) = self.ties(id).and_then(|ties| ties.boarding) else { return };
        let patience = 2 * self.far + self.schema.rules.ticks_in(REPLY_PATIENCE_S);
        let stage = match stage {
            Stage::Waiting(from) if from <= now && self.may_ask(id) => {
                let stamp = Stamp { tick: now, index: u32::MAX };
                let record = if self.must_stay(id) { encode(&self.me) } else { Default::default() };
                let bare = Letter::bare((id, mount.carrier), stamp, now + self.far, Nature::Boarding);
                self.letters.push((Letter { record, ..bare }, true));
                Stage::Asking(now)
            }
            Stage::Asking(asked) if now - asked > patience => Stage::Waiting(now),
            Stage::Granted(tick) if tick <= now && self.are_together(id, mount.carrier) => {
                return self.get_on(id, mount);
            }
            Stage::Granted(tick) if tick <= now => Stage::Waiting(now),
            stage => stage,
        };
        self.set_boarding(id, Some((mount, stage)));
    }

    /// A rider that arrives in this very tick may come later in the order, and is waited for too.
    fn may_ask(&self, id: EntityId) -> bool {
        let is_awaited = |member: &EntityId| self.ties(*member).is_some_and(|ties| ties.held_until.is_some());
        self.entity(id).is_some_and(|entity| entity.teleports.is_empty())
            && !self.members(id).iter().any(is_awaited)
    }

    fn are_together(&self, id: EntityId, carrier: EntityId) -> bool {
        let [own, other] = [id, carrier].map(|id| self.population.get(id).map(|resident| resident.moving));
        let is_gone = self.entity(carrier).is_some_and(|entity| entity.unborn_until.is_some());
        own == other && !is_gone && !self.is_under_way(self.root_of(carrier))
    }

    fn get_on(&mut self, id: EntityId, mount: Mount) {
        self.set_boarding(id, None);
        if self.root_of(mount.carrier) != id && self.fits(id, mount) {
            self.mount(id, mount);
            self.alert(mount.carrier);
            self.population
                .get_mut(id)
                .into_iter()
                .for_each(|resident| resident.entity.trail.restart(self.tick));
        }
    }
}
