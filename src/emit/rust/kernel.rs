//! One kernel's figures, as an expression.

use super::{list, literal, number, shader};
use crate::model::{Image, Kernel, LaunchBounds, Occupancy, Parameter};

/// A `Kernel` that has its names, and no figure.
pub(super) fn named(kernel: &Kernel, image: &Image) -> String {
    format!(
        "Kernel::named({}, {}, \"{}\")",
        literal(&kernel.name),
        literal(&kernel.symbol),
        image.target
    )
}

pub(super) fn measured(kernel: &Kernel, image: &Image) -> String {
    let figure = |value: Option<u32>| value.map(count);
    let fields = [
        ("registers", figure(kernel.registers)),
        ("scalar_registers", figure(kernel.scalar_registers)),
        ("accumulator_registers", figure(kernel.accumulator_registers)),
        ("spill_bytes", figure(kernel.spill_bytes)),
        ("spill_load_bytes", figure(kernel.spill_load_bytes)),
        ("scalar_spill_bytes", figure(kernel.scalar_spill_bytes)),
        ("stack_bytes", figure(kernel.stack_bytes)),
        ("shared_bytes", figure(kernel.shared_bytes)),
        ("constant_bytes", figure(kernel.constant_bytes)),
        ("generic_accesses", figure(kernel.generic_accesses)),
        ("parameter_bytes", figure(kernel.parameter_bytes)),
        ("parameters", kernel.parameters.as_deref().map(parameters)),
        ("launch_bounds", kernel.launch_bounds.map(launch_bounds)),
        (
            "workgroup_size",
            kernel.workgroup_size.map(|size| format!("[{}]", size.map(count).join(", "))),
        ),
        ("occupancy", kernel.occupancy.map(occupancy)),
        ("shader", kernel.shader.as_ref().map(shader::entry_point)),
    ];
    let known = fields
        .into_iter()
        .filter_map(|(field, value)| Some(format!("{field}: Some({}), ", value?)));
    match known.collect::<String>() {
        fields if fields.is_empty() => named(kernel, image),
        fields => format!("Kernel {{ {fields}..{} }}", named(kernel, image)),
    }
}

pub(super) fn count(value: u32) -> String {
    number(value.into())
}

pub(super) fn optional<T>(value: Option<T>, spell: impl Fn(T) -> String) -> String {
    value.map_or_else(|| "None".to_owned(), |value| format!("Some({})", spell(value)))
}

fn parameters(all: &[Parameter]) -> String {
    let one = |parameter: &Parameter| match (parameter.offset, parameter.size) {
        (Some(offset), Some(size)) => format!("Parameter::at({}, {})", count(offset), count(size)),
        (offset, size) => {
            format!(
                "Parameter {{ offset: {}, size: {} }}",
                optional(offset, count),
                optional(size, count)
            )
        }
    };
    list(all, one)
}

fn launch_bounds(LaunchBounds { max_threads, min_blocks }: LaunchBounds) -> String {
    format!(
        "LaunchBounds {{ max_threads: {}, min_blocks: {} }}",
        count(max_threads),
        optional(min_blocks, count)
    )
}

fn occupancy(
    Occupancy { percent, block_size, block_size_source, blocks, limited_by, .. }: Occupancy,
) -> String {
    format!(
        "Occupancy {{ percent: {percent}, block_size: {}, block_size_source: BlockSizeSource::{block_size_source:?}, \
         blocks: {blocks}, limited_by: Limiter::{limited_by:?} }}",
        count(block_size)
    )
}
