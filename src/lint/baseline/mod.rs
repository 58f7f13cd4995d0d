//! The figures that a crate has accepted.

mod file;

use std::collections::BTreeMap;

use super::Case;
use super::rules::{self, Check};
use super::setting::Setting;
use crate::model::{Backend, Compiler, Figure, Location, Module, Rule, Target};
use crate::tool::Accepted;

pub(crate) type Figures = BTreeMap<Figure, u32>;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Baseline {
    /// Per module and target, an entry per compiler.
    entries: BTreeMap<Place, BTreeMap<String, Entry>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    backend: Backend,
    module: String,
    target: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Entry {
    /// By demangled name.
    pub(crate) kernels: BTreeMap<String, Figures>,
    /// Findings that have no number, as [`known_as`] spells them: one for each time it occurs.
    pub(crate) known: Vec<String>,
}

/// The entry that a module is compared with.
#[derive(Clone, Copy)]
pub(crate) struct Recorded<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) compiler: &'a str,
    /// Today's compiler, if it is another.
    pub(crate) now: Option<&'a Compiler>,
}

/// Without its line, which any edit above it would move.
pub(super) fn known_as(rule: Rule, message: &str, location: Option<&Location>) -> String {
    let file = location.map(|location| location.file.rsplit('/').next().unwrap_or_default());
    format!("{rule}: {}{message}", file.map(|file| format!("{file}: ")).unwrap_or_default())
}

impl Baseline {
    /// The entry of today's compiler, or else of the last other one.
    pub(crate) fn find<'a>(
        &'a self,
        module: &Module,
        target: &Target,
        compilers: &'a [Compiler],
    ) -> Option<Recorded<'a>> {
        let by_compiler = self.entries.get(&Place::of(module, target))?;
        let now = compiler_of(module, compilers);
        match by_compiler.get_key_value(&compiler_name(now)) {
            Some((compiler, entry)) => Some(Recorded { entry, compiler, now: None }),
            None => by_compiler.last_key_value().map(|(compiler, entry)| Recorded {
                entry,
                compiler,
                now,
            }),
        }
    }

    /// The names of the kernels that a module has had, on any target.
    pub(crate) fn kernels_of<'a>(
        &'a self,
        backend: Backend,
        module: &'a str,
    ) -> impl Iterator<Item = &'a String> {
        let first = Place { backend, module: module.to_owned(), target: String::new() };
        let own = self
            .entries
            .range(first..)
            .take_while(move |(place, _)| place.backend == backend && place.module == module);
        own.flat_map(|(_, by_compiler)| by_compiler.values()).flat_map(|entry| entry.kernels.keys())
    }

    /// Records what `case` built. Other targets, other compilers and sources that are switched off
    /// keep what they had.
    pub(crate) fn bless(&mut self, case: Case<'_>) {
        let built = case.modules.iter().map(|module| (module.backend, &*module.name));
        let exists: std::collections::BTreeSet<_> = built
            .chain(case.left_out.iter().map(|source| (source.backend, &*source.name)))
            .collect();
        self.entries.retain(|Place { backend, module, .. }, _| {
            // A source that is switched off is not expanded into its variants.
            let source = module.rsplit_once('/').map_or(&**module, |(source, _)| source);
            exists.contains(&(*backend, module))
                || case.left_out.iter().any(|off| off.backend == *backend && off.name == source)
        });
        for module in case.modules {
            for image in module.measured_images() {
                let mut entry = Entry::default();
                for kernel in &image.kernels {
                    let figures = Figure::ALL
                        .iter()
                        .filter_map(|&figure| Some((figure, kernel.figure(figure)?)));
                    entry.kernels.insert(kernel.name.clone(), figures.collect());
                }
                let exceptions = case.policy.exceptions_for(module, &image.target, None);
                for &rule in Rule::ALL {
                    let Check::Image(check) = rules::definition(rule).check else { continue };
                    let breaches =
                        check(module, image, &Setting::of(rule, case.policy, &exceptions).lint);
                    entry.known.extend(
                        breaches.iter().map(|breach| {
                            known_as(rule, &breach.message, breach.location.as_ref())
                        }),
                    );
                }
                entry.known.sort();
                let by_compiler = self.entries.entry(Place::of(module, &image.target)).or_default();
                by_compiler.insert(compiler_name(compiler_of(module, case.compilers)), entry);
            }
        }
    }

    pub(crate) fn accepted(self) -> Vec<Accepted> {
        let mut all = Vec::new();
        for (place, by_compiler) in self.entries {
            for (compiler, entry) in by_compiler {
                all.extend(entry.kernels.into_iter().map(|(kernel, figures)| {
                    let Place { backend, module, target } = place.clone();
                    Accepted {
                        backend,
                        module,
                        target,
                        compiler: compiler.clone(),
                        kernel,
                        figures,
                    }
                }));
            }
        }
        all
    }
}

impl Place {
    fn of(module: &Module, target: &Target) -> Self {
        Self { backend: module.backend, module: module.name.clone(), target: target.to_string() }
    }
}

fn compiler_of<'a>(module: &Module, compilers: &'a [Compiler]) -> Option<&'a Compiler> {
    compilers.iter().find(|compiler| compiler.backend == module.backend && !module.prebuilt)
}

fn compiler_name(compiler: Option<&Compiler>) -> String {
    compiler.map_or_else(|| "prebuilt".to_owned(), Compiler::to_string)
}
