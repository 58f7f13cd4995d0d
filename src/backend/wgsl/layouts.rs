//! naga gives every array and struct an explicit layout, which Vulkan allows only in buffers
//! (VUID-StandaloneSpirv-None-10684). Drivers let that pass, but spirv-val does not.

use std::collections::HashSet;

use spirv::{Decoration, Op, StorageClass};

const HEADER_WORDS: usize = 5;

/// `module` without the layouts of the types that no buffer holds. A type that is both in a buffer
/// and elsewhere keeps its layout.
pub(super) fn in_buffers_only(module: &[u32]) -> Vec<u32> {
    let (header, mut rest) = module.split_at(HEADER_WORDS.min(module.len()));
    let next = || rest.split_off(..(*rest.first()? as usize >> 16).max(1));
    let instructions: Vec<_> = std::iter::from_fn(next).collect();

    // A type is defined after its parts, so going backwards finds them all.
    let mut in_buffers = HashSet::new();
    for words in instructions.iter().rev() {
        match (op(words), &words[1..]) {
            (Some(Op::TypePointer), [_, class, pointee]) if is_buffer(*class) => {
                in_buffers.insert(pointee);
            }
            (Some(Op::TypeArray | Op::TypeRuntimeArray | Op::TypeStruct), [id, parts @ ..])
                if in_buffers.contains(id) =>
            {
                in_buffers.extend(parts);
            }
            _ => {}
        }
    }
    let is_needed = |words: &&[u32]| match (op(words), &words[1..]) {
        (Some(Op::Decorate), [ty, decoration, ..])
        | (Some(Op::MemberDecorate), [ty, _, decoration, ..]) => {
            !is_layout(*decoration) || in_buffers.contains(ty)
        }
        _ => true,
    };
    let kept = instructions.iter().copied().filter(is_needed);
    header.iter().chain(kept.flatten()).copied().collect()
}

fn op(instruction: &[u32]) -> Option<Op> {
    Op::from_u32(instruction[0] & 0xffff)
}

fn is_buffer(class: u32) -> bool {
    use StorageClass::{PushConstant, StorageBuffer, Uniform};
    matches!(StorageClass::from_u32(class), Some(Uniform | StorageBuffer | PushConstant))
}

fn is_layout(decoration: u32) -> bool {
    use Decoration::{ArrayStride, ColMajor, MatrixStride, Offset};
    matches!(Decoration::from_u32(decoration), Some(ArrayStride | Offset | MatrixStride | ColMajor))
}
