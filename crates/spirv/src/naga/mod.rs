//! What naga, through which wgpu reads SPIR-V, refuses in a valid module or runs wrongly.
//!
//! naga itself cannot be asked: it says nothing of what it misreads, and a build of Vulkan shaders does not
//! have it. A test compares these rules with its verdicts.

mod layout;
mod matrices;

use kernelsmith_inspect::Malformed;
use spirv::{Decoration, Op};

use crate::module::Module;
use crate::reach::Reachable;
use crate::reader::ModuleReader;
use crate::words::{Id, RawInstruction, Words};

/// Why naga cannot be given the module, and what to change.
type Verdict<T = ()> = Result<T, String>;

/// The first thing in a shader that naga refuses or misreads.
pub fn naga_obstacle(bytes: &[u8]) -> Result<Option<String>, Malformed> {
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    let reader = ModuleReader::new(&module, &[])?;
    Ok(check_instructions(&words).and_then(|()| check_buffers(&reader)).err())
}

fn check_instructions(words: &Words) -> Verdict {
    for instruction in words.instructions() {
        let reason = match instruction.ok().and_then(RawInstruction::op) {
            Some(Op::SpecConstantOp) => {
                "it computes a constant from a specialisation constant; \
                 copy that to a variable, and compute from the variable"
            }
            Some(Op::CopyLogical) => {
                "it copies a whole struct or array to or from a buffer, with `OpCopyLogical`; \
                 copy the members, or build for `vulkan1.1`"
            }
            _ => continue,
        };
        return Err(reason.to_owned());
    }
    Ok(())
}

fn check_buffers(reader: &ModuleReader<'_>) -> Verdict {
    let module = reader.module;
    layout::check(module, &reader.values)?;
    matrices::check(module, &reader.values)?;
    for entry in module.all(Op::EntryPoint) {
        check_aliases(module, entry.operand(1))?;
    }
    Ok(())
}

fn check_aliases(module: &Module<'_>, entry: Id) -> Verdict {
    let mut slots = Vec::new();
    for variable in &Reachable::from(module, entry).variables {
        let Some(binding) = module.decoration(variable.id, Decoration::Binding) else { continue };
        let set = module.decoration(variable.id, Decoration::DescriptorSet).unwrap_or(0);
        if slots.contains(&(set, binding)) {
            return Err(format!(
                "an entry point uses two variables at binding {binding} of set {set}; give each its own"
            ));
        }
        slots.push((set, binding));
    }
    Ok(())
}

/// A member of a struct. Its decorations lay out the matrices in it.
#[derive(Clone, Copy)]
struct Member {
    parent: Id,
    index: u32,
}

impl Member {
    fn decoration(self, module: &Module<'_>, kind: Decoration) -> Option<u32> {
        module.member_decoration(self.parent, self.index, kind)
    }

    fn ty(self, module: &Module<'_>) -> Id {
        module.get(self.parent).operand(self.index as usize)
    }

    /// How a message names it.
    fn mention(self, module: &Module<'_>) -> String {
        match module.member_name(self.parent, self.index) {
            Some(name) => format!("`{name}`"),
            None => format!("member {} of a struct", self.index),
        }
    }
}
