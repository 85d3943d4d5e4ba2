//! Hashes that are the same on every platform and in every release: ids, random numbers and homes rest on them.

use crate::{CellId, EntityId, Tick};

/// A well-mixed word as a number from 0 up to 1.
#[inline]
pub fn share(word: u64) -> f64 {
    (word >> 11) as f64 / (1u64 << 53) as f64
}

/// Scrambles one word (the SplitMix64 finaliser, a bijection).
#[inline]
pub const fn scramble(word: u64) -> u64 {
    let word = word.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// Hashes words in order.
#[inline]
pub fn of_words(words: &[u64]) -> u64 {
    words.iter().fold(0, |hash, word| scramble(hash ^ word))
}

/// Hashes bytes, continuing from `hash`.
pub fn of_bytes(hash: u64, bytes: &[u8]) -> u64 {
    bytes.chunks(8).fold(scramble(hash ^ bytes.len() as u64), |hash, chunk| {
        let mut word = [0; 8];
        word[..chunk.len()].copy_from_slice(chunk);
        scramble(hash ^ u64::from_le_bytes(word))
    })
}

/// The id of the `index`th thing that `parent` makes in a tick. It fits a signed 64-bit column, and is not zero.
pub fn derive_id(seed: u64, parent: u64, tick: Tick, index: u32) -> EntityId {
    EntityId((of_words(&[seed, parent, tick.0 as u64, index.into()]) >> 1).max(1))
}

/// The cell that is home to a key, by rendezvous hash: a cell that comes or goes moves only its own share.
pub fn home_of(key: u64, cells: &[CellId]) -> Option<CellId> {
    let key = scramble(key);
    cells.iter().copied().max_by_key(|cell| scramble(key ^ u64::from(cell.0)))
}
