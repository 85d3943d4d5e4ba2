//! `bench server`: a whole mesh in this process, and its bots in another, so that each one's CPU can be told.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use serde_json::{Value, json};

use super::process::{peak_megabytes, udp_floor_us};
use super::report::rounded;
use super::{Size, check_stop};
use crate::Error;
use crate::commands::Invocation;
use crate::commands::network::NetworkArgs;
use crate::server::{Mesh, Status};

const CELLS: usize = 4;
/// The time that views get to become whole once all have joined, and that the bots play on after the measurement.
const SETTLING: Duration = Duration::from_secs(12);
const AFTERWARDS: Duration = Duration::from_secs(1);
/// What is passed on of the bots' report.
const BOTS_KEYS: [&str; 8] = [
    "disconnects",
    "visible_min",
    "down_bytes_per_s_max",
    "nearest_50_hz",
    "longest_entity_gap_ms",
    "input_latency_ms_p99",
    "inputs_sent",
    "inputs_applied",
];

/// Ends the bots if the measurement fails.
struct Bots(Child);

impl Drop for Bots {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Bots {
    fn start(url: &str, size: Size, network: NetworkArgs, invocation: &Invocation) -> std::io::Result<Self> {
        let seconds = (size.seconds + AFTERWARDS).as_secs_f64();
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["bots", "--json", "--server", url, "--count", &size.players.to_string()]);
        command
            .args(["--warm-up", &SETTLING.as_secs().to_string(), "--seconds", &seconds.to_string()])
            .args(network.to_flags())
            .args(invocation.games.to_flags());
        command.stdout(Stdio::piped()).spawn().map(Self)
    }

    fn wait_until(
        &mut self,
        invocation: &Invocation,
        mut is_done: impl FnMut() -> Result<bool, Error>,
    ) -> Result<(), Error> {
        while !is_done()? {
            check_stop(&invocation.stop)?;
            if self.0.try_wait().map_err(Error::new)?.is_some() {
                return Err(Error::new("the bots ended before the measurement did"));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }
}

pub(super) fn run(size: Size, network: NetworkArgs, invocation: &Invocation) -> Result<Value, Error> {
    let floor_us = udp_floor_us(3)?;
    let mut mesh = Mesh::builder(&invocation.games.build()?).cells(CELLS).start()?;
    let bots = Bots::start(&mesh.url(), size, network, invocation);
    let mut bots = bots.map_err(|error| Error::new(format!("cannot start the bots: {error}")))?;
    bots.wait_until(invocation, || Ok(mesh.status()?.0.players >= size.players.into()))?;
    let joined = Instant::now();
    bots.wait_until(invocation, || Ok(joined.elapsed() >= SETTLING))?;

    let (Status(first), started, cpu) = (mesh.status()?, Instant::now(), ProcessTime::now());
    bots.wait_until(invocation, || Ok(started.elapsed() > size.seconds))?;
    let (Status(last), seconds, cpu) =
        (mesh.status()?, started.elapsed().as_secs_f64(), cpu.elapsed().as_secs_f64());
    let played: Option<Value> = bots.0.stdout.take().and_then(|output| serde_json::from_reader(output).ok());
    let played = played.ok_or_else(|| Error::new("the bots gave no report"))?;

    // The machine's speed drifts, so the floor is taken on both sides of the run.
    let floor_us = floor_us.midpoint(udp_floor_us(3)?);
    let client_second_us = cpu * 1e6 / seconds / f64::from(size.players);
    let skipped = last.counters.skipped_ticks - first.counters.skipped_ticks;
    let mut report = json!({
        "players": size.players,
        "server_cores": rounded(cpu / seconds),
        "cpu_us_per_client_second": rounded(client_second_us),
        "udp_floor_us": rounded(floor_us),
        "times_the_floor": rounded(client_second_us / floor_us),
        "peak_megabytes": peak_megabytes(),
        "ticks_per_s": rounded(((last.tick - first.tick) as f64 - skipped as f64 / CELLS as f64) / seconds),
        "stale_ticks": last.counters.stale_ticks - first.counters.stale_ticks,
    });
    BOTS_KEYS.into_iter().for_each(|key| report[key] = played[key].clone());
    Ok(report)
}
