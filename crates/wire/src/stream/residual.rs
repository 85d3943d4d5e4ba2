//! Lanes that change smoothly, coded as what a prediction of their change leaves over.

use super::bits::{rice_bits, unzigzag, width_of, zigzag};
use super::{BitReader, BitWriter, Lane};

/// The ways to code them, by the zeros that come before: the residual at the orders that the prediction suggests,
/// the same at higher orders, the change with no prediction, and the residual at an order that is spelt out.
const WAYS: u32 = 4;
const UNPREDICTED: u32 = 2;
const SPELT: u32 = 3;
const SPELT_BITS: u32 = 4;

/// A predicted change of up to three lanes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Guess {
    pub change: [Lane; 3],
    /// The orders of the codes that should suit the residuals.
    pub orders: [u32; 3],
}

/// The bits in the largest of some magnitudes, up to 28.
#[inline]
pub(super) fn widest(parts: [Lane; 3]) -> u32 {
    width_of(parts.into_iter().fold(0, |all, part| all | part.unsigned_abs())).min(28)
}

impl Guess {
    /// A change whose parts may be wrong by some share of themselves, and of the whole.
    #[inline]
    pub fn of(change: [Lane; 3]) -> Self {
        let whole = widest(change);
        Self {
            change,
            orders: change.map(|part| (whole + widest([part, 0, 0])).div_ceil(2).saturating_sub(3)),
        }
    }

    /// What is predicted in a way of coding, and the orders.
    #[inline]
    fn in_way(self, way: u32, spelt: u32) -> Self {
        match way {
            SPELT => Self { orders: [2 * spelt; 3], ..self },
            UNPREDICTED => Self { change: [0; 3], orders: [widest(self.change).max(6) - 1; 3] },
            _ => Self { orders: self.orders.map(|order| order + 2 * way), ..self },
        }
    }

    /// Writes `lanes`, which were `last`. They wrap at `bits` bits.
    #[inline]
    pub fn write(self, last: &[Lane], lanes: &[Lane], bits: u32, out: &mut BitWriter) {
        let (count, mut moved) = (lanes.len().min(3), [0; 3]);
        moved
            .iter_mut()
            .zip(lanes.iter().zip(last))
            .for_each(|(moved, (new, old))| *moved = new.wrapping_sub(*old));
        let residuals = |guess: Self| {
            (0..count).map(move |lane| {
                (zigzag(wrap(moved[lane].wrapping_sub(guess.change[lane]), bits)), guess.orders[lane])
            })
        };
        let (mut way, mut spelt) = (0, 0);
        // Mostly the first way cannot be beaten, and the others need not be tried.
        if residuals(self).any(|(residual, order)| residual >> order > 2) {
            spelt = width_of(residuals(self).fold(0, |all, each| all | each.0) >> 1) / 2;
            let cost = |&way: &u32| {
                let choice = if way == SPELT { SPELT + SPELT_BITS } else { way + 1 };
                residuals(self.in_way(way, spelt))
                    .fold(choice, |sum, (residual, order)| sum + rice_bits(residual, order))
            };
            way = (0..WAYS).min_by_key(cost).unwrap_or(SPELT);
        }
        match way {
            SPELT => out.put(u64::from(spelt) << SPELT, SPELT + SPELT_BITS),
            _ => out.put(1 << way, way + 1),
        }
        residuals(self.in_way(way, spelt)).for_each(|(residual, order)| out.put_rice(residual, order));
    }

    /// Reads what [`Self::write`] wrote into `lanes`, which hold what they last were.
    #[inline(always)]
    pub fn read(self, lanes: &mut [Lane], bits: u32, from: &mut BitReader<'_>) {
        let way = from.get_zeros(SPELT);
        let Self { change, orders } =
            self.in_way(way, if way == SPELT { from.get(SPELT_BITS) as u32 } else { 0 });
        for ((lane, change), order) in lanes.iter_mut().zip(change).zip(orders) {
            *lane = wrap(lane.wrapping_add(change).wrapping_add(unzigzag(from.get_rice(order))), bits);
        }
    }
}

/// The signed number in the low `bits` bits.
#[inline]
pub(super) fn wrap(number: Lane, bits: u32) -> Lane {
    number << (Lane::BITS - bits) >> (Lane::BITS - bits)
}
