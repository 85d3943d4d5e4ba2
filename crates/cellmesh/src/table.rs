//! Entities as rows: what `dump`, `sim --dump` and `watch` write.

use std::io::{self, Write};

use cellmesh_wire::control::Row;
use cellmesh_wire::schema::{Audience, Field, Kind, KindIndex, Scalar, Schema, Shape};
use cellmesh_wire::value::Value;
use cellmesh_wire::{CellId, EntityId, Tick, record};
use glam::DVec3;

/// The columns in which a trace has its rotation.
const ROTATION: [&str; 4] = ["qx", "qy", "qz", "qw"];

/// Rows of text, as CSV or as `{"columns": [...], "rows": [[...], ...]}`. The first row is the header.
pub(crate) enum Sheet<W: Write> {
    Csv(Box<csv::Writer<W>>),
    Json { out: W, written: usize },
}

impl<W: Write> Sheet<W> {
    pub fn new(out: W, json: bool) -> Self {
        if json { Self::Json { out, written: 0 } } else { Self::Csv(Box::new(csv::Writer::from_writer(out))) }
    }

    pub fn write(&mut self, row: &[impl AsRef<str>]) -> io::Result<()> {
        let row = row.iter().map(AsRef::as_ref);
        match self {
            Self::Csv(writer) => writer.write_record(row).map_err(|error| match error.into_kind() {
                csv::ErrorKind::Io(error) => error,
                other => io::Error::other(format!("{other:?}")),
            }),
            Self::Json { out, written } => {
                let lead = ["{\"columns\":", ",\"rows\":[", ","][(*written).min(2)];
                *written += 1;
                write!(out, "{lead}{}", serde_json::json!(row.collect::<Vec<_>>()))
            }
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Csv(writer) => writer.flush(),
            Self::Json { out, .. } => out.flush(),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let Self::Json { out, written } = &mut self {
            writeln!(out, "{}]}}", if *written == 1 { ",\"rows\":[" } else { "" })?;
        }
        self.flush()
    }
}

/// One entity at one time.
pub(crate) struct Line<'a> {
    pub time: f64,
    pub id: EntityId,
    pub kind: KindIndex,
    pub cell: Option<CellId>,
    pub at: Option<DVec3>,
    pub record: &'a [u8],
}

pub(crate) struct Table<W: Write> {
    pub sheet: Sheet<W>,
    schema: Schema,
    columns: Vec<String>,
    /// For each kind, each of its fields that is written, and the columns that it fills.
    places: Vec<Vec<(Field, Vec<usize>)>>,
}

impl<W: Write> Table<W> {
    /// Writes the header for every field, and for the owners.
    pub fn of_dump(schema: &Schema, sheet: Sheet<W>) -> io::Result<Self> {
        Self::new(schema, sheet, &["time", "id", "kind", "cell", "x", "y", "z"], |_| true)
    }

    /// Writes the header for what a spectator is sent.
    pub fn of_view(schema: &Schema, sheet: Sheet<W>) -> io::Result<Self> {
        Self::new(schema, sheet, &["time", "id", "kind", "x", "y", "z"], |field| {
            field.audience == Audience::Everyone
        })
    }

    fn new(
        schema: &Schema,
        mut sheet: Sheet<W>,
        first: &[&str],
        shows: fn(&Field) -> bool,
    ) -> io::Result<Self> {
        let mut columns: Vec<String> = first.iter().map(|&name| name.into()).collect();
        let mut column = |name: &str| {
            columns.iter().position(|known| known == name).unwrap_or_else(|| {
                columns.push(name.into());
                columns.len() - 1
            })
        };
        let mut place = |kind: &Kind| {
            let fields = kind.fields.iter().filter(|field| shows(field));
            let is_rotation = |field: &&Field| {
                matches!(field.ty.scalar, Scalar::Rotation(_)) && field.ty.shape == Shape::One
            };
            let has_room = kind.fields.iter().all(|field| !ROTATION.contains(&&*field.name));
            let rotation = fields.clone().find(is_rotation).filter(|_| has_room);
            let mut columns_of = |field: &Field| match rotation == Some(field) {
                true => ROTATION.map(&mut column).to_vec(),
                false => vec![column(&field.name)],
            };
            fields.map(|field| (field.clone(), columns_of(field))).collect()
        };
        let places = schema.kinds.iter().map(&mut place).collect();
        sheet.write(&columns.iter().map(|name| as_text(name)).collect::<Vec<_>>())?;
        Ok(Self { sheet, schema: schema.clone(), columns, places })
    }

    pub fn write(&mut self, line: &Line<'_>) -> io::Result<()> {
        let Some(kind) = self.schema.kind(line.kind) else { return Ok(()) };
        let mut row = vec![line.time.to_string(), line.id.to_string(), as_text(&kind.name)];
        row.extend(line.cell.map(|cell| cell.to_string()));
        row.extend(
            line.at
                .filter(|_| kind.body.is_some())
                .iter()
                .flat_map(DVec3::to_array)
                .map(|part| part.to_string()),
        );
        row.resize(self.columns.len(), String::new());
        for (field, columns) in &self.places[usize::from(line.kind)] {
            match record::find(line.record, field.tag).and_then(|bytes| Value::read(&field.ty, bytes).ok()) {
                Some(Value::Rotation(rotation)) if columns.len() > 1 => {
                    columns
                        .iter()
                        .zip(rotation.to_array())
                        .for_each(|(&column, part)| row[column] = part.to_string());
                }
                Some(Value::Text(text) | Value::Enum(_, text)) => row[columns[0]] = as_text(text),
                Some(value) => row[columns[0]] = value.to_string(),
                None => {}
            }
        }
        self.sheet.write(&row)
    }

    pub fn write_world<'a>(&mut self, tick: Tick, rows: impl IntoIterator<Item = &'a Row>) -> io::Result<()> {
        let time = self.schema.rules.seconds_at(tick);
        rows.into_iter().try_for_each(|&Row { id, kind, cell, at, ref record, .. }| {
            self.write(&Line { time, id, kind, cell: Some(cell), at: Some(at), record })
        })
    }
}

/// Puts an apostrophe before what a spreadsheet would run as a formula, and so before an apostrophe too.
fn as_text(text: &str) -> String {
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    let is_live = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n', '\'']);
    if is_live && !is_number { format!("'{text}") } else { text.into() }
}
