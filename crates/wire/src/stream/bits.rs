//! Bits in and out, lowest first.

use crate::DecodeError;

/// The most bits in one plain read or write.
pub const WORD_BITS: u32 = 56;

/// The length of [`BitWriter::put_code`].
#[inline]
pub fn code_bits(number: u32, order: u32) -> u32 {
    2 * (u64::from(number) + (1 << order)).ilog2() + 1 - order
}

/// A Rice code with so many zeros goes on as an exponential one, so that no number takes very many bits.
const RICE_ZEROS: u32 = 4;

/// The length of [`BitWriter::put_rice`].
#[inline]
pub(super) fn rice_bits(number: u32, order: u32) -> u32 {
    match number >> order {
        zeros @ ..RICE_ZEROS => zeros + 1 + order,
        _ => RICE_ZEROS + code_bits(number - (RICE_ZEROS << order), order + 1),
    }
}

/// How many bits a number has, without its leading zeros.
#[inline]
pub(super) fn width_of(number: u32) -> u32 {
    u32::BITS - number.leading_zeros()
}

/// 0, -1, 1, -2 and so on become 0, 1, 2, 3.
#[inline]
pub(super) fn zigzag(number: i32) -> u32 {
    ((number << 1) ^ (number >> 31)) as u32
}

#[inline]
pub(super) fn unzigzag(number: u32) -> i32 {
    (number >> 1) as i32 ^ -((number & 1) as i32)
}

