//! Zones besides the first, and going from one to another.

use std::ops::RangeBounds;
use std::sync::Arc;

use cellmesh_wire::service::DESK;
use cellmesh_wire::transfer::{MAX_PARTY, Party, Passage};
use cellmesh_wire::zones::{Charter, Instancing, MAX_ZONES, Standing, ZoneId, ZoneRule};
use glam::DVec3;

use super::context::Effect;
use super::{Context, Founding};
use crate::{EntityId, Error, Game, Message, Position};

const MAX_CELLS: u16 = 256;
const USUAL_LINGER_MS: u32 = 30_000;

/// A seamless space with a clock, cells and a [`Game`] of its own. Players join in the first zone, which is the game that
/// declares the others, and is called `main`. They and other entities get to the others by [`Context::transfer`].
///
/// ```
/// use cellmesh::{sim::Simulation, *};
///
/// #[derive(Entity)]
/// struct Hero {
///     #[field(position)] at: DVec2,
///     gold: u32,
/// }
///
/// #[derive(Message)]
/// struct Enter;
///
/// impl Think for Hero {
///     fn think(&mut self, world: &mut Context) {
///         if world.zone() == "main" {
///             world.transfer(Transfer::to("crypt", DVec2::ZERO).instance(7), Enter);
///         }
///     }
/// }
///
/// impl Handle<Enter> for Hero {
///     fn handle(&mut self, _: Enter, _: &mut Context) {
///         self.gold += 1;
///     }
/// }
///
/// let rules = || Game::new("heroes").kind::<Hero>().on::<Hero, Enter>();
/// let game = rules()
///     .on_start(|world| _ = world.spawn(Hero { at: DVec2::ZERO, gold: 5 }))
///     .zone(Zone::instanced("crypt", rules().view_range(20.0)));
///
/// let mut sim = Simulation::builder(&game).start()?;
/// sim.run_seconds(3.0);
/// assert!(sim.entities::<Hero>().is_empty());
/// assert_eq!(sim.entities_in::<Hero>("crypt/7")[0].1.gold, 6);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Zone {
    rule: ZoneRule,
    game: Game,
}

impl Zone {
    /// One that always runs. Its name has up to 40 lower-case letters, digits, `-` and `_`.
    ///
    /// Its game has the kinds that come to it, and may have other rates, another level and other first entities. Its
    /// join hook, its bots and its pages are not used, and it can have no service.
    pub fn new(name: &str, game: Game) -> Self {
        Self { rule: ZoneRule { name: name.into(), instancing: None, cells: None }, game }
    }

    /// One of which an instance is founded for each [number](Transfer::instance) that somebody is bound for. An instance
    /// that has had no player for a while is retired, with all that is in it but characters.
    pub fn instanced(name: &str, game: Game) -> Self {
        let mut zone = Self::new(name, game);
        zone.rule.instancing = Some(Instancing { linger_ms: USUAL_LINGER_MS, exit: DVec3::ZERO });
        zone
    }

    /// The least and the most cells, within `1..=256`, of the zone or of each instance. By default it has two, so that each has a
    /// backup, or one while the first zone has only one.
    pub fn cells(mut self, count: impl RangeBounds<usize>) -> Self {
        let (least, most) = super::counts::ends(&count, (1, MAX_CELLS.into()));
        self.rule.cells = Some([least, most].map(|count| u16::try_from(count).unwrap_or(u16::MAX)).into());
        self
    }

    /// How long an instance lasts without a player: at least 1 s, and 30 by default.
    pub fn linger_seconds(self, seconds: u32) -> Self {
        self.instancing("linger_seconds", |it| it.linger_ms = seconds.max(1).saturating_mul(1000))
    }

    /// The place in the first zone to which an instance's [kept](crate::KindOptions::kept) characters go when it is retired.
    /// By default it is the origin.
    pub fn exit(self, at: impl Position) -> Self {
        self.instancing("exit", |it| it.exit = at.to_space())
    }

