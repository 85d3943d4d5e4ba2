//! The host as its driver sees it: packets and time in; packets, records for its log and cases for a court out.
//!
//! | file | its part |
//! |---|---|
//! | `door` | newcomers, gossip, and hosts that go |
//! | `hearing` | what other hosts say |
//! | `tick` | the cell's tick, and all that goes out after it |
//! | `shipping` | messages that must be signed for |
//! | `verdicts` | logs to the witness, rulings, expulsions |
//! | `survey` | what only one who sees all hosts can tell |
//! | `cheating` | what a simulated cheat does otherwise |

mod cheating;
mod door;
mod hearing;
mod shipping;
mod survey;
mod tick;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use cellmesh_cell::{Cell, Logic};
use cellmesh_gateway::Gateway;
use cellmesh_wire::control::{Door, FromMaster};
use cellmesh_wire::feed::{ChannelId, Errands};
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::roster::{Roster, World};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, EntityId, GatewayId, SessionId, Tempo, Tick, Time, Timetable, decode, encode};
use glam::DVec3;
use rustc_hash::FxHashMap;

use self::door::Doorman;
use self::shipping::Shipping;
pub use self::survey::is_directory_whole;
use crate::applicant::Welcome;
use crate::audience::Audience;
use crate::audit::suspicion::Suspicion;
use crate::audit::witness::Witness;
use crate::audit::{Case, Conviction};
use crate::beacons::Beacons;
use crate::cheat::Cheat;
use crate::clock::{self, Clock};
use crate::dice::Dice;
use crate::keys::{Foundation, Key, Notary, Permit};
use crate::link::{Arrival, Links, Traffic};
use crate::log::{Chain, Input, Record};
use crate::machine::Machine;
use crate::members::Members;
use crate::ring::Ring;
use crate::statement::{Grounds, Life, Pen, Reader};
use crate::view::{OTHERS, View};

/// What a host is started with.
pub struct Setup {
    /// Its key.
    pub key: Key,
    /// The founder's word for that.
    pub permit: Permit,
    /// Where other hosts reach it.
    pub address: SocketAddr,
    /// Where its players do.
    pub door: Door,
    /// Random, and new each time.
    pub entropy: [u8; 32],
    /// What checks signatures.
    pub notary: Notary,
    /// Whether it has each segment of its log replayed before its witness gets it, and stops if one does not. A game that is
    /// not deterministic then gets nobody convicted.
    pub checks_itself: bool,
}

/// Something for a host's driver.
#[derive(Debug)]
pub enum Event {
    /// For its log.
    Record(Record),
    /// For a court, whose ruling is to be handed back.
    Case(Case),
    /// It has expelled a host.
    Expelled(Conviction),
    /// It has come to suspect one.
    Suspected(CellId, Grounds),
    /// Only if it has been asked for them.
    Probe(Probe),
}

/// Something for the simulator to measure.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    /// The host has subscribed for a player, or for an entity that senses, to all within a radius.
    Subscribed(DVec3, f64),
    /// Another's subscription has reached this host, which holds some of its range, in so many hops.
    Reached(u8),
    /// It has the first ghost of an entity.
    Appeared(EntityId),
}

/// How a host is doing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Figures {
    /// The last tick that it has run.
    pub tick: i64,
    /// The hosts that it takes to be up, itself included.
    pub hosts: usize,
    /// Its own entities.
    pub entities: usize,
    /// Other hosts', that it is sent.
    pub ghosts: usize,
    /// What it has sent.
    pub traffic: Traffic,
    /// The updates among that, and their bytes without headers or signatures.
    pub updates: (u64, u64),
    /// The notes that it has handled for the ring, and the introductions that it has made.
    pub directory_work: u64,
    /// The segments that it has witnessed.
    pub witnessed: u64,
}

/// A member of a cooperative world.
pub struct Host {
    me: CellId,
    world: Foundation,
    schema: Arc<Schema>,
    permit: Permit,
    pen: Pen,
    clock: Clock,
    timetable: Timetable,
    /// The world's time.
    now: Time,
    dice: Dice,

    links: Links,
    members: Members,
    doorman: Doorman,
    ring: Ring,

    machine: Machine,
    logic: Box<dyn Logic>,
    gateway: Gateway,
    /// What waits for the cell's next tick.
    errands: VecDeque<Errands>,
    inputs: Vec<Input>,
    /// The version of the members that the cell has.
    told_members: u64,

