//! A host's cell as a function of its log. The host and its auditor both run this, so what one takes the other does.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_cell::hosted::{Given, Made, Snapshot};
use cellmesh_cell::{Call, Cell, Logic};
use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, Tick, decode, encode};
use serde::{Deserialize, Serialize};

use crate::keys::{Foundation, hash};
use crate::log::Input;
use crate::members::MAX_HOSTS;
use crate::statement::{Life, Says, Statement};

/// An update or a far query is taken for this long, and a shipment or an estate for this long.
pub(crate) const FRESH_S: (f64, f64) = (2.0, 30.0);

/// Why an input cannot be taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Refusal {
    Early,
    /// It is too old, or something later of its sender's has been taken.
    Late,
    /// Something earlier has not.
    Gap,
    Unfit,
}

#[derive(Serialize, Deserialize)]
struct State {
    cell: Snapshot,
    /// The tick of the last shipment of each host that has lately sent one, and likewise of its estate.
    taken: BTreeMap<(CellId, bool), Tick>,
}

pub(crate) struct Machine {
    pub cell: Cell,
    me: (CellId, Life),
    taken: BTreeMap<(CellId, bool), Tick>,
    /// The last that has been run.
    pub tick: Tick,
    given: Vec<Given>,
}

impl Machine {
    /// The state in which each life begins.
    pub fn first_state(first: Tick) -> Bytes {
        encode(&State { cell: Snapshot::empty(first - 1), taken: BTreeMap::new() })
    }

    pub fn new(
        world: &Foundation,
        schema: &Schema,
        logic: &dyn Logic,
        me: (CellId, Life),
        state: &[u8],
    ) -> Option<Self> {
        let State { cell, taken } =
            decode(state, "snapshot").ok().filter(|it: &State| it.cell.is_sound(schema))?;
        let (tick, founds) = (
            cell.tick(),
            (me.0, me.1.first) == (world.permit.host, world.first) && cell.tick() < world.first,
        );
        let cell = Cell::hosted(schema.clone(), logic.equipment(), me.0, (world.seed, founds), cell);
        Some(Self { cell, me, taken, tick, given: Vec::new() })
    }

    pub fn state(&self) -> Bytes {
        encode(&State { cell: self.cell.snapshot(), taken: self.taken.clone() })
    }

    fn check_age(&self, tick: Tick, statement: &Statement, seconds: f64) -> Result<(), Refusal> {
        match tick - statement.tick {
            ..0 => Err(Refusal::Early),
            age if age > self.cell.schema().rules.ticks_in(seconds) => Err(Refusal::Late),
            _ if statement.host == self.me.0 => Err(Refusal::Unfit),
            _ => Ok(()),
        }
    }

    fn take_in_order(&mut self, tick: Tick, statement: &Statement, is_estate: bool) -> Result<(), Refusal> {
        self.check_age(tick, statement, FRESH_S.1)?;
        let last = self.taken.entry((statement.host, is_estate)).or_insert(Tick::LONG_AGO);
        (*last < statement.tick).then(|| *last = statement.tick).ok_or(Refusal::Late)
    }

    /// Takes an input for the coming tick. Its signature must have been checked.
    pub fn take(&mut self, tick: Tick, input: &Input) -> Result<(), Refusal> {
        let given = match input {
            Input::Hosts(hosts) if hosts.len() > MAX_HOSTS => return Err(Refusal::Unfit),
            Input::Hosts(hosts) => Given::Hosts(hosts.clone()),
            Input::Errands(errands) => Given::Errands(errands.clone()),
            &Input::Move(id, to) => Given::Move(id, to),
            &Input::Recall(host) => Given::Recall(host),
            Input::Call(Call::Job(..)) => return Ok(()),
            Input::Call(_) => return Err(Refusal::Unfit),
            Input::Heard(signed) => self.hear(tick, signed.read().ok_or(Refusal::Unfit)?)?,
            Input::Estate(seal, state) => {
                let is_sealed =
                    |it: &Statement| matches!(&it.says, Says::Seal(seal) if seal.closing == hash(state));
                let statement = seal.read().filter(is_sealed).ok_or(Refusal::Unfit)?;
                let State { cell, .. } = decode(state, "snapshot").map_err(|_| Refusal::Unfit)?;
                self.take_in_order(tick, &statement, true)?;
                Given::Estate(cell.into())
            }
        };
        self.given.push(given);
        Ok(())
    }

    fn hear(&mut self, tick: Tick, statement: Statement) -> Result<Given, Refusal> {
        if let Says::Shipment { to, after, goods } = &statement.says {
            let shipment = decode(goods, "shipment").ok().filter(|_| *to == self.me).ok_or(Refusal::Unfit)?;
            let awaited = after.filter(|&after| tick - after <= self.cell.schema().rules.ticks_in(FRESH_S.1));
            if awaited > self.taken.get(&(statement.host, false)).copied() {
                return Err(Refusal::Gap);
            }
            self.take_in_order(tick, &statement, false)?;
            return Ok(Given::Shipment(statement.host, shipment));
        }
        self.check_age(tick, &statement, FRESH_S.0)?;
        match statement.says {
            Says::Update { items, .. } => Ok(Given::Ghosts(statement.host, statement.tick, items)),
            Says::Search(search) => Ok(Given::Search(search)),
            _ => Err(Refusal::Unfit),
        }
    }

    /// Runs a tick with what has been taken. In a replay, `ended` has the jobs that ended in it.
    pub fn run(&mut self, tick: Tick, logic: &mut dyn Logic, ended: impl Iterator<Item = Call>) -> Made {
        self.tick = tick;
        self.cell.begin_hosted_tick(tick, std::mem::take(&mut self.given));
        logic.run_tick(&mut self.cell);
        ended.for_each(|call| self.cell.replay(call, logic));
        let memory = self.cell.schema().rules.ticks_in(FRESH_S.1);
        self.taken.retain(|_, last| tick - *last <= memory);
        self.cell.end_hosted_tick()
    }
}
