//! Messages from an owned entity, to other entities and to players.

use std::ffi::{c_char, c_void};

use cellmesh::EntityId;
use cellmesh::binding::{Way, tick};

use super::{act, cellmesh_cell, in_tick};
use crate::game::{cellmesh_entity, cellmesh_type};
use crate::memory::text;
use crate::status::cellmesh_status::{self, *};
use crate::status::{OrStatus, Outcome, fail};
use crate::types::{Role, Types};

/// The players who are told something.
pub type cellmesh_hearers = u32;
/// The entity's own.
pub const CELLMESH_TO_PLAYER: cellmesh_hearers = 0;
/// Those in a channel.
pub const CELLMESH_TO_CHANNEL: cellmesh_hearers = 1;
/// All in the zone.
pub const CELLMESH_TO_ZONE: cellmesh_hearers = 2;
/// Those within the message's `range`.
pub const CELLMESH_TO_NEAR: cellmesh_hearers = 3;

pub(super) unsafe fn post<'a>(
    (cell, entity): (*mut cellmesh_cell, cellmesh_entity),
    way: impl FnOnce(&Types) -> Outcome<Way<'a>>,
    (message, data): (cellmesh_type, *const c_void),
) -> cellmesh_status {
    in_tick(cell, |tick, desk| {
        let (way, ty) = (way(&desk.types)?, desk.types.message(message)?);
        if let (Way::Offer(_), Role::Message { reply: 0, .. }) = (&way, &ty.role) {
            return fail(CELLMESH_INVALID, format!("`{}` is offered, and has no `reply`", ty.name));
        }
        unsafe { ty.encode(data, &mut desk.record) }?;
        act(tick, entity, |world| way.post(world, ty.tag, &desk.record))?.or_status(CELLMESH_INVALID)?;
        Ok(CELLMESH_OK)
    })
}

/// Sends a message from an owned entity to any other. Whoever owns that is given it exactly once: in the next tick if it is
/// within the sender's sense range, and otherwise in K ticks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_send(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    to: cellmesh_entity,
    message: cellmesh_type,
    data: *const c_void,
) -> cellmesh_status {
    unsafe { post((cell, entity), |_| Ok(Way::Send(EntityId::from_bits(to))), (message, data)) }
}

/// Sets a timer: the entity is given the message in that tick or, if that is not later, in the next, on whichever cell it then is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_remind(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    due: i64,
    message: cellmesh_type,
    data: *const c_void,
) -> cellmesh_status {
    unsafe { post((cell, entity), |_| Ok(Way::Remind(tick(due))), (message, data)) }
}

/// Offers an exchange that happens whole or not at all. Take what you offer out of the entity now: CELLMESH_SETTLED
/// comes exactly once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_offer(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    to: cellmesh_entity,
    message: cellmesh_type,
    data: *const c_void,
) -> cellmesh_status {
    unsafe { post((cell, entity), |_| Ok(Way::Offer(EntityId::from_bits(to))), (message, data)) }
}

/// Gives the entity's player control of another, which is given the message. If that has a player or is gone, they come
/// back with CELLMESH_UNDELIVERED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_hand_player_to(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    to: cellmesh_entity,
    message: cellmesh_type,
    data: *const c_void,
) -> cellmesh_status {
    unsafe { post((cell, entity), |_| Ok(Way::HandPlayer(EntityId::from_bits(to))), (message, data)) }
}

/// Sends players a message. `channel` is for CELLMESH_TO_CHANNEL alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_tell(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    hearers: cellmesh_hearers,
    channel: *const c_char,
    message: cellmesh_type,
    data: *const c_void,
) -> cellmesh_status {
    let way = |_: &Types| match hearers {
        CELLMESH_TO_PLAYER => Ok(Way::Tell(None)),
        CELLMESH_TO_CHANNEL => unsafe { text(channel, "channel") }.map(Way::TellChannel),
        CELLMESH_TO_ZONE => Ok(Way::TellZone),
        CELLMESH_TO_NEAR => Ok(Way::Emit),
        _ => fail(CELLMESH_INVALID, format!("the hearers are {hearers}, which names none")),
    };
    unsafe { post((cell, entity), way, (message, data)) }
}
