//! The master as its driver sees it: admitting nodes, answering them, and the operator's requests.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use cellmesh_wire::control::{Door, FromMaster, ToMaster};
use cellmesh_wire::node::{Action, Node, Peer};
use cellmesh_wire::report::Counters;
use cellmesh_wire::roster::Backing;
use cellmesh_wire::roster::Roster;
use cellmesh_wire::schema::Schema;
use cellmesh_wire::token::TokenKey;
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{CellId, GatewayId, Time, decode, encode};

use crate::admission::MAX_ADDRESS_BYTES;
use crate::authority::Authority;
use crate::dump::{Collection, Dump};
use crate::failover::Watch;
use crate::inspection::Inspection;
use crate::logins::Logins;
use crate::nodes::{CellEntry, GatewayEntry, Stage};
use crate::regions::Regions;
use crate::relearning::{Lineage, Relearning};
use crate::saving::Saving;
use crate::scaling::{Scaler, Scaling};
use crate::world::Running;
use crate::zones::Zones;

pub(crate) const GATEWAY_SILENCE: Duration = Duration::from_millis(600);
const DUMP_PATIENCE: Duration = Duration::from_secs(20);

/// How a master is set up.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The world is founded when this many cells have come, and at least one.
    pub cells_to_start: usize,
    /// The world's seed.
    pub seed: u64,
    /// Whether clients may join without a token.
    pub guests: bool,
    /// What gateways check tokens with.
    pub token_key: Option<TokenKey>,
    /// The game that cells must run. Without one, the first cell decides.
    pub schema: Option<Schema>,
    /// Whether there is a store. Its driver then serves [`Master::poll_store`].
    pub keeps_checkpoints: bool,
    /// What its newest checkpoint is of. A running world that is found must be that one, and no older.
    pub saved: Option<Lineage>,
    /// The time between checkpoints, if not the usual.
    pub checkpoint_period: Option<Duration>,
    /// The silence after which a cell's backup takes over, if not the usual.
    pub patience: Option<Duration>,
    /// Whether an earlier master may have left a world running, so that this one first listens for its nodes.
    pub may_be_restart: bool,
    /// Whether that one fell silent, so that its nodes may still be waiting for it.
    pub follows_a_silence: bool,
    /// The term of its lease, or 0 if it has none. See [`Master::hold_lease`].
    pub term: u64,
    /// How the number of cells follows the load. Its driver then serves [`Master::poll_order`].
    pub scaling: Option<Scaling>,
}

/// Why the master will not do what a client or an operator asks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// No cell has founded a world.
    #[error("there is no world yet: start a cell")]
    NoWorld,
    /// Clients have nowhere to go.
    #[error("there is no gateway yet: start one")]
    NoGateway,
    /// The operator named a cell that is not there.
    #[error("there is no cell {0}; the cells are {1}")]
    NoSuchCell(CellId, String),
    /// Or a zone.
    #[error("no zone {0} runs; the zones are {1}")]
    NoSuchZone(ZoneId, String),
    /// Its entities would have nowhere to go.
    #[error("cell {0} is the only one running: add another before draining it")]
    LastCell(CellId),
    /// The master was started without `--store`.
    #[error("this world has no store: start it with --store")]
    NoStore,
    /// Another master may be leading.
    #[error("this master cannot renew its lease in the store, and changes nothing until it has")]
    NoLease,
    /// A cell died or stalled during a dump.
    #[error("cell {0} did not send its entities")]
    Incomplete(CellId),
}

/// The master.
#[derive(Debug)]
pub struct Master {
    pub(crate) options: Options,
    /// What the next cell's schema must be compatible with.
    pub(crate) schema: Option<Schema>,
    pub(crate) world: Option<Running>,
    pub(crate) cells: BTreeMap<CellId, CellEntry>,
    pub(crate) gateways: BTreeMap<GatewayId, GatewayEntry>,
    /// The counters of cells that have gone.
    pub(crate) departed: Counters,
    /// The last cells to have gone without being drained.
    pub(crate) lost_cells: Vec<CellId>,
    pub(crate) roster_version: u64,
    pub(crate) inspection: Inspection,
    pub(crate) logins: Logins,
    pub(crate) regions: Regions,
    /// The name of the node on each link.
    pub(crate) callers: BTreeMap<Peer, Peer>,
    pub(crate) newest: (CellId, GatewayId),
    pub(crate) backings: Vec<Backing>,
    pub(crate) heirs: Vec<(CellId, CellId)>,
    /// How many cells have been taken over by their backups.
    pub(crate) recoveries: u64,
    pub(crate) authority: Authority,
    pub(crate) scaler: Scaler,
    pub(crate) watch: Watch,
    pub(crate) saving: Saving,
    pub(crate) zones: Zones,
    pub(crate) relearning: Option<Relearning>,
    pub(crate) has_had_a_world: bool,
    /// Why it cannot go on.
    pub(crate) failure: Option<String>,
    /// How many cells are to come back from a world that has ended, and until when they are waited for.
    pub(crate) awaited: Option<(usize, Time)>,
    /// How far the clock that nodes follow is ahead of this master's own, in nanoseconds.
    pub(crate) clock_lead: i64,
    collection: Option<Collection>,
    pub(crate) actions: VecDeque<Action>,
}

