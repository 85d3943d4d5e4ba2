//! Declaring a game.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Arc;

use cellmesh_cell::Equipment;
use cellmesh_wire::schema::{Grape, Grapes, Kind, MessageType, Occluder, Rules, Schema};
use cellmesh_wire::{Tag, hash};
use glam::DVec3;

use super::engine::EngineFactory;
use super::foreign::Foreign;
use super::handlers::{Handlers, Source, find_mistake};
use super::jobs::Work;
use super::migration::Changes;
use super::zones::Zones;
use super::{
    Admission, Bot, Data, Delivery, Founding, Joining, KindOptions, Priority, Think, chunks, update,
};
use crate::__private::{from_record, to_record};
use crate::{Entity, Error, Message, Position, Random};

/// Further than anything is.
const ENDLESS: f64 = 1e30;

type JoinHook = dyn Fn(&mut Joining) -> Admission + Send + Sync;
type StartHook = dyn Fn(&mut Founding) + Send + Sync;
type BotFactory = dyn Fn(Random) -> Box<dyn Bot> + Send + Sync;

/// A game: its kinds, handlers, hooks and rates. Cloning one is cheap.
///
/// Mistakes in the declaration, such as a kind that is declared twice, are reported when the game is started. A later call
/// of [`input`](Self::input), [`on_join`](Self::on_join), [`on_start`](Self::on_start) or [`bots`](Self::bots)
/// replaces an earlier one, and so does one of [`data`](Self::data) with the same type.
#[derive(Clone)]
#[must_use]
pub struct Game {
    name: String,
    pub(super) rules: Rules,
    pub(super) rewind_s: f64,
    update_rate: Option<u32>,
    pub(super) kinds: Vec<Kind>,
    messages: BTreeMap<TypeId, MessageType>,
    pub(super) input: Option<Tag>,
    occluders: Vec<Occluder>,
    pub(super) grapes: Vec<Grape>,
    pub(crate) facts: Vec<(String, String)>,
    pub(crate) costs_us: BTreeMap<Tag, f32>,
    pub(crate) handlers: Vec<Handlers>,
    pub(crate) join: Option<Arc<JoinHook>>,
    pub(crate) start: Option<Arc<StartHook>>,
    pub(crate) data: Data,
    pub(crate) jobs: BTreeMap<Tag, Arc<Work>>,
    pub(super) pages: Vec<(String, Arc<[u8]>)>,
    pub(super) equipment: Equipment,
    pub(super) chunks: Option<Arc<chunks::Hooks>>,
    pub(super) engine: Option<Arc<EngineFactory>>,
    pub(super) changes: Changes,
    pub(super) zones: Zones,
    pub(super) foreign: Foreign,
    /// The first that a call has made.
    mistake: Option<String>,
    bots: Option<Arc<BotFactory>>,
}

