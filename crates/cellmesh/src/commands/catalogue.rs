//! The games that a binary has, and which of them the command line picks.

use std::process::ExitCode;

use cellmesh_host::keys::Recipe;

use super::args::GameArgs;
use crate::service::Service;
use crate::{Error, Game, Settings};

/// The game that `--trace FILE` picks, and the setting that it sets.
pub(super) const REPLAY: &str = "replay";
const TRACE: &str = "trace";

type Make = Box<dyn Fn(&mut Settings) -> Result<Game, Error>>;
/// Takes the URL of its database, whether to start afresh, and what says that it is to stop.
type Serve = fn(Service, &str, bool, &dyn Fn() -> bool) -> Result<(), Error>;

/// Takes a number of hosts, and gives settings.
type Spread = fn(usize) -> Vec<(String, String)>;

/// Several games in one binary, of which `--game` picks one. For a single game, use [`run`](crate::run).
///
/// If one is named `replay`, then `--trace FILE` is short for `--game replay --set trace=FILE`.
///
/// It serves the `cellmesh` binary, and is not part of the API.
#[doc(hidden)]
#[must_use]
pub struct Catalogue {
    /// The first is the default. A binary's only game has no name here.
    games: Vec<(Option<String>, Make)>,
    services: Vec<(&'static str, Serve)>,
    spread: Option<Spread>,
}

impl Catalogue {
    /// A catalogue with its default game.
    pub fn new(name: &str, make: impl Fn(&mut Settings) -> Result<Game, Error> + 'static) -> Self {
        Self { games: Vec::new(), services: Vec::new(), spread: None }.game(name, make)
    }

    pub(super) fn of_one(make: impl Fn(&mut Settings) -> Result<Game, Error> + 'static) -> Self {
        Self { games: vec![(None, Box::new(make))], services: Vec::new(), spread: None }
    }

    /// Adds a game.
    pub fn game(mut self, name: &str, make: impl Fn(&mut Settings) -> Result<Game, Error> + 'static) -> Self {
        self.games.push((Some(name.into()), Box::new(make)));
        self
    }

    /// Adds a service, for the `service` command.
    pub fn service(mut self, name: &'static str, serve: Serve) -> Self {
        self.services.push((name, serve));
        self
    }

    /// Gives the default game's settings in `sim --cooperative`.
    pub fn spread(self, spread: Spread) -> Self {
        Self { spread: Some(spread), ..self }
    }

    pub(super) fn has_services(&self) -> bool {
        !self.services.is_empty()
    }

    /// Reads the command line, and does what it says.
    pub fn run(self) -> ExitCode {
        super::main(self)
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.games.iter().filter_map(|game| game.0.as_deref()).collect()
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.games.iter().position(|game| game.0.as_deref() == Some(name))
    }

    pub(super) fn choose(self, GameArgs { game, trace, mut set }: GameArgs) -> Result<Games, Error> {
        if trace.is_some() && game.as_ref().is_some_and(|game| game != REPLAY) {
            return Err(Error::new("--trace picks the replay game, so it cannot go with another --game"));
        }
        let named = game.or(trace.as_ref().map(|_| REPLAY.into()));
        set.extend(trace.map(|file| (TRACE.into(), file)));
        let unknown = |name: &str| match self.names().join(", ") {
            names if names.is_empty() => {
                Error::new("this program has one game, so it takes no --game or --trace")
            }
            names => Error::new(format!("there is no game {name:?}; the games are {names}")),
        };
        let chosen = named.map(|name| self.index_of(&name).ok_or_else(|| unknown(&name))).transpose()?;
        let chosen = chosen.or(self.names().is_empty().then_some(0));
        Ok(Games { catalogue: self, chosen, settings: set })
    }
}

/// A catalogue, with what the command line says of it.
pub(super) struct Games {
    catalogue: Catalogue,
    chosen: Option<usize>,
    settings: Vec<(String, String)>,
}

impl Games {
    /// Whether the game was asked for, rather than the default among several.
    pub fn is_chosen(&self) -> bool {
        self.chosen.is_some()
    }

