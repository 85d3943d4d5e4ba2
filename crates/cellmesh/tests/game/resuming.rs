//! A visit outlasts a dead gateway and a broken link.

use std::time::Duration;

use cellmesh::client::{Event, Session};
use cellmesh::sim::{Player, Simulation};
use cellmesh::{Context, DVec2, Delivery, EntityId, Game, Handle, Message, Priority};

use crate::harness::*;
use crate::players::{Double, Stick, events, playground, seat};

/// The role of the actor that is nobody's, and talks to the zone and the channel.
const HERALD: u32 = 7;
/// What a note's value says it came by, in its last digit.
const DIRECT: i64 = 0;
const CHANNEL: i64 = 1;
const ZONE: i64 = 2;

/// Of low priority in both directions, so that it overtakes nothing and is overtaken.
#[derive(Message)]
struct Aside {
    value: i64,
}

impl Handle<Aside> for Actor {
    fn handle(&mut self, aside: Aside, world: &mut Context) {
        self.note(world, -aside.value);
    }
}

fn is_member_in(tick: i64) -> bool {
    tick / 25 % 2 == 0
}

/// In every tick each player is told the tick in four ways. They are in the channel for 25 ticks, and then out for 25.
fn chatter() -> Game {
    let game = stage(&[], |actor, world| {
        let tick = world.tick().number();
        if actor.role == HERALD {
            // Not in a tick in which membership changes, as the order of the two then depends on their ids.
            if tick % 25 != 0 {
                world.tell_channel("club", Note { value: 10 * tick + CHANNEL });
            }
            return world.tell_zone(Note { value: 10 * tick + ZONE });
        }
        if is_member_in(tick) {
            world.join_channel("club")
        } else {
            world.leave_channel("club")
        }
        world.tell(Note { value: 10 * tick + DIRECT });
        world.tell(Aside { value: tick });
        let stick = world.input::<Stick>();
        actor.count += i64::from(world.is_input_fresh() && stick.number == actor.count);
        actor.at.x += if tick / 150 % 2 == 0 { 30.0 } else { -30.0 } * world.dt();
    });
    game.input::<Stick>()
        .delivers::<Aside>(Delivery::DirectDiscrete, Priority::Low)
        .on_player::<Actor, Note>()
        .on_player::<Actor, Aside>()
        .on_start(|world| _ = world.spawn(Actor::new(HERALD, 190.0, 190.0)))
        .on_join(|player| player.spawn(Actor::new(0, 10.0, 50.0)))
}

/// A player of [`chatter`] who sends an input and two messages in every tick, and keeps all that they are told.
struct Talker {
    player: Player,
    inputs: i64,
    messages: i64,
    notes: Vec<i64>,
    asides: Vec<i64>,
}

impl Talker {
    fn new(sim: &mut Simulation) -> Self {
        Self { player: seat(sim), inputs: 0, messages: 0, notes: Vec::new(), asides: Vec::new() }
    }

    fn talk(&mut self, sim: &mut Simulation, ticks: u32) {
        for _ in 0..ticks {
            let session = sim.session(self.player);
            self.inputs += i64::from(session.send_input(&Stick { number: self.inputs, speed: 0.0 }).unwrap());
            self.messages += 1;
            session
                .send(&Aside { value: self.messages })
                .and(session.send(&Note { value: self.messages }))
                .unwrap();
            sim.step();
        }
    }

    fn listen(&mut self, sim: &mut Simulation) {
        for event in events(sim.session(self.player)) {
            if let Event::Message(message) = event {
                self.notes.extend(message.read::<Note>().map(|note| note.value));
                self.asides.extend(message.read::<Aside>().map(|aside| aside.value));
            }
        }
    }

