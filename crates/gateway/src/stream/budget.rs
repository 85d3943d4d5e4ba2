//! Pacing: how many bytes one client may be sent now.

use std::collections::VecDeque;

use cellmesh_wire::Time;
use cellmesh_wire::schema::{BUDGET_WINDOW, Rules};

/// Every update gets the same share, so that a late one does not shrink the next. A gateway that is catching up is
/// held by the window.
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
        self.share = rules.update_bytes();
        while self.recent.pop_front_if(|sent| now - sent.0 >= BUDGET_WINDOW).is_some() {}
        let unspent = rules.window_bytes().saturating_sub(self.recent.iter().map(|sent| sent.1).sum());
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
