//! A cell's share of the zone, and the order of things in a tick.
//!
//! | file | its part of the tick |
//! |---|---|
//! | `lives` | births and deaths |
//! | `letters` | routing and filing messages |
//! | `searches` | queries of any reach |
//! | `groups`, `boarding` | riders, and how they get on |
//! | `planning` | choosing what to hand over |
//! | `handover` | announcing, sending and adopting entities |
//! | `players` | joins and inputs |
//! | `visits` | players who lose their connection, and come back |
//! | `logins` | roll calls, and second logins |
//! | `characters` | entities that are kept between visits |
//! | `desks` | what the master has for the desks of services |
//! | `departures`, `arrivals` | entities that go between zones |
//! | `posts` | what entities tell players |
//! | `publish` | subscriptions, ghosts, the gateways' feeds |
//! | `recovery` | going on from a dead cell or a checkpoint |
//! | `hosting` | the tick of a cell that a host drives |
//! | `remotes` | what such a cell knows of other hosts' entities |
//! | `report` | load, counters and dumps for the master |

mod arrivals;
mod boarding;
mod characters;
mod departures;
mod desks;
mod groups;
mod handover;
mod hosting;
mod letters;
mod lives;
mod logins;
mod planning;
mod players;
mod posts;
mod publish;
mod recovery;
mod remotes;
mod report;
mod searches;
mod visits;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::Bytes;
use cellmesh_wire::batch::{Batch, Parcel, Way};
use cellmesh_wire::chunk::{Chunk, Grid};
use cellmesh_wire::control::REPORT_PERIOD_S;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::feed::Errands;
use cellmesh_wire::letter::{Letter, Stamp};
use cellmesh_wire::map::LoadPoint;
use cellmesh_wire::member::Member;
use cellmesh_wire::mirror::Mirror;
use cellmesh_wire::query::Search;
use cellmesh_wire::report::{Counters, Vitals};
use cellmesh_wire::roster::{Roster, World};
use cellmesh_wire::schema::{Body, KindIndex, Schema};
use cellmesh_wire::ties::Mount;
use cellmesh_wire::{CellId, EntityId, GatewayId, Tick};
use glam::DVec3;
use rustc_hash::{FxHashMap, FxHashSet};

use self::departures::Transfers;
use self::handover::{Enquiry, Expected};
pub use self::lives::Newborn;
pub(crate) use self::logins::take_order;
pub use self::players::{Admission, Join};
pub use self::posts::Hearers;
use self::visits::Visits;
use crate::cell::Equipment;
use crate::directory::{Directory, RENEW_S, RosterDirectory};
use crate::hosted::Hosted;
use crate::interest::Interest;
use crate::journal::{Flaw, Journal};
use crate::mailbox::{LONGEST_MEMORY_S, MEMORY_S};
use crate::outbox::Outbox;
use crate::pace::Start;
use crate::placement::Placement;
use crate::population::Population;
use crate::post::Post;
use crate::publisher::Publisher;
use crate::senses::Ghost;
use crate::worldwide::Bulletin;

#[derive(Debug)]
pub(crate) struct Zone {
    pub me: CellId,
    pub schema: Schema,
    pub equipment: Equipment,
    pub largest_reach: f64,
    pub seed: u64,
    /// K.
    pub far: i64,
    pub memory_ticks: i64,
    /// Messages sent before it are given up.
    horizon: Tick,
    pub grid: Grid,
    /// The tick at whose end the first entities stand.
    pub start: Tick,
    pub tick: Tick,
    pub counters: Counters,
    pub journal: Journal,
    flaw: Option<Flaw>,
    /// There in a world without a master.
    pub hosted: Option<Hosted>,
    /// Why this tick is stale. Reads set it, and they share the zone.
    stale: std::cell::Cell<Option<&'static str>>,

    pub roster_version: u64,
    cells: BTreeSet<CellId>,
    backups: Vec<CellId>,
    gateways: BTreeSet<GatewayId>,
    /// The highest numbers that a roster has listed. A higher one is a node of which we have yet to hear.
    newest: (CellId, GatewayId),
    outbox: Outbox,

    pub population: Population,
    /// During the founder's first tick, how many entities it has planted.
    pub founding: Option<u32>,
    pub joins: VecDeque<Join>,
    visits: Visits,
    transfers: Transfers,
    /// The requests of the jobs that run here, and those among them that a dead cell had begun and this one has not.
    pub jobs: BTreeMap<EntityId, Letter>,
    pub orphaned_jobs: Vec<EntityId>,
    pub set_aside: BTreeSet<EntityId>,
    desk_posts: Vec<(EntityId, Vec<u8>)>,

