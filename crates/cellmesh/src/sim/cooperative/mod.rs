//! A game's bots in a simulated cooperative world.

#[cfg(test)]
mod game;
#[cfg(test)]
mod tests;

use std::borrow::{Borrow, BorrowMut};
use std::time::Duration;

use cellmesh_host::Cheat;
use cellmesh_sim::Link;
use cellmesh_sim::cooperative::{Community, Plan};
use cellmesh_wire::play::Visit;
use cellmesh_wire::{CellId, Tick};

use super::runners;
use crate::client::Session;
use crate::game::{Timing, bot_name};
use crate::{Bot, Error, Game};

/// The mean one-way delay between hosts, unless another is asked for.
pub(crate) const USUAL_LINK: Link =
    Link { delay: Duration::from_millis(40), jitter: Duration::ZERO, loss: 0.0 };

pub(crate) struct Terms {
    pub hosts: usize,
    /// They are dealt to the hosts in turn.
    pub bots: usize,
    pub seed: u64,
    pub link: Link,
    pub settings: Vec<(String, String)>,
    pub cheat: Option<Cheat>,
    pub has_faults: bool,
}

pub(crate) struct Seat {
    pub session: Session,
    bot: Option<Box<dyn Bot>>,
}

impl Borrow<cellmesh_client::Client> for Seat {
    fn borrow(&self) -> &cellmesh_client::Client {
        &self.session.machine
    }
}

impl BorrowMut<cellmesh_client::Client> for Seat {
    fn borrow_mut(&mut self) -> &mut cellmesh_client::Client {
        &mut self.session.machine
    }
}

pub(crate) struct Cooperative {
    pub community: Community<Seat>,
    game: Game,
    seed: u64,
    hosts: usize,
    bots: usize,
}

impl Cooperative {
    /// The world is then some seconds before tick 0, at which the bots join.
    pub fn new(
        game: &Game,
        Terms { hosts, bots, seed, link, settings, cheat, has_faults }: Terms,
    ) -> Result<Self, Error> {
        let schema = game.cooperative_schema()?;
        let [live, replayer] = [Timing::Virtual { load_ticks: 0 }, Timing::Replay]
            .map(|timing| runners(game, &schema, (timing, true)));
        let plan = Plan { hosts, seed, link, schema, settings, game: live, replayer, cheat, has_faults };
        Ok(Self {
            community: Community::new(plan).map_err(Error::new)?,
            game: game.clone(),
            seed,
            hosts,
            bots,
        })
    }

    pub fn step(&mut self) {
        let mut empty = self.community.take_returned();
        if self.community.tick() == Tick(0) {
            empty = self.community.hosts().map(|host| host.id()).collect();
        }
        for CellId(host) in empty {
            for index in (host as usize - 1..self.bots).step_by(self.hosts) {
                let seat = Seat {
                    session: Session::new(&Visit::Play(bot_name(index)), None),
                    bot: self.game.make_bot(self.seed, index),
                };
                self.community.add_client(CellId(host), seat);
            }
        }
        let now = self.community.now();
        for Seat { session, bot } in self.community.clients() {
            session.now = now;
            if let Some(bot) = bot.as_mut().filter(|_| session.machine.is_in_world()) {
                bot.act(session);
            }
            while session.machine.poll_event().is_some() {}
        }
        self.community.step();
    }
}
