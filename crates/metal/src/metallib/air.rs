//! A function's figures, from the metadata that Apple's compiler writes into its bitcode.

use kernelsmith_model::{Kernel, LaunchBounds, Layout, Parameter, ParameterKind};

use super::bitcode::{self, Metadata, Module};

/// The metadata that lists a module's function, by its stage.
const STAGES: &[&str] = &[
    "air.kernel",
    "air.vertex",
    "air.fragment",
    "air.mesh",
    "air.object",
    "air.intersection",
    "air.visible",
];
const THREADGROUP_SPACE: u64 = 3;
const POINTER_BYTES: u32 = 8;

/// A library has one module for each function, with only what that function uses.
pub(super) fn kernel(name: &str, bitcode: &[u8]) -> Option<Kernel> {
    let module = Module::read(bitcode)?;
    let function = STAGES.iter().find_map(|stage| module.first_named(stage))?;
    let [_, _, arguments, attributes @ ..] = &function[..] else { return None };

    let mut parameters = Vec::new();
    let mut parameter_bytes = 0_u32;
    for &argument in &module.elements(arguments) {
        let fields = Fields(module.elements(argument));
        if let Some(parameter) = parameter(&fields) {
            parameter_bytes = parameter_bytes.saturating_add(passed_bytes(&parameter, &fields));
            parameters.push(parameter);
        }
    }
    let mut attribute_fields = Fields(Vec::new());
    for attribute in attributes {
        attribute_fields.0.append(&mut module.elements(attribute));
    }
    let most_threads = attribute_fields.number("air.max_work_group_size");
    Some(Kernel {
        parameters: Some(parameters),
        parameter_bytes: Some(parameter_bytes),
        shared_bytes: Some(threadgroup_bytes(&module)?.try_into().unwrap_or(u32::MAX)),
        launch_bounds: most_threads
            .map(|max_threads| LaunchBounds { max_threads, min_blocks: None }),
        // Every pointer in Metal names its address space.
        generic_accesses: Some(0),
        code_bytes: bitcode.len().try_into().ok(),
        ..Kernel::named(name, name)
    })
}

fn threadgroup_bytes(module: &Module) -> Option<u64> {
    let mut whole = Layout { size: 0, align: 1 };
    for variable in &module.variables {
        if variable.address_space == THREADGROUP_SPACE {
            whole = bitcode::appended(whole, variable.layout?)?;
        }
    }
    Some(whole.size)
}

/// `None` for an argument that the host does not bind.
fn parameter(fields: &Fields<'_>) -> Option<Parameter> {
    let index = Some(fields.number("air.location_index")?);
    let kind = match fields.number("air.address_space") {
        Some(1) => Some(ParameterKind::Global),
        Some(2) => Some(ParameterKind::Constant),
        Some(3) => Some(ParameterKind::Local),
        Some(_) => None,
        None => Some(ParameterKind::Handle),
    };
    let name = match fields.after("air.arg_name") {
        Some(Metadata::Text(name)) => Some(name.clone()),
        _ => None,
    };
    let size = fields.number("air.arg_type_size");
    Some(Parameter { name, kind, offset: None, size, index })
}

/// The bytes that the host passes for `parameter`: those of a reference to constant memory, which is
/// how Metal takes a value, and else a pointer's.
fn passed_bytes(parameter: &Parameter, fields: &Fields<'_>) -> u32 {
    match fields.number("air.buffer_size") {
        Some(size) if parameter.kind == Some(ParameterKind::Constant) => size,
        _ => POINTER_BYTES,
    }
}

/// A node in which each value follows its key.
struct Fields<'a>(Vec<&'a Metadata>);

impl Fields<'_> {
    fn after(&self, key: &str) -> Option<&Metadata> {
        let at =
            self.0.iter().position(|field| matches!(field, Metadata::Text(text) if text == key))?;
        self.0.get(at + 1).copied()
    }

    fn number(&self, key: &str) -> Option<u32> {
        match self.after(key)? {
            Metadata::Number(number) => (*number).try_into().ok(),
            _ => None,
        }
    }
}
