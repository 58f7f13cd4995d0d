//! The code that `bindings` and `wgpu` add for shaders. See `docs/shaders.md`.
//!
//! Their structs are in `types`, like any kernel's. The module `shader` has what all shaders share.

mod bytes;
mod layout;
mod overrides;
mod shared_vertices;
mod values;
mod vectors;
mod wgpu;

use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_model::{Interface, SampleType, SamplerKind, SortedMap, TextureDimension, Type};

use self::bytes::ScopedInterface;
use self::overrides::Overrides;
pub(super) use self::shared_vertices::adopt_layouts;
pub(super) use self::vectors::use_own_vectors;
use self::wgpu::{WgpuModule, WgpuPool};
use super::bound::BoundModule;
use super::names::{self, Names, quoted};
use super::pool::{Pool, Scope};
use crate::enums;
use crate::reflection::is_shader;
use crate::writer::Writer;

/// A warning for each of `wgpu` and `bytemuck` that is on while the build's shaders lack `bindings`.
pub(super) fn idle_settings(config: &Config, products: &[Product]) -> Vec<String> {
    let mut has_shaders = false;
    for Product { unit, .. } in products {
        if is_shader(unit.backend) {
            if unit.options.has_bindings() {
                return Vec::new();
            }
            has_shaders = true;
        }
    }
    let mut warnings = Vec::new();
    for &(key, is_on) in &[("wgpu", config.bindings.wgpu), ("bytemuck", config.bindings.bytemuck)] {
        if is_on && has_shaders {
            warnings.push(format!("`{key}` has no effect without `bindings = true`"));
        }
    }
    warnings
}

/// The shaders among a build's bound modules.
pub(super) struct Shaders {
    /// By the module's index among all bound modules.
    modules: SortedMap<usize, Option<WgpuModule>>,
    wgpu: WgpuPool,
    pub(super) warnings: Vec<String>,
}

impl Shaders {
    pub(super) fn of(config: &Config, all: &[BoundModule<'_>], pool: &Pool) -> Self {
        let mut shaders =
            Self { modules: SortedMap::new(), wgpu: WgpuPool::default(), warnings: Vec::new() };
        for (index, module) in all.iter().enumerate() {
            let unit = &module.product.unit;
            if !is_shader(unit.backend) {
                continue;
            }
            let mut wgpu = None;
            if config.bindings.wgpu
                && let Some(layout) = module.layout
            {
                match shaders.wgpu.add(module, layout, &pool.scope(index)) {
                    Ok(added) => {
                        wgpu = Some(added);
                        if let Some(reason) = wgpu::obstacle(module.product) {
                            shaders.warn(format!(
                                "{} gets no `Shaders`, since wgpu cannot run it: {reason}",
                                unit.origin
                            ));
                        }
                    }
                    Err(reason) => {
                        shaders.warn(format!("{} gets no wgpu code: {reason}", unit.origin));
                    }
                }
            }
            shaders.modules.insert(index, wgpu);
        }
        shaders
    }

    /// The variants of a source follow each other, and get one warning.
    fn warn(&mut self, warning: String) {
        if self.warnings.last() != Some(&warning) {
            self.warnings.push(warning);
        }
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
        let mut shaders = Vec::new();
        for &index in self.modules.keys() {
            shaders.push(ScopedInterface {
                interface: &all[index].interface,
                scope: pool.scope(index),
            });
        }
        code.item("What all shaders share: access to bytes, and the parts of layouts.")
            .open("pub mod shader");
        code.undocumented().statement("use super::types");
        code.line(include_str!("../../templates/shaders/bytes.rs"));
        bytes::write(code, pool, &shaders, &config.bindings);
        code.line(include_str!("../../templates/shaders/layout.rs"));
        enums::declare(code, "TextureDimension", "A type of image view.", TextureDimension::ALL);
        enums::declare(code, "SampleType", "What texels are to a shader.", SampleType::ALL);
        enums::declare(code, "SamplerKind", "A type of sampler.", SamplerKind::ALL);
        self.wgpu.write(code);
        code.close();
    }

    /// Writes the items of `module`, which has this `index` among all bound modules.
    pub(super) fn write_items(
        &self,
        code: &mut Writer,
        index: usize,
        module: &BoundModule<'_>,
        scope: &Scope<'_>,
        top: &str,
    ) {
        let interface = &*module.interface;
        // A shader's own struct keeps its name, even if that is `Overrides`.
        let mut taken = Names::default();
        for (name, _) in scope.exported(&[]) {
            taken.reserve(&name);
        }

        code.undocumented().statement(format_args!("use {top}::shader"));
        write_buffers(code, interface, scope);
        values::write_constants(code, interface, scope);
        let overrides = Overrides::of(interface, module.product.unit.backend, &mut taken);
        if let Some(overrides) = &overrides {
            overrides.write(code, scope);
        }
        if let Some(layout) = module.layout {
            layout::write(code, interface, layout, scope, top);
        }
        if let Some(wgpu) = &self.modules[&index] {
            wgpu.write(code, module, overrides.as_ref(), scope, &mut taken);
        }
    }
}

/// Writes the module `buffers`, which names the type in each buffer, since that need not be a struct.
fn write_buffers(code: &mut Writer, interface: &Interface, scope: &Scope<'_>) {
    if interface.blocks.is_empty() {
        return;
    }
    code.item("The type in each buffer and block of push constants.").open("pub mod buffers");
    code.undocumented().statement("use super::types");
    let mut taken = Names::default();
    for (name, ty) in &interface.blocks {
        let (part, ty) = match ty {
            Type::Array(element, 0) => ("One element", &**element),
            whole => ("The contents", whole),
        };
        let alias = taken.unique(&names::camel_of_any_case(name));
        code.item(format_args!("{part} of {}.", quoted(name)))
            .statement(format_args!("pub type {alias} = {}", scope.rust(ty)));
    }
    code.close();
}
