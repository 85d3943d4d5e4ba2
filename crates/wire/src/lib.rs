//! Internal to cellmesh: the schema, the codecs and every message format. Knows no role.

pub mod backlog;
pub mod backup;
pub mod batch;
pub mod cache;
pub mod checkpoint;
pub mod chronicle;
pub mod chunk;
mod clock;
mod codec;
pub mod control;
pub mod entity;
pub mod feed;
pub mod hash;
mod ids;
pub mod inspect;
pub mod letter;
pub mod map;
pub mod member;
pub mod mirror;
pub mod news;
pub mod node;
pub mod play;
pub mod pool;
pub mod query;
pub mod record;
pub mod replica;
pub mod report;
pub mod roster;
pub mod schema;
pub mod service;
pub mod stream;
pub mod ties;
mod time;
pub mod token;
pub mod trail;
pub mod transfer;
pub mod value;
pub mod visit;
pub mod zones;

pub use codec::{DecodeError, Reader, decode, encode, encoded_bytes, put_sized, put_varint};
pub use ids::{CellId, EntityId, Epoch, GatewayId, SessionId, Tag};
pub use time::{MAX_STRETCH, Moment, Tempo, Tick, Time, Timetable};

/// The version of what passes between a client and its gateway. A gateway of a later one must still serve the earlier.
pub const PROTOCOL_VERSION: u16 = 1;
/// That of all that passes between a cluster's nodes, or between hosts. A peer with another is refused.
pub const MESH_VERSION: u16 = 1;
