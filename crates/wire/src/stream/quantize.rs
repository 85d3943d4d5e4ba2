//! One value to whole numbers, and back.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use crate::put_varint;
use crate::schema::Scalar;
use crate::value::Value;

/// How many lanes a scalar takes; none if it travels as a blob.
pub(super) fn lane_count(scalar: &Scalar) -> usize {
    match *scalar {
        Scalar::Floats { count, .. } => count.into(),
        Scalar::Rotation(_) => 4,
        Scalar::Text(_) | Scalar::Bytes(_) => 0,
        _ => 1,
    }
}

/// The most bits that a change of one of a scalar's lanes takes.
pub(super) fn max_change_bits(scalar: &Scalar) -> usize {
    let width = match *scalar {
        Scalar::Bool => 1,
        Scalar::Unsigned(bytes) | Scalar::Signed(bytes) => 8 * usize::from(bytes),
        Scalar::Floats { wide: false, step: None, .. } => 32,
        Scalar::Angle(bits) | Scalar::Rotation(bits) => bits.into(),
        Scalar::Enum(_) => 16,
        _ => 64,
    };
    10 + width
}

#[inline]
pub(super) fn to_steps(value: f64, step: f64) -> i64 {
    (value / step).round() as i64
}

/// Dividing gives 0.07 for 7 steps of 0.01, where multiplying gives 0.07000000000000001.
#[inline]
pub(super) fn from_steps(steps: i64, step: f64) -> f64 {
    steps as f64 / (1.0 / step)
}

/// Steps per unit of a quaternion's three smallest parts, none of which exceeds the root of a half.
fn rotation_scale(bits: u8) -> f64 {
    f64::from((1u32 << (bits - 1)) - 1) / FRAC_1_SQRT_2
}

/// Fills a scalar's lanes.
pub(super) fn quantize(scalar: &Scalar, value: &Value<'_>, lanes: &mut [i64]) {
    match (scalar, value) {
        (_, &Value::Bool(value)) => lanes[0] = value.into(),
        (_, &Value::Unsigned(value)) => lanes[0] = value as i64,
        (_, &Value::Signed(value)) => lanes[0] = value,
        (_, &Value::Enum(index, _)) => lanes[0] = index.into(),
        (_, &Value::Entity(id)) => lanes[0] = id.0 as i64,
        (&Scalar::Angle(bits), Value::Narrow(parts, _)) => {
            let turn = 1i64 << bits;
            lanes[0] = to_steps(f64::from(parts.x) % TAU, TAU / turn as f64).rem_euclid(turn);
        }
        (&Scalar::Floats { step, .. }, Value::Narrow(parts, _)) => {
            for (lane, part) in lanes.iter_mut().zip(parts.to_array()) {
                *lane = step.map_or(part.to_bits().into(), |step| to_steps(part.into(), step));
            }
        }
        (&Scalar::Floats { step, .. }, Value::Wide(parts, _)) => {
            for (lane, part) in lanes.iter_mut().zip(parts.to_array()) {
                *lane = step.map_or(part.to_bits() as i64, |step| to_steps(part, step));
            }
        }
        (&Scalar::Rotation(bits), Value::Rotation(rotation)) => {
            let unit = rotation.as_dquat();
            let parts = glam::DVec4::from(unit).try_normalize().unwrap_or(glam::DVec4::W).to_array();
            let largest = (0..4).max_by(|&a, &b| parts[a].abs().total_cmp(&parts[b].abs())).unwrap_or(3);
            // Counted down from w, so that lanes of zero are no rotation.
            lanes[0] = 3 - largest as i64;
            for (lane, index) in lanes[1..].iter_mut().zip((0..4).filter(|&index| index != largest)) {
                *lane = (parts[index] * parts[largest].signum() * rotation_scale(bits)).round() as i64;
            }
        }
        _ => lanes.fill(0),
    }
}

/// Appends the value that a scalar's lanes stand for, as a record holds it.
pub(super) fn restore(scalar: &Scalar, lanes: &[i64], out: &mut Vec<u8>) {
    match *scalar {
        Scalar::Bool => out.push((lanes[0] != 0).into()),
        Scalar::Unsigned(bytes) | Scalar::Signed(bytes) => {
            out.extend(&lanes[0].to_le_bytes()[..bytes.into()])
        }
        Scalar::Entity => out.extend(lanes[0].to_le_bytes()),
        Scalar::Enum(_) => put_varint(out, lanes[0] as u64),
        Scalar::Angle(bits) => {
            out.extend(((lanes[0] as f64 * TAU / (1i64 << bits) as f64) as f32).to_le_bytes())
        }
        Scalar::Floats { wide, step, .. } => {
            for &lane in lanes {
                match (wide, step) {
                    (true, None) => out.extend(lane.to_le_bytes()),
                    (false, None) => out.extend((lane as u32).to_le_bytes()),
                    (true, Some(step)) => out.extend(from_steps(lane, step).to_le_bytes()),
                    (false, Some(step)) => out.extend((from_steps(lane, step) as f32).to_le_bytes()),
                }
            }
        }
        Scalar::Rotation(bits) => {
            let mut parts: Vec<f64> =
                lanes[1..].iter().map(|&lane| lane as f64 / rotation_scale(bits)).collect();
            let largest = (1.0 - parts.iter().map(|part| part * part).sum::<f64>()).max(0.0).sqrt();
            parts.insert(3 - (lanes[0] & 3) as usize, largest);
            out.extend(parts.into_iter().flat_map(|part| (part as f32).to_le_bytes()));
        }
        Scalar::Text(_) | Scalar::Bytes(_) => {}
    }
}
