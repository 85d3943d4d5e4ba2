//! A mistake on the command line is named.

use std::net::TcpListener;

use crate::common::cellmesh;
use crate::complaint;

#[test]
fn each_mistake_gets_a_message_that_names_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("broken.csv"), "time,id,x,y\n0,a,1,2\n1,a,one,2\n").unwrap();
    std::fs::write(folder.path().join("sound.csv"), "time,id,x,y\n0,a,1,2\n1,a,2,2\n").unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen_there = format!("dev --admin 0 --listen {}", taken.local_addr().unwrap());
    for (words, cause) in [
        (
            "sim --seconds 1 --set arae=5",
            "the game `arena` has no setting \"arae\"; it has `area`, `combat`, `pattern`",
        ),
        ("--set arae=5 sim --seconds 1 --set area=5", "no setting \"arae\""),
        ("diff a b --set arae=5", "no setting \"arae\""),
        ("sim --seconds 1 --set area", "KEY=VALUE"),
        ("sim --seconds 1 --set area=nan", "the setting `area` is \"nan\""),
        ("sim --seconds 1 --game chess", "there is no game \"chess\"; the games are arena, market, replay"),
        ("sim --seconds 1 --game replay", "needs --trace FILE"),
        ("sim --seconds 1 --game market --trace broken.csv", "cannot go with another --game"),
        ("sim --seconds 1 --trace broken.csv", "broken.csv, line 3"),
        ("sim --seconds 1 --trace missing.csv", "missing.csv"),
        ("sim --seconds 1 --dump no/such/folder.csv", "cannot write no/such/folder.csv"),
        ("sim --seconds 1 --trace sound.csv --dump ./sound.csv", "would overwrite the trace"),
        ("sim --seconds inf", "--seconds"),
        ("sim --seconds 1 --cells 0", "--cells"),
        ("sim --seconds 1 --loss 2", "a share from 0 to 1, like 0.02, or a percentage, like 2%"),
        ("bots --loss -1%", "a share from 0 to 1"),
        ("bots --delay -5", "milliseconds from 0 to 2000"),
        ("watch --jitter nan", "milliseconds from 0 to 2000"),
        ("dev --store broken.csv", "broken.csv"),
        ("dev --store no/such/world.db", "no/such/world.db"),
        ("dev --checkpoint-every 5", "--store"),
        ("dev --cells 4 --max-cells 3", "the most cells, 3, are fewer than the 4"),
        ("dev --full-load 0.5", "--max-cells"),
        ("dev --max-cells 8 --full-load 0", "above 0"),
        ("master --listen 0 --admin 0 --mesh 0 --max-cells 2 --deployment ../cells", "only small letters"),
        (
            "master --listen 0 --admin 0 --mesh 0 --max-cells 2 --store postgres://127.0.0.1:1",
            "needs --deployment",
        ),
        (
            "dev --store postgres://127.0.0.1:1/db?sslmode=verify-ca",
            "disable, prefer, require or verify-full",
        ),
        ("dev --store password=secret", "`KEY=VALUE ...`: that is neither"),
        ("dev --listen http://127.0.0.1:1", "a host and a port"),
        (&listen_there, "cannot listen for players"),
        ("watch --at 1", "two or three numbers"),
        ("bots --server ftp://127.0.0.1", "is not a URL"),
        ("diff broken.csv missing.csv", "cannot read missing.csv"),
    ] {
        let said = complaint(cellmesh(words).current_dir(&folder));
        assert!(said.contains(cause), "{words}: {said}");
    }
}
