//! The cell as its driver sees it: frames and time in, actions and ticks out.

mod game;
mod hosting;
mod tape;
mod turns;

use std::sync::Arc;

use cellmesh_wire::batch::FromCell;
use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::control::{Role, ToMaster};
use cellmesh_wire::map::Mast;
use cellmesh_wire::member::{Member, Word};
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::report::CellReport;
use cellmesh_wire::roster::Roster;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::zones::{Charter, MAX_ZONES, ZoneId};
use cellmesh_wire::{CellId, Tag, Tick, Time, decode};

pub use self::tape::Call;
use self::turns::Turns;
use crate::backups::Backups;
use crate::journal::{Event, Flaw};
use crate::level::Level;
use crate::pace::Pace;
use crate::wards::Wards;
use crate::zone::Zone;

/// A neighbour that has owed a batch or a receipt for this long is reported to the master.
const CUT_OFF_S: f64 = 3.0;
/// The longest that an heir waits for the tick that a dead cell had reached by its own clock.
const MAX_CLOCK_ERROR_S: f64 = 30.0;

/// What a game needs of a cell, beyond what its schema says.
#[derive(Clone, Debug, Default)]
pub struct Equipment {
    /// What blocks queries.
    pub level: Arc<Level>,
    /// Whether it loads something for each chunk: see [`Cell::take_chunk_events`].
    pub streams_chunks: bool,
    /// Whether it calls [`crate::Scene::take_changes`] in every tick.
    pub tracks_changes: bool,
    /// The same for cells that die together, and otherwise random. A backup is chosen among the others.
    pub process: u64,
    /// The kinds that are kept as characters between their players' visits.
    pub kept: Vec<Tag>,
    /// Its zone, and the others that the game has.
    pub charter: Charter,
}

/// Game code.
pub trait Logic {
    /// What it needs of its cell.
    fn equipment(&self) -> Equipment {
        Equipment::default()
    }

    /// The schema and the code of a cell that it starts for another zone.
    fn recruit(&self, _: &ZoneId) -> Option<(Schema, Box<dyn Logic>)> {
        None
    }

    /// Runs the tick that the cell has begun.
    fn run_tick(&mut self, cell: &mut Cell);

    /// What that tick's turns cost together in the simulator.
    fn simulated_us(&self) -> f64 {
        0.0
    }
}

/// A game server.
#[derive(Debug)]
pub struct Cell {
    member: Member,
    schema: Schema,
    equipment: Equipment,
    pace: Pace,
    /// There is none until the master has founded a world and told the time.
    zone: Option<Zone>,
    turns: Turns,
    masts: Option<Vec<Mast>>,
    roster_changed: bool,
    backups: Backups,
    wards: Wards,
    /// Since when a cell has owed a batch or a receipt, and for how many of our ticks that has been the oldest debt.
    oldest_debt: (Option<(Tick, CellId)>, i64),
    /// What the master has sent of the checkpoint from which this cell founds the world.
    checkpoint: Option<Checkpoint>,
    flaw: Option<Flaw>,
    drain_refusal: Option<String>,
    /// The zones for which it is to start cells.
    recruits: Vec<ZoneId>,
    /// From making the first entities until there are masts.
    has_founded: bool,
    released: bool,
    is_finished: bool,
    /// The last roster of which the master has been told.
    followed: u64,
    keeps_journal: bool,
    tape: Option<Vec<Call>>,
}

impl Cell {
    /// A cell that asks to join. The schema must have passed its check.
    pub fn new(now: Time, schema: Schema, equipment: Equipment, mesh_address: String) -> Self {
        let role = Role::Cell(Box::new(schema.clone()), equipment.process, equipment.charter.clone());
        Self {
            member: Member::new(now, role, mesh_address),
            schema,
            equipment,
            pace: Pace::default(),
            zone: None,
            turns: Turns::default(),
            masts: None,
            roster_changed: false,
            backups: Backups::default(),
            wards: Wards::default(),
            oldest_debt: (None, 0),
            checkpoint: None,
            flaw: None,
            drain_refusal: None,
            recruits: Vec::new(),
            has_founded: false,
            released: false,
            is_finished: false,
            followed: 0,
            keeps_journal: false,
            tape: None,
        }
    }

