//! A master keeps nothing of its own. One that starts beside a running world learns it from the nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use cellmesh_wire::Time;
use cellmesh_wire::control::{FromMaster, Rejoin, Role};
use cellmesh_wire::node::{Action, Peer};
use cellmesh_wire::roster::Backing;
use cellmesh_wire::roster::{Roster, World};

use crate::admission::MAX_NODES;
use crate::master::Master;
use crate::nodes::{CellEntry, Contact, GatewayEntry, Stage};
use crate::world::Running;

/// How long a master that has just started waits to hear of a running world before it admits anyone. Nodes that have
/// lost theirs knock twice a second.
const LISTENING: Duration = Duration::from_secs(1);
/// Once it has heard of one, how long it waits for all its nodes.
const GATHERING: Duration = Duration::from_secs(2);
/// The same two, after a master that has fallen silent. Nodes wait 3 s for that one, and 1.5 s each time that they try it.
const AFTER_A_SILENCE: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(3));

/// Which world a store has.
#[derive(Clone, Debug)]
pub struct Lineage {
    /// The game's name.
    pub game: String,
    /// The world's seed.
    pub seed: u64,
    /// The lowest incarnation of it that may still run.
    pub incarnation: u32,
}

#[derive(Debug, Default)]
pub(crate) struct Relearning {
    /// Set when the master is first given the time.
    until: Option<Time>,
    /// Those who have come back, each with when it did.
    returned: BTreeMap<Peer, (Time, Rejoin)>,
}

impl Relearning {
    pub fn forget(&mut self, link: Peer) {
        self.returned.remove(&link);
    }

    pub fn note_holds(&mut self, link: Peer, holds: &[Backing]) {
        self.returned.entry(link).and_modify(|each| each.1.holds = holds.into());
    }

    pub fn due(&self) -> Time {
        self.until.unwrap_or(Time(i64::MIN))
    }

    /// The latest that anyone has. It may have reached only some before the last master died.
    fn roster(&self) -> Option<&Roster> {
        let rosters = self.returned.values().map(|each| &each.1.roster);
        rosters.max_by_key(|roster| (roster.world.as_ref().map(|world| world.incarnation), roster.version))
    }

    fn has_all(&self) -> bool {
        self.roster().is_some_and(|roster| {
            let gateways = roster.gateways.iter().map(|each| Peer::Gateway(each.0));
            let mut names = roster.cells.iter().map(|each| Peer::Cell(each.0)).chain(gateways);
            names.all(|name| self.returned.values().any(|each| each.1.me == name && is_of(roster, &each.1)))
        })
    }
}

fn is_of(roster: &Roster, rejoin: &Rejoin) -> bool {
    let origin = |roster: &Roster| roster.world.as_ref().map(|world| world.origin);
    origin(roster) == origin(&rejoin.roster)
}

impl Master {
    /// How long it listens, and how long it gathers.
    fn waits(&self) -> (Duration, Duration) {
        if self.options.follows_a_silence { AFTER_A_SILENCE } else { (LISTENING, GATHERING) }
    }

    /// How a running world differs from the one that this master is for. Its checkpoints would push that one's out.
    fn strangeness(&self, world: &World) -> Option<String> {
        let (game, seed) = (&world.schema.name, world.seed);
        let running = format!("its cells already run {game:?} with the seed {seed}");
        let saved = self.options.saved.as_ref().filter(|saved| (&saved.game, saved.seed) != (game, seed));
        let given = self.options.schema.as_ref().filter(|schema| schema.name != *game);
        let stored =
            saved.map(|it| format!("{running}, and its store has {:?} with the seed {}", it.game, it.seed));
        stored.or(given.map(|schema| format!("{running}, and it was given {:?}", schema.name)))
    }

    fn is_superseded(&self, world: &World) -> bool {
        let is_later = |saved: &Lineage| saved.incarnation > world.incarnation;
        !self.has_had_a_world
            && self.strangeness(world).is_none()
            && self.options.saved.as_ref().is_some_and(is_later)
    }

