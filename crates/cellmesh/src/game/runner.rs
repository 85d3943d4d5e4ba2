//! Running a game's typed code over a cell's records.
//!
//! Each call gets its entity freshly decoded and has it encoded again afterwards, so nothing but the declared
//! fields can last from one call to the next, on one cell or on many.

use std::collections::BTreeMap;
use std::time::Instant;

use cellmesh_cell::{Cell, JOB_BIT, Logic, Turn};
use cellmesh_wire::entity::PlayerMessage;
use cellmesh_wire::schema::{Kind, Schema};
use cellmesh_wire::{EntityId, Tag, record};

use super::context::Effect;
use super::jobs::Jobs;
use super::{Context, Founding, Game, Joining};
use crate::__private::from_record;
use crate::State;

pub(crate) type Handler = fn(&mut Turn<'_>, &mut Runner, Origin, &[u8]);

/// What sets a handler off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Entity(Tag),
    Player(Tag),
    Leave,
    Think,
}

/// Who sent a message.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Origin {
    pub sender: Option<EntityId>,
    pub request: Option<u32>,
}

/// A handler, with the kind or group that it is for.
#[derive(Clone, Copy)]
pub(crate) struct Handlers {
    pub target: (Tag, &'static str),
    pub source: Source,
    pub handler: Handler,
}

/// A handler that could never run.
pub(crate) fn find_mistake(handlers: &[Handlers], schema: &Schema) -> Option<String> {
    handlers.iter().enumerate().find_map(|(index, &Handlers { target: (tag, name), source, .. })| {
        let mut kinds = schema.kinds.iter().filter(|kind| kind.has(tag)).peekable();
        if kinds.peek().is_none() {
            return Some(format!("`{name}` has a handler, and is in no `.kind()`"));
        }
        let has_own =
            |kind: &Kind| handlers.iter().any(|each| (each.target.0, each.source) == (kind.tag, source));
        let earlier =
            || handlers[..index].iter().filter(|each| each.source == source).map(|each| each.target);
        kinds.find_map(|kind| {
            let rival = earlier().find(|other| other.0 == tag || kind.has(other.0) && !has_own(kind))?;
            Some(format!("`{}` has two handlers for one message, from `{}` and `{name}`", kind.name, rival.1))
        })
    })
}

/// Whether time is real.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Timing {
    /// Turns are timed, and jobs run on other threads.
    Real,
    /// Turns have a fixed cost, and jobs run at once.
    Virtual,
}

struct KindRunner {
    handlers: BTreeMap<Source, Handler>,
    cost_us: f32,
}

pub(crate) struct Runner {
    pub game: Game,
    pub jobs: Jobs,
    timing: Timing,
    kinds: Vec<KindRunner>,
    /// How many streams of random numbers the present turn has drawn.
    pub draws: std::cell::Cell<u64>,
    /// Empty between calls, and kept for its memory.
    pub effects: std::cell::Cell<Vec<Effect>>,
    scratch: Vec<u8>,
    player_messages: Vec<PlayerMessage>,
    simulated_us: f64,
}

/// Calls game code with a kind or a group, then applies what it wrote and did. Other fields stay as they are.
pub(crate) fn update<S: State, R>(
    turn: &mut Turn<'_>,
    runner: &mut Runner,
    sender: Option<EntityId>,
    code: impl FnOnce(&mut S, &mut Context) -> R,
) -> R {
    let (at, record) = turn.state();
    let mut state: S = from_record(at, record);
    let mut context = Context::new(turn, runner, sender);
    let result = code(&mut state, &mut context);
    let mut effects = context.into_effects();

    let (at, record) = turn.state_mut();
    *at = state.position().unwrap_or(*at);
    runner.scratch.clear();
    for entry in record::entries(record) {
        if !state.write_field(entry.tag, &mut runner.scratch) {
            runner.scratch.extend_from_slice(entry.whole);
        }
    }
    record.clone_from(&runner.scratch);
    effects.drain(..).for_each(|effect| effect.apply(turn, runner));
    runner.effects.set(effects);
    result
}

