//! The ways in which a simulated host can be made to cheat. Each does its best to keep a sound log.

use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use cellmesh_wire::hash;

/// One of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cheat {
    /// Its player's fields never change from those that they began with.
    GodMode,
    /// It dates its updates and messages a few ticks back.
    Timestamp,
    /// Half of its peers are told that its player is somewhere else.
    Inconsistency,
    /// It also subscribes, within the usual radius, to where its player is not.
    MapHack,
    /// It sends one update in five.
    SuppressUpdate,
    /// It takes the range where its nearest rival stands, and drops the subscriptions that come there.
    Hijack,
    /// It ignores messages until its witness brings them, then signs for them and leaves them out.
    IgnoreHit,
    /// It keeps another log than it gives its witness.
    RewriteLog,
    /// It damages much of what it signs, sends and logs.
    Garble,
}

/// What such a host makes of some bytes: one in four has a few changed, or one number made extreme.
pub(crate) fn garble(bytes: Bytes) -> Bytes {
    let mut state = hash::of_bytes(0, &bytes);
    let mut draw = |limit: usize| {
        state = hash::scramble(state);
        (state % limit.max(1) as u64) as usize
    };
    let (length, mut bytes) = (bytes.len(), Vec::from(bytes));
    let (place, way) = (draw(length), draw(20));
    let mut overwrite =
        |new: &[u8]| bytes.iter_mut().skip(place).zip(new).for_each(|(byte, new)| *byte = *new);
    match way {
        0 => overwrite(&[draw(256) as u8]),
        1 => overwrite(&[draw(8) as u8]),
        2 => overwrite(&[f64::MAX, f64::NAN, f64::NEG_INFINITY, -1e300][draw(4)].to_le_bytes()),
        3 => drop(bytes.splice(place..place, [0xff].repeat(draw(10)))),
        4 => bytes.iter_mut().skip(place).take(1).for_each(|byte| *byte ^= 1 << draw(8)),
        _ => {}
    }
    bytes.into()
}

impl Cheat {
    /// All, by name.
    pub const ALL: [(&str, Self); 9] = [
        ("god-mode", Self::GodMode),
        ("timestamp", Self::Timestamp),
        ("inconsistency", Self::Inconsistency),
        ("map-hack", Self::MapHack),
        ("suppress-update", Self::SuppressUpdate),
        ("hijack", Self::Hijack),
        ("ignore-hit", Self::IgnoreHit),
        ("rewrite-log", Self::RewriteLog),
        ("garble", Self::Garble),
    ];
}

impl fmt::Display for Cheat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::ALL.iter().find(|each| each.1 == *self).map_or("", |each| each.0))
    }
}

impl FromStr for Cheat {
    type Err = String;
    fn from_str(name: &str) -> Result<Self, String> {
        let cheat = Self::ALL.iter().find(|each| each.0 == name).map(|each| each.1);
        cheat.ok_or_else(|| format!("it must be one of: {}", Self::ALL.map(|each| each.0).join(", ")))
    }
}
