//! Entities that are kept between their players' visits.

use std::time::Duration;

use cellmesh::sim::Simulation;
use cellmesh::{
    Accept, Context, DVec2, Entity, EntityId, Game, Handle, Message, Reclaim, Refusal, Request, Settle, Think,
};

use crate::harness::*;
use crate::logins::REPLACED;

/// It walks along x, and pays its banker a coin in every tick.
#[derive(Entity, Clone, Debug, PartialEq)]
#[entity(sense = 10.0, max_speed = 30.0)]
struct Hero {
    #[field(position)]
    at: DVec2,
    gold: i64,
    ticks: i64,
    farewells: i64,
    greetings: i64,
    alarms: i64,
}

/// It takes all coins, and for 9 s greets the last hero to have paid, in every tick.
#[derive(Entity, Default)]
struct Bank {
    gold: i64,
    customer: Option<EntityId>,
    sent: i64,
    returned: i64,
}

#[derive(Message)]
struct Coin;
#[derive(Message)]
struct Greeting;
#[derive(Message)]
struct Farewell;
#[derive(Message)]
struct Alarm;

impl Request for Coin {
    type Reply = Note;
}

impl Think for Hero {
    fn think(&mut self, world: &mut Context) {
        (self.ticks, self.at.x) = (self.ticks + 1, self.at.x + 0.5);
        for (bank, _) in world.worldwide::<Bank>() {
            self.gold -= 1;
            world.offer(bank, Coin);
        }
    }
}

impl Settle<Coin> for Hero {
    fn settle(&mut self, _: Coin, outcome: Result<Note, Refusal>, _: &mut Context) {
        self.gold += i64::from(outcome.is_err());
    }
}

impl Handle<Greeting> for Hero {
    fn handle(&mut self, _: Greeting, _: &mut Context) {
        self.greetings += 1;
    }
}

impl Handle<Farewell> for Hero {
    fn handle(&mut self, _: Farewell, world: &mut Context) {
        if !world.is_character() {
            world.despawn();
        }
        self.farewells += 1;
        world.remind(world.after(1.0), Alarm);
    }
}

impl Handle<Alarm> for Hero {
    fn handle(&mut self, _: Alarm, _: &mut Context) {
        self.alarms += 1;
    }
}

impl Think for Bank {
    fn think(&mut self, world: &mut Context) {
        if let Some(hero) = self.customer.filter(|_| world.time() < 9.0) {
            self.sent += 1;
            world.send(hero, Greeting);
        }
    }
}

impl Accept<Coin> for Bank {
    fn accept(&mut self, _: Coin, world: &mut Context) -> Option<Note> {
        (self.gold, self.customer) = (self.gold + 1, world.sender());
        Some(Note { value: 0 })
    }
}

impl Reclaim<Greeting> for Bank {
    fn reclaim(&mut self, _: Greeting, _: &mut Context) {
        self.returned += 1;
    }
}

const PURSE: i64 = 1000;

fn realm() -> Game {
    let hero =
        Hero { at: DVec2::new(20.0, 50.0), gold: PURSE, ticks: 0, farewells: 0, greetings: 0, alarms: 0 };
    stage(&[], |_, _| {})
        .kind_with::<Hero>(|kind| kind.kept())
        .kind::<Bank>()
        .on_offer::<Bank, Coin>()
        .on_settle::<Hero, Coin>()
        .on::<Hero, Greeting>()
        .on_undelivered::<Bank, Greeting>()
        .on_join(move |player| player.spawn(hero.clone()))
}

fn only_hero(sim: &Simulation) -> (EntityId, Hero) {
    let [hero] = sim.entities::<Hero>().try_into().unwrap();
    hero
}

/// Steps until there is no hero, and gives the last as it was put away.
fn until_put_away(sim: &mut Simulation) -> (EntityId, Hero) {
    let mut last = only_hero(sim);
    for _ in 0..600 {
        sim.step();
        match sim.entities::<Hero>().pop() {
            Some(hero) => last = hero,
            None => return last,
        }
    }
    panic!("the hero stays");
}

