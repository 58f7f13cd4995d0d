//! Which modules a build has: its files, with their backends, settings and variants.

mod discover;
mod generate;
mod host_code;
mod languages;
mod library;
mod modules;
pub mod names;
mod recorded;
mod source_map;
#[cfg(test)]
mod tests;
mod unused;
mod variants;

use std::path::{Path, PathBuf};

use kernelsmith_model::{SortedSet, sorted};

pub use discover::Selection;
pub use generate::Transform;
pub use generate::{SourceText, TransformError};
pub use host_code::{HostCode, Optimisation};
pub use languages::{Language, Languages, SHADER_STAGES};
pub use modules::PlannedModule;
pub use recorded::RecordedModule;
pub use source_map::MappedText;
pub use source_map::SourceMap;
pub use variants::Variant;

use kernelsmith_context::{Context, files};
use kernelsmith_model::{Backend, Error, ErrorCode, Format, Result, Scrutiny, limits};

use self::discover::SourceFile;
use self::generate::Generator;
use self::languages::FileType;
use crate::{CompileOptions, Config, SourceConfig, Table, TargetList, TargetRange};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// By backend, then by name.
    pub units: Vec<Unit>,
    /// The modules that several of `units` become, by name.
    pub libraries: Vec<Unit>,
    /// Disabled sources: their backend or their feature is off, or they are for another `os`.
    pub left_out: Vec<LeftOut>,
}

/// One module to build.
#[derive(Clone, Debug)]
pub struct Unit {
    /// `blas/saxpy`, or `blas/gemm/float_16` for a variant.
    pub name: String,
    pub backend: Backend,
    /// The portable path of the file to compile.
    pub source: String,
    /// The source's name in messages. This is `source`, except for in-memory and transformed text.
    pub origin: String,
    /// Where the lines of a generated `source` came from.
    pub source_map: SourceMap,
    pub size: u64,
    pub kind: Kind,
    /// The backend's, then each matching entry's, then the variant's defines.
    pub options: CompileOptions,
    pub variant: Option<Variant>,
    /// The unit's own targets, in place of the backend's.
    pub targets: Option<TargetList>,
    pub ranges: Vec<TargetRange>,
    /// The cfgs to set when the unit is built.
    pub cfgs: Vec<String>,
    pub scrutiny: Scrutiny,
    /// Those of the include folders that are a dependency's. They are added once it is fetched.
    pub pinned: Vec<PinnedFolder>,
    /// Those of `pinned` with headers that the toolkit has too, as it has CUB's.
    pub replacing_toolkit: Vec<PathBuf>,
    /// Empty unless the unit is linked.
    pub host: HostCode,
}

