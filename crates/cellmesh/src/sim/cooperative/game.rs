//! A small game with something of every sort that hosts treat differently from a cluster.

use crate::client::{Event, Session};
use crate::{
    Bot, Context, DVec2, Entity, EntityId, Examine, Findings, Game, Handle, Message, Query, Shape, Think,
};

pub const SIDE: f64 = 120.0;
pub const CHESTS: usize = 24;
/// Nothing is sent after this time, so that counts can be compared.
pub const CLOSING_S: f64 = 6.0;

#[derive(Entity, Default)]
#[entity(sense = 30.0, max_speed = 6.0)]
pub struct Walker {
    #[field(position)]
    pub at: DVec2,
    heading: DVec2,
    pub sent: u32,
    pub received: u32,
    /// The most walkers that a far query has found.
    pub found: u32,
    pub rides: bool,
    pub sum: u64,
}

#[derive(Entity)]
#[entity(max_speed = 20.0)]
pub struct Missile {
    #[field(position)]
    pub at: DVec2,
    age: u8,
}

#[derive(Entity)]
pub struct Chest {
    #[field(position)]
    pub at: DVec2,
}

#[derive(Entity)]
pub struct Tally {
    pub pings: u32,
}

#[derive(Message)]
pub struct Ping;

#[derive(Message)]
pub struct Look;

#[derive(Message)]
pub struct Board {
    pub chest: Option<EntityId>,
}

#[derive(Message)]
pub struct Shout {
    pub to_all: bool,
}

#[derive(Message)]
struct Square {
    number: u64,
}

impl Think for Walker {
    fn think(&mut self, world: &mut Context) {
        let (mut random, tick) = (world.random(), world.tick().number());
        if self.heading == DVec2::ZERO {
            world.join_channel("all");
        }
        if random.chance(0.02) || self.heading == DVec2::ZERO {
            self.heading = random.direction();
        }
        self.at = (self.at + self.heading * 5.0 * world.dt()).clamp(DVec2::ZERO, DVec2::splat(SIDE));
        self.rides = world.carrier().is_some();
        if tick % 60 == 30 {
            world.ask(Query::area(Shape::ball(2.0 * SIDE), self.at).only::<Walker>(), Look);
        }
        if world.time() > CLOSING_S || !random.chance(0.1) {
            return;
        }
        if let Some(other) = world.nearby(30.0).iter().find(|other| other.is::<Walker>()) {
            world.send(other.id(), Ping);
            world.worldwide::<Tally>().for_each(|(tally, _)| world.send(tally, Ping));
            self.sent += 1;
        }
        match tick % 4 {
            0 => _ = world.spawn(Missile { at: self.at, age: 0 }),
            2 => world.offload(Square { number: tick as u64 }),
            _ => {}
        }
    }
}

impl Handle<Ping> for Walker {
    fn handle(&mut self, _: Ping, _: &mut Context) {
        self.received += 1;
    }
}

impl Handle<Square> for Walker {
    fn handle(&mut self, square: Square, _: &mut Context) {
        self.sum += square.number;
    }
}

impl Examine<Look> for Walker {
    fn examine(&mut self, _: Look, findings: Findings, _: &mut Context) {
        self.found = self.found.max(findings.entities.len() as u32);
    }
}

impl Handle<Board> for Walker {
    fn handle(&mut self, board: Board, world: &mut Context) {
        board.chest.into_iter().for_each(|chest| world.attach(chest, DVec2::X));
    }
}

impl Handle<Shout> for Walker {
    fn handle(&mut self, shout: Shout, world: &mut Context) {
        if shout.to_all { world.tell_zone(shout) } else { world.tell_channel("all", shout) }
    }
}

impl Think for Missile {
    fn think(&mut self, world: &mut Context) {
        (self.at.x, self.age) = (self.at.x + 20.0 * world.dt(), self.age + 1);
        if self.age > 20 {
            world.despawn();
        }
    }
}

impl Think for Chest {
    fn think(&mut self, world: &mut Context) {
        world.sleep();
    }
}

impl Think for Tally {
    fn think(&mut self, world: &mut Context) {
        world.sleep();
    }
}

impl Handle<Ping> for Tally {
    fn handle(&mut self, _: Ping, _: &mut Context) {
        self.pings += 1;
    }
}

/// Passes on every shout that its player hears.
struct Listener(std::sync::mpsc::Sender<bool>);

impl Bot for Listener {
    fn act(&mut self, session: &mut Session) {
        while let Some(event) = session.poll_event() {
            if let Event::Message(message) = event {
                message.read::<Shout>().into_iter().for_each(|shout| _ = self.0.send(shout.to_all));
            }
        }
    }
}

pub fn game(heard: std::sync::mpsc::Sender<bool>) -> Game {
    Game::new("walkers")
        .bounds(DVec2::ZERO, DVec2::splat(SIDE))
        .view_range(50.0)
        .group_radius(1.0)
        .kind::<Walker>()
        .kind::<Missile>()
        .kind::<Chest>()
        .kind::<Tally>()
        .on::<Walker, Ping>()
        .on::<Walker, Square>()
        .on::<Tally, Ping>()
        .on_findings::<Walker, Look>()
        .on_player::<Walker, Board>()
        .on_player::<Walker, Shout>()
        .job(|Square { number }, _| Square { number: number * number })
        .on_start(|world| {
            world.spawn(Tally { pings: 0 });
            let mut random = world.random();
            (0..CHESTS).for_each(|_| {
                _ = world.spawn(Chest { at: DVec2::new(random.range(0.0..SIDE), random.range(0.0..SIDE)) })
            });
        })
        .on_join(|player| {
            let mut random = player.random();
            player.spawn(Walker {
                at: DVec2::new(random.range(0.0..SIDE), random.range(0.0..SIDE)),
                ..Walker::default()
            })
        })
        .bots(move |_| Listener(heard.clone()))
}
