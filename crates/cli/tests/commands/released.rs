//! What each release saved and sent, from release/fixtures, against today's product.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use cellmesh_client::{Client, Event};
use cellmesh_net::http::Remote;
use cellmesh_net::quic::{ClientEvent, QuicClient};
use cellmesh_wire::play::Visit;
use cellmesh_wire::{EntityId, Time};

use crate::common::*;

const MESSAGE: u8 = 0;
/// It answers a mark, and marks come at other times in every visit.
const NOTED: [u8; 2] = [MESSAGE, 5];

fn fixtures(name: &str) -> Vec<PathBuf> {
    let releases = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../release/fixtures")).unwrap();
    let files: Vec<_> = releases.map(|folder| folder.unwrap().path().join(name)).collect();
    assert!(!files.is_empty());
    files
}

fn visits() -> impl Iterator<Item = String> {
    fixtures("visit.txt").into_iter().map(|path| std::fs::read_to_string(path).unwrap())
}

/// Each frame, after whether it went to the client.
fn frames(visit: &str) -> impl Iterator<Item = (bool, Vec<u8>)> {
    visit.lines().filter(|line| line.starts_with(['<', '>'])).map(|line| {
        let bytes = (2..line.len()).step_by(2).map(|at| u8::from_str_radix(&line[at..at + 2], 16).unwrap());
        (line.starts_with('<'), bytes.collect())
    })
}

fn has_heard_its_greeting(client: &mut Client) -> bool {
    let is_it = |record: &[u8]| String::from_utf8_lossy(record).contains("hello to all");
    std::iter::from_fn(|| client.poll_event())
        .any(|event| matches!(event, Event::Message(_, it) if is_it(&it.record)))
}

#[test]
fn a_world_that_a_release_saved_goes_on_with_all_its_gold() {
    for saved in fixtures("market.db") {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("market.db");
        std::fs::write(&path, std::fs::read(saved).unwrap()).unwrap();
        let checkpoint =
            cellmesh_store::open(path.to_str().unwrap()).unwrap().load_newest().unwrap().unwrap().1;
        let market = "--game market --set traders=30 --set towns=2 --set close_after=0";
        let (_dev, _, admin) = Process::dev(&format!("{market} --store {}", path.display()));
        for (zone, tick) in [("main", checkpoint.tick), ("town2", checkpoint.zones[0].1.tick)] {
            wait_until(|| {
                let status =
                    cellmesh(&format!("status --json --zone {zone} --admin {admin}")).output().unwrap();
                let status: serde_json::Value = serde_json::from_slice(&status.stdout).unwrap_or_default();
                status["incarnation"].as_u64() > Some(0) && status["tick"].as_i64() > Some(tick.0 + 90)
            });
        }
        let dump = |zone| rows(&text(&mut cellmesh(&format!("dump --zone {zone} --admin {admin}"))));
        let all = ["main", "town2"].map(dump).concat();
        assert_eq!((all.len(), all.iter().map(|row| number(row, "gold")).sum()), (66, 66_000.0));
        assert!(all.iter().any(|row| row["kind"] == "trader" && row["gold"] != "1000"));
        assert!(all.iter().any(|row| row["kind"] == "caravan" && number(row, "journeys") > 0.0));
    }
}

#[test]
fn what_a_release_sent_to_a_client_is_read_as_it_was() {
    for visit in visits() {
        let mut client = Client::new(&Visit::Play("Ada".into()));
        for (_, frame) in frames(&visit).filter(|frame| frame.0) {
            let handle = if frame[0] == MESSAGE { Client::handle_message } else { Client::handle_datagram };
            handle(&mut client, Time(0), &frame[1..]).unwrap();
        }
        let held: Vec<Vec<_>> =
            visit.lines().filter_map(|line| Some(line.strip_prefix("= ")?.split(' ').collect())).collect();
        assert!(held.len() > 8 && held.len() == client.view().iter().count());
        for entity in held {
            let seen = client.view().get(EntityId(entity[0].parse().unwrap())).unwrap();
            let at = seen.position(client.frame()).unwrap_or_default();
            let then = cellmesh::DVec2::new(entity[1].parse().unwrap(), entity[2].parse().unwrap());
            assert!(at.truncate().distance(then) < 1e-4, "{entity:?} is at {at}");
        }
        assert!(has_heard_its_greeting(&mut client));
    }
}

#[test]
fn what_a_client_of_a_release_sent_still_plays() {
    for visit in visits() {
        let (_dev, server, _) = Process::dev("--cells 2");
        let (address, pins) = Remote::new(&server).unwrap().find_gateway(None).unwrap();
        let mut quic = QuicClient::connect(address, pins).unwrap();
        let (mut reader, mut events, started) =
            (Client::new(&Visit::Play("Ada".into())), Vec::new(), Instant::now());
        let (mut updates_then, mut places) = (0, Vec::new());
        for (is_to_client, frame) in frames(&visit).filter(|frame| frame.1 != NOTED) {
            match (is_to_client, frame[0]) {
                (false, MESSAGE) => quic.send_message(&frame[1..]),
                (false, _) => quic.send_datagram(&frame[1..]),
                (true, MESSAGE) => {}
                (true, _) => updates_then += 1,
            }
            // Nothing may be acknowledged before it has been sent.
            while reader.stats().updates < updates_then {
                assert!(
                    started.elapsed() < Duration::from_secs(60),
                    "{} updates have come",
                    reader.stats().updates
                );
                quic.flush(Instant::now());
                std::thread::sleep(Duration::from_millis(2));
                quic.receive(Instant::now(), &mut events);
                events.sort_by_key(|event| !matches!(event, ClientEvent::Message(_)));
                for event in events.drain(..) {
                    match event {
                        ClientEvent::Connected => {}
                        ClientEvent::Message(message) => reader.handle_message(Time(0), &message).unwrap(),
                        ClientEvent::Datagram(datagram) => {
                            reader.handle_datagram(Time(0), &datagram).unwrap()
                        }
                        ClientEvent::Closed(reason) => panic!("{reason}"),
                    }
                }
                places.extend(reader.entity().and_then(|id| reader.view().get(id)?.position(reader.frame())));
            }
        }
        // It runs east and then north, of which an edge or a wall may stop one.
        let way = places[places.len() - 1] - places[0];
        assert!(way.max_element() > 1.0 && reader.stats().updates > 30, "it has run {way}");
        assert!(has_heard_its_greeting(&mut reader));
    }
}