impl Master {
    /// A master with no nodes.
    pub fn new(options: Options) -> Self {
        Self {
            schema: options.schema.clone(),
            relearning: options.may_be_restart.then(Relearning::default),
            options,
            world: None,
            cells: BTreeMap::new(),
            gateways: BTreeMap::new(),
            departed: Counters::default(),
            lost_cells: Vec::new(),
            roster_version: 0,
            inspection: Inspection::default(),
            logins: Logins::default(),
            regions: Regions::default(),
            callers: BTreeMap::new(),
            newest: Default::default(),
            backings: Vec::new(),
            heirs: Vec::new(),
            recoveries: 0,
            authority: Authority::default(),
            scaler: Scaler::default(),
            watch: Watch::default(),
            saving: Saving::default(),
            zones: Zones::default(),
            has_had_a_world: false,
            failure: None,
            awaited: None,
            clock_lead: 0,
            collection: None,
            actions: [Action::Named(Peer::Master)].into(),
        }
    }

    /// When tick 0 was first due on the master's clock, once there is a world.
    pub fn origin(&self) -> Option<Time> {
        self.world.as_ref().map(|world| world.info.origin)
    }

    /// Why its driver must stop, and leave the nodes as they are.
    pub fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// Whether there is a world, and a gateway to it.
    pub fn readiness(&self) -> Result<(), Refusal> {
        self.world.as_ref().ok_or(Refusal::NoWorld)?;
        self.gateways.values().next().map(drop).ok_or(Refusal::NoGateway)
    }

    /// The gateway that the next client should go to: the one with the fewest.
    pub fn refer_client(&mut self) -> Result<Door, Refusal> {
        self.readiness()?;
        let clients = |gateway: &&mut GatewayEntry| {
            u64::from(gateway.report.players)
                + u64::from(gateway.report.spectators)
                + u64::from(gateway.referred)
        };
        // One that has fallen silent is the last resort.
        let latest =
            self.gateways.values().map(|gateway| gateway.contact.last_heard).max().unwrap_or_default();
        let is_silent = |gateway: &GatewayEntry| latest - gateway.contact.last_heard > GATEWAY_SILENCE;
        let gateway = self
            .gateways
            .values_mut()
            .min_by_key(|gateway| (is_silent(gateway), clients(gateway)))
            .ok_or(Refusal::NoGateway)?;
        gateway.referred = gateway.referred.saturating_add(1);
        Ok(gateway.door.clone())
    }

    /// Begins to empty a cell, which leaves the roster when it is done. If the only others are still joining,
    /// it begins when one of them has.
    pub fn drain(&mut self, now: Time, id: CellId) -> Result<(), Refusal> {
        self.check_authority(now)?;
        if let Some(zone) = self.zone_of(id) {
            return self.in_zone(now, &zone, |master| master.drain(now, id))?;
        }
        let others_run = self.running_cells().iter().any(|&other| other != id);
        let others_come = self.zones.has_recruiters
            || self.cells.iter().any(|(&other, cell)| other != id && cell.stage == Stage::Joining);
        let known = self.cells.keys().map(CellId::to_string).collect::<Vec<_>>().join(", ");
        let world = self.world.as_mut().ok_or(Refusal::NoWorld)?;
        let cell = self.cells.get_mut(&id).ok_or(Refusal::NoSuchCell(id, known))?;
        if cell.stage <= Stage::Running {
            cell.awaits_drain = !others_run && others_come;
            if !others_run {
                return if others_come { Ok(()) } else { Err(Refusal::LastCell(id)) };
            }
            cell.enter(Stage::Draining, world.conductor.tick_at(now));
            world.balancer.remove(id);
            tracing::info!(cell = id.0, "draining cell {id}");
            self.send_roster();
            self.send_masts();
        }
        Ok(())
    }

