//! A gateway's share of the zone, and its two beats: errands to the cells a quarter of a tick before each tick,
//! and a frame to the clients a quarter of a tick after each update tick.

mod serving;
mod telling;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cellmesh_wire::control::{GatewayReport, Roster, World};
use cellmesh_wire::feed::{Deed, Errands, Feed, GroupId};
use cellmesh_wire::hash::home_of;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::play::FULL_SPEED;
use cellmesh_wire::schema::{Rules, Schema};
use cellmesh_wire::stream::Frame;
use cellmesh_wire::{CellId, GatewayId, SessionId, Tick, Time, Timetable};
use rustc_hash::FxHashMap;

use crate::editions::Editions;
use crate::feeds::Feeds;
use crate::gateway::{ClientLink, MAX_CLIENTS};
use crate::load::Load;
use crate::posts::Posts;
use crate::session::Session;
use crate::stream::Shout;

/// How long a frame waits for a cell's feed, in quarters of a tick: a cell may itself wait a tick for a neighbour.
const FEED_PATIENCE_QUARTERS: i64 = 6;
/// A session's id is its gateway's number above a count of this many bits.
const SESSION_BITS: u32 = 40;

#[derive(Debug)]
pub(crate) struct Zone {
    /// The start of tick 0 on the master's clock, which tells one world from the next.
    pub origin: Time,
    rules: Rules,
    cells: BTreeSet<CellId>,
    open_cells: Vec<CellId>,
    feeds: Feeds,
    editions: Editions,

    sessions: BTreeMap<SessionId, Session>,
    links: FxHashMap<ClientLink, SessionId>,
    last_session: SessionId,
    joins: Vec<(SessionId, String)>,

    posts: Posts,
    members: BTreeSet<(GroupId, SessionId)>,
    /// This frame's messages to whoever is near.
    shouts: Vec<Shout>,

    load: Load,
    is_strained: bool,
    /// The thousandths of their usual time that ticks take.
    stretch: u16,
    errands: BTreeMap<CellId, Errands>,
    next_errands: Tick,
    next_frame: Tick,
    /// The clients that have yet to be served in this frame, last first.
    unserved: Vec<SessionId>,
    sent_bytes: u64,
    sent_updates: u64,
}

impl Zone {
    pub fn new(me: GatewayId, world: &World, now: Tick) -> Self {
        let every = i64::from(world.schema.rules.update_every);
        Self {
            origin: world.origin,
            rules: world.schema.rules,
            cells: BTreeSet::new(),
            open_cells: Vec::new(),
            feeds: Feeds::new(&world.schema),
            editions: Editions::new(&world.schema),
            sessions: BTreeMap::new(),
            links: FxHashMap::default(),
            last_session: SessionId(u64::from(me.0) << SESSION_BITS),
            joins: Vec::new(),
            posts: Posts::default(),
            members: BTreeSet::new(),
            shouts: Vec::new(),
            load: Load::new(Duration::from_secs_f64(1.0 / world.schema.rules.update_rate())),
            is_strained: false,
            stretch: FULL_SPEED,
            errands: BTreeMap::new(),
            next_errands: now + 1,
            next_frame: now + (every - now.0.rem_euclid(every)),
            unserved: Vec::new(),
            sent_bytes: 0,
            sent_updates: 0,
        }
    }

    pub fn offer_schema(&mut self, schema: &Schema) {
        self.editions.offer(schema);
    }

    pub fn follow_roster(&mut self, roster: &Roster) {
        self.cells = roster.cells.iter().map(|cell| cell.0).collect();
        self.open_cells.clone_from(&roster.open_cells);
        self.feeds.follow_cells(self.next_frame, &self.cells);
        for session in self.sessions.values_mut() {
            if session.deeds.is_stranded(|cell| self.cells.contains(&cell)) {
                session.verdict = Some("the cell that ran your entity has failed".into());
            }
        }
    }

