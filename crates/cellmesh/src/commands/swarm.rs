//! Many real clients in one thread, each played by one of the game's bots.

use std::ops::Range;
use std::time::{Duration, Instant};

use cellmesh_net::http::Remote;
use cellmesh_wire::hash;
use cellmesh_wire::play::Visit;

use super::network::NetworkArgs;
use crate::client::Client;
use crate::game::bot_name;
use crate::{Bot, Error, Game};

/// Handshakes cost both ends about a millisecond, so bots connect at this rate and not all at once.
const CONNECTS_PER_S: f64 = 400.0;
/// The pace until a server has told its tick rate.
const FIRST_TICK_RATE: u32 = 100;
/// The bots take their turns in groups this far apart, as real players' inputs do not come all at once.
const SLICE: Duration = Duration::from_millis(2);

pub(super) struct Player {
    pub client: Client,
    mind: Option<Box<dyn Bot>>,
    /// Why its visit has ended.
    pub ended: Option<Error>,
}

impl Player {
    fn take_turn(&mut self) {
        let Self { client, mind, ended: ended @ None } = self else { return };
        *ended = client.receive().err();
        if let Some(mind) = mind.as_mut().filter(|_| ended.is_none() && client.machine.is_in_world()) {
            mind.act(client);
        }
        while client.poll_event().is_some() {}
        client.flush();
    }
}

pub(super) struct Swarm {
    server: Remote,
    count: usize,
    seed: u64,
    network: NetworkArgs,
    game: Option<Game>,
    /// One for each bot, or none if they are guests.
    pub tokens: Vec<String>,
    pub players: Vec<Player>,
    /// The number in the first one's name.
    pub first_number: usize,
    /// When each player's next delayed packet is due to leave. Apart from the players, so that it is quick to scan.
    releases: Vec<Option<Instant>>,
    next_tick: Instant,
}

impl Swarm {
    pub fn new(server: &str, count: usize, seed: u64, network: NetworkArgs) -> Result<Self, Error> {
        let server = Remote::new(server).map_err(Error::new)?;
        let (players, releases) = (Vec::new(), Vec::new());
        Ok(Self {
            server,
            count,
            seed,
            network,
            game: None,
            tokens: Vec::new(),
            players,
            first_number: 0,
            releases,
            next_tick: Instant::now(),
        })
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

    /// Gives each bot its turn in the course of the next tick, and connects a few more.
    pub fn play_one_tick(&mut self) -> Result<(), Error> {
        let schema = self.players.iter().find_map(|player| player.client.machine.schema());
        let period = Duration::from_secs(1) / schema.map_or(FIRST_TICK_RATE, |schema| schema.rules.tick_rate);
        // Bots that are behind hurry through one tick, and forget the rest.
        let start = self.next_tick.max(Instant::now().checked_sub(period).unwrap_or(self.next_tick));
        self.next_tick = start + period;

        let slices = period.div_duration_f64(SLICE).max(1.0) as usize;
        for slice in 0..slices {
            let turns =
                self.count * slice / slices..(self.count * (slice + 1) / slices).min(self.players.len());
            if slice > 0 && turns.is_empty() && !self.network.holds_packets() {
                continue;
            }
            let due = start + period * slice as u32 / slices as u32;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            self.play(turns);
        }
        self.connect((CONNECTS_PER_S * period.as_secs_f64()).ceil() as usize)
    }

    fn play(&mut self, turns: Range<usize>) {
        for index in turns.clone() {
            self.players[index].take_turn();
        }
        if self.network.holds_packets() {
            let now = Instant::now();
            for (index, release) in self.releases.iter_mut().enumerate() {
                if turns.contains(&index) || release.is_some_and(|due| due <= now) {
                    *release = self.players[index].client.quic.release(now);
                }
            }
        }
    }

    fn connect(&mut self, newcomers: usize) -> Result<(), Error> {
        for index in (self.players.len()..self.count).take(newcomers) {
            let impairment = self.network.impairment(hash::of_words(&[self.seed, index as u64]));
            let token = self.tokens.get(index).map(String::as_str);
            let mut client = Client::begin(
                &self.server,
                &Visit::Play(bot_name(self.first_number + index)),
                token,
                impairment,
            )?;
            client.flush();
            let mind = self.game.as_ref().and_then(|game| game.make_bot(self.seed, index));
            self.players.push(Player { client, mind, ended: None });
            self.releases.push(None);
        }
        Ok(())
    }
}
