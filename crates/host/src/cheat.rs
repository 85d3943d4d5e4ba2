//! The ways in which a simulated host can be made to cheat. Each does its best to keep a sound log.

use std::fmt;
use std::str::FromStr;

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
}

impl Cheat {
    /// All, by name.
    pub const ALL: [(&str, Self); 8] = [
        ("god-mode", Self::GodMode),
        ("timestamp", Self::Timestamp),
        ("inconsistency", Self::Inconsistency),
        ("map-hack", Self::MapHack),
        ("suppress-update", Self::SuppressUpdate),
        ("hijack", Self::Hijack),
        ("ignore-hit", Self::IgnoreHit),
        ("rewrite-log", Self::RewriteLog),
    ];

    /// Whether there can be evidence of it, and not only suspicion.
    pub fn is_provable(self) -> bool {
        !matches!(self, Self::SuppressUpdate | Self::Hijack)
    }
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
