//! What entities tell players, on its way to the gateways.

use cellmesh_wire::chunk::Chunk;
use cellmesh_wire::entity::{Entity, PlayerMessage};
use cellmesh_wire::feed::{Address, GroupId, Notice, Post};
use cellmesh_wire::schema::team_mask;

use super::Zone;

/// Whom an entity can tell, besides its own player.
#[derive(Clone, Copy, Debug)]
pub enum Hearers {
    /// The members of a group.
    Group(GroupId),
    /// Every client.
    Zone,
    /// The clients near it.
    Near,
}

impl Zone {
    pub fn notify(&mut self, entity: &mut Entity, notice: Notice) {
        let Some(seat) = &mut entity.seat else { return };
        let to = Address::Player(seat.session, seat.notices_sent);
        seat.notices_sent = seat.notices_sent.saturating_add(1);
        let post = Post { from: entity.id, came_from: entity.travels.came_from, to, notice };
        self.outbox.feed(seat.gateway).posts.push(post);
    }

    pub fn proclaim(&mut self, entity: &Entity, hearers: Hearers, message: PlayerMessage) {
        let Some(kind) = self.schema.kind(entity.kind) else { return };
        let to = match hearers {
            Hearers::Group(group) => Address::Group(group),
            Hearers::Zone => Address::Zone,
            Hearers::Near => {
                let seen_by = team_mask(kind.sight.seen_by, &entity.record);
                Address::Near { at: entity.at, kind: entity.kind, seen_by }
            }
        };
        let post = Post {
            from: entity.id,
            came_from: entity.travels.came_from,
            to,
            notice: Notice::Message(message),
        };
        let send = |gateway| self.outbox.feed(gateway).posts.push(post.clone());
        match hearers {
            Hearers::Near if kind.is_seen_everywhere() => {
                self.feeds.subscribers(Chunk::WORLDWIDE).for_each(send)
            }
            Hearers::Near => self.feeds.subscribers(self.view_grid.chunk_of(entity.at)).for_each(send),
            _ => self.gateways.iter().copied().for_each(send),
        }
    }
}
