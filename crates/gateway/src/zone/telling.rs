//! Hands the game's posts to the sessions that they are for.

use cellmesh_wire::Tick;
use cellmesh_wire::feed::{Address, Notice, Post};

use super::Zone;
use crate::session::Told;
use crate::stream::Shout;

impl Zone {
    pub(super) fn deliver_posts(&mut self, until: Tick) {
        self.shouts.clear();
        let schema = &self.editions.newest().schema;
        for Post { from, to, notice, .. } in
            self.posts.take(until, |cell, tick| self.feeds.has_spoken(cell, tick))
        {
            match (to, notice) {
                (Address::Player(id, number), notice) => {
                    if let Some(session) = self.sessions.get(id) {
                        session.handle_notice(schema, number, (from, notice), |group, is_in| {
                            _ = if is_in {
                                self.members.insert((group, id))
                            } else {
                                self.members.remove(&(group, id))
                            }
                        });
                    }
                }
                (Address::Group(group), Notice::Message(message)) => {
                    let told = Told::new(schema, from, message);
                    for (_, id) in
                        self.members.range((group, Default::default())..).take_while(|each| each.0 == group)
                    {
                        self.sessions.get(*id).into_iter().for_each(|session| session.tell(&told));
                    }
                }
                (Address::Zone, Notice::Message(message)) => {
                    let told = Told::new(schema, from, message);
                    self.sessions.for_each(|session| {
                        if session.is_in_world() {
                            session.tell(&told);
                        }
                    });
                }
                (Address::Near { at, kind, seen_by }, Notice::Message(message)) => {
                    self.shouts.push(Shout { from, at, kind, seen_by, message })
                }
                _ => {}
            }
        }
    }
}
