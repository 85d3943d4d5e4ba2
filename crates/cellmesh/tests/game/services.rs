//! Services and observers, on loopback sockets. Faults in virtual time are in `src/service/tests.rs`.

use cellmesh::server::{Mesh, MeshBuilder};
use cellmesh::service::{Observer, Service};
use cellmesh::sim::Simulation;
use cellmesh::{Blob, Context, DVec2, Entity, EntityId, Game, Handle, Message, Think};

use crate::real_mesh::wait_until;

const SECRET: &str = "open sesame";

#[derive(Message)]
struct Ball {
    hits: u64,
}

#[derive(Message)]
struct Boulder {
    bytes: Blob<20_000>,
}

#[derive(Entity)]
struct Player {
    has_served: bool,
}

struct Wall(bool);

impl Think for Player {
    fn think(&mut self, world: &mut Context) {
        if world.data::<Wall>().0 && !std::mem::replace(&mut self.has_served, true) {
            world.send_to_service("wall", Ball { hits: 1 });
        }
    }
}

impl Handle<Ball> for Player {
    fn handle(&mut self, ball: Ball, world: &mut Context) {
        world.send_to_service("wall", Ball { hits: ball.hits + 1 });
    }
}

fn squash(has_wall: bool) -> Game {
    let game = Game::new("squash").data("wall", Wall(has_wall), &[]).kind::<Player>().on::<Player, Ball>();
    let game = game.on_start(|world| _ = world.spawn(Player { has_served: false }));
    if has_wall { game.service_takes::<Ball>("wall").service_sends::<Ball>("wall") } else { game }
}

fn mesh(game: &Game) -> MeshBuilder {
    Mesh::builder(game).secret(SECRET)
}

fn wall(mesh: &Mesh) -> Service {
    Service::new("wall", &mesh.admin_url()).unwrap().secret(SECRET)
}

/// Waits for the next ball and sends it back. Gives its hits, and the ledger after that.
fn bounce(wall: &mut Service, ledger: &[u8]) -> (u64, Vec<u8>) {
    let mut bounced = None;
    wait_until(|| {
        let mut round = wall.exchange(ledger).unwrap();
        bounced = round.next_letter().map(|letter| {
            let ball: Ball = letter.read().unwrap();
            round.send(letter.sender(), &ball).unwrap();
            (ball.hits, round.ledger())
        });
        bounced.is_some()
    });
    bounced.unwrap()
}

fn refusal(mut service: Service, ledger: &[u8]) -> String {
    let mut refusal = None;
    wait_until(|| {
        refusal = service.exchange(ledger).err();
        refusal.is_some()
    });
    refusal.unwrap().to_string()
}

#[test]
fn a_service_is_added_to_a_saved_world_goes_on_after_a_restart_and_can_start_afresh() {
    let folder = tempfile::tempdir().unwrap();
    let start =
        |has_wall| mesh(&squash(has_wall)).store(folder.path().join("world.db").to_str().unwrap()).start();
    let before = start(false).unwrap();
    assert!(refusal(wall(&before), &[]).contains("the game has no service \"wall\""));
    drop(before);

    let mesh = start(true).unwrap();
    let (hits, ledger) = bounce(&mut wall(&mesh), &[]);
    assert_eq!((hits, bounce(&mut wall(&mesh), &[]).0), (1, 1), "a round that is not saved comes again");
    let mut bereft = wall(&mesh);
    drop(mesh);
    assert_eq!(bereft.exchange(&ledger).unwrap().unconfirmed(), 1);

    let mesh = start(true).unwrap();
    assert_eq!(bounce(&mut wall(&mesh), &ledger).0, 2);
    assert!(refusal(wall(&mesh), &[]).contains("disagree"));
    let afresh = wall(&mesh).start_afresh().unwrap();
    assert_eq!(bounce(&mut wall(&mesh), &afresh).0, 2);
}

