//! `Shaders`: a module on a device, with a method for each entry point.

use kernelsmith_backend::Product;
use kernelsmith_model::{Backend, EntryPoint, Format, Image, WorkgroupZeroing};

use super::stage::Stage;
use crate::bindings::bound::BoundModule;
use crate::bindings::names::{self, Names};
use crate::bindings::pool::Scope;
use crate::bindings::shader::layout;
use crate::bindings::shader::overrides::Overrides;
use crate::bindings::shader::values::ALLOWED_LINTS;
use crate::constants;
use crate::expr::{List, ToExpr};
use crate::image::{self, View};
use crate::writer::Writer;

/// Why wgpu cannot run the image that `Shaders` would load.
pub(crate) fn obstacle(product: &Product) -> Option<&str> {
    let images = &product.module.images;
    images[image::oldest(Format::Spirv, images)?].spirv.as_ref()?.naga_obstacle.as_deref()
}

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
        .open(format_args!("pub struct {name}"));
    code.member("The module, for pipelines of your own.", "pub module: shader::LoadedModule");
    if let Some(overrides) = overrides {
        code.line(format_args!("overrides: {},", overrides.name));
    }
    code.close();

    code.open(format_args!("impl {name}"));
    write_constructors(code, product, overrides, scope);
    let mut methods = Names::without(&["new", "with"]);
    for stage in stages {
        let entry = &interface.entry_points[&stage.entry_point];
        let method = methods.unique(&names::bare_snake(&stage.name));
        match entry.stage.as_str() {
            "compute" => {
                let size = match overrides {
                    Some(overrides) => overrides.workgroup_size(entry, "self.overrides"),
                    None => layout::workgroup_size(entry, interface)
                        .map(|size| size.to_expr().to_string()),
                };
                write_compute(code, &method, stage, size.as_deref());
            }
            "vertex" => write_vertex(code, &method, stage, entry, scope),
            "fragment" => write_fragment(code, &method, stage),
            _ => {}
        }
    }
    code.close();
}

fn write_constructors(
    code: &mut Writer,
    product: &Product,
    overrides: Option<&Overrides<'_>>,
    scope: &Scope<'_>,
) {
    const NEW: &str = "pub fn new(device: &::wgpu::Device) -> Self";
    let module = loaded_module(product, overrides);
    let Some(overrides) = overrides else {
        code.item("Creates the shader module.")
            .attribute("must_use")
            .block(NEW, format_args!("let module = {module};\nSelf {{ module }}"));
        return;
    };
    let ty = &overrides.name;
    if overrides.has_default() {
        code.item("Creates the shader module, with the overrides of this variant.")
            .attribute("must_use")
            .block(NEW, format_args!("Self::with(device, {ty}::default())"));
    }
    let pinned = overrides.pinned(scope);
    let panics = if pinned.is_empty() {
        ""
    } else {
        "\n\n# Panics\n\nIf an override that a workgroup size is computed from does not have its default."
    };
    code.item(format_args!("Creates the shader module, with these overrides.{panics}"))
        .attribute("must_use")
        .attribute(ALLOWED_LINTS)
        .open(format_args!("pub fn with(device: &::wgpu::Device, overrides: {ty}) -> Self"));
    for (field, value) in &pinned {
        code.line(format_args!(
            "assert!(overrides.{field}.eq(&{value}), \"a workgroup size is computed from \
             `{field}`: give it another value in a variant\");"
        ));
    }
    code.line(format_args!("let module = {module};\nSelf {{ module, overrides }}"));
    code.close();
}

