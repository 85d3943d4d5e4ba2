//! Turns a file's bytes into text whose lines end in `\n`.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::MAX_FILE_BYTES;
use super::error::{Cause, Fault};

/// How much of a file with no byte-order mark is examined for UTF-16.
const SNIFFED_BYTES: usize = 512;
/// How files start that people mistake for CSV.
const OTHER_FORMATS: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "a spreadsheet or a zip archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"\x1f\x8b", "a gzip archive"),
    (b"PAR1\x15", "a Parquet file"),
    (b"\xff\xfe\0\0", "UTF-32"),
    (b"\0\0\xfe\xff", "UTF-32"),
];
/// Old Windows tools end a file with this.
const END_OF_FILE: char = '\x1a';

pub(super) fn decode(bytes: &[u8]) -> Result<String, Fault> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Cause::TooLarge.into());
    }
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(start, _)| bytes.starts_with(start)) {
        return Err(Cause::OtherFormat(format).into());
    }
    let (encoding, mark_bytes) = Encoding::for_bom(bytes).unwrap_or_else(|| (guess(bytes), 0));
    let (text, broken) = encoding.decode_without_bom_handling(&bytes[mark_bytes..]);
    let text = text.trim_end_matches(END_OF_FILE).replace("\r\n", "\n").replace('\r', "\n");

    let line_at = |offset: usize| 1 + text[..offset].matches('\n').count();
    // Other control characters may stand in a dump's text columns.
    let is_binary = |c: char| c == '\0' && broken || c < '\t' && encoding == WINDOWS_1252;
    if let Some((offset, c)) = text.char_indices().find(|&(_, c)| is_binary(c)) {
        return Err(Cause::Binary(c.into()).at(line_at(offset)));
    }
    if broken {
        let offset = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        return Err(Cause::BrokenEncoding(encoding.name()).at(line_at(offset)));
    }
    if text.trim().is_empty() { Err(Cause::Empty.into()) } else { Ok(text) }
}

fn guess(bytes: &[u8]) -> &'static Encoding {
    // A table is mostly digits, and in UTF-16 each has a zero byte on the same side.
    let pairs = bytes[..bytes.len().min(SNIFFED_BYTES)].chunks_exact(2);
    let mostly_zero = |side: usize| {
        2 * pairs.clone().filter(|pair| pair[side] == 0 && pair[1 - side] != 0).count() > pairs.len()
    };
    if mostly_zero(1) {
        UTF_16LE
    } else if mostly_zero(0) {
        UTF_16BE
    } else if str::from_utf8(bytes).is_ok() || bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii()) {
        // A file that is only partly UTF-8 is refused: as Windows-1252 one name would become two.
        UTF_8
    } else {
        WINDOWS_1252
    }
}

/// Without the spaces, and the marks of no width, that editors and joined files leave round a cell.
pub(super) fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'))
}
