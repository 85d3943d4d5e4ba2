//! The ways into a world.

use cellmesh_net::quic::Impairment;
use cellmesh_wire::play::Visit;

use super::Client;
use crate::{Error, Position};

/// How a [`Client`] enters a world. It ends with [`Self::join`] or [`Self::watch`], which wait until it is let in.
///
/// ```no_run
/// # use cellmesh::{DVec2, client::Client};
/// # let token = "";
/// let player = Client::builder("https://play.example.com").token(token).join("Ada")?;
/// let spectator = Client::builder("http://127.0.0.1:4700").zone("crypt/7").watch(DVec2::ZERO)?;
/// # Ok::<(), cellmesh::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct ClientBuilder {
    server: String,
    token: Option<String>,
    zone: Option<String>,
}

impl ClientBuilder {
    /// Enters as whom the token names, with its rights, and not as a guest. To join so ends any earlier visit of that player.
    pub fn token(self, token: &str) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// The zone to watch, which is named as in [`Session::zone`](super::Session::zone). By default it is the first.
    pub fn zone(self, zone: &str) -> Self {
        Self { zone: Some(zone.into()), ..self }
    }

    /// Plays under a name.
    pub fn join(self, name: &str) -> Result<Client, Error> {
        if self.zone.is_some() {
            return Err(Error::new("only a spectator chooses a zone: the game places its players"));
        }
        self.enter(&Visit::Play(name.into()))
    }

    /// Looks on from a place.
    pub fn watch(self, at: impl Position) -> Result<Client, Error> {
        self.enter(&match &self.zone {
            Some(zone) => Visit::WatchIn(zone.parse().map_err(Error::new)?, at.to_space()),
            None => Visit::Watch(at.to_space()),
        })
    }

    fn enter(&self, visit: &Visit) -> Result<Client, Error> {
        Client::enter(&self.server, visit, self.token.as_deref(), Impairment::default())
    }
}

impl Client {
    /// For the world at a URL, where [`Self::join`] and [`Self::watch`] do not do.
    pub fn builder(server: &str) -> ClientBuilder {
        ClientBuilder { server: server.into(), token: None, zone: None }
    }

    /// Joins the world at a URL to play as a guest, and waits until the game has let the player in.
    pub fn join(server: &str, name: &str) -> Result<Self, Error> {
        Self::builder(server).join(name)
    }

    /// Joins the world at a URL to look on from a place, as a guest.
    pub fn watch(server: &str, at: impl Position) -> Result<Self, Error> {
        Self::builder(server).watch(at)
    }
}
