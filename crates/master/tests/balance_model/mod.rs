//! A small model of how cells follow the masts, with their lag and margin, and crowds to run through it.

use cellmesh_master::balance::Balancer;
use cellmesh_wire::CellId;
use cellmesh_wire::map::{LoadPoint, Mast, nearest};
use glam::DVec3;

/// Also how long a new map takes to reach the cells.
pub const TICK_S: f64 = 0.1;
pub const TICKS_PER_S: usize = 10;
const STEP_TICKS: usize = 2;
const HANDOVER_TICKS: usize = 2;
const REST_TICKS: usize = 5;
const MARGIN_S: f64 = 0.25;
const MARGIN_PART: f64 = 0.02;
const WARM_UP_TICKS: usize = 5 * TICKS_PER_S;
const SPEED: f64 = 5.0;
const MAX_SPEED: f64 = 8.0;

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A point in a box of this size about the origin.
    pub fn within(&mut self, size: DVec3) -> DVec3 {
        (DVec3::new(self.unit(), self.unit(), self.unit()) - 0.5) * size
    }

    pub fn points(&mut self, count: usize, size: DVec3) -> Vec<LoadPoint> {
        (0..count).map(|_| LoadPoint { at: self.within(size), load: 1.0 }).collect()
    }

    fn direction(&mut self, size: DVec3) -> DVec3 {
        loop {
            let point = self.within(size / size.x * 2.0);
            if point.length() <= 1.0 {
                return point.normalize();
            }
        }
    }
}

pub fn square(side: f64) -> DVec3 {
    DVec3::new(side, side, 0.0)
}

pub fn laid_out(cells: u32, points: &[LoadPoint]) -> Balancer {
    let mut balancer = Balancer::default();
    balancer.lay_out(&(0..cells).map(CellId).collect::<Vec<_>>(), points);
    balancer
}

/// Players born all over one box, who run into a second and wander there.
pub struct Players {
    random: Random,
    pen: DVec3,
    /// A position and a heading each.
    players: Vec<(DVec3, DVec3)>,
}

impl Players {
    pub fn new(seed: u64, count: usize, world: DVec3, pen: DVec3) -> Self {
        let mut random = Random(seed);
        let players = (0..count).map(|_| (random.within(world), random.direction(world))).collect();
        Self { random, pen, players }
    }

    /// Everyone's position one tick later.
    pub fn advance(&mut self) -> Vec<Option<DVec3>> {
        let outside = |at: DVec3| at.abs().cmpgt(self.pen / 2.0);
        for (at, heading) in &mut self.players {
            if self.random.unit() < TICK_S / 3.0 {
                *heading = match outside(*at).any() {
                    true => (self.random.within(self.pen) - *at).normalize(),
                    false => self.random.direction(self.pen),
                };
            }
            if !outside(*at).any() {
                *heading = DVec3::select(outside(*at + *heading * SPEED * TICK_S), -*heading, *heading);
            }
            *at += *heading * SPEED * TICK_S;
        }
        self.players.iter().map(|player| Some(player.0)).collect()
    }
}

#[derive(Clone, Copy)]
struct Ownership {
    cell: CellId,
    leaving: Option<(usize, CellId)>,
    rests_until: usize,
}

/// The cells' side: who owns what, under the map that has reached them.
pub struct Mesh {
    pub balancer: Balancer,
    pub max_speed: f64,
    pub handovers: usize,
    pub maps: usize,
    map: Vec<Mast>,
    owners: Vec<Option<Ownership>>,
    ratios: Vec<f64>,
    tick: usize,
}

impl Mesh {
    pub fn new(balancer: Balancer) -> Self {
        let (map, owners, ratios) = (balancer.masts().to_vec(), Vec::new(), Vec::new());
        Self { balancer, max_speed: MAX_SPEED, handovers: 0, maps: 0, map, owners, ratios, tick: 0 }
    }

    pub fn run(&mut self, seconds: usize, mut positions: impl FnMut() -> Vec<Option<DVec3>>) {
        for _ in 0..seconds * TICKS_PER_S {
            self.advance(&positions());
        }
    }

    /// The 95th percentile over time, after the warm-up, of the busiest cell's entities over the mean.
    pub fn imbalance(&self) -> f64 {
        let mut ratios = self.ratios.clone();
        ratios.sort_by(f64::total_cmp);
        ratios[ratios.len() * 95 / 100]
    }

    fn advance(&mut self, positions: &[Option<DVec3>]) {
        self.owners.resize(positions.len(), None);
        for (index, at) in positions.iter().enumerate() {
            self.owners[index] = at.map(|at| self.follow(self.owners[index], at));
        }
        if self.tick >= WARM_UP_TICKS {
            let owned =
                |mast: &Mast| self.owners.iter().flatten().filter(|owner| owner.cell == mast.cell).count();
            let mean = positions.iter().flatten().count().max(1) as f64 / self.map.len() as f64;
            self.ratios.push(self.map.iter().map(owned).max().unwrap() as f64 / mean);
        }
        if self.tick.is_multiple_of(STEP_TICKS) {
            let points: Vec<_> = positions.iter().flatten().map(|&at| LoadPoint { at, load: 1.0 }).collect();
            self.maps += usize::from(self.balancer.step(&points));
            self.map = self.balancer.masts().to_vec();
        }
        self.tick += 1;
    }

    fn follow(&mut self, owner: Option<Ownership>, at: DVec3) -> Ownership {
        let best = nearest(&self.map, at).unwrap();
        let Some(mut owner) = owner else {
            return Ownership { cell: best.cell, leaving: None, rests_until: 0 };
        };
        match owner.leaving {
            Some((due, cell)) if due <= self.tick => {
                self.handovers += 1;
                owner = Ownership { cell, leaving: None, rests_until: self.tick + REST_TICKS };
            }
            None if best.cell != owner.cell && self.tick >= owner.rests_until => {
                let past_margin = |own: &Mast| {
                    let apart = own.at.distance(best.at);
                    let margin = (MARGIN_S * self.max_speed).min(MARGIN_PART * apart);
                    own.power(at) - best.power(at) > 2.0 * apart * margin
                };
                if self.map.iter().find(|mast| mast.cell == owner.cell).is_none_or(past_margin) {
                    owner.leaving = Some((self.tick + HANDOVER_TICKS, best.cell));
                }
            }
            _ => {}
        }
        owner
    }
}