    /// Makes the cell record all that the simulator's checkers need. Call it before the first tick.
    pub fn keep_journal(&mut self) {
        self.keeps_journal = true;
    }

    /// Gives the cell a bug. Call it before the first tick.
    pub fn plant_flaw(&mut self, flaw: Flaw) {
        (self.flaw, self.backups.releases_early) = (Some(flaw), flaw == Flaw::EarlyRelease);
    }

    /// The last tick of which other nodes have been told.
    pub fn released_tick(&self) -> Option<Tick> {
        self.backups.released
    }

    /// What has been recorded since the last call.
    pub fn take_journal(&mut self) -> Vec<(Tick, Event)> {
        self.zone.as_mut().map(|zone| zone.journal.take()).unwrap_or_default()
    }

    /// The name that the master gave.
    pub fn id(&self) -> Option<CellId> {
        match self.member.me()? {
            Peer::Cell(id) => Some(id),
            _ => None,
        }
    }

    /// The cell's membership of the mesh.
    pub fn member(&self) -> &Member {
        &self.member
    }

    /// The cell's size and counters, without its load.
    pub fn report(&self) -> CellReport {
        self.zone.as_ref().map(Zone::report).unwrap_or_default()
    }

    /// Asks the master to move everything elsewhere.
    pub fn ask_to_drain(&mut self) {
        self.member.send(Peer::Master, &ToMaster::Drain);
    }

    /// Why the master will not, if it has said so since the last call.
    pub fn take_drain_refusal(&mut self) -> Option<String> {
        self.drain_refusal.take()
    }

    /// Its zone, and how it came to be.
    pub fn charter(&self) -> &Charter {
        &self.equipment.charter
    }

    /// The next zone for which the master has asked this cell's process to start another.
    pub fn poll_recruit(&mut self) -> Option<ZoneId> {
        self.recruits.pop()
    }

    /// Whether the cell has been drained, and stopping it loses nothing.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Lets go of what the backups hold, and tells the master if that was the last of a drained cell's work.
    fn release(&mut self, now: Time) {
        self.backups.release(now, &mut self.member);
        let is_done =
            self.released && self.backups.is_settled() && self.zone.as_ref().is_none_or(Zone::is_idle);
        if is_done && !std::mem::replace(&mut self.is_finished, true) {
            self.member.send(Peer::Master, &ToMaster::Finished);
        }
    }

    /// A founder that was slow to make a large world would otherwise hurry through the ticks before 0, and give
    /// birth to all of it before the master has said where it belongs.
    fn awaits_masts(&self) -> bool {
        self.has_founded
            && self.masts.as_ref().is_none_or(Vec::is_empty)
            && self.member.has_master()
            && self.member.roster().open_cells.len() > 1
    }

    fn is_held_up(&self) -> bool {
        self.is_finished
            || self.awaits_masts()
            || self.backups.is_too_far_ahead()
            || self.member.dismissal().is_some()
    }

    /// A cell with nothing to do sleeps until its next report or a frame, and then runs the ticks between in a row.
    /// The simulator's checkers want each tick when it is due.
    fn dormant_until(&self) -> Option<Tick> {
        let has_news =
            self.pace.has_mail() || self.roster_changed || self.masts.is_some() || self.backups.is_copying();
        self.zone.as_ref().filter(|_| !has_news && !self.keeps_journal)?.dormant_until()
    }

