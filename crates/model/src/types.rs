//! The types of what kernels take, with the layout that their compiler gave them.

use std::fmt;

use crate::json::{FromJson, JsonError, Members, ObjectWriter, RawJsonValue, ToJson};
use crate::{impl_binary, impl_stored, named_enum, stored_as_text};

named_enum! {
    /// A number or a truth value. The names are Rust's, where Rust has the type.
    #[non_exhaustive]
    pub enum Scalar as "scalar type" {
        /// `bool`.
        Bool = "bool",
        /// `char`, whose sign depends on the platform.
        Char = "c_char",
        /// `int8_t`.
        I8 = "i8",
        /// `int16_t`.
        I16 = "i16",
        /// `int32_t`.
        I32 = "i32",
        /// `int64_t`.
        I64 = "i64",
        /// `__int128`.
        I128 = "i128",
        /// `ptrdiff_t`, `intptr_t` or `ssize_t`.
        Isize = "isize",
        /// `uint8_t`.
        U8 = "u8",
        /// `uint16_t`.
        U16 = "u16",
        /// `uint32_t`.
        U32 = "u32",
        /// `uint64_t`.
        U64 = "u64",
        /// `unsigned __int128`.
        U128 = "u128",
        /// `size_t` or `uintptr_t`.
        Usize = "usize",
        /// An 8-bit float with 4 bits of exponent.
        F8E4M3 = "f8e4m3",
        /// An 8-bit float with 5 bits of exponent.
        F8E5M2 = "f8e5m2",
        /// `half`.
        F16 = "f16",
        /// `bfloat16`.
        Bf16 = "bf16",
        /// `float`.
        F32 = "f32",
        /// `double`.
        F64 = "f64",
    }
}

impl Scalar {
    /// The size in bytes, which is also the alignment.
    pub const fn size(self) -> u64 {
        match self {
            Self::Bool | Self::Char | Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::Isize | Self::Usize | Self::F64 => 8,
            Self::I128 | Self::U128 => 16,
        }
    }

    #[doc(hidden)]
    pub const fn integer(size: u64, is_signed: bool) -> Option<Self> {
        let (signed, unsigned) = match size {
            1 => (Self::I8, Self::U8),
            2 => (Self::I16, Self::U16),
            4 => (Self::I32, Self::U32),
            8 => (Self::I64, Self::U64),
            16 => (Self::I128, Self::U128),
            _ => return None,
        };
        Some(if is_signed { signed } else { unsigned })
    }

    #[doc(hidden)]
    pub const fn is_signed(self) -> bool {
        use Scalar::{Char, I8, I16, I32, I64, I128, Isize};
        matches!(self, Char | I8 | I16 | I32 | I64 | I128 | Isize)
    }

    /// The scalar with exactly this name.
    #[doc(hidden)]
    pub fn named(name: &str) -> Option<Self> {
        // The common ones come last in the list.
        Self::ALL.iter().rev().copied().find(|scalar| scalar.as_str() == name)
    }
}

/// A type. It is shown and stored in Rust's notation, as `*const [f32; 4]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Type {
    /// No value, or behind a pointer any value.
    Void,
    /// A number or a truth value.
    Scalar(Scalar),
    /// A pointer or a reference.
    Pointer(PointerKind, Box<Self>),
    /// An array, and its length. A shader's runtime-sized array has the length 0.
    Array(Box<Self>, u64),
    /// An element of a shader's array or matrix, and the stride that it is padded to: `<f32 in 16>`.
    Padded(Box<Self>, u64),
    /// A struct, union or enum, by its C++ name. Behind a pointer, it may have no definition.
    Named(String),
}

named_enum! {
    /// What a kernel may do with the memory behind a pointer.
    #[non_exhaustive]
    pub enum PointerKind as "kind of pointer" {
        /// The kernel only reads it.
        Const = "const",
        /// The kernel may write it.
        Mut = "mut",
        /// OpenCL's `__local`: the launch gives a size, and no address.
        Local = "local",
    }
}

