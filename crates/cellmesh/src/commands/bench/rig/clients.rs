//! The clients of a rig. A few are real, and decode all that they get. The rest only count it, and acknowledge it.

use cellmesh_wire::play::MAX_DATAGRAM_BYTES;
use std::collections::VecDeque;

use cellmesh_client::Client;
use cellmesh_gateway::{ClientLink, Clients};
use cellmesh_wire::Time;
use cellmesh_wire::play::{Uplink, Visit};

use crate::Error;

/// IPv4, UDP, QUIC's header and tag, and an acknowledgement.
const PACKET_OVERHEAD_BYTES: usize = 64;

pub(super) fn visit_of(entity: usize) -> Visit {
    Visit::Play(entity.to_string())
}

/// What the clients have said in one frame: all the bytes, and where each client's end.
#[derive(Default)]
pub(super) struct Acknowledgements {
    pub bytes: Vec<u8>,
    pub ends: Vec<usize>,
}

pub(super) struct Audience {
    /// One link in so many has a real client.
    spacing: usize,
    pub real: Vec<(usize, Client)>,
    /// What has been sent to those in this frame, and whether each is a datagram.
    mail: Vec<(usize, bool, Vec<u8>)>,
    updates: Vec<u32>,
    unflushed: usize,
    /// Without the packets' headers.
    pub payload_bytes: u64,
    /// On their way back, oldest first.
    pub returning: VecDeque<Acknowledgements>,
}

impl Audience {
    /// `entities` has the index of each link's entity.
    pub fn new(entities: &[usize], real: usize) -> Self {
        let spacing = entities.len().div_ceil(real).max(1);
        let real = entities
            .iter()
            .step_by(spacing)
            .map(|&entity| (entity, Client::new(&visit_of(entity))))
            .collect();
        let (mail, returning) = Default::default();
        Self {
            spacing,
            real,
            mail,
            updates: vec![0; entities.len()],
            unflushed: 0,
            payload_bytes: 0,
            returning,
        }
    }

    fn post(&mut self, link: ClientLink, is_datagram: bool, bytes: &[u8]) {
        self.payload_bytes += bytes.len() as u64;
        self.unflushed += bytes.len();
        if (link as usize).is_multiple_of(self.spacing) {
            self.mail.push((link as usize / self.spacing, is_datagram, bytes.to_vec()));
        }
    }

    /// Has the real clients read their mail, and all acknowledge theirs.
    pub fn answer(&mut self, now: Time) -> Result<(), Error> {
        for (place, is_datagram, bytes) in self.mail.drain(..) {
            let client = &mut self.real[place].1;
            if is_datagram {
                client.handle_datagram(now, &bytes)
            } else {
                client.handle_message(now, &bytes)
            }
            .map_err(Error::new)?;
            while client.poll_event().is_some() {}
        }
        let mut said = Acknowledgements::default();
        for &newest in &self.updates {
            Uplink::write((newest, std::iter::empty()), (0, std::iter::empty()), usize::MAX, &mut said.bytes);
            said.ends.push(said.bytes.len());
        }
        self.returning.push_back(said);
        Ok(())
    }
}

impl Clients for Audience {
    fn send_message(&mut self, link: ClientLink, message: &[u8]) {
        self.post(link, false, message);
    }

    fn send_datagram(&mut self, link: ClientLink, datagram: &[u8]) {
        self.updates[link as usize] += 1;
        self.unflushed += PACKET_OVERHEAD_BYTES;
        self.post(link, true, datagram);
    }

    fn max_datagram(&mut self, _: ClientLink) -> usize {
        MAX_DATAGRAM_BYTES
    }

    fn flush(&mut self, _: ClientLink) -> usize {
        std::mem::take(&mut self.unflushed)
    }

    fn close(&mut self, _: ClientLink, reason: &str) {
        tracing::warn!("a client was disconnected: {reason}");
    }
}
