//! Makes the plan: finds the sources, and turns each into its units.

use std::path::Path;

use kernelsmith_context::{Context, files};
use kernelsmith_model::{Backend, Error, ErrorCode, Result, SortedMap, limits, sorted};

use super::discover::{self, Selection, SourceFile};
use super::foreign::{self, CompileCommand};
use super::generate::Generator;
use super::hooks::Transform;
use super::host_code::HostCode;
use super::languages::{Language, Languages};
use super::modules::{self, LeftOut, Plan};
use super::recorded::{self, RecordedModule};
use super::treatment::Treatment;
use super::unit::{Kind, Unit};
use super::{link_flags, names, slang, unused, variants};
use crate::checked::SourceConfig;
use crate::config::Config;
use crate::mistakes::Mistakes;
use crate::settings::{CompileOptions, Table};
use crate::targets::TargetList;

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
    let mut found = discover::find(context, config, languages, selection)?;
    let checker = unused::Checker { context, config, languages };
    checker.check_settings(&found);
    if config.is_partial {
        recorded::rename(context, recorded, &mut found);
    }
    let files = discover::select(context, config, languages, found);

    let planner = Planner { context, config, languages, generator: &generator };
    let mut plan = planner.plan(&files, selection)?;
    plan.host_binaries =
        foreign::host_binaries(context, config, languages, selection, &plan.units)?;
    checker.check_transforms(transforms, &plan);

    let mut mistakes = Mistakes::default();
    for unit in &mut plan.units {
        if !unit.kind.is_prebuilt() {
            mistakes.check(generator.transform(unit));
        }
    }
    mistakes.finish()?;
    slang::remove_libraries(context, &mut plan.units);
    name_modules(&mut plan)?;
    Ok(plan)
}

/// Gathers the libraries, and checks that no two modules have one name.
fn name_modules(plan: &mut Plan) -> Result<()> {
    let mut units = Vec::new();
    for unit in &plan.units {
        units.push(unit);
    }
    check_distinct_names(&units)?;

    plan.libraries = modules::libraries_of(&plan.units);
    if !plan.libraries.is_empty() {
        let mut wholes = Vec::new();
        for module in &plan.modules() {
            wholes.push(module.unit);
        }
        check_distinct_names(&wholes)?;
    }
    Ok(())
}

struct Planner<'a> {
    context: &'a Context,
    config: &'a Config,
    languages: &'a Languages,
    generator: &'a Generator<'a>,
}

