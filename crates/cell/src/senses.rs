//! What one entity can read of the others. The cell's own entities and its ghosts come from one mirror, by one
//! path, so they cannot look different.

use cellmesh_wire::entity::Move;
use cellmesh_wire::mirror::Image;
use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::{EntityId, Tick, news};
use glam::DVec3;

use crate::zone::Zone;

/// What a cell keeps of each entity that it can sense.
#[derive(Debug, Default)]
pub(crate) struct Ghost {
    pub record: Vec<u8>,
    pub moving: Option<Move>,
    /// Worked out only for the journal.
    pub digest: u64,
}

/// Another entity, as it stood at the end of the last tick, or K ticks ago if it is world-wide.
#[derive(Clone, Copy, Debug)]
pub struct Sensed<'a> {
    /// Which entity.
    pub id: EntityId,
    /// Its kind.
    pub kind: KindIndex,
    /// Its position.
    pub at: DVec3,
    /// How far that is from the reader.
    pub distance: f64,
    /// The fields that other entities read.
    pub record: &'a [u8],
}

/// One entity's view of the zone.
#[derive(Clone, Copy, Debug)]
pub struct Senses<'a> {
    zone: &'a Zone,
    reader: EntityId,
    /// Where it senses from, and how far.
    ball: Option<(DVec3, f64)>,
}

impl<'a> Senses<'a> {
    pub(crate) fn new(zone: &'a Zone, reader: EntityId, ball: Option<(DVec3, f64)>) -> Self {
        Self { zone, reader, ball }
    }

    /// The tick in progress.
    pub fn tick(self) -> Tick {
        self.zone.tick
    }

    /// The game's schema.
    pub fn schema(self) -> &'a Schema {
        &self.zone.schema
    }

    /// The ball within `radius` and the sense range. Reading a chunk of it that is not ready makes the tick stale.
    fn reach(self, radius: f64) -> Option<(DVec3, f64)> {
        let (centre, sense) = self.ball.filter(|_| radius >= 0.0)?;
        let radius = radius.min(sense);
        if !self.zone.grid.touched(centre, radius).all(|chunk| self.zone.interest.is_ready(chunk)) {
            self.zone.mark_stale("a chunk was read before it was subscribed");
        }
        Some((centre, radius))
    }

    fn images(self, radius: f64, mut visit: impl FnMut(&'a Image<Ghost>, f64)) {
        let Some((centre, radius)) = self.reach(radius) else { return };
        for chunk in self.zone.grid.touched(centre, radius) {
            for image in self.zone.scene.in_chunk(chunk) {
                let squared = image.at.distance_squared(centre);
                if squared <= radius * radius && image.id != self.reader {
                    visit(image, squared);
                }
            }
        }
    }

    fn sensed(image: &'a Image<Ghost>, squared: f64) -> Sensed<'a> {
        Sensed {
            id: image.id,
            kind: image.kind,
            at: image.at,
            distance: squared.sqrt(),
            record: &image.data.record,
        }
    }

    /// The other entities within `radius` and the sense range: nearest first, then by id.
    pub fn within(self, radius: f64) -> Vec<Sensed<'a>> {
        let mut found = Vec::new();
        self.images(radius, |image, squared| found.push(Self::sensed(image, squared)));
        found.sort_unstable_by(|a, b| a.distance.total_cmp(&b.distance).then(a.id.cmp(&b.id)));
        found
    }

    /// One other entity, if it is within the sense range.
    pub fn find(self, id: EntityId) -> Option<Sensed<'a>> {
        let (centre, sense) = self.reach(f64::INFINITY)?;
        let image = self.zone.scene.find(id).filter(|_| id != self.reader)?;
        let squared = image.at.distance_squared(centre);
        (squared <= sense * sense).then(|| Self::sensed(image, squared))
    }

    /// The first sensed entity whose sphere a ray meets within `length`, and how far along the ray that is.
    pub fn raycast(self, origin: DVec3, direction: DVec3, length: f64) -> Option<(Sensed<'a>, f64)> {
        let direction = direction.try_normalize()?;
        let mut first: Option<(Sensed<'a>, f64)> = None;
        self.images(f64::INFINITY, |image, squared| {
            let radius = self.zone.body(image.kind).map_or(0.0, |body| body.radius);
            let offset = image.at - origin;
            let closest = offset.dot(direction);
            let half_chord_squared = radius * radius - (offset - direction * closest).length_squared();
            if radius > 0.0 && half_chord_squared >= 0.0 {
                let half_chord = half_chord_squared.sqrt();
                let along = (closest - half_chord).max(0.0);
                let is_first =
                    first.is_none_or(|(other, other_along)| (along, image.id) < (other_along, other.id));
                if closest + half_chord >= 0.0 && along <= length && is_first {
                    first = Some((Self::sensed(image, squared), along));
                }
            }
        });
        first
    }

    /// The world-wide entities, by id.
    pub fn worldwide(self) -> impl Iterator<Item = Sensed<'a>> {
        self.zone.bulletin.iter().map(|(id, kind, record)| Sensed {
            id,
            kind,
            at: DVec3::ZERO,
            distance: 0.0,
            record,
        })
    }

    /// The sums of the digests of all that is in range, and of the world-wide entities.
    pub(crate) fn digests(self) -> (u64, u64) {
        let mut near = 0u64;
        self.images(f64::INFINITY, |image, _| near = near.wrapping_add(image.data.digest));
        let digests = self.worldwide().map(|each| news::digest(each.id, each.kind, each.at, each.record));
        (near, digests.fold(0, u64::wrapping_add))
    }
}
