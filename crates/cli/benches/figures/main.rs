//! Measures the figures in docs/performance.md from outside the binary, and fails if one misses its target.
//!
//! `cargo bench -- WORD` runs only the parts whose name has that word.

mod chart;
mod checkpoint;
#[path = "../../tests/common/mod.rs"]
mod common;
mod cooperative;
#[cfg(target_os = "linux")]
#[path = "../../../store/tests/postgres/database.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod database;
#[cfg(target_os = "linux")]
mod engines;
#[cfg(unix)]
mod failover;
#[cfg(target_os = "linux")]
#[path = "../../tests/cluster/kubelet.rs"]
mod kubelet;
#[cfg(target_os = "linux")]
#[path = "../../tests/cluster/kubernetes.rs"]
mod kubernetes;
#[cfg(target_os = "linux")]
mod masters;
#[cfg(target_os = "linux")]
#[path = "../../tests/engines/programs.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod programs;
mod regions;
#[cfg(target_os = "linux")]
mod scaling;
mod simulated;
mod sleepers;
mod tanks;
mod thousand;

use std::ops::RangeInclusive;
use std::process::ExitCode;

/// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Default)]
struct Scorecard {
    misses: usize,
}

impl Scorecard {
    fn note(&self, what: &str, value: f64) {
        println!("{what:58} {:>10}", rounded(value));
    }

    fn check(&mut self, what: &str, value: f64, target: RangeInclusive<f64>) {
        let verdict = if target.contains(&value) { "ok" } else { "MISSED" };
        self.misses += usize::from(verdict != "ok");
        println!(
            "{what:58} {:>10}  {verdict} ({} to {})",
            rounded(value),
            rounded(*target.start()),
            rounded(*target.end())
        );
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

fn figure(report: &serde_json::Value, key: &str) -> f64 {
    report[key].as_f64().unwrap_or(f64::NAN)
}

fn main() -> ExitCode {
    let (wanted, mut card) =
        (std::env::args().skip(1).find(|word| !word.starts_with('-')), Scorecard::default());
    let parts = [
        ("thousand", thousand::measure as fn(&mut Scorecard)),
        ("sleepers", sleepers::measure),
        ("tanks", tanks::measure),
        #[cfg(unix)]
        ("failover", failover::measure),
        ("checkpoint", checkpoint::measure),
        #[cfg(target_os = "linux")]
        ("masters", masters::measure),
        #[cfg(target_os = "linux")]
        ("scaling", scaling::measure),
        #[cfg(target_os = "linux")]
        ("engines", engines::measure),
        ("identity", simulated::identity),
        ("balance", simulated::balance),
        ("handovers", simulated::handovers),
        ("regions", regions::measure),
        ("hosts", cooperative::hosts),
        ("ring", cooperative::ring),
        ("audits", cooperative::audits),
    ];
    for (name, measure) in parts.into_iter().filter(|part| part.0.contains(wanted.as_deref().unwrap_or(""))) {
        println!("\n{name}");
        measure(&mut card);
    }
    if card.misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
