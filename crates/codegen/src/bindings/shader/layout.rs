//! The module `layout`: sets and entry points as plain data, with Vulkan's own numbers.

use kernelsmith_model::sets::{Descriptor, EntryLayout, ModuleLayout, Set, Stages};
use kernelsmith_model::{
    Binding, BindingKind, EntryPoint, Interface, Scalar, Texture, VertexBuffer, VertexInput,
};

use crate::bindings::names::{Names, quoted};
use crate::bindings::pool::Scope;
use crate::constants::screaming;
use crate::expr::{Expr, ToExpr, structure};
use crate::writer::Writer;

const TYPES: &str = "Descriptor, EntryPoint, PushConstantRange, SampleType, SamplerKind, Set, \
                     Texture, TextureDimension, VertexAttribute, VertexBuffer, c_name";

pub(super) fn write(
    code: &mut Writer,
    interface: &Interface,
    layout: &ModuleLayout,
    scope: &Scope<'_>,
    top: &str,
) {
    code.item("The descriptor sets and the entry points, for any binding to Vulkan.")
        .open("pub mod layout");
    code.undocumented().statement(format_args!("use super::shader::{{{TYPES}}}"));
    code.undocumented().statement(format_args!("use super::{top}::{{BindingAccess, BindingKind}}"));
    let mut taken = Names::default();
    let mut set_constants = Vec::new();
    for set in &layout.sets {
        set_constants.push(write_set(code, set, &mut taken));
    }
    for entry in &layout.entries {
        let mut used_sets = Vec::new();
        for &set in &entry.sets {
            used_sets.push(Expr::code(&set_constants[set]));
        }
        let name = &entry.entry_point;
        let value = entry_point(
            name,
            &interface.entry_points[name],
            &used_sets.to_expr(),
            interface,
            scope,
        );
        code.item(format_args!("The entry point {}.", describe(entry))).constant(
            &taken.unique(&screaming(&entry.name())),
            "EntryPoint",
            &value,
        );
    }
    code.close();
}

/// For docs.
pub(super) fn describe(entry: &EntryLayout) -> String {
    let name = quoted(&entry.entry_point);
    if entry.is_minimal { format!("{name} in a layout of only what it uses") } else { name }
}

fn entry_point(
    name: &str,
    entry: &EntryPoint,
    sets: &Expr,
    interface: &Interface,
    scope: &Scope<'_>,
) -> Expr {
    let stage = flags(Stages::of(entry));
    let push_constants = push_range(entry)
        .map(|(offset, size)| structure!(PushConstantRange { stages: stage, offset, size }));
    let mut vertex_buffers = Vec::new();
    for buffer in &entry.vertex_buffers {
        vertex_buffers.push(vertex_buffer(buffer, scope));
    }
    structure!(EntryPoint {
        name,
        c_name: Expr::call("c_name", &[&format!("{name}\0")]),
        stage,
        sets,
        push_constants,
        vertex_buffers: Expr::tall_slice(&vertex_buffers),
        workgroup_size: workgroup_size(entry, interface),
    })
}

/// Returns the name of the constant.
fn write_set(code: &mut Writer, set: &Set, taken: &mut Names) -> String {
    let index = set.index;
    let (name, doc) = match &set.owner {
        Some(owner) => (
            format!("{}_SET_{index}", screaming(owner)),
            format!("Set {index} of {}.", quoted(owner)),
        ),
        None => (format!("SET_{index}"), format!("Set {index}.")),
    };
    let name = taken.unique(&name);
    let mut descriptors = Vec::new();
    for one in &set.descriptors {
        descriptors.push(descriptor(one));
    }
    let descriptors = Expr::tall_slice(&descriptors);
    code.item(doc).constant(&name, "Set", &structure!(Set { index, descriptors }));
    name
}

