//! Finds the kernels that make calls, from a code object that comes with no assembly.

use kernelsmith_inspect::imports::Elf;
use kernelsmith_model::{DynamicStack, Figure, Image, SortedSet, Target, Unread};

/// The bits that tell one scalar instruction with a single source from another.
const OPCODE_MASK: u32 = 0xff80_ff00;

/// Marks a kernel's spills as unknown if a callee may spill. The metadata counts only the kernel's
/// own spills, and machine code does not tell a spill from any other use of the stack.
pub fn mark_unknown_spills(image: &mut Image, object: &[u8]) {
    let leaves = leaves(object, &image.target).unwrap_or_default();
    let mut any_unknown = false;
    for kernel in &mut image.kernels {
        let has_stack =
            kernel.stack_bytes != Some(0) || kernel.dynamic_stack != Some(DynamicStack::No);
        if has_stack && !leaves.contains(&*kernel.symbol) {
            kernel.spill_bytes = None;
            any_unknown = true;
        }
    }
    if any_unknown {
        let reason = "a kernel with a stack calls functions, whose spills no code object records";
        image.unread.push(Unread::new(Figure::SpillBytes, reason));
    }
}

/// The exported functions that make no call. A constant that looks like a call counts as one.
fn leaves<'a>(object: &'a [u8], target: &Target) -> Option<SortedSet<&'a str>> {
    let call = call_encoding(target)?;
    let file = Elf::minimal_parse(object).ok()?;
    let text = file.section_header_by_name(".text").ok()??;
    let (code, _) = file.section_data(&text).ok()?;
    // The offset of each call in the section.
    let mut calls = Vec::new();
    for (index, word) in code.as_chunks().0.iter().enumerate() {
        if u32::from_le_bytes(*word) & OPCODE_MASK == call {
            calls.push(4 * index as u64);
        }
    }

    let (symbols, names) = file.dynamic_symbol_table().ok()??;
    let mut leaves = Vec::new();
    for symbol in symbols {
        let Some(start) = symbol.st_value.checked_sub(text.sh_addr) else { continue };
        let end = symbol.st_value.saturating_add(symbol.st_size) - text.sh_addr;
        if start == end || end > text.sh_size {
            continue;
        }
        let next_call = calls.get(calls.partition_point(|&call| call < start));
        if next_call.is_none_or(|&call| call >= end)
            && let Ok(name) = names.get(symbol.st_name as usize)
        {
            leaves.push(name);
        }
    }
    Some(SortedSet::from_iter(leaves))
}

/// `s_swappc_b64`, without its registers.
fn call_encoding(target: &Target) -> Option<u32> {
    let Target::Amd(target) = target else { return None };
    match target.version().0 {
        8 | 9 => Some(0xbe80_1e00),
        6 | 7 | 10 => Some(0xbe80_2100),
        11 | 12 => Some(0xbe80_4900),
        _ => None,
    }
}