    pub fn report(&self) -> GatewayReport {
        let count = |spectators: bool| {
            self.sessions
                .values()
                .filter(|each| each.is_in_world() && each.is_spectator == spectators)
                .count() as u32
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
        self.links.keys().copied().collect()
    }

    pub fn open_session(&mut self, now: Time, link: ClientLink) -> Result<(), String> {
        if self.sessions.len() >= MAX_CLIENTS {
            return Err(format!("the gateway is full: it has {MAX_CLIENTS} clients"));
        }
        self.last_session.0 += 1;
        let edition = self.editions.newest();
        self.sessions.insert(self.last_session, Session::new(now, link, (edition, &self.editions.get(edition).schema)));
        self.links.insert(link, self.last_session);
        Ok(())
    }

    pub fn close_session(&mut self, now: Time, link: ClientLink) {
        if let Some(session) = self.links.remove(&link).and_then(|id| self.sessions.get_mut(&id)) {
            session.part(now, &self.editions.get(session.edition).schema);
        }
    }

    pub fn handle_message(&mut self, now: Time, link: ClientLink, message: &[u8]) -> Result<(), String> {
        let Some((&id, session)) =
            self.links.get(&link).and_then(|id| Some((id, self.sessions.get_mut(id)?)))
        else {
            return Ok(());
        };
        self.joins.extend(
            session
                .handle_message(now, &self.editions.get(session.edition).schema, message)?
                .map(|name| (id, name)),
        );
        Ok(())
    }

    pub fn handle_datagram(&mut self, now: Time, link: ClientLink, datagram: &[u8]) -> Result<(), String> {
        let session = self.links.get(&link).and_then(|id| self.sessions.get_mut(id));
        session.map_or(Ok(()), |session| {
            session.handle_datagram(now, &self.editions.get(session.edition).schema, datagram)
        })
    }

    pub fn handle_feed(&mut self, from: CellId, feed: Feed) {
        self.feeds.push(from, feed.tick, feed.news);
        let is_update_tick = feed.tick.is_every(self.rules.update_every.into());
        for report in feed.seats {
            match self.sessions.get_mut(&report.session) {
                Some(session) => session.handle_report(from, report, is_update_tick),
                // An entity that has outlived even the wait for it.
                None => {
                    let leave = (report.entity, report.deeds_received, Deed::Leave);
                    self.errands.entry(from).or_default().deeds.push(leave);
                }
            }
        }
        self.posts.push(feed.tick, feed.posts);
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
        (self.is_strained, self.stretch) = (member.is_strained(), (timetable.stretch() * f64::from(FULL_SPEED)).round() as u16);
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

    fn send_errands(&mut self, now: Time, tick: Tick, member: &mut Member) {
        for (id, session) in self.sessions.extract_if(.., |_, session| session.is_over(now)) {
            session.groups.into_iter().for_each(|group| _ = self.members.remove(&(group, id)));
        }
        self.feeds
            .look_from(tick, self.sessions.values().filter(|each| each.is_in_world()).map(|each| each.eye));
        for (cell, requests) in self.feeds.take_requests() {
            self.errands.entry(cell).or_default().subscriptions = requests;
        }
        for (session, name) in self.joins.drain(..) {
            if let Some(cell) = home_of(session.0, &self.open_cells) {
                self.errands.entry(cell).or_default().joins.push((session, name));
            }
        }
        let defers = self.defers();
        for (id, session) in &mut self.sessions {
            session.release_deferred(defers, id.0.wrapping_add_signed(tick.0));
            session.deeds.send(|cell, deed| self.errands.entry(cell).or_default().deeds.push(deed));
        }
        for (cell, errands) in std::mem::take(&mut self.errands) {
            member.send(Peer::Cell(cell), &Errands { tick, ..errands });
        }
    }

    /// Whether this gateway or some cell is so busy that what can wait should.
    fn defers(&self) -> bool {
        self.is_strained || self.load.defers()
    }
}
