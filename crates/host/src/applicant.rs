//! How a host gets in: it knocks at any member, and is told the world and the time.

use bytes::Bytes;
use cellmesh_wire::{MESH_VERSION, Time};

use crate::keys::{Foundation, Permit};
use crate::link::{MAX_PACKET_BYTES, plain_packet, read_plain};
use crate::statement::Signed;
use crate::words::Plain;

/// Enough that a knock is as long as any greeting.
pub(crate) const KNOCK_BYTES: usize = MAX_PACKET_BYTES - 50;

/// One who would join.
#[derive(Clone, Copy, Debug)]
pub struct Applicant {
    permit: Permit,
    began: Time,
}

/// What a host starts from.
#[derive(Clone, Debug)]
pub struct Welcome {
    /// The world.
    pub foundation: Foundation,
    /// How far its time is ahead of the host's clock.
    pub(crate) lead_nanos: i64,
    /// The card of the member that has answered.
    pub(crate) contact: Option<Signed>,
}

impl Welcome {
    /// The founder's own, whose first tick is due now.
    pub fn of_founder(now: Time, foundation: Foundation, tick_rate: u32) -> Self {
        let start = crate::clock::timetable(tick_rate).start_of(foundation.first);
        Self { foundation, lead_nanos: start.nanos_since(now), contact: None }
    }
}

impl Applicant {
    /// One with this permit.
    pub fn new(now: Time, permit: Permit) -> Self {
        Self { permit, began: now }
    }

    /// A packet for any member. Send another now and then until one answers.
    pub fn knock(&self, now: Time) -> Bytes {
        let knock = |padding| Plain::Knock { version: MESH_VERSION, sent: now, permit: self.permit, padding };
        plain_packet(&knock(vec![0; KNOCK_BYTES - plain_packet(&knock(Vec::new())).len()]))
    }

    /// The answer, if that is what a packet is.
    pub fn handle_packet(&self, now: Time, packet: &[u8]) -> Option<Result<Welcome, String>> {
        let is_ours = |sent| (self.began..=now).contains(&sent);
        match read_plain(packet)? {
            Plain::Refusal { sent, reason } if is_ours(sent) => Some(Err(reason)),
            Plain::Greeting { sent, now: theirs, foundation, card } if is_ours(sent) => {
                let is_sound = foundation.permit.founder == self.permit.founder && foundation.is_sound();
                let lead_nanos = (theirs + (now - sent) / 2).nanos_since(now);
                is_sound.then(|| Ok(Welcome { foundation: *foundation, lead_nanos, contact: Some(card) }))
            }
            _ => None,
        }
    }
}
