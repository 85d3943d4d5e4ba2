//! Declaring a game.

use std::ffi::c_char;

use cellmesh::binding::wire::Tag;
use cellmesh::binding::wire::schema::{
    Audience, Body, Delivery, Field, FieldType, Kind, MessageType, POSITION, Priority, Scalar, Shape, Sight,
    Solid,
};

use crate::CELLMESH_ABI_VERSION;
use crate::field::{Declared, cellmesh_field};
use crate::handles::{self, Handle};
use crate::layout::Layout;
use crate::memory::{Out, given, list, optional_text, text};
use crate::status::cellmesh_status::*;
use crate::status::{Outcome, cellmesh_status, fail, guard};
use crate::types::{Role, Type, Types};

/// The private field that holds an entity's blob.
pub(crate) const BLOB: &str = "blob";
const MAX_STRUCT_BYTES: usize = 1 << 20;

/// An entity's id: the same on every cell and client, for its whole life. 0 is none.
pub type cellmesh_entity = u64;
/// A kind or a type of message. A game numbers them together from 1, as they are added.
pub type cellmesh_type = u32;

/// The numbers that govern a game. Every cell of a world must have the same, and a client needs only the name.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cellmesh_rules {
    /// The game's name.
    pub name: *const c_char,
    /// Ticks a second; 30 by default.
    pub tick_rate: u32,
    /// Updates to clients a second, which must divide that; by default half of it.
    pub update_rate: u32,
    /// K: the ticks that a far message, a far query or a teleport takes; 5 by default.
    pub far_ticks: u32,
    /// What a client may be sent; 20,000 by default.
    pub budget_bytes_per_s: u32,
    /// The lower corner of the box in which play is expected. It confines nothing.
    pub low: [f64; 3],
    /// The upper corner.
    pub high: [f64; 3],
    /// How far a client sees; by default the whole world.
    pub view_range: f64,
    /// How many seconds a query can be rewound by, up to 1.
    pub max_rewind: f64,
    /// How far a rider can be from the entity that carries its whole group.
    pub group_radius: f64,
    /// How long an entity waits for a player whose connection has failed; 15 by default, and not at all if negative.
    pub grace_seconds: i32,
    /// The mask of the teams that a client is in if no field of its entity says.
    pub spectator_teams: u32,
    /// Whether a game in space stays near one plane, which saves work.
    pub is_flat: bool,
}

/// A kind of entity, and the struct in which it is read and written.
#[repr(C)]
pub struct cellmesh_kind {
    /// Its name.
    pub name: *const c_char,
    /// The struct's size. It can have members that are no fields: those are never touched.
    pub size: usize,
    /// Its fields.
    pub fields: *const cellmesh_field,
    /// How many.
    pub field_count: usize,
    /// How far from one of these a cell has ghosts, and its near queries reach.
    pub sense: f64,
    /// Units a second. A longer move is cut short, so by default it stays put.
    pub max_speed: f64,
    /// What rays hit: a box with half of these sides,
    pub half_sides: [f64; 3],
    /// grown by this.
    pub radius: f64,
    /// How far clients see it, in place of the game's range.
    pub view_range: f64,
    /// It is updated as often as an ordinary entity this many times nearer; 1 by default.
    pub importance: f64,
    /// The angle or rotation field that turns its shape and its riders' places.
    pub turned_by: *const c_char,
    /// The field with the mask of the teams that may see it.
    pub seen_by: *const c_char,
    /// The field with the mask of the teams that its player is in.
    pub sees_as: *const c_char,
    /// The angle or vector field that says where its player looks.
    pub facing: *const c_char,
    /// The most bytes in its blob, which is a private field called `blob`.
    pub blob_size: u32,
    /// Whether its player gets its position exactly, to predict it.
    pub is_predicted: bool,
    /// Whether clients see it at any distance.
    pub is_always_visible: bool,
    /// Whether it is put away when a player with a token leaves, and comes back at their next login.
    pub is_kept: bool,
    /// Whether it stays when its player leaves. By default it despawns.
    pub outlives_player: bool,
}

