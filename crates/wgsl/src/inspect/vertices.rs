//! The inputs of a vertex shader, and the buffers that feed them.

use kernelsmith_model::{DeclaredStruct, Interface, VertexBuffer, VertexInput};
use kernelsmith_spirv::shader::{self, VertexVariable};
use naga::{Handle, ShaderStage, TypeInner};

use super::WgslReader;
use super::types::{Converted, scalar};

/// The attributes in one struct argument of a vertex shader, or in all its other arguments.
pub(super) struct VertexGroup {
    name: String,
    /// The struct, unless the attributes are loose.
    declared: Option<Handle<naga::Type>>,
    /// With the offsets that the struct has in a buffer.
    pub(super) attributes: Vec<(u64, VertexInput)>,
}

impl WgslReader<'_> {
    /// In the order of the arguments. The loose attributes stand where the first of them does.
    pub(super) fn vertex_groups(self, entry: &naga::EntryPoint) -> Vec<VertexGroup> {
        let mut groups = Vec::new();
        if entry.stage != ShaderStage::Vertex {
            return groups;
        }
        for argument in &entry.function.arguments {
            if let Some(group) = self.struct_group(argument.ty) {
                groups.push(group);
            } else if let Some(binding) = &argument.binding
                && let Some(input) = self.attribute(argument.name.clone(), argument.ty, binding)
            {
                if let Some(loose) = groups.iter_mut().find(|group| group.declared.is_none()) {
                    loose.attributes.push((0, input));
                } else {
                    let name = shader::input_name(&entry.name);
                    groups.push(VertexGroup { name, declared: None, attributes: vec![(0, input)] });
                }
            }
        }
        groups
    }

    /// `None` if `handle` is no struct, or has no attributes.
    fn struct_group(self, handle: Handle<naga::Type>) -> Option<VertexGroup> {
        let ty = &self.module.types[handle];
        let TypeInner::Struct { members, .. } = &ty.inner else { return None };
        let mut attributes = Vec::new();
        for member in members {
            if let Some(binding) = &member.binding
                && let Some(input) = self.attribute(member.name.clone(), member.ty, binding)
            {
                attributes.push((member.offset.into(), input));
            }
        }
        if attributes.is_empty() {
            return None;
        }
        let name = ty.name.clone().unwrap_or_default();
        Some(VertexGroup { name, declared: Some(handle), attributes })
    }

    pub(super) fn vertex_buffers(
        self,
        table: &mut Interface,
        entry: &naga::EntryPoint,
    ) -> Vec<VertexBuffer> {
        let mut buffers = Vec::new();
        for group in self.vertex_groups(entry) {
            let name = group.name.clone();
            match self.vertex_buffer(table, group) {
                Ok(buffer) => buffers.push(buffer),
                Err(why) => {
                    table.left_out.insert(name, why);
                }
            }
        }
        buffers
    }

    /// Attributes are packed, unless their struct states its layout or a buffer holds it too.
    fn vertex_buffer(
        self,
        table: &mut Interface,
        group: VertexGroup,
    ) -> Result<VertexBuffer, String> {
        let VertexGroup { name, declared, attributes } = group;
        if let Some(handle) = declared {
            let is_held = table.definitions_for(table.blocks.values()).contains_key(&*name);
            if is_held || self.states_its_layout(handle) {
                let ty = self.convert(table, &mut Converted::new(), handle, 0)?;
                return Ok(VertexBuffer { ty, attributes, declared_as: None });
            }
        }
        let mut variables = Vec::new();
        for (_, input) in attributes {
            variables.push(VertexVariable::from(input));
        }
        let mut buffer = shader::packed_vertex(table, &name, &variables)?;
        if let Some(handle) = declared
            && let TypeInner::Struct { members: declared_members, .. } =
                &self.module.types[handle].inner
        {
            let mut members = Vec::new();
            for member in declared_members {
                if let Some(member_name) = &member.name {
                    members.push(member_name.clone());
                }
            }
            buffer.declared_as = Some(DeclaredStruct { name, members });
        }
        Ok(buffer)
    }

    /// Whether a member has `@size` or `@align`. naga keeps only the offsets, which may be the usual ones.
    fn states_its_layout(self, ty: Handle<naga::Type>) -> bool {
        let Some(span) = self.module.types.get_span(ty).to_range() else { return false };
        for line in self.text.get(span).unwrap_or_default().lines() {
            let mut code = line.split_once("//").map_or(line, |(code, _)| code);
            while let Some((_, rest)) = code.split_once('@') {
                code = rest.trim_start();
                if code.starts_with("size") || code.starts_with("align") {
                    return true;
                }
            }
        }
        false
    }

    fn attribute(
        self,
        name: Option<String>,
        ty: Handle<naga::Type>,
        binding: &naga::Binding,
    ) -> Option<VertexInput> {
        let &naga::Binding::Location { location, .. } = binding else { return None };
        let (size, of) = self.module.types[ty].inner.vector_size_and_scalar()?;
        Some(VertexInput {
            location,
            name,
            scalar: scalar(of)?,
            components: size.map_or(1, |size| size as u32),
        })
    }
}
