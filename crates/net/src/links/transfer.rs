//! Moves records between links and their connections, and decides what the end of a connection means.

use std::mem;
use std::time::Instant;

use cellmesh_wire::node::{MAX_FRAME_BYTES, Peer};
use mio::Token;

use super::error::Fault;
use super::limits::{
    CHUNK_BYTES, MAX_CHUNKS_PER_WAIT, MAX_GREETING_BYTES, MAX_STRANGER_BYTES, UNOPENED_TIMEOUT,
};
use super::record::{self, Kind, Record, Refusal};
use super::state::{Intent, Phase, resumes};
use super::{LinkEvent, Links};

/// Buffers that all of a node's connections share.
#[derive(Default)]
pub(super) struct Scratch {
    chunk: Vec<u8>,
    plain: Vec<u8>,
    readable: Vec<Token>,
}

impl Links {
    /// Writes what is queued, as far as the sockets take it. `wait` writes the rest.
    pub fn flush(&mut self) {
        let now = Instant::now();
        let out = &mut self.scratch.plain;
        for connection in self.connections.values_mut() {
            connection.stream.flush();
            let Phase::Up(peer) = connection.phase else { continue };
            let Some(link) = self.links.get_mut(&peer) else { continue };
            while connection.stream.has_room() {
                out.clear();
                link.ledger.write(now, out);
                if link.intent == Intent::Closing && link.ledger.is_all_written() && !link.said_bye {
                    record::put_header(out, Kind::Bye, link.ledger.received(), 0);
                    link.said_bye = true;
                }
                if out.is_empty() {
                    break;
                }
                connection.stream.write(out);
            }
        }
    }

    pub(super) fn read_all(&mut self, now: Instant) {
        let Scratch { mut chunk, mut plain, mut readable } = mem::take(&mut self.scratch);
        chunk.resize(CHUNK_BYTES, 0);
        readable.extend(
            self.connections.iter().filter(|(_, it)| it.stream.is_readable()).map(|(token, _)| *token),
        );
        for token in readable.drain(..) {
            if let Err(fault) = self.read(now, token, &mut chunk, &mut plain) {
                self.drop_connection(now, token, fault);
            }
        }
        self.scratch = Scratch { chunk, plain, readable };
    }

    fn read(
        &mut self,
        now: Instant,
        token: Token,
        chunk: &mut [u8],
        plain: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        for _ in 0..MAX_CHUNKS_PER_WAIT {
            let Some(connection) = self.connections.get_mut(&token).filter(|it| it.stream.is_readable())
            else {
                break;
            };
            plain.clear();
            let result = connection.stream.read(chunk, plain);
            self.greet(token);
            self.handle_plain(now, token, plain)?;
            let bytes = result?;
            // Counted last, since frames may follow a proof in the same read.
            if let Some(total) = self.connections.get_mut(&token).and_then(|it| it.unproved_bytes.as_mut()) {
                *total += bytes;
                if *total > MAX_STRANGER_BYTES {
                    return Err(Fault::Talkative);
                }
            }
        }
        Ok(())
    }

    fn handle_plain(&mut self, now: Instant, token: Token, mut plain: &[u8]) -> Result<(), Fault> {
        while let Some(connection) = self.connections.get_mut(&token) {
            let limit = match connection.phase {
                Phase::Lingering => break,
                Phase::Up(_) => MAX_FRAME_BYTES,
                _ => MAX_GREETING_BYTES,
            };
            let Some((header, body)) = connection.deframer.next(&mut plain, limit)? else { break };
            let record = Record::decode(header, body)?;
            match connection.phase {
                Phase::Up(peer) => self.handle_record(now, peer, record)?,
                Phase::Greeting(peer) => self.handle_answer(now, token, peer, record)?,
                Phase::Listening => match self.handle_hello(now, token, record) {
                    Err(Fault::Refused(refusal, reason)) => self.refuse(now, token, refusal, &reason),
                    result => result?,
                },
                Phase::Dialling(_) | Phase::Lingering => {
                    return Err(Fault::Malformed("a record out of turn"));
                }
            }
        }
        Ok(())
    }

