//! What the SPIR-V and WGSL readers share: aliased bindings, and a shader's types as the host has them.

use kernelsmith_model::{
    Binding, BindingAccess, BindingKind, Definition, Field, Interface, Record, Type, VertexBuffer,
    VertexInput, align_up, sorted, vectors,
};

/// How deep structs and arrays may nest. A matrix and its padding add a few levels to the `Type`.
pub const MAX_DEPTH: usize = Type::MAX_DEPTH / 2 - 2;

/// Why a block with a `bool`, say, is left out of the bindings.
pub const UNSHAREABLE: &str = "it has a type that the host cannot share";

/// One entry for each descriptor, sorted. `variables` are in the order of their declarations.
/// Variables of one slot that need different types of descriptor stay apart.
pub fn descriptors(mut variables: Vec<Binding>) -> Vec<Binding> {
    sorted::sort_by_key(&mut variables, |variable| (variable.slot(), variable.kind));
    let mut descriptors: Vec<Binding> = Vec::new();
    for variable in variables {
        match descriptors.last_mut() {
            Some(first) if first.slot() == variable.slot() && first.kind == variable.kind => {
                add_alias(first, variable);
            }
            _ => descriptors.push(variable),
        }
    }
    descriptors
}

/// Widens `descriptor` so that it serves `alias` too.
fn add_alias(descriptor: &mut Binding, alias: Binding) {
    descriptor.aliases.push(alias.name.unwrap_or_default());
    if descriptor.access != alias.access {
        descriptor.access = BindingAccess::ReadWrite;
    }
    descriptor.count = match (descriptor.count, alias.count) {
        (Some(own), Some(other)) => Some(own.max(other)),
        _ => None,
    };
    descriptor.min_size = descriptor.min_size.max(alias.min_size);
    if descriptor.texture != alias.texture {
        descriptor.texture = None;
    }
    descriptor.sampler = descriptor.sampler.max(alias.sampler);
}

/// Lets a texture and a sampler of one slot be one descriptor, as Vulkan does and WebGPU does not.
pub(crate) fn combine_samplers(variables: &mut [Binding]) {
    use BindingKind::{CombinedImageSampler, SampledImage, Sampler};
    sorted::sort_by_key(variables, Binding::slot);
    for slot in variables.chunk_by_mut(|a, b| a.slot() == b.slot()) {
        let image =
            slot.iter().find(|part| matches!(part.kind, SampledImage | CombinedImageSampler));
        let Some(image) = image else { continue };
        if !slot.iter().any(|part| matches!(part.kind, Sampler | CombinedImageSampler)) {
            continue;
        }
        let texture = image.texture.clone();
        for part in slot {
            if part.kind == Sampler {
                part.texture.clone_from(&texture);
            }
            if matches!(part.kind, Sampler | SampledImage) {
                part.kind = CombinedImageSampler;
            }
        }
    }
}

