//! The client.

use std::ffi::{CString, c_char, c_void};

use cellmesh::binding::wire::play::Visit;
use cellmesh::binding::{ClientEvent, EngineClient};
use cellmesh::{DVec3, EntityId};

use crate::event::cellmesh_event;
use crate::event::cellmesh_event_type::*;
use crate::game::{cellmesh_entity, cellmesh_game, cellmesh_type};
use crate::handles::{self, Handle};
use crate::memory::{Buffer, Out, Row, c_string, list, optional_text, point};
use crate::status::cellmesh_status::*;
use crate::status::{OrStatus, cellmesh_status, each_entity, fail, guard};
use crate::types::Types;

/// Who joins, and where.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct cellmesh_client_options {
    /// The world's URL; by default http://127.0.0.1:4700.
    pub server: *const c_char,
    /// The player's name.
    pub name: *const c_char,
    /// Their token. Without one they are a guest.
    pub token: *const c_char,
    /// Three doubles from which to look on, in place of playing.
    pub watch_from: *const f64,
    /// The zone that is looked on; by default the first.
    pub zone: *const c_char,
}

/// How a client stands.
#[repr(C)]
pub struct cellmesh_client_info {
    /// The entity that it drives.
    pub entity: cellmesh_entity,
    /// The world time that it shows, in seconds.
    pub time: f64,
    /// How far that is behind the newest state that can have arrived.
    pub delay: f64,
    /// The seconds that a packet takes to the gateway and back.
    pub round_trip: f64,
    /// How fast world time passes: 1, or less under overload.
    pub speed: f64,
    /// How many times the prediction has been wrong.
    pub corrections: u64,
    /// Whether its connection has failed, and it is making another.
    pub is_resuming: bool,
}

/// One tick of movement, as the cell does it. It changes the entity's struct and nothing else, as it is run many times.
pub type cellmesh_step =
    Option<unsafe extern "C" fn(entity: *mut c_void, input: *const c_void, dt: f64, user: *mut c_void)>;

/// A connection to a world. In each frame: receive, read the events, send the input, read the entities, flush.
pub struct cellmesh_client {
    client: EngineClient,
    types: Types,
    /// The kind that is predicted, how, and the address that the caller wants back.
    prediction: (cellmesh_type, cellmesh_step, usize),
    record: Vec<u8>,
    lent: Buffer,
    zone: CString,
    stepped: [Buffer; 2],
}

impl Handle for cellmesh_client {
    const NAME: &'static str = "client";
}

/// Joins a world, and waits until the game has let the player in. It is told only of the kinds and the messages that
/// `game` has. Fails if the world runs another game, or gives a field another type. `options` can be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_client_join(
    game: *mut cellmesh_game,
    options: *const cellmesh_client_options,
    client: *mut *mut cellmesh_client,
) -> cellmesh_status {
    guard(|| unsafe {
        let (name, types) = handles::lend(game, |game| Ok((game.name.clone(), game.types.clone())))?;
        let (options, out) = (options.as_ref().copied().unwrap_or_default(), Out::new(client, "client")?);
        let at =
            (!options.watch_from.is_null()).then(|| point(options.watch_from, "watch_from")).transpose()?;
        let visit = match (at, optional_text(options.zone, "zone")?) {
            (Some(at), Some(zone)) => {
                Visit::WatchIn(zone.parse().map_err(cellmesh::Error::new).or_status(CELLMESH_INVALID)?, at)
            }
            (Some(at), None) => Visit::Watch(at),
            (None, Some(_)) => {
                return fail(CELLMESH_INVALID, "`zone` needs `watch_from`: the game says where a player is");
            }
            (None, None) => Visit::Play(optional_text(options.name, "name")?.unwrap_or_default().into()),
        };
        let server = optional_text(options.server, "server")?.unwrap_or("http://127.0.0.1:4700");
        let token = optional_text(options.token, "token")?;
        let mut client = EngineClient::join(server, &visit, token).or_status(CELLMESH_DISCONNECTED)?;
        if client.client().game() != name {
            return fail(
                CELLMESH_INVALID,
                format!("the world runs the game {:?}, not {name:?}", client.client().game()),
            );
        }
        types
            .0
            .iter()
            .try_for_each(|ty| client.check(ty.tag, ty.is_kind(), ty.fields()))
            .or_status(CELLMESH_INVALID)?;
        let (prediction, record, lent, zone, stepped) = Default::default();
        out.put(handles::register(cellmesh_client { client, types, prediction, record, lent, zone, stepped }))
    })
}

/// Has the player's entity, while it is of this predicted kind, move as soon as they ask. A later call replaces this one.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_client_predict(
    client: *mut cellmesh_client,
    kind: cellmesh_type,
    step: cellmesh_step,
    user: *mut c_void,
) -> cellmesh_status {
    handles::with(client, |client| {
        let ty = client.types.kind(kind)?;
        if step.is_none() {
            return fail(CELLMESH_NULL, "`step` is null");
        }
        client.client.check_predicted(ty.tag).or_status(CELLMESH_INVALID)?;
        client.prediction = (kind, step, user.expose_provenance());
        Ok(CELLMESH_OK)
    })
}

/// Takes in all that has arrived, without blocking, and moves the picture on. Once the visit has ended it fails with the
/// reason, and the last events destroy every object.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_client_receive(client: *mut cellmesh_client) -> cellmesh_status {
    handles::with(client, |client| {
        client.client.receive().or_status(CELLMESH_DISCONNECTED).map(|()| CELLMESH_OK)
    })
}

