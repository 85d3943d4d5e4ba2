//! Zones, their instances, and entities that go between them.

use cellmesh::sim::Simulation;
use cellmesh::{Context, DVec2, Entity, EntityId, Game, Handle, Message, Reclaim, Think, Transfer, Zone};

use crate::harness::*;

const STOPS: [(&str, Option<u64>); 4] =
    [("main", None), ("port", None), ("cave", Some(1)), ("cave", Some(2))];

/// It goes round the stops with its party, until it has made its journeys.
#[derive(Entity, Clone, Debug, Default)]
#[entity(sense = 10.0, max_speed = 30.0)]
struct Pilgrim {
    #[field(position)]
    at: DVec2,
    serial: u32,
    leader: Option<EntityId>,
    party_size: u8,
    journeys: u32,
    wanted: u32,
    turned_back: u32,
    /// Counts down to the next journey.
    rest: u32,
    arrived_in: i64,
    alarms: u32,
}

#[derive(Message)]
struct Arrive {
    journey: u32,
}
#[derive(Message)]
struct Alarm;

impl Think for Pilgrim {
    fn think(&mut self, world: &mut Context) {
        let leader = *self.leader.get_or_insert(world.id());
        self.rest = self.rest.saturating_sub(1);
        if self.rest == 0 && self.journeys < self.wanted {
            let (zone, instance) = STOPS[(self.journeys as usize + 1) % STOPS.len()];
            let to = Transfer::to(zone, DVec2::splat(world.random().range(0.0..SIDE)))
                .party(leader, self.party_size.into());
            world.remind(world.after(0.1), Alarm);
            world.transfer(
                instance.map_or(to, |number| to.instance(number)),
                Arrive { journey: self.journeys },
            );
        }
    }
}

impl Handle<Arrive> for Pilgrim {
    fn handle(&mut self, Arrive { journey }: Arrive, world: &mut Context) {
        assert_eq!(journey, self.journeys);
        (self.journeys, self.arrived_in, self.rest) =
            (journey + 1, world.tick().number(), 5 + self.serial % 7);
        assert_eq!((world.zone(), world.instance()), STOPS[self.journeys as usize % STOPS.len()]);
    }
}

impl Reclaim<Arrive> for Pilgrim {
    fn reclaim(&mut self, _: Arrive, _: &mut Context) {
        (self.turned_back, self.rest) = (self.turned_back + 1, 5);
    }
}

impl Handle<Alarm> for Pilgrim {
    fn handle(&mut self, _: Alarm, _: &mut Context) {
        self.alarms += 1;
    }
}

fn rules() -> Game {
    let game = Game::new("pilgrimage").bounds(DVec2::ZERO, DVec2::splat(SIDE)).kind::<Pilgrim>();
    game.on::<Pilgrim, Arrive>().on_undelivered::<Pilgrim, Arrive>().on::<Pilgrim, Alarm>()
}

/// Parties of these sizes, each member of which says that it is one of so many.
fn pilgrimage(parties: &[(u32, u8)], wanted: u32) -> Game {
    let parties = parties.to_vec();
    let first = rules().on_start(move |world| {
        let mut serials = 0..;
        for &(members, party_size) in &parties {
            let mut leader = None;
            for serial in serials.by_ref().take(members as usize) {
                let at = DVec2::new(world.random().range(0.0..1.0), world.random().range(0.0..1.0)) * SIDE;
                let id =
                    world.spawn(Pilgrim { at, serial, leader, party_size, wanted, ..Pilgrim::default() });
                leader.get_or_insert(id);
            }
        }
    });
    first
        .zone(Zone::new("port", rules().tick_rate(20)))
        .zone(Zone::instanced("cave", rules()).linger_seconds(600))
}

/// With their zones, by serial number.
fn pilgrims(sim: &Simulation) -> Vec<(String, EntityId, Pilgrim)> {
    let of_zone = |zone: String| {
        sim.entities_in::<Pilgrim>(&zone).into_iter().map(move |it| (zone.clone(), it.0, it.1))
    };
    let mut all: Vec<_> = sim.zones().into_iter().flat_map(of_zone).collect();
    all.sort_by_key(|each| each.2.serial);
    all
}

