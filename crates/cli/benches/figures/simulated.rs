//! What the simulator shows at full size. These figures are the same on every machine.

use std::fmt::Write;

use cellmesh::{DVec3, Random};
use serde_json::Value;

use crate::common::*;
use crate::{Scorecard, figure};

const SECONDS: f64 = 60.0;
const WANDER: &str = "--players 1000 --set combat=off";

fn sim(flags: &str) -> Value {
    let report = json(&mut cellmesh(&format!("sim {flags}")));
    assert_eq!(report["stale_ticks"], 0, "{flags}: {report}");
    report
}

pub fn identity(card: &mut Scorecard) {
    for (name, game) in [("arena, 1,000 players", "--players 1000"), ("market", "--game market")] {
        let runs = [1, 2, 8, 32].map(|cells| sim(&format!("{game} --cells {cells} --seconds 20")));
        let same = runs.iter().filter(|run| run["world_hash"] == runs[0]["world_hash"]).count();
        card.check(&format!("{name}: equal hashes on 1, 2, 8 and 32 cells"), same as f64, 4.0..=4.0);
        card.check(&format!("{name}: handovers on 2 cells"), figure(&runs[1], "handovers"), 1.0..=1e6);
    }
}

pub fn balance(card: &mut Scorecard) {
    let wander = sim(&format!("{WANDER} --cells 8 --seconds {SECONDS}"));
    card.check("wander: busiest over mean, p95", figure(&wander, "balance_p95"), 1.0..=1.25);
    let converge = sim(&format!("{WANDER} --cells 8 --seconds 90 --set pattern=converge"));
    card.check("converge: busiest over mean, p95", figure(&converge, "balance_p95"), 1.0..=1.5);
    card.check(
        "converge: bytes to a client in one second, most",
        figure(&converge, "down_bytes_per_s_max"),
        0.0..=2e4,
    );
    match std::env::var("CELLMESH_TRACES") {
        Ok(folder) => {
            let battle = sim(&format!("--trace {folder}/battle-royale.csv --cells 8 --seconds 300"));
            card.check(
                "battle-royale.csv: busiest over mean, p95",
                figure(&battle, "balance_p95"),
                1.0..=1.5,
            );
        }
        Err(_) => println!("battle-royale.csv: NOT MEASURED, as CELLMESH_TRACES names no folder"),
    }
}

/// 1,000 movers at 5 m/s in a cube, who turn every few seconds and are mirrored at its walls.
fn swarm_in_a_cube(side: f64) -> String {
    let (mut random, mut table) = (Random::new(1), String::from("time,id,x,y,z\n"));
    for id in 0..1000 {
        let (mut at, mut velocity) = (DVec3::from([(); 3].map(|()| random.range(0.0..side))), DVec3::ZERO);
        for time in 0..=SECONDS as u32 {
            writeln!(table, "{time},{id},{},{},{}", at.x, at.y, at.z).unwrap();
            if time == 0 || random.chance(0.3) {
                let rise = random.range(-1.0..1.0);
                velocity = (random.direction() * (1.0 - rise * rise).sqrt()).extend(rise) * 5.0;
            }
            let leaves = (at + velocity).cmplt(DVec3::ZERO) | (at + velocity).cmpgt(DVec3::splat(side));
            velocity = DVec3::select(leaves, -velocity, velocity);
            at += velocity;
        }
    }
    table
}

pub fn handovers(card: &mut Scorecard) {
    let folder = tempfile::tempdir().unwrap();
    let in_a_cube = |side: f64| {
        let file = folder.path().join("cube.csv");
        std::fs::write(&file, swarm_in_a_cube(side)).unwrap();
        format!("--trace {}", file.display())
    };
    let on_a_square = |side: f64| format!("{WANDER} --set area={side}");
    for (shape, dimensions, flags) in
        [("square", 2.0, &on_a_square as &dyn Fn(f64) -> String), ("cube", 3.0, &in_a_cube)]
    {
        let rates = [250.0, 500.0, 1000.0].map(|side| {
            let rate = figure(&sim(&format!("{} --cells 8 --seconds {SECONDS}", flags(side))), "handovers")
                / SECONDS;
            match (shape, side) {
                ("square", 500.0) => card.check("a second, on a square of 500 m", rate, 1.0..=31.0),
                _ => card.note(&format!("a second, on a {shape} of {side} m"), rate),
            }
            rate
        });
        let power = cellmesh::math::ln(rates[0] / rates[2]) / cellmesh::math::ln(4.0) / dimensions;
        card.check(
            &format!("the power of density, on a {shape}"),
            power,
            0.85 / dimensions..=1.15 / dimensions,
        );
    }
}
