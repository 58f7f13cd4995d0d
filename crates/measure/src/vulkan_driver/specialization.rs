//! The values that the user gave for specialisation constants, as a driver takes them.

use ash::vk;
use kernelsmith_model::SpecializationConstant;

/// Constants that have no assumed value are left out, and keep their defaults.
pub(super) fn entries(
    constants: &[SpecializationConstant],
) -> (Vec<vk::SpecializationMapEntry>, Vec<u8>) {
    let mut entries = Vec::new();
    let mut data = Vec::new();
    for constant in constants {
        let Some(literal) = &constant.assumed else { continue };
        let Some(bytes) = bytes(&constant.scalar, literal) else { continue };
        let offset = u32::try_from(data.len()).unwrap_or(u32::MAX);
        entries.push(vk::SpecializationMapEntry {
            constant_id: constant.id,
            offset,
            size: bytes.len(),
        });
        data.extend_from_slice(&bytes);
    }
    (entries, data)
}

/// `literal` is spelt as [`SpecializationConstant::default`] is.
fn bytes(scalar: &str, literal: &str) -> Option<Vec<u8>> {
    let integer = match (scalar, literal.strip_prefix("0x")) {
        ("bool", _) => return Some(u32::from(literal == "true").to_le_bytes().into()),
        ("f32", _) => return Some(literal.parse::<f32>().ok()?.to_le_bytes().into()),
        ("f64", _) => return Some(literal.parse::<f64>().ok()?.to_le_bytes().into()),
        (_, Some(bits)) => i128::from_str_radix(bits, 16).ok()?,
        (_, None) => literal.parse().ok()?,
    };
    let size = scalar.get(1..)?.parse::<usize>().ok()? / 8;
    integer.to_le_bytes().get(..size).map(Vec::from)
}

#[test]
fn a_value_has_the_size_of_its_type() {
    let of = |scalar, literal| bytes(scalar, literal).unwrap();
    assert_eq!([of("bool", "true"), of("f32", "1.0")], [[1, 0, 0, 0], [0, 0, 0x80, 0x3f]]);
    assert_eq!([of("i16", "-2"), of("f16", "0x3c00")], [[0xfe, 0xff], [0, 0x3c]]);
}