    /// Begins the next tick, if its time has come and the neighbours' batches have arrived or are overdue.
    pub fn begin_tick(&mut self, now: Time) -> Option<Tick> {
        self.note_call(|| Call::Begin(now));
        let (timetable, me) = (self.member.timetable()?, self.id()?);
        let roster = self.member.roster();
        let world = roster.world.as_ref().filter(|_| !self.is_held_up())?;
        let zone = self.zone.get_or_insert_with(|| {
            let genesis = world.start + self.schema.rules.genesis().0;
            // A founder that is late still has the ticks in which its entities reach their cells.
            let first = if world.founder == me { genesis } else { genesis.max(timetable.tick_at(now)) };
            self.pace.start_at(first, world.start);
            let (schema, equipment) = (self.schema.clone(), self.equipment.clone());
            let mut zone = Zone::new(me, schema, equipment, world, first - 1, self.keeps_journal);
            self.flaw.into_iter().for_each(|flaw| zone.plant_flaw(flaw));
            zone
        });
        let start = self.pace.begin(now, timetable, self.backups.is_settled())?;
        zone.open_tick(&start, self.member.hears_master(now));
        if std::mem::take(&mut self.roster_changed) {
            let has_bequests = !self.wards.bequests.is_empty();
            zone.follow_roster(roster);
            for (dead, copy) in self.wards.bequests.drain(..) {
                match copy.into_estate() {
                    Ok(estate) => zone.inherit(dead, estate),
                    Err(error) => tracing::warn!("cannot take over from cell {dead}: {error}"),
                }
            }
            // An estate has ways that the roster may have ended.
            if has_bequests {
                zone.follow_roster(roster);
            }
            zone.ledger()
                .missing_estates()
                .for_each(|dead| self.member.send(Peer::Master, &ToMaster::Lost(dead)));
        }
        if let Some(masts) = self.masts.take() {
            self.has_founded &= masts.is_empty();
            zone.follow_masts(masts);
        }
        zone.receive(self.pace.take_batches(start.tick), self.pace.take_errands(start.tick));
        Some(start.tick)
    }

    /// Ends the tick. An entity whose turn nobody took passes it, and keeps its messages.
    pub fn end_tick(&mut self, now: Time) {
        self.note_call(|| Call::End(now));
        while self.next_turn().is_some() {}
        while self.resume_turn().is_some() {}
        let Some(zone) = &mut self.zone else { return };
        zone.note_length(self.pace.spent(now));
        self.has_founded |= zone.founding.is_some();
        let mut kept = Default::default();
        let made = self.member.withhold(|member| {
            kept = zone.close_tick(member);
            if std::mem::replace(&mut self.followed, zone.roster_version) != zone.roster_version {
                member.send(Peer::Master, &ToMaster::Followed(zone.roster_version));
            }
        });
        let (own_batch, posts) = kept;
        own_batch.into_iter().for_each(|batch| self.pace.push_batch(zone.me, batch));
        self.backups.close_tick(zone, posts, made, &mut self.member);
        let debt = self.pace.oldest_promise().into_iter().chain(zone.ledger().oldest()).min();
        self.oldest_debt = (debt, if debt == self.oldest_debt.0 { self.oldest_debt.1 + 1 } else { 0 });
        let (rules, ticks) = (&self.schema.rules, self.oldest_debt.1);
        let is_due =
            ticks >= rules.ticks_in(CUT_OFF_S) && zone.tick.is_every(rules.ticks_in(CUT_OFF_S / 12.0));
        if let Some((_, cell)) = debt.filter(|_| is_due) {
            self.member.send(Peer::Master, &ToMaster::CutOff(cell));
        }
        if let Some(strain) = self.pace.end(now, self.member.timetable()) {
            self.member.send(Peer::Master, &strain);
        }
        zone.strain = self.pace.strain();
        self.release(now);
    }

    fn handle_cell(&mut self, now: Time, from: CellId, frame: FromCell) {
        let Some(me) = self.id() else { return };
        match frame {
            FromCell::Batch(batch) => self.pace.push_batch(from, batch),
            FromCell::Backup(changes) => self.wards.handle_backup((from, me), changes, &mut self.member),
            FromCell::Held(term, number) => {
                self.backups.handle_held(Peer::Cell(from), term, number);
                self.backups.release(now, &mut self.member);
            }
        }
    }