    /// Asks every cell for its entities at a tick soon to come, unless that is already under way.
    pub fn begin_dump(&mut self, now: Time) -> Result<(), Refusal> {
        let world = self.world.as_ref().ok_or(Refusal::NoWorld)?;
        if self.collection.is_none() {
            let tick = (world.conductor.tick_at(now) + world.rules().far()).max(world.info.start);
            let holders = self.cells.iter().filter(|(_, cell)| cell.stage < Stage::Released);
            let awaited = holders.map(|(&id, _)| id).collect();
            let deadline = world.conductor.timetable().start_of(tick) + DUMP_PATIENCE;
            self.collection = Some(Collection { tick, deadline, awaited, rows: BTreeMap::new() });
            self.send_to_cells(&FromMaster::Dump(tick));
        }
        Ok(())
    }

    /// The dump, once it is whole or cannot be.
    pub fn poll_dump(&mut self, now: Time) -> Option<Result<Dump, Refusal>> {
        let collection = self.collection.as_ref()?;
        let has_failed = |cell: &&CellId| now >= collection.deadline || !self.cells.contains_key(cell);
        if let Some(&cell) = collection.awaited.iter().find(has_failed) {
            self.collection = None;
            return Some(Err(Refusal::Incomplete(cell)));
        }
        let Collection { tick, rows, .. } =
            self.collection.take_if(|collection| collection.awaited.is_empty())?;
        let schema = self.world.as_ref().map(|world| world.info.schema.clone()).ok_or(Refusal::NoWorld);
        Some(schema.map(|schema| Dump { schema, tick, rows: rows.into_values().collect() }))
    }

    pub(crate) fn send(&mut self, link: Peer, message: &FromMaster) {
        self.actions.push_back(Action::Send(link, encode(message)));
    }

    pub(crate) fn send_to_cells(&mut self, message: &FromMaster) {
        let frame = encode(message);
        let links = self.cells.values().filter_map(|cell| cell.contact.link);
        self.actions.extend(links.map(|link| Action::Send(link, frame.clone())));
    }

    pub(crate) fn send_to_cell(&mut self, id: CellId, message: &FromMaster) {
        self.cells
            .get(&id)
            .and_then(|cell| cell.contact.link)
            .into_iter()
            .for_each(|link| self.send(link, message));
    }

    pub(crate) fn send_to_all(&mut self, message: &FromMaster) {
        let frame = encode(message);
        self.actions.extend(self.callers.keys().map(|&link| Action::Send(link, frame.clone())));
    }

    pub(crate) fn send_roster(&mut self) {
        self.assign_backups();
        self.roster_version += 1;
        self.send_to_all(&self.roster());
    }

    pub(crate) fn roster(&self) -> FromMaster {
        let world = self.world.as_ref();
        FromMaster::Roster(Box::new(Roster {
            version: self.roster_version,
            world: world.map(|world| world.info.clone()),
            cells: self.cells.iter().map(|(&id, cell)| (id, cell.address.clone())).collect(),
            gateways: self.gateways.iter().map(|(&id, gateway)| (id, gateway.address.clone())).collect(),
            open_cells: self.running_cells(),
            homes: world.map(|world| world.homes.clone()).unwrap_or_default(),
            next_homes: world.and_then(|world| world.next_homes.clone()),
            draining: self
                .cells
                .iter()
                .filter(|(_, cell)| cell.stage > Stage::Running)
                .map(|each| *each.0)
                .collect(),
            newest: self.newest,
            backings: self.backings.clone(),
            heirs: self.heirs.clone(),
            guests: self.options.guests,
            token_key: self.options.token_key.clone(),
            term: self.options.term,
            zones: self.zones.listed(),
        }))
    }

    pub(crate) fn hear(&mut self, now: Time, link: Peer, message: Result<ToMaster, String>) {
        if let Err(reason) = message.and_then(|message| self.handle_message(now, link, message)) {
            self.expel(now, link, reason);
        }
    }