impl Game {
    /// A game with nothing in it, at 30 ticks and 15 updates a second, in which every client sees everything.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            rules: Rules::default(),
            rewind_s: 0.0,
            update_rate: None,
            kinds: Vec::new(),
            messages: BTreeMap::new(),
            input: None,
            occluders: Vec::new(),
            grapes: Vec::new(),
            facts: Vec::new(),
            costs_us: BTreeMap::new(),
            handlers: Vec::new(),
            join: None,
            start: None,
            data: Data::default(),
            jobs: BTreeMap::new(),
            pages: Vec::new(),
            equipment: Equipment::default(),
            chunks: None,
            engine: None,
            changes: Changes::default(),
            zones: Zones::default(),
            foreign: Foreign::default(),
            mistake: None,
            bots: None,
        }
    }

    /// Ticks a second, from 1 to 240.
    pub fn tick_rate(mut self, per_second: u32) -> Self {
        self.rules.tick_rate = per_second;
        self
    }

    /// Updates to clients a second, which must divide the tick rate. By default there is one every second tick.
    pub fn update_rate(mut self, per_second: u32) -> Self {
        self.update_rate = Some(per_second);
        self
    }

    /// K: the ticks that a far message, a teleport or a far spawn takes. From 4 to 60, and 5 by default.
    pub fn far_ticks(mut self, ticks: u32) -> Self {
        self.rules.far_ticks = ticks;
        self
    }

    /// How long an entity waits for a player whose connection has failed, with a blank input, before they have left.
    /// Up to 300 s, and 15 by default. With 0 no client resumes.
    pub fn grace_seconds(mut self, seconds: u32) -> Self {
        self.rules.grace_ms = seconds.saturating_mul(1000);
        self
    }

    /// How far a client sees. By default it sees the whole world.
    pub fn view_range(mut self, range: f64) -> Self {
        self.rules.view_range = Some(range);
        self
    }

    /// A box that no client sees through. It stops nothing else, and with `DVec2` corners it has no top or bottom.
    /// An entity is hidden while the line from the player's position to its own goes through one.
    pub fn occluder<P: Position>(mut self, low: P, high: P) -> Self {
        let (low, high) = (low.to_space(), high.to_space());
        let up = if P::FLAT { DVec3::Z * ENDLESS } else { DVec3::ZERO };
        self.occluders.push((low - up, high + up));
        self
    }

    /// The mask of the teams that a client is in when it has no entity with a [`sees_as`](KindOptions::sees_as)
    /// field. By default it is in none, and sees no kind that has [`seen_by`](KindOptions::seen_by).
    pub fn spectator_teams(mut self, mask: u32) -> Self {
        self.rules.spectator_teams = mask;
        self
    }

    /// What a client may be sent in any second, IP and UDP headers included. 20,000 by default.
    pub fn budget_bytes_per_s(mut self, bytes: u32) -> Self {
        self.rules.budget_bytes_per_s = bytes;
        self
    }

    /// The box in which play is expected, so that cells start with even shares of it. It confines nothing.
    pub fn bounds<P: Position>(mut self, low: P, high: P) -> Self {
        self.rules.bounds = Some((low.to_space(), high.to_space()));
        self
    }

    /// Says that a 3D game stays near one plane, so that cells need subscribe to nothing above or below. It only
    /// saves work. A game whose positions are all `DVec2` is flat already.
    pub fn flat(mut self) -> Self {
        self.rules.flat = true;
        self
    }

    /// Adds a kind of entity.
    pub fn kind<T: Think>(self) -> Self {
        self.kind_with::<T>(|options| options)
    }

    /// Adds a kind of entity, saying who sees it or overriding its attributes.
    pub fn kind_with<T: Think>(self, options: impl FnOnce(KindOptions) -> KindOptions) -> Self {
        self.driven_kind_with::<T>(options)
            .handler::<T>(Source::Think, |turn, runner, _, _| update(turn, runner, None, T::think))
    }

    /// Adds a kind without a `think`, for an engine that writes it through [`server::Cell`](crate::server::Cell).
    pub fn driven_kind<T: Entity>(self) -> Self {
        self.driven_kind_with::<T>(|options| options)
    }

    /// Likewise, with options.
    pub fn driven_kind_with<T: Entity>(self, options: impl FnOnce(KindOptions) -> KindOptions) -> Self {
        self.add_kind(options(KindOptions::of::<T>()))
    }

    pub(super) fn add_kind(mut self, KindOptions { kind, cost_us, is_kept }: KindOptions) -> Self {
        if is_kept {
            self.equipment.kept.push(kind.tag);
            self.facts.push((format!("the keeping of `{}`", kind.name), "on".into()));
        }
        self.costs_us.insert(kind.tag, cost_us);
        self.kinds.push(kind);
        self
    }

    /// Something on which all cells must agree.
    pub(super) fn with_fact(mut self, name: String, value: String) -> Self {
        self.facts.retain(|fact| fact.0 != name);
        self.facts.push((name, value));
        self
    }

    pub(super) fn mistaken(mut self, problem: String) -> Self {
        self.mistake.get_or_insert(problem);
        self
    }

    pub(super) fn message<M: Message>(mut self, from_players: bool) -> Self {
        let message = self.messages.entry(TypeId::of::<M>()).or_insert_with(|| {
            let mut fields = Vec::new();
            M::describe(&mut fields);
            let (delivery, priority) = Default::default();
            MessageType { tag: M::TAG, name: M::NAME.into(), from_players, delivery, priority, fields }
        });
        message.from_players |= from_players;
        self
    }

    /// Declares a message that entities [`tell`](crate::Context::tell) their players. Unless [`Self::delivers`] says
    /// otherwise, it is direct-discrete and of normal priority.
    pub fn tells<M: Message>(self) -> Self {
        self.message::<M>(false)
    }

    /// Declares a message to players, with its class and its priority. For a type that players send, only the
    /// priority counts: they are always delivered.
    pub fn delivers<M: Message>(self, delivery: Delivery, priority: Priority) -> Self {
        let mut game = self.message::<M>(false);
        let declared = game.messages.entry(TypeId::of::<M>());
        declared.and_modify(|ty| (ty.delivery, ty.priority) = (delivery.to_wire(), priority.to_wire()));
        game
    }

    /// The type of the input that a player sends in each tick.
    pub fn input<M: Message>(mut self) -> Self {
        self.input = Some(M::TAG);
        self.message::<M>(false)
    }

    /// Decides what becomes of each player who joins. Without it they look on from the middle of the bounds.
    pub fn on_join(mut self, hook: impl Fn(&mut Joining) -> Admission + Send + Sync + 'static) -> Self {
        self.join = Some(Arc::new(hook));
        self
    }

    /// Makes the world's first entities. It runs once, on one cell.
    pub fn on_start(mut self, hook: impl Fn(&mut Founding) + Send + Sync + 'static) -> Self {
        self.start = Some(Arc::new(hook));
        self
    }

    /// Shares a read-only value, such as a level, with all game code: one for each type. `source` is the bytes
    /// that it was made from. A cell whose hash of them differs from the world's is refused, by `name`.
    pub fn data<T: Send + Sync + 'static>(mut self, name: &str, value: T, source: &[u8]) -> Self {
        self.data.insert(value);
        let (fact, mut hash) = (format!("the hash of `{name}`"), blake3::Hasher::new());
        // Values of several types may go by one name.
        self.facts.iter().filter(|each| each.0 == fact).for_each(|each| _ = hash.update(each.1.as_bytes()));
        self.with_fact(fact, hash.update(source).finalize().to_hex()[..32].into())
    }

    /// Declares slow work, which [`Context::offload`](crate::Context::offload) runs off the tick. Its result is a message to the entity.
    pub fn job<In: Message, Out: Message>(
        mut self,
        work: impl Fn(In, &Data) -> Out + Send + Sync + 'static,
    ) -> Self {
        let work = move |record: &[u8], data: &Data| {
            (Out::TAG, to_record(&work(from_record(DVec3::ZERO, record), data)).into())
        };
        match self.jobs.insert(In::TAG, Arc::new(work)) {
            Some(_) => self.mistaken(format!("two jobs take `{}`", In::NAME)),
            None => self.message::<In>(false).message::<Out>(false),
        }
    }

    /// How to make a bot, given random numbers of its own. Without this, bots join and do nothing.
    pub fn bots<B: Bot>(mut self, make: impl Fn(Random) -> B + Send + Sync + 'static) -> Self {
        self.bots = Some(Arc::new(move |random| Box::new(make(random))));
        self
    }

    /// Gives the program cellmesh's commands (`dev`, `cell`, `sim` and the rest) with this game. Call it from
    /// `main`. For a game with settings, see [`run`](crate::run).
    pub fn run(self) -> ExitCode {
        crate::run(move |_| Ok(self.clone()))
    }

    pub(crate) fn declares<M: Message>(&self) -> bool {
        self.messages.contains_key(&TypeId::of::<M>())
    }

    pub(super) fn has_kind(&self, tag: Tag) -> bool {
        self.kinds.iter().any(|kind| kind.tag == tag)
    }

    pub(crate) fn has_bots(&self) -> bool {
        self.bots.is_some()
    }

    pub(crate) fn make_bot(&self, seed: u64, index: usize) -> Option<Box<dyn Bot>> {
        self.bots.as_ref().map(|make| make(Random::new(hash::of_words(&[seed, index as u64]))))
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The game as data, if its declaration is sound.
    pub(crate) fn schema(&self) -> Result<Schema, Error> {
        let unsound = |problem: &dyn std::fmt::Display| {
            Error::new(format!("the game `{}` is unsound: {problem}", self.name))
        };
        let (mut rules, mut kinds) = (self.rules, self.kinds.clone());
        rules.update_every = match self.update_rate {
            None => rules.tick_rate.clamp(1, 2),
            Some(rate) if rate > 0 && rules.tick_rate.is_multiple_of(rate) => rules.tick_rate / rate,
            Some(rate) => {
                return Err(unsound(&format!(
                    "{rate} updates a second do not divide {} ticks",
                    rules.tick_rate
                )));
            }
        };
        rules.rewind_ticks = if self.rewind_s > 0.0 { rules.ticks_in(self.rewind_s) as u32 } else { 0 };
        rules.flat |= kinds.iter().filter_map(|kind| kind.body).all(|body| body.flat);
        kinds.sort_by_key(|kind| kind.tag);
        let mut messages: Vec<_> = self.messages.values().chain(&self.foreign.messages).cloned().collect();
        messages.sort_by_key(|message| message.tag);
        Grapes::new(self.grapes.clone()).map_err(|error| unsound(&error))?;
        let schema = Schema {
            name: self.name.clone(),
            rules,
            kinds,
            messages,
            input: self.input,
            facts: self.facts.iter().cloned().chain(self.grapes.iter().map(Grape::to_fact)).collect(),
            occluders: self.occluders.clone(),
        };
        schema.check().map_err(|error| unsound(&error))?;
        (self.mistake.clone())
            .or_else(|| self.chunks.as_ref()?.find_mistake(&schema))
            .or_else(|| self.changes.find_mistake(&schema))
            .or_else(|| find_mistake(&self.handlers, &schema))
            .or_else(|| self.find_mistake_in_zones())
            .map_or(Ok(schema), |problem| Err(unsound(&problem)))
    }
}