    /// The world at the end of the last tick, as far as this cell subscribes to it.
    pub scene: Mirror<Ghost>,
    pub bulletin: Bulletin,
    pub interest: Interest,
    directory: Box<dyn Directory>,
    ghosts: Publisher<CellId>,
    feeds: Publisher<GatewayId>,
    view_grid: Grid,
    /// Entities that have changed outside a turn, to publish to cells at the end of this tick.
    changed: Vec<EntityId>,
    /// Entities to publish to gateways at the next update, though they may have no turn in its tick.
    unshown: Vec<EntityId>,
    /// The position and the fields with which the present turn began.
    pub before_turn: (DVec3, Vec<u8>),
    scratch: Vec<u8>,

    post: Post,
    /// Messages to route at the end of this tick, and whether they were sent from here.
    letters: Vec<(Letter, bool)>,
    /// This cell may be home to entities of which it has yet to hear until every cell has registered its own by the roster
    /// that last broke the homes or announced new ones, and while some are on their way to or from an heir.
    homes_broken: u64,
    registered: BTreeMap<CellId, u64>,
    has_estates_in_doubt: bool,
    /// Far queries, by the tick in which they are judged.
    searches: BTreeMap<(Tick, EntityId, Stamp), Box<Search>>,
    restored_searches: Vec<Search>,

    /// What entities have asked to ride on in this tick, and the letters about that which they have had.
    pub wishes: Vec<(EntityId, Option<Mount>)>,
    pub tie_letters: Vec<Letter>,
    /// Entities that are boarding, or that expect a rider.
    boarders: BTreeSet<EntityId>,
    /// Entities that may be tied to one that is not here.
    loosened: Vec<EntityId>,
    /// Members of the groups in which something may have moved.
    carrying: Vec<EntityId>,

    placement: Placement,
    mastless_since: Option<Tick>,
    /// Entities whose placement is judged in this tick, and those that are when there is time.
    to_judge: Vec<EntityId>,
    sweep: Vec<EntityId>,
    sweep_again: bool,
    leaving: BTreeSet<EntityId>,
    expected: BTreeMap<EntityId, Expected>,
    enquiries: FxHashMap<EntityId, Enquiry>,
    /// What an engine wants on one cell, and for each entity in those sets, where its set was last judged to be.
    piles: Vec<Vec<EntityId>>,
    piled: FxHashMap<EntityId, Option<DVec3>>,
    has_new_piles: bool,

    /// For an engine: the entities that have come, changed, gone or changed owner since it last asked.
    pub changes: Vec<EntityId>,
    /// For a game that streams its level: the chunks that have come to be wanted or ceased to, and those not loaded.
    pub chunk_events: Vec<(Chunk, bool)>,
    pub unloaded: FxHashSet<Chunk>,

    /// Entities that have fallen asleep since the last report.
    dozed: Vec<EntityId>,
    /// What the next report says of each entity that has had a turn since the last.
    load: Vec<(EntityId, LoadPoint)>,
    report_period: i64,
    /// Since the last report, and up to it.
    pub vitals: (Vitals, Vitals),
    /// The share of a tick's time that the last few have taken.
    pub strain: f32,
    stale_cause: Option<&'static str>,
    /// Until when the inspector is told of the entities, and which it has in focus.
    inspection: (Tick, Vec<EntityId>),
    pub dump_at: Option<Tick>,
    last_busy: Tick,
}

