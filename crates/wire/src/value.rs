//! A field's value for code that learns its type at run time.

use std::fmt;

use glam::{DVec3, Quat, Vec3};

use crate::schema::{FieldType, Scalar, Shape};
use crate::{DecodeError, EntityId, Reader};

/// A decoded value. Displaying one loses nothing.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// An option that holds nothing.
    Absent,
    /// A bool.
    Bool(bool),
    /// An unsigned integer.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// The first so many parts of a vector of 32-bit floats: a number, an angle or a vector.
    Narrow(Vec3, u8),
    /// Likewise, of 64-bit floats.
    Wide(DVec3, u8),
    /// A quaternion.
    Rotation(Quat),
    /// An enum's variant, by index and name.
    Enum(u32, &'a str),
    /// An entity's id.
    Entity(EntityId),
    /// Text.
    Text(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// A list.
    List(Vec<Value<'a>>),
}

impl<'a> Value<'a> {
    /// Decodes exactly one value of a type.
    pub fn read(ty: &'a FieldType, bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader(bytes);
        let value = Self::read_shape(ty, &mut reader).filter(|_| reader.0.is_empty());
        value.ok_or(DecodeError("field value"))
    }

    fn read_shape(ty: &'a FieldType, reader: &mut Reader<'a>) -> Option<Self> {
        match ty.shape {
            Shape::One => Self::read_scalar(&ty.scalar, reader),
            Shape::Optional => match reader.byte()? {
                0 => Some(Self::Absent),
                1 => Self::read_scalar(&ty.scalar, reader),
                _ => None,
            },
            Shape::List(max) => {
                let count = reader.varint().filter(|&count| count <= max.into())?;
                (0..count)
                    .map(|_| Self::read_scalar(&ty.scalar, reader))
                    .collect::<Option<_>>()
                    .map(Self::List)
            }
        }
    }

    fn read_scalar(scalar: &'a Scalar, reader: &mut Reader<'a>) -> Option<Self> {
        let integer =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
        Some(match *scalar {
            Scalar::Bool => Self::Bool(reader.byte().filter(|&byte| byte <= 1)? == 1),
            Scalar::Unsigned(bytes) => Self::Unsigned(integer(reader.bytes(bytes.into())?)),
            Scalar::Signed(bytes) => {
                let unused = 64 - 8 * u32::from(bytes.clamp(1, 8));
                Self::Signed((integer(reader.bytes(bytes.into())?) << unused) as i64 >> unused)
            }
            Scalar::Floats { count, wide: true, .. } => {
                Self::Wide(parts(reader, count, f64::from_le_bytes)?.into(), count)
            }
            Scalar::Floats { count, .. } => {
                Self::Narrow(parts(reader, count, f32::from_le_bytes)?.into(), count)
            }
            Scalar::Angle(_) => Self::Narrow(parts(reader, 1, f32::from_le_bytes)?.into(), 1),
            Scalar::Rotation(_) => Self::Rotation(Quat::from_array(parts(reader, 4, f32::from_le_bytes)?)),
            Scalar::Enum(ref names) => {
                let index = u32::try_from(reader.varint()?).ok()?;
                Self::Enum(index, names.get(index as usize)?)
            }
            Scalar::Entity => Self::Entity(EntityId(u64::from_le_bytes(reader.array()?))),
            Scalar::Text(max) => {
                Self::Text(str::from_utf8(reader.sized().filter(|b| b.len() <= max as usize)?).ok()?)
            }
            Scalar::Bytes(max) => Self::Bytes(reader.sized().filter(|bytes| bytes.len() <= max as usize)?),
        })
    }

    /// Whether no number in it is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        match self {
            Self::Narrow(parts, _) => parts.is_finite(),
            Self::Wide(parts, _) => parts.is_finite(),
            Self::Rotation(rotation) => rotation.is_finite(),
            Self::List(items) => items.iter().all(Self::is_finite),
            _ => true,
        }
    }
}

fn parts<T: Copy + Default, const BYTES: usize, const MOST: usize>(
    reader: &mut Reader<'_>,
    count: u8,
    from_bytes: fn([u8; BYTES]) -> T,
) -> Option<[T; MOST]> {
    let mut parts = [T::default(); MOST];
    for part in parts.iter_mut().take(count.into()) {
        *part = from_bytes(reader.array()?);
    }
    Some(parts)
}

fn spaced<T: fmt::Display>(f: &mut fmt::Formatter<'_>, parts: &[T], count: u8) -> fmt::Result {
    let mut parts = parts.iter().take(count.into()).enumerate();
    parts.try_for_each(|(index, part)| write!(f, "{}{part}", if index == 0 { "" } else { " " }))
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => Ok(()),
            Self::Bool(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Narrow(parts, count) => spaced(f, &parts.to_array(), *count),
            Self::Wide(parts, count) => spaced(f, &parts.to_array(), *count),
            Self::Rotation(rotation) => spaced(f, &rotation.to_array(), 4),
            Self::Enum(_, text) | Self::Text(text) => f.write_str(text),
            Self::Entity(id) => id.fmt(f),
            Self::Bytes(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::List(items) => {
                f.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    f.write_str(if index == 0 { "" } else { "; " })?;
                    match item {
                        Self::Text(text) => write!(f, "{text:?}")?,
                        other => other.fmt(f)?,
                    }
                }
                f.write_str("]")
            }
        }
    }
}
