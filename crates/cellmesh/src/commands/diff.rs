//! `diff`: where two dumps first differ. It reads them side by side, one time at a time, so any length will do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use csv::{StringRecord, StringRecordsIntoIter};
use serde::Serialize;
use serde_json::json;

use super::Invocation;
use super::output::{Failure, printable};
use crate::Error;
use crate::error::cannot;

/// The columns that are not compared: those that name a row, and the owner.
const UNCOMPARED: [&str; 3] = ["time", "id", "cell"];
/// Stands for a field when one dump lacks the whole entity.
const EXISTS: &str = "(exists)";

/// Ids of digits order as numbers.
type Id = (usize, String);

struct Dump<'a> {
    path: &'a Path,
    columns: Vec<String>,
    rows: StringRecordsIntoIter<File>,
    next: Option<(f64, StringRecord)>,
}

impl<'a> Dump<'a> {
    fn open(path: &'a Path) -> Result<Self, Error> {
        let unreadable = |error| cannot("read", path, error);
        let mut reader = csv::Reader::from_path(path).map_err(unreadable)?;
        let columns = reader.headers().map_err(unreadable)?.iter().map(Into::into).collect();
        let mut dump = Self { path, columns, rows: reader.into_records(), next: None };
        if let Some(missing) =
            ["time", "id"].into_iter().find(|name| !dump.columns.iter().any(|each| each == name))
        {
            return Err(Error::new(format!(
                "{}, line 1: this is no dump, for it has no column `{missing}`",
                path.display()
            )));
        }
        dump.advance()?;
        Ok(dump)
    }

    fn value<'r>(&self, row: &'r StringRecord, column: &str) -> &'r str {
        self.columns.iter().position(|name| name == column).and_then(|index| row.get(index)).unwrap_or("")
    }

    fn fault(&self, row: &StringRecord, cause: &str) -> Error {
        Error::new(format!(
            "{}, line {}: {cause}",
            self.path.display(),
            row.position().map_or(0, |at| at.line())
        ))
    }

    /// Reads one row ahead, and returns the one that was.
    fn advance(&mut self) -> Result<Option<(f64, StringRecord)>, Error> {
        let row = self.rows.next().transpose();
        let Some(row) = row.map_err(|error| cannot("read", self.path, error))? else {
            return Ok(self.next.take());
        };
        match self.value(&row, "time").parse::<f64>().ok().filter(|time| time.is_finite()) {
            None => Err(self.fault(&row, "the time is not a number")),
            Some(time) if self.time() > Some(time) => {
                Err(self.fault(&row, "the time goes back, as a dump's never does"))
            }
            Some(time) => Ok(self.next.replace((time, row))),
        }
    }

    fn time(&self) -> Option<f64> {
        self.next.as_ref().map(|next| next.0)
    }

    fn rows_at(&mut self, time: f64) -> Result<BTreeMap<Id, StringRecord>, Error> {
        let mut rows = BTreeMap::new();
        while self.time() == Some(time) {
            let Some((_, row)) = self.advance()? else { break };
            let id = self.value(&row, "id");
            if rows.insert((id.len(), id.to_owned()), row.clone()).is_some() {
                return Err(self.fault(&row, "the entity has two rows at this time"));
            }
        }
        Ok(rows)
    }
}

#[derive(Serialize)]
struct Difference {
    identical: bool,
    time: f64,
    id: String,
    field: String,
    a: String,
    b: String,
}

/// The number of rows in each, or the first difference.
fn compare(a: &mut Dump<'_>, b: &mut Dump<'_>) -> Result<Result<usize, Difference>, Error> {
    let only_in_b = b.columns.iter().filter(|name| !a.columns.contains(name));
    let columns = a.columns.iter().chain(only_in_b).filter(|name| !UNCOMPARED.contains(&name.as_str()));
    let (columns, mut count) = (columns.cloned().collect::<Vec<_>>(), 0);
    while let Some(time) = a.time().into_iter().chain(b.time()).reduce(f64::min) {
        let (ours, theirs) = (a.rows_at(time)?, b.rows_at(time)?);
        for id in ours.keys().chain(theirs.keys()).collect::<BTreeSet<_>>() {
            let found = match (ours.get(id), theirs.get(id)) {
                (Some(ours), Some(theirs)) => {
                    let mut values =
                        columns.iter().map(|name| (&**name, a.value(ours, name), b.value(theirs, name)));
                    values.find(|(_, ours, theirs)| ours != theirs)
                }
                (Some(_), None) => Some((EXISTS, "yes", "no")),
                _ => Some((EXISTS, "no", "yes")),
            };
            if let Some((field, a, b)) = found {
                let (id, field, a, b) = (id.1.clone(), field.into(), a.into(), b.into());
                return Ok(Err(Difference { identical: false, time, id, field, a, b }));
            }
            count += 1;
        }
    }
    Ok(Ok(count))
}

pub(super) fn run(a: &Path, b: &Path, invocation: &Invocation) -> Result<(), Failure> {
    match compare(&mut Dump::open(a)?, &mut Dump::open(b)?)? {
        Ok(rows) => {
            let text = || format!("identical: {rows} rows, owners aside");
            invocation.output.report(&json!({ "identical": true, "rows": rows }), text)
        }
        Err(found) => {
            let place = format!(
                "time {}, entity {}, field {}",
                found.time,
                printable(&found.id),
                printable(&found.field)
            );
            let text =
                || format!("{place}\n  {}: {:?}\n  {}: {:?}", a.display(), found.a, b.display(), found.b);
            invocation.output.report(&found, text)?;
            Err(Error::new("the dumps differ").into())
        }
    }
}
