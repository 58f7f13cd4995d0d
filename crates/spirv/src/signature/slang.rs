//! The names that slangc gives to the types that it lays out.

/// What follows the name of a struct, for each layout.
const LAYOUTS: [&str; 6] = ["_std140", "_std430", "_natural", "_scalar", "_default", "_c"];

/// `Params` for `Params_std140`, and `Frame` for the type of `cbuffer Frame`.
pub(super) fn declared_name(name: &str) -> &str {
    let name = name.strip_prefix("SLANG_ParameterGroup_").unwrap_or(name);
    for layout in LAYOUTS {
        if let Some(declared) = name.strip_suffix(layout) {
            return declared;
        }
    }
    name
}

/// Whether slangc has put a struct of this name around an array or a matrix.
pub(super) fn is_wrapper(name: &str) -> bool {
    name.starts_with("_Array_") || name.starts_with("_MatrixStorage_")
}

/// `None` unless this is the name of the struct around a matrix.
pub(super) fn is_stored_by_columns(name: &str) -> Option<bool> {
    Some(name.strip_prefix("_MatrixStorage_")?.contains("ColMajor"))
}
