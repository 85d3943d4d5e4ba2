//! The flags that make the network between clients and gateways worse.

use std::time::Duration;

use cellmesh_net::quic::Impairment;
use clap::Args;

/// With more, no client gets into the world in the time that it is given.
const MAX_MS: f64 = 2000.0;

#[derive(Args, Clone, Copy, Default)]
pub(super) struct NetworkArgs {
    /// Lose this share of each client's packets, each way: 0.02 or 2%
    #[arg(long, value_name = "SHARE", value_parser = share, allow_hyphen_values = true, default_value = "0")]
    pub loss: f64,
    /// Delay them each way, so 50 gives a round trip of 100 ms [default: 0; in sim, 20; between its hosts, 40 on average]
    #[arg(long, value_name = "MS", value_parser = milliseconds, allow_hyphen_values = true)]
    pub delay: Option<Duration>,
    /// Add up to this much to each delay, at random
    #[arg(long, value_name = "MS", value_parser = milliseconds, allow_hyphen_values = true, default_value = "0")]
    pub jitter: Duration,
}

impl NetworkArgs {
    pub fn impairment(self, seed: u64) -> Impairment {
        Impairment { delay: self.delay.unwrap_or_default(), jitter: self.jitter, loss: self.loss, seed }
    }

    /// These, or if none is given a round trip of 100 ms with 2% loss.
    pub fn or_poor(self) -> Self {
        let is_unsaid = self.delay.is_none() && self.loss == 0.0 && self.jitter.is_zero();
        if is_unsaid { Self { delay: Some(Duration::from_millis(50)), loss: 0.02, ..self } } else { self }
    }

    /// The flags that say the same to another process.
    pub fn to_flags(self) -> [String; 3] {
        let ms = |span: Duration| span.as_secs_f64() * 1e3;
        let delay = ms(self.delay.unwrap_or_default());
        [format!("--loss={}", self.loss), format!("--delay={delay}"), format!("--jitter={}", ms(self.jitter))]
    }

    pub fn holds_packets(self) -> bool {
        !(self.delay.unwrap_or_default() + self.jitter).is_zero()
    }
}

pub(super) fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.parse().ok().map(|number: f64| number / whole);
    share
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "it must be a share from 0 to 1, like 0.02, or a percentage, like 2%".into())
}

fn milliseconds(text: &str) -> Result<Duration, String> {
    let ms = text.strip_suffix("ms").unwrap_or(text).parse().ok().filter(|ms| (0.0..=MAX_MS).contains(ms));
    ms.map(|ms: f64| Duration::from_micros((ms * 1e3).round() as u64))
        .ok_or_else(|| format!("it must be a number of milliseconds from 0 to {MAX_MS}"))
}
