//! A workload's figures as text: the keys of its JSON, with a table for each list.

use std::fmt::Write;

use serde_json::Value;

use crate::commands::output::figures;

/// A number to four significant digits.
pub(super) fn rounded(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}

/// The value that a share of some values lie below; 0 if there are none.
pub(super) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let place = (values.len().saturating_sub(1) as f64 * share).round() as usize;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(place, f64::total_cmp).1 }
}

fn words(key: &str) -> String {
    key.replace('_', " ")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        _ => value.to_string(),
    }
}

fn table(rows: &[Value]) -> String {
    let rows = rows.iter().filter_map(Value::as_object);
    let titles: Vec<_> = rows.clone().take(1).flat_map(|row| row.keys()).map(|key| words(key)).collect();
    let lines: Vec<Vec<_>> =
        [titles].into_iter().chain(rows.map(|row| row.values().map(cell).collect())).collect();
    let width =
        |column: usize| lines.iter().filter_map(|line| line.get(column)).map(String::len).max().unwrap_or(0);
    lines.iter().fold("\n".to_owned(), |mut text, line| {
        for (column, cell) in line.iter().enumerate() {
            let _ =
                write!(text, "{}{cell:>width$}", if column == 0 { "" } else { "  " }, width = width(column));
        }
        text + "\n"
    })
}

pub(super) fn describe(report: &Value) -> String {
    let entries = || report.as_object().into_iter().flatten();
    let names: Vec<_> =
        entries().filter(|entry| !entry.1.is_array()).map(|(key, value)| (words(key), value)).collect();
    let pairs: Vec<_> = names.iter().map(|(name, value)| (&**name, cell(value))).collect();
    entries().filter_map(|entry| entry.1.as_array()).fold(figures(&pairs), |text, rows| text + &table(rows))
}
