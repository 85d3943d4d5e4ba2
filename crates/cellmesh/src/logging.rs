//! What a process says on standard error.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;

use crate::Error;

pub(crate) const LOG_FORMAT: &str = "CELLMESH_LOG_FORMAT";

pub(crate) fn set_up() -> Result<(), Error> {
    let level = match std::env::var("CELLMESH_LOG") {
        Err(_) => LevelFilter::INFO,
        Ok(level) => level.parse().map_err(|_| {
            Error::new(format!("CELLMESH_LOG is {level:?}; it must be off, error, warn, info or debug"))
        })?,
    };
    let logs =
        tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level).with_target(false);
    // A game that has set up logs of its own keeps them.
    let _ = match std::env::var(LOG_FORMAT).as_deref() {
        Err(_) | Ok("text") => logs.with_ansi(std::io::stderr().is_terminal()).try_init(),
        Ok("json") => logs.json().flatten_event(true).with_span_list(false).try_init(),
        Ok(other) => return Err(Error::new(format!("{LOG_FORMAT} is {other:?}; it must be text or json"))),
    };
    Ok(())
}
