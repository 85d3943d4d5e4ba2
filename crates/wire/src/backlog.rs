//! What a seat keeps of all that its player was told, so that no reliable message dies with a gateway or a link.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::entity::PlayerMessage;
use crate::feed::ChannelId;
use crate::letter::Stamp;
use crate::{EntityId, Tick};

/// The most channels that one player may be in.
pub const MAX_CHANNELS: usize = 64;
/// The most that is kept. Beyond it the oldest is lost, and a client that lacks that cannot resume.
pub const MAX_KEPT_BYTES: usize = 256 << 10;
/// What one is taken to hold of memory, besides its record.
const ENTRY_BYTES: usize = 96;

/// The part of a notice that must outlast a connection.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Said {
    /// A message or a reply.
    Message(PlayerMessage),
    /// The player is in a channel from now on, or is not.
    Membership(ChannelId, bool),
}

/// Something said to one player.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// The entity that spoke.
    pub from: EntityId,
    /// When.
    pub stamp: Stamp,
    /// What.
    pub said: Said,
}

impl Kept {
    fn bytes(&self) -> usize {
        ENTRY_BYTES + if let Said::Message(message) = &self.said { message.record.len() } else { 0 }
    }
}

/// What a client has yet to confirm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Backlog {
    /// The player's channels before the first of those below.
    pub channels: Vec<ChannelId>,
    /// Oldest first.
    pub kept: VecDeque<Kept>,
    /// The last tick of which something was dropped unconfirmed.
    pub lost_until: Option<Tick>,
    bytes: usize,
}

impl Backlog {
    /// That of a player who is in some channels, and has been told nothing else.
    pub fn of_channels(channels: Vec<ChannelId>) -> Self {
        Self { channels, ..Self::default() }
    }

    /// Roughly what it holds of memory.
    pub fn bytes(&self) -> usize {
        self.kept.iter().map(Kept::bytes).sum()
    }

    /// Adds the newest.
    pub fn keep(&mut self, kept: Kept) {
        self.bytes = self.bytes.saturating_add(kept.bytes());
        self.kept.push_back(kept);
        while self.bytes > MAX_KEPT_BYTES
            && let Some(tick) = self.drop_oldest()
        {
            self.lost_until = Some(tick);
        }
    }

    /// The client has all up to a tick.
    pub fn confirm(&mut self, tick: Tick) {
        while self.kept.front().is_some_and(|oldest| oldest.stamp.tick <= tick) {
            self.drop_oldest();
        }
    }

    fn drop_oldest(&mut self) -> Option<Tick> {
        let oldest = self.kept.pop_front()?;
        self.bytes = self.bytes.saturating_sub(oldest.bytes());
        if let Said::Membership(channel, is_in) = oldest.said {
            self.channels.retain(|&each| each != channel);
            self.channels.extend((is_in && self.channels.len() < MAX_CHANNELS).then_some(channel));
        }
        Some(oldest.stamp.tick)
    }
}
