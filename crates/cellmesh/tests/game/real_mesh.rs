//! The mesh as a library, on loopback sockets. Nothing here depends on how fast the machine is.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use cellmesh::client::{Client, Event};
use cellmesh::server::{Cell, Engine, Mesh, Scene, Turn};
use cellmesh::{DVec2, DVec3, Entity, Game, Message};

use crate::harness::*;
use crate::players::{Double, Stick, playground};

const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "it did not happen");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn exchange(client: &mut Client) {
    client.flush();
    client.receive().unwrap();
}

#[test]
fn clients_of_two_gateways_play_in_one_world_and_are_told_when_it_stops() {
    let mesh = Mesh::builder(&playground(10.0).grace_seconds(300)).cells(2).gateways(2).start().unwrap();
    let (mut ada, mut watcher) =
        (Client::join(&mesh.url(), "ada").unwrap(), Client::watch(&mesh.url(), DVec2::ZERO).unwrap());
    assert!(Client::join(&mesh.url(), "troll").err().unwrap().to_string().contains("refused: no trolls"));
    let (id, request, mut sent) = (ada.id().unwrap(), ada.request(&Double { value: 21 }).unwrap(), 0);
    wait_until(|| {
        sent += i64::from(sent < 40 && ada.send_input(&Stick { number: sent, speed: 30.0 }).unwrap());
        [&mut ada, &mut watcher].into_iter().for_each(exchange);
        watcher.get(id).and_then(|seen| seen.get("count")) == Some(40i64)
    });
    let reply = std::iter::from_fn(|| ada.poll_event()).find_map(|event| match event {
        Event::Message(message) if message.reply_to() == Some(request) => message.read(),
        _ => None,
    });
    assert_eq!(reply, Some(Note { value: 42 }));

    drop(ada);
    wait_until(|| {
        exchange(&mut watcher);
        watcher.get(id).is_none()
    });
    drop(mesh);
    wait_until(|| watcher.receive().is_err());
    assert!(watcher.receive().unwrap_err().to_string().contains("the server is stopping"));
}

#[derive(Entity)]
#[entity(max_speed = 50.0)]
struct Barrel {
    #[field(position)]
    at: DVec3,
}

#[test]
fn an_engine_drives_a_cell_from_its_own_loop_given_the_secret() {
    let game = Game::new("barrels").driven_kind::<Barrel>();
    let game = game.on_start(|world| _ = world.spawn(Barrel { at: DVec3::ZERO }));
    let mesh = Mesh::builder(&game).cells(0).secret("open sesame").start().unwrap();
    let refusal = Cell::builder(&game, mesh.master_address(), "open barley").join().err().unwrap();
    assert!(refusal.to_string().contains("secret"), "{refusal}");

    let mut cell = Cell::builder(&game, mesh.master_address(), "open sesame").join().unwrap();
    let mut heights = Vec::new();
    wait_until(|| {
        while let Some(mut tick) = cell.begin_tick(Duration::ZERO).unwrap() {
            while let Some(mut turn) = tick.next_turn() {
                heights.extend(turn.update(|barrel: &mut Barrel, _| {
                    std::mem::replace(&mut barrel.at.z, heights.len() as f64 + 1.0)
                }));
            }
        }
        heights.len() >= 5
    });
    assert_eq!(heights[..5], [0.0, 1.0, 2.0, 3.0, 4.0]);
}

#[derive(Message)]
struct Where;

#[test]
fn slow_work_runs_off_the_tick_and_a_panic_in_game_code_is_reported() {
    let game = stage(&[(1.0, 1.0)], |actor, world| {
        if actor.count == 0 {
            world.offload(Where);
        }
        actor.count += 1;
        assert!(actor.notes().iter().all(|note| note.1 == 0), "this test's game panics on purpose");
    });
    let game = game.job(|Where, _| Note { value: (std::thread::current().name() == Some("worker")).into() });
    let mut mesh = Mesh::builder(&game).start().unwrap();
    wait_until(|| !mesh.status().unwrap().set_aside().is_empty());
    assert_eq!((mesh.status().unwrap().panics(), mesh.status().unwrap().entities()), (3, 1));
}

#[test]
fn a_mesh_that_has_lost_a_cell_is_still_saved_when_it_stops() {
    static STEPS: AtomicU32 = AtomicU32::new(0);
    struct Brittle;
    impl Engine for Brittle {
        fn step(&mut self, _: &mut Scene<'_>) {
            assert!(STEPS.fetch_add(1, Ordering::Relaxed) != 150, "this test's engine panics on purpose");
        }
        fn write(&mut self, _: &mut Turn<'_>) {}
    }
    let game = stage(&[(1.0, 1.0), (90.0, 90.0)], |actor, _| actor.count += 1).engine(|| Brittle);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("world.db").display().to_string();
    let mesh = Mesh::builder(&game).cells(2).store(&path).start().unwrap();
    wait_until(|| STEPS.load(Ordering::Relaxed) > 210);
    mesh.stop().unwrap();
    assert!(cellmesh_store::open(&path).unwrap().list().unwrap()[0].tick.0 > 75);
}
