//! Real hosts on loopback.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::common::*;
use crate::{complaint, terminate};

fn in_folder(words: &str, root: &Path, name: &str) -> Command {
    let mut command = cellmesh(words);
    command.arg("--dir").arg(root.join(name));
    command
}

fn permit(root: &Path, founder: &str, name: &str) -> String {
    let key = text(&mut in_folder("key", root, name));
    text(&mut in_folder(&format!("admit {key}"), root, founder))
}

struct Host {
    process: Process,
    addresses: Value,
}

impl Host {
    fn start(flags: &str, root: &Path, name: &str) -> Self {
        let words = format!("host --listen 0 --mesh 0 --admin 0 --bots 1 --json {flags}");
        let mut process = Process::start(&mut in_folder(&words, root, name));
        Self { addresses: serde_json::from_str(&process.line()).unwrap(), process }
    }

    fn address(&self, key: &str) -> &str {
        self.addresses[key].as_str().unwrap()
    }

    fn figure(&self, key: &str) -> u64 {
        json(&mut cellmesh(&format!("status --admin {}", self.address("admin"))))[key].as_u64().unwrap()
    }

    fn soldiers_seen(&self) -> usize {
        let table =
            rows(&text(&mut cellmesh(&format!("watch --server {} --seconds 0.5", self.address("server")))));
        let soldiers = table.iter().filter(|row| row["kind"] == "soldier").map(|row| &row["id"]);
        soldiers.collect::<std::collections::BTreeSet<_>>().len()
    }
}

#[test]
fn hosts_join_through_any_member_go_on_without_the_founder_and_pass_the_audit() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    let founder = Host::start("--set area=39", root, "a");
    let [b, c] = ["b", "c"].map(|name| permit(root, "a", name));
    let mut second = Host::start(&format!("--join {} --permit {b}", founder.address("mesh")), root, "b");
    wait_until(|| second.soldiers_seen() == 2);
    drop(founder);
    let join = format!("--join {}", second.address("mesh"));
    let mut third = Host::start(&format!("{join} --permit {c}"), root, "c");
    wait_until(|| third.figure("hosts") == 2 && third.figure("witnessed") > 0 && third.soldiers_seen() == 2);

    // The founder and a member come back with what their folders have.
    terminate(&mut third.process);
    let [mut founder, mut third] = ["a", "c"].map(|name| Host::start(&join, root, name));
    wait_until(|| third.soldiers_seen() == 3);

    let refusal = |flags: &str, name| {
        complaint(&mut in_folder(&format!("host --listen 0 --mesh 0 {flags}"), root, name))
    };
    assert!(refusal(&join, "stranger").contains("has no permit"));
    assert!(
        refusal(&format!("{join} --permit {}", permit(root, "stranger", "d")), "d")
            .contains("another founder")
    );
    assert!(refusal(&format!("{join} --permit {b}"), "e").contains("the permit is for"));
    assert!(
        refusal(&format!("{join} --permit {} --set area=40", permit(root, "a", "f")), "f")
            .contains("--set area=39")
    );
    assert!(refusal(&join, "b").contains("a host is running"));
    let deaf = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let flags = format!("{join} --mesh-advertise {}", deaf.local_addr().unwrap());
    assert!(refusal(&flags, "f").contains("no other host has reached this one"));

    [&mut founder, &mut second, &mut third].into_iter().for_each(|host| drop(terminate(&mut host.process)));
    let audit = json(cellmesh("audit").arg(root));
    assert!(
        audit["hosts"] == 4
            && audit["convicted"] == serde_json::json!([])
            && audit["statements"].as_u64() > Some(0),
        "{audit}"
    );
    assert_eq!(json(cellmesh("replay").arg(root.join("b")))["differs_at"], Value::Null);
}