/// `name`, with a number after it if `is_taken` says so.
pub(crate) fn unused_name(name: &str, is_taken: &dyn Fn(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut number = 1_usize;
    while is_taken(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate
}

/// An array whose elements are `stride` bytes apart. The error says why Rust can have no such type.
pub fn array(table: &Interface, element: Type, length: u64, stride: u64) -> Result<Type, String> {
    let layout = table.layout(&element).ok_or("an array's element has no size")?;
    if stride < layout.size || !stride.is_multiple_of(layout.align) {
        return Err(format!("a stride of {stride} bytes does not fit `{element}`"));
    }
    let element =
        if stride == layout.size { element } else { Type::Padded(Box::new(element), stride) };
    Ok(Type::Array(Box::new(element), length))
}

pub fn field(name: String, ty: Type, offset: u64, vector: Option<String>) -> Field {
    Field { name, ty, offset, bits: None, vector }
}

/// Adds a struct of at least `size` bytes to `table`. One that ends in a runtime-sized array ends
/// where that starts. A second layout of one name gets a number.
pub fn define(
    table: &mut Interface,
    name: &str,
    mut fields: Vec<Field>,
    size: u64,
) -> Result<Type, String> {
    sorted::sort_by_key(&mut fields, |field| field.offset);
    let mut end = 0;
    let mut align = 1;
    for Field { name: member, ty, offset, .. } in &fields {
        match table.layout(ty) {
            Some(layout) if *offset >= end && offset.is_multiple_of(layout.align) => {
                end = offset.saturating_add(layout.size);
                align = layout.align.max(align);
            }
            _ => return Err(format!("`{name}.{member}` overlaps or is misaligned")),
        }
    }
    let size = match fields.last() {
        Some(Field { ty: Type::Array(_, 0), .. }) => align_up(end, align),
        _ => size.max(end),
    };
    // In scalar layout, a struct's size need not be a multiple of its widest scalar.
    let align = align.min(1 << (size | align).trailing_zeros());
    let definition = Definition::Block(Record { size, align, fields });
    let name = if Type::is_reserved(name) { format!("::{name}") } else { name.to_owned() };
    let is_taken = |name: &str| table.types.get(name).is_some_and(|other| *other != definition);
    let name = unused_name(&name, &is_taken);
    table.types.insert(name.clone(), definition);
    Ok(Type::Named(name))
}

/// A vertex shader's variable, or its part in one location. Several may share a location.
pub struct VertexVariable {
    pub input: VertexInput,
    /// How many of its scalars would fit before it in the location.
    pub(crate) first_component: u32,
}

impl From<VertexInput> for VertexVariable {
    fn from(input: VertexInput) -> Self {
        Self { input, first_component: 0 }
    }
}

fn same_location(a: &VertexVariable, b: &VertexVariable) -> bool {
    a.input.location == b.input.location
}

/// One attribute for each location. The variables of a location stand together.
pub fn attributes(variables: &[VertexVariable]) -> Vec<VertexInput> {
    let mut attributes = Vec::new();
    for sharing in variables.chunk_by(same_location) {
        attributes.push(attribute(sharing));
    }
    attributes
}

/// The attribute that feeds the variables of one location.
fn attribute(sharing: &[VertexVariable]) -> VertexInput {
    let mut end = 0;
    for variable in sharing {
        end = end.max(variable.first_component.saturating_add(variable.input.components));
    }
    VertexInput { components: end.min(4), ..sharing[0].input.clone() }
}

/// Adds a struct of `variables` to `table`, with no more padding than vertex fetching needs.
pub fn packed_vertex(
    table: &mut Interface,
    name: &str,
    variables: &[VertexVariable],
) -> Result<VertexBuffer, String> {
    let mut end = 0;
    let mut align = 4;
    let mut fields = Vec::new();
    let mut placed = Vec::new();
    for sharing in variables.chunk_by(same_location) {
        let attribute = attribute(sharing);
        let scalar_size = attribute.scalar.size();
        let size = scalar_size * u64::from(attribute.components);
        let offset = align_up(end, size.min(4).max(scalar_size));
        end = offset + size;
        align = align.max(scalar_size);
        for VertexVariable { input, first_component } in sharing {
            let name = input.name.clone().unwrap_or_else(|| format!("location_{}", input.location));
            let offset_in_attribute = scalar_size * u64::from(*first_component);
            let vector = vectors::name(input.scalar, 1, input.components);
            fields.push(field(name, input.ty(), offset + offset_in_attribute, vector));
        }
        placed.push((offset, attribute));
    }
    let ty = define(table, name, fields, align_up(end, align))?;
    Ok(VertexBuffer { ty, attributes: placed, declared_as: None })
}

/// Workgroup memory as WebGPU counts it, from the size of each variable.
pub fn webgpu_workgroup_bytes(sizes: &[Option<u32>]) -> Option<u32> {
    let mut total = 0_u32;
    for &size in sizes {
        total = total.checked_add(size?.checked_next_multiple_of(16)?)?;
    }
    (total > 0).then_some(total)
}

/// `VsMainInput` for the entry point `vs_main`.
pub fn input_name(entry_point: &str) -> String {
    let mut name = String::new();
    for word in entry_point.split('_') {
        let mut letters = word.chars();
        if let Some(first) = letters.next() {
            name.push(first.to_ascii_uppercase());
            name.push_str(letters.as_str());
        }
    }
    name + "Input"
}
