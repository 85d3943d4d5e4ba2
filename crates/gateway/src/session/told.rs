//! What a client is told, and how its visit ends.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_wire::backlog::{Backlog, Kept, MAX_CHANNELS, Said};
use cellmesh_wire::chronicle::Chronicle;
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::feed::{Address, ChannelId, Notice, Post, Resumption};
use cellmesh_wire::letter::Stamp;
use cellmesh_wire::play::{SUPERSEDED, ToClient};
use cellmesh_wire::schema::{Delivery, Priority, Rules, Schema};
use cellmesh_wire::transfer::Onward;
use cellmesh_wire::{EntityId, SessionId, Tick, Time, encode};

use super::{Session, Stage};
use crate::deeds::Deeds;
use crate::outbox::{self, MAX_BACKLOG_BYTES, Outbox, Topic};

/// How long a client may owe an acknowledgement.
const STALL_PATIENCE: Duration = Duration::from_secs(60);
/// How long a visit that the game has ended goes on for the sake of its last messages.
const LAST_WORDS: Duration = Duration::from_secs(1);
/// The most notices that may wait for an earlier one.
const MAX_EARLY_NOTICES: usize = 4096;

/// Who is in each channel.
pub(crate) type Members = BTreeSet<(ChannelId, SessionId)>;

/// A message, encoded once for all who get it.
pub(crate) struct Told {
    priority: Priority,
    topic: Option<Topic>,
    bytes: Bytes,
    tick: Tick,
}

impl Told {
    pub fn new(schema: &Schema, (from, stamp): (EntityId, Stamp), message: PlayerMessage) -> Self {
        let (delivery, priority) =
            schema.message(message.tag).map(|ty| (ty.delivery, ty.priority)).unwrap_or_default();
        let is_replaceable = delivery == Delivery::DirectContinuous && message.request.is_none();
        let topic = is_replaceable.then_some((from, message.tag));
        Self { priority, topic, bytes: encode(&ToClient::Message(from, stamp, message)), tick: stamp.tick }
    }
}

impl Session {
    /// The first thing that a client is told.
    pub fn introduce(&mut self, schema: &Schema, stage: Stage) {
        self.stage = stage;
        self.outbox.push(Priority::High, None, encode(&ToClient::Schema(Box::new(schema.for_clients()))));
    }

    pub fn enter(&mut self, stage: Stage) {
        // The first word of a seat comes before all messages, and a later one after the entity's last.
        let priority = if self.is_in_world() { Priority::Normal } else { Priority::High };
        if !self.is_in_world() || stage == Stage::Looking {
            self.ledger.ticket_due = Tick::LONG_AGO;
        }
        self.stage = stage;
        self.outbox.push(priority, None, encode(&ToClient::Seated(self.avatar())));
        if priority == Priority::High {
            self.outbox.close_introduction();
        }
    }

    /// Passes on a message that is for many, unless it is from before the client's time or it has had it.
    pub fn tell(&mut self, told: &Told) {
        if told.tick > self.ledger.since {
            self.tell_anyway(told);
        }
    }

    fn tell_anyway(&mut self, told: &Told) {
        self.ledger.newest = self.ledger.newest.max(told.tick);
        self.queue(told.priority, told.topic, told.bytes.clone());
    }

    /// A message to the zone is not for a client that has yet to come in, now or when it resumes.
    pub fn tell_as_one_of_all(&mut self, told: &Told) {
        match self.stage {
            Stage::Joining => self.ledger.since = self.ledger.since.max(told.tick),
            _ if self.is_in_world() => self.tell(told),
            _ => {}
        }
    }

    fn queue(&mut self, priority: Priority, topic: Option<Topic>, message: Bytes) {
        if self.link.is_some() && self.verdict.is_none() {
            if !self.outbox.is_overfull() {
                self.outbox.push(priority, topic, message);
            }
            self.has_overflowed |= self.outbox.is_overfull();
        }
    }

