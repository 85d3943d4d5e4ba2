//! What cells and clients are told.

use std::ffi::{c_char, c_void};
use std::ptr::null;

use cellmesh::DVec3;
use cellmesh::binding::wire::Tag;
use cellmesh::binding::{Change, Subject};

use self::cellmesh_event_type::*;
use crate::game::{cellmesh_entity, cellmesh_type};
use crate::memory::Buffer;
use crate::types::Types;

/// What has happened. Pass over those that you do not know: later versions may have more.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum cellmesh_event_type {
    /// Make an object for the entity, as a ghost. On a cell `data` is its struct, as for the next two.
    CELLMESH_CREATE = 1,
    /// This cell now owns it, or this client drives it. A cell takes all of it from `data` and its blob, and runs it.
    CELLMESH_PROMOTE,
    /// A ghost has changed. Or the mesh has moved an owned entity: it went too fast, has teleported, or rides.
    CELLMESH_UPDATE,
    /// It is a ghost again. It has left as it was last written.
    CELLMESH_DEMOTE,
    /// Drop the ghost's object. Its slot is free.
    CELLMESH_DESTROY,
    /// The world is new. One cell is told, once, and spawns the first entities in this tick.
    CELLMESH_FOUNDING,
    /// A player asks to come in. Answer `number` in this tick, or they look on.
    CELLMESH_JOIN,
    /// `data` is the input of the entity's player for this tick.
    CELLMESH_INPUT,
    /// `data` is a message from `sender`, or if that is 0, a timer.
    CELLMESH_MESSAGE,
    /// The entity's message comes back, as its target, `sender`, is gone.
    CELLMESH_UNDELIVERED,
    /// `sender` offers an exchange. It is declined unless cellmesh_reply comes before the next event.
    CELLMESH_OFFER,
    /// The entity's offer in `data` has been settled. Take `reply`, or if that is null, take the offer back.
    CELLMESH_SETTLED,
    /// `findings` answer a far query, which was asked with `data`.
    CELLMESH_FINDINGS,
    /// `data` is from the entity's player. cellmesh_reply answers a request.
    CELLMESH_FROM_PLAYER,
    /// The entity's player has gone. It has despawned, unless its kind is kept or outlives them.
    CELLMESH_LEFT,
    /// The client is in another zone, which has `name`.
    CELLMESH_CROSSED,
}

/// An entity that a query has met.
#[repr(C)]
pub struct cellmesh_found {
    /// Its id.
    pub entity: cellmesh_entity,
    /// Its kind.
    pub kind: cellmesh_type,
    /// The slot of its object, or UINT32_MAX if it has none here.
    pub slot: u32,
    /// For a far query, its struct as others read it.
    pub data: *const c_void,
    /// How far along the line, or how far the two positions are apart.
    pub distance: f64,
    /// Where its surface was met, or its position.
    pub point: [f64; 3],
    /// Straight out of that surface.
    pub normal: [f64; 3],
}

/// All that a query has met.
#[repr(C)]
pub struct cellmesh_findings {
    /// The entities: nearest first, then by id.
    pub found: *const cellmesh_found,
    /// How many.
    pub count: usize,
    /// Where the level has stopped the line, with an entity of 0; or null.
    pub wall: *const cellmesh_found,
}

/// An event. What does not apply to its type is zero.
#[repr(C)]
pub struct cellmesh_event {
    /// What has happened.
    pub r#type: cellmesh_event_type,
    /// The entity's kind.
    pub kind: cellmesh_type,
    /// The entity to which it has happened.
    pub entity: cellmesh_entity,
    /// A small number that only this entity has from CELLMESH_CREATE to CELLMESH_DESTROY, to index an array with.
    pub slot: u32,
    /// The type of the message or the input.
    pub message: cellmesh_type,
    /// The struct of that, or else of the entity. Members that are no fields are zero.
    pub data: *const c_void,
    /// The other party.
    pub sender: cellmesh_entity,
    /// What an offer has been accepted with.
    pub reply: *const c_void,
    /// What a far query has met.
    pub findings: cellmesh_findings,
    /// The name that a joining player gave: any text of up to 64 bytes. For CELLMESH_CROSSED, the zone's.
    pub name: *const c_char,
    /// The id that their token proves. A guest has none.
    pub player: *const c_char,
    /// For an input, how many seconds old the player's picture was. Rewind their shots by it.
    pub view_lag: f64,
    /// The number of a join, or on a client that of the request which a message answers.
    pub number: u32,
    /// Whether an input is new. If none has come, the last repeats.
    pub is_fresh: bool,
}

impl cellmesh_event {
    pub(crate) fn new(r#type: cellmesh_event_type) -> Self {
        Self {
            r#type,
            kind: 0,
            entity: 0,
            slot: 0,
            message: 0,
            data: null(),
            sender: 0,
            reply: null(),
            findings: cellmesh_findings { found: null(), count: 0, wall: null() },
            name: null(),
            player: null(),
            view_lag: 0.0,
            number: 0,
            is_fresh: false,
        }
    }

    /// Gives nothing for a kind that was not declared, as the next does for a message.
    pub(crate) fn about(r#type: cellmesh_event_type, subject: Subject, types: &Types) -> Option<Self> {
        let (kind, _) = types.tagged(subject.kind, true)?;
        Some(Self { kind, entity: subject.id.to_bits(), slot: subject.slot, ..Self::new(r#type) })
    }

    pub(crate) fn bearing(
        self,
        (tag, record): (Tag, &[u8]),
        types: &Types,
        buffer: &mut Buffer,
    ) -> Option<Self> {
        let (message, ty) = types.tagged(tag, false)?;
        let row = buffer.row(ty.layout.size);
        ty.layout.decode((DVec3::ZERO, record), row);
        Some(Self { message, data: row.pointer(), ..self })
    }

    pub(crate) fn of_change(change: Change, subject: Subject, types: &Types) -> Option<Self> {
        let r#type = match change {
            Change::Create => CELLMESH_CREATE,
            Change::Promote => CELLMESH_PROMOTE,
            Change::Update => CELLMESH_UPDATE,
            Change::Demote => CELLMESH_DEMOTE,
            Change::Destroy => CELLMESH_DESTROY,
        };
        Self::about(r#type, subject, types)
    }
}
