//! Cooperative worlds in the simulator, and the audit of their logs. These figures are the same on every machine.

use std::sync::Mutex;

use serde_json::Value;

use crate::chart::{self, Panel};
use crate::common::*;
use crate::{Scorecard, figure};

const SIZES: [u32; 4] = [25, 50, 100, 225];
const SEEDS: u64 = 3;
const LOSSES_PERCENT: [u32; 4] = [0, 5, 10, 20];

fn sim(flags: &str) -> Value {
    json(&mut cellmesh(&format!("sim --cooperative {flags}")))
}

/// Runs one for each seed, on all cores.
fn for_seeds<T: Send>(count: u64, run: impl Fn(u64) -> T + Sync) -> Vec<T> {
    let (seeds, results) = (Mutex::new(0..count), Mutex::new(Vec::new()));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for seed in std::iter::from_fn(|| seeds.lock().unwrap().next()) {
                    let result = run(seed);
                    results.lock().unwrap().push(result);
                }
            });
        }
    });
    results.into_inner().unwrap()
}

fn mean(runs: &[Value], key: &str) -> f64 {
    runs.iter().map(|run| figure(run, key)).sum::<f64>() / runs.len() as f64
}

/// A figure that some run lacks is infinite.
fn worst(runs: &[Value], key: &str) -> f64 {
    runs.iter().map(|run| run[key].as_f64().unwrap_or(f64::INFINITY)).fold(0.0, f64::max)
}

pub fn hosts(card: &mut Scorecard) {
    let sizes = SIZES
        .map(|hosts| for_seeds(SEEDS, |seed| sim(&format!("--cells {hosts} --seconds 30 --seed {seed}"))));
    let [small, .., large] = &sizes;
    for (runs, hosts) in [(small, 25), (large, 225)] {
        let keys = [
            "in_sight",
            "hops_p95",
            "discovery_ms_p95",
            "node_bytes_per_s",
            "node_bytes_per_s_max",
            "audit_bytes_per_s",
        ];
        for key in keys.into_iter().chain([
            "central_bytes_per_s",
            "broadcast_bytes_per_s",
            "aggregate_overhead",
            "directory_load_ratio",
        ]) {
            card.note(&format!("{hosts} hosts: {key}"), mean(runs, key));
        }
        let limits = [
            ("hops_median", 3.0),
            ("discovery_ms_median", 200.0),
            ("missing_after_100ms", 0.02),
            ("missing_after_400ms", 0.005),
        ];
        for (key, limit) in limits.into_iter().chain([("total_bytes_per_s_max", 1e5)]) {
            card.check(
                &format!("{hosts} hosts, worst seed: {key}, in thousandths of its limit"),
                1e3 * worst(runs, key) / limit,
                0.0..=1e3,
            );
        }
    }
    card.check(
        "225 hosts: the busiest with the audit, over a central server",
        worst(large, "total_bytes_per_s_max") / mean(large, "central_bytes_per_s"),
        0.0..=0.2,
    );
    for key in ["node_bytes_per_s", "node_bytes_per_s_max", "total_bytes_per_s_max"] {
        card.check(&format!("225 hosts over 25: {key}"), mean(large, key) / mean(small, key), 0.0..=1.5);
    }

    let lossy = LOSSES_PERCENT.map(|loss| {
        for_seeds(SEEDS, |seed| sim(&format!("--cells 50 --seconds 20 --loss {loss}% --seed {seed}")))
    });
    let line = |all: &[Vec<Value>], name, key, scale: f64| {
        (name, all.iter().map(|runs| mean(runs, key) * scale).collect())
    };
    let (counts, losses) = (Vec::from(SIZES.map(f64::from)), Vec::from(LOSSES_PERCENT.map(f64::from)));
    let kilobytes = |lines: &[(&'static str, &'static str)]| {
        lines.iter().map(|&(name, key)| line(&sizes, name, key, 1e-3)).collect()
    };
    let (central, broadcast, host) = (
        ("a central server", "central_bytes_per_s"),
        ("broadcast", "broadcast_bytes_per_s"),
        ("a host", "node_bytes_per_s"),
    );
    let shares = [
        ("busiest, in all", "total_bytes_per_s_max"),
        ("busiest", "node_bytes_per_s_max"),
        ("mean", "node_bytes_per_s"),
        ("mean, audit", "audit_bytes_per_s"),
    ];
    let traffic = [
        Panel {
            title: "What one machine sends, kB/s",
            across: "hosts",
            xs: counts.clone(),
            lines: kilobytes(&[central, broadcast, host]),
        },
        Panel { title: "What hosts send, kB/s", across: "hosts", xs: counts, lines: kilobytes(&shares) },
    ];
    chart::write("cooperative-traffic.svg", &traffic);
    let times = vec![
        line(&lossy, "median", "discovery_ms_median", 1.0),
        line(&lossy, "p95", "discovery_ms_p95", 1.0),
    ];
    let missing = vec![
        line(&lossy, "after 100 ms", "missing_after_100ms", 100.0),
        line(&lossy, "after 400 ms", "missing_after_400ms", 100.0),
    ];
    let across = "packets lost, %";
    let discovery = [
        Panel { title: "From a subscription to a ghost, ms", across, xs: losses.clone(), lines: times },
        Panel { title: "In view and missing, %", across, xs: losses, lines: missing },
    ];
    chart::write("cooperative-discovery.svg", &discovery);
}

