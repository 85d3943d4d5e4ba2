//! A cluster's cells, recorded and run again.

use crate::common::*;
use crate::{complaint, terminate};

#[test]
fn each_cell_of_a_fight_replays_to_the_bit_and_gives_the_rows_that_the_mesh_had() {
    let folder = tempfile::tempdir().unwrap();
    let (mut dev, _, admin) =
        Process::dev(&format!("--cells 2 --bots 12 --set area=45 --logs {}", folder.path().display()));
    let status = || json(&mut cellmesh(&format!("status --admin {admin}")));
    wait_until(|| {
        status()["handovers"].as_u64() > Some(0) && status()["messages_handled"].as_u64() > Some(5)
    });
    let soldiers = rows(&text(&mut cellmesh(&format!("dump --admin {admin}"))));
    let soldier = soldiers.iter().find(|row| row["kind"] == "soldier").unwrap();
    terminate(&mut dev);

    assert!(complaint(cellmesh("replay").arg(folder.path())).contains("2 logs"));
    let (logs, dump) = (
        Vec::from_iter(std::fs::read_dir(folder.path()).unwrap().map(|it| it.unwrap().path())),
        folder.path().join("one.csv"),
    );
    let mut replayed = Vec::new();
    for log in &logs {
        let report = json(cellmesh(&format!("replay --entity {} --dump", soldier["id"])).arg(&dump).arg(log));
        assert!(report["differs_at"].is_null() && report["ticks"].as_u64() > Some(10), "{report}");
        replayed.extend(rows(&std::fs::read_to_string(&dump).unwrap()));
    }
    assert!(replayed.contains(soldier), "{soldier:?}");
    assert!(complaint(cellmesh("replay --set area=46").arg(&logs[0])).contains("--set area=45"));
}

#[test]
fn a_replay_names_the_first_tick_that_the_game_does_not_explain() {
    let logs = tempfile::tempdir().unwrap();
    let report =
        json(cellmesh("sim --cooperative --cells 3 --seconds 2 --cheat god-mode --logs").arg(logs.path()));
    let log = logs.path().join(format!("host-{}-000.log", report["cheaters"][0]));
    assert!(complaint(cellmesh("replay").arg(&log)).contains("is not as it was recorded"));
    assert!(json(cellmesh("replay --until 0").arg(&log))["differs_at"].is_null());
}
