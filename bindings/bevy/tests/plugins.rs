//! Two cells and a client, each a headless app, on loopback.

use std::time::{Duration, Instant};

use bevy_app::{App, AppExit, Update};
use bevy_ecs::prelude::*;
use cellmesh::server::Mesh;
use cellmesh::{Context, DVec2, EntityId, Examine, Findings, Game, Group};
use cellmesh_bevy::*;

#[derive(Component, cellmesh::Entity, Clone, Default)]
#[entity(sense = 50.0, max_speed = 100.0)]
struct Hero {
    #[field(position)]
    at: DVec2,
    #[field(private)]
    met: u32,
}

#[derive(Component, Group, Clone, Copy, Debug, PartialEq)]
struct Health {
    points: u32,
}

#[derive(cellmesh::Message, Clone, Copy, Debug, PartialEq)]
struct Note {
    value: u32,
}

#[derive(cellmesh::Message)]
struct Stick {
    x: f64,
}

impl Examine<Note> for Hero {
    fn examine(&mut self, _: Note, findings: Findings, _: &mut Context) {
        self.met = findings.entities.len() as u32;
    }
}

#[derive(Resource, Default)]
struct Log(Vec<u32>);

type Deed = Box<dyn FnOnce(&mut World) + Send + Sync>;

/// What to do in the next tick.
#[derive(Resource, Default)]
struct Plan(Option<Deed>);

fn hero(x: f64, points: u32) -> Birth {
    Birth::from(Hero { at: DVec2::new(x, 0.0), met: 0 }).with(Health { points })
}

fn cell(mesh: &Mesh) -> App {
    let game = Game::new("heroes").tick_rate(20).on_findings::<Hero, Note>();
    let plugin = CellPlugin::new(game)
        .master(mesh.master_address())
        .secret("for tests")
        .patience(Duration::from_millis(1));
    let plugin =
        plugin.kind_with::<Hero>(|kind| kind.predicted(&[])).component::<Hero, Health>().input::<Stick>();
    let mut app = App::new();
    app.add_plugins(plugin.message::<Note>().undelivered::<Note>().player_message::<Note>().tells::<Note>());
    app.init_resource::<Log>().init_resource::<Plan>();
    app.add_systems(Founding, |mut cell: ResMut<Cell>| {
        (0..40).for_each(|index| _ = cell.spawn(None, hero(index.into(), index)).unwrap());
    });
    let follow_plan =
        |world: &mut World| world.resource_mut::<Plan>().0.take().into_iter().for_each(|deed| deed(world));
    app.add_systems(CellTick, (follow_plan, note, admit));
    app
}

fn note(
    (mut log, mut told): (ResMut<Log>, MessageWriter<ToPlayer<Note>>),
    (mut sent, mut returned): (MessageReader<FromEntity<Note>>, MessageReader<Undelivered<Note>>),
    (mut asked, ids): (MessageReader<FromPlayer<Note>>, Query<&MeshId>),
) {
    log.0.extend(
        sent.read().map(|it| it.message.value).chain(returned.read().map(|it| 100 + it.message.value)),
    );
    for it in asked.read() {
        told.write(ToPlayer {
            from: ids.get(it.to).unwrap().0,
            message: Note { value: it.message.value + 1 },
        });
    }
}

fn admit(mut cell: ResMut<Cell>, mut joinings: MessageReader<Joining>) {
    for it in joinings.read() {
        if it.name == "foe" { cell.refuse(it, "not you") } else { cell.admit(it, hero(0.0, 77)) }.unwrap();
    }
}

/// The cells, and then any client.
struct Rig(Vec<App>);

impl Rig {
    #[track_caller]
    fn until(&mut self, mut holds: impl FnMut(&mut [App]) -> bool) {
        let started = Instant::now();
        while !holds(&mut self.0) {
            assert!(started.elapsed() < Duration::from_secs(60), "it did not happen");
            self.0.iter_mut().for_each(App::update);
        }
    }

    fn in_tick(&mut self, cell: usize, deed: impl FnOnce(&mut World) + Send + Sync + 'static) {
        self.0[cell].insert_resource(Plan(Some(Box::new(deed))));
        self.until(|apps| apps[cell].world().resource::<Plan>().0.is_none());
    }

    /// The cell that owns an entity.
    fn owner(&mut self, id: EntityId) -> usize {
        self.0.iter_mut().position(|app| owned(app).contains_key(&id)).unwrap()
    }
}

fn owned(app: &mut App) -> std::collections::BTreeMap<EntityId, u32> {
    let mut query = app.world_mut().query_filtered::<(&MeshId, &Health), Without<Ghost>>();
    query.iter(app.world()).map(|(id, health)| (id.0, health.points)).collect()
}

fn entity(world: &World, id: EntityId) -> Entity {
    world.resource::<MeshEntities>().get(id).unwrap()
}

fn get<C: Component + Clone>(app: &App, id: EntityId) -> Option<C> {
    app.world().get::<C>(app.world().resource::<MeshEntities>().get(id)?).cloned()
}

fn start() -> (Mesh, Rig) {
    let mesh = Mesh::builder(&Game::new("any")).any_game().secret("for tests").start().unwrap();
    let mut rig = Rig(vec![cell(&mesh), cell(&mesh)]);
    rig.until(|apps| apps.iter_mut().map(|app| owned(app).len()).sum::<usize>() == 40);
    (mesh, rig)
}

