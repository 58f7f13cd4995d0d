//! SPIR-V modules, whichever compiler made them.
//!
//! Vendors emit opcodes and capabilities that no table has yet, so nothing here needs the whole
//! grammar, and what is unknown is reported by number.

mod blocks;
mod builtins;
mod constants;
mod conventions;
mod doubles;
mod entry;
mod frame;
mod generic;
mod imports;
mod inputs;
mod interface;
pub mod listing;
mod module;
mod origin;
mod pointers;
mod reach;
pub mod shader;
mod signature;
mod specialize;
#[cfg(test)]
mod tests;
mod textures;
pub mod validator;
mod values;
mod words;

use std::fmt::Debug;

use kernelsmith_model::{SortedMap, SortedSet, sorted};
use spirv::{AddressingModel, Capability, MemoryModel, Op};

pub use self::builtins::with_whole_builtins;
pub use self::conventions::Conventions;
use self::generic::Tracer;
use self::module::Module;
pub use self::signature::{interface, is_from_hlsl, member_names};
pub use self::specialize::{specialized, with_workgroup_defaults};
use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Figure, Format, Image, Spirv, SpirvVersion, Target, Unread};

use self::textures::Sampling;
use self::values::Values;
use self::words::{Id, Instruction, Words};

/// Describes a shader or an OpenCL C module. The module need not have been validated.
pub fn read(bytes: &[u8], target: Target) -> Result<Image, Malformed> {
    read_in(bytes, target, &[])
}

/// Describes a module and its entry points, by the conventions of the language that it was written in.
pub fn read_in(
    bytes: &[u8],
    target: Target,
    languages: &[Conventions],
) -> Result<Image, Malformed> {
    let words = Words::new(bytes)?;
    let module = Module::index(&words)?;
    let reader = ModuleReader::new(&module, conventions::of(&module, languages))?;
    let kernels = module.all(Op::EntryPoint).map(|entry| reader.kernel(entry));
    let mut image = Image::new(target, Format::Spirv, kernels.collect::<Result<_, _>>()?);
    sorted::sort_by(&mut image.kernels, |a, b| a.symbol.cmp(&b.symbol));
    image.spirv = Some(reader.describe(&words));
    image.undefined_symbols = imports::undefined(&module);
    for figure in [Figure::SharedBytes, Figure::ParameterBytes] {
        if let Some(kernel) = image.kernels.iter().find(|kernel| kernel.figure(figure).is_none()) {
            let reason = format!("`{}` uses a type whose size cannot be worked out", kernel.name);
            image.unread.push(Unread::new(figure, reason));
        }
    }
    Ok(image)
}

/// Holds the analyses that all entry points of a module share.
struct ModuleReader<'a> {
    module: &'a Module<'a>,
    conventions: &'a Conventions,
    models: &'a Instruction<'a>,
    values: Values<'a>,
    tracer: Tracer<'a>,
    sampling: Sampling,
    /// By function, the execution mode that gives its workgroup size.
    local_sizes: SortedMap<Id, &'a Instruction<'a>>,
    workgroup_constant: Option<&'a Instruction<'a>>,
}

impl<'a> ModuleReader<'a> {
    fn new(module: &'a Module<'a>, conventions: &'a Conventions) -> Result<Self, Malformed> {
        let models = module.all(Op::MemoryModel).next();
        let models =
            models.ok_or_else(|| Malformed::new("the SPIR-V module has no memory model"))?;
        let globals = || module.globals().iter();
        Ok(Self {
            module,
            conventions,
            models,
            values: Values::of(module, models),
            tracer: Tracer::new(module, conventions.cure),
            sampling: Sampling::of(module),
            local_sizes: globals()
                .filter(|it| entry::sets_local_size(it))
                .map(|it| (it.operand(0), it))
                .collect(),
            workgroup_constant: globals().find(|it| entry::is_workgroup_constant(module, it)),
        })
    }

    fn describe(&self, words: &Words) -> Spirv {
        let module = self.module;
        let [_, major, minor, _] = words.version().to_be_bytes();
        let sorted = |op, name: fn(&Instruction<'_>) -> String| {
            module.all(op).map(name).collect::<SortedSet<_>>().into_iter().collect()
        };
        Spirv {
            version: SpirvVersion { major, minor },
            generator: generator(words.generator() >> 16),
            generator_version: words.generator() & 0xffff,
            capabilities: sorted(Op::Capability, |it| name(it.operand(0), Capability::from_u32)),
            extensions: sorted(Op::Extension, |it| it.string(0)),
            addressing_model: name(self.models.operand(0), AddressingModel::from_u32),
            memory_model: name(self.models.operand(1), MemoryModel::from_u32),
            unknown_opcodes: module.unknown_opcodes.iter().copied().collect(),
            bindings: self.bindings(module.globals().iter().copied()),
            specialization_constants: self.specialization_constants(),
        }
    }
}

/// An enumerant's name, or else its number.
fn name<T: Debug>(number: u32, look_up: fn(u32) -> Option<T>) -> String {
    look_up(number).map_or_else(|| number.to_string(), |known| format!("{known:?}"))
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
