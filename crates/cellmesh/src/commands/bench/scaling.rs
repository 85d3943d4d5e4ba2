//! `bench crowd`, `world` and `threads`: how the gateway's cost grows.

use std::sync::Barrier;
use std::time::Instant;

use serde_json::{Value, json};

use super::movement::{Movement, RATE, SPEED, Walkers};
use super::process::peak_megabytes;
use super::report::rounded;
use super::rig::{Rig, Setting, Tally};
use super::{Scale, check_stop};
use crate::Error;
use crate::commands::Invocation;
use crate::server::Stop;

const SIDE: f64 = 500.0;
/// The frames in which rates settle once the views are whole, and those that are then measured.
const SETTLING_FRAMES: u32 = 4 * RATE;
const MEASURED_FRAMES: u32 = 8 * RATE;
/// The longest that clients may take to see everyone.
const JOINING_FRAMES: u32 = 120 * RATE;

struct Run {
    rig: Rig,
    walkers: Walkers,
    stop: Stop,
}

impl Run {
    /// Runs until the rates have settled. Without a range, that is once every real client sees everyone.
    fn start(
        args: Scale,
        (entities, side, range): (usize, f64, Option<f64>),
        players: &[usize],
        stop: &Stop,
    ) -> Result<Self, Error> {
        let rig = Rig::new(Setting { step: 0.01, range, is_flat: true, max_speed: SPEED }, players)?;
        let mut run = Self { rig, walkers: Walkers::new(args.pattern, entities, side), stop: stop.clone() };
        while range.is_none()
            && run.rig.clients().iter().any(|client| client.1.view().iter().count() < entities)
        {
            run.frames(RATE)?;
            if run.rig.frame() > JOINING_FRAMES {
                return Err(Error::new(format!(
                    "the clients did not see everyone within {} s",
                    JOINING_FRAMES / RATE
                )));
            }
        }
        run.frames(SETTLING_FRAMES)?;
        run.rig.clients().iter_mut().for_each(|client| _ = client.1.take_longest_entity_gap());
        Ok(run)
    }

    fn frames(&mut self, count: u32) -> Result<Tally, Error> {
        self.rig.tally = Tally::default();
        for _ in 0..count {
            check_stop(&self.stop)?;
            self.rig.run_frame(self.walkers.advance().unwrap_or_default())?;
        }
        Ok(self.rig.tally)
    }
}

fn scaled(args: Scale, size: usize) -> usize {
    (size as f64 * args.scale).round() as usize
}

/// The rows of a small and a large run, and how many times the first figure of the one is the other's.
fn compare(
    sizes: [usize; 2],
    mut measure: impl FnMut(usize) -> Result<(f64, Value), Error>,
) -> Result<Value, Error> {
    let (small, large) = (measure(sizes[0])?, measure(sizes[1])?);
    Ok(
        json!({ "ratio": rounded(large.0 / small.0), "peak_megabytes": peak_megabytes(), "runs": [small.1, large.1] }),
    )
}

pub(super) fn crowd(args: Scale, invocation: &Invocation) -> Result<Value, Error> {
    compare([1000, 10_000].map(|size| scaled(args, size)), |players| {
        let mut run =
            Run::start(args, (players, SIDE, None), &(0..players).collect::<Vec<_>>(), &invocation.stop)?;
        let Tally { frames, cpu, updates, payload_bytes } = run.frames(MEASURED_FRAMES)?;
        let gaps = run.rig.clients().iter_mut().map(|client| client.1.take_longest_entity_gap());
        let cost_ns = cpu.as_secs_f64() * 1e9 / updates as f64;
        Ok((
            cost_ns,
            json!({
                "players": players,
                "ns_per_update": rounded(cost_ns),
                "updates_per_client_and_period": rounded(updates as f64 / f64::from(frames) / players as f64),
                "bytes_per_update": rounded(payload_bytes as f64 / updates as f64),
                "longest_gap_s": rounded(gaps.fold(0.0, f64::max)),
            }),
        ))
    })
}

pub(super) fn world(args: Scale, invocation: &Invocation) -> Result<Value, Error> {
    compare([10_000, 100_000].map(|size| scaled(args, size)), |entities| {
        let (side, players) =
            (SIDE * (entities as f64 / 1000.0).sqrt(), (0..entities / 10).collect::<Vec<_>>());
        let mut run = Run::start(args, (entities, side, Some(100.0)), &players, &invocation.stop)?;
        let Tally { frames, cpu, updates, .. } = run.frames(MEASURED_FRAMES)?;
        let cost_ns = cpu.as_secs_f64() * 1e9 / f64::from(frames) / entities as f64;
        Ok((
            cost_ns,
            json!({
                "entities": entities,
                "players": players.len(),
                "ns_per_entity_and_period": rounded(cost_ns),
                "updates_per_client_and_period": rounded(updates as f64 / f64::from(frames) / players.len() as f64),
            }),
        ))
    })
}

/// Each thread is a whole gateway, as in a real one: it takes every feed, and serves its share of the clients.
pub(super) fn threads(args: Scale, invocation: &Invocation) -> Result<Value, Error> {
    let (players, stop) = (scaled(args, 4000), &invocation.stop);
    let mut report = compare([1, 2], |threads| {
        let (start, end) = (&Barrier::new(threads), &Barrier::new(threads));
        let serve = |first: usize| {
            let run = Run::start(
                args,
                (players, SIDE, None),
                &(first..players).step_by(threads).collect::<Vec<_>>(),
                stop,
            );
            start.wait();
            let (started, tally) =
                (Instant::now(), run.and_then(|mut run| Ok((run.frames(2 * MEASURED_FRAMES)?, run))));
            end.wait();
            tally.map(|(tally, _)| (tally.updates, started.elapsed()))
        };
        let shares = std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || serve(first))).collect();
            let joined = workers
                .into_iter()
                .map(|worker| worker.join().map_err(|_| Error::new("a thread has panicked"))?);
            joined.collect::<Result<Vec<_>, Error>>()
        })?;
        let rate = shares.iter().map(|share| share.0).sum::<u64>() as f64 / shares[0].1.as_secs_f64();
        Ok((
            rate,
            json!({ "threads": threads, "players": players, "million_updates_per_s": rounded(rate / 1e6) }),
        ))
    })?;
    report["cores"] = std::thread::available_parallelism().map_or(1, usize::from).into();
    Ok(report)
}
