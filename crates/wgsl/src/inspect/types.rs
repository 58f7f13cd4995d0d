//! The types of buffers and vertices, with the layouts that naga gave them.

use std::collections::HashMap;

use kernelsmith_model::{DeclaredStruct, Interface, Scalar, Type, VertexBuffer, VertexInput};
use kernelsmith_spirv::shader;
use naga::proc::Alignment;
use naga::{AddressSpace, ArraySize, Handle, ScalarKind, ShaderStage, TypeInner};

use super::WgslReader;

/// How deep structs and arrays may nest. A matrix and its padding add a few levels to the `Type`.
const MAX_DEPTH: usize = Type::MAX_DEPTH / 2 - 2;

type Converted = HashMap<Handle<naga::Type>, Type>;

/// The attributes in one struct argument of a vertex shader, or in all its other arguments.
pub(super) struct VertexGroup {
    name: String,
    /// The struct, unless the attributes are loose.
    declared: Option<Handle<naga::Type>>,
    /// With the offsets that the struct has in a buffer.
    pub(super) attributes: Vec<(u64, VertexInput)>,
}

impl WgslReader<'_> {
    /// With one element of a runtime-sized array.
    pub(super) fn size(self, ty: Handle<naga::Type>) -> Option<u32> {
        self.module.types[ty].inner.try_size(self.module.to_ctx())
    }

    /// `None` for an array whose length is an override.
    pub(super) fn fixed_size(self, ty: Handle<naga::Type>) -> Option<u32> {
        match self.module.types[ty].inner {
            TypeInner::Array { size: ArraySize::Pending(_), .. } => None,
            _ => self.size(ty),
        }
    }

    pub(super) fn add_blocks(self, table: &mut Interface) {
        use AddressSpace::{Immediate, Storage, Uniform};
        let mut converted = Converted::new();
        for (_, variable) in self.module.global_variables.iter() {
            let (Uniform | Storage { .. } | Immediate, Some(name)) =
                (variable.space, &variable.name)
            else {
                continue;
            };
            match self.convert(table, &mut converted, self.descriptor(variable).0, 0) {
                Ok(ty) => drop(table.blocks.insert(name.clone(), ty)),
                Err(why) => drop(table.left_out.insert(name.clone(), why)),
            }
        }
    }

    fn convert(
        self,
        table: &mut Interface,
        converted: &mut Converted,
        handle: Handle<naga::Type>,
        depth: usize,
    ) -> Result<Type, String> {
        if let Some(known) = converted.get(&handle) {
            return Ok(known.clone());
        }
        let unknown = || "it has a type that the host cannot share".to_owned();
        let number =
            |it| scalar(it).filter(|it| *it != Scalar::Bool).map(Type::Scalar).ok_or_else(unknown);
        let naga::Type { name, inner } = &self.module.types[handle];
        let ty = match *inner {
            _ if depth > MAX_DEPTH => return Err("its types nest too deeply".to_owned()),
            TypeInner::Scalar(of) | TypeInner::Atomic(of) => number(of)?,
            TypeInner::Vector { size, scalar } => {
                Type::Array(Box::new(number(scalar)?), size as u64)
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let column = Type::Array(Box::new(number(scalar)?), rows as u64);
                let stride = Alignment::from(rows) * u32::from(scalar.width);
                shader::array(table, column, columns as u64, stride.into())?
            }
            TypeInner::Array { base, size, stride } => {
                let length = match size {
                    ArraySize::Constant(length) => length.get(),
                    ArraySize::Dynamic => 0,
                    ArraySize::Pending(_) => return Err(unknown()),
                };
                let element = self.convert(table, converted, base, depth + 1)?;
                shader::array(table, element, length.into(), stride.into())?
            }
            TypeInner::Struct { ref members, span } => {
                let fields = members.iter().map(|member| {
                    let ty = self.convert(table, converted, member.ty, depth + 1)?;
                    Ok(shader::field(
                        member.name.clone().unwrap_or_default(),
                        ty,
                        member.offset.into(),
                    ))
                });
                let fields = fields.collect::<Result<_, String>>()?;
                shader::define(table, name.as_deref().unwrap_or("Struct"), fields, span.into())?
            }
            _ => return Err(unknown()),
        };
        converted.insert(handle, ty.clone());
        Ok(ty)
    }

    /// In the order of the arguments. The loose attributes stand where the first of them does.
    pub(super) fn vertex_groups(self, entry: &naga::EntryPoint) -> Vec<VertexGroup> {
        let mut groups = Vec::new();
        let mut loose = None;
        for argument in
            entry.function.arguments.iter().filter(|_| entry.stage == ShaderStage::Vertex)
        {
            let ty = &self.module.types[argument.ty];
            if let TypeInner::Struct { members, .. } = &ty.inner {
                let attributes = members.iter().filter_map(|it| {
                    Some((
                        it.offset.into(),
                        self.attribute(it.name.clone(), it.ty, it.binding.as_ref()?)?,
                    ))
                });
                let name = ty.name.clone().unwrap_or_default();
                groups.push(VertexGroup {
                    name,
                    declared: Some(argument.ty),
                    attributes: attributes.collect(),
                });
            } else if let Some(binding) = &argument.binding
                && let Some(input) = self.attribute(argument.name.clone(), argument.ty, binding)
            {
                let at = *loose.get_or_insert_with(|| {
                    groups.push(VertexGroup {
                        name: shader::input_name(&entry.name),
                        declared: None,
                        attributes: Vec::new(),
                    });
                    groups.len() - 1
                });
                groups[at].attributes.push((0, input));
            }
        }
        groups.retain(|group| !group.attributes.is_empty());
        groups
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
                Err(why) => drop(table.left_out.insert(name, why)),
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
        let variables: Vec<_> = attributes.into_iter().map(|(_, input)| input.into()).collect();
        let mut buffer = shader::packed_vertex(table, &name, &variables)?;
        if let Some(TypeInner::Struct { members, .. }) =
            declared.map(|it| &self.module.types[it].inner)
        {
            let members = members.iter().filter_map(|member| member.name.clone()).collect();
            buffer.declared_as = Some(DeclaredStruct { name, members });
        }
        Ok(buffer)
    }

    /// Whether a member has `@size` or `@align`. naga keeps only the offsets, which may be the usual ones.
    fn states_its_layout(self, ty: Handle<naga::Type>) -> bool {
        let span = self.module.types.get_span(ty).to_range();
        let text = span.and_then(|span| self.text.get(span)).unwrap_or_default();
        let code = text.lines().map(|line| line.split("//").next().unwrap_or(line));
        let mut attributes = code.flat_map(|line| line.split('@').skip(1)).map(str::trim_start);
        attributes.any(|it| it.starts_with("size") || it.starts_with("align"))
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
            components: size.map_or(1, |it| it as u32),
        })
    }
}

pub(super) fn scalar(naga::Scalar { kind, width }: naga::Scalar) -> Option<Scalar> {
    match (kind, width) {
        (ScalarKind::Bool, _) => Some(Scalar::Bool),
        (ScalarKind::Sint | ScalarKind::Uint, _) => {
            Scalar::integer(width.into(), kind == ScalarKind::Sint)
        }
        (ScalarKind::Float, 2) => Some(Scalar::F16),
        (ScalarKind::Float, 4) => Some(Scalar::F32),
        (ScalarKind::Float, 8) => Some(Scalar::F64),
        _ => None,
    }
}
