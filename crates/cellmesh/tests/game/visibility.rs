//! A client is never sent what it may not see.

use std::collections::BTreeSet;

use cellmesh::client::Event;
use cellmesh::sim::{Player, Simulation};
use cellmesh::{
    Context, DVec2, Delivery, Entity, EntityId, Game, KindOptions, Message, Priority, Random, Think,
};

use crate::harness::start;
use crate::players::events;

#[derive(Entity)]
#[entity(max_speed = 20.0)]
struct Scout {
    #[field(position)]
    at: DVec2,
    #[field(private)]
    velocity: DVec2,
    seen_by: u8,
    team: u8,
    #[field(angle)]
    yaw: f32,
    #[field(owner)]
    orders: u32,
}

#[derive(Entity)]
struct Tower {
    #[field(position)]
    at: DVec2,
}

#[derive(Entity)]
struct Pebble {
    #[field(position)]
    at: DVec2,
}

#[derive(Message)]
struct Footstep;

/// What the scouts that no player drives do.
type Habit = fn(&mut Scout, &mut Context);

impl Think for Scout {
    fn think(&mut self, world: &mut Context) {
        self.at += self.velocity * world.dt();
        if !world.has_player() {
            world.data::<Habit>()(self, world);
        }
    }
}

impl Think for Tower {
    fn think(&mut self, _: &mut Context) {}
}

impl Think for Pebble {
    fn think(&mut self, _: &mut Context) {}
}

fn scout(x: f64, y: f64, seen_by: u8) -> Scout {
    Scout { at: DVec2::new(x, y), velocity: DVec2::ZERO, seen_by, team: 0, yaw: 0.0, orders: 7 }
}

/// A player's name is its team's mask. It stands at the origin, and is seen by nobody else.
fn field(habit: Habit) -> Game {
    Game::new("field")
        .data("habit", habit, &[])
        .kind_with::<Scout>(|kind| kind.seen_by("seen_by").sees_as("team"))
        .kind_with::<Tower>(KindOptions::always_visible)
        .kind_with::<Pebble>(|kind| kind.view_range(10.0))
        .delivers::<Footstep>(Delivery::IndirectDiscrete { range: 1000.0 }, Priority::Normal)
        .on_join(|player| player.spawn(Scout { team: player.name().parse().unwrap(), ..scout(0.0, 0.0, 0) }))
}

