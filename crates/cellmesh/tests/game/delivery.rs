//! The classes and priorities of messages to players.

use std::time::Duration;

use cellmesh::client::Event;
use cellmesh::sim::{Player, Simulation};
use cellmesh::{Blob, Context, DVec2, Delivery, EntityId, Game, Message, Priority};

use crate::harness::*;
use crate::players::events;

macro_rules! numbered {
    ($($name:ident)*) => {$(
        #[derive(Message)]
        struct $name {
            value: i64,
        }
    )*};
}
numbered!(Chat Alarm Gauge Bang Boom);

#[derive(Message)]
struct Scroll {
    text: Blob<30_000>,
}

/// Each player's name is its x, and its role. The other actors stand at `places`.
fn theatre(places: &[(f64, f64)], script: impl Fn(&mut Actor, &mut Context) + Send + Sync + 'static) -> Game {
    stage(places, script)
        .delivers::<Chat>(Delivery::DirectDiscrete, Priority::Low)
        .delivers::<Alarm>(Delivery::DirectDiscrete, Priority::High)
        .delivers::<Gauge>(Delivery::DirectContinuous, Priority::Normal)
        .delivers::<Bang>(Delivery::IndirectDiscrete { range: 30.0 }, Priority::Low)
        .delivers::<Boom>(Delivery::IndirectDiscrete { range: 30.0 }, Priority::High)
        .tells::<Scroll>()
        .on_player::<Actor, Chat>()
        .on_player::<Actor, Note>()
        .on_join(|player| {
            let x: u32 = player.name().parse().unwrap();
            player.spawn(Actor::new(x, x.into(), 50.0))
        })
}

impl cellmesh::Handle<Chat> for Actor {
    fn handle(&mut self, chat: Chat, world: &mut Context) {
        self.note(world, -chat.value);
    }
}

/// The type, the value and the sender of each message that has come.
fn heard(sim: &mut Simulation, player: Player) -> Vec<(&'static str, i64, EntityId)> {
    let read = |event| {
        let Event::Message(message) = event else { return None };
        let (name, value) = None
            .or(message.read().map(|Note { value }| ("note", value)))
            .or(message.read().map(|Chat { value }| ("chat", value)))
            .or(message.read().map(|Alarm { value }| ("alarm", value)))
            .or(message.read().map(|Gauge { value }| ("gauge", value)))
            .or(message.read().map(|Bang { value }| ("bang", value)))
            .or(message.read().map(|Boom { value }| ("boom", value)))
            .or(message
                .read()
                .map(|Scroll { text }| ("scroll", text.iter().map(|&byte| i64::from(byte)).sum())))?;
        Some((name, value, message.sender()))
    };
    events(sim.session(player)).into_iter().filter_map(read).collect()
}

fn values(heard: &[(&str, i64, EntityId)], name: &str) -> Vec<i64> {
    heard.iter().filter(|each| each.0 == name).map(|each| each.1).collect()
}

#[test]
fn direct_messages_reach_a_player_a_group_and_the_zone_in_order_through_loss_and_handovers() {
    let game = theatre(&[], |actor, world| {
        if actor.role < 150 {
            world.join_channel("west");
        }
        if actor.role == 100 && world.tick().number() >= 120 {
            world.leave_channel("west");
        }
        if actor.role == 10 && (60..180).contains(&world.tick().number()) {
            let value = 3 * world.tick().number();
            world.tell_zone(Note { value });
            world.tell(Note { value: value + 1 });
            world.tell_channel("west", Note { value: value + 2 });
            actor.at.x += 30.0 * world.dt();
        }
    });
    let poor =
        Simulation::builder(&game).client_links(Duration::from_millis(50), Duration::from_millis(40), 0.1);
    let mut sim = poor.cells(9).gateways(2).start().unwrap();
    let [speaker, leaver, outsider] = ["10", "100", "190"].map(|name| sim.join(name));
    let spectator = sim.watch(DVec2::ZERO);
    sim.run_seconds(8.0);
    assert!(sim.status().handovers() > 0);
    let expected = |keeps: fn(i64) -> bool| (180..540).filter(|&value| keeps(value)).collect::<Vec<_>>();
    assert_eq!(values(&heard(&mut sim, speaker), "note"), expected(|_| true));
    assert_eq!(values(&heard(&mut sim, outsider), "note"), expected(|value| value % 3 == 0));
    assert_eq!(values(&heard(&mut sim, spectator), "note"), expected(|value| value % 3 == 0));
    let (mut got, id) = (heard(&mut sim, leaver), sim.session(speaker).id().unwrap());
    assert!(got.iter().all(|each| each.2 == id));
    // In the tick in which it leaves, the order of the two entities' ids decides.
    got.retain(|each| each.1 != 362);
    assert_eq!(values(&got, "note"), expected(|value| value % 3 == 0 || value % 3 == 2 && value < 360));
}

#[test]
fn a_continuous_message_skips_old_values_and_ends_on_the_newest_from_each_sender() {
    let places: Vec<_> = (0..20).map(|index| (f64::from(index) * 10.0, 0.0)).collect();
    let game = theatre(&places, |_, world| {
        if !world.has_player() && world.tick().number() <= 150 {
            world.tell_zone(Gauge { value: world.tick().number() });
        }
    });
    let mut sim = start(&game.budget_bytes_per_s(4000).view_range(5.0), 4);
    let player = sim.join("100");
    sim.run_seconds(6.5);
    let heard = heard(&mut sim, player);
    assert!((100..600).contains(&heard.len()), "{}", heard.len());
    for (sender, _) in sim.entities::<Actor>().into_iter().filter(|each| each.1.role < 20) {
        let theirs: Vec<_> = heard.iter().filter(|each| each.2 == sender).map(|each| each.1).collect();
        assert!(theirs.is_sorted() && theirs.last() == Some(&150), "{theirs:?}");
    }
}