#[test]
fn components_replicate_and_messages_cross_between_cells() {
    let (_mesh, mut rig) = start();
    // Still entities cost nothing, so these are given work until the mesh shares them out.
    for app in &mut rig.0 {
        app.add_systems(CellTick, |mut heroes: Query<&mut Hero, Without<Ghost>>| {
            heroes.iter_mut().for_each(|mut it| it.set_changed())
        });
    }
    rig.until(|apps| {
        apps.iter_mut()
            .all(|app| owned(app).len() > 5 && app.world_mut().query::<&Hero>().iter(app.world()).len() == 40)
    });
    let pin = |world: &mut World| {
        let ids: Vec<_> = world.query_filtered::<&MeshId, Without<Ghost>>().iter(world).copied().collect();
        ids.iter().for_each(|id| world.resource_mut::<Cell>().act(id.0, |world| world.pin(true)).unwrap());
    };
    (0..30).for_each(|round| rig.in_tick(round % 2, pin));
    let [(ours, points), (theirs, _)] = [0, 1].map(|cell| owned(&mut rig.0[cell]).pop_first().unwrap());

    rig.in_tick(1, move |world| {
        assert!(
            world.resource_mut::<Cell>().act(ours, |_| ()).unwrap_err().to_string().contains("is a ghost")
        );
        world.get_mut::<Health>(entity(world, ours)).unwrap().points = 999;
        world.get_mut::<Health>(entity(world, theirs)).unwrap().points = 500;
        world.write_message(ToEntity { from: theirs, to: ours, message: Note { value: 1 } });
    });
    assert_eq!(get(&rig.0[1], ours), Some(Health { points }));
    rig.until(|apps| {
        get(&apps[0], theirs) == Some(Health { points: 500 }) && apps[0].world().resource::<Log>().0 == [1]
    });

    let everywhere = cellmesh::Query::area(cellmesh::Shape::ball(1000.0), DVec2::ZERO);
    rig.in_tick(0, move |world| {
        world.resource_mut::<Cell>().act(ours, |world| world.ask(everywhere, Note { value: 0 })).unwrap()
    });
    rig.until(|apps| get::<Hero>(&apps[0], ours).unwrap().met == 39);

    // A ghost comes back, and an owned entity does not.
    rig.in_tick(0, move |world| _ = world.despawn(entity(world, theirs)));
    assert_eq!(get(&rig.0[0], theirs), Some(Health { points: 500 }));
    rig.in_tick(1, move |world| _ = world.despawn(entity(world, theirs)));
    rig.until(|apps| apps.iter().all(|app| app.world().resource::<MeshEntities>().get(theirs).is_none()));
    rig.in_tick(0, move |world| {
        world.write_message(ToEntity { from: ours, to: theirs, message: Note { value: 2 } });
        assert!(world.resource_mut::<Cell>().spawn(None, hero(0.0, 0)).is_err());
        world.resource_mut::<Cell>().spawn(Some(ours), hero(3.0, 600)).unwrap();
    });
    rig.until(|apps| apps[0].world().resource::<Log>().0 == [1, 102]);

    // An exit waits until the cell is empty.
    rig.0[0].world_mut().write_message(AppExit::from_code(7));
    rig.0[0].update();
    rig.until(|apps| apps[0].should_exit() == Some(AppExit::from_code(7)));
    assert_eq!((owned(&mut rig.0[0]).len(), rig.owner(ours)), (0, 1));
    let all = owned(&mut rig.0[1]);
    assert!(all.len() == 40 && all.values().any(|&points| points == 600));
    assert_eq!(get::<Hero>(&rig.0[1], ours).unwrap().met, 39);
}

#[test]
fn a_client_is_shown_the_world_and_predicts_its_own_entity() {
    let (mesh, mut rig) = start();
    let plugin =
        ClientPlugin::new().kind::<Hero>().component::<Hero, Health>().hears::<Note>().sends::<Note>();
    let mut app = App::new();
    app.add_plugins(plugin.predict(|hero: &mut Hero, stick: &Stick, dt| hero.at.x += stick.x * dt));
    app.init_resource::<Log>().add_systems(
        Update,
        |mut log: ResMut<Log>, mut told: MessageReader<FromMesh<Note>>| {
            log.0.extend(told.read().map(|it| it.message.value));
        },
    );
    app.world_mut().resource_mut::<Client>().join(&mesh.url(), "foe", None);
    rig.0.push(app);
    let is_refused = |end: Disconnected| end.reason.to_string().contains("not you");
    rig.until(|apps| apps[2].world_mut().resource_mut::<Messages<Disconnected>>().drain().any(is_refused));

    let world = rig.0[2].world_mut();
    world.resource_mut::<Client>().join(&mesh.url(), "friend", None);
    world.write_message(ToMesh(Note { value: 8 }));
    world.resource_mut::<Intent<Stick>>().input.x = 10.0;
    rig.until(|apps| apps[2].world().resource::<Log>().0 == [9] && !owned(&mut apps[2]).is_empty());
    let (me, points) = owned(&mut rig.0[2]).pop_first().unwrap();
    // No cell moves it, so only the prediction can have.
    rig.until(|apps| get::<Hero>(&apps[2], me).unwrap().at.x > 0.0);
    let has_input = |app: &mut App| {
        app.world_mut().query::<&Input<Stick>>().iter(app.world()).any(|it| it.input.x == 10.0)
    };
    rig.until(|apps| apps.iter_mut().any(has_input));
    let count =
        |app: &mut App| app.world_mut().query_filtered::<&Health, With<Ghost>>().iter(app.world()).len();
    rig.until(|apps| count(&mut apps[2]) == 40);
    assert_eq!(points, 77);

    rig.0[2].world_mut().resource_mut::<Client>().leave();
    rig.until(|apps| count(&mut apps[2]) == 0 && apps.iter().all(|app| get::<Hero>(app, me).is_none()));
}
