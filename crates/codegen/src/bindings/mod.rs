//! The code that `bindings` adds: types, blocks of arguments, launches and host functions. See
//! `docs/bindings.md`.
//!
//! A module's own items lie in a private module and are re-exported, so that none of them can clash
//! with a user's struct, which may well be called `Image` or `Result`.

mod arguments;
mod bools;
mod family;
mod host;
mod launches;
mod names;
mod pool;
mod representation;
#[cfg_attr(not(feature = "shaders"), path = "without_shaders.rs")]
mod shader;
mod types;

use std::borrow::Cow;

use kernelsmith_model::SortedSet;

use self::family::Members;
use self::pool::{Pool, Scope};
use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_config::plan::Kind;
use kernelsmith_model::{Argument, Backend, Error, ErrorCode, Interface, Result};

use self::shader::Shaders;
use crate::DeclaredModule;
use crate::module::{Constants, ModuleInput};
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
    clippy::trivially_copy_pass_by_ref, clippy::used_underscore_binding, clippy::wrong_self_convention";

/// The bindings of all modules of a build.
pub(crate) struct Bindings<'a> {
    config: &'a Config,
    modules: Vec<BoundModule<'a>>,
    pool: Pool,
    shaders: Shaders,
}

struct BoundModule<'a> {
    product: &'a Product,
    interface: Cow<'a, Interface>,
    families: Vec<Members<'a>>,
}

/// A kernel that has both a signature and a constant.
struct BoundKernel<'a> {
    name: &'a str,
    constant: &'a str,
    arguments: &'a [Argument],
    /// The arguments' names in Rust.
    parameters: Vec<String>,
}

