//! Chunks: the cubes, or in a flat zone the columns, that peers subscribe to.

use glam::DVec3;
use serde::{Deserialize, Serialize};

/// The side of a chunk in a game in which nothing senses or moves.
const DEFAULT_SIDE: f64 = 64.0;

/// A chunk's coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Chunk(pub [i64; 3]);

impl Chunk {
    /// Where gateways find the world-wide entities. No position falls in it.
    pub const WORLDWIDE: Self = Self([i64::MIN; 3]);
}

/// A way to cut a zone into chunks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    per_unit: f64,
    flat: bool,
}

impl Grid {
    /// Chunks with at least this side. An infinite one gives a single chunk.
    pub fn new(side: f64, flat: bool) -> Self {
        // The slack keeps a point at exactly one side's distance in the next chunk, whatever the rounding.
        Self { per_unit: 1.0 / if side > 0.0 { side * 1.001 } else { DEFAULT_SIDE }, flat }
    }

    /// The chunk that a point is in.
    #[inline]
    pub fn chunk_of(&self, at: DVec3) -> Chunk {
        const FAR: i64 = 1 << 60;
        let cut = |part: f64| floor(part * self.per_unit).clamp(-FAR, FAR);
        Chunk([cut(at.x), cut(at.y), if self.flat { 0 } else { cut(at.z) }])
    }

    /// A chunk that [`Self::chunk_of`] gave, and all that touch it.
    pub fn around(&self, Chunk([x, y, z]): Chunk) -> impl Iterator<Item = Chunk> + use<> {
        let reach = i64::from(self.per_unit > 0.0);
        let up = if self.flat { 0 } else { reach };
        between(Chunk([x - reach, y - reach, z - up]), Chunk([x + reach, y + reach, z + up]))
    }

    /// The chunks that a ball touches. Its radius must not exceed the side.
    pub fn touched(&self, centre: DVec3, radius: f64) -> impl Iterator<Item = Chunk> + use<> {
        let (Chunk(low), Chunk(high)) = (self.chunk_of(centre - radius), self.chunk_of(centre + radius));
        // Where doubles are coarser than chunks, rounding could otherwise make the range vast.
        let Chunk(middle) = self.chunk_of(centre);
        let near = |ends: [i64; 3]| Chunk([0, 1, 2].map(|i| ends[i].clamp(middle[i] - 1, middle[i] + 1)));
        between(near(low), near(high))
    }
}

fn between(Chunk(low): Chunk, Chunk(high): Chunk) -> impl Iterator<Item = Chunk> {
    (low[0]..=high[0]).flat_map(move |x| {
        (low[1]..=high[1]).flat_map(move |y| (low[2]..=high[2]).map(move |z| Chunk([x, y, z])))
    })
}

/// Without the call that `f64::floor` is on the oldest x86-64.
#[inline]
fn floor(number: f64) -> i64 {
    let whole = number as i64;
    whole.saturating_sub((number < whole as f64).into())
}
