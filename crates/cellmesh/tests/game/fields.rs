//! Every type of field, exact between cells and rounded for clients, and who sees which.

use cellmesh::{
    Blob, Choice, Context, DVec2, DVec3, Entity, EntityId, Game, List, Quat, Text, Think, Tick, Vec2,
};

use crate::harness::*;

#[derive(Choice, Clone, Copy, Debug, PartialEq)]
enum Mood {
    Calm,
    Cross,
}

#[derive(Entity, Clone, Debug, PartialEq)]
struct Sampler {
    #[field(position, step = 0.25)]
    at: DVec3,
    flag: bool,
    small: i8,
    large: u64,
    least: i64,
    exact: f64,
    #[field(step = 0.1)]
    rounded: f32,
    #[field(step = 0.5)]
    velocity: Vec2,
    #[field(angle, bits = 4)]
    yaw: f32,
    #[field(bits = 12)]
    rotation: Quat,
    mood: Mood,
    target: Option<EntityId>,
    timer: Tick,
    name: Text<16>,
    bytes: Blob<4>,
    route: List<DVec2, 3>,
    #[field(owner)]
    ammo: u16,
    #[field(server)]
    armour: u16,
    #[field(private)]
    secret: u16,
}

fn sampler() -> Sampler {
    Sampler {
        at: DVec3::new(1e9 + 0.3, -0.4, 7.0),
        flag: true,
        small: -128,
        large: u64::MAX,
        least: i64::MIN,
        exact: 0.1 + 0.2,
        rounded: 2.34,
        velocity: Vec2::new(-1.3, 0.2),
        yaw: 1.5,
        rotation: Quat::from_rotation_y(2.0) * Quat::from_rotation_x(-0.7),
        mood: Mood::Cross,
        target: Some(EntityId::from_bits(77)),
        timer: Tick::NEVER,
        name: Text::new("Zoë").unwrap(),
        bytes: Blob::new(&[0, 255]).unwrap(),
        route: List::new([DVec2::X, DVec2::splat(0.1)]).unwrap(),
        ammo: 1,
        armour: 2,
        secret: 3,
    }
}

impl Think for Sampler {
    fn think(&mut self, world: &mut Context) {
        if is_tick(world, 60) {
            (self.target, self.name, self.mood, self.ammo) = (None, Text::default(), Mood::Calm, 9);
            self.route.remove(0);
        }
    }
}

fn game() -> Game {
    Game::new("sampler").kind::<Sampler>().on_join(|player| player.spawn(sampler()))
}

#[test]
fn every_field_survives_a_handover_exactly() {
    let mut sim = start(&game().on_start(|world| _ = world.spawn(sampler())), 2);
    let id = sim.entities::<Sampler>()[0].0;
    sim.drain(sim.owner(id).unwrap()).unwrap();
    sim.run_seconds(1.0);
    assert_eq!((sim.get::<Sampler>(id), sim.status().handovers()), (Some(sampler()), 1));
}

#[test]
fn a_client_gets_public_fields_as_declared_and_only_the_owner_gets_owner_fields() {
    let mut sim = start(&game(), 2);
    let (owner, other) = (sim.join("owner"), sim.watch(DVec2::ZERO));
    sim.run_seconds(1.0);
    let id = sim.session(owner).id().unwrap();
    let (seen, truth) = (sim.session(other).get(id).unwrap(), sampler());
    assert_eq!((seen.kind(), seen.position()), ("sampler", Some(DVec3::new(1e9 + 0.25, -0.5, 7.0))));
    assert_eq!(
        (seen.get("flag"), seen.get("small"), seen.get("mood")),
        (Some(true), Some(truth.small), Some(truth.mood))
    );
    assert_eq!(
        (seen.get("large"), seen.get("least"), seen.get("exact")),
        (Some(u64::MAX), Some(i64::MIN), Some(truth.exact))
    );
    assert_eq!((seen.get("rounded"), seen.get("velocity")), (Some(2.3f32), Some(Vec2::new(-1.5, 0.0))));
    assert_eq!((seen.get("yaw"), seen.get("timer")), (Some(std::f32::consts::FRAC_PI_2), Some(Tick::NEVER)));
    assert!(seen.get::<Quat>("rotation").unwrap().dot(truth.rotation).abs() > 0.99999);
    assert_eq!((seen.get("target"), seen.get("name")), (Some(truth.target), Some(truth.name)));
    assert_eq!((seen.get("bytes"), seen.get("route")), (Some(truth.bytes), Some(truth.route)));
    assert_eq!((seen.get::<u8>("flag"), seen.get::<u16>("nothing")), (None, None));
    assert_eq!(["ammo", "armour", "secret"].map(|name| seen.get::<u16>(name)), [None; 3]);
    let me = sim.session(owner).me().unwrap();
    assert_eq!(["ammo", "armour", "secret"].map(|name| me.get::<u16>(name)), [Some(1), None, None]);

    sim.run_seconds(1.5);
    let me = sim.session(owner).me().unwrap();
    assert_eq!((me.get("target"), me.get("name")), (Some(None::<EntityId>), Some(Text::<16>::default())));
    assert_eq!((me.get("mood"), me.get("ammo")), (Some(Mood::Calm), Some(9u16)));
    assert_eq!(me.get("route"), List::<DVec2, 3>::new([DVec2::splat(0.1)]).ok());
}
