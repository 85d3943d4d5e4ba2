//! What an owned entity does, besides sending messages and making queries.

use std::ffi::c_char;

use cellmesh::{Context, EntityId};

use super::{act, cellmesh_cell, in_tick};
use crate::game::cellmesh_entity;
use crate::memory::{Out, point, text};
use crate::status::cellmesh_status::{self, *};
use crate::status::{Outcome, fail};

/// What an entity rides on, and what rides on it, as of the last tick.
#[repr(C)]
pub struct cellmesh_ties {
    /// Its carrier.
    pub carrier: cellmesh_entity,
    /// Its riders, in order of id.
    pub riders: *const cellmesh_entity,
    /// How many.
    pub rider_count: usize,
    /// Whether it has asked to get on, and has neither done so nor failed.
    pub is_attaching: bool,
}

fn perform(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    code: impl FnOnce(&Context) -> Outcome<()>,
) -> cellmesh_status {
    in_tick(cell, |tick, _| act(tick, entity, code)?.map(|()| CELLMESH_OK))
}

/// Ends an owned entity's life with this tick, or once its offers are settled. CELLMESH_DESTROY follows.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_despawn(cell: *mut cellmesh_cell, entity: cellmesh_entity) -> cellmesh_status {
    in_tick(cell, |tick, _| act(tick, entity, |world| world.despawn()).map(|()| CELLMESH_OK))
}

/// Puts it at three doubles in K ticks. From the next tick until then it stays put.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_teleport(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    to: *const f64,
) -> cellmesh_status {
    perform(cell, entity, |world| unsafe { point(to, "to") }.map(|to| world.teleport(to)))
}

/// Has it ride on another entity, wherever that is, at an offset of three doubles within the game's `group_radius`. It gets
/// on 3K + 1 ticks later. From then on the mesh moves it, and one cell owns both.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_attach(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    carrier: cellmesh_entity,
    offset: *const f64,
) -> cellmesh_status {
    in_tick(cell, |tick, _| {
        let (offset, radius) = (unsafe { point(offset, "offset") }?, tick.schema().rules.group_radius);
        if offset.length() > radius * (1.0 + 1e-9) {
            return fail(
                CELLMESH_INVALID,
                format!("the offset {offset} is not within the group radius of {radius}"),
            );
        }
        act(tick, entity, |world| world.attach(EntityId::from_bits(carrier), offset)).map(|()| CELLMESH_OK)
    })
}

/// Has it get off at the end of this tick, or give up getting on.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_detach(cell: *mut cellmesh_cell, entity: cellmesh_entity) -> cellmesh_status {
    in_tick(cell, |tick, _| act(tick, entity, |world| world.detach()).map(|()| CELLMESH_OK))
}

/// Says what it is tied to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_get_ties(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    ties: *mut cellmesh_ties,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| {
        let (out, riders) = (unsafe { Out::new(ties, "ties") }?, &mut desk.riders);
        out.put(act(tick, entity, |world| {
            riders.clear();
            riders.extend(world.riders().map(EntityId::to_bits));
            let (carrier, is_attaching) =
                (world.carrier().map_or(0, EntityId::to_bits), world.is_attaching());
            cellmesh_ties { carrier, riders: riders.as_ptr(), rider_count: riders.len(), is_attaching }
        })?)
    })
}

/// Keeps it and its group on this cell unless that is drained, or lets them go again.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_pin(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    is_pinned: bool,
) -> cellmesh_status {
    in_tick(cell, |tick, _| act(tick, entity, |world| world.pin(is_pinned)).map(|()| CELLMESH_OK))
}

/// Puts its player in a channel that can be told things, or takes them out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_set_membership(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    channel: *const c_char,
    is_member: bool,
) -> cellmesh_status {
    perform(cell, entity, |world| {
        unsafe { text(channel, "channel") }
            .map(|channel| if is_member { world.join_channel(channel) } else { world.leave_channel(channel) })
    })
}

/// Disconnects its player, who is told the reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_kick(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    reason: *const c_char,
) -> cellmesh_status {
    perform(cell, entity, |world| unsafe { text(reason, "reason") }.map(|reason| world.kick(reason)))
}

/// Gives 64 random bits, which derive from the world's seed, the entity and the tick.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_random(
    cell: *mut cellmesh_cell,
    entity: cellmesh_entity,
    bits: *mut u64,
) -> cellmesh_status {
    perform(cell, entity, |world| unsafe { Out::new(bits, "bits") }?.put(world.random().bits()).map(drop))
}
