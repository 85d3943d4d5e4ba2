//! Hosts coming and going. News of that is broadcast, and gossip with one host at a time brings what a broadcast missed.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use cellmesh_wire::{CellId, MESH_VERSION, Tick, Time};

use super::Host;
use crate::applicant::KNOCK_BYTES;
use crate::log::Input;
use crate::ring::{BEAT_S, Claim};
use crate::statement::{Card, Says, Signed, Statement};
use crate::words::{Note, Plain, Summary, Word};

const GOSSIP_S: f64 = 0.5;
/// The share of gossip that goes to a host that is down, so that a world that was cut in two grows together again.
const TO_THE_DOWN: f64 = 0.1;
/// The packets from strangers that are read in each beat. Each may cost two signatures.
const STRANGERS_A_BEAT: u32 = 64;
/// A newcomer gives up if it hears nothing at the address on its card for this long.
const REACHING_S: f64 = 5.0;
/// A card may be this far ahead of the clock.
const CLOCK_SLACK_S: f64 = 10.0;
/// When a host has gone, what it may have held is sent again within this time.
const REPAIR_S: f64 = 0.5;
/// One host's summaries are answered at most this often.
const SUMMARY_S: f64 = 0.4;

#[derive(Debug)]
pub(super) struct Doorman {
    address: SocketAddr,
    /// The member that let this host in, until it has been heard from.
    contact: Option<(CellId, SocketAddr)>,
    strangers: u32,
    /// The gossip that has had no echo: to whom, and when.
    gossip: BTreeMap<CellId, Time>,
    answered: BTreeMap<CellId, Tick>,
}

impl Doorman {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, contact: None, strangers: 0, gossip: BTreeMap::new(), answered: BTreeMap::new() }
    }
}

fn card_of(statement: &Statement) -> Option<&Card> {
    if let Says::Card(card) = &statement.says { Some(card) } else { None }
}

impl Host {
    pub(super) fn enter(&mut self, contact: Option<Signed>) {
        self.sign_card();
        let statement = contact.as_ref().and_then(Signed::read);
        self.doorman.contact = statement.and_then(|it| Some((it.host, card_of(&it)?.address)));
        if contact.is_some_and(|card| !self.handle_card(card)) {
            self.end = Some(Err("the host that answered is not another member of this world".into()));
        }
        self.greet_contact();
    }

    fn sign_card(&mut self) -> Signed {
        let serial = self
            .members
            .get(self.me)
            .map_or(self.pen.life.first, |own| (own.serial + 1).max(self.machine.tick));
        let card = Card { permit: self.permit, address: self.doorman.address, link_key: self.links.key() };
        let card = self.pen.sign(serial, Says::Card(card.into()));
        self.members.add(self.permit, &card);
        card.signed
    }

    fn own_card(&self) -> Option<Signed> {
        self.members.get(self.me).map(|own| own.card.clone())
    }

    fn greet_contact(&mut self) {
        let (address, patience) = (self.doorman.address, self.ticks_in(REACHING_S));
        if self.doorman.contact.is_some() && self.machine.tick - self.pen.life.first > patience {
            let advice = "--mesh or --mesh-advertise must be an address at which UDP reaches it";
            self.end = Some(Err(format!(
                "no other host has reached this one at {address} in {REACHING_S} s: {advice}"
            )));
        } else if let Some(((host, address), card)) = self.doorman.contact.zip(self.own_card()) {
            self.links.send_plain(address, &Plain::Card(card));
            self.gossip_with(host);
        }
    }

    /// Returns whether it is news.
    pub(super) fn handle_card(&mut self, signed: Signed) -> bool {
        let (founder, latest) = (self.world.permit.founder, self.machine.tick + self.ticks_in(CLOCK_SLACK_S));
        let Some(sworn) = self.pen.reader.check(signed, |it| {
            let is_news = self.members.get(it.host).is_none_or(|known| known.serial < it.tick)
                && it.life.first <= it.tick;
            let permit = card_of(it).filter(|_| is_news && it.tick <= latest)?.permit;
            (permit.host == it.host && permit.is_from(founder, &self.pen.reader.notary)).then_some(permit.key)
        }) else {
            return false;
        };
        let Some(&Card { permit, address, link_key }) = card_of(&sworn) else { return false };
        if sworn.host == self.me {
            if sworn.life > self.pen.life {
                self.end =
                    Some(Err(format!("another process has joined with this host's key, from {address}")));
            }
            return false;
        }
        let former_life = self.members.get(sworn.host).map(|known| known.life);
        if !self.members.add(permit, &sworn) {
            return false;
        }
        if former_life.is_some_and(|life| life < sworn.life) {
            self.drop_host(sworn.host);
            self.witness.note_restart(sworn.host);
        }
        self.links.open(sworn.host, address, link_key);
        true
    }

    pub(super) fn handle_plain(&mut self, from: SocketAddr, plain: Plain, length: usize) {
        if !self.has_time_for_stranger() {
            return;
        }
        match plain {
            Plain::Knock { version, sent, permit, .. } if length >= KNOCK_BYTES => {
                let reason = if version != MESH_VERSION {
                    Some(format!("the world speaks protocol {MESH_VERSION}, and this host {version}"))
                } else if !permit.is_from(self.world.permit.founder, &self.pen.reader.notary) {
                    Some("the permit is from another founder than this world's".into())
                } else if self.members.expelled.contains_key(&permit.host) {
                    Some("this key has been convicted of cheating, and expelled".into())
                } else {
                    (permit.host == self.me).then(|| "the host that was asked has this very key".into())
                };
                let greeting = |card| Plain::Greeting {
                    sent,
                    now: self.now,
                    foundation: self.world.clone().into(),
                    card,
                };
                if let Some(answer) =
                    reason.map(|reason| Plain::Refusal { sent, reason }).or(self.own_card().map(greeting))
                {
                    self.links.send_plain(from, &answer);
                }
            }
            Plain::Who if self.links.has_address(from) => {
                self.own_card().into_iter().for_each(|card| self.links.send_plain(from, &Plain::Card(card)))
            }
            Plain::Card(card) if self.handle_card(card.clone()) => {
                self.ring.send(Note::Broadcast(card), &mut self.links)
            }
            _ => {}
        }
    }

