//! What entities tell players, on its way to the gateways.

use cellmesh_wire::backlog::{Kept, Said};
use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::{Entity, PlayerMessage, Seat};
use cellmesh_wire::feed::{Address, ChannelId, Notice, Post};
use cellmesh_wire::letter::Stamp;
use cellmesh_wire::schema::team_mask;
use cellmesh_wire::{CellId, EntityId, Tick};

use super::Zone;

/// Whom an entity can tell, besides its own player.
#[derive(Clone, Copy, Debug)]
pub enum Hearers {
    /// The members of a channel.
    Channel(ChannelId),
    /// Every client.
    Zone,
    /// The clients near it.
    Near,
}

/// Nothing more of the player's takes effect.
pub(super) fn kick(seat: &mut Seat, reason: &str) {
    (seat.left, seat.verdict) = (true, Some(format!("kicked: {reason}").into()));
    (seat.inputs, seat.messages) = Default::default();
}

impl Zone {
    /// Sends a notice to a seat's connection, if it has one.
    pub(super) fn post_to(
        &mut self,
        seat: &mut Seat,
        (from, came_from): (EntityId, Option<(CellId, Tick)>),
        stamp: Stamp,
        notice: Notice,
    ) {
        if seat.away_until.is_none() && !self.has_lost(seat.gateway) {
            let to = Address::Player(seat.session, seat.notices_sent);
            seat.notices_sent = seat.notices_sent.saturating_add(1);
            self.outbox.feed(seat.gateway).posts.push(Post { from, stamp, came_from, to, notice });
        }
    }

    pub(super) fn post_to_all(&mut self, post: Post) {
        self.visits.chronicle.record(&post);
        self.gateways.iter().for_each(|&gateway| self.outbox.feed(gateway).posts.push(post.clone()));
    }

    /// `index` counts the entity's posts in this tick.
    pub fn notify(&mut self, entity: &mut Entity, index: u32, notice: Notice) {
        let Some(seat) = &mut entity.seat else { return };
        let (from, stamp) = (entity.id, Stamp { tick: self.tick, index });
        let mut keep = |said| seat.backlog.keep(Kept { from, stamp, said });
        match &notice {
            Notice::Message(message) => keep(Said::Message(message.clone())),
            &Notice::Membership(channel, is_in) => keep(Said::Membership(channel, is_in)),
            Notice::Kicked(reason) => kick(seat, reason),
            _ => {}
        }
        self.post_to(seat, (from, entity.travels.came_from), stamp, notice);
    }

    pub fn proclaim(&mut self, entity: &Entity, index: u32, hearers: Hearers, message: PlayerMessage) {
        let Some(kind) = self.schema.kind(entity.kind) else { return };
        let to = match hearers {
            Hearers::Channel(channel) => Address::Channel(channel),
            Hearers::Zone => Address::Zone,
            Hearers::Near => {
                let seen_by = team_mask(kind.sight.seen_by, &entity.record);
                Address::Near { at: entity.at, kind: entity.kind, seen_by }
            }
        };
        let post = Post {
            from: entity.id,
            stamp: Stamp { tick: self.tick, index },
            came_from: entity.travels.came_from,
            to,
            notice: Notice::Message(message),
        };
        let send = |gateway| self.outbox.feed(gateway).posts.push(post.clone());
        match hearers {
            // The host finds who is near.
            Hearers::Near if self.hosted.is_some() => self.gateways.iter().copied().for_each(send),
            Hearers::Near if kind.is_seen_everywhere() => {
                self.feeds.subscribers(Chunk::WORLDWIDE).for_each(send)
            }
            Hearers::Near => self.feeds.subscribers(self.view_grid.chunk_of(entity.at)).for_each(send),
            _ => self.post_to_all(post),
        }
    }
}
