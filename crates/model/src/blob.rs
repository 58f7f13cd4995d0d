//! Bytes that are cheap to share, to store and to key on.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use crate::Digest;

/// Shared bytes. A blob is stored in one piece and with its digest, so one that comes from the
/// cache is neither copied nor hashed again.
#[derive(Clone, Default)]
pub struct Blob {
    buffer: Arc<Vec<u8>>,
    range: Range<usize>,
    digest: OnceLock<Digest>,
}

impl Blob {
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of_bytes(self))
    }

    /// A part of these bytes, which shares their buffer.
    pub fn part(&self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len());
        let range = self.range.start + range.start..self.range.start + range.end;
        Self { buffer: Arc::clone(&self.buffer), range, digest: OnceLock::new() }
    }

    /// For bytes whose digest is known.
    pub(crate) fn with_digest(self, digest: Digest) -> Self {
        Self { digest: digest.into(), ..self }
    }
}

impl From<Vec<u8>> for Blob {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), buffer: Arc::new(bytes), digest: OnceLock::new() }
    }
}

impl From<String> for Blob {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }
}

impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Blob {}

impl Hash for Blob {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest().hash(state);
    }
}

impl fmt::Debug for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{} bytes>", self.len())
    }
}
