//! Shots, grenades and jeeps over borders.

use std::collections::BTreeSet;
use std::time::Duration;

use cellmesh::client::Picture;
use cellmesh::sim::{Player, Simulation};
use cellmesh::{DVec2, EntityId, Game, Level, Quat, Random, Settings, Shape, Tick};
use cellmesh_arena::{Alight, Board, Controls, Jeep, Soldier, Weapon, game};

/// The arena of 500 m with nothing in it but a jeep in a corner. A player's name says where they start.
fn arena() -> Game {
    let game = Settings::build(&[], game).unwrap().level(Level::new());
    game.on_start(|world| _ = world.spawn_later(Tick::ZERO + 1, Jeep::new(DVec2::splat(20.0)))).on_join(
        |player| {
            let (x, y) = player.name().split_once(',').unwrap();
            player.spawn(Soldier::new(DVec2::new(x.parse().unwrap(), y.parse().unwrap()), ""))
        },
    )
}

fn deploy<const N: usize>(
    game: &Game,
    cells: usize,
    places: [DVec2; N],
) -> (Simulation, [(Player, EntityId); N]) {
    let mut sim = Simulation::builder(game).cells(cells).start().unwrap();
    let players = places.map(|at| sim.join(&format!("{},{}", at.x, at.y)));
    sim.run_seconds(1.5);
    let soldiers = players.map(|player| (player, sim.session(player).id().unwrap()));
    (sim, soldiers)
}

fn soldier(sim: &Simulation, id: EntityId) -> Soldier {
    sim.get(id).unwrap()
}

fn attack(sim: &mut Simulation, player: Player, weapon: Weapon, target: DVec2) {
    for target in [Some(target), None] {
        assert!(sim.session(player).send_input(&Controls { weapon, target, ..Controls::default() }).unwrap());
        sim.step();
    }
    sim.run_seconds(3.0);
}

fn count_owners(sim: &Simulation, soldiers: &[(Player, EntityId)]) -> usize {
    soldiers.iter().map(|soldier| sim.owner(soldier.1).unwrap()).collect::<BTreeSet<_>>().len()
}

#[track_caller]
fn assert_sound(sim: &mut Simulation) {
    assert_eq!((sim.violations(), sim.status().stale_ticks()), (vec![], 0));
}

#[test]
fn a_shot_of_400_m_over_three_cells_hits_the_first_thing_in_its_way() {
    let along = |x: f64, aside: f64| DVec2::new(x, 100.0 + aside);
    let thicket = Level::new().solid(Shape::ball(3.0), along(300.0, 0.0), Quat::IDENTITY);
    // The shooter, one in the middle, one whose near side is 399.9 m away, and one behind that.
    for (level, aside, healths) in [
        (Level::new(), 0.6, [100, 100, 50, 100]),
        (Level::new(), 0.4, [100, 50, 100, 100]),
        (thicket, 0.6, [100; 4]),
    ] {
        let places = [along(50.0, 0.0), along(250.0, aside), along(450.4, 0.0), along(450.45, 0.0)];
        let (mut sim, soldiers) = deploy(&arena().level(level), 9, places);
        assert_eq!(count_owners(&sim, &soldiers), 3);
        attack(&mut sim, soldiers[0].0, Weapon::Sniper, places[3]);
        assert_eq!(soldiers.map(|each| soldier(&sim, each.1).health), healths);
        assert_sound(&mut sim);
    }
}

#[test]
fn a_grenade_on_the_corner_of_four_cells_hurts_each_victim_once() {
    // The first masts share out the first entities, so these make the four cells alike.
    let (corner, ways) =
        (DVec2::splat(250.0), [(1.0, 1.0), (-1.0, 1.0), (1.0, -1.0), (-1.0, -1.0)].map(DVec2::from));
    let game = arena().on_start(move |world| {
        for way in ways {
            (100..120).for_each(|step| _ = world.spawn(Jeep::new(corner + way * f64::from(step))))
        }
    });
    let [a, b, c, d] = ways.map(|way| corner + way * 2.5);
    let (mut sim, soldiers) = deploy(&game, 4, [a, b, c, d, corner + DVec2::X * 4.6, corner - 12.0]);
    attack(&mut sim, soldiers[5].0, Weapon::Grenade, corner);
    assert_eq!(count_owners(&sim, &soldiers[..4]), 4);
    assert_eq!(soldiers.map(|each| soldier(&sim, each.1).health), [50, 50, 50, 50, 100, 100]);
    assert_sound(&mut sim);
}

