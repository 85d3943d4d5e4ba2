//! Standard output: text for people, or one JSON object.

use std::fmt::Write as _;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::Error;

/// Why a command ends early.
pub(super) enum Failure {
    Cause(Error),
    /// Whoever read the output has had enough, as `head` does.
    NoReader,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Cause(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::NoReader,
            _ => Self::Cause(Error::new(format!("cannot write the output: {error}"))),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub json: bool,
}

impl Output {
    /// Prints a command's result.
    pub fn report(self, json: &impl Serialize, text: impl FnOnce() -> String) -> Result<(), Failure> {
        let line = if self.json { serde_json::json!(json).to_string() } else { text() };
        Ok(writeln!(io::stdout(), "{}", line.trim_end())?)
    }

    /// A bar on standard error, which shows only on a terminal.
    pub fn progress(self, steps: u64) -> ProgressBar {
        let style = ProgressStyle::with_template("{bar:40} {percent:>3}% {msg}")
            .unwrap_or(ProgressStyle::default_bar());
        let bar = if self.json { ProgressBar::hidden() } else { ProgressBar::new(steps) };
        bar.with_style(style).with_finish(indicatif::ProgressFinish::AndClear)
    }
}

/// Text from a peer or a file, made unable to move a terminal's cursor or to start a line of its own.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Names and values, one pair to a line.
pub(super) fn figures(pairs: &[(&str, String)]) -> String {
    let width = pairs.iter().map(|pair| pair.0.len()).max().unwrap_or(0);
    pairs.iter().fold(String::new(), |mut text, (name, value)| {
        let _ = writeln!(text, "{name:width$}  {value}");
        text
    })
}
