//! Players with ids: second logins, kicks, and joins that a cell fails to answer.

use std::time::Duration;

use cellmesh::client::Event;
use cellmesh::sim::Simulation;
use cellmesh::{Context, DVec2, Handle, Message};

use crate::harness::*;
use crate::players::{Stick, events, playground};

pub const REPLACED: &str = "replaced: the player has logged in again";

#[test]
fn the_join_hook_sees_the_id_in_a_token_and_none_for_a_guest() {
    let game = stage(&[], |_, _| {})
        .on_join(|player| player.refuse(&format!("{:?} {}", player.player(), player.name())));
    let mut sim = start(&game, 2);
    let players = [sim.join_as("p1", "ada"), sim.join("bob")];
    sim.run_seconds(1.0);
    assert_eq!(
        players.map(|each| sim.disconnection(each).unwrap()),
        ["refused: Some(\"p1\") ada", "refused: None bob"]
    );
}

#[test]
fn a_second_login_takes_over_the_entity_and_the_first_is_told_why() {
    let mut sim = Simulation::builder(&playground(10.0)).cells(3).gateways(2).start().unwrap();
    let first = sim.join_as("p1", "ada");
    sim.run_seconds(1.0);
    sim.session(first).send_input(&Stick { number: 0, speed: 0.0 }).unwrap();
    let [second, other] = [sim.join_as("p1", "ada"), sim.join_as("p2", "ada")];
    sim.run_seconds(1.0);
    sim.session(second).send_input(&Stick { number: 1, speed: 0.0 }).unwrap();
    sim.run_seconds(1.0);
    assert_eq!(
        [first, second, other].map(|each| sim.disconnection(each)),
        [Some(REPLACED.into()), None, None]
    );
    let id = sim.session(first).id().unwrap();
    assert_eq!((sim.session(second).id(), sim.get::<Actor>(id).unwrap().count), (Some(id), 2));
    assert_eq!(sim.status().entities(), 2);
    assert_sound(&mut sim);
}

#[test]
fn a_second_login_is_in_the_groups_of_the_first() {
    let game = stage(&[], |_, world| match world.tick().number() {
        25 => world.join_channel("club"),
        70 => world.tell_channel("club", Note { value: 1 }),
        _ => {}
    });
    let mut sim = start(&game.tells::<Note>().on_join(|player| player.spawn(Actor::new(0, 1.0, 1.0))), 1);
    sim.join_as("p1", "ada");
    sim.run_seconds(1.0);
    let second = sim.join_as("p1", "ada");
    sim.run_seconds(2.0);
    assert!(events(sim.session(second)).iter().any(|event| matches!(event, Event::Message(_))));
}

#[test]
fn a_second_login_ends_a_visit_that_is_away_or_has_no_entity() {
    let mut sim = start(&playground(10.0), 2);
    let [away, looking] = [sim.join_as("p1", "ada"), sim.join_as("p2", "ghost")];
    sim.run_seconds(1.0);
    sim.drop_link(away, Duration::from_secs(2));
    let later = [sim.join_as("p1", "ada"), sim.join_as("p2", "ghost")];
    sim.run_seconds(3.0);
    assert_eq!([away, looking].map(|each| sim.disconnection(each).unwrap()), [REPLACED; 2]);
    assert_eq!(later.map(|each| sim.disconnection(each)), [None, None]);
    assert_eq!((sim.session(later[0]).id(), sim.status().entities()), (sim.session(away).id(), 1));
}

#[derive(Message)]
struct Board;

impl Handle<Board> for Actor {
    fn handle(&mut self, _: Board, _: &mut Context) {}
}

#[test]
fn however_logins_and_a_restless_player_cross_there_is_one_visit_and_one_entity_for_them() {
    // Each entity darts across the borders, and now and then passes its player to a new one far away.
    let game = stage(&[], |actor, world| {
        actor.count += 1;
        actor.at.x += if actor.count / 9 % 2 == 0 { 1.0 } else { -1.0 };
        if actor.count > 20 && world.has_player() {
            let (x, y) = (99.0 + f64::from(world.random().chance(0.5)) * 2.0, SIDE - actor.at.y);
            world.hand_player_to(world.spawn(Actor::new(0, x, y)), Board);
            world.despawn();
        }
    });
    let game = game.on::<Actor, Board>().on_join(|player| player.spawn(Actor::new(0, 99.0, 20.0)));
    for seed in seeds() {
        let mut sim = Simulation::builder(&game).cells(4).gateways(3).seed(seed).start().unwrap();
        let mut visits = Vec::new();
        for round in 0..40 {
            visits.push(sim.join_as("p1", "ada"));
            for _ in 0..(round * 7 + seed) % 23 + 1 {
                sim.step();
                assert!(sim.entities::<Actor>().len() <= 1);
            }
        }
        sim.run_seconds(5.0);
        let last = visits.pop().unwrap();
        assert_eq!(sim.disconnection(last), None);
        assert!(sim.session(last).id().is_some());
        visits.into_iter().for_each(|visit| assert_eq!(sim.disconnection(visit).unwrap(), REPLACED));
        assert_sound(&mut sim);
    }
}

#[test]
fn an_operator_kicks_by_id_or_by_name_and_the_player_may_come_again() {
    let mut sim = Simulation::builder(&playground(10.0)).cells(2).gateways(2).start().unwrap();
    let players = [sim.join_as("p1", "ada"), sim.join("bob"), sim.join_as("p3", "cy"), sim.join("di")];
    let watcher = sim.watch(DVec2::ZERO);
    sim.run_seconds(1.0);
    sim.kill_gateway_of(players[2]);
    sim.drop_link(players[2], Duration::from_secs(4));
    sim.run_seconds(2.5);
    ["p1", "bob", "p3"].into_iter().for_each(|who| sim.kick(who, "manners").unwrap());
    sim.run_seconds(0.5);
    assert_eq!(sim.status().entities(), 1);
    let again = sim.join_as("p1", "ada");
    sim.run_seconds(2.0);
    let kicked = || Some("kicked: manners".to_owned());
    assert_eq!(players.map(|each| sim.disconnection(each)), [kicked(), kicked(), kicked(), None]);
    assert_eq!(
        (sim.disconnection(again), sim.disconnection(watcher), sim.status().entities()),
        (None, None, 2)
    );
}
