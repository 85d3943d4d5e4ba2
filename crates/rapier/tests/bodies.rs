//! What survives a handover, piles that are too big, and bad numbers.

use std::collections::BTreeSet;

use cellmesh::sim::Simulation;
use cellmesh::{Context, DVec2, DVec3, Entity, Game, Level, Quat, Shape, Think, Tick};
use cellmesh_rapier::{Material, Physics, RigidBody};

type Script = fn(&mut Crate, &mut Context);

#[derive(Entity)]
#[entity(sense = 2.0, max_speed = 30.0)]
struct Crate {
    #[field(position)]
    at: DVec3,
    #[field(group)]
    body: RigidBody,
}

impl Think for Crate {
    fn think(&mut self, world: &mut Context) {
        world.data::<Script>()(self, world);
    }
}

fn rest(each: &mut Crate, world: &mut Context) {
    if each.body.is_asleep() {
        world.sleep();
    }
}

/// Cubes of 1 m on a floor of two triangles, on two cells whose border is near x = 0.
fn yard(physics: Physics, script: Script, places: impl IntoIterator<Item = (f64, f64)>) -> Simulation {
    let places = Vec::from_iter(places);
    let [a, b, c, d] = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)]
        .map(|corner| (DVec2::from(corner) * 99.0).extend(0.0));
    let game = Game::new("yard")
        .tick_rate(60)
        .bounds(DVec2::new(-50.0, -10.0), DVec2::new(50.0, 10.0))
        .level(Level::new().mesh([[a, b, c], [a, c, d]]))
        .group_radius(1.0)
        .data("script", script, &[])
        .kind_with::<Crate>(|kind| kind.shape(Shape::cuboid(DVec3::splat(0.5))).turned_by("rotation"))
        .on_start(move |world| {
            for &(x, z) in &places {
                world.spawn_later(
                    Tick::ZERO + 1,
                    Crate { at: DVec3::new(x, 0.0, z), body: RigidBody::new(Quat::IDENTITY) },
                );
            }
        });
    let mut sim = Simulation::builder(&physics.add_to(game)).cells(2).start().unwrap();
    sim.step();
    sim
}

fn owners(sim: &Simulation) -> BTreeSet<cellmesh::CellId> {
    sim.entities::<Crate>().iter().map(|each| sim.owner(each.0).unwrap()).collect()
}

fn states(sim: &Simulation) -> Vec<(DVec3, RigidBody)> {
    sim.entities::<Crate>().iter().map(|(_, each)| (each.at, each.body)).collect()
}

/// Two rows, the upper over the joints of the lower.
fn wall() -> impl Iterator<Item = (f64, f64)> {
    (0..15).map(|index| (f64::from(index - 7) * 0.52, 0.5 + f64::from(index % 2)))
}

#[test]
fn a_sleeping_pile_is_handed_over_whole_without_waking() {
    let mut sim = yard(Physics::default(), rest, wall());
    sim.run_seconds(3.0);
    let (before, home) = (states(&sim), owners(&sim));
    assert!(home.len() == 1 && before.iter().all(|each| each.1.is_asleep()));
    sim.drain(*home.first().unwrap()).unwrap();
    for _ in 0..240 {
        sim.step();
        assert_eq!((states(&sim), owners(&sim).len()), (before.clone(), 1));
    }
    assert_ne!(owners(&sim), home);
}

#[test]
fn a_pile_that_is_too_big_is_cut_at_the_border_and_still_stands() {
    let mut sim = yard(Physics::default().max_pile(10), rest, wall());
    let built = states(&sim);
    sim.run_seconds(20.0);
    assert_eq!(owners(&sim).len(), 2);
    assert!(
        built.iter().zip(states(&sim)).all(|(was, now)| was.0.distance(now.0) < 0.03 && now.1.is_asleep())
    );
}

