//! Joining, playing, asking and leaving.

use std::time::Duration;

use cellmesh::client::{Event, Session};
use cellmesh::sim::{Player, Simulation};
use cellmesh::{Answer, Context, DVec2, Game, Handle, Message, Request};

use crate::harness::*;

#[derive(Message, Default)]
pub struct Stick {
    pub number: i64,
    pub speed: f64,
}

#[derive(Message)]
pub struct Double {
    pub value: i64,
}

impl Request for Double {
    type Reply = Note;
}

impl Answer<Double> for Actor {
    fn answer(&mut self, request: Double, world: &mut Context) -> Note {
        match request.value {
            -1 => world.kick("no negatives"),
            0 => world.despawn(),
            _ => world.tell(Note { value: request.value }),
        }
        Note { value: 2 * request.value }
    }
}

#[derive(Message)]
struct Farewell;

impl Handle<Farewell> for Actor {
    fn handle(&mut self, _: Farewell, _: &mut Context) {
        self.role = 99;
    }
}

/// Players start at (`x`, 50) and run along x. Each counts the inputs that came in their order.
pub fn playground(x: f64) -> Game {
    let game = stage(&[], |actor, world| {
        let stick = world.input::<Stick>();
        actor.count += i64::from(world.is_input_fresh() && stick.number == actor.count);
        actor.at.x += stick.speed * world.dt();
    });
    game.input::<Stick>().on_player::<Actor, Note>().on_request::<Actor, Double>().on_join(move |player| {
        match player.name() {
            "troll" => player.refuse("no trolls"),
            "ghost" => player.spectate(DVec2::ZERO),
            _ => player.spawn(Actor::new(0, x, 50.0)),
        }
    })
}

pub fn seat(sim: &mut Simulation) -> Player {
    let player = sim.join("ada");
    sim.run_seconds(1.0);
    player
}

pub fn events(session: &mut Session) -> Vec<Event> {
    std::iter::from_fn(|| session.poll_event()).collect()
}

#[test]
fn the_join_hook_seats_refuses_or_lets_look_on() {
    let mut sim = start(&playground(10.0), 3);
    let [ada, troll, ghost, long] = ["ada", "troll", "ghost", &"x".repeat(65)].map(|name| sim.join(name));
    sim.run_seconds(1.0);
    let id = find(&sim, 0).0;
    assert_eq!(events(sim.session(ada)), [Event::Seated(Some(id)), Event::Entered(id)]);
    assert_eq!(events(sim.session(ghost)), [Event::Seated(None), Event::Entered(id)]);
    assert_eq!(sim.disconnection(troll).unwrap(), "refused: no trolls");
    assert_eq!(sim.disconnection(long).unwrap(), "the name is longer than 64 bytes");
    assert_eq!(sim.status().entities(), 1);
}

#[test]
fn every_input_has_one_tick_in_order_through_loss_and_handovers() {
    let lossy = Simulation::builder(&playground(0.0)).client_links(
        Duration::from_millis(40),
        Duration::from_millis(80),
        0.3,
    );
    let mut sim = lossy.cells(9).start().unwrap();
    let (player, mut sent) = (seat(&mut sim), 0);
    for tick in 0..600 {
        let stick = Stick { number: sent, speed: if tick / 200 % 2 == 0 { 30.0 } else { -30.0 } };
        sent += i64::from(sim.session(player).send_input(&stick).unwrap());
        sim.step();
    }
    sim.run_seconds(1.0);
    assert!(sent > 500 && sim.status().handovers() >= 4);
    assert_eq!(actor(&sim, 0).count, sent);
    assert_sound(&mut sim);
}

#[test]
fn replies_bear_their_request_and_come_in_order_with_messages() {
    let mut sim = start(&playground(10.0), 3);
    let player = seat(&mut sim);
    let [first, second] = [3, 5].map(|value| sim.session(player).request(&Double { value }).ok());
    sim.run_seconds(0.5);
    let received = events(sim.session(player)).into_iter().filter_map(|event| match event {
        Event::Message(message) => Some((message.reply_to(), message.read::<Note>()?.value)),
        _ => None,
    });
    assert_eq!(received.collect::<Vec<_>>(), [(None, 3), (first, 6), (None, 5), (second, 10)]);
}

#[test]
fn a_kicked_player_is_told_why_and_one_whose_entity_dies_looks_on() {
    let mut sim = start(&playground(10.0), 3);
    let (kicked, dead) = (seat(&mut sim), seat(&mut sim));
    sim.session(kicked).request(&Double { value: -1 }).unwrap();
    sim.session(dead).request(&Double { value: 0 }).unwrap();
    sim.run_seconds(1.0);
    assert_eq!(
        (sim.disconnection(kicked), sim.disconnection(dead)),
        (Some("kicked: no negatives".into()), None)
    );
    assert!(events(sim.session(dead)).contains(&Event::Seated(None)));
    assert_eq!((sim.status().entities(), sim.session(dead).entities().count()), (0, 0));
}

#[test]
fn an_entity_with_a_leave_handler_outlives_its_player() {
    let mut sim = start(&playground(10.0).on_leave::<Actor, Farewell>(), 3);
    let player = seat(&mut sim);
    sim.leave(player);
    sim.run_seconds(1.0);
    assert_eq!((sim.entities::<Actor>()[0].1.role, sim.status().players()), (99, 0));
}

#[test]
fn a_client_cannot_send_what_the_game_does_not_take_or_flood_it() {
    let mut sim = start(&playground(10.0), 1);
    let player = seat(&mut sim);
    let session = sim.session(player);
    let error = session.send(&Stick::default()).unwrap_err().to_string();
    assert_eq!(error, "the game does not take `stick` from players in that way");
    assert!(
        session
            .send_input(&Stick { number: 0, speed: f64::NAN })
            .unwrap_err()
            .to_string()
            .contains("not finite")
    );
    (0..300).for_each(|value| session.send(&Note { value }).unwrap());
    sim.run_seconds(1.0);
    assert!(sim.disconnection(player).unwrap().starts_with("too many messages"));
    assert_eq!(sim.status().entities(), 0);
}

#[test]
fn a_kick_holds_however_much_the_player_and_the_game_go_on_saying() {
    let mut sim = start(&playground(10.0).on_leave::<Actor, Farewell>(), 3);
    let player = seat(&mut sim);
    sim.session(player).request(&Double { value: -1 }).unwrap();
    for _ in 0..15 {
        sim.step();
        let _ =
            (sim.session(player).request(&Double { value: 1 }), sim.session(player).send(&Note { value: 1 }));
    }
    assert_eq!(sim.disconnection(player).unwrap(), "kicked: no negatives");
    assert_eq!(actor(&sim, 99).notes(), []);
}
