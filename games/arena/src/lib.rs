//! A sample game for cellmesh: a shooter on a square, in which everyone sees everyone.

mod bot;
pub mod radio;
mod soldier;

use cellmesh::{Context, DVec2, Entity, Error, Game, Handle, Message, Settings, Think};

use self::bot::{Pattern, Recruit};
pub use self::soldier::{Controls, Soldier};
use self::soldier::{Frag, Hit};

/// What the settings say.
#[derive(Clone, Copy)]
struct Rules {
    side: f64,
    has_combat: bool,
}

/// The match's score, which every entity and every client can read.
#[derive(Entity)]
pub struct Score {
    /// How many soldiers have fallen.
    pub deaths: u64,
}

#[derive(Message)]
struct Death;

impl Think for Score {
    fn think(&mut self, world: &mut Context) {
        world.sleep();
    }
}

impl Handle<Death> for Score {
    fn handle(&mut self, _: Death, _: &mut Context) {
        self.deaths += 1;
    }
}

/// The game, with the settings `area`, `combat` and, for its bots, `pattern`.
pub fn game(settings: &mut Settings) -> Result<Game, Error> {
    let side = settings.number("area", 500.0, 1.0..=1e9)?;
    let has_combat = settings.choice("combat", &["on", "off"])? == "on";
    let pattern = match settings.choice("pattern", &["wander", "converge"])? {
        "wander" => Pattern::Wander,
        _ => Pattern::Converge,
    };
    settings.may_differ("pattern");

    Ok(radio::declare(Game::new("arena"))
        .bounds(DVec2::ZERO, DVec2::splat(side))
        .data("rules", Rules { side, has_combat }, &[])
        .input::<Controls>()
        .kind_with::<Soldier>(|kind| kind.facing("yaw"))
        .on::<Soldier, Hit>()
        .on::<Soldier, Frag>()
        .kind::<Score>()
        .on::<Score, Death>()
        .on_start(|world| {
            world.spawn(Score { deaths: 0 });
        })
        .on_join(move |player| {
            let mut random = player.random();
            let at = DVec2::new(random.range(0.0..side), random.range(0.0..side));
            player.spawn(Soldier::new(at, player.name()))
        })
        .bots(move |random| Recruit::new(pattern, has_combat, random)))
}
