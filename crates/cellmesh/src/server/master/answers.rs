//! What a master answers over HTTP.

use std::collections::BTreeSet;
use std::sync::Arc;

use cellmesh_master::Refusal;
use cellmesh_net::http::{Answer, Call, Question, Referral};
use cellmesh_wire::service::Account;
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{CellId, EntityId, SessionId, Time};

use super::MasterNode;
use crate::Error;
use crate::server::driver::healthy;
use crate::server::keeper::{Reply, reply_to};
use crate::server::{MAX_LOCAL_NODES, Provisioner, inspector, metrics};
use crate::table::{Sheet, Table};

/// The most requests that may wait for one dump.
const MAX_DUMP_CALLS: usize = 8;

impl MasterNode {
    pub(super) fn ask_store(&mut self, now: Time, question: Question, reply: Reply) {
        match (&mut self.keeper, question) {
            (None, _) => reply(Err(Refusal::NoStore.to_string())),
            (Some(keeper), Question::Checkpoints) => keeper.list(reply),
            (Some(keeper), Question::Restore(id)) => keeper.restore(id, reply),
            (Some(keeper), _) => keeper.checkpoint(now, &mut self.master, reply),
        }
    }

    pub(super) fn answer(&mut self, now: Time, call: Call) {
        let json = match call.question {
            Question::Join => self.master.refer_client().map(|door| serde_json::json!(Referral::from(door))),
            Question::Health => return call.answer(healthy()),
            Question::Readiness => {
                return call.answer(
                    self.master
                        .readiness()
                        .map_or_else(|why| Answer::Unready(why.to_string()), |()| healthy()),
                );
            }
            Question::Metrics => {
                let status = serde_json::json!(self.master.status(now));
                let [mut cells, gateways, zones] = ["cells", "gateways", "zones"]
                    .map(|key| status[key].as_array().cloned().unwrap_or_default());
                cells
                    .extend(self.master.cells_of_other_zones(now).iter().map(|cell| serde_json::json!(cell)));
                return call.answer(metrics::answer(vec![
                    metrics::leadership(true),
                    ("world", vec![status]),
                    ("zone", zones),
                    ("cell", cells),
                    ("gateway", gateways),
                ]));
            }
            Question::Inspect(interest) => {
                let (entity, client) = (interest.entity.map(EntityId), interest.client.map(SessionId));
                let starts_cells = self.provisioner.as_ref().is_some_and(Provisioner::starts_cells);
                let starts_cells = starts_cells && call.zone.is_first();
                let answer = self.master.in_zone(now, &call.zone, |master| {
                    inspector::answer(master.inspect(now, entity, client), interest, starts_cells)
                });
                return call.answer(answer.unwrap_or_else(|refusal| Answer::Refused(refusal.to_string())));
            }
            Question::AddCell => {
                return call.answer(
                    self.add_cell(now)
                        .map_or_else(|error| Answer::Refused(error.to_string()), |()| healthy()),
                );
            }
            Question::Checkpoint | Question::Checkpoints | Question::Restore(_) => {
                return self.ask_store(now, call.question.clone(), reply_to(call));
            }
            Question::Service(ref name, ref body) => {
                let answer = self.serve(now, name, body);
                return call.answer(answer);
            }
            Question::Status => {
                self.master.of_zone(&call.zone).map(|master| serde_json::json!(master.status(now)))
            }
            Question::Drain(cell) => {
                self.master.drain(now, CellId(cell)).map(|()| serde_json::json!({ "draining": cell }))
            }
            Question::Kick(ref kick) => {
                let kicked =
                    self.master.kick(now, &kick.player, kick.reason.as_deref().unwrap_or("by an operator"));
                kicked.map(|()| serde_json::json!({ "kicked": kick.player }))
            }
            Question::Dump if self.dump_calls.len() >= MAX_DUMP_CALLS => {
                return call.answer(Answer::Refused(format!("{MAX_DUMP_CALLS} dumps are already waiting")));
            }
            Question::Dump => {
                match self.master.in_zone(now, &call.zone, |master| master.begin_dump(now)).flatten() {
                    Ok(()) => return self.dump_calls.push(call),
                    Err(refusal) => Err(refusal),
                }
            }
        };
        call.answer(json.map_or_else(
            |refusal| Answer::Refused(refusal.to_string()),
            |json| Answer::Json(json.to_string()),
        ));
    }

    fn serve(&mut self, now: Time, service: &str, body: &[u8]) -> Answer {
        let theirs = match Account::from_bytes(body) {
            Ok(theirs) => Some(theirs).filter(|_| !body.is_empty()),
            Err(error) => return Answer::Refused(format!("the body is a {error}")),
        };
        match self.master.serve(now, service, theirs.as_ref()) {
            Ok(Ok(ours)) => Answer::Made("application/octet-stream", Box::new(move || ours.to_bytes())),
            Ok(Err(reason)) => Answer::Refused(reason),
            Err(Refusal::NoWorld) => Answer::Unready("this master has yet to save a running world".into()),
            Err(refusal) => Answer::Unready(refusal.to_string()),
        }
    }

    fn add_cell(&mut self, now: Time) -> Result<(), Error> {
        let elsewhere =
            || Error::new("this master cannot start cells: run `cell --master` where one should be");
        match self.master.status(now).cells.len() {
            ..MAX_LOCAL_NODES => self.provisioner.as_mut().ok_or_else(elsewhere)?.start_cell(),
            _ => Err(Error::new(format!("one process runs at most {MAX_LOCAL_NODES} cells"))),
        }
    }

    pub(super) fn answer_dumps(&mut self, now: Time) {
        let zones: BTreeSet<_> = self.dump_calls.iter().map(|call| call.zone.clone()).collect();
        zones.iter().for_each(|zone| self.answer_dumps_of(now, zone));
    }

    fn answer_dumps_of(&mut self, now: Time, zone: &ZoneId) {
        let polled = self.master.in_zone(now, zone, |master| master.poll_dump(now));
        let Some(dump) = polled.unwrap_or_else(|refusal| Some(Err(refusal))).map(|dump| dump.map(Arc::new))
        else {
            return;
        };
        for call in self.dump_calls.extract_if(.., |call| call.zone == *zone) {
            call.answer(match dump.clone() {
                Err(refusal) => Answer::Refused(refusal.to_string()),
                Ok(dump) => Answer::Made(
                    "text/csv; charset=utf-8",
                    Box::new(move || {
                        let mut bytes = Vec::new();
                        // Writing to memory cannot fail.
                        let table = Table::of_dump(&dump.schema, Sheet::new(&mut bytes, false));
                        let _ = table.and_then(|mut table| table.write_world(dump.tick, &dump.rows));
                        bytes
                    }),
                ),
            });
        }
    }
}
