//! Hands the game's posts to the sessions that they are for.

use cellmesh_wire::Tick;
use cellmesh_wire::feed::{Address, Notice, Post};

use super::Zone;
use crate::session::Told;
use crate::stream::Shout;

impl Zone {
    pub(super) fn deliver_posts(&mut self, until: Tick) {
        self.shouts.clear();
        self.chronicle.expire(until);
        self.horizon = self.feeds.horizon(until);
        let schema = &self.editions.newest().schema;
        for post in self.posts.take(until, |cell, tick| self.feeds.has_spoken(cell, tick)) {
            if let Address::Player(id, number) = post.to {
                if let Some(session) = self.sessions.get(id) {
                    session.handle_notice((schema, &self.chronicle), &mut self.members, number, post);
                }
                continue;
            }
            let is_new = matches!(post.to, Address::Near { .. }) || self.chronicle.record(&post);
            let (Post { from, stamp, to, notice: Notice::Message(message), .. }, true) = (post, is_new)
            else {
                continue;
            };
            match to {
                Address::Channel(channel) => {
                    let told = Told::new(schema, (from, stamp), message);
                    for (_, id) in self
                        .members
                        .range((channel, Default::default())..)
                        .take_while(|each| each.0 == channel)
                    {
                        self.sessions.get(*id).into_iter().for_each(|session| session.tell(&told));
                    }
                }
                Address::Zone => {
                    let told = Told::new(schema, (from, stamp), message);
                    self.sessions.for_each(|session| session.tell_as_one_of_all(&told));
                }
                Address::Near { at, kind, seen_by } => {
                    self.shouts.push(Shout { from, at, kind, seen_by, message })
                }
                Address::Player(..) | Address::Gateways => {}
            }
        }
    }
}
