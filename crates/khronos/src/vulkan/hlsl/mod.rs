//! What glslang drops from HLSL with no word: attributes that only DXC knows, and whatever the entry
//! point does not use. The first is refused, and the second is put back into the bindings.

mod attributes;
mod entry;
mod tokens;

use std::path::Path;

use kernelsmith_backend::Job;
use kernelsmith_exec::Worker;
use kernelsmith_model::{
    DeclaredStruct, Error, ErrorCode, Interface, Result, Type, VertexBuffer, VertexInput,
};

use self::attributes::Attribute;
use super::compiler::{self, Compiler};
use super::reflection;

/// The block in which glslang gathers the global variables that are no resources.
const LOOSE_UNIFORMS: &str = "$Global";

pub(super) struct Hlsl<'a> {
    compiler: &'a Compiler,
    job: &'a Job<'a>,
    worker: &'a Worker<'a>,
    /// The source, preprocessed.
    text: String,
}

impl<'a> Hlsl<'a> {
    pub(super) fn new(
        compiler: &'a Compiler,
        job: &'a Job<'a>,
        worker: &'a Worker<'a>,
    ) -> Result<Self> {
        Ok(Self { compiler, job, worker, text: compiler.preprocessed(job, worker)? })
    }

    /// Refuses an attribute that has had no effect on the module in `file`.
    pub(super) fn check_attributes(&self, file: &Path) -> Result<()> {
        let found = attributes::of(&self.text);
        if found.is_empty() {
            return Ok(());
        }
        let named = self.compiler.with_names(self.job, self.worker)?;
        let bytes = self.worker.product(named.as_deref().unwrap_or(file))?;
        let loose = kernelsmith_spirv::member_names(&bytes, LOOSE_UNIFORMS);
        let loose = loose.map_err(|why| self.worker.bad_output(why))?;
        let origin = &self.job.unit.origin;
        let compiler = &self.compiler.installation.name;
        let mut errors = Vec::new();
        for attribute in &found {
            let Some(help) = attribute.why_ignored(&loose) else { continue };
            let Attribute { name, subject } = attribute;
            let title = format!("{origin}: {compiler} ignores `[[vk::{name}]]` on `{subject}`");
            errors.push(Error::new(ErrorCode::CompileFailed, title).help(help));
        }
        Error::all(errors)
    }

    /// The interface with all that the source declares. `used` is that of the module as it ships.
    pub(super) fn declared_interface(&self, used: Interface) -> Result<Interface> {
        let mut interface = self.with_unused_resources()?.unwrap_or(used);
        let name = compiler::entry_point(self.job);
        let Some(entry) = interface.entry_points.get_mut(name) else { return Ok(interface) };
        if entry.stage != "vertex" {
            return Ok(interface);
        }
        let shipped = std::mem::take(&mut entry.vertex_buffers);
        let (buffers, types) = self.vertex_buffers(&shipped)?;
        interface.remove_unused_types();
        for mut buffer in buffers {
            buffer.ty = interface.import(&buffer.ty, &types);
            interface.entry_points.entry(name.to_owned()).or_default().vertex_buffers.push(buffer);
        }
        Ok(interface)
    }

    /// `None` if the unused resources cannot be in one layout with the others, as in a file whose
    /// entry points each have their own `register(t0)`.
    fn with_unused_resources(&self) -> Result<Option<Interface>> {
        let Some(file) = self.compiler.with_unused_resources(self.job, self.worker)? else {
            return Ok(None);
        };
        let mut interface = reflection::interface(&self.worker.product(&file)?, self.job.unit)?;
        let uses_loose_uniforms = is_used(&interface, LOOSE_UNIFORMS);
        let mut slots = Vec::new();
        for (name, binding) in &interface.resources {
            let is_combined = binding.sampler.is_some() && binding.texture.is_some();
            let has_other_users = binding.aliases.len() > usize::from(is_combined);
            if has_other_users {
                return Ok(None);
            }
            if name == LOOSE_UNIFORMS && !uses_loose_uniforms {
                continue;
            }
            if slots.contains(&binding.slot()) {
                return Ok(None);
            }
            slots.push(binding.slot());
        }
        // A `const` with no `static` lands there, and nobody means to bind it.
        if !uses_loose_uniforms {
            interface.resources.remove(LOOSE_UNIFORMS);
            interface.blocks.remove(LOOSE_UNIFORMS);
            interface.left_out.remove(LOOSE_UNIFORMS);
            interface.remove_unused_types();
        }
        Ok(Some(interface))
    }

    /// The buffers of a vertex shader that stores all its inputs, and the interface that has their
    /// types. They must have the attributes of the `shipped` ones.
    fn vertex_buffers(&self, shipped: &[VertexBuffer]) -> Result<(Vec<VertexBuffer>, Interface)> {
        let name = compiler::entry_point(self.job);
        let refuse = |why: &str| {
            let origin = &self.job.unit.origin;
            let title = format!("{origin}: cannot tell which inputs `{name}` declares: {why}");
            Error::new(ErrorCode::BadBindings, title)
                .help("give it plain parameters, or set `bindings = false` for this source")
        };
        let text = entry::storing_its_inputs(&self.text, name)
            .ok_or_else(|| refuse("its definition was not understood"))?;
        let file = self.compiler.compile_text(&text, self.job, self.worker).map_err(|error| {
            error.note(format!("this run keeps the unused inputs of `{name}`, for `bindings`"))
        })?;
        let storing = reflection::interface(&self.worker.product(&file)?, self.job.unit)?;
        let mut buffers = match storing.entry_points.get(name) {
            Some(entry) => entry.vertex_buffers.clone(),
            None => Vec::new(),
        };
        let declared = inputs_of(&buffers);
        if !inputs_of(shipped).iter().all(|input| declared.contains(input)) {
            return Err(refuse("their locations depend on which are used"));
        }
        for buffer in &mut buffers {
            buffer.declared_as = declared_struct(buffer, &storing);
        }
        Ok((buffers, storing))
    }
}

fn is_used(interface: &Interface, resource: &str) -> bool {
    for entry in interface.entry_points.values() {
        if entry.resources.iter().any(|name| name == resource) {
            return true;
        }
    }
    false
}

fn inputs_of(buffers: &[VertexBuffer]) -> Vec<&VertexInput> {
    let mut inputs = Vec::new();
    for buffer in buffers {
        for (_, input) in &buffer.attributes {
            inputs.push(input);
        }
    }
    inputs
}

/// The struct among the entry point's parameters that has all the attributes of `buffer`.
fn declared_struct(buffer: &VertexBuffer, storing: &Interface) -> Option<DeclaredStruct> {
    for parameter in storing.types.get(entry::INPUTS)?.fields() {
        let Type::Named(name) = &parameter.ty else { continue };
        let Some(definition) = storing.types.get(name) else { continue };
        let mut members = Vec::new();
        for field in definition.fields() {
            members.push(field.name.clone());
        }
        let is_member =
            |input: &VertexInput| input.name.as_ref().is_some_and(|name| members.contains(name));
        if buffer.attributes.iter().all(|(_, input)| is_member(input)) {
            return Some(DeclaredStruct { name: name.clone(), members });
        }
    }
    None
}
