//! Rigid bodies over the borders of four cells.

use std::collections::BTreeSet;
use std::f64::consts::PI;

use cellmesh::sim::Simulation;
use cellmesh::{DVec2, DVec3, EntityId, Founding, Game, Quat, Settings, Tick};
use cellmesh_rapier::RigidBody;
use cellmesh_tanks::{CORNER, Controls, Debris, Tank, game};

/// What is born then leaves the masts spread evenly over the arena.
const LATER: u32 = 1;

fn tanks() -> Game {
    Settings::build(&[], game).unwrap()
}

fn staged(stage: impl Fn(&mut Founding) + Send + Sync + 'static) -> Simulation {
    let mut sim = Simulation::builder(&tanks().on_start(stage)).cells(4).start().unwrap();
    sim.step();
    sim
}

fn place<T: cellmesh::Entity>(world: &mut Founding, entity: T) {
    world.spawn_later(Tick::ZERO + LATER, entity);
}

fn owners(sim: &Simulation, ids: impl IntoIterator<Item = EntityId>) -> BTreeSet<u32> {
    ids.into_iter().map(|id| sim.owner(id).unwrap().number()).collect()
}

/// A point at which a border crosses the line y = 20, near the middle.
fn border() -> DVec2 {
    let (mut low, mut high) = (40.0, 90.0);
    let owner = |x: f64| {
        let sim = staged(move |world| {
            place(world, Debris::new(DVec3::new(x, 20.0, 0.2), RigidBody::asleep(Quat::IDENTITY)))
        });
        sim.owner(sim.entities::<Debris>()[0].0)
    };
    assert_ne!(owner(low), owner(high));
    while high - low > 0.05 {
        let middle = (low + high) / 2.0;
        *(if owner(middle) == owner(low) { &mut low } else { &mut high }) = middle;
    }
    DVec2::new(low, 20.0)
}

#[track_caller]
fn assert_sound(sim: &mut Simulation) {
    assert_eq!((sim.violations(), sim.status().stale_ticks(), sim.status().clamped_moves()), (vec![], 0, 0));
}

#[test]
fn a_stack_astride_a_border_stands_for_a_minute() {
    let at = border();
    let mut sim = staged(move |world| {
        Debris::block(at)
            .for_each(|piece| place(world, Debris::new(piece.at, RigidBody::new(piece.body.rotation))));
    });
    let built = sim.entities::<Debris>();
    assert_eq!(owners(&sim, built.iter().map(|piece| piece.0)).len(), 2);
    for _ in 0..600 {
        sim.run_seconds(0.1);
        for ((_, was), (_, now)) in built.iter().zip(sim.entities::<Debris>()) {
            assert!(was.at.distance(now.at) < 0.02, "{} has moved to {}", was.at, now.at);
        }
    }
    assert!(sim.entities::<Debris>().iter().all(|piece| piece.1.body.is_asleep()));
    assert_eq!(owners(&sim, built.iter().map(|piece| piece.0)).len(), 1);
    assert_sound(&mut sim);
}

#[test]
fn a_thrown_piece_crosses_a_border_with_no_jump_in_position_or_velocity() {
    let mut thrown = RigidBody::new(Quat::IDENTITY);
    (thrown.velocity, thrown.spin) = (DVec3::new(15.0, 0.0, 12.0), DVec3::new(1.0, 2.0, 3.0));
    let from = (border() - DVec2::X * 10.0).extend(2.0);
    let game = tanks().on_start(move |world| place(world, Debris::new(from, thrown)));
    let [mut one, mut four] = [1, 4].map(|cells| Simulation::builder(&game).cells(cells).start().unwrap());
    for _ in 0..130 {
        let [alone, spread] = [&mut one, &mut four].map(|sim| {
            sim.step();
            sim.entities::<Debris>().remove(0).1
        });
        assert!(
            alone.at.distance(spread.at) < 1e-9 && alone.body.velocity.distance(spread.body.velocity) < 1e-9
        );
        assert!(
            alone.body.spin.distance(spread.body.spin) < 1e-4
                && alone.body.rotation.abs_diff_eq(spread.body.rotation, 1e-4)
        );
    }
    assert!(four.entities::<Debris>()[0].1.at.x > from.x + 25.0 && four.status().handovers() > 0);
    assert_sound(&mut four);
}

#[test]
fn two_tanks_that_ram_over_a_border_do_not_pass_through_each_other() {
    let at = border();
    for shift in [-3.0, -1.0, 0.0, 0.7, 2.0] {
        let mut sim = staged(move |world| {
            place(world, Tank::new(at + DVec2::X * (shift - 20.0), 0.0));
            place(world, Tank::new(at + DVec2::X * (shift + 20.0), PI));
        });
        let players = ["a", "b"].map(|name| sim.join(name));
        sim.run_seconds(2.0);
        let mut ids = players.map(|player| sim.session(player).id().unwrap());
        ids.sort_by_key(|&id| sim.get::<Tank>(id).unwrap().at.x as i64);
        assert_eq!(owners(&sim, ids).len(), 2);
        let (mut nearest, mut fastest) = (f64::MAX, 0f64);
        for _ in 0..300 {
            for player in players {
                sim.session(player).send_input(&Controls { throttle: 1.0, ..Controls::default() }).unwrap();
            }
            sim.step();
            let [left, right] = ids.map(|id| sim.get::<Tank>(id).unwrap());
            (nearest, fastest) = (
                nearest.min(right.at.x - left.at.x),
                fastest.max(left.body.velocity.x - right.body.velocity.x),
            );
        }
        // Each is 4 m long.
        assert!(
            (3.7..4.05).contains(&nearest) && fastest > 17.0,
            "{nearest} m apart, after closing at {fastest} m/s"
        );
        assert_sound(&mut sim);
    }
}

