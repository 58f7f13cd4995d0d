//! Looks up keys in a Cargo.toml. Cargo itself reports a manifest that is not valid.

use std::path::Path;

use kernelsmith_model::ErrorCode;
use kernelsmith_model::text::without_bom;
use toml::de::{DeTable, DeValue};

use crate::file;

/// Calls `read` on the manifest in `folder`, if there is one that parses.
pub(crate) fn read<T>(folder: &Path, read: impl FnOnce(&DeValue<'_>) -> T) -> Option<T> {
    read_file(&folder.join("Cargo.toml"), read)
}

/// As [`read`], for any TOML file of Cargo's.
pub(crate) fn read_file<T>(path: &Path, read: impl FnOnce(&DeValue<'_>) -> T) -> Option<T> {
    let text = file::read_text(path, ErrorCode::Io).ok()?;
    let root = DeTable::parse(without_bom(&text)).ok()?;
    Some(read(&DeValue::Table(root.into_inner())))
}

/// The value at a dotted `path`, such as `package.build`.
pub(crate) fn at<'a, 'i>(value: &'a DeValue<'i>, path: &str) -> Option<&'a DeValue<'i>> {
    path.split('.').try_fold(value, |table, key| Some(table.get(key)?.get_ref()))
}
