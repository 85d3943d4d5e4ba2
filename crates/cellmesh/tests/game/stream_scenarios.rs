//! Faults of the stream that users of other systems have reported. One more is in tests/endurance.rs.

use std::time::Duration;

use cellmesh::sim::Simulation;
use cellmesh::{Blob, Context, DVec2, Entity, Game, Think};

use crate::harness::*;
use crate::stream::{Walker, crowd};

#[test]
fn a_client_who_joins_five_thousand_gets_the_nearest_first_inside_the_budget() {
    // The simulator itself fails on a datagram that is over the limit.
    let mut sim = start(&crowd(5000, 500.0, 0.0, 0.0), 1);
    let mut distances: Vec<_> = sim.entities::<Walker>().iter().map(|each| each.1.at.length()).collect();
    distances.sort_by(f64::total_cmp);
    let (viewer, mut count) = (sim.watch(DVec2::ZERO), 0);
    while count < 5000 {
        sim.step();
        let held: Vec<_> =
            sim.session(viewer).entities().map(|each| each.position().unwrap().length()).collect();
        count = held.len();
        assert!(held.iter().all(|&distance| distance < distances[count - 1] + 0.02));
        assert!(sim.tick().number() < 7 * 30, "{count} have come");
    }
    assert!((17_000..=20_000).contains(&sim.down_bytes_per_s_max()));
}

#[derive(Entity)]
#[entity(max_speed = 5.0)]
struct Banner {
    #[field(position)]
    at: DVec2,
    picture: Blob<20_000>,
    edition: u8,
}

fn picture(edition: u8) -> Blob<20_000> {
    let length = [20_000, 3, 5000, 9000][usize::from(edition)];
    Blob::new(&(0..length).map(|index| (index % 251) as u8 ^ edition).collect::<Vec<_>>()).unwrap()
}

impl Think for Banner {
    fn think(&mut self, world: &mut Context) {
        self.at.x += 2.0 * world.dt();
        if let tick @ (210 | 240 | 243) = world.tick().number() {
            self.edition = 1 + u8::from(tick > 210) + u8::from(tick > 240);
            self.picture = picture(self.edition);
        }
    }
}

#[test]
fn an_entity_larger_than_a_datagram_arrives_in_parts_and_is_never_seen_torn() {
    let game = Game::new("banners").kind::<Banner>().on_start(|world| {
        (0..3).for_each(|y| {
            _ = world.spawn(Banner { at: DVec2::Y * f64::from(y), picture: picture(0), edition: 0 })
        });
    });
    for seed in 0..4 {
        let poor = Simulation::builder(&game).client_links(
            Duration::from_millis(50),
            Duration::from_millis(90),
            0.1,
        );
        let mut sim = poor.seed(seed).start().unwrap();
        let (viewer, mut editions) = (sim.watch(DVec2::ZERO), [0; 4]);
        for _ in 0..14 * 30 {
            sim.step();
            for seen in sim.session(viewer).entities() {
                let edition = seen.get::<u8>("edition").unwrap();
                assert!(seen.get("picture") == Some(picture(edition)));
                editions[usize::from(edition)] += 1;
            }
        }
        let session = sim.session(viewer);
        let is_current = |x: f64| (x - 2.0 * session.time()).abs() <= 0.01;
        let current = session
            .entities()
            .filter(|each| each.get("edition") == Some(3u8) && is_current(each.position().unwrap().x));
        assert!(current.count() == 3 && editions[0] > 0, "{editions:?}");
        assert!(sim.down_bytes_per_s_max() <= 22_000 && sim.disconnection(viewer).is_none());
    }
}

#[test]
fn a_large_entity_that_dies_on_its_way_is_dropped() {
    let game = Game::new("fleeting")
        .kind::<Fleeting>()
        .on_start(|world| _ = world.spawn(Fleeting { at: DVec2::ZERO, picture: picture(0) }));
    let mut sim = start(&game, 1);
    let viewer = sim.watch(DVec2::ZERO);
    sim.run_seconds(3.0);
    assert!(sim.received_bytes(viewer) > 20_000);
    assert_eq!((sim.session(viewer).entities().count(), sim.disconnection(viewer)), (0, None));
}

#[derive(Entity)]
struct Fleeting {
    #[field(position)]
    at: DVec2,
    picture: Blob<20_000>,
}

impl Think for Fleeting {
    fn think(&mut self, world: &mut Context) {
        if world.time() > 0.5 {
            world.despawn();
        }
    }
}

#[test]
fn past_the_stated_size_there_is_an_error_at_the_write_or_the_declaration() {
    #[derive(Entity)]
    struct Mural {
        picture: Blob<70_000>,
    }
    assert_eq!(
        Blob::<20_000>::new(&[0; 20_001]).unwrap_err().to_string(),
        "20001 bytes do not fit the limit of 20000"
    );
    let refused = Simulation::builder(&Game::new("murals").driven_kind::<Mural>()).start().err().unwrap();
    assert!(
        refused
            .to_string()
            .ends_with("the fields that everyone sees can take 70012 bytes; the limit is 65536")
    );
}

#[test]
fn an_entity_that_rests_for_longer_than_the_wire_can_count_is_seen_to_move() {
    // Updates are numbered in 14 bits, and an entity's revisions in 16. The second actor makes one in every frame.
    const REST: u32 = 66_000;
    let game = stage(&[(1.0, 0.0), (2.0, 0.0)], |actor, world| match actor.role {
        0 if is_tick(world, REST) => actor.at.y = 0.1,
        0 => world.sleep_until(cellmesh::Tick::ZERO + REST),
        _ => actor.count += 1,
    });
    let mut sim = start(&game.tick_rate(240).update_rate(240).budget_bytes_per_s(100_000), 1);
    let (viewer, [sleeper, counter]) = (sim.watch(DVec2::ZERO), [0, 1].map(|role| find(&sim, role).0));
    sim.run_seconds(f64::from(REST - 10) / 240.0);
    let resting = sim.session(viewer).get(sleeper).unwrap();
    assert!(resting.updated_at() < 1.0 && resting.position().unwrap().y == 0.0);
    sim.run_seconds(0.2);
    let session = sim.session(viewer);
    assert_eq!(session.get(sleeper).unwrap().position().unwrap().y, 0.1);
    assert_eq!(session.get(counter).unwrap().get("count"), Some((session.time() * 240.0).round() as i64));
}
