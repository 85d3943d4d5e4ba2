//! `--store`, `checkpoint` and `restore`.

use crate::common::*;
use crate::complaint;

const MARKET: &str = "--game market --set traders=50 --set close_after=1";

#[cfg(unix)]
#[test]
fn a_world_is_saved_when_it_stops_and_an_operator_can_take_it_back() {
    let folder = tempfile::tempdir().unwrap();
    let (path, ask) = (folder.path().join("world.db"), |words: &str, admin: &str| {
        cellmesh(&format!("{words} --admin {admin}"))
    });
    let flags = format!("{MARKET} --store {}", path.display());
    let tick = |admin: &str| json(&mut ask("status", admin))["tick"].as_u64().unwrap();
    let purses = |admin: &str| {
        rows(&text(&mut ask("dump", admin)))
            .iter()
            .map(|row| (row["id"].clone(), row["gold"].clone()))
            .collect::<Vec<_>>()
    };

    let (mut dev, _, admin) = Process::dev(&format!("--cells 2 {flags}"));
    assert!(complaint(&mut cellmesh(&format!("dev --listen 0 --admin 0 {flags}"))).contains("world.db"));
    wait_until(|| tick(&admin) > 90);
    let (saved, before) = (json(&mut ask("checkpoint", &admin)), purses(&admin));
    assert!(saved["entities"] == 50 && saved["tick"].as_u64() > Some(90));
    wait_until(|| tick(&admin) > 240);
    crate::terminate(&mut dev);

    let (mut dev, _, admin) = Process::dev(&format!("--cells 3 {flags}"));
    assert!(tick(&admin) > 240);
    assert_eq!(purses(&admin), before);
    assert!(complaint(&mut ask("restore 99", &admin)).contains("99"));
    assert_eq!(json(&mut ask(&format!("restore {}", saved["id"]), &admin)), saved);
    wait_until(|| json(&mut ask("status", &admin))["is_running"] == true);
    assert!(tick(&admin) < 240 && json(&mut ask("status", &admin))["incarnation"] == 2);
    assert_eq!(purses(&admin), before);
    assert!(json(&mut ask("checkpoint --list", &admin))["checkpoints"].as_array().unwrap().contains(&saved));
    crate::terminate(&mut dev);

    let other_game = format!("dev --listen 0 --admin 0 --store {}", path.display());
    assert!(complaint(&mut cellmesh(&other_game)).contains("cannot go on from the saved world"));
    let (_dev, _, admin) = Process::dev(&flags);
    assert_eq!(purses(&admin), before);
}

#[test]
fn without_a_store_there_is_no_checkpoint() {
    let (_dev, _, admin) = Process::dev(&format!("--cells 1 {MARKET}"));
    for words in ["checkpoint", "checkpoint --list", "restore"] {
        assert!(complaint(&mut cellmesh(&format!("{words} --admin {admin}"))).contains("--store"));
    }
}

#[test]
fn a_simulation_with_faults_counts_them_and_is_the_same_for_the_same_seed() {
    let run = |seed| json(&mut cellmesh(&format!("sim --faults --seconds 15 --seed {seed} {MARKET}")));
    let report = run(1);
    assert!(report["faults"].as_u64() > Some(0) && report["violations"] == 0);
    assert!(report == run(1) && report != run(2));
}

fn checkpoints(mesh: &Mesh) -> Vec<u64> {
    let list = json(&mut mesh.ask("checkpoint --list"));
    list["checkpoints"].as_array().unwrap().iter().map(|each| each["id"].as_u64().unwrap()).collect()
}

fn wait_for_checkpoint(mesh: &Mesh, incarnation: u64) {
    let is_running =
        |status: serde_json::Value| status["is_running"] == true && status["incarnation"] == incarnation;
    wait_until(|| is_running(mesh.status()));
    text(&mut mesh.ask("checkpoint"));
}

