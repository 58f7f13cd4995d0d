//! `Shaders`: a module on a device, with a method for each entry point.

use kernelsmith_backend::Product;
use kernelsmith_model::{Backend, EntryPoint, Format, WorkgroupZeroing};

use super::Stage;
use crate::bindings::BoundModule;
use crate::bindings::names::{self, Names, quoted};
use crate::bindings::pool::Scope;
use crate::bindings::shader::values::Overrides;
use crate::bindings::shader::{ALLOWED_LINTS, layout};
use crate::constants;
use crate::expr::ToExpr;
use crate::writer::Writer;

pub(super) fn write(
    code: &mut Writer,
    BoundModule { product, interface, .. }: &BoundModule<'_>,
    stages: &[Stage],
    overrides: Option<&Overrides<'_>>,
    scope: &Scope<'_>,
    taken: &mut Names,
) {
    let name = taken.unique("Shaders");
    code.item("This module on a device, with a method for each entry point.")
        .attribute("derive(Clone, Debug)")
        .block(format_args!("pub struct {name}"), |code| {
            code.member(
                "The module, for pipelines of your own.",
                "pub module: shader::LoadedModule",
            );
            if let Some(overrides) = overrides {
                code.line(format_args!("overrides: {},", overrides.name));
            }
        });
    code.block(format_args!("impl {name}"), |code| {
        write_constructors(code, product, overrides, scope);
        let mut methods = Names::without(&["new", "with"]);
        for ((name, entry), stage) in interface.entry_points.iter().zip(stages) {
            let method = methods.unique(&names::bare_snake(name));
            let method = Method { name: &method, entry_name: name, entry, stage };
            match &*entry.stage {
                "compute" => {
                    let fixed =
                        || Some(layout::workgroup_size(entry, interface)?.to_expr().to_string());
                    let size = overrides
                        .map_or_else(fixed, |it| it.workgroup_size(entry, "self.overrides"));
                    method.write_compute(code, size);
                }
                "vertex" => method.write_vertex(code, scope),
                "fragment" => method.write_fragment(code),
                _ => {}
            }
        }
    });
}

fn write_constructors(
    code: &mut Writer,
    product: &Product,
    overrides: Option<&Overrides<'_>>,
    scope: &Scope<'_>,
) {
    const NEW: &str = "pub fn new(device: &::wgpu::Device) -> Self";
    let load = format!("let module = {};", loading(product, overrides));
    let Some(overrides) = overrides else {
        return code.item("Creates the shader module.").attribute("must_use").block(NEW, |code| {
            code.line(format_args!("{load}\nSelf {{ module }}"));
        });
    };
    let ty = &overrides.name;
    if overrides.has_default() {
        code.item("Creates the shader module, with the overrides of this variant.")
            .attribute("must_use")
            .block(NEW, |code| code.line(format_args!("Self::with(device, {ty}::default())")));
    }
    let pinned: Vec<_> = overrides.pinned(scope).collect();
    let panics = if pinned.is_empty() {
        ""
    } else {
        "\n\n# Panics\n\nIf an override that a workgroup size is computed from does not have its default."
    };
    code.item(format_args!("Creates the shader module, with these overrides.{panics}"))
        .attribute("must_use")
        .attribute(ALLOWED_LINTS)
        .block(
            format_args!("pub fn with(device: &::wgpu::Device, overrides: {ty}) -> Self"),
            |code| {
                for (field, value) in pinned {
                    code.line(format_args!(
                    "assert!(overrides.{field}.eq(&{value}), \"a workgroup size is computed from \
                     `{field}`: give it another value in a variant\");"
                ));
                }
                code.line(format_args!("{load}\nSelf {{ module, overrides }}"));
            },
        );
}

