//! The entities that could soon cross the edge of one client's range, so that only they need measuring.
//!
//! They are kept in order of how far they were from it, in bands. A band is looked at once something can have moved
//! that far.

use cellmesh_wire::cache::prefetch;

use super::index::Found;
use super::sight::Scene;
use super::table::Slot;

const BANDS: usize = 8;
/// Marks an entity that is in range.
const INSIDE: Slot = 1 << 31;

#[derive(Debug, Default)]
pub(super) struct Edge {
    slots: Vec<Slot>,
    /// Where each band ends.
    ends: [u32; BANDS],
}

impl Edge {
    #[inline]
    pub fn prefetch(&self) {
        prefetch(&*self.slots);
    }

    /// Lists those within a margin of the edge, of all that have been `found` up to that margin beyond it.
    pub fn list(&mut self, scene: Scene<'_>, found: &[Found], margin: f64) {
        let reach = scene.sight.reach;
        // This never overstates a distance from the edge, and needs no root.
        let (square, per_square) =
            ((reach * reach) as f32, (0.999 * BANDS as f64 / margin / (2.0 * reach + margin)) as f32);
        let band_of =
            |found: &Found| ((found.squared() - square).abs() * per_square).min(BANDS as f32) as u8 as usize;
        let mut places = [0u32; BANDS + 1];
        found.iter().for_each(|found| places[band_of(found)] += 1);
        places.iter_mut().fold(0, |start, place| start + std::mem::replace(place, start));
        self.slots.resize(found.len(), 0);
        for found in found {
            let place = &mut places[band_of(found)];
            (self.slots[*place as usize], *place) = (found.slot(), *place + 1);
        }
        self.ends.copy_from_slice(&places[..BANDS]);
        self.slots.truncate(self.ends[BANDS - 1] as usize);
        self.slots.iter_mut().for_each(|slot| *slot |= INSIDE * Slot::from(scene.is_in_reach(*slot)));
    }

    /// Tells of each that has crossed, and whether inwards, now that a share of the margin has been used.
    #[inline]
    pub fn follow(&mut self, scene: Scene<'_>, used: f64, mut crossed: impl FnMut(Slot, bool)) {
        let end = self.ends[((used * BANDS as f64) as usize).min(BANDS - 1)];
        for each in &mut self.slots[..end as usize] {
            if scene.is_in_reach(*each & !INSIDE) != (*each & INSIDE != 0) {
                *each ^= INSIDE;
                crossed(*each & !INSIDE, *each & INSIDE != 0);
            }
        }
    }
}
