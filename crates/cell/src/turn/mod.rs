//! One entity's turn: all that game code can read and do, with the contract's rules applied.

mod mail;
mod mishap;

use bytes::Bytes;
use cellmesh_wire::entity::{Entity, PlayerMessage, Seat};
use cellmesh_wire::feed::Notice;
use cellmesh_wire::letter::{Letter, Nature, Stamp};
use cellmesh_wire::schema::{Body, KindIndex};
use cellmesh_wire::ties::Mount;
use cellmesh_wire::transfer::Passage;
use cellmesh_wire::{EntityId, Moment, SessionId, Tag, Tick, hash, news, record};
use glam::DVec3;

use crate::journal::{Event, TurnRecord};
use crate::population::Resident;
use crate::senses::Senses;
use crate::zone::{Hearers, Newborn, Zone};
use crate::{load, mailbox, placement};

/// The most messages, spawns and jobs that one entity may start in one tick, together.
pub const MAX_DEEDS_PER_TURN: u32 = 1 << 16;

/// Slow work that an entity has asked for. Give it back with [`crate::Cell::finish_job`].
#[derive(Debug)]
pub struct Job {
    /// The result comes as a message from this id, which no entity has.
    pub(crate) id: EntityId,
    pub(crate) owner: EntityId,
}

/// What a turn needs of its kind's body.
#[derive(Clone, Copy, Debug)]
struct Reach {
    sense: f64,
    max_speed: f64,
    flat: bool,
}

/// What is known only during a turn. It is moved often, so what is rare is boxed.
#[derive(Debug)]
pub(crate) struct TurnState {
    body: Option<Reach>,
    /// Where the entity senses and moves from.
    start: DVec3,
    /// Whether it cannot move itself, because it teleports or rides.
    is_fixed: bool,
    has_fresh_input: bool,
    /// Whether it asked for a transfer in an earlier turn. Its inputs then wait for the next zone.
    is_bound: bool,
    /// What it asks to ride on, or that it asks to get off.
    wish: Option<Option<Box<Mount>>>,
    /// The entity that its player goes to when the turn ends, and the message that goes along.
    successor: Option<Box<(EntityId, Tag, Bytes)>>,
    deeds: u32,
    posts: u32,
    held: Vec<Letter>,
    record: Option<Box<TurnRecord>>,
}

impl TurnState {
    pub fn begin(zone: &mut Zone, resident: &mut Resident) -> Self {
        let (entity, now) = (&mut resident.entity, zone.tick);
        let own =
            zone.journal.is_kept().then(|| news::digest(entity.id, entity.kind, entity.at, &entity.record));
        zone.before_turn.0 = entity.at;
        zone.before_turn.1.clone_from(&entity.record);
        if let Some(kind) =
            zone.schema.kind(entity.kind).filter(|_| std::mem::take(&mut resident.may_lack_fields))
        {
            record::complete(&mut entity.record, &kind.fields);
        }
        while let Some((_, to)) = entity.teleports.pop_front_if(|landing| landing.0 <= now) {
            entity.at = to;
            entity.trail.restart(now);
        }
        (entity.thought, entity.wakes) = (now, now + 1);
        mailbox::sort(entity);
        let (body, is_bound) = (zone.body(entity.kind), entity.passage.is_some());
        let body = body.map(|Body { sense, max_speed, flat, .. }| Reach { sense, max_speed, flat });
        let record = own.map(|own| {
            let ball = body.map(|body| (entity.at, body.sense));
            let (sensed, worldwide) = Senses::new(zone, entity.id, ball).digests();
            Box::new(TurnRecord {
                id: entity.id,
                own,
                centre: entity.at,
                sensed,
                worldwide,
                wakes: now,
                teleport: None,
            })
        });
        Self {
            body,
            start: entity.at,
            is_fixed: !entity.teleports.is_empty() || entity.carrier().is_some(),
            has_fresh_input: entity.seat.as_mut().is_some_and(|seat| !is_bound && zone.apply_input(seat)),
            is_bound,
            wish: None,
            successor: None,
            deeds: 0,
            posts: 0,
            held: Vec::new(),
            record,
        }
    }

