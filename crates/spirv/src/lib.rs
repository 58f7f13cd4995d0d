//! SPIR-V modules, whichever compiler made them.
//!
//! Vendors emit opcodes and capabilities that no table has yet, so nothing here needs the whole
//! grammar, and what is unknown is reported by number.
//!
//! The `khronos` feature adds what naga's modules do not need: generic pointers, the interface for
//! bindings, and the repairs of other compilers' output.

// The build with the feature finds what is really dead.
#![cfg_attr(not(feature = "khronos"), allow(dead_code))]

mod annotations;
mod constants;
mod conventions;
mod doubles;
mod entry;
#[cfg(feature = "khronos")]
mod generic;
mod imports;
mod inlining;
mod inputs;
mod instruction;
pub mod listing;
#[cfg(feature = "khronos")]
mod mend;
mod module;
#[cfg(feature = "khronos")]
mod naga;
mod parameters;
mod pointers;
mod reach;
mod reader;
mod resources;
pub mod shader;
#[cfg(feature = "khronos")]
mod signature;
mod stage;
mod summary;
mod table;
#[cfg(all(test, feature = "khronos"))]
mod tests;
mod textures;
mod threads;
pub mod validator;
mod values;
pub mod words;
mod workgroup;

use kernelsmith_inspect::Malformed;
use kernelsmith_model::{Figure, Format, Image, Target, Unread, sorted};
use spirv::Op;

pub use self::conventions::{Conventions, WGSL};
#[cfg(feature = "khronos")]
pub use self::mend::{
    specialized, with_constants_listed, with_whole_builtins, with_workgroup_defaults,
};
use self::module::Module;
#[cfg(feature = "khronos")]
pub use self::naga::naga_obstacle;
use self::reader::ModuleReader;
#[cfg(feature = "khronos")]
pub use self::signature::{input_struct, interface, is_from_hlsl, member_names};
use self::words::Words;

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
    let words = Words::from_bytes(bytes)?;
    let module = Module::index(&words)?;
    let reader = ModuleReader::new(&module, languages)?;
    let mut kernels = Vec::new();
    for entry in module.all(Op::EntryPoint) {
        kernels.push(reader.kernel(entry)?);
    }
    let mut image = Image::new(target, Format::Spirv, kernels);
    sorted::sort_by(&mut image.kernels, |a, b| a.symbol.cmp(&b.symbol));
    image.spirv = Some(reader.summary(&words));
    image.undefined_symbols = imports::undefined(&module);
    for &figure in &[Figure::SharedBytes, Figure::ParameterBytes] {
        if let Some(kernel) = image.kernels.iter().find(|kernel| kernel.figure(figure).is_none()) {
            let reason = format!("`{}` uses a type whose size cannot be worked out", kernel.name);
            image.unread.push(Unread::new(figure, reason));
        }
    }
    Ok(image)
}
