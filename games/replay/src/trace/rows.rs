//! Gives each row below the header its meaning, or the reason why it has none.

use csv::StringRecord;
use glam::{DQuat, DVec3, Quat};

use super::error::{Cause, Fault};
use super::header::{Column, Header, Label};
use super::number::{ExactTime, Style, Unreadable};
use super::table::Table;
use super::text::trim;
use super::tracks::{Sample, Tracks};
use super::{MAX_COORDINATE, MAX_NAME_BYTES, MAX_TIME_S};

/// A rotation this near to unit length is only rounded, and is kept as written.
const UNIT_TOLERANCE: f64 = 0.01;
/// A shorter rotation is zero but for rounding, and has no direction to normalise to.
const MIN_ROTATION_LENGTH: f64 = 1e-6;

pub(super) fn read(header: &Header, table: &Table) -> Result<Tracks, Fault> {
    let records = || {
        let below_header = table.records().skip(1);
        below_header.filter(|record| !record.as_ref().is_ok_and(|(_, cells)| is_filler(header, cells)))
    };
    // The number that shows how the file uses its commas may be in the last row.
    let (mut style, mut first_width, mut height_line) = (Style::new(header.separator), None, None);
    for record in records() {
        let (line, cells) = record?;
        header.numeric().for_each(|column| style.learn(cell(&cells, column)));
        first_width.get_or_insert(cells.len());
        height_line = height_line.or(header.z.filter(|&z| !cell(&cells, z).is_empty()).map(|_| line));
    }

    let reader = Reader { header, style, first_width, height_line };
    let mut tracks = Tracks::new(header.line);
    for record in records() {
        let (line, cells) = record?;
        reader.row(line, &cells, &mut tracks).map_err(|cause| cause.at(line))?;
    }
    Ok(tracks)
}

fn cell(cells: &StringRecord, column: Column) -> &str {
    trim(cells.get(column.index).unwrap_or_default())
}

/// Whether a row is blank, a comment, or the header again where two files were joined.
fn is_filler(header: &Header, cells: &StringRecord) -> bool {
    // An id may start with # too, and so does a spreadsheet's #N/A, but then the row has numbers.
    let has_number = || {
        let starts_number = |c: char| c.is_ascii_digit() || matches!(c, '-' | '+' | '.' | '\u{2212}');
        header.numeric().any(|column| cell(cells, column).starts_with(starts_number))
    };
    let is_comment = || cells.get(0).is_some_and(|first| trim(first).starts_with('#'));
    let is_header = || cells.iter().map(|cell| Label::new(cell).name).eq(header.names.iter().cloned());
    !has_number() && (cells.iter().all(|cell| trim(cell).is_empty()) || is_comment() || is_header())
}

struct Reader<'a> {
    header: &'a Header,
    style: Style,
    /// How many cells the first row has.
    first_width: Option<usize>,
    /// The first line that gives a `z`.
    height_line: Option<usize>,
}

impl Reader<'_> {
    fn row(&self, line: usize, cells: &StringRecord, tracks: &mut Tracks) -> Result<(), Cause> {
        let header = self.header;
        self.check_width(cells)?;
        let time = self.time(cells)?;
        tracks.note_time(time);
        let mut position = [header.x, header.y].into_iter().chain(header.z);
        if header.has_kind && position.all(|column| cell(cells, column).is_empty()) {
            return Ok(());
        }
        let name = name(cell(cells, header.id))?;
        let (x, y) = (self.number(cells, header.x)?, self.number(cells, header.y)?);
        let z = match header.z.zip(self.height_line) {
            Some((z, other_line)) if cell(cells, z).is_empty() => return Err(Cause::EmptyHeight(other_line)),
            Some((z, _)) => self.number(cells, z)?,
            None => 0.0,
        };
        tracks.push(name, Sample { line, time, at: DVec3::new(x, y, z), rotation: self.rotation(cells)? })
    }

    /// A separator inside an unquoted cell shifts every cell after it, and shows only in the count.
    fn check_width(&self, cells: &StringRecord) -> Result<(), Cause> {
        let header = self.header;
        let (found, expected) = (cells.len(), header.names.len());
        let required = [header.time, header.id, header.x, header.y];
        if let Some(column) = required.iter().find(|column| column.index >= found) {
            return Err(Cause::TooFewCells(column.name));
        }
        // Empty cells at the end are padding if every row has them, or if a shift would have filled them.
        let is_padded = cells.iter().skip(expected).all(|cell| trim(cell).is_empty())
            && (self.first_width == Some(found)
                || required.iter().any(|column| column.index + 1 == expected));
        if found > expected && !is_padded {
            return Err(Cause::TooManyCells { found, expected, separator: header.separator.into() });
        }
        Ok(())
    }

    fn time(&self, cells: &StringRecord) -> Result<ExactTime, Cause> {
        let text = cell(cells, self.header.time);
        let (value, plain) = self.style.read(text).map_err(|why| match why {
            Unreadable::NotANumber if !text.is_empty() => Cause::NotSeconds(text.into()),
            why => unreadable(why, self.header.time, text),
        })?;
        ExactTime::new(&plain)
            .filter(|_| value.abs() <= MAX_TIME_S)
            .ok_or_else(|| Cause::TimeOutOfRange(text.into()))
    }

    fn number(&self, cells: &StringRecord, column: Column) -> Result<f64, Cause> {
        let text = cell(cells, column);
        let (value, _) = self.style.read(text).map_err(|why| unreadable(why, column, text))?;
        // Adding zero turns -0 into 0, so that it cannot matter which of two equal rows is kept.
        if value.abs() <= MAX_COORDINATE {
            Ok(value + 0.0)
        } else {
            Err(Cause::OutOfRange(column.name, text.into()))
        }
    }

    fn rotation(&self, cells: &StringRecord) -> Result<Option<Quat>, Cause> {
        let is_empty = |column: &Column| cell(cells, *column).is_empty();
        let Some(columns) = self.header.rotation.filter(|all| !all.iter().all(is_empty)) else {
            return Ok(None);
        };
        if let Some(column) = columns.into_iter().find(is_empty) {
            return Err(Cause::PartialRotation(column.name));
        }
        let [x, y, z, w] = columns.map(|column| self.number(cells, column));
        let rotation = DQuat::from_xyzw(x?, y?, z?, w?);
        match rotation.length() {
            length if length < MIN_ROTATION_LENGTH => Err(Cause::ZeroRotation),
            length if (length - 1.0).abs() > UNIT_TOLERANCE => Ok(Some(rotation.normalize().as_quat())),
            _ => Ok(Some(rotation.as_quat())),
        }
    }
}

fn unreadable(why: Unreadable, column: Column, text: &str) -> Cause {
    match why {
        Unreadable::NotANumber if text.is_empty() => Cause::EmptyCell(column.name),
        Unreadable::NotANumber => Cause::NotANumber(column.name, text.into()),
        Unreadable::Ambiguous(mark) => Cause::Ambiguous(column.name, text.into(), mark),
    }
}

fn name(id: &str) -> Result<&str, Cause> {
    // Spreadsheets save a long number as 1.23457E+18, which would join the tracks of different entities.
    let is_rounded = id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok();
    match id.len() {
        0 => Err(Cause::EmptyCell("id")),
        len if len > MAX_NAME_BYTES => Err(Cause::LongName(id.into())),
        _ if is_rounded => Err(Cause::RoundedName(id.into())),
        _ => Ok(id),
    }
}
