//! The directory among hosts. Each holds a range of keys, which is a patch of ground, and introduces those who subscribe
//! to that ground to those who publish there. Updates then go directly.
//!
//! A note for many keys is cut up among the hosts that the sender knows, and each does the same with its part. With a warm
//! route cache that is one hop, and with only long links a few.

mod balance;
mod curve;
mod routing;
mod samples;
mod store;
mod table;

use std::collections::BTreeMap;
use std::sync::Arc;

use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, EntityId, Tick};

use self::balance::Balance;
pub(crate) use self::curve::{Curve, KeyRange, RingKey, disc};
use self::samples::Samples;
pub(crate) use self::store::Held;
use self::store::Store;
pub(crate) use self::table::Claim;
use self::table::{Table, Use};
use crate::dice::Dice;
use crate::link::Links;
use crate::members::Members;
use crate::words::{Note, Occasion, Word};

/// How often neighbours are looked after, in seconds.
pub(crate) const BEAT_S: f64 = 0.25;
const BEATS_A_SECOND: u64 = 4;
/// A neighbour that has answered none of so many pings in a row is down. Pings are counted, and not time, so that a host
/// that has itself stood still blames nobody.
const MAX_UNANSWERED: u8 = 6;
/// So many on each side are watched, and one more is told of.
const WATCHED: usize = 2;
/// 2³² over the golden ratio: hosts with the first numbers start evenly spread, however many they are.
const FIRST_STRIDE: u32 = 0x9e37_79b9;

pub(crate) struct Ring {
    me: CellId,
    schema: Arc<Schema>,
    pub curve: Curve,
    table: Table,
    samples: Samples,
    balance: Balance,
    store: Store,
    /// The range for which that is.
    held: KeyRange,
    /// The pings that each watched neighbour owes.
    watched: BTreeMap<CellId, u8>,
    beats: u64,
    pub now: Tick,
}

impl Ring {
    pub fn new(me: CellId, schema: Arc<Schema>, now: Tick) -> Self {
        let table = Table::new(me, me.0.wrapping_mul(FIRST_STRIDE));
        let (samples, balance, store, watched, beats) = Default::default();
        Self {
            me,
            curve: Curve::new(&schema),
            schema,
            held: table.range(),
            table,
            samples,
            balance,
            store,
            watched,
            beats,
            now,
        }
    }

    pub fn claim(&self) -> Claim {
        Claim { host: self.me, range: self.table.range(), load: self.balance.load as u32, as_of: self.now }
    }

    /// The notes that it has handled and the introductions that it has made.
    pub fn work(&self) -> u64 {
        self.balance.work
    }

    /// Whether it has one copy of a host's subscription or publication for an entity.
    pub fn stores(&self, name: (CellId, bool, EntityId), is_subscription: bool) -> bool {
        self.store.has(name, is_subscription)
    }

    pub fn holder(&self, key: RingKey) -> Option<CellId> {
        self.table.holder(key)
    }

    /// The key after the last known start up to one.
    pub fn start_before(&self, key: RingKey) -> RingKey {
        self.table.split(KeyRange::of(key), |_| false).first().map_or(key, |part| part.1.wrapping_add(1))
    }

    pub fn neighbours(&self) -> Vec<CellId> {
        self.table.neighbours(WATCHED).collect()
    }

    pub fn hear(&mut self, host: CellId) {
        self.watched.entry(host).and_modify(|unanswered| *unanswered = 0);
    }

    pub fn forget(&mut self, host: CellId) {
        self.table.forget(host);
        self.samples.forget(host);
    }

    fn tell_claims(&self, to: CellId, occasion: Occasion, links: &mut Links) {
        let others = self.table.neighbours(if occasion == Occasion::Shortcut { 0 } else { WATCHED + 1 });
        let others = others.filter_map(|host| self.table.get(host).copied());
        links.send(to, Word::Claims(occasion, std::iter::once(self.claim()).chain(others).collect()));
    }

