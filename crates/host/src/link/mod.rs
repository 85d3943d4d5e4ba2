//! Datagrams between hosts. Each is a NaCl box under the keys on the two hosts' cards, so the first word to a stranger
//! needs no handshake, and a host keeps no connection alive to those that it has nothing to say to.
//!
//! A packet is a 0, the sender and its count of all packets as varints, and the box, whose nonce is those two numbers.
//! In the box are frames: a word that may be lost, a piece of one that may not, or an acknowledgement of pieces.

mod stream;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::SocketAddr;

use bytes::Bytes;
use cellmesh_wire::{CellId, Reader, Time, decode, encode, put_sized, put_varint};
use crypto_box::aead::Aead;
use crypto_box::{Nonce, PublicKey, SalsaBox, SecretKey};

use self::stream::{PIECE_BYTES, Stream};
use crate::words::{Plain, Word};

/// What fits the smallest packet that IPv6 must carry.
pub const MAX_PACKET_BYTES: usize = 1200;
/// IPv4 and UDP.
pub const HEADER_BYTES: usize = 28;
/// What is left for frames, beside the two numbers and the box's tag.
const MAX_FRAMES_BYTES: usize = MAX_PACKET_BYTES - 32;
/// A packet is taken unless so many later ones have been.
const REORDERING: usize = 64;

const SEALED: u8 = 0;
const PLAIN: u8 = 1;
const WORD: u8 = 0;
const PIECE: u8 = 1;
const LAST_PIECE: u8 = 2;
const ACK: u8 = 3;
/// What is added to those for the second stream.
const LANE: u8 = 4;

/// What a host has sent, with all headers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// All of it.
    pub bytes: u64,
    /// Signatures, receipts, logs, and what is passed to witnesses.
    pub audit_bytes: u64,
}

pub(crate) enum Arrival {
    Plain(Plain),
    Words(CellId, Vec<Word>),
    /// From a host whose card this one may lack.
    Sealed,
    Noise,
}

pub(crate) fn plain_packet(plain: &Plain) -> Bytes {
    [&[PLAIN][..], &encode(plain)].concat().into()
}

pub(crate) fn read_plain(packet: &[u8]) -> Option<Plain> {
    decode(packet.strip_prefix(&[PLAIN])?, "packet").ok()
}

struct Link {
    address: SocketAddr,
    key: [u8; 32],
    /// Worked out when it is first needed.
    shared: Option<SalsaBox>,
    /// The latest counts, in order.
    seen: VecDeque<u64>,
    /// Each with its bytes that are the audit's.
    loose: Vec<(Bytes, usize)>,
    /// The second is for logs and evidence, which no message should wait behind.
    streams: [Stream; 2],
}

impl Link {
    fn shared(&mut self, secret: &SecretKey) -> &SalsaBox {
        self.shared.get_or_insert_with(|| SalsaBox::new(&PublicKey::from(self.key), secret))
    }

    fn is_new(&mut self, count: u64) -> bool {
        let Err(place) = self.seen.binary_search(&count) else { return false };
        let is_full = self.seen.len() == REORDERING;
        self.seen.insert(place, count);
        self.seen.pop_front_if(|_| is_full) != Some(count)
    }

    /// The frames that are due, in packets' worths, each with its bytes that are the audit's.
    fn poll_frames(&mut self, now: Time, is_up: bool) -> Vec<(Vec<u8>, usize)> {
        let mut packets: Vec<(Vec<u8>, usize)> = Vec::new();
        let mut add = |frame: Vec<u8>, audit_bytes: usize| {
            let audit_bytes = audit_bytes.min(frame.len());
            match packets.last_mut().filter(|last| last.0.len() + frame.len() <= MAX_FRAMES_BYTES) {
                Some(last) => (last.0.extend(frame), last.1 += audit_bytes).0,
                None => packets.push((frame, audit_bytes)),
            }
        };
        for (word, audit_bytes) in self.loose.drain(..) {
            let mut frame = vec![WORD];
            put_sized(&mut frame, &word);
            add(frame, if audit_bytes == word.len() { usize::MAX } else { audit_bytes });
        }
        for (lane, stream) in (0..).step_by(LANE.into()).zip(&mut self.streams) {
            if let Some((count, mask)) = stream.poll_ack() {
                let mut frame = vec![lane + ACK];
                put_varint(&mut frame, count);
                put_sized(&mut frame, &mask);
                add(frame, if lane > 0 { usize::MAX } else { 0 });
            }
            if is_up {
                stream.poll_pieces(now, |piece| {
                    let mut frame = vec![lane + if piece.is_last { LAST_PIECE } else { PIECE }];
                    put_varint(&mut frame, piece.number);
                    put_sized(&mut frame, &piece.bytes);
                    add(frame, if piece.is_audit { usize::MAX } else { 0 });
                });
            }
        }
        packets
    }

