//! One value to whole numbers, and back.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use super::Lane;
use super::residual::wrap;
use crate::put_varint;
use crate::schema::{FieldType, Scalar, Shape};
use crate::value::Value;

/// The lanes of one value.
pub(super) struct Lanes<T> {
    pub smooth: T,
    pub exact: T,
}

/// How many smooth and exact lanes a field takes; none if it travels as a blob.
pub(super) fn lane_counts(ty: &FieldType) -> Option<(usize, usize)> {
    let (smooth, exact) = match (&ty.scalar, ty.shape) {
        (Scalar::Text(_) | Scalar::Bytes(_), _) | (_, Shape::List(_)) => return None,
        (&Scalar::Floats { count, step: Some(_), .. }, _) => (count, count),
        (&Scalar::Floats { count, wide, .. }, _) => (0, count << u8::from(wide)),
        (Scalar::Angle(_), _) => (1, 0),
        (Scalar::Rotation(_), _) => (3, 1),
        (Scalar::Unsigned(8) | Scalar::Signed(8) | Scalar::Entity, _) => (0, 2),
        _ => (0, 1),
    };
    Some((smooth.into(), usize::from(exact) + usize::from(ty.shape == Shape::Optional)))
}

/// A number's low and high lanes. The high one is zero for all that fit the low one, negative or not.
#[inline]
pub(super) fn split(number: i64) -> (Lane, Lane) {
    (number as Lane, (number.wrapping_sub((number as Lane).into()) >> 32) as Lane)
}

#[inline]
pub(super) fn join(low: Lane, high: Lane) -> i64 {
    (i64::from(high) << 32).wrapping_add(low.into())
}

/// Rounds, without the call that `round` is on the oldest x86-64.
#[inline]
pub(super) fn nearest(value: f64) -> i64 {
    (value + 0.5f64.next_down().copysign(value)) as i64
}

fn to_steps(value: f64, step: f64) -> i64 {
    nearest(value / step)
}

/// Steps per unit of a quaternion's three smallest parts, none of which exceeds the root of a half.
fn rotation_scale(bits: u8) -> f64 {
    f64::from((1u32 << (bits - 1)) - 1) / FRAC_1_SQRT_2
}

/// Fills a scalar's lanes.
pub(super) fn quantize(scalar: &Scalar, value: &Value<'_>, Lanes { smooth, exact }: Lanes<&mut [Lane]>) {
    let whole = |lanes: &mut [Lane], number: i64| {
        lanes.iter_mut().zip(<[Lane; 2]>::from(split(number))).for_each(|(lane, half)| *lane = half)
    };
    let mut stepped = |parts: glam::DVec3, step: f64| {
        for ((low, high), part) in smooth.iter_mut().zip(&mut *exact).zip(parts.to_array()) {
            (*low, *high) = split(to_steps(part, step));
        }
    };
    match (scalar, value) {
        (&Scalar::Floats { step: Some(step), .. }, Value::Narrow(parts, _)) => {
            stepped(parts.as_dvec3(), step)
        }
        (&Scalar::Floats { step: Some(step), .. }, Value::Wide(parts, _)) => stepped(*parts, step),
        (&Scalar::Angle(bits), Value::Narrow(parts, _)) => {
            let steps = to_steps(f64::from(parts.x) % TAU, TAU / f64::from(1u32 << bits));
            smooth[0] = wrap(steps as Lane, bits.into());
        }
        (_, &Value::Bool(value)) => whole(exact, value.into()),
        (_, &Value::Unsigned(value)) => whole(exact, value as i64),
        (_, &Value::Signed(value)) => whole(exact, value),
        (_, &Value::Enum(index, _)) => whole(exact, index.into()),
        (_, &Value::Entity(id)) => whole(exact, id.0 as i64),
        (_, Value::Narrow(parts, _)) => {
            exact.iter_mut().zip(parts.to_array()).for_each(|(lane, part)| *lane = part.to_bits() as Lane)
        }
        (_, Value::Wide(parts, _)) => exact
            .chunks_mut(2)
            .zip(parts.to_array())
            .for_each(|(lanes, part)| whole(lanes, part.to_bits() as i64)),
        (&Scalar::Rotation(bits), Value::Rotation(rotation)) => {
            let parts =
                glam::DVec4::from(rotation.as_dquat()).try_normalize().unwrap_or(glam::DVec4::W).to_array();
            let largest = (0..4).max_by(|&a, &b| parts[a].abs().total_cmp(&parts[b].abs())).unwrap_or(3);
            // Counted down from w, so that lanes of zero are no rotation.
            exact[0] = 3 - largest as Lane;
            for (lane, index) in smooth.iter_mut().zip((0..4).filter(|&index| index != largest)) {
                *lane = (parts[index] * parts[largest].signum() * rotation_scale(bits)).round() as Lane;
            }
        }
        _ => smooth.iter_mut().chain(exact).for_each(|lane| *lane = 0),
    }
}

/// Appends the value that a scalar's lanes stand for, as a record holds it.
pub(super) fn restore(scalar: &Scalar, Lanes { smooth, exact }: Lanes<&[Lane]>, out: &mut Vec<u8>) {
    let whole = |lanes: &[Lane]| join(lanes[0], lanes.get(1).copied().unwrap_or(0)).to_le_bytes();
    match *scalar {
        Scalar::Bool => out.push((exact[0] != 0).into()),
        Scalar::Unsigned(bytes) | Scalar::Signed(bytes) => out.extend(&whole(exact)[..bytes.into()]),
        Scalar::Entity => out.extend(whole(exact)),
        Scalar::Enum(_) => put_varint(out, exact[0] as u64),
        Scalar::Angle(bits) => {
            let steps = f64::from(smooth[0].rem_euclid(1 << bits));
            out.extend(((steps * TAU / f64::from(1u32 << bits)) as f32).to_le_bytes())
        }
        Scalar::Floats { wide: true, step: None, .. } => out.extend(exact.chunks(2).flat_map(whole)),
        Scalar::Floats { step: None, .. } => out.extend(exact.iter().flat_map(|lane| lane.to_le_bytes())),
        Scalar::Floats { wide, step: Some(step), .. } => {
            for (&low, &high) in smooth.iter().zip(exact) {
                let value = join(low, high) as f64 / (1.0 / step);
                if wide { out.extend(value.to_le_bytes()) } else { out.extend((value as f32).to_le_bytes()) }
            }
        }
        Scalar::Rotation(bits) => {
            let small = [0, 1, 2].map(|index| f64::from(smooth[index]) / rotation_scale(bits));
            let largest = (1.0 - small.iter().map(|part| part * part).sum::<f64>()).max(0.0).sqrt();
            let (before, after) = small.split_at(3 - (exact[0] & 3) as usize);
            out.extend(
                before.iter().chain([&largest]).chain(after).flat_map(|&part| (part as f32).to_le_bytes()),
            );
        }
        Scalar::Text(_) | Scalar::Bytes(_) => {}
    }
}
