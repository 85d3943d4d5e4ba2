//! All that an entity can read and do in its turn.

use std::cell::RefCell;

use bytes::Bytes;
use cellmesh_cell::{Hearers, MAX_DEEDS_PER_TURN, Newborn, Turn};
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::feed::Notice;
use cellmesh_wire::query::Query;
use cellmesh_wire::schema::{Rules, Schema};
use cellmesh_wire::ties::Mount;
use cellmesh_wire::transfer::Passage;
use cellmesh_wire::{self as wire, Tag, hash, pool};
use glam::DVec3;

use super::handlers::Source;
use super::hooks::newborn;
use super::neighbour::worldwide;
use super::{Neighbour, Runner};
use crate::__private::{from_record, to_record};
use crate::{Entity, EntityId, Message, Position, Random, State, Tick};

/// What game code asks for. It takes effect when the call returns, so the code can act while it reads.
pub(crate) enum Effect {
    Post(Posting, Tag, Bytes),
    Spawn(Newborn),
    Offload(Tag, Bytes),
    Despawn,
    Teleport(DVec3),
    Transfer(Box<Passage>),
    Ride(Option<Mount>),
    Pin(bool),
    Sleep(wire::Tick),
    Notify(Notice),
    Proclaim(Hearers, PlayerMessage),
}

/// Where a message goes.
pub(crate) enum Posting {
    /// To an entity, and whether it comes back if that is gone.
    Send(wire::EntityId, bool),
    Remind(wire::Tick),
    Offer(wire::EntityId),
    Ask(Box<Query>),
    Affect(Box<Query>),
    Player(wire::EntityId),
}

impl Effect {
    /// Whether it takes a number, from which a spawn's id derives. A player takes one only when the turn ends.
    fn is_numbered(&self) -> bool {
        matches!(self, Self::Post(..) | Self::Spawn(_) | Self::Offload(..))
            && !matches!(self, Self::Post(Posting::Player(_), ..))
    }

    pub fn apply(self, turn: &mut Turn<'_>, runner: &mut Runner) {
        match self {
            Self::Post(posting, tag, record) => match posting {
                Posting::Send(to, returns) => turn.send(to, tag, record, returns),
                Posting::Remind(due) => turn.remind(due, tag, record),
                Posting::Offer(to) => turn.offer(to, tag, record),
                Posting::Ask(query) => turn.ask(*query, tag, record),
                Posting::Affect(query) => turn.affect(*query, tag, record),
                Posting::Player(to) => turn.pass_player(to, tag, record),
            },
            Self::Ride(mount) => turn.ride(mount),
            Self::Pin(is_pinned) => turn.pin(is_pinned),
            Self::Spawn(newborn) => drop(turn.spawn(newborn)),
            Self::Offload(tag, record) => {
                runner.jobs.start(turn.start_job(tag, record.clone()), runner.game.jobs[&tag].clone(), record)
            }
            Self::Despawn => turn.despawn(),
            Self::Teleport(to) => turn.teleport(to),
            Self::Transfer(passage) => turn.transfer(*passage),
            Self::Sleep(until) => turn.sleep_until(until),
            Self::Notify(notice) => turn.notify(notice),
            Self::Proclaim(hearers, message) => turn.proclaim(hearers, message),
        }
    }
}

struct Effects {
    list: Vec<Effect>,
    /// How many of them take a number.
    numbered: u32,
}

