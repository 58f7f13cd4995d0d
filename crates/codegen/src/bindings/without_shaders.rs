//! Stands in for the module `shader` while the Cargo feature `shaders` is off. No backend that
//! builds shaders is enabled then.

#![expect(clippy::unused_self, reason = "the signatures are given")]

use kernelsmith_backend::Product;
use kernelsmith_config::{BindingsConfig, Config};
use kernelsmith_model::Result;

use super::bound::BoundModule;
use super::pool::{Pool, Scope};
use crate::writer::Writer;

pub(super) fn adopt_layouts(_: &mut [BoundModule<'_>]) {}

#[expect(clippy::unnecessary_wraps, reason = "the signatures are given")]
pub(super) fn use_own_vectors(_: &mut [BoundModule<'_>], _: &BindingsConfig) -> Result<()> {
    Ok(())
}

pub(super) fn idle_settings(_: &Config, _: &[Product]) -> Vec<String> {
    Vec::new()
}

pub(super) struct Shaders {
    pub(super) warnings: Vec<String>,
}

impl Shaders {
    pub(super) fn of(_: &Config, _: &[BoundModule<'_>], _: &Pool) -> Self {
        Self { warnings: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        true
    }

    pub(super) fn write_shared(&self, _: &mut Writer, _: &Config, _: &[BoundModule<'_>], _: &Pool) {
    }

    pub(super) fn write_items(
        &self,
        _: &mut Writer,
        _: usize,
        _: &BoundModule<'_>,
        _: &Scope<'_>,
        _: &str,
    ) {
    }
}
