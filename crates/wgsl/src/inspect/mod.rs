//! WGSL modules, from naga's IR. It says more than naga's SPIR-V does, such as the size of a struct
//! and which samplers compare, and it is there even if the overrides have no values.

mod constants;
mod resources;
mod types;

use kernelsmith_model::{SortedMap, sorted};
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{AddressSpace, GlobalVariable, Handle, Module, ShaderStage};

pub(crate) use self::constants::AbstractProbe;
use kernelsmith_model::{Binding, EntryPoint, Interface, PushConstants, Shader};
use kernelsmith_spirv::shader;

/// A module that naga has validated.
#[derive(Clone, Copy)]
pub(crate) struct WgslReader<'a> {
    pub module: &'a Module,
    pub info: &'a ModuleInfo,
    /// The source that the module's spans are of.
    pub text: &'a str,
}

impl<'a> WgslReader<'a> {
    /// Every descriptor, used or not.
    pub(crate) fn bindings(self) -> Vec<Binding> {
        self.descriptors(self.module.global_variables.iter().map(|(handle, _)| handle))
    }

    /// The entry point with this name.
    pub(crate) fn shader(self, name: &str) -> Option<Shader> {
        let at = self.module.entry_points.iter().position(|entry| entry.name == name)?;
        let entry = &self.module.entry_points[at];
        let uses = self.info.get_entry_point(at);
        let immediates = self.used(uses).find(|(_, it)| it.space == AddressSpace::Immediate);
        let mut vertex_inputs: Vec<_> = self
            .vertex_groups(entry)
            .into_iter()
            .flat_map(|group| group.attributes)
            .map(|(_, input)| input)
            .collect();
        sorted::sort_by_key(&mut vertex_inputs, |input| input.location);
        let in_workgroup = self.used(uses).filter(|(_, it)| it.space == AddressSpace::WorkGroup);
        let workgroup_sizes = in_workgroup.map(|(_, variable)| self.fixed_size(variable.ty));
        Some(Shader {
            webgpu_workgroup_bytes: shader::webgpu_workgroup_bytes(workgroup_sizes),
            stage: stage(entry.stage).to_owned(),
            bindings: self.descriptors(self.used(uses).map(|(handle, _)| handle)),
            push_constants: immediates.map(|(_, variable)| PushConstants {
                name: variable.name.clone(),
                offset: 0,
                size: self.size(variable.ty),
                metal_slot: None,
            }),
            vertex_inputs,
            specializable_workgroup_size: entry.workgroup_size_overrides.is_some(),
            ..Shader::default()
        })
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
        let resources = self.module.global_variables.iter().filter_map(|(it, _)| self.binding(it));
        interface.resources = resources.filter_map(|mut it| Some((it.name.take()?, it))).collect();
        self.add_blocks(&mut interface);
        self.add_constants(&mut interface);
        self.add_overrides(&mut interface, values);
        for (at, entry) in self.module.entry_points.iter().enumerate() {
            let Some(shader) = self.shader(&entry.name) else { continue };
            let used =
                self.used(self.info.get_entry_point(at)).filter(|(_, it)| it.binding.is_some());
            let settled = settled.map(|module| module.entry_points[at].workgroup_size);
            let described = EntryPoint {
                resources: used.filter_map(|(_, it)| it.name.clone()).collect(),
                push_constants: shader.push_constants.and_then(|it| Some((it.name?, 0, it.size?))),
                stage: shader.stage,
                workgroup_size: self.workgroup_size(&mut interface, entry, settled),
                vertex_buffers: self.vertex_buffers(&mut interface, entry),
            };
            interface.entry_points.insert(entry.name.clone(), described);
        }
        interface
    }

    fn used(
        self,
        uses: &'a FunctionInfo,
    ) -> impl Iterator<Item = (Handle<GlobalVariable>, &'a GlobalVariable)> {
        self.module.global_variables.iter().filter(|(handle, _)| !uses[*handle].is_empty())
    }

    fn descriptors(self, variables: impl Iterator<Item = Handle<GlobalVariable>>) -> Vec<Binding> {
        shader::descriptors(variables.filter_map(|handle| self.binding(handle)).collect())
    }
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
