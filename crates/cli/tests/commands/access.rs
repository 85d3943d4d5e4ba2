//! Tokens, certificates and the commands for checkpoints.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use cellmesh::DVec2;
use cellmesh::client::Client;
use serde_json::Value;

use crate::common::*;
use crate::operating::http;
use crate::{complaint, wait_until};

const TOKEN_SECRET: &str = "what only the login service and the master know";

fn token(command: &mut Command) -> String {
    text(command).trim().into()
}

fn referral(server: &str, token: &str) -> (u16, String) {
    http(server, "GET /join", &[&format!("Authorization: Bearer {token}")])
}

#[test]
fn forged_expired_and_wrong_world_tokens_are_refused_with_the_reason() {
    let brief = token(&mut cellmesh("token --player ada --world earth --expires 1"));
    let mesh = Mesh::start("--world earth");
    let _nodes = ["cell", "gateway"].map(|role| mesh.node(role));
    let good = token(&mut cellmesh("token --player ada --world earth"));
    wait_until(|| referral(&mesh.server, &good).0 == 200 && referral(&mesh.server, &brief).0 == 401);
    for (token, words) in [
        (token(cellmesh("token --player ada --world earth").env("CELLMESH_SECRET", "a guess")), "forged"),
        (brief, "expired"),
        (token(&mut cellmesh("token --player ada")), "another world: this one is \"earth\""),
        ("for tests only".into(), "malformed"),
    ] {
        for command in ["bots --count 2", "watch"] {
            let why = complaint(cellmesh(&format!("{command} --server {} --token", mesh.server)).arg(&token));
            assert!(why.contains(words) && !why.contains(&token), "{why}");
        }
    }
}

#[test]
fn one_token_serves_many_bots_or_says_why_not_and_its_rights_hold() {
    let (_dev, server, _) = Process::dev("--cells 2 --no-guests");
    let with = |words: &str, flags: &str| {
        let token = token(&mut cellmesh(&format!("token {flags}")));
        cellmesh(&format!("{words} --server {server} --seconds 0.5 --token {token}"))
    };
    let are_all_in = |report: Value| report["connected"] == 5 && report["disconnects"] == 0;
    assert!(are_all_in(json(&mut with("bots --count 5", "--player ada"))));
    assert!(are_all_in(json(with("bots --count 5", "--player bob --seats 5").env_remove("CELLMESH_SECRET"))));
    let too_few = complaint(with("bots --count 5", "--player cy --seats 4").env_remove("CELLMESH_SECRET"));
    assert!(too_few.contains("--seats 5"), "{too_few}");

    assert!(!rows(&text(&mut with("watch --at 250,250", "--player di --rights spectate"))).is_empty());
    assert!(complaint(&mut with("watch", "--player di")).contains("token"));
    assert!(complaint(&mut with("bots --count 2", "--player di --rights spectate")).contains("token"));
}

#[test]
fn a_kicked_player_is_told_why_and_the_others_stay() {
    let (_dev, server, admin) = Process::dev("--cells 2");
    let mut bots = ["ada&co", "bob"].map(|player| {
        let token = token(&mut cellmesh(&format!("token --player {player}")));
        Process::start(
            cellmesh(&format!("bots --server {server} --count 1 --token {token}")).stderr(Stdio::piped()),
        )
    });
    let players = || json(&mut cellmesh(&format!("status --admin {admin}")))["players"].clone();
    wait_until(|| players() == 2);
    let kick = || cellmesh(&format!("kick --admin {admin}"));
    assert!(complaint(kick().arg("bob").env("CELLMESH_SECRET", "a guess")).contains("the secret is wrong"));
    assert!(complaint(kick().arg("")).contains("1 to 64 bytes"));
    assert_eq!(json(kick().args(["ada&co", "--reason", "100% camping"]))["kicked"], "ada&co");
    wait_until(|| players() == 1);
    let said = std::io::read_to_string(bots[0].child.stderr.take().unwrap()).unwrap();
    assert!(said.contains("100% camping") && bots[1].child.try_wait().unwrap().is_none(), "{said}");
}

#[test]
fn a_token_secret_replaces_the_meshs_and_opens_no_admin_route() {
    let mut dev = Process::start(
        cellmesh("dev --listen 0 --admin 0 --cells 1 --no-guests").env("CELLMESH_TOKEN_SECRET", TOKEN_SECRET),
    );
    let [server, admin] = [(); 2].map(|()| dev.line().split_whitespace().last().unwrap().to_owned());
    let own = token(
        cellmesh("token --player ada")
            .env_remove("CELLMESH_SECRET")
            .env("CELLMESH_TOKEN_SECRET", TOKEN_SECRET),
    );
    assert_eq!(referral(&server, &own).0, 200);
    assert_eq!(referral(&server, &token(&mut cellmesh("token --player ada"))).0, 401);
    assert_eq!(http(&server, "GET /join", &[]).0, 401);
    for credential in [&own, TOKEN_SECRET] {
        assert_eq!(http(&admin, "GET /status", &[&format!("Authorization: Bearer {credential}")]).0, 401);
    }
}

