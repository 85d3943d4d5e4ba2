//! One game, run by `think` and by an engine with objects of its own, in the simulator.

use std::collections::BTreeMap;

use cellmesh_cell::{Cell, Mail, Occasion};
use cellmesh_wire::Tag;

use super::{CellEvent, EngineTick, Runner};
use crate::__private::{from_record, to_record};
use crate::binding::{Change, Fault};
use crate::client::Session;
use crate::game::foreign::{self, Awaited};
use crate::game::merge;
use crate::sim::Simulation;
use crate::{
    Accept, Bot, CellId, Context, DVec2, DVec3, Entity, EntityId, Game, Handle, Message, Random, Refusal,
    Request, Settle, State, Think,
};

pub type Script = Box<dyn FnMut(&mut EngineTick<'_>) + Send>;

pub fn run_script(runner: &mut Runner, cell: &mut Cell) -> bool {
    let Some((mut stage, mut script)) = runner.script.take() else { return false };
    let now = cell.senses().unwrap().tick();
    let mut tick = EngineTick { cell, runner, stage: &mut stage };
    tick.open(now);
    script(&mut tick);
    tick.close();
    runner.close_tick(cell);
    runner.script = Some((stage, script));
    true
}

const SIDE: f64 = 100.0;
const WALKERS: u32 = 60;

#[derive(Entity, Clone, Default)]
#[entity(sense = 12.0, max_speed = 12.0)]
struct Walker {
    #[field(position)]
    at: DVec2,
    gold: u32,
    /// It does nothing but handle what comes, so an engine lets it fall asleep.
    is_idle: bool,
    is_child: bool,
    #[field(private)]
    way: DVec2,
    #[field(private)]
    returned: u32,
}

#[derive(Entity, Default)]
struct Bank {
    gold: u32,
}

#[derive(Message)]
struct Pay {
    gold: u32,
}

#[derive(Message)]
struct Loan {
    gold: u32,
}

impl Request for Loan {
    type Reply = Pay;
}

#[derive(Message)]
struct Stick {
    way: DVec2,
}

impl Think for Walker {
    fn think(&mut self, world: &mut Context) {
        let mut random = world.random();
        if self.is_idle {
            return;
        } else if random.chance(0.05) {
            // Some of these moves are clamped.
            self.way = (DVec2::splat(SIDE / 2.0) - self.at) / SIDE + random.direction();
        }
        self.at += (self.way + world.input::<Stick>().way) * 10.0 * world.dt();
        let near = world.nearby(12.0).first().map(|each| each.id());
        match (world.random().bits() % 60, near.filter(|_| self.gold > 0)) {
            (0..=5, Some(near)) => (self.gold -= 1, world.send(near, Pay { gold: 1 })).1,
            (6..=8, Some(near)) => (self.gold -= 1, world.offer(near, Loan { gold: 1 })).1,
            (9, _) => world
                .worldwide::<Bank>()
                .for_each(|(id, bank)| world.send(id, Pay { gold: bank.gold % 7 + 1 })),
            (10, _) if random.chance(0.1) => world.teleport(random.direction() * 40.0 + SIDE / 2.0),
            (11, _) if !self.is_child => _ = world.spawn(Self { is_child: true, ..self.clone() }),
            (12..=15, _) if self.is_child => world.despawn(),
            _ => {}
        }
    }
}

impl Handle<Pay> for Walker {
    fn handle(&mut self, pay: Pay, world: &mut Context) {
        self.gold += pay.gold;
        if self.is_child {
            world.despawn();
        }
    }
}

impl crate::Reclaim<Pay> for Walker {
    fn reclaim(&mut self, pay: Pay, _: &mut Context) {
        self.returned += pay.gold;
    }
}

impl Accept<Loan> for Walker {
    fn accept(&mut self, loan: Loan, _: &mut Context) -> Option<Pay> {
        self.gold += loan.gold;
        self.gold.is_multiple_of(2).then_some(Pay { gold: 2 })
    }
}

impl Settle<Loan> for Walker {
    fn settle(&mut self, loan: Loan, outcome: Result<Pay, Refusal>, _: &mut Context) {
        self.gold += outcome.map_or(loan.gold, |pay| pay.gold);
    }
}

impl Handle<Pay> for Bank {
    fn handle(&mut self, pay: Pay, _: &mut Context) {
        self.gold += pay.gold;
    }
}

struct Circler(Random);

impl Bot for Circler {
    fn act(&mut self, session: &mut Session) {
        while session.poll_event().is_some() {}
        _ = session.send_input(&Stick { way: self.0.direction() });
    }
}

fn first_walkers() -> impl Iterator<Item = Walker> {
    let mut random = Random::new(1);
    (0..WALKERS).map(move |index| {
        let at = DVec2::new(random.range(0.0..SIDE), random.range(0.0..SIDE));
        Walker { at, gold: 100, is_idle: index % 3 == 0, ..Walker::default() }
    })
}

fn newcomer() -> Walker {
    Walker { at: DVec2::splat(SIDE / 2.0), ..Walker::default() }
}

fn rules() -> Game {
    let game = Game::new("walk").bounds(DVec2::ZERO, DVec2::splat(SIDE)).input::<Stick>().bots(Circler);
    game.on_offer::<Walker, Loan>().on_settle::<Walker, Loan>()
}

fn in_rust() -> Game {
    let game = rules().kind::<Walker>().driven_kind::<Bank>().on::<Bank, Pay>();
    let game =
        game.on::<Walker, Pay>().on_undelivered::<Walker, Pay>().on_join(|player| player.spawn(newcomer()));
    game.on_start(|world| {
        first_walkers().for_each(|walker| _ = world.spawn(walker));
        world.spawn(Bank::default());
    })
}

fn in_an_engine() -> Game {
    let game = foreign::kind::<Bank>(foreign::kind::<Walker>(rules(), |kind| kind), |kind| kind);
    let game = foreign::message::<Pay>(foreign::message::<Pay>(game, Awaited::Sent), Awaited::Undelivered);
    let mut game = game.for_engine().unwrap();
    game.foreign.script = Some(|| {
        let mut engine = Engine::default();
        Box::new(move |tick| engine.run(tick))
    });
    game
}

/// It reads an entity only when it is told to.
#[derive(Default)]
struct Engine {
    objects: BTreeMap<u32, (EntityId, Tag, bool)>,
    walkers: BTreeMap<EntityId, Walker>,
    banks: BTreeMap<EntityId, Bank>,
}

fn read<T: Entity>(tick: &mut EngineTick<'_>, id: EntityId) -> Option<T> {
    tick.read(id, T::TAG).ok().map(|(at, record)| from_record(at, record))
}

fn write<T: Entity>(tick: &mut EngineTick<'_>, id: EntityId, state: &T) {
    merge(state, tick.write(id, T::TAG).unwrap(), &mut Vec::new());
}

impl Engine {
    fn run(&mut self, tick: &mut EngineTick<'_>) {
        while let Some(event) = tick.next_event() {
            self.handle(tick, event);
        }
        let mut owned = 0;
        for &(id, kind, is_owned) in self.objects.values() {
            owned += u64::from(is_owned);
            if kind == Bank::TAG {
                assert_eq!(read::<Bank>(tick, id).unwrap().gold, self.banks[&id].gold);
                continue;
            }
            let (walker, truth) = (self.walkers.get_mut(&id).unwrap(), read::<Walker>(tick, id).unwrap());
            assert_eq!((walker.at, to_record(walker)), (truth.at, to_record(&truth)));
            if !is_owned {
                assert_eq!(tick.write(id, kind).err(), Some(Fault::NotOwned(id)));
            } else if !walker.is_idle {
                let think = |world: &mut Context| (!world.is_despawned()).then(|| walker.think(world));
                tick.act(id, think).unwrap();
                write(tick, id, walker);
            }
        }
        // Entities that have been inherited asleep are promoted a tick later.
        assert!(owned <= tick.cell.report().entities);
    }

    fn handle(&mut self, tick: &mut EngineTick<'_>, event: CellEvent) {
        match event {
            CellEvent::Object(change, subject) => {
                let (id, kind) = (subject.id, subject.kind);
                let before = self.objects.remove(&subject.slot);
                let (expected, after) = match change {
                    Change::Create => (None, Some(false)),
                    Change::Promote => (Some(false), Some(true)),
                    Change::Update => (Some(before.unwrap().2), Some(before.unwrap().2)),
                    Change::Demote => (Some(true), Some(false)),
                    Change::Destroy => (Some(false), None),
                };
                assert_eq!(before, expected.map(|is_owned| (id, kind, is_owned)), "{change:?}");
                self.objects.extend(after.map(|is_owned| (subject.slot, (id, kind, is_owned))));
                self.walkers.extend(read(tick, id).map(|walker| (id, walker)));
                self.banks.extend(read(tick, id).map(|bank| (id, bank)));
            }
            CellEvent::Found => {
                first_walkers()
                    .for_each(|it| _ = tick.plant(Walker::TAG, it.at.extend(0.0), to_record(&it)).unwrap());
                tick.plant(Bank::TAG, DVec3::ZERO, Vec::new()).unwrap();
            }
            CellEvent::Join(join, ..) => {
                tick.admit(join, Walker::TAG, newcomer().at.extend(0.0), Vec::new()).unwrap()
            }
            CellEvent::Mail(to, Mail { occasion, record, .. }) => {
                let pay: Pay = from_record(DVec3::ZERO, &record);
                if let Some(bank) = self.banks.get_mut(&to.id) {
                    bank.gold += pay.gold;
                    return write(tick, to.id, bank);
                }
                let walker = self.walkers.get_mut(&to.id).unwrap();
                let handle = |world: &mut Context| match occasion {
                    Occasion::Returned => crate::Reclaim::reclaim(walker, pay, world),
                    _ => walker.handle(pay, world),
                };
                tick.act(to.id, handle).unwrap();
                write(tick, to.id, walker);
            }
            _ => {}
        }
    }
}

fn run(game: &Game, cells: usize) -> Simulation {
    let mut sim = Simulation::builder(game).cells(cells).start().unwrap();
    sim.run_seconds(8.0);
    assert_eq!((sim.violations(), sim.stale_causes()), (vec![], vec![]));
    sim
}

#[test]
fn an_engine_makes_the_world_that_think_makes_on_any_number_of_cells() {
    let truth = run(&in_rust(), 1);
    let walkers = truth.entities::<Walker>();
    assert!(
        walkers.iter().any(|(_, it)| it.returned > 0)
            && walkers.iter().any(|(_, it)| it.is_idle && it.gold > 100)
    );
    assert!(truth.entities::<Bank>()[0].1.gold > 0);
    assert_eq!(run(&in_an_engine(), 1).world_hash(), truth.world_hash());
    let mut meshed = run(&in_an_engine(), 6);
    assert_eq!(meshed.world_hash(), truth.world_hash());
    assert!(meshed.status().handovers() > 50);
}

#[test]
fn an_engine_and_think_hand_entities_to_each_other() {
    let mut sim = Simulation::builder(&in_an_engine()).cells(2).start().unwrap();
    sim.add_cell(&in_rust()).unwrap();
    sim.run_seconds(4.0);
    sim.drain(CellId::from_number(1)).unwrap();
    sim.run_seconds(4.0);
    let mut truth = run(&in_rust(), 1);
    truth.step();
    assert_eq!((sim.tick(), sim.world_hash()), (truth.tick(), truth.world_hash()));
    let owners: std::collections::BTreeSet<_> =
        sim.entities::<Walker>().iter().map(|it| sim.owner(it.0)).collect();
    assert_eq!(owners.len(), 2);
}

#[test]
fn an_engine_keeps_the_contract_under_faults() {
    let seeds = std::env::var("CELLMESH_SEEDS").unwrap_or("0..3".into());
    let (from, to) = seeds.split_once("..").unwrap();
    for seed in from.parse().unwrap()..to.parse().unwrap() {
        let mut sim =
            Simulation::builder(&in_an_engine()).cells(3).bots(2).seed(seed).faults(true).start().unwrap();
        sim.run_seconds(10.0);
        sim.heal();
        let before = sim.entities::<Walker>();
        sim.run_seconds(1.0);
        assert_eq!(sim.violations(), [""; 0], "seed {seed}");
        let mut runs = before.iter().filter(|(_, it)| !it.is_idle && !it.is_child && it.way != DVec2::ZERO);
        assert!(runs.all(|(id, it)| sim.get::<Walker>(*id).is_none_or(|now| now.at != it.at)), "seed {seed}");
    }
}