    beacons: Beacons,
    audience: Audience,
    view: View,
    shipping: Shipping,
    /// The channels that this host's players are in.
    channels: BTreeSet<(ChannelId, SessionId)>,
    /// Hashes of the posts and far queries that have lately come, as each comes several ways.
    recent: FxHashMap<u64, Tick>,
    /// When an update of each host was last written to the log, if that was lately.
    noted: FxHashMap<CellId, Tick>,

    chain: Chain,
    /// The witness that has the last segment, and its life.
    committed_to: Option<(CellId, Life)>,
    checks_itself: bool,
    /// Its own segments that a court has.
    unchecked: usize,
    witness: Witness,
    suspicion: Suspicion,
    suspected: BTreeMap<(CellId, Grounds), Tick>,
    /// The hosts whose evidence a court has, or has thrown out.
    accusers: BTreeSet<CellId>,

    events: VecDeque<Event>,
    figures: Figures,
    leaving_since: Option<Tick>,
    /// Whether it has run its last tick.
    is_closed: bool,
    /// Why it has stopped: it has left, or this has gone wrong.
    end: Option<Result<(), String>>,
    /// Whether [`Event::Probe`] is wanted.
    pub is_probed: bool,
    /// What it does wrong, once it has a player.
    pub cheat: Option<Cheat>,
    /// For one of those: its player's fields as they first were.
    first_record: Option<Vec<u8>>,
}

impl Host {
    /// Starts one. The game must be that of the world's recipe.
    pub fn new(now: Time, setup: Setup, welcome: Welcome, schema: Schema, logic: Box<dyn Logic>) -> Self {
        let (Setup { key, permit, address, door, entropy, notary, checks_itself }, me) =
            (&setup, setup.permit.host);
        let (world, mut clock) = (welcome.foundation, Clock::new(welcome.lead_nanos));
        let (now, timetable) = (clock.read(now), clock::timetable(schema.rules.tick_rate));
        let first = if welcome.contact.is_some() {
            (timetable.tick_at(now) + 1).max(world.first + 1)
        } else {
            world.first
        };
        let (state, secret) = (Machine::first_state(first), |purpose| blake3::derive_key(purpose, entropy));
        let life = Life { first, salt: std::array::from_fn(|place| secret("cellmesh host life")[place]) };
        let machine =
            Machine::new(&world, &schema, &*logic, (me, life), &state).expect("the first state can be read");
        let schema = Arc::new(schema);
        let mut host = Self {
            me,
            permit: *permit,
            pen: Pen {
                reader: Reader { world: world.name(), notary: notary.clone() },
                key: key.clone(),
                host: me,
                life,
                filter: std::convert::identity,
            },
            clock,
            timetable,
            now,
            dice: Dice::new(entropy),
            links: Links::new(me, secret("cellmesh host links")),
            members: Members::new(world.seed),
            doorman: Doorman::new(*address),
            ring: Ring::new(me, schema.clone(), first),
            machine,
            logic,
            gateway: Gateway::new(now, door.clone(), String::new(), secret("cellmesh host tickets")),
            errands: VecDeque::new(),
            inputs: Vec::new(),
            told_members: 0,
            beacons: Beacons::default(),
            audience: Audience::default(),
            view: View::default(),
            shipping: Shipping::default(),
            channels: BTreeSet::new(),
            recent: FxHashMap::default(),
            noted: FxHashMap::default(),
            chain: Chain::new(first - 1, *permit, state),
            committed_to: None,
            checks_itself: *checks_itself,
            unchecked: 0,
            witness: Witness::default(),
            suspicion: Suspicion::default(),
            suspected: BTreeMap::new(),
            accusers: BTreeSet::new(),
            events: VecDeque::new(),
            figures: Figures::default(),
            leaving_since: None,
            is_closed: false,
            end: None,
            is_probed: false,
            cheat: None,
            first_record: None,
            world,
            schema,
        };
        host.admit_gateway();
        host.enter(welcome.contact);
        host.settle(false);
        host
    }

    /// Tells the gateway all that a master would.
    fn admit_gateway(&mut self) {
        let (schema, tempo, gateway) =
            ((*self.schema).clone(), Tempo::full_speed(Time(0)), GatewayId(self.me.0));
        let roster = Roster {
            world: Some(World { schema, seed: self.world.seed, tempo, ..World::default() }),
            cells: vec![(OTHERS, String::new()), (self.me, String::new())],
            open_cells: vec![self.me],
            newest: (self.me, gateway),
            guests: true,
            ..Roster::default()
        };
        let words = [
            FromMaster::Welcome(Peer::Gateway(gateway)),
            FromMaster::Pong(self.now, self.now),
            FromMaster::Roster(roster.into()),
        ];
        words.iter().for_each(|word| self.gateway.handle_frame(self.now, Peer::Master, &encode(word)));
    }

