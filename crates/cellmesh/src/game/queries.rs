//! Rays, sweeps and areas: at once within the sense range, and in K ticks at any reach.

use cellmesh_cell::{Occasion, Sensed};
use cellmesh_wire::query::{self as wire, MAX_FINDS, MAX_IGNORED, Touch};
use cellmesh_wire::schema::{MAX_LENGTH, Schema, sound_turn};
use cellmesh_wire::trail::Pose;
use cellmesh_wire::{Moment, Tick};
use glam::{DVec3, Quat};

use super::context::Posting;
use super::handlers::Source;
use super::{Context, Neighbour, Shape, update};
use crate::__private::from_record;
use crate::{EntityId, Game, Message, Position, State};

/// The longest that [`Game::max_rewind`] allows.
const MAX_REWIND_S: f64 = 1.0;

/// Something to look for in space, with [`Context::query`], [`Context::ask`] or [`Context::affect`].
///
/// It meets entities where they stood at the end of the last tick, and never the one that asks. One with a place or
/// a size that is not finite, a negative size or no direction finds nothing. A length may be infinite.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query {
    pub(super) query: wire::Query,
    rewind_s: f64,
}

impl Query {
    /// A line. It meets the entities that have a shape, until the level stops it.
    pub fn ray<P: Position>(origin: P, direction: P, length: f64) -> Self {
        Self::sweep(Shape::ball(0.0), origin, direction, length)
    }

    /// A shape that goes along a line. It meets what a ray does, but can leave a wall that it starts against.
    pub fn sweep<P: Position>(shape: Shape, origin: P, direction: P, length: f64) -> Self {
        let mut sweep = Self::area(shape, origin);
        sweep.query.path = Some((direction.to_space().normalize_or_zero(), length.clamp(-1.0, MAX_LENGTH)));
        sweep
    }

    /// A shape that stands still. It meets every entity that it touches, with or without a shape, unless the level
    /// lies between their two positions.
    pub fn area(shape: Shape, at: impl Position) -> Self {
        let query = wire::Query {
            solid: shape.0,
            pose: Pose { at: at.to_space(), turn: Quat::IDENTITY },
            path: None,
            only: None,
            ignored: Vec::new(),
            heeds_level: true,
            limit: MAX_FINDS,
            moment: Moment::default(),
        };
        Self { query, rewind_s: 0.0 }
    }

    /// Turns its shape.
    pub fn rotated(mut self, rotation: Quat) -> Self {
        self.query.pose.turn = sound_turn(rotation);
        self
    }

    /// Has it meet only the entities of a kind, or with a group.
    pub fn only<S: State>(mut self) -> Self {
        self.query.only = Some(S::TAG);
        self
    }

    /// Has it pass over some entities, such as the vehicle that the shooter is in.
    ///
    /// # Panics
    /// If it is given more than 64 in all.
    pub fn ignoring(mut self, ids: impl IntoIterator<Item = EntityId>) -> Self {
        self.query.ignored.extend(ids.into_iter().map(|id| id.0));
        assert!(self.query.ignored.len() <= MAX_IGNORED, "a query ignores at most {MAX_IGNORED} entities");
        self
    }

    /// Has it take no notice of the level.
    pub fn through_level(mut self) -> Self {
        self.query.heeds_level = false;
        self
    }

    /// Has it find only the nearest so many; at most 4,096, which is the default. An effect reaches all regardless.
    pub fn limit(mut self, count: usize) -> Self {
        self.query.limit = count.min(MAX_FINDS);
        self
    }

    /// Has it meet entities where they stood so many seconds earlier, up to the game's
    /// [`max_rewind`](Game::max_rewind), **which is 0 until the game sets it**. For a player's shot, give it
    /// [`Context::view_lag`]. It meets none that has since been born, died, teleported or got onto a carrier.
    pub fn rewound(self, seconds: f64) -> Self {
        Self { rewind_s: seconds, ..self }
    }
}

/// An entity that a query has met.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Found<'a> {
    /// Its id.
    pub id: EntityId,
    /// How far along the line, or for an area, how far the two positions are apart.
    pub distance: f64,
    /// Where its surface was met, or for an area, its position.
    pub point: DVec3,
    /// Straight out of that surface, or for an area, towards the area's position.
    pub normal: DVec3,
    /// The entity, at the position where it was met. In a far query's findings its fields are up to K ticks newer.
    pub target: Neighbour<'a>,
}

/// Where the level has stopped a ray or a sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Wall {
    /// How far along the line.
    pub distance: f64,
    /// Where.
    pub point: DVec3,
    /// Straight out of the surface.
    pub normal: DVec3,
}