/// The expression for the `LoadedModule`, over the variables `device` and `overrides`.
fn loaded_module(
    Product { unit, module, .. }: &Product,
    overrides: Option<&Overrides<'_>>,
) -> String {
    let is_wgsl = unit.backend == Backend::Wgsl;
    let source = if is_wgsl {
        format!("Wgsl({}.into())", oldest_view(Format::Wgsl, &module.images))
    } else {
        let words = oldest_view(Format::Spirv, &module.images);
        let values = match overrides {
            Some(overrides) => format!("{}::MAP, &overrides.data()", overrides.name),
            None => "&[], &[]".to_owned(),
        };
        format!("SpirV(shader::frozen({words}, {values}).into())")
    };
    let constants = if is_wgsl && overrides.is_some() {
        "overrides.constants()"
    } else {
        "shader::PipelineConstants::new()"
    };
    let label = unit.name.to_expr();
    let zeroes_memory = unit.options.zero_workgroup_memory != Some(WorkgroupZeroing::None);
    format!(
        "shader::LoadedModule::new(device, {label}, ::wgpu::ShaderSource::{source}, {constants}, {zeroes_memory})"
    )
}

/// The text or the words of the oldest image of `format`, which are empty if there is none.
fn oldest_view(format: Format, images: &[Image]) -> String {
    let view = View::of(format).expect("WGSL is text, and SPIR-V is words");
    match image::oldest(format, images) {
        Some(index) => format!("{}{}", constants::of_images(images)[index][0], view.suffix),
        None => view.empty.to_owned(),
    }
}

/// With no `workgroup_size`, nothing can dispatch by elements, and the result is wgpu's own type.
fn write_compute(code: &mut Writer, method: &str, stage: &Stage, workgroup_size: Option<&str>) {
    let raw = format!("self.module.compute(stages::{})", stage.constant);
    let item = code
        .item(format_args!("Creates the pipeline of {}.", stage.description))
        .attribute("must_use");
    if let Some(pooled) = &stage.pipeline
        && let Some(size) = workgroup_size
    {
        item.block(
            format_args!("pub fn {method}(&self) -> shader::pipelines::{pooled}"),
            format_args!("shader::pipelines::{pooled} {{ raw: {raw}, workgroup_size: {size} }}"),
        );
    } else {
        item.block(
            format_args!("pub fn {method}(&self) -> ::wgpu::ComputePipeline"),
            format_args!("{raw}"),
        );
    }
}

fn write_vertex(
    code: &mut Writer,
    method: &str,
    stage: &Stage,
    entry: &EntryPoint,
    scope: &Scope<'_>,
) {
    let mut taken = Names::default();
    let mut parameters = List::default();
    parameters.push("&self");
    let mut layouts = Vec::new();
    for (index, buffer) in entry.vertex_buffers.iter().enumerate() {
        let name = names::bare_snake(buffer.ty.held().unwrap_or_default());
        let step = taken.unique(&format!("{name}_step"));
        parameters.push(format_args!("{step}: ::wgpu::VertexStepMode"));
        let stride = scope.size_of(&buffer.ty);
        let attributes = &stage.attributes[index];
        layouts.push(format!(
            "::wgpu::VertexBufferLayout {{ array_stride: {stride}, step_mode: {step}, attributes: &[{attributes}] }}"
        ));
    }
    let name = &stage.description;
    code.item(format_args!(
        "The vertex shader {name}, with a buffer for each struct that it takes."
    ))
    .attribute("must_use")
    .open(format_args!("pub fn {method}({parameters}) -> shader::VertexStage<'_>"));
    code.line(format_args!(
        "shader::VertexStage::new(&self.module, stages::{}, &[",
        stage.constant
    ));
    for layout in &layouts {
        code.line(format_args!("    {layout},"));
    }
    code.line("])");
    code.close();
}

fn write_fragment(code: &mut Writer, method: &str, stage: &Stage) {
    let constant = &stage.constant;
    code.item(format_args!("The fragment shader {}.", stage.description)).attribute("must_use").block(
        format_args!(
            "pub fn {method}<'a>(&'a self, targets: &'a [Option<::wgpu::ColorTargetState>]) \
             -> shader::FragmentStage<'a>"
        ),
        format_args!("shader::FragmentStage {{ module: &self.module, stage: stages::{constant}, targets }}"),
    );
}
