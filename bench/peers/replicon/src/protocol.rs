//! What the server and its clients share.

use std::collections::BTreeMap;

use bevy::{prelude::*, state::app::StatesPlugin};
use bevy_replicon::{bytes::Bytes, prelude::*, shared::backend::channels::ServerChannel};
use serde::{Deserialize, Serialize};

/// In steps. As varints, most values on this map would take three bytes instead of two.
#[derive(Component, Serialize, Deserialize, Clone, Copy, Default, PartialEq)]
pub struct Position {
    #[serde(with = "postcard::fixint::le")]
    pub x: u16,
    #[serde(with = "postcard::fixint::le")]
    pub y: u16,
}

/// A message from the server, after its client and its channel.
pub type Sent = (Entity, usize, Bytes);

/// An app that replicates at every update, and has no handshake.
pub fn app() -> App {
    let replicon = RepliconPlugins
        .set(ServerPlugin::new(PostUpdate))
        .set(RepliconSharedPlugin { auth_method: AuthMethod::None });
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, StatesPlugin, replicon)).replicate::<Position>().finish();
    app
}

/// What each client would answer, without an app for each. The checked clients confirm it byte for byte.
pub fn acknowledge<'a>(sent: impl IntoIterator<Item = &'a Sent>) -> BTreeMap<Entity, Vec<u8>> {
    let mut acks = BTreeMap::<_, Vec<u8>>::new();
    for (client, channel, message) in sent {
        if *channel == usize::from(ServerChannel::Mutations) {
            // The message's index follows a byte of flags.
            acks.entry(*client).or_default().extend(&message[1..3]);
        }
    }
    acks
}
