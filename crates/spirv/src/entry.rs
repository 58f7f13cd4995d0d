//! Describes an entry point as a [`Kernel`].

use kernelsmith_inspect::Malformed;
use kernelsmith_inspect::demangle::demangle;
use kernelsmith_model::{Body, Excuse, Kernel, Location, Shader, sorted};
use spirv::{Decoration, ExecutionModel, StorageClass};

use crate::instruction::Instruction;
use crate::reach::Reachable;
use crate::reader::ModuleReader;
use crate::stage::stage;
use crate::values::Layout;
use crate::words::Id;
use crate::{doubles, shader};

impl ModuleReader<'_> {
    pub(crate) fn kernel(&self, entry: &Instruction<'_>) -> Result<Kernel, Malformed> {
        let module = self.module;
        let function = entry.operand(1);
        let symbol = entry.string(2);
        if module.body(function).is_empty() {
            return Err(Malformed(format!("the entry point `{symbol}` has no function")));
        }
        let reach = Reachable::from(module, function);
        #[cfg(feature = "khronos")]
        let generic_sites = self.generic_sites(function)?;
        #[cfg(not(feature = "khronos"))]
        let generic_sites = Vec::<kernelsmith_model::GenericAccess>::new();
        let mut generic_accesses = 0;
        for site in &generic_sites {
            generic_accesses += site.count;
        }
        let doubles = doubles::stray(module, function, &reach);
        let mut kernel = Kernel {
            location: self.first_location(function),
            dynamic_stack: Some(reach.dynamic_stack()),
            body: Some(reach.body()),
            code_bytes: reach.code_bytes().try_into().ok(),
            shared_bytes: self.shared_bytes(&reach),
            workgroup_size: self.workgroup_size(entry),
            generic_accesses: Some(generic_accesses),
            generic_sites,
            double_operations: doubles.len().try_into().ok(),
            double_sites: self.locations(&doubles),
            ..Kernel::named(source_name(&symbol), symbol)
        };
        self.add_barriers(&mut kernel, entry, &reach);
        if entry.operand(0) == ExecutionModel::Kernel as u32 {
            if let Some(namespace) = self.conventions.library_namespace
                && kernel.name.starts_with(namespace)
            {
                excuse_all_accesses(&mut kernel);
            }
            self.add_parameters(&mut kernel, function);
        } else {
            self.add_shader(&mut kernel, entry, &reach);
        }
        Ok(kernel)
    }

    fn first_location(&self, function: Id) -> Option<Location> {
        for at in self.module.function(function) {
            if let Some(location) = self.module.location(at) {
                return Some(location);
            }
        }
        None
    }

    /// The source lines of the instructions at `indices`, sorted and each once.
    fn locations(&self, indices: &[usize]) -> Vec<Location> {
        let mut locations = Vec::new();
        for &at in indices {
            if let Some(location) = self.module.location(at) {
                locations.push(location);
            }
        }
        sorted::sort(&mut locations);
        locations.dedup();
        locations
    }

    fn add_shader(&self, kernel: &mut Kernel, entry: &Instruction<'_>, reach: &Reachable<'_>) {
        let blocks = reach.variables_in(StorageClass::PushConstant);
        let push_constants = blocks.first().map(|variable| self.push_constants(variable));
        // Push constants are what a shader has for arguments, and as tightly limited.
        kernel.parameter_bytes = match &push_constants {
            Some(block) => block.size.map(|size| block.offset + size),
            None => Some(0),
        };
        // A fragment shader with no code still writes depth.
        if entry.operand(0) == ExecutionModel::Fragment as u32 {
            kernel.body = Some(Body::Works);
        }
        let mut shared_sizes = Vec::new();
        for variable in reach.variables_in(StorageClass::Workgroup) {
            let layout = self.values.layout(self.module.pointee(variable));
            shared_sizes.push(layout.map(|layout| layout.size));
        }
        let axes = self.workgroup_sizes.axes(entry);
        kernel.shader = Some(Shader {
            stage: stage(entry.operand(0)),
            bindings: self.bindings(&reach.variables),
            push_constants,
            vertex_inputs: shader::attributes(&self.vertex_inputs(entry).variables),
            webgpu_workgroup_bytes: shader::webgpu_workgroup_bytes(&shared_sizes),
            specializable_workgroup_size: axes
                .iter()
                .any(|axis| axis.is_specializable(self.module)),
            ..Shader::default()
        });
    }

    fn shared_bytes(&self, reach: &Reachable<'_>) -> Option<u32> {
        let mut total = Layout::EMPTY;
        for variable in reach.variables_in(StorageClass::Workgroup) {
            let ty = self.module.pointee(variable);
            let layout = self.values.layout(ty)?;
            // Blocks in workgroup memory all start at its first byte.
            total = match self.module.decoration(ty, Decoration::Block) {
                Some(_) => Layout { size: total.size.max(layout.size), ..layout },
                None => total.then(layout)?,
            };
        }
        Some(total.size)
    }

    fn workgroup_size(&self, entry: &Instruction<'_>) -> Option<[u32; 3]> {
        let [x, y, z] = *self.workgroup_sizes.axes(entry) else { return None };
        Some([x.size(&self.values)?, y.size(&self.values)?, z.size(&self.values)?])
    }
}

fn excuse_all_accesses(kernel: &mut Kernel) {
    for site in &mut kernel.generic_sites {
        if site.excuse.is_none() {
            site.excuse = Some(Excuse::Toolkit);
            site.cure = None;
        }
    }
}

/// A kernel that is named after a C++ type has the symbol of that type's `typeinfo` name.
fn source_name(symbol: &str) -> String {
    let name = demangle(symbol);
    name.strip_prefix("typeinfo name for ").unwrap_or(&name).to_owned()
}
