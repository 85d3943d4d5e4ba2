//! `bench stream`: the workload on which other engines are compared. See bench/peers.

use clap::{Args, value_parser};
use glam::DVec3;
use serde_json::{Value, json};

use super::movement::{Movement, Pattern, RATE, Recording, SPEED, Walkers};
use super::report::rounded;
use super::rig::{Rig, Setting, Tally, id_of};
use super::{MAX_BOTS, check_stop};
use crate::Error;
use crate::commands::Invocation;
use crate::sim::Simulation;

const SIDE: f64 = 500.0;
/// The frames that are run, of which the first are not measured.
const FRAMES: (u32, u32) = (12 * RATE, 2 * RATE);

#[derive(Args, Clone, Copy)]
pub(in crate::commands) struct StreamArgs {
    /// The number of players, on a square of 500 m
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u16).range(1..=MAX_BOTS))]
    players: u16,
    /// How they move
    #[arg(long, value_enum, default_value = "legs")]
    pattern: Pattern,
    /// How far each sees
    #[arg(long, value_name = "M", default_value_t = 100.0)]
    range: f64,
    /// The step of the positions that clients get [default: 16 bits over 500 m]
    #[arg(long, value_name = "M", default_value_t = SIDE / 65_535.0, hide_default_value = true)]
    step: f64,
}

/// The movers of a trace, for as long as they are those that it began with.
fn record(invocation: &Invocation) -> Result<Recording, Error> {
    let (mut simulation, mut frames) = (Simulation::builder(&invocation.games.build()?).start()?, Vec::new());
    let movers: Vec<_> = simulation.checker().rows().iter().map(|row| row.id).collect();
    while frames.len() < FRAMES.0 as usize
        && let Some(places) = movers.iter().map(|&id| Some(simulation.checker().row(id)?.at)).collect()
    {
        frames.push(places);
        simulation.run_seconds(1.0 / f64::from(RATE));
    }
    if frames.len() <= FRAMES.1 as usize || movers.len() > MAX_BOTS as usize {
        let seconds = FRAMES.1 / RATE;
        return Err(Error::new(format!(
            "the trace must begin with at most {MAX_BOTS} movers, which all last over {seconds} s"
        )));
    }
    Ok(Recording { frames, next: 0 })
}

/// The most steps by which a real client's picture is wrong. Fails if one holds the wrong entities.
fn check(rig: &mut Rig, places: &[DVec3], args: StreamArgs) -> Result<f64, Error> {
    let (frame, mut worst) = (rig.frame(), 0f64);
    for (own, client) in rig.clients() {
        for (index, &at) in places.iter().enumerate() {
            let seen = client.view().get(id_of(index)).and_then(|seen| seen.position(frame));
            if seen.is_some() != (at.distance_squared(places[*own]) <= args.range * args.range) {
                let wrong = if seen.is_some() {
                    "holds one that is out of range"
                } else {
                    "lacks one that is in range"
                };
                return Err(Error::new(format!(
                    "in period {frame} a client {wrong}: the budget is too small for this workload"
                )));
            }
            worst = worst.max(seen.map_or(0.0, |seen| seen.distance(at) / args.step));
        }
    }
    Ok(worst)
}

pub(super) fn run(args: StreamArgs, invocation: &Invocation) -> Result<Value, Error> {
    drop(invocation.games.build()?);
    let mut setting = Setting { step: args.step, range: Some(args.range), is_flat: true, max_speed: SPEED };
    let (players, mut movement): (_, Box<dyn Movement>) = if invocation.games.trace().is_some() {
        let recording = record(invocation)?;
        let strides = recording.frames.windows(2).flat_map(|pair| pair[0].iter().zip(&pair[1]));
        setting.max_speed =
            strides.map(|(from, to)| from.distance(*to)).fold(0.0, f64::max) * f64::from(RATE);
        setting.is_flat = recording.frames.iter().flatten().all(|at| at.z == 0.0);
        (recording.frames[0].len(), Box::new(recording))
    } else {
        (args.players.into(), Box::new(Walkers::new(args.pattern, args.players.into(), SIDE)))
    };
    let mut rig = Rig::new(setting, &(0..players).collect::<Vec<_>>())?;
    let (mut error_max_steps, mut frames) = (0f64, Vec::new());
    while let Some(places) = movement.advance().filter(|_| rig.frame() < FRAMES.0) {
        check_stop(&invocation.stop)?;
        rig.run_frame(places)?;
        if rig.frame() <= FRAMES.1 {
            rig.tally = Tally::default();
        } else {
            error_max_steps = error_max_steps.max(check(&mut rig, places, args)?);
            frames.push(places.to_vec());
        }
    }
    let sees = |places: &Vec<DVec3>| {
        let from = |eye: &DVec3| {
            places.iter().filter(|at| at.distance_squared(*eye) <= args.range * args.range).count()
        };
        places.iter().map(from).sum::<usize>() as f64
    };
    let (visible, Tally { frames, cpu, updates, payload_bytes }) =
        (frames.iter().map(sees).sum::<f64>(), rig.tally);
    Ok(json!({
        "players": players,
        "visible_mean": rounded(visible / f64::from(frames) / players as f64),
        "cpu_ms_per_tick": rounded(cpu.as_secs_f64() * 1e3 / f64::from(frames)),
        "ns_per_visible": rounded(cpu.as_secs_f64() * 1e9 / visible),
        "bytes_per_visible": rounded(payload_bytes as f64 / visible),
        "updates_per_visible": rounded(updates as f64 / visible),
        "error_max_steps": rounded(error_max_steps),
    }))
}