#[test]
fn what_cannot_be_used_is_named() {
    const DEV: &str = "dev --listen 0 --admin 0 --seconds 0";
    let folder = tempfile::tempdir().unwrap();
    issue_certificate(folder.path(), "one");
    issue_certificate(folder.path(), "two");
    for (words, cause) in [
        (format!("token --player {}", "x".repeat(65)), "longer than 64 bytes"),
        ("token --player ada --expires soon".into(), "like 90, 15m"),
        ("token --player ada --rights rule".into(), "play, spectate"),
        (format!("{DEV} --token-key one.key"), "not a public key in PEM"),
        (format!("{DEV} --token-key nothing"), "cannot read nothing"),
        (format!("{DEV} --certificate one.pem"), "--key"),
        (format!("{DEV} --certificate one.pem --key nothing"), "cannot read nothing"),
        (format!("{DEV} --certificate one.key --key one.key"), "one.key does not hold certificates"),
        (format!("{DEV} --certificate one.pem --key one.pem"), "private key in PEM"),
        (format!("{DEV} --certificate one.pem --key two.key"), "the key in two.key is not that of"),
        (format!("{DEV} --certificate-lifetime 14d"), "13 days"),
    ] {
        let said = complaint(cellmesh(&words).current_dir(&folder));
        assert!(said.contains(cause), "{words}: {said}");
    }
    assert!(
        complaint(cellmesh("token --player ada").env("CELLMESH_TOKEN_SECRET", "short")).contains("32 bytes")
    );
    for words in ["token --player ada", &format!("{DEV} --no-guests")] {
        assert!(complaint(cellmesh(words).env_remove("CELLMESH_SECRET")).contains("tokens need a secret"));
    }
}

fn issue_certificate(folder: &Path, name: &str) {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    std::fs::write(folder.join(format!("{name}.pem")), pair.cert.pem()).unwrap();
    std::fs::write(folder.join(format!("{name}.key")), pair.signing_key.serialize_pem()).unwrap();
}

/// Elsewhere the system's own store decides whom to trust, whatever `SSL_CERT_FILE` says.
#[cfg(target_os = "linux")]
#[test]
fn a_supplied_certificate_serves_https_and_follows_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let install =
        |name: &str, part: &str| std::fs::copy(path(&format!("{name}.{part}")), path(part)).unwrap();
    ["old", "new"].into_iter().for_each(|name| issue_certificate(folder.path(), name));
    ["pem", "key"].into_iter().for_each(|part| _ = install("old", part));
    let flags = format!("--cells 1 --certificate {} --key {}", path("pem").display(), path("key").display());
    let (_dev, server, admin) = Process::dev(&flags);
    let trusting = |name: &str, words: &str| {
        let mut command = cellmesh(&words.replace("http:", "https:"));
        command.env("SSL_CERT_FILE", path(&format!("{name}.pem"))).env_remove("SSL_CERT_DIR");
        command
    };
    let (status, bots) = (format!("status --admin {admin}"), format!("bots --server {server} --count 2"));
    assert!(http(&server, "GET /join", &[]).1.contains("\"tls\":true"));
    assert!(complaint(&mut trusting("new", &status)).contains("certificate"));
    let mut playing = Process::start(&mut trusting("old", &format!("{bots} --json")));
    wait_until(|| json(&mut trusting("old", &status))["players"] == 2);

    install("new", "pem");
    std::thread::sleep(Duration::from_millis(1500));
    text(&mut trusting("old", &status));
    install("new", "key");
    wait_until(|| trusting("new", &status).output().unwrap().status.success());
    assert!(complaint(&mut trusting("old", &status)).contains("certificate"));
    assert_eq!(serde_json::from_str::<Value>(&crate::terminate(&mut playing)).unwrap()["disconnects"], 0);
    assert_eq!(json(&mut trusting("new", &format!("{bots} --seconds 0")))["connected"], 2);
}

#[cfg(unix)]
#[test]
fn generated_certificates_renew_with_nobody_dropped_or_turned_away() {
    let mesh = Mesh::start("--guests");
    let _nodes = ["cell", "gateway --threads 2 --certificate-lifetime 6"].map(|words| mesh.node(words));
    let mut playing =
        Process::start(&mut cellmesh(&format!("bots --server {} --count 4 --json", mesh.server)));
    let (mut hashes, started) = (Vec::new(), Instant::now());
    while hashes.len() < 4 {
        text(&mut cellmesh(&format!("watch --server {} --seconds 0", mesh.server)));
        hashes.push(serde_json::from_str::<Value>(&http(&mesh.server, "GET /join", &[]).1).unwrap()["certificate_hash"].clone());
        hashes.dedup();
        assert!(started.elapsed() < Duration::from_secs(60), "it was not renewed");
    }
    let report: Value = serde_json::from_str(&crate::terminate(&mut playing)).unwrap();
    assert!(report["connected"] == 4 && report["disconnects"] == 0, "{report}");
}

#[test]
fn without_a_store_there_are_no_checkpoints() {
    let mesh = Mesh::start("");
    for words in ["checkpoint", "checkpoint --list", "restore", "restore 3"] {
        let mut command = cellmesh(&format!("{words} --admin {}", mesh.admin));
        assert!(complaint(&mut command).contains("start it with --store"));
        assert!(complaint(command.env("CELLMESH_SECRET", "a guess")).contains("the secret is wrong"));
    }
}

#[test]
fn the_library_s_client_joins_and_watches_any_zone_with_a_token() {
    let (_dev, server, _) = Process::dev("--cells 1 --no-guests --game market --set towns=2 --set traders=5");
    let with = |flags: &str| Client::builder(&server).token(&token(&mut cellmesh(&format!("token {flags}"))));
    let refusal = |entered: Result<Client, cellmesh::Error>| entered.err().unwrap().to_string();
    assert!(refusal(Client::join(&server, "Ada")).contains("token"));
    wait_until(|| with("--player ada").join("Ada").is_ok_and(|client| client.id().is_some()));

    let spectator = with("--player di --rights spectate").zone("town2");
    wait_until(|| spectator.clone().watch(DVec2::ZERO).is_ok_and(|client| client.zone() == "town2"));
    assert!(refusal(spectator.join("Di")).contains("only a spectator chooses a zone"));
}
