//! What a baseline holds: a section for each module, target, device and tool.

use kernelsmith_config::plan::RecordedModule;
use kernelsmith_model::{
    Backend, Compiler, Figure, Finding, Interface, Reading, SortedMap, SortedSet, Waived, Waiver,
};

use super::blessed::BlessedSetting;

pub(crate) type Figures = SortedMap<Figure, u32>;

/// The sections of one image and device, by the name and version of the tool that gave the figures.
pub(super) type ByTool = SortedMap<String, Section>;

#[derive(Debug, Default, PartialEq)]
pub struct Baseline {
    pub(super) sections: SortedMap<SectionKey, ByTool>,
    /// The signatures of the modules with `bindings`, by backend and name. Stubs are made from them.
    pub(super) interfaces: SortedMap<(Backend, String), Interface>,
    /// The file of each module that has one, by backend and name.
    pub(super) sources: SortedMap<(Backend, String), String>,
    /// `None` if the file does not list them.
    pub(super) blessed: Option<SortedSet<BlessedSetting>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SectionKey {
    pub backend: Backend,
    pub module: String,
    pub target: String,
    pub device: Option<String>,
}

/// One `[[module]]` of the file.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Section {
    /// By demangled name.
    pub kernels: SortedMap<String, Figures>,
    /// The keys of the findings that have no number: one for each time that a finding occurs.
    pub known: Vec<String>,
    /// What the whole module embeds, if `binary-size` is on.
    pub bytes: Option<u64>,
}

/// One kernel's line in a baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Accepted {
    /// The module's backend.
    pub backend: Backend,
    /// The module's name.
    pub module: String,
    /// The target's name.
    pub target: String,
    /// The device, for figures from a [`Measurement`](kernelsmith_model::Measurement).
    pub device: Option<String>,
    /// The name and version of the compiler or the measuring tool, or `prebuilt`.
    pub compiler: String,
    /// The kernel's demangled name.
    pub kernel: String,
    /// The figures that were known.
    pub figures: SortedMap<Figure, u32>,
}

impl Baseline {
    /// The sections of a module, for each target and device.
    pub(super) fn sections_of(&self, backend: Backend, module: &str) -> &[(SectionKey, ByTool)] {
        let order = |key: &SectionKey| (key.backend, key.module.as_str()).cmp(&(backend, module));
        let all = self.sections.as_slice();
        let start = all.partition_point(|(key, _)| order(key).is_lt());
        let end = all.partition_point(|(key, _)| order(key).is_le());
        &all[start..end]
    }

    /// The names of the kernels that a module has had, on any target.
    pub fn kernels_of(&self, backend: Backend, module: &str) -> std::vec::IntoIter<&String> {
        let mut names = Vec::new();
        for (_, by_tool) in self.sections_of(backend, module) {
            for section in by_tool.values() {
                for name in section.kernels.keys() {
                    names.push(name);
                }
            }
        }
        names.into_iter()
    }

    pub fn modules(&self) -> Vec<RecordedModule> {
        let mut modules: Vec<RecordedModule> = Vec::new();
        for SectionKey { backend, module, .. } in self.sections.keys() {
            if modules.last().is_some_and(|last| last.backend == *backend && last.name == *module) {
                continue;
            }
            let source = self.sources.get(&(*backend, module.clone())).cloned();
            modules.push(RecordedModule { backend: *backend, name: module.clone(), source });
        }
        modules
    }

    pub fn remove_module(&mut self, backend: Backend, name: &str) {
        self.sections.retain(|key, _| key.backend != backend || key.module != name);
        self.remove_interface(backend, name);
        self.set_source(backend, name, None);
    }

    /// Removes a module's sections for `targets`, and the module if it has no others.
    pub fn remove_targets(&mut self, backend: Backend, name: &str, targets: &SortedSet<String>) {
        self.sections.retain(|key, _| {
            key.backend != backend || key.module != name || !targets.contains(&key.target)
        });
        if self.sections_of(backend, name).is_empty() {
            self.remove_module(backend, name);
        }
    }

    pub fn remove_interface(&mut self, backend: Backend, module: &str) {
        self.interfaces.remove(&(backend, module.to_owned()));
    }

    pub fn set_source(&mut self, backend: Backend, name: &str, source: Option<&str>) {
        let id = (backend, name.to_owned());
        match source {
            Some(source) => self.sources.insert(id, source.to_owned()),
            None => self.sources.remove(&id),
        };
    }

    /// Records `section` for `reading`, under the tool that gave its figures.
    pub(crate) fn set_section(
        &mut self,
        reading: Reading<'_>,
        compilers: &[Compiler],
        section: Section,
    ) {
        let tool = tool_of(reading, compilers).unwrap_or_else(|| PREBUILT.to_owned());
        self.sections.entry(SectionKey::of(reading)).or_default().insert(tool, section);
    }

    /// `None` if the file does not list them.
    pub(crate) fn blessed_settings(&self) -> Option<&[BlessedSetting]> {
        self.blessed.as_ref().map(SortedSet::as_slice)
    }

    /// Notes that the findings which the baseline waives have been seen.
    pub(crate) fn bless_settings(&mut self, waived: &[Waived]) {
        let blessed = self.blessed.get_or_insert_default();
        for Waived { by, finding } in waived {
            if *by == Waiver::Baseline {
                let Finding { rule, level, limit, .. } = *finding;
                blessed.insert(BlessedSetting { rule, level, limit });
            }
        }
    }

    pub fn accepted(&self) -> Vec<Accepted> {
        let mut all = Vec::new();
        for (key, by_tool) in &self.sections {
            for (tool, section) in by_tool {
                for (kernel, figures) in &section.kernels {
                    all.push(Accepted {
                        backend: key.backend,
                        module: key.module.clone(),
                        target: key.target.clone(),
                        device: key.device.clone(),
                        compiler: tool.clone(),
                        kernel: kernel.clone(),
                        figures: figures.clone(),
                    });
                }
            }
        }
        all
    }
}

impl SectionKey {
    pub(super) fn of(reading: Reading<'_>) -> Self {
        Self {
            backend: reading.module.backend,
            module: reading.module.name.clone(),
            target: reading.image.target.to_string(),
            device: reading.device().map(str::to_owned),
        }
    }
}

/// Stands for the unknown compiler of a precompiled binary.
pub(super) const PREBUILT: &str = "prebuilt";

/// The name and version of the tool that gave the figures, if that is known.
pub(super) fn tool_of(reading: Reading<'_>, compilers: &[Compiler]) -> Option<String> {
    if let Some(measurement) = reading.measurement {
        return Some(measurement.tool.clone());
    }
    if reading.module.prebuilt {
        return None;
    }
    let compiler = compilers.iter().find(|compiler| compiler.backend == reading.module.backend)?;
    Some(compiler.to_string())
}