    pub fn has_settings(&self) -> bool {
        !self.settings.is_empty()
    }

    /// The file that `--trace` names.
    pub fn trace(&self) -> Option<&str> {
        self.settings.iter().rfind(|setting| setting.0 == TRACE).map(|setting| &*setting.1)
    }

    /// The flags that pick the same game in another process.
    pub fn to_flags(&self) -> Vec<String> {
        let name = self.chosen.and_then(|index| self.catalogue.games[index].0.as_ref());
        let settings = self.settings.iter().map(|(key, value)| format!("--set={key}={value}"));
        name.map(|name| format!("--game={name}")).into_iter().chain(settings).collect()
    }

    pub fn service(&self, name: &str) -> Result<Serve, Error> {
        let services = &self.catalogue.services;
        services.iter().find(|service| service.0 == name).map(|service| service.1).ok_or_else(|| {
            let names = services.iter().map(|service| service.0).collect::<Vec<_>>().join(", ");
            let names = if names.is_empty() { "none" } else { &names };
            Error::new(format!("this program has no service {name:?}; it has {names}"))
        })
    }

    pub fn build(&self) -> Result<Game, Error> {
        self.build_at(self.chosen.unwrap_or(0))
    }

    pub fn settings(&self) -> Vec<(String, String)> {
        self.settings.clone()
    }

    /// The game for so many simulated hosts, and its settings.
    pub fn build_for_hosts(&self, hosts: usize) -> Result<(Game, Vec<(String, String)>), Error> {
        let (index, spread) = (self.chosen.unwrap_or(0), self.catalogue.spread);
        let mut settings = spread.filter(|_| index == 0).map_or(Vec::new(), |spread| spread(hosts));
        settings.retain(|usual| self.settings.iter().all(|given| given.0 != usual.0));
        settings.extend(self.settings());
        Ok((self.build_with(index, &settings)?, settings))
    }

    /// The game that a world or a log names. Settings on the command line are put over its own, as a file may be elsewhere.
    pub fn build_recipe(&self, recipe: &Recipe) -> Result<Game, Error> {
        let name = self.chosen.and_then(|index| self.catalogue.games[index].0.as_ref());
        if let Some(name) = name.filter(|&name| *name != recipe.game) {
            return Err(Error::new(format!("the world's game is {:?}, and not {name:?}", recipe.game)));
        }
        let Some(index) = self.chosen.or(self.catalogue.index_of(&recipe.game)) else {
            return Err(Error::new(format!(
                "the game is {:?}, which this program does not have",
                recipe.game
            )));
        };
        self.build_with(index, &[&recipe.settings[..], &self.settings].concat())
    }

    fn build_at(&self, index: usize) -> Result<Game, Error> {
        self.build_with(index, &self.settings)
    }

    fn build_with(&self, index: usize, settings: &[(String, String)]) -> Result<Game, Error> {
        let pairs: Vec<_> = settings.iter().map(|(key, value)| (&**key, &**value)).collect();
        Settings::build(&pairs, &self.catalogue.games[index].1)
    }

    /// The game whose bots suit a server that runs `name`. With none, bots join and do nothing.
    pub fn build_for_server(&self, name: &str) -> Result<Option<Game>, Error> {
        let game = match self.chosen.or(self.catalogue.index_of(name)) {
            Some(index) if self.is_chosen() || self.has_settings() => self.build_at(index)?,
            Some(index) => return Ok(self.build_at(index).ok()),
            None if self.has_settings() => self.build()?,
            None => return Ok(None),
        };
        match game.name() {
            ours if ours == name => Ok(Some(game)),
            ours => {
                Err(Error::new(format!("the server runs the game {name:?}, and these bots play {ours:?}")))
            }
        }
    }
}
