//! The samples of the README and of `docs/`, which are compiled. `.ci/samples` holds the pages to them.
#![allow(dead_code, unused_variables, reason = "a sample leaves things out")]

use cellmesh::service::Service;
use cellmesh::*;

#[derive(Message)]
struct Controls { direction: DVec2, aim: DVec2, fire: bool }
#[derive(Message)]
struct Hit { damage: u8 }
#[derive(Message)]
struct Enter;
#[derive(Message)]
struct Deposit { gold: u32 }
#[derive(Message)]
struct Receipt;
type Hero = Soldier;
type Ghoul = Soldier;
type Miser = Soldier;
const GATE: DVec2 = DVec2::ZERO;
const STAIRS: DVec2 = DVec2::ZERO;

impl Handle<Enter> for Hero {
    fn handle(&mut self, _: Enter, _: &mut Context) {}
}

impl Handle<Receipt> for Miser {
    fn handle(&mut self, _: Receipt, _: &mut Context) {}
}

impl Reclaim<Enter> for Hero {
    fn reclaim(&mut self, _: Enter, _: &mut Context) {}
}

trait Database {
    fn begin(&self) -> Self;
    fn ledger(&self) -> Vec<u8>;
    fn set_ledger(&self, ledger: &[u8]);
    fn commit(self);
}

#[derive(Entity)]
#[entity(sense = 30.0, max_speed = 8.0, radius = 0.5)]
struct Soldier {
    #[field(position)] at: DVec2,
    health: u8,
}

impl Think for Soldier {
    fn think(&mut self, world: &mut Context) {
        let input = world.input::<Controls>();
        self.at += input.direction * 5.0 * world.dt();
        if input.fire && let Some(target) = world.raycast(self.at, input.aim, 30.0) {
            world.send(target.id, Hit { damage: 25 });   // on this server or another: the code cannot tell
        }
    }
}

fn grapes() -> Game {
    let city = Grape::cuboid("city", DVec2::splat(-200.0), DVec2::splat(200.0)).cells(2..=8);
    let planet = Grape::ball("planet", DVec2::ZERO, 3000.0).containing(city);
    let station = Grape::ball("station", DVec2::X * 9000.0, 100.0).cells(..=1);
    Game::new("space").grape(planet).grape(station)
}

fn zones(harbour: Level, spawn_hero: fn(&mut Joining) -> Admission, moor_ships: fn(&mut Founding), raise_ghouls: fn(&mut Founding)) {
    let rules = || Game::new("heroes").kind::<Hero>().on::<Hero, Enter>().on_undelivered::<Hero, Enter>();
    let game = rules()
        .on_join(spawn_hero)
        .zone(Zone::new("harbour", rules().level(harbour).on_start(moor_ships)))
        .zone(Zone::instanced("crypt", rules().kind::<Ghoul>().on_start(raise_ghouls)).exit(GATE));
}

fn enter(world: &mut Context, number: u64, leader: EntityId) {
    world.transfer(Transfer::to("crypt", STAIRS).instance(number).party(leader, 3), Enter);
}

fn deposit(game: Game, world: &mut Context, gold: u32) {
    let game = game.service_takes::<Deposit>("bank").service_sends::<Receipt>("bank").on::<Miser, Receipt>();
    // In a turn:
    world.send_to_service("bank", Deposit { gold });
}

fn bank(secret: &str, database: impl Database) -> Result<(), Error> {
    let mut bank = Service::new("bank", "http://127.0.0.1:4701")?.secret(secret);
    loop {
        let transaction = database.begin();
        let mut round = bank.exchange(&transaction.ledger())?;
        while let Some(letter) = round.next_letter() {
            // Write to the database, and answer with round.send(letter.sender(), &Receipt { .. }).
        }
        transaction.set_ledger(&round.ledger());
        transaction.commit();
    }
}