impl Runner {
    pub fn new(game: &Game, schema: &Schema, timing: Timing) -> Self {
        let kinds = schema.kinds.iter().map(|kind| {
            let of_groups = game.handlers.iter().filter(|each| kind.groups.contains(&each.target.0));
            let own = game.handlers.iter().filter(|each| each.target.0 == kind.tag);
            let handlers = of_groups.chain(own).map(|each| (each.source, each.handler)).collect();
            KindRunner { handlers, cost_us: game.costs_us.get(&kind.tag).copied().unwrap_or_default() }
        });
        let jobs = Jobs::new(game.data.clone(), timing);
        Self {
            kinds: kinds.collect(),
            game: game.clone(),
            jobs,
            timing,
            draws: 0.into(),
            effects: Default::default(),
            scratch: Vec::new(),
            player_messages: Vec::new(),
            simulated_us: 0.0,
        }
    }

    /// What comes before the turns: the world's first entities, and the players who join.
    pub fn open_tick(&mut self, cell: &mut Cell) {
        if let Some(start) = self.game.start.as_ref().filter(|_| cell.is_founding()) {
            start(&mut Founding::new(cell, &self.game.data));
        }
        while let Some(join) = cell.next_join() {
            let Some(senses) = cell.senses() else { break };
            let mut joining = Joining::new(&join, senses, &self.game.data);
            let admission = match &self.game.join {
                Some(hook) => hook(&mut joining),
                None => joining
                    .spectate(senses.schema().rules.bounds.map(|(a, b)| a.midpoint(b)).unwrap_or_default()),
            };
            cell.admit(&join, admission.0);
        }
    }

    fn call(&mut self, turn: &mut Turn<'_>, source: Source, origin: Origin, record: &[u8]) -> bool {
        let handler = self.kinds[usize::from(turn.kind())]
            .handlers
            .get(&source)
            .copied()
            .filter(|_| !turn.is_despawned());
        handler.map(|handler| handler(turn, self, origin, record)).is_some()
    }

    /// One entity's turn: other entities' messages, its player's, its player's leaving, then its `think`.
    /// A despawn ends it, so that of two who grab one item only the first gets it.
    pub fn run_turn(&mut self, turn: &mut Turn<'_>) {
        let started = (self.timing == Timing::Real).then(Instant::now);
        self.draws.set(0);
        while !turn.is_despawned()
            && let Some(letter) = turn.next_letter()
        {
            self.call(
                turn,
                Source::Entity(letter.tag),
                Origin { sender: Some(letter.from).filter(|from| from.0 & JOB_BIT == 0), request: None },
                &letter.record,
            );
        }
        let mut messages = std::mem::take(&mut self.player_messages);
        turn.take_player_messages(&mut messages);
        for message in messages.drain(..) {
            self.call(
                turn,
                Source::Player(message.tag),
                Origin { sender: None, request: message.request },
                &message.record,
            );
        }
        self.player_messages = messages;
        if turn.take_departure() && !self.call(turn, Source::Leave, Origin::default(), &[]) {
            turn.despawn();
        }
        self.call(turn, Source::Think, Origin::default(), &[]);
        let simulated_us = self.kinds[usize::from(turn.kind())].cost_us;
        self.simulated_us += f64::from(simulated_us);
        turn.charge(started.map_or(simulated_us, |started| started.elapsed().as_secs_f32() * 1e6));
    }

    /// What comes after the turns: the results of slow work.
    pub fn close_tick(&mut self, cell: &mut Cell) {
        self.jobs.take_finished().for_each(|(job, result)| cell.finish_job(job, result));
    }
}

impl Logic for Runner {
    fn run_tick(&mut self, cell: &mut Cell) {
        self.simulated_us = 0.0;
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
