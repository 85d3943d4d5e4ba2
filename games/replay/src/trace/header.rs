//! Finds the header below any title, and with it the separator and the place of each column.

use csv::StringRecord;

use super::error::{Cause, Fault};
use super::number::is_number;
use super::table::Table;
use super::text::trim;

/// How far down the header may be.
pub(super) const MAX_PREAMBLE_LINES: usize = 1_000;
/// A longer line is not tried as a header.
const MAX_HEADER_BYTES: usize = 1 << 16;
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
const REQUIRED: [&str; 4] = ["time", "id", "x", "y"];
const ROTATION: [&str; 4] = ["qx", "qy", "qz", "qw"];
const SECONDS: [&str; 5] = ["s", "sec", "secs", "second", "seconds"];

/// A column that means something, and its place in a row.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub name: &'static str,
    pub index: usize,
}

pub(super) struct Header {
    pub line: usize,
    pub separator: u8,
    /// Every column's name, in lower case and without its unit.
    pub names: Vec<String>,
    pub time: Column,
    pub id: Column,
    pub x: Column,
    pub y: Column,
    pub z: Option<Column>,
    pub rotation: Option<[Column; 4]>,
    /// Dumps have this column, and list entities that have no position.
    pub has_kind: bool,
}

/// A header cell such as `Time (s)`.
pub(super) struct Label {
    pub name: String,
    unit: Option<String>,
}

impl Label {
    pub fn new(cell: &str) -> Self {
        let cell = trim(cell).to_lowercase();
        let bracketed = cell.strip_suffix([')', ']']).and_then(|rest| rest.split_once(['(', '[']));
        match bracketed {
            Some((name, unit)) => Self { name: trim(name).to_owned(), unit: Some(trim(unit).to_owned()) },
            None => Self { name: cell, unit: None },
        }
    }
}

/// A line, split by one separator, that may be the header.
struct Candidate<'a> {
    line: usize,
    separator: u8,
    labels: Vec<Label>,
    /// The text from this line on.
    rest: &'a str,
    /// How many required columns it names, and whether it is free of a comment mark.
    rank: (usize, bool),
}

/// The header, and the text from its first cell on.
pub(super) fn find(text: &str) -> Result<(Header, &str), Fault> {
    let mut separators = SEPARATORS.to_vec();
    let (mut best, mut offset): (Option<Candidate>, _) = (None, 0);
    for (line, content) in (1..).zip(text.split_inclusive('\n')).take(MAX_PREAMBLE_LINES) {
        // NumPy writes its header as a comment. That counts unless a plain header follows.
        let bare = content.trim_start_matches('#');
        let rest = &text[offset + content.len() - bare.len()..];
        offset += content.len();
        if let Some(separator) = declared_separator(content) {
            separators = vec![separator];
        }
        for &separator in separators.iter().filter(|_| bare.len() <= MAX_HEADER_BYTES) {
            let Some(cells) = split(bare, separator) else { continue };
            let labels: Vec<_> = cells.iter().map(Label::new).collect();
            let named =
                REQUIRED.iter().filter(|name| labels.iter().any(|label| label.name == **name)).count();
            let rank = (named, bare.len() == content.len());
            if named > 1 && best.as_ref().is_none_or(|best| rank > best.rank) {
                best = Some(Candidate { line, separator, labels, rest, rank });
            }
        }
        if best.as_ref().is_some_and(|best| best.rank == (REQUIRED.len(), true)) {
            break;
        }
    }
    let best = best.ok_or(Cause::NoHeader.at(1))?;
    let (line, rest) = (best.line, best.rest);
    let header = Header::new(best).map_err(|cause| cause.at(line))?;
    // Sorting a file moves its header down, and the rows above must not pass for a title.
    match (1..line).zip(text.lines()).find(|(_, content)| header.fits(content)) {
        Some((above, _)) => Err(Cause::RowAboveHeader(line).at(above)),
        None => Ok((header, rest)),
    }
}

/// The separator that Excel's `sep=;` line names.
fn declared_separator(line: &str) -> Option<u8> {
    let (key, value) = line.trim_start_matches('"').split_once('=')?;
    let separator = *value.as_bytes().first()?;
    let usable = separator == b'\t' || (separator.is_ascii_punctuation() && separator != b'"');
    (key.eq_ignore_ascii_case("sep") && usable).then_some(separator)
}

fn split(line: &str, separator: u8) -> Option<StringRecord> {
    Some(Table::new(line, separator, 1).ok()?.records().next()?.ok()?.1)
}

impl Header {
    fn new(Candidate { line, separator, labels, .. }: Candidate) -> Result<Self, Cause> {
        let optional = |name: &'static str| {
            let mut indices = (0..labels.len()).filter(|&index| labels[index].name == name);
            match (indices.next(), indices.next()) {
                (_, Some(_)) => Err(Cause::DoubledColumn(name)),
                (first, None) => Ok(first.map(|index| Column { name, index })),
            }
        };
        let [time, id, x, y] = REQUIRED.map(|name| optional(name)?.ok_or(Cause::MissingColumn(name)));
        let (time, id, x, y, z) = (time?, id?, x?, y?, optional("z")?);

        let has = |name: &str| labels.iter().any(|label| label.name == name);
        let [qx, qy, qz, qw] = ROTATION.map(|name| optional(name)?.ok_or(Cause::MissingRotationColumn(name)));
        let rotation = if ROTATION.into_iter().any(has) { Some([qx?, qy?, qz?, qw?]) } else { None };

        let unit = |column: Column| labels[column.index].unit.as_deref();
        if let Some(unit) = unit(time).filter(|unit| !SECONDS.contains(unit)) {
            return Err(Cause::TimeUnit(unit.into()));
        }
        let mut units = [x, y].into_iter().chain(z).filter_map(unit);
        if let Some(first) = units.next()
            && let Some(other) = units.find(|&unit| unit != first)
        {
            return Err(Cause::MixedUnits(first.into(), other.into()));
        }

        let has_kind = has("kind");
        let names = labels.into_iter().map(|label| label.name).collect();
        Ok(Self { line, separator, names, time, id, x, y, z, rotation, has_kind })
    }

    /// Whether a line has numbers where a row would.
    fn fits(&self, line: &str) -> bool {
        let Some(cells) = split(line, self.separator) else { return false };
        [self.time, self.x, self.y]
            .iter()
            .all(|column| cells.get(column.index).map(trim).is_some_and(is_number))
    }

    /// The columns that hold numbers.
    pub fn numeric(&self) -> impl Iterator<Item = Column> {
        [self.time, self.x, self.y].into_iter().chain(self.z).chain(self.rotation.into_iter().flatten())
    }
}
