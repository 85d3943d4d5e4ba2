//! Hours with hundreds of clients: the delay of updates and the memory stay flat. It has a binary of its own because it
//! replaces the allocator.

use std::time::Duration;

use cellmesh::client::Session;
use cellmesh::sim::Simulation;
use cellmesh::{Bot, Context, DVec2, Delivery, Entity, Game, Message, Priority, Random, Think};

const SIDE: f64 = 400.0;

#[derive(Entity)]
#[entity(max_speed = 5.0)]
struct Rambler {
    #[field(position)]
    at: DVec2,
}

#[derive(Entity)]
struct Litter {
    #[field(position)]
    at: DVec2,
}

#[derive(Message)]
struct Course {
    direction: DVec2,
}

#[derive(Message)]
struct Whistle;

#[derive(Message)]
struct Postcard;

impl Think for Rambler {
    fn think(&mut self, world: &mut Context) {
        self.at = (self.at + world.input::<Course>().direction * 5.0 * world.dt())
            .clamp(DVec2::ZERO, DVec2::splat(SIDE));
        match world.random().below(100) {
            0 => world.emit(Whistle),
            1 => world.tell(Postcard),
            2 => _ = world.spawn(Litter { at: self.at }),
            _ => {}
        }
    }
}

impl Think for Litter {
    fn think(&mut self, world: &mut Context) {
        if world.random().chance(0.1) {
            world.despawn();
        }
    }
}

struct Hiker(Random);

impl Bot for Hiker {
    fn act(&mut self, session: &mut Session) {
        let _ = session.send_input(&Course { direction: self.0.direction() });
    }
}

#[test]
fn after_hours_with_hundreds_of_clients_delay_and_memory_are_as_they_were() {
    // One tick a second, so that two hours take seconds.
    let game = Game::new("ramble")
        .tick_rate(1)
        .view_range(40.0)
        .input::<Course>()
        .kind::<Rambler>()
        .kind::<Litter>();
    let game = game
        .tells::<Postcard>()
        .delivers::<Whistle>(Delivery::IndirectDiscrete { range: 40.0 }, Priority::Low);
    let game = game.bots(Hiker).on_join(|player| {
        let mut random = player.random();
        player.spawn(Rambler { at: DVec2::new(random.range(0.0..SIDE), random.range(0.0..SIDE)) })
    });
    let (mut sim, mut viewer) = (None, None);
    let mut run = |minutes: u32| {
        let mut delay_s = 0.0;
        let memory = allocation_counter::measure(|| {
            let poor = || {
                Simulation::builder(&game).client_links(
                    Duration::from_millis(50),
                    Duration::from_millis(20),
                    0.02,
                )
            };
            let sim = sim.get_or_insert_with(|| poor().cells(2).bots(200).start().unwrap());
            let viewer = *viewer.get_or_insert_with(|| sim.watch(DVec2::splat(SIDE / 2.0)));
            for _ in 0..minutes * 60 {
                sim.step();
                let now_s = sim.tick().number() as f64;
                delay_s += (now_s - sim.session(viewer).time()) / f64::from(minutes * 60);
                while sim.session(viewer).poll_event().is_some() {}
            }
            assert_eq!((sim.status().players(), sim.violations()), (200, vec![]));
        });
        (delay_s, memory.bytes_current as f64)
    };
    let ((early_delay_s, held), (late_delay_s, grown)) = (run(60), run(60));
    assert!(
        late_delay_s < early_delay_s + 0.02 && late_delay_s < 0.1,
        "{early_delay_s} s, then {late_delay_s}"
    );
    assert!(grown < 0.05 * held, "{held} bytes, then {grown} more");
}
