//! A frame: the world is cut, then each client has its turn.

use cellmesh_wire::stream::Frame;
use cellmesh_wire::{Tick, Time};

use super::Zone;
use crate::gateway::Clients;
use crate::stream::{Cut, Turn};

impl Zone {
    pub(super) fn cut_frame(&mut self, now: Time, tick: Tick, frame: Frame) {
        self.load.begin_frame(now);
        self.feeds.advance_to(tick);
        self.deliver_posts(tick);
        let (mirror, changed) = (&self.feeds.mirror, &self.feeds.changed);
        let cut = Cut { frame, mirror, changed, is_whole: self.feeds.is_whole(tick) };
        for edition in self.editions.in_use(|number| self.sessions.values().any(|each| each.edition == number)) {
            edition.streamer.begin_frame(cut, &self.shouts);
        }
        self.unserved.extend(self.sessions.iter().rev().filter(|(_, each)| each.link.is_some()).map(|(&id, _)| id));
    }

    /// Returns whether to call again at once. The call after the last client's turn tells how long the frame took.
    pub fn serve(&mut self, now: Time, limit: usize, clients: &mut impl Clients) -> bool {
        if self.unserved.is_empty() {
            self.load.end_frame(now);
            return false;
        }
        let defers = self.defers();
        for _ in 0..limit {
            let Some(id) = self.unserved.pop() else { break };
            let Some((link, session)) = self.sessions.get_mut(&id).and_then(|each| Some((each.link?, each))) else {
                continue;
            };
            if let Some(reason) = session.take_verdict(now) {
                clients.close(link, &reason);
                self.close_session(now, link);
                continue;
            }
            session.tell_stretch(self.stretch);
            // Reliable messages go first, and the transport frames them with the update.
            let (allowance, room) = session.viewer.allowance(now);
            let message_bytes = session.send_messages(room, defers, |message| clients.send_message(link, message));
            if session.is_streamed() {
                let turn = Turn {
                    now,
                    eye: session.eye,
                    avatar: session.avatar(),
                    allowance: allowance - message_bytes,
                    max_datagram: clients.max_datagram(link),
                    thinning: self.load.thinning,
                };
                let streamer = &mut self.editions.get(session.edition).streamer;
                let entities = streamer.stream(&mut session.viewer, turn, |bytes| clients.send_datagram(link, bytes));
                session.viewer.take_large().for_each(|message| session.outbox.push_large(message));
                self.sent_updates += entities as u64;
            }
            let sent = clients.flush(link);
            session.viewer.charge(now, sent, message_bytes);
            self.sent_bytes += sent as u64;
        }
        true
    }
}
