//! The attributes of a vertex shader.

use kernelsmith_model::{VertexInput, sorted};
use spirv::{Decoration, ExecutionModel, Op, StorageClass};

use crate::instruction::Instruction;
use crate::reader::ModuleReader;
use crate::shader::VertexVariable;
use crate::values::scalar_type;
use crate::words::after_string;

/// Far above any device's limit. It bounds the work on a bad module.
const MAX_LOCATIONS: u32 = 256;

pub(crate) struct VertexInputs {
    /// By location and component.
    pub variables: Vec<VertexVariable>,
    /// An input is of a type that is not read, such as a struct.
    pub is_incomplete: bool,
}

impl ModuleReader<'_> {
    /// The inputs in the entry point's interface, used or not.
    pub(crate) fn vertex_inputs(&self, entry: &Instruction<'_>) -> VertexInputs {
        let mut inputs = VertexInputs { variables: Vec::new(), is_incomplete: false };
        if entry.operand(0) != ExecutionModel::Vertex as u32 {
            return inputs;
        }
        // The interface follows the name.
        for &id in after_string(entry.operands_from(2)) {
            let variable = self.module.get(id);
            let is_built_in = self.module.decoration(variable.id, Decoration::BuiltIn).is_some();
            if variable.operand(0) != StorageClass::Input as u32 || is_built_in {
                continue;
            }
            match self.parts(&variable) {
                Some(mut parts) => inputs.variables.append(&mut parts),
                None => inputs.is_incomplete = true,
            }
        }
        sorted::sort_by_key(&mut inputs.variables, |part| {
            (part.input.location, part.first_component)
        });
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
            count = count.saturating_mul(length);
            ty = module.element(&ty);
        }
        let (scalar, components) = match ty.op? {
            Op::TypeVector => (scalar_type(&module.element(&ty))?, ty.operand(1).min(4)),
            _ => (scalar_type(&ty)?, 1),
        };
        // A location holds 16 bytes, so a wide vector of doubles takes two.
        let step = if scalar.size() * u64::from(components) > 16 { 2 } else { 1 };
        let name = module.name(variable.id);
        // The decoration counts 32 bits for each component, and 16-bit ones take as much.
        let component = module.decoration(variable.id, Decoration::Component).unwrap_or(0);
        let first_component = if scalar.size() == 8 { component / 2 } else { component };
        let mut parts = Vec::new();
        for index in 0..count.min(MAX_LOCATIONS) {
            let name = name.as_deref().map(|name| part_name(name, index, count));
            let location = first.saturating_add(index * step);
            let input = VertexInput { location, name, scalar, components };
            parts.push(VertexVariable { input, first_component });
        }
        Some(parts)
    }
}

/// The name of one of the `count` parts of `variable`.
fn part_name(variable: &str, index: u32, count: u32) -> String {
    // glslang names a member of an HLSL struct `input.uv`, and DXC names it `in.var.TEXCOORD`.
    let name = match variable.rsplit_once('.') {
        Some((_, member)) => member,
        None => variable,
    };
    if count == 1 { name.to_owned() } else { format!("{name}_{index}") }
}
