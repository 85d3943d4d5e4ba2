//! Exchanges happen whole or not at all.

use std::time::Duration;

use cellmesh::sim::Simulation;
use cellmesh::{
    Accept, CellId, Context, DVec2, Entity, EntityId, Game, Handle, Message, Random, Refusal, Request,
    Settle, Think, Tick,
};

use crate::harness::*;

/// Items on the ground. It offers itself to any neighbouring stack, while that may be doing the same.
#[derive(Entity)]
#[entity(sense = 5.0)]
struct Stack {
    #[field(position)]
    at: DVec2,
    items: i64,
    #[field(private)]
    is_merging: bool,
}

#[derive(Message)]
struct Merge {
    items: i64,
}

#[derive(Message)]
struct Grab;

impl Request for Merge {
    type Reply = Note;
}

impl Request for Grab {
    type Reply = Note;
}

impl Think for Stack {
    fn think(&mut self, world: &mut Context) {
        let other = world.nearby(5.0).into_iter().find(|other| other.is::<Stack>());
        if let Some(other) =
            other.filter(|_| !self.is_merging && (is_tick(world, 2) || world.random().chance(0.3)))
        {
            self.is_merging = true;
            world.offer(other.id(), Merge { items: std::mem::take(&mut self.items) });
        }
    }
}

impl Accept<Merge> for Stack {
    fn accept(&mut self, merge: Merge, _: &mut Context) -> Option<Note> {
        self.items += merge.items;
        (!self.is_merging).then_some(Note { value: 0 })
    }
}

impl Settle<Merge> for Stack {
    fn settle(&mut self, merge: Merge, outcome: Result<Note, Refusal>, world: &mut Context) {
        match outcome {
            Ok(_) => world.despawn(),
            Err(_) => (self.items, self.is_merging) = (merge.items, false),
        }
    }
}

impl Accept<Grab> for Stack {
    fn accept(&mut self, _: Grab, world: &mut Context) -> Option<Note> {
        world.despawn();
        Some(Note { value: self.items })
    }
}

impl Settle<Grab> for Actor {
    fn settle(&mut self, _: Grab, outcome: Result<Note, Refusal>, world: &mut Context) {
        self.note(
            world,
            outcome.map_or_else(|refusal| if refusal == Refusal::Gone { -2 } else { -1 }, |got| got.value),
        );
    }
}

fn with_stacks(game: Game, stacks: Vec<(f64, i64)>) -> Game {
    let game = game.kind::<Stack>().on_offer::<Stack, Merge>().on_settle::<Stack, Merge>();
    game.on_offer::<Stack, Grab>().on_settle::<Actor, Grab>().on_start(move |world| {
        for &(x, items) in &stacks {
            world.spawn_later(Tick::ZERO + 1, Stack { at: DVec2::new(x, 50.0), items, is_merging: false });
        }
    })
}

#[test]
fn two_stacks_of_items_on_different_cells_merge_and_the_total_is_kept() {
    let (left, right) = border(9);
    let game = with_stacks(stage(&[], |_, _| {}), vec![(left, 30), (right, 12)]);
    let mut sim = start(&game, 9);
    sim.step();
    let owners: Vec<_> = sim.entities::<Stack>().iter().map(|stack| sim.owner(stack.0)).collect();
    assert_ne!(owners[0], owners[1]);
    let stacks = run_both_ways(&game, 3.0).entities::<Stack>();
    assert_eq!(Vec::from_iter(stacks.iter().map(|stack| stack.1.items)), [42]);
}

#[test]
fn of_two_players_on_different_cells_who_grab_one_item_exactly_one_gets_it() {
    let (left, right) = border(9);
    for head_start in -2..=2 {
        let game = stage(&[], move |actor, world| {
            if is_tick(world, 40) {
                actor.partner =
                    world.nearby(9.0).iter().find(|other| other.is::<Stack>()).map(|item| item.id());
            }
            if world.tick().number() == 45 + head_start * i64::from(actor.role) {
                world.offer(actor.partner.unwrap(), Grab);
            }
        });
        let game = with_stacks(game, vec![(left, 1)]).on_join(move |player| match player.name() {
            "left" => player.spawn(Actor::new(0, left - 2.0, 50.0)),
            _ => player.spawn(Actor::new(1, right + 2.0, 50.0)),
        });
        let mut sim = start(&game, 9);
        ["left", "right"].into_iter().for_each(|name| _ = sim.join(name));
        sim.run_seconds(3.0);
        assert_ne!(sim.owner(find(&sim, 0).0), sim.owner(find(&sim, 1).0));
        let mut outcomes =
            Vec::from_iter([0, 1].into_iter().flat_map(|role| actor(&sim, role).notes()).map(|note| note.1));
        assert!(head_start == 0 || (outcomes[0] == 1) == (head_start > 0));
        outcomes.sort_unstable();
        assert_eq!((outcomes, sim.entities::<Stack>().len()), (vec![-2, 1], 0));
        assert_sound(&mut sim);
    }
}

#[test]
fn an_offer_to_a_kind_that_takes_none_is_declined() {
    let game = stage(&[], |actor, world| {
        actor
            .partner
            .filter(|_| is_tick(world, 2))
            .into_iter()
            .for_each(|partner| world.offer(partner, Grab));
    });
    let sim = run_both_ways(&cast(game.on_settle::<Actor, Grab>(), &[(10.0, 10.0), (190.0, 190.0)]), 1.0);
    assert_eq!(actor(&sim, 1).notes(), [(2 + 2 * K, -1)]);
}

