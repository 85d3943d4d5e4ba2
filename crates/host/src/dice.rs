//! A host's own luck. Others must not foresee which of their statements it passes to their witnesses.

#[derive(Debug)]
pub(crate) struct Dice(blake3::OutputReader);

impl Dice {
    pub fn new(secret: &[u8; 32]) -> Self {
        Self(blake3::Hasher::new_derive_key("cellmesh host dice").update(secret).finalize_xof())
    }

    /// From 0 to 1.
    pub fn share(&mut self) -> f64 {
        let mut bytes = [0; 4];
        self.0.fill(&mut bytes);
        f64::from(u32::from_le_bytes(bytes)) / (1u64 << 32) as f64
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.share() < share
    }

    pub fn pick<T: Copy>(&mut self, among: &[T]) -> Option<T> {
        among.get((self.share() * among.len() as f64) as usize).copied()
    }
}