/// A type of message, and its struct.
#[repr(C)]
pub struct cellmesh_message {
    /// Its name.
    pub name: *const c_char,
    /// The struct's size.
    pub size: usize,
    /// Its fields.
    pub fields: *const cellmesh_field,
    /// How many.
    pub field_count: usize,
    /// If players are told it, it goes to those within this range, and may be lost. By default it is reliable.
    pub range: f64,
    /// The type with which an offer of it is accepted, or a player's request is answered.
    pub reply: cellmesh_type,
    /// Above 0 it goes to or from players first, and below 0 last.
    pub priority: i32,
    /// Whether it is the input that a player sends in each tick. A game has at most one.
    pub is_input: bool,
    /// Whether a player may send it to their entity.
    pub is_from_players: bool,
    /// Whether it comes back to its sender if its target is gone.
    pub returns: bool,
    /// Whether a newer one to a player replaces one from the same sender that waits.
    pub is_continuous: bool,
}

/// A game's declaration. Cells and clients copy it, so it can be freed once they have joined.
pub struct cellmesh_game {
    pub(crate) name: String,
    pub(crate) types: Types,
    #[cfg(feature = "cell")]
    pub(crate) world: crate::cell::World,
}

impl Handle for cellmesh_game {
    const NAME: &'static str = "game";
}

/// A struct's fields, as far as kinds and messages declare them alike.
#[derive(Default)]
struct Members {
    layout: Layout,
    body: Option<Body>,
    fields: Vec<Field>,
    groups: Vec<Tag>,
    predicted: Vec<Tag>,
}

impl Members {
    unsafe fn declare(
        owner: &str,
        size: usize,
        fields: *const cellmesh_field,
        count: usize,
    ) -> Outcome<Self> {
        if size > MAX_STRUCT_BYTES {
            return fail(
                CELLMESH_INVALID,
                format!("the struct of `{owner}` has more than {MAX_STRUCT_BYTES} bytes"),
            );
        }
        let mut all = Self { layout: Layout { size, ..Layout::default() }, ..Self::default() };
        for each in unsafe { list(fields, count, "fields") }? {
            match unsafe { each.declare(owner, size) }? {
                Declared::Position(..) if all.body.is_some() => {
                    return fail(CELLMESH_INVALID, format!("`{owner}` has two positions"));
                }
                Declared::Position(offset, flat, step) => {
                    let name = unsafe { text(each.name, "name") }?.into();
                    all.layout.position = Some((name, offset, 3 - usize::from(flat)));
                    all.predicted.extend(each.is_predicted.then_some(POSITION));
                    all.body = Some(Body { flat, step, ..Body::default() });
                }
                Declared::Field(field, member, group) => {
                    all.groups.extend(group.filter(|group| !all.groups.contains(group)));
                    all.predicted.extend(each.is_predicted.then_some(field.tag));
                    all.layout.members.push(member);
                    all.fields.push(field);
                }
            }
        }
        let mut spans: Vec<_> = all.layout.spans().collect();
        spans.sort_by_key(|span| span.1.start);
        match spans.windows(2).find(|pair| pair[0].1.end > pair[1].1.start) {
            Some([(one, _), (other, _)]) => {
                let problem =
                    format!("`{one}` and `{other}` overlap in `{owner}`: does one lack its `count_offset`?");
                fail(CELLMESH_INVALID, problem)
            }
            _ => Ok(all),
        }
    }
}

impl cellmesh_kind {
    unsafe fn declare(&self) -> Outcome<Type> {
        let name = unsafe { text(self.name, "the kind's name") }?;
        let Members { layout, body, mut fields, groups, mut predicted } =
            unsafe { Members::declare(name, self.size, self.fields, self.field_count) }?;
        let Self { sense, max_speed, half_sides, radius, .. } = *self;
        if body.is_none() && (sense, max_speed, half_sides, radius) != Default::default() {
            return fail(
                CELLMESH_INVALID,
                format!("`{name}` has a range, a speed or a shape, and no position"),
            );
        }
        let [turned_by, seen_by, sees_as, facing] = [self.turned_by, self.seen_by, self.sees_as, self.facing]
            .map(|it| {
                let tag_of = |name| {
                    fields.iter().find(|field| field.name == name).map_or(Tag::of(name), |field| field.tag)
                };
                unsafe { optional_text(it, "a field's name") }.map(|name| name.map(tag_of))
            });
        let is_predicted = self.is_predicted || !predicted.is_empty();
        predicted.retain(|&tag| tag != POSITION);
        predicted.extend(is_predicted.then_some(POSITION));
        let sight = Sight {
            range: Some(self.view_range).filter(|&range| range != 0.0),
            importance: if self.importance == 0.0 { 1.0 } else { self.importance as f32 },
            always: self.is_always_visible,
            seen_by: seen_by?,
            sees_as: sees_as?,
            facing: facing?,
            predicted,
        };
        let (solid, turned_by) = (Solid { half: half_sides.into(), radius }, turned_by?);
        let body = body.map(|body| Body { sense, max_speed, solid, turned_by, ..body });
        let ty = FieldType { scalar: Scalar::Bytes(self.blob_size), shape: Shape::One };
        let blob = Field { tag: Tag::of(BLOB), name: BLOB.into(), audience: Audience::Private, ty };
        fields.extend((self.blob_size > 0).then_some(blob));
        let kind = Kind { tag: Tag::of(name), name: name.into(), body, sight, groups, fields };
        let role = Role::Kind { kind, is_kept: self.is_kept, outlives_player: self.outlives_player };
        Ok(Type { name: name.into(), tag: Tag::of(name), layout, role })
    }
}