    /// Its number.
    pub fn id(&self) -> CellId {
        self.me
    }

    /// Its cell.
    pub fn cell(&self) -> &Cell {
        &self.machine.cell
    }

    /// Whether it has a ghost of an entity for its players.
    pub fn sees(&self, id: EntityId) -> bool {
        self.view.has(id)
    }

    /// Its gateway, and the time to tell that.
    pub fn gateway(&mut self, now: Time) -> (&mut Gateway, Time) {
        (&mut self.gateway, self.clock.read(now))
    }

    /// Its counts.
    pub fn figures(&self) -> Figures {
        Figures {
            tick: self.machine.tick.0,
            hosts: self.members.up().len(),
            entities: self.cell().entities().filter(|entity| entity.unborn_until.is_none()).count(),
            ghosts: self.view.positions().count(),
            traffic: self.links.traffic,
            directory_work: self.ring.work(),
            ..self.figures
        }
    }

    /// Takes a datagram.
    pub fn handle_packet(&mut self, now: Time, from: SocketAddr, packet: &[u8]) {
        if self.end.is_some() {
            return;
        }
        self.now = self.clock.read(now);
        match self.links.receive(self.now, packet) {
            Arrival::Plain(plain) => self.handle_plain(from, plain, packet.len()),
            Arrival::Words(host, _) if self.members.expelled.contains_key(&host) => {}
            Arrival::Words(host, words) => {
                self.note_life_sign(host);
                words.into_iter().for_each(|word| self.handle_word(host, word));
            }
            Arrival::Sealed => self.ask_who(from),
            Arrival::Noise => {}
        }
        self.settle(false);
    }

    /// Runs the ticks that are due. No host waits for another.
    pub fn handle_timeout(&mut self, now: Time) {
        self.now = self.clock.read(now);
        self.run_gateway();
        let present = self.timetable.tick_at(self.now);
        while self.machine.tick < present && self.end.is_none() && !self.is_closed {
            let (next, is_young) = (self.machine.tick + 1, self.machine.tick < self.pen.life.first);
            self.run_tick(if present - next > self.timetable.max_lag(0.0) && !is_young {
                present
            } else {
                next
            });
            self.settle(true);
        }
    }

    fn run_gateway(&mut self) {
        self.gateway.handle_timeout(self.now);
        while let Some(action) = self.gateway.poll_action() {
            let Action::Send(Peer::Cell(cell), frame) = action else { continue };
            match decode(&frame, "errands") {
                Ok(errands) if cell == OTHERS => self.view.handle_errands(errands),
                errands => self.errands.extend(errands),
            }
        }
    }

    /// Hears all that the host has said to itself, and sends the rest.
    fn settle(&mut self, is_tick: bool) {
        self.ring.follow_range(&mut self.links);
        while let Some(word) = self.links.own.pop_front() {
            self.handle_word(self.me, word);
        }
        self.send_updates(false);
        self.events.extend(self.witness.matters.drain(..).map(|matter| Event::Case(Case(matter))));
        self.links.flush(self.now, is_tick, |host| self.members.is_worth_trying(host, self.machine.tick));
    }

    /// When something is next due, on the driver's clock.
    pub fn poll_timeout(&self) -> Time {
        let tick = self.timetable.start_of(self.machine.tick + 1);
        self.clock.to_local(self.gateway.poll_timeout().map_or(tick, |due| due.min(tick)))
    }

    /// The next datagram to send.
    pub fn poll_packet(&mut self) -> Option<(SocketAddr, Bytes)> {
        self.links.packets.pop_front()
    }

    /// The next other thing for the driver to do.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Begins to hand over all that is not its players'. Go on until [`Self::end`] says something.
    pub fn leave(&mut self) {
        self.leaving_since.get_or_insert(self.machine.tick);
    }

    /// Whether it has stopped, and if not by leaving, why.
    pub fn end(&self) -> Option<&Result<(), String>> {
        self.end.as_ref()
    }

    fn probe(&mut self, probe: Probe) {
        self.events.extend(self.is_probed.then_some(Event::Probe(probe)));
    }

    fn ticks_in(&self, seconds: f64) -> i64 {
        self.schema.rules.ticks_in(seconds)
    }

    /// Whether this is one of the host's own ticks for a chore. Hosts do theirs in different ones.
    fn is_time_for(&self, period_s: f64) -> bool {
        (self.machine.tick + i64::from(self.me.0) * 7).is_every(self.ticks_in(period_s))
    }
}
