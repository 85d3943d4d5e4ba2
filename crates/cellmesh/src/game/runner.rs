//! Running a game's typed code over a cell's records.
//!
//! Each call gets its entity freshly decoded and has it encoded again afterwards, so nothing but the declared
//! fields can last from one call to the next, on one cell or on many.

mod desks;
mod services;
pub(super) mod stage;

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Instant;

use cellmesh_cell::{Admission, Cell, Equipment, Logic, Mail, Occasion, Turn};
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::service::DESK;
use cellmesh_wire::zones::{Standing, ZoneId};
use cellmesh_wire::{EntityId, Tag, record};
use glam::DVec3;

use super::chunks::Chunks;
use super::context::Effect;
use super::engine::{self, Engine, Scene};
use super::handlers::{Handler, Origin, Source};
use super::jobs::Jobs;
use super::migration::migrate;
use super::panics::{Panics, contain};
use super::{Context, Founding, Game, Joining};
use crate::__private::from_record;
use crate::State;

/// Whether time is real.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Timing {
    /// Turns are timed, and jobs and the loading of chunks run on other threads.
    Real,
    /// Turns have a fixed cost, jobs run at once, and a chunk takes so many ticks to load.
    Virtual { load_ticks: i64 },
    /// A log says when jobs ended and chunks were loaded, so neither is begun. A turn that reads a chunk loads it.
    Replay,
}

impl Timing {
    fn start(self) -> Option<Instant> {
        (self == Self::Real).then(Instant::now)
    }
}

fn elapsed_us(started: Instant) -> f32 {
    started.elapsed().as_secs_f32() * 1e6
}

struct KindRunner {
    handlers: BTreeMap<Source, Handler>,
    cost_us: f32,
    /// Its tag, if an engine runs it.
    foreign_tag: Option<Tag>,
}

pub(crate) struct Runner {
    pub game: Game,
    pub jobs: Jobs,
    pub(super) chunks: Option<Chunks>,
    engine: Option<Box<dyn Engine>>,
    /// The entities that the engine has woken in this tick, in order, and what each bears of its step's cost.
    woken: (Vec<EntityId>, f32),
    /// Whether the present turn is the entity's last, and has come to its `on_despawn`.
    pub has_concluded: bool,
    pub panics: Panics,
    timing: Timing,
    kinds: Vec<KindRunner>,
    desk_kind: Option<KindIndex>,
    /// How many streams of random numbers the present turn has drawn.
    pub draws: std::cell::Cell<u64>,
    /// Empty between calls, and kept for its memory.
    pub effects: std::cell::Cell<Vec<Effect>>,
    scratch: Vec<u8>,
    player_messages: Vec<PlayerMessage>,
    simulated_us: f64,
    #[cfg(test)]
    script: Option<(stage::Stage, stage::tests::Script)>,
}

/// Calls game code with a kind or a group, then applies what it wrote and did. Other fields stay as they are.
pub(crate) fn update<S: State, R>(
    turn: &mut Turn<'_>,
    runner: &mut Runner,
    sender: Option<EntityId>,
    code: impl FnOnce(&mut S, &mut Context) -> R,
) -> R {
    attempt(turn, runner, sender, |state, world| Some(code(state, world))).expect("the code gave a result")
}

/// Likewise, but applies nothing if the code gives `None`.
#[inline]
pub(super) fn attempt<S: State, R>(
    turn: &mut Turn<'_>,
    runner: &mut Runner,
    sender: Option<EntityId>,
    code: impl FnOnce(&mut S, &mut Context) -> Option<R>,
) -> Option<R> {
    let (at, record) = turn.state();
    let mut state: S = from_record(at, record);
    let mut context = Context::new(turn, runner, sender);
    let result = code(&mut state, &mut context)?;
    let effects = context.into_effects();
    merge(&state, turn.state_mut(), &mut runner.scratch);
    runner.apply(turn, effects);
    Some(result)
}

/// Writes a kind or a group over an entity. Other fields stay as they are.
#[inline]
pub fn merge<S: crate::__private::Fields>(
    state: &S,
    (at, record): (&mut DVec3, &mut Vec<u8>),
    scratch: &mut Vec<u8>,
) {
    *at = state.position().unwrap_or(*at);
    scratch.clear();
    for entry in record::entries(record) {
        if !state.write_field(entry.tag, scratch) {
            scratch.extend_from_slice(entry.whole);
        }
    }
    record.clone_from(scratch);
}

