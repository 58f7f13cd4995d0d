//! What glslang drops from HLSL with no word: attributes and semantics that it does not know, which
//! are refused, and whatever the entry point does not use, which is put back into the bindings.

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
use super::glslang::Glslang;
use super::reflection;

pub(super) const OTHER_COMPILERS: &str = "glslang knows only a part of HLSL; `compiler = \"slangc\"` or `\"dxc\"` under [vulkan] takes the rest";

/// The system values that glslang makes plain inputs and outputs of.
const UNKNOWN_SEMANTICS: [&str; 6] = [
    "SV_Barycentrics",
    "SV_CullPrimitive",
    "SV_InnerCoverage",
    "SV_ShadingRate",
    "SV_StartInstanceLocation",
    "SV_StartVertexLocation",
];

/// The block in which glslang gathers the global variables that are no resources.
const LOOSE_UNIFORMS: &str = "$Global";

pub(super) struct Hlsl<'a> {
    compiler: &'a Glslang,
    job: &'a Job<'a>,
    worker: &'a Worker<'a>,
    /// The source, preprocessed.
    text: String,
}

impl<'a> Hlsl<'a> {
    pub(super) fn new(
        compiler: &'a Glslang,
        job: &'a Job<'a>,
        worker: &'a Worker<'a>,
    ) -> Result<Self> {
        Ok(Self { compiler, job, worker, text: compiler.preprocessed(job, worker)? })
    }

    /// Refuses each attribute and semantic that has had no effect on the module in `file`.
    pub(super) fn refuse_ignored(&self, file: &Path) -> Result<()> {
        let origin = &self.job.unit.origin;
        let compiler = &self.compiler.installation().name;
        let refusal = |what: &str| {
            Error::new(ErrorCode::CompileFailed, format!("{origin}: {compiler} ignores {what}"))
        };
        let mut errors = Vec::new();
        for pair in tokens::of(&self.text).windows(2) {
            let semantic = pair[1].text.trim_end_matches(|it: char| it.is_ascii_digit());
            if pair[0].text == ":"
                && UNKNOWN_SEMANTICS.iter().any(|it| it.eq_ignore_ascii_case(semantic))
            {
                errors.push(refusal(&format!("`{semantic}`")).help(OTHER_COMPILERS));
            }
        }
        let found = attributes::of(&self.text);
        let loose = if found.is_empty() { Vec::new() } else { self.loose_uniforms(file)? };
        for attribute in &found {
            let Some(help) = attribute.why_ignored(&loose) else { continue };
            let Attribute { name, subject } = attribute;
            let error = refusal(&format!("`[[vk::{name}]]` on `{subject}`"));
            errors.push(error.help(help).help(OTHER_COMPILERS));
        }
        Error::all(errors)
    }

    fn loose_uniforms(&self, file: &Path) -> Result<Vec<String>> {
        let named = self.compiler.with_names(self.job, self.worker)?;
        let bytes = self.worker.product(named.as_deref().unwrap_or(file))?;
        let loose = kernelsmith_spirv::member_names(&bytes, LOOSE_UNIFORMS);
        loose.map_err(|why| self.worker.bad_output(why))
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

    /// `None` if the unused resources cannot be in one layout with the others.
    fn with_unused_resources(&self) -> Result<Option<Interface>> {
        let Some(file) = self.compiler.with_unused_resources(self.job, self.worker)? else {
            return Ok(None);
        };
        let mut interface = reflection::interface(&self.worker.product(&file)?, self.job.unit)?;
        // A `const` with no `static` lands there, and nobody means to bind it.
        if !is_used(&interface, LOOSE_UNIFORMS)
            && interface.resources.get(LOOSE_UNIFORMS).is_none_or(|it| it.aliases.is_empty())
        {
            interface.resources.remove(LOOSE_UNIFORMS);
            interface.blocks.remove(LOOSE_UNIFORMS);
            interface.left_out.remove(LOOSE_UNIFORMS);
            interface.remove_unused_types();
        }
        Ok(reflection::fits_one_layout(&interface).then_some(interface))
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
    interface.entry_points.values().any(|entry| entry.uses(resource))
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