/// The share of shots that hit, at a round trip of 150 ms. Both dodge about on borders, so far apart.
fn share_of_hits(game: &Game, weapon: Weapon, apart: f64, seconds: u32) -> f64 {
    let posts = [DVec2::new(250.0 - apart, 250.0), DVec2::splat(250.0)];
    let (mut sim, [shooter, target]) = deploy(game, 4, posts);
    [shooter, target]
        .iter()
        .for_each(|each| sim.set_link(each.0, Duration::from_millis(72), Duration::from_millis(6), 0.0));
    let (mut random, mut goals, mut health, mut standing_since) = (Random::new(1), posts, 100, 0);
    let (mut shots, mut hits, mut next_shot, mut picture) = (0, 0, 30, Picture::new());
    for tick in 0..seconds * 30 {
        picture.update(sim.session(shooter.0));
        let seen = picture.get(target.1).and_then(|shown| shown.position()).unwrap_or_default().truncate();
        let truth = [shooter.1, target.1].map(|id| soldier(&sim, id));
        hits += u32::from(truth[1].health < std::mem::replace(&mut health, truth[1].health));
        standing_since = if health == 0 { tick } else { standing_since };
        // A player waits until they have reloaded, and until their picture shows where a fallen target has come back.
        let is_ready = next_shot <= tick && standing_since + 20 < tick && tick + 30 < seconds * 30;
        let fires = is_ready && seen.distance(truth[0].at) < weapon.range() - 3.0;
        for (index, (player, _)) in [shooter, target].into_iter().enumerate() {
            if goals[index].distance(truth[index].at) < 1.5 || random.chance(0.02) {
                goals[index] = posts[index] + random.direction() * 8.0;
            }
            let (direction, target) =
                (goals[index] - truth[index].at, Some(seen).filter(|_| fires && index == 0));
            let is_sent = sim
                .session(player)
                .send_input_seeing(
                    &Controls { direction, weapon, target, ..Controls::default() },
                    picture.time(),
                )
                .unwrap();
            if is_sent && target.is_some() {
                (shots, next_shot) = (
                    shots + 1,
                    tick + if truth[0].ammo == 1 {
                        70
                    } else if weapon == Weapon::Rifle {
                        20
                    } else {
                        50
                    },
                );
            }
        }
        sim.step();
    }
    assert!(shots > seconds / 3 && sim.status().handovers() > u64::from(seconds) / 10, "{shots}");
    assert_sound(&mut sim);
    println!("{weapon:?}: {hits} of {shots}");
    f64::from(hits) / f64::from(shots)
}

#[test]
fn at_a_round_trip_of_150_ms_shots_at_the_clients_picture_of_a_moving_target_hit() {
    for (weapon, apart) in [(Weapon::Rifle, 18.0), (Weapon::Sniper, 230.0)] {
        assert!(share_of_hits(&arena(), weapon, apart, 400) >= 0.99);
        assert!(share_of_hits(&arena().max_rewind(0.0), weapon, apart, 100) < 0.7);
    }
}

#[test]
fn two_ride_a_jeep_over_a_border_while_one_drives_and_one_shoots_and_a_third_finds_no_seat() {
    let places = [(18.0, 18.0), (22.0, 22.0), (24.0, 20.0), (300.0, 10.0)].map(DVec2::from);
    let (mut sim, [driver, gunner, third, victim]) = deploy(&arena(), 4, places);
    let jeep = sim.entities::<Jeep>()[0].0;
    for (player, _) in [driver, gunner, third] {
        sim.session(player).send(&Board { jeep: Some(jeep) }).unwrap();
        sim.run_seconds(1.5);
    }
    assert_eq!([driver, gunner].map(|each| sim.session(each.0).id()), [Some(jeep), Some(gunner.1)]);
    let first_owner = sim.owner(jeep);
    while sim.get::<Jeep>(jeep).unwrap().at.x < 290.0 {
        sim.session(driver.0).send_input(&Controls { direction: DVec2::X, ..Controls::default() }).unwrap();
        sim.step();
        assert_eq!([driver, gunner].map(|each| sim.owner(each.1)), [sim.owner(jeep); 2]);
    }
    sim.session(driver.0).send_input(&Controls::default()).unwrap();
    attack(&mut sim, gunner.0, Weapon::Rifle, places[3]);
    assert_ne!(sim.owner(jeep), first_owner);
    assert_eq!((soldier(&sim, victim.1).health, soldier(&sim, third.1).at), (75, places[2]));

    sim.session(driver.0).send(&Alight).unwrap();
    sim.leave(gunner.0);
    sim.run_seconds(1.0);
    let Jeep { at, driver: first, gunner: second, .. } = sim.get(jeep).unwrap();
    assert_eq!((sim.session(driver.0).id(), first, second), (Some(driver.1), None, None));
    assert_eq!(soldier(&sim, driver.1).at, at + DVec2::Y * 0.7);

    sim.session(driver.0).send(&Board { jeep: Some(jeep) }).unwrap();
    sim.run_seconds(1.5);
    sim.leave(driver.0);
    sim.run_seconds(1.0);
    assert!(sim.get::<Soldier>(driver.1).is_none() && sim.get::<Jeep>(jeep).unwrap().driver.is_none());
    assert_sound(&mut sim);
}
