//! Functions that give the same bits on every platform.
//!
//! `f64::sin` and its kin call the system's library, whose last bit differs between machines, so two cells could
//! disagree. Arithmetic, `sqrt` and the methods of the re-exported `glam` types are safe as they are.

macro_rules! portable {
    ($($(#[$doc:meta])* $name:ident($($argument:ident),*) = $source:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name($($argument: f64),*) -> f64 {
            libm::$source($($argument),*)
        }
    )*};
}

portable! {
    /// The sine of an angle in radians.
    sin(angle) = sin;
    /// The cosine of an angle in radians.
    cos(angle) = cos;
    /// The tangent of an angle in radians.
    tan(angle) = tan;
    /// The angle with this sine.
    asin(sine) = asin;
    /// The angle with this cosine.
    acos(cosine) = acos;
    /// The angle of the point (x, y).
    atan2(y, x) = atan2;
    /// e to a power.
    exp(power) = exp;
    /// The natural logarithm.
    ln(number) = log;
    /// A base to a power.
    powf(base, power) = pow;
    /// The cube root.
    cbrt(number) = cbrt;
}
