//! The reliable messages that wait for one client's turn: a queue for each priority, and one for large entities.

use std::cmp::Reverse;
use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use cellmesh_wire::play::{QUEUES, ToClient};
use cellmesh_wire::schema::Priority;
use cellmesh_wire::{EntityId, Tag, encode};
use rustc_hash::FxHashMap;

/// The most that may wait. A client that lets more pile up is disconnected.
pub(crate) const MAX_BACKLOG_BYTES: usize = 1 << 20;
/// What the transport adds to a message, and what a part adds besides.
const FRAMING_BYTES: usize = 4;
const PART_BYTES: usize = 6;
/// No part is worth sending with less room than this.
const LEAST_PART_BYTES: usize = 16;
/// What a message is taken to hold of the gateway's memory, besides its bytes.
const QUEUED_BYTES: usize = 96;
/// A queue that has been passed over for so many turns goes first.
const PATIENCE: u8 = 4;
const LARGE_QUEUE: usize = QUEUES - 1;

/// A continuous message's sender and type.
pub(crate) type Topic = (EntityId, Tag);

// The gateway's own. No entity has the id 0.
pub(crate) const PACE: Topic = (EntityId(0), Tag(0));
pub(crate) const ROUND_TRIP: Topic = (EntityId(0), Tag(1));
pub(crate) const ARRIVED: Topic = (EntityId(0), Tag(2));
pub(crate) const TICKET: Topic = (EntityId(0), Tag(3));

#[derive(Debug)]
enum Item {
    Whole(Bytes),
    /// What is left of one that has begun to go in parts.
    Rest(Bytes),
    /// Whichever is the newest when its turn comes.
    Newest(Topic),
}

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    queues: [VecDeque<Item>; QUEUES],
    newest: FxHashMap<Topic, Bytes>,
    backlog: usize,
    /// For how many turns each queue has had something to send, and no room.
    passed_over: [u8; QUEUES],
    /// How many more urgent messages must go before any other may.
    introduction: usize,
    /// How many of each queue's messages were there when the fence was set.
    fenced: [usize; QUEUES],
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.backlog == 0
    }

    /// The urgent messages that wait now must arrive before any other, and before any update.
    pub fn close_introduction(&mut self) {
        self.introduction = self.queues[Priority::High as usize].len();
    }

    pub fn is_introducing(&self) -> bool {
        self.introduction > 0
    }

    /// Notes which of the game's messages wait now.
    pub fn set_fence(&mut self) {
        self.fenced = self.queues.each_ref().map(VecDeque::len);
        self.fenced[LARGE_QUEUE] = 0;
    }

    /// Whether all those have been sent.
    pub fn is_past_fence(&self) -> bool {
        self.fenced == [0; QUEUES]
    }

    pub fn is_overfull(&self) -> bool {
        self.backlog > MAX_BACKLOG_BYTES
    }

    /// Queues a message. With a topic, it takes the place of one on that topic that still waits.
    pub fn push(&mut self, priority: Priority, topic: Option<Topic>, message: Bytes) {
        self.backlog += message.len() + QUEUED_BYTES;
        match topic.map(|topic| (topic, self.newest.insert(topic, message.clone()))) {
            Some((_, Some(older))) => self.backlog -= older.len() + QUEUED_BYTES,
            Some((topic, None)) => self.queues[priority as usize].push_back(Item::Newest(topic)),
            None => self.queues[priority as usize].push_back(Item::Whole(message)),
        }
    }

    pub fn push_large(&mut self, message: Bytes) {
        self.backlog += message.len() + QUEUED_BYTES;
        self.queues[LARGE_QUEUE].push_back(Item::Whole(message));
    }

    /// Sends what fits in `room` bytes, the most urgent first, but so that no queue starves. Returns the bytes.
    pub fn send(&mut self, room: usize, defers: bool, mut send: impl FnMut(&[u8])) -> usize {
        let mut order: [usize; QUEUES] = std::array::from_fn(|index| index);
        if !self.is_introducing() {
            order.sort_unstable_by_key(|&index| {
                (Reverse(self.passed_over[index].saturating_sub(PATIENCE - 1)), index)
            });
        }
        let (mut used, mut is_full) = (0, false);
        for index in order {
            let before = used;
            is_full = is_full || !self.send_from(index, (room, &mut used), defers, &mut send);
            let is_passed_over = used == before && !self.queues[index].is_empty();
            self.passed_over[index] =
                if is_passed_over { self.passed_over[index].saturating_add(1) } else { 0 };
        }
        used
    }

    /// Returns whether there may be room for more. While `defers`, only one of low priority goes, unless the backlog is
    /// nearing its limit.
    fn send_from(
        &mut self,
        index: usize,
        (room, used): (usize, &mut usize),
        defers: bool,
        send: &mut impl FnMut(&[u8]),
    ) -> bool {
        let is_put_off = defers && index == Priority::Low as usize && self.backlog < MAX_BACKLOG_BYTES / 2;
        let queue = &mut self.queues[index];
        for _ in 0..if is_put_off { 1 } else { queue.len() } {
            let Some(space) = room.checked_sub(*used + FRAMING_BYTES + PART_BYTES + LEAST_PART_BYTES) else {
                return false;
            };
            let (space, Some(item)) = (space + LEAST_PART_BYTES, queue.pop_front()) else { break };
            let (mut message, has_begun) = match item {
                Item::Whole(message) => (message, false),
                Item::Rest(rest) => (rest, true),
                Item::Newest(topic) => (self.newest.remove(&topic).unwrap_or_default(), false),
            };
            let count = message.len().min(space);
            let is_last = count == message.len();
            if is_last && !has_begun {
                send(&message);
                *used += count + FRAMING_BYTES;
            } else if has_begun || *used == 0 || message.len() > room {
                send(&encode(&ToClient::Part { queue: index as u8, is_last, bytes: message.slice(..count) }));
                *used += count + FRAMING_BYTES + PART_BYTES;
            } else {
                queue.push_front(Item::Whole(message));
                return false;
            }
            self.backlog -= count + if is_last { QUEUED_BYTES } else { 0 };
            if !is_last {
                message.advance(count);
                queue.push_front(Item::Rest(message));
                return false;
            }
            self.introduction = self.introduction.saturating_sub(1);
            self.fenced[index] = self.fenced[index].saturating_sub(1);
        }
        true
    }
}
