extern crate alloc;

use self::alloc::vec::Vec;

/// A value that a shader can read from a buffer. Its bytes are laid out as its Rust type is.
pub trait Bytes: Copy {
    /// The size in bytes, which is also the stride of an array.
    const SIZE: usize = ::core::mem::size_of::<Self>();

    /// Writes the value to the start of `bytes`, which need no alignment.
    ///
    /// # Panics
    ///
    /// If `bytes` is too short.
    fn write_to(&self, bytes: &mut [u8]);

    /// Reads a value from the start of `bytes`, which need no alignment.
    ///
    /// # Panics
    ///
    /// If `bytes` is too short.
    #[must_use]
    fn read_from(bytes: &[u8]) -> Self;
}

/// The contents of a buffer that holds `elements`.
#[must_use]
pub fn to_bytes<T: Bytes>(elements: &[T]) -> Vec<u8> {
    let mut bytes = alloc::vec![0; ::core::mem::size_of_val(elements)];
    write_all(elements, &mut bytes);
    bytes
}

/// Every whole element in `bytes`.
#[must_use]
pub fn from_bytes<T: Bytes>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(T::SIZE.max(1)).map(T::read_from).collect()
}

/// Writes `elements` to the start of `bytes`, as into a mapped buffer.
///
/// # Panics
///
/// If `bytes` is too short.
pub fn write_all<T: Bytes>(elements: &[T], bytes: &mut [u8]) {
    let places = bytes[..::core::mem::size_of_val(elements)].chunks_exact_mut(T::SIZE.max(1));
    for (element, place) in elements.iter().zip(places) {
        element.write_to(place);
    }
}

/// `head` up to `offset`, and then the `elements` of its runtime-sized array.
fn with_elements<T: Bytes>(head: &impl Bytes, offset: usize, elements: &[T]) -> Vec<u8> {
    let mut bytes = to_bytes(::core::slice::from_ref(head));
    bytes.resize(offset + ::core::mem::size_of_val(elements), 0);
    write_all(elements, &mut bytes[offset..]);
    bytes
}

/// An element of an array, or a column of a matrix, that is smaller than its stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Padded<T, const PADDING: usize> {
    /// The element.
    pub value: T,
    /// The bytes up to the next element.
    pub padding: [u8; PADDING],
}

impl<T, const PADDING: usize> Padded<T, PADDING> {
    /// `value`, with zeros after it.
    pub const fn new(value: T) -> Self {
        Self { value, padding: [0; PADDING] }
    }
}

impl<T, const PADDING: usize> From<T> for Padded<T, PADDING> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T, const PADDING: usize> ::core::ops::Deref for Padded<T, PADDING> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T, const PADDING: usize> ::core::ops::DerefMut for Padded<T, PADDING> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: Bytes, const PADDING: usize> Default for Padded<T, PADDING> {
    fn default() -> Self {
        // An array of more than 32 elements is not `Default`.
        Self::read_from(&alloc::vec![0; Self::SIZE])
    }
}

impl<T: Bytes, const PADDING: usize> Bytes for Padded<T, PADDING> {
    fn write_to(&self, bytes: &mut [u8]) {
        self.value.write_to(bytes);
        bytes[T::SIZE..][..PADDING].copy_from_slice(&self.padding);
    }

    fn read_from(bytes: &[u8]) -> Self {
        Self::new(T::read_from(bytes))
    }
}

impl<T: Bytes, const LENGTH: usize> Bytes for [T; LENGTH] {
    fn write_to(&self, bytes: &mut [u8]) {
        write_all(self, bytes);
    }

    fn read_from(bytes: &[u8]) -> Self {
        ::core::array::from_fn(|at| T::read_from(&bytes[at * T::SIZE..]))
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Bytes for $number {
            fn write_to(&self, bytes: &mut [u8]) {
                bytes[..Self::SIZE].copy_from_slice(&self.to_le_bytes());
            }

            fn read_from(bytes: &[u8]) -> Self {
                Self::from_le_bytes(::core::array::from_fn(|at| bytes[at]))
            }
        }
    )*};
}

numbers!(i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);
