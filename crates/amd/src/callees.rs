//! Finds the kernels that make calls, from a code object that comes with no assembly.

use std::collections::BTreeSet;

use elf::ElfBytes;
use elf::endian::LittleEndian;
use kernelsmith_model::{DynamicStack, Figure, Image, Target, Unread};

/// The bits that tell one scalar instruction with a single source from another.
const OPCODE_MASK: u32 = 0xff80_ff00;

/// Marks a kernel's spills as unknown if a callee may spill. The metadata counts only the kernel's
/// own spills, and machine code does not tell a spill from any other use of the stack.
pub fn mark_unknown_spills(image: &mut Image, object: &[u8]) {
    let leaves = leaves(object, &image.target).unwrap_or_default();
    let mut any_unknown = false;
    for kernel in &mut image.kernels {
        let has_stack =
            (kernel.stack_bytes, kernel.dynamic_stack) != (Some(0), Some(DynamicStack::No));
        if has_stack && !leaves.contains(&*kernel.symbol) {
            (kernel.spill_bytes, any_unknown) = (None, true);
        }
    }
    if any_unknown {
        let reason = "a kernel with a stack calls functions, whose spills no code object records";
        image.unread.push(Unread::new(Figure::SpillBytes, reason));
    }
}

/// The exported functions that make no call. A constant that looks like a call counts as one.
fn leaves<'a>(object: &'a [u8], target: &Target) -> Option<BTreeSet<&'a str>> {
    let call = call_encoding(target)?;
    let file = ElfBytes::<LittleEndian>::minimal_parse(object).ok()?;
    let text = file.section_header_by_name(".text").ok()??;
    let words =
        (text.sh_addr..u64::MAX).step_by(4).zip(file.section_data(&text).ok()?.0.as_chunks().0);
    let calls = words.filter(|(_, word)| u32::from_le_bytes(**word) & OPCODE_MASK == call);
    let calls: BTreeSet<_> = calls.map(|(address, _)| address).collect();

    let (symbols, names) = file.dynamic_symbol_table().ok()??;
    let leaves = symbols.iter().filter(|symbol| {
        let start = symbol.st_value;
        let end = symbol.st_value.saturating_add(symbol.st_size);
        let is_in_text = text.sh_addr <= start && start < end && end - text.sh_addr <= text.sh_size;
        is_in_text && calls.range(start..end).next().is_none()
    });
    Some(leaves.filter_map(|symbol| names.get(symbol.st_name as usize).ok()).collect())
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
