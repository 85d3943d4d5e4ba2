//! What lets a client resume. Any gateway of the world can check a ticket, and none need remember one.

use bytes::Bytes;
use cellmesh_wire::feed::ChannelId;
use cellmesh_wire::visit::Identity;
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{EntityId, Reader, Tick, Time, decode, encode};
use glam::DVec3;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A visit, as a gateway vouches for it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    /// It comes first, to be read before the seal is known.
    pub zone: ZoneId,
    pub identity: Identity,
    /// One who came to watch gave none.
    pub name: Option<String>,
    /// No message up to this tick is owed.
    pub since: Tick,
    /// For a client without an entity, of which no cell knows.
    pub lookout: Option<Lookout>,
    /// For a player who has yet to log in, and has been sent on from another zone: the last tick in which they may.
    pub login_until: Option<Tick>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Lookout {
    pub at: DVec3,
    pub channels: Vec<ChannelId>,
    /// The last tick in which the ticket is good.
    pub expires: Tick,
}

/// A ticket for a client that moves, which tells the next gateway where to expect it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Pass {
    pub ticket: Ticket,
    pub eye: DVec3,
    pub entity: Option<EntityId>,
}

/// Signs tickets and passes, and checks them. A pass is a ticket and more, so neither can be read as the other.
#[derive(Clone)]
pub(crate) struct Seal {
    key: [u8; 32],
    pub zone: ZoneId,
}

impl std::fmt::Debug for Seal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Seal(hidden)")
    }
}

impl Seal {
    pub fn new(key: [u8; 32]) -> Self {
        Self { key, zone: ZoneId::default() }
    }

    /// That of one zone of one world. The next would give other players the same numbers.
    pub fn for_world(&self, zone: &ZoneId, origin: Time) -> Self {
        Self { key: *blake3::keyed_hash(&self.key, &encode(&(zone, origin))).as_bytes(), zone: zone.clone() }
    }

    /// The zone that a ticket or a pass claims to be of.
    pub fn zone_of(signed: &[u8]) -> Option<ZoneId> {
        std::str::from_utf8(Reader(signed).sized()?).ok()?.parse().ok()
    }

    pub fn sign(&self, ticket: &impl Serialize) -> Bytes {
        let body = encode(ticket);
        [&body, &blake3::keyed_hash(&self.key, &body).as_bytes()[..]].concat().into()
    }

    /// Hashes compare in constant time.
    pub fn open<T: DeserializeOwned>(&self, signed: &[u8]) -> Option<T> {
        let (body, signature) = signed.split_last_chunk::<32>()?;
        (blake3::keyed_hash(&self.key, body) == *signature).then(|| decode(body, "ticket").ok())?
    }
}
