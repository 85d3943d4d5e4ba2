use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, channel};

use cellmesh_host::audit::Charge;
use cellmesh_wire::EntityId;

use super::game::{Board, CHESTS, CLOSING_S, Chest, Missile, Shout, Tally, Walker, game};
use super::*;
use crate::__private::from_record;
use crate::{Context, DVec2, Entity, Think};

const HOSTS: usize = 8;

fn terms(seed: u64) -> Terms {
    Terms {
        hosts: HOSTS,
        bots: HOSTS,
        seed,
        link: USUAL_LINK,
        settings: Vec::new(),
        cheat: None,
        has_faults: false,
    }
}

/// A world at 1 s, and the shouts that its players hear.
fn start(terms: Terms) -> (Cooperative, Receiver<bool>) {
    let (sender, heard) = channel();
    let mut world = Cooperative::new(&game(sender), terms).unwrap();
    world.run_until(1.0);
    (world, heard)
}

impl Cooperative {
    fn run_until(&mut self, seconds: f64) {
        while self.community.tick() < Tick((seconds * 30.0) as i64) {
            self.step();
        }
    }

    /// In order of host.
    fn all<T: Entity>(&self) -> Vec<(CellId, EntityId, T)> {
        let all = self.community.hosts().flat_map(|host| {
            let kind = host.cell().schema().kind_index(T::TAG);
            let own =
                host.cell().entities().filter(move |it| Some(it.kind) == kind && it.unborn_until.is_none());
            own.map(|it| (host.id(), it.id, from_record(it.at, &it.record)))
        });
        all.collect()
    }

    #[track_caller]
    fn assert_one_of_each(&mut self) {
        // One that is between two hosts is on neither.
        let patience = self.community.tick() + 150;
        while self.all::<Chest>().len() < CHESTS && self.community.tick() < patience {
            self.step();
        }
        let chests = self.all::<Chest>();
        let distinct: BTreeSet<_> = chests.iter().map(|each| each.1).collect();
        assert_eq!((chests.len(), distinct.len(), self.all::<Tally>().len()), (CHESTS, CHESTS, 1));
        assert!(
            self.community.expelled.is_empty(),
            "{:?}",
            self.community.expelled.values().map(|it| it.0.to_string())
        );
    }
}

#[test]
fn every_message_is_handled_once_though_a_fifth_of_all_packets_is_lost() {
    let (mut world, _) = start(Terms {
        link: Link { loss: 0.2, jitter: Duration::from_millis(40), ..USUAL_LINK },
        ..terms(1)
    });
    world.run_until(CLOSING_S + 6.0);
    let count = |of: fn(&Walker) -> u32| world.all().iter().map(|each| of(&each.2)).sum::<u32>();
    assert!(count(|it| it.sent) > 20 && world.all::<Walker>().iter().all(|each| each.2.sum > 0));
    assert_eq!(count(|it| it.sent), count(|it| it.received));
    world.assert_one_of_each();
}

#[test]
fn a_world_wide_entity_is_read_and_reached_and_a_far_query_finds_what_is_out_of_sight() {
    let (mut world, _) = start(terms(2));
    world.run_until(CLOSING_S + 2.0);
    let (walkers, pings) = (world.all::<Walker>(), world.all::<Tally>()[0].2.pings);
    assert_eq!(pings, walkers.iter().map(|each| each.2.sent).sum::<u32>());
    assert_eq!(Vec::from_iter(walkers.iter().map(|each| each.2.found as usize)), [HOSTS - 1; HOSTS]);
    for seat in world.community.clients() {
        let seen: Vec<_> = seat.session.entities().filter_map(|it| it.get::<u32>("pings")).collect();
        assert_eq!(seen, [pings]);
    }
}

