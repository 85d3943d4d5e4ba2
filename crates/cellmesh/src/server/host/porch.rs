//! How a host reaches the others, from before it is in their world.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use cellmesh_host::keys::Permit;
use cellmesh_host::{Applicant, MAX_PACKET_BYTES, Welcome};
use cellmesh_net::peers::PeerSocket;
use cellmesh_wire::Time;

use crate::Error;
use crate::server::Stop;

const KNOCK_PERIOD: Duration = Duration::from_millis(300);
const JOIN_PATIENCE: Duration = Duration::from_secs(10);

/// A host's socket and clock.
pub(crate) struct Porch {
    pub(super) socket: PeerSocket,
    started: Instant,
}

impl Porch {
    pub fn bind(address: SocketAddr) -> Result<Self, Error> {
        let socket = PeerSocket::bind(address)
            .map_err(|error| Error::new(format!("cannot listen for hosts on {address}: {error}")))?;
        Ok(Self { socket, started: Instant::now() })
    }

    pub fn now(&self) -> Time {
        Time(0) + self.started.elapsed()
    }

    pub(super) fn receive(
        &mut self,
        patience: Duration,
        mut take: impl FnMut(Time, SocketAddr, &[u8]),
    ) -> Result<(), Error> {
        let started = self.started;
        let waited = self.socket.receive(patience, &mut [0; MAX_PACKET_BYTES], |from, packet| {
            take(Time(0) + started.elapsed(), from, packet)
        });
        waited.map_err(|error| Error::new(format!("cannot wait for other hosts: {error}")))
    }

    /// Knocks at some members until one answers. Gives nothing if it is stopped first.
    pub fn apply(
        &mut self,
        permit: Permit,
        members: &[SocketAddr],
        stop: &Stop,
    ) -> Result<Option<Welcome>, Error> {
        let (applicant, began, mut answer) = (Applicant::new(self.now(), permit), Instant::now(), None);
        let mut next_knock = began;
        while answer.is_none() && !stop.is_set() {
            if began.elapsed() > JOIN_PATIENCE {
                let members = members.iter().map(SocketAddr::to_string).collect::<Vec<_>>().join(" or ");
                let advice = "--join takes a running host's --mesh address, and UDP must pass both ways";
                return Err(Error::new(format!(
                    "no host has answered at {members} in {} s: {advice}",
                    JOIN_PATIENCE.as_secs()
                )));
            }
            if next_knock <= Instant::now() {
                members.iter().for_each(|&member| self.socket.send(member, &applicant.knock(self.now())));
                next_knock += KNOCK_PERIOD;
            }
            self.receive(KNOCK_PERIOD, |now, _, packet| {
                answer = answer.take().or_else(|| applicant.handle_packet(now, packet))
            })?;
        }
        answer.transpose().map_err(|reason| Error::new(format!("the world has refused this host: {reason}")))
    }
}
