//! A gateway's share of the zone, and its two beats: errands to the cells a quarter of a tick before each tick,
//! and a frame to the clients a quarter of a tick after each update tick.

mod admission;
mod crossing;
mod errands;
mod inspection;
mod regions;
mod serving;
mod telling;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use cellmesh_wire::chronicle::Chronicle;
use cellmesh_wire::feed::Errands;
use cellmesh_wire::inspect::Focus;
use cellmesh_wire::member::Member;
use cellmesh_wire::play::{ELSEWHERE, FULL_SPEED, Greeting};
use cellmesh_wire::report::GatewayReport;
use cellmesh_wire::roster::{Roster, World};
use cellmesh_wire::schema::{Rules, Schema};
use cellmesh_wire::stream::Frame;
use cellmesh_wire::{CellId, GatewayId, SessionId, Tick, Time, Timetable};
use rustc_hash::FxHashMap;

use self::admission::Pursuit;
pub(crate) use self::crossing::Mover;
use self::regions::Regions;
use crate::editions::Editions;
use crate::expulsions::Expulsions;
use crate::feeds::Feeds;
use crate::gate::Gate;
use crate::gateway::{ClientLink, MAX_CLIENTS};
use crate::load::Load;
use crate::posts::Posts;
use crate::session::{Call, Farewell, Members, Session};
use crate::sessions::Sessions;
use crate::stream::Shout;
use crate::tickets::Seal;

/// How long a frame waits for a cell's feed, in quarters of a tick: a cell may itself wait a tick for a neighbour.
const FEED_PATIENCE_QUARTERS: i64 = 6;
/// A session's id is its gateway's number above a count of this many bits.
const SESSION_BITS: u32 = 40;

#[derive(Debug)]
pub(crate) struct Zone {
    /// The start of tick 0 on the master's clock, which tells one world from the next.
    pub origin: Time,
    me: GatewayId,
    rules: Rules,
    cells: BTreeSet<CellId>,
    open_cells: Vec<CellId>,
    feeds: Feeds,
    editions: Editions,

    sessions: Sessions,
    last_session: SessionId,
    pursuits: Vec<Pursuit>,
    /// The newest session here of each visit that has been resumed.
    resumed: FxHashMap<SessionId, SessionId>,
    seal: Seal,
    expulsions: Expulsions,
    regions: Regions,
    /// The clients that wait for a sign of life.
    knocks: Vec<ClientLink>,
    movers: Vec<Mover>,

    posts: Posts,
    members: Members,
    chronicle: Chronicle,
    /// Every post up to this tick has been delivered.
    horizon: Tick,
    /// This frame's messages to whoever is near.
    shouts: Vec<Shout>,

    load: Load,
    is_strained: bool,
    /// The thousandths of their usual time that ticks take.
    stretch: u16,
    errands: BTreeMap<CellId, Errands>,
    next_errands: Tick,
    next_frame: Tick,
    /// The part of the sessions' order that has yet to be served in this frame.
    unserved: Range<usize>,
    sent_bytes: u64,
    sent_updates: u64,
    /// Until when the inspector is told of the clients, and what it has in focus.
    inspection: Option<(Time, Focus)>,
}

impl Zone {
    pub fn new(me: GatewayId, world: &World, now: Tick, seal: Seal) -> Self {
        let every = i64::from(world.schema.rules.update_every);
        Self {
            origin: world.origin,
            me,
            rules: world.schema.rules,
            cells: BTreeSet::new(),
            open_cells: Vec::new(),
            feeds: Feeds::new(&world.schema),
            editions: Editions::new(&world.schema),
            sessions: Sessions::default(),
            last_session: SessionId(u64::from(me.0) << SESSION_BITS),
            pursuits: Vec::new(),
            resumed: FxHashMap::default(),
            seal,
            expulsions: Expulsions::default(),
            regions: Regions::default(),
            knocks: Vec::new(),
            movers: Vec::new(),
            posts: Posts::default(),
            members: Members::new(),
            chronicle: Chronicle::new(&world.schema.rules),
            horizon: now,
            shouts: Vec::new(),
            load: Load::new(Duration::from_secs_f64(1.0 / world.schema.rules.update_rate())),
            is_strained: false,
            stretch: FULL_SPEED,
            errands: BTreeMap::new(),
            next_errands: now + 1,
            next_frame: now + (every - now.0.rem_euclid(every)),
            unserved: 0..0,
            sent_bytes: 0,
            sent_updates: 0,
            inspection: None,
        }
    }