/// Gives the next event, or returns CELLMESH_NOTHING. Read them all in each frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_client_next_event(
    client: *mut cellmesh_client,
    event: *mut cellmesh_event,
) -> cellmesh_status {
    handles::with(client, |cellmesh_client { client, types, lent, zone, .. }| {
        let out = unsafe { Out::new(event, "event") }?;
        let event = std::iter::from_fn(|| client.next_event()).find_map(|event| match event {
            ClientEvent::Object(change, subject) => cellmesh_event::of_change(change, subject, types),
            ClientEvent::Crossed(name) => {
                *zone = c_string(&name);
                Some(cellmesh_event { name: zone.as_ptr(), ..cellmesh_event::new(CELLMESH_CROSSED) })
            }
            ClientEvent::Message(sender, message) => {
                let (sender, number) = (sender.to_bits(), message.request.unwrap_or_default());
                let event = cellmesh_event { sender, number, ..cellmesh_event::new(CELLMESH_MESSAGE) };
                event.bearing((message.tag, &message.record), types, lent)
            }
        });
        event.map_or(Ok(CELLMESH_NOTHING), |event| out.put(event))
    })
}

/// Says what the player now asks for. Call it in each frame. It sends an input once a tick, and gives how many it has
/// sent, if `sent` is not null: so go on asking for a click until that is not 0. If the step leaves an unsound
/// entity it fails, having sent them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_client_send_input(
    client: *mut cellmesh_client,
    data: *const c_void,
    sent: *mut u32,
) -> cellmesh_status {
    handles::with(client, |cellmesh_client { client, types, prediction, record, stepped, .. }| {
        let Some((_, input)) = types.input() else { return fail(CELLMESH_INVALID, "the game has no input") };
        unsafe { input.encode(data, record) }?;
        let (kind, [entity_buffer, input_buffer], mut stepping) =
            (types.kind(prediction.0).ok(), stepped, Ok(()));
        let mut step = |at: &mut DVec3, state: &mut Vec<u8>, controls: &[u8], dt: f64| {
            let Some((kind, step)) = kind.zip(prediction.1) else { return };
            let (entity, row) = (entity_buffer.row(kind.layout.size), input_buffer.row(input.layout.size));
            kind.layout.decode((*at, state), entity);
            input.layout.decode((DVec3::ZERO, controls), row);
            // SAFETY: the caller has given it for structs of these types.
            unsafe {
                step(entity.pointer(), row.pointer(), dt, std::ptr::with_exposed_provenance_mut(prediction.2))
            };
            *at = kind.layout.position(entity).unwrap_or(*at);
            if let Err(failure) = kind.layout.encode(entity, state) {
                stepping = Err(failure);
            }
        };
        let count = client.send_input((input.tag, &input.name), record, kind.map(|kind| kind.tag), &mut step);
        stepping?;
        unsafe { Out::optional(sent) }.put(count.or_status(CELLMESH_INVALID)?)
    })
}

/// Sends the player's entity a message, reliably and in order. If `request` is not null it is given a number, which the
/// reply bears.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_client_send(
    client: *mut cellmesh_client,
    message: cellmesh_type,
    data: *const c_void,
    request: *mut u32,
) -> cellmesh_status {
    handles::with(client, |cellmesh_client { client, types, record, .. }| unsafe {
        let (ty, request) = (types.message(message)?, Out::optional(request));
        ty.encode(data, record)?;
        request.put(client.send((ty.tag, &ty.name), record, request.is_wanted()).or_status(CELLMESH_INVALID)?)
    })
}

/// Reads entities of a kind as they should be drawn now: interpolated, or the player's own predicted. The rest is as for
/// cellmesh_read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_client_read(
    client: *mut cellmesh_client,
    kind: cellmesh_type,
    field: *const c_char,
    entities: *const cellmesh_entity,
    count: usize,
    values: *mut c_void,
    stride: usize,
) -> cellmesh_status {
    handles::with(client, |cellmesh_client { client, types, .. }| unsafe {
        let ty = types.kind(kind)?;
        let layout = ty.layout_of(optional_text(field, "field")?)?;
        each_entity(
            list(entities, count, "entities")?,
            Row::all(values, (count, layout.size, stride))?,
            |_, id, row| {
                layout.decode(client.read(id, ty.tag)?, row);
                Ok(())
            },
        )
    })
}

/// Sends the inputs and messages made since the last call, without blocking.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_client_flush(client: *mut cellmesh_client) -> cellmesh_status {
    handles::with(client, |client| {
        client.client.client().flush();
        Ok(CELLMESH_OK)
    })
}

/// Says how it stands.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cellmesh_client_get_info(
    client: *mut cellmesh_client,
    info: *mut cellmesh_client_info,
) -> cellmesh_status {
    handles::with(client, |cellmesh_client { client, .. }| {
        let (time, delay, corrections) =
            (client.picture().time(), client.picture().delay(), client.corrections());
        let client = client.client();
        unsafe { Out::new(info, "info") }?.put(cellmesh_client_info {
            entity: client.id().map_or(0, EntityId::to_bits),
            time,
            delay,
            round_trip: client.round_trip().as_secs_f64(),
            speed: client.speed(),
            corrections,
            is_resuming: client.is_resuming(),
        })
    })
}

/// Leaves the world, and frees the client.
#[unsafe(no_mangle)]
pub extern "C" fn cellmesh_client_free(client: *mut cellmesh_client) -> cellmesh_status {
    handles::free(client)
}