#[track_caller]
fn run_until_all_rest(sim: &mut Simulation, count: u32) -> Vec<(String, EntityId, Pilgrim)> {
    for _ in 0..120 {
        sim.run_seconds(1.0);
        let all = pilgrims(sim);
        if all.len() >= count as usize && all.iter().all(|each| each.2.journeys == each.2.wanted) {
            sim.run_seconds(1.0);
            break;
        }
    }
    let all = pilgrims(sim);
    assert_eq!(sim.violations(), [""; 0], "{all:?}");
    assert!(all.iter().map(|each| each.2.serial).eq(0..count), "{all:#?}");
    for (zone, _, pilgrim) in &all {
        let leader = all
            .iter()
            .find(|each| Some(each.1) == pilgrim.leader)
            .expect("the field names the leader's new id");
        assert_eq!((zone, pilgrim.journeys), (&leader.0, pilgrim.wanted));
        // A cell that has stood still runs its first turn late.
        assert!(pilgrim.arrived_in == leader.2.arrived_in || sim.faults() > 0);
        assert_eq!(pilgrim.alarms, pilgrim.journeys + pilgrim.turned_back, "each timer fires once");
    }
    all
}

const PARTIES: [(u32, u8); 6] = [(1, 1), (1, 1), (1, 1), (2, 2), (3, 3), (4, 4)];

#[test]
fn parties_go_round_the_zones_with_their_fields_and_timers() {
    for cells in [1, 3] {
        let mut sim = start(&pilgrimage(&PARTIES, 6), cells);
        let all = run_until_all_rest(&mut sim, 12);
        assert!(all.iter().all(|each| each.0 == "cave/1" && each.2.turned_back == 0));
        assert_eq!(sim.zones(), ["main", "cave/1", "cave/2", "port"]);
        assert_eq!(sim.status().transfers(), 72);
        assert!(sim.status().zones().iter().all(|zone| zone.cells().len() == cells.min(2)));
        assert_sound(&mut sim);
    }
}

#[test]
fn under_faults_nobody_is_lost_or_doubled_and_parties_stay_whole() {
    for seed in seeds() {
        let game = pilgrimage(&PARTIES, 14);
        let mut sim =
            Simulation::builder(&game).cells(2 + seed as usize % 2).seed(seed).faults(true).start().unwrap();
        (0..600).for_each(|_| sim.step());
        sim.heal();
        println!("seed {seed}: {} faults", sim.faults());
        run_until_all_rest(&mut sim, 12);
    }
}

#[test]
fn a_party_that_is_never_whole_is_turned_back_where_it_stood() {
    let mut sim = start(&pilgrimage(&[(2, 3)], 1), 2);
    let before = pilgrims(&sim);
    sim.run_seconds(9.0);
    assert!(pilgrims(&sim).is_empty());
    while pilgrims(&sim).iter().filter(|each| each.2.turned_back == 1).count() < 2 {
        assert!(sim.tick().number() < 400);
        sim.step();
    }
    for (before, after) in before.iter().zip(pilgrims(&sim)) {
        assert_eq!((before.1, before.2.at, &*after.0, after.2.journeys), (after.1, after.2.at, "main", 0));
    }
    assert_sound(&mut sim);
}

#[test]
fn a_zone_goes_on_when_any_of_its_cells_is_killed_or_drained_in_the_middle_of_transfers() {
    let mut sim = start(&pilgrimage(&PARTIES, 30), 3);
    sim.run_seconds(5.0);
    for round in 0..6 {
        let cell = sim.status().zones()[round % 3].cells()[0];
        if round % 2 == 0 {
            sim.kill(cell)
        } else {
            sim.drain(cell).unwrap()
        }
        sim.run_seconds(3.1);
        assert!(
            sim.status().zones().iter().all(|zone| zone.cells().len() == 2 && !zone.cells().contains(&cell))
        );
    }
    run_until_all_rest(&mut sim, 12);
}