    pub fn tell_stretch(&mut self, stretch: u16) {
        if self.is_streamed() && std::mem::replace(&mut self.stretch, stretch) != stretch {
            self.queue(Priority::High, Some(outbox::PACE), encode(&ToClient::Pace(stretch)));
        }
    }

    /// Answers the client's ping, if it has sent one.
    pub fn note_round_trip(&mut self, round_trip: Duration) {
        self.round_trip = round_trip;
        if std::mem::take(&mut self.has_pinged) {
            self.queue(Priority::High, Some(outbox::ROUND_TRIP), Self::word_of(round_trip));
        }
    }

    /// The answer to a ping or a knock.
    pub fn word_of(round_trip: Duration) -> Bytes {
        encode(&ToClient::RoundTrip(round_trip.as_micros().try_into().unwrap_or(u32::MAX)))
    }

    /// Sends the messages that fit in `room` bytes, and returns the bytes.
    pub fn send_messages(&mut self, room: usize, defers: bool, send: impl FnMut(&[u8])) -> usize {
        let sent = if self.outbox.is_empty() { 0 } else { self.outbox.send(room, defers, send) };
        self.is_introduced = self.is_introduced || self.is_in_world() && !self.outbox.is_introducing();
        sent
    }

    /// Takes a post that is for this connection alone, in the order of their numbers.
    pub fn handle_notice(
        &mut self,
        (schema, chronicle): (&Schema, &Chronicle),
        members: &mut Members,
        number: u64,
        post: Post,
    ) {
        if number > self.notices_taken && self.early_notices.len() >= MAX_EARLY_NOTICES {
            self.verdict
                .get_or_insert_with(|| format!("more than {MAX_EARLY_NOTICES} messages came out of turn"));
        } else if number > self.notices_taken {
            self.early_notices.insert(number, post);
        } else if number == self.notices_taken {
            let mut next = Some(post);
            while let Some(post) = next {
                self.take_notice((schema, chronicle), members, post);
                self.notices_taken += 1;
                next = self.early_notices.remove(&self.notices_taken);
            }
        }
    }

    fn take_notice(&mut self, (schema, chronicle): (&Schema, &Chronicle), members: &mut Members, post: Post) {
        let Post { from, stamp, notice, .. } = post;
        match notice {
            Notice::Message(message) => {
                self.note_kept(stamp);
                self.tell_anyway(&Told::new(schema, (from, stamp), message));
            }
            Notice::Membership(channel, is_in) => {
                self.note_kept(stamp);
                self.set_membership(members, channel, is_in);
            }
            Notice::Spectate(at) => {
                (self.eye, self.deeds) = (at, Deeds::default());
                self.enter(Stage::Looking);
            }
            Notice::Refused(reason) => {
                (self.stage, self.verdict) = (Stage::Looking, Some(format!("refused: {reason}")))
            }
            Notice::Kicked(reason) => self.verdict = Some(format!("kicked: {reason}")),
            Notice::Unseated(reason) => {
                // The next connection is told all that waits here.
                if reason == SUPERSEDED {
                    self.outbox = Outbox::default();
                }
                (self.stage, self.deeds, self.verdict) = (Stage::Looking, Deeds::default(), Some(reason))
            }
            Notice::Resumed(resumption) if self.stage == Stage::Resuming => {
                let Resumption { backlog, inputs_received, messages_received } = *resumption;
                if !std::mem::replace(&mut self.moves.has_count, true) {
                    self.viewer.inputs.received = inputs_received;
                }
                self.ledger.messages_had = messages_received;
                let stage = Stage::Seated(self.deeds.entity().unwrap_or(from));
                self.catch_up((schema, chronicle), members, stage, &backlog);
            }
            Notice::Moved(onward) => self.lead_onward(*onward),
            Notice::Resumed(_) | Notice::Parted(_) => {}
        }
    }