#[test]
fn momentum_crosses_a_border_and_without_gathering_nothing_passes_through() {
    let kick: Script = |each, world| {
        if world.tick().number() == 30 && each.at.x < 0.0 {
            each.body.velocity.x = 8.0;
        }
    };
    let ice = Physics::default().gravity(DVec3::ZERO).material::<Crate>(Material::default().restitution(1.0));
    for max_pile in [2, 1] {
        let mut sim = yard(ice.clone().max_pile(max_pile), kick, [(-9.0, 3.0), (0.8, 3.0)]);
        assert_eq!(owners(&sim).len(), 2);
        let order = states(&sim)[0].0.x < states(&sim)[1].0.x;
        for _ in 0..150 {
            sim.step();
            let gap = states(&sim)[1].0.x - states(&sim)[0].0.x;
            assert!((gap > 0.0) == order && gap.abs() > 0.7, "{gap}");
        }
        let speeds = Vec::from_iter(states(&sim).iter().map(|each| each.1.velocity.x));
        assert!(
            max_pile == 1 || speeds[usize::from(order)] > 3.0 && (speeds[0] + speeds[1] - 8.0).abs() < 0.01,
            "{speeds:?}"
        );
    }
}

#[test]
fn what_rested_on_a_body_falls_when_that_despawns_or_teleports() {
    let scripts: [Script; 2] = [
        |each, world| {
            if world.time() == 3.0 && each.at.z < 1.0 {
                world.despawn()
            }
        },
        |each, world| {
            if world.time() == 3.0 && each.at.z < 1.0 {
                world.teleport(DVec3::new(30.0, 0.0, 4.0))
            }
        },
    ];
    for script in scripts {
        let mut sim = yard(Physics::default(), script, [(-20.0, 0.5), (-20.0, 1.5)]);
        sim.run_seconds(2.9);
        assert!(states(&sim).iter().all(|each| each.1.is_asleep()));
        sim.run_seconds(4.0);
        assert!(states(&sim).iter().all(|each| (each.0.z - 0.5).abs() < 0.02), "{:?}", states(&sim));
        assert_eq!(sim.violations(), [""; 0]);
    }
}

#[test]
fn numbers_that_make_no_sense_are_taken_as_none() {
    let spoil: Script = |each, world| {
        if world.time() == 0.5 {
            (each.body.velocity, each.body.spin, each.body.rotation) =
                (DVec3::NAN, DVec3::INFINITY, Quat::from_array([0.0; 4]));
        }
    };
    let mut sim = yard(Physics::default(), spoil, [(-20.0, 3.0)]);
    sim.run_seconds(4.0);
    assert!(states(&sim)[0].1.is_asleep() && states(&sim)[0].0.distance(DVec3::new(-20.0, 0.0, 0.5)) < 0.1);
}

#[test]
fn a_rider_neither_brakes_nor_drives_its_carrier_and_falls_when_it_gets_off() {
    let script: Script = |each, world| match (world.tick().number(), world.carrier()) {
        (10, _) if each.at.z > 1.0 => world.attach(world.nearby(2.0)[0].id(), DVec3::new(0.7, 0.0, 0.2)),
        (200, None) => each.body.velocity.x = 8.0,
        (500, Some(_)) => world.attach(world.carrier().unwrap(), DVec3::Y),
        (510, Some(_)) => world.detach(),
        _ => {}
    };
    let mut sim = yard(Physics::default(), script, [(-20.0, 0.5), (-20.0, 1.5)]);
    let hindmost = |sim: &Simulation| states(sim).iter().map(|each| each.0.x).fold(f64::MAX, f64::min);
    sim.run_seconds(3.0);
    assert!((hindmost(&sim) + 20.0).abs() < 0.01 && states(&sim).iter().all(|each| each.1.is_asleep()));
    sim.run_seconds(5.0);
    let rests_at = hindmost(&sim);
    assert!(rests_at > -16.0, "{rests_at}");
    sim.run_seconds(5.0);
    assert!(
        states(&sim).iter().all(|each| (each.0.x - rests_at).abs() < 0.2 && (each.0.z - 0.5).abs() < 0.02),
        "{:?}",
        states(&sim)
    );
}
