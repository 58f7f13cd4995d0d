//! The modules that a plan will produce.

use kernelsmith_model::{Backend, SortedSet, Target};

use super::{Kind, Plan, Unit};

/// One planned module: a unit by itself, or a library of several.
pub struct PlannedModule<'a> {
    pub unit: &'a Unit,
    pub parts: Vec<&'a Unit>,
}

impl Plan {
    pub fn modules(&self) -> Vec<PlannedModule<'_>> {
        let single = self.units.iter().filter(|unit| unit.library().is_none());
        let single = single.map(|unit| PlannedModule { unit, parts: vec![unit] });
        let libraries = self.libraries.iter().map(|unit| PlannedModule {
            unit,
            parts: self.units.iter().filter(|part| part.library() == Some(&unit.name)).collect(),
        });
        single.chain(libraries).collect()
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

impl Unit {
    /// Whether the absolute `path` is in a dependency.
    pub fn is_pinned(&self, path: &std::path::Path) -> bool {
        self.pinned.iter().any(|folder| path.starts_with(&folder.path))
    }

    /// Whether an include folder goes to the compiler with `-isystem`, which hides its warnings. Such a
    /// folder is searched after the toolkit's own, so one that replaces those cannot.
    pub fn is_system_folder(&self, folder: &std::path::Path) -> bool {
        self.is_pinned(folder) && !self.replacing_toolkit.iter().any(|other| other == folder)
    }

    /// Whether the setting `rdc` is on, and applies.
    pub fn wants_rdc(&self) -> bool {
        self.kind == Kind::Linked && self.options.rdc == Some(true)
    }

    /// The backend and the name of the module, which no other module shares.
    pub fn id(&self) -> (Backend, String) {
        (self.backend, self.name.clone())
    }

    /// Whether `target` is within the range of every `[[source]]` entry of the unit.
    pub fn is_for(&self, target: &Target) -> bool {
        self.ranges.iter().all(|range| range.contains(target))
    }
}
