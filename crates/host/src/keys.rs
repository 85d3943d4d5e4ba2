//! Keys, and the two things that a founder signs: a permit for each host, and the foundation of each run of the world.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};

use cellmesh_wire::schema::Schema;
use cellmesh_wire::{CellId, Tick, decode, encode};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use rustc_hash::FxHashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::members::MAX_HOSTS;

/// A BLAKE3 hash.
pub type Hash = [u8; 32];

/// The most bytes in the game's name and settings, so that a greeting fits a datagram.
const MAX_GAME_BYTES: usize = 512;
/// A [`Notary`] forgets all when it knows so many.
const MAX_KNOWN: usize = 1 << 22;
/// So much of its hash ends a text, as most mistyped keys would still be keys.
const CHECK_BYTES: usize = 4;
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const PERMITS: Hash = *b"cellmesh permit, version 1      ";
const FOUNDATIONS: Hash = *b"cellmesh foundation, version 1  ";

pub(crate) fn hash(bytes: &[u8]) -> Hash {
    blake3::hash(bytes).into()
}

fn write_hex(f: &mut fmt::Formatter<'_>, label: &str, value: &impl Serialize) -> fmt::Result {
    f.write_str(label)?;
    let bytes = encode(value);
    bytes.iter().chain(&hash(&bytes)[..CHECK_BYTES]).try_for_each(|byte| write!(f, "{byte:02x}"))
}

/// Each sort of text has a label, so that one given for another is named as such.
fn read_hex<T: DeserializeOwned>(text: &str, label: &str, what: &str) -> Result<T, String> {
    let digits = text.trim().strip_prefix(label).ok_or_else(|| format!("{what} begins with `{label}`"))?;
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let byte = |pair: &[u8]| Some(digit(pair[0])? << 4 | digit(*pair.get(1)?)?);
    let bytes: Option<Vec<u8>> = digits.as_bytes().chunks(2).map(byte).collect();
    bytes
        .as_ref()
        .and_then(|bytes| bytes.split_last_chunk::<CHECK_BYTES>())
        .filter(|(bytes, check)| hash(bytes).starts_with(*check))
        .and_then(|(bytes, _)| decode(bytes, "text").ok())
        .ok_or_else(|| format!("{what} has been cut short or changed"))
}

/// A host's secret.
#[derive(Clone)]
pub struct Key(SigningKey);

impl Key {
    /// The key that some random bytes give.
    pub fn new(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    /// What others know it by.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_hex(f, "secret1-", self.0.as_bytes())
    }
}

impl FromStr for Key {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        read_hex(text, "secret1-", "a secret key").map(Self::new)
    }
}

/// An Ed25519 public key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey([u8; 32]);

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_hex(f, "key1-", self)
    }
}

impl FromStr for PublicKey {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let key: Self = read_hex(text, "key1-", "a public key")?;
        let is_sound = VerifyingKey::from_bytes(&key.0).is_ok_and(|key| !key.is_weak());
        is_sound.then_some(key).ok_or_else(|| "a public key has been cut short or changed".into())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Signature([[u8; 32]; 2]);

impl Signature {
    pub const BYTES: usize = 64;
}

/// Makes and checks signatures. Its clones share those that they know to be good, so a simulation checks none twice.
#[derive(Clone, Debug, Default)]
pub struct Notary(Option<Arc<Mutex<FxHashSet<u128>>>>);

impl Notary {
    /// One that remembers. The default does not.
    pub fn remembering() -> Self {
        Self(Some(Arc::default()))
    }

    fn name(key: PublicKey, digest: &Hash, Signature([first, second]): &Signature) -> u128 {
        let mut name = [0; 16];
        name.copy_from_slice(&hash([key.0, *digest, *first, *second].as_flattened())[..16]);
        u128::from_le_bytes(name)
    }

    fn remember(&self, name: impl FnOnce() -> u128) {
        if let Some(mut known) =
            self.0.as_ref().map(|known| known.lock().unwrap_or_else(PoisonError::into_inner))
        {
            if known.len() >= MAX_KNOWN {
                known.clear();
            }
            known.insert(name());
        }
    }

    /// `domain` keeps what is signed for one purpose or world from counting in another.
    pub(crate) fn sign(&self, key: &Key, domain: &Hash, bytes: &[u8]) -> Signature {
        let digest = blake3::keyed_hash(domain, bytes).into();
        let signed = key.0.sign(Hash::as_slice(&digest));
        let signature = Signature([*signed.r_bytes(), *signed.s_bytes()]);
        self.remember(|| Self::name(key.public(), &digest, &signature));
        signature
    }

    pub(crate) fn verify(&self, key: PublicKey, domain: &Hash, bytes: &[u8], signature: &Signature) -> bool {
        let digest = blake3::keyed_hash(domain, bytes).into();
        let name = || Self::name(key, &digest, signature);
        if self
            .0
            .as_ref()
            .is_some_and(|known| known.lock().unwrap_or_else(PoisonError::into_inner).contains(&name()))
        {
            return true;
        }
        let theirs = ed25519_dalek::Signature::from_components(signature.0[0], signature.0[1]);
        let is_good =
            VerifyingKey::from_bytes(&key.0).is_ok_and(|key| key.verify_strict(&digest, &theirs).is_ok());
        if is_good {
            self.remember(name);
        }
        is_good
    }
}

/// A founder's word that a key is that of the host with some number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permit {
    /// Whose worlds it is for.
    pub founder: PublicKey,
    /// The number, from 1. Witnesses are drawn by it, so it is not for the host to choose.
    pub host: CellId,
    /// The key.
    pub key: PublicKey,
    signature: Signature,
}

