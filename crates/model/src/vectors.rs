//! The names of shaders' vectors and matrices, as WGSL has them: `vec3f` and `mat4x4f`.

use crate::Scalar;

/// WGSL has the first four.
const SUFFIXES: [(Scalar, &str); 5] = [
    (Scalar::F32, "f"),
    (Scalar::F16, "h"),
    (Scalar::I32, "i"),
    (Scalar::U32, "u"),
    (Scalar::F64, "d"),
];

/// `None` for a single row, and for a scalar that has no suffix.
pub fn name(scalar: Scalar, columns: u32, rows: u32) -> Option<String> {
    let (_, suffix) = SUFFIXES.iter().find(|(known, _)| *known == scalar)?;
    match (columns, rows) {
        (1, 2..=4) => Some(format!("vec{rows}{suffix}")),
        (2..=4, 2..=4) => Some(format!("mat{columns}x{rows}{suffix}")),
        _ => None,
    }
}

/// The size in WGSL, where a column of three takes the room of four. `None` for any other name.
pub fn size(name: &str) -> Option<u64> {
    let (count, suffix) = match *name.as_bytes() {
        [b'v', b'e', b'c', rows @ b'2'..=b'4', suffix] => (rows - b'0', suffix),
        [b'm', b'a', b't', columns @ b'2'..=b'4', b'x', rows @ b'2'..=b'4', suffix] => {
            ((columns - b'0') * (rows - b'0').next_power_of_two(), suffix)
        }
        _ => return None,
    };
    let (scalar, _) = SUFFIXES.iter().find(|(_, known)| known.as_bytes() == [suffix])?;
    Some(u64::from(count) * scalar.size())
}
