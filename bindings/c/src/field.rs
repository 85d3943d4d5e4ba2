//! Declaring a field.

use std::ffi::c_char;

use cellmesh::__private::ANGLE_BITS;
use cellmesh::binding::wire::Tag;
use cellmesh::binding::wire::schema::{Audience, Field, FieldType, Scalar, Shape};

use crate::layout::{Member, Store};
use crate::memory::{optional_text, text};
use crate::status::cellmesh_status::*;
use crate::status::{Outcome, fail};

/// What a field holds: one of the constants from CELLMESH_BOOL to CELLMESH_POSITION3.
pub type cellmesh_field_type = u32;
/// A bool.
pub const CELLMESH_BOOL: cellmesh_field_type = 1;
/// A uint8_t.
pub const CELLMESH_U8: cellmesh_field_type = 2;
/// A uint16_t.
pub const CELLMESH_U16: cellmesh_field_type = 3;
/// A uint32_t.
pub const CELLMESH_U32: cellmesh_field_type = 4;
/// A uint64_t.
pub const CELLMESH_U64: cellmesh_field_type = 5;
/// An int8_t.
pub const CELLMESH_I8: cellmesh_field_type = 6;
/// An int16_t.
pub const CELLMESH_I16: cellmesh_field_type = 7;
/// An int32_t.
pub const CELLMESH_I32: cellmesh_field_type = 8;
/// An int64_t, or a tick.
pub const CELLMESH_I64: cellmesh_field_type = 9;
/// A float.
pub const CELLMESH_F32: cellmesh_field_type = 10;
/// A double.
pub const CELLMESH_F64: cellmesh_field_type = 11;
/// Two floats.
pub const CELLMESH_VEC2: cellmesh_field_type = 12;
/// Three floats.
pub const CELLMESH_VEC3: cellmesh_field_type = 13;
/// Two doubles.
pub const CELLMESH_DVEC2: cellmesh_field_type = 14;
/// Three doubles.
pub const CELLMESH_DVEC3: cellmesh_field_type = 15;
/// Radians in a float.
pub const CELLMESH_ANGLE: cellmesh_field_type = 16;
/// A rotation in four floats: x, y, z, w.
pub const CELLMESH_QUAT: cellmesh_field_type = 17;
/// An integer of 32 bits that picks one of the field's `variants`.
pub const CELLMESH_ENUM: cellmesh_field_type = 18;
/// A cellmesh_entity.
pub const CELLMESH_ENTITY: cellmesh_field_type = 19;
/// An array of char, which holds UTF-8 and a zero.
pub const CELLMESH_TEXT: cellmesh_field_type = 20;
/// An array of uint8_t, of which the count at `count_offset` are used.
pub const CELLMESH_BYTES: cellmesh_field_type = 21;
/// The entity's position in the plane, in two doubles. A kind without a position is world-wide.
pub const CELLMESH_POSITION2: cellmesh_field_type = 22;
/// Its position in space, in three doubles. Up is z.
pub const CELLMESH_POSITION3: cellmesh_field_type = 23;

/// Who reads a field, besides the cell that owns its entity.
pub type cellmesh_audience = u32;
/// Other cells, and clients.
pub const CELLMESH_EVERYONE: cellmesh_audience = 0;
/// The entity's player.
pub const CELLMESH_OWNER: cellmesh_audience = 1;
/// Other cells.
pub const CELLMESH_SERVER: cellmesh_audience = 2;
/// Nobody. It is still handed over, backed up and saved.
pub const CELLMESH_PRIVATE: cellmesh_audience = 3;

/// One member of a struct. CELLMESH_FIELD fills in the first four.
#[repr(C)]
pub struct cellmesh_field {
    /// Builds in any language match fields by this.
    pub name: *const c_char,
    /// Where the member is in its struct.
    pub offset: usize,
    /// Its size, which must suit the type.
    pub size: usize,
    /// What it holds.
    pub r#type: cellmesh_field_type,
    /// Who reads it, if it is an entity's.
    pub audience: cellmesh_audience,
    /// Clients get floats rounded to this, and smoothly. By default they are exact, and a position has 0.01.
    pub step: f64,
    /// The bits in which clients get an angle, or each part of a rotation; 10 by default.
    pub bits: u32,
    /// Makes it an array of so many, of which the count at `count_offset` are used.
    pub list_length: u32,
    /// Where a uint32_t is in the struct that counts what a list, bytes or an option hold.
    pub count_offset: usize,
    /// Makes it an option: that count is 0 or 1.
    pub is_optional: bool,
    /// Has the player of a predicted kind get it exactly, though everyone sees it.
    pub is_predicted: bool,
    /// The names of an enum's values, from 0, with commas between.
    pub variants: *const c_char,
    /// The group of fields that it is in, which kinds can share and queries can name.
    pub group: *const c_char,
    /// Its first name, if it has been renamed.
    pub was: *const c_char,
}

/// The tag of a group of fields, as the derive gives it.
pub(crate) fn group_tag(group: &str) -> Tag {
    Tag::of(&format!("{group}."))
}

/// What a declaration comes to.
pub(crate) enum Declared {
    /// With its offset, whether it is flat, and its step.
    Position(usize, bool, f64),
    /// With the tag of its group.
    Field(Field, Member, Option<Tag>),
}