#[test]
fn endless_messages_of_one_priority_starve_neither_lower_ones_nor_the_view() {
    let places: Vec<_> = (0..60).map(|index| (f64::from(index), 0.0)).collect();
    let game = theatre(&places, |actor, world| {
        actor.count += 1;
        world.tell_zone(Gauge { value: 0 });
        if actor.role == 0 && world.tick().number() % 30 == 0 {
            world.tell_zone(Chat { value: world.tick().number() / 30 });
        }
    });
    let mut sim = start(&game.budget_bytes_per_s(8000), 1);
    let viewer = sim.watch(DVec2::ZERO);
    sim.run_seconds(9.9);
    assert_eq!(values(&heard(&mut sim, viewer), "chat"), Vec::from_iter(1..10));
    let session = sim.session(viewer);
    assert_eq!(session.entities().filter(|each| each.updated_at() > 9.0).count(), 60);
}

#[test]
fn an_indirect_message_reaches_those_in_range_even_from_an_entity_that_dies() {
    let game = theatre(&[(50.0, 50.0)], |actor, world| {
        if actor.role == 0 && is_tick(world, 61) {
            world.emit(Bang { value: -7 });
            world.despawn();
        }
    });
    let mut sim = Simulation::builder(&game.view_range(60.0)).cells(4).gateways(2).start().unwrap();
    let (players, sender) = (["21", "79", "81"].map(|name| sim.join(name)), find(&sim, 0).0);
    sim.run_seconds(3.0);
    let bang = vec![("bang", -7, sender)];
    assert_eq!(players.map(|player| heard(&mut sim, player)), [bang.clone(), bang, vec![]]);
}

#[test]
fn too_many_indirect_messages_lose_the_lowest_priority_and_the_farthest_first() {
    let places: Vec<_> = (0..200).map(|index| (50.0 + f64::from(index) / 10.0, 50.0)).collect();
    let game = theatre(&places, |actor, world| match actor.role {
        _ if world.has_player() || !is_tick(world, 90) => {}
        190.. => world.emit(Boom { value: actor.role.into() }),
        _ => world.emit(Bang { value: actor.role.into() }),
    });
    let mut sim = start(&game, 1);
    let player = sim.join("49");
    sim.run_seconds(4.0);
    let heard = heard(&mut sim, player);
    let [mut booms, mut bangs] = ["boom", "bang"].map(|name| values(&heard, name));
    booms.sort();
    bangs.sort();
    assert_eq!(booms, (190..200).collect::<Vec<_>>());
    assert!((10..100).contains(&bangs.len()) && bangs.iter().copied().eq(0..bangs.len() as i64), "{bangs:?}");
}

#[test]
fn a_long_message_arrives_in_parts_and_holds_up_only_those_of_its_own_priority() {
    let game = theatre(&[], |_, world| {
        if is_tick(world, 30) {
            world.tell(Chat { value: 1 });
            world.tell(Scroll { text: Blob::new(&[3; 30_000]).unwrap() });
            world.tell(Note { value: 2 });
        } else if is_tick(world, 45) {
            world.tell(Alarm { value: 3 });
        }
    });
    let mut sim = start(&game, 1);
    let player = sim.join("10");
    sim.run_seconds(4.0);
    let heard: Vec<_> = heard(&mut sim, player).into_iter().map(|each| (each.0, each.1)).collect();
    assert_eq!(heard, [("chat", 1), ("alarm", 3), ("scroll", 90_000), ("note", 2)]);
    assert!(sim.down_bytes_per_s_max() <= 20_000);
}

#[test]
fn an_overloaded_zone_puts_off_messages_of_low_priority_and_loses_none() {
    let spread = |speed: f64| {
        let mut sim = start(&theatre(&[], |_, _| {}), 1);
        let player = sim.join("10");
        sim.set_machine_speeds(speed, f64::INFINITY);
        sim.run_seconds(3.0);
        for value in 1..=8 {
            sim.session(player).send(&Chat { value }).and(sim.session(player).send(&Note { value })).unwrap();
        }
        sim.run_seconds(3.0);
        assert_eq!(sim.session(player).speed(), 1.0);
        let (chats, notes): (Vec<_>, Vec<_>) =
            actor(&sim, 10).notes().into_iter().partition(|note| note.1 < 0);
        assert!(chats.iter().map(|note| -note.1).eq(1..=8) && notes.iter().map(|note| note.1).eq(1..=8));
        (notes[7].0 - notes[0].0, chats[7].0 - notes[0].0)
    };
    assert_eq!(spread(f64::INFINITY), (0, 1));
    // The one entity's turn takes four fifths of a tick.
    assert!(matches!(spread(30.0 / 0.8e6), (0, 50..)));
}

#[test]
#[should_panic(expected = "`bang` is indirect, so it is sent with `emit`")]
fn telling_an_indirect_message_is_a_mistake() {
    start(&theatre(&[(0.0, 0.0)], |_, world| world.tell_zone(Bang { value: 0 })), 1).run_seconds(0.1);
}