/// The expression for the `LoadedModule`, over `device` and `overrides`.
fn loading(Product { unit, module, .. }: &Product, overrides: Option<&Overrides<'_>>) -> String {
    let images = module.images.iter().zip(constants::of_images(&module.images));
    let constant = |format| {
        let candidates = images.clone().filter(|(image, _)| image.format == format);
        let oldest = candidates.reduce(|a, b| if b.0.target < a.0.target { b } else { a });
        oldest.map(|(_, mut names)| names.remove(0))
    };
    let (source, constants) = if unit.backend == Backend::Wgsl {
        let text = constant(Format::Wgsl).map_or("\"\"".to_owned(), |name| name + "_TEXT");
        (format!("Wgsl({text}.into())"), overrides.map(|_| "overrides.constants()"))
    } else {
        let words = constant(Format::Spirv).map_or("&[]".to_owned(), |name| name + "_WORDS");
        let values = overrides
            .map_or("&[], &[]".to_owned(), |it| format!("{}::MAP, &overrides.data()", it.name));
        (format!("SpirV(shader::frozen({words}, {values}).into())"), None)
    };
    format!(
        "shader::LoadedModule::new(device, {}, ::wgpu::ShaderSource::{source}, {}, {})",
        unit.name.to_expr(),
        constants.unwrap_or("shader::PipelineConstants::new()"),
        unit.options.zero_workgroup_memory != Some(WorkgroupZeroing::None)
    )
}

struct Method<'a> {
    name: &'a str,
    entry_name: &'a str,
    entry: &'a EntryPoint,
    stage: &'a Stage,
}

impl Method<'_> {
    /// With no `workgroup_size`, nothing can dispatch by elements, and the result is wgpu's own type.
    fn write_compute(&self, code: &mut Writer, workgroup_size: Option<String>) {
        let raw = format!("self.module.compute(stages::{})", self.stage.constant);
        let (ty, body) = match self.stage.pipeline.as_ref().zip(workgroup_size) {
            Some((pooled, size)) => {
                let ty = format!("shader::pipelines::{pooled}");
                (ty.clone(), format!("{ty} {{ raw: {raw}, workgroup_size: {size} }}"))
            }
            None => ("::wgpu::ComputePipeline".to_owned(), raw),
        };
        code.item(format_args!("Creates the pipeline of {}.", quoted(self.entry_name)))
            .attribute("must_use")
            .block(format_args!("pub fn {}(&self) -> {ty}", self.name), |code| code.line(body));
    }

    fn write_vertex(&self, code: &mut Writer, scope: &Scope<'_>) {
        let mut taken = Names::default();
        let buffers = self.entry.vertex_buffers.iter().map(|buffer| {
            let name = names::bare_snake(buffer.ty.held().unwrap_or_default());
            (taken.unique(&format!("{name}_step")), buffer)
        });
        let buffers: Vec<_> = buffers.collect();
        let parameters: String =
            buffers.iter().flat_map(|(step, _)| [", ", step, ": ::wgpu::VertexStepMode"]).collect();
        code.item(format_args!("The vertex shader {}, with a buffer for each struct that it takes.", quoted(self.entry_name)))
            .attribute("must_use")
            .block(format_args!("pub fn {}(&self{parameters}) -> shader::VertexStage<'_>", self.name), |code| {
                code.line(format_args!("shader::VertexStage::new(&self.module, stages::{}, &[", self.stage.constant));
                for ((step, buffer), attributes) in buffers.iter().zip(&self.stage.attributes) {
                    code.line(format_args!(
                        "    ::wgpu::VertexBufferLayout {{ array_stride: {}, step_mode: {step}, attributes: &[{}] }},",
                        layout::stride(buffer, scope),
                        attributes.join(", ")
                    ));
                }
                code.line("])");
            });
    }

    fn write_fragment(&self, code: &mut Writer) {
        let signature = format!(
            "pub fn {}<'a>(&'a self, targets: &'a [Option<::wgpu::ColorTargetState>]) -> shader::FragmentStage<'a>",
            self.name
        );
        code.item(format_args!("The fragment shader {}.", quoted(self.entry_name))).attribute("must_use").block(
            signature,
            |code| {
                let stage = &self.stage.constant;
                code.line(format_args!("shader::FragmentStage {{ module: &self.module, stage: stages::{stage}, targets }}"));
            },
        );
    }
}