    pub fn finish(mut self, zone: &mut Zone, mut resident: Box<Resident>) {
        Turn::new(zone, &mut resident, &mut self).send_player();
        let entity = &mut resident.entity;
        entity.inbox.append(&mut self.held);
        zone.wishes.extend(self.wish.map(|wish| (entity.id, wish.as_deref().copied())));
        if entity.is_dying {
            zone.unseat(entity);
            entity.wakes = Tick::NEVER;
        }
        entity.at = match self.body {
            Some(body) if !self.is_fixed => {
                let wanted = if body.flat { entity.at.with_z(0.0) } else { entity.at };
                let allowed = limit_move(self.start, wanted, body.max_speed * zone.schema.rules.dt());
                zone.counters.clamped_moves += u64::from(allowed != wanted);
                allowed
            }
            _ => self.start,
        };
        placement::note_step(&mut entity.travels, entity.at.distance(self.start));
        let teleport = entity.teleports.back().filter(|landing| landing.0 == zone.tick + zone.far);
        let teleport = teleport.map(|landing| landing.1);
        if let Some(record) = self.record {
            zone.journal
                .note(zone.tick, || Event::Turn(TurnRecord { wakes: entity.wakes, teleport, ..*record }));
        }
        let is_settled = entity.offers.is_empty() && !entity.has_unfinished_mail();
        if entity.is_dying && is_settled {
            zone.bury(resident);
        } else if entity.passage.is_some() && is_settled {
            zone.depart(resident);
        } else if entity.seat.as_ref().is_some_and(|seat| seat.has_departed) && is_settled {
            zone.put_away(resident);
        } else {
            zone.settle_after_turn(resident, teleport.is_some());
        }
    }
}

fn limit_move(from: DVec3, to: DVec3, max_step: f64) -> DVec3 {
    let length = from.distance(to);
    // A move at exactly full speed is not clamped for its rounding, which grows with the coordinates.
    let rounding = max_step * 1e-9 + from.abs().max_element() * 4.0 * f64::EPSILON;
    if length <= max_step + rounding {
        to
    } else if length.is_finite() {
        from + (to - from) * (max_step / length)
    } else {
        from
    }
}

