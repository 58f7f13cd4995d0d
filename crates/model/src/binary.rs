//! The format of cached values: the fields in order, with no names.
//!
//! It need not describe itself, since the code that wrote a value is the code that reads it.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use crate::{Blob, Digest, SortedMap, SortedSet};

/// A value that the cache can hold. [`impl_binary!`](crate::impl_binary) implements it from a list of fields.
pub trait Binary {
    fn encode(&self, out: &mut Vec<u8>);

    /// `None` if the bytes are damaged.
    fn decode(from: &mut Decoder) -> Option<Self>
    where
        Self: Sized;
}

pub fn encode(value: &dyn Binary) -> Vec<u8> {
    let mut out = Vec::new();
    value.encode(&mut out);
    out
}

/// The blobs in the value are parts of `bytes`, and no copies. `None` unless all bytes are used.
pub fn decode<T: Binary>(bytes: Blob) -> Option<T> {
    let mut decoder = Decoder { bytes, at: 0 };
    let value = T::decode(&mut decoder)?;
    if decoder.at == decoder.bytes.len() { Some(value) } else { None }
}

pub struct Decoder {
    bytes: Blob,
    at: usize,
}

impl Decoder {
    pub fn byte(&mut self) -> Option<u8> {
        let byte = *self.bytes.get(self.at)?;
        self.at += 1;
        Some(byte)
    }

    /// The next bytes, which [`encode_bytes`] wrote.
    fn range(&mut self) -> Option<Range<usize>> {
        let length = self.count()?;
        self.at += length;
        Some(self.at - length..self.at)
    }

    pub fn text(&mut self) -> Option<&str> {
        let range = self.range()?;
        str::from_utf8(&self.bytes[range]).ok()
    }

    /// The length of a list. Each element takes a byte at least, so damage cannot make it endless.
    fn count(&mut self) -> Option<usize> {
        let count = usize::decode(self)?;
        if count <= self.bytes.len() - self.at { Some(count) } else { None }
    }
}

pub fn encode_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    bytes.len().encode(out);
    out.extend_from_slice(bytes);
}

/// Implements [`Binary`] for a struct or an enum, from the names of all its fields.
#[macro_export]
macro_rules! impl_binary {
    ($name:ident { $($field:ident),* $(,)? }) => {
        impl $crate::binary::Binary for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                $($crate::binary::Binary::encode(&self.$field, out);)*
            }

            fn decode(from: &mut $crate::binary::Decoder) -> Option<Self> {
                Some(Self { $($field: $crate::binary::Binary::decode(from)?),* })
            }
        }
    };
    ($name:ident(_)) => {
        impl $crate::binary::Binary for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                $crate::binary::Binary::encode(&self.0, out);
            }

            fn decode(from: &mut $crate::binary::Decoder) -> Option<Self> {
                Some(Self($crate::binary::Binary::decode(from)?))
            }
        }
    };
    (enum $name:ident { $($variant:ident $(($inner:ident))? $({ $($field:ident),* })?),* $(,)? }) => {
        impl $crate::binary::Binary for $name {
            fn encode(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($inner))? $({ $($field),* })? => {
                        $crate::binary::encode_bytes(stringify!($variant).as_bytes(), out);
                        $($crate::binary::Binary::encode($inner, out);)?
                        $($($crate::binary::Binary::encode($field, out);)*)?
                    })*
                }
            }

            fn decode(from: &mut $crate::binary::Decoder) -> Option<Self> {
                match from.text()? {
                    $(stringify!($variant) => {
                        $(let $inner = $crate::binary::Binary::decode(from)?;)?
                        $($(let $field = $crate::binary::Binary::decode(from)?;)*)?
                        Some(Self::$variant $(($inner))? $({ $($field),* })?)
                    })*
                    _ => None,
                }
            }
        }
    };
}

/// LEB128: seven bits to a byte, whose top bit says that more follow.
impl Binary for u64 {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= 0x80 {
            out.push((rest & 0x7f) as u8 | 0x80);
            rest >>= 7;
        }
        out.push((rest & 0x7f) as u8);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        let mut number = 0;
        let mut shift = 0;
        while shift < Self::BITS {
            let byte = from.byte()?;
            number |= Self::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
            shift += 7;
        }
        None
    }
}

impl Binary for u32 {
    fn encode(&self, out: &mut Vec<u8>) {
        u64::from(*self).encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        u64::decode(from)?.try_into().ok()
    }
}

impl Binary for usize {
    fn encode(&self, out: &mut Vec<u8>) {
        (*self as u64).encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        u64::decode(from)?.try_into().ok()
    }
}

