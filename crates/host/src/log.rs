//! A cell's log: all that it was given in each tick, and a hash of what its entities became.
//!
//! It comes in segments. Each has a seal, which signs its bytes and the seal before. A host's also begins with a snapshot,
//! so that it can be replayed alone. A cluster's cell depends on too much for that, and is replayed from its start.
//!
//! A file is [`MAGIC`], the format's version in two bytes, and records, each behind its length in four. The replay needs the
//! very build that wrote it, so there is no migration.

use std::convert::identity;
use std::io::{self, Read};

use bytes::Bytes;
use cellmesh_cell::{Call, Cell};
use cellmesh_wire::feed::Errands;
use cellmesh_wire::zones::{Standing, ZoneId};
use cellmesh_wire::{CellId, EntityId, Tick, Time, decode, encode};
use serde::{Deserialize, Serialize};

use crate::audit::Evidence;
use crate::keys::{Foundation, Hash, Key, Notary, Permit, Recipe, hash};
use crate::statement::{Pen, Reader, Says, Seal, Signed};

/// How a file begins.
pub const MAGIC: &[u8; 12] = b"cellmesh log";
const VERSION: u16 = 1;
const MAX_RECORD_BYTES: u32 = 1 << 30;
/// How much of the world's time one segment has.
pub(crate) const SEGMENT_S: f64 = 2.0;

/// Something that a cell was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Input {
    Hosts(Vec<CellId>),
    /// Another host's update, shipment or far query.
    Heard(Signed),
    Errands(Errands),
    Move(EntityId, CellId),
    Recall(CellId),
    /// The last good seal of a host that has gone, and the snapshot that it closed with.
    Estate(Signed, Bytes),
    /// For a host, only the end of a job.
    Call(Call),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub tick: Tick,
    pub inputs: Vec<Input>,
    pub became: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Body {
    /// The host's own, then those of all that it has heard.
    pub permits: Vec<Permit>,
    pub opening: Bytes,
    pub entries: Vec<Entry>,
}

/// Some ticks of one cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Segment {
    pub(crate) seal: Signed,
    pub(crate) body: Bytes,
}

/// How a cluster's cell was started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    /// Its game.
    pub recipe: Recipe,
    /// Its zone.
    pub zone: (ZoneId, Standing),
    /// The time on its clock.
    pub started: Time,
}

/// One thing in a file. The first says what the others belong to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    /// A cooperative world, and the host that has written the file, or that its evidence is against.
    World(Foundation, CellId),
    /// A cluster's cell.
    Cell(Recording),
    /// Of the writer's log, or of one that it has witnessed.
    Segment(Segment),
    /// What a ward has said to others, a sample of what any host has, or a suspicion of the writer's.
    Statement(Signed),
    /// Against a host.
    Evidence(Evidence),
}

/// The bytes with which a file begins.
pub fn file_header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

impl Record {
    /// As a file has it.
    pub fn to_bytes(&self) -> Vec<u8> {
        let bytes = encode(self);
        [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat()
    }
}

/// The records in a file. One that is cut short at the end, as by a crash, ends it.
pub fn read_file(mut file: impl Read) -> Result<impl Iterator<Item = Result<Record, String>>, String> {
    let mut header = [0; MAGIC.len() + 2];
    match file.read_exact(&mut header) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error.to_string()),
        _ if !header.starts_with(MAGIC) => return Err("it is not a cellmesh log".into()),
        _ if header[..] != file_header() => {
            return Err("it was written by another version of cellmesh".into());
        }
        _ => {}
    }
    let (mut count, mut has_failed) = (0, false);
    Ok(std::iter::from_fn(move || {
        let (mut length, mut bytes) = ([0; 4], Vec::new());
        file.read_exact(&mut length).ok().filter(|()| !has_failed)?;
        let length = u32::from_le_bytes(length).min(MAX_RECORD_BYTES);
        let record = match (&mut file).take(length.into()).read_to_end(&mut bytes) {
            Ok(read) if read < length as usize => return None,
            Ok(_) => decode(&bytes, "record").map_err(|_| format!("record {} is damaged", count + 1)),
            Err(error) => Err(error.to_string()),
        };
        (count, has_failed) = (count + 1, record.is_err());
        Some(record)
    }))
}

/// The segment that is being written.
#[derive(Debug)]
pub(crate) struct Chain {
    number: u64,
    after: Tick,
    previous: Hash,
    pub body: Body,
}

impl Chain {
    pub fn new(after: Tick, own: Permit, opening: Bytes) -> Self {
        Self {
            number: 0,
            after,
            previous: [0; 32],
            body: Body { permits: vec![own], opening, entries: Vec::new() },
        }
    }

    pub fn has_estate(&self) -> bool {
        self.body
            .entries
            .iter()
            .flat_map(|entry| &entry.inputs)
            .any(|input| matches!(input, Input::Estate(..)))
    }

    pub fn vouch_for(&mut self, permit: Permit) {
        if self.body.permits.iter().all(|known| known.host != permit.host) {
            self.body.permits.push(permit);
        }
    }

    /// Closes the segment as it stands, and goes on with it.
    pub fn draft(&self, pen: &Pen, closing: &[u8]) -> Option<Segment> {
        let (tick, body) = (self.body.entries.last()?.tick, (pen.filter)(encode(&self.body)));
        let Self { number, after, previous, .. } = *self;
        let seal = Seal {
            number,
            after,
            previous,
            body: hash(&body),
            opening: hash(&self.body.opening),
            closing: hash(closing),
        };
        Some(Segment { seal: pen.sign(tick, Says::Seal(seal.into())).signed, body })
    }

    /// Closes it, unless it is empty, and opens the next.
    pub fn seal(&mut self, pen: &Pen, closing: Bytes) -> Option<Segment> {
        let segment = self.draft(pen, &closing)?;
        (self.number, self.after, self.previous) =
            (self.number + 1, self.body.entries.last()?.tick, hash(&segment.seal.body));
        self.body.permits.truncate(1);
        (self.body.opening, self.body.entries) = (closing, Vec::new());
        Some(segment)
    }
}

/// Writes the log of a cluster's cell.
pub struct Recorder {
    /// Its key is no secret: such a log guards against damage, and not against its writer.
    pen: Pen,
    chain: Chain,
    period: i64,
}

impl Recorder {
    /// Begins one for a cell that has yet to be called.
    pub fn new(cell: &mut Cell) -> Self {
        cell.keep_tape();
        let (key, host) = (Key::new([0; 32]), CellId(1));
        let chain = Chain::new(Tick::LONG_AGO, Permit::new(&key, host, key.public()), Bytes::new());
        let pen = Pen {
            reader: Reader { world: [0; 32], notary: Notary::default() },
            key,
            host,
            life: Default::default(),
            filter: identity,
        };
        Self { pen, chain, period: cell.schema().rules.ticks_in(SEGMENT_S) }
    }

    /// Notes a tick that has just ended, and gives the segment that this has filled.
    pub fn note_tick(&mut self, tick: Tick, cell: &mut Cell) -> Option<Segment> {
        let inputs = cell.take_tape().into_iter().map(Input::Call).collect();
        self.chain.body.entries.push(Entry { tick, inputs, became: cell.digest() });
        (self.chain.body.entries.len() as i64 >= self.period).then(|| self.finish()).flatten()
    }

    /// The ticks since the last segment.
    pub fn finish(&mut self) -> Option<Segment> {
        self.chain.seal(&self.pen, Bytes::new())
    }
}
