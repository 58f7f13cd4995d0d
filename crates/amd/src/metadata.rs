//! The MessagePack note of a code object, which is what the runtime itself reads.

use std::collections::HashMap;

use elf::ElfBytes;
use elf::abi::{EM_AMDGPU, SHT_NOTE};
use elf::endian::LittleEndian;
use elf::note::Note;
use elf::symbol::Symbol;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_inspect::{Malformed, occupancy};
use kernelsmith_model::{
    AmdTarget, DynamicStack, Format, Image, Kernel, LaunchBounds, Parameter, ParameterKind, Target,
    sorted,
};
use serde::Deserialize;

use crate::imports;

const NT_AMDGPU_METADATA: u64 = 32;
const REGISTER_BYTES: u32 = 4;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelNote>,
    /// `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    #[serde(rename = "amdhsa.target")]
    target: String,
}

#[derive(Deserialize)]
struct KernelNote {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".vgpr_count")]
    vector_registers: u32,
    #[serde(rename = ".sgpr_count")]
    scalar_registers: u32,
    #[serde(rename = ".agpr_count")]
    accumulator_registers: Option<u32>,
    #[serde(rename = ".vgpr_spill_count")]
    vector_spills: Option<u32>,
    #[serde(rename = ".sgpr_spill_count")]
    scalar_spills: Option<u32>,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack")]
    uses_dynamic_stack: Option<bool>,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_bytes: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    largest_workgroup: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    required_workgroup: Option<[u32; 3]>,
    #[serde(rename = ".wavefront_size")]
    wavefront_size: u32,
    #[serde(rename = ".args", default)]
    arguments: Vec<ArgumentNote>,
}

#[derive(Deserialize)]
struct ArgumentNote {
    #[serde(rename = ".name")]
    name: Option<String>,
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
    #[serde(rename = ".address_space")]
    address_space: Option<String>,
}

/// Describes a code object of version 4 or later.
pub fn read(bytes: &[u8]) -> Result<Image, Malformed> {
    let unreadable =
        |error| Malformed(format!("the code object's metadata cannot be read: {error}"));
    let metadata: Metadata = rmp_serde::from_slice(note(bytes)?).map_err(unreadable)?;
    let Some(Ok(Target::Amd(target))) = crate::bundle::processor(&metadata.target).map(str::parse)
    else {
        return Err(Malformed(format!("`{}` is not an AMD target", metadata.target)));
    };
    let mut kernels: Vec<_> =
        metadata.kernels.into_iter().map(|note| note.kernel(&target)).collect();
    sorted::sort_by(&mut kernels, |a, b| a.symbol.cmp(&b.symbol));
    let sizes = symbol_sizes(bytes).unwrap_or_default();
    for kernel in &mut kernels {
        kernel.code_bytes = sizes.get(&*kernel.symbol).copied();
    }
    let undefined_symbols = imports::of_code_object(bytes);
    Ok(Image { undefined_symbols, ..Image::new(Target::Amd(target), Format::Hsaco, kernels) })
}

fn symbol_sizes(bytes: &[u8]) -> Option<HashMap<&str, u32>> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).ok()?;
    let (symbols, names) = file.dynamic_symbol_table().ok()??;
    let sized =
        |it: Symbol| Some((names.get(it.st_name as usize).ok()?, it.st_size.try_into().ok()?));
    Some(symbols.iter().filter_map(sized).collect())
}

fn note(bytes: &[u8]) -> Result<&[u8], Malformed> {
    let not_elf = |error| Malformed(format!("it is not a code object: {error}"));
    let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).map_err(not_elf)?;
    if file.ehdr.e_machine != EM_AMDGPU {
        return Err(Malformed::new("it is an ELF file, but not for an AMD GPU"));
    }
    let sections = file.section_headers().into_iter().flatten();
    for section in sections.filter(|section| section.sh_type == SHT_NOTE) {
        for note in file.section_data_as_notes(&section).map_err(not_elf)? {
            match note {
                Note::Unknown(note) if note.n_type == NT_AMDGPU_METADATA => return Ok(note.desc),
                _ => {}
            }
        }
    }
    Err(Malformed::new("the code object has no metadata"))
}

impl KernelNote {
    fn kernel(self, target: &AmdTarget) -> Kernel {
        // The runtime fills in the hidden ones.
        let explicit = || self.arguments.iter().filter(|it| !it.kind.starts_with("hidden_"));
        let end = explicit().map(|argument| argument.offset.saturating_add(argument.size)).max();
        let bytes = |count: u32| count.saturating_mul(REGISTER_BYTES);
        let stack = |dynamic| if dynamic { DynamicStack::Unexplained } else { DynamicStack::No };
        let mut kernel = Kernel {
            registers: Some(self.vector_registers),
            scalar_registers: Some(self.scalar_registers),
            accumulator_registers: self.accumulator_registers,
            spill_bytes: self.vector_spills.map(bytes),
            scalar_spill_bytes: self.scalar_spills.map(bytes),
            stack_bytes: Some(self.scratch_bytes),
            dynamic_stack: self.uses_dynamic_stack.map(stack),
            shared_bytes: Some(self.lds_bytes),
            parameter_bytes: Some(end.unwrap_or(0)),
            parameters: Some(explicit().map(ArgumentNote::parameter).collect()),
            launch_bounds: Some(LaunchBounds {
                max_threads: self.largest_workgroup,
                min_blocks: None,
            }),
            workgroup_size: self.required_workgroup,
            wavefront_size: Some(self.wavefront_size),
            ..Kernel::named(demangle(&self.name), &self.name)
        };
        kernel.loop_accesses = (!kernel.may_use_local_memory()).then_some(0);
        kernel.register_cap = occupancy::amd::register_cap(&kernel, target);
        kernel
    }
}

impl ArgumentNote {
    fn parameter(&self) -> Parameter {
        let kind = match (&*self.kind, self.address_space.as_deref()) {
            ("by_value", _) => Some(ParameterKind::Value),
            ("dynamic_shared_pointer", _) => Some(ParameterKind::Local),
            ("global_buffer", Some("constant")) => Some(ParameterKind::Constant),
            ("global_buffer", Some("generic")) => Some(ParameterKind::Generic),
            ("global_buffer", _) => Some(ParameterKind::Global),
            ("image" | "sampler" | "pipe" | "queue", _) => Some(ParameterKind::Handle),
            _ => None,
        };
        // clang adds this to an argument that it passes as another type.
        let name = self.name.as_ref().and_then(|name| name.split(".coerce").next());
        Parameter {
            name: name.map(String::from),
            kind,
            offset: Some(self.offset),
            size: Some(self.size),
            index: None,
        }
    }
}
