//! One real state machine, and what it is made to do at each step of the script.

use cellmesh_wire::play::MAX_DATAGRAM_BYTES;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use cellmesh_cell::Cell;
use cellmesh_client::{Client, Picture};
use cellmesh_gateway::{ClientLink, Clients, Gateway};
use cellmesh_master::{Master, Options, StoreRequest};
use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::control::Door;
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::play::Visit;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::token::{Claims, TokenKey};
use cellmesh_wire::{CellId, Time};
use glam::DVec3;

use crate::game::{self, POKE, TICK_RATE};

const STEPS_PER_TICK: u32 = 4;

// The script, in steps. The world's tick 0 is at about step 64.
const CLIENTS_COME: u32 = 56;
const LINK_BREAKS: u32 = 130;
const LATE_CELL_COMES: u32 = 90;
const OPERATOR_ASKS: u32 = 150;
const CELL_IS_DRAINED: u32 = 180;
const CLIENTS_GO: u32 = 200;
pub const LAST_STEP: u32 = 260;

static SCHEMA: LazyLock<Schema> = LazyLock::new(game::schema);

pub fn token_key() -> TokenKey {
    TokenKey::from_secret("insects", &[1; 32]).expect("the name and the secret have sound lengths")
}

pub fn token() -> String {
    let claims = Claims { player: "ada".into(), may_play: true, may_spectate: true };
    token_key().sign(&claims, u32::MAX.into()).expect("a secret can sign")
}

/// Whose bytes are fuzzed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Master,
    Cell,
    /// What the gateway has from other nodes.
    Gateway,
    /// What it has from clients.
    Visits,
    Client,
}

/// Something that arrives, with its sender; or that is sent, with its receiver.
#[derive(Clone, Debug, Hash)]
pub enum Signal {
    Named(Peer),
    Frame(Peer, Bytes),
    Connected(ClientLink),
    Message(ClientLink, Bytes),
    Datagram(ClientLink, Bytes),
    Closed(ClientLink, String),
}

struct Outbox<'a>(&'a mut Vec<Signal>);

impl Clients for Outbox<'_> {
    fn send_message(&mut self, link: ClientLink, message: &[u8]) {
        self.0.push(Signal::Message(link, Bytes::copy_from_slice(message)));
    }

    fn send_datagram(&mut self, link: ClientLink, datagram: &[u8]) {
        assert!(datagram.len() <= MAX_DATAGRAM_BYTES, "a datagram of {} bytes", datagram.len());
        self.0.push(Signal::Datagram(link, Bytes::copy_from_slice(datagram)));
    }

    fn max_datagram(&mut self, _: ClientLink) -> usize {
        MAX_DATAGRAM_BYTES
    }

    fn flush(&mut self, _: ClientLink) -> usize {
        0
    }

    fn close(&mut self, link: ClientLink, reason: &str) {
        self.0.push(Signal::Closed(link, reason.into()));
    }
}

pub struct Visitor {
    pub client: Client,
    picture: Picture,
    link: ClientLink,
    pub has_failed: bool,
}

pub enum Actor {
    Master(Box<Master>, Option<Box<Checkpoint>>),
    Cell(Box<Cell>),
    Gateway(Box<Gateway>),
    Client(Box<Visitor>),
}

pub const MASTER: usize = 0;
pub const GATEWAY: usize = 1;
pub const CELLS: [usize; 3] = [2, 3, 4];
/// A player with a token whose link breaks, a guest and a spectator. A link's number is its client's plus `CAST`s.
pub const CLIENTS: [usize; 3] = [5, 6, 7];
pub const CAST: usize = 8;

fn time_of(step: u32) -> Time {
    Time(0) + Duration::from_secs(step.into()) / (TICK_RATE * STEPS_PER_TICK)
}

pub fn first_step(index: usize) -> u32 {
    match index {
        _ if index == CELLS[2] => LATE_CELL_COMES,
        _ if CLIENTS.contains(&index) => CLIENTS_COME,
        _ => 0,
    }
}

impl Actor {
    pub fn new(index: usize) -> Self {
        let (now, address) = (time_of(first_step(index)), index.to_string());
        let client = match index {
            MASTER => {
                let token_key = Some(token_key());
                let options = Options {
                    cells_to_start: 2,
                    guests: true,
                    token_key,
                    keeps_checkpoints: true,
                    ..Options::default()
                };
                return Self::Master(Master::new(options).into(), None);
            }
            GATEWAY => return Self::Gateway(Gateway::new(now, Door::default(), address, [2; 32]).into()),
            _ if CELLS.contains(&index) => {
                return Self::Cell(Cell::new(now, SCHEMA.clone(), Default::default(), address).into());
            }
            _ if index == CLIENTS[0] => Client::with_token(&Visit::Play("Ada".into()), Some(&token())),
            _ if index == CLIENTS[1] => Client::new(&Visit::Play("Bob".into())),
            _ => Client::new(&Visit::Watch(DVec3::X * 20.0)),
        };
        Self::Client(
            Visitor { client, picture: Picture::default(), link: index as u64, has_failed: false }.into(),
        )
    }

    fn node(&mut self) -> Option<&mut dyn Node> {
        match self {
            Self::Master(master, _) => Some(&mut **master),
            Self::Cell(cell) => Some(&mut **cell),
            Self::Gateway(gateway) => Some(&mut **gateway),
            Self::Client(_) => None,
        }
    }