#[cfg(unix)]
#[test]
fn cells_that_outlive_their_master_replace_no_later_world_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let [flags, other] =
        ["world.db", "other.db"].map(|name| format!("--store {}", folder.path().join(name).display()));
    text(&mut cellmesh(&format!("dev --listen 0 --admin 0 --cells 1 --seconds 0 {other}")));
    let mesh = Mesh::start(&flags);
    let leftover = mesh.node(&format!("cell {MARKET}"));
    wait_for_checkpoint(&mesh, 0);
    signal(&leftover, "STOP");
    let mut mesh = mesh.restart(&flags);
    let cell = mesh.node(&format!("cell {MARKET}"));
    wait_for_checkpoint(&mesh, 1);

    mesh.master.child.kill().and_then(|()| mesh.master.child.wait()).unwrap();
    for (flags, cause) in [(&*other, "its store has \"arena\""), ("--game tanks", "it was given \"tanks\"")] {
        let said =
            complaint(&mut cellmesh(&format!("master --listen 0 --admin 0 --mesh {} {flags}", mesh.mesh)));
        assert!(said.contains("already run \"market\"") && said.contains(cause), "{said}");
    }
    drop(cell);
    signal(&leftover, "CONT");
    let mesh = mesh.restart(&flags);
    wait_for_checkpoint(&mesh, 2);
    let first = checkpoints(&mesh).pop().unwrap();
    wait_for_checkpoint(&mesh.restart(&format!("{flags} --from-checkpoint {first}")), 3);
}

#[test]
fn a_checkpoint_that_the_game_cannot_load_is_not_left_the_newest() {
    let folder = tempfile::tempdir().unwrap();
    let [path, other] = ["world.db", "other.db"].map(|name| folder.path().join(name).display().to_string());
    text(&mut cellmesh(&format!("dev --listen 0 --admin 0 --cells 1 --seconds 0 --store {other}")));
    let foreign = cellmesh_store::open(&other).unwrap().load_newest().unwrap().unwrap().1;
    let dev = |flags: &str| {
        cellmesh(&format!("dev --listen 0 --admin 0 --cells 1 --seconds 0 --store {path} {MARKET} {flags}"))
    };
    text(&mut dev(""));
    let mut store = cellmesh_store::open(&path).unwrap();
    let (own, foreign) = (store.list().unwrap()[0].id, store.save(&foreign).unwrap());
    store.restore(own).unwrap();
    drop(store);

    assert!(complaint(&mut dev(&format!("--from-checkpoint {foreign}"))).contains("cannot go on from"));
    let mesh = Mesh::start(&format!("--store {path}"));
    assert_eq!(checkpoints(&mesh)[0], own.0);
    let _cell = mesh.node(&format!("cell {MARKET}"));
    wait_for_checkpoint(&mesh, 2);
    assert!(complaint(&mut mesh.ask(&format!("restore {foreign}"))).contains("cannot go on from"));
    wait_for_checkpoint(&mesh, 4);
    assert_eq!(mesh.status()["entities"], 50);
}

#[cfg(unix)]
#[test]
fn cells_that_are_told_to_stop_together_are_saved_as_they_go() {
    let folder = tempfile::tempdir().unwrap();
    let mesh = Mesh::start(&format!(
        "--cells 3 --failover-after 2 --store {}",
        folder.path().join("world.db").display()
    ));
    let mut cells = [(); 3].map(|()| mesh.node(&format!("cell {MARKET}")));
    mesh.wait_for_backups(3);
    let mut last = mesh.status()["tick"].as_u64().unwrap();
    cells.iter().for_each(|cell| signal(cell, "TERM"));
    wait_until(|| {
        last = last.max(mesh.status()["tick"].as_u64().unwrap());
        cells.iter_mut().all(|cell| cell.child.try_wait().unwrap().is_some())
    });
    let saved = json(&mut mesh.ask("checkpoint --list"))["checkpoints"][0].clone();
    assert!(saved["tick"].as_u64().unwrap() + 60 > last && saved["entities"] == 50, "{saved} at {last}");
}

#[test]
fn a_checkpoint_is_whole_when_a_late_heir_is_told_to_forget_the_dead() {
    text(&mut cellmesh("sim --faults --set area=60 --players 8 --cells 4 --seconds 8 --seed 23"));
}
