//! A gateway's share of the zone, and its two beats: errands to the cells a quarter of a tick before each tick,
//! and a frame to the clients a quarter of a tick after each update tick.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_wire::control::{GatewayReport, Roster, World};
use cellmesh_wire::feed::{Deed, Errands, Feed};
use cellmesh_wire::hash::home_of;
use cellmesh_wire::member::Member;
use cellmesh_wire::node::Peer;
use cellmesh_wire::schema::{Rules, Schema};
use cellmesh_wire::stream::Frame;
use cellmesh_wire::{CellId, GatewayId, SessionId, Tick, Time, Timetable};
use rustc_hash::FxHashMap;

use crate::editions::Editions;
use crate::feeds::Feeds;
use crate::gateway::{ClientLink, Clients, MAX_CLIENTS};
use crate::session::{Session, Stage};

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
        self.sessions.insert(self.last_session, Session::new(now, link, self.editions.newest()));
        self.links.insert(link, self.last_session);
        Ok(())
    }

    pub fn close_session(&mut self, now: Time, link: ClientLink) {
        if let Some(session) = self.links.remove(&link).and_then(|id| self.sessions.get_mut(&id)) {
            session.part(now);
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

    pub fn handle_datagram(&mut self, link: ClientLink, datagram: &[u8]) -> Result<(), String> {
        let session = self.links.get(&link).and_then(|id| self.sessions.get_mut(id));
        session.map_or(Ok(()), |session| {
            session.handle_datagram(&self.editions.get(session.edition).schema, datagram)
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
        for (id, number, notice) in feed.notices {
            self.sessions.entry(id).and_modify(|session| session.handle_notice(number, notice));
        }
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
            self.cut_frame(tick, Frame::try_from(tick.0 / every).unwrap_or(0));
        }
    }

    fn send_errands(&mut self, now: Time, tick: Tick, member: &mut Member) {
        self.sessions.retain(|_, session| !session.is_over(now));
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
        for session in self.sessions.values_mut() {
            session.deeds.send(|cell, deed| self.errands.entry(cell).or_default().deeds.push(deed));
        }
        for (cell, errands) in std::mem::take(&mut self.errands) {
            member.send(Peer::Cell(cell), &Errands { tick, ..errands });
        }
    }

    fn cut_frame(&mut self, tick: Tick, frame: Frame) {
        let changed = self.feeds.advance_to(tick);
        for edition in
            self.editions.in_use(|number| self.sessions.values().any(|each| each.edition == number))
        {
            edition.streamer.begin_frame(frame, &self.feeds.mirror, &changed);
        }
        self.unserved
            .extend(self.sessions.iter().rev().filter(|(_, each)| each.link.is_some()).map(|(&id, _)| id));
    }

    pub fn serve(&mut self, now: Time, limit: usize, clients: &mut impl Clients) -> bool {
        for _ in 0..limit {
            let Some(id) = self.unserved.pop() else { break };
            let Some((link, session)) = self.sessions.get_mut(&id).and_then(|each| Some((each.link?, each)))
            else {
                continue;
            };
            if let Some(reason) = session.take_verdict(now) {
                clients.close(link, &reason);
                self.close_session(now, link);
                continue;
            }
            let mut allowance = session.viewer.budget.allowance(now, &self.rules);
            // Reliable messages go first, and the transport frames them with the update.
            while let Some(message) = session.outbox.pop_front_if(|_| allowance > 0) {
                clients.send_message(link, &message);
                allowance = allowance.saturating_sub(message.len());
            }
            if session.is_in_world() {
                let avatar = if let Stage::Seated(id) = session.stage { Some(id) } else { None };
                let room = (allowance, clients.max_datagram(link));
                let send = |datagram: bytes::Bytes| clients.send_datagram(link, &datagram);
                let streamer = &mut self.editions.get(session.edition).streamer;
                self.sent_updates += streamer.stream(&mut session.viewer, session.eye, avatar, room, send);
            }
            let sent = clients.flush(link);
            session.viewer.budget.charge(now, sent);
            self.sent_bytes += sent as u64;
        }
        !self.unserved.is_empty()
    }
}
