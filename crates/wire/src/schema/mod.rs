//! What a game's entities and messages look like, as data.

mod body;
mod check;
mod compare;
mod field;
mod grapes;
mod own;
mod region;
mod rules;
mod view;

use serde::{Deserialize, Serialize};

pub use body::{Body, MAX_LENGTH, Solid, sound_turn};
pub use check::SchemaError;
pub use field::{Audience, Audiences, Field, FieldType, Scalar, Shape};
pub use grapes::{Grape, GrapeIndex, Grapes};
pub use own::{POSITION, own_position};
pub use region::Region;
pub use rules::{BUDGET_WINDOW, Rules};
pub use view::{Delivery, Occluder, Priority, Sight, team_mask};

use crate::chunk::Grid;
use crate::{Tag, Tick};

/// A kind's place in [`Schema::kinds`].
pub type KindIndex = u16;

/// Everything that two nodes must agree on to run one game.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The game's name.
    pub name: String,
    /// Its rates and ranges.
    pub rules: Rules,
    /// Ordered by tag, so that an index means the same in every compatible build.
    pub kinds: Vec<Kind>,
    /// Every message type, the input's included.
    pub messages: Vec<MessageType>,
    /// The type of a player's input.
    pub input: Option<Tag>,
    /// The value of each setting, the hash of each piece of shared data, and each grape, by name.
    pub facts: Vec<(String, String)>,
    /// What blocks the clients' lines of sight.
    pub occluders: Vec<Occluder>,
}

/// A kind of entity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kind {
    /// Its stable number.
    pub tag: Tag,
    /// Its name in dumps.
    pub name: String,
    /// Its place in space; a kind without one is world-wide.
    pub body: Option<Body>,
    /// Who sees it.
    pub sight: Sight,
    /// The groups of fields that it includes.
    pub groups: Vec<Tag>,
    /// Its fields, the position aside.
    pub fields: Vec<Field>,
}

impl Kind {
    /// Whether this is the kind with a tag, or includes the group with it.
    pub fn has(&self, tag: Tag) -> bool {
        self.tag == tag || self.groups.contains(&tag)
    }
}

/// A type of message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MessageType {
    /// Its stable number.
    pub tag: Tag,
    /// Its name in errors.
    pub name: String,
    /// Whether a client may send it to its own entity.
    pub from_players: bool,
    /// How it reaches players.
    pub delivery: Delivery,
    /// How urgent it is, in either direction.
    pub priority: Priority,
    /// Its fields.
    pub fields: Vec<Field>,
}

impl Schema {
    /// The index of the kind with this tag.
    pub fn kind_index(&self, tag: Tag) -> Option<KindIndex> {
        self.kinds.binary_search_by_key(&tag, |kind| kind.tag).ok().map(|index| index as KindIndex)
    }

    /// The kind at an index that may have come from a peer.
    pub fn kind(&self, index: KindIndex) -> Option<&Kind> {
        self.kinds.get(usize::from(index))
    }

    /// The message type with this tag.
    pub fn message(&self, tag: Tag) -> Option<&MessageType> {
        self.messages.iter().find(|message| message.tag == tag)
    }

    /// The chunks that cells subscribe to. A cell takes the chunks all round each of its entities, so a side
    /// must cover the longest sense range, plus the way that the fastest kind goes while a handover is announced
    /// and the new owner's next subscription is answered, plus the way that a target has gone since it was seen.
    pub fn sense_grid(&self) -> Grid {
        let (lead, rewind) =
            (self.travel(2 * self.rules.far() + 2), self.travel(self.rules.rewind_ticks.into()));
        Grid::new(self.most(|body| body.sense) + lead + rewind, self.rules.flat)
    }

    /// The furthest that anything goes in some ticks without a jump. A rider can swing round its carrier in one.
    pub fn travel(&self, ticks: i64) -> f64 {
        let swing = if ticks > 0 { 2.0 * self.rules.group_radius } else { 0.0 };
        self.most(|body| body.max_speed) * self.rules.seconds_at(Tick(ticks)) + swing
    }

    /// How far any entity's shape reaches from its position.
    pub fn largest_reach(&self) -> f64 {
        self.most(|body| body.solid.reach())
    }

    /// The chunks that gateways subscribe to, all round each viewer: one for the whole zone if clients see it all.
    pub fn view_grid(&self) -> Grid {
        Grid::new(self.longest_view() + self.travel(3 * i64::from(self.rules.update_every)), self.rules.flat)
    }

    /// How far a kind can be seen.
    pub fn view_range(&self, kind: &Kind) -> f64 {
        kind.sight
            .range
            .or(self.rules.view_range)
            .filter(|_| !kind.is_seen_everywhere())
            .unwrap_or(f64::INFINITY)
    }

    /// The longest such range, among the kinds that are not seen everywhere.
    pub fn longest_view(&self) -> f64 {
        let local = self.kinds.iter().filter(|kind| !kind.is_seen_everywhere());
        local.map(|kind| self.view_range(kind)).reduce(f64::max).unwrap_or(f64::INFINITY)
    }

    fn most(&self, measure: impl Fn(&Body) -> f64) -> f64 {
        self.kinds.iter().filter_map(|kind| kind.body.as_ref()).map(measure).fold(0.0, f64::max)
    }

    /// What clients are told: no hidden field, no setting and no occluder.
    pub fn for_clients(&self) -> Self {
        let mut schema = Self { facts: Vec::new(), occluders: Vec::new(), ..self.clone() };
        for kind in &mut schema.kinds {
            kind.fields.retain(|field| matches!(field.audience, Audience::Everyone | Audience::Owner));
            if let Some(body) = &mut kind.body {
                body.turned_by.take_if(|tag| kind.fields.iter().all(|field| field.tag != *tag));
            }
        }
        schema
    }
}
