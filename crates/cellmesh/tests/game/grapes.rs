//! Grapes: which cells serve them, and that no game can tell.

use cellmesh::sim::Simulation;
use cellmesh::{CellId, DVec2, DVec3, Game, Grape, Query, Random};

use crate::harness::*;
use crate::zoo;

fn square(name: &str, low: f64, high: f64) -> Grape {
    Grape::cuboid(name, DVec2::splat(low), DVec2::splat(high))
}

/// Places in rows of ten, over a square.
fn crowd(count: u32, low: f64, side: f64) -> Vec<(f64, f64)> {
    let place = |index: u32| (f64::from(index % 10) / 10.0, f64::from(index) / f64::from(count));
    (0..count).map(place).map(|(x, y)| (low + side * x, low + side * y)).collect()
}

fn serving(sim: &mut Simulation, grape: &str) -> Vec<CellId> {
    let cells = sim.status().cells();
    cells.iter().filter(|cell| cell.grapes().iter().any(|name| name == grape)).map(|cell| cell.id()).collect()
}

/// The grapes that an actor's cell serves.
fn home(sim: &mut Simulation, role: u32) -> String {
    let owner = sim.owner(find(sim, role).0);
    sim.status().cells().iter().find(|cell| Some(cell.id()) == owner).unwrap().grapes().join(" ")
}

