//! A checkpoint as bytes, for any kind of store.
//!
//! What is saved must open in every later release, so it has types of its own, in `v1`, and the wire's can change
//! freely, all but the encoding of a record, which is stored as it is. `pack` and `unpack` name every field of both, so that a new one does not compile until it is provided for.

mod pack;
mod unpack;
mod v1;

use cellmesh_wire::checkpoint::Checkpoint;
use cellmesh_wire::zones::ZoneId;
use cellmesh_wire::{Reader, Tick};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The version that is written, of these bytes and of the tables that hold them.
pub const VERSION: u32 = 1;
/// The most bytes in one checkpoint.
pub const MAX_CHECKPOINT_BYTES: usize = 2 << 30;
/// The magic, the version and the checksum, which come before the body.
pub const HEADER_BYTES: usize = MAGIC.len() + size_of::<u32>() + blake3::OUT_LEN;

const MAGIC: [u8; 8] = *b"cellmesh";

/// What is wrong with a checkpoint. Its text goes on from "the checkpoint".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// Its bytes are not those that were saved.
    #[error("is corrupt or truncated: its checksum does not match")]
    Checksum,
    /// It has this version.
    #[error("is in format {0}, and this cellmesh reads up to format {VERSION}")]
    Version(u32),
    /// This part of it does not follow the format.
    #[error("is corrupt: its {0} cannot be read")]
    Malformed(&'static str),
    /// It is past [`MAX_CHECKPOINT_BYTES`].
    #[error("is larger than the limit of {} GiB", MAX_CHECKPOINT_BYTES >> 30)]
    TooLarge,
}

/// The bytes of a checkpoint.
pub fn encode(checkpoint: &Checkpoint) -> Result<Vec<u8>, FormatError> {
    let mut out = [&MAGIC[..], &VERSION.to_le_bytes(), &[0; blake3::OUT_LEN]].concat();
    put_zone(&mut out, checkpoint)?;
    for (name, zone) in &checkpoint.zones {
        put(&mut out, &name.to_string())?;
        put_zone(&mut out, zone)?;
    }
    let checksum = checksum(VERSION, &out[HEADER_BYTES..]);
    out[HEADER_BYTES - checksum.len()..HEADER_BYTES].copy_from_slice(&checksum);
    Ok(out)
}

fn put_zone(out: &mut Vec<u8>, zone: &Checkpoint) -> Result<(), FormatError> {
    let Checkpoint { schema, seed, incarnation, tick, entities, letters, searches, zones: _ } = zone;
    put(
        out,
        &v1::Head { schema: pack::schema(schema), seed: *seed, incarnation: *incarnation, tick: tick.0 },
    )?;
    put_list(out, entities.iter().map(pack::entity))?;
    put_list(out, letters.iter().map(pack::letter))?;
    put_list(out, searches.iter().map(pack::search))
}

/// The checkpoint in some bytes. Whatever they are, it does not panic, and its memory is in proportion to their length.
pub fn decode(bytes: &[u8]) -> Result<Checkpoint, FormatError> {
    let mut reader = Reader(bytes);
    let (Some(MAGIC), Some(version), Some(expected)) =
        (reader.array(), reader.array().map(u32::from_le_bytes), reader.array())
    else {
        return Err(FormatError::Malformed("header"));
    };
    match version {
        _ if checksum(version, reader.0) != expected => Err(FormatError::Checksum),
        VERSION => decode_body(reader.0),
        _ => Err(FormatError::Version(version)),
    }
}

/// Likewise, for what follows the header. A fuzzer starts here, as it cannot guess a checksum.
pub fn decode_body(mut body: &[u8]) -> Result<Checkpoint, FormatError> {
    if body.len() > MAX_CHECKPOINT_BYTES - HEADER_BYTES {
        return Err(FormatError::TooLarge);
    }
    let mut checkpoint = take_zone(&mut body)?;
    while !body.is_empty() {
        let name = take::<String>(&mut body, "end")?.parse::<ZoneId>().ok();
        // They are in order, so none comes twice.
        let last = checkpoint.zones.last().map_or(ZoneId::default(), |last| last.0.clone());
        let name = name.filter(|name| *name > last).ok_or(FormatError::Malformed("end"))?;
        checkpoint.zones.push((name, take_zone(&mut body)?));
    }
    Ok(checkpoint)
}

fn take_zone(body: &mut &[u8]) -> Result<Checkpoint, FormatError> {
    let v1::Head { schema, seed, incarnation, tick } = take(body, "schema")?;
    Ok(Checkpoint {
        schema: unpack::schema(schema),
        seed,
        incarnation,
        tick: Tick(tick),
        entities: take_list(body, "entities", unpack::entity)?,
        letters: take_list(body, "messages", unpack::letter)?,
        searches: take_list(body, "queries", unpack::search)?,
        zones: Vec::new(),
    })
}

fn checksum(version: u32, body: &[u8]) -> [u8; blake3::OUT_LEN] {
    blake3::Hasher::new().update(&version.to_le_bytes()).update(body).finalize().into()
}

fn put(out: &mut Vec<u8>, item: &impl Serialize) -> Result<(), FormatError> {
    postcard::to_io(item, &mut *out).expect("every stored type has a known length");
    if out.len() <= MAX_CHECKPOINT_BYTES { Ok(()) } else { Err(FormatError::TooLarge) }
}

/// One item at a time, so that the world is not in memory twice.
fn put_list(
    out: &mut Vec<u8>,
    mut items: impl ExactSizeIterator<Item: Serialize>,
) -> Result<(), FormatError> {
    put(out, &(items.len() as u64))?;
    items.try_for_each(|item| put(out, &item))
}

fn take<T: DeserializeOwned>(bytes: &mut &[u8], what: &'static str) -> Result<T, FormatError> {
    let (item, rest) = postcard::take_from_bytes(bytes).map_err(|_| FormatError::Malformed(what))?;
    *bytes = rest;
    Ok(item)
}

/// It makes room for the items that it has read, never for those that the count promises.
fn take_list<T: DeserializeOwned, U>(
    bytes: &mut &[u8],
    what: &'static str,
    unpack: fn(T) -> U,
) -> Result<Vec<U>, FormatError> {
    (0..take::<u64>(bytes, what)?).map(|_| take(bytes, what).map(unpack)).collect()
}
