//! replicon's part of a period: all that is timed but the search.

use std::collections::BTreeMap;

use bevy::prelude::*;
use bevy_replicon::{
    prelude::*,
    server::visibility::{
        client_visibility::ClientVisibility, filters_mask::FilterBit, registry::FilterRegistry,
    },
    shared::{backend::channels::ClientChannel, replication::registry::ReplicationRegistry},
};

use crate::{
    protocol::{self, Position, Sent},
    search::Crossing,
};

const DATAGRAM_BYTES: usize = 1200;

pub struct Server {
    app: App,
    in_range: FilterBit,
    pub players: Vec<Entity>,
    pub clients: Vec<Entity>,
}

impl Server {
    pub fn new(count: usize) -> Self {
        let mut app = protocol::app();
        let world = app.world_mut();
        // A bit that the game sets itself is what `ClientVisibility::set` advises for visibility by distance.
        let in_range = world.resource_scope(|world, mut filters: Mut<FilterRegistry>| {
            world.resource_scope(|world, mut registry: Mut<ReplicationRegistry>| {
                filters.register_scope::<Entity>(world, &mut registry, ScopeLifetime::WhileVisible)
            })
        });
        world.resource_mut::<NextState<ServerState>>().set(ServerState::Running);
        app.update();

        let world = app.world_mut();
        // Players come first, as a low index takes fewer bytes.
        let players: Vec<_> =
            (0..count).map(|_| world.spawn((Replicated, Position::default())).id()).collect();
        let mut connect = || {
            let mut visibility = ClientVisibility::default();
            for &player in &players {
                visibility.set(player, in_range, false);
            }
            world.spawn((ConnectedClient { max_size: DATAGRAM_BYTES }, visibility)).id()
        };
        let clients = (0..count).map(|_| connect()).collect();
        Self { app, in_range, players, clients }
    }

    /// Takes in the answers to the messages in `sent`, and replaces those with this period's.
    pub fn tick(
        &mut self,
        positions: &[Position],
        crossings: &[Crossing],
        acks: BTreeMap<Entity, Vec<u8>>,
        sent: &mut Vec<Sent>,
    ) {
        sent.clear();
        let world = self.app.world_mut();
        let mut messages = world.resource_mut::<ServerMessages>();
        for (client, ack) in acks {
            messages.insert_received(client, ClientChannel::MutationAcks, ack);
        }
        for (&player, &position) in self.players.iter().zip(positions) {
            world.get_mut::<Position>(player).expect("players stay").set_if_neq(position);
        }
        for &Crossing { viewer, player, enters } in crossings {
            let mut visibility =
                world.get_mut::<ClientVisibility>(self.clients[viewer]).expect("clients stay");
            visibility.set(self.players[player], self.in_range, enters);
        }
        self.app.update();
        sent.extend(self.app.world_mut().resource_mut::<ServerMessages>().drain_sent());
    }
}
