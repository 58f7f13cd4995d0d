//! The code that `bindings` and `wgpu` add for shaders. See `docs/shaders.md`.
//!
//! Their structs are in `types`, like any kernel's. The module `shader` has what all shaders share.

mod bytes;
mod layout;
mod shared_vertices;
mod values;
mod wgpu;

use kernelsmith_model::SortedMap;

pub(super) use self::shared_vertices::adopt_layouts;
use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_model::sets::{self, Set};
use kernelsmith_model::{Interface, SampleType, SamplerKind, TextureDimension, Type};

use self::values::Overrides;
use self::wgpu::{WgpuModule, WgpuPool};
use super::BoundModule;
use super::names::{self, Names, quoted};
use super::pool::{Pool, Scope};
use crate::enums;
use crate::reflection::is_shader;
use crate::writer::Writer;

/// A shader's constants are its author's, and so is the number of their digits.
const ALLOWED_LINTS: &str = "allow(clippy::approx_constant, clippy::excessive_precision)";

/// A warning for each of `wgpu` and `bytemuck` that is on while the build's shaders lack `bindings`.
pub(super) fn idle_settings(config: &Config, products: &[Product]) -> Vec<String> {
    let mut shaders = products.iter().filter(|it| is_shader(it.unit.backend)).peekable();
    let is_idle = shaders.peek().is_some() && !shaders.any(|it| it.unit.options.has_bindings());
    let keys = [("wgpu", config.bindings.wgpu), ("bytemuck", config.bindings.bytemuck)];
    let idle = keys.into_iter().filter(|(_, is_on)| *is_on && is_idle);
    idle.map(|(key, _)| format!("`{key}` has no effect without `bindings = true`")).collect()
}

/// The shaders among a build's bound modules.
pub(super) struct Shaders {
    /// By the module's place among all bound modules.
    modules: SortedMap<usize, ShaderModule>,
    wgpu: WgpuPool,
    pub(super) warnings: Vec<String>,
}

struct ShaderModule {
    sets: Vec<Set>,
    wgpu: Option<WgpuModule>,
}

impl Shaders {
    pub(super) fn of(config: &Config, all: &[BoundModule<'_>], pool: &Pool) -> Self {
        let mut shaders =
            Self { modules: SortedMap::new(), wgpu: WgpuPool::default(), warnings: Vec::new() };
        for (at, module @ BoundModule { product, interface, .. }) in all.iter().enumerate() {
            if !is_shader(product.unit.backend) {
                continue;
            }
            let sets = sets::of(interface);
            let wgpu = (config.bindings.wgpu && !sets::is_library(interface))
                .then(|| shaders.wgpu.add(module, &sets, &pool.scope(at)));
            if let Some(Err(why)) = &wgpu {
                shaders.warnings.push(format!("{} gets no wgpu code: {why}", product.unit.origin));
            }
            shaders.modules.insert(at, ShaderModule { sets, wgpu: wgpu.and_then(Result::ok) });
        }
        shaders.warnings.dedup();
        shaders
    }

    pub(super) fn is_empty(&self) -> bool {
        self.modules.is_empty()
    }

    /// Writes the module `shader`, if there are any.
    pub(super) fn write_shared(
        &self,
        code: &mut Writer,
        config: &Config,
        all: &[BoundModule<'_>],
        pool: &Pool,
    ) {
        if self.is_empty() {
            return;
        }
        let interfaces: Vec<_> =
            self.modules.keys().map(|&at| (&*all[at].interface, pool.scope(at))).collect();
        code.item("What all shaders share: access to bytes, and the parts of layouts.").block(
            "pub mod shader",
            |code| {
                code.undocumented().statement("use super::types");
                code.line(include_str!("../../templates/shaders/bytes.rs"));
                bytes::write(code, pool, &interfaces, &config.bindings);
                code.line(include_str!("../../templates/shaders/layout.rs"));
                let dimensions = TextureDimension::ALL;
                let samples = SampleType::ALL;
                enums::declare_one(code, "TextureDimension", "A type of image view.", dimensions);
                enums::declare_one(code, "SampleType", "What texels are to a shader.", samples);
                enums::declare_one(code, "SamplerKind", "A type of sampler.", SamplerKind::ALL);
                self.wgpu.write(code);
            },
        );
    }

    /// Writes the items of the bound module at the place `at`.
    pub(super) fn write_items(
        &self,
        code: &mut Writer,
        (at, module): (usize, &BoundModule<'_>),
        scope: &Scope<'_>,
        top: &str,
    ) {
        let ShaderModule { sets, wgpu } = &self.modules[&at];
        // A shader's own struct keeps its name, even if that is `Overrides`.
        let structs: Vec<_> = scope.exported(&[]).map(|(name, _)| name).collect();
        let mut taken = Names::without(&structs.iter().map(String::as_str).collect::<Vec<_>>());
        let interface = &*module.interface;
        let backend = module.product.unit.backend;

        code.undocumented().statement(format_args!("use {top}::shader"));
        write_buffers(code, interface, scope);
        values::write_constants(code, interface, scope);
        let overrides = Overrides::of(interface, backend, &mut taken);
        if let Some(overrides) = &overrides {
            overrides.write(code, scope);
        }
        layout::write(code, interface, sets, scope, top);
        if let Some(wgpu) = wgpu {
            wgpu.write(code, module, overrides.as_ref(), scope, &mut taken);
        }
    }
}

/// Writes the module `buffers`, which names the type in each buffer, since that need not be a struct.
fn write_buffers(code: &mut Writer, interface: &Interface, scope: &Scope<'_>) {
    if interface.blocks.is_empty() {
        return;
    }
    code.item("The type in each buffer and block of push constants.").block(
        "pub mod buffers",
        |code| {
            code.undocumented().statement("use super::types");
            let mut taken = Names::default();
            for (name, ty) in &interface.blocks {
                let (what, ty) = match ty {
                    Type::Array(element, 0) => ("One element", &**element),
                    whole => ("The contents", whole),
                };
                code.item(format_args!("{what} of {}.", quoted(name))).statement(format_args!(
                    "pub type {} = {}",
                    taken.unique(&camel(name)),
                    scope.rust(ty)
                ));
            }
        },
    );
}

/// `LightGrid` for `light_grid` or `lightGrid`.
fn camel(name: &str) -> String {
    names::camel(&names::bare_snake(name))
}