/// An include folder of a dependency.
#[derive(Clone, Debug)]
pub struct PinnedFolder {
    /// The dependency's name and the folder within it: `cutlass/include`.
    pub name: String,
    /// Absolute, with symlinks resolved.
    pub path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Compiled, and embedded in the generated code.
    Embedded,
    /// Compiled with its host code, and linked.
    Linked,
    /// Compiled by someone else, and embedded.
    Prebuilt(Format),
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

/// In-memory and transformed sources are written below `folder`.
pub fn plan(
    context: &Context,
    config: &Config,
    languages: &Languages,
    selection: &[Selection],
    transforms: &[Transform],
    recorded: &[RecordedModule],
    folder: &Path,
) -> Result<Plan> {
    let generator = Generator::new(context, folder, transforms)?;
    let mut plan = Plan::default();
    let (mut found, ()) = Error::both(
        discover::find(context, config, languages, selection),
        discover::check_entries(context, config, selection),
    )?;
    let checker = unused::Checker { context, config, languages };
    checker.check_settings(&found);
    if config.is_partial {
        recorded::rename(context, recorded, &mut found);
    }
    let found = discover::select(context, config, languages, found);
    Error::gather(found.iter().map(|file| plan.add(context, config, languages, &generator, file)))?;
    sorted::sort_by(&mut plan.units, |a, b| (a.backend, &a.name).cmp(&(b.backend, &b.name)));
    names::check_distinct(&plan.units)?;
    plan.libraries = library::modules(&plan.units);
    if !plan.libraries.is_empty() {
        let whole = plan.units.iter().filter(|unit| unit.library().is_none());
        names::check_distinct(whole.chain(&plan.libraries))?;
    }
    checker.check_transforms(transforms, &plan);
    let sources = plan.units.iter_mut().filter(|unit| !matches!(unit.kind, Kind::Prebuilt(_)));
    Error::gather(sources.map(|unit| generator.transform(unit)))?;
    Ok(plan)
}

impl Plan {
    fn add(
        &mut self,
        context: &Context,
        config: &Config,
        languages: &Languages,
        generator: &Generator<'_>,
        file: &SourceFile,
    ) -> Result<()> {
        let source = match &file.contents {
            Some(contents) => generator.write(&file.path, &file.path, contents)?,
            None => file.path.clone(),
        };
        let entries = config.entries_for(&file.path);
        let by_extension = languages.file_type(&file.path);
        for backend in backends_of(by_extension, &entries) {
            if !config.backend(backend).enabled || entries.iter().any(|entry| !entry.enabled) {
                self.left_out.push(LeftOut {
                    backend,
                    name: file.name.clone(),
                    source: file.path.clone(),
                });
                continue;
            }
            let binary = by_extension.and_then(|known| known.binary);
            let language = languages.enabled(backend)?;
            let targets = entries.iter().rev().find_map(|entry| entry.targets.as_ref());
            let kind = kind(&file.path, language.links, binary, &entries)?;
            let mut unit = Unit {
                name: file.name.clone(),
                backend,
                source: source.clone(),
                origin: file.path.clone(),
                source_map: SourceMap::default(),
                size: files::size(&context.workspace.resolve(&source), limits::SOURCE_BYTES)?,
                kind,
                options: config.backend(backend).options.clone(),
                variant: None,
                targets: targets.map(|list| share_of(list, language)),
                ranges: entries.iter().map(|entry| entry.range.clone()).collect(),
                cfgs: entries.iter().filter_map(|entry| entry.cfg.clone()).collect(),
                scrutiny: Scrutiny::default(),
                replacing_toolkit: Vec::new(),
                host: HostCode::of(kind, context, config),
                pinned: Vec::new(),
            };
            for entry in &entries {
                unit.options.overlay(&entry.options);
            }
            if unit.kind != Kind::Embedded && !unit.options.instantiate.is_empty() {
                let title = format!(
                    "{} is not compiled to be embedded, so it takes no `instantiate`",
                    file.path
                );
                return Err(Error::new(ErrorCode::InvalidConfig, title)
                    .help("a linked source has the instances that its host code launches"));
            }
            let variants = entries.iter().filter_map(|entry| entry.variants.as_ref());
            match variants::combine(&unit, variants)? {
                Some(variants) => self.units.extend(variants::expand(&unit, &variants)?),
                None => self.units.push(unit),
            }
        }
        Ok(())
    }
}

fn backends_of(by_extension: Option<FileType>, entries: &[&SourceConfig]) -> SortedSet<Backend> {
    match entries.iter().rev().find_map(|entry| entry.backends.as_ref()) {
        Some(chosen) => chosen.iter().copied().collect(),
        None => by_extension.iter().map(|known| known.backend).collect(),
    }
}

fn kind(
    path: &str,
    can_link: bool,
    binary: Option<Format>,
    entries: &[&SourceConfig],
) -> Result<Kind> {
    let link = entries.iter().rev().find_map(|entry| entry.link).unwrap_or(false);
    match binary {
        None if !link => Ok(Kind::Embedded),
        None if can_link => Ok(Kind::Linked),
        Some(format) if !link => Ok(Kind::Prebuilt(format)),
        _ => Err(Error::new(ErrorCode::BadSource, format!("{path} cannot be linked"))
            .help("`link = true` is for CUDA and HIP sources that have host code")),
    }
}

/// The targets of `list` that are for one backend: a file that is built for two backends may list
/// the targets of both. If none fits, the list is a mistake, and is kept whole to be refused later.
fn share_of(list: &TargetList, language: Language) -> TargetList {
    let mut share = list.clone();
    share.0.retain(|choice| language.takes(&choice.value));
    if share.0.is_empty() { list.clone() } else { share }
}
