//! Sources that are compiled one by one, and then become one module.

use kernelsmith_model::SortedMap;

use super::{Kind, Unit};
use crate::{CompileOptions, Table};

impl Unit {
    /// The name of the library that the unit is a part of.
    pub fn library(&self) -> Option<&str> {
        // An entry's keys reach all its files, whatever their backends.
        let applies = || CompileOptions::keys_for(&self.backend).contains(&"library");
        self.options.library.as_deref().filter(|_| self.kind == Kind::Embedded && applies())
    }
}

/// The module of each library. Its `source` is the file of its first part.
pub(super) fn modules(units: &[Unit]) -> Vec<Unit> {
    let mut libraries = SortedMap::new();
    for (name, part) in units.iter().filter_map(|unit| Some((unit.library()?, unit))) {
        let whole = libraries.entry(name).or_insert_with(|| Unit {
            name: name.to_owned(),
            variant: None,
            cfgs: Vec::new(),
            ..part.clone()
        });
        whole.cfgs.extend_from_slice(&part.cfgs);
    }
    libraries.into_values().collect()
}