#[test]
fn mistakes_are_named() {
    let (ball, game) = (|name, x, radius| Grape::ball(name, DVec3::X * x, radius), || Game::new("faulty"));
    let nested = |depth| {
        let layers = (0..depth).map(|index| square(&format!("g{index}"), 0.0, 1.0));
        game().grape(layers.reduce(|inner, outer| outer.containing(inner)).unwrap())
    };
    let row = |count| {
        let squares = (0..count).map(|at| square(&format!("g{at}"), f64::from(at), f64::from(at + 1)));
        squares.fold(game(), Game::grape)
    };
    let one = |grape| game().grape(grape);
    for (game, cause) in [
        (one(square("a", 0.0, 9.0).containing(square("b", 5.0, 10.0))), "`b` is not wholly inside `a`"),
        (one(square("a", -9.0, 9.0).containing(ball("b", 5.0, 5.0))), "`b` is not wholly inside `a`"),
        (one(ball("a", 0.0, 9.0).containing(square("b", 0.0, 1.0))), "`b` is not wholly inside `a`"),
        (one(ball("a", 0.0, 5.0)).grape(ball("b", 9.0, 5.0)), "`a` and `b` overlap"),
        (one(square("a", 0.0, 9.0)).grape(square("b", 1.0, 2.0)), "`a` and `b` overlap"),
        (one(square("a", 0.0, 9.0).containing(square("a", 1.0, 2.0))), "two grapes are called `a`"),
        (one(square("a", 0.0, 9.0).cells(3..3)), "at least 3 cells and at most 2"),
        (one(square("a", 0.0, 9.0).cells(..=0)), "`a` must be allowed one cell"),
        (one(square("a", 0.0, 9.0).cells(1001..)), "the limit is 1000"),
        (one(square("a", 9.0, 0.0)), "its lower corner first"),
        (one(ball("a", 0.0, 0.0)), "`a` must have a size"),
        (one(ball("a", f64::NAN, 1.0)), "numbers within 1e15"),
        (one(square("a, b", 0.0, 1.0)), "the name \"a, b\" must be"),
        (one(square("zone", 0.0, 1.0)), "the name of the outermost grape"),
        (nested(9), "`g0` is nested more than 8 deep"),
        (row(257), "at most 256 grapes"),
    ] {
        let error = Simulation::builder(&game).start().err().expect(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
    // The boxes round these two overlap, and they do not.
    let close = one(ball("a", 0.0, 5.0)).grape(square("b", 4.0, 9.0).containing(Grape::ball(
        "c",
        DVec2::splat(6.5),
        2.5,
    )));
    for game in [nested(8), row(256), close] {
        assert_sound(&mut start(&game, 2));
    }
}

#[test]
fn a_build_with_other_grapes_is_refused_and_their_order_does_not_matter() {
    let with = |grapes: [Grape; 2]| grapes.into_iter().fold(stage(&[], |_, _| {}), Game::grape);
    let (a, b) = (square("a", 0.0, 0.1), square("b", 1.0, 2.0));
    let mut sim = start(&with([a.clone(), b.clone()]), 1);
    sim.add_cell(&with([b.clone(), a.clone()])).unwrap();
    let refusal = sim.add_cell(&with([a, b.cells(2..)])).unwrap_err().to_string();
    assert!(refusal.contains("the grape `b` is") && refusal.contains("least 2"), "{refusal}");
}

#[test]
fn a_traveller_goes_through_the_cells_of_nested_grapes_and_sight_messages_and_shots_cross_with_it() {
    // The second stands just inside the city, and the first comes from outside the planet.
    let game = stage(&[(10.0, 100.0), (82.0, 101.0)], |actor, world| {
        if actor.role == 0 {
            actor.at.x += 1.0;
            if actor.at.x == 76.0 {
                let seen = world.nearby(10.0)[0].id();
                world.send(seen, Note { value: 1 });
                world.send(world.raycast(actor.at + DVec2::Y, DVec2::X, 9.0).unwrap().id, Note { value: 2 });
            }
            if actor.at.x == 20.0 {
                world.affect(Query::ray(actor.at + DVec2::new(2.0, 1.0), DVec2::X, 100.0), Note { value: 3 });
            }
        }
    });
    let planet = Grape::ball("planet", DVec2::splat(100.0), 60.0).cells(1..=1);
    let game = game.grape(planet.containing(square("city", 80.0, 120.0).cells(1..=1)));
    let (mut sim, mut way) = (start(&game, 3), Vec::new());
    while sim.tick().number() < 180 {
        sim.step();
        way.push(home(&mut sim, 0));
        assert_eq!(home(&mut sim, 1), "city");
    }
    way.dedup();
    assert_eq!(way, ["zone", "planet", "city", "planet", "zone"]);
    assert_eq!(Vec::from_iter(actor(&sim, 1).notes().iter().map(|note| note.1)), [3, 1, 2]);
    assert_sound(&mut sim);
    run_both_ways(&game, 6.0);
}

#[test]
fn pacing_about_an_edge_is_no_reason_for_a_handover() {
    let handovers = |reach: f64| {
        let game = stage(&[(50.0, 100.0), (150.0, 100.0)], move |actor, world| {
            let (edge, side) = (50.0 + 100.0 * f64::from(actor.role), world.tick().number() / 20 % 2);
            actor.at = actor.at.move_towards(DVec2::new(edge + reach * (2 * side - 1) as f64, 100.0), 0.5);
        });
        // One edge is between a grape and the zone, and the other between two grapes.
        let east = Grape::cuboid("east", DVec2::new(150.0, 50.0), DVec2::new(250.0, 150.0));
        let mut sim = start(&game.grape(square("west", 50.0, 150.0).cells(1..)).grape(east.cells(1..)), 3);
        sim.run_seconds(20.0);
        assert_sound(&mut sim);
        sim.status().handovers()
    };
    assert_eq!(handovers(1.5), 0);
    // Each crosses 30 times, and well beyond the margin.
    assert!((2..=16).contains(&handovers(4.0)), "{}", handovers(4.0));
}

#[test]
fn cells_follow_a_crowd_from_grape_to_grape_within_their_limits() {
    let game = stage(&crowd(120, 5.0, 70.0), |actor, world| {
        if (60..210).contains(&world.tick().number()) {
            actor.at += DVec2::splat(100.0 / 150.0);
        }
    });
    let game =
        game.grape(square("old", 0.0, 100.0).cells(2..)).grape(square("new", 100.0, 200.0).cells(..=3));
    let mut sim = start(&game, 7);
    let counts = |sim: &mut Simulation| ["old", "new"].map(|grape| serving(sim, grape).len());
    assert_eq!(counts(&mut sim), [7, 1]);
    for _ in 0..60 {
        sim.run_seconds(0.25);
        let [old, new] = counts(&mut sim);
        assert!(old >= 2 && (1..=3).contains(&new), "{old} and {new}");
    }
    let new = serving(&mut sim, "new");
    for cell in sim.status().cells() {
        let share = if new.contains(&cell.id()) { 30..=50 } else { 0..=0 };
        assert!(share.contains(&cell.entities()), "{cell:?}");
    }
    assert_sound(&mut sim);
}

#[test]
fn small_grapes_share_a_cell_and_a_world_short_of_cells_still_runs() {
    let places = [vec![(110.0, 110.0), (130.0, 130.0), (150.0, 150.0)], crowd(40, 5.0, 90.0)].concat();
    let game = stage(&places, |_, _| {}).grape(square("city", 0.0, 100.0).cells(3..=3));
    let game = game.grape(square("inn", 105.0, 115.0)).grape(square("mill", 125.0, 135.0));
    let mut sim = start(&game, 4);
    sim.run_seconds(1.0);
    assert_eq!([0, 1, 2].map(|role| home(&mut sim, role)), ["zone inn mill"; 3]);
    assert!((3..43).all(|role| home(&mut sim, role) == "city"));
    for left in [3, 2, 1] {
        let cell = serving(&mut sim, "inn")[0];
        sim.drain(cell).unwrap();
        sim.run_seconds(3.0);
        assert_eq!((sim.status().cells().len(), serving(&mut sim, "city").len()), (left, left));
    }
    assert_eq!(home(&mut sim, 0), "zone city inn mill");
    assert_sound(&mut sim);
}

#[test]
fn a_grape_whose_only_cell_dies_gets_another() {
    let places = [vec![(110.0, 110.0)], crowd(40, 5.0, 90.0)].concat();
    let mut sim = start(&stage(&places, |_, _| {}).grape(square("keep", 105.0, 115.0).cells(1..=1)), 4);
    sim.run_seconds(2.0);
    let cell = serving(&mut sim, "keep")[0];
    sim.kill(cell);
    sim.run_seconds(5.0);
    assert_eq!((home(&mut sim, 0), sim.status().recoveries()), ("keep".into(), 1));
    assert!((1..41).all(|role| home(&mut sim, role) == "zone"));
    assert_eq!(sim.violations(), [""; 0]);
}

#[test]
fn scaling_provides_the_least_cells_and_none_that_no_grape_may_use() {
    let cells_after = |grape: Grape, cells: usize, machine_speed: f64| {
        let game = stage(&crowd(40, 5.0, 90.0), |_, _| {}).grape(grape);
        let mut sim = Simulation::builder(&game).cells(cells).max_cells(6).start().unwrap();
        sim.set_machine_speeds(machine_speed, f64::INFINITY);
        sim.run_seconds(15.0);
        sim.status().cells().len()
    };
    let (city, moon) = (|| square("city", 0.0, 100.0), || square("moon", 500.0, 600.0));
    assert_eq!(cells_after(moon().cells(3..), 1, f64::INFINITY), 4);
    assert_eq!(cells_after(moon().cells(30..), 1, f64::INFINITY), 6);
    assert!(cells_after(city(), 1, SLOW) > 2);
    assert_eq!(cells_after(city().cells(..=2), 1, SLOW), 2);
    // The moon's idle cells are no help to the rest, though they keep the mean load low.
    assert_eq!(cells_after(moon().cells(4..), 5, 2.0 * SLOW), 6);
}

/// The speed of a machine on which 40 actors take about one and a half ticks.
const SLOW: f64 = 0.0008;

const BEASTS: usize = 25;

fn zoo_with_grapes() -> Game {
    let den = Grape::ball("den", DVec3::new(30.0, 30.0, 20.0), 18.0).cells(1..=2);
    let west = Grape::cuboid("west", DVec2::ZERO, DVec2::new(60.0, zoo::SIDE)).cells(..=3).containing(den);
    zoo::game(BEASTS)
        .grape(west)
        .grape(square("pond", 60.0, 90.0).cells(..=1))
        .grape(square("rock", 95.0, 110.0))
}

#[test]
fn the_world_is_the_same_with_grapes_as_without_while_cells_join_and_are_drained() {
    for seed in seeds() {
        let start = |game, cells| Simulation::builder(game).cells(cells).bots(4).seed(seed).start().unwrap();
        let (plain, game, mut random) = (zoo::game(BEASTS), zoo_with_grapes(), Random::new(seed));
        let (mut alone, mut sim) = (start(&plain, 1), start(&game, 2 + seed as usize % 3 * 3));
        while sim.tick().number() < 8 * 30 {
            sim.run_seconds(random.range(0.0..2.0));
            let cell = random.pick(&sim.status().cells()).unwrap().id();
            if random.chance(0.5) || sim.drain(cell).is_err() {
                sim.add_cell(&game).unwrap();
            }
        }
        while alone.tick() < sim.tick() {
            alone.step();
        }
        assert_sound(&mut sim);
        assert!(sim.status().handovers() > 20);
        assert_eq!(sim.world_hash(), alone.world_hash(), "seed {seed}");
    }
}

#[test]
fn grapes_keep_their_limits_and_break_no_rule_under_faults_of_every_sort() {
    for seed in seeds() {
        let builder =
            Simulation::builder(&zoo_with_grapes()).cells(2 + seed as usize % 4).gateways(2).bots(4);
        let mut sim = builder.seed(seed).faults(true).start().unwrap();
        (0..360).for_each(|_| sim.step());
        sim.heal();
        assert_eq!(sim.violations(), [""; 0], "seed {seed}");
        for (grape, most) in [("den", 2), ("west", 3), ("pond", 1)] {
            assert!((1..=most).contains(&serving(&mut sim, grape).len()), "seed {seed}: {grape}");
        }
    }
}