/// The world, as one entity meets it in one tick. It behaves the same on any number of cells.
pub struct Context<'a> {
    pub(super) turn: &'a Turn<'a>,
    pub(super) runner: &'a Runner,
    sender: Option<wire::EntityId>,
    effects: RefCell<Effects>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(turn: &'a Turn<'a>, runner: &'a Runner, sender: Option<wire::EntityId>) -> Self {
        Self {
            turn,
            runner,
            sender,
            effects: RefCell::new(Effects { list: runner.effects.take(), numbered: 0 }),
        }
    }

    pub(crate) fn into_effects(self) -> Vec<Effect> {
        self.effects.into_inner().list
    }

    pub(super) fn push(&self, effect: Effect) {
        let mut effects = self.effects.borrow_mut();
        effects.numbered += u32::from(effect.is_numbered());
        assert!(
            effects.numbered <= self.turn.deeds_left(),
            "entity {} started more than {MAX_DEEDS_PER_TURN} messages, spawns and jobs in tick {}",
            self.id(),
            self.tick()
        );
        effects.list.push(effect);
    }

    pub(super) fn declared<M: Message>(&self, message: &M) -> Bytes {
        assert!(
            self.runner.game.declares::<M>(),
            "`{}` is sent, and is in no `.on()` or `.tells()`",
            M::NAME
        );
        pool::write(|record| message.write_all(record))
    }

    pub(super) fn post<M: Message>(&self, posting: Posting, message: &M) {
        self.push(Effect::Post(posting, M::TAG, self.declared(message)));
    }

    pub(super) fn last_effect<T>(&self, pick: impl Fn(&Effect) -> Option<T>) -> Option<T> {
        self.effects.borrow().list.iter().rev().find_map(pick)
    }

    pub(super) fn handles(&self, source: Source) -> bool {
        self.runner.handler(self.turn.kind(), source).is_some()
            || self.runner.is_awaited(self.turn.kind(), source)
    }

    pub(super) fn schema(&self) -> &'a Schema {
        self.turn.senses().schema()
    }

    pub(super) fn has_position(&self) -> bool {
        self.schema().kind(self.turn.kind()).is_some_and(|kind| kind.body.is_some())
    }

    pub(super) fn rules(&self) -> &'a Rules {
        &self.schema().rules
    }

    /// This entity's id.
    pub fn id(&self) -> EntityId {
        EntityId(self.turn.id())
    }

    /// The tick in progress.
    pub fn tick(&self) -> Tick {
        Tick(self.turn.senses().tick())
    }

    /// Its time since the start of the world, in seconds.
    pub fn time(&self) -> f64 {
        self.rules().seconds_at(self.tick().0)
    }

    /// The length of a tick, in seconds.
    pub fn dt(&self) -> f64 {
        self.rules().dt()
    }

    /// The first tick that is at least so many seconds away, and not this one.
    pub fn after(&self, seconds: f64) -> Tick {
        Tick(self.tick().0 + self.rules().ticks_in(seconds))
    }

    /// K: the ticks that a far message, a teleport or a far spawn takes.
    pub fn far_ticks(&self) -> u32 {
        self.rules().far_ticks
    }

    /// A new stream of random numbers, which derives from the world's seed, this entity and this tick.
    pub fn random(&self) -> Random {
        let draw = self.runner.draws.replace(self.runner.draws.get() + 1);
        Random::new(hash::of_words(&[self.turn.random_seed(), draw]))
    }

    /// The value of this type that [`Game::data`](crate::Game::data) was given.
    ///
    /// # Panics
    /// If it was given none.
    pub fn data<T: 'static>(&self) -> &'a T {
        self.runner.game.data.get()
    }

    /// The other entities within `radius`, as they stood at the end of the last tick: nearest first, then by id.
    ///
    /// Distances are from where this entity began the tick. Nothing beyond its `sense` range is found.
    pub fn nearby(&self, radius: f64) -> Vec<Neighbour<'a>> {
        let senses = self.turn.senses();
        senses.within(radius).into_iter().map(|sensed| Neighbour::new(senses.schema(), sensed)).collect()
    }

    /// One other entity, if it is within the sense range.
    pub fn find(&self, id: EntityId) -> Option<Neighbour<'a>> {
        let senses = self.turn.senses();
        senses.find(id.0).map(|sensed| Neighbour::new(senses.schema(), sensed))
    }

    /// The world-wide entities of a kind or with a group, in order of id, as they stood K ticks ago.
    pub fn worldwide<S: State>(&self) -> impl Iterator<Item = (EntityId, S::Seen)> + use<'a, S> {
        worldwide::<S>(self.turn.senses())
    }

    /// Sends a message, which is handled exactly once if its target is alive when it is due: in the next tick if
    /// this entity senses the target, otherwise in K ticks, and never before the last one to the same target.
    /// If the target is gone, it comes back to a sender that has [`on_undelivered`](crate::Game::on_undelivered).
    ///
    /// # Panics
    /// If the game does not declare this type, as [`on`](crate::Game::on) does, or an entity starts more than 65,536 messages, spawns and jobs in one tick.
    pub fn send<M: Message>(&self, to: EntityId, message: M) {
        self.post(Posting::Send(to.0, self.handles(Source::Undelivered(M::TAG))), &message);
    }

    /// Sets a timer: this entity handles the message in that tick or, if that is not later, in the next. It does so
    /// once, asleep or awake, on whichever cell it then is.
    ///
    /// # Panics
    /// As [`Self::send`] does.
    pub fn remind<M: Message>(&self, tick: Tick, message: M) {
        self.post(Posting::Remind(tick.0), &message);
    }

    /// In a handler, the other party; `None` if the message is from the player, a job or a timer.
    pub fn sender(&self) -> Option<EntityId> {
        self.sender.map(EntityId)
    }

    /// Makes an entity. It exists from the end of this tick if its sense range lies within this entity's, and
    /// otherwise K ticks later. It can be sent messages at once.
    ///
    /// # Panics
    /// If its kind is not in the game.
    pub fn spawn<T: Entity>(&self, entity: T) -> EntityId {
        self.spawn_newborn(newborn(self.schema(), &entity))
    }

    pub(super) fn spawn_newborn(&self, newborn: Newborn) -> EntityId {
        let id = self.turn.foresee_id(self.effects.borrow().numbered);
        self.push(Effect::Spawn(newborn));
        EntityId(id)
    }

    /// Ends this entity's life when this call returns: it handles no more messages, and does not think. Its player,
    /// if it has one, looks on from where it was. While it has [offers](Self::offer) open it stays where it is, only to
    /// settle them. Others still sense it and their queries meet it, so give it a field that tells them.
    pub fn despawn(&self) {
        self.push(Effect::Despawn);
    }

    /// Whether this entity has despawned in an earlier call.
    pub fn is_despawned(&self) -> bool {
        self.turn.is_despawned()
    }

    /// Puts this entity somewhere at the start of its turn in K ticks. From the next tick until then it stays put.
    pub fn teleport(&self, to: impl Position) {
        self.push(Effect::Teleport(to.to_space()));
    }

    /// Whether a teleport has yet to land.
    pub fn is_teleporting(&self) -> bool {
        self.turn.is_teleporting()
            || self.effects.borrow().list.iter().any(|each| matches!(each, Effect::Teleport(_)))
    }

    /// Gives this entity no more turns until a message, its player or a landing wakes it. It then costs nothing.
    pub fn sleep(&self) {
        self.sleep_until(Tick::NEVER);
    }

    /// Like [`Self::sleep`], but it also wakes at a tick. Once woken it stays awake until it asks again.
    pub fn sleep_until(&self, tick: Tick) {
        self.push(Effect::Sleep(tick.0));
    }

    /// Starts slow work on another thread. Its result comes as a message, K ticks after it is done, on whichever
    /// cell this entity then is. Like an input, it can come at another tick in another run; in the simulator it
    /// always takes K ticks.
    ///
    /// # Panics
    /// If the game has no [`job`](crate::Game::job) for this type.
    pub fn offload<M: Message>(&self, request: M) {
        assert!(
            self.runner.game.jobs.contains_key(&M::TAG),
            "the game has no `.job()` that takes `{}`",
            M::NAME
        );
        self.push(Effect::Offload(M::TAG, to_record(&request).into()));
    }

    /// Whether a player drives this entity.
    pub fn has_player(&self) -> bool {
        self.turn.player().is_some()
    }

    /// Whether this entity is a player's [character](crate::KindOptions::kept). A guest's is not, so a handler for
    /// [`on_leave`](crate::Game::on_leave) should despawn that one and no other.
    pub fn is_character(&self) -> bool {
        self.turn.is_character()
    }

    /// The player's input for this tick. If none came the last one repeats, and before the first it is blank.
    /// Its numbers are finite, but otherwise whatever the client chose.
    ///
    /// # Panics
    /// If this is not the game's [`input`](crate::Game::input) type.
    pub fn input<M: Message>(&self) -> M {
        assert!(
            self.turn.senses().schema().input == Some(M::TAG),
            "the game has no `.input()` of `{}`",
            M::NAME
        );
        from_record(DVec3::ZERO, self.turn.input().0)
    }

    /// Whether [`Self::input`] is new in this tick.
    pub fn is_input_fresh(&self) -> bool {
        self.turn.input().1
    }

    pub(crate) fn reply<M: Message>(&self, request: Option<u32>, message: &M) {
        let message = PlayerMessage { tag: M::TAG, request, record: self.declared(message) };
        self.push(Effect::Notify(Notice::Message(message)));
    }

    /// Disconnects this entity's player, who is told the reason. Nothing more of theirs takes effect after this tick, and the entity
    /// learns of it as of any leaving.
    pub fn kick(&self, reason: &str) {
        self.push(Effect::Notify(Notice::Kicked(wire::visit::shortened(reason))));
    }
}