    fn instancing(mut self, setting: &str, change: impl FnOnce(&mut Instancing)) -> Self {
        match &mut self.rule.instancing {
            Some(instancing) => change(instancing),
            None => self.game = self.game.mistaken(format!("it has no instances, and so no `.{setting}()`")),
        }
        self
    }

    fn find_mistake(&self, first: &Game) -> Option<String> {
        let name = &self.rule.name;
        let is_kept_elsewhere = |tag| self.rule.instancing.is_some() && !first.equipment.kept.contains(tag);
        let problem = match (ZoneId::new(name, None), self.rule.cells, self.game.schema()) {
            (Err(problem), ..) => return Some(problem),
            (Ok(id), ..) if id.is_first() => "is the first, and is not declared".into(),
            _ if first.zones.declared.iter().filter(|zone| zone.rule.name == *name).count() > 1 => {
                "is declared twice".into()
            }
            _ if !self.game.zones.declared.is_empty() => "declares zones, as only the first may".into(),
            (_, Some((least, most)), _) if least == 0 || least > most || most > MAX_CELLS => {
                format!("has {least} to {most} cells, and may have 1 to {MAX_CELLS}")
            }
            (.., Err(error)) => format!("cannot run: {error}"),
            _ if self.game.has_kind(DESK) => "has a service, as only the first may".into(),
            _ if self.game.equipment.kept.iter().any(is_kept_elsewhere) => {
                "keeps characters of a kind that the first does not, where they go when an instance is retired".into()
            }
            _ => return None,
        };
        Some(format!("the zone `{name}` {problem}"))
    }
}

/// What a game has of the world's zones.
#[derive(Clone, Default)]
pub(crate) struct Zones {
    declared: Vec<Zone>,
    /// In the game of any other: that of the first.
    first: Option<Arc<Game>>,
}

impl Game {
    /// Adds a zone, of up to 256.
    pub fn zone(mut self, zone: Zone) -> Self {
        self.zones.declared.push(zone);
        self
    }

    pub(super) fn find_mistake_in_zones(&self) -> Option<String> {
        match self.zones.declared.len() {
            ..=MAX_ZONES => self.zones.declared.iter().find_map(|zone| zone.find_mistake(self)),
            _ => Some(format!("it has more than {MAX_ZONES} zones")),
        }
    }

    /// The declaration of a zone of this game's world.
    pub(crate) fn of_zone(&self, id: &ZoneId) -> Result<&Self, String> {
        let first = self.zones.first.as_deref().unwrap_or(self);
        let zone = first.zones.declared.iter().find(|zone| zone.rule.name == id.name());
        match zone.map(|zone| (&zone.game, zone.rule.instancing.is_some(), id.instance())) {
            None if id.is_first() => Ok(first),
            None => {
                let names = first.zones.declared.iter().map(|zone| format!(", {}", zone.rule.name));
                Err(format!("the game has no zone {id}; its zones are main{}", names.collect::<String>()))
            }
            Some((_, true, None)) => Err(format!("the zone {id} has instances, and none is named")),
            Some((_, false, Some(_))) => Err(format!("the zone {} has no instances", id.name())),
            Some((game, ..)) => Ok(game),
        }
    }

    pub(super) fn has_zones(&self) -> bool {
        !self.zones.declared.is_empty()
    }

    /// The game that a cell of a zone runs.
    pub(crate) fn for_cell(&self, zone: &ZoneId, standing: Standing) -> Result<Self, Error> {
        let (first, mut game) =
            (self.of_zone(&ZoneId::default()), self.of_zone(zone).map_err(Error::new)?.clone());
        let first = first.map_err(Error::new)?;
        let rules = first.zones.declared.iter().map(|zone| zone.rule.clone()).collect();
        game.equipment.charter = Charter { zone: zone.clone(), standing, rules };
        game.zones.first = (!zone.is_first()).then(|| Arc::new(first.clone()));
        Ok(game)
    }
}

