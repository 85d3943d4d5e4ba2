//! What an engine reads, writes and does in a tick.

use cellmesh_cell::{Admission, FETCHED_TOGETHER, Hearers, Turn};
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::feed::Notice;
use cellmesh_wire::schema::{Delivery, Schema};
use cellmesh_wire::visit::shortened;
use cellmesh_wire::{Tag, pool};
use glam::DVec3;

use super::EngineTick;
use crate::binding::{Fault, Subject};
use crate::game::context::{Effect, Posting};
use crate::game::delivery::channel_id;
use crate::game::foreign::newborn;
use crate::game::handlers::Source;
use crate::{Context, EntityId, Error, Query, Tick};

/// Where a message goes. Each is a method of [`Context`].
pub enum Way<'a> {
    /// [`Context::send`].
    Send(EntityId),
    /// [`Context::remind`].
    Remind(Tick),
    /// [`Context::offer`].
    Offer(EntityId),
    /// [`Context::ask`].
    Ask(Query),
    /// [`Context::affect`].
    Affect(Query),
    /// [`Context::hand_player_to`].
    HandPlayer(EntityId),
    /// [`Context::tell`], perhaps in reply to a request.
    Tell(Option<u32>),
    /// [`Context::tell_channel`].
    TellChannel(&'a str),
    /// [`Context::tell_zone`].
    TellZone,
    /// [`Context::emit`].
    Emit,
}

impl Way<'_> {
    /// Sends a record.
    pub fn post(self, world: &Context, tag: Tag, record: &[u8]) -> Result<(), Error> {
        let ty =
            world.schema().message(tag).ok_or_else(|| Error::new("the game has no such type of message"))?;
        let refuse = |problem: &str| Err(Error::new(format!("`{}` {problem}", ty.name)));
        match (&self, matches!(ty.delivery, Delivery::IndirectDiscrete(_))) {
            (Self::Tell(_) | Self::TellChannel(_) | Self::TellZone, true) => {
                return refuse("has a range, so it can be told only to those near");
            }
            (Self::Emit, false) => return refuse("is told to those near, and has no range"),
            (Self::Emit, _) if !world.has_position() => {
                return refuse("is emitted by a world-wide entity, which nobody is near");
            }
            _ => {}
        }
        let post = |posting| Effect::Post(posting, tag, pool::copy(record));
        let told = |request| PlayerMessage { tag, request, record: pool::copy(record) };
        world.push(match self {
            Self::Send(to) => post(Posting::Send(to.0, world.handles(Source::Undelivered(tag)))),
            Self::Remind(tick) => post(Posting::Remind(tick.0)),
            Self::Offer(to) => post(Posting::Offer(to.0)),
            Self::Ask(query) => post(Posting::Ask(Box::new(world.timed(query)))),
            Self::Affect(query) => post(Posting::Affect(Box::new(world.timed(query)))),
            Self::HandPlayer(to) => post(Posting::Player(to.0)),
            Self::Tell(request) => Effect::Notify(Notice::Message(told(request))),
            Self::TellChannel(channel) => Effect::Proclaim(Hearers::Channel(channel_id(channel)), told(None)),
            Self::TellZone => Effect::Proclaim(Hearers::Zone, told(None)),
            Self::Emit => Effect::Proclaim(Hearers::Near, told(None)),
        });
        Ok(())
    }
}

