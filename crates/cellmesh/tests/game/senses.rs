//! Rule 1: what an entity reads of others.

use cellmesh::{Context, DVec2, DVec3, Entity, Game, Group, Handle, Message, Think};

use crate::harness::*;

#[test]
fn a_neighbour_is_read_as_it_stood_after_the_last_tick_whichever_cell_owns_it() {
    let (left, right) = border(9);
    let game = stage(&[(left, 50.0), (right, 50.0)], |actor, world| {
        actor.count = world.tick().number();
        let other = world.nearby(5.0)[0].read::<Actor>().unwrap();
        actor.note(world, other.count);
    });
    let sim = run_both_ways(&game, 0.1);
    assert_ne!(sim.owner(find(&sim, 0).0), sim.owner(find(&sim, 1).0));
    for role in [0, 1] {
        assert_eq!(actor(&sim, role).notes(), [(1, 0), (2, 1), (3, 2)]);
    }
}

#[test]
fn neighbours_come_nearest_first_and_end_at_the_sense_range() {
    let places = [(100.0, 100.0), (110.0, 100.0), (100.0, 97.0), (110.01, 100.0), (95.0, 100.0)];
    let game = stage(&places, |actor, world| {
        for other in world.nearby(1e9).into_iter().filter(|_| is_tick(world, 1)) {
            actor.note(world, other.read::<Actor>().unwrap().role.into());
        }
        actor.count = actor.partner.and_then(|partner| world.find(partner)).is_some().into();
    });
    let sim = run_both_ways(&game, 0.1);
    assert_eq!(actor(&sim, 0).notes(), [(1, 2), (1, 4), (1, 1)]);
    assert_eq!([1, 3].map(|role| actor(&sim, role).count), [1, 0]);
}

#[test]
fn a_ray_meets_the_first_sphere_within_its_length() {
    let places = [(100.0, 100.0), (108.0, 100.0), (104.0, 100.6), (96.0, 100.0), (102.0, 101.1)];
    let game = stage(&places, |actor, world| {
        for (direction, length) in
            [(DVec2::X, 10.0), (DVec2::X, 3.0), (DVec2::NEG_X, 10.0), (DVec2::ZERO, 10.0)]
        {
            let hit = world.raycast(actor.at, direction, length);
            actor.note(world, hit.map_or(-1, |hit| (hit.distance * 100.0).round() as i64));
        }
    });
    assert_eq!(actor(&run_both_ways(&game, 0.01), 0).notes(), [(1, 320), (1, -1), (1, 300), (1, -1)]);
}

#[derive(Entity)]
struct Clock {
    ticks: i64,
}

impl Think for Clock {
    fn think(&mut self, _: &mut Context) {
        self.ticks += 1;
    }
}

#[test]
fn a_worldwide_entity_is_read_everywhere_as_it_stood_k_ticks_ago() {
    let game = stage(&[], |actor, world| {
        let (_, clock) = world.worldwide::<Clock>().next().unwrap();
        actor.note(world, clock.ticks);
    });
    let game = game.kind::<Clock>().on_start(|world| {
        world.spawn(Clock { ticks: 0 });
        world.spawn(Actor::new(0, 1.0, 1.0));
        world.spawn(Actor::new(1, 199.0, 199.0));
    });
    let sim = run_both_ways(&game, 1.0);
    let expected: Vec<_> = (1..=30).map(|tick| (tick, (tick - K).max(0))).collect();
    assert_eq!([actor(&sim, 0).notes(), actor(&sim, 1).notes()], [expected.clone(), expected]);
}

#[derive(Group)]
struct Health {
    points: u8,
}

#[derive(Message)]
struct Burn;

impl Handle<Burn> for Health {
    fn handle(&mut self, _: Burn, _: &mut Context) {
        self.points -= 1;
    }
}

#[derive(Entity)]
#[entity(sense = 5.0)]
struct Torch {
    #[field(position)]
    at: DVec3,
    #[field(group)]
    health: Health,
}

impl Think for Torch {
    fn think(&mut self, world: &mut Context) {
        for other in world.nearby(5.0) {
            if other.read::<Health>().is_some_and(|health| health.points > 7)
                && world.tick().number() % 3 == 0
            {
                world.send(other.id(), Burn);
            }
        }
    }
}

#[derive(Entity)]
struct Crate {
    #[field(position)]
    at: DVec3,
    weight: u8,
    #[field(group)]
    health: Health,
}

impl Think for Crate {
    fn think(&mut self, world: &mut Context) {
        world.sleep();
    }
}

#[test]
fn queries_and_handlers_reach_every_kind_with_a_group_in_three_dimensions_far_from_the_origin() {
    const FAR: DVec3 = DVec3::new(4e12, -7e11, 9e10);
    let game = Game::new("fire").kind::<Torch>().kind::<Crate>().on::<Health, Burn>().on_start(|world| {
        for z in [0.0, -4.0] {
            world.spawn(Torch { at: FAR + DVec3::Z * z, health: Health { points: 10 } });
        }
        for (z, weight) in [(4.9, 1), (5.1, 2)] {
            world.spawn(Crate { at: FAR + DVec3::Z * z, weight, health: Health { points: 10 } });
        }
    });
    let sim = run_both_ways(&game, 1.0);
    let mut crates: Vec<_> =
        sim.entities::<Crate>().iter().map(|(_, each)| (each.weight, each.health.points)).collect();
    crates.sort_unstable();
    assert_eq!(crates, [(1, 7), (2, 10)]);
    assert!(sim.entities::<Torch>().iter().all(|(_, torch)| torch.health.points == 7));
}