    fn read_frames(&mut self, now: Time, mut frames: Reader<'_>, words: &mut Vec<Word>) -> Option<()> {
        let mut deliver = |bytes: &[u8]| words.extend(decode(bytes, "word").ok());
        loop {
            let code = frames.byte()?;
            let stream = self.streams.get_mut(usize::from(code / LANE))?;
            match code % LANE {
                WORD => deliver(frames.sized()?),
                ACK => stream.handle_ack(now, frames.varint()?, frames.sized()?),
                code => {
                    stream.handle_piece(frames.varint()?, frames.sized()?, code == LAST_PIECE, &mut deliver)
                }
            }
        }
    }
}

fn nonce(from: CellId, count: u64) -> Nonce {
    let mut nonce = Nonce::default();
    nonce[..4].copy_from_slice(&from.0.to_le_bytes());
    nonce[4..12].copy_from_slice(&count.to_le_bytes());
    nonce
}

/// One host's ends of all its links.
pub(crate) struct Links {
    me: CellId,
    /// New in each life, so no nonce is used twice with it.
    secret: SecretKey,
    count: u64,
    links: BTreeMap<CellId, Link>,
    /// Those with something to send now, and those that may have at the next tick.
    urgent: BTreeSet<CellId>,
    busy: BTreeSet<CellId>,
    /// What the host has said to itself.
    pub own: VecDeque<Word>,
    pub packets: VecDeque<(SocketAddr, Bytes)>,
    pub traffic: Traffic,
    /// Every word goes through this, which changes it only for a cheat.
    pub filter: fn(Bytes) -> Bytes,
}

impl Links {
    pub fn new(me: CellId, secret: [u8; 32]) -> Self {
        let (count, links, urgent, busy, own, packets, traffic) = Default::default();
        Self {
            me,
            secret: secret.into(),
            count,
            links,
            urgent,
            busy,
            own,
            packets,
            traffic,
            filter: std::convert::identity,
        }
    }

    pub fn key(&self) -> [u8; 32] {
        self.secret.public_key().to_bytes()
    }

    /// Follows a host's card. With another key, all that was under way is dropped.
    pub fn open(&mut self, host: CellId, address: SocketAddr, key: [u8; 32]) {
        match self.links.get_mut(&host).filter(|link| link.key == key) {
            Some(link) => link.address = address,
            None => {
                let (shared, seen, loose, streams) = Default::default();
                self.links.insert(host, Link { address, key, shared, seen, loose, streams });
            }
        }
    }

    pub fn has_address(&self, address: SocketAddr) -> bool {
        self.links.values().any(|link| link.address == address)
    }

    /// Sends a word that may be lost, unless it is too long for a packet.
    pub fn send(&mut self, to: CellId, word: Word) {
        self.queue(to, word, false, false);
    }

    /// Sends one that arrives, after all that were sent like it, unless either host stops or too much waits.
    pub fn send_surely(&mut self, to: CellId, word: Word) {
        self.queue(to, word, true, false);
    }

    /// The same for a word that counts as the audit's, whatever it is.
    pub fn send_for_audit(&mut self, to: CellId, word: Word) {
        self.queue(to, word, true, true);
    }