    fn handle_message(&mut self, now: Time, link: Peer, message: ToMaster) -> Result<(), String> {
        let name = self.callers.get(&link).copied();
        name.and_then(|name| self.contact(name)).into_iter().for_each(|contact| contact.last_heard = now);
        let Some(message) = self.divert(now, link, message)? else { return Ok(()) };
        match (name, message) {
            (None, ToMaster::Hello(role, address)) => self.hear_hello(now, link, role, address)?,
            (None, ToMaster::Deposed(term)) => self.hear_of_term(term),
            (None, ToMaster::Knock) => self.send(link, &FromMaster::Who),
            (None, ToMaster::Rejoin(rejoin)) => self.hear_rejoin(now, link, *rejoin)?,
            (None, ToMaster::Holds(holds)) => {
                self.relearning.iter_mut().for_each(|it| it.note_holds(link, &holds))
            }
            // What follows a refused hello.
            (None, _) => {}
            (_, ToMaster::Ping(sent)) => {
                self.send(link, &FromMaster::Pong(sent, now.shifted(self.clock_lead)))
            }
            (Some(Peer::Cell(id)), ToMaster::Holds(holds)) => {
                _ = self.cells.entry(id).and_modify(|cell| cell.holds = holds)
            }
            (Some(Peer::Cell(id)), ToMaster::Followed(version)) => {
                _ = self.cells.entry(id).and_modify(|cell| cell.followed = version)
            }
            (Some(Peer::Cell(id)), ToMaster::Finished) => {
                self.cells.entry(id).and_modify(|cell| cell.stage = Stage::Released);
                if self.has_authority(now) {
                    self.bury(now, id, None, "it has been drained");
                }
            }
            (Some(Peer::Cell(id)), ToMaster::Lost(dead)) => self.hear_of_loss(now, id, dead),
            (Some(Peer::Cell(id)), ToMaster::CutOff(other)) => self.hear_complaint(now, id, other),
            (Some(Peer::Cell(id)), ToMaster::Save(changes)) => self.collect(id, changes)?,
            (Some(Peer::Cell(_)), ToMaster::DeskHasNews) => self.hear_plea(),
            (Some(Peer::Cell(_)), ToMaster::FirstEntities(points)) => self.lay_out_masts(points),
            (Some(Peer::Cell(id)), ToMaster::Cell(report)) => {
                self.cells.entry(id).and_modify(|cell| cell.record(report));
            }
            (Some(Peer::Cell(id)), ToMaster::Dump(tick, rows, is_last)) => {
                if let Some(collection) =
                    self.collection.as_mut().filter(|collection| collection.tick == tick)
                {
                    collection.add(id, rows, is_last);
                }
            }
            (Some(Peer::Cell(id)), ToMaster::Drain) => match self.drain(now, id) {
                // It is about to stop, and the world with it.
                Err(Refusal::LastCell(_)) if self.options.keeps_checkpoints && self.zones.own.is_first() => {
                    self.see_off(now, id)
                }
                Err(refusal) => self.send(link, &FromMaster::NoDrain(refusal.to_string())),
                Ok(()) => {}
            },
            (Some(cell @ Peer::Cell(_)), ToMaster::Strain(strain, late_for)) => {
                self.conduct(|conductor| conductor.handle_strain(now, cell, strain, late_for));
            }
            (Some(gateway @ Peer::Gateway(id)), ToMaster::Gateway(report)) => {
                self.conduct(|conductor| conductor.handle_strain(now, gateway, report.strain, None));
                self.gateways
                    .entry(id)
                    .and_modify(|gateway| (gateway.report, gateway.referred) = (report, 0));
            }
            (Some(Peer::Gateway(id)), ToMaster::Eyes(eyes)) => self.regions.note_eyes(id, eyes),
            (Some(Peer::Gateway(id)), ToMaster::Door(door)) if door.address.len() <= MAX_ADDRESS_BYTES => {
                self.gateways.entry(id).and_modify(|gateway| gateway.door = door);
            }
            (Some(Peer::Cell(id)), ToMaster::Census(census)) => {
                _ = self.inspection.cells.insert(id, census.into())
            }
            (Some(Peer::Gateway(id)), ToMaster::Visitors(all)) => {
                _ = self.inspection.visitors.insert(id, all.into())
            }
            _ => return Err("it sent a message that does not suit its role".into()),
        }
        Ok(())
    }
}

impl Node for Master {
    fn handle_frame(&mut self, now: Time, from: Peer, frame: &[u8]) {
        let message = decode(frame, "message to the master").map_err(|error| error.to_string());
        match self.zone_on(from) {
            Some(zone) => _ = self.in_zone(now, &zone, |master| master.hear(now, from, message)),
            None => self.hear(now, from, message),
        }
    }

    fn handle_link_lost(&mut self, now: Time, peer: Peer) {
        self.lose_link_in_zones(now, peer);
        self.lose_link(now, peer);
    }

    fn handle_timeout(&mut self, now: Time) {
        self.relearn(now);
        self.catch_up(now);
        self.watch(now);
        self.found_world(now);
        self.begin_checkpoint(now);
        self.conduct(|conductor| conductor.review(now));
        self.run_round(now);
        self.draw_regions(now);
        self.attend_to_zones(now);
        self.attend_to_logins(now);
    }

    fn poll_timeout(&self) -> Option<Time> {
        let idle = self.watch.next_look.into_iter().chain(self.relearning.as_ref().map(Relearning::due));
        let review = self.world.as_ref().and_then(|world| world.conductor.next_review());
        self.world
            .as_ref()
            .map(Running::next_round_at)
            .into_iter()
            .chain(review)
            .chain(idle)
            .chain(self.zones.next_due())
            .min()
    }

    fn poll_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }
}