    pub fn lead_onward(&mut self, onward: Onward) {
        if self.onward.replace(onward.into()).is_none() {
            self.outbox.set_fence();
        }
    }

    pub fn is_due_elsewhere(&self) -> bool {
        self.onward.is_some() && self.verdict.is_none() && self.outbox.is_past_fence()
    }

    fn note_kept(&mut self, stamp: Stamp) {
        self.ledger.newest = self.ledger.newest.max(stamp.tick);
        self.ledger.newest_kept = self.ledger.newest_kept.max(stamp.tick);
    }

    fn set_membership(&mut self, members: &mut Members, channel: ChannelId, is_in: bool) {
        self.channels.retain(|&each| each != channel);
        if !is_in {
            members.remove(&(channel, self.id));
        } else if self.channels.len() == MAX_CHANNELS {
            self.verdict.get_or_insert_with(|| {
                format!("the game put the player in more than {MAX_CHANNELS} channels")
            });
        } else {
            self.channels.push(channel);
            members.insert((channel, self.id));
        }
    }

    /// Lets in a client that resumes, and tells it all since its last mark, as it would have been told then.
    pub fn catch_up(
        &mut self,
        (schema, chronicle): (&Schema, &Chronicle),
        members: &mut Members,
        stage: Stage,
        backlog: &Backlog,
    ) {
        if backlog.lost_until.max(chronicle.lost_until()) > Some(self.ledger.since) {
            self.verdict = Some("the player has missed more messages than are kept".into());
            return;
        }
        self.enter(stage);
        backlog.channels.iter().for_each(|&channel| self.set_membership(members, channel, true));
        let mut posts = chronicle.after(self.ledger.since).peekable();
        for Kept { from, stamp, said } in &backlog.kept {
            let place = (stamp.tick, *from, stamp.index);
            while let Some(post) =
                posts.next_if(|post| (post.stamp.tick, post.from, post.stamp.index) < place)
            {
                self.retell(schema, post);
            }
            self.note_kept(*stamp);
            match said {
                Said::Message(message) => self.tell(&Told::new(schema, (*from, *stamp), message.clone())),
                &Said::Membership(channel, is_in) => self.set_membership(members, channel, is_in),
            }
        }
        posts.for_each(|post| self.retell(schema, post));
    }

    fn retell(&mut self, schema: &Schema, post: &Post) {
        let is_for_it = match post.to {
            Address::Channel(channel) => self.channels.contains(&channel),
            to => to == Address::Zone,
        };
        if let (Notice::Message(message), true) = (&post.notice, is_for_it) {
            self.tell(&Told::new(schema, (post.from, post.stamp), message.clone()));
        }
    }

    /// Why the connection must end, if it must.
    pub fn take_verdict(&mut self, now: Time, rules: &Rules) -> Option<String> {
        if self.has_overflowed || self.is_introduced && self.outbox.is_overfull() {
            return Some(format!(
                "the client is too slow: its backlog of reliable messages passed {MAX_BACKLOG_BYTES} bytes"
            ));
        }
        // What the game said before it ended the visit is sent first, and given one period to arrive.
        let has_last_words = self.verdict.is_some() && !self.outbox.is_empty();
        if has_last_words && now < *self.last_words_until.get_or_insert(now + LAST_WORDS) {
            return None;
        }
        let is_overdue = || now - self.since > rules.seating_patience();
        self.verdict.take().or_else(|| match self.stage {
            Stage::Silent if is_overdue() => Some("the client never said hello".into()),
            Stage::Joining if is_overdue() => Some("no cell answered the request to join".into()),
            Stage::Resuming if is_overdue() => Some("the visit has ended".into()),
            _ if self.viewer.silence(now) > STALL_PATIENCE => {
                Some(format!("the client has acknowledged no update for {} s", STALL_PATIENCE.as_secs()))
            }
            _ if self.viewer.is_exhausted() => {
                Some("the visit has had as many updates as can be counted".into())
            }
            _ => None,
        })
    }
}
