//! The MessagePack note of a code object, which is what the runtime itself reads.

use elf::abi::{EM_AMDGPU, SHT_NOTE};
use elf::note::Note;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_inspect::imports::Elf;
use kernelsmith_inspect::{Malformed, occupancy};
use kernelsmith_model::{
    DynamicStack, Format, Image, Kernel, LaunchBounds, Parameter, ParameterKind, SortedMap, Target,
    sorted,
};

use crate::message_pack::{self, Field, Map};
use crate::{bundle, imports};

const NT_AMDGPU_METADATA: u64 = 32;
const REGISTER_BYTES: u32 = 4;

/// Describes a code object of version 4 or later.
pub fn read(bytes: &[u8]) -> Result<Image, Malformed> {
    let file = Elf::minimal_parse(bytes).map_err(|error| not_a_code_object(&error))?;
    let Metadata { target, mut kernels } = Metadata::read(note(&file)?)
        .map_err(|why| Malformed(format!("the code object's metadata cannot be read: {why}")))?;
    let Some(Ok(Target::Amd(target))) = bundle::processor(&target).map(str::parse) else {
        return Err(Malformed(format!("`{target}` is not an AMD target")));
    };
    sorted::sort_by(&mut kernels, |a, b| a.symbol.cmp(&b.symbol));
    let sizes = symbol_sizes(&file);
    for kernel in &mut kernels {
        kernel.register_cap = occupancy::amd::register_cap(kernel, &target);
        kernel.code_bytes = sizes.get(kernel.symbol.as_str()).copied();
    }
    let undefined_symbols = imports::of_code_object(bytes);
    Ok(Image { undefined_symbols, ..Image::new(Target::Amd(target), Format::Hsaco, kernels) })
}

fn not_a_code_object(error: &elf::ParseError) -> Malformed {
    Malformed(format!("it is not a code object: {error}"))
}

fn note<'a>(file: &Elf<'a>) -> Result<&'a [u8], Malformed> {
    if file.ehdr.e_machine != EM_AMDGPU {
        return Err(Malformed::new("it is an ELF file, but not for an AMD GPU"));
    }
    let no_metadata = || Malformed::new("the code object has no metadata");
    for section in file.section_headers().ok_or_else(no_metadata)? {
        if section.sh_type != SHT_NOTE {
            continue;
        }
        for note in
            file.section_data_as_notes(&section).map_err(|error| not_a_code_object(&error))?
        {
            if let Note::Unknown(note) = note
                && note.n_type == NT_AMDGPU_METADATA
            {
                return Ok(note.desc);
            }
        }
    }
    Err(no_metadata())
}

fn symbol_sizes<'a>(file: &Elf<'a>) -> SortedMap<&'a str, u32> {
    let Ok(Some((symbols, names))) = file.dynamic_symbol_table() else { return SortedMap::new() };
    let mut sizes = Vec::new();
    for symbol in symbols {
        if let Ok(name) = names.get(symbol.st_name as usize)
            && let Ok(size) = symbol.st_size.try_into()
        {
            sizes.push((name, size));
        }
    }
    SortedMap::from_iter(sizes)
}

struct Metadata {
    /// `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    target: String,
    kernels: Vec<Kernel>,
}

impl Metadata {
    fn read(note: &[u8]) -> message_pack::Result<Self> {
        let document = message_pack::decode(note)?;
        let fields = Map::of(&document).ok_or("it is not a map")?;
        let mut kernels = Vec::new();
        for &fields in &fields.required("amdhsa.kernels")?.maps()? {
            kernels.push(kernel(fields)?);
        }
        Ok(Self { target: fields.required("amdhsa.target")?.text()?.to_owned(), kernels })
    }
}

fn kernel(fields: Map<'_>) -> message_pack::Result<Kernel> {
    let number = |key| fields.required(key)?.number();
    let bytes = |registers: u32| registers.saturating_mul(REGISTER_BYTES);
    let symbol = fields.required(".name")?.text()?;
    let mut kernel = Kernel::named(demangle(symbol), symbol);
    kernel.registers = Some(number(".vgpr_count")?);
    kernel.scalar_registers = Some(number(".sgpr_count")?);
    kernel.accumulator_registers = fields.optional_number(".agpr_count")?;
    kernel.spill_bytes = fields.optional_number(".vgpr_spill_count")?.map(bytes);
    kernel.scalar_spill_bytes = fields.optional_number(".sgpr_spill_count")?.map(bytes);
    kernel.stack_bytes = Some(number(".private_segment_fixed_size")?);
    kernel.shared_bytes = Some(number(".group_segment_fixed_size")?);
    kernel.wavefront_size = Some(number(".wavefront_size")?);
    kernel.launch_bounds =
        Some(LaunchBounds { max_threads: number(".max_flat_workgroup_size")?, min_blocks: None });
    if let Some(size) = fields.optional(".reqd_workgroup_size") {
        kernel.workgroup_size = Some(size.three_numbers()?);
    }
    if let Some(is_dynamic) = fields.optional(".uses_dynamic_stack") {
        kernel.dynamic_stack =
            Some(if is_dynamic.boolean()? { DynamicStack::Unexplained } else { DynamicStack::No });
    }
    let arguments = fields.optional(".args").map(Field::maps).transpose()?;
    add_parameters(&mut kernel, &arguments.unwrap_or_default())?;
    if !kernel.may_use_local_memory() {
        kernel.loop_accesses = Some(0);
    }
    Ok(kernel)
}

fn add_parameters(kernel: &mut Kernel, arguments: &[Map<'_>]) -> message_pack::Result<()> {
    let mut parameters = Vec::new();
    let mut end = 0;
    for fields in arguments {
        let offset = fields.required(".offset")?.number()?;
        let size = fields.required(".size")?.number()?;
        let kind = fields.required(".value_kind")?.text()?;
        // The runtime fills in the hidden ones.
        if kind.starts_with("hidden_") {
            continue;
        }
        end = offset.saturating_add(size).max(end);
        parameters.push(Parameter {
            name: fields.optional_text(".name")?.map(source_name),
            kind: parameter_kind(kind, fields.optional_text(".address_space")?),
            offset: Some(offset),
            size: Some(size),
            index: None,
        });
    }
    kernel.parameters = Some(parameters);
    kernel.parameter_bytes = Some(end);
    Ok(())
}

/// clang adds `.coerce` to the name of an argument that it passes as another type.
fn source_name(name: &str) -> String {
    name.split_once(".coerce").map_or(name, |(name, _)| name).to_owned()
}

fn parameter_kind(value_kind: &str, address_space: Option<&str>) -> Option<ParameterKind> {
    match (value_kind, address_space) {
        ("by_value", _) => Some(ParameterKind::Value),
        ("dynamic_shared_pointer", _) => Some(ParameterKind::Local),
        ("global_buffer", Some("constant")) => Some(ParameterKind::Constant),
        ("global_buffer", Some("generic")) => Some(ParameterKind::Generic),
        ("global_buffer", _) => Some(ParameterKind::Global),
        ("image" | "sampler" | "pipe" | "queue", _) => Some(ParameterKind::Handle),
        _ => None,
    }
}
