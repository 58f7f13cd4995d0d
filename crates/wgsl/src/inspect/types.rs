//! The types of buffers, with the layouts that naga gave them.

use kernelsmith_model::{Interface, Scalar, SortedMap, Type, vectors};
use kernelsmith_spirv::shader::{self, MAX_DEPTH, UNSHAREABLE};
use naga::proc::Alignment;
use naga::{AddressSpace, ArraySize, Handle, ScalarKind, TypeInner};

use super::WgslReader;

/// The types that have been converted already.
pub(super) type Converted = SortedMap<Handle<naga::Type>, Type>;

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
            if !matches!(variable.space, Uniform | Storage { .. } | Immediate) {
                continue;
            }
            let Some(name) = &variable.name else { continue };
            let (ty, _) = self.descriptor(variable);
            match self.convert(table, &mut converted, ty, 0) {
                Ok(ty) => {
                    table.blocks.insert(name.clone(), ty);
                }
                Err(why) => {
                    table.left_out.insert(name.clone(), why);
                }
            }
        }
    }

    /// The error says why Rust can have no such type.
    pub(super) fn convert(
        self,
        table: &mut Interface,
        converted: &mut Converted,
        handle: Handle<naga::Type>,
        depth: usize,
    ) -> Result<Type, String> {
        if let Some(known) = converted.get(&handle) {
            return Ok(known.clone());
        }
        if depth > MAX_DEPTH {
            return Err("its types nest too deeply".to_owned());
        }
        let naga::Type { name, inner } = &self.module.types[handle];
        let ty = match *inner {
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
                    ArraySize::Pending(_) => return Err(UNSHAREABLE.to_owned()),
                };
                let element = self.convert(table, converted, base, depth + 1)?;
                shader::array(table, element, length.into(), stride.into())?
            }
            TypeInner::Struct { ref members, span } => {
                let mut fields = Vec::new();
                for member in members {
                    let ty = self.convert(table, converted, member.ty, depth + 1)?;
                    let name = member.name.clone().unwrap_or_default();
                    fields.push(shader::field(
                        name,
                        ty,
                        member.offset.into(),
                        self.vector_in(member.ty),
                    ));
                }
                shader::define(table, name.as_deref().unwrap_or("Struct"), fields, span.into())?
            }
            _ => return Err(UNSHAREABLE.to_owned()),
        };
        converted.insert(handle, ty.clone());
        Ok(ty)
    }

    /// The name of the vector or the matrix that `ty` is, or is an array of.
    fn vector_in(self, ty: Handle<naga::Type>) -> Option<String> {
        match self.module.types[ty].inner {
            TypeInner::Array { base, .. } => self.vector_in(base),
            TypeInner::Vector { size, scalar: of } => vectors::name(scalar(of)?, 1, size as u32),
            TypeInner::Matrix { columns, rows, scalar: of } => {
                vectors::name(scalar(of)?, columns as u32, rows as u32)
            }
            _ => None,
        }
    }
}

fn number(of: naga::Scalar) -> Result<Type, String> {
    match scalar(of) {
        None | Some(Scalar::Bool) => Err(UNSHAREABLE.to_owned()),
        Some(scalar) => Ok(Type::Scalar(scalar)),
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