    #[track_caller]
    fn assert_missed_nothing(&mut self, sim: &mut Simulation) {
        sim.run_seconds(4.0);
        self.listen(sim);
        assert_eq!(sim.disconnection(self.player), None);
        let now = sim.tick().number();
        let assert_unbroken = |ticks: Vec<i64>, is_due: &dyn Fn(i64) -> bool| {
            let (first, last) = (ticks[0], ticks[ticks.len() - 1]);
            assert!(first < 60 && last > now - 35, "from {first} to {last}");
            assert_eq!(ticks, Vec::from_iter((first..=last).filter(|&tick| is_due(tick))));
        };
        let by = |way| self.notes.iter().filter(|&value| value % 10 == way).map(|value| value / 10).collect();
        assert_unbroken(by(DIRECT), &|_| true);
        assert_unbroken(by(ZONE), &|_| true);
        assert_unbroken(by(CHANNEL), &|tick| is_member_in(tick) && tick % 25 != 0);
        assert_unbroken(self.asides.clone(), &|_| true);
        assert!(self.notes.is_sorted_by_key(|value| value / 10));

        let (id, actor) = find(sim, 0);
        assert_eq!((sim.session(self.player).id(), actor.count), (Some(id), self.inputs));
        for sign in [1, -1] {
            let got = actor.notes().into_iter().map(|note| sign * note.1).filter(|&value| value > 0);
            assert_eq!(Vec::from_iter(got), Vec::from_iter(1..=self.messages));
        }
        assert_eq!(sim.violations(), [""; 0]);
    }
}

fn notes_told(session: &mut Session) -> Vec<i64> {
    let read = |event| if let Event::Message(message) = event { message.read::<Note>() } else { None };
    events(session).into_iter().filter_map(read).map(|note| note.value).collect()
}

fn lossy(game: &Game, gateways: usize, seed: u64) -> Simulation {
    let (delay, jitter) = (Duration::from_millis(30), Duration::from_millis(30));
    Simulation::builder(game)
        .cells(4)
        .gateways(gateways)
        .seed(seed)
        .client_links(delay, jitter, 0.1)
        .start()
        .unwrap()
}

#[test]
fn a_player_whose_gateways_die_is_back_within_three_seconds_with_nothing_lost_or_repeated() {
    for seed in seeds() {
        let mut sim = lossy(&chatter(), 4, seed);
        let mut ada = Talker::new(&mut sim);
        for round in 1..=3 {
            ada.talk(&mut sim, 30 + 7 * round + seed as u32 % 15);
            sim.kill_gateway_of(ada.player);
            ada.talk(&mut sim, 90);
            assert_eq!(
                (sim.session(ada.player).resumes(), sim.session(ada.player).is_resuming()),
                (round, false)
            );
        }
        assert!(sim.status().handovers() > 0);
        ada.assert_missed_nothing(&mut sim);
    }
}

#[test]
fn a_player_whose_gateway_and_cell_die_at_about_the_same_time_misses_nothing() {
    let game = stage(&[], |actor, world| {
        actor.count += 1;
        world.tell(Note { value: actor.count });
        world.tell_zone(Note { value: -actor.count });
    });
    let game = game.on_player::<Actor, Note>().on_join(|player| player.spawn(Actor::new(0, 10.0, 50.0)));
    for lead in (-20..50).step_by(7) {
        let mut sim = lossy(&game, 2, 0);
        let ada = seat(&mut sim);
        sim.run_seconds(2.0);
        for tick in -20..180 {
            sim.session(ada).send(&Note { value: tick }).unwrap();
            (tick == 0).then(|| sim.kill_gateway_of(ada));
            (tick == lead).then(|| sim.kill(sim.owner(find(&sim, 0).0).unwrap()));
            sim.step();
        }
        sim.run_seconds(1.0);
        let told = notes_told(sim.session(ada));
        assert!(
            told.len() > 500 && told.chunks_exact(2).zip(1..).all(|(pair, count)| pair == [count, -count])
        );
        assert_eq!(
            Vec::from_iter(actor(&sim, 0).notes().iter().map(|note| note.1)),
            Vec::from_iter(-20..180)
        );
        assert_eq!(sim.violations(), [""; 0]);
    }
}

#[test]
fn a_gateway_that_starts_after_the_only_one_has_died_learns_what_was_said_meanwhile() {
    let mut sim = lossy(&chatter(), 1, 0);
    let mut ada = Talker::new(&mut sim);
    sim.kill_gateway_of(ada.player);
    ada.talk(&mut sim, 100);
    sim.add_gateway();
    ada.talk(&mut sim, 90);
    ada.assert_missed_nothing(&mut sim);
}