/// It takes the bytes by value, so that a loop of writes can keep the rest of the writer in registers.
#[cold]
fn grown(mut bytes: Vec<u8>, bits: usize) -> Vec<u8> {
    bytes.resize(bits / 4 + 64, 0);
    bytes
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

    /// Writes a value that fits in `count` bits, at most [`WORD_BITS`].
    #[inline(always)]
    pub fn put(&mut self, value: u64, count: u32) {
        debug_assert!(count <= WORD_BITS && value >> count == 0);
        let (at, used) = (self.bits / 8, self.bits % 8);
        if self.bytes.len() < at + 8 {
            self.bytes = grown(std::mem::take(&mut self.bytes), self.bits);
        }
        let word = self.tail | value << used;
        self.bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
        (self.bits, self.tail) = (self.bits + count as usize, word >> ((used + count as usize) & !7));
    }

    /// Writes one bit, and returns it.
    #[inline]
    pub fn put_flag(&mut self, flag: bool) -> bool {
        self.put(flag.into(), 1);
        flag
    }

    /// Writes 64 bits.
    pub fn put_long(&mut self, value: u64) {
        self.put(value & 0xffff_ffff, 32);
        self.put(value >> 32, 32);
    }

    /// Writes so many zeros and a one, then a value of `count` bits, at most 32.
    #[inline(always)]
    pub fn put_after_zeros(&mut self, mut zeros: u32, value: u64, count: u32) {
        while zeros + count >= WORD_BITS {
            self.put(0, 16);
            zeros -= 16;
        }
        self.put((value << 1 | 1) << zeros, zeros + 1 + count);
    }

    /// Writes a number that is usually below 2 to the power of `order`, as an exponential Golomb code.
    #[inline(always)]
    pub fn put_code(&mut self, number: u32, order: u32) {
        let shifted = u64::from(number) + (1 << order);
        let width = shifted.ilog2();
        self.put_after_zeros(width - order, shifted ^ 1 << width, width);
    }

    /// Writes a number that is about 2 to the power of `order`, at most 30: its high part in zeros, then its low bits.
    #[inline]
    pub(super) fn put_rice(&mut self, number: u32, order: u32) {
        match number >> order {
            zeros @ ..RICE_ZEROS => {
                self.put_after_zeros(zeros, (number & !(u32::MAX << order)).into(), order)
            }
            _ => {
                self.put(0, RICE_ZEROS);
                self.put_code(number - (RICE_ZEROS << order), order + 1);
            }
        }
    }

    /// Writes a number of any size: its width as a code, then its bits but the highest.
    #[inline]
    pub fn put_number(&mut self, number: u32) {
        let width = width_of(number);
        self.put_code(width, 0);
        self.put(u64::from(number) & !(u64::MAX << width.saturating_sub(1)), width.saturating_sub(1));
    }

    /// Writes bytes behind their length.
    pub fn put_blob(&mut self, blob: &[u8]) {
        self.put_code(blob.len() as u32, 3);
        self.append(BitReader::new(blob), blob.len() * 8);
    }

    /// A reader of what was written, from bit `start`.
    #[inline]
    pub fn read_from(&self, start: usize) -> BitReader<'_> {
        BitReader { bytes: &self.bytes, at: start }
    }

    /// Copies `count` bits.
    #[inline]
    pub fn append(&mut self, mut source: BitReader<'_>, mut count: usize) {
        if count >= 128 && source.at.is_multiple_of(8) && count <= source.remaining() {
            let words = source.bytes[source.at / 8..][..count / 8].as_chunks().0;
            self.put_words(words);
            (source.at, count) = (source.at + words.len() * 64, count % 64);
        }
        while count > 0 {
            let step = count.min(WORD_BITS as usize) as u32;
            self.put(source.get(step), step);
            count -= step as usize;
        }
    }

    #[inline]
    fn reserve(&mut self, count: usize) {
        if self.bytes.len() < (self.bits + count) / 8 + 8 {
            self.bytes = grown(std::mem::take(&mut self.bytes), self.bits + count);
        }
    }

    fn put_words(&mut self, words: &[[u8; 8]]) {
        self.reserve(words.len() * 64);
        let (used, mut tail) = (self.bits % 8, self.tail);
        let places = self.bytes[self.bits / 8..].as_chunks_mut().0;
        for (place, &word) in places.iter_mut().zip(words) {
            let word = u64::from_le_bytes(word).rotate_left(used as u32);
            let over = word & ((1 << used) - 1);
            (*place, tail) = (((word ^ over) | tail).to_le_bytes(), over);
        }
        places[words.len()] = tail.to_le_bytes();
        (self.bits, self.tail) = (self.bits + words.len() * 64, tail);
    }

    /// Writes a value and its count of bits, at most [`WORD_BITS`], for each item until one has none. Returns for how many. It is
    /// [`Self::put`] with all in registers.
    #[inline(always)]
    pub fn put_while<T>(&mut self, items: &[T], value_of: impl Fn(&T) -> Option<(u64, u32)>) -> usize {
        self.reserve(items.len() * WORD_BITS as usize);
        let (mut rest, mut used, mut tail) = (&mut self.bytes[self.bits / 8..], self.bits % 8, self.tail);
        let (room, mut written) = (rest.len(), 0);
        while let Some((value, count)) = items.get(written).and_then(&value_of)
            && let Some(place) = rest.first_chunk_mut::<8>()
        {
            let (word, filled) = (tail | value << used, (used + count as usize) % 64);
            *place = word.to_le_bytes();
            (rest, used, tail, written) =
                (&mut rest[filled / 8..], filled % 8, word >> (filled & 56), written + 1);
        }
        (self.bits, self.tail) = ((self.bits / 8 + room - rest.len()) * 8 + used, tail);
        written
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

    #[cold]
    pub(super) fn fail<T: Default>(&mut self) -> T {
        self.at = self.bytes.len() * 8 + 1;
        T::default()
    }

    pub(super) fn remaining(&self) -> usize {
        (self.bytes.len() * 8).saturating_sub(self.at)
    }

    /// At least the next 57 bits.
    #[inline(always)]
    fn peek(&self) -> u64 {
        let word = match self.bytes.get(self.at / 8..self.at / 8 + 8).and_then(|bytes| bytes.first_chunk()) {
            Some(&word) => word,
            None => self.last_bytes(),
        };
        u64::from_le_bytes(word) >> (self.at % 8)
    }

    #[cold]
    fn last_bytes(&self) -> [u8; 8] {
        let (rest, mut padded) = (self.bytes.get(self.at / 8..).unwrap_or_default(), [0; 8]);
        padded[..rest.len()].copy_from_slice(rest);
        padded
    }

    /// Reads `count` bits, at most [`WORD_BITS`].
    #[inline(always)]
    pub fn get(&mut self, count: u32) -> u64 {
        let value = self.peek() & ((1 << count) - 1);
        self.at += count as usize;
        value
    }

    /// Reads one bit.
    #[inline(always)]
    pub fn get_flag(&mut self) -> bool {
        self.get(1) == 1
    }

    /// Reads 64 bits.
    pub fn get_long(&mut self) -> u64 {
        self.get(32) | self.get(32) << 32
    }

    /// Reads zeros up to `most` of them, at most 55, and the one that ends a shorter run. Returns how many.
    #[inline(always)]
    pub(super) fn get_zeros(&mut self, most: u32) -> u32 {
        let zeros = self.peek().trailing_zeros().min(most);
        self.at += zeros as usize + usize::from(zeros < most);
        zeros
    }

    /// Reads what [`BitWriter::put_code`] wrote.
    #[inline(always)]
    pub fn get_code(&mut self, order: u32) -> u32 {
        let width = self.get_zeros(33) + order;
        if width > 32 {
            return self.fail();
        }
        ((self.get(width) | 1 << width) - (1 << order)) as u32
    }

    /// Reads what [`BitWriter::put_rice`] wrote.
    #[inline(always)]
    pub(super) fn get_rice(&mut self, order: u32) -> u32 {
        let word = self.peek();
        let zeros = word.trailing_zeros();
        if zeros >= RICE_ZEROS {
            self.at += RICE_ZEROS as usize;
            return self.get_code(order + 1).wrapping_add(RICE_ZEROS << order);
        }
        self.at += (zeros + 1 + order) as usize;
        zeros << order | (word >> (zeros + 1)) as u32 & !(u32::MAX << order)
    }

    /// Reads what [`BitWriter::put_number`] wrote.
    #[inline]
    pub fn get_number(&mut self) -> u32 {
        match self.get_code(0) {
            0 => 0,
            width @ ..=32 => (self.get(width - 1) | 1 << (width - 1)) as u32,
            _ => self.fail(),
        }
    }

    /// Reads what [`BitWriter::put_blob`] wrote, in place of what `blob` held.
    pub fn get_blob(&mut self, blob: &mut Vec<u8>) {
        let length = self.get_code(3) as usize;
        blob.clear();
        if length > self.remaining() / 8 {
            return self.fail();
        }
        blob.extend((0..length).map(|_| self.get(8) as u8));
    }
}
