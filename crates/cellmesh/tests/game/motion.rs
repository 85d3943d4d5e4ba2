//! Rule 2: how far an entity can go.

use cellmesh::DVec2;

use crate::harness::*;

#[test]
fn a_move_beyond_max_speed_is_clamped_and_counted() {
    let game = stage(&[(0.0, 0.0), (0.0, 100.0), (50.0, 50.0)], |actor, _| {
        actor.at.x += [1.0, 50.0, f64::NAN][actor.role as usize];
    });
    let mut sim = run_both_ways(&game, 2.0);
    assert_eq!([0, 1, 2].map(|role| actor(&sim, role).at.x.round()), [60.0, 60.0, 50.0]);
    assert_eq!(sim.status().clamped_moves(), 120);
}

#[test]
fn a_teleport_takes_k_ticks_of_standing_still_and_lands_among_its_new_neighbours() {
    let game = stage(&[(1e6, 1e6), (1.0, 1.0)], |actor, world| {
        if actor.role == 1 {
            if is_tick(world, 2) {
                world.teleport(DVec2::new(1e6 + 3.0, 1e6));
            }
            actor.note(world, actor.at.x as i64 * 10 + world.nearby(10.0).len() as i64);
            actor.at.x += 1.0;
        }
    });
    let notes = actor(&run_both_ways(&game, 0.26), 1).notes();
    assert_eq!(
        notes,
        [(1, 10), (2, 20), (3, 30), (4, 30), (5, 30), (6, 30), (7, 10_000_031), (8, 10_000_041)]
    );
}
