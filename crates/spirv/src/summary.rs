//! Describes a module as a whole.

use std::fmt::Debug;

use kernelsmith_model::{Spirv, SpirvVersion, sorted};
use spirv::{AddressingModel, Capability, MemoryModel, Op};

use crate::reader::ModuleReader;
use crate::words::Words;

impl ModuleReader<'_> {
    pub(crate) fn summary(&self, words: &Words) -> Spirv {
        let module = self.module;
        let mut capabilities = Vec::new();
        for declaration in module.all(Op::Capability) {
            capabilities.push(enumerant(declaration.operand(0), Capability::from_u32));
        }
        let mut extensions = Vec::new();
        for declaration in module.all(Op::Extension) {
            extensions.push(declaration.string(0));
        }
        let [_, major, minor, _] = words.version().to_be_bytes();
        Spirv {
            version: SpirvVersion { major, minor },
            generator: generator(words.generator() >> 16),
            generator_version: words.generator() & 0xffff,
            capabilities: sorted_once_each(capabilities),
            extensions: sorted_once_each(extensions),
            addressing_model: enumerant(self.models.operand(0), AddressingModel::from_u32),
            memory_model: enumerant(self.models.operand(1), MemoryModel::from_u32),
            unknown_opcodes: module.unknown_opcodes.as_slice().to_vec(),
            bindings: self.bindings(module.globals()),
            specialization_constants: self.specialization_constants(),
            naga_obstacle: None,
        }
    }
}

fn sorted_once_each(mut names: Vec<String>) -> Vec<String> {
    sorted::sort(&mut names);
    names.dedup();
    names
}

/// An enumerant's name, or else its number.
fn enumerant<T: Debug>(number: u32, look_up: fn(u32) -> Option<T>) -> String {
    match look_up(number) {
        Some(known) => format!("{known:?}"),
        None => number.to_string(),
    }
}

/// A tool by its number in Khronos's registry.
fn generator(number: u32) -> String {
    let name = match number {
        6 => "LLVM/SPIR-V Translator",
        7 => "SPIR-V Tools Assembler",
        8 => "Glslang",
        13 => "Shaderc",
        14 => "DXC",
        15 => "rspirv",
        17 => "SPIR-V Tools Linker",
        21 => "Clspv",
        27 => "Rust GPU",
        28 => "Naga",
        40 => "Slang",
        43 => "LLVM SPIR-V Backend",
        _ => return number.to_string(),
    };
    name.to_owned()
}
