//! Stands in for the module `bindings` while its Cargo feature is off.
//! [`check_features`](crate::check_features) has then refused every build that asks for bindings.

#![expect(clippy::unused_self, clippy::unnecessary_wraps, reason = "the signatures are given")]

use std::marker::PhantomData;

use kernelsmith_backend::Product;
use kernelsmith_config::Config;
use kernelsmith_context::Workspace;
use kernelsmith_model::Result;
use kernelsmith_model::sets::Layouts;

use crate::module::{self, ModuleInput};
use crate::writer::Writer;

pub(crate) struct Bindings<'a>(PhantomData<&'a Config>);

impl<'a> Bindings<'a> {
    pub(crate) fn of(
        _: &Workspace,
        _: &'a Config,
        _: &[ModuleInput<'a>],
        _: &'a Layouts,
    ) -> Result<Self> {
        Ok(Self(PhantomData))
    }

    pub(crate) fn allow_lints(&self, _: &mut Writer) {}

    pub(crate) fn warnings(&self, _: &[Product]) -> Vec<String> {
        Vec::new()
    }

    pub(crate) fn write_shared(&self, _: &mut Writer) {}

    pub(crate) fn write_module(
        &self,
        code: &mut Writer,
        input: ModuleInput<'_>,
        top: &str,
        _: &[String],
    ) {
        module::write(code, input, top);
    }
}
