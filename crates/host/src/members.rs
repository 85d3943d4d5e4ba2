//! Who is in the world. Every host knows all: it changes only when one comes or goes, and witnesses and homes are drawn
//! from it. Where they all are changes all the time, and is for the ring.

use std::collections::BTreeMap;

use cellmesh_wire::hash::{home_of, of_words};
use cellmesh_wire::{CellId, Tick};
use rustc_hash::FxHashMap;

use crate::audit::Evidence;
use crate::keys::Permit;
use crate::statement::{Life, Signed, Sworn};
use crate::words::{Summary, Word};

/// The most permits that a founder gives.
pub const MAX_HOSTS: usize = 4096;

#[derive(Debug)]
pub(crate) struct Member {
    pub permit: Permit,
    pub card: Signed,
    pub life: Life,
    /// The tick of its card.
    pub serial: Tick,
    pub is_up: bool,
}

#[derive(Debug)]
pub(crate) struct Members {
    seed: u64,
    all: BTreeMap<CellId, Member>,
    pub expelled: BTreeMap<CellId, Evidence>,
    /// Until when each of those is sent the evidence.
    dismissals: BTreeMap<CellId, Tick>,
    /// In order.
    up: Vec<CellId>,
    /// Rises whenever those change.
    pub version: u64,
    witnesses: FxHashMap<CellId, Option<CellId>>,
}

impl Members {
    pub fn new(seed: u64) -> Self {
        let (all, expelled, dismissals, up, version, witnesses) = Default::default();
        Self { seed, all, expelled, dismissals, up, version, witnesses }
    }

    pub fn get(&self, host: CellId) -> Option<&Member> {
        self.all.get(&host)
    }

    /// Also that of one who has been expelled.
    pub fn permit_of(&self, host: CellId) -> Option<Permit> {
        self.get(host).map(|member| member.permit).or_else(|| Some(self.expelled.get(&host)?.permit))
    }

    pub fn up(&self) -> &[CellId] {
        &self.up
    }

    pub fn down(&self) -> Vec<CellId> {
        self.all.iter().filter(|each| !each.1.is_up).map(|each| *each.0).collect()
    }

    pub fn is_up(&self, host: CellId) -> bool {
        self.up.binary_search(&host).is_ok()
    }

    /// Whether what must arrive is sent to a host: it is up, or should yet learn why it is not.
    pub fn is_worth_trying(&self, host: CellId, now: Tick) -> bool {
        self.is_up(host) || self.dismissals.get(&host).is_some_and(|&until| now < until)
    }

    fn set_up(&mut self, host: CellId, is_up: bool) {
        match (self.up.binary_search(&host), is_up) {
            (Err(place), true) => self.up.insert(place, host),
            (Ok(place), false) => _ = self.up.remove(place),
            _ => return,
        }
        self.version += 1;
        self.witnesses.clear();
    }

    /// Returns whether the card is news.
    pub fn add(&mut self, permit: Permit, card: &Sworn) -> bool {
        let known = self.all.get(&card.host);
        let is_news = known.is_none_or(|known| known.serial < card.tick && known.life <= card.life);
        if !is_news || self.expelled.contains_key(&card.host) {
            return false;
        }
        let member =
            Member { permit, card: card.signed.clone(), life: card.life, serial: card.tick, is_up: true };
        self.all.insert(card.host, member);
        self.set_up(card.host, true);
        true
    }

    /// Returns whether that is news.
    pub fn take_for_down(&mut self, host: CellId, serial: Tick) -> bool {
        let Some(member) = self.all.get_mut(&host).filter(|it| it.is_up && it.serial == serial) else {
            return false;
        };
        member.is_up = false;
        self.set_up(host, false);
        true
    }

    pub fn expel(&mut self, evidence: &Evidence, told_until: Tick) {
        self.dismissals.insert(evidence.host(), told_until);
        self.all.remove(&evidence.host());
        self.set_up(evidence.host(), false);
        self.expelled.insert(evidence.host(), evidence.clone());
    }

    /// The host that checks another's log, and takes over from it. It follows from numbers that the founder gave.
    pub fn witness_of(&mut self, ward: CellId) -> Option<CellId> {
        *self.witnesses.entry(ward).or_insert_with(|| {
            let others: Vec<_> = self.up.iter().copied().filter(|&host| host != ward).collect();
            home_of(of_words(&[self.seed, ward.0.into()]), &others)
        })
    }

    pub fn digest(&self) -> u64 {
        let hosts =
            self.all.iter().map(|(host, it)| of_words(&[host.0.into(), it.serial.0 as u64, it.is_up.into()]));
        hosts.chain(self.expelled.keys().map(|host| of_words(&[host.0.into()]))).fold(0, u64::wrapping_add)
    }

    pub fn summary(&self, is_answer: bool) -> Summary {
        let hosts = self.all.iter().map(|(&host, it)| (host, it.serial, it.is_up)).collect();
        Summary { hosts, expelled: self.expelled.keys().copied().collect(), is_answer }
    }

    /// What one who has sent a summary lacks.
    pub fn answer(&self, theirs: &Summary) -> Vec<Word> {
        let known: FxHashMap<_, _> =
            theirs.hosts.iter().map(|&(host, serial, is_up)| (host, (serial, !is_up))).collect();
        let (mut cards, mut downs) = (Vec::new(), Vec::new());
        for (host, member) in self.all.iter().filter(|each| !theirs.expelled.contains(each.0)) {
            let known = known.get(host);
            cards.extend(known.is_none_or(|known| known.0 < member.serial).then(|| member.card.clone()));
            downs.extend(
                (!member.is_up && known < Some(&(member.serial, true))).then_some((*host, member.serial)),
            );
        }
        let members = (!cards.is_empty() || !downs.is_empty()).then_some(Word::Members(cards, downs));
        let evidence = self.expelled.iter().filter(|each| !theirs.expelled.contains(each.0));
        members
            .into_iter()
            .chain(evidence.take(1).map(|each| Word::Evidence(each.1.clone().into())))
            .collect()
    }
}