    fn has_time_for_stranger(&mut self) -> bool {
        self.doorman.strangers = self.doorman.strangers.saturating_add(1);
        self.doorman.strangers <= STRANGERS_A_BEAT
    }

    pub(super) fn ask_who(&mut self, address: SocketAddr) {
        if self.has_time_for_stranger() {
            self.links.send_plain(address, &Plain::Who);
        }
    }

    /// A host that is taken for down and speaks is told so, and answers with a new card.
    pub(super) fn note_life_sign(&mut self, host: CellId) {
        if let Some(member) = self.members.get(host).filter(|member| !member.is_up) {
            self.links.send(host, Word::Members(Vec::new(), vec![(host, member.serial)]));
        }
        self.ring.hear(host);
    }

    pub(super) fn handle_down(&mut self, from: CellId, host: CellId, serial: Tick) {
        if host != self.me {
            if self.members.take_for_down(host, serial) {
                self.ring.forget(host);
                self.inputs.push(Input::Recall(host));
                self.beacons.hurry(self.machine.tick, self.ticks_in(REPAIR_S));
            }
        } else if self.leaving_since.is_none() {
            // One card a tick, or a flood of these would take the serial into the future, where no peer believes it.
            let is_news = self
                .members
                .get(host)
                .is_some_and(|own| own.serial <= serial && own.serial < self.machine.tick);
            let Some(card) = (if is_news { Some(self.sign_card()) } else { self.own_card() }) else { return };
            self.links.send(from, Word::Members(vec![card.clone()], Vec::new()));
            if is_news {
                self.ring.send(Note::Broadcast(card), &mut self.links);
            }
        }
    }

    /// Forgets all that one life of a host has said.
    pub(super) fn drop_host(&mut self, host: CellId) {
        self.ring.forget(host);
        self.inputs.push(Input::Recall(host));
        self.audience.forget(host);
        self.view.forget(self.machine.tick, host);
        self.shipping.forget(host);
        self.beacons.hurry(self.machine.tick, self.ticks_in(REPAIR_S));
    }

    pub(super) fn declare_down(&mut self, host: CellId) {
        if let Some(serial) = self.members.get(host).map(|member| member.serial) {
            self.handle_down(self.me, host, serial);
            self.links.send(host, Word::Members(Vec::new(), vec![(host, serial)]));
            self.ring.send(Note::Down(host, serial), &mut self.links);
        }
        self.ring.forget(host);
    }

    fn gossip_with(&mut self, host: CellId) {
        self.doorman.gossip.insert(host, self.now);
        self.links.send(host, Word::Gossip(self.now, self.members.digest(), self.ring.claim()));
    }

    pub(super) fn handle_gossip(&mut self, from: CellId, sent: Time, digest: u64, claim: Claim) {
        self.links.send(from, Word::Echo(sent, self.now, self.ring.claim()));
        if digest != self.members.digest() && self.may_summarise(from) {
            self.links.send_surely(from, Word::Summary(self.members.summary(false)));
        }
        if self.members.is_up(from) {
            self.ring.sample(Claim { host: from, ..claim }, &mut self.links);
        }
    }

    /// Only one that was asked for counts, or a host could be most of another's samples.
    pub(super) fn handle_echo(&mut self, from: CellId, sent: Time, theirs: Time, claim: Claim) {
        if self.doorman.gossip.remove(&from) == Some(sent) && self.members.is_up(from) {
            self.doorman.contact = None;
            self.clock.retain(|host| self.members.is_up(host));
            self.clock.record(from, sent, theirs, self.now);
            self.ring.sample(Claim { host: from, ..claim }, &mut self.links);
        }
    }

    fn may_summarise(&mut self, to: CellId) -> bool {
        let (now, period) = (self.machine.tick, self.ticks_in(SUMMARY_S));
        let last = self.doorman.answered.entry(to).or_insert(Tick::LONG_AGO);
        (now - *last >= period).then(|| *last = now).is_some()
    }

    pub(super) fn handle_summary(&mut self, from: CellId, summary: &Summary) {
        if summary.is_answer || self.may_summarise(from) {
            self.members.answer(summary).into_iter().for_each(|word| self.links.send_surely(from, word));
            if !summary.is_answer {
                self.links.send_surely(from, Word::Summary(self.members.summary(true)));
            }
        }
    }

    /// Does what is due after a tick.
    pub(super) fn keep_company(&mut self) {
        if self.is_time_for(BEAT_S) {
            self.doorman.strangers = 0;
            self.greet_contact();
            self.ring
                .beat(&self.members, &mut self.dice, &mut self.links)
                .into_iter()
                .for_each(|host| self.declare_down(host));
        }
        if self.is_time_for(GOSSIP_S) {
            let down = self.dice.chance(TO_THE_DOWN).then(|| self.dice.pick(&self.members.down())).flatten();
            let others: Vec<_> = self.members.up().iter().copied().filter(|&host| host != self.me).collect();
            down.into_iter().chain(self.dice.pick(&others)).for_each(|host| self.gossip_with(host));
        }
    }
}