    fn handle_record(&mut self, now: Instant, peer: Peer, record: Record) -> Result<(), Fault> {
        let Some(link) = self.links.get_mut(&peer) else { return Ok(()) };
        if !link.ledger.acknowledge(record.received) {
            return Err(Fault::Malformed("an impossible acknowledgement"));
        }
        match record.kind {
            Kind::Frame => {
                link.ledger.count_received(now, record.body.len());
                if link.intent != Intent::Closing {
                    self.events.push(LinkEvent::Frame(peer, record.body));
                }
            }
            Kind::Ack => {}
            Kind::Bye => self.end_link(now, peer),
            _ => return Err(Fault::Malformed("a second handshake")),
        }
        Ok(())
    }

    fn refuse(&mut self, now: Instant, token: Token, refusal: Refusal, reason: &str) {
        let Some(connection) = self.connections.get_mut(&token) else { return };
        // Nodes learn of each other at about the same time, so being dialled too early is routine.
        if self.name.is_some() || refusal != Refusal::NotNow {
            self.warnings.warn(now, format_args!("refused a node at {}: {reason}", connection.remote));
        }
        connection.linger(now, &refusal.encode(reason));
    }

    pub(super) fn drop_connection(&mut self, now: Instant, token: Token, fault: Fault) {
        let Some(mut connection) = self.connections.remove(&token) else { return };
        // TLS may have an alert to say why.
        connection.stream.flush();
        let remote = connection.remote;
        let is_routine = matches!(fault, Fault::Closed | Fault::Io(_));
        match connection.phase {
            Phase::Lingering => {}
            // Health checks connect and leave.
            Phase::Listening if is_routine => {}
            Phase::Listening => {
                self.warnings.warn(now, format_args!("dropped a connection from {remote}: {fault}"))
            }
            Phase::Dialling(peer) | Phase::Greeting(peer) => {
                self.links.entry(peer).and_modify(|link| link.connection = None);
                self.dial_failed(now, peer, &fault);
            }
            Phase::Up(peer) if matches!(fault, Fault::Malformed(_) | Fault::Oversize(_)) => {
                // A replay would only bring the same bytes again.
                self.warnings.warn(now, format_args!("gave up the link to {peer} at {remote}: {fault}"));
                self.end_link(now, peer);
            }
            Phase::Up(peer) => {
                tracing::debug!("the connection to {peer} at {remote} broke: {fault}");
                self.suspend_link(now, peer);
            }
        }
    }

    /// Keeps a link whose connection broke for the next one, if it has any use for that.
    fn suspend_link(&mut self, now: Instant, peer: Peer) {
        let Some(link) = self.links.get_mut(&peer) else { return };
        link.connection = None;
        if !resumes(peer) || (link.intent == Intent::Closing && link.ledger.is_all_acknowledged()) {
            return self.end_link(now, peer);
        }
        if link.intent == Intent::Unopened {
            link.expires_at = Some(now + UNOPENED_TIMEOUT);
        }
        if let Some(dialer) = &mut link.dialer {
            dialer.failed(now);
        }
    }

    /// Forgets a link, telling the peer if it can, and the state machine unless that closed it.
    pub(super) fn end_link(&mut self, now: Instant, peer: Peer) {
        let Some(link) = self.links.remove(&peer) else { return };
        if link.intent != Intent::Closing {
            self.events.push(LinkEvent::Lost(peer));
        }
        let Some(token) = link.connection else { return };
        match self.connections.get_mut(&token).filter(|connection| connection.phase == Phase::Up(peer)) {
            Some(connection) if link.said_bye || !link.ledger.is_between_records() => {
                connection.linger(now, &[])
            }
            Some(connection) => {
                connection.linger(now, &record::encode(Kind::Bye, link.ledger.received(), &[]))
            }
            None => _ = self.connections.remove(&token),
        }
    }
}
