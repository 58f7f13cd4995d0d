//! Relocatable code is in a binary twice: as each source's object has it, and as the device link made
//! it. The first has the source's name and its PTX, and the second the figures that ship.

use std::collections::HashMap;

use kernelsmith_backend::import::Imported;
use kernelsmith_model::{DynamicStack, Format, Image, Kernel, Target};

/// Where a kernel is among the pieces of a binary.
#[derive(Clone, Copy)]
struct Place {
    piece: usize,
    part: usize,
    kernel: usize,
}

/// By a kernel's target and symbol. Several sources may have one instance of a template.
type Unlinked = HashMap<(Target, String), Vec<Place>>;

/// Moves the figures of each kernel of a device link to the source that it came from.
pub(super) fn take_linked_figures(pieces: &mut [Imported]) {
    let unlinked = unlinked_kernels(pieces);
    if unlinked.is_empty() {
        return;
    }
    for at in 0..pieces.len() {
        if !is_device_link(&pieces[at], &unlinked) {
            continue;
        }
        for part in std::mem::take(&mut pieces[at].parts) {
            let Image { target, kernels, unread, .. } = part.artifact.image;
            for linked in kernels {
                for place in &unlinked[&(target.clone(), linked.symbol.clone())] {
                    let image = &mut pieces[place.piece].parts[place.part].artifact.image;
                    take_figures(&mut image.kernels[place.kernel], &linked);
                    for unread in &unread {
                        if !image.unread.contains(unread) {
                            image.unread.push(unread.clone());
                        }
                    }
                }
            }
        }
    }
}

fn unlinked_kernels(pieces: &[Imported]) -> Unlinked {
    let mut unlinked = Unlinked::new();
    for (piece, imported) in pieces.iter().enumerate() {
        if !imported.is_relocatable {
            continue;
        }
        for (part, own) in imported.parts.iter().enumerate() {
            let Image { target, kernels, .. } = &own.artifact.image;
            for (kernel, Kernel { symbol, .. }) in kernels.iter().enumerate() {
                let places = unlinked.entry((target.clone(), symbol.clone())).or_default();
                places.push(Place { piece, part, kernel });
            }
        }
    }
    unlinked
}

/// A device link has only machine code, and no kernel of its own.
fn is_device_link(piece: &Imported, unlinked: &Unlinked) -> bool {
    !piece.is_relocatable
        && piece.parts.iter().all(|part| {
            let Image { target, format, kernels, .. } = &part.artifact.image;
            let is_known =
                |it: &Kernel| unlinked.contains_key(&(target.clone(), it.symbol.clone()));
            *format == Format::Cubin && kernels.iter().all(is_known)
        })
}

fn take_figures(kernel: &mut Kernel, linked: &Kernel) {
    let linked = linked.clone();
    if kernel.dynamic_stack.is_none_or(|why| why == DynamicStack::No) {
        kernel.dynamic_stack = linked.dynamic_stack.or(kernel.dynamic_stack);
    }
    *kernel = Kernel {
        registers: linked.registers,
        stack_bytes: linked.stack_bytes,
        shared_bytes: linked.shared_bytes,
        constant_bytes: linked.constant_bytes,
        spill_bytes: linked.spill_bytes,
        spill_load_bytes: linked.spill_load_bytes,
        spilling_callees: linked.spilling_callees,
        loop_accesses: linked.loop_accesses,
        loop_sites: linked.loop_sites,
        early_accesses: linked.early_accesses,
        early_sites: linked.early_sites,
        opcodes: linked.opcodes,
        ..std::mem::take(kernel)
    };
}
