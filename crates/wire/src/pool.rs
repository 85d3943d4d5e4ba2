//! Short byte strings cut from shared blocks, so that an input or a message costs no allocation of its own.
//!
//! This is an allocator and not state: no machine can tell where its bytes lie. A block is used again once all its
//! strings have been dropped, so one that is kept holds on to a block at most.

use std::cell::{Cell, RefCell};
use std::fmt;

use bytes::{Bytes, BytesMut};
use serde::Deserializer;
use serde::de::Visitor;

const BLOCK_BYTES: usize = 4096;
/// A longer string would waste much of a block, and is allocated by itself.
const MAX_POOLED_BYTES: usize = BLOCK_BYTES / 4;
const MAX_SCRATCH_BYTES: usize = 4 << 20;

thread_local! {
    static BLOCK: RefCell<BytesMut> = RefCell::default();
    static SCRATCH: Cell<Vec<u8>> = Cell::default();
}

/// The bytes that `append` writes.
pub fn write(append: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut scratch = SCRATCH.take();
    scratch.clear();
    append(&mut scratch);
    let bytes = copy(&scratch);
    SCRATCH.set(if scratch.capacity() <= MAX_SCRATCH_BYTES { scratch } else { Vec::new() });
    bytes
}

/// A copy of some bytes.
pub fn copy(bytes: &[u8]) -> Bytes {
    if bytes.is_empty() || bytes.len() > MAX_POOLED_BYTES {
        return Bytes::copy_from_slice(bytes);
    }
    BLOCK.with_borrow_mut(|block| {
        if !block.try_reclaim(bytes.len()) {
            *block = BytesMut::with_capacity(BLOCK_BYTES);
        }
        block.extend_from_slice(bytes);
        block.split().freeze()
    })
}

/// Decodes bytes into the pool, for a field's `deserialize_with`.
pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    struct Pooled;

    impl Visitor<'_> for Pooled {
        type Value = Bytes;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("bytes")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Bytes, E> {
            Ok(copy(bytes))
        }
    }

    deserializer.deserialize_bytes(Pooled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_share_blocks_and_keep_their_bytes() {
        let copies: Vec<_> = (0..=255).map(|byte| copy(&[byte; 64])).collect();
        assert!((0..=255).zip(&copies).all(|(byte, copy)| **copy == [byte; 64]));
        let breaks = copies.windows(2).filter(|pair| pair[0].as_ptr_range().end != pair[1].as_ptr()).count();
        assert!(breaks <= 256 * 64 / BLOCK_BYTES);
        assert_eq!(*copy(&[7; 2 * BLOCK_BYTES]), [7; 2 * BLOCK_BYTES]);
    }
}
