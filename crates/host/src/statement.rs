//! What a host signs. Each statement names a tick, so that it can be held against the host's log of that tick.

use std::fmt;
use std::net::SocketAddr;

use bytes::Bytes;
use cellmesh_wire::feed::Post;
use cellmesh_wire::query::Search;
use cellmesh_wire::schema::KindIndex;
use cellmesh_wire::{CellId, EntityId, Tick, decode, encode};
use glam::DVec3;
use serde::{Deserialize, Serialize};

use crate::keys::{Hash, Key, Notary, Permit, PublicKey, Signature};

/// One process of a host. It takes the time from a member, who could give two the same, so it also has a random number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Life {
    pub first: Tick,
    pub salt: [u8; 4],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Statement {
    pub host: CellId,
    pub life: Life,
    pub tick: Tick,
    pub says: Says,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Says {
    /// News items of entities as they stand, with the fields that entities sense or only those that players see.
    Update {
        is_sensed: bool,
        items: Bytes,
    },
    Beacon(Beacon),
    /// An encoded shipment, for one life of one host.
    Shipment {
        to: (CellId, Life),
        /// The tick of the one before, unless that has been signed for. It must be taken first.
        after: Option<Tick>,
        goods: Bytes,
    },
    /// The host's cell has taken in, in this tick, the shipment of that host and tick.
    Receipt(CellId, Tick),
    Search(Box<Search>),
    Post(Box<Post>),
    Seal(Box<Seal>),
    /// A later card replaces an earlier, and any rumour that the host is down.
    Card(Box<Card>),
    Suspicion(CellId, Grounds),
}

/// An entity is, or is about to land, within a disc. It publishes the entity there, and subscribes to all that the
/// entity could sense or its player see from there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Beacon {
    pub entity: EntityId,
    pub kind: KindIndex,
    pub centre: DVec3,
    pub slack: f32,
    pub has_player: bool,
}

/// Closes a segment of a log, which has the ticks after one and up to the statement's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seal {
    pub number: u64,
    pub after: Tick,
    /// Of the seal before.
    pub previous: Hash,
    pub body: Hash,
    /// Of the cell as it stood before and after.
    pub opening: Hash,
    pub closing: Hash,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Card {
    pub permit: Permit,
    pub address: SocketAddr,
    /// The X25519 key of this life.
    pub link_key: [u8; 32],
}

/// Why a host suspects another of what it cannot prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Grounds {
    /// Its player is in sight, and few of its updates come.
    WithheldUpdates,
    /// It holds a range, and passes on no subscription from there.
    MisroutedSubscriptions,
    /// It is up, and signs for no message, even from its witness.
    UnsignedMessages,
    /// Its witness lacks some of its log.
    WithheldLog,
}

impl fmt::Display for Grounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WithheldUpdates => "withheld-updates",
            Self::MisroutedSubscriptions => "misrouted-subscriptions",
            Self::UnsignedMessages => "unsigned-messages",
            Self::WithheldLog => "withheld-log",
        })
    }
}

/// A statement's bytes, with a signature that may not have been checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    pub(crate) body: Bytes,
    signature: Signature,
}

impl Signed {
    /// What it says, whoever may have written that.
    pub(crate) fn read(&self) -> Option<Statement> {
        decode(&self.body, "statement").ok()
    }
}

/// A statement whose signature is good.
#[derive(Clone, Debug)]
pub(crate) struct Sworn {
    pub signed: Signed,
    pub statement: Statement,
}

impl std::ops::Deref for Sworn {
    type Target = Statement;
    fn deref(&self) -> &Statement {
        &self.statement
    }
}

/// Checks the statements of one world.
#[derive(Clone, Debug)]
pub(crate) struct Reader {
    pub world: Hash,
    pub notary: Notary,
}

impl Reader {
    pub fn check(
        &self,
        signed: Signed,
        key_of: impl FnOnce(&Statement) -> Option<PublicKey>,
    ) -> Option<Sworn> {
        let statement = signed.read()?;
        let is_good = self.notary.verify(key_of(&statement)?, &self.world, &signed.body, &signed.signature);
        is_good.then_some(Sworn { signed, statement })
    }

    /// Takes only that of one host.
    pub fn check_of(&self, permit: &Permit, signed: &Signed) -> Option<Sworn> {
        self.check(signed.clone(), |it| (it.host == permit.host).then_some(permit.key))
    }
}

/// Signs for one life of one host.
pub(crate) struct Pen {
    pub reader: Reader,
    pub key: Key,
    pub host: CellId,
    pub life: Life,
    /// All that is signed or sealed goes through this, which changes it only for a cheat.
    pub filter: fn(Bytes) -> Bytes,
}

impl Pen {
    pub fn sign(&self, tick: Tick, says: Says) -> Sworn {
        let statement = Statement { host: self.host, life: self.life, tick, says };
        let body = (self.filter)(encode(&statement));
        let signature = self.reader.notary.sign(&self.key, &self.reader.world, &body);
        Sworn { signed: Signed { body, signature }, statement }
    }
}
