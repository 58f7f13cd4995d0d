//! What an opcode says about its instruction.

use kernelsmith_model::AccessKind;

use crate::operand::Operand;

/// The kind of access, for a `flat_*` (generic) instruction.
pub(crate) fn flat_access(opcode: &str) -> Option<AccessKind> {
    match first_word(opcode.strip_prefix("flat_")?) {
        "load" => Some(AccessKind::Load),
        "store" => Some(AccessKind::Store),
        "atomic" => Some(AccessKind::Atomic),
        _ => None,
    }
}

pub(crate) fn is_call(opcode: &str) -> bool {
    matches!(opcode, "s_swappc_b64" | "s_swap_pc_i64")
}

pub(crate) fn writes_first_operand(opcode: &str, operands: &[Operand]) -> bool {
    if opcode.contains("_atomic_") {
        // A buffer atomic returns the old value in its data operand. Others have an operand more.
        return operands.len() > if opcode.starts_with("flat_") { 2 } else { 3 };
    }
    if let Some(name) = opcode.strip_prefix("ds_") {
        let results = ["read", "load", "_rtn", "permute", "swizzle", "append", "consume"];
        return contains_any(name, &results);
    }
    let only_reads = ["s_cmp", "s_bitcmp", "s_setpc", "s_set_pc", "s_set_gpr_idx", "v_cmpx"];
    !opcode.contains("_store_") && !starts_with_any(opcode, &only_reads)
}

/// `load` for `load_dword`.
pub(crate) fn first_word(name: &str) -> &str {
    name.split_once('_').map_or(name, |(word, _)| word)
}

pub(crate) fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

pub(crate) fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}