#[test]
fn a_zones_last_cell_is_drained_to_one_that_is_started_for_it() {
    let mut sim = start(&pilgrimage(&[(1, 1)], 1), 1);
    let before = run_until_all_rest(&mut sim, 1);
    let cell = sim.status().zones()[0].cells()[0];
    sim.drain(cell).unwrap();
    sim.run_seconds(4.0);
    assert!(matches!(sim.status().zones()[0].cells()[..], [other] if other != cell));
    assert_eq!(pilgrims(&sim)[0].1, before[0].1);
}

#[test]
fn an_overloaded_zone_is_slowed_alone() {
    let costly = Game::new("costly").kind_with::<Pilgrim>(|kind| kind.simulated_cost_us(1000.0));
    let costly = costly.on_start(|world| (0..100).for_each(|_| _ = world.spawn(Pilgrim::default())));
    let mut sim = start(&pilgrimage(&PARTIES, 9).zone(Zone::new("swamp", costly)), 1);
    sim.set_machine_speeds(1.0, f64::INFINITY);
    let began = sim.tick().number();
    (0..360).for_each(|_| sim.step());
    let status = sim.status();
    let speeds: Vec<_> = status.zones().iter().map(|zone| (zone.name().to_owned(), zone.speed())).collect();
    assert!(
        speeds.iter().all(|(zone, speed)| if zone == "swamp" { *speed < 0.4 } else { *speed == 1.0 }),
        "{speeds:?}"
    );
    assert!(sim.tick().number() - began >= 359 && status.stale_ticks() == 0);
    assert_eq!((speeds.len(), status.transfers()), (4, 12 * 9));
}

#[test]
fn a_zone_has_the_cells_that_it_asks_for_and_first_entities_of_its_own() {
    let plant =
        |count| rules().on_start(move |world| (0..count).for_each(|_| _ = world.spawn(Pilgrim::default())));
    let game = plant(1).zone(Zone::new("a", plant(2)).cells(3..=3)).zone(Zone::new("b", plant(2)));
    let mut sim = start(&game, 1);
    sim.run_seconds(2.0);
    let sizes =
        sim.status().zones().iter().map(|zone| (zone.cells().len(), zone.entities())).collect::<Vec<_>>();
    assert_eq!(sizes, [(3, 2), (1, 2)]);
    assert_ne!(sim.entities_in::<Pilgrim>("a")[0].0, sim.entities_in::<Pilgrim>("b")[0].0);
}

#[test]
fn mistakes_in_declaring_zones_are_named() {
    let kept = Game::new("kept").kind_with::<Pilgrim>(|kind| kind.kept());
    for (zone, words) in [
        (Zone::new("Port", rules()), "\"Port\" is no name for a zone"),
        (Zone::new("main", rules()), "`main` is the first"),
        (Zone::new("port", rules()), "`port` is declared twice"),
        (Zone::new("a", rules()).cells(3..3), "has 3 to 2 cells"),
        (Zone::new("a", rules()).cells(..=70_000), "and may have 1 to 256"),
        (Zone::new("a", rules()).linger_seconds(5), "has no instances"),
        (Zone::new("a", rules().tick_rate(0)), "`a` cannot run"),
        (Zone::new("a", pilgrimage(&[], 0)), "only the first may"),
        (Zone::instanced("a", kept), "keeps characters"),
    ] {
        let error = Simulation::builder(&pilgrimage(&[], 0).zone(zone)).start().err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
#[should_panic = "the game has no zone port; its zones are main"]
fn a_transfer_to_an_undeclared_zone_is_the_games_mistake() {
    let lost = Pilgrim { wanted: 1, party_size: 1, ..Pilgrim::default() };
    start(&rules().on_start(move |world| _ = world.spawn(lost.clone())), 1).run_seconds(1.0);
}

#[test]
#[should_panic(expected = "the game has no zone harbor; its zones are main, harbour")]
fn a_misspelt_zone_does_not_read_as_empty() {
    let game = rules().zone(Zone::new("harbour", rules()));
    Simulation::builder(&game).start().unwrap().entities_in::<Pilgrim>("harbor");
}
