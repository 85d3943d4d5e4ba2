//! Reads recorded movement from a table of `time`, `id`, `x`, `y` and optionally `z` and `qx,qy,qz,qw`.
//!
//! Files are taken as people and spreadsheets save them. Whatever could mean two things is refused, with its
//! line and its cause. docs/traces.md describes the format.

mod error;
mod header;
mod number;
mod rows;
mod table;
mod text;
mod tracks;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use glam::{DVec3, Quat};

pub use self::error::TraceError;
use self::error::{Cause, Fault};

/// The longest id, in bytes of UTF-8.
pub const MAX_NAME_BYTES: usize = 64;
/// The largest coordinate, either side of zero.
pub const MAX_COORDINATE: f64 = 1e12;
/// The largest time as written, either side of zero. Epoch seconds are within it, epoch milliseconds not.
pub const MAX_TIME_S: f64 = 1e11;
/// The largest file.
pub const MAX_FILE_BYTES: usize = 512 << 20;
/// The most rows with a position in one file.
pub const MAX_ROWS: usize = 10_000_000;
/// The most ids in one file.
pub const MAX_TRACKS: usize = 1_000_000;

/// The movement in one file.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    /// Sorted by name, so the same whatever the order of the file's rows. Never empty.
    pub tracks: Vec<Track>,
    /// Whether any `z` is other than zero.
    pub is_3d: bool,
}

/// The movement of one id.
#[derive(Clone, Debug, PartialEq)]
pub struct Track {
    /// The id, trimmed: not empty, and at most [`MAX_NAME_BYTES`] long.
    pub name: String,
    /// By strictly rising time. Never empty.
    pub rows: Vec<Row>,
}

/// Where one id is at one time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    /// Seconds since the earliest time in the file.
    pub time: f64,
    /// The position; `z` is zero if the file has none.
    pub at: DVec3,
    /// As written, unless its length is more than 1% from one: then normalised.
    pub rotation: Option<Quat>,
}

impl Trace {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Trace, TraceError> {
        let file_name = path.display().to_string();
        let mut bytes = Vec::new();
        // One byte more than the limit shows that it was passed, even by a pipe that never ends.
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| Fault::from(Cause::Unreadable(error)).in_file(&file_name))?;
        Self::parse(&file_name, &bytes)
    }

    /// Reads a file's contents. `file_name` is only for messages.
    pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Trace, TraceError> {
        let parse = || {
            let text = text::decode(bytes)?;
            let (header, body) = header::find(&text)?;
            let table = table::Table::new(body, header.separator, header.line)?;
            rows::read(&header, &table)?.finish()
        };
        parse().map_err(|fault: Fault| fault.in_file(file_name))
    }
}
