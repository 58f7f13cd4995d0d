//! A struct of vertex attributes that any module holds in a buffer has that layout in all modules, so
//! that a compute shader can write what a vertex shader reads.

use kernelsmith_model::{BindingKind, DeclaredStruct, Definition, Interface, Type, VertexBuffer};

use crate::bindings::bound::BoundModule;

/// A vertex buffer that takes the layout of a struct in a block.
struct Adoption {
    entry_point: String,
    /// The index among the entry point's vertex buffers.
    slot: usize,
    held: HeldStruct,
}

pub(in crate::bindings) fn adopt_layouts(modules: &mut [BoundModule<'_>]) {
    for index in 0..modules.len() {
        let mut adoptions = Vec::new();
        for (name, entry) in &modules[index].interface.entry_points {
            for (slot, buffer) in entry.vertex_buffers.iter().enumerate() {
                if let Some(held) = HeldStruct::for_buffer(buffer, modules) {
                    adoptions.push(Adoption { entry_point: name.clone(), slot, held });
                }
            }
        }
        if !adoptions.is_empty() {
            adopt(modules[index].interface.to_mut(), &adoptions);
        }
    }
}

fn adopt(interface: &mut Interface, adoptions: &[Adoption]) {
    // The packed structs go first, so that their names are free.
    for Adoption { entry_point, slot, .. } in adoptions {
        buffer_mut(interface, entry_point, *slot).ty = Type::Void;
    }
    interface.remove_unused_types();
    for Adoption { entry_point, slot, held } in adoptions {
        let ty = interface.import(&held.ty, &held.table);
        let buffer = buffer_mut(interface, entry_point, *slot);
        buffer.ty = ty;
        for (index, &offset) in held.offsets.iter().enumerate() {
            buffer.attributes[index].0 = offset;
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
        for &wants_storage in &[true, false] {
            for BoundModule { interface, .. } in modules {
                let blocks = block_types(interface, wants_storage);
                for (&name, &definition) in &interface.definitions_for(blocks) {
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

/// The types of the storage buffers, or else of all other blocks.
fn block_types(interface: &Interface, wants_storage: bool) -> Vec<&Type> {
    let mut types = Vec::new();
    for (name, ty) in &interface.blocks {
        let resource = interface.resources.get(name);
        let is_storage =
            resource.is_some_and(|resource| resource.kind == BindingKind::StorageBuffer);
        if is_storage == wants_storage {
            types.push(ty);
        }
    }
    types
}

fn is_declared_as(name: &str, definition: &Definition, declared: &DeclaredStruct) -> bool {
    let Some(suffix) = name.strip_prefix(declared.name.as_str()) else { return false };
    // A struct's second layout in one module has a number after its name.
    let is_numbered = suffix.strip_prefix('_').is_some_and(|number| number.parse::<u32>().is_ok());
    let fields = definition.fields();
    (suffix.is_empty() || is_numbered)
        && fields.len() == declared.members.len()
        && (0..fields.len()).all(|index| fields[index].name == declared.members[index])
}

/// `None` unless each attribute is a field of its own type.
fn offsets(buffer: &VertexBuffer, definition: &Definition) -> Option<Vec<u64>> {
    let mut offsets = Vec::new();
    for (_, input) in &buffer.attributes {
        let name = input.name.as_ref()?;
        let ty = input.ty();
        let field =
            definition.fields().iter().find(|field| field.name == *name && field.ty == ty)?;
        offsets.push(field.offset);
    }
    Some(offsets)
}
