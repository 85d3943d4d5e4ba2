//! Bits in and out, lowest first.

use crate::DecodeError;

/// The most bits in one plain read or write.
const WORD: u32 = 56;

/// The width of a lane's change, by its two-bit class: 4, 7 or 10. The fourth class spells its width out.
#[inline]
fn change_bits(class: u32) -> u32 {
    4 + 3 * class
}

/// The length of [`BitWriter::put_code`].
#[inline]
pub fn code_bits(number: u32) -> u32 {
    2 * (u64::from(number) + 4).ilog2() - 1
}

/// A growing string of bits.
#[derive(Clone, Debug, Default)]
pub struct BitWriter {
    /// Kept at least 8 bytes longer than what is written, so that each write is one store.
    bytes: Vec<u8>,
    bits: usize,
    /// The bits of the last byte, if it is not full.
    tail: u64,
}

impl BitWriter {
    /// Starts again, keeping the memory.
    pub fn clear(&mut self) {
        (self.bits, self.tail) = (0, 0);
    }

    /// The number of bits written.
    #[inline]
    pub fn bits(&self) -> usize {
        self.bits
    }

    /// What was written, padded with zeros to a whole byte.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.bits.div_ceil(8)]
    }

    /// Writes a value that fits in `count` bits, at most 56.
    #[inline]
    pub fn put(&mut self, value: u64, count: u32) {
        debug_assert!(count <= WORD && value >> count == 0);
        let (at, used) = (self.bits / 8, self.bits % 8);
        if self.bytes.len() < at + 8 {
            self.grow();
        }
        let word = self.tail | value << used;
        self.bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        (self.bits, self.tail) = (self.bits + count as usize, word >> ((used + count as usize) & !7));
    }

    #[cold]
    fn grow(&mut self) {
        self.bytes.resize(self.bits / 4 + 64, 0);
    }

    /// Writes a value that fits in `count` bits, at most 64.
    #[inline]
    pub fn put_long(&mut self, value: u64, count: u32) {
        if count <= WORD {
            return self.put(value, count);
        }
        self.put(value & 0xffff_ffff, 32);
        self.put(value >> 32, count - 32);
    }

    /// Writes a number that is usually small, as an exponential Golomb code of order 2.
    #[inline(always)]
    pub fn put_code(&mut self, number: u32) {
        let shifted = u64::from(number) + 4;
        let width = shifted.ilog2();
        self.put_long((shifted ^ 1 << width) << (width - 1) | 1 << (width - 2), 2 * width - 1);
    }

    /// Writes a lane's change: a bit for whether there is one, then its class and its zigzag value less one.
    #[inline]
    pub fn put_change(&mut self, change: i64) {
        if change == 0 {
            return self.put(0, 1);
        }
        let value = ((change << 1) ^ (change >> 63)) as u64 - 1;
        match (0..3).find(|&class| value >> change_bits(class) == 0) {
            Some(class) => self.put(1 | u64::from(class) << 1 | value << 3, 3 + change_bits(class)),
            None => {
                let width = value.ilog2();
                self.put(0b111 | u64::from(width) << 3, 9);
                self.put_long(value ^ 1 << width, width);
            }
        }
    }

    /// Writes bytes behind their length.
    pub fn put_blob(&mut self, blob: &[u8]) {
        self.put_code(blob.len() as u32);
        blob.iter().for_each(|&byte| self.put(byte.into(), 8));
    }

    /// Copies `count` bits of another writer's, from bit `start`.
    #[inline]
    pub fn append(&mut self, source: &Self, start: usize, mut count: u32) {
        let mut reader = BitReader { bytes: &source.bytes, at: start };
        while count > 0 {
            let step = count.min(WORD);
            self.put(reader.get(step), step);
            count -= step;
        }
    }
}

/// A cursor over bits. Past the end it reads zeros, which [`Self::check`] then reports.
#[derive(Clone, Debug)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> BitReader<'a> {
    /// Starts at the first bit.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// Fails, naming `what`, if a read has gone past the end or met an impossible code.
    #[inline]
    pub fn check(&self, what: &'static str) -> Result<(), DecodeError> {
        if self.at <= self.bytes.len() * 8 { Ok(()) } else { Err(DecodeError(what)) }
    }

    fn fail(&mut self) {
        self.at = self.bytes.len() * 8 + 1;
    }

    #[inline]
    fn peek(&self) -> u64 {
        let rest = self.bytes.get(self.at / 8..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        u64::from_le_bytes(word) >> (self.at % 8)
    }

    /// Reads `count` bits, at most 56.
    #[inline]
    pub fn get(&mut self, count: u32) -> u64 {
        let value = self.peek() & ((1 << count) - 1);
        self.at += count as usize;
        value
    }

    /// Reads `count` bits, at most 64.
    pub fn get_long(&mut self, count: u32) -> u64 {
        self.get(count.min(32)) | self.get(count.saturating_sub(32)) << 32
    }

    /// Reads what [`BitWriter::put_code`] wrote.
    #[inline]
    pub fn get_code(&mut self) -> u32 {
        let width = self.peek().trailing_zeros() + 2;
        if width > 32 {
            self.fail();
            return 0;
        }
        self.at += width as usize - 1;
        ((self.get(width) | 1 << width) - 4) as u32
    }

    /// Reads what [`BitWriter::put_change`] wrote.
    #[inline]
    pub fn get_change(&mut self) -> i64 {
        let word = self.peek();
        // The short classes are read without a branch: which comes next cannot be predicted.
        let zigzag = if word & 0b111 == 0b111 {
            let width = (word >> 3 & 63) as u32;
            self.at += 9;
            (self.get_long(width) | 1 << width).wrapping_add(1)
        } else {
            let (changes, width) = (word & 1, change_bits(word as u32 >> 1 & 3));
            self.at += 1 + changes as usize * (2 + width as usize);
            changes * ((word >> 3 & ((1 << width) - 1)) + 1)
        };
        (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
    }

    /// Reads what [`BitWriter::put_blob`] wrote.
    pub fn get_blob(&mut self) -> Vec<u8> {
        let length = self.get_code() as usize;
        if length > self.bytes.len() {
            self.fail();
            return Vec::new();
        }
        (0..length).map(|_| self.get(8) as u8).collect()
    }
}
