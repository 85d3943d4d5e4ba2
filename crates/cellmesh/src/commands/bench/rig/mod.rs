//! A real gateway without sockets, in virtual time, with a round trip of 100 ms to its clients.
//!
//! What is timed is all that happens between an entity's new position and the clients' datagrams: encoding and
//! decoding the cell's feed, the acknowledgements, the neighbour search, choosing, encoding and pacing.

mod cell;
mod clients;

use std::time::Duration;

use cellmesh_client::Client;
use cellmesh_gateway::Gateway;
use cellmesh_wire::control::{Door, FromMaster};
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::roster::{Roster, World};
use cellmesh_wire::schema::{Body, Kind, Rules, Schema, Sight};
use cellmesh_wire::stream::Frame;
use cellmesh_wire::{CellId, GatewayId, Tag, Tempo, Tick, Time, Timetable, decode, encode};
use cpu_time::ThreadTime;
use glam::DVec3;

use self::cell::StandIn;
pub(super) use self::cell::id_of;
use self::clients::{Audience, visit_of};
use super::movement::RATE;
use crate::Error;

const CELL: CellId = CellId(1);
/// An acknowledgement misses the next frame, and is there for the one after.
const RETURN_FRAMES: usize = 2;
const REAL_CLIENTS: usize = 16;

/// What the entities are like.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub step: f64,
    pub range: Option<f64>,
    pub is_flat: bool,
    pub max_speed: f64,
}

impl Setting {
    fn schema(self) -> Schema {
        let body = Body {
            flat: self.is_flat,
            step: self.step,
            sense: 0.0,
            max_speed: self.max_speed,
            ..Body::default()
        };
        let (name, sight, groups, fields) = ("mover".to_owned(), Sight::default(), Vec::new(), Vec::new());
        Schema {
            name: "bench".into(),
            rules: Rules {
                tick_rate: RATE,
                update_every: 1,
                flat: self.is_flat,
                view_range: self.range,
                ..Rules::default()
            },
            kinds: vec![Kind { tag: Tag::of(&name), name, body: Some(body), sight, groups, fields }],
            messages: Vec::new(),
            input: None,
            facts: Vec::new(),
            occluders: Vec::new(),
        }
    }
}

/// What some frames have cost and carried.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub frames: u32,
    pub cpu: Duration,
    pub updates: u64,
    pub payload_bytes: u64,
}

pub(super) struct Rig {
    gateway: Gateway,
    cell: StandIn,
    audience: Audience,
    timetable: Timetable,
    tick: Tick,
    pub tally: Tally,
}

impl Rig {
    /// `players` has the index of each one's entity.
    pub fn new(setting: Setting, players: &[usize]) -> Result<Self, Error> {
        let (now, schema) = (Time(0), setting.schema());
        schema.check().map_err(Error::new)?;
        let (cell, tempo) = (StandIn::new(schema.view_grid()), Tempo::full_speed(now));
        let world = Some(World { schema, seed: 0, origin: now, tempo, founder: CELL, ..World::default() });
        let (cells, open_cells) = (vec![(CELL, String::new())], vec![CELL]);
        let roster = Roster { version: 1, world, cells, open_cells, guests: true, ..Roster::default() };
        let mut gateway = Gateway::new(now, Door::default(), String::new(), [0; 32]);
        let welcome = FromMaster::Welcome(Peer::Gateway(GatewayId(1)));
        for message in [welcome, FromMaster::Pong(now, now), FromMaster::Roster(Box::new(roster))] {
            gateway.handle_frame(now, Peer::Master, &encode(&message));
        }
        for (link, &entity) in (0..).zip(players) {
            gateway.handle_connected(now, link);
            gateway.handle_message(
                now,
                link,
                &Client::new(&visit_of(entity)).poll_message().unwrap_or_default(),
            );
        }
        let (audience, timetable) = (Audience::new(players, REAL_CLIENTS), Timetable::new(tempo, RATE));
        Ok(Self { gateway, cell, audience, timetable, tick: Tick(0), tally: Tally::default() })
    }

    /// Streams one frame, in which the entities are at these places.
    pub fn run_frame(&mut self, places: &[DVec3]) -> Result<(), Error> {
        self.tick = self.tick + 1;
        let (before, after) = (self.timetable.after(self.tick, -1), self.timetable.after(self.tick, 1));
        let said = (self.audience.returning.len() >= RETURN_FRAMES)
            .then(|| self.audience.returning.pop_front())
            .flatten();
        let (said, updates) = (said.unwrap_or_default(), self.gateway.report().sent_updates);

        let started = ThreadTime::now();
        said.ends.iter().zip(0..).fold(0, |start, (&end, link)| {
            self.gateway.handle_datagram(before, link, &said.bytes[start..end]);
            end
        });
        self.gateway.handle_timeout(before);
        while let Some(action) = self.gateway.poll_action() {
            if let Action::Send(Peer::Cell(_), frame) = action {
                self.cell.handle_errands(decode(&frame, "errands").map_err(Error::new)?);
            }
        }
        self.gateway.handle_frame(after, Peer::Cell(CELL), &self.cell.feed(self.tick, places));
        self.gateway.handle_timeout(after);
        while self.gateway.serve(after, usize::MAX, &mut self.audience) {}
        self.tally.cpu += started.elapsed();

        self.tally.frames += 1;
        self.tally.updates += self.gateway.report().sent_updates - updates;
        self.tally.payload_bytes += std::mem::take(&mut self.audience.payload_bytes);
        self.audience.answer(after)
    }

    pub fn frame(&self) -> Frame {
        self.tick.0 as Frame
    }

    /// The real clients, each with the index of its entity.
    pub fn clients(&mut self) -> &mut [(usize, Client)] {
        &mut self.audience.real
    }
}