    fn queue(&mut self, to: CellId, word: Word, is_sure: bool, is_audit: bool) {
        if to == self.me {
            return self.own.push_back(word);
        }
        let Some(link) = self.links.get_mut(&to) else { return };
        let bytes = (self.filter)(encode(&word));
        let audit_bytes = word.audit_bytes(bytes.len());
        if !is_sure && bytes.len() <= PIECE_BYTES {
            link.loose.push((bytes, audit_bytes));
        } else if !link.streams[usize::from(matches!(word, Word::Segment(_) | Word::Evidence(_)))]
            .push(bytes.clone(), is_audit || audit_bytes == bytes.len())
        {
            tracing::warn!("dropped {} bytes for host {to}: too much waits for it", bytes.len());
        }
        self.urgent.insert(to);
    }

    pub fn send_plain(&mut self, to: SocketAddr, plain: &Plain) {
        let packet = plain_packet(plain);
        self.traffic.bytes += (packet.len() + HEADER_BYTES) as u64;
        self.packets.push_back((to, packet));
    }

    /// Makes packets of what has been sent. In a tick, acknowledgements and repeats go too.
    pub fn flush(&mut self, now: Time, is_tick: bool, is_up: impl Fn(CellId) -> bool) {
        let mut due = std::mem::take(&mut self.urgent);
        if is_tick {
            due.append(&mut self.busy);
        }
        for host in due {
            let Some(link) = self.links.get_mut(&host) else { continue };
            for (frames, audit_bytes) in link.poll_frames(now, is_up(host)) {
                self.count += 1;
                let mut packet = vec![SEALED];
                [self.me.0.into(), self.count].into_iter().for_each(|number| put_varint(&mut packet, number));
                let Ok(sealed) = link.shared(&self.secret).encrypt(&nonce(self.me, self.count), &*frames)
                else {
                    continue;
                };
                packet.extend(sealed);
                let bytes = packet.len() + HEADER_BYTES;
                self.traffic.bytes += bytes as u64;
                self.traffic.audit_bytes +=
                    if audit_bytes == frames.len() { bytes } else { audit_bytes } as u64;
                self.packets.push_back((link.address, packet.into()));
            }
            self.busy.extend((!link.streams.iter().all(Stream::is_idle)).then_some(host));
        }
    }

    pub fn receive(&mut self, now: Time, packet: &[u8]) -> Arrival {
        let mut reader = Reader(packet);
        if reader.byte() != Some(SEALED) {
            return read_plain(packet).map_or(Arrival::Noise, Arrival::Plain);
        }
        let Some((from, count)) =
            reader.varint().and_then(|from| from.try_into().ok()).map(CellId).zip(reader.varint())
        else {
            return Arrival::Noise;
        };
        let Some(link) = self.links.get_mut(&from) else { return Arrival::Sealed };
        let Ok(frames) = link.shared(&self.secret).decrypt(&nonce(from, count), reader.0) else {
            return Arrival::Sealed;
        };
        if !link.is_new(count) {
            return Arrival::Noise;
        }
        let mut words = Vec::new();
        link.read_frames(now, Reader(&frames), &mut words);
        self.busy.extend((!link.streams.iter().all(Stream::is_idle)).then_some(from));
        self.urgent.extend(link.streams.iter().any(Stream::is_urgent).then_some(from));
        Arrival::Words(from, words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_is_taken_once_by_its_receiver_alone_and_not_if_it_is_changed() {
        let mut ends = [1, 2, 3].map(|host| Links::new(CellId(host), [host as u8; 32]));
        let (keys, address) = (ends.each_ref().map(Links::key), SocketAddr::from(([127, 0, 0, 1], 1)));
        ends[0].open(CellId(2), address, keys[1]);
        ends[1..].iter_mut().for_each(|end| end.open(CellId(1), address, keys[0]));
        ends[0].send(CellId(2), Word::Invitation(7, 7));
        ends[0].flush(Time(0), false, |_| true);
        let packet = ends[0].packets.pop_front().unwrap().1;
        let mut takes =
            |end: usize, packet: &[u8]| matches!(ends[end].receive(Time(0), packet), Arrival::Words(..));
        for place in 0..packet.len() {
            let mut changed = packet.to_vec();
            changed[place] ^= 2;
            assert!(!takes(1, &changed));
        }
        assert_eq!([takes(2, &packet), takes(1, &packet), takes(1, &packet)], [false, true, false]);
    }
}