    /// A newcomer cannot be given a number until it is known which are taken.
    pub(crate) fn hear_hello(
        &mut self,
        now: Time,
        link: Peer,
        role: Role,
        address: String,
    ) -> Result<(), String> {
        if self.relearning.is_none() && self.has_authority(now) {
            self.admit(now, link, role, address)
        } else if self.authority.newcomers.len() < MAX_NODES {
            self.authority.newcomers.insert(link, (role, address));
            Ok(())
        } else {
            Err(format!("the mesh is full: it has {MAX_NODES} nodes"))
        }
    }

    pub(crate) fn hear_rejoin(&mut self, now: Time, link: Peer, rejoin: Rejoin) -> Result<(), String> {
        let Roster { world, cells, gateways, backings, heirs, version, .. } = &rejoin.roster;
        if [cells.len() + gateways.len(), backings.len() / 4, heirs.len() / 4]
            .iter()
            .any(|&count| count > MAX_NODES)
            || *version >= 1 << 40
        {
            return Err("its roster is too long".into());
        }
        world.iter().try_for_each(|world| world.schema.check()).map_err(|error| error.to_string())?;
        self.hear_of_term(rejoin.roster.term);
        if self.is_deposed() {
            return Ok(());
        }
        if world.as_ref().is_some_and(|world| self.is_superseded(world)) {
            self.hang_up(Some(link), &FromMaster::Dismissed("the store has a later world".into()));
            return Ok(());
        }
        let gathering = self.waits().1;
        if world.is_some() && !self.has_had_a_world && self.relearning.is_none() {
            let dismissal =
                FromMaster::Dismissed("the master has found a world that was already running".into());
            std::mem::take(&mut self.callers)
                .into_keys()
                .for_each(|link| self.hang_up(Some(link), &dismissal));
            (self.cells, self.gateways, self.relearning) =
                (BTreeMap::new(), BTreeMap::new(), Some(Default::default()));
        }
        match self
            .relearning
            .as_mut()
            .filter(|relearning| world.is_some() && relearning.returned.len() < MAX_NODES)
        {
            Some(relearning) => {
                if relearning.returned.is_empty() {
                    relearning.until = Some(now + gathering);
                }
                relearning.returned.insert(link, (now, rejoin));
                self.relearn(now);
            }
            None => {
                let is_founder = world.as_ref().is_some_and(|world| rejoin.me == Peer::Cell(world.founder));
                if self.take_back(now, link, rejoin) {
                    // What it was asked on its last link is lost.
                    self.abandon_checkpoint();
                    match self.has_authority(now) {
                        true => self.send_roster(),
                        false => self.send(link, &self.roster()),
                    }
                    // And so may be its word of the first entities, which it sends once and then waits for masts.
                    if is_founder {
                        self.lay_out_masts(Vec::new());
                    }
                    self.send_masts();
                }
            }
        }
        Ok(())
    }

    /// Gives a node that is still on the roster its new link, and dismisses any other.
    fn take_back(&mut self, now: Time, link: Peer, rejoin: Rejoin) -> bool {
        let is_ours = rejoin.roster.world.as_ref().map(|world| world.origin) == self.origin();
        let Some(contact) = self.contact(rejoin.me).filter(|_| is_ours) else {
            self.hang_up(Some(link), &FromMaster::Dismissed("the mesh has gone on without it".into()));
            return false;
        };
        if let Some(old) = std::mem::replace(contact, Contact { link: Some(link), last_heard: now }).link {
            self.callers.remove(&old);
            self.actions.push_back(Action::Close(old));
        }
        self.callers.insert(link, rejoin.me);
        match (rejoin.me, rejoin.role) {
            (Peer::Cell(id), Role::Cell(_, process, charter)) => {
                self.learn_rules(&charter);
                self.cells.entry(id).and_modify(|cell| {
                    cell.standing = charter.standing;
                    (cell.process, cell.holds, cell.is_unseen) = (process, rejoin.holds, false)
                });
            }
            (Peer::Gateway(id), Role::Gateway(door)) => {
                _ = self.gateways.entry(id).and_modify(|it| it.door = door)
            }
            _ => {}
        }
        true
    }