impl Zone {
    pub fn new(
        me: CellId,
        schema: Schema,
        equipment: Equipment,
        world: &World,
        tick: Tick,
        keeps_journal: bool,
    ) -> Self {
        let (rules, grid) = (schema.rules, schema.sense_grid());
        let linger_ticks = rules.ticks_in(1.0).max(2 * rules.far() + 2);
        Self {
            me,
            equipment,
            largest_reach: schema.largest_reach(),
            seed: world.present_seed(),
            start: world.start,
            far: rules.far(),
            memory_ticks: rules.ticks_in(MEMORY_S).max(4 * rules.far()),
            horizon: tick - rules.ticks_in(MEMORY_S).max(4 * rules.far()),
            grid,
            tick,
            counters: Counters::default(),
            journal: Journal::new(keeps_journal),
            flaw: None,
            hosted: None,
            stale: None.into(),
            roster_version: 0,
            cells: BTreeSet::new(),
            backups: Vec::new(),
            gateways: BTreeSet::new(),
            newest: Default::default(),
            outbox: Outbox::new(me),
            population: Population::new(tick),
            founding: (world.founder == me).then_some(0),
            joins: VecDeque::new(),
            visits: Visits::new(&rules),
            transfers: Transfers::default(),
            jobs: BTreeMap::new(),
            orphaned_jobs: Vec::new(),
            set_aside: BTreeSet::new(),
            desk_posts: Vec::new(),
            scene: Mirror::new(linger_ticks),
            bulletin: Bulletin::default(),
            interest: Interest::new(grid, linger_ticks),
            directory: Box::new(RosterDirectory::new(me, rules.ticks_in(RENEW_S))),
            ghosts: Publisher::default(),
            feeds: Publisher::default(),
            view_grid: schema.view_grid(),
            changed: Vec::new(),
            unshown: Vec::new(),
            before_turn: Default::default(),
            scratch: Vec::new(),
            post: Post::new(me),
            letters: Vec::new(),
            homes_broken: 0,
            registered: BTreeMap::new(),
            has_estates_in_doubt: false,
            searches: BTreeMap::new(),
            restored_searches: Vec::new(),
            wishes: Vec::new(),
            tie_letters: Vec::new(),
            boarders: BTreeSet::new(),
            loosened: Vec::new(),
            carrying: Vec::new(),
            placement: Placement::new(me, rules),
            mastless_since: None,
            to_judge: Vec::new(),
            sweep: Vec::new(),
            sweep_again: false,
            leaving: BTreeSet::new(),
            expected: BTreeMap::new(),
            enquiries: FxHashMap::default(),
            piles: Vec::new(),
            piled: FxHashMap::default(),
            has_new_piles: false,
            changes: Vec::new(),
            chunk_events: Vec::new(),
            unloaded: FxHashSet::default(),
            dozed: Vec::new(),
            load: Vec::new(),
            report_period: rules.ticks_in(REPORT_PERIOD_S),
            vitals: Default::default(),
            strain: 0.0,
            stale_cause: None,
            inspection: (Tick::LONG_AGO, Vec::new()),
            dump_at: None,
            last_busy: tick,
            schema,
        }
    }

    pub fn plant_flaw(&mut self, flaw: Flaw) {
        self.flaw = Some(flaw);
        self.outbox.ledger.takes_repeats |= flaw == Flaw::NoDeduplication;
        self.post.ignores_epochs |= flaw == Flaw::NoEpochCheck;
    }

    pub fn body(&self, kind: KindIndex) -> Option<Body> {
        self.schema.kind(kind)?.body
    }

    /// The chunk in which an entity is sensed, unless it is world-wide.
    fn sense_chunk(&self, entity: &Entity) -> Option<Chunk> {
        self.body(entity.kind).map(|_| self.grid.chunk_of(entity.at))
    }

    fn note_change(&mut self, id: EntityId) {
        self.changes.extend(self.equipment.tracks_changes.then_some(id));
    }

    pub fn forgotten_before(&self) -> Tick {
        self.horizon
    }

    pub fn mark_stale(&self, cause: &'static str) {
        self.stale.set(self.stale.get().or(Some(cause)));
    }

    fn has_gone(&self, cell: CellId) -> bool {
        cell <= self.newest.0 && !self.cells.contains(&cell)
    }

    pub fn open_tick(&mut self, start: &Start, hears_master: bool) {
        self.tick = start.tick;
        // A message does not grow old in skipped ticks, or while nobody can replace a dead cell that it may wait for.
        let horizon = (self.horizon + if hears_master { 2 } else { 0 }).min(self.tick - self.memory_ticks);
        self.horizon =
            horizon.max(self.tick - self.schema.rules.ticks_in(LONGEST_MEMORY_S).max(self.memory_ticks));
        report::worsen(&mut self.vitals.0.late_ms, start.late.as_secs_f64());
        self.counters.skipped_ticks += start.skipped;
        if start.skipped > 0 {
            self.mark_stale("ticks were skipped");
        } else if start.overdue {
            self.mark_stale("a neighbour's batch was overdue");
        }
    }

