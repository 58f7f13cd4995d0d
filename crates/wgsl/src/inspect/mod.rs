//! WGSL modules, from naga's IR. It says more than naga's SPIR-V does, such as the size of a struct
//! and which samplers compare, and it is there even if the overrides have no values.

mod constants;
mod resources;
mod types;
mod vertices;

use kernelsmith_model::{Binding, EntryPoint, Interface, PushConstants, Shader, SortedMap, sorted};
use kernelsmith_spirv::shader;
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{AddressSpace, GlobalVariable, Handle, Module, ShaderStage};

pub(crate) use self::constants::AbstractProbe;

/// A module that naga has validated.
#[derive(Clone, Copy)]
pub(crate) struct WgslReader<'a> {
    pub module: &'a Module,
    pub info: &'a ModuleInfo,
    /// The source that the module's spans are of.
    pub text: &'a str,
}

impl WgslReader<'_> {
    /// Every descriptor, used or not.
    pub(crate) fn bindings(self) -> Vec<Binding> {
        shader::descriptors(self.bound_variables())
    }

    fn bound_variables(self) -> Vec<Binding> {
        let mut bindings = Vec::new();
        for (handle, _) in self.module.global_variables.iter() {
            if let Some(binding) = self.binding(handle) {
                bindings.push(binding);
            }
        }
        bindings
    }

    /// The entry point with this name.
    pub(crate) fn shader(self, name: &str) -> Option<Shader> {
        let at = self.module.entry_points.iter().position(|entry| entry.name == name)?;
        let entry = &self.module.entry_points[at];
        let usage = self.info.get_entry_point(at);
        let mut bindings = Vec::new();
        let mut workgroup_sizes = Vec::new();
        for (handle, variable) in used_variables(self.module, usage) {
            if let Some(binding) = self.binding(handle) {
                bindings.push(binding);
            }
            if variable.space == AddressSpace::WorkGroup {
                workgroup_sizes.push(self.fixed_size(variable.ty));
            }
        }
        let mut vertex_inputs = Vec::new();
        for group in self.vertex_groups(entry) {
            for (_, input) in group.attributes {
                vertex_inputs.push(input);
            }
        }
        sorted::sort_by_key(&mut vertex_inputs, |input| input.location);
        Some(Shader {
            webgpu_workgroup_bytes: shader::webgpu_workgroup_bytes(&workgroup_sizes),
            stage: stage(entry.stage).to_owned(),
            bindings: shader::descriptors(bindings),
            push_constants: self.push_constants(usage),
            vertex_inputs,
            specializable_workgroup_size: entry.workgroup_size_overrides.is_some(),
            ..Shader::default()
        })
    }

    fn push_constants(self, usage: &FunctionInfo) -> Option<PushConstants> {
        for (_, variable) in used_variables(self.module, usage) {
            if variable.space == AddressSpace::Immediate {
                let name = variable.name.clone();
                let size = self.size(variable.ty);
                return Some(PushConstants { name, offset: 0, size, metal_slot: None });
            }
        }
        None
    }

    /// `values` are those that the settings give the overrides. `settled` is the module after they
    /// were applied, if that could be done.
    pub(crate) fn interface(
        self,
        values: &SortedMap<String, f64>,
        settled: Option<&Module>,
    ) -> Interface {
        let mut interface = Interface::default();
        // No entry point uses two variables of one binding, so they are no aliases, and stay apart.
        for mut binding in self.bound_variables() {
            if let Some(name) = binding.name.take() {
                interface.resources.insert(name, binding);
            }
        }
        self.add_blocks(&mut interface);
        self.add_constants(&mut interface);
        self.add_overrides(&mut interface, values);
        for (at, entry) in self.module.entry_points.iter().enumerate() {
            let usage = self.info.get_entry_point(at);
            let settled = settled.map(|module| module.entry_points[at].workgroup_size);
            let push_constants = match self.push_constants(usage) {
                Some(PushConstants { name: Some(name), size: Some(size), .. }) => {
                    Some((name, 0, size))
                }
                _ => None,
            };
            let described = EntryPoint {
                resources: self.resource_names(usage),
                push_constants,
                stage: stage(entry.stage).to_owned(),
                workgroup_size: self.workgroup_size(&mut interface, entry, settled),
                vertex_buffers: self.vertex_buffers(&mut interface, entry),
            };
            interface.entry_points.insert(entry.name.clone(), described);
        }
        interface
    }

    fn resource_names(self, usage: &FunctionInfo) -> Vec<String> {
        let mut names = Vec::new();
        for (_, variable) in used_variables(self.module, usage) {
            if variable.binding.is_some()
                && let Some(name) = &variable.name
            {
                names.push(name.clone());
            }
        }
        names
    }
}

/// The global variables that an entry point uses, in the order of their declarations.
pub(crate) fn used_variables<'m>(
    module: &'m Module,
    usage: &FunctionInfo,
) -> Vec<(Handle<GlobalVariable>, &'m GlobalVariable)> {
    let mut used = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        if !usage[handle].is_empty() {
            used.push((handle, variable));
        }
    }
    used
}

/// As the SPIR-V reader names it.
const fn stage(stage: ShaderStage) -> &'static str {
    match stage {
        ShaderStage::Vertex => "vertex",
        ShaderStage::Fragment => "fragment",
        ShaderStage::Compute => "compute",
        ShaderStage::Task => "task",
        ShaderStage::Mesh => "mesh",
        ShaderStage::RayGeneration => "ray-generation",
        ShaderStage::AnyHit => "any-hit",
        ShaderStage::ClosestHit => "closest-hit",
        ShaderStage::Miss => "miss",
    }
}
