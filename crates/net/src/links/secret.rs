//! The secret that a world's nodes share, and the proof that one holds it.

use std::fmt;

use ring::rand::{SecureRandom, SystemRandom};

/// What admits a node to a world.
#[derive(Clone)]
pub struct Secret([u8; 32]);

/// Which end of a connection gives a proof, so that one end's cannot be echoed as the other's.
#[derive(Clone, Copy)]
pub(super) enum Prover {
    Dialer = 0,
    Listener = 1,
}

impl Secret {
    /// The secret that this text stands for.
    pub fn new(text: &str) -> Self {
        Self(blake3::derive_key("cellmesh node link secret", text.as_bytes()))
    }

    /// A secret that only its clones share, for a world inside one process.
    pub fn random() -> Self {
        Self(random_bytes())
    }

    /// Whether `text` is this secret. The time taken says nothing of how close it is.
    pub fn matches(&self, text: &str) -> bool {
        blake3::Hash::from(self.0) == blake3::Hash::from(Self::new(text).0)
    }

    /// A key for join tokens, from which this secret cannot be worked back.
    pub fn token_secret(&self) -> [u8; 32] {
        blake3::derive_key("cellmesh join token secret", &self.0)
    }

    /// Likewise, one for the tickets with which clients resume.
    pub fn ticket_key(&self) -> [u8; 32] {
        blake3::derive_key("cellmesh resume ticket key", &self.0)
    }

    /// A proof that holds only in the TLS session that gave `exporter`. Hashes compare in constant time.
    pub(super) fn proof(&self, prover: Prover, exporter: &[u8; 32]) -> blake3::Hash {
        blake3::Hasher::new_keyed(&self.0).update(&[prover as u8]).update(exporter).finalize()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(hidden)")
    }
}

/// From the operating system.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the operating system gives random numbers");
    bytes
}