    fn follow_roster(&mut self, now: Time, before: &Roster) {
        let (roster, Some(me)) = (self.member.roster(), self.id()) else { return };
        let gone = before.cells.iter().filter(|cell| roster.has_gone(cell.0));
        gone.for_each(|&(cell, _)| self.pace.stop_waiting_for(cell));
        self.roster_changed = true;
        self.backups.follow_roster(me, roster);
        self.backups.release(now, &mut self.member);
        self.wards.follow_roster(me, &mut self.member);
        // No tick is run twice for an entity, however far behind the dead cell its heir was.
        let last_run = self.wards.bequests.iter().filter_map(|bequest| bequest.1.tick()).max();
        if let Some((last_run, timetable)) = last_run.zip(self.member.timetable()) {
            self.pace.earliest = Some(
                last_run.min(timetable.tick_at(now) + self.schema.rules.ticks_in(MAX_CLOCK_ERROR_S)) + 1,
            );
        }
    }

    fn lose_master(&mut self) {
        self.member.handle_master_lost();
        self.backups.save_to_master(None);
    }

    fn handle_word(&mut self, now: Time, word: Word) {
        match word {
            Word::Roster(before) => self.follow_roster(now, &before),
            Word::Masts(masts) => self.masts = Some(masts),
            Word::Dump(tick) => match &mut self.zone {
                Some(zone) => zone.dump_at = Some(tick),
                None => self.member.send(Peer::Master, &ToMaster::Dump(tick, Vec::new(), true)),
            },
            Word::NoDrain(reason) => self.drain_refusal = Some(reason),
            Word::Inspect(focus) => {
                if let Some(zone) = &mut self.zone {
                    zone.inspect(focus);
                }
            }
            Word::Desk(order) => {
                if let Some(zone) = &mut self.zone {
                    zone.take_desk_order(order, &mut self.member);
                }
            }
            Word::Order(order) => crate::zone::take_order(self.zone.as_mut(), order, &mut self.member),
            Word::Recruit(zone) => self.recruits.extend((self.recruits.len() < MAX_ZONES).then_some(zone)),
            Word::InZone(..) => {}
            Word::Release => self.released = true,
            Word::Save(checkpoint) => self.backups.save_to_master(checkpoint),
            Word::Restore(part) => match &mut self.checkpoint {
                Some(checkpoint) => checkpoint.join(*part),
                None => self.checkpoint = Some(*part),
            },
        }
    }
}

impl Node for Cell {
    fn handle_frame(&mut self, now: Time, from: Peer, frame: &[u8]) {
        self.note_call(|| Call::Frame(now, from, frame.to_vec().into()));
        let taken = match from {
            // It has no say, however alive it may be.
            Peer::Cell(cell) if self.member.roster().has_gone(cell) => Ok(()),
            Peer::Cell(cell) => decode(frame, "batch")
                .map(|frame| self.handle_cell(now, cell, frame))
                .inspect_err(|_| self.wards.distrust(cell, &mut self.member)),
            Peer::Gateway(id) => decode(frame, "errands").map(|errands| self.pace.push_errands(id, errands)),
            Peer::Master | Peer::Caller(_) => {
                self.member.handle_frame(now, frame).into_iter().for_each(|word| self.handle_word(now, word));
                Ok(())
            }
        };
        if let Err(error) = taken {
            tracing::warn!("ignored a frame from {from}: {error}");
        }
    }

    fn is_dismissed(&self) -> bool {
        self.member.dismissal().is_some()
    }

    fn handle_link_lost(&mut self, now: Time, peer: Peer) {
        self.note_call(|| Call::LinkLost(now, peer));
        match peer {
            Peer::Master => self.lose_master(),
            Peer::Cell(cell) => self.pace.stop_waiting_for(cell),
            Peer::Gateway(_) | Peer::Caller(_) => {}
        }
    }

    fn handle_timeout(&mut self, now: Time) {
        self.note_call(|| Call::Timeout(now));
        self.member.handle_timeout(now);
        if self.member.gives_up_on_master() {
            self.lose_master();
        }
        self.release(now);
    }

    fn poll_timeout(&self) -> Option<Time> {
        let tick = self.member.timetable().and_then(|timetable| {
            let due = self.pace.next_due(timetable, self.backups.is_settled())?;
            Some(self.dormant_until().map_or(due, |tick| timetable.start_of(tick).max(due)))
        });
        tick.filter(|_| !self.is_held_up()).into_iter().chain(self.member.poll_timeout()).min()
    }

    fn poll_action(&mut self) -> Option<Action> {
        self.member.poll_action()
    }
}
