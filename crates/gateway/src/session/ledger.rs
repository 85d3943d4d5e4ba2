//! Keeps track of what each end is known to have, so that a visit can go on over another connection.
//!
//! A *mark* tells the client that it has been sent every message up to a tick. Once it has answered, the seat forgets
//! those. A client that neither sends messages nor is sent any costs nothing here.

use crate::outbox;
use cellmesh_wire::feed::Deed;
use cellmesh_wire::play::ToClient;
use cellmesh_wire::schema::{Priority, Rules};
use cellmesh_wire::{Tick, encode};

use super::{Session, Stage};
use crate::tickets::{Lookout, Seal, Ticket};

/// The least time between two marks, and between two words on the client's own messages.
const PERIOD_S: f64 = 0.5;
/// So many of the client's messages are confirmed without waiting for that.
const PROMPT_MESSAGES: u64 = 16;
/// How often a client without an entity gets a new ticket. Nothing else would stop it resuming for ever.
const LOOKOUT_PERIOD_S: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mark {
    /// The client has answered it.
    Noted,
    /// It waits for the messages before it.
    Fenced,
    Sent,
}

#[derive(Debug)]
pub(crate) struct Ledger {
    /// No message up to this tick is owed on this connection.
    pub since: Tick,
    /// When the next ticket is.
    pub ticket_due: Tick,
    /// The ticks of the newest post that the client was told, and of the newest that its seat keeps.
    pub newest: Tick,
    pub newest_kept: Tick,
    mark: (Tick, Mark),
    /// The last mark that was passed on to the seat.
    confirmed: Tick,
    next_mark: Tick,
    /// How many messages the client has sent in this visit, and how many it has been told have arrived.
    pub messages_taken: u64,
    arrived: u64,
    next_arrived: Tick,
    /// Those below these numbers, by priority as in the seat, reached the entity over an earlier connection.
    pub messages_had: [u64; 2],
    /// How many more messages may be ones that are sent again, and so do not count towards the rate.
    pub messages_excused: usize,
}

impl Ledger {
    pub fn new(since: Tick, arrived: u64) -> Self {
        Self {
            since,
            ticket_due: Tick::NEVER,
            newest: since,
            newest_kept: Tick::LONG_AGO,
            mark: (since, Mark::Noted),
            confirmed: Tick::LONG_AGO,
            next_mark: Tick::LONG_AGO,
            messages_taken: arrived,
            arrived,
            next_arrived: Tick::LONG_AGO,
            messages_had: [0; 2],
            messages_excused: 0,
        }
    }

    #[inline]
    pub fn is_settled(&self, now: Tick) -> bool {
        let has_marked = self.mark.1 != Mark::Fenced && self.newest <= self.mark.0;
        has_marked && self.arrived == self.messages_taken && now < self.ticket_due
    }
}

impl Session {
    /// Queues what the client is due. No more posts are to come of the ticks up to `horizon`.
    pub fn settle_ledger(&mut self, (now, horizon): (Tick, Tick), rules: &Rules, seal: &Seal) {
        if !self.is_in_world() || self.verdict.is_some() || self.onward.is_some() {
            return;
        }
        if self.ledger.ticket_due <= now {
            self.issue_ticket(now, rules, seal);
        }
        let (ledger, period) = (&mut self.ledger, rules.ticks_in(PERIOD_S));
        let is_wanted = ledger.mark.0 < ledger.newest.min(horizon) && self.early_notices.is_empty();
        if ledger.mark.1 == Mark::Noted && is_wanted && ledger.next_mark <= now {
            (ledger.mark, ledger.next_mark) = ((horizon, Mark::Fenced), now + period);
            self.outbox.set_fence();
        }
        if ledger.mark.1 == Mark::Fenced && self.outbox.is_past_fence() {
            ledger.mark.1 = Mark::Sent;
            self.outbox.push(Priority::High, None, encode(&ToClient::Mark(ledger.mark.0)));
        }
        let waiting = self.deeds.oldest_message().into_iter().chain(self.deferred.front().map(|low| low.0));
        let arrived = waiting.fold(ledger.messages_taken, u64::min);
        if arrived.saturating_sub(ledger.arrived)
            >= if ledger.next_arrived <= now { 1 } else { PROMPT_MESSAGES }
        {
            (ledger.arrived, ledger.next_arrived) = (arrived, now + period);
            self.outbox.push(Priority::High, Some(outbox::ARRIVED), encode(&ToClient::Arrived(arrived)));
        }
    }

    pub fn ticket(&self, now: Tick, rules: &Rules, seal: &Seal) -> Ticket {
        let lookout = (self.stage == Stage::Looking).then(|| Lookout {
            at: self.eye,
            channels: self.channels.clone(),
            expires: now + 2 * rules.ticks_in(LOOKOUT_PERIOD_S) + rules.grace_ticks(),
        });
        Ticket {
            zone: seal.zone.clone(),
            login_until: None,
            identity: self.identity.clone(),
            name: self.name.clone(),
            since: self.ledger.since,
            lookout,
        }
    }

    fn issue_ticket(&mut self, now: Tick, rules: &Rules, seal: &Seal) {
        self.ledger.ticket_due = Tick::NEVER;
        if rules.grace_ms == 0 {
            return;
        }
        if self.stage == Stage::Looking {
            self.ledger.ticket_due = now + rules.ticks_in(LOOKOUT_PERIOD_S);
        }
        let ticket = seal.sign(&self.ticket(now, rules, seal));
        self.outbox.push(Priority::High, Some(outbox::TICKET), encode(&ToClient::Ticket(ticket)));
        self.may_resume = true;
    }

    /// Returns false if there was no mark to answer.
    pub(super) fn handle_noted(&mut self) -> bool {
        let (has_seat, ledger) = (self.avatar().is_some(), &mut self.ledger);
        let (tick, Mark::Sent) = ledger.mark else { return false };
        ledger.mark.1 = Mark::Noted;
        if has_seat && ledger.confirmed < ledger.newest_kept {
            ledger.confirmed = tick;
            self.deeds.push(Deed::Noted(tick));
        }
        true
    }
}
