//! Grapes: named regions of a zone.

use std::ops::RangeBounds;

use cellmesh_wire::schema::{self, Region};

use crate::{Game, Position};

/// A named region of a zone, with limits on the cells that serve it. Give it to [`Game::grape`].
///
/// A place belongs to the innermost grape that it is in. The game's code cannot tell: entities, sight, messages and
/// shots cross a grape's edge as they cross any border between cells.
///
/// ```
/// use cellmesh::sim::Simulation;
/// use cellmesh::{DVec3, Game, Grape};
///
/// let city = Grape::cuboid("city", DVec3::new(-50.0, -50.0, 890.0), DVec3::new(50.0, 50.0, 950.0)).cells(2..=8);
/// let planet = Grape::ball("planet", DVec3::ZERO, 1000.0).cells(1..).containing(city);
/// let station = Grape::ball("station", DVec3::X * 5000.0, 100.0).cells(..=1);
/// let game = Game::new("space").grape(planet).grape(station);
///
/// let mut sim = Simulation::builder(&game).cells(4).start()?;
/// let mut served: Vec<_> = sim.status().cells().iter().map(|cell| cell.grapes().join(" and ")).collect();
/// served.sort();
/// assert_eq!(served, ["city", "city", "planet", "zone and station"]);
/// # Ok::<(), cellmesh::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Grape {
    own: schema::Grape,
    /// All that is inside it, at any depth.
    inner: Vec<schema::Grape>,
}

impl Grape {
    fn new<P: Position>(name: &str, low: P, high: P, radius: f64) -> Self {
        let region = Region { low: low.to_space(), high: high.to_space(), radius, flat: P::FLAT };
        let (parent, most) = (schema::Grape::ZONE.into(), schema::Grape::UNLIMITED);
        Self { own: schema::Grape { name: name.into(), parent, region, least: 0, most }, inner: Vec::new() }
    }

    /// A box along the axes. With `DVec2` corners it has no top or bottom.
    pub fn cuboid<P: Position>(name: &str, low: P, high: P) -> Self {
        Self::new(name, low, high, 0.0)
    }

    /// A ball. With a `DVec2` centre it is a disc with no top or bottom.
    pub fn ball(name: &str, centre: impl Position, radius: f64) -> Self {
        Self::new(name, centre, centre, radius)
    }

    /// The least cells that it has to itself, and the most that serve it, not counting those of the grapes inside
    /// it. By default `0..`: it shares a cell while it is small, and gets as many as its load earns.
    ///
    /// A world with too few cells for every grape's least still runs, on those that there are.
    pub fn cells(mut self, count: impl RangeBounds<usize>) -> Self {
        (self.own.least, self.own.most) = super::counts::ends(&count, (0, schema::Grape::UNLIMITED));
        self
    }

    /// Adds a grape that lies wholly inside this one, and overlaps no other that is added here.
    pub fn containing(mut self, mut child: Self) -> Self {
        child.own.parent.clone_from(&self.own.name);
        self.inner.push(child.own);
        self.inner.extend(child.inner);
        self
    }
}

impl Game {
    /// Adds a [`Grape`], with all that it contains. It may overlap no other. A game may have 256, nested 8 deep, each
    /// with a name of its own. What none covers is the grape `zone`.
    pub fn grape(mut self, grape: Grape) -> Self {
        self.grapes.push(grape.own);
        self.grapes.extend(grape.inner);
        self
    }
}
