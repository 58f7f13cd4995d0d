//! Bytes that are cheap to share, to store and to key on.

use std::cell::RefCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Digest;

/// Shared bytes. A blob is stored in one piece and with its digest, so one that comes from the
/// cache is neither copied nor hashed again.
#[derive(Clone, Default)]
pub struct Blob {
    buffer: Arc<Vec<u8>>,
    range: Range<usize>,
    digest: OnceLock<Digest>,
}

thread_local! {
    /// The buffer that is being deserialised. Serde has no other way to hand it to a field.
    static SOURCE: RefCell<Option<Arc<Vec<u8>>>> = const { RefCell::new(None) };
}

impl Blob {
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of_bytes(self))
    }

    /// Runs `deserialize` on `buffer`. The blobs that it makes are parts of that buffer.
    pub fn sharing<T>(buffer: Vec<u8>, deserialize: impl FnOnce(&[u8]) -> T) -> T {
        let buffer = Arc::new(buffer);
        SOURCE.set(Some(Arc::clone(&buffer)));
        let value = deserialize(&buffer);
        SOURCE.set(None);
        value
    }

    fn in_source(bytes: &[u8]) -> Option<Self> {
        let buffer = SOURCE.with_borrow(Clone::clone)?;
        let start = bytes.as_ptr().addr().checked_sub(buffer.as_ptr().addr())?;
        let range = start..start + bytes.len();
        (range.end <= buffer.len()).then(|| Self { buffer, range, digest: OnceLock::new() })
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

/// A plain slice would be serialised byte by byte.
pub struct InOnePiece<'a>(pub &'a [u8]);

impl Serialize for InOnePiece<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(self.0)
    }
}

impl Serialize for Blob {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.digest(), InOnePiece(self)).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (digest, bytes) = <(Digest, &[u8])>::deserialize(from)?;
        let blob = Self::in_source(bytes).unwrap_or_else(|| bytes.to_vec().into());
        Ok(Self { digest: digest.into(), ..blob })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_blobs_come_back_with_their_digests_and_share_the_buffer_that_they_were_read_from() {
        let blobs = ["one", "", "three"].map(|text| Blob::from(text.to_owned()));
        let stored = rmp_serde::to_vec(&blobs).unwrap();
        let read = |bytes: &[u8]| rmp_serde::from_slice::<[Blob; 3]>(bytes).unwrap();
        let copied = read(&stored);
        let shared = Blob::sharing(stored.clone(), read);
        assert_eq!((&copied, &shared), (&blobs, &blobs));
        assert!(Arc::ptr_eq(&shared[0].buffer, &shared[2].buffer));
        assert_eq!(shared[2].digest.get(), Some(&Digest::of_bytes(b"three")));
    }
}