impl cellmesh_field {
    /// Its scalar, how that is stored, and its size unless it can have any.
    fn scalar(&self, item_bytes: usize, variants: Option<&str>) -> Option<(Scalar, Store, Option<usize>)> {
        let step = Some(self.step).filter(|&step| step != 0.0);
        let bits = if self.bits == 0 { ANGLE_BITS } else { self.bits.try_into().unwrap_or(u8::MAX) };
        let plain = |scalar, bytes| (scalar, Store::Plain, Some(bytes));
        let floats = |count, wide| {
            plain(Scalar::Floats { count, wide, step }, usize::from(count) << (2 + u8::from(wide)))
        };
        let most = |bytes: usize| bytes.try_into().unwrap_or(u32::MAX);
        Some(match self.r#type {
            CELLMESH_BOOL => (Scalar::Bool, Store::Bool, Some(1)),
            ty @ CELLMESH_U8..=CELLMESH_U64 => {
                plain(Scalar::Unsigned(1 << (ty - CELLMESH_U8)), 1 << (ty - CELLMESH_U8))
            }
            ty @ CELLMESH_I8..=CELLMESH_I64 => {
                plain(Scalar::Signed(1 << (ty - CELLMESH_I8)), 1 << (ty - CELLMESH_I8))
            }
            CELLMESH_F32 => floats(1, false),
            CELLMESH_F64 => floats(1, true),
            CELLMESH_VEC2 => floats(2, false),
            CELLMESH_VEC3 => floats(3, false),
            CELLMESH_DVEC2 | CELLMESH_POSITION2 => floats(2, true),
            CELLMESH_DVEC3 | CELLMESH_POSITION3 => floats(3, true),
            CELLMESH_ANGLE => plain(Scalar::Angle(bits), 4),
            CELLMESH_QUAT => plain(Scalar::Rotation(bits), 16),
            CELLMESH_ENUM => {
                let names: Vec<_> =
                    variants.iter().flat_map(|all| all.split(',')).map(|it| it.trim().into()).collect();
                let store = Store::Enum(names.len() as u32);
                (Scalar::Enum(names), store, Some(4))
            }
            CELLMESH_ENTITY => plain(Scalar::Entity, 8),
            CELLMESH_TEXT => (Scalar::Text(most(item_bytes.saturating_sub(1))), Store::Text, None),
            CELLMESH_BYTES => (Scalar::Bytes(most(item_bytes)), Store::Bytes, None),
            _ => return None,
        })
    }

    pub(crate) unsafe fn declare(&self, owner: &str, struct_size: usize) -> Outcome<Declared> {
        let name = unsafe { text(self.name, "a field's name") }?;
        let [variants, group, was] =
            [self.variants, self.group, self.was].map(|each| unsafe { optional_text(each, name) });
        let unsound = |problem: &str| fail(CELLMESH_INVALID, format!("`{name}` in `{owner}` {problem}"));
        let (length, item_bytes) =
            (self.list_length.max(1) as usize, self.size / self.list_length.max(1) as usize);
        let Some((scalar, store, bytes)) = self.scalar(item_bytes, variants?) else {
            return unsound(&format!("has the type {}, which is none", self.r#type));
        };
        let audiences = [Audience::Everyone, Audience::Owner, Audience::Server, Audience::Private];
        let Some(&audience) = audiences.get(self.audience as usize) else {
            return unsound(&format!("has the audience {}, which is none", self.audience));
        };
        let shape = match (self.list_length, self.is_optional) {
            (0, false) => Shape::One,
            (0, true) => Shape::Optional,
            (most, false) => Shape::List(most),
            _ => return unsound("is both a list and an option"),
        };
        let is_position = matches!(self.r#type, CELLMESH_POSITION2 | CELLMESH_POSITION3);
        let is_counted = shape != Shape::One || store == Store::Bytes;
        let fits = |offset: usize, size| offset.checked_add(size).is_some_and(|end| end <= struct_size);
        let needed = bytes.unwrap_or(item_bytes.max(1)).saturating_mul(length);
        if needed != self.size {
            return unsound(&format!("takes {} bytes, and its type needs {needed}", self.size));
        } else if !fits(self.offset, self.size) || is_counted && !fits(self.count_offset, 4) {
            return unsound(&format!("lies outside the struct's {struct_size} bytes"));
        } else if shape != Shape::One && (is_position || store == Store::Bytes) {
            return unsound("can be neither a list nor an option");
        } else if self.step != 0.0 && !matches!(scalar, Scalar::Floats { .. }) {
            return unsound("has a step, and holds no floats");
        } else if is_position && audience != Audience::Everyone {
            return unsound("is a position, which everyone sees");
        } else if is_position && !(self.group.is_null() && self.was.is_null()) {
            return unsound("is a position, which is in no group and is known by no name");
        } else if is_position {
            let step = if self.step == 0.0 { cellmesh::__private::POSITION_STEP } else { self.step };
            return Ok(Declared::Position(self.offset, self.r#type == CELLMESH_POSITION2, step));
        }
        let (group, first_name) = (group?, was?.unwrap_or(name));
        let tag = Tag::of(&group.map_or(first_name.into(), |group| format!("{group}.{first_name}")));
        let field = Field { tag, name: name.into(), audience, ty: FieldType { scalar, shape } };
        let member = Member::new(&field, store, (self.offset, item_bytes), self.count_offset);
        Ok(Declared::Field(field, member, group.map(group_tag)))
    }
}
