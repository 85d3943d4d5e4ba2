//! A real client app, whose picture is held against the trace.

use anyhow::{Context, Result, ensure};
use bevy::{math::DVec2, prelude::*};
use bevy_replicon::{prelude::*, shared::server_entity_map::ServerEntityMap};

use crate::{
    Workload,
    protocol::{self, Position, Sent},
    server::Server,
    trace::Period,
};

pub struct Client {
    app: App,
    pub player: usize,
}

impl Client {
    pub fn new(player: usize) -> Self {
        let mut app = protocol::app();
        app.world_mut().resource_mut::<NextState<ClientState>>().set(ClientState::Connected);
        app.update();
        Self { app, player }
    }

    /// Decodes its part of `sent`, and returns its largest error on an axis, in steps.
    pub fn check(
        &mut self,
        server: &Server,
        sent: &[Sent],
        period: &Period,
        workload: &Workload,
    ) -> Result<f64> {
        self.receive(server.clients[self.player], sent)?;
        let world = self.app.world();
        let known = world.resource::<ServerEntityMap>().to_client();
        let mut error_max_steps = 0.0_f64;
        for (player, &place_m) in period.places_m.iter().enumerate() {
            let copy = known.get(&server.players[player]);
            // Not from the search, so that this checks the search too.
            let in_range =
                period.places_m[self.player].distance_squared(place_m) <= workload.range_m * workload.range_m;
            ensure!(
                copy.is_some() == in_range,
                "player {player} is {}",
                if in_range { "missing" } else { "extra" }
            );
            let Some(&copy) = copy else { continue };
            let shown =
                world.get::<Position>(copy).with_context(|| format!("player {player} has no position"))?;
            ensure!(*shown == period.positions[player], "player {player} is misplaced");
            let error = DVec2::new(shown.x.into(), shown.y.into()) - place_m / workload.step_m();
            error_max_steps = error_max_steps.max(error.abs().max_element());
        }
        Ok(error_max_steps)
    }

    fn receive(&mut self, connection: Entity, sent: &[Sent]) -> Result<()> {
        let own = || sent.iter().filter(|(client, ..)| *client == connection);
        let mut messages = self.app.world_mut().resource_mut::<ClientMessages>();
        for (_, channel, message) in own() {
            messages.insert_received(*channel, message.clone());
        }
        self.app.update();
        let mut messages = self.app.world_mut().resource_mut::<ClientMessages>();
        let answers = messages.drain_sent().map(|(_, answer)| answer);
        ensure!(answers.eq(protocol::acknowledge(own()).into_values()), "it acknowledges something else");
        Ok(())
    }
}
