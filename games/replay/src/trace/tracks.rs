//! Gathers rows, in any order, into tracks.

use std::collections::BTreeMap;

use glam::{DVec3, Quat};

use super::error::{Cause, Fault};
use super::number::ExactTime;
use super::{MAX_ROWS, MAX_TRACKS, Row, Trace, Track};

/// What spreadsheets call the row that sums up a table. Its cells are numbers, so only the name betrays it.
const SUMMARIES: [&str; 7] = ["total", "totals", "grand total", "subtotal", "sum", "average", "mean"];

/// A row as written, before the file's earliest time is known.
pub(super) struct Sample {
    pub line: usize,
    pub time: ExactTime,
    pub at: DVec3,
    pub rotation: Option<Quat>,
}

pub(super) struct Tracks {
    by_name: BTreeMap<String, Vec<Sample>>,
    rows: usize,
    earliest: Option<ExactTime>,
    header_line: usize,
}

impl Tracks {
    pub fn new(header_line: usize) -> Self {
        Self { by_name: BTreeMap::new(), rows: 0, earliest: None, header_line }
    }

    /// Rows without a position count too, so that a dump keeps its world's times.
    pub fn note_time(&mut self, time: ExactTime) {
        self.earliest = Some(self.earliest.map_or(time, |earliest| earliest.min(time)));
    }

    pub fn push(&mut self, name: &str, sample: Sample) -> Result<(), Cause> {
        self.rows += 1;
        if self.rows > MAX_ROWS {
            return Err(Cause::TooManyRows);
        }
        if let Some(samples) = self.by_name.get_mut(name) {
            samples.push(sample);
        } else if self.by_name.len() < MAX_TRACKS {
            self.by_name.insert(name.to_owned(), vec![sample]);
        } else {
            return Err(Cause::TooManyTracks);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Trace, Fault> {
        let earliest = self.earliest.filter(|_| self.rows > 0).ok_or(Cause::NoRows.at(self.header_line))?;
        let tracks = self.by_name.into_iter().map(|(name, samples)| track(name, samples, earliest));
        let tracks = tracks.collect::<Result<Vec<_>, _>>()?;
        let is_3d = tracks.iter().flat_map(|track| &track.rows).any(|row| row.at.z != 0.0);
        Ok(Trace { tracks, is_3d })
    }
}

fn track(name: String, mut samples: Vec<Sample>, earliest: ExactTime) -> Result<Track, Fault> {
    if let [only] = samples.as_slice()
        && SUMMARIES.iter().any(|summary| name.trim_end_matches(':').eq_ignore_ascii_case(summary))
    {
        return Err(Cause::SummaryRow(name.as_str().into()).at(only.line));
    }
    samples.sort_unstable_by_key(|sample| (sample.time, sample.line));
    let (mut rows, mut other_line) = (Vec::<Row>::with_capacity(samples.len()), 0);
    for Sample { line, time, at, rotation } in samples {
        let row = Row { time: time.since(earliest), at, rotation };
        match rows.last() {
            Some(last) if *last == row => {}
            Some(last) if last.time == row.time => {
                let what = if last.at == row.at { "rotation" } else { "position" };
                return Err(Cause::Conflict { name: name.as_str().into(), what, other_line }.at(line));
            }
            _ => {
                rows.push(row);
                other_line = line;
            }
        }
    }
    Ok(Track { name, rows })
}
