//! The balancer, against generated crowds and a model of the cells' lag and margin.

mod balance_model;

use balance_model::{Mesh, Players, Random, TICKS_PER_S, laid_out, square};
use cellmesh_master::balance::Balancer;
use cellmesh_wire::CellId;
use cellmesh_wire::map::{LoadPoint, nearest};
use glam::DVec3;

/// 1,000 players born all over `world`, who end up wandering in `pen`.
fn play(seed: u64, cells: u32, world: DVec3, pen: DVec3, seconds: usize) -> Mesh {
    let mut mesh = Mesh::new(laid_out(cells, &Random(!seed).points(4_096, world)));
    let mut players = Players::new(seed, 1_000, world, pen);
    mesh.run(seconds, || players.advance());
    mesh
}

fn loads(balancer: &Balancer, points: &[LoadPoint]) -> Vec<f64> {
    let owners: Vec<_> =
        points.iter().map(|point| nearest(balancer.masts(), point.at).unwrap().cell).collect();
    let load = |cell| {
        points.iter().zip(&owners).filter(|pair| *pair.1 == cell).map(|pair| f64::from(pair.0.load)).sum()
    };
    balancer.masts().iter().map(|mast| load(mast.cell)).collect()
}

fn busiest_over_mean(balancer: &Balancer, points: &[LoadPoint]) -> f64 {
    let loads = loads(balancer, points);
    loads.iter().copied().fold(0.0, f64::max) * loads.len() as f64 / loads.iter().sum::<f64>()
}

fn settle(balancer: &mut Balancer, points: &[LoadPoint]) {
    assert!((0..50).any(|_| !balancer.step(points)), "the masts keep moving over a crowd that stands still");
}

fn assert_sound(balancer: &Balancer) {
    for (index, mast) in balancer.masts().iter().enumerate() {
        assert!(mast.at.is_finite() && mast.weight.is_finite(), "{mast:?}");
        assert!(balancer.masts()[..index].iter().all(|other| other.at != mast.at && other.cell != mast.cell));
    }
}

fn shifted(points: Vec<LoadPoint>, by: DVec3) -> Vec<LoadPoint> {
    points.into_iter().map(|point| LoadPoint { at: point.at + by, ..point }).collect()
}

#[test]
fn wanderers_stay_balanced_for_few_handovers() {
    for seed in 0..3 {
        let mesh = play(seed, 8, square(500.0), square(500.0), 20);
        assert!(mesh.imbalance() <= 1.18, "seed {seed}: {}", mesh.imbalance());
        assert!(mesh.handovers <= 25 * 20, "seed {seed}: {}", mesh.handovers);
        assert!(mesh.maps <= 20, "seed {seed}: {}", mesh.maps);
    }
}

#[test]
fn handovers_fall_in_proportion_to_the_side_of_the_world() {
    for shape in [square(1.0), DVec3::ONE] {
        let scaled = |side: f64| {
            (0..2).map(|seed| play(seed, 8, shape * side, shape * side, 20).handovers).sum::<usize>() as f64
                * side
        };
        let ratio = scaled(2_000.0) / scaled(250.0);
        assert!((0.7..1.4).contains(&ratio), "{shape}: {ratio}");
    }
}

#[test]
fn a_crowd_that_runs_to_the_centre_stays_shared() {
    for (cells, limit) in [(2, 1.2), (8, 1.3), (32, 1.5)] {
        let mesh = play(1, cells, square(500.0), square(70.0), 70);
        assert!(mesh.imbalance() <= limit, "{cells} cells: {}", mesh.imbalance());
    }
}

#[test]
fn players_who_arrive_in_an_empty_world_are_shared() {
    let mut mesh = Mesh::new(laid_out(8, &[]));
    let (mut players, mut ticks) = (Players::new(2, 1_000, square(500.0), square(500.0)), 0);
    mesh.run(30, || {
        ticks += 1;
        let arrived = players.advance().into_iter().take(ticks * 50 / TICKS_PER_S);
        arrived.map(|at| Some(at? + DVec3::X * 5_000.0)).collect()
    });
    assert!(mesh.imbalance() <= 1.3, "{}", mesh.imbalance());
}

#[test]
fn masts_do_not_chase_a_few_entities() {
    for (cells, count) in [(8, 0), (8, 1), (32, 7), (2, 7)] {
        let mut mesh = Mesh::new(laid_out(cells, &Random(3).points(1_000, square(500.0))));
        let mut players = Players::new(3, count, square(100.0), square(20.0));
        mesh.run(30, || players.advance());
        assert_eq!(mesh.maps, 0, "{count} on {cells} cells");
    }
}

#[test]
fn a_few_heavy_entities_are_still_parted() {
    let mut balancer = laid_out(4, &Random(4).points(1_000, square(500.0)));
    let mut points = shifted(Random(4).points(8, square(10.0)), square(100.0));
    points.iter_mut().for_each(|point| point.load = 5_000.0);
    settle(&mut balancer, &points);
    assert!(busiest_over_mean(&balancer, &points) <= 1.5);
}

#[test]
fn masts_move_into_a_crowd_of_any_size_anywhere() {
    for cells in [2, 8, 32] {
        for size in [square(5.0), square(2_000.0), DVec3::splat(50.0), DVec3::X * 300.0] {
            for centre in [DVec3::X * 100.0, DVec3::splat(-1e9)] {
                let mut balancer = laid_out(cells, &Random(5).points(500, square(500.0)));
                let points = shifted(Random(6).points(1_000, size), centre);
                settle(&mut balancer, &points);
                let ratio = busiest_over_mean(&balancer, &points);
                assert!(ratio <= 1.35, "{cells} cells, {size} at {centre}: {ratio}");
                // The handover margin grows with the distance between masts.
                for (mast, load) in balancer.masts().iter().zip(loads(&balancer, &points)) {
                    let near = mast.at.distance(centre) < 2.0 * size.length();
                    assert!(near || load == 0.0, "{cells} cells, {size} at {centre}: {mast:?} has {load}");
                }
            }
        }
    }
}