fn descriptor(Descriptor { name, binding, stages, has_dynamic_offset, .. }: &Descriptor) -> Expr {
    let Binding { binding, kind, access, count, min_size, texture, sampler, .. } = binding;
    structure!(Descriptor {
        binding,
        descriptor_type: descriptor_type(*kind, *has_dynamic_offset),
        count: count.unwrap_or(0),
        stages: flags(*stages),
        name,
        kind,
        access,
        min_size,
        texture,
        sampler: sampler.map(|kind| Expr::code(format_args!("SamplerKind::{kind:?}"))),
    })
}

impl ToExpr for Texture {
    fn to_expr(&self) -> Expr {
        let Self { dimension, multisampled, sample_type, format, .. } = self;
        structure!(Texture {
            dimension: Expr::code(format_args!("TextureDimension::{dimension:?}")),
            multisampled: Expr::code(multisampled),
            sample_type: Expr::code(format_args!("SampleType::{sample_type:?}")),
            format,
        })
    }
}

fn flags(Stages(flags): Stages) -> Expr {
    Expr::code(format_args!("{flags:#x}"))
}

/// The `VkDescriptorType`.
const fn descriptor_type(kind: BindingKind, has_dynamic_offset: bool) -> u32 {
    match kind {
        BindingKind::Sampler => 0,
        BindingKind::CombinedImageSampler => 1,
        BindingKind::SampledImage => 2,
        BindingKind::StorageImage => 3,
        BindingKind::UniformTexelBuffer => 4,
        BindingKind::StorageTexelBuffer => 5,
        BindingKind::UniformBuffer if has_dynamic_offset => 8,
        BindingKind::StorageBuffer if has_dynamic_offset => 9,
        BindingKind::UniformBuffer => 6,
        BindingKind::StorageBuffer => 7,
        BindingKind::InputAttachment => 10,
        BindingKind::AccelerationStructure => 1_000_150_000,
        // `VK_DESCRIPTOR_TYPE_MAX_ENUM`, which no driver takes.
        BindingKind::Other => 0x7fff_ffff,
    }
}

/// The offset and the size of the push constants. Both APIs take only multiples of 4.
pub(super) fn push_range(entry: &EntryPoint) -> Option<(u32, u32)> {
    let &(_, start, end) = entry.push_constants.as_ref()?;
    let offset = start - start % 4;
    Some((offset, end.checked_next_multiple_of(4)?.checked_sub(offset)?))
}

/// With the value that the module's figures assume for each override.
pub(super) fn workgroup_size(entry: &EntryPoint, interface: &Interface) -> Option<[u32; 3]> {
    let axis = |size: &String| -> Option<u32> {
        match interface.overrides.get(size) {
            Some(overridable) => overridable.value.as_ref()?.parse().ok(),
            None => size.parse().ok(),
        }
    };
    let [x, y, z] = &entry.workgroup_size[..] else { return None };
    Some([axis(x)?, axis(y)?, axis(z)?])
}

fn vertex_buffer(buffer: &VertexBuffer, scope: &Scope<'_>) -> Expr {
    let mut attributes = Vec::new();
    for (offset, input) in &buffer.attributes {
        attributes.push(structure!(VertexAttribute {
            location: input.location,
            format: vertex_format(input),
            offset: Expr::code(offset)
        }));
    }
    structure!(VertexBuffer { stride: Expr::code(scope.size_of(&buffer.ty)), attributes })
}

/// The `VkFormat`, or `VK_FORMAT_UNDEFINED` if there is none.
fn vertex_format(VertexInput { scalar, components, .. }: &VertexInput) -> u32 {
    // The unsigned formats of 1 to 4 components. The signed one follows each, and then the float.
    let unsigned = match scalar.size() {
        1 => [13, 20, 27, 41],
        2 => [74, 81, 88, 95],
        4 => [98, 101, 104, 107],
        _ => [110, 113, 116, 119],
    };
    let step = match scalar {
        Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => 0,
        Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => 1,
        Scalar::F16 | Scalar::F32 | Scalar::F64 => 2,
        _ => return 0,
    };
    match components {
        1..=4 => unsigned[*components as usize - 1] + step,
        _ => 0,
    }
}
