//! Splits text into rows of cells, each with its true line number.

use csv::{ReaderBuilder, StringRecord};

use super::error::{Cause, Fault};

/// Text in which every quoted cell is known to be whole.
pub(super) struct Table {
    bytes: Vec<u8>,
    separator: u8,
    first_line: usize,
}

impl Table {
    /// The csv crate takes any quoting at all: it lets an open quote swallow the rows below, and keeps a
    /// quote that follows a space. So the first is refused here, and the spaces are dropped.
    pub fn new(text: &str, separator: u8, first_line: usize) -> Result<Self, Fault> {
        let ends_cell = |byte: &u8| *byte == separator || *byte == b'\n';
        let padding = |bytes: &[u8]| {
            bytes.iter().take_while(|&&byte| byte != separator && matches!(byte, b' ' | b'\t')).count()
        };
        let (mut rest, mut bytes) = (text.as_bytes(), Vec::with_capacity(text.len()));
        while !rest.is_empty() {
            rest = &rest[padding(rest)..];
            if rest.starts_with(b"\"") {
                let closed = quoted_len(rest).map(|len| (len, len + padding(&rest[len..])));
                let Some((len, end)) = closed.filter(|&(_, end)| rest.get(end).is_none_or(ends_cell)) else {
                    return Err(
                        Cause::OpenQuote.at(first_line + bytes.iter().filter(|&&b| b == b'\n').count())
                    );
                };
                bytes.extend_from_slice(&rest[..len]);
                rest = &rest[end..];
            }
            let (cell, after) =
                rest.split_at(rest.iter().position(ends_cell).map_or(rest.len(), |end| end + 1));
            bytes.extend_from_slice(cell);
            rest = after;
        }
        Ok(Self { bytes, separator, first_line })
    }

    /// Each row but the empty lines, with the line on which it starts.
    pub fn records(&self) -> impl Iterator<Item = Result<(usize, StringRecord), Fault>> {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(self.separator).has_headers(false).flexible(true);
        builder.from_reader(&self.bytes[..]).into_records().map(|record| {
            let record = record.map_err(Cause::Unsplittable)?;
            // The crate's position is where it began to look, which is above any empty lines.
            let (byte, line) =
                record.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
            let empty_lines = self.bytes.iter().skip(byte).take_while(|&&byte| byte == b'\n').count();
            Ok((self.first_line + line - 1 + empty_lines, record))
        })
    }
}

/// The length of the quoted text that `bytes` starts with, if it closes. A doubled quote does not close it.
fn quoted_len(bytes: &[u8]) -> Option<usize> {
    let mut len = 0;
    while bytes.get(len) == Some(&b'"') {
        len += 2 + bytes[len + 1..].iter().position(|&byte| byte == b'"')?;
    }
    Some(len)
}
