//! Who is sent what, and how urgently.

use glam::DVec3;
use serde::{Deserialize, Serialize};

use super::check::require;
use super::{Audience, Kind, Scalar, SchemaError, Shape};
use crate::{Reader, Tag, record};

/// The most boxes that may block sight in one zone.
const MAX_OCCLUDERS: usize = 65_536;

/// Who sees a kind, and what the player of one sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sight {
    /// How far it can be seen, in place of the zone's view range.
    pub range: Option<f64>,
    /// It is updated as often as an ordinary entity this many times nearer.
    pub importance: f32,
    /// Whether it is seen at any distance, and through occluders.
    pub always: bool,
    /// The field that holds the mask of the teams that may see it.
    pub seen_by: Option<Tag>,
    /// The field that holds the mask of the teams that its player is in.
    pub sees_as: Option<Tag>,
    /// The field that says where its player looks: an angle about z, or a vector.
    pub facing: Option<Tag>,
    /// What its player gets exactly, besides the owner's fields: public fields, and the position as [`POSITION`].
    pub predicted: Vec<Tag>,
}

impl Default for Sight {
    fn default() -> Self {
        Self {
            range: None,
            importance: 1.0,
            always: false,
            seen_by: None,
            sees_as: None,
            facing: None,
            predicted: Vec::new(),
        }
    }
}

/// The mask in a field of a record, if the kind has such a field. One that is missing has no team.
pub fn team_mask(field: Option<Tag>, record: &[u8]) -> Option<u32> {
    let bytes = record::find(record, field?).unwrap_or_default();
    Some(bytes.iter().rev().fold(0, |mask, &byte| mask << 8 | u32::from(byte)))
}

impl Kind {
    /// Whether its entities reach every gateway, wherever they are.
    pub fn is_seen_everywhere(&self) -> bool {
        self.body.is_none() || self.sight.always
    }

    /// Where the player of an entity with this record looks, if the kind says.
    pub fn facing(&self, record: &[u8]) -> Option<DVec3> {
        let field = self.fields.iter().find(|field| Some(field.tag) == self.sight.facing)?;
        let mut value = Reader(record::find(record, field.tag)?);
        let mut part = |wide: bool| match wide {
            true => value.array().map(f64::from_le_bytes),
            false => value.array().map(|bytes| f32::from_le_bytes(bytes).into()),
        };
        match field.ty.scalar {
            Scalar::Floats { wide, .. } => {
                Some(DVec3::new(part(wide)?, part(wide)?, part(wide).unwrap_or(0.0)))
            }
            _ => part(false).map(|angle| DVec3::new(libm::cos(angle), libm::sin(angle), 0.0)),
        }
    }

    pub(super) fn check_sight(&self) -> Result<(), SchemaError> {
        let (name, &Sight { range, importance, seen_by, sees_as, facing, .. }) = (&self.name, &self.sight);
        self.check_predicted()?;
        require(range.is_none_or(|range| range.is_finite() && range > 0.0), || {
            format!("kind `{name}`: the view range must be a positive number")
        })?;
        require((0.01..=100.0).contains(&importance), || {
            format!("kind `{name}`: the importance is {importance}; it must be 0.01 to 100")
        })?;
        let is_mask: fn(&Scalar) -> bool = |scalar| matches!(scalar, Scalar::Unsigned(..=4));
        let is_direction =
            |scalar: &Scalar| matches!(scalar, Scalar::Angle(_) | Scalar::Floats { count: 2.., .. });
        let uses = [
            ("seen_by", seen_by, is_mask, "a u8, u16 or u32"),
            ("sees_as", sees_as, is_mask, "a u8, u16 or u32"),
            ("facing", facing, is_direction, "an angle or a vector"),
        ];
        uses.into_iter().try_for_each(|(option, tag, suits, ty)| {
            let mut public = self.fields.iter().filter(|field| field.audience == Audience::Everyone);
            let found = public.any(|field| {
                Some(field.tag) == tag && field.ty.shape == Shape::One && suits(&field.ty.scalar)
            });
            require(tag.is_none() || found, || {
                format!("kind `{name}`: `{option}` must name a field that is {ty}, and is not marked `owner`, `server` or `private`")
            })
        })
    }
}

/// A box that nobody sees through: its lower and its upper corner.
pub type Occluder = (DVec3, DVec3);

pub(super) fn check_occluders(occluders: &[Occluder]) -> Result<(), SchemaError> {
    require(occluders.len() <= MAX_OCCLUDERS, || {
        format!("a game may have at most {MAX_OCCLUDERS} occluders")
    })?;
    occluders.iter().try_for_each(|&(low, high)| {
        require((high - low).is_finite() && low.cmple(high).all(), || {
            format!("the occluder from {low} to {high} must be finite, with the lower corner first")
        })
    })
}

/// How a type of message reaches players.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Delivery {
    /// To whom it is addressed, each one, in order.
    #[default]
    DirectDiscrete,
    /// To whom it is addressed; a newer one from the same sender replaces one that waits.
    DirectContinuous,
    /// To those within this range who may see the sender, if there is room.
    IndirectDiscrete(f64),
}

/// What goes first when there is not room or time for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Priority {
    /// First.
    High,
    /// Next.
    #[default]
    Normal,
    /// Last, and put off while the zone is overloaded.
    Low,
}