#[test]
fn an_offer_to_one_who_is_born_after_it_has_lapsed_is_not_accepted() {
    let game = stage(&[], |actor, world| {
        actor
            .partner
            .filter(|_| is_tick(world, 2))
            .into_iter()
            .for_each(|partner| world.offer(partner, Grab));
        world.sleep_until(Tick::ZERO + if actor.count == 0 { 2 } else { u32::MAX });
        actor.count += 1;
    });
    let game = with_stacks(game, vec![]).on_start(|world| {
        let partner = Some(
            world.spawn_later(Tick::ZERO + 70 * 30, Stack { at: DVec2::ZERO, items: 5, is_merging: false }),
        );
        world.spawn(Actor { partner, ..Actor::new(0, 190.0, 190.0) });
    });
    let sim = run_both_ways(&game, 72.0);
    assert_eq!(
        (actor(&sim, 0).notes().iter().map(|note| note.1).collect(), sim.entities::<Stack>().len()),
        (vec![-2], 1)
    );
}

/// It swaps with anyone, dies at random or with its player, and leaves all that it has to the bank.
#[derive(Entity)]
#[entity(sense = 40.0, max_speed = 30.0)]
struct Pedlar {
    #[field(position)]
    at: DVec2,
    coins: i64,
    #[field(private)]
    contact: Option<EntityId>,
}

#[derive(Entity)]
struct Bank {
    coins: i64,
    estates: i64,
}

#[derive(Message)]
struct Coins {
    count: i64,
}

impl Request for Coins {
    type Reply = Coins;
}

impl Pedlar {
    fn take(&mut self, world: &Context) -> Coins {
        let count = i64::from(world.random().below(20));
        self.coins -= count;
        Coins { count }
    }
}

impl Think for Pedlar {
    fn think(&mut self, world: &mut Context) {
        let mut random = world.random();
        if let Some(contact) = self.contact.filter(|_| random.chance(0.5)) {
            world.offer(contact, self.take(world));
        }
        if random.chance(0.1) {
            self.contact = random.pick(&world.nearby(40.0)).map(|other| other.id());
        }
        if world.time() > 8.0 || !world.has_player() && random.chance(0.005) {
            world.despawn();
        }
        self.at += Random::new(world.id().to_bits() ^ world.time() as u64).direction() * 0.99;
    }
}

impl Accept<Coins> for Pedlar {
    fn accept(&mut self, offer: Coins, world: &mut Context) -> Option<Coins> {
        self.coins += offer.count;
        if offer.count == 0 {
            // All of this is undone.
            world.worldwide::<Bank>().for_each(|(bank, _)| world.send(bank, Coins { count: 1 }));
        }
        Some(self.take(world)).filter(|_| offer.count > 5)
    }
}

impl Settle<Coins> for Pedlar {
    fn settle(&mut self, offer: Coins, outcome: Result<Coins, Refusal>, _: &mut Context) {
        self.coins += outcome.unwrap_or(offer).count;
    }
}

impl Handle<Grab> for Pedlar {
    fn handle(&mut self, _: Grab, world: &mut Context) {
        world.worldwide::<Bank>().for_each(|(bank, _)| world.send(bank, Coins { count: self.coins }));
    }
}

impl Think for Bank {
    fn think(&mut self, _: &mut Context) {}
}

impl Handle<Coins> for Bank {
    fn handle(&mut self, estate: Coins, _: &mut Context) {
        (self.coins, self.estates) = (self.coins + estate.count, self.estates + 1);
    }
}

fn pedlar(mut random: Random) -> Pedlar {
    Pedlar { at: DVec2::new(random.range(0.0..SIDE), random.range(0.0..SIDE)), coins: 1000, contact: None }
}

#[test]
fn nothing_is_lost_or_doubled_when_parties_die_or_leave_and_cells_stall() {
    let game = Game::new("pedlars")
        .kind::<Pedlar>()
        .kind::<Bank>()
        .on_offer::<Pedlar, Coins>()
        .on_settle::<Pedlar, Coins>()
        .on_despawn::<Pedlar, Grab>()
        .on::<Bank, Coins>()
        .on_join(|player| {
            let pedlar = pedlar(player.random());
            player.spawn(pedlar)
        })
        .on_start(|world| {
            world.spawn(Bank { coins: 0, estates: 0 });
            Vec::from_iter((0..70).map(|_| pedlar(world.random())))
                .into_iter()
                .for_each(|each| _ = world.spawn(each));
        });
    for seed in seeds() {
        let (mut sim, mut random) =
            (Simulation::builder(&game).cells(6).seed(seed).start().unwrap(), Random::new(seed));
        let players = [(); 10].map(|()| sim.join("pedlar"));
        sim.run_seconds(1.0);
        for player in players {
            sim.leave(player);
            sim.pause(
                CellId::from_number(1 + random.below(6)),
                Duration::from_secs_f64(random.range(0.0..0.8)),
            );
            sim.run_seconds(0.7);
        }
        sim.run_seconds(4.0);
        let bank = &sim.entities::<Bank>()[0].1;
        assert_eq!((bank.estates, bank.coins, sim.violations()), (80, 80_000, vec![]), "seed {seed}");
        assert!(sim.status().stale_ticks() > 0);
    }
}
