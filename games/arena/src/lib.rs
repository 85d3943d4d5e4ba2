//! A sample game for cellmesh: a shooter on a square, in which everyone sees everyone unless `view` is set.

mod bot;
mod jeep;
pub mod radio;
mod soldier;
mod weapons;

use cellmesh::{
    Context, DVec2, Entity, Error, Game, Handle, Level, Message, Quat, Random, Settings, Shape, Think,
};

use self::bot::{Pattern, Recruit};
pub use self::jeep::{Alight, Board, Jeep};
pub use self::soldier::{Controls, Soldier};
use self::soldier::{Frag, Hit};
pub use self::weapons::{Grenade, Weapon};

/// With combat there is a jeep and a thicket for every so many metres of the side, up to a number.
const METRES_EACH: f64 = 40.0;
const MOST_EACH: f64 = 64.0;
/// A thicket stops shots and blasts, and nobody.
const THICKET_RADIUS: f64 = 3.0;

/// What the settings say.
#[derive(Clone, Copy)]
struct Rules {
    side: f64,
    has_combat: bool,
}

impl Rules {
    fn somewhere(self, random: &mut Random) -> DVec2 {
        DVec2::new(random.range(0.0..self.side), random.range(0.0..self.side))
    }

    fn scatter(self, mut random: Random) -> impl Iterator<Item = DVec2> {
        let count = if self.has_combat { (self.side / METRES_EACH).min(MOST_EACH) as usize } else { 0 };
        (0..count).map(move |_| self.somewhere(&mut random))
    }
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

/// The settings with which each of so many players sees 100 m, and has about 10 others in sight.
pub fn spread(players: usize) -> Vec<(String, String)> {
    const VIEW: f64 = 100.0;
    // The chance that two points of a square are within some share of its side, which allows for the walls.
    let chance = |share: f64| share * share * (std::f64::consts::PI - share * (8.0 / 3.0 - share / 2.0));
    let is_sparse = |&side: &u32| players.saturating_sub(1) as f64 * chance(VIEW / f64::from(side)) <= 10.0;
    let side = (VIEW as u32..).find(is_sparse).unwrap_or_default();
    vec![("view".into(), VIEW.to_string()), ("area".into(), side.to_string())]
}

/// The game, with the settings `area`, `combat`, `view` and, for its bots, `pattern`.
pub fn game(settings: &mut Settings) -> Result<Game, Error> {
    let side = settings.number("area", 500.0, 1.0..=1e9)?;
    let has_combat = settings.choice("combat", &["on", "off"])? == "on";
    let view = settings.number("view", 0.0, 0.0..=1e9)?;
    let pattern = match settings.choice("pattern", &["wander", "converge"])? {
        "wander" => Pattern::Wander,
        _ => Pattern::Converge,
    };
    settings.may_differ("pattern");

    let (rules, game) = (Rules { side, has_combat }, radio::declare(Game::new("arena")));
    let game = if view > 0.0 { game.view_range(view) } else { game };
    let thickets = || rules.scatter(Random::new(0));
    Ok(if has_combat { jeep::declare(weapons::declare(game)) } else { game }
        .level(
            thickets()
                .fold(Level::new(), |level, at| level.solid(Shape::ball(THICKET_RADIUS), at, Quat::IDENTITY)),
        )
        .bounds(DVec2::ZERO, DVec2::splat(side))
        .data("rules", rules, &[])
        .input::<Controls>()
        .kind_with::<Soldier>(|kind| kind.facing("yaw").predicted(&[]))
        .on::<Soldier, Hit>()
        .on::<Soldier, Frag>()
        .kind::<Score>()
        .on::<Score, Death>()
        .on_start(move |world| {
            world.spawn(Score { deaths: 0 });
            rules.scatter(world.random()).for_each(|at| _ = world.spawn(Jeep::new(at)));
        })
        .on_join(move |player| {
            let at = rules.somewhere(&mut player.random());
            player.spawn(Soldier::new(at, player.name()))
        })
        .page("index.html", include_str!("../page/index.html"))
        .page("game.js", include_str!("../page/game.js"))
        .page("scene.js", include_str!("../page/scene.js"))
        .page("steps.js", include_str!("../page/steps.js"))
        .page(
            "thickets.json",
            format!("{:?}", Vec::from_iter(thickets().map(|at| [at.x, at.y, THICKET_RADIUS]))),
        )
        .bots(move |random| Recruit::new(pattern, has_combat, random)))
}
