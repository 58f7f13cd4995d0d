//! The modules and the kernels that get bindings.

use std::borrow::Cow;

use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_model::{Argument, Error, ErrorCode, Interface, Result, SortedSet, Type};

use super::members::Members;
use super::names;
use crate::module::Constants;
use crate::reflection::is_shader;
use crate::substitutes::DeclaredModule;

pub(super) struct BoundModule<'a> {
    pub(super) product: &'a Product,
    /// What was built, and what else the crate's own targets are known to give.
    pub(super) interface: Cow<'a, Interface>,
    /// The families that have members in this module.
    pub(super) families: Vec<Members<'a>>,
}

/// A kernel that has both a signature and a constant.
pub(super) struct BoundKernel<'a> {
    pub(super) name: &'a str,
    pub(super) constant: &'a str,
    pub(super) arguments: &'a [Argument],
    /// The arguments' names in Rust.
    pub(super) parameters: Vec<String>,
}

impl<'a> BoundModule<'a> {
    pub(super) fn new(
        config: &'a Config,
        product: &'a Product,
        declared: Option<&DeclaredModule>,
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
        Ok(Self { product, interface, families })
    }

    /// The kernels that have one of `constants`, in the order of their names.
    pub(super) fn kernels<'b>(&'b self, constants: &'b Constants) -> Vec<BoundKernel<'b>> {
        let mut kernels = Vec::new();
        for (name, arguments) in &self.interface.kernels {
            if let Some(constant) = constants.kernels.get(name) {
                let parameters = names::of_arguments(arguments, &["stream", "config"]);
                kernels.push(BoundKernel { name, constant, arguments, parameters });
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
