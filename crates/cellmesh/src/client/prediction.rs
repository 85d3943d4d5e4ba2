//! Prediction and reconciliation, on records.

use cellmesh_wire::schema::{Schema, own_position};
use cellmesh_wire::{Tag, Time};
use glam::DVec3;

use super::{Picture, Session};
use crate::{EntityId, Error};

/// The time in which a correction fades to a third.
const FADE_S: f64 = 0.1;

/// One tick of movement: it is given a position, a record, an input and the tick's length.
pub type Step<'a> = dyn FnMut(&mut DVec3, &mut Vec<u8>, &[u8], f64) + 'a;

/// What the server last said of the entity.
struct Base {
    id: EntityId,
    updates: u64,
    time: f64,
    at: DVec3,
}

/// The entity after all the inputs sent.
struct Ahead {
    base: Base,
    at: DVec3,
    record: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Prediction {
    ahead: Option<Ahead>,
    pub corrections: u64,
    /// From where it is predicted to be to where it is drawn.
    offset: DVec3,
    /// In the last frame: the step that the input would have made, how much of it was shown, and when.
    drawn: (DVec3, f64, Time),
}

impl Prediction {
    /// Sends the inputs that are due, and returns how many. It predicts only an entity of this kind.
    pub fn update(
        &mut self,
        (session, picture): (&mut Session, &Picture),
        (ty, input): ((Tag, &str), &[u8]),
        (kind, step): (Option<Tag>, &mut Step<'_>),
    ) -> Result<u32, Error> {
        let (updates, id) = (session.machine.stats().updates, session.id());
        if self.ahead.as_ref().is_none_or(|it| (it.base.updates, Some(it.base.id)) != (updates, id)) {
            let before = self.ahead.take().filter(|it| Some(it.base.id) == id);
            self.ahead = kind.and_then(|kind| self.reconcile(session, before, kind, step));
            session.machine.set_predicting(self.ahead.is_some());
        }
        let dt = session.machine.schema().map_or(0.0, tick_length);
        let (fresh, (lead, share, then)) = (self.lead(input, dt, step), self.drawn);
        // A change of input counts for the whole tick, and what has been drawn of that was otherwise.
        self.offset =
            (self.offset + (lead - fresh) * share) * libm::exp(-(session.now - then).as_secs_f64() / FADE_S);
        let mut sent = 0;
        while session.wants_input()
            && session.machine.send_input(session.now, ty, input, picture.time()).map_err(Error::new)?
        {
            self.ahead.iter_mut().for_each(|it| step(&mut it.at, &mut it.record, input, dt));
            sent += 1;
        }
        self.drawn = (self.lead(input, dt, step), session.machine.share_of_tick(session.now), session.now);
        Ok(sent)
    }

    /// How far an input would move it in the next tick.
    fn lead(&self, input: &[u8], dt: f64, step: &mut Step<'_>) -> DVec3 {
        let Some(Ahead { at, record, .. }) = &self.ahead else { return DVec3::ZERO };
        let mut next = *at;
        step(&mut next, &mut record.clone(), input, dt);
        next - *at
    }

    fn reconcile(
        &mut self,
        session: &Session,
        before: Option<Ahead>,
        kind: Tag,
        step: &mut Step<'_>,
    ) -> Option<Ahead> {
        let (client, me) = (&session.machine, session.me()?);
        let schema = client.schema()?;
        let kind = schema.kind(me.seen.kind()).filter(|found| found.tag == kind)?;
        let base = Base {
            id: me.id(),
            updates: client.stats().updates,
            time: session.time(),
            at: own_position(client.own_record())?,
        };
        let (mut at, mut record) = (base.at, [&me.seen.record(), client.own_record()].concat());
        client.unapplied_inputs().for_each(|input| step(&mut at, &mut record, input, tick_length(schema)));
        let error = before.as_ref().map_or(DVec3::ZERO, |before| before.at - at);
        self.corrections += u64::from(error != DVec3::ZERO);
        let is_near = |Ahead { base: last, .. }| {
            base.at.distance(last.at) <= schema.stride(kind, base.time - last.time + client.seconds_at(1))
        };
        self.offset = Some(self.offset + error)
            .filter(|offset| offset.is_finite() && before.is_some_and(is_near))
            .unwrap_or_default();
        Some(Ahead { base, at, record })
    }

    /// The entity after all the inputs sent. Of two fields with one tag, the later counts.
    pub fn state(&self) -> Option<(EntityId, DVec3, &[u8])> {
        self.ahead.as_ref().map(|it| (it.base.id, it.at, &it.record[..]))
    }

    /// Where to draw it.
    pub fn position(&self) -> Option<DVec3> {
        self.ahead.as_ref().map(|it| it.at + self.drawn.0 * self.drawn.1 + self.offset)
    }
}

fn tick_length(schema: &Schema) -> f64 {
    schema.rules.dt()
}
