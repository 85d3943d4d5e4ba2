//! A scriptable entity, and runs that fail on any breach of the contract.

use std::sync::Arc;

use cellmesh::sim::Simulation;
use cellmesh::{Context, DVec2, Entity, EntityId, Game, Handle, List, Message, Think, Tick};

pub const K: i64 = 5;
pub const SIDE: f64 = 200.0;

/// Does whatever the test's script says, and notes what it meets.
#[derive(Entity, Clone, Debug)]
#[entity(sense = 10.0, max_speed = 30.0, radius = 1.0)]
pub struct Actor {
    #[field(position)]
    pub at: DVec2,
    pub role: u32,
    pub count: i64,
    #[field(private)]
    pub partner: Option<EntityId>,
    /// Ticks and values, in turn.
    #[field(private)]
    pub log: List<i64, 4000>,
}

#[derive(Message, Debug, PartialEq)]
pub struct Note {
    pub value: i64,
}

type Script = Arc<dyn Fn(&mut Actor, &mut Context) + Send + Sync>;

impl Actor {
    pub fn new(role: u32, x: f64, y: f64) -> Self {
        Self { at: DVec2::new(x, y), role, count: 0, partner: None, log: List::default() }
    }

    pub fn note(&mut self, world: &Context, value: i64) {
        self.log.push(world.tick().number()).and(self.log.push(value)).unwrap();
    }

    pub fn notes(&self) -> Vec<(i64, i64)> {
        self.log.chunks(2).map(|pair| (pair[0], pair[1])).collect()
    }
}

impl Think for Actor {
    fn think(&mut self, world: &mut Context) {
        world.data::<Script>()(self, world);
    }
}

impl Handle<Note> for Actor {
    fn handle(&mut self, note: Note, world: &mut Context) {
        self.note(world, note.value);
    }
}

/// A game in which actors stand at `places`. The role of each is its index, and its partner is the first.
pub fn stage(
    places: &[(f64, f64)],
    script: impl Fn(&mut Actor, &mut Context) + Send + Sync + 'static,
) -> Game {
    let places = places.to_vec();
    Game::new("stage")
        .bounds(DVec2::ZERO, DVec2::splat(SIDE))
        .data("script", Arc::new(script) as Script, &[])
        .kind::<Actor>()
        .on::<Actor, Note>()
        .on_start(move |world| {
            let mut partner = None;
            for (role, &(x, y)) in (0..).zip(&places) {
                let id = world.spawn(Actor { partner, ..Actor::new(role, x, y) });
                partner.get_or_insert(id);
            }
        })
}

pub fn start(game: &Game, cells: usize) -> Simulation {
    Simulation::builder(game).cells(cells).start().unwrap()
}

pub fn is_tick(world: &Context, number: u32) -> bool {
    world.tick() == Tick::ZERO + number
}

pub fn find(sim: &Simulation, role: u32) -> (EntityId, Actor) {
    sim.entities::<Actor>().into_iter().find(|each| each.1.role == role).expect("an actor has that role")
}

pub fn actor(sim: &Simulation, role: u32) -> Actor {
    find(sim, role).1
}

#[track_caller]
pub fn assert_sound(sim: &mut Simulation) {
    assert_eq!(sim.violations(), [""; 0]);
    assert_eq!(sim.status().stale_ticks(), 0, "{:?}", sim.stale_causes());
}

/// Runs a game on one cell and on nine, and returns the second once the two are known to agree.
#[track_caller]
pub fn run_both_ways(game: &Game, seconds: f64) -> Simulation {
    let [mut one, mut many] = [1, 9].map(|cells| start(game, cells));
    for sim in [&mut one, &mut many] {
        sim.run_seconds(seconds);
        assert_sound(sim);
    }
    assert_eq!(one.world_hash(), many.world_hash());
    many
}

/// Two places a metre apart on the line y = 50 that different cells of `cells` own, when nothing moves the masts.
pub fn border(cells: usize) -> (f64, f64) {
    let scout = stage(&[], |_, _| {}).on_start(|world| {
        // Born after tick 0, so that the masts are laid out over the bounds.
        for x in 0..SIDE as u32 {
            world.spawn_later(Tick::ZERO + 1, Actor::new(x, x.into(), 50.0));
        }
    });
    let mut sim = start(&scout, cells);
    sim.step();
    let owner = |x: u32| sim.owner(find(&sim, x).0);
    let x = (1..SIDE as u32).find(|&x| owner(x) != owner(x - 1)).expect("a border crosses the line");
    ((x - 1).into(), x.into())
}

/// A few seeds, or those that `CELLMESH_SEEDS` gives, as in `100..200`. With `CELLMESH_LOG` set, the nodes' log is shown.
pub fn seeds() -> std::ops::Range<u64> {
    if std::env::var_os("CELLMESH_LOG").is_some() {
        let _ = tracing_subscriber::fmt().without_time().with_ansi(false).with_test_writer().try_init();
    }
    let range = std::env::var("CELLMESH_SEEDS").unwrap_or("0..3".into());
    range.split_once("..").map(|(first, end)| first.parse().unwrap()..end.parse().unwrap()).unwrap()
}

/// Has the masts laid out over the bounds, as for [`border`], and these actors born in tick 1. The partner of each is
/// the one before.
pub fn cast(game: Game, places: &[(f64, f64)]) -> Game {
    let places = places.to_vec();
    game.on_start(move |world| {
        let mut partner = None;
        for (role, &(x, y)) in (0..).zip(&places) {
            partner = Some(world.spawn_later(Tick::ZERO + 1, Actor { partner, ..Actor::new(role, x, y) }));
        }
    })
}
