//! The audit of a collection of logs. It knows more than any witness: every host's log has what the others told it.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_wire::{CellId, Tick, decode};

use super::court::{Court, conflict, covers, seal_of};
use super::evidence::{Conviction, Evidence, Proof};
use crate::keys::{Hash, Permit, hash};
use crate::log::{Body, Input, Record, Segment};
use crate::statement::{Grounds, Life, Says, Signed, Sworn};

/// What an audit has found.
#[derive(Debug, Default)]
pub struct Findings {
    /// The hosts that have a log.
    pub hosts: usize,
    /// The segments that were replayed.
    pub segments: usize,
    /// The statements that were held against them.
    pub statements: usize,
    /// Records that no admitted host has signed as they stand. Anyone could have made those, so they convict nobody.
    pub unsigned: usize,
    /// The first conviction of each host.
    pub convicted: BTreeMap<CellId, Conviction>,
    /// Of what each other host is suspected, and by whom.
    pub suspected: BTreeMap<CellId, BTreeMap<Grounds, BTreeSet<CellId>>>,
}

/// The records of one world.
#[derive(Default)]
pub struct Inquest {
    segments: BTreeMap<Hash, Segment>,
    statements: Vec<Signed>,
    evidence: Vec<Evidence>,
}

impl Inquest {
    /// Takes one. What comes twice counts once.
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Segment(segment) => {
                _ = self.segments.insert(hash(&cellmesh_wire::encode(&segment)), segment)
            }
            Record::Statement(signed) => self.statements.push(signed),
            Record::Evidence(evidence) => self.evidence.push(evidence),
            Record::World(..) | Record::Cell(_) => {}
        }
    }

    /// How many it has.
    pub fn segments(&self) -> usize {
        self.segments.len()
    }

    /// Replays every segment. `progress` is called for each, and says whether to go on.
    pub fn conclude(mut self, court: &mut Court, mut progress: impl FnMut() -> bool) -> Findings {
        let (mut findings, mut permits) = (Findings::default(), BTreeMap::<CellId, Permit>::new());
        for Body { permits: theirs, entries, .. } in
            self.segments.values().filter_map(|it| decode(&it.body, "log").ok())
        {
            permits.extend(theirs.into_iter().filter(|it| court.is_admitted(it)).map(|it| (it.host, it)));
            let inputs = entries.into_iter().flat_map(|entry| entry.inputs);
            self.statements.extend(inputs.filter_map(|input| {
                if let Input::Heard(it) | Input::Estate(it, _) = input { Some(it) } else { None }
            }));
        }
        let reader = court.reader.clone();
        let check = |signed: &Signed| reader.check(signed.clone(), |it| Some(permits.get(&it.host)?.key));

        let mut said = BTreeMap::<(CellId, Life, Tick, Hash), Sworn>::new();
        for signed in &self.statements {
            let name = signed.read().map(|it| (it.host, it.life, it.tick, hash(&signed.body)));
            match name.filter(|name| !said.contains_key(name)).map(|name| (name, check(signed))) {
                Some((name, Some(sworn))) => _ = said.insert(name, sworn),
                Some((name, None)) => findings.unsigned += usize::from(permits.contains_key(&name.0)),
                None => {}
            }
        }
        let mut logs = BTreeMap::<CellId, Vec<(Sworn, &Segment)>>::new();
        for segment in self.segments.values() {
            match check(&segment.seal)
                .filter(|it| seal_of(it).is_some_and(|seal| seal.body == hash(&segment.body)))
            {
                Some(sealed) => logs.entry(sealed.host).or_default().push((sealed, segment)),
                None => findings.unsigned += 1,
            }
        }
        findings.hosts = logs.len();
        for (host, mut log) in logs {
            log.sort_by_key(|(sealed, _)| (sealed.life, seal_of(sealed).map(|seal| seal.after)));
            let broken = log.windows(2).find(|pair| conflict(&pair[0].0, &pair[1].0).is_some());
            let proof = broken.map(|pair| Proof::Seals(pair[0].1.seal.clone(), pair[1].1.seal.clone()));
            let forked = proof.and_then(|proof| court.check(&Evidence { permit: permits[&host], proof }));
            findings.convicted.extend(forked.map(|conviction| (host, conviction)));
            for (sealed, segment) in &log {
                if !progress() || findings.convicted.contains_key(&host) {
                    continue;
                }
                let theirs =
                    said.range(..=(host, sealed.life, sealed.tick, [0xff; 32])).rev().map(|each| each.1);
                let mut theirs: Vec<_> =
                    theirs.take_while(|it| it.host == host && covers(sealed, it)).cloned().collect();
                theirs.reverse();
                (findings.segments, findings.statements) =
                    (findings.segments + 1, findings.statements + theirs.len());
                findings
                    .convicted
                    .extend(court.examine(&permits[&host], segment, &theirs).err().map(|it| (host, it)));
            }
        }
        for each in &self.evidence {
            match court.check(each) {
                Some(conviction) => _ = findings.convicted.entry(each.host()).or_insert(conviction),
                None => findings.unsigned += 1,
            }
        }
        for sworn in said.values().filter(|it| !findings.convicted.contains_key(&it.host)) {
            if let Says::Suspicion(host, grounds) = sworn.says
                && !findings.convicted.contains_key(&host)
            {
                findings.suspected.entry(host).or_default().entry(grounds).or_default().insert(sworn.host);
            }
        }
        findings
    }
}