/// One entity, during its turn.
#[derive(Debug)]
pub struct Turn<'a> {
    zone: &'a mut Zone,
    resident: &'a mut Resident,
    state: &'a mut TurnState,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(zone: &'a mut Zone, resident: &'a mut Resident, state: &'a mut TurnState) -> Self {
        Self { zone, resident, state }
    }

    /// The same turn, for a while.
    pub fn reborrow(&mut self) -> Turn<'_> {
        Turn::new(self.zone, self.resident, self.state)
    }

    /// The entity's id.
    pub fn id(&self) -> EntityId {
        self.resident.entity.id
    }

    /// Its kind.
    pub fn kind(&self) -> KindIndex {
        self.resident.entity.kind
    }

    /// Its position and its fields.
    pub fn state(&self) -> (DVec3, &[u8]) {
        (self.resident.entity.at, &self.resident.entity.record)
    }

    /// Its position and its fields, to be written. The move is held to `max_speed` when the turn ends.
    pub fn state_mut(&mut self) -> (&mut DVec3, &mut Vec<u8>) {
        (&mut self.resident.entity.at, &mut self.resident.entity.record)
    }

    /// Likewise, for as long as the turn was lent.
    #[inline]
    pub fn into_state(self) -> (&'a mut DVec3, &'a mut Vec<u8>) {
        (&mut self.resident.entity.at, &mut self.resident.entity.record)
    }

    /// Gives it a blank for each of its kind's fields that it lacks.
    pub fn complete_record(&mut self) {
        let Entity { kind, record, .. } = &mut self.resident.entity;
        self.zone.schema.kind(*kind).into_iter().for_each(|kind| record::complete(record, &kind.fields));
    }

    /// What it can read of others.
    pub fn senses(&self) -> Senses<'_> {
        Senses::new(self.zone, self.id(), self.state.body.map(|body| (self.state.start, body.sense)))
    }

    /// What its random numbers in this tick derive from.
    pub fn random_seed(&self) -> u64 {
        hash::of_words(&[!self.zone.seed, self.id().0, self.zone.tick.0 as u64])
    }

    fn next_deed(&mut self) -> u32 {
        let index = self.state.deeds;
        self.state.deeds = index.saturating_add(1);
        index
    }

    /// How many more messages, spawns and jobs the entity may start in this turn.
    pub fn deeds_left(&self) -> u32 {
        MAX_DEEDS_PER_TURN.saturating_sub(self.state.deeds)
    }

    fn next_id(&mut self) -> EntityId {
        let id = self.foresee_id(0);
        self.next_deed();
        id
    }

    /// The id that a spawn will get if so many messages, spawns and jobs are started before it.
    pub fn foresee_id(&self, deeds_before: u32) -> EntityId {
        hash::derive_id(
            self.zone.seed,
            self.id().0,
            self.zone.tick,
            self.state.deeds.saturating_add(deeds_before),
        )
    }

    /// Makes an entity: at the end of this tick if this one's sense range covers its, otherwise K ticks later.
    pub fn spawn(&mut self, mut newborn: Newborn) -> EntityId {
        let id = self.next_id();
        newborn.at = self.zone.sound_position(newborn.kind, newborn.at).unwrap_or(self.state.start);
        let is_near = (self.state.body.zip(self.zone.body(newborn.kind))).is_some_and(|(parent, child)| {
            self.state.start.distance(newborn.at) + child.sense <= parent.sense
        });
        let birth = self.zone.tick + if is_near { 0 } else { self.zone.far };
        self.zone.note_descent(id, Some(&self.resident.entity));
        self.zone.conceive(id, newborn, birth, None);
        id
    }

    /// Ends the entity's life when its turn ends, or the turn in which its last offer is settled.
    pub fn despawn(&mut self) {
        self.resident.entity.is_dying = true;
    }

    /// Whether [`Self::despawn`] has been called. The entity should then only settle its offers.
    pub fn is_despawned(&self) -> bool {
        self.resident.entity.is_dying
    }

    /// Whether this turn is its last.
    pub fn is_last(&self) -> bool {
        self.is_despawned() && self.resident.entity.offers.is_empty()
    }

    /// All of the entity.
    pub fn entity(&self) -> &Entity {
        &self.resident.entity
    }

    /// Asks to ride on an entity, or on none, when the tick ends. What can never be is not asked.
    pub fn ride(&mut self, mount: Option<Mount>) {
        if mount.is_none_or(|mount| self.could_ride(mount)) {
            self.state.wish =
                (mount.is_some() || self.resident.entity.ties.is_some()).then(|| mount.map(Box::new));
        }
    }

    /// Whether it has a position, and the mount is another entity's and within the group radius.
    pub fn could_ride(&self, mount: Mount) -> bool {
        let is_near = mount.offset.length() <= self.zone.schema.rules.group_radius * (1.0 + 1e-9);
        self.state.body.is_some() && mount.carrier != self.id() && is_near
    }

    /// What it has asked of [`Self::ride`] in this turn.
    pub fn wish(&self) -> Option<Option<Mount>> {
        self.state.wish.as_ref().map(|wish| wish.as_deref().copied())
    }

    /// Keeps the entity and its group on their cell, or lets them go.
    pub fn pin(&mut self, is_pinned: bool) {
        self.resident.entity.travels.is_pinned = is_pinned;
    }

    /// Lands the entity somewhere at the start of its turn K ticks from now. From the next tick it stays put,
    /// and rides on nothing.
    pub fn teleport(&mut self, to: DVec3) {
        let landing = self.zone.tick + self.zone.far;
        if let Some(to) = self.zone.sound_position(self.kind(), to).filter(|_| self.state.body.is_some()) {
            let teleports = &mut self.resident.entity.teleports;
            teleports.pop_back_if(|last| last.0 == landing);
            teleports.push_back((landing, to));
            self.ride(None);
        }
    }

    /// Has the entity leave for another zone when its turn ends, or the turn in which its last offer is settled.
    pub fn transfer(&mut self, passage: Passage) {
        self.resident.entity.passage = Some(Box::new(Passage { left: None, ..passage }));
    }

    /// Whether it only waits for that, and should not think.
    pub fn is_bound(&self) -> bool {
        self.state.is_bound
    }

    /// Whether a teleport has yet to land.
    pub fn is_teleporting(&self) -> bool {
        !self.resident.entity.teleports.is_empty()
    }

    /// Gives the entity no turn before `tick`, unless a message, its player or a landing wakes it.
    pub fn sleep_until(&mut self, tick: Tick) {
        self.resident.entity.wakes = tick.max(self.zone.tick + 1);
    }

    /// Notes that slow work has begun. The cell is not drained until it has finished, and if it dies its heir begins again.
    pub fn start_job(&mut self, tag: Tag, record: Bytes) -> Job {
        let (id, owner, stamp) = (self.next_id(), self.id(), Stamp { tick: self.zone.tick, index: 0 });
        self.zone
            .jobs
            .insert(id, Letter { tag, record, ..Letter::bare((id, owner), stamp, Tick::NEVER, Nature::Job) });
        Job { id, owner }
    }

    /// Records what the game's code cost in this turn.
    pub fn charge(&mut self, think_us: f32) {
        // A host's entities must come out the same when another runs them.
        if self.zone.hosted.is_none() {
            load::charge(&mut self.resident.entity.travels, think_us);
        }
    }

    /// The player who drives the entity.
    pub fn player(&self) -> Option<SessionId> {
        self.resident.entity.seat.as_ref().filter(|seat| !seat.has_departed).map(|seat| seat.identity.visit)
    }

    /// Whether it is kept for a player.
    pub fn is_character(&self) -> bool {
        self.resident.entity.character.is_some()
    }

    /// The player's latest input, and whether it is new in this tick.
    pub fn input(&self) -> (&[u8], bool) {
        (self.resident.entity.seat.as_ref().map_or(&[], |seat| &seat.input), self.state.has_fresh_input)
    }

    /// How many seconds older than the last tick the picture was for which that was made.
    pub fn view_lag(&self) -> f64 {
        let lag = self.resident.entity.seat.as_ref().map_or(0, |seat| seat.view_lag);
        lag as f64 / Moment::PER_TICK as f64 * self.zone.schema.rules.dt()
    }

    /// Moves the player's messages that have arrived to the end of a list, in order.
    pub fn take_player_messages(&mut self, into: &mut Vec<PlayerMessage>) {
        if let Some(seat) = &mut self.resident.entity.seat {
            into.append(&mut seat.messages);
        }
    }

    /// Whether the player has just gone. If so, the entity has no player from now on.
    pub fn take_departure(&mut self) -> bool {
        let entity = &mut self.resident.entity;
        let has_just_left = |seat: &&mut Seat| seat.left && seat.inputs.is_empty() && !seat.has_departed;
        let Some(seat) = entity.seat.as_deref_mut().filter(has_just_left) else { return false };
        if entity.character.is_some() {
            (seat.has_departed, seat.input) = (true, Bytes::new());
        } else {
            self.zone.unseat(entity);
        }
        true
    }

    /// Whether the entity is a character whose player has gone. It is put away once its offers are settled, and should
    /// not think meanwhile.
    pub fn is_retiring(&self) -> bool {
        self.resident.entity.seat.as_ref().is_some_and(|seat| seat.has_departed)
    }

    fn next_post(&mut self) -> u32 {
        self.state.posts += 1;
        self.state.posts - 1
    }

    /// Tells the player something, or throws them out.
    pub fn notify(&mut self, notice: Notice) {
        let index = self.next_post();
        self.zone.notify(&mut self.resident.entity, index, notice);
    }

    /// Sends other players a message.
    pub fn proclaim(&mut self, hearers: Hearers, message: PlayerMessage) {
        let index = self.next_post();
        self.zone.proclaim(&self.resident.entity, index, hearers, message);
    }
}