impl cellmesh_message {
    unsafe fn declare(&self, types: &Types) -> Outcome<Type> {
        let name = unsafe { text(self.name, "the message's name") }?;
        let Members { layout, body, fields, groups, .. } =
            unsafe { Members::declare(name, self.size, self.fields, self.field_count) }?;
        if body.is_some()
            || !groups.is_empty()
            || fields.iter().any(|field| field.audience != Audience::Everyone)
        {
            return fail(
                CELLMESH_INVALID,
                format!("`{name}` is a message, so it has no position, group or audience"),
            );
        } else if let Some((_, other)) = types.input().filter(|_| self.is_input) {
            return fail(CELLMESH_INVALID, format!("`{name}` and `{}` are both the input", other.name));
        } else if self.reply != 0 {
            types.message(self.reply)?;
        }
        let delivery = match (self.range != 0.0, self.is_continuous) {
            (false, false) => Delivery::DirectDiscrete,
            (false, true) => Delivery::DirectContinuous,
            (true, false) => Delivery::IndirectDiscrete(self.range),
            (true, true) => {
                return fail(CELLMESH_INVALID, format!("`{name}` has a range, so it cannot be continuous"));
            }
        };
        let priority =
            [Priority::Low, Priority::Normal, Priority::High][(self.priority.signum() + 1) as usize];
        let (tag, from_players) = (Tag::of(name), self.is_from_players);
        let ty = MessageType { tag, name: name.into(), from_players, delivery, priority, fields };
        let role = Role::Message { ty, reply: self.reply, returns: self.returns, is_input: self.is_input };
        Ok(Type { name: name.into(), tag, layout, role })
    }
}

/// Begins a declaration. Give it CELLMESH_ABI_VERSION. What breaks a limit is reported when a cell joins.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_game_new(
    abi_version: u32,
    rules: *const cellmesh_rules,
    game: *mut *mut cellmesh_game,
) -> cellmesh_status {
    guard(|| unsafe {
        if !(1..=CELLMESH_ABI_VERSION).contains(&abi_version) {
            let problem =
                format!("the program has ABI version {abi_version}, and the library {CELLMESH_ABI_VERSION}");
            return fail(CELLMESH_INVALID, problem);
        }
        let (rules, game) = (given(rules, "rules")?, Out::new(game, "game")?);
        let name = text(rules.name, "the game's name")?;
        game.put(handles::register(cellmesh_game {
            name: name.into(),
            types: Types::default(),
            #[cfg(feature = "cell")]
            world: crate::cell::World::new(name, rules),
        }))
    })
}

/// Adds a kind, and gives its number if `number` is not null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_add_kind(
    game: *mut cellmesh_game,
    kind: *const cellmesh_kind,
    number: *mut cellmesh_type,
) -> cellmesh_status {
    handles::with(game, |game| unsafe {
        Out::optional(number).put(game.types.add(given(kind, "kind")?.declare()?)?)
    })
}

/// Adds a type of message, and gives its number if `number` is not null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_add_message(
    game: *mut cellmesh_game,
    message: *const cellmesh_message,
    number: *mut cellmesh_type,
) -> cellmesh_status {
    handles::with(game, |game| unsafe {
        let ty = given(message, "message")?.declare(&game.types)?;
        Out::optional(number).put(game.types.add(ty)?)
    })
}

/// Frees a declaration.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_game_free(game: *mut cellmesh_game) -> cellmesh_status {
    handles::free(game)
}