impl Binary for i64 {
    fn encode(&self, out: &mut Vec<u8>) {
        self.cast_unsigned().encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(u64::decode(from)?.cast_signed())
    }
}

impl Binary for bool {
    fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(from.byte()? != 0)
    }
}

impl Binary for String {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_bytes(self.as_bytes(), out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(from.text()?.to_owned())
    }
}

/// A path that is not Unicode is not read back, and so is a miss.
impl Binary for PathBuf {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_bytes(self.as_os_str().as_encoded_bytes(), out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(from.text()?.into())
    }
}

impl Binary for Duration {
    fn encode(&self, out: &mut Vec<u8>) {
        u64::try_from(self.as_nanos()).unwrap_or(u64::MAX).encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(Self::from_nanos(u64::decode(from)?))
    }
}

impl Binary for Range<usize> {
    fn encode(&self, out: &mut Vec<u8>) {
        self.start.encode(out);
        self.end.encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(usize::decode(from)?..usize::decode(from)?)
    }
}

impl Binary for [u32; 3] {
    fn encode(&self, out: &mut Vec<u8>) {
        for number in self {
            number.encode(out);
        }
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some([u32::decode(from)?, u32::decode(from)?, u32::decode(from)?])
    }
}

impl Binary for Digest {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_bytes(self.as_bytes(), out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        let range = from.range()?;
        Some(Self(from.bytes[range].try_into().ok()?))
    }
}

/// With its digest, so that a blob from the cache is not hashed again.
impl Binary for Blob {
    fn encode(&self, out: &mut Vec<u8>) {
        self.digest().encode(out);
        encode_bytes(self, out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        let digest = Digest::decode(from)?;
        let range = from.range()?;
        Some(from.bytes.part(range).with_digest(digest))
    }
}

impl<T: Binary> Binary for Box<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        T::encode(self, out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(Self::new(T::decode(from)?))
    }
}

impl<T: Binary> Binary for Option<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            None => out.push(0),
            Some(value) => {
                out.push(1);
                value.encode(out);
            }
        }
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        if from.byte()? == 0 { Some(None) } else { Some(Some(T::decode(from)?)) }
    }
}

fn encode_list<T: Binary>(elements: &[T], out: &mut Vec<u8>) {
    elements.len().encode(out);
    for element in elements {
        element.encode(out);
    }
}

impl<T: Binary> Binary for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self, out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        let mut all = Self::new();
        for _ in 0..from.count()? {
            all.push(T::decode(from)?);
        }
        Some(all)
    }
}

impl Binary for SortedSet<String> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self.as_slice(), out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(Self::from_iter(Vec::decode(from)?))
    }
}

impl<K: Binary + Ord, V: Binary> Binary for SortedMap<K, V> {
    fn encode(&self, out: &mut Vec<u8>) {
        encode_list(self.as_slice(), out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some(Self::from_iter(Vec::decode(from)?))
    }
}

impl<A: Binary, B: Binary> Binary for (A, B) {
    fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
        self.1.encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some((A::decode(from)?, B::decode(from)?))
    }
}

impl<A: Binary, B: Binary, C: Binary> Binary for (A, B, C) {
    fn encode(&self, out: &mut Vec<u8>) {
        self.0.encode(out);
        self.1.encode(out);
        self.2.encode(out);
    }

    fn decode(from: &mut Decoder) -> Option<Self> {
        Some((A::decode(from)?, B::decode(from)?, C::decode(from)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Sample = (Vec<Option<u64>>, SortedMap<String, i64>, Vec<Blob>);

    fn sample() -> Sample {
        let numbers = vec![None, Some(0), Some(127), Some(128), Some(u64::MAX)];
        let blobs = ["one", "", "three"].map(|text| Blob::from(text.to_owned()));
        (numbers, [("é".to_owned(), i64::MIN)].into(), blobs.into())
    }

    #[test]
    fn a_value_comes_back_and_its_blobs_are_parts_of_the_bytes_that_were_read() {
        let bytes = Blob::from(encode(&sample()));
        let read: Sample = decode(bytes.clone()).unwrap();
        assert_eq!(read, sample());
        assert!(bytes.as_ptr_range().contains(&read.2[2].as_ptr()));
        assert_eq!(read.2[2].digest(), Digest::of_bytes(b"three"));
    }

    #[test]
    fn bytes_that_are_cut_short_or_go_on_are_refused() {
        let bytes = encode(&sample());
        for length in 0..bytes.len() {
            assert_eq!(decode::<Sample>(bytes[..length].to_vec().into()), None, "{length}");
        }
        assert_eq!(decode::<Sample>([&bytes[..], &[0]].concat().into()), None);
    }
}
