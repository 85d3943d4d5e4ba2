//! A kind as clients get it: a row of whole numbers, called lanes. One table drives both ends.

use std::ops::Range;

use glam::DVec3;

use super::quantize::{from_steps, lane_count, max_change_bits, quantize, restore, to_steps};
use super::{BitReader, BitWriter};
use crate::record;
use crate::schema::{Audience, Field, Kind, Shape};
use crate::value::Value;

/// Where a kind's position and public fields are among its lanes.
///
/// Text, bytes and lists are blobs: their lane counts their changes, and the exact value follows when it moves.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The position takes the first 0, 2 or 3 lanes.
    axes: usize,
    step: f64,
    columns: Vec<Column>,
    lanes: usize,
    /// The lane of each blob.
    blob_lanes: Vec<usize>,
}

#[derive(Clone, Debug)]
struct Column {
    field: Field,
    /// An option's first lane says whether it holds anything.
    lanes: Range<usize>,
    blob: Option<usize>,
}

impl Layout {
    /// The layout of a kind.
    pub fn of(kind: &Kind) -> Self {
        let (axes, step) = kind.body.map_or((0, 1.0), |body| (if body.flat { 2 } else { 3 }, body.step));
        let mut layout = Self { axes, step, columns: Vec::new(), lanes: axes, blob_lanes: Vec::new() };
        for field in kind.fields.iter().filter(|field| field.audience == Audience::Everyone) {
            let (start, count) = (layout.lanes, lane_count(&field.ty.scalar));
            let is_blob = count == 0 || matches!(field.ty.shape, Shape::List(_));
            let blob = is_blob.then_some(layout.blob_lanes.len());
            layout.blob_lanes.extend(blob.map(|_| start));
            layout.lanes += if is_blob { 1 } else { count + usize::from(field.ty.shape == Shape::Optional) };
            layout.columns.push(Column { field: field.clone(), lanes: start..layout.lanes, blob });
        }
        layout
    }

    /// The number of lanes.
    #[inline]
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// The number of blobs.
    pub fn blobs(&self) -> usize {
        self.blob_lanes.len()
    }

    /// The most bytes that one entity's lanes and blobs take in an update.
    pub fn max_bytes(&self) -> usize {
        const WIDEST_LANE_BYTES: usize = 10;
        let column = |column: &Column| match column.blob {
            Some(_) => column.field.ty.max_bytes().saturating_add(WIDEST_LANE_BYTES),
            None => (column.lanes.len() * max_change_bits(&column.field.ty.scalar)).div_ceil(8),
        };
        self.columns.iter().map(column).fold(self.axes * WIDEST_LANE_BYTES, usize::saturating_add)
    }

    /// Brings an entity's lanes and blobs up to date. A field that is missing or broken keeps its last value.
    pub fn quantize(&self, at: DVec3, record: &[u8], lanes: &mut [i64], blobs: &mut [Vec<u8>]) {
        for (lane, part) in lanes[..self.axes].iter_mut().zip(at.to_array()) {
            *lane = to_steps(part, self.step);
        }
        for column in &self.columns {
            let (ty, lanes) = (&column.field.ty, &mut lanes[column.lanes.clone()]);
            let Some(bytes) = record::find(record, column.field.tag) else { continue };
            if column.blob.is_some_and(|blob| blobs[blob] == bytes) {
                continue;
            }
            let Ok(value) = Value::read(ty, bytes) else { continue };
            match (column.blob, ty.shape) {
                (Some(blob), _) => {
                    bytes.clone_into(&mut blobs[blob]);
                    lanes[0] += 1;
                }
                (None, Shape::Optional) => {
                    lanes[0] = (value != Value::Absent).into();
                    quantize(&ty.scalar, &value, &mut lanes[1..]);
                }
                (None, _) => quantize(&ty.scalar, &value, lanes),
            }
        }
    }

    /// Writes how `lanes` differ from a baseline, or from all zero.
    pub fn write(&self, baseline: Option<&[i64]>, lanes: &[i64], blobs: &[Vec<u8>], out: &mut BitWriter) {
        let change = |lane: usize| lanes[lane].wrapping_sub(baseline.map_or(0, |baseline| baseline[lane]));
        (0..self.lanes).for_each(|lane| out.put_change(change(lane)));
        for (_, blob) in self.blob_lanes.iter().zip(blobs).filter(|&(&lane, _)| change(lane) != 0) {
            out.put_blob(blob);
        }
    }

    /// Reads what [`Self::write`] wrote: appends each lane's change, and gives each blob that has changed.
    #[inline]
    pub fn read(
        &self,
        bits: &mut BitReader<'_>,
        changes: &mut Vec<i64>,
        mut set_blob: impl FnMut(usize, Vec<u8>),
    ) {
        let start = changes.len();
        changes.extend((0..self.lanes).map(|_| bits.get_change()));
        for (blob, _) in self.blob_lanes.iter().enumerate().filter(|(_, lane)| changes[start + **lane] != 0) {
            set_blob(blob, bits.get_blob());
        }
    }

    /// The position that some lanes stand for, unless the kind is world-wide.
    #[inline]
    pub fn position(&self, lanes: &[i64]) -> Option<DVec3> {
        let part = |axis: usize| if axis < self.axes { from_steps(lanes[axis], self.step) } else { 0.0 };
        (self.axes > 0).then(|| DVec3::new(part(0), part(1), part(2)))
    }

    /// The record that some lanes and blobs stand for.
    pub fn restore(&self, lanes: &[i64], blobs: &[Vec<u8>]) -> Vec<u8> {
        let mut restored = Vec::new();
        for Column { field, lanes: range, blob } in &self.columns {
            let lanes = &lanes[range.clone()];
            record::push(&mut restored, field.tag, field.audience, |out| match (*blob, field.ty.shape) {
                (Some(blob), _) if !blobs[blob].is_empty() => out.extend(&blobs[blob]),
                (Some(_), _) => field.ty.write_blank(out),
                (None, Shape::Optional) if lanes[0] == 0 => out.push(0),
                (None, Shape::Optional) => {
                    out.push(1);
                    restore(&field.ty.scalar, &lanes[1..], out);
                }
                (None, _) => restore(&field.ty.scalar, lanes, out),
            });
        }
        restored
    }
}