#[test]
fn a_tank_drives_over_a_piece_and_pushes_a_block_down() {
    let mut sim = staged(|world| {
        place(world, Tank::new(DVec2::new(10.0, 20.0), 0.0));
        place(world, Debris::new(DVec3::new(20.0, 21.1, 0.2), RigidBody::asleep(Quat::IDENTITY)));
        Debris::block(DVec2::new(50.0, 20.0)).for_each(|piece| place(world, piece));
    });
    let (player, before, mut highest) = (sim.join("driver"), sim.entities::<Debris>(), 0f64);
    sim.run_seconds(3.0);
    let level = sim.entities::<Tank>()[0].1.at.z;
    for _ in 0..540 {
        sim.session(player).send_input(&Controls { throttle: 0.8, ..Controls::default() }).unwrap();
        sim.step();
        let at = sim.entities::<Tank>()[0].1.at;
        highest = highest.max(if at.x < 30.0 { at.z } else { 0.0 });
    }
    let after = sim.entities::<Debris>();
    let moved = before.iter().zip(&after).filter(|(was, now)| was.1.at.distance(now.1.at) > 1.0);
    assert!(moved.clone().count() >= 6 && moved.clone().all(|(was, _)| was.1.at.x > 40.0));
    assert!(highest > level + 0.03 && sim.entities::<Tank>()[0].1.at.x > 55.0, "{highest}, {level}");
}

#[test]
fn bots_shoot_the_place_to_bits_on_every_cell_and_at_rest_every_client_has_every_piece_to_a_step() {
    let mut sim = Simulation::builder(&tanks()).cells(4).start().unwrap();
    let (built, players) = (sim.entities::<Debris>(), [(); 9].map(|()| sim.join("gunner")));
    sim.set_link(players[0], std::time::Duration::from_millis(50), std::time::Duration::from_millis(20), 0.1);
    sim.run_seconds(3.0);
    let seated: BTreeSet<_> = players.iter().filter_map(|&player| sim.session(player).id()).collect();
    assert_eq!(
        (built.len(), seated, sim.status().entities()),
        (650, sim.entities::<Tank>().iter().map(|tank| tank.0).collect(), 658)
    );

    let (mut random, mut busy) = (cellmesh::Random::new(1), BTreeSet::new());
    for tick in 0..1500 {
        for player in players {
            let (aim, throttle) = (random.pick(&built).unwrap().1.at, f32::from(tick < 240));
            let _ = sim.session(player).send_input(&Controls { throttle, steer: 0.0, aim, fire: tick < 600 });
        }
        sim.step();
        if tick % 60 == 0 {
            let moving =
                sim.entities::<Debris>().into_iter().filter(|piece| piece.1.body.velocity.length() > 1.0);
            busy = std::cmp::max_by_key(busy, owners(&sim, moving.map(|piece| piece.0)), BTreeSet::len);
        }
    }
    let pieces = sim.entities::<Debris>();
    let moved = built.iter().zip(&pieces).filter(|(was, now)| was.1.at.distance(now.1.at) > 1.0).count();
    assert!(moved > 150 && busy.len() == 4, "{moved} pieces have moved, on {busy:?}");
    for (id, piece) in pieces {
        assert!(
            piece.body.velocity.length() < 0.02
                && piece.at.cmpgt(DVec3::ZERO).all()
                && piece.at.truncate().cmplt(CORNER).all(),
            "{} {:?}",
            piece.at,
            piece.body
        );
        for player in players {
            let seen = sim.session(player).get(id).unwrap();
            let turn = seen
                .get::<Quat>("rotation")
                .unwrap()
                .as_dquat()
                .angle_between(piece.body.rotation.as_dquat().normalize());
            assert!(
                seen.position().unwrap().distance(piece.at) <= 0.02 && turn.to_degrees() <= 1.0,
                "{turn}"
            );
        }
    }
    assert_sound(&mut sim);
}

#[test]
fn the_games_own_bots_drive_and_shoot_and_a_quake_keeps_every_piece_moving() {
    let mut sim = Simulation::builder(&tanks()).cells(4).bots(7).start().unwrap();
    let (built, parked) = (sim.entities::<Debris>(), sim.entities::<Tank>());
    sim.run_seconds(6.0);
    assert!(
        built
            .iter()
            .zip(sim.entities::<Debris>())
            .filter(|(was, now)| was.1.at.distance(now.1.at) > 1.0)
            .count()
            > 50
    );
    assert_eq!(
        parked
            .iter()
            .zip(sim.entities::<Tank>())
            .filter(|(was, now)| was.1.at.distance(now.1.at) > 5.0)
            .count(),
        7
    );

    let mut sim =
        Simulation::builder(&Settings::build(&[("quake", "on")], game).unwrap()).cells(4).start().unwrap();
    sim.run_seconds(2.0);
    let before = sim.entities::<Debris>();
    sim.run_seconds(0.5);
    assert!(
        before
            .iter()
            .zip(sim.entities::<Debris>())
            .all(|(was, now)| was.1.at != now.1.at && !now.1.body.is_asleep())
    );
    assert_sound(&mut sim);
}
