//! What the SPIR-V and WGSL readers share: aliased bindings, and a shader's types as the host has them.

use kernelsmith_model::{
    Binding, BindingAccess, BindingKind, Definition, Field, Interface, Record, Type, VertexBuffer,
    VertexInput, align_up, sorted,
};

/// One entry for each descriptor, sorted. `variables` are in the order of their declarations.
/// Variables of one slot that need different types of descriptor stay apart.
pub fn descriptors(mut variables: Vec<Binding>) -> Vec<Binding> {
    sorted::sort_by_key(&mut variables, |it| (it.slot(), it.kind));
    variables.dedup_by(|alias, first| {
        let is_alias = (alias.slot(), alias.kind) == (first.slot(), first.kind);
        if is_alias {
            first.aliases.push(alias.name.take().unwrap_or_default());
            if first.access != alias.access {
                first.access = BindingAccess::ReadWrite;
            }
            first.count = first.count.zip(alias.count).map(|(a, b)| a.max(b));
            first.min_size = first.min_size.max(alias.min_size);
            first.texture.take_if(|it| Some(&*it) != alias.texture.as_ref());
            first.sampler = first.sampler.max(alias.sampler);
        }
        is_alias
    });
    variables
}

/// Lets a texture and a sampler of one slot be one descriptor, as Vulkan does and WebGPU does not.
pub(crate) fn combine_samplers(variables: &mut [Binding]) {
    use BindingKind::{CombinedImageSampler, SampledImage, Sampler};
    sorted::sort_by_key(variables, Binding::slot);
    for slot in variables.chunk_by_mut(|a, b| a.slot() == b.slot()) {
        let texture = slot.iter().find(|it| matches!(it.kind, SampledImage | CombinedImageSampler));
        let Some(texture) = texture.map(|it| it.texture.clone()) else { continue };
        if slot.iter().any(|it| matches!(it.kind, Sampler | CombinedImageSampler)) {
            for part in slot.iter_mut().filter(|it| matches!(it.kind, Sampler | SampledImage)) {
                if part.kind == Sampler {
                    part.texture.clone_from(&texture);
                }
                part.kind = CombinedImageSampler;
            }
        }
    }
}

/// `name`, with a number after it if `is_taken` says so.
pub(crate) fn unused_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2_usize..).map(|number| format!("{name}_{number}"));
    let mut names = [name.to_owned()].into_iter().chain(numbered);
    names.find(|name| !is_taken(name)).unwrap_or_default()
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

pub fn field(name: String, ty: Type, offset: u64) -> Field {
    Field { name, ty, offset, bits: None }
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
        let layout =
            table.layout(ty).filter(|it| *offset >= end && offset.is_multiple_of(it.align));
        let layout =
            layout.ok_or_else(|| format!("`{name}.{member}` overlaps or is misaligned"))?;
        (end, align) = (offset.saturating_add(layout.size), layout.align.max(align));
    }
    let size = match fields.last() {
        Some(Field { ty: Type::Array(_, 0), .. }) => align_up(end, align),
        _ => size.max(end),
    };
    // In scalar layout, a struct's size need not be a multiple of its widest scalar.
    let align = align.min(1 << (size | align).trailing_zeros());
    let definition = Definition::Block(Record { size, align, fields });
    let name = if Type::is_reserved(name) { format!("::{name}") } else { name.to_owned() };
    let name = unused_name(&name, |it| table.types.get(it).is_some_and(|it| *it != definition));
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
    let attribute = |sharing: &[VertexVariable]| {
        let ends = sharing.iter().map(|it| it.first_component.saturating_add(it.input.components));
        VertexInput { components: ends.max().unwrap_or(1).min(4), ..sharing[0].input.clone() }
    };
    variables.chunk_by(same_location).map(attribute).collect()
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
    for (attribute, sharing) in
        attributes(variables).into_iter().zip(variables.chunk_by(same_location))
    {
        let scalar_size = attribute.scalar.size();
        let size = scalar_size * u64::from(attribute.components);
        let offset = align_up(end, size.min(4).max(scalar_size));
        end = offset + size;
        align = align.max(scalar_size);
        for VertexVariable { input, first_component } in sharing {
            let name = input.name.clone().unwrap_or_else(|| format!("location_{}", input.location));
            fields.push(field(
                name,
                input.ty(),
                offset + scalar_size * u64::from(*first_component),
            ));
        }
        placed.push((offset, attribute));
    }
    let ty = define(table, name, fields, align_up(end, align))?;
    Ok(VertexBuffer { ty, attributes: placed, declared_as: None })
}

/// Workgroup memory as WebGPU counts it, from the size of each variable.
pub fn webgpu_workgroup_bytes(sizes: impl Iterator<Item = Option<u32>>) -> Option<u32> {
    let mut total = 0_u32;
    for size in sizes {
        total = total.checked_add(size?.checked_next_multiple_of(16)?)?;
    }
    (total > 0).then_some(total)
}

/// `VsMainInput` for the entry point `vs_main`.
pub fn input_name(entry_point: &str) -> String {
    let capitalised = entry_point.split('_').flat_map(|word| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters)
    });
    capitalised.chain("Input".chars()).collect()
}