    pub fn follow_roster(&mut self, roster: &Roster) {
        self.roster_version = roster.version;
        let before = std::mem::replace(&mut self.cells, roster.cells.iter().map(|cell| cell.0).collect());
        self.gateways = roster.gateways.iter().map(|gateway| gateway.0).collect();
        self.newest = roster.newest;
        self.backups =
            roster.backings.iter().filter(|each| each.cell == self.me).map(|each| each.backup).collect();
        self.directory.follow_roster(roster);
        self.rehome(roster);
        for &cell in before.difference(&self.cells.clone()) {
            self.scene.forget_cell(cell, self.tick);
            self.bulletin.forget_cell(cell, self.tick + self.schema.rules.ticks_in(1.0));
            self.ghosts.unsubscribe_everywhere(|peer| peer == cell);
            self.post.forget_cell(cell);
            self.cancel_handovers_to(cell);
        }
        self.letters
            .extend(self.outbox.ledger.follow_roster(roster).into_iter().map(|letter| (letter, false)));
        self.has_estates_in_doubt = !roster.heirs.is_empty();
        if !self.cells.is_subset(&before) {
            self.changed.extend(self.population.select(|entity| self.body(entity.kind).is_none()));
        }
        self.drop_lost_gateways();
    }

    /// Takes in all that has arrived for this tick, and lines up the turns.
    pub fn receive(&mut self, batches: Vec<(CellId, Batch)>, errands: Vec<(GatewayId, Errands)>) {
        let (mut letters, mut relays) = (Vec::new(), Vec::new());
        for (from, batch) in batches {
            // Its heir sends again all that matters.
            if self.has_gone(from) {
                continue;
            }
            self.receive_news(from, &batch);
            for note in batch.directory {
                self.directory.handle_note(self.tick, from, note);
            }
            let keep_until = self.tick + self.schema.rules.ticks_in(MEMORY_S);
            batch.whereabouts.into_iter().for_each(|each| self.post.record(from, each, keep_until));
            self.registered
                .entry(from)
                .and_modify(|known| *known = batch.registered.max(*known))
                .or_insert(batch.registered);
            batch.announcements.into_iter().for_each(|announcement| self.expect(from, announcement));
            batch.welcomes.into_iter().for_each(|id| self.receive_welcome(from, id));
            batch.receipts.into_iter().for_each(|(way, count)| self.outbox.ledger.acknowledge(way, count));
            let own = Some((Way { from, to: self.me }, batch.numbers, batch.parcels));
            for (way, numbers, parcels) in
                batch.legacies.into_iter().chain(own.filter(|own| !own.1.is_empty()))
            {
                let Some((repeats, taken)) = self.outbox.ledger.take(way, numbers) else { continue };
                if from == self.me {
                    self.outbox.ledger.acknowledge(way, taken);
                } else {
                    self.outbox.batch(from).receipts.push((way, taken));
                    self.last_busy = self.tick;
                }
                for parcel in parcels.into_iter().skip(repeats) {
                    match parcel {
                        Parcel::Handover(handover) => self.adopt(*handover, batch.tick),
                        Parcel::Letter(letter) => letters.push(letter),
                        Parcel::Relay(search) => relays.push(search),
                        Parcel::Search(search) => self.receive_search(search),
                    }
                }
            }
        }
        // After every handover, so that what was sent ahead of an entity finds it here.
        letters.into_iter().for_each(|letter| self.receive_letter(letter));
        errands.into_iter().for_each(|(from, errands)| self.receive_errands(from, errands));
        self.follow_orders();
        self.post_to_desks();
        relays.into_iter().for_each(|search| self.relay_search(search));
        self.settle_scene();
        self.judge_searches();
        self.population.line_up(self.tick);
    }

    /// Sends what the tick has made. Returns the cell's batch to itself, and its posts for the backup.
    pub fn close_tick(&mut self, member: &mut Member) -> (Option<Batch>, Bytes) {
        self.give_birth();
        if self.tick >= self.start {
            self.return_unopened();
            self.settle_groups();
            self.resume_searches();
        }
        self.report_founding(member);
        self.plan_handovers();
        self.publish();
        // An entity that leaves now was still this cell's in this tick: it is reported, then sent.
        self.report_dump(member);
        self.report_load(member);
        let census = self.journal.is_kept().then(|| self.rows());
        self.send_handovers();
        self.route_letters();
        for (home, note) in self.directory.poll_notes(self.tick) {
            self.outbox.batch(home).directory.push(note);
        }
        self.close_transfers(member);
        self.close_visits(member);
        self.conclude(census);
        let posts = self.outbox.encode_posts();
        (self.outbox.send(self.me, self.tick, member), posts)
    }
}
