//! Many real clients in one thread, each played by one of the game's bots.

use std::time::{Duration, Instant};

use cellmesh_net::http::Remote;
use cellmesh_wire::play::Visit;

use crate::client::Client;
use crate::game::bot_name;
use crate::{Bot, Error, Game};

/// Handshakes cost both ends about a millisecond, so bots connect at this rate and not all at once.
const CONNECTS_PER_S: f64 = 400.0;
/// The pace until a server has told its tick rate.
const FIRST_TICK_RATE: u32 = 100;

pub(super) struct Player {
    pub client: Client,
    mind: Option<Box<dyn Bot>>,
    /// Why its connection has ended.
    pub ended: Option<Error>,
}

pub(super) struct Swarm {
    server: Remote,
    count: usize,
    seed: u64,
    game: Option<Game>,
    pub players: Vec<Player>,
    next_tick: Instant,
}

impl Swarm {
    pub fn new(server: &str, count: usize, seed: u64) -> Result<Self, Error> {
        let server = Remote::new(server).map_err(Error::new)?;
        Ok(Self { server, count, seed, game: None, players: Vec::new(), next_tick: Instant::now() })
    }

    /// Until this is called, the bots only listen.
    pub fn give_minds(&mut self, game: Game) {
        for (index, player) in self.players.iter_mut().enumerate() {
            player.mind = game.make_bot(self.seed, index);
        }
        self.game = Some(game);
    }

    /// From now on they only listen.
    pub fn take_minds(&mut self) {
        self.players.iter_mut().for_each(|player| player.mind = None);
        (self.game, self.count) = (None, self.players.len());
    }

    /// The name of the server's game, once it has told a bot.
    pub fn server_game(&self) -> Option<&str> {
        self.players.iter().map(|player| player.client.game()).find(|name| !name.is_empty())
    }

    /// Whether every bot is in the world, or has been turned away.
    pub fn has_joined(&self) -> bool {
        let is_settled = |player: &Player| player.client.machine.is_in_world() || player.ended.is_some();
        self.players.len() == self.count && self.players.iter().all(is_settled)
    }

    /// Waits for the next tick, connects a few more bots, and gives each bot its turn.
    pub fn play_one_tick(&mut self) -> Result<(), Error> {
        let schema = self.players.iter().find_map(|player| player.client.machine.schema());
        let period = Duration::from_secs(1) / schema.map_or(FIRST_TICK_RATE, |schema| schema.rules.tick_rate);
        std::thread::sleep(self.next_tick.saturating_duration_since(Instant::now()));
        self.next_tick = (self.next_tick + period).max(Instant::now());

        for Player { client, mind, ended } in self.players.iter_mut().filter(|player| player.ended.is_none())
        {
            *ended = client.receive().err();
            if let Some(mind) = mind.as_mut().filter(|_| ended.is_none() && client.machine.is_in_world()) {
                mind.act(client);
            }
            while client.poll_event().is_some() {}
            client.flush();
        }
        let newcomers = (CONNECTS_PER_S * period.as_secs_f64()).ceil() as usize;
        for index in (self.players.len()..self.count).take(newcomers) {
            let mut client = Client::begin(&self.server, &Visit::Play(bot_name(index)))?;
            client.flush();
            let mind = self.game.as_ref().and_then(|game| game.make_bot(self.seed, index));
            self.players.push(Player { client, mind, ended: None });
        }
        Ok(())
    }
}