    pub fn take(&mut self, step: u32, signal: &Signal) {
        let now = time_of(step);
        match (self, signal) {
            (Self::Client(visitor), _) => visitor.take(now, signal),
            (Self::Gateway(gateway), Signal::Connected(link)) => gateway.handle_connected(now, *link),
            (Self::Gateway(gateway), Signal::Message(link, bytes)) => {
                gateway.handle_message(now, *link, bytes)
            }
            (Self::Gateway(gateway), Signal::Datagram(link, bytes)) => {
                gateway.handle_datagram(now, *link, bytes)
            }
            (Self::Gateway(gateway), Signal::Closed(link, _)) => gateway.handle_disconnected(now, *link),
            (actor, Signal::Frame(from, bytes)) => {
                actor.node().into_iter().for_each(|it| it.handle_frame(now, *from, bytes))
            }
            _ => {}
        }
    }

    /// Does all that is due. The script is followed only in a step's first turn.
    pub fn turn(&mut self, step: u32, is_first: bool, out: &mut Vec<Signal>) {
        let (now, cue) = (time_of(step), is_first.then_some(step));
        self.node().into_iter().for_each(|node| node.handle_timeout(now));
        match self {
            Self::Master(master, saved) => operate(master, saved, now, cue),
            Self::Cell(cell) => {
                while cell.begin_tick(now).is_some() {
                    game::run_tick(cell, &SCHEMA);
                    cell.end_tick(now);
                }
            }
            Self::Gateway(gateway) => while gateway.serve(now, usize::MAX, &mut Outbox(out)) {},
            Self::Client(visitor) => cue.into_iter().for_each(|step| visitor.play(step, out)),
        }
        while let Some(action) = self.node().and_then(Node::poll_action) {
            match action {
                Action::Named(name) => out.push(Signal::Named(name)),
                Action::Send(to, frame) => out.push(Signal::Frame(to, frame)),
                Action::Open(..) | Action::Close(_) => {}
            }
        }
    }
}

/// Plays the master's operator and its store.
fn operate(master: &mut Master, saved: &mut Option<Box<Checkpoint>>, now: Time, cue: Option<u32>) {
    match cue {
        Some(OPERATOR_ASKS) => {
            drop((master.request_checkpoint(now), master.begin_dump(now), master.inspect(now, None, None)))
        }
        Some(CELL_IS_DRAINED) => drop(master.drain(now, CellId(1))),
        Some(CLIENTS_GO) => drop(master.kick(now, "Bob", "it is late")),
        Some(step) if step % 16 == 0 => drop((master.status(now), master.poll_dump(now))),
        _ => {}
    }
    while let Some(request) = master.poll_store() {
        match request {
            StoreRequest::Load => master.handle_loaded(now, None),
            StoreRequest::Reject(_) => {}
            StoreRequest::Save(cut) => {
                let (number, checkpoint) = (cut.number(), cut.into_checkpoint());
                master.handle_saved(now, number, checkpoint.map(|it| saved.insert(it.into()).tick));
            }
        }
    }
}

impl Visitor {
    fn take(&mut self, now: Time, signal: &Signal) {
        self.has_failed |= match signal {
            _ if self.has_failed => return,
            Signal::Message(link, bytes) if *link == self.link => {
                self.client.handle_message(now, bytes).is_err()
            }
            Signal::Datagram(link, bytes) if *link == self.link => {
                self.client.handle_datagram(now, bytes).is_err()
            }
            _ => return,
        };
    }

    fn play(&mut self, step: u32, out: &mut Vec<Signal>) {
        let (now, is_ada) = (time_of(step), self.link as usize % CAST == CLIENTS[0]);
        match step {
            _ if self.has_failed => return,
            CLIENTS_COME => out.push(Signal::Connected(self.link)),
            LINK_BREAKS if is_ada && self.client.handle_closed(now, None) => {
                out.push(Signal::Closed(self.link, String::new()));
                self.link += CAST as u64;
                self.client.resume(now);
                out.push(Signal::Connected(self.link));
            }
            CLIENTS_GO if is_ada => self.client.leave(),
            _ => {}
        }
        if step.is_multiple_of(STEPS_PER_TICK) {
            let record = game::record_of(&SCHEMA.messages[0].fields, (step / 8).into());
            self.client.set_predicting(is_ada);
            let _ = self.client.send_input(now, POKE, &record, self.picture.time);
            if step.is_multiple_of(3) {
                let _ = self.client.send_message(POKE, &record, is_ada);
            }
            self.look(now);
        }
        out.extend(
            std::iter::from_fn(|| self.client.poll_message()).map(|it| Signal::Message(self.link, it)),
        );
        let datagram = self.client.poll_datagram(now, MAX_DATAGRAM_BYTES);
        out.extend(datagram.map(|it| Signal::Datagram(self.link, Bytes::copy_from_slice(it))));
    }

    /// Reads all that a game would.
    fn look(&mut self, now: Time) {
        let Self { client, picture, .. } = self;
        while client.poll_event().is_some() || client.poll_input_latency().is_some() {}
        client
            .view()
            .iter()
            .for_each(|seen| drop((seen.position(client.frame()), seen.velocity(), seen.record())));
        picture.update(now, client);
        for (_, trail) in picture.iter() {
            let kind = client.schema().and_then(|schema| schema.kind(trail.kind));
            kind.into_iter().flat_map(|kind| &kind.fields).for_each(|field| drop(trail.value(field)));
        }
    }
}