impl Type {
    /// How deep pointers and arrays may nest.
    #[doc(hidden)]
    pub const MAX_DEPTH: usize = 64;

    /// The type that remains without pointers and arrays.
    pub fn element(&self) -> &Self {
        match self {
            Self::Pointer(_, inner) | Self::Array(inner, _) | Self::Padded(inner, _) => {
                inner.element()
            }
            _ => self,
        }
    }

    /// The definition that a value of this type holds itself, and not through a pointer.
    #[doc(hidden)]
    pub fn held(&self) -> Option<&str> {
        match self {
            Self::Array(of, _) | Self::Padded(of, _) => of.held(),
            Self::Named(name) => Some(name),
            _ => None,
        }
    }

    /// The same pointers and arrays, around another [`element`](Self::element).
    #[doc(hidden)]
    pub fn with_element(&self, element: Self) -> Self {
        match self {
            Self::Pointer(kind, to) => Self::Pointer(*kind, Box::new(to.with_element(element))),
            Self::Array(of, length) => Self::Array(Box::new(of.with_element(element)), *length),
            Self::Padded(of, stride) => Self::Padded(Box::new(of.with_element(element)), *stride),
            _ => element,
        }
    }

    /// Whether a C++ type of this name would read back as another type.
    #[doc(hidden)]
    pub fn is_reserved(name: &str) -> bool {
        !matches!(Self::parse(name), Ok(Self::Named(_)))
    }

    #[doc(hidden)]
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::parse_nested(text, 0).ok_or_else(|| format!("`{text}` is no type"))
    }

    fn parse_nested(text: &str, depth: usize) -> Option<Self> {
        if depth > Self::MAX_DEPTH {
            return None;
        }
        let inner = |text| Self::parse_nested(text, depth + 1).map(Box::new);
        Some(match text.as_bytes().first()? {
            b'*' => {
                let (kind, to) = text[1..].split_once(' ')?;
                Self::Pointer(kind.parse().ok()?, inner(to)?)
            }
            b'[' => {
                let (of, length) = text[1..].strip_suffix(']')?.rsplit_once(';')?;
                Self::Array(inner(of)?, length.trim_start().parse().ok()?)
            }
            b'<' if text.contains(" in ") => {
                let (of, stride) = text[1..].strip_suffix('>')?.rsplit_once(" in ")?;
                Self::Padded(inner(of)?, stride.parse().ok()?)
            }
            _ if text == "void" => Self::Void,
            _ => Scalar::named(text).map_or_else(|| Self::Named(text.to_owned()), Self::Scalar),
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Scalar(scalar) => f.write_str(scalar.as_str()),
            Self::Pointer(kind, to) => write!(f, "*{} {to}", kind.as_str()),
            Self::Array(of, length) => write!(f, "[{of}; {length}]"),
            Self::Padded(of, stride) => write!(f, "<{of} in {stride}>"),
            Self::Named(name) => f.write_str(name),
        }
    }
}

stored_as_text!(Type, Type::parse);

/// What a [`Type::Named`] stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// A struct or a class, with the fields of its bases among its own.
    Struct(Record),
    /// A union.
    Union(Record),
    /// An enum.
    Enum(Enumeration),
    /// A shader's struct or block. Its alignment is that of its scalars, since a host only copies it.
    Block(Record),
}

impl_binary!(
    enum Definition {
        Struct(record),
        Union(record),
        Enum(enumeration),
        Block(record),
    }
);

/// An object with one member, whose name is the kind of definition.
impl ToJson for Definition {
    fn write_json(&self, out: &mut String) {
        let mut object = ObjectWriter::begin(out);
        match self {
            Self::Struct(record) => object.required("struct", record),
            Self::Union(record) => object.required("union", record),
            Self::Enum(enumeration) => object.required("enum", enumeration),
            Self::Block(record) => object.required("block", record),
        }
        object.end();
    }
}