#[test]
fn a_missile_stays_on_its_shooters_host_and_is_one_hop_from_all_who_see_it() {
    let (mut world, _) = start(terms(3));
    let (mut born, mut checked) = (BTreeMap::new(), 0);
    for tick in 60..150 {
        world.run_until(f64::from(tick) / 30.0);
        let walkers = world.all::<Walker>();
        for (host, id, missile) in world.all::<Missile>() {
            let (first_host, since) = *born.entry(id).or_insert((host, tick));
            assert_eq!(host, first_host);
            // The longest delay is 70 ms, and a look-up would take three.
            let watchers = walkers
                .iter()
                .filter(|it| it.0 != host && tick - since == 4 && it.2.at.distance(missile.at) < 45.0);
            for (watcher, ..) in watchers {
                assert!(world.community.host(*watcher).unwrap().sees(id));
                checked += 1;
            }
        }
    }
    assert!(checked > 10, "{checked}");
}

#[test]
fn what_a_player_stands_by_comes_to_their_host() {
    let (mut world, _) = start(terms(4));
    world.run_until(5.0);
    let (walkers, mut checked) = (world.all::<Walker>(), 0);
    assert!(walkers.iter().map(|each| each.0.0).eq(1..=HOSTS as u32));
    for (host, _, chest) in world.all::<Chest>() {
        let mut distances: Vec<_> = walkers.iter().map(|it| (it.2.at.distance(chest.at), it.0)).collect();
        distances.sort_by(|a, b| a.0.total_cmp(&b.0));
        if distances[0].0 < 20.0 && distances[1].0 > 2.0 * distances[0].0 + 15.0 {
            assert_eq!(host, distances[0].1);
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[test]
fn a_carrier_comes_to_its_riders_host_and_takes_no_rider_from_another() {
    let (mut world, _) = start(terms(5));
    let chest = world.all::<Chest>().into_iter().find(|each| each.0.0 > 2).unwrap().1;
    for (player, seconds) in [(0, 3.0), (1, 5.0)] {
        let seat = world.community.clients().nth(player).unwrap();
        seat.session.send(&Board { chest: Some(crate::EntityId(chest)) }).unwrap();
        world.run_until(seconds);
    }
    let riders: Vec<_> =
        world.all::<Walker>().into_iter().filter(|each| each.2.rides).map(|each| each.0).collect();
    assert_eq!(
        (riders, world.all::<Chest>().iter().find(|each| each.1 == chest).unwrap().0),
        (vec![CellId(1)], CellId(1))
    );
    world.run_until(9.0);
    world.assert_one_of_each();
}

#[test]
fn each_player_hears_a_post_to_their_group_or_to_all_once() {
    let (mut world, heard) = start(terms(6));
    for to_all in [false, true] {
        world.community.clients().nth(3).unwrap().session.send(&Shout { to_all }).unwrap();
    }
    world.run_until(2.5);
    let heard: Vec<_> = heard.try_iter().collect();
    assert_eq!((heard.len(), heard.iter().filter(|&&to_all| to_all).count()), (2 * HOSTS, HOSTS));
}

#[test]
fn a_witness_takes_over_from_a_host_that_crashes_and_one_that_leaves_hands_over() {
    let (mut world, _) = start(terms(7));
    world.run_until(3.0);
    let (keeper, chests) = (world.all::<Tally>()[0].0, world.all::<Chest>());
    world.community.crash(keeper);
    world.run_until(10.0);
    let leaver = chests.iter().map(|each| each.0).find(|&host| host != keeper).unwrap();
    world.community.host(leaver).unwrap().leave();
    world.run_until(11.0);
    assert_eq!(world.all::<Walker>().len(), HOSTS - 2);
    assert!(world.community.hosts().all(|host| host.figures().hosts == HOSTS - 2));
    world.assert_one_of_each();
}

#[test]
fn the_entities_of_a_host_that_is_restarted_at_once_are_inherited() {
    for seed in 20..26 {
        let (mut world, _) = start(terms(seed));
        world.run_until(4.0 + seed as f64 / 10.0);
        let owner = world.all::<Chest>().iter().map(|each| each.0).max().unwrap();
        world.community.crash(owner);
        world.community.restart(owner, Duration::ZERO);
        world.run_until(14.0);
        world.assert_one_of_each();
    }
}

#[test]
fn what_is_handed_to_a_host_as_it_crashes_is_taken_back() {
    let (mut world, _) = start(terms(9));
    world.run_until(3.0);
    let owners: Vec<_> = world.all::<Chest>().iter().map(|each| each.0).collect();
    let busiest =
        *owners.iter().max_by_key(|host| owners.iter().filter(|other| other == host).count()).unwrap();
    world.community.crash(busiest);
    world.run_until(9.0);
    world.community.restart(busiest, Duration::ZERO);
    // It dies again with the first that come back to it, which no witness has heard of.
    while world.all::<Chest>().iter().all(|each| each.0 != busiest) && world.community.tick() < Tick(600) {
        world.step();
    }
    assert!(world.community.tick() < Tick(600));
    world.community.crash(busiest);
    world.run_until(26.0);
    world.assert_one_of_each();
}

#[test]
fn a_host_that_was_cut_off_and_taken_over_from_comes_back_and_no_entity_is_there_twice() {
    let (mut world, _) = start(terms(8));
    world.run_until(3.0);
    let keeper = world.all::<Tally>()[0].0;
    world.community.cut_off(keeper, Duration::from_secs(6));
    world.run_until(8.5);
    assert_eq!(world.all::<Tally>().len(), 2);
    world.run_until(22.0);
    assert!(world.community.hosts().all(|host| host.figures().hosts == HOSTS));
    world.assert_one_of_each();
}

#[test]
fn no_honest_host_is_convicted_under_faults() {
    for seed in seeds(4) {
        let (mut world, _) = start(Terms { has_faults: true, ..terms(seed) });
        world.run_until(12.0);
        assert!(world.community.hosts().map(|host| host.figures().witnessed).sum::<u64>() > 0);
        assert!(
            world.community.expelled.is_empty(),
            "seed {seed}: {:?}",
            world.community.expelled.values().map(|it| it.0.to_string())
        );
    }
}

#[test]
fn a_host_that_signs_and_sends_garbage_brings_nobody_down_and_frames_nobody() {
    for seed in seeds(6) {
        let (mut world, _) = start(Terms { cheat: Some(Cheat::Garble), ..terms(seed) });
        world.run_until(8.0);
        let cheater = world.community.cheater().unwrap();
        assert!(world.community.expelled.keys().all(|&host| host == cheater), "seed {seed}");
        assert_eq!(
            world.community.hosts().filter(|host| host.id() != cheater).count(),
            HOSTS - 1,
            "seed {seed}"
        );
    }
}

fn seeds(count: u64) -> std::ops::Range<u64> {
    let range = std::env::var("CELLMESH_SEEDS").ok();
    let ends = range.as_deref().and_then(|range| range.split_once(".."));
    ends.map_or(0..count, |(first, last)| first.parse().unwrap()..last.parse().unwrap())
}

#[test]
fn code_that_is_not_deterministic_does_not_replay() {
    static CALLS: AtomicU32 = AtomicU32::new(0);

    #[derive(Entity)]
    struct Fickle {
        #[field(position)]
        at: DVec2,
        calls: u32,
    }

    impl Think for Fickle {
        fn think(&mut self, _: &mut Context) {
            self.calls = CALLS.fetch_add(1, Ordering::Relaxed);
        }
    }

    let game = Game::new("fickle")
        .kind::<Fickle>()
        .on_join(|player| player.spawn(Fickle { at: DVec2::ZERO, calls: 0 }));
    let mut world = Cooperative::new(&game, Terms { hosts: 3, bots: 1, ..terms(0) }).unwrap();
    world.run_until(6.0);
    assert!(
        world.community.expelled.iter().map(|(host, it)| (host.0, it.0.charge)).eq([(1, Charge::GodMode)])
    );
}