impl Planner<'_> {
    fn plan(&self, files: &[SourceFile], selections: &[Selection]) -> Result<Plan> {
        let mut plan = Plan::default();
        let mut mistakes = Mistakes::default();
        let host_backend = self.host_backend(files);
        for file in files {
            mistakes.check(self.add(file, host_backend, &mut plan));
        }
        for selection in selections {
            if let Selection::Command(command) = selection {
                mistakes.check(self.add_command(command, &mut plan));
            }
        }
        mistakes.finish()?;
        sorted::sort_by(&mut plan.units, |a, b| {
            a.backend.cmp(&b.backend).then(a.name.cmp(&b.name))
        });
        Ok(plan)
    }

    /// The backend whose settings and runtime the C and C++ files get, unless their entry names one:
    /// that of the other `files`, with those that are built and linked first.
    fn host_backend(&self, files: &[SourceFile]) -> Backend {
        let has_only_hip = !self.languages.enabled.contains(&Backend::Cuda)
            && self.languages.enabled.contains(&Backend::Hip);
        let mut best = if has_only_hip { Backend::Hip } else { Backend::Cuda };
        let mut best_rank = None;
        for file in files {
            let treatment = Treatment::of(&file.path, self.config, self.languages);
            for backend in treatment.backends() {
                let is_built = self.config.backend(backend).enabled && treatment.is_enabled;
                let rank = Some((is_built, treatment.is_linked()));
                if Language::of(backend).links && treatment.host.is_none() && rank > best_rank {
                    best = backend;
                    best_rank = rank;
                }
            }
        }
        best
    }

    /// Adds a unit for each backend and variant of `file`.
    fn add(&self, file: &SourceFile, host_backend: Backend, plan: &mut Plan) -> Result<()> {
        let source = match &file.contents {
            Some(contents) => self.generator.write(&file.path, &file.path, contents)?,
            None => file.path.clone(),
        };
        let treatment = Treatment::of(&file.path, self.config, self.languages);
        let backends = if treatment.follows_other_sources() {
            vec![host_backend]
        } else {
            treatment.backends()
        };
        for &backend in &backends {
            if !self.config.backend(backend).enabled || !treatment.is_enabled {
                let name = file.name.clone();
                plan.left_out.push(LeftOut { backend, name, source: file.path.clone() });
                continue;
            }
            let unit = self.unit(file, &source, backend, &treatment)?;
            match variants::combine(&unit, &treatment.entries)? {
                Some(variants) => plan.units.append(&mut variants::expand(&unit, &variants)?),
                None => plan.units.push(unit),
            }
        }
        Ok(())
    }

    /// Adds the unit that compiles a file as another build does.
    fn add_command(&self, command: &CompileCommand, plan: &mut Plan) -> Result<()> {
        let backend = command.backend;
        let file =
            SourceFile::new(self.context.workspace.portable(&command.file), command.name.clone());
        if self.config.exclude.covers_or_names(&file.path) {
            return Ok(());
        }
        let treatment = Treatment::of(&file.path, self.config, self.languages);
        if self.config.backend(backend).enabled && treatment.is_enabled {
            plan.units.push(command.apply_to(self.unit(&file, &file.path, backend, &treatment)?)?);
        } else {
            plan.left_out.push(LeftOut { backend, name: file.name, source: file.path });
        }
        Ok(())
    }

    /// The unit of `file`, without its variants. `source` is where its text is.
    fn unit(
        &self,
        file: &SourceFile,
        source: &str,
        backend: Backend,
        treatment: &Treatment<'_>,
    ) -> Result<Unit> {
        let language = self.languages.enabled(backend)?;
        let kind = treatment.kind(language.links)?;
        let size = files::size(&self.context.workspace.resolve(source), limits::SOURCE_BYTES)?;
        let mut unit = Unit {
            origin: file.path.clone(),
            size,
            options: self.config.backend(backend).options.clone(),
            targets: treatment.targets.map(|list| targets_for(language, list)),
            host: match kind {
                Kind::Linked => HostCode::of(self.context, self.config, treatment.host),
                _ => HostCode::default(),
            },
            ptx_beside: file.ptx_beside.clone(),
            ..Unit::new(file.name.clone(), backend, source, kind)
        };
        for entry in &treatment.entries {
            unit.options.overlay(&entry.options);
            unit.ranges.push(entry.range.clone());
            if let Some(cfg) = &entry.cfg {
                unit.cfgs.push(cfg.clone());
            }
            unit.compiler_versions.extend_from_slice(entry.compiler_versions.as_slice());
        }
        for folder in &self.config.public_include {
            let workspace = &self.context.workspace;
            if !kind.is_prebuilt() {
                unit.options.include.push(workspace.argument(&workspace.portable(folder)));
            }
        }
        if unit.is_for_host() {
            unit.options = for_host_compiler(unit.options, &treatment.entries);
        }
        if kind == Kind::Linked {
            link_flags::move_to_settings(&mut unit.options)?;
        }
        if kind != Kind::Embedded && !unit.options.instantiate.is_empty() {
            let path = &file.path;
            let title =
                format!("{path} is not compiled to be embedded, so it takes no `instantiate`");
            return Err(Error::new(ErrorCode::InvalidConfig, title)
                .help("a linked source has the instances that its host code launches"));
        }
        Ok(unit)
    }
}

/// Those of `options` that mean something without device code. The flags of other `entries` than the
/// host's are for another compiler.
fn for_host_compiler(options: CompileOptions, entries: &[&SourceConfig]) -> CompileOptions {
    let mut flags = Vec::new();
    for entry in entries {
        if entry.is_for_host {
            flags.extend_from_slice(&entry.options.flags);
        }
    }
    CompileOptions {
        flags,
        include: options.include,
        defines: options.defines,
        bindings: options.bindings,
        static_runtime: options.static_runtime,
        libraries: options.libraries,
        library_dirs: options.library_dirs,
        whole_archive: options.whole_archive,
        ..CompileOptions::default()
    }
}

/// The targets of `list` that are for one backend: a file that is built for two backends may list
/// the targets of both. If none fits, the list is a mistake, and is kept whole to be refused later.
fn targets_for(language: Language, list: &TargetList) -> TargetList {
    let mut own = Vec::new();
    for choice in &list.0 {
        if language.takes(&choice.value) {
            own.push(choice.clone());
        }
    }
    if own.is_empty() { list.clone() } else { TargetList(own) }
}

/// No two modules may have one path in the generated code.
fn check_distinct_names(units: &[&Unit]) -> Result<()> {
    let mut index_by_path = SortedMap::new();
    let mut mistakes = Mistakes::default();
    for (at, unit) in units.iter().enumerate() {
        let path = if unit.is_foreign {
            format!("{}::{}", unit.backend, unit.name.replace('/', "::"))
        } else {
            format!("{}::{}", unit.backend, names::module_path(&unit.name).join("::"))
        };
        let Some(earlier) = index_by_path.insert(path.clone(), at) else { continue };
        let earlier = units[earlier];
        let both = if earlier.origin == unit.origin && unit.variant.is_some() {
            format!("two variants of {}", unit.origin)
        } else {
            format!("{} and {}", earlier.origin, unit.origin)
        };
        let error = Error::new(ErrorCode::NameClash, format!("{both} would both be `{path}`"));
        mistakes.add(error.help("rename or exclude one, or give `dir` a folder that holds both"));
    }
    mistakes.finish()
}