#[test]
fn a_link_that_drops_again_and_again_even_while_resuming_loses_and_repeats_nothing() {
    for seed in seeds() {
        let mut sim = lossy(&chatter(), 1 + seed as usize % 2, seed);
        let mut ada = Talker::new(&mut sim);
        // A resume begins about 37 ticks after a drop, and the next drop meets each of its stages.
        for ticks in 34..52 {
            sim.drop_link(ada.player, Duration::ZERO);
            ada.talk(&mut sim, ticks);
            sim.run_seconds(if ticks % 3 == 0 { 2.0 } else { 0.0 });
        }
        ada.assert_missed_nothing(&mut sim);
        assert!(sim.session(ada.player).resumes() >= 8);
    }
}

#[test]
fn a_player_who_is_away_for_most_of_the_grace_is_told_all_that_was_said() {
    let mut sim = lossy(&chatter().budget_bytes_per_s(60_000), 2, 0);
    let mut ada = Talker::new(&mut sim);
    sim.kill_gateway_of(ada.player);
    sim.drop_link(ada.player, Duration::from_secs(14));
    ada.talk(&mut sim, 250);
    let error = (0..20).find_map(|_| sim.session(ada.player).send(&Note { value: 0 }).err()).unwrap();
    assert_eq!(error.to_string(), "too many messages have yet to reach the entity");
    sim.run_seconds(7.0);
    ada.assert_missed_nothing(&mut sim);
}

#[test]
fn entities_that_die_while_a_client_is_away_are_gone_from_its_view_when_it_is_back() {
    let places: Vec<_> = (0..40).map(|index| (5.0 * f64::from(index), 50.0)).collect();
    let game = stage(&places, |actor, world| {
        if actor.role % 2 == 1 && is_tick(world, 70 + actor.role) {
            world.despawn();
        }
    });
    let mut sim = start(&game.on_join(|player| player.spawn(Actor::new(100, 1.0, 1.0))), 3);
    let clients = [sim.join("ada"), sim.watch(DVec2::ZERO)];
    sim.run_seconds(2.0);
    for client in clients {
        assert_eq!(sim.session(client).entities().count(), 41);
        sim.drop_link(client, Duration::from_secs(4));
    }
    sim.run_seconds(6.0);
    let living = Vec::from_iter(sim.entities::<Actor>().into_iter().map(|each| each.0));
    assert_eq!(living.len(), 21);
    for client in clients {
        let mut by_events = std::collections::BTreeSet::<EntityId>::new();
        for event in events(sim.session(client)) {
            match event {
                Event::Entered(id) => assert!(by_events.insert(id)),
                Event::Left(id) => assert!(by_events.remove(&id)),
                _ => {}
            }
        }
        let mut held = Vec::from_iter(sim.session(client).entities().map(|each| each.id()));
        held.sort();
        assert_eq!((&held, &Vec::from_iter(by_events)), (&living, &living));
    }
}

#[test]
fn an_entity_stands_still_for_the_grace_and_then_its_player_has_left() {
    let mut sim = Simulation::builder(&playground(10.0).grace_seconds(3)).gateways(2).start().unwrap();
    let ada = seat(&mut sim);
    sim.session(ada).send_input(&Stick { number: 0, speed: 1.0 }).unwrap();
    sim.run_seconds(0.5);
    sim.kill_gateway_of(ada);
    sim.drop_link(ada, Duration::from_secs(4));
    sim.run_seconds(0.2);
    let place = actor(&sim, 0).at;
    sim.run_seconds(2.7);
    assert!(place.x > 10.3 && actor(&sim, 0).at == place);
    sim.run_seconds(0.3);
    assert_eq!((sim.status().entities(), sim.disconnection(ada)), (0, None));
    sim.run_seconds(1.5);
    assert_eq!(sim.disconnection(ada).unwrap(), "the player was away for too long");
}

