//! Simulated hosts, and the audit of their logs.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::*;
use crate::complaint;

/// The simulation's report, the audit's, and the logs.
fn simulate(flags: &str) -> (Value, Value, TempDir) {
    let logs = tempfile::tempdir().unwrap();
    let report = json(cellmesh(&format!("sim --cooperative --cells 8 {flags} --logs")).arg(logs.path()));
    (report, json(cellmesh("audit").arg(logs.path())), logs)
}

#[test]
fn hosts_find_each_other_quickly_and_again_after_a_crash() {
    let report = json(&mut cellmesh("sim --cooperative --seconds 10 --crash 10%"));
    let figure = |key: &str| report[key].as_f64().unwrap_or_else(|| panic!("{key}: {report}"));
    let limits = [
        ("hops_median", 3.0),
        ("discovery_ms_median", 200.0),
        ("missing_after_100ms", 0.02),
        ("missing_after_400ms", 0.005),
        ("total_bytes_per_s_max", 1e5),
        ("recovery_s", 5.0),
    ];
    assert!(limits.iter().all(|&(key, limit)| figure(key) <= limit), "{report}");
    assert!(
        figure("in_sight") > 6.0 && figure("recovery_s") > 1.0 && figure("central_bytes_per_s") > 3e4,
        "{report}"
    );
    assert_eq!(
        (&report["hosts_left"], &report["cheaters"], &report["expelled"]),
        (&json!(22), &json!([]), &json!([]))
    );
}

#[test]
fn the_measures_show_a_network_that_loses_most_packets() {
    let report = json(&mut cellmesh("sim --cooperative --cells 8 --seconds 3 --loss 80%"));
    assert!(report["missing_after_400ms"].as_f64() > Some(0.05), "{report}");
}

#[test]
fn each_provable_cheat_is_expelled_and_its_evidence_stands_alone() {
    let cheats = [
        ("god-mode", "god-mode", 6),
        ("timestamp", "timestamp", 6),
        ("inconsistency", "inconsistency", 6),
        ("map-hack", "map-hack", 8),
        ("ignore-hit --set area=39", "ignored-message", 9),
    ];
    for (cheat, charge, seconds) in cheats {
        let (report, audit, _logs) = simulate(&format!("--cheat {cheat} --seconds {seconds} --seed 4"));
        assert_eq!(report["cheaters"].as_array().map(Vec::len), Some(1));
        assert_eq!(
            [&report["expelled"], &audit["convicted"]],
            [&report["cheaters"]; 2],
            "{cheat}: {report} {audit}"
        );
        assert_eq!(
            (&report["hosts_left"], &audit["convictions"][0]["charge"]),
            (&json!(7), &json!(charge)),
            "{audit}"
        );
        let alone = json(cellmesh("audit").arg(audit["convictions"][0]["evidence"].as_str().unwrap()));
        assert_eq!((&alone["convicted"], &alone["segments"]), (&audit["convicted"], &json!(0)));
    }
}

#[test]
fn a_lie_to_a_far_host_that_no_witness_hears_of_is_in_that_host_s_log() {
    for seed in 0..4 {
        let (report, audit, _logs) = simulate(&format!(
            "--cheat inconsistency --set view=400 --set area=280 --set combat=off --seconds 1 --seed {seed}"
        ));
        assert_eq!(audit["convicted"], report["cheaters"], "{seed}");
    }
}

#[test]
fn a_rewritten_log_is_caught_by_the_copy_that_its_witness_has() {
    let (report, audit, _logs) = simulate("--cheat rewrite-log --seconds 3");
    assert_eq!(
        (&audit["convicted"], &audit["convictions"][0]["charge"]),
        (&report["cheaters"], &json!("rewritten-log"))
    );
}

#[test]
fn what_looks_like_loss_is_only_suspected_and_a_hijacker_blinds_nobody() {
    for (cheat, grounds) in [("suppress-update", "withheld-updates"), ("hijack", "misrouted-subscriptions")] {
        let (report, audit, _logs) = simulate(&format!("--cheat {cheat} --seconds 10 --seed 1"));
        assert_eq!((&audit["convicted"], &audit["suspected"]), (&json!([]), &report["cheaters"]), "{audit}");
        assert_eq!(audit["suspicions"][0]["grounds"], grounds);
        assert!(cheat != "hijack" || report["missing_after_400ms"].as_f64() <= Some(0.005), "{report}");
    }
}

#[test]
fn changing_an_honest_hosts_log_convicts_nobody() {
    let (_, audit, logs) = simulate("--seconds 4 --faults");
    assert!(
        audit["convicted"] == json!([]) && audit["segments"].as_u64() > Some(20) && audit["unsigned"] == 0,
        "{audit}"
    );
    let file = logs.path().join("host-2-000.log");
    let mut bytes = std::fs::read(&file).unwrap();
    bytes.iter_mut().skip(3000).step_by(7001).for_each(|byte| *byte ^= 1);
    std::fs::write(&file, bytes).unwrap();
    let audit = json(cellmesh("audit").arg(logs.path()));
    assert!(audit["convicted"] == json!([]) && audit["unsigned"].as_u64() > Some(0), "{audit}");
}

#[test]
fn what_cannot_be_is_refused_with_its_cause() {
    let empty = tempfile::tempdir().unwrap();
    for (words, cause) in [
        ("sim --cooperative --seconds 1 --game tanks", "it has an engine"),
        ("sim --cooperative --seconds 1 --game market --set towns=2", "it has zones"),
        ("sim --cooperative --seconds 1 --cheat aimbot", "one of: god-mode"),
        ("sim --cheat hijack --seconds 1", "--cooperative"),
        ("audit .", "no hosts' logs"),
        ("replay .", "no log"),
        ("admit key1-00", "cut short"),
    ] {
        assert!(complaint(cellmesh(words).current_dir(empty.path())).contains(cause), "{words}");
    }
}
