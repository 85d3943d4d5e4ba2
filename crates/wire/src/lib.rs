//! Internal to cellmesh: the schema, the codecs and every message format. Knows no role.

mod ids;
pub mod map;
pub mod node;
mod time;

pub use ids::{CellId, EntityId, Epoch, GatewayId, SessionId, Tag};
pub use time::{Tick, Time, Timetable};

/// The version of every format in this crate. Peers with another one are refused.
pub const PROTOCOL_VERSION: u16 = 1;