    pub fn handle_claims(
        &mut self,
        from: CellId,
        occasion: Occasion,
        claims: &[Claim],
        members: &Members,
        links: &mut Links,
    ) {
        for &claim in claims.iter().take(2 * WATCHED + 3).filter(|claim| members.is_up(claim.host)) {
            match (claim.host == from, occasion) {
                (true, Occasion::Shortcut) => {
                    self.table.learn(self.now, Claim { as_of: self.now, ..claim }, Use::Cache)
                }
                (true, Occasion::Found) => {
                    self.table.learn(self.now, Claim { as_of: self.now, ..claim }, Use::LongLink)
                }
                (true, _) => self.table.learn(self.now, Claim { as_of: self.now, ..claim }, Use::None),
                (false, _) => self.table.learn(self.now, claim, Use::None),
            }
        }
        if occasion == Occasion::Ping {
            self.tell_claims(from, Occasion::Heartbeat, links);
        }
    }

    /// Takes the claim of a host that was drawn at random.
    pub fn sample(&mut self, claim: Claim, links: &mut Links) {
        let was_alone = self.table.len() == 1;
        self.samples.add(claim);
        self.table.learn(self.now, Claim { as_of: self.now, ..claim }, Use::None);
        if was_alone {
            self.find_predecessor(claim.host, links);
        }
    }

    pub fn handle_invitation(&mut self, from: CellId, key: RingKey, load: u32, links: &mut Links) {
        // One that only widens its range leaves nobody anything.
        let left = self.table.predecessor().map_or(0, |it| if it.host == from { 0 } else { it.load });
        if self.balance.accepts(load.into(), left.into()) {
            self.balance.rest(f64::from(load) / 2.0);
            self.table.learn(
                self.now,
                Claim { host: from, range: KeyRange::of(key.wrapping_sub(1)), load, as_of: Tick::LONG_AGO },
                Use::Cache,
            );
            self.move_to(key, links);
            self.tell_claims(from, Occasion::Ping, links);
        }
    }

    pub fn move_to(&mut self, key: RingKey, links: &mut Links) {
        let former = self.neighbours();
        self.table.move_to(key);
        former
            .into_iter()
            .chain(self.neighbours())
            .for_each(|host| self.tell_claims(host, Occasion::Ping, links));
    }

    /// Does what is due in each [`BEAT_S`], and returns the neighbours that seem to be down.
    pub fn beat(&mut self, members: &Members, dice: &mut Dice, links: &mut Links) -> Vec<CellId> {
        self.beats += 1;
        let before = std::mem::take(&mut self.watched);
        for host in self.neighbours() {
            // One that is new must first say that it is where it was said to be.
            let unanswered = before.get(&host).map_or(1, |&count| count);
            self.watched.insert(host, unanswered + 1);
            if unanswered > 0 || self.beats.is_multiple_of(2) {
                self.tell_claims(
                    host,
                    if unanswered > 0 { Occasion::Ping } else { Occasion::Heartbeat },
                    links,
                );
            }
        }
        if self.beats.is_multiple_of(BEATS_A_SECOND) {
            self.store.expire(self.now);
            self.balance.end_second();
            self.ask_for_help(links);
            let (count, through) = (members.up().len() as f64, dice.pick(members.up()));
            through.into_iter().for_each(|host| self.find_predecessor(host, links));
            // Kleinberg's harmonic draw, by the count of hosts and not of keys.
            let key = self.samples.key_after(self.table.start, libm::pow(count, dice.share()) / count);
            self.seek(key, links);
        }
        self.watched.iter().filter(|each| *each.1 > MAX_UNANSWERED + 1).map(|each| *each.0).collect()
    }

    pub fn seek(&mut self, key: RingKey, links: &mut Links) {
        self.send(Note::Seek(key, self.claim()), links);
    }

    fn ask_for_help(&mut self, links: &mut Links) {
        let load = self.balance.load;
        let key = self.samples.mean_load(load).and_then(|mean| self.balance.split(self.table.range(), mean));
        if let Some((key, light)) = key.and_then(|key| Some((key, self.samples.take_lightest()?))) {
            links.send(light.host, Word::Invitation(key, load as u32));
        }
    }
}
