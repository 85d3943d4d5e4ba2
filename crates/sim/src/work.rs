//! What work costs in virtual time.

use std::time::Duration;

/// The clients that a gateway serves before it reads its links again.
pub(crate) const SLICE: usize = 32;
/// What a gateway of speed 1 takes to serve one client, and for each byte that it sends.
const CLIENT_US: f64 = 15.0;
const BYTE_US: f64 = 0.02;
/// The longest that one piece of work takes, however slow the machine.
const LONGEST: Duration = Duration::from_secs(60);

/// How fast the machines are: 1 is normal, and at 0.5 work takes twice as long.
#[derive(Clone, Copy, Debug)]
pub struct Speeds {
    /// Those of the cells.
    pub cells: f64,
    /// Those of the gateways.
    pub gateways: f64,
}

impl Speeds {
    /// Machines on which work takes no time.
    pub const INSTANT: Self = Self { cells: f64::INFINITY, gateways: f64::INFINITY };

    pub(crate) fn of_tick(self, cost_us: f64) -> Duration {
        span(cost_us, self.cells)
    }

    pub(crate) fn of_serving(self, clients: usize, bytes: usize) -> Duration {
        span(clients as f64 * CLIENT_US + bytes as f64 * BYTE_US, self.gateways)
    }

    pub(crate) fn slice(self) -> usize {
        if self.gateways == f64::INFINITY { usize::MAX } else { SLICE }
    }
}

fn span(cost_us: f64, speed: f64) -> Duration {
    Duration::from_secs_f64((cost_us * 1e-6 / speed).max(0.0).min(LONGEST.as_secs_f64()))
}
