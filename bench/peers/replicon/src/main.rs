//! Streams a trace through bevy_replicon, and prints what that cost the server as one JSON object.

mod client;
mod protocol;
mod search;
mod server;
mod trace;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use serde::Deserialize;

use crate::{client::Client, search::Search, server::Server};

// The allocator that cellmesh's binary has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
struct Workload {
    side_m: f64,
    rate_hz: usize,
    range_m: f64,
    warm_up_s: usize,
    checked_clients: usize,
}

impl Workload {
    fn step_m(&self) -> f64 {
        self.side_m / f64::from(u16::MAX)
    }
}

fn main() -> Result<()> {
    let workload: Workload = serde_json::from_str(include_str!("../../workload.json"))?;
    let path = std::env::args().nth(1).context("usage: peer-replicon TRACE")?;
    let periods = trace::read(&path, &workload).with_context(|| format!("cannot read {path}"))?;
    let warm_up = workload.warm_up_s * workload.rate_hz;
    ensure!(periods.len() > warm_up, "the trace ends within the warm-up");

    let players = periods[0].positions.len();
    let mut search = Search::new(players, &workload);
    let mut server = Server::new(players);
    let mut clients: Vec<_> =
        (0..players).step_by(players.div_ceil(workload.checked_clients)).map(Client::new).collect();

    let (mut cpu, mut search_cpu) = (Duration::ZERO, Duration::ZERO);
    let (mut bytes, mut visible, mut error_max_steps) = (0, 0, 0.0_f64);
    let mut sent = Vec::new();
    for (index, period) in periods.iter().enumerate() {
        let acks = protocol::acknowledge(&sent);
        let start = ProcessTime::now();
        let in_view = search.update(&period.places_m);
        let searched = start.elapsed();
        server.tick(&period.positions, &search.crossings, acks, &mut sent);
        if index >= warm_up {
            cpu += start.elapsed();
            search_cpu += searched;
            bytes += sent.iter().map(|(_, _, message)| message.len()).sum::<usize>();
            visible += in_view;
        }
        for client in &mut clients {
            let error = client
                .check(&server, &sent, period, &workload)
                .with_context(|| format!("client {} is wrong in period {index}", client.player))?;
            error_max_steps = error_max_steps.max(error);
        }
    }

    let (ticks, visible) = ((periods.len() - warm_up) as f64, visible as f64);
    let figures = serde_json::json!({
        "cpu_ms_per_tick": cpu.as_secs_f64() * 1e3 / ticks,
        "cpu_ms_per_tick_without_search": (cpu - search_cpu).as_secs_f64() * 1e3 / ticks,
        "ns_per_visible": cpu.as_secs_f64() * 1e9 / visible,
        "bytes_per_visible": bytes as f64 / visible,
        "visible_mean": visible / ticks / players as f64,
        "error_max_steps": error_max_steps,
    });
    println!("{figures}");
    Ok(())
}
