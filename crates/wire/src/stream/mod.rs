//! The stream from a gateway to a client: quantized entities, as deltas against what the client has acknowledged.
//!
//! An update is one datagram: a [`Header`], then that many entries, in rising order of slot. An entry is the
//! number of slots skipped since the last, then a [`Head`], then unless it is a leave the entity's lanes.

mod bits;
mod layout;
mod quantize;

pub use bits::{BitReader, BitWriter, code_bits};
pub use layout::Layout;

use crate::schema::KindIndex;
use crate::{DecodeError, EntityId};

/// The number of an update period, counted from the start of the world. Zero is none.
pub type Frame = u32;

/// How many of an entity's states a gateway keeps as baselines, and so the most that a client needs to.
pub const HISTORY: usize = 16;
/// Slots are below this.
pub const MAX_SLOTS: u32 = 1 << 22;
/// The most entries in one update.
pub const MAX_ENTRIES: usize = (1 << COUNT_BITS) - 1;
const COUNT_BITS: u32 = 12;

/// The start of an update.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Header {
    /// Counts this client's updates from 1.
    pub number: u32,
    /// The period whose state it carries.
    pub frame: Frame,
    /// How many of the client's inputs the gateway has.
    pub inputs_received: u32,
    /// How many of them have had their tick.
    pub inputs_applied: u32,
    /// How many wait at the entity. The client holds back if that stays above zero.
    pub inputs_waiting: u8,
    /// The owner fields of the client's entity, until they are acknowledged.
    pub own_record: Option<Vec<u8>>,
    /// How many entries follow.
    pub entries: u32,
}

impl Header {
    /// Writes the header. Its length does not depend on `entries`.
    pub fn write(&self, out: &mut BitWriter) {
        for word in [self.number, self.frame, self.inputs_received] {
            out.put(word.into(), 32);
        }
        out.put_code(self.inputs_received.wrapping_sub(self.inputs_applied));
        out.put_code(self.inputs_waiting.into());
        out.put(self.own_record.is_some().into(), 1);
        if let Some(record) = &self.own_record {
            out.put_blob(record);
        }
        out.put(self.entries.into(), COUNT_BITS);
    }

    /// Reads a header.
    pub fn read(bits: &mut BitReader<'_>) -> Result<Self, DecodeError> {
        let [number, frame, inputs_received] = [(); 3].map(|()| bits.get(32) as u32);
        let inputs_applied = inputs_received.wrapping_sub(bits.get_code());
        let inputs_waiting = bits.get_code() as u8;
        let own_record = (bits.get(1) == 1).then(|| bits.get_blob());
        let entries = bits.get(COUNT_BITS) as u32;
        bits.check("update header")?;
        Ok(Self { number, frame, inputs_received, inputs_applied, inputs_waiting, own_record, entries })
    }
}

/// What an entry does to its slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Head {
    /// `0`, then a code: changes since the state this many frames ago, at least one.
    Delta(u32),
    /// `10`, 64 bits, a code: this entity is in the slot, and its lanes are changes since all zero.
    Enter(EntityId, KindIndex),
    /// `11`: the slot is empty.
    Leave,
}

impl Head {
    /// Writes the head.
    #[inline]
    pub fn write(self, out: &mut BitWriter) {
        match self {
            Self::Delta(age) => {
                out.put(0, 1);
                out.put_code(age - 1);
            }
            Self::Enter(id, kind) => {
                out.put(0b01, 2);
                out.put_long(id.0, 64);
                out.put_code(kind.into());
            }
            Self::Leave => out.put(0b11, 2),
        }
    }

    /// Reads a head.
    #[inline]
    pub fn read(bits: &mut BitReader<'_>) -> Self {
        if bits.get(1) == 0 {
            Self::Delta(bits.get_code().saturating_add(1))
        } else if bits.get(1) == 0 {
            Self::Enter(EntityId(bits.get_long(64)), bits.get_code().try_into().unwrap_or(KindIndex::MAX))
        } else {
            Self::Leave
        }
    }
}
