//! `bench bytes`: what it takes to keep one spectator's picture right.

use std::time::Duration;

use cellmesh_wire::record;
use cellmesh_wire::schema::Kind;
use cellmesh_wire::value::Value as FieldValue;
use serde_json::{Value, json};

use super::check_stop;
use super::report::rounded;
use super::truth::Truth;
use crate::Error;
use crate::commands::Invocation;
use crate::sim::Simulation;

/// The picture is checked from this long after the spectator has come. The bytes are counted from the start.
const JOINING_S: f64 = 1.0;

/// The largest angle between a rotation in one record and the same in another, in degrees.
fn rotation_error(kind: &Kind, records: [&[u8]; 2]) -> f64 {
    let angles = kind.fields.iter().filter_map(|field| {
        match records.map(|record| FieldValue::read(&field.ty, record::find(record, field.tag)?).ok()) {
            [Some(FieldValue::Rotation(a)), Some(FieldValue::Rotation(b))] => {
                Some(a.as_dquat().normalize().angle_between(b.as_dquat().normalize()).to_degrees())
            }
            _ => None,
        }
    });
    angles.fold(0.0, f64::max)
}

pub(super) fn run(
    span: Duration,
    players: usize,
    delay: Duration,
    invocation: &Invocation,
) -> Result<Value, Error> {
    let game = invocation.games.build()?;
    let builder = Simulation::builder(&game).client_links(delay, Duration::ZERO, 0.0);
    let (schema, mut simulation) =
        (game.schema()?, builder.bots(if game.has_bots() { players } else { 0 }).start()?);
    let spectator = simulation.watch(schema.rules.middle());
    let (mut truth, mut frame, mut mover_periods, mut missing) = (Truth::new(&schema), 0, 0, 0);
    let (mut error_max_steps, mut error_max_degrees) = (0f64, 0f64);
    while schema.rules.seconds_at(simulation.tick().0) < span.as_secs_f64() {
        check_stop(&invocation.stop)?;
        truth.step(&mut simulation);
        let client = &simulation.session(spectator).machine;
        let Some(bodies) = truth.get(client.frame()).filter(|_| client.frame() > frame) else { continue };
        (frame, mover_periods) = (client.frame(), mover_periods + bodies.len());
        if bodies.is_empty() && mover_periods > 0 {
            break;
        }
        for row in bodies.values().filter(|_| client.seconds_at(frame) >= JOINING_S) {
            let Some((seen, kind)) = client.view().get(row.id).zip(schema.kind(row.kind)) else {
                missing += 1;
                continue;
            };
            let error = seen.position(frame).map_or(0.0, |at| at.distance(row.at));
            error_max_steps = error_max_steps.max(error / truth.step_of(row));
            error_max_degrees = error_max_degrees.max(rotation_error(kind, [&row.record, &seen.record()]));
        }
    }
    if mover_periods == 0 {
        return Err(Error::new("nothing with a position came into the spectator's view"));
    }
    let stats = simulation.session(spectator).machine.stats();
    Ok(json!({
        "updates_per_s": schema.rules.update_rate(),
        "periods": frame,
        "movers_mean": rounded(mover_periods as f64 / f64::from(frame)),
        "bytes_per_mover_and_period": rounded(stats.bytes_received as f64 / mover_periods as f64),
        "bytes_per_mover_sent": rounded(stats.bytes_received as f64 / stats.entity_updates as f64),
        "share_of_movers_sent": rounded(stats.entity_updates as f64 / mover_periods as f64),
        "share_of_movers_missing": rounded(f64::from(missing) / mover_periods as f64),
        "error_max_steps": rounded(error_max_steps),
        "error_max_degrees": rounded(error_max_degrees),
    }))
}