#[test]
fn a_service_is_told_what_it_lacks() {
    let mesh = mesh(&squash(true)).start().unwrap();
    assert!(refusal(wall(&mesh), &[]).contains("start it with --store"));
    assert!(refusal(wall(&mesh).secret("open barley"), &[]).contains("the secret is wrong"));
    assert!(refusal(wall(&mesh), b"\x01rubbish").contains("the ledger is a malformed"));
    assert!(Service::new("../cells", &mesh.admin_url()).err().unwrap().to_string().contains("name"));

    let mistake = |game: Game| Simulation::builder(&game).start().err().unwrap().to_string();
    assert!(
        mistake(squash(true).service_takes::<Boulder>("wall")).contains("the limit for a service is 16384")
    );
    assert!(mistake(squash(true).service_takes::<Ball>("a wall")).contains("\"a wall\""));
}

#[test]
#[should_panic(expected = "`ball` is sent to the service \"wall\", and is in no `.service_takes()`")]
fn an_entity_sends_a_service_only_what_that_takes() {
    let game = squash(false).data("other wall", Wall(true), &[]).service_sends::<Ball>("wall");
    Simulation::builder(&game).start().unwrap().run_seconds(1.0);
}

#[test]
fn a_world_with_a_desk_is_the_same_on_any_number_of_cells_and_no_client_sees_that() {
    let hashes = [1, 3].map(|cells| {
        let mut sim = Simulation::builder(&squash(true)).cells(cells).start().unwrap();
        let watcher = sim.watch(DVec2::ZERO);
        sim.run_seconds(1.0);
        assert_eq!(Vec::from_iter(sim.session(watcher).entities().map(|seen| seen.kind())), ["player"]);
        assert_eq!((sim.status().entities(), sim.status().stale_ticks(), sim.violations()), (2, 0, vec![]));
        sim.world_hash()
    });
    assert_eq!(hashes[0], hashes[1]);
}

#[derive(Entity)]
struct Post {
    #[field(position)]
    at: DVec2,
}

#[test]
fn an_observer_has_all_in_its_box_and_no_more_though_that_is_far_beyond_a_view() {
    let game = Game::new("fence").view_range(30.0).driven_kind::<Post>().on_start(|world| {
        (0..900)
            .for_each(|n| _ = world.spawn(Post { at: DVec2::new((n % 30).into(), (n / 30).into()) * 10.0 }))
    });
    let mesh = mesh(&game).cells(2).guests(false).start().unwrap();
    let within = |low, high| Observer::builder(&mesh.url()).within(DVec2::splat(low), DVec2::splat(high));
    let refusal = |builder: cellmesh::service::ObserverBuilder| builder.connect().err().unwrap().to_string();
    assert!(refusal(within(0.0, 1.0)).contains("no guests"));
    assert!(refusal(within(1.0, 0.0)).contains("lower corner first"));
    assert!(refusal(within(0.0, 1e4).secret(SECRET, "cellmesh")).contains("at most 256"));
    assert!(refusal(Observer::builder(&mesh.url()).secret(SECRET, "cellmesh")).contains("no bounds"));

    let mut observer = within(99.0, 211.0).tile(1000.0).secret(SECRET, "cellmesh").connect().unwrap();
    wait_until(|| observer.receive().unwrap() && observer.entities().count() >= 144);
    let ids: Vec<EntityId> = observer.entities().map(|post| post.id()).collect();
    assert!(ids.is_sorted_by(|a, b| a < b) && (ids.len(), observer.tiles()) == (144, 9));
    let places = observer.entities().flat_map(|post| post.position().unwrap().truncate().to_array());
    assert!(places.into_iter().all(|part| (99.0..211.0).contains(&part)));
    let tiles = |side: f64| within(0.0, side).secret(SECRET, "cellmesh").connect().unwrap().tiles();
    assert_eq!([tiles(0.0), tiles(10.0)], [1, 16]);
}
