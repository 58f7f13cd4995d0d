//! The figures that a crate has accepted.

mod blessed;
mod file;
mod interfaces;
mod matching;
mod records;

use kernelsmith_model::{SortedMap, SortedSet, sorted};

pub use matching::match_kernels;
pub(crate) use records::Record;
pub(crate) use records::{RecordedKernel, Records};

use kernelsmith_config::plan::RecordedModule;
use kernelsmith_model::{Backend, Compiler, Figure, Interface, Module, Reading, Rule};

use self::blessed::BlessedSetting;
use crate::rules::Breach;
use crate::setting::Setting;
use crate::subject::Subject;
use crate::{LintInput, checks};

pub(crate) type Figures = SortedMap<Figure, u32>;

#[derive(Debug, Default, PartialEq)]
pub struct Baseline {
    /// Per image and device, a section per version of the tool that gave the figures.
    sections: SortedMap<SectionKey, SortedMap<String, Section>>,
    /// The signatures of the modules with `bindings`, by backend and name. Stubs are made from them.
    interfaces: SortedMap<(Backend, String), Interface>,
    /// The file of each module that has one, by backend and name.
    sources: SortedMap<(Backend, String), String>,
    /// `None` if the file does not list them.
    blessed: Option<SortedSet<BlessedSetting>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct SectionKey {
    backend: Backend,
    module: String,
    target: String,
    device: Option<String>,
}

/// One `[[module]]` of the file.
#[derive(Clone, Debug, Default, PartialEq)]
struct Section {
    /// By demangled name.
    kernels: SortedMap<String, Figures>,
    /// Findings that have no number, as [`known_as`] spells them: one for each time it occurs.
    known: Vec<String>,
    /// What the whole module embeds, if `binary-size` is on.
    bytes: Option<u64>,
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
    /// The device, for figures from a [`Measurement`](kernelsmith_ROOT::report::Measurement).
    pub device: Option<String>,
    /// The name and version of the compiler or the measuring tool, or `prebuilt`.
    pub compiler: String,
    /// The kernel's demangled name.
    pub kernel: String,
    /// The figures that were known.
    pub figures: SortedMap<Figure, u32>,
}

/// A finding's key in the baseline. It has no line number, which any edit above it would change.
pub(crate) fn known_as(rule: Rule, Breach { message, location, .. }: &Breach) -> String {
    let file = location.as_ref().map(|at| at.file.rsplit('/').next().unwrap_or_default());
    format!("{rule}: {}{message}", file.map(|file| format!("{file}: ")).unwrap_or_default())
}

impl Baseline {
    /// The sections of a module, for each target and device.
    fn sections_of<'a>(
        &'a self,
        backend: Backend,
        module: &'a str,
    ) -> impl Iterator<Item = (&'a SectionKey, &'a SortedMap<String, Section>)> {
        let first =
            SectionKey { backend, module: module.to_owned(), target: String::new(), device: None };
        let own = self.sections.iter_from(&first);
        own.take_while(move |(key, _)| key.backend == backend && key.module == module)
    }

    /// The names of the kernels that a module has had, on any target.
    pub fn kernels_of<'a>(
        &'a self,
        backend: Backend,
        module: &'a str,
    ) -> impl Iterator<Item = &'a String> {
        let sections = self.sections_of(backend, module).flat_map(|(_, by_tool)| by_tool.values());
        sections.flat_map(|section| section.kernels.keys())
    }

    pub fn modules(&self) -> Vec<RecordedModule> {
        let ids: SortedSet<_> =
            self.sections.keys().map(|key| (key.backend, key.module.clone())).collect();
        let describe = |id: (Backend, String)| RecordedModule {
            source: self.sources.get(&id).cloned(),
            backend: id.0,
            name: id.1,
        };
        ids.into_iter().map(describe).collect()
    }

    pub fn remove_module(&mut self, backend: Backend, name: &str) {
        self.sections.retain(|key, _| key.backend != backend || key.module != name);
        self.remove_interface(backend, name);
        self.set_source(backend, name, None);
    }

    pub fn set_source(&mut self, backend: Backend, name: &str, source: Option<&str>) {
        let id = (backend, name.to_owned());
        match source {
            Some(source) => self.sources.insert(id, source.to_owned()),
            None => self.sources.remove(&id),
        };
    }

    /// Records the modules of `input` for their targets and tools. All other records are kept.
    pub fn bless(&mut self, input: LintInput<'_>) {
        for reading in input.modules.iter().flat_map(Module::readings) {
            let tool = tool_of(reading, input.compilers).unwrap_or_else(|| PREBUILT.to_owned());
            let by_tool = self.sections.entry(SectionKey::of(reading)).or_default();
            by_tool.insert(
                tool,
                Section::of(&Subject::image(input.policy, reading, &Records::default())),
            );
        }
        self.bless_interfaces(input);
        let verdict = crate::judge(LintInput { baseline: Some(self), ..input });
        self.bless_settings(&verdict.waived);
    }

    pub fn accepted(self) -> Vec<Accepted> {
        let mut all = Vec::new();
        for (key, by_tool) in self.sections {
            for (tool, section) in by_tool {
                all.extend(section.kernels.into_iter().map(|(kernel, figures)| {
                    let SectionKey { backend, module, target, device } = key.clone();
                    let compiler = tool.clone();
                    Accepted { backend, module, target, device, compiler, kernel, figures }
                }));
            }
        }
        all
    }
}

impl Section {
    fn of(subject: &Subject<'_>) -> Self {
        let reading = subject.reading;
        let mut known = Vec::new();
        for &rule in Rule::ALL {
            let breaches = checks::known::breaches(rule, subject);
            known.extend(breaches.iter().map(|(_, breach)| known_as(rule, breach)));
        }
        sorted::sort(&mut known);
        let kernels = reading.kernels().iter().map(|it| (it.name.clone(), it.tracked_figures()));
        let has_size = Setting::is_on_anywhere(Rule::BinarySize, subject.policy);
        let bytes = has_size.then(|| reading.module.embedded_bytes());
        Self { kernels: kernels.collect(), known, bytes }
    }
}

impl SectionKey {
    fn of(reading: Reading<'_>) -> Self {
        Self {
            backend: reading.module.backend,
            module: reading.module.name.clone(),
            target: reading.image.target.to_string(),
            device: reading.device().map(str::to_owned),
        }
    }
}

/// Stands for the unknown compiler of a precompiled binary.
const PREBUILT: &str = "prebuilt";

/// The name and version of the tool that gave the figures, if that is known.
fn tool_of(
    Reading { module, measurement, .. }: Reading<'_>,
    compilers: &[Compiler],
) -> Option<String> {
    let compiler = compilers.iter().find(|it| it.backend == module.backend && !module.prebuilt);
    measurement.map(|it| it.tool.clone()).or_else(|| compiler.map(Compiler::to_string))
}
