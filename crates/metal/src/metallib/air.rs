//! A function's figures, from the metadata that Apple's compiler writes into its bitcode.

use kernelsmith_model::{Kernel, LaunchBounds, Parameter, ParameterKind};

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
    let function = module.node(*STAGES.iter().find_map(|stage| module.named.get(*stage)?.first())?);
    let [_, _, arguments, attributes @ ..] = &function[..] else { return None };
    let arguments = module.elements(arguments).into_iter().map(|it| Fields(module.elements(it)));
    let (parameters, sizes): (Vec<_>, Vec<_>) = arguments.filter_map(|it| parameter(&it)).unzip();
    let attributes = Fields(attributes.iter().flat_map(|it| module.elements(it)).collect());
    let threadgroup = module.variables.iter().filter(|(space, _)| *space == THREADGROUP_SPACE);
    let threadgroup = bitcode::end_to_end(threadgroup.map(|(_, layout)| *layout))?;
    let most_threads = attributes.number("air.max_work_group_size");
    Some(Kernel {
        parameters: Some(parameters),
        parameter_bytes: Some(sizes.into_iter().fold(0, u32::saturating_add)),
        shared_bytes: Some(threadgroup.size.try_into().unwrap_or(u32::MAX)),
        launch_bounds: most_threads
            .map(|max_threads| LaunchBounds { max_threads, min_blocks: None }),
        // Every pointer in Metal names its address space.
        generic_accesses: Some(0),
        code_bytes: bitcode.len().try_into().ok(),
        ..Kernel::named(name, name)
    })
}

/// An argument that the host binds, and the bytes that it passes for it: those of a reference to
/// constant memory, which is how Metal takes a value, and else a pointer's.
fn parameter(fields: &Fields<'_>) -> Option<(Parameter, u32)> {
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
    let by_value =
        fields.number("air.buffer_size").filter(|_| kind == Some(ParameterKind::Constant));
    let size = fields.number("air.arg_type_size");
    Some((Parameter { name, kind, offset: None, size, index }, by_value.unwrap_or(POINTER_BYTES)))
}

/// A node in which each value follows its key.
struct Fields<'a>(Vec<&'a Metadata>);

impl Fields<'_> {
    fn after(&self, key: &str) -> Option<&Metadata> {
        let at = self.0.iter().position(|it| matches!(it, Metadata::Text(text) if text == key))?;
        self.0.get(at + 1).copied()
    }

    fn number(&self, key: &str) -> Option<u32> {
        match self.after(key)? {
            Metadata::Number(number) => (*number).try_into().ok(),
            _ => None,
        }
    }
}
