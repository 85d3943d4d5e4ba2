//! Which cells may join a world, and how it is shared out.

use cellmesh::sim::Simulation;
use cellmesh::{CellId, Context, DVec2, Entity, Game, Settings, Think};

use crate::harness::*;

macro_rules! sheep {
    ($module:ident, { $($fields:tt)* }, |$this:ident| $think:expr, $new:expr) => {
        mod $module {
            use super::*;

            #[derive(Entity)]
            #[entity(max_speed = 30.0)]
            pub struct Sheep { #[field(position)] pub at: DVec2, $($fields)* }

            impl Think for Sheep {
                fn think(&mut $this, world: &mut Context) {
                    $this.at = DVec2::from_angle(world.time() * 0.5 + (world.id().to_bits() % 1000) as f64) * 50.0;
                    $think;
                }
            }

            pub fn game() -> Game {
                Game::new("sheep").kind::<Sheep>().on_start(|world| {
                    (0..100).for_each(|_| _ = world.spawn($new));
                })
            }
        }
    };
}

sheep!(old, { pub age: u32 }, |self| self.age += 1, Sheep { at: DVec2::ZERO, age: 0 });
sheep!(
    grown,
    { #[field(was = "age")] pub ticks: u32, pub wool: u32 },
    |self| (self.ticks, self.wool) = (self.ticks + 1, self.wool + 1),
    Sheep { at: DVec2::ZERO, ticks: 0, wool: 0 }
);
sheep!(retyped, { pub age: f32 }, |self| self.age += 1.0, Sheep { at: DVec2::ZERO, age: 0.0 });

#[test]
fn a_build_that_adds_a_field_runs_beside_the_old_one_which_carries_the_field_along() {
    let mut sim = start(&old::game(), 1);
    sim.add_cell(&grown::game()).unwrap();
    sim.run_seconds(20.0);
    assert_sound(&mut sim);
    let (sheep, now) = (sim.entities::<grown::Sheep>(), sim.tick().number() as u32);
    assert!(sheep.len() == 100 && sheep.iter().all(|(_, each)| each.ticks == now && each.wool < now));
    assert!(sheep.iter().any(|(id, each)| each.wool > 0 && sim.owner(*id) == Some(CellId::from_number(1))));
}

#[test]
fn an_incompatible_build_is_refused_with_the_difference() {
    let with_level = |level: &[u8], herd: &str| {
        let make = |settings: &mut Settings| {
            settings.number("herd", 1, 1..=9).map(|_| old::game().data("level", (), level))
        };
        Settings::build(&[("herd", herd)], make).unwrap()
    };
    for (world, joiner, cause) in [
        (old::game(), retyped::game(), "the type of `age` in kind `sheep`"),
        (old::game(), old::game().tick_rate(20), "the tick rate is 30 in the world and 20 in this node"),
        (old::game(), stage(&[], |_, _| {}), "the game is \"sheep\" in the world and \"stage\""),
        (with_level(b"hills", "1"), with_level(b"dales", "1"), "the hash of `level`"),
        (
            with_level(b"hills", "1"),
            with_level(b"hills", "1").data("level", (), b"dales"),
            "the hash of `level`",
        ),
        (
            with_level(b"hills", "1").data("level", 0, b"spawns"),
            with_level(b"dales", "1").data("level", 0, b"spawns"),
            "the hash of `level`",
        ),
        (
            with_level(b"hills", "1"),
            with_level(b"hills", "2"),
            "the setting `herd` is \"1\" in the world and \"2\"",
        ),
    ] {
        let refusal = start(&world, 1).add_cell(&joiner).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
fn a_client_keeps_the_fields_that_it_was_told_of_and_a_newcomer_gets_the_added_ones() {
    let mut sim = start(&old::game(), 1);
    let early = sim.watch(DVec2::ZERO);
    sim.run_seconds(1.0);
    sim.add_cell(&grown::game()).unwrap();
    let late = sim.watch(DVec2::ZERO);
    sim.run_seconds(2.0);
    let fields = [early, late].map(|viewer| {
        let sheep = sim.session(viewer).entities().next().unwrap();
        assert!(sheep.get::<u32>("age") > Some(75));
        ["ticks", "wool"].map(|name| sheep.get::<u32>(name).is_some())
    });
    assert_eq!(fields, [[false; 2], [true; 2]]);
}

fn shares(sim: &mut Simulation) -> Vec<(u32, u64)> {
    sim.status().cells().iter().map(|cell| (cell.id().number(), cell.entities())).collect()
}

#[test]
fn the_only_cell_can_be_drained_as_soon_as_its_successor_has_been_admitted() {
    let mut sim = start(&old::game(), 1);
    let successor = sim.add_cell(&old::game()).unwrap();
    sim.drain(CellId::from_number(1)).unwrap();
    sim.run_seconds(5.0);
    assert_eq!(shares(&mut sim), [(successor.number(), 100)]);
    assert_sound(&mut sim);
}

#[test]
fn a_drained_cell_hands_over_even_its_sleepers_and_leaves() {
    let places: Vec<_> =
        (0..3000).map(|index| (f64::from(index % 60) * 20.0, f64::from(index / 60) * 20.0)).collect();
    let mut sim = start(&stage(&places, |_, world| world.sleep()), 2);
    sim.run_seconds(1.0);
    assert_eq!(shares(&mut sim), [(1, 1500), (2, 1500)]);
    sim.drain(CellId::from_number(1)).unwrap();
    sim.run_seconds(3.0);
    assert_eq!(shares(&mut sim), [(2, 3000)]);
    assert_sound(&mut sim);
    for (cell, cause) in [(2, "cell 2 is the only one running"), (1, "there is no cell 1; the cells are 2")] {
        assert!(sim.drain(CellId::from_number(cell)).unwrap_err().to_string().starts_with(cause));
    }
}

#[test]
#[should_panic(expected = "the world has stood still")]
fn running_a_world_whose_last_cell_is_dead_does_not_hang() {
    let mut sim = start(&old::game(), 1);
    sim.kill(CellId::from_number(1));
    sim.run_seconds(1.0);
}
