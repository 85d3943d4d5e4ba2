//! What sleeping entities cost a real mesh whose borders are moving.

use std::time::Duration;

use cellmesh::server::Mesh;
use cellmesh::{Context, DVec2, Entity, Game, Think};

use crate::Scorecard;
use crate::thousand::cpu_seconds;

const SIDE: f64 = 2000.0;
const AWAKE: usize = 5000;
const ASLEEP: usize = 200_000;

#[derive(Entity)]
#[entity(sense = 20.0, max_speed = 5.0)]
struct Thing {
    #[field(position)]
    at: DVec2,
    heading: DVec2,
}

impl Think for Thing {
    fn think(&mut self, world: &mut Context) {
        if self.heading == DVec2::ZERO {
            return world.sleep();
        }
        self.at += self.heading * 5.0 * world.dt();
    }
}

fn cores(sleepers: usize) -> f64 {
    let game = Game::new("things").kind::<Thing>().on_start(move |world| {
        let mut random = world.random();
        for index in 0..AWAKE + sleepers {
            let at = DVec2::new(random.range(0.0..SIDE), random.range(0.0..SIDE));
            world.spawn(Thing {
                at,
                heading: if index < AWAKE { (random.direction() + DVec2::X) / 2.0 } else { DVec2::ZERO },
            });
        }
    });
    let _mesh = Mesh::builder(&game).cells(4).start().unwrap();
    std::thread::sleep(Duration::from_secs(10));
    let before = cpu_seconds(std::process::id());
    std::thread::sleep(Duration::from_secs(20));
    (cpu_seconds(std::process::id()) - before) / 20.0
}

pub fn measure(card: &mut Scorecard) {
    let (without, with) = (cores(0), cores(ASLEEP));
    card.note("cores for 5,000 moving entities on 4 cells", without);
    card.note("cores with 200,000 asleep among them", with);
    let share = (with - without).max(0.0) / ASLEEP as f64 / (without / AWAKE as f64);
    card.check("a sleeper's cost, over a mover's", share, 0.0..=0.02);
}
