//! A kind or a message as clients get it: a row of whole numbers, called lanes. One table drives both ends.
//!
//! A state is its frame, the lanes that change smoothly, the lanes that do not, and a count of changes for each
//! blob. Lanes that are coded together form a column.

use std::ops::Range;

use glam::DVec3;

use super::quantize::{Lanes, join, lane_counts, quantize, restore, split};
use super::{Frame, Motion};
use crate::record;
use crate::schema::{Audience, Field, Kind, Scalar, Shape};
use crate::value::Value;

/// One number of a state. A 64-bit value takes two, and the high one seldom changes.
pub type Lane = i32;

pub(super) const FRAME: usize = 0;
/// A kind with a position has these next: the anchor, the low lanes of the place, then the velocity.
pub(super) const ANCHOR: usize = 1;
pub(super) const PLACE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Coding {
    Motion,
    /// Predicted, and wrapping at so many bits.
    Smooth(u32),
    Exact,
    /// Text, bytes or a list, which is sent exactly when it changes.
    Blob(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub lanes: Range<usize>,
    pub coding: Coding,
}

/// Where one field is. An option's first exact lane says whether it holds anything.
#[derive(Clone, Debug)]
struct Place {
    field: Field,
    smooth: Range<usize>,
    exact: Range<usize>,
    blob: Option<usize>,
}

/// Where a position and some public fields are among the lanes.
#[derive(Clone, Debug)]
pub struct Layout {
    /// 0, 2 or 3.
    pub(super) axes: usize,
    pub(super) columns: Vec<Column>,
    pub(super) smooth_columns: usize,
    steps_per_unit: f64,
    places: Vec<Place>,
    smooth_lanes: usize,
    value_lanes: usize,
    blobs: usize,
}

impl Layout {
    /// The layout of a kind.
    pub fn of(kind: &Kind) -> Self {
        let (axes, step) = kind.body.map_or((0, 1.0), |body| (if body.flat { 2 } else { 3 }, body.step));
        Self::new(axes, step, &kind.fields)
    }

    /// The layout of a message.
    pub fn of_fields(fields: &[Field]) -> Self {
        Self::new(0, 1.0, fields)
    }

    fn new(axes: usize, step: f64, fields: &[Field]) -> Self {
        let public = fields.iter().filter(|field| field.audience == Audience::Everyone);
        let mut places: Vec<_> = public
            .map(|field| Place { field: field.clone(), smooth: 0..0, exact: 0..0, blob: None })
            .collect();
        let (mut columns, mut next) = (Vec::new(), FRAME + 1);
        let mut add = |count: usize, coding: Coding| {
            let lanes = next..next + count;
            columns.extend((count > 0).then(|| Column { lanes: lanes.clone(), coding }));
            next = lanes.end;
            lanes
        };
        let mut smooth_lanes = add(if axes > 0 { 1 + 2 * axes } else { 0 }, Coding::Motion).end;
        for Place { field, smooth, .. } in &mut places {
            let bits = if let Scalar::Angle(bits) = field.ty.scalar { bits.into() } else { Lane::BITS };
            *smooth = add(lane_counts(&field.ty).map_or(0, |counts| counts.0), Coding::Smooth(bits));
            smooth_lanes = smooth.end;
        }
        let mut value_lanes = add(axes, Coding::Exact).end;
        for Place { field, exact, .. } in &mut places {
            *exact = add(lane_counts(&field.ty).map_or(0, |counts| counts.1), Coding::Exact);
            value_lanes = exact.end;
        }
        let mut blobs = 0;
        for place in places.iter_mut().filter(|place| lane_counts(&place.field.ty).is_none()) {
            (place.exact, place.blob) = (add(1, Coding::Blob(blobs)), Some(blobs));
            blobs += 1;
        }
        let smooth_columns = columns.partition_point(|column| column.lanes.end <= smooth_lanes);
        Self {
            axes,
            columns,
            smooth_columns,
            steps_per_unit: 1.0 / step,
            places,
            smooth_lanes,
            value_lanes,
            blobs,
        }
    }

    /// The number of lanes in a state at the gateway.
    #[inline]
    pub fn lanes(&self) -> usize {
        self.value_lanes + self.blobs
    }

    /// The number at a client, which does not count the changes of blobs.
    #[inline]
    pub fn value_lanes(&self) -> usize {
        self.value_lanes
    }

    /// The number that a prediction reads.
    #[inline]
    pub fn smooth_lanes(&self) -> usize {
        self.smooth_lanes
    }

    /// The number of blobs.
    #[inline]
    pub fn blobs(&self) -> usize {
        self.blobs
    }

    /// The lanes of each column.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.columns.iter().map(|column| column.lanes.clone())
    }

    /// The frame in which a state began.
    #[inline]
    pub fn frame(state: &[Lane]) -> Frame {
        state[FRAME] as Frame
    }

    /// Sets it.
    pub fn set_frame(state: &mut [Lane], frame: Frame) {
        state[FRAME] = frame as Lane;
    }

    /// Whether there is a position.
    #[inline]
    pub fn has_position(&self) -> bool {
        self.axes > 0
    }

    /// A position or a displacement in steps.
    #[inline]
    pub fn to_steps(&self, at: DVec3) -> DVec3 {
        (if self.axes == 2 { at.with_z(0.0) } else { at }) * self.steps_per_unit
    }

    /// The inverse. Dividing gives 0.07 for 7 steps of 0.01, where multiplying gives 0.07000000000000001.
    #[inline]
    pub fn to_units(&self, steps: DVec3) -> DVec3 {
        steps / self.steps_per_unit
    }

    /// A state's motion; all zero without a position.
    #[inline]
    pub fn motion(&self, state: &[Lane]) -> Motion {
        let mut motion = Motion::default();
        for axis in 0..self.axes.min(3) {
            motion.place[axis] = join(state[PLACE + axis], state[self.smooth_lanes + axis]);
            (motion.velocity[axis], motion.anchor) =
                (state[PLACE + self.axes + axis], state[ANCHOR] as Frame);
        }
        motion
    }

    /// Sets it.
    pub fn set_motion(&self, state: &mut [Lane], motion: Motion) {
        for axis in 0..self.axes.min(3) {
            (state[PLACE + axis], state[self.smooth_lanes + axis]) = split(motion.place[axis]);
            (state[PLACE + self.axes + axis], state[ANCHOR]) = (motion.velocity[axis], motion.anchor as Lane);
        }
    }

    /// Brings the fields of a state up to date. One that is missing or broken keeps its last value.
    pub fn quantize(&self, record: &[u8], state: &mut [Lane], blobs: &mut [Vec<u8>]) {
        for Place { field, smooth, exact, blob } in &self.places {
            let Some(bytes) = record::find(record, field.tag) else { continue };
            if blob.is_some_and(|blob| blobs[blob] == bytes) {
                continue;
            }
            let Ok(value) = Value::read(&field.ty, bytes) else { continue };
            let (front, back) = state.split_at_mut(exact.start);
            let mut exact = &mut back[..exact.len()];
            if let Some(blob) = *blob {
                bytes.clone_into(&mut blobs[blob]);
                exact[0] = exact[0].wrapping_add(1).max(1);
                continue;
            }
            if field.ty.shape == Shape::Optional {
                exact[0] = (value != Value::Absent).into();
                exact = &mut exact[1..];
            }
            quantize(&field.ty.scalar, &value, Lanes { smooth: &mut front[smooth.clone()], exact });
        }
    }

    /// The record that a state and its blobs stand for.
    pub fn restore(&self, state: &[Lane], blobs: &[Vec<u8>]) -> Vec<u8> {
        let mut restored = Vec::new();
        for Place { field, smooth, exact, blob } in &self.places {
            let lanes = |skip| Lanes { smooth: &state[smooth.clone()], exact: &state[exact.clone()][skip..] };
            record::push(&mut restored, field.tag, field.audience, |out| match (*blob, field.ty.shape) {
                (Some(blob), _) if !blobs[blob].is_empty() => out.extend(&blobs[blob]),
                (Some(_), _) => field.ty.write_blank(out),
                (None, Shape::Optional) if state[exact.start] == 0 => out.push(0),
                (None, Shape::Optional) => {
                    out.push(1);
                    restore(&field.ty.scalar, lanes(1), out);
                }
                (None, _) => restore(&field.ty.scalar, lanes(0), out),
            });
        }
        restored
    }
}
