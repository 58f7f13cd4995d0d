//! A struct of vertex attributes that any module holds in a buffer has that layout in all modules, so
//! that a compute shader can write what a vertex shader reads.

use kernelsmith_model::{BindingKind, DeclaredStruct, Definition, Interface, Type, VertexBuffer};

use crate::bindings::BoundModule;

pub(crate) fn adopt_layouts(modules: &mut [BoundModule<'_>]) {
    for at in 0..modules.len() {
        let mut adopted = Vec::new();
        for (name, entry) in &modules[at].interface.entry_points {
            for (slot, buffer) in entry.vertex_buffers.iter().enumerate() {
                let Some(held) = HeldStruct::for_buffer(buffer, modules) else { continue };
                adopted.push((name.clone(), slot, held));
            }
        }
        if adopted.is_empty() {
            continue;
        }
        let interface = modules[at].interface.to_mut();
        // The packed structs go first, so that their names are free.
        for (name, slot, _) in &adopted {
            buffer_mut(interface, name, *slot).ty = Type::Void;
        }
        interface.remove_unused_types();
        for (name, slot, HeldStruct { ty, table, offsets }) in adopted {
            let ty = interface.import(&ty, &table);
            let buffer = buffer_mut(interface, &name, slot);
            buffer.ty = ty;
            for ((offset, _), held_offset) in buffer.attributes.iter_mut().zip(offsets) {
                *offset = held_offset;
            }
        }
    }
}

fn buffer_mut<'a>(interface: &'a mut Interface, entry: &str, slot: usize) -> &'a mut VertexBuffer {
    let entry = interface.entry_points.get_mut(entry).expect("the name is from this interface");
    &mut entry.vertex_buffers[slot]
}

/// The struct of a vertex buffer, as a shader's block holds it.
struct HeldStruct {
    ty: Type,
    /// Has its definition.
    table: Interface,
    /// The offset of each attribute.
    offsets: Vec<u64>,
}

impl HeldStruct {
    /// A shader writes only storage buffers, so their layout goes before that of a uniform block.
    fn for_buffer(buffer: &VertexBuffer, modules: &[BoundModule<'_>]) -> Option<Self> {
        let declared = buffer.declared_as.as_ref()?;
        for wants_storage in [true, false] {
            for BoundModule { interface, .. } in modules {
                let is_wanted = |name: &String| {
                    let kind = interface.resources.get(name).map(|it| it.kind);
                    (kind == Some(BindingKind::StorageBuffer)) == wants_storage
                };
                let blocks = interface.blocks.iter().filter(|(name, _)| is_wanted(name));
                for (name, definition) in interface.definitions_for(blocks.map(|(_, ty)| ty)) {
                    if is_declared_as(name, definition, declared)
                        && let Some(offsets) = offsets(buffer, definition)
                    {
                        let table =
                            Interface { types: interface.types.clone(), ..Interface::default() };
                        return Some(Self { ty: Type::Named(name.to_owned()), table, offsets });
                    }
                }
            }
        }
        None
    }
}

/// A struct's second layout in one module has a number after its name.
fn is_declared_as(name: &str, definition: &Definition, declared: &DeclaredStruct) -> bool {
    let is_numbered =
        |rest: &str| rest.strip_prefix('_').is_some_and(|it| it.parse::<u32>().is_ok());
    let suffix = name.strip_prefix(&declared.name);
    suffix.is_some_and(|rest| rest.is_empty() || is_numbered(rest))
        && definition.fields().iter().map(|field| &field.name).eq(&declared.members)
}

/// `None` unless each attribute is a field of its own type.
fn offsets(buffer: &VertexBuffer, definition: &Definition) -> Option<Vec<u64>> {
    let mut offsets = Vec::new();
    for (_, input) in &buffer.attributes {
        let mut fields = definition.fields().iter();
        let field =
            fields.find(|it| Some(&it.name) == input.name.as_ref() && it.ty == input.ty())?;
        offsets.push(field.offset);
    }
    Some(offsets)
}
