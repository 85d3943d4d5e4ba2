//! What passes between a service and its *desk*, the entity that stands for it in the world.
//!
//! Each of the two keeps an [`Account`]: the messages that it has for the other, and how far it has come in the other's.
//! They only ever show each other their accounts, so any exchange can be lost or repeated.

use serde::{Deserialize, Serialize};

use crate::{DecodeError, EntityId, Reader, Tag, Tick, decode, encode, hash, record};

/// The kind of all desks.
pub const DESK: Tag = Tag::of("service_desk");
/// The field in which a desk or a post has its account.
const ACCOUNT: Tag = Tag::of("service_account");
/// The type of the message that brings a desk its service's account.
pub const POST: Tag = Tag::of("service_post");
const VERSION: u8 = 1;

/// The fields of one message to or from a service.
pub const MAX_ITEM_BYTES: usize = 16 << 10;
/// What is counted for each besides, which is more than it takes.
pub const ITEM_OVERHEAD_BYTES: usize = 20;
/// More than an account takes besides its messages.
pub const ACCOUNT_OVERHEAD_BYTES: usize = 64;
/// What a desk keeps of entities' messages.
pub const DESK_BYTES: usize = 128 << 10;
/// What a service offers its desk at a time.
pub const OFFER_BYTES: usize = 60 << 10;
/// The same, encoded.
pub const MAX_POST_BYTES: usize = OFFER_BYTES + ACCOUNT_OVERHEAD_BYTES;

/// The id of a service's desk, which is the same in every world so that nobody need look for it.
pub fn desk_of(service: &str) -> EntityId {
    hash::derive_id(hash::of_bytes(0, service.as_bytes()), 0, Tick(0), DESK.0)
}

/// One message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The entity that it is from or for.
    pub party: EntityId,
    /// Whether it is the service's own, and has come back.
    pub is_returned: bool,
    /// Its type.
    pub tag: Tag,
    /// Its fields.
    pub record: Vec<u8>,
}

impl Item {
    /// What it counts as.
    pub fn bytes(&self) -> usize {
        self.record.len() + ITEM_OVERHEAD_BYTES
    }
}

/// A place in one side's messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// How many come before it.
    pub count: u64,
    /// Their hash. A side that has been taken back to an earlier state gives its numbers to other messages.
    digest: u64,
}

impl Mark {
    /// The place after the next message.
    pub fn after(self, item: &Item) -> Self {
        let head = hash::of_words(&[self.digest, item.party.0, item.tag.0.into(), item.is_returned.into()]);
        Self { count: self.count.wrapping_add(1), digest: hash::of_bytes(head, &item.record) }
    }
}

/// What one side knows. Checkpoints and services' databases have it, so its encoding has a version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// How far it has come in the other's messages.
    pub taken: Mark,
    /// How far the other is known to have come in this one's, for good.
    pub passed: Mark,
    /// Those that follow.
    pub waiting: Vec<Item>,
}

impl Account {
    /// No bytes are the account of a side that has just begun.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        match bytes {
            [] => Ok(Self::default()),
            [VERSION, rest @ ..] => decode(rest, "account of a service's messages"),
            _ => Err(DecodeError("account of a service's messages, or one that a newer build wrote")),
        }
    }

    /// Encodes it.
    pub fn to_bytes(&self) -> Vec<u8> {
        [&[VERSION], &*encode(self)].concat()
    }

    /// The one in a desk's or a post's fields.
    pub fn in_record(fields: &[u8]) -> Result<Self, DecodeError> {
        Self::from_bytes(record::find(fields, ACCOUNT).and_then(|it| Reader(it).sized()).unwrap_or_default())
    }

    /// The fields of a post that brings it.
    pub fn to_post(&self) -> Vec<u8> {
        let mut fields = Vec::new();
        record::push(&mut fields, ACCOUNT, crate::schema::Audience::Everyone, |out| {
            crate::put_sized(out, &self.to_bytes())
        });
        fields
    }

    /// What its messages count as.
    pub fn bytes(&self) -> usize {
        self.waiting.iter().map(Item::bytes).sum()
    }

    /// How many messages it has ever had for the other.
    pub fn sent(&self) -> u64 {
        self.passed.count.wrapping_add(self.waiting.len() as u64)
    }

    /// How many there have been, both ways.
    pub fn progress(&self) -> u64 {
        self.sent().wrapping_add(self.taken.count)
    }

    /// The messages that follow a mark, unless that is nowhere among those that wait.
    pub fn after(&self, mark: Mark) -> Option<&[Item]> {
        let place = usize::try_from(mark.count.checked_sub(self.passed.count)?).ok()?;
        let (before, after) = self.waiting.split_at_checked(place)?;
        (before.iter().fold(self.passed, Mark::after) == mark).then_some(after)
    }

    /// Drops those before a mark. Returns whether it is among them.
    pub fn pass(&mut self, mark: Mark) -> bool {
        let Some(left) = self.after(mark).map(<[Item]>::len) else { return false };
        self.waiting.drain(..self.waiting.len() - left);
        self.passed = mark;
        true
    }

    /// The account with as many of its first messages as one post takes. No later offer ends before an earlier one.
    pub fn offer(&self) -> Self {
        let mut bytes = 0;
        let fits = |item: &&Item| {
            bytes += item.bytes();
            bytes <= OFFER_BYTES
        };
        Self { waiting: self.waiting.iter().take_while(fits).cloned().collect(), ..*self }
    }
}

/// From the master, to cells.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum DeskOrder {
    /// The cell is to send this desk a post with these fields.
    Post(EntityId, Vec<u8>),
    /// The cell that has this desk is to say that it has news, unless this is its [`Account::progress`].
    Compare(EntityId, u64),
}