#[test]
fn a_client_that_cannot_reconnect_gives_up_and_its_entity_goes_once_the_gateway_has_noticed() {
    let mut sim = start(&playground(10.0).grace_seconds(3), 1);
    let ada = seat(&mut sim);
    sim.drop_link(ada, Duration::from_secs(99));
    sim.run_seconds(12.5);
    assert_eq!(sim.disconnection(ada).unwrap(), "the connection was lost, and could not be resumed");
    assert_eq!(sim.status().entities(), 1);
    sim.run_seconds(1.0);
    assert_eq!(sim.status().entities(), 0);
}

#[test]
fn without_a_grace_a_dead_gateway_ends_the_visit_at_once() {
    let mut sim = Simulation::builder(&playground(10.0).grace_seconds(0)).gateways(2).start().unwrap();
    let ada = seat(&mut sim);
    sim.kill_gateway_of(ada);
    sim.run_seconds(0.2);
    assert!(sim.status().entities() == 0 && sim.disconnection(ada).is_some());
}

#[test]
fn a_player_whose_entity_dies_while_they_are_away_hears_its_last_words_and_stays_in_their_channels() {
    let game = stage(&[(1.0, 1.0)], |actor, world| match (actor.role, world.tick().number()) {
        (0, tick @ (80 | 140 | 1400)) => world.tell_channel("club", Note { value: tick }),
        (1, 20) => world.join_channel("club"),
        (1, 60) => {
            world.tell(Note { value: 60 });
            world.despawn();
        }
        _ => {}
    });
    let game = game.tells::<Note>().on_join(|player| player.spawn(Actor::new(1, 9.0, 9.0)));
    let mut sim = Simulation::builder(&game).cells(2).gateways(3).start().unwrap();
    let ada = seat(&mut sim);
    sim.kill_gateway_of(ada);
    sim.drop_link(ada, Duration::from_secs(3));
    // By the second time, no gateway remembers the entity.
    sim.run_seconds(45.0);
    sim.kill_gateway_of(ada);
    sim.run_seconds(3.0);
    assert_eq!(notes_told(sim.session(ada)), [60, 80, 140, 1400]);
    assert_eq!((sim.session(ada).id(), sim.session(ada).resumes()), (None, 2));
}

#[test]
fn a_player_who_is_kicked_is_told_why_and_cannot_resume_even_if_their_link_fails_first() {
    let mut sim = start(&playground(10.0), 3);
    let ada = seat(&mut sim);
    sim.session(ada).request(&Double { value: -1 }).unwrap();
    sim.step();
    sim.drop_link(ada, Duration::ZERO);
    sim.run_seconds(2.0);
    assert_eq!(sim.disconnection(ada).unwrap(), "kicked: no negatives");
    assert_eq!((sim.session(ada).resumes(), sim.status().entities()), (0, 0));
}

#[test]
fn a_zone_that_seldom_sends_anything_raises_no_false_alarm() {
    let game = playground(10.0).tick_rate(2).update_rate(1);
    let mut sim = start(&game, 1);
    let clients = [sim.join("ada"), sim.watch(DVec2::ZERO)];
    sim.run_seconds(6.0);
    sim.set_machine_speeds(1e-7, f64::INFINITY);
    (0..200).for_each(|_| sim.step());
    for client in clients {
        assert!(sim.session(client).speed() < 0.5);
        assert_eq!((sim.session(client).resumes(), sim.disconnection(client)), (0, None));
    }
}

#[test]
fn a_player_who_has_missed_more_than_is_kept_is_told_so() {
    let game = stage(&[], |_, world| (0..20).for_each(|value| world.tell(Note { value })));
    let game = game
        .tells::<Note>()
        .budget_bytes_per_s(60_000)
        .on_join(|player| player.spawn(Actor::new(0, 9.0, 9.0)));
    let mut sim = start(&game, 1);
    let [brief, long] = ["brief", "long"].map(|name| sim.join(name));
    sim.run_seconds(9.0);
    sim.drop_link(brief, Duration::from_secs(2));
    sim.drop_link(long, Duration::from_secs(5));
    sim.run_seconds(7.0);
    assert_eq!((sim.session(brief).resumes(), sim.disconnection(brief)), (1, None));
    assert_eq!(sim.disconnection(long).unwrap(), "the player has missed more messages than are kept");
    assert_eq!(sim.status().entities(), 1);
}