/// All that a query has met.
#[derive(Clone)]
#[non_exhaustive]
pub struct Findings<'a> {
    /// The entities: nearest first, then by id.
    pub entities: Vec<Found<'a>>,
    /// The level, which is beyond them all.
    pub wall: Option<Wall>,
}

impl<'a> Findings<'a> {
    fn new(
        schema: &'a Schema,
        found: impl Iterator<Item = (Sensed<'a>, Touch)>,
        wall: Option<Touch>,
    ) -> Self {
        let entities = found.map(|(sensed, Touch { distance, point, normal })| {
            let target = Neighbour::new(schema, sensed);
            Found { id: target.id(), distance, point, normal, target }
        });
        let wall = wall.map(|Touch { distance, point, normal }| Wall { distance, point, normal });
        Self { entities: entities.collect(), wall }
    }
}

/// What an entity does with the answer to a query that it has [asked](Context::ask).
pub trait Examine<M: Message>: State {
    /// Runs once for each query, with the message that was left with it.
    fn examine(&mut self, message: M, findings: Findings, world: &mut Context);
}

impl Game {
    /// How far back a query can be [rewound](Query::rewound), in seconds: up to 1, and 0 by default. It should cover
    /// a player's round trip and two updates. Cells then copy more of their neighbours, by the way that the fastest
    /// kind goes in this time.
    pub fn max_rewind(mut self, seconds: f64) -> Self {
        if !(0.0..=MAX_REWIND_S).contains(&seconds) {
            return self.mistaken(format!("max_rewind is {seconds}; it must be 0 to {MAX_REWIND_S} s"));
        }
        self.rewind_s = seconds;
        self
    }

    /// Lets a kind or a group [`ask`](Context::ask) with a type of message.
    pub fn on_findings<S: Examine<M>, M: Message>(self) -> Self {
        self.message::<M>(false).handler::<S>(Source::Findings(M::TAG), |turn, runner, origin, record| {
            let Occasion::Answer(inquiry) = origin.occasion else { return };
            update(turn, runner, None, |state: &mut S, world| {
                let found = inquiry.finds.iter().map(|&wire::Find { id, kind, at, touch, ref record }| {
                    let distance = world.turn.senses().distance_to(at).unwrap_or_default();
                    (Sensed { id, kind, at, distance, record }, touch)
                });
                let findings = Findings::new(world.schema(), found, inquiry.wall);
                state.examine(from_record(DVec3::ZERO, record), findings, world);
            });
        })
    }
}

impl<'a> Context<'a> {
    pub(super) fn timed(&self, Query { query, rewind_s }: Query) -> wire::Query {
        let rules = self.rules();
        let lag = rules.moment_at(rewind_s).0.clamp(0, Moment::end_of(Tick(rules.rewind_ticks.into())).0);
        wire::Query { moment: Moment(Moment::end_of(self.tick().0 - 1).0 - lag), ..query }
    }

    /// What a query meets among the entities whose positions are within the sense range, and in the whole level.
    pub fn query(&self, query: Query) -> Findings<'a> {
        let (found, wall) = self.turn.senses().query(self.timed(query));
        Findings::new(self.schema(), found.into_iter(), wall)
    }

    /// The first entity that [`Self::query`] finds with a [`Query::ray`].
    pub fn raycast<P: Position>(&self, origin: P, direction: P, length: f64) -> Option<Found<'a>> {
        self.query(Query::ray(origin, direction, length).limit(1)).entities.pop()
    }

    /// Starts a query of any reach. In K ticks this entity [examines](Examine) what it has met, with the message.
    /// It misses an entity that dies, lands from a teleport or gets onto a carrier in the first half of that time.
    ///
    /// # Panics
    /// If this entity's kind has no [`on_findings`](Game::on_findings) for this type.
    pub fn ask<M: Message>(&self, query: Query, message: M) {
        assert!(
            self.handles(Source::Findings(M::TAG)),
            "`{}` is asked with by a kind that has no `.on_findings()` for it",
            M::NAME
        );
        self.post(Posting::Ask(Box::new(self.timed(query))), &message);
    }

    /// Sends a message to every entity that a query of any reach meets. Each handles it once, in K ticks. It misses
    /// those that [`Self::ask`] would.
    ///
    /// # Panics
    /// As [`Self::send`] does.
    pub fn affect<M: Message>(&self, query: Query, message: M) {
        self.post(Posting::Affect(Box::new(self.timed(query))), &message);
    }

    /// How many seconds older than the last tick the picture was that the player claims to have seen when it made
    /// [`Self::input`]. It is at most the game's [`max_rewind`](Game::max_rewind), and 0 without a player.
    pub fn view_lag(&self) -> f64 {
        self.turn.view_lag()
    }
}
