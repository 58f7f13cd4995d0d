//! Keys and checksums.

use std::fmt;
use std::hash::{Hash, Hasher};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Digest(pub(crate) [u8; 32]);

impl Digest {
    /// The same on every machine.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// Only sure to be the same for one build of kernelsmith, which is enough for a key, and
    /// not for anything that is shipped.
    pub fn of(value: &impl Hash) -> Self {
        let mut bytes = Collected(Vec::new());
        value.hash(&mut bytes);
        Self::of_bytes(&bytes.0)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Enough to tell apart a few things of one name.
    pub fn short(self) -> u32 {
        let [a, b, c, d, ..] = self.0;
        u32::from_le_bytes([a, b, c, d])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

/// What `Hash` writes. BLAKE3 is much faster on one long input than on many short ones.
struct Collected(Vec<u8>);

impl Hasher for Collected {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("`Hash` only writes")
    }
}
