//! Lanes that change smoothly, coded as what a prediction of their change leaves over.

use super::bits::{unzigzag, width_of, zigzag};
use super::{BitReader, BitWriter, Lane, code_bits};

/// The ways to code them, by the zeros that come before: the residual at the order that the prediction suggests,
/// the same at a higher order, the change with no prediction, and the residual at an order that is spelt out.
const WAYS: u32 = 4;
const UNPREDICTED: u32 = 2;
const SPELT: u32 = 3;
const SPELT_BITS: u32 = 4;

/// A predicted change of up to three lanes.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Guess {
    pub change: [Lane; 3],
    /// The order of the code that should suit the residual.
    pub order: u32,
}

impl Guess {
    /// A change that may be wrong by some share of itself.
    #[inline]
    pub fn of(change: [Lane; 3]) -> Self {
        Self { change, order: Self::width(change).saturating_sub(3) }
    }

    #[inline]
    pub fn width(change: [Lane; 3]) -> u32 {
        width_of(change.into_iter().fold(0, |all, part| all | part.unsigned_abs())).min(28)
    }

    /// What is predicted in a way of coding that is not spelt out, and the order.
    #[inline]
    fn in_way(self, way: u32) -> ([Lane; 3], u32) {
        match way {
            UNPREDICTED => ([0; 3], Self::width(self.change).max(5)),
            _ => (self.change, self.order + 2 * way),
        }
    }

    /// Writes `lanes`, which were `last`. They wrap at `bits` bits.
    pub fn write(self, last: &[Lane], lanes: &[Lane], bits: u32, out: &mut BitWriter) {
        let residuals = |change: [Lane; 3]| {
            let lanes = lanes.iter().zip(last).zip(change);
            lanes.map(move |((new, old), change)| {
                zigzag(wrap(new.wrapping_sub(*old).wrapping_sub(change), bits))
            })
        };
        let widest = width_of(residuals(self.change).fold(0, |all, each| all | each));
        let spelt = (widest / 2).min((1 << SPELT_BITS) - 1);
        let coding = |way: u32| if way == SPELT { (self.change, 2 * spelt) } else { self.in_way(way) };
        let cost = |&way: &u32| {
            let (change, order) = coding(way);
            let choice = if way == SPELT { SPELT + SPELT_BITS } else { way + 1 };
            choice + residuals(change).map(|each| code_bits(each, order)).sum::<u32>()
        };
        let way = (0..WAYS).min_by_key(cost).unwrap_or(SPELT);
        match way {
            SPELT => out.put(u64::from(spelt) << SPELT, SPELT + SPELT_BITS),
            _ => out.put(1 << way, way + 1),
        }
        let (change, order) = coding(way);
        residuals(change).for_each(|each| out.put_code(each, order));
    }

    /// Reads what [`Self::write`] wrote into `lanes`, which hold what they last were.
    #[inline]
    pub fn read(self, lanes: &mut [Lane], bits: u32, from: &mut BitReader<'_>) {
        let (change, order) = match from.get_zeros(SPELT) {
            SPELT => (self.change, 2 * from.get(SPELT_BITS) as u32),
            way => self.in_way(way),
        };
        for (lane, change) in lanes.iter_mut().zip(change) {
            *lane = wrap(lane.wrapping_add(change).wrapping_add(unzigzag(from.get_code(order))), bits);
        }
    }
}

/// The signed number in the low `bits` bits.
#[inline]
pub(super) fn wrap(number: Lane, bits: u32) -> Lane {
    number << (Lane::BITS - bits) >> (Lane::BITS - bits)
}
