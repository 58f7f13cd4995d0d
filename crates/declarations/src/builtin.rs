//! The vendors' own types, which mean the same whatever their headers make them of.

use kernelsmith_model::{Definition, Field, Layout, Record, Scalar};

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

/// A vendor's vector with the fields that users know it by, and `float4` for the name
/// `HIP_vector_type<float, 4U>`. `layout` is the compiler's.
pub(crate) fn vector_struct(name: &str, layout: Layout) -> Option<(String, Definition)> {
    match name {
        "__half2" => return Some((name.to_owned(), vector(Scalar::F16, 2, layout))),
        "__nv_bfloat162" | "__hip_bfloat162" => {
            return Some((name.to_owned(), vector(Scalar::Bf16, 2, layout)));
        }
        _ => {}
    }
    let arguments = name.strip_prefix("HIP_vector_type<")?.strip_suffix('>')?;
    let (element, length) = arguments.split_once(", ")?;
    let length: u64 = length.trim_end_matches(['U', 'u']).parse().ok()?;
    let &(prefix, _, of) = ELEMENTS.iter().find(|(_, spelt, _)| *spelt == element)?;
    (length <= 4).then(|| (format!("{prefix}{length}"), vector(of, length, layout)))
}

/// The vector of a language that has them built in, as OpenCL does. It is aligned to its size.
pub(crate) fn native_vector(of: Scalar, length: u64, size: u64) -> (String, Definition) {
    let of = if of == Scalar::Char { Scalar::I8 } else { of };
    let prefix = ELEMENTS.iter().find(|(.., it)| *it == of).map_or("vector", |(prefix, ..)| prefix);
    (format!("{prefix}{length}"), vector(of, length, Layout { size, align: size }))
}

fn vector(of: Scalar, length: u64, Layout { size, align }: Layout) -> Definition {
    let field = |(at, letter): (u64, Option<char>)| Field {
        name: letter.filter(|_| length <= 4).map_or_else(|| format!("s{at:x}"), String::from),
        ty: kernelsmith_model::Type::Scalar(of),
        offset: at * of.size(),
        bits: None,
    };
    let letters = "xyzw".chars().map(Some).chain(std::iter::repeat(None));
    let fields = (0..length.min(size / of.size())).zip(letters).map(field).collect();
    Definition::Struct(Record { size, align, fields })
}
