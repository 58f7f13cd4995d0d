//! The code that `bindings` adds: types, blocks of arguments, launches and host functions. See
//! `docs/bindings.md`.
//!
//! A module's own items lie in a private module and are re-exported, so that none of them can clash
//! with a user's struct, which may well be called `Image` or `Result`.

mod arguments;
mod bools;
mod bound;
mod docs;
mod family;
mod host;
mod launches;
mod mapped;
mod members;
mod names;
mod pool;
mod representation;
mod selection;
#[cfg_attr(not(feature = "shaders"), path = "without_shaders.rs")]
mod shader;
mod source_index;
mod types;

use kernelsmith_backend::Product;
use kernelsmith_config::plan::Kind;
use kernelsmith_config::{Config, Family};
use kernelsmith_context::Workspace;
use kernelsmith_model::sets::Layouts;
use kernelsmith_model::{Backend, Error, Result};

use self::bound::BoundModule;
use self::pool::{Pool, Scope};
use self::shader::Shaders;
use crate::module::{self, Constants, ModuleInput};
use crate::reflection::is_shader;
use crate::writer::Writer;

/// The names are the C++ source's, and so are the numbers of arguments.
const ALLOWED_LINTS: &str = "non_camel_case_types, non_snake_case, \
    non_upper_case_globals, unused_extern_crates, unused_imports, clippy::default_trait_access, \
    clippy::derivable_impls, clippy::disallowed_names, clippy::doc_markdown, \
    clippy::fn_params_excessive_bools, clippy::large_stack_arrays, \
    clippy::large_types_passed_by_value, clippy::many_single_char_names, \
    clippy::missing_errors_doc, clippy::missing_safety_doc, clippy::needless_pass_by_value, \
    clippy::pub_underscore_fields, clippy::similar_names, clippy::struct_excessive_bools, \
    clippy::too_many_arguments, clippy::unreadable_literal, clippy::upper_case_acronyms, \
    clippy::trivially_copy_pass_by_ref, clippy::used_underscore_binding, clippy::wrong_self_convention, \
    clippy::doc_lazy_continuation, clippy::doc_link_with_quotes, clippy::expl_impl_clone_on_copy, \
    clippy::extra_unused_lifetimes, clippy::match_same_arms, clippy::derived_hash_with_manual_eq, \
    rustdoc::bare_urls";

/// The bindings of all modules of a build. They add no code if no module has `bindings`.
pub(crate) struct Bindings<'a> {
    config: &'a Config,
    modules: Vec<BoundModule<'a>>,
    pool: Pool,
    shaders: Shaders,
}

impl<'a> Bindings<'a> {
    pub(crate) fn of(
        workspace: &Workspace,
        config: &'a Config,
        inputs: &[ModuleInput<'a>],
        layouts: &'a Layouts,
    ) -> Result<Self> {
        let mut modules = Vec::new();
        let mut errors = Vec::new();
        for input in inputs {
            if !gets_bindings(input.product) {
                continue;
            }
            let layout = layouts.get(&input.product.unit.id());
            match BoundModule::new(workspace, config, input.product, input.declared, layout) {
                Ok(module) => modules.push(module),
                Err(error) => errors.push(error),
            }
        }
        Error::all(errors)?;

        shader::adopt_layouts(&mut modules);
        shader::use_own_vectors(&mut modules, &config.bindings)?;
        let mut interfaces = Vec::new();
        for module in &modules {
            interfaces.push(&*module.interface);
        }
        let pool = Pool::of(&interfaces, &config.bindings.named_types);
        let shaders = Shaders::of(config, &modules, &pool);
        Ok(Self { config, modules, pool, shaders })
    }

    /// Writes an attribute for the module that holds all the code.
    pub(crate) fn allow_lints(&self, code: &mut Writer) {
        if !self.modules.is_empty() {
            code.line(format_args!("#[allow({ALLOWED_LINTS})]"));
        }
    }

    /// What got no binding, the families that have no member, and the settings that have no effect.
    pub(crate) fn warnings(&self, products: &[Product]) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut knows_all_kernels = !self.modules.is_empty();
        for BoundModule { product, interface, .. } in &self.modules {
            for (name, reason) in &interface.left_out {
                warnings
                    .push(format!("{}: no binding for `{name}`: {reason}", product.unit.origin));
            }
            knows_all_kernels &= product.module.interface.is_some();
        }
        for family in &self.config.bindings.families {
            if knows_all_kernels && !self.has_members(family) {
                let name = &family.name;
                let pattern = &family.pattern.value;
                warnings.push(format!(
                    "the family `{name}` has no member: no kernel is named `{pattern}` with the name \
                     of a type, such as `f32`, in each pair of braces with a capital"
                ));
            }
        }
        if knows_all_kernels
            && self.config.policy.builds.as_ref().is_some_and(|names| names.len() == 1)
        {
            warnings.append(&mut mapped::unused(&self.config.bindings.named_types, &self.modules));
        }
        warnings.extend_from_slice(&self.shaders.warnings);
        warnings.append(&mut shader::idle_settings(self.config, products));
        warnings
    }