#[test]
fn a_character_comes_back_as_it_left_and_a_guests_entity_does_not() {
    let mut sim = start(&realm(), 3);
    let [ada, guest] = [sim.join_as("p1", "ada"), sim.join("bob")];
    sim.run_seconds(2.0);
    sim.leave(guest);
    sim.run_seconds(0.5);
    sim.leave(ada);
    let before = until_put_away(&mut sim);
    let watcher = sim.watch(DVec2::ZERO);
    sim.run_seconds(2.0);
    assert_eq!((sim.status().entities(), sim.session(watcher).entities().count()), (0, 0));

    let ada = sim.join_as("p1", "another name");
    while sim.entities::<Hero>().is_empty() && sim.tick().number() < 300 {
        sim.step();
    }
    assert_eq!(only_hero(&sim), before);
    sim.run_seconds(1.0);
    assert!(sim.session(ada).id() == Some(before.0) && sim.session(watcher).get(before.0).is_some());
    assert!(only_hero(&sim).1.ticks > before.1.ticks);
    assert_sound(&mut sim);
}

#[test]
fn a_character_settles_its_offers_first_sends_back_what_comes_while_it_is_away_and_keeps_its_timers() {
    let game = realm().on_leave::<Hero, Farewell>().on::<Hero, Alarm>();
    let game = game.on_start(|world| _ = world.spawn(Bank::default()));
    let hashes = [1, 4].map(|cells| {
        let mut sim = start(&game, cells);
        for visit in 0..3 {
            let ada = sim.join_as("p1", "ada");
            sim.run_seconds(1.5);
            assert_eq!((only_hero(&sim).1.farewells, only_hero(&sim).1.alarms), (visit, visit));
            sim.leave(ada);
            let hero = until_put_away(&mut sim).1;
            sim.run_seconds(1.0);
            assert_eq!(hero.gold + sim.entities::<Bank>()[0].1.gold, PURSE);
        }
        sim.join_as("p1", "ada");
        sim.run_seconds(3.0);
        let (hero, bank) = (only_hero(&sim).1, sim.entities::<Bank>().remove(0).1);
        assert!(hero.greetings > 30 && bank.returned > 30);
        assert_eq!(hero.greetings + bank.returned, bank.sent);
        assert_sound(&mut sim);
        sim.world_hash()
    });
    assert_eq!(hashes[0], hashes[1]);
}

#[test]
fn a_character_is_put_away_when_the_grace_ends_and_moves_with_a_drained_cell() {
    let game = realm().grace_seconds(2);
    let mut sim = Simulation::builder(&game).gateways(2).start().unwrap();
    let ada = sim.join_as("p1", "ada");
    sim.run_seconds(1.0);
    sim.kill_gateway_of(ada);
    sim.drop_link(ada, Duration::from_secs(99));
    let (id, before) = until_put_away(&mut sim);
    let heir = sim.add_cell(&game).unwrap();
    let first = sim.status().cells()[0].id();
    sim.drain(first).unwrap();
    sim.run_seconds(8.0);
    assert_eq!(sim.status().cells().len(), 1);

    sim.join_as("p1", "ada");
    sim.run_seconds(1.0);
    assert!(sim.owner(id) == Some(heir) && only_hero(&sim).1.ticks > before.ticks);
    assert_sound(&mut sim);
}

#[test]
fn a_character_is_never_in_two_places_however_its_player_comes_and_goes() {
    for seed in seeds() {
        let game = realm().on_start(|world| _ = world.spawn(Bank::default()));
        let mut sim = Simulation::builder(&game).cells(4).gateways(2).seed(seed).start().unwrap();
        let (mut ids, mut visits) = (std::collections::BTreeSet::new(), Vec::new());
        for round in 0..40 {
            visits.push(sim.join_as("p1", "ada"));
            for _ in 0..(round * 11 + seed) % 37 + 1 {
                sim.step();
                ids.extend(sim.entities::<Hero>().into_iter().map(|hero| hero.0));
            }
            if round % 3 > 0 {
                sim.leave(visits.pop().unwrap());
            }
        }
        sim.run_seconds(3.0);
        let last = visits.pop().unwrap();
        assert_eq!(Vec::from_iter(ids), [sim.session(last).id().unwrap()]);
        visits.into_iter().for_each(|visit| assert_eq!(sim.disconnection(visit).unwrap(), REPLACED));
        assert_sound(&mut sim);
    }
}

