//! What passes between the sessions and the cells in each tick.

use cellmesh_wire::feed::{Deed, Errand, Feed};
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::{CellId, Tick, Time};

use super::Zone;
use crate::session::Stage;

/// How many reports ahead their sessions are fetched.
const LOOK_AHEAD: usize = 6;

impl Zone {
    pub fn handle_feed(&mut self, from: CellId, feed: Feed) {
        self.feeds.push(from, feed.tick, feed.news);
        let is_update_tick = feed.tick.is_every(self.rules.update_every.into());
        for (place, report) in feed.seats.iter().enumerate() {
            feed.seats
                .get(place + LOOK_AHEAD)
                .into_iter()
                .for_each(|later| self.sessions.prefetch(later.session));
            match self.sessions.get(report.session).filter(|session| session.stage != Stage::Looking) {
                Some(session) => {
                    session.handle_report(from, report, is_update_tick);
                    if session.stage == Stage::Resuming {
                        session.count_inputs_from(&self.editions.get(session.edition).schema, report);
                    }
                }
                // An entity that has outlived even the wait for it, or that came of a login that was repeated.
                None => {
                    let (entity, session, number) = (report.entity, report.session, report.deeds_received);
                    let leave = Errand { entity, session, number, deed: Deed::Leave };
                    self.errands.entry(from).or_default().deeds.push(leave);
                }
            }
        }
        self.posts.push(feed.tick, feed.posts);
    }

    pub(super) fn send_errands(&mut self, now: Time, tick: Tick, member: &mut Member) {
        let (defers, renews, mut over) = (self.defers(), self.feeds.begin_looking(tick), Vec::new());
        self.sessions.for_each(|session| {
            if session.is_over(now) {
                return over.push(session.id);
            }
            if session.is_in_world() {
                self.feeds.look_from(tick, session.eye, &mut session.chunk, renews);
            }
            session.release_deferred(defers, session.id.0.wrapping_add_signed(tick.0));
            session
                .deeds
                .send(session.id, |cell, deed| self.errands.entry(cell).or_default().deeds.push(deed));
        });
        for session in over.into_iter().filter_map(|id| self.sessions.remove(id)) {
            session.channels.into_iter().for_each(|channel| _ = self.members.remove(&(channel, session.id)));
            self.editions.leave(session.edition);
            if self.resumed.get(&session.identity.visit) == Some(&session.id) {
                self.resumed.remove(&session.identity.visit);
            }
        }
        if renews {
            self.expulsions.forget_before(tick - self.chronicle.span());
        }
        self.send_invitations(now, tick);
        self.ask_for_seats(tick, member);
        for (cell, requests) in self.feeds.take_requests(tick, renews) {
            self.errands.entry(cell).or_default().subscriptions = requests;
        }
        // A cell's list is kept for its memory as long as it has errands.
        self.errands.retain(|&cell, errands| {
            let has_any = errands.recalls
                || !(errands.deeds.is_empty() && errands.subscriptions.is_empty())
                || !(errands.joins.is_empty() && errands.claims.is_empty());
            if has_any {
                errands.tick = tick;
                member.send(Peer::Cell(cell), errands);
            }
            errands.deeds.clear();
            errands.joins.clear();
            errands.claims.clear();
            errands.recalls = false;
            errands.subscriptions.clear();
            has_any
        });
    }
}