#[test]
fn cells_cross_the_gap_between_two_towns() {
    let towns = |west, east| {
        let mut random = Random(7);
        [random.points(west, square(50.0)), shifted(random.points(east, square(50.0)), DVec3::X * 1e5)]
            .concat()
    };
    let mut balancer = laid_out(8, &towns(750, 250));
    for points in [towns(500, 500), towns(125, 875)] {
        settle(&mut balancer, &points);
        assert!(busiest_over_mean(&balancer, &points) <= 1.2, "{:?}", loads(&balancer, &points));
    }
}

#[test]
fn load_is_balanced_rather_than_count() {
    let mut points = Random(8).points(1_000, square(500.0));
    let mut balancer = laid_out(8, &points);
    points.iter_mut().filter(|point| point.at.x > 100.0).for_each(|point| point.load = 6.0);
    settle(&mut balancer, &points);
    assert!(busiest_over_mean(&balancer, &points) <= 1.2);
}

#[test]
fn a_pile_that_cannot_be_divided_does_not_upset_the_rest() {
    let mut points = Random(9).points(700, square(500.0));
    let mut balancer = laid_out(8, &points);
    points.extend([LoadPoint { at: square(60.0), load: 1.0 }; 2_000]);
    settle(&mut balancer, &points);
    let mut loads = loads(&balancer, &points);
    loads.sort_by(f64::total_cmp);
    assert!(loads[7] <= 2_030.0 && loads[6] <= 120.0, "{loads:?}");
}

#[test]
fn a_layout_is_level_and_needs_no_step() {
    let grid = (0..1_024).map(|index| DVec3::new(f64::from(index % 32), f64::from(index / 32), 0.0));
    let grid: Vec<_> = grid.map(|at| LoadPoint { at, load: 1.0 }).collect();
    for points in [Random(10).points(3_000, square(500.0)), Random(10).points(1_000, DVec3::ONE), grid] {
        for cells in [2, 5, 8, 32] {
            let mut balancer = laid_out(cells, &points);
            let ratio = busiest_over_mean(&balancer, &points);
            assert!(ratio <= 1.13, "{cells} cells: {ratio}");
            assert!(!balancer.step(&points));
        }
    }
}

#[test]
fn a_joining_cell_takes_load_and_a_leaving_one_gives_it_up() {
    let points = Random(11).points(1_000, square(500.0));
    let mut balancer = Balancer::default();
    for cell in 0..10 {
        balancer.add(CellId(cell), &points);
        assert!(loads(&balancer, &points)[cell as usize] >= 300.0 / f64::from(cell + 1));
        settle(&mut balancer, &points);
        assert!(busiest_over_mean(&balancer, &points) <= 1.2);
    }
    for cell in 0..9 {
        balancer.remove(CellId(cell));
        settle(&mut balancer, &points);
        assert_eq!(balancer.masts().len(), 9 - cell as usize);
        assert!(busiest_over_mean(&balancer, &points) <= 1.2);
    }
}

#[test]
fn the_order_of_the_points_does_not_matter() {
    let masts = |points: &[LoadPoint]| {
        let mut balancer = laid_out(8, points);
        settle(&mut balancer, &shifted(points.to_vec(), square(100.0)));
        balancer.masts().to_vec()
    };
    let mut points = Random(12).points(500, square(500.0));
    let forward = masts(&points);
    points.reverse();
    assert_eq!(forward, masts(&points));
}

#[test]
fn any_calls_with_any_points_leave_one_sound_mast_a_cell() {
    const SIZES: [f64; 9] = [0.0, 1e-300, 1e-9, 1.0, 1e3, 1e15, 1e300, f64::INFINITY, f64::NAN];
    const LOADS: [f32; 8] = [1.0, 1.0, 1e4, 0.0, -1.0, f32::MIN_POSITIVE, f32::MAX, f32::NAN];
    for seed in 0..100 {
        let mut random = Random(seed);
        let mut pick = |count: usize| (random.unit() * count as f64) as usize;
        let (mut balancer, mut cells) = (Balancer::default(), std::collections::BTreeSet::new());
        for _ in 0..30 {
            let mut points = Vec::new();
            for _ in 0..pick(4) {
                let (size, centre, load) = (SIZES[pick(9)], SIZES[pick(6)], LOADS[pick(8)]);
                let group = Random(pick(1_000) as u64).points([1, 3, 60][pick(3)], square(size));
                points.extend(group.iter().map(|point| LoadPoint { at: point.at + centre, load }));
            }
            let cell = CellId(pick(12) as u32);
            match pick(8) {
                0 => {
                    let chosen: Vec<_> = (0..pick(12)).map(|_| CellId(pick(12) as u32)).collect();
                    balancer.lay_out(&chosen, &points);
                    cells = chosen.into_iter().collect();
                }
                1 | 2 => {
                    balancer.add(cell, &points);
                    cells.insert(cell);
                }
                3 => {
                    balancer.remove(cell);
                    cells.remove(&cell);
                }
                _ => {
                    let before = balancer.masts().to_vec();
                    assert_eq!(balancer.step(&points), before != balancer.masts(), "seed {seed}");
                }
            }
            assert_sound(&balancer);
            assert_eq!(cells, balancer.masts().iter().map(|mast| mast.cell).collect());
        }
    }
}
