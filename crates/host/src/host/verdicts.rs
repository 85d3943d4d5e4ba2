//! A host's side of the audit: its log to its witness, its wards' to a court, and what follows from the rulings.

use cellmesh_wire::CellId;

use super::{Event, Host};
use crate::audit::{Case, Conviction, Evidence, Matter, Outcome, Ruling};
use crate::log::{Record, SEGMENT_S, Segment};
use crate::statement::{Life, Says, Sworn};
use crate::words::Word;

/// For how long a host that is expelled is sent the evidence.
const DISMISSAL_S: f64 = 5.0;
/// A host that has inherited, or has a new witness, seals its log within this time.
const UNGUARDED_S: f64 = 0.5;
const REVIEW_S: f64 = 0.25;
/// A suspicion is noted again after this long.
const SUSPICION_S: f64 = 60.0;
/// Evidence goes at once to the ring's neighbours and to so many others. Gossip brings it to any that this misses.
const EVIDENCE_FAN_OUT: usize = 2;

impl Host {
    /// Does what is due after a tick.
    pub(super) fn keep_watch(&mut self) {
        let now = self.machine.tick;
        // What no witness has would be lost in a crash.
        let witness = self.own_witness();
        let is_unguarded =
            self.is_time_for(UNGUARDED_S) && (witness != self.committed_to || self.chain.has_estate());
        if is_unguarded
            || self.is_time_for(SEGMENT_S)
            || self.chain.body.entries.len() as i64 >= self.ticks_in(SEGMENT_S)
        {
            self.finish_log();
        }
        if !self.is_time_for(REVIEW_S) {
            return;
        }
        self.inputs.extend(self.witness.review(now, self.me, &self.schema.rules, &mut self.members));
        let mut suspects = self.suspicion.review(now, &self.schema.rules, &self.members);
        suspects.append(&mut self.witness.suspicions);
        for (host, grounds) in suspects {
            if self
                .suspected
                .get(&(host, grounds))
                .is_none_or(|&last| now - last >= self.ticks_in(SUSPICION_S))
            {
                self.suspected.insert((host, grounds), now);
                let signed = self.pen.sign(now, Says::Suspicion(host, grounds)).signed;
                self.events
                    .extend([Event::Record(Record::Statement(signed)), Event::Suspected(host, grounds)]);
            }
        }
    }

    /// With its life.
    fn own_witness(&mut self) -> Option<(CellId, Life)> {
        self.members.witness_of(self.me).and_then(|it| Some((it, self.members.get(it)?.life)))
    }

    /// Seals the ticks since the last segment.
    pub fn finish_log(&mut self) {
        let (state, rewritten) = (self.claimed_state(), self.rewrite_log());
        self.committed_to = self.own_witness();
        let Some(segment) = self.chain.seal(&self.pen, state) else { return };
        if self.checks_itself {
            self.unchecked += 1;
            self.events.push_back(Event::Case(Case(Matter::Own(self.permit, segment))));
        } else {
            self.commit(rewritten.unwrap_or_else(|| segment.clone()), segment);
        }
    }

    /// Only a cheat keeps another segment than it sends.
    fn commit(&mut self, kept: Segment, sent: Segment) {
        self.events.push_back(Event::Record(Record::Segment(kept)));
        if let Some(witness) = self.members.witness_of(self.me) {
            self.links.send_surely(witness, Word::Segment(sent));
        }
    }

    /// A host that has run its last tick goes when its log is whole.
    pub(super) fn go_if_ready(&mut self) {
        if self.is_closed && self.unchecked == 0 {
            self.declare_down(self.me);
            self.end.get_or_insert(Ok(()));
        }
    }

    pub(super) fn handle_segment(&mut self, from: CellId, segment: Segment) {
        let sealed = self.believe(segment.seal.clone()).filter(|sealed| sealed.host == from);
        if let Some((permit, sealed)) = self.members.permit_of(from).zip(sealed)
            && self.witness.handle_segment(self.me, permit, sealed, segment.clone())
        {
            self.events.push_back(Event::Record(Record::Segment(segment)));
        }
    }

    pub(super) fn handle_tip(&mut self, from: CellId, tip: Sworn) {
        if self.members.witness_of(tip.host) == Some(self.me) && self.witness.handle_tip(from, &tip) {
            self.events.push_back(Event::Record(Record::Statement(tip.signed)));
        }
    }

    /// A court has at most one case from each host, and none from one that has brought a false one.
    pub(super) fn accuse(&mut self, from: CellId, evidence: Evidence) {
        if !self.members.expelled.contains_key(&evidence.host())
            && (from == self.me || self.accusers.insert(from))
        {
            self.witness.matters.push_back(Matter::Evidence(from, evidence));
        }
    }

    /// Takes evidence that an audit has written. If it holds, all hosts will expel the culprit.
    pub fn submit(&mut self, evidence: Evidence) {
        self.accuse(self.me, evidence);
        self.settle(false);
    }

    /// Takes what a court has made of an [`Event::Case`].
    pub fn handle_ruling(&mut self, Ruling(outcome): Ruling) {
        match outcome {
            _ if self.end.is_some() => {}
            Outcome::Ward(host, ruling) => {
                self.figures.witnessed += 1;
                let estate = ruling.map_err(|conviction| self.expel(conviction));
                self.witness.handle_ruling(host, estate.ok().flatten());
            }
            Outcome::Own(Ok(segment)) => {
                self.unchecked = self.unchecked.saturating_sub(1);
                self.commit(segment.clone(), segment);
                self.go_if_ready();
            }
            Outcome::Own(Err(Conviction { tick, .. })) => {
                let cause =
                    "the game is not deterministic, so the other hosts would take this one for a cheat";
                self.end =
                    Some(Err(format!("{cause}: tick {tick} came out differently when it was replayed")));
            }
            Outcome::Evidence(from, Some(conviction)) => {
                self.accusers.remove(&from);
                self.expel(conviction);
            }
            Outcome::Evidence(from, None) => {
                tracing::warn!("host {from} has brought evidence that proves nothing")
            }
        }
        self.settle(false);
    }

    fn expel(&mut self, conviction: Conviction) {
        let (host, evidence) = (conviction.evidence.host(), &*conviction.evidence);
        // A founder who has lost the list of those admitted may have given one number twice.
        if self.members.permit_of(host).is_some_and(|permit| permit.key != evidence.permit.key) {
            return;
        }
        if host == self.me {
            return self.end =
                self.end.take().or(Some(Err(format!("this host has been expelled for {conviction}"))));
        }
        if self.members.expelled.contains_key(&host) {
            return;
        }
        if self.ring.neighbours().contains(&host) || self.members.witness_of(host) == Some(self.me) {
            self.links.send_surely(host, Word::Evidence(evidence.clone().into()));
        }
        self.members.expel(evidence, self.machine.tick + self.ticks_in(DISMISSAL_S));
        self.drop_host(host);
        let others = (0..EVIDENCE_FAN_OUT).filter_map(|_| self.dice.pick(self.members.up()));
        for other in self.ring.neighbours().into_iter().chain(others).filter(|&other| other != self.me) {
            self.links.send_surely(other, Word::Evidence(evidence.clone().into()));
        }
        self.events.extend([Event::Record(Record::Evidence(evidence.clone())), Event::Expelled(conviction)]);
    }
}
