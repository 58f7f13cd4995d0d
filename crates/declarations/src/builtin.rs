//! The vendors' own types, which mean the same whatever their headers make them of.

use kernelsmith_model::{Definition, Field, Layout, Record, Scalar, Type};

use crate::graph;

/// How the name of a vector starts, and its element in C++ and in the model.
const ELEMENTS: &[(&str, &str, Scalar)] = &[
    ("char", "char", Scalar::I8),
    ("uchar", "unsigned char", Scalar::U8),
    ("short", "short", Scalar::I16),
    ("ushort", "unsigned short", Scalar::U16),
    ("int", "int", Scalar::I32),
    ("uint", "unsigned int", Scalar::U32),
    ("long", "long", Scalar::I64),
    ("ulong", "unsigned long", Scalar::U64),
    ("longlong", "long long", Scalar::I64),
    ("ulonglong", "unsigned long long", Scalar::U64),
    ("half", "half", Scalar::F16),
    ("float", "float", Scalar::F32),
    ("double", "double", Scalar::F64),
];

/// A vector type, with the name and the fields that users know it by.
pub(crate) struct Vector {
    pub name: String,
    pub definition: Definition,
}

impl Vector {
    fn new(name: String, of: Scalar, length: u64, Layout { size, align }: Layout) -> Self {
        let mut fields = Vec::new();
        let mut letters = "xyzw".chars();
        for index in 0..length.min(size / of.size()) {
            let name = match letters.next() {
                Some(letter) if length <= 4 => letter.to_string(),
                _ => format!("s{index:x}"),
            };
            fields.push(Field {
                name,
                ty: Type::Scalar(of),
                offset: index * of.size(),
                vector: None,
                bits: None,
            });
        }
        Self { name, definition: Definition::Struct(Record { size, align, fields }) }
    }

    /// The vector of a language that has them built in, as OpenCL does. It is aligned to its size.
    pub(crate) fn native(of: Scalar, length: u64, size: u64) -> Self {
        let of = if of == Scalar::Char { Scalar::I8 } else { of };
        let prefix = match ELEMENTS.iter().find(|(.., scalar)| *scalar == of) {
            Some((prefix, ..)) => prefix,
            None => "vector",
        };
        Self::new(format!("{prefix}{length}"), of, length, Layout { size, align: size })
    }

    /// A vendor's struct, such as `HIP_vector_type<float, 4U>`, which becomes `float4`. `layout`
    /// is the compiler's.
    fn of_struct(name: &str, layout: Layout) -> Option<Self> {
        match name {
            "__half2" => return Some(Self::new(name.to_owned(), Scalar::F16, 2, layout)),
            "__nv_bfloat162" | "__hip_bfloat162" => {
                return Some(Self::new(name.to_owned(), Scalar::Bf16, 2, layout));
            }
            _ => {}
        }
        let arguments = name.strip_prefix("HIP_vector_type<")?.strip_suffix('>')?;
        let (element, length) = arguments.split_once(", ")?;
        let length: u64 = length.trim_end_matches(['U', 'u']).parse().ok()?;
        if length > 4 {
            return None;
        }
        let &(prefix, _, of) = ELEMENTS.iter().find(|(_, in_cpp, _)| *in_cpp == element)?;
        Some(Self::new(format!("{prefix}{length}"), of, length, layout))
    }
}

impl graph::Record {
    pub(crate) fn as_scalar(&self) -> Option<Scalar> {
        scalar_struct(self.name.as_deref()?, self.body.as_ref().map(|body| body.size))
    }

    pub(crate) fn as_vector(&self) -> Option<Vector> {
        let body = self.body.as_ref()?;
        Vector::of_struct(self.name.as_deref()?, Layout { size: body.size, align: body.align? })
    }

    pub(crate) fn is_builtin(&self) -> bool {
        self.as_scalar().is_some() || self.as_vector().is_some()
    }
}

/// The number that a vendor's struct holds. `size` is the struct's, if it has a definition.
pub(crate) fn scalar_struct(name: &str, size: Option<u64>) -> Option<Scalar> {
    let scalar = match name {
        "__half" => Scalar::F16,
        "__nv_bfloat16" | "hip_bfloat16" | "__hip_bfloat16" => Scalar::Bf16,
        "__nv_fp8_e4m3" | "__hip_fp8_e4m3" => Scalar::F8E4M3,
        "__nv_fp8_e5m2" | "__hip_fp8_e5m2" => Scalar::F8E5M2,
        _ => return None,
    };
    size.is_none_or(|size| size == scalar.size()).then_some(scalar)
}
