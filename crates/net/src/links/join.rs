//! The one blocking step in a node's life: reaching its master.

use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cellmesh_wire::node::Peer;

use super::dialer::Dialer;
use super::limits::STOP_CHECK_INTERVAL;
use super::state::{Intent, Link};
use super::{LinkError, LinkEvent, Links};

/// How dialling the master has gone.
#[derive(Default)]
pub(super) struct Joining {
    /// Kept apart from the link, which the master may accept and close within one turn.
    pub outcome: Option<Result<(), LinkError>>,
    pub last_failure: Option<String>,
    pub local_ip: Option<IpAddr>,
}

impl Links {
    /// Blocks until one of the masters at `addresses` (each `host:port`) has accepted the secret.
    ///
    /// They are tried in turn for `patience`, or until `stop` is set. A wrong secret or protocol version, or an
    /// address that is not a master's, fails at once. Afterwards [`Peer::Master`] can be sent to without an `Open`.
    pub fn connect_master(
        &mut self,
        addresses: &[String],
        patience: Duration,
        stop: &AtomicBool,
    ) -> Result<(), LinkError> {
        if addresses.is_empty() {
            return Err(LinkError::NoAddress);
        }
        if let Some(address) = addresses.iter().find(|address| !is_host_and_port(address)) {
            return Err(LinkError::BadAddress(address.clone()));
        }
        self.forget_master();
        self.joining = Joining::default();
        let dialer = Some(Dialer::new(Instant::now(), addresses.to_vec()));
        self.links.insert(Peer::Master, Link { dialer, intent: Intent::Open, ..Link::default() });
        self.await_master(addresses, patience, stop).inspect_err(|_| self.forget_master())
    }

    fn await_master(
        &mut self,
        addresses: &[String],
        patience: Duration,
        stop: &AtomicBool,
    ) -> Result<(), LinkError> {
        let start = Instant::now();
        while !stop.load(Ordering::Relaxed) {
            let left = patience.saturating_sub(start.elapsed());
            self.turn(left.min(STOP_CHECK_INTERVAL)).map_err(LinkError::Poll)?;
            if let Some(outcome) = self.joining.outcome.take() {
                return outcome;
            }
            if left.is_zero() {
                let cause = self.joining.last_failure.take().unwrap_or_else(|| "no reply".to_owned());
                return Err(LinkError::Unreachable { addresses: addresses.join(", "), patience, cause });
            }
        }
        Err(LinkError::Stopped)
    }

    /// Drops the link and its events, which must not be taken for those of the next master.
    fn forget_master(&mut self) {
        self.end_link(Instant::now(), Peer::Master);
        self.events.retain(|event| {
            !matches!(event, LinkEvent::Frame(Peer::Master, _) | LinkEvent::Lost(Peer::Master))
        });
    }
}

fn is_host_and_port(address: &str) -> bool {
    address
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok())
}
