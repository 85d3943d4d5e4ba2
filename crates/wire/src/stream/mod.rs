//! The stream from a gateway to a client: quantized entities, predicted from what the client has acknowledged.
//!
//! docs/protocol.md specifies it. An update is one datagram: a [`Header`], the entities that leave, those that
//! enter, two lists of those that change, the messages from nearby, and a [`Sweep`] and a list of what is still right.

mod bits;
mod delta;
mod handles;
mod header;
mod layout;
mod motion;
mod predict;
mod quantize;
mod residual;

pub use bits::{BitReader, BitWriter, WORD_BITS, code_bits};
pub use delta::Current;
pub use handles::{Spacing, read_handles};
pub use header::{Header, Progress, Sweep};
pub use layout::{Lane, Layout};
pub use motion::Motion;
pub use predict::Baseline;

/// The number of an update period, counted from the start of the world. Zero is none.
pub type Frame = u32;

/// An entity's number in one client's view. They are few and dense, so they cost few bits.
pub type Handle = u16;

/// Handles are below this.
pub const MAX_HANDLES: usize = Handle::MAX as usize;
/// How many of an entity's states a gateway keeps to predict from.
pub const HISTORY: usize = 16;
/// The most updates that may be on their way to a client, or unacknowledged.
pub const UPDATE_WINDOW: u32 = 1024;