/// The x of each entity in view, the player's own aside.
fn seen(sim: &mut Simulation, player: Player) -> Vec<i64> {
    let session = sim.session(player);
    let others = session.entities().filter(|each| Some(each.id()) != session.id());
    others
        .map(|each| each.position().unwrap().x.round() as i64)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

#[test]
fn each_kind_has_its_range_and_what_is_always_visible_has_none() {
    let game = field(|_, _| {})
        .view_range(100.0)
        .occluder(DVec2::new(500.0, -9.0), DVec2::new(501.0, 9.0))
        .on_start(|world| {
            [99.0, 101.0].into_iter().for_each(|x| _ = world.spawn(scout(x, 0.0, 1)));
            [9.0, 11.0].into_iter().for_each(|x| _ = world.spawn(Pebble { at: DVec2::X * x }));
            world.spawn_later(cellmesh::Tick::ZERO + 45, Tower { at: DVec2::X * 50_000.0 });
        });
    let mut sim = start(&game, 3);
    let player = sim.join("1");
    sim.run_seconds(2.0);
    assert_eq!(seen(&mut sim, player), [9, 99, 50_000]);
}

#[test]
fn teams_see_what_their_masks_allow_and_follow_a_change_at_once() {
    let cloak: Habit = |scout, world| scout.seen_by &= if world.time() < 2.0 { 3 } else { 2 };
    let game = field(cloak)
        .on_start(|world| (0..4).for_each(|mask| _ = world.spawn(scout(10.0 + f64::from(mask), 0.0, mask))));
    for (game, spectators_see) in [(game.clone(), vec![]), (game.spectator_teams(2), vec![12, 13])] {
        let mut sim = start(&game, 2);
        let (red, blue, spectator) = (sim.join("1"), sim.join("2"), sim.watch(DVec2::ZERO));
        sim.run_seconds(1.9);
        assert_eq!(
            [red, blue, spectator].map(|each| seen(&mut sim, each)),
            [vec![11, 13], vec![12, 13], spectators_see]
        );
        let session = sim.session(red);
        let orders: Vec<_> =
            session.entities().filter_map(|each| Some((each.id(), each.get::<u32>("orders")?))).collect();
        assert_eq!(orders, [(session.id().unwrap(), 7)]);
        sim.run_seconds(0.16);
        assert_eq!([red, blue].map(|each| seen(&mut sim, each)), [vec![], vec![12, 13]]);
    }
}

#[test]
fn not_a_byte_depends_on_what_hidden_entities_do() {
    let received = |habit: Habit, wall_x: f64| {
        let game = field(habit)
            .view_range(200.0)
            .occluder(DVec2::new(wall_x, -50.0), DVec2::new(wall_x + 1.0, 50.0));
        let places = [(40.0, 0.0, 1), (-40.0, 0.0, 2), (-250.0, 0.0, 1)];
        let mut sim = start(
            &game.on_start(move |world| {
                places.into_iter().for_each(|(x, y, mask)| _ = world.spawn(scout(x, y, mask)))
            }),
            2,
        );
        let player = sim.join("1");
        sim.run_seconds(3.0);
        (
            sim.received_bytes(player),
            events(sim.session(player)).iter().any(|event| matches!(event, Event::Message(_))),
        )
    };
    let fidget: Habit = |scout, world| {
        (scout.velocity, scout.yaw) = (world.random().direction() * 5.0, world.time() as f32);
        world.emit(Footstep);
    };
    assert_eq!(received(fidget, 20.0), received(|_, _| {}, 20.0));
    let (exposed, idle) = (received(fidget, 60.0), received(|_, _| {}, 60.0));
    assert!(exposed.0 > idle.0 + 100 && exposed.1 && !idle.1);
}

/// Whether the line from the origin to a point goes through a box, by trying points along it.
fn is_blocked(to: DVec2, walls: &[(DVec2, DVec2)], slack: f64) -> bool {
    let is_inside =
        |at: DVec2| walls.iter().any(|wall| at.cmpgt(wall.0 - slack).all() && at.cmplt(wall.1 + slack).all());
    (0..=400).any(|step| is_inside(to * f64::from(step) / 400.0))
}

#[test]
fn among_walls_a_view_holds_those_in_sight_and_no_others() {
    let mut random = Random::new(3);
    let corners = (0..25).map(|_| random.direction() * random.range(15.0..60.0));
    let walls: Vec<_> = corners.map(|corner| (corner, corner + 4.0)).collect();
    for count in [100, 500] {
        let game =
            walls.iter().fold(field(|_, _| {}).view_range(70.0), |game, wall| game.occluder(wall.0, wall.1));
        let game = game.on_start(move |world| {
            let mut random = world.random();
            for _ in 0..count {
                let (x, y) = (random.range(-60.0..60.0), random.range(-60.0..60.0));
                world.spawn(Scout { velocity: random.direction() * 4.0, ..scout(x, y, 1) });
            }
        });
        let mut sim = start(&game, 2);
        let (player, mut hidden) = (sim.join("1"), 0);
        sim.run_seconds(2.0);
        for _ in 0..8 {
            sim.run_seconds(0.2);
            let scouts = sim.entities::<Scout>();
            let lag_s = sim.tick().number() as f64 / 30.0 - sim.session(player).time();
            for (id, scout) in scouts.iter().filter(|each| each.1.team == 0) {
                let (at, is_held) =
                    (scout.at - scout.velocity * lag_s, sim.session(player).get(*id).is_some());
                // In a crowd, what is far is noticed a few frames late when it comes into sight.
                let slack = if count == 100 || at.length() < 25.0 { 0.2 } else { 1.5 };
                assert!(!is_held || at.length() <= 70.0 && !is_blocked(at, &walls, -0.01), "{at} is held");
                assert!(
                    is_held || at.length() > 70.0 - slack || is_blocked(at, &walls, slack),
                    "{at} is missing"
                );
                hidden += usize::from(!is_held);
            }
        }
        assert!((count..7 * count).contains(&hidden), "{hidden}");
    }
}

#[test]
fn a_view_is_exactly_those_in_range_in_every_frame_through_births_deaths_and_teleports() {
    let restless: Habit = |scout, world| {
        let mut random = world.random();
        let at = DVec2::new(random.range(-70.0..70.0), random.range(-70.0..70.0));
        match random.below(3000) {
            0 => world.teleport(at),
            1 => (world.spawn(Scout { at, ..*scout }), world.despawn()).1,
            2..60 => scout.velocity = (at - scout.at).normalize() * 6.0,
            _ => {}
        }
    };
    let game = Game::new("open").data("habit", restless, &[]).kind::<Scout>().view_range(40.0);
    let game =
        game.on_join(|player| player.spawn(Scout { velocity: DVec2::X * 4.0, ..scout(-30.0, 0.0, 0) }));
    let mut sim = start(
        &game.on_start(|world| (0..150).for_each(|x| _ = world.spawn(scout(f64::from(x) - 75.0, 30.0, 0)))),
        3,
    );
    let (player, mut truths) = (sim.join("0"), std::collections::BTreeMap::<i64, BTreeSet<EntityId>>::new());
    sim.run_seconds(1.0);
    let own = sim.session(player).id().unwrap();
    for step in 0..450 {
        sim.step();
        let eye = sim.get::<Scout>(own).unwrap().at;
        let in_range = sim.entities::<Scout>().into_iter().filter(|each| each.1.at.distance(eye) <= 40.0);
        truths.insert(sim.tick().number(), in_range.map(|each| each.0).collect());
        let session = sim.session(player);
        let held: BTreeSet<_> = session.entities().map(|each| each.id()).collect();
        assert!(step < 5 || held == truths[&((session.time() * 30.0).round() as i64)], "in step {step}");
    }
}

#[test]
fn in_a_crowd_one_that_teleports_out_of_range_is_never_seen_there() {
    let jumpy: Habit = |scout, world| {
        let mut random = world.random();
        scout.velocity = random.direction();
        if scout.at.length() < 8.0 && random.chance(0.01) {
            world.teleport(DVec2::X * 60.0);
        }
    };
    let game =
        Game::new("throng").data("habit", jumpy, &[]).kind::<Scout>().view_range(40.0).on_start(|world| {
            let mut random = world.random();
            for _ in 0..1500 {
                let at = random.direction() * 30.0 * random.range(0.0..1.0).sqrt();
                world.spawn(scout(at.x, at.y, 0));
            }
        });
    let mut sim = start(&game, 1);
    let viewer = sim.watch(DVec2::ZERO);
    for _ in 0..150 {
        sim.step();
        assert!(sim.session(viewer).entities().all(|each| each.position().unwrap().length() < 41.0));
    }
    assert!(sim.entities::<Scout>().iter().filter(|each| each.1.at.x > 50.0).count() > 30);
}

#[test]
fn a_rule_that_names_an_unsuitable_field_is_refused_by_name() {
    let error = |options: fn(KindOptions) -> KindOptions| {
        Simulation::builder(&Game::new("odd").kind_with::<Scout>(options)).start().err().unwrap().to_string()
    };
    assert!(error(|kind| kind.seen_by("teem")).contains("`seen_by` must name a field that is a u8"));
    assert!(error(|kind| kind.sees_as("orders")).contains("`sees_as` must name"));
    assert!(error(|kind| kind.facing("team")).contains("an angle or a vector"));
    assert!(error(|kind| kind.importance(f32::NAN)).contains("importance is NaN"));
    let inverted = Game::new("odd").occluder(DVec2::ONE, DVec2::ZERO);
    assert!(Simulation::builder(&inverted).start().err().unwrap().to_string().contains("lower corner first"));
}