    /// Ends the relearning if it is time.
    pub(crate) fn relearn(&mut self, now: Time) {
        let (listening, may_end) = (self.waits().0, self.has_authority(now));
        let is_over = |relearning: &mut Relearning| {
            let until = relearning.until.get_or_insert(now + listening);
            if !may_end {
                *until = (*until).max(now + LISTENING);
            }
            may_end && (*until <= now || relearning.has_all())
        };
        let Some(relearning) = self.relearning.take_if(is_over) else { return };
        if let Some(roster) = relearning.roster().cloned() {
            match roster.world.as_ref().and_then(|world| self.strangeness(world)) {
                None => self.adopt(now, &roster, &relearning),
                Some(how) if relearning.returned.values().any(|each| matches!(each.1.me, Peer::Cell(_))) => {
                    let advice = "Start it as the last one was, or stop the cells";
                    return self.failure = Some(format!("this master is for another world: {how}. {advice}"));
                }
                // Only gateways are left of it.
                Some(_) => {}
            }
        }
        relearning.returned.into_iter().for_each(|(link, (_, rejoin))| _ = self.take_back(now, link, rejoin));
        if self.world.is_some() {
            tracing::info!("found a running world, with {} cells", self.cells.len());
            self.send_roster();
            self.send_masts();
            self.watch(now);
        }
        self.catch_up(now);
    }

    fn adopt(&mut self, now: Time, roster: &Roster, relearning: &Relearning) {
        let Some(info) = roster.world.clone() else { return };
        let returned = || relearning.returned.values().filter(|each| is_of(roster, &each.1));
        // This master goes on with the last one's clock. A delay only makes that seem earlier.
        self.clock_lead = returned().map(|(came, rejoin)| rejoin.time.nanos_since(*came)).max().unwrap_or(0);
        // A node that has not come back may have had later rosters, and none of them may be taken for one of ours.
        self.roster_version = roster.version + MAX_NODES as u64;
        self.newest = roster.newest;
        self.newest.0 = roster.cells.iter().map(|each| each.0).fold(self.newest.0, Ord::max);
        (self.backings, self.heirs) = (roster.backings.clone(), roster.heirs.clone());
        self.watch.last_death = self.roster_version + 1;
        let tempo = info.tempo.shifted(self.clock_lead.saturating_neg());
        let mut world = Running::new(now, info, tempo, roster.homes.clone());
        world.next_homes.clone_from(&roster.next_homes);
        world.homes_version = self.roster_version + 1;
        let tick = world.conductor.tick_at(now);
        let contact = Contact { link: None, last_heard: now.shifted(-(GATHERING.as_nanos() as i64)) };
        for (id, address) in &roster.cells {
            let is_home =
                roster.homes.iter().chain(roster.next_homes.iter().flatten()).any(|home| home == id);
            let mut cell = CellEntry { is_unseen: true, ..CellEntry::new(contact, address.clone(), 0) };
            cell.enter(
                match (roster.open_cells.contains(id), roster.draining.contains(id)) {
                    (true, _) => Stage::Running,
                    (_, true) if is_home || !roster.heirs.is_empty() => Stage::Draining,
                    (_, true) => Stage::Leaving,
                    _ => Stage::Joining,
                },
                tick,
            );
            cell.inherited =
                if roster.heirs.iter().any(|each| each.1 == *id) { self.roster_version + 1 } else { 0 };
            self.cells.insert(*id, cell);
        }
        for (id, address) in &roster.gateways {
            let (address, door, report) = (address.clone(), Default::default(), Default::default());
            self.gateways.insert(*id, GatewayEntry { contact, address, door, report, referred: 0 });
        }
        let told = returned().map(|each| &each.1).filter(|each| !each.masts.is_empty());
        world.take_masts(
            told.max_by_key(|each| each.roster.version).map(|each| each.masts.clone()),
            &roster.open_cells,
        );
        self.schema = Some(world.info.schema.clone());
        self.begin_world(now, world);
        self.seek_zones(now, roster);
    }
}
