//! Words that must arrive, once and in order: cut into numbered pieces, which are repeated until they are acknowledged.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use cellmesh_wire::Time;

pub(super) const PIECE_BYTES: usize = 1080;
/// The longest word, and the most bytes that may wait for one peer.
pub(crate) const MAX_QUEUED_BYTES: usize = 8 << 20;
/// The pieces that may be under way. That grows by one for each that arrives while more wait, and halves at a loss.
const WINDOW: (usize, usize) = (16, 512);
/// How far the newest may be ahead of the oldest, which is what an acknowledgement can name.
const SPAN: u64 = 1024;
/// This share of the window leaves at once, so that a segment of the log makes no burst in which updates would be lost.
const BURSTS: usize = 4;
/// So many pieces are acknowledged without waiting for a tick.
const EAGER_ACK: u32 = 4;
const FIRST_ROUND_TRIP: Duration = Duration::from_millis(150);
/// An acknowledgement waits for the receiver's next tick.
const ACK_DELAY: Duration = Duration::from_millis(50);
const MAX_DOUBLINGS: u32 = 4;

#[derive(Debug)]
pub(super) struct Piece {
    pub number: u64,
    pub bytes: Bytes,
    pub is_last: bool,
    pub is_audit: bool,
    sent: Time,
    tries: u32,
}

#[derive(Debug, Default)]
pub(super) struct Stream {
    unsent: VecDeque<(Bytes, bool)>,
    unsent_bytes: usize,
    flight: VecDeque<Piece>,
    next: u64,
    round_trip: Option<Duration>,
    /// By how much the window is above its least, and the first piece whose loss halves it again.
    growth: (usize, u64),

    expected: u64,
    early: BTreeMap<u64, (Bytes, bool)>,
    word: Vec<u8>,
    unacknowledged: u32,
}

impl Stream {
    /// Returns whether there was room.
    pub fn push(&mut self, word: Bytes, is_audit: bool) -> bool {
        let fits = self.unsent_bytes + word.len() <= MAX_QUEUED_BYTES;
        if fits {
            self.unsent_bytes += word.len();
            self.unsent.push_back((word, is_audit));
        }
        fits
    }

    pub fn is_idle(&self) -> bool {
        self.unsent.is_empty() && self.flight.is_empty() && self.unacknowledged == 0
    }

    fn window(&self) -> usize {
        WINDOW.0 + self.growth.0
    }

    /// Whether something should go before the next tick.
    pub fn is_urgent(&self) -> bool {
        self.unacknowledged >= EAGER_ACK || !self.unsent.is_empty() && self.flight.len() < self.window()
    }

    /// Gives `send` the pieces that are due.
    pub fn poll_pieces(&mut self, now: Time, mut send: impl FnMut(&Piece)) {
        let (patience, mut room) =
            (2 * self.round_trip.unwrap_or(FIRST_ROUND_TRIP) + ACK_DELAY, self.window() / BURSTS);
        let is_overdue =
            |piece: &&mut Piece| now - piece.sent >= patience * (1 << piece.tries.min(MAX_DOUBLINGS));
        for piece in self.flight.iter_mut().filter(is_overdue).take(room) {
            if piece.number >= self.growth.1 {
                self.growth = ((WINDOW.0 + self.growth.0).saturating_sub(2 * WINDOW.0) / 2, self.next);
            }
            (piece.sent, piece.tries, room) = (now, piece.tries + 1, room - 1);
            send(piece);
        }
        while room > 0
            && self.flight.len() < self.window()
            && self.flight.front().is_none_or(|oldest| self.next - oldest.number < SPAN)
        {
            let Some((word, is_audit)) = self.unsent.front_mut() else { break };
            let bytes = word.split_to(word.len().min(PIECE_BYTES));
            let piece = Piece {
                number: self.next,
                bytes,
                is_last: word.is_empty(),
                is_audit: *is_audit,
                sent: now,
                tries: 0,
            };
            self.unsent.pop_front_if(|_| piece.is_last);
            self.unsent_bytes -= piece.bytes.len();
            room -= usize::from(piece.bytes.len() > PIECE_BYTES / 4);
            send(&piece);
            self.flight.push_back(piece);
            self.next += 1;
        }
    }

    /// How many pieces have come in a row, and a bit for each of the next.
    pub fn poll_ack(&mut self) -> Option<(u64, Vec<u8>)> {
        (std::mem::take(&mut self.unacknowledged) > 0).then(|| {
            let mut mask = Vec::new();
            for ahead in self.early.keys().map(|number| (number - self.expected) as usize) {
                mask.resize(ahead / 8 + 1, 0);
                mask[ahead / 8] |= 1 << (ahead % 8);
            }
            (self.expected, mask)
        })
    }

    pub fn handle_ack(&mut self, now: Time, count: u64, mask: &[u8]) {
        self.flight.retain(|piece| {
            let is_marked =
                |ahead: u64| mask.get((ahead / 8) as usize).is_some_and(|byte| byte >> (ahead % 8) & 1 == 1);
            let has_come = piece.number.checked_sub(count).is_none_or(is_marked);
            self.growth.0 =
                (self.growth.0 + usize::from(has_come && !self.unsent.is_empty())).min(WINDOW.1 - WINDOW.0);
            if has_come && piece.tries == 0 {
                let sample = now - piece.sent;
                self.round_trip = Some(self.round_trip.map_or(sample, |mean| (7 * mean + sample) / 8));
            }
            !has_come
        });
    }

    /// Gives `deliver` each word that this makes whole. What a word has beyond the limit is dropped, so it will not decode.
    pub fn handle_piece(&mut self, number: u64, bytes: &[u8], is_last: bool, mut deliver: impl FnMut(&[u8])) {
        self.unacknowledged = self.unacknowledged.saturating_add(1);
        if number.checked_sub(self.expected).is_some_and(|ahead| ahead < SPAN) {
            self.early.insert(number, (Bytes::copy_from_slice(bytes), is_last));
        }
        while let Some((bytes, is_last)) = self.early.remove(&self.expected) {
            self.expected += 1;
            self.word.extend_from_slice(&bytes[..bytes.len().min(MAX_QUEUED_BYTES - self.word.len())]);
            if is_last {
                deliver(&std::mem::take(&mut self.word));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use cellmesh_wire::hash::of_words;

    use super::*;

    #[test]
    fn words_arrive_once_and_in_order_when_a_third_of_all_packets_is_lost() {
        let words: Vec<Vec<u8>> = (0..40).map(|index| vec![index as u8; 1 + index * index * 70]).collect();
        let (mut sender, mut receiver, mut arrived) = (Stream::default(), Stream::default(), Vec::new());
        words.iter().for_each(|word| assert!(sender.push(word.clone().into(), false)));
        for step in 0..6000 {
            let (now, mut pieces) = (Time(step * 33_000_000), Vec::new());
            sender.poll_pieces(now, |piece| pieces.push((piece.number, piece.bytes.clone(), piece.is_last)));
            let survives = |number| !of_words(&[step as u64, number]).is_multiple_of(3);
            for (number, bytes, is_last) in pieces.into_iter().rev().filter(|piece| survives(piece.0)) {
                receiver.handle_piece(number, &bytes, is_last, |word| arrived.push(word.to_vec()));
            }
            if let Some((count, mask)) = receiver.poll_ack().filter(|_| survives(u64::MAX)) {
                sender.handle_ack(now, count, &mask);
            }
        }
        assert!(arrived == words && sender.is_idle());
    }
}
