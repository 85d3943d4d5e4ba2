//! Every way in which a trace can be refused, and the words for it.

use std::{fmt, io};

use super::header::MAX_PREAMBLE_LINES;
use super::{MAX_COORDINATE, MAX_FILE_BYTES, MAX_NAME_BYTES, MAX_ROWS, MAX_TIME_S, MAX_TRACKS};

/// How much of a cell a message repeats.
const MAX_QUOTED_CHARS: usize = 40;

/// Why a trace was refused. It displays as one line: the file, the line in it, and the cause.
#[derive(Debug)]
pub struct TraceError {
    file_name: String,
    fault: Fault,
}

impl TraceError {
    /// The line at fault as an editor counts, from 1; none if the fault is the whole file's.
    pub fn line(&self) -> Option<usize> {
        self.fault.line
    }
}

impl fmt::Display for TraceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.fault.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.file_name, self.fault.cause),
            None => write!(f, "{}: {}", self.file_name, self.fault.cause),
        }
    }
}

impl std::error::Error for TraceError {}

/// A cause and its line, before the file's name is added.
#[derive(Debug)]
pub(super) struct Fault {
    line: Option<usize>,
    cause: Cause,
}

impl Fault {
    pub fn in_file(self, file_name: &str) -> TraceError {
        TraceError { file_name: file_name.to_owned(), fault: self }
    }
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self { line: None, cause }
    }
}

/// Text from the file, made short and safe to print.
#[derive(Debug)]
pub(super) struct Quoted(String);

impl From<&str> for Quoted {
    fn from(text: &str) -> Self {
        let mut chars = text.chars();
        let start: String = chars.by_ref().take(MAX_QUOTED_CHARS).collect();
        Self(if chars.next().is_some() { start + "..." } else { start })
    }
}

impl fmt::Display for Quoted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("cannot read the file: {0}")]
    Unreadable(io::Error),
    #[error("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("this is {0}, not a text table; save or unpack it as CSV")]
    OtherFormat(&'static str),
    #[error("binary data (the control character {0:#04x}), not a text table")]
    Binary(u32),
    #[error("the file is in {0}, but this line is not; save it again as UTF-8")]
    BrokenEncoding(&'static str),
    #[error("the file is empty")]
    Empty,
    #[error(
        "no header in the first {MAX_PREAMBLE_LINES} lines: one line must name the columns time, id, x and y, \
         separated by commas, semicolons or tabs"
    )]
    NoHeader,
    #[error("this looks like a row, but is above the header on line {0}; move the header to the top")]
    RowAboveHeader(usize),
    #[error("the header has no column {0}; a trace needs time, id, x and y")]
    MissingColumn(&'static str),
    #[error("the header has the column {0} twice")]
    DoubledColumn(&'static str),
    #[error("the header has no column {0}; a rotation needs all of qx, qy, qz and qw")]
    MissingRotationColumn(&'static str),
    #[error("time is in {0}; it must be in seconds")]
    TimeUnit(Quoted),
    #[error("the coordinates are in both {0} and {1}; they must share one unit")]
    MixedUnits(Quoted, Quoted),
    #[error("a quote opens here and does not close at the end of a cell")]
    OpenQuote,
    #[error("cannot split the row: {0}")]
    Unsplittable(csv::Error),
    #[error("the row has {found} cells but the header {expected}; quote any cell that holds a {separator:?}")]
    TooManyCells { found: usize, expected: usize, separator: char },
    #[error("the row ends before the column {0}")]
    TooFewCells(&'static str),
    #[error("{0} is empty")]
    EmptyCell(&'static str),
    #[error("z is empty, but line {0} has one; give it in every row or in none")]
    EmptyHeight(usize),
    #[error("{0} is {1}, which is not a finite number")]
    NotANumber(&'static str, Quoted),
    #[error("time is {0}, which is not a number of seconds")]
    NotSeconds(Quoted),
    #[error(
        "{0} is {1}, which is ambiguous: the {2:?} could mark thousands or decimals; drop it, or add a fourth \
         decimal"
    )]
    Ambiguous(&'static str, Quoted, char),
    #[error("{0} is {1}, beyond the limit of {MAX_COORDINATE:e} either side of zero")]
    OutOfRange(&'static str, Quoted),
    #[error("time is {0}, beyond the limit of {MAX_TIME_S:e}; it must be in seconds, not milliseconds")]
    TimeOutOfRange(Quoted),
    #[error("the id {0} is longer than {MAX_NAME_BYTES} bytes")]
    LongName(Quoted),
    #[error("the id {0} has been rounded by a spreadsheet and may stand for several; save ids as text")]
    RoundedName(Quoted),
    #[error("{0} is empty; a rotation needs all of qx, qy, qz and qw, or none")]
    PartialRotation(&'static str),
    #[error("the rotation has zero length; for no turn write 0, 0, 0, 1")]
    ZeroRotation,
    #[error("the id {name} has a different {what} at the same time on line {other_line}")]
    Conflict { name: Quoted, what: &'static str, other_line: usize },
    #[error("{0} looks like a spreadsheet's summary and not an id; delete the row, or rename the id")]
    SummaryRow(Quoted),
    #[error("more than {MAX_ROWS} rows")]
    TooManyRows,
    #[error("more than {MAX_TRACKS} ids")]
    TooManyTracks,
    #[error("no rows with a position follow the header")]
    NoRows,
}

impl Cause {
    pub fn at(self, line: usize) -> Fault {
        Fault { line: Some(line), cause: self }
    }
}