pub fn ring(card: &mut Scorecard) {
    for hosts in [25, 225] {
        let runs =
            for_seeds(4, |seed| sim(&format!("--cells {hosts} --seconds 16 --crash 10% --seed {seed}")));
        card.check(
            &format!("{hosts} hosts, a tenth crash: seconds until whole, worst"),
            worst(&runs, "recovery_s"),
            0.0..=5.0,
        );
    }
    let Ok(folder) = std::env::var("CELLMESH_TRACES") else {
        return println!("battle-royale.csv: NOT MEASURED, as CELLMESH_TRACES names no folder");
    };
    let run = |place: u64| {
        sim(&format!(
            "--trace {folder}/battle-royale.csv --cells {} --seconds 300",
            [225, 25][place as usize]
        ))
    };
    for battle in for_seeds(2, run) {
        let what = format!("battle-royale.csv, {} hosts: directory load", battle["hosts"]);
        card.check(&format!("{what}, busiest over mean"), figure(&battle, "directory_load_ratio"), 1.0..=3.0);
        card.note(
            &format!("{what}, the same in the worst 10 s"),
            figure(&battle, "directory_load_ratio_worst"),
        );
    }
}

/// The simulation's report, and that of the audit of its logs.
fn audited(flags: &str, seed: u64) -> (Value, Value) {
    let logs = tempfile::tempdir().unwrap();
    let report = sim(&format!("{flags} --seed {seed} --logs {}", logs.path().display()));
    (report, json(cellmesh("audit").arg(logs.path())))
}

pub fn audits(card: &mut Scorecard) {
    let count = |runs: &[(Value, Value)], holds: &dyn Fn(&Value, &Value) -> bool| {
        runs.iter().filter(|run| holds(&run.0, &run.1)).count() as f64
    };
    for cheat in ["god-mode", "timestamp", "inconsistency", "map-hack"] {
        let runs = for_seeds(100, |seed| audited(&format!("--cheat {cheat} --seconds 6"), seed));
        card.check(
            &format!("{cheat}: it alone convicted, of 100"),
            count(&runs, &|sim, audit| audit["convicted"] == sim["cheaters"]),
            100.0..=100.0,
        );
        card.note(
            &format!("{cheat}: expelled by its witness within 6 s"),
            count(&runs, &|sim, _| sim["expelled"] == sim["cheaters"]),
        );
    }
    // In a crowd, so that it is hit.
    for (cheat, flags) in [("ignore-hit", "--set area=60 --seconds 8"), ("rewrite-log", "--seconds 3")] {
        let runs = for_seeds(20, |seed| audited(&format!("--cheat {cheat} {flags}"), seed));
        card.check(
            &format!("{cheat}: it alone convicted, of 20"),
            count(&runs, &|sim, audit| audit["convicted"] == sim["cheaters"]),
            20.0..=20.0,
        );
    }
    for cheat in ["suppress-update", "hijack"] {
        let runs = for_seeds(100, |seed| audited(&format!("--cheat {cheat} --seconds 10"), seed));
        let is_flagged =
            |sim: &Value, audit: &Value| audit["suspected"].as_array().unwrap().contains(&sim["cheaters"][0]);
        card.check(&format!("{cheat}: suspected, of 100"), count(&runs, &is_flagged), 90.0..=100.0);
        card.note(
            &format!("{cheat}: missing after 400 ms, worst, %"),
            100.0 * worst(&Vec::from_iter(runs.into_iter().map(|run| run.0)), "missing_after_400ms"),
        );
    }
    let runs = for_seeds(500, |seed| audited("--faults --seconds 10", seed));
    let total = |of: &dyn Fn(&(Value, Value)) -> f64| runs.iter().map(of).sum::<f64>();
    let length = |list: &Value| list.as_array().unwrap().len() as f64;
    card.check(
        "500 honest seeds with faults: hosts convicted",
        total(&|run| length(&run.1["convicted"])),
        0.0..=0.0,
    );
    card.note("their crashes", total(&|run| figure(&run.0, "crashes")));
    card.note("their segments replayed", total(&|run| figure(&run.1, "segments")));
    card.note("their hosts suspected, of 12,500", total(&|run| length(&run.1["suspected"])));
}
