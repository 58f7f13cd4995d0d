//! The modules that a build will produce.

use kernelsmith_model::{Backend, SortedSet};

use super::foreign::HostBinary;
use super::unit::Unit;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// By backend, then by name.
    pub units: Vec<Unit>,
    /// The modules that several of `units` become, by name.
    pub libraries: Vec<Unit>,
    /// What other builds have made. Their modules are only known once they are read.
    pub host_binaries: Vec<HostBinary>,
    /// Disabled sources: their backend or their feature is off, or they are for another `os`.
    pub left_out: Vec<LeftOut>,
}

#[derive(Clone, Debug)]
pub struct LeftOut {
    pub backend: Backend,
    pub name: String,
    pub source: String,
}

impl From<&Unit> for LeftOut {
    fn from(unit: &Unit) -> Self {
        Self { backend: unit.backend, name: unit.name.clone(), source: unit.origin.clone() }
    }
}

/// One planned module: a unit by itself, or a library of several.
pub struct PlannedModule<'a> {
    pub unit: &'a Unit,
    pub parts: Vec<&'a Unit>,
}

impl Plan {
    pub fn modules(&self) -> Vec<PlannedModule<'_>> {
        let mut modules = Vec::new();
        for unit in &self.units {
            if unit.library().is_none() {
                modules.push(PlannedModule { unit, parts: vec![unit] });
            }
        }
        for library in &self.libraries {
            let mut parts = Vec::new();
            for unit in &self.units {
                if unit.library() == Some(&library.name) {
                    parts.push(unit);
                }
            }
            modules.push(PlannedModule { unit: library, parts });
        }
        modules
    }

    /// Whether all that the build has is for another build to ship, so that there is no code to generate.
    pub fn is_only_foreign(&self) -> bool {
        let has_foreign = !self.host_binaries.is_empty() || !self.units.is_empty();
        has_foreign && self.left_out.is_empty() && self.units.iter().all(|unit| unit.is_foreign)
    }

    /// Takes out the modules of these backends and names.
    pub fn remove(&mut self, modules: &SortedSet<(Backend, String)>) {
        let stays = |unit: &Unit| {
            !modules.contains(&(unit.backend, unit.library().unwrap_or(&unit.name).to_owned()))
        };
        self.units.retain(stays);
        self.libraries.retain(stays);
    }
}

/// The module of each library, by name. Its `source` is the file of its first part.
pub(super) fn libraries_of(units: &[Unit]) -> Vec<Unit> {
    let mut libraries: Vec<Unit> = Vec::new();
    for part in units {
        let Some(name) = part.library() else { continue };
        let at = libraries.iter().position(|library| *library.name >= *name);
        let at = at.unwrap_or(libraries.len());
        if at < libraries.len() && libraries[at].name == name {
            libraries[at].cfgs.extend_from_slice(&part.cfgs);
        } else {
            libraries.insert(at, Unit { name: name.to_owned(), variant: None, ..part.clone() });
        }
    }
    libraries
}