impl Permit {
    /// Admits a key.
    pub fn new(founder: &Key, host: CellId, key: PublicKey) -> Self {
        let signature = Notary::default().sign(founder, &PERMITS, &encode(&(host, key)));
        Self { founder: founder.public(), host, key, signature }
    }

    /// Whether a founder has signed it.
    pub fn is_from(&self, founder: PublicKey, notary: &Notary) -> bool {
        self.founder == founder
            && (1..=MAX_HOSTS as u32).contains(&self.host.0)
            && notary.verify(founder, &PERMITS, &encode(&(self.host, self.key)), &self.signature)
    }
}

impl fmt::Display for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_hex(f, "permit1-", self)
    }
}

impl FromStr for Permit {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let permit: Self = read_hex(text, "permit1-", "a permit")?;
        let is_sound = permit.is_from(permit.founder, &Notary::default());
        is_sound.then_some(permit).ok_or_else(|| "a permit has been cut short or changed".into())
    }
}

/// How to make a game: its name in a program that has several, and its settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// The name.
    pub game: String,
    /// The settings.
    pub settings: Vec<(String, String)>,
    schema: Hash,
    /// That of cellmesh. Another may run a tick otherwise, and its replay would convict the honest.
    release: String,
}

impl Recipe {
    /// That of a game with this schema.
    pub fn new(settings: Vec<(String, String)>, schema: &Schema) -> Self {
        Self { game: schema.name.clone(), settings, schema: hash(&encode(schema)), release: RELEASE.into() }
    }

    /// Fails unless a game is the one meant, as far as its schema tells.
    pub fn check(&self, schema: &Schema) -> Result<(), String> {
        if self.release != RELEASE {
            return Err(format!("the world is of cellmesh {:?}, and this is {RELEASE:?}", self.release));
        }
        let settings: String =
            self.settings.iter().map(|(key, value)| format!(" --set {key}={value}")).collect();
        (self.schema == hash(&encode(schema))).then_some(()).ok_or_else(|| {
            format!(
                "the world's game is `{}`{settings}, and this one has other settings or is another build",
                self.game
            )
        })
    }
}

/// One run of one world. All that its hosts sign counts in it alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Foundation {
    /// Its game.
    pub recipe: Recipe,
    /// What its ids and random numbers derive from. Two runs must not share one.
    pub seed: u64,
    /// The first tick of the founder's host.
    pub first: Tick,
    /// The founder's own permit.
    pub permit: Permit,
    signature: Signature,
}

impl Foundation {
    /// Founds a world.
    pub fn new(founder: &Key, recipe: Recipe, seed: u64, first: Tick) -> Result<Self, String> {
        if encode(&recipe).len() > MAX_GAME_BYTES {
            return Err(format!(
                "a cooperative world's name and settings have at most {MAX_GAME_BYTES} bytes"
            ));
        }
        let permit = Permit::new(founder, CellId(1), founder.public());
        let unsigned = Self { recipe, seed, first, permit, signature: Signature::default() };
        Ok(Self { signature: Notary::default().sign(founder, &FOUNDATIONS, &unsigned.name()), ..unsigned })
    }

    /// Whether its founder has signed it.
    pub fn is_sound(&self) -> bool {
        Notary::default().verify(self.permit.founder, &FOUNDATIONS, &self.name(), &self.signature)
    }

    /// What tells it from all others.
    pub fn name(&self) -> Hash {
        hash(&encode(&(&self.recipe, self.seed, self.first, self.permit)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_read_back_and_a_change_of_any_digit_of_a_permit_is_noticed() {
        let (founder, key) = (Key::new([1; 32]), Key::new([2; 32]));
        let permit = Permit::new(&founder, CellId(7), key.public());
        assert_eq!(format!(" {permit}\r\n").parse(), Ok(permit));
        assert_eq!(key.to_string().parse::<Key>().unwrap().public().to_string().parse(), Ok(key.public()));
        let text = permit.to_string();
        for place in (8..text.len()).step_by(5) {
            let other = if &text[place..=place] == "0" { "1" } else { "0" };
            assert!(format!("{}{other}{}", &text[..place], &text[place + 1..]).parse::<Permit>().is_err());
        }
        assert_eq!(key.to_string().parse::<PublicKey>().unwrap_err(), "a public key begins with `key1-`");
    }

    /// They stand for those in people's folders, and are never made again.
    #[test]
    fn the_texts_of_version_1_are_read() {
        let [founder, key, permit] = *include_str!("keys-1.txt").lines().collect::<Vec<_>>() else {
            panic!()
        };
        let (founder, permit): (Key, Permit) = (founder.parse().unwrap(), permit.parse().unwrap());
        assert_eq!((permit.founder, permit.host, Ok(permit.key)), (founder.public(), CellId(7), key.parse()));
        assert!(key.replacen("key1-8", "key1-9", 1).parse::<PublicKey>().is_err());
        assert!(founder.to_string().replacen("01", "02", 1).parse::<Key>().is_err());
    }

    #[test]
    fn a_signature_counts_in_one_domain_only_even_when_it_is_remembered() {
        let (key, notary) = (Key::new([1; 32]), Notary::remembering());
        let signature = notary.sign(&key, &[1; 32], b"words");
        assert!(Notary::default().verify(key.public(), &[1; 32], b"words", &signature));
        assert!(!notary.verify(key.public(), &[2; 32], b"words", &signature));
        assert!(!notary.verify(Key::new([2; 32]).public(), &[1; 32], b"words", &signature));
    }
}
