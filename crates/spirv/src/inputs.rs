//! The attributes of a vertex shader.

use kernelsmith_model::{VertexInput, sorted};
use spirv::{Decoration, ExecutionModel, Op, StorageClass};

use crate::ModuleReader;
use crate::shader::VertexVariable;
use crate::values::Values;
use crate::words::Instruction;

/// Far above any device's limit. It bounds the work on a bad module.
const MAX_LOCATIONS: u32 = 256;

pub(crate) struct VertexInputs {
    /// By location and component.
    pub variables: Vec<VertexVariable>,
    /// An input is of a type that is not read, such as a struct.
    pub(crate) is_incomplete: bool,
}

impl ModuleReader<'_> {
    /// The inputs in the entry point's interface, used or not.
    pub(crate) fn vertex_inputs(&self, entry: &Instruction<'_>) -> VertexInputs {
        let mut inputs = VertexInputs { variables: Vec::new(), is_incomplete: false };
        if entry.operand(0) != ExecutionModel::Vertex as u32 {
            return inputs;
        }
        // The interface follows the name, whose last word ends in a NUL.
        let listed = entry.operands_from(2).iter().skip_while(|word| *word >> 24 != 0).skip(1);
        for variable in listed.map(|&id| self.module.get(id)) {
            let is_built_in = self.module.decoration(variable.id, Decoration::BuiltIn).is_some();
            if variable.operand(0) != StorageClass::Input as u32 || is_built_in {
                continue;
            }
            match self.parts(&variable) {
                Some(parts) => inputs.variables.extend(parts),
                None => inputs.is_incomplete = true,
            }
        }
        sorted::sort_by_key(&mut inputs.variables, |it| (it.input.location, it.first_component));
        inputs
    }

    /// The part of `variable` in each of its locations.
    fn parts(&self, variable: &Instruction<'_>) -> Option<Vec<VertexVariable>> {
        let module = self.module;
        let first = module.decoration(variable.id, Decoration::Location)?;
        let mut ty = module.get(module.pointee(variable));
        let mut count = 1_u32;
        while let Some(op @ (Op::TypeArray | Op::TypeMatrix)) = ty.op {
            let length =
                if op == Op::TypeArray { self.values.count(ty.operand(1))? } else { ty.operand(1) };
            (ty, count) = (module.element(&ty), count.saturating_mul(length));
        }
        let (scalar, components) = match ty.op? {
            Op::TypeVector => (Values::scalar(&module.element(&ty))?, ty.operand(1).min(4)),
            _ => (Values::scalar(&ty)?, 1),
        };
        // A location holds 16 bytes, so a wide vector of doubles takes two.
        let step = if scalar.size() * u64::from(components) > 16 { 2 } else { 1 };
        // glslang names a member of an HLSL struct `input.uv`, and DXC names it `in.var.TEXCOORD`.
        let name = module.name(variable.id);
        let name = name.as_deref().and_then(|name| name.rsplit('.').next());
        // The decoration counts 32 bits for each component, and 16-bit ones take as much.
        let component = module.decoration(variable.id, Decoration::Component).unwrap_or(0);
        let first_component = if scalar.size() == 8 { component / 2 } else { component };
        let input = |at: u32| VertexInput {
            location: first.saturating_add(at * step),
            name: name.map(|name| if count == 1 { name.into() } else { format!("{name}_{at}") }),
            scalar,
            components,
        };
        let part = |at| VertexVariable { input: input(at), first_component };
        Some((0..count.min(MAX_LOCATIONS)).map(part).collect())
    }
}