    pub fn offer_schema(&mut self, schema: &Schema) {
        self.editions.offer(schema);
    }

    pub fn follow_roster(&mut self, roster: &Roster) {
        let before = std::mem::replace(&mut self.cells, roster.cells.iter().map(|cell| cell.0).collect());
        for &cell in self.cells.difference(&before) {
            self.errands.entry(cell).or_default().recalls = true;
        }
        self.open_cells.clone_from(&roster.open_cells);
        self.feeds.follow_cells(self.next_frame, &self.cells);
    }

    pub fn report(&self) -> GatewayReport {
        let count = |spectators: bool| {
            self.sessions.iter().filter(|each| each.is_in_world() && each.is_spectator == spectators).count()
                as u32
        };
        GatewayReport {
            players: count(false),
            spectators: count(true),
            sent_bytes: self.sent_bytes,
            sent_updates: self.sent_updates,
            strain: self.load.strain(),
        }
    }

    pub fn links(&self) -> Vec<ClientLink> {
        self.sessions.links().collect()
    }

    pub fn open_session(&mut self, now: Time, link: ClientLink) -> Result<(), String> {
        if self.sessions.len() >= MAX_CLIENTS {
            return Err(format!("the gateway is full: it has {MAX_CLIENTS} clients; {ELSEWHERE}"));
        }
        self.last_session.0 += 1;
        self.sessions.insert(link, Session::new(now, (self.last_session, link), self.editions.join()));
        Ok(())
    }

    pub fn close_session(&mut self, now: Time, link: ClientLink, farewell: Farewell) {
        if let Some(session) = self.sessions.unlink(link) {
            session.part(now, &self.editions.get(session.edition).schema, farewell);
        }
    }

    pub fn handle_message(
        &mut self,
        now: Time,
        gate: Gate<'_>,
        link: ClientLink,
        message: &[u8],
    ) -> Result<(), String> {
        let Some(session) = self.sessions.of_link(link) else { return Ok(()) };
        let id = session.id;
        match session.handle_message(now, &self.editions.get(session.edition).schema, message)? {
            Some(Call::Hello(Greeting::Begin(visit, token))) => {
                self.begin_visit(gate, id, visit, token.as_deref())?
            }
            Some(Call::Hello(Greeting::Resume(resume))) => self.resume_visit(id, resume, false)?,
            Some(Call::Hello(Greeting::Move(resume))) => self.resume_visit(id, resume, true)?,
            Some(Call::Knock) => self.knocks.push(link),
            None => {}
        }
        Ok(())
    }

    pub fn handle_datagram(&mut self, now: Time, link: ClientLink, datagram: &[u8]) -> Result<(), String> {
        let Some(session) = self.sessions.of_link(link) else { return Ok(()) };
        session.handle_datagram(now, &self.editions.get(session.edition).schema, datagram)
    }

    fn frame_due(&self, timetable: Timetable) -> Time {
        let quarters = if self.feeds.is_whole(self.next_frame) { 1 } else { FEED_PATIENCE_QUARTERS };
        timetable.after(self.next_frame, quarters)
    }

    pub fn next_due(&self, timetable: Timetable) -> Time {
        self.frame_due(timetable).min(timetable.after(self.next_errands, -1))
    }

    pub fn handle_timeout(&mut self, now: Time, timetable: Timetable, member: &mut Member) {
        let present = timetable.tick_at(now);
        (self.is_strained, self.stretch) =
            (member.is_strained(), (timetable.stretch() * f64::from(FULL_SPEED)).round() as u16);
        if timetable.after(self.next_errands, -1) <= now {
            let tick = self.next_errands.max(present);
            self.send_errands(now, tick, member);
            self.next_errands = tick + 1;
        }
        // A gateway that has fallen behind finishes the frame that it is on, then skips to the newest.
        if self.unserved.is_empty() && self.frame_due(timetable) <= now {
            let every = i64::from(self.rules.update_every);
            let mut tick = self.next_frame;
            self.next_frame = tick + every;
            while self.frame_due(timetable) <= now {
                tick = self.next_frame.max(present - present.0.rem_euclid(every) - 2 * every);
                self.next_frame = tick + every;
            }
            self.cut_frame(now, tick, Frame::try_from(tick.0 / every).unwrap_or(0));
        }
    }

    /// Whether this gateway or some cell is so busy that what can wait should.
    fn defers(&self) -> bool {
        self.is_strained || self.load.defers()
    }
}
