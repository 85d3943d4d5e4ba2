//! The zones of a world: their names, what the game declares of them, and which a cell is for.

use std::fmt;
use std::sync::Arc;

use glam::DVec3;
use serde::{Deserialize, Serialize};

/// The zone in which players join, and which a game has without declaring it.
pub const FIRST_ZONE: &str = "main";
/// The most zones that a game declares, and the most that run at once besides the first, instances included.
pub const MAX_ZONES: usize = 256;
/// The longest name of a zone.
pub const MAX_NAME_BYTES: usize = 40;

/// A zone, or one instance of one. It is written `crypt`, or `crypt/7`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ZoneId(Option<(Arc<str>, Option<u64>)>);

impl ZoneId {
    /// Fails unless the name is of lower-case letters, digits, `-` and `_`.
    pub fn new(name: &str, instance: Option<u64>) -> Result<Self, String> {
        let is_plain = |each: u8| each.is_ascii_lowercase() || each.is_ascii_digit() || b"-_".contains(&each);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_plain) {
            let shown = &name[..name.floor_char_boundary(2 * MAX_NAME_BYTES)];
            return Err(format!(
                "{shown:?} is no name for a zone, which has 1 to {MAX_NAME_BYTES} lower-case letters, digits, - or _"
            ));
        }
        Ok(Self((name != FIRST_ZONE || instance.is_some()).then(|| (name.into(), instance))))
    }

    /// Whether it is the [`FIRST_ZONE`].
    pub fn is_first(&self) -> bool {
        self.0.is_none()
    }

    /// What the game calls it.
    pub fn name(&self) -> &str {
        self.0.as_ref().map_or(FIRST_ZONE, |zone| &zone.0)
    }

    /// Which instance it is, if it is one.
    pub fn instance(&self) -> Option<u64> {
        self.0.as_ref()?.1
    }
}

impl fmt::Display for ZoneId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.instance().map_or(Ok(()), |number| write!(f, "/{number}"))
    }
}

impl std::str::FromStr for ZoneId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((name, number)) = text.split_once('/') else { return Self::new(text, None) };
        let number = number.parse().map_err(|_| "an instance is a zone's name, a / and a whole number")?;
        Self::new(name, Some(number))
    }
}

impl TryFrom<String> for ZoneId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<ZoneId> for String {
    fn from(zone: ZoneId) -> Self {
        zone.to_string()
    }
}

/// What a game declares of a zone besides the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ZoneRule {
    /// Its name.
    pub name: String,
    /// Without it there is one, which always runs.
    pub instancing: Option<Instancing>,
    /// The least and the most cells of each. By default it has two if the first zone has.
    pub cells: Option<(u16, u16)>,
}

/// What becomes of an instance that its players have left.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instancing {
    /// It is retired after so long.
    pub linger_ms: u32,
    /// Characters that it keeps go to this place in the first zone.
    pub exit: DVec3,
}

/// Where a cell stands among the zones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Charter {
    /// The one that it runs.
    pub zone: ZoneId,
    /// Who has started it, and whether it can start others.
    pub standing: Standing,
    /// All that its game declares.
    pub rules: Vec<ZoneRule>,
}

/// How a cell came to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    /// An operator has started it, and it can run nothing else.
    #[default]
    Alone,
    /// Likewise, but its process starts a cell for another zone when the master asks.
    Recruiter,
    /// It is one of those. It ends with its zone.
    Recruit,
}

/// The rule for a zone, if the game declares it and has instances just where the name has a number.
pub fn rule_for<'a>(rules: &'a [ZoneRule], zone: &ZoneId) -> Option<&'a ZoneRule> {
    rules
        .iter()
        .find(|rule| rule.name == zone.name() && rule.instancing.is_some() == zone.instance().is_some())
}