impl FromJson for Definition {
    fn from_json(value: RawJsonValue<'_, '_>) -> Result<Self, JsonError> {
        let (kind, body) = Members::only(value)?;
        match &*kind {
            "struct" => Ok(Self::Struct(Record::from_json(body)?)),
            "union" => Ok(Self::Union(Record::from_json(body)?)),
            "enum" => Ok(Self::Enum(Enumeration::from_json(body)?)),
            "block" => Ok(Self::Block(Record::from_json(body)?)),
            other => Err(JsonError::unknown(value, "kind of definition", other)),
        }
    }
}

impl Definition {
    /// The struct or union, if it is one.
    pub fn record(&self) -> Option<&Record> {
        match self {
            Self::Struct(record) | Self::Union(record) | Self::Block(record) => Some(record),
            Self::Enum(_) => None,
        }
    }

    #[doc(hidden)]
    pub fn fields(&self) -> &[Field] {
        self.record().map_or(&[], |record| &record.fields)
    }

    #[doc(hidden)]
    pub fn layout(&self) -> Layout {
        match self {
            Self::Struct(record) | Self::Union(record) | Self::Block(record) => {
                Layout { size: record.size, align: record.align }
            }
            Self::Enum(enumeration) => Layout::of(enumeration.integer),
        }
    }
}

/// A struct or a union.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    /// `sizeof`.
    pub size: u64,
    /// `alignof`.
    pub align: u64,
    /// The fields by offset, without empty ones and the compiler's own, such as a vtable pointer.
    pub fields: Vec<Field>,
}

impl_stored!(Record { size, align, fields });

/// One field of a struct or a union.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// The field's name.
    pub name: String,
    /// The field's type.
    pub ty: Type,
    /// `offsetof`. For a bit-field, the byte that holds its first bit.
    pub offset: u64,
    /// For a bit-field, its first bit in that byte, and its number of bits.
    pub bits: Option<(u64, u64)>,
    /// If a shader's field is a vector, a matrix that is stored by columns, or an array of those: that
    /// type's name in WGSL, such as `vec3f`.
    pub vector: Option<String>,
}

impl_stored!(Field { name, ty as "type", offset, bits: optional, vector: optional });

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} at offset {}", self.name, self.ty, self.offset)?;
        if let Some((first, count)) = self.bits {
            write!(f, ", {count} bits from bit {first}")?;
        }
        Ok(())
    }
}

/// An enum.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Enumeration {
    /// The integer that holds a value.
    pub integer: Scalar,
    /// The enumerators, in order. An unsigned value above `i64::MAX` wraps around.
    pub values: Vec<(String, i64)>,
}

impl_stored!(Enumeration { integer, values });

/// A size and an alignment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

impl Layout {
    pub const POINTER: Self = Self::of(Scalar::Usize);

    pub const fn of(scalar: Scalar) -> Self {
        Self { size: scalar.size(), align: scalar.size() }
    }

    pub const fn repeated(self, count: u64) -> Self {
        Self { size: self.size.saturating_mul(count), ..self }
    }
}

/// The first multiple of `align` from `offset` on.
pub fn align_up(offset: u64, align: u64) -> u64 {
    offset.checked_next_multiple_of(align.max(1)).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_reads_back_from_its_text() {
        for text in [
            "void",
            "*const *mut [[f32; 2]; 3]",
            "*local u8",
            "[<[<f32 in 16>; 2] in 48>; 3]",
            "[Pair<int [2], char*>; 0]",
        ] {
            assert_eq!(Type::parse(text).unwrap().to_string(), text);
        }
        let element = |text| Type::parse(text).unwrap().element().clone();
        assert_eq!(element("*mut [bf16; 2]"), Type::Scalar(Scalar::Bf16));
        assert_eq!(element("*mut F32"), Type::Named("F32".into()));
        for text in ["", "*", "*far u8", "[u8]", "[u8; -1]", &"*mut ".repeat(100_000)] {
            assert!(Type::parse(text).is_err());
        }
    }
}
