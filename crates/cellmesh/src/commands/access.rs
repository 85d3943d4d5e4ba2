//! The flags for the tokens that a world takes, and for the certificates that it shows.

use std::path::PathBuf;
use std::time::Duration;

use cellmesh_net::certificates::MAX_LIFETIME;
use cellmesh_wire::token::DEFAULT_WORLD;
use clap::Args;

use crate::Error;
use crate::error::cannot;
use crate::server::Access;

/// Ten years.
const MAX_LIFETIME_S: u64 = 3650 * 86_400;
/// Half of this must be enough for the master to hear of a certificate, and for a referred client to connect.
const MIN_CERTIFICATE_LIFETIME: Duration = Duration::from_secs(4);

#[derive(Args, Default, PartialEq)]
pub(super) struct KeyArgs {
    /// The name that tokens must have in `aud` [default: cellmesh]
    #[arg(long, value_name = "NAME")]
    world: Option<String>,
    /// A public key in PEM that verifies tokens [default: CELLMESH_TOKEN_SECRET, or else CELLMESH_SECRET]
    #[arg(long, value_name = "FILE")]
    token_key: Option<PathBuf>,
}

impl KeyArgs {
    pub fn access(&self, guests: bool) -> Result<Access, Error> {
        let read =
            |path: &PathBuf| std::fs::read_to_string(path).map_err(|error| cannot("read", path, error));
        let token_secret = std::env::var_os("CELLMESH_TOKEN_SECRET").filter(|secret| !secret.is_empty());
        Ok(Access {
            guests,
            world: self.world.as_deref().unwrap_or(DEFAULT_WORLD).into(),
            token_secret: token_secret.map(|secret| secret.into_encoded_bytes()),
            token_public_key: self.token_key.as_ref().map(read).transpose()?,
            ..Access::default()
        })
    }
}

#[derive(Args, Default, PartialEq)]
pub(super) struct CertificateArgs {
    /// A certificate chain in PEM, for browsers and https://; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
    /// How long each certificate that a gateway generates is valid [default: 13d]
    #[arg(long, value_name = "TIME", value_parser = certificate_lifetime, hide_short_help = true)]
    certificate_lifetime: Option<Duration>,
}

impl CertificateArgs {
    pub fn added_to(&self, access: Access) -> Access {
        Access {
            certificate: self.certificate.clone().zip(self.key.clone()),
            certificate_lifetime: self.certificate_lifetime.unwrap_or(access.certificate_lifetime),
            ..access
        }
    }
}

fn certificate_lifetime(text: &str) -> Result<Duration, String> {
    let lifetime = lifetime_s(text).map(Duration::from_secs).ok();
    lifetime
        .filter(|lifetime| (MIN_CERTIFICATE_LIFETIME..=MAX_LIFETIME).contains(lifetime))
        .ok_or_else(|| "it must be from 4 seconds to 13 days, like 12h or 7d".into())
}

pub(super) fn lifetime_s(text: &str) -> Result<u64, String> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    let (number, unit) =
        units.iter().find_map(|&(name, unit)| Some((text.strip_suffix(name)?, unit))).unwrap_or((text, 1));
    let seconds = number.parse::<u64>().ok().and_then(|number| number.checked_mul(unit));
    seconds
        .filter(|seconds| (1..=MAX_LIFETIME_S).contains(seconds))
        .ok_or_else(|| "it must be from a second to 3650 days, like 90, 15m, 12h or 7d".into())
}
