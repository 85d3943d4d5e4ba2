//! A sample game for cellmesh: roaming traders who pay each other.
//!
//! A payment leaves one purse when it is sent and enters another when it is handled. So the gold adds up, once
//! trading has closed, only if no message and no trader was ever lost or doubled.

use cellmesh::{
    Context, DVec2, Entity, EntityId, Error, Game, Handle, Message, Random, Settings, Think, Tick,
};

/// What each trader begins with.
pub const STARTING_GOLD: u64 = 1000;
/// The square grows with the traders, so that each has this much of it.
const SQUARE_METRES_EACH: f64 = 100.0;
const SENSE: f64 = 15.0;
const SPEED: f64 = 3.0;
/// What a trader does in a second, on average.
const PURCHASES_PER_S: f64 = 2.0;
const REFUNDS_PER_S: f64 = 0.2;
const TURNS_PER_S: f64 = 0.3;
const RESTS_PER_S: f64 = 0.05;

struct Market {
    side: f64,
    closes_s: f64,
}

/// A trader.
#[derive(Entity)]
#[entity(sense = SENSE, max_speed = SPEED)]
pub struct Trader {
    /// Where it stands.
    #[field(position)]
    pub at: DVec2,
    /// What is in its purse.
    pub gold: u64,
    #[field(private)]
    heading: DVec2,
    /// Someone who once paid it, and who may be far away by now.
    #[field(private)]
    patron: Option<EntityId>,
    #[field(private)]
    rests_until: Tick,
}

#[derive(Message)]
struct Payment {
    gold: u64,
}

impl Trader {
    fn pay(&mut self, to: EntityId, random: &mut Random, world: &Context) {
        let gold = u64::from(1 + random.below(50)).min(self.gold);
        self.gold -= gold;
        world.send(to, Payment { gold });
    }

    fn trade(&mut self, random: &mut Random, world: &Context) {
        if random.chance(PURCHASES_PER_S * world.dt()) {
            let poorer = |other: &_| {
                cellmesh::Neighbour::read::<Self>(other).is_some_and(|seen| seen.gold <= self.gold)
            };
            let neighbours = world.nearby(SENSE);
            if let Some(seller) = neighbours.iter().find(|other| poorer(other)).or(random.pick(&neighbours)) {
                self.pay(seller.id(), random, world);
            }
        }
        if let Some(patron) = self.patron.take_if(|_| random.chance(REFUNDS_PER_S * world.dt())) {
            self.pay(patron, random, world);
        }
    }

    fn roam(&mut self, side: f64, random: &mut Random, world: &Context) {
        if random.chance(TURNS_PER_S * world.dt()) {
            self.heading = random.direction();
        }
        let ahead = self.at + self.heading;
        let leaves = ahead.cmplt(DVec2::ZERO) | ahead.cmpgt(DVec2::splat(side));
        self.heading = DVec2::select(leaves, -self.heading, self.heading);
        self.at += self.heading * SPEED * world.dt();
    }
}

impl Think for Trader {
    fn think(&mut self, world: &mut Context) {
        let (market, mut random) = (world.data::<Market>(), world.random());
        if self.rests_until <= world.tick() && random.chance(RESTS_PER_S * world.dt()) {
            self.rests_until = world.after(random.range(1.0..3.0));
        }
        if self.rests_until > world.tick() {
            return world.sleep_until(self.rests_until);
        }
        if world.time() < market.closes_s {
            self.trade(&mut random, world);
        }
        self.roam(market.side, &mut random, world);
    }
}

impl Handle<Payment> for Trader {
    fn handle(&mut self, payment: Payment, world: &mut Context) {
        self.gold += payment.gold;
        self.patron = self.patron.or(world.sender());
    }
}

/// The game, with the settings `traders` and `close_after`. Players look on.
pub fn game(settings: &mut Settings) -> Result<Game, Error> {
    let traders = settings.number("traders", 600, 0..=1_000_000u32)?;
    let closes_s = match settings.text("close_after").as_deref() {
        None | Some("never") => settings.choice("close_after", &["never"]).map(|_| f64::INFINITY)?,
        Some(_) => settings.number("close_after", 0.0, 0.0..=1e9)?,
    };
    let side = (f64::from(traders.max(1)) * SQUARE_METRES_EACH).sqrt();

    Ok(Game::new("market")
        .bounds(DVec2::ZERO, DVec2::splat(side))
        .data("market", Market { side, closes_s }, &[])
        .kind::<Trader>()
        .on::<Trader, Payment>()
        .on_start(move |world| {
            let mut random = world.random();
            for _ in 0..traders {
                let (at, heading) =
                    (DVec2::new(random.range(0.0..side), random.range(0.0..side)), random.direction());
                world.spawn(Trader {
                    at,
                    gold: STARTING_GOLD,
                    heading,
                    patron: None,
                    rests_until: Tick::ZERO,
                });
            }
        }))
}
