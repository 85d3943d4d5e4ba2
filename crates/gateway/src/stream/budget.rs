//! Pacing: how many bytes one client may be sent now.

use std::collections::VecDeque;
use std::time::Duration;

use cellmesh_wire::Time;
use cellmesh_wire::schema::Rules;

/// The share of the budget that is kept back for the transport's own packets.
const RESERVE: f64 = 0.02;
/// A second, and the time by which the way to the client may bring two packets closer.
const WINDOW: Duration = Duration::from_millis(1020);

/// Every update gets the same share, so that a late one does not shrink the next. One more update than the rate
/// can fall within a second, and the shares leave room for it; a gateway that catches up is held by the window.
#[derive(Debug, Default)]
pub(crate) struct Budget {
    /// What has been sent beyond the shares: the handshake, or a long message.
    debt: usize,
    share: usize,
    /// One entry for each update in the window.
    recent: VecDeque<(Time, usize)>,
}

impl Budget {
    /// Begins an update, and says how many bytes it may take.
    pub fn allowance(&mut self, now: Time, rules: &Rules) -> usize {
        let per_second = f64::from(rules.budget_bytes_per_s) * (1.0 - RESERVE);
        self.share = (per_second / (rules.update_rate() * WINDOW.as_secs_f64() + 1.0).floor()) as usize;
        while self.recent.pop_front_if(|sent| now - sent.0 >= WINDOW).is_some() {}
        let unspent = (per_second as usize).saturating_sub(self.recent.iter().map(|sent| sent.1).sum());
        self.share.saturating_sub(self.debt).min(unspent)
    }

    /// What an update may take when nothing else has been sent.
    pub fn share(&self) -> usize {
        self.share
    }

    /// Ends the update.
    pub fn charge(&mut self, now: Time, bytes: usize) {
        self.debt = (self.debt + bytes).saturating_sub(self.share);
        self.recent.push_back((now, bytes));
    }
}