impl<'a> Bindings<'a> {
    pub(crate) fn of(config: &'a Config, all: &[ModuleInput<'a>]) -> Result<Self> {
        let bound = all.iter().filter(|ModuleInput { product, .. }| {
            // Of all precompiled binaries, only a shader describes its types.
            let is_opaque = matches!(product.unit.kind, Kind::Prebuilt(_))
                && product.module.interface.is_none();
            product.unit.options.has_bindings() && !is_opaque
        });
        let mut modules = Error::gather(bound.map(|&ModuleInput { product, declared }| {
            BoundModule::new(config, product, declared)
        }))?;
        shader::adopt_layouts(&mut modules);
        let pool = Pool::of(&modules.iter().map(|it| &*it.interface).collect::<Vec<_>>());
        let shaders = Shaders::of(config, &modules, &pool);
        Ok(Self { config, modules, pool, shaders })
    }

    /// Writes an attribute for the module that holds all the code.
    pub(crate) fn allow_lints(&self, code: &mut Writer) {
        if !self.modules.is_empty() {
            code.line(format_args!("#[allow({ALLOWED_LINTS})]"));
        }
    }

    /// What got no binding, and the families that have no member.
    pub(crate) fn warnings(&self, products: &[Product]) -> Vec<String> {
        let idle = shader::idle_settings(self.config, products);
        if self.modules.is_empty() {
            return idle;
        }
        let left_out =
            self.modules.iter().flat_map(|BoundModule { product, interface, .. }| {
                let origin = &product.unit.origin;
                interface
                    .left_out
                    .iter()
                    .map(move |(name, why)| format!("{origin}: no binding for `{name}`: {why}"))
            });
        let used: SortedSet<_> =
            self.modules.iter().flat_map(|it| &it.families).map(|it| &it.family.name).collect();
        let is_whole = self.modules.iter().all(|it| it.product.module.interface.is_some());
        let unused =
            self.config.bindings.families.iter().filter(|it| is_whole && !used.contains(&it.name));
        let unused = unused.map(|family| {
            let name = &family.name;
            let pattern = &family.pattern.value;
            format!("the family `{name}` has no member: no kernel is named `{pattern}` with the name of a type, such as `f32`, in each pair of braces")
        });
        left_out.chain(unused).chain(self.shaders.warnings.iter().cloned()).chain(idle).collect()
    }

    fn has_launches(&self, module: &BoundModule<'_>) -> bool {
        self.config.cudarc && module.product.unit.backend == Backend::Cuda
    }

    /// Writes the modules `types`, `shader` and `launch`.
    pub(crate) fn write_shared(&self, code: &mut Writer) {
        if self.modules.is_empty() {
            return;
        }
        let with_cudarc = self.modules.iter().any(|module| self.has_launches(module));
        code.item("The types that kernels take. Each module also has those that it uses.").block(
            "pub mod types",
            |code| {
                types::write(code, &self.pool, &self.config.bindings.types, with_cudarc);
                if !self.shaders.is_empty() {
                    code.undocumented().statement("pub use super::shader::Padded");
                }
            },
        );
        self.shaders.write_shared(code, self.config, &self.modules, &self.pool);
        code.item("What a launch needs, besides its arguments.").block("pub mod launch", |code| {
            code.line(include_str!("../templates/arguments.rs"));
            if with_cudarc {
                code.line(include_str!("../templates/pointers.rs"));
                code.line(include_str!("../templates/launcher.rs"));
            }
        });
    }

    /// Writes a module: its constants, and the bindings if it has any.
    /// `top` is the path from the module up to the shared ones, and `inner_items` are the names that
    /// other sources take in it.
    pub(crate) fn write_module(
        &self,
        code: &mut Writer,
        input: ModuleInput<'_>,
        top: &str,
        inner_items: &[String],
    ) {
        let product = input.product;
        let Some(at) = self.modules.iter().position(|it| std::ptr::eq(it.product, product)) else {
            crate::module::write(code, self.config, input, top);
            return;
        };
        let module = &self.modules[at];
        let scope = self.pool.scope(at);
        code.undocumented().statement("pub use self::kernelsmith_items::*");
        for (name, shared) in scope.exported(inner_items) {
            code.undocumented().statement(format_args!("pub use {top}::types::{shared} as {name}"));
        }
        code.undocumented().block("mod kernelsmith_items", |code| {
            let top = format!("super::{top}");
            code.undocumented().statement(format_args!("use {top}::{{launch, types}}"));
            let constants = crate::module::write(code, self.config, input, &top);
            if is_shader(product.unit.backend) {
                self.shaders.write_items(code, (at, module), &scope, &top);
            } else {
                self.write_items(code, module, &scope, &constants, &top);
            }
        });
    }

    fn write_items(
        &self,
        code: &mut Writer,
        module: &BoundModule<'_>,
        scope: &Scope<'_>,
        constants: &Constants,
        top: &str,
    ) {
        let BoundModule { product, interface, families } = module;
        if product.unit.kind == Kind::Linked {
            return host::write(code, interface, scope);
        }
        let bound = interface.kernels.iter().filter_map(|(name, arguments)| {
            let parameters = names::of_arguments(arguments, &["stream", "config"]);
            Some(BoundKernel {
                name,
                constant: constants.kernels.get(name)?,
                arguments,
                parameters,
            })
        });
        let kernels: Vec<_> = bound.collect();
        let blocks = arguments::write_blocks(code, &kernels, scope);
        arguments::write_variables(code, interface, scope);
        family::write_traits(code, families, &kernels, &blocks, scope);
        if self.has_launches(module) && constants.has_load {
            launches::write(code, &kernels, families, interface, scope, top);
        }
    }
}

impl<'a> BoundModule<'a> {
    fn new(
        config: &'a Config,
        product: &'a Product,
        declared: Option<&DeclaredModule>,
    ) -> Result<Self> {
        let mut interface =
            product.module.interface.as_ref().map_or_else(Cow::default, Cow::Borrowed);
        // No target lacks a part of a shader, so whatever else an earlier build had is out of date.
        let is_whole = is_shader(product.unit.backend) && product.module.interface.is_some();
        if let Some(earlier) = declared.and_then(|it| it.interface.as_ref()).filter(|_| !is_whole) {
            interface.to_mut().absorb(earlier);
        }
        let refuse = |why: String| {
            Error::new(ErrorCode::BadBindings, format!("{}: {why}", product.unit.origin))
        };
        let sound = SortedSet::from_iter(interface.inside_out());
        let mut held = interface
            .used_types()
            .filter_map(|ty| ty.held())
            .chain(interface.types.keys().map(String::as_str));
        if let Some(name) = held.find(|name| !sound.contains(name)) {
            return Err(refuse(format!(
                "the export or the baseline has no whole definition of `{name}`"
            ))
            .help("it is damaged: export or bless again"));
        }
        drop(held);
        let families = config.bindings.families.iter().filter_map(|family| {
            Members::find(family, &interface)
                .map_err(|why| refuse(format!("in the family `{}`, {why}", family.name)))
                .transpose()
        });
        let families = Error::gather(families)?;
        Ok(Self { product, interface, families })
    }
}