    fn has_members(&self, family: &Family) -> bool {
        for module in &self.modules {
            if module.families.iter().any(|members| members.family.name == family.name) {
                return true;
            }
        }
        false
    }

    fn has_launches(&self, module: &BoundModule<'_>) -> bool {
        self.config.cudarc && module.product.unit.backend == Backend::Cuda
    }

    /// Writes the modules `types`, `shader`, `launch` and `host`.
    pub(crate) fn write_shared(&self, code: &mut Writer) {
        if self.modules.is_empty() {
            return;
        }
        let with_cudarc = self.modules.iter().any(|module| self.has_launches(module));
        code.item("The types that kernels take. Each module also has those that it uses.")
            .open("pub mod types");
        types::write(code, &self.pool, &self.modules, &self.config.bindings, with_cudarc);
        if !self.shaders.is_empty() {
            code.undocumented().statement("pub use super::shader::Padded");
        }
        code.close();

        self.shaders.write_shared(code, self.config, &self.modules, &self.pool);

        code.item("What a launch needs, besides its arguments.").open("pub mod launch");
        code.line(include_str!("../templates/arguments.rs"));
        if with_cudarc {
            code.line(include_str!("../templates/pointers.rs"));
            code.line(include_str!("../templates/launcher.rs"));
            code.line(include_str!("../templates/attributes.rs"));
        }
        code.close();

        host::write_flat_module(code, &self.modules);
    }

    /// Writes a module: its constants, and its bindings if it has any. `top` is the path from the
    /// module up to the shared ones, and `inner_items` are the names that other sources take in it.
    pub(crate) fn write_module(
        &self,
        code: &mut Writer,
        input: ModuleInput<'_>,
        top: &str,
        inner_items: &[String],
    ) {
        let is_this = |module: &BoundModule<'_>| std::ptr::eq(module.product, input.product);
        let Some(index) = self.modules.iter().position(is_this) else {
            module::write(code, input, top);
            return;
        };
        let module = &self.modules[index];
        let scope = self.pool.scope(index);
        code.undocumented().statement("pub use self::kernelsmith_items::*");
        for (name, shared) in scope.exported(inner_items) {
            code.undocumented().statement(format_args!("pub use {top}::types::{shared} as {name}"));
        }

        code.open("mod kernelsmith_items");
        let top = format!("super::{top}");
        code.undocumented().statement(format_args!("use {top}::{{launch, types}}"));
        let constants = module::write(code, input, &top);
        let unit = &input.product.unit;
        if is_shader(unit.backend) {
            self.shaders.write_items(code, index, module, &scope, &top);
        } else if unit.kind == Kind::Linked {
            host::write(code, module, &scope);
        } else {
            self.write_kernel_items(code, module, &scope, &constants, &top);
        }
        code.close();
    }

    fn write_kernel_items(
        &self,
        code: &mut Writer,
        module: &BoundModule<'_>,
        scope: &Scope<'_>,
        constants: &Constants,
        top: &str,
    ) {
        let kernels = module.kernels(constants);
        let blocks = arguments::write_blocks(code, &kernels, scope);
        arguments::write_variables(code, module, scope);
        family::write_traits(code, &module.families, &kernels, &blocks, scope);
        if self.has_launches(module) && constants.has_load {
            launches::write(code, module, &kernels, scope, top);
        }
    }
}

fn gets_bindings(Product { unit, module, .. }: &Product) -> bool {
    // Of all precompiled binaries, only a shader describes its types.
    let is_opaque = matches!(unit.kind, Kind::Prebuilt(_)) && module.interface.is_none();
    unit.options.has_bindings() && !is_opaque
}
