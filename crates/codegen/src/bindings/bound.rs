//! The modules and the kernels that get bindings.

use std::borrow::Cow;
use std::collections::HashMap;

use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_context::Workspace;
use kernelsmith_model::sets::ModuleLayout;
use kernelsmith_model::{Argument, Error, ErrorCode, Interface, Kernel, Result, SortedSet, Type};

use super::docs::Notes;
use super::members::Members;
use super::names;
use super::source_index::SourceIndex;
use crate::module::Constants;
use crate::reflection::is_shader;
use crate::substitutes::DeclaredModule;

pub(super) struct BoundModule<'a> {
    pub(super) product: &'a Product,
    /// What was built, and what else the crate's own targets are known to give.
    pub(super) interface: Cow<'a, Interface>,
    /// The families that have members in this module.
    pub(super) families: Vec<Members<'a>>,
    pub(super) source: SourceIndex,
    /// Only a shader with entry points has one.
    #[cfg_attr(not(feature = "shaders"), expect(dead_code))]
    pub(super) layout: Option<&'a ModuleLayout>,
}

/// A kernel that has both a signature and a constant.
pub(super) struct BoundKernel<'a> {
    pub(super) name: &'a str,
    pub(super) constant: &'a str,
    pub(super) arguments: &'a [Argument],
    /// The arguments' names in Rust.
    pub(super) parameters: Vec<String>,
    /// What the source and the compiler say of the kernel, to end a doc with.
    pub(super) notes: Notes,
    pub(super) is_cooperative: bool,
}

impl<'a> BoundModule<'a> {
    pub(super) fn new(
        workspace: &Workspace,
        config: &'a Config,
        product: &'a Product,
        declared: Option<&DeclaredModule>,
        layout: Option<&'a ModuleLayout>,
    ) -> Result<Self> {
        let mut interface = match &product.module.interface {
            Some(interface) => Cow::Borrowed(interface),
            None => Cow::default(),
        };
        // No target lacks a part of a shader, so whatever else an earlier build had is out of date.
        let is_whole = is_shader(product.unit.backend) && product.module.interface.is_some();
        if !is_whole && let Some(DeclaredModule { interface: Some(earlier), .. }) = declared {
            interface.to_mut().absorb(earlier);
        }

        let origin = &product.unit.origin;
        if let Some(name) = first_undefined_type(&interface) {
            let title =
                format!("{origin}: the export or the baseline has no whole definition of `{name}`");
            return Err(Error::new(ErrorCode::BadBindings, title)
                .help("it is damaged: export or bless again"));
        }

        let mut families = Vec::new();
        let mut errors = Vec::new();
        for family in &config.bindings.families {
            match Members::find(family, &interface) {
                Ok(Some(members)) => families.push(members),
                Ok(None) => {}
                Err(reason) => {
                    let title = format!("{origin}: in the family `{}`, {reason}", family.name);
                    errors.push(Error::new(ErrorCode::BadBindings, title));
                }
            }
        }
        Error::all(errors)?;
        let source = if is_shader(product.unit.backend) {
            SourceIndex::default()
        } else {
            SourceIndex::of(&product.unit, workspace)
        };
        Ok(Self { product, interface, families, source, layout })
    }

    /// The kernels that have one of `constants`, in the order of their names.
    pub(super) fn kernels<'b>(&'b self, constants: &'b Constants) -> Vec<BoundKernel<'b>> {
        let mut instances: HashMap<&str, Vec<&Kernel>> = HashMap::new();
        for image in self.product.module.measured_images() {
            for kernel in &image.kernels {
                instances.entry(&kernel.name).or_default().push(kernel);
            }
        }
        let mut kernels = Vec::new();
        for (name, arguments) in &self.interface.kernels {
            if let Some(constant) = constants.kernels.get(name) {
                let parameters = names::of_arguments(arguments, &["stream", "config"]);
                let built = instances.get(name.as_str()).map(Vec::as_slice).unwrap_or_default();
                let written = self.product.unit.options.instantiate.get(name).unwrap_or(name);
                kernels.push(BoundKernel {
                    name,
                    constant,
                    arguments,
                    parameters,
                    notes: Notes::of_kernel(written, built, &self.source),
                    is_cooperative: built.iter().any(|kernel| kernel.is_cooperative),
                });
            }
        }
        kernels
    }
}

/// A type that has no definition though it is held by value, or whose definition holds such a type
/// or itself.
fn first_undefined_type(interface: &Interface) -> Option<&str> {
    let defined = SortedSet::from_iter(interface.inside_out());
    for ty in interface.used_types() {
        if let Some(name) = ty.held()
            && !defined.contains(name)
        {
            return Some(name);
        }
    }
    interface.types.keys().map(String::as_str).find(|name| !defined.contains(name))
}

impl BoundKernel<'_> {
    /// The name in Rust and the type of the argument at `index`.
    pub(super) fn parameter(&self, index: usize) -> (&str, &Type) {
        (&self.parameters[index], &self.arguments[index].ty)
    }
}
