//! The world as it should be drawn.

use cellmesh_client::{self as machine, Trail};
use cellmesh_wire::Reader;
use cellmesh_wire::schema::Kind;
use glam::{DVec3, Vec3};

use super::Session;
use super::entity::find_field;
use crate::{EntityId, Field};

/// The world a little in the past, so that entities move smoothly between updates. Keep one for each [`Session`].
///
/// It keeps time with the server, also while the zone is slowed, and its delay follows the link's jitter and loss. An
/// entity that is updated seldom is shown up to a second further back. One of which nothing has come in time is carried
/// on for a quarter of a second, and then stands. One that has teleported jumps.
#[derive(Debug, Default)]
pub struct Picture {
    machine: machine::Picture,
    kinds: Vec<Kind>,
    /// The streams that the session has had before this one. Each comes with its schema.
    streams: u32,
    origin: DVec3,
}

impl Picture {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves on to the present. Call it once in each frame, after [`receive`](super::Client::receive).
    pub fn update(&mut self, session: &Session) {
        let stats = session.machine.stats();
        let streams = stats.crossings + stats.resumes + stats.moves;
        let is_new = std::mem::replace(&mut self.streams, streams) != streams || self.kinds.is_empty();
        if let Some(schema) = session.machine.schema().filter(|_| is_new) {
            self.kinds.clone_from(&schema.kinds);
        }
        self.machine.update(session.now, &session.machine);
    }

    /// The world time that it shows, in seconds.
    pub fn time(&self) -> f64 {
        self.machine.time
    }

    /// How many seconds that is behind the newest state that can have arrived. The server is half a round trip
    /// further on.
    pub fn delay(&self) -> f64 {
        self.machine.delay
    }

    /// Moves the point that [`Self::to_local`] measures from. Keep it near the camera.
    pub fn set_origin(&mut self, origin: DVec3) {
        self.origin = origin;
    }

    /// A position from that point, for an engine whose 32-bit floats would be coarse far out.
    pub fn to_local(&self, at: DVec3) -> Vec3 {
        (at - self.origin).as_vec3()
    }

    fn shown<'a>(&'a self, (id, trail): (cellmesh_wire::EntityId, &'a Trail)) -> Option<Shown<'a>> {
        Some(Shown { id: EntityId(id), kind: self.kinds.get(usize::from(trail.kind))?, trail })
    }

    /// An entity, if it is to be drawn.
    pub fn get(&self, id: EntityId) -> Option<Shown<'_>> {
        self.shown((id.0, self.machine.get(id.0)?))
    }

    /// Every entity that is to be drawn, in no particular order. That includes the client's own, as others see it.
    pub fn entities(&self) -> impl Iterator<Item = Shown<'_>> {
        self.machine.iter().filter_map(|each| self.shown(each))
    }
}

/// An entity as it should be drawn now.
#[derive(Clone, Copy)]
pub struct Shown<'a> {
    id: EntityId,
    pub(super) kind: &'a Kind,
    pub(super) trail: &'a Trail,
}

impl<'a> Shown<'a> {
    /// Its id.
    pub fn id(&self) -> EntityId {
        self.id
    }

    /// The name of its kind.
    pub fn kind(&self) -> &'a str {
        &self.kind.name
    }

    /// Where it is, unless it is world-wide. In the plane, z is 0.
    pub fn position(&self) -> Option<DVec3> {
        self.kind.body.map(|_| self.trail.at)
    }

    /// A field that everyone sees. Angles, rotations and floats with a step change smoothly, and all else at once.
    pub fn get<T: Field>(&self, name: &str) -> Option<T> {
        T::read(&mut Reader(&self.trail.value(find_field::<T>(self.kind, name)?)?))
    }

    /// Whether no update has yet come of this time, so that its position is a guess.
    pub fn is_extrapolated(&self) -> bool {
        self.trail.is_extrapolated()
    }

    /// Whether it has teleported since the picture was last updated.
    pub fn has_jumped(&self) -> bool {
        self.trail.has_jumped
    }
}
