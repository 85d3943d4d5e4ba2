//! Buffers that return to their thread when the last piece cut from them is dropped.
//!
//! quinn-proto takes and gives reference-counted bytes, which would otherwise cost two allocations a packet. Each buffer
//! holds one packet or message, so bytes that are kept for long hold on to nothing else.

use std::cell::RefCell;
use std::collections::VecDeque;

use bytes::BytesMut;

/// What is longer than the last gets an allocation of its own.
const SIZES: [usize; 6] = [128, 512, 1536, 8 << 10, 32 << 10, 128 << 10];
/// The most bytes of buffers of one size that a thread keeps.
const MAX_SHELF_BYTES: usize = 2 << 20;

thread_local! {
    /// For each size a handle on each buffer, with the last one lent at the back.
    static SHELVES: RefCell<[VecDeque<BytesMut>; SIZES.len()]> =
        const { RefCell::new([const { VecDeque::new() }; SIZES.len()]) };
}

/// An empty buffer with room for `bytes`.
pub(crate) fn take(bytes: usize) -> BytesMut {
    let class = SIZES.iter().position(|size| bytes <= *size);
    // A client may be dropped, and say goodbye, after its thread's shelves have gone.
    let lent = class.and_then(|class| {
        SHELVES.try_with(|shelves| lend(&mut shelves.borrow_mut()[class], SIZES[class])).ok()
    });
    lent.unwrap_or_else(|| BytesMut::with_capacity(bytes))
}

pub(crate) fn copy(bytes: &[u8]) -> BytesMut {
    let mut buffer = take(bytes.len());
    buffer.extend_from_slice(bytes);
    buffer
}

fn lend(shelf: &mut VecDeque<BytesMut>, size: usize) -> BytesMut {
    // The newest is still in the cache, and the oldest is the likeliest to be free.
    let mut handle = shelf
        .pop_back_if(|newest| newest.try_reclaim(size))
        .or_else(|| shelf.pop_front_if(|oldest| oldest.try_reclaim(size)))
        .unwrap_or_else(|| {
            let busy = shelf.pop_front();
            shelf.extend(busy.filter(|_| (shelf.len() + 2) * size <= MAX_SHELF_BYTES));
            BytesMut::with_capacity(size)
        });
    let buffer = handle.split_off(0);
    shelf.push_back(handle);
    buffer
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_lent_again_only_when_its_last_piece_is_dropped() {
        let kept = copy(b"first").freeze().slice(1..);
        let second = copy(b"other").as_ptr();
        assert_eq!((copy(b"third").as_ptr(), &kept[..]), (second, &b"irst"[..]));
    }

    #[test]
    fn a_shelf_is_bounded_however_many_buffers_are_out() {
        let out: Vec<_> = (0..100).map(|_| take(SIZES[5])).collect();
        assert_eq!(SHELVES.with_borrow(|shelves| shelves[5].len()), MAX_SHELF_BYTES / SIZES[5]);
        drop(out);
    }
}
