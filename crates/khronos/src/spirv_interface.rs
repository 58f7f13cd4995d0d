//! Repairs the interface lists of a module's entry points.
//!
//! From SPIR-V 1.4 on, an entry point must list every global variable that it uses. LLVM's translator
//! leaves out the constants that it makes itself, as for the zeros of `float a[10] = {0}`. Drivers run
//! such a module, and spirv-val refuses it.

use spirv::{Op, StorageClass};

const HEADER_WORDS: usize = 5;
const VERSION_1_4: u32 = 0x0001_0400;

/// `module` with every constant variable in every interface, or `None` if they are there already. An
/// interface may list more than is used.
pub fn with_constants_listed(module: &[u8]) -> Option<Vec<u8>> {
    let words: Vec<_> = module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let (header, mut rest) =
        words.split_at_checked(HEADER_WORDS).filter(|(it, _)| it[1] >= VERSION_1_4)?;
    let next = || rest.split_off(..(*rest.first()? as usize >> 16).max(1));
    let instructions: Vec<_> = std::iter::from_fn(next).collect();
    let is = |instruction: &[u32], op: Op| instruction[0] & 0xffff == op as u32;
    let constants = instructions.iter().filter_map(|instruction| match instruction {
        [_, _, id, class, ..]
            if is(instruction, Op::Variable) && *class == StorageClass::UniformConstant as u32 =>
        {
            Some(*id)
        }
        _ => None,
    });
    let constants: Vec<_> = constants.collect();

    let mut repaired = header.to_vec();
    for instruction in instructions {
        let start = repaired.len();
        repaired.extend_from_slice(instruction);
        if is(instruction, Op::EntryPoint) {
            // The interface follows the name, whose last word ends in a NUL.
            let mut after_name = instruction.iter().skip(3).skip_while(|word| *word >> 24 != 0);
            let listed: Vec<_> = after_name.by_ref().skip(1).collect();
            repaired.extend(constants.iter().filter(|id| !listed.contains(id)));
            let length = u16::try_from(repaired.len() - start).ok()?;
            repaired[start] = u32::from(length) << 16 | Op::EntryPoint as u32;
        }
    }
    (repaired.len() > words.len())
        .then(|| repaired.into_iter().flat_map(u32::to_le_bytes).collect())
}
