//! Looks up keys in a Cargo.toml. Cargo itself reports a manifest that is not valid.

use std::path::Path;

use kernelsmith_model::ErrorCode;
use kernelsmith_model::text::without_bom;
use toml::de::{DeTable, DeValue};

use crate::document;

/// The text of a Cargo.toml, or of another TOML file of Cargo's.
pub(crate) struct TomlFile(String);

impl TomlFile {
    pub(crate) fn read(path: &Path) -> Option<Self> {
        document::read_text(path, ErrorCode::Io).ok().map(Self)
    }

    /// The root table, if the text is valid.
    pub(crate) fn parse(&self) -> Option<DeValue<'_>> {
        match DeTable::parse(without_bom(&self.0)) {
            Ok(root) => Some(DeValue::Table(root.into_inner())),
            Err(_) => None,
        }
    }
}

/// The value at a dotted `path`, such as `net.offline`.
pub(crate) fn at<'a, 'i>(mut value: &'a DeValue<'i>, path: &str) -> Option<&'a DeValue<'i>> {
    for key in path.split('.') {
        value = value.get(key)?.get_ref();
    }
    Some(value)
}
