//! Replays a segment of a host's log with the game's code, and holds what the host has said against what comes out.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_cell::Logic;
use cellmesh_cell::hosted::Made;
use cellmesh_wire::entity::Entity;
use cellmesh_wire::news::Item;
use cellmesh_wire::schema::{KindIndex, Schema};
use cellmesh_wire::{CellId, EntityId, Tick, decode, encode};
use glam::DVec3;

use super::evidence::{Charge, Conviction, Evidence, Proof};
use crate::audience::write_put;
use crate::beacons::{Ranges, destination};
use crate::keys::{Foundation, Notary, Permit, hash};
use crate::log::{Body, Entry, Input, SEGMENT_S, Segment};
use crate::machine::{Machine, Refusal};
use crate::statement::{Reader, Says, Seal, Signed, Statement, Sworn};

type Breach = (Charge, Tick, &'static str);

/// Something for a court, which a host must not wait for.
#[derive(Debug)]
pub struct Case(pub(crate) Matter);

#[derive(Debug)]
pub(crate) enum Matter {
    /// A ward's segment, with what it has said in those ticks.
    Ward(Permit, Segment, Vec<Sworn>),
    /// The host's own, before it sends that to its witness.
    Own(Permit, Segment),
    /// Evidence, with the host that has brought it.
    Evidence(CellId, Evidence),
}

impl Case {
    /// The ruling for a case that cannot be heard: it convicts nobody.
    pub fn dismissal(&self) -> Ruling {
        Ruling(match &self.0 {
            Matter::Ward(permit, ..) => Outcome::Ward(permit.host, Ok(None)),
            Matter::Own(_, segment) => Outcome::Own(Ok(segment.clone())),
            Matter::Evidence(from, _) => Outcome::Evidence(*from, None),
        })
    }
}

/// What has come of a case.
#[derive(Debug)]
pub struct Ruling(pub(crate) Outcome);

#[derive(Debug)]
pub(crate) enum Outcome {
    /// If the segment is good, its seal and the state that it closes with.
    Ward(CellId, Result<Option<(Signed, Bytes)>, Conviction>),
    Own(Result<Segment, Conviction>),
    Evidence(CellId, Option<Conviction>),
}

/// One entity, as far as its host may speak of it.
struct Trace {
    kind: KindIndex,
    destination: DVec3,
    has_player: bool,
    /// As players see it and as entities sense it, once it is born.
    puts: Option<[Vec<u8>; 2]>,
}

/// One tick, as the replay has it.
struct Truth {
    entities: BTreeMap<EntityId, Trace>,
    made: Made,
    /// The shipments that were taken.
    taken: Vec<(CellId, Tick)>,
}

impl Truth {
    fn of(machine: &Machine, made: Made, entry: &Entry) -> Self {
        let trace = |entity: &Entity| {
            let put = |is_sensed| {
                let mut item = Vec::new();
                write_put(entity, is_sensed, &mut item);
                item
            };
            let puts = entity.unborn_until.is_none().then(|| [false, true].map(put));
            (
                entity.id,
                Trace {
                    kind: entity.kind,
                    destination: destination(entity),
                    has_player: entity.seat.is_some(),
                    puts,
                },
            )
        };
        let heard = entry
            .inputs
            .iter()
            .filter_map(|input| if let Input::Heard(signed) = input { signed.read() } else { None });
        let taken = heard
            .filter(|it| matches!(it.says, Says::Shipment { .. }))
            .map(|it| (it.host, it.tick))
            .collect();
        Self { entities: machine.cell.entities().map(trace).collect(), made, taken }
    }

    /// Whether a host may say something of this tick. What is about no tick, it may.
    fn bears_out(&self, says: &Says) -> bool {
        match says {
            Says::Update { is_sensed, items } => Item::read_all(items).flatten().all(|item| {
                let (Item::Put(put), mut said) = (item, Vec::new()) else { return true };
                item.write(&mut said);
                let puts = self.entities.get(&put.id).and_then(|trace| trace.puts.as_ref());
                puts.is_some_and(|puts| puts[usize::from(*is_sensed)] == said)
            }),
            Says::Beacon(beacon) => self.entities.get(&beacon.entity).is_some_and(|it| {
                let rounding = it.destination.abs().max_element() * 1e-12;
                let is_near = it.destination.distance(beacon.centre) <= f64::from(beacon.slack) + rounding;
                is_near && it.kind == beacon.kind && it.has_player >= beacon.has_player
            }),
            Says::Shipment { to, goods, .. } => {
                self.made.shipments.get(&to.0).is_some_and(|made| encode(made) == *goods)
            }
            &Says::Receipt(from, tick) => self.taken.contains(&(from, tick)),
            Says::Search(search) => self.made.searches.iter().any(|made| encode(made) == encode(search)),
            Says::Post(post) => {
                self.made.feed.iter().flat_map(|feed| &feed.posts).any(|made| encode(made) == encode(post))
            }
            Says::Seal(_) | Says::Card(_) | Says::Suspicion(..) => true,
        }
    }
}

pub(crate) fn seal_of(statement: &Statement) -> Option<&Seal> {
    if let Says::Seal(seal) = &statement.says { Some(seal) } else { None }
}

/// Whether a statement is of a tick that a seal covers.
pub(crate) fn covers(sealed: &Statement, statement: &Statement) -> bool {
    seal_of(sealed).is_some_and(|seal| {
        statement.life == sealed.life && seal.after < statement.tick && statement.tick <= sealed.tick
    })
}

/// Why two seals of one host cannot be of one log.
pub(crate) fn conflict(one: &Sworn, other: &Sworn) -> Option<Breach> {
    let (first, second) = (seal_of(one)?, seal_of(other).filter(|_| one.life == other.life)?);
    let is_next = second.number.checked_sub(first.number) == Some(1);
    // Segments that touch must be neighbours, whatever their numbers say.
    let touches = first.after <= second.after && second.after <= one.tick;
    if one.signed.body == other.signed.body || !(is_next || touches || first.number == second.number) {
        None
    } else if !is_next || (second.previous, second.after) != (hash(&one.signed.body), one.tick) {
        Some((Charge::RewrittenLog, second.after, "it has sealed two parts that cannot be of one log"))
    } else {
        (second.opening != first.closing).then_some((
            Charge::GodMode,
            second.after,
            "its entities changed between two ticks",
        ))
    }
}

/// Judges the hosts of one world.
pub struct Court {
    pub(super) world: Foundation,
    pub(super) schema: Schema,
    pub(super) reader: Reader,
    pub(super) logic: Box<dyn Logic>,
}

impl Court {
    /// `logic` must start no slow work: the log has the results.
    pub fn new(world: Foundation, schema: Schema, logic: Box<dyn Logic>, notary: Notary) -> Self {
        Self { reader: Reader { world: world.name(), notary }, world, schema, logic }
    }

    /// Hears a host's case.
    pub fn hear(&mut self, Case(matter): Case) -> Ruling {
        Ruling(match matter {
            Matter::Ward(permit, segment, said) => {
                let closing = self.examine(&permit, &segment, &said);
                Outcome::Ward(
                    permit.host,
                    closing.map(|closing| closing.map(|closing| (segment.seal, closing))),
                )
            }
            Matter::Own(permit, segment) => {
                Outcome::Own(self.examine(&permit, &segment, &[]).map(|_| segment))
            }
            Matter::Evidence(from, evidence) => Outcome::Evidence(from, self.check(&evidence)),
        })
    }

    pub(super) fn is_admitted(&self, permit: &Permit) -> bool {
        permit.is_from(self.world.permit.founder, &self.reader.notary)
    }

    /// What some evidence proves, if anything.
    pub fn check(&mut self, evidence: &Evidence) -> Option<Conviction> {
        let permit = Some(&evidence.permit).filter(|permit| self.is_admitted(permit))?;
        let (charge, tick, detail) = match &evidence.proof {
            Proof::Segment(segment, said) => {
                let said = said
                    .as_ref()
                    .map(|said| self.reader.check_of(permit, said).ok_or(()))
                    .transpose()
                    .ok()?;
                return self.examine(permit, segment, said.as_slice()).err();
            }
            Proof::Seals(one, other) => {
                conflict(&self.reader.check_of(permit, one)?, &self.reader.check_of(permit, other)?)?
            }
            Proof::Beacon(signed) => {
                let sworn = self.reader.check_of(permit, signed)?;
                let is_wide =
                    matches!(&sworn.says, Says::Beacon(beacon) if !Ranges(&self.schema).allows(beacon));
                is_wide.then_some((
                    Charge::MapHack,
                    sworn.tick,
                    "it has subscribed to more than any entity may",
                ))?
            }
        };
        Some(Conviction { charge, tick, detail, evidence: evidence.clone().into() })
    }

    /// Gives the state that a good segment closes with, or nothing if the host has not sealed these bytes.
    pub(super) fn examine(
        &mut self,
        permit: &Permit,
        segment: &Segment,
        said: &[Sworn],
    ) -> Result<Option<Bytes>, Conviction> {
        let sealed = self.reader.check_of(permit, &segment.seal);
        let Some(sealed) =
            sealed.filter(|it| seal_of(it).is_some_and(|seal| seal.body == hash(&segment.body)))
        else {
            return Ok(None);
        };
        let convict = |(charge, tick, detail), said: Option<&Sworn>| {
            let proof = Proof::Segment(segment.clone(), said.map(|said| said.signed.clone()));
            Conviction { charge, tick, detail, evidence: Evidence { permit: *permit, proof }.into() }
        };
        let mut truths = BTreeMap::new();
        let observe = |machine: &Machine, made, entry: &Entry| {
            truths.extend((!said.is_empty()).then(|| (entry.tick, Truth::of(machine, made, entry))))
        };
        let closing = self.replay(&sealed, &segment.body, observe).map_err(|breach| convict(breach, None))?;
        for each in said.iter().filter(|each| each.host == permit.host && covers(&sealed, each)) {
            let nothing = Truth { entities: BTreeMap::new(), made: Made::default(), taken: Vec::new() };
            if truths.get(&each.tick).unwrap_or(&nothing).bears_out(&each.says) {
                continue;
            }
            let (charge, detail) = match each.says {
                Says::Beacon(_) => (Charge::MapHack, "it has subscribed where it had no such entity"),
                _ if truths.values().any(|truth| truth.bears_out(&each.says)) => {
                    (Charge::Timestamp, "it has dated to this tick what its log has in another")
                }
                Says::Receipt(..) => {
                    (Charge::IgnoredMessage, "it has signed for a message that its log leaves out")
                }
                _ => (Charge::Inconsistency, "it has told a peer what its log does not have"),
            };
            return Err(convict((charge, each.tick, detail), Some(each)));
        }
        Ok(Some(closing))
    }

    pub(super) fn replay(
        &mut self,
        sealed: &Statement,
        body: &[u8],
        mut observe: impl FnMut(&Machine, Made, &Entry),
    ) -> Result<Bytes, Breach> {
        let unsound = |detail| (Charge::RewrittenLog, sealed.tick, detail);
        let (seal, Body { permits, opening, entries }) = seal_of(sealed)
            .zip(decode(body, "log").ok())
            .ok_or(unsound("it has sealed what is not a log"))?;
        let is_first = seal.number == 0 || seal.after < sealed.life.first;
        if hash(&opening) != seal.opening || is_first && opening != Machine::first_state(sealed.life.first) {
            return Err((Charge::GodMode, seal.after, "its log begins with entities that came from nowhere"));
        }
        let machine =
            Machine::new(&self.world, &self.schema, &*self.logic, (sealed.host, sealed.life), &opening);
        let is_short = entries.len() as i64 <= 2 * self.schema.rules.ticks_in(SEGMENT_S);
        let is_whole =
            |it: &Machine| it.tick == seal.after && entries.last().map(|last| last.tick) == Some(sealed.tick);
        let mut machine = machine
            .filter(|it| is_short && is_whole(it))
            .ok_or(unsound("its log has other ticks than it sealed"))?;
        let keys: BTreeMap<_, _> =
            permits.iter().filter(|it| self.is_admitted(it)).map(|it| (it.host, it.key)).collect();
        for entry @ &Entry { tick, ref inputs, became } in &entries {
            if tick <= machine.tick {
                return Err((Charge::Timestamp, tick, "its ticks are out of order"));
            }
            for input in inputs {
                if let Input::Heard(signed) | Input::Estate(signed, _) = input
                    && self.reader.check(signed.clone(), |it| keys.get(&it.host).copied()).is_none()
                {
                    return Err((Charge::RewrittenLog, tick, "its log has what no host has signed"));
                }
                machine.take(tick, input).map_err(|refusal| match refusal {
                    Refusal::Early => (Charge::Timestamp, tick, "it has taken an event before that happened"),
                    Refusal::Late => {
                        (Charge::Timestamp, tick, "it has taken an event twice, out of order or too late")
                    }
                    Refusal::Gap => {
                        (Charge::IgnoredMessage, tick, "it has taken a message, and left out the one before")
                    }
                    Refusal::Unfit => (Charge::RewrittenLog, tick, "its log has what was not meant for it"),
                })?;
            }
            let ended = inputs
                .iter()
                .filter_map(|input| if let Input::Call(call) = input { Some(call.clone()) } else { None });
            let made = machine.run(tick, &mut *self.logic, ended);
            machine.cell.take_tape();
            observe(&machine, made, entry);
            if machine.cell.digest() != became {
                return Err((
                    Charge::GodMode,
                    tick,
                    "its entities became what the game's code does not make of them",
                ));
            }
        }
        Some(machine.state()).filter(|closing| hash(closing) == seal.closing).ok_or((
            Charge::GodMode,
            sealed.tick,
            "its cell ended in a state that the game's code does not lead to",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::Key;
    use crate::statement::Pen;

    #[test]
    fn seals_conflict_unless_they_are_one_log_or_have_a_gap_between() {
        let reader = Reader { world: [0; 32], notary: Notary::default() };
        let pen = Pen {
            reader,
            key: Key::new([1; 32]),
            host: CellId(1),
            life: Default::default(),
            filter: std::convert::identity,
        };
        let seal = Seal {
            number: 4,
            after: Tick(10),
            previous: [0; 32],
            body: [0; 32],
            opening: [0; 32],
            closing: [1; 32],
        };
        let first = pen.sign(Tick(20), Says::Seal(seal.clone().into()));
        let next =
            Seal { number: 5, after: Tick(20), previous: hash(&first.signed.body), opening: [1; 32], ..seal };
        let charge = |second: Seal| {
            conflict(&first, &pen.sign(Tick(40), Says::Seal(second.into()))).map(|breach| breach.0)
        };
        assert_eq!([charge(next.clone()), charge(Seal { number: 6, after: Tick(30), ..next })], [None, None]);
        assert_eq!(charge(Seal { opening: [2; 32], ..next }), Some(Charge::GodMode));
        let false_ones = [
            Seal { number: 6, ..next },
            Seal { number: 4, after: Tick(30), ..next },
            Seal { previous: [2; 32], ..next },
        ];
        assert_eq!(false_ones.map(charge), [Some(Charge::RewrittenLog); 3]);
    }
}