impl Runner {
    pub fn new(game: &Game, schema: &Schema, timing: Timing) -> Self {
        let kinds = schema.kinds.iter().map(|kind| {
            let of_groups = game.handlers.iter().filter(|each| kind.groups.contains(&each.target.0));
            let own = game.handlers.iter().filter(|each| each.target.0 == kind.tag);
            let handlers = of_groups.chain(own).map(|each| (each.source, each.handler)).collect();
            let cost_us = game.costs_us.get(&kind.tag).copied().unwrap_or_default();
            KindRunner { handlers, cost_us, foreign_tag: game.foreign.kinds.get(&kind.tag).copied() }
        });
        let jobs = Jobs::new(game.data.clone(), timing);
        Self {
            kinds: kinds.collect(),
            desk_kind: schema.kind_index(DESK),
            game: game.clone(),
            jobs,
            chunks: game.chunks.clone().map(|hooks| Chunks::new(hooks, game.data.clone(), schema, timing)),
            engine: game.engine.as_ref().map(|make| make()),
            woken: Default::default(),
            has_concluded: false,
            panics: Panics::new(matches!(timing, Timing::Real | Timing::Replay)),
            timing,
            draws: 0.into(),
            effects: Default::default(),
            scratch: Vec::new(),
            player_messages: Vec::new(),
            simulated_us: 0.0,
            #[cfg(test)]
            script: game.foreign.script.map(|make| (Default::default(), make())),
        }
    }

    /// What comes before the turns: the world's first entities, the players who join, the level and the engine.
    pub fn open_tick(&mut self, cell: &mut Cell) {
        self.open_world(cell);
        self.admit_joins(cell);
        self.chunks.iter_mut().for_each(|chunks| chunks.follow(cell));
        self.step_engine(cell);
    }

    /// Founds the world or restores it, if that is due, and takes up a dead cell's jobs. Returns whether the world is new.
    fn open_world(&mut self, cell: &mut Cell) -> bool {
        let mut is_new = false;
        if let Some(checkpoint) = cell.take_checkpoint() {
            let migrated = contain(self.panics.are_contained, || {
                let world = migrate(&self.game, cell.schema(), checkpoint)?;
                Ok(desks::restore(&self.game, cell.schema(), world))
            });
            cell.restore(
                migrated.unwrap_or_else(|words| Err(format!("its code for that panicked: {words:?}"))),
            );
        } else if cell.is_founding() {
            is_new = true;
            desks::found(&self.game, cell);
            self.game.start.iter().for_each(|start| start(&mut Founding::new(cell, &self.game.data)));
        }
        while let Some((job, tag, request)) = cell.next_orphaned_job() {
            match self.game.jobs.get(&tag) {
                Some(work) => self.jobs.start(job, work.clone(), request),
                None => cell.finish_job(job, None),
            }
        }
        is_new
    }

    fn admit_joins(&mut self, cell: &mut Cell) {
        while let Some(join) = cell.next_join() {
            let Some(senses) = cell.senses() else { break };
            let mut joining = Joining::new(&join, senses, &self.game.data);
            let admission = match &self.game.join {
                Some(hook) => contain(self.panics.are_contained, || hook(&mut joining)),
                None => Ok(joining.spectate(senses.schema().rules.middle())),
            };
            let admission = admission.map(|admission| admission.0).unwrap_or_else(|words| {
                self.panics.log(senses.tick(), format_args!("the join hook"), &words);
                Admission::Refuse("the game's code for joining has failed".into())
            });
            cell.admit(&join, admission);
        }
    }

    fn step_engine(&mut self, cell: &mut Cell) {
        if let (Some(engine), Some(mut scene)) = (&mut self.engine, cell.scene()) {
            let (started, (woken, share_us)) = (self.timing.start(), &mut self.woken);
            woken.clear();
            engine.step(&mut Scene { changes: scene.take_changes(), scene, data: &self.game.data, woken });
            woken.sort_unstable();
            *share_us = started.map_or(0.0, elapsed_us) / woken.len().max(1) as f32;
        }
    }

    pub fn handler(&self, kind: KindIndex, source: Source) -> Option<Handler> {
        self.kinds[usize::from(kind)].handlers.get(&source).copied()
    }

    /// Whether an engine is told of something that comes to a kind.
    pub fn is_awaited(&self, kind: KindIndex, source: Source) -> bool {
        self.kinds[usize::from(kind)].foreign_tag.is_some() && self.game.foreign.awaited.contains(&source)
    }

    #[inline]
    fn apply(&mut self, turn: &mut Turn<'_>, mut effects: Vec<Effect>) {
        effects.drain(..).for_each(|effect| effect.apply(turn, self));
        self.effects.set(effects);
    }

    /// An entity that has despawned only settles its offers.
    fn call(&mut self, turn: &mut Turn<'_>, source: Source, origin: Origin, record: &[u8]) -> bool {
        let may_run = !turn.is_despawned() || matches!(source, Source::Settle(_) | Source::Despawn);
        let handler = self.handler(turn.kind(), source).filter(|_| may_run);
        handler.map(|handler| handler(turn, self, origin, record)).is_some()
    }

    /// Returns whether a handler has run.
    fn open_mail(&mut self, turn: &mut Turn<'_>, Mail { from, occasion, tag, record }: Mail) -> bool {
        let source = Source::of_mail(&occasion, tag);
        match (from, &occasion) {
            (Some(from), &Occasion::Offer(stamp)) if self.handler(turn.kind(), source).is_none() => {
                turn.reply(from, stamp, None);
                false
            }
            _ => self.call(turn, source, Origin { sender: from, request: None, occasion }, &record),
        }
    }

