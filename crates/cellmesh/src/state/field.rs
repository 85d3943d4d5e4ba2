//! The types that a field can have.

use cellmesh_wire::Reader;
use cellmesh_wire::schema::{self, FieldType, Shape};
use glam::{DVec2, DVec3, Quat, Vec2, Vec3};

use crate::{EntityId, Tick};

const ROTATION_BITS: u8 = 10;

/// One value: `bool`, an integer up to 64 bits, `f32`, `f64`, `Vec2`, `Vec3`, `DVec2`, `DVec3`, `Quat`,
/// [`EntityId`], [`Tick`], [`Text`](crate::Text), [`Blob`](crate::Blob), or an enum that derives
/// [`Choice`](crate::Choice). Its hidden items are for the derive alone, and change without notice.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be in a field",
    note = "use `Text<N>` for a `String`, `List<T, N>` for a `Vec`, and `#[derive(Choice)]` for an enum"
)]
pub trait Scalar: Sized + 'static {
    #[doc(hidden)]
    fn scalar() -> schema::Scalar;
    #[doc(hidden)]
    fn zero() -> Self;
    #[doc(hidden)]
    fn put(&self, out: &mut Vec<u8>);
    #[doc(hidden)]
    fn take(reader: &mut Reader<'_>) -> Option<Self>;
}

/// What a field can hold: a [`Scalar`], an `Option` of one, or a [`List`](crate::List) of them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field",
    note = "use `Text<N>` for a `String`, `List<T, N>` for a `Vec`, and `#[derive(Choice)]` for an enum"
)]
pub trait Field: Sized + 'static {
    #[doc(hidden)]
    fn describe() -> FieldType;
    #[doc(hidden)]
    fn blank() -> Self;
    #[doc(hidden)]
    fn write(&self, out: &mut Vec<u8>);
    #[doc(hidden)]
    fn read(reader: &mut Reader<'_>) -> Option<Self>;
}

impl<T: Scalar> Field for T {
    fn describe() -> FieldType {
        FieldType { scalar: T::scalar(), shape: Shape::One }
    }

    fn blank() -> Self {
        T::zero()
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.put(out);
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        T::take(reader)
    }
}

impl<T: Scalar> Field for Option<T> {
    fn describe() -> FieldType {
        FieldType { scalar: T::scalar(), shape: Shape::Optional }
    }

    fn blank() -> Self {
        None
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        self.iter().for_each(|value| value.put(out));
    }

    fn read(reader: &mut Reader<'_>) -> Option<Self> {
        if bool::take(reader)? { T::take(reader).map(Some) } else { Some(None) }
    }
}

/// A scalar that is stored as an array of numbers.
macro_rules! scalars {
    ($($ty:ty: $scalar:expr, $zero:expr, [$part:ty; $count:literal], $split:expr, $join:expr;)*) => {$(
        impl Scalar for $ty {
            fn scalar() -> schema::Scalar {
                $scalar
            }

            fn zero() -> Self {
                $zero
            }

            #[inline]
            fn put(&self, out: &mut Vec<u8>) {
                let split: fn(Self) -> [$part; $count] = $split;
                split(*self).iter().for_each(|part| out.extend_from_slice(&part.to_le_bytes()));
            }

            #[inline]
            fn take(reader: &mut Reader<'_>) -> Option<Self> {
                let join: fn([$part; $count]) -> Self = $join;
                let mut parts = [<$part>::default(); $count];
                for part in &mut parts {
                    *part = <$part>::from_le_bytes(reader.array()?);
                }
                Some(join(parts))
            }
        }
    )*};
}

macro_rules! numbers {
    ($($ty:ty: $scalar:expr;)*) => {
        scalars! { $($ty: $scalar, Self::default(), [$ty; 1], |value| [value], |[value]| value;)* }
    };
}

fn floats(count: u8, wide: bool) -> schema::Scalar {
    schema::Scalar::Floats { count, wide, step: None }
}

numbers! {
    u8: schema::Scalar::Unsigned(1);
    u16: schema::Scalar::Unsigned(2);
    u32: schema::Scalar::Unsigned(4);
    u64: schema::Scalar::Unsigned(8);
    i8: schema::Scalar::Signed(1);
    i16: schema::Scalar::Signed(2);
    i32: schema::Scalar::Signed(4);
    i64: schema::Scalar::Signed(8);
    f32: floats(1, false);
    f64: floats(1, true);
}

scalars! {
    bool: schema::Scalar::Bool, false, [u8; 1], |value| [value.into()], |[byte]| byte != 0;
    Vec2: floats(2, false), Self::ZERO, [f32; 2], Into::into, Into::into;
    Vec3: floats(3, false), Self::ZERO, [f32; 3], Into::into, Into::into;
    DVec2: floats(2, true), Self::ZERO, [f64; 2], Into::into, Into::into;
    DVec3: floats(3, true), Self::ZERO, [f64; 3], Into::into, Into::into;
    Quat: schema::Scalar::Rotation(ROTATION_BITS), Self::IDENTITY, [f32; 4], Into::into, Self::from_array;
    EntityId: schema::Scalar::Entity, Self::from_bits(0), [u64; 1], |id| [id.to_bits()], |[bits]| Self::from_bits(bits);
    Tick: schema::Scalar::Signed(8), Self::ZERO, [i64; 1], |tick| [tick.number()], |[n]| Self(cellmesh_wire::Tick(n));
}

/// A point or a direction: a `DVec3`, or a `DVec2` in the plane where z is 0. It cannot be implemented by hand.
#[diagnostic::on_unimplemented(message = "a position is a `DVec2` or a `DVec3`, not a `{Self}`")]
pub trait Position: Copy + sealed::Sealed {
    #[doc(hidden)]
    const FLAT: bool;
    #[doc(hidden)]
    fn to_space(self) -> DVec3;
    #[doc(hidden)]
    fn from_space(at: DVec3) -> Self;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for glam::DVec2 {}
    impl Sealed for glam::DVec3 {}
}

impl Position for DVec2 {
    const FLAT: bool = true;

    fn to_space(self) -> DVec3 {
        self.extend(0.0)
    }

    fn from_space(at: DVec3) -> Self {
        at.truncate()
    }
}

impl Position for DVec3 {
    const FLAT: bool = false;

    fn to_space(self) -> DVec3 {
        self
    }

    fn from_space(at: DVec3) -> Self {
        at
    }
}
