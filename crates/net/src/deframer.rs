//! Cuts a byte stream into length-prefixed pieces.

use std::mem;

use bytes::{Bytes, BytesMut};

use crate::pool;

/// A piece is larger than its reader allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a message of {bytes} bytes is over the limit of {limit}")]
pub(crate) struct Oversize {
    pub bytes: usize,
    pub limit: usize,
}

/// Reads pieces whose header of `HEADER` bytes starts with the length of the body, as a little-endian `u32`.
///
/// Each body gets a buffer of its own, so an idle stream holds no memory however large its last piece was.
pub(crate) struct Deframer<const HEADER: usize> {
    header: [u8; HEADER],
    header_bytes: usize,
    body: BytesMut,
}

impl<const HEADER: usize> Deframer<HEADER> {
    pub fn new() -> Self {
        Self { header: [0; HEADER], header_bytes: 0, body: BytesMut::new() }
    }

    /// Consumes `input` up to the end of the next piece, or all of it if that piece is still incomplete.
    pub fn next(
        &mut self,
        input: &mut &[u8],
        limit: usize,
    ) -> Result<Option<([u8; HEADER], Bytes)>, Oversize> {
        let part = take(input, HEADER - self.header_bytes);
        self.header[self.header_bytes..][..part.len()].copy_from_slice(part);
        self.header_bytes += part.len();
        if self.header_bytes < HEADER {
            return Ok(None);
        }
        let bytes = u32::from_le_bytes(std::array::from_fn(|index| self.header[index])) as usize;
        if bytes > limit {
            return Err(Oversize { bytes, limit });
        }
        let missing = bytes - self.body.len();
        if self.body.capacity() < bytes {
            self.body = pool::take(bytes);
        }
        self.body.extend_from_slice(take(input, missing));
        if self.body.len() < bytes {
            return Ok(None);
        }
        self.header_bytes = 0;
        Ok(Some((self.header, mem::take(&mut self.body).freeze())))
    }
}

fn take<'a>(input: &mut &'a [u8], most: usize) -> &'a [u8] {
    let (taken, rest) = input.split_at(most.min(input.len()));
    *input = rest;
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_the_same_wherever_the_stream_is_cut() {
        let stream = b"\x02\0\0\0hi\0\0\0\0\x03\0\0\0you";
        for step in 1..=stream.len() {
            let (mut deframer, mut bodies) = (Deframer::<4>::new(), Vec::new());
            for mut chunk in stream.chunks(step) {
                while let Some((_, body)) = deframer.next(&mut chunk, 3).unwrap() {
                    bodies.push(body);
                }
            }
            assert_eq!(bodies, ["hi", "", "you"]);
        }
    }

    #[test]
    fn a_length_over_the_limit_is_refused_before_its_body_arrives() {
        let result = Deframer::<4>::new().next(&mut &[9, 0, 0, 0][..], 8);
        assert_eq!(result, Err(Oversize { bytes: 9, limit: 8 }));
    }
}
