//! A cell's events, and the answers to them.

use std::ffi::{c_char, c_void};

use cellmesh::DVec3;
use cellmesh::binding::wire::letter::{Mail, Occasion};
use cellmesh::binding::{CellEvent, Change, EngineTick, Subject, Way};

use super::{Desk, act, cellmesh_cell, in_tick};
use crate::event::cellmesh_event;
use crate::event::cellmesh_event_type::*;
use crate::game::{cellmesh_entity, cellmesh_type};
use crate::memory::{Out, c_string, point, text};
use crate::status::cellmesh_status::{self, *};
use crate::status::{OrStatus, fail};
use crate::types::{Role, Types};

/// Who waits for a reply of a type: the maker of an offer, or an entity's player with a request's number.
pub(super) struct Asker(cellmesh_type, Option<(cellmesh_entity, u32)>);

fn reply_type(types: &Types, message: cellmesh_type) -> cellmesh_type {
    match types.message(message).map(|ty| &ty.role) {
        Ok(&Role::Message { reply, .. }) => reply,
        _ => 0,
    }
}

impl Desk {
    fn translate(&mut self, tick: &mut EngineTick<'_>, event: CellEvent) -> Option<cellmesh_event> {
        let Self { types, lent: [lent, _], .. } = self;
        match event {
            CellEvent::Object(change, subject) => {
                let event = cellmesh_event::of_change(change, subject, types)?;
                if matches!(change, Change::Demote | Change::Destroy) {
                    return Some(event);
                }
                let layout = &types.kind(event.kind).ok()?.layout;
                let row = lent.row(layout.size);
                layout.decode(tick.read(subject.id, subject.kind).unwrap_or_default(), row);
                Some(cellmesh_event { data: row.pointer(), ..event })
            }
            CellEvent::Found => Some(cellmesh_event::new(CELLMESH_FOUNDING)),
            CellEvent::Join(number, name, player) => {
                self.names = [&*name, player.as_deref().unwrap_or_default()].map(c_string);
                let (name, player) =
                    (self.names[0].as_ptr(), player.map_or(std::ptr::null(), |_| self.names[1].as_ptr()));
                Some(cellmesh_event {
                    number: number as u32,
                    name,
                    player,
                    ..cellmesh_event::new(CELLMESH_JOIN)
                })
            }
            CellEvent::Input(subject, record, is_fresh, view_lag) => {
                let event = cellmesh_event {
                    is_fresh,
                    view_lag,
                    ..cellmesh_event::about(CELLMESH_INPUT, subject, types)?
                };
                event.bearing((types.input()?.1.tag, &record), types, lent)
            }
            CellEvent::FromPlayer(subject, message) => {
                let event = cellmesh_event::about(CELLMESH_FROM_PLAYER, subject, types)?;
                let event = event.bearing((message.tag, &message.record), types, lent)?;
                self.asker = message
                    .request
                    .map(|it| Asker(reply_type(types, event.message), Some((event.entity, it))));
                Some(event)
            }
            CellEvent::Left(subject) => cellmesh_event::about(CELLMESH_LEFT, subject, types),
            CellEvent::Mail(subject, mail) => self.translate_mail(tick, subject, mail),
        }
    }

    fn translate_mail(
        &mut self,
        tick: &mut EngineTick<'_>,
        to: Subject,
        mail: Mail,
    ) -> Option<cellmesh_event> {
        let Self { types, lent: [lent, lent_reply], .. } = self;
        let mut event = cellmesh_event::about(CELLMESH_MESSAGE, to, types)?.bearing(
            (mail.tag, &mail.record),
            types,
            lent,
        )?;
        event.sender = mail.from.map_or(0, |id| id.0);
        event.r#type = match mail.occasion {
            Occasion::Message => CELLMESH_MESSAGE,
            Occasion::Returned => CELLMESH_UNDELIVERED,
            Occasion::Offer(_) => {
                self.asker = Some(Asker(reply_type(types, event.message), None));
                CELLMESH_OFFER
            }
            Occasion::Accepted(reply) => {
                let layout = &types.message(reply_type(types, event.message)).ok()?.layout;
                let row = lent_reply.row(layout.size);
                layout.decode((DVec3::ZERO, &reply), row);
                event.reply = row.pointer();
                CELLMESH_SETTLED
            }
            Occasion::Declined | Occasion::Lapsed => CELLMESH_SETTLED,
            Occasion::Answer(inquiry) => {
                event.findings = self.answer.of_inquiry(tick, types, &inquiry);
                CELLMESH_FINDINGS
            }
        };
        Some(event)
    }
}

/// Gives the tick's next event, or returns CELLMESH_NOTHING. Those about objects come first, then joins, inputs, and
/// messages. An entity that you despawn meanwhile gets no more of its messages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_next_event(
    cell: *mut cellmesh_cell,
    event: *mut cellmesh_event,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| {
        let out = unsafe { Out::new(event, "event") }?;
        desk.asker = None;
        while let Some(event) = tick.next_event() {
            if let Some(event) = desk.translate(tick, event) {
                return out.put(event);
            }
        }
        Ok(CELLMESH_NOTHING)
    })
}

/// Accepts the offer, or answers the player's request, of the last event. `data` is of its type's `reply`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_reply(cell: *mut cellmesh_cell, data: *const c_void) -> cellmesh_status {
    in_tick(cell, |tick, desk| {
        let Some(Asker(reply @ 1.., request)) = desk.asker else {
            return fail(CELLMESH_WRONG_STATE, "the last event waits for no reply, or its type names none");
        };
        let ty = desk.types.message(reply)?;
        unsafe { ty.encode(data, &mut desk.record) }?;
        match request {
            None => _ = tick.accept(&desk.record),
            Some((entity, number)) => {
                act(tick, entity, |world| Way::Tell(Some(number)).post(world, ty.tag, &desk.record))?
                    .or_status(CELLMESH_INVALID)?;
            }
        }
        desk.asker = None;
        Ok(CELLMESH_OK)
    })
}

/// Answers a join with the entity that the player drives. It is created K ticks later, on whichever cell it belongs to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_admit(
    cell: *mut cellmesh_cell,
    join: u32,
    kind: cellmesh_type,
    data: *const c_void,
) -> cellmesh_status {
    in_tick(cell, |tick, desk| {
        let (tag, at, record) = unsafe { desk.types.kind(kind)?.newborn(data) }?;
        tick.admit(join as usize, tag, at, record).or_status(CELLMESH_WRONG_STATE).map(|()| CELLMESH_OK)
    })
}

/// Answers a join with three doubles from which the player looks on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_admit_spectator(
    cell: *mut cellmesh_cell,
    join: u32,
    at: *const f64,
) -> cellmesh_status {
    in_tick(cell, |tick, _| {
        let at = unsafe { point(at, "at") }?;
        tick.admit_spectator(join as usize, at).or_status(CELLMESH_WRONG_STATE).map(|()| CELLMESH_OK)
    })
}

/// Answers a join by turning the player away, who is told the reason.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_refuse(
    cell: *mut cellmesh_cell,
    join: u32,
    reason: *const c_char,
) -> cellmesh_status {
    in_tick(cell, |tick, _| {
        let reason = unsafe { text(reason, "reason") }?;
        tick.refuse(join as usize, reason).or_status(CELLMESH_WRONG_STATE).map(|()| CELLMESH_OK)
    })
}
