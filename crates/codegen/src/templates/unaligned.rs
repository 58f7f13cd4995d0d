/// A field of a packed struct, at an offset that its type's alignment does not allow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed)]
pub struct Unaligned<T: ::core::marker::Copy>(pub T);
