//! The binary, driven as a user drives it.

mod access;
mod benches;
#[path = "../common/mod.rs"]
mod common;
mod cooperative;
mod dev;
mod errors;
#[cfg(unix)]
mod failing;
#[cfg(unix)]
mod hosts;
mod keeping;
mod new;
mod operating;
mod processes;
mod recorded;
#[cfg(unix)]
mod recording;
mod released;
#[cfg(unix)]
mod replaying;
#[cfg(unix)]
mod scaling;
mod settings;
mod simulating;
#[cfg(unix)]
mod zones;

use std::process::Command;

#[cfg(unix)]
use common::signal;
use common::wait_until;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../games/replay/samples");

/// What a command that must fail says.
#[track_caller]
fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && !stderr.contains("panicked"), "{command:?}: {stderr}");
    stderr
}

/// Stops a process as a service manager would, and gives the rest of its output.
#[cfg(unix)]
#[track_caller]
fn terminate(process: &mut common::Process) -> String {
    signal(process, "TERM");
    process.finish()
}
