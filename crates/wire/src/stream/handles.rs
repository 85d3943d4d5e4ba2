//! Lists of handles: a count, then the gaps between them in a Rice code.

use super::{BitReader, BitWriter, Handle, MAX_HANDLES, code_bits};

/// How a list is coded: each gap is its high part in zeros, a one, and this many low bits.
#[derive(Clone, Copy, Debug)]
pub struct Spacing(u32);

impl Spacing {
    /// The best for so many handles, all below `end`.
    #[inline]
    pub fn of(count: usize, end: usize) -> Self {
        Self((end.saturating_sub(count) / count.max(1)).max(1).ilog2())
    }

    /// The bits of one handle that comes `gap` after the last.
    #[inline]
    pub fn bits(self, gap: usize) -> usize {
        self.0 as usize + 1 + (gap >> self.0)
    }

    /// The bits before the first handle.
    pub fn head_bits(self, count: usize) -> usize {
        (code_bits(count as u32, 0) + if count == 0 { 0 } else { code_bits(self.0, 0) }) as usize
    }

    /// The most bits that a list takes.
    pub fn list_bits(self, count: usize, end: usize) -> usize {
        let gaps = if count == 0 { 0 } else { count * self.bits(0) + (end.saturating_sub(count) >> self.0) };
        self.head_bits(count) + gaps
    }

    #[inline]
    fn write_head(self, count: usize, out: &mut BitWriter) {
        out.put_code(count as u32, 0);
        if count > 0 {
            out.put_code(self.0, 0);
        }
    }

    /// Writes handles that are at hand as a map too, with a bit for each.
    pub fn write_set(self, handles: &[Handle], map: &[u64], out: &mut BitWriter) {
        let (0, Some(&last)) = (self.0, handles.last()) else {
            return self.write(handles.iter().copied(), out);
        };
        self.write_head(handles.len(), out);
        for first in (0..=u32::from(last)).step_by(32) {
            let half = (map[first as usize / 64] >> (first % 64)) as u32;
            out.put(half.into(), (u32::from(last) + 1 - first).min(32));
        }
    }

    /// Writes handles, which must rise.
    #[inline]
    pub fn write(self, handles: impl ExactSizeIterator<Item = Handle>, out: &mut BitWriter) {
        self.write_head(handles.len(), out);
        if self.0 == 0 {
            return write_map(handles, out);
        }
        // Several gaps are gathered for each write.
        let (mut next, mut word, mut used) = (0, 0, 0);
        for handle in handles.map(u32::from) {
            let gap = handle - std::mem::replace(&mut next, handle + 1);
            let (zeros, low) = (gap >> self.0, u64::from(gap & !(u32::MAX << self.0)));
            if used + zeros + self.0 >= super::WORD_BITS {
                out.put(word, used);
                out.put_after_zeros(zeros, low, self.0);
                (word, used) = (0, 0);
            } else {
                word |= (low << 1 | 1) << (used + zeros);
                used += zeros + 1 + self.0;
            }
        }
        out.put(word, used);
    }
}

/// Without low bits, the code is a map with a one for each handle.
#[inline(never)]
fn write_map(handles: impl Iterator<Item = Handle>, out: &mut BitWriter) {
    let (mut first, mut word) = (0, 0u64);
    for handle in handles.map(u32::from) {
        while handle.wrapping_sub(first) >= super::WORD_BITS {
            out.put(std::mem::take(&mut word), super::WORD_BITS);
            first += super::WORD_BITS;
        }
        word |= 1 << (handle - first);
    }
    out.put(word, u64::BITS - word.leading_zeros());
}

/// Reads a list, in place of what `handles` held.
pub fn read_handles(bits: &mut BitReader<'_>, handles: &mut Vec<Handle>) {
    const RUN: u32 = 48;
    handles.clear();
    let count = bits.get_code(0) as usize;
    let low_bits = if count == 0 { 0 } else { bits.get_code(0) };
    if count > bits.remaining() || low_bits > Handle::BITS {
        return bits.fail();
    }
    let mut next = 0;
    for _ in 0..count {
        loop {
            let zeros = bits.get_zeros(RUN);
            next += (zeros as usize) << low_bits;
            if zeros < RUN || next >= MAX_HANDLES {
                break;
            }
        }
        next += bits.get(low_bits) as usize;
        if next >= MAX_HANDLES {
            return bits.fail();
        }
        handles.push(next as Handle);
        next += 1;
    }
}
