//! A record: the exact values of an entity's or a message's fields. Checkpoints hold them as they are, so a
//! change to this encoding is a new format of the store.
//!
//! Each field is its tag (4 bytes), a varint of its length shifted left by two with its audience in the low bits,
//! and its value. So a build can skip, filter and carry along the fields that it does not know.

use bytes::Bytes;

use crate::schema::{Audience, Audiences, Field};
use crate::value::Value;
use crate::{DecodeError, Reader, Tag, pool, put_varint};

/// The most bytes that a field takes besides its value.
pub const FIELD_OVERHEAD_BYTES: usize = 7;

/// One field of a record.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// Which field it is.
    pub tag: Tag,
    /// Who reads it.
    pub audience: Audience,
    /// Its value.
    pub value: &'a [u8],
    /// Its header and value.
    pub whole: &'a [u8],
}

/// The fields of a record, up to the first broken one.
#[inline]
pub fn entries(record: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    let mut reader = Reader(record);
    std::iter::from_fn(move || {
        let start = reader.0;
        let tag = Tag(u32::from_le_bytes(reader.array()?));
        let header = reader.varint()?;
        let value = reader.bytes(usize::try_from(header >> 2).ok()?)?;
        let audience =
            [Audience::Everyone, Audience::Owner, Audience::Server, Audience::Private][header as usize & 3];
        Some(Entry { tag, audience, value, whole: &start[..start.len() - reader.0.len()] })
    })
}

/// The value of one field.
pub fn find(record: &[u8], tag: Tag) -> Option<&[u8]> {
    entries(record).find(|entry| entry.tag == tag).map(|entry| entry.value)
}

/// Appends a field whose value `write` appends.
#[inline]
pub fn push(record: &mut Vec<u8>, tag: Tag, audience: Audience, write: impl FnOnce(&mut Vec<u8>)) {
    record.extend_from_slice(&tag.0.to_le_bytes());
    let header_at = record.len();
    record.push(0);
    write(record);
    let header = ((record.len() - header_at - 1) as u64) << 2 | audience as u64;
    if header < 0x80 {
        record[header_at] = header as u8;
    } else {
        lengthen_header(record, header_at, header);
    }
}

/// Replaces a header's one byte by as many as it needs.
fn lengthen_header(record: &mut Vec<u8>, header_at: usize, header: u64) {
    record.remove(header_at);
    let value_end = record.len();
    put_varint(record, header);
    let header_bytes = record.len() - value_end;
    record[header_at..].rotate_right(header_bytes);
}

/// Whether some audiences read the same in two records.
pub fn reads_alike(one: &[u8], other: &[u8], audiences: Audiences) -> bool {
    let read =
        |record| entries(record).filter(move |each| audiences.has(each.audience)).map(|each| each.whole);
    one == other || read(one).eq(read(other))
}

/// Appends the fields that some audiences read.
pub fn filter(record: &[u8], audiences: Audiences, out: &mut Vec<u8>) {
    // Fields for one audience mostly stand together, and are copied together.
    let (mut start, mut end) = (0, 0);
    for entry in entries(record) {
        if !audiences.has(entry.audience) {
            if start < end {
                out.extend_from_slice(&record[start..end]);
            }
            start = end + entry.whole.len();
        }
        end += entry.whole.len();
    }
    out.extend_from_slice(&record[start..end]);
}

/// Appends a blank for each of `fields` that the record lacks, as one that an older build wrote may.
pub fn complete(record: &mut Vec<u8>, fields: &[Field]) {
    for field in fields {
        if find(record, field.tag).is_none() {
            push(record, field.tag, field.audience, |out| field.ty.write_blank(out));
        }
    }
}

/// The fields of an untrusted record that the schema knows, if each is within its type and has finite numbers.
pub fn vetted(record: &[u8], fields: &[Field]) -> Result<Bytes, DecodeError> {
    let (mut length, mut is_clean, mut expected) = (0, true, fields.iter());
    for entry in entries(record) {
        length += entry.whole.len();
        is_clean &=
            expected.next().is_some_and(|field| (field.tag, field.audience) == (entry.tag, entry.audience))
                && entry.whole.len() <= entry.value.len() + FIELD_OVERHEAD_BYTES;
    }
    if length != record.len() {
        return Err(DecodeError("record"));
    }
    let known = || fields.iter().filter_map(|field| Some((field, find(record, field.tag)?)));
    for (field, value) in known() {
        if !Value::read(&field.ty, value)?.is_finite() {
            return Err(DecodeError("number: it is not finite"));
        }
    }
    Ok(match is_clean {
        true => pool::copy(record),
        false => pool::write(|clean| {
            known().for_each(|(field, value)| {
                push(clean, field.tag, field.audience, |out| out.extend_from_slice(value))
            })
        }),
    })
}
