//! Rules 2, 4 and 5: births, ids, random numbers and sleep.

use std::time::Duration;

use cellmesh::sim::Simulation;
use cellmesh::{CellId, Context, DVec2, Entity, Handle, Message, Think, Tick};

use crate::harness::*;

#[derive(Entity)]
#[entity(sense = 2.0)]
struct Spark {
    #[field(position)]
    at: DVec2,
    first_turn: Option<Tick>,
}

impl Think for Spark {
    fn think(&mut self, world: &mut Context) {
        self.first_turn.get_or_insert(world.tick());
    }
}

#[test]
fn a_spawn_comes_at_once_if_its_parent_covers_its_range_and_otherwise_in_k_ticks() {
    let game = stage(&[(10.0, 10.0)], |_, world| {
        for x in [18.0, 18.1, 190.0].into_iter().filter(|_| is_tick(world, 1)) {
            world.spawn(Spark { at: DVec2::new(x, 10.0), first_turn: None });
        }
    });
    let mut sparks = run_both_ways(&game.kind::<Spark>(), 1.0).entities::<Spark>();
    sparks.sort_by(|a, b| a.1.at.x.total_cmp(&b.1.at.x));
    assert_eq!(
        sparks.iter().map(|each| each.1.first_turn.unwrap().number()).collect::<Vec<_>>(),
        [2, 2 + K, 2 + K]
    );
}

#[test]
fn a_message_waits_for_a_spawn_that_is_yet_to_be_born() {
    let game = stage(&[(10.0, 10.0)], |actor, world| {
        if actor.role == 0 && is_tick(world, 1) {
            world.send(world.spawn(Actor::new(1, 190.0, 190.0)), Note { value: 7 });
        }
    });
    assert_eq!(actor(&run_both_ways(&game, 1.0), 1).notes(), [(2 + K, 7)]);
}

#[test]
fn random_numbers_differ_by_seed_entity_tick_and_draw() {
    let game = stage(&[(1.0, 1.0), (199.0, 199.0)], |actor, world| {
        (0..2).for_each(|_| actor.note(world, world.random().bits() as i64));
    });
    let mut other_seed = Simulation::builder(&game).seed(1).start().unwrap();
    other_seed.run_seconds(1.0);
    let actors = [run_both_ways(&game, 1.0), other_seed].map(|sim| sim.entities::<Actor>());
    let drawn = actors.iter().flatten().flat_map(|each| each.1.notes()).map(|note| note.1);
    assert_eq!(drawn.collect::<std::collections::BTreeSet<_>>().len(), 2 * 2 * 30 * 2);
}

#[test]
fn a_sleeper_has_no_turn_until_its_tick_or_a_message() {
    let game = stage(&[(1.0, 1.0), (199.0, 199.0)], |actor, world| match actor.partner {
        None => {
            actor.note(world, -1);
            world.sleep_until(if is_tick(world, 1) { Tick::ZERO + 10 } else { Tick::NEVER });
        }
        Some(sleeper) if is_tick(world, 20) => world.send(sleeper, Note { value: 3 }),
        Some(_) => {}
    });
    assert_eq!(actor(&run_both_ways(&game, 2.0), 0).notes(), [(1, -1), (10, -1), (20 + K, 3), (20 + K, -1)]);
}

#[test]
fn a_timer_that_a_stalled_cell_has_missed_fires_once() {
    let game = stage(&[(1.0, 1.0)], |actor, world| {
        actor.note(world, 0);
        world.sleep_until(if is_tick(world, 1) { Tick::ZERO + 20 } else { Tick::NEVER });
    });
    let mut sim = start(&game, 1);
    sim.run_seconds(0.2);
    sim.pause(CellId::from_number(1), Duration::from_secs(2));
    sim.run_seconds(4.0);
    assert_eq!(actor(&sim, 0).notes(), [(1, 0), (66, 0)]);
    assert_eq!((sim.status().stale_ticks(), sim.violations().len()), (1, 0));
}

#[derive(Message)]
struct Grab;

impl Handle<Grab> for Actor {
    fn handle(&mut self, _: Grab, world: &mut Context) {
        world.send(world.sender().unwrap(), Note { value: 1 });
        world.despawn();
    }
}

#[test]
fn of_those_who_grab_one_item_in_one_tick_only_one_gets_it() {
    let (left, right) = border(9);
    let game = stage(&[(left, 50.0), (right, 50.0), (left, 51.0), (right, 51.0)], |actor, world| match actor
        .partner
    {
        Some(item) if is_tick(world, 1) => world.send(item, Grab),
        None => assert!(is_tick(world, 1), "it thought after its despawn"),
        _ => {}
    });
    let mut sim = run_both_ways(&game.on::<Actor, Grab>(), 1.0);
    assert_eq!(sim.entities::<Actor>().iter().flat_map(|each| each.1.notes()).count(), 1);
    assert_eq!(sim.status().undelivered_messages(), 2);
}

#[test]
fn a_span_of_whole_ticks_is_not_rounded_up() {
    let game = stage(&[(1.0, 1.0)], |actor, world| {
        [8.3, 8.31, 0.0]
            .into_iter()
            .for_each(|seconds| actor.note(world, world.after(seconds) - world.tick()));
    });
    assert_eq!(actor(&run_both_ways(&game, 0.01), 0).notes(), [(1, 249), (1, 250), (1, 1)]);
}