    /// Lets the engine write an entity that it has woken. Returns the entity's share of the engine's cost.
    fn run_engine(&mut self, turn: &mut Turn<'_>) -> Option<f32> {
        self.woken.0.binary_search(&turn.id()).ok()?;
        let mut engine = self.engine.take()?;
        engine.write(&mut engine::Turn::new(turn.reborrow(), self));
        self.engine = Some(engine);
        Some(self.woken.1)
    }

    /// One entity's turn: the engine, other entities' messages, its player's, its player's leaving, then its `think`.
    /// A despawn ends it, so that of two who grab one item only the first gets it.
    pub fn run_turn(&mut self, turn: &mut Turn<'_>) {
        let started = self.timing.start();
        self.draws.set(0);
        self.has_concluded = false;
        let engine_us = self.run_engine(turn).unwrap_or_default();
        let mut in_hand = None;
        if let Err(words) = contain(self.panics.are_contained, || self.run_calls(turn, &mut in_hand)) {
            self.log_panic(turn, &words);
            if turn.fail(in_hand) {
                tracing::error!(
                    entity = turn.id().0,
                    "entity {} keeps panicking, and is set aside",
                    turn.id()
                );
            }
        }
        let simulated_us = self.kinds[usize::from(turn.kind())].cost_us;
        self.simulated_us += f64::from(simulated_us);
        turn.charge(started.map_or(simulated_us, elapsed_us) + engine_us);
    }

    fn log_panic(&mut self, turn: &Turn<'_>, words: &str) {
        let kind = turn.senses().schema().kind(turn.kind()).map_or("", |kind| &kind.name);
        self.panics.log(turn.senses().tick(), format_args!("entity {}, a `{kind}`,", turn.id()), words);
    }

    /// A call that panics has had no effect, and leaves in `in_hand` the mail that it was for.
    fn run_calls(&mut self, turn: &mut Turn<'_>, in_hand: &mut Option<Mail>) {
        if self.desk_kind == Some(turn.kind()) {
            return desks::run_turn(&self.game, turn);
        }
        while let Some(mail) = turn.next_mail() {
            *in_hand = Some(mail.clone());
            self.open_mail(turn, mail);
        }
        *in_hand = None;
        let mut messages = std::mem::take(&mut self.player_messages);
        turn.take_player_messages(&mut messages);
        for PlayerMessage { tag, request, record } in messages.drain(..) {
            let (are_contained, origin) =
                (self.panics.are_contained, Origin { request, ..Origin::default() });
            if let Err(words) =
                contain(are_contained, || self.call(turn, Source::Player(tag), origin, &record))
            {
                self.log_panic(turn, &words);
                turn.note_panic();
            }
        }
        self.player_messages = messages;
        self.see_off(turn);
        if !turn.is_retiring() && !turn.is_bound() {
            self.call(turn, Source::Think, Origin::default(), &[]);
        }
        self.conclude(turn);
    }

    /// Deals with a player who has just gone, and says whether one has.
    fn see_off(&mut self, turn: &mut Turn<'_>) -> bool {
        let has_gone = turn.take_departure();
        if has_gone && !self.call(turn, Source::Leave, Origin::default(), &[]) && !turn.is_retiring() {
            turn.despawn();
        }
        has_gone
    }

    /// Runs `on_despawn`, if the time for that has come.
    pub fn conclude(&mut self, turn: &mut Turn<'_>) {
        if turn.is_last() && !std::mem::replace(&mut self.has_concluded, true) {
            self.call(turn, Source::Despawn, Origin::default(), &[]);
        }
    }

    /// What comes after the turns: the results of slow work.
    pub fn close_tick(&mut self, cell: &mut Cell) {
        self.jobs.take_finished().for_each(|(job, result)| cell.finish_job(job, result));
    }
}

impl Logic for Runner {
    fn equipment(&self) -> Equipment {
        static PROCESS: LazyLock<u64> = LazyLock::new(crate::server::fresh_seed);
        Equipment { process: *PROCESS, ..self.game.equipment.clone() }
    }

    fn recruit(&self, zone: &ZoneId) -> Option<(Schema, Box<dyn Logic>)> {
        let game = self.game.for_cell(zone, Standing::Recruit).ok()?;
        let schema = game.schema().ok()?;
        let mut runner = Self::new(&game, &schema, self.timing);
        runner.panics.are_contained = self.panics.are_contained;
        Some((schema, Box::new(runner)))
    }

    fn run_tick(&mut self, cell: &mut Cell) {
        self.simulated_us = 0.0;
        #[cfg(test)]
        if stage::tests::run_script(self, cell) {
            return;
        }
        self.open_tick(cell);
        while let Some(mut turn) = cell.next_turn() {
            self.run_turn(&mut turn);
        }
        self.close_tick(cell);
    }

    fn simulated_us(&self) -> f64 {
        self.simulated_us
    }
}