impl EngineTick<'_> {
    /// Which tick it is.
    pub fn tick(&self) -> Tick {
        Tick(self.stage.tick)
    }

    /// The game's schema.
    pub fn schema(&self) -> &Schema {
        self.cell.schema()
    }

    /// An entity that has an object, and whether this cell owns it.
    #[inline]
    pub fn find(&mut self, id: EntityId) -> Result<(Subject, bool), Fault> {
        let slot = self.stage.objects.find(id.0).ok_or(Fault::Unknown(id))?;
        let object = self.stage.objects.at(slot);
        Ok((object.subject, object.is_promoted))
    }

    #[inline]
    fn find_kind(&mut self, id: EntityId, kind: Option<Tag>) -> Result<(Subject, bool), Fault> {
        let found = self.find(id)?;
        if kind.is_none_or(|kind| kind == found.0.kind) { Ok(found) } else { Err(Fault::WrongKind(id)) }
    }

    /// The position and the fields of an entity of a kind: as they stand if it is owned, and otherwise as others read them.
    #[inline]
    pub fn read(&mut self, id: EntityId, kind: Tag) -> Result<(DVec3, &[u8]), Fault> {
        let (subject, is_owned) = self.find_kind(id, Some(kind))?;
        let state = match self.stage.objects.at(subject.slot).data.turn {
            Some(number) => {
                self.cell.held_turn(number as usize).map(Turn::into_state).map(|it| (*it.0, &it.1[..]))
            }
            None if is_owned => self.cell.resident(id.0).map(|entity| (entity.at, &entity.record[..])),
            None => self.cell.ghost(id.0).map(|ghost| (ghost.at, ghost.record)),
        };
        state.ok_or(Fault::Unknown(id))
    }

    /// Call it before each of a list of entities is read or written. It has a few at a time fetched from memory together.
    #[inline]
    pub fn fetch_ahead(&mut self, ids: &[u64], index: usize) {
        let Some(ids) = ids.get(index..).filter(|_| index.is_multiple_of(FETCHED_TOGETHER)) else { return };
        let (objects, mut turns) = (&mut self.stage.objects, [None; FETCHED_TOGETHER]);
        turns.iter_mut().zip(ids).for_each(|(slot, &id)| *slot = objects.find(EntityId::from_bits(id).0));
        turns.iter_mut().for_each(|each| *each = each.and_then(|slot| objects.at(slot).data.turn));
        self.cell.fetch_held(turns.iter().flatten().map(|&number| number as usize));
    }

    /// The number of an owned entity's turn. One that sleeps is woken.
    #[inline]
    fn touch(&mut self, id: EntityId, kind: Option<Tag>) -> Result<usize, Fault> {
        let (Subject { slot, .. }, true) = self.find_kind(id, kind)? else { return Err(Fault::NotOwned(id)) };
        if self.stage.objects.at(slot).data.turn.is_none() {
            self.cell.scene().into_iter().for_each(|mut scene| scene.wake(id.0));
            self.hold_turns();
        }
        let number = self.stage.objects.at(slot).data.turn.ok_or(Fault::NotOwned(id))? as usize;
        self.stage.held[number].is_touched = true;
        Ok(number)
    }

    /// The position and the fields of an owned entity of a kind, to be written.
    #[inline]
    pub fn write(&mut self, id: EntityId, kind: Tag) -> Result<(&mut DVec3, &mut Vec<u8>), Fault> {
        let number = self.touch(id, Some(kind))?;
        self.cell.held_turn(number).map(Turn::into_state).ok_or(Fault::Unknown(id))
    }

    /// Runs code with all the powers of an owned entity's `think`.
    pub fn act<R>(&mut self, id: EntityId, code: impl FnOnce(&mut Context) -> R) -> Result<R, Fault> {
        let number = self.touch(id, None)?;
        let Self { cell, runner, stage } = self;
        let mut turn = cell.held_turn(number).ok_or(Fault::Unknown(id))?;
        runner.draws.set(stage.held[number].draws.into());
        runner.has_concluded = false;
        let mut world = Context::new(&turn, runner, None);
        let result = code(&mut world);
        let effects = world.into_effects();
        runner.apply(&mut turn, effects);
        stage.held[number].draws = runner.draws.get() as u32;
        Ok(result)
    }

    /// Makes one of the first entities, in the tick of [`CellEvent::Found`](super::CellEvent::Found).
    pub fn plant(&mut self, kind: Tag, at: DVec3, record: Vec<u8>) -> Result<EntityId, Error> {
        if !self.stage.is_founding {
            return Err(Error::new(
                "an entity needs a parent, except in the tick in which the world is founded",
            ));
        }
        let newborn = newborn(self.schema(), kind, at, record)?;
        Ok(EntityId(self.cell.plant(newborn, Tick::ZERO.0)))
    }

    /// Answers a join with the entity that the player drives. One that the tick leaves unanswered looks on.
    pub fn admit(&mut self, join: usize, kind: Tag, at: DVec3, record: Vec<u8>) -> Result<(), Error> {
        let newborn = newborn(self.schema(), kind, at, record)?;
        self.answer_join(join, Admission::Play(newborn))
    }

    /// Answers a join with a place to look on from.
    pub fn admit_spectator(&mut self, join: usize, at: DVec3) -> Result<(), Error> {
        self.answer_join(join, Admission::Spectate(at))
    }

    /// Turns a player away.
    pub fn refuse(&mut self, join: usize, reason: &str) -> Result<(), Error> {
        self.answer_join(join, Admission::Refuse(shortened(reason)))
    }

    fn answer_join(&mut self, number: usize, admission: Admission) -> Result<(), Error> {
        let join = self.stage.joins.get_mut(number).and_then(Option::take);
        let join = join.ok_or_else(|| Error::new("that join has been answered, or is not of this tick"))?;
        self.cell.admit(&join, admission);
        Ok(())
    }
}
