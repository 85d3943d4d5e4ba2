//! Asking the processor for memory before it is needed.
//!
//! A gateway goes through thousands of clients in each frame, and a client's state has left the cache by its next
//! turn. Waiting for it a line at a time took two thirds of `bench stream`.

const LINE_BYTES: usize = 64;

#[inline(always)]
fn fetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: a prefetch is a hint, which changes nothing and cannot fault whatever the address. It needs SSE, which
    // every x86-64 processor has.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Begins to fetch so many bytes from an address, which need not be valid.
#[inline(always)]
pub fn prefetch_at<T>(start: *const T, bytes: usize) {
    let (start, skew) = (start.cast::<u8>(), start.addr() % LINE_BYTES);
    for line in 0..(skew + bytes).div_ceil(LINE_BYTES) {
        fetch_line(start.wrapping_add(line * LINE_BYTES));
    }
}

/// Begins to fetch a value or a slice.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    if size_of_val(value) > 0 {
        prefetch_at(std::ptr::from_ref(value).cast::<u8>(), size_of_val(value));
    }
}