#[test]
fn a_character_outlives_its_cell_whether_that_dies_before_or_during_the_next_login() {
    for lead in (-30..18).step_by(3) {
        let mut sim = start(&realm(), 3);
        let ada = sim.join_as("p1", "ada");
        sim.run_seconds(2.0);
        let cell = sim.owner(only_hero(&sim).0).unwrap();
        sim.leave(ada);
        let (id, before) = until_put_away(&mut sim);
        for tick in -30..150 {
            (tick == 0).then(|| sim.join_as("p1", "ada"));
            (tick == lead).then(|| sim.kill(cell));
            sim.step();
        }
        let (again, hero) = only_hero(&sim);
        assert!(again == id && hero.ticks > before.ticks + 60 && sim.status().players() == 1);
        assert_eq!(sim.violations(), [""; 0]);
    }
}

#[test]
fn a_character_that_is_put_away_lets_go_of_its_riders() {
    let game = stage(&[(22.0, 50.0)], |actor, world| {
        actor.count = world.carrier().is_some().into();
        if let Some(hero) =
            world.nearby(10.0).first().filter(|_| world.carrier().is_none() && !world.is_attaching())
        {
            world.attach(hero.id(), DVec2::Y);
        }
    });
    let hero = Hero { at: DVec2::new(20.0, 50.0), gold: 0, ticks: 0, farewells: 0, greetings: 0, alarms: 0 };
    let game = game.group_radius(2.0).kind_with::<Hero>(|kind| kind.kept());
    let game = game.on_join(move |player| player.spawn(hero.clone()));
    // It leaves at each stage of the boarding, and after it.
    for ticks in (12..45).step_by(2) {
        let mut sim = start(&game, 2);
        let ada = sim.join_as("p1", "ada");
        (0..ticks).for_each(|_| sim.step());
        assert!(ticks < 40 || actor(&sim, 0).count == 1);
        sim.leave(ada);
        sim.run_seconds(1.5);
        assert_eq!((actor(&sim, 0).count, sim.status().entities()), (0, 1));
        assert_sound(&mut sim);
    }
}

#[test]
fn a_character_stays_single_and_fits_the_worlds_gold_through_faults_of_every_sort() {
    for seed in seeds() {
        let game = realm().on_start(|world| _ = world.spawn(Bank::default()));
        let mut sim =
            Simulation::builder(&game).cells(4).gateways(2).seed(seed).faults(true).start().unwrap();
        for round in 0..14 {
            let visit = sim.join_as("p1", "ada");
            for _ in 0..(round * 17 + seed) % 61 + 1 {
                sim.step();
                assert!(sim.entities::<Hero>().len() <= 1, "seed {seed}");
            }
            if round % 3 > 0 {
                sim.leave(visit);
            }
        }
        sim.heal();
        let last = sim.join_as("p1", "ada");
        sim.run_seconds(3.0);
        let ((id, hero), bank) = (only_hero(&sim), sim.entities::<Bank>().remove(0).1);
        // K coins are on their way.
        let found = (sim.violations(), sim.session(last).id(), hero.gold + bank.gold);
        assert_eq!(found, (vec![], Some(id), PURSE - K), "seed {seed}");
    }
}

#[test]
fn a_handler_for_leaving_can_tell_a_character_from_a_guests_entity() {
    let mut sim = start(&realm().on_leave::<Hero, Farewell>().on::<Hero, Alarm>(), 2);
    let players = [sim.join_as("p1", "ada"), sim.join("bob")];
    sim.run_seconds(1.0);
    players.into_iter().for_each(|player| sim.leave(player));
    sim.run_seconds(1.0);
    assert_eq!(sim.entities::<Hero>(), []);
    sim.join_as("p1", "ada");
    sim.run_seconds(1.0);
    assert_eq!(only_hero(&sim).1.farewells, 1);
}
