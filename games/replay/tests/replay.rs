//! Movers come, go, walk and jump as their rows say.

use cellmesh::sim::Simulation;
use cellmesh::{DVec3, Quat};
use cellmesh_replay::trace::Trace;
use cellmesh_replay::{Mover, game_of};

/// The first mover with this name after each tick from 0, on four cells.
fn follow(table: &str, name: &str, ticks: usize) -> Vec<Option<Mover>> {
    let game = game_of(Trace::parse("test.csv", table.as_bytes()).unwrap(), 100.0);
    let mut sim = Simulation::builder(&game).cells(4).start().unwrap();
    let mut next = || {
        let found =
            sim.entities::<Mover>().into_iter().map(|each| each.1).find(|mover| &*mover.mover == name);
        sim.step();
        found
    };
    let movers = (0..=ticks).map(|_| next()).collect();
    assert_eq!((sim.violations(), sim.status().stale_ticks(), sim.status().clamped_moves()), (vec![], 0, 0));
    movers
}

fn xs(table: &str, name: &str, ticks: usize) -> Vec<Option<f64>> {
    follow(table, name, ticks)
        .iter()
        .map(|mover| mover.as_ref().map(|mover| (mover.at.x * 1e6).round() / 1e6))
        .collect()
}

#[test]
fn a_mover_exists_from_its_first_row_to_its_last_and_walks_straight_between() {
    let table = "time,id,x,y\n10,first,0,0\n10.1,late,-3,0\n10.2,late,3,0\n10.25,late,3,0\n";
    let walk = [None, None, None, Some(-3.0), Some(-1.0), Some(1.0), Some(3.0), Some(3.0), None];
    assert_eq!(xs(table, "late", 8), walk);
    assert_eq!(xs(table, "first", 1), [Some(0.0), None]);
}

#[test]
fn a_step_faster_than_max_speed_is_a_teleport_that_lands_on_its_row() {
    let path = xs("time,id,x,y\n0,a,0,0\n1,a,100,0\n2,a,9000000,0\n3,a,-500,0\n4,a,-470,0\n", "a", 91);
    let expected = [50.0, 100.0, 100.0, 9e6, 9e6, -500.0, -499.0].map(Some);
    assert_eq!([15, 30, 59, 60, 89, 90, 91].map(|tick| path[tick]), expected);
}

#[test]
fn a_jump_too_soon_after_birth_to_be_announced_is_made_up_for() {
    let path = xs("time,id,x,y\n0,a,0,0\n0.1,a,1000,0\n1.1,a,1030,0\n", "a", 10);
    assert_eq!([7, 8, 10].map(|tick| path[tick]), [0.0, 1005.0, 1007.0].map(Some));
}

#[test]
fn height_and_rotation_are_replayed() {
    let movers = follow("time,id,x,y,z,qx,qy,qz,qw\n0,a,0,0,0,0,0,0,1\n1,a,0,0,8,0,0,0.8,0.6\n", "a", 30);
    let (half, end) = (movers[15].as_ref().unwrap(), movers[30].as_ref().unwrap());
    assert_eq!((end.at, end.rotation), (DVec3::Z * 8.0, Quat::from_xyzw(0.0, 0.0, 0.8, 0.6)));
    assert!(half.at.z == 4.0 && (half.rotation * half.rotation).abs_diff_eq(end.rotation, 1e-5));
}