/// Where an entity goes in another zone, and with whom.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Transfer<'a> {
    zone: &'a str,
    instance: Option<u64>,
    at: DVec3,
    party: Option<(EntityId, usize)>,
}

impl<'a> Transfer<'a> {
    /// To a place in the zone of this name. The first is `main`.
    pub fn to(zone: &'a str, at: impl Position) -> Self {
        Self { zone, instance: None, at: at.to_space(), party: None }
    }

    /// To one instance of it. Any number will do, and all who give the same meet there.
    pub fn instance(self, number: u64) -> Self {
        Self { instance: Some(number), ..self }
    }

    /// As one of a party of up to 256, who arrive in one tick or not at all. Each member asks for its own transfer, from the
    /// same zone to the same, and names the same leader and size. Those who have waited 10 s for the rest are turned back.
    pub fn party(self, leader: EntityId, size: usize) -> Self {
        Self { party: Some((leader, size)), ..self }
    }
}

impl<'a> Context<'a> {
    /// The name of this entity's [zone](Zone). The first is `main`.
    pub fn zone(&self) -> &'a str {
        self.runner.game.equipment.charter.zone.name()
    }

    /// Which instance of that it is in, if the zone has instances.
    pub fn instance(&self) -> Option<u64> {
        self.runner.game.equipment.charter.zone.instance()
    }

    /// Sends this entity to another [zone](Zone), with its fields, its [reminders](Self::remind) and its player, who keeps their connection.
    /// It is in one zone at a time, and is never lost or doubled.
    ///
    /// It leaves when this turn ends, or without thinking again when its last [offer](Self::offer) is settled. To others that is as
    /// if it had despawned. About half a second later it stands in the other zone, where it first handles the message. Like
    /// an input, that can be in another tick in another run. If it cannot arrive, it stands where it left, and gets the
    /// message back as [undelivered](Game::on_undelivered).
    ///
    /// It arrives with a new id, and the old one is the message's [sender](Self::sender). Fields that name it or a member of
    /// its party are changed to match. Other ids and all [`Tick`](crate::Tick) fields mean nothing there: set them in the handler.
    /// It rides on nothing, and gets no answer to
    /// an earlier query, job or message.
    ///
    /// # Panics
    /// If the game has no such zone, that lacks this entity's kind or the message's type, it has instances and none is named
    /// or the reverse, or a party is empty or too large.
    pub fn transfer<M: Message>(&self, transfer: Transfer<'_>, message: M) {
        let Transfer { zone, instance, at, party } = transfer;
        let to = ZoneId::new(zone, instance).unwrap_or_else(|problem| panic!("{problem}"));
        let there = self.runner.game.of_zone(&to).unwrap_or_else(|problem| panic!("{problem}"));
        if let Some(kind) = self.schema().kind(self.turn.kind()) {
            assert!(
                there.has_kind(kind.tag),
                "a `{}` goes to the zone {to}, where it is in no `.kind()`",
                kind.name
            );
        }
        assert!(there.declares::<M>(), "`{}` is sent to the zone {to}, where it is in no `.on()`", M::NAME);
        let party = party.map(|(leader, size)| match u16::try_from(size) {
            Ok(size @ 1..=MAX_PARTY) => Party { key: leader.0.0, size },
            _ => panic!("a party has 1 to {MAX_PARTY} members, not {size}"),
        });
        let message = Some((M::TAG, crate::__private::to_record(&message).into()));
        self.push(Effect::Transfer(
            Passage { to, at, party, message, left: None, is_put_away: false }.into(),
        ));
    }
}

impl Founding<'_> {
    /// Which instance of its zone is being founded, if the zone has instances.
    pub fn instance(&self) -> Option<u64> {
        self.cell.charter().zone.instance()
    }
}
