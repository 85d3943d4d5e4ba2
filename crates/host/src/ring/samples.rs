//! What one host can tell of the whole ring from the claims of others that it has met at random.

use std::collections::VecDeque;

use cellmesh_wire::CellId;

use super::curve::RingKey;
use super::table::Claim;

const KEPT: usize = 32;

#[derive(Debug, Default)]
pub(super) struct Samples(VecDeque<Claim>);

impl Samples {
    pub fn add(&mut self, claim: Claim) {
        self.forget(claim.host);
        self.0.truncate(KEPT - 1);
        self.0.push_front(claim);
    }

    pub fn forget(&mut self, host: CellId) {
        self.0.retain(|claim| claim.host != host);
    }

    /// The key that lies a share of all hosts on from another. Ranges are narrow where crowds are, so the samples' starts
    /// are used as a histogram with the same count in each bucket.
    pub fn key_after(&self, start: RingKey, share: f64) -> RingKey {
        let mut edges: Vec<_> =
            self.0.iter().map(|claim| f64::from(claim.range.first.wrapping_sub(start))).collect();
        edges.extend([0.0, f64::from(u32::MAX)]);
        edges.sort_by(f64::total_cmp);
        let place = share.clamp(0.0, 0.999) * (edges.len() - 1) as f64;
        let (low, high) = (edges[place as usize], edges[place as usize + 1]);
        start.wrapping_add((low + (high - low) * place.fract()) as u32)
    }

    /// The median is beyond any one liar, but the mean is what is to be shared. So no sample counts for more than `most`.
    pub fn mean_load(&self, most: f64) -> Option<f64> {
        let sum: f64 = self.0.iter().map(|claim| f64::from(claim.load).min(most)).sum();
        (!self.0.is_empty()).then(|| (sum + most) / (self.0.len() + 1) as f64)
    }

    pub fn take_lightest(&mut self) -> Option<Claim> {
        let place = (0..self.0.len()).min_by_key(|&place| self.0[place].load)?;
        self.0.remove(place)
    }
}

#[cfg(test)]
mod tests {
    use cellmesh_wire::Tick;

    use super::*;
    use crate::ring::KeyRange;

    #[test]
    fn a_share_of_the_hosts_is_not_a_share_of_the_keys() {
        let mut samples = Samples::default();
        for host in 1..=31 {
            samples.add(Claim {
                host: CellId(host),
                range: KeyRange::of(5000 + 10 * host),
                load: 0,
                as_of: Tick(0),
            });
        }
        assert_eq!(samples.key_after(5000, 0.5), 5160);
    }
}
