//! A map together with the load that each of its cells would own.

use cellmesh_wire::map::Mast;
use glam::DVec3;

use super::crowd::Crowd;
use super::geometry::{Bounds, Shape, Spot};

/// Masts, and for each of them by index the spots that are nearest to it.
#[derive(Clone)]
pub(super) struct Diagram<'a> {
    pub crowd: &'a Crowd,
    pub masts: Vec<Mast>,
    pub members: Vec<Vec<&'a Spot>>,
    pub loads: Vec<f64>,
}

impl<'a> Diagram<'a> {
    pub fn new(masts: Vec<Mast>, crowd: &'a Crowd) -> Self {
        let (members, loads) = (vec![Vec::new(); masts.len()], vec![0.0; masts.len()]);
        let mut diagram = Self { crowd, masts, members, loads };
        diagram.assign();
        diagram
    }

    /// Finds every spot's owner again, after masts have moved.
    pub fn assign(&mut self) {
        self.members.iter_mut().for_each(Vec::clear);
        self.loads.fill(0.0);
        let crowd = self.crowd;
        for patch in &crowd.patches {
            let contenders = self.contenders(patch.bounds, None);
            for spot in &crowd.spots[patch.spots.clone()] {
                if let Some((owner, _)) = self.nearest(&contenders, spot.at) {
                    self.members[owner].push(spot);
                    self.loads[owner] += spot.load;
                }
            }
        }
    }

    /// The masts, `except` one, that may be nearest somewhere in `bounds`.
    pub fn contenders(&self, bounds: Bounds, except: Option<usize>) -> Vec<usize> {
        let mut indices: Vec<_> = (0..self.masts.len()).filter(|&index| Some(index) != except).collect();
        if let Some((best, least)) = self.nearest(&indices, bounds.centre) {
            // The difference of two powers is linear, so it is least at a corner of the box.
            indices.retain(|&index| {
                let mast = &self.masts[index];
                mast.power(bounds.centre) - least
                    <= 2.0 * (mast.at - self.masts[best].at).abs().dot(bounds.half)
            });
        }
        indices
    }

    /// The nearest of some masts to `at`, and its power there; the first of them on a tie.
    pub fn nearest(&self, indices: &[usize], at: DVec3) -> Option<(usize, f64)> {
        let powers = indices.iter().map(|&index| (index, self.masts[index].power(at)));
        powers.reduce(|best, next| if next.1 < best.1 { next } else { best })
    }

    /// Where the bulk of a cell's load lies, if it has any.
    pub fn shape(&self, index: usize) -> Option<Shape> {
        Shape::of_bulk(self.members[index].iter().copied())
    }

    /// The load of the busiest cell.
    pub fn peak(&self) -> f64 {
        self.loads.iter().copied().fold(0.0, f64::max)
    }

    /// Every index, from the idlest cell's to the busiest's.
    pub fn by_rising_load(&self) -> Vec<usize> {
        let mut indices: Vec<_> = (0..self.masts.len()).collect();
        indices.sort_by(|&a, &b| self.loads[a].total_cmp(&self.loads[b]));
        indices
    }

    pub fn is_finite(&self) -> bool {
        self.masts.iter().all(|mast| mast.power(DVec3::ZERO).is_finite())
    }
}
