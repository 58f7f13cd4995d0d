//! Warns of settings that apply to none of the files that they were written for.
//!
//! A script's builds share their settings, so a setting that fits no file of this build is also
//! tried on the files on disk.

use kernelsmith_context::{Context, Workspace};
use kernelsmith_model::{Backend, Target};

use super::discover::{self, SourceFile};
use super::{Kind, Languages, Plan, Transform, backends_of, kind};
use crate::{
    CompileOptions, Config, Globs, Origin, SourceConfig, Table, TargetList, Written, warn_author,
};

/// One way in which a file is built.
struct FileUse {
    path: String,
    backend: Backend,
    kind: Kind,
    has_wesl: bool,
}

pub(super) struct Checker<'a> {
    pub(super) context: &'a Context,
    pub(super) config: &'a Config,
    pub(super) languages: &'a Languages,
}

impl Checker<'_> {
    /// `found` are the files of this build, the excluded ones included.
    pub(super) fn check_settings(&self, found: &[SourceFile]) {
        let paths = || found.iter().map(|file| file.path.clone());
        for (text, glob) in self.config.exclude.each() {
            if !paths().chain(self.on_disk(text.value)).any(|path| glob.covers_or_names(&path)) {
                let help =
                    "paths are relative to Cargo.toml, and `**/name` is a folder at any depth";
                text.origin.warn(
                    self.context,
                    format_args!("the `exclude` glob `{}` matches no file; {help}", text.value),
                );
            }
        }
        for entry in &self.config.sources {
            let uses = |paths: &mut dyn Iterator<Item = String>| {
                self.uses(paths.filter(|path| entry.files.covers(path)))
            };
            if self.unused_keys(entry, &uses(&mut paths())).is_empty() {
                continue;
            }
            let on_disk = entry.files.patterns().flat_map(|glob| self.on_disk(glob.value));
            for problem in self.unused_keys(entry, &uses(&mut paths().chain(on_disk))) {
                entry.origin.warn(self.context, problem);
            }
        }
        if !self.config.has_other_builds() {
            self.check_backend_tables(&self.uses(paths()));
        }
    }

    pub(super) fn check_transforms(&self, transforms: &[Transform], plan: &Plan) {
        for Transform { glob: text, .. } in transforms {
            let portable = Written::in_builder(self.context.workspace.portable(text));
            let Ok(glob) = Globs::on_paths(std::slice::from_ref(&portable)) else { continue };
            let compiled = plan.units.iter().filter(|it| !matches!(it.kind, Kind::Prebuilt(_)));
            let left_out = plan.left_out.iter().map(|source| source.source.clone());
            let of_others = self.config.has_other_builds().then(|| self.on_disk(&portable.value));
            let own = compiled.map(|unit| unit.origin.clone()).chain(left_out);
            if !own.chain(of_others.into_iter().flatten()).any(|path| glob.covers_or_names(&path)) {
                let text = format!(
                    "the `transform` glob `{text}` matches no source, so its hook is never called; paths are relative to Cargo.toml"
                );
                Origin::Builder.warn(self.context, text);
            }
        }
    }

    fn check_backend_tables(&self, all: &[FileUse]) {
        let compiled = || all.iter().filter(|it| !matches!(it.kind, Kind::Prebuilt(_)));
        for &backend in Backend::ALL {
            let uses: Vec<_> = compiled().filter(|it| it.backend == backend).collect();
            let settings = self.config.backend(backend);
            let mut keys = keys_of(&settings.options);
            keys.extend(settings.compiler.as_ref().map(|_| "compiler"));
            // A disabled entry's files may be what the key is for, and may not be selected at all.
            let links = self.config.sources.iter().any(|entry| entry.link == Some(true));
            keys.retain(|key| !(links && LINK_KEYS.contains(key)));
            for key in keys.into_iter().filter(|_| settings.enabled) {
                if let Some(why) = why_unused(key, uses.iter().copied()) {
                    warn_author(
                        self.context,
                        format_args!("`{key}` under [{backend}] has no effect: {why}"),
                    );
                }
            }
        }
    }

    /// A message for each part of `entry` that has no effect on `uses`.
    fn unused_keys(&self, entry: &SourceConfig, uses: &[FileUse]) -> Vec<String> {
        if entry.backends.as_ref().is_some_and(Vec::is_empty) {
            return vec!["`backend` is empty, so the entry's files are never built".to_owned()];
        }
        if uses.is_empty() {
            let is_yet_to_come = entry.files.patterns().any(|it| Workspace::is_generated(it.value));
            let problem = "this [[source]] entry has no effect: `files` matches no kernel source, and a header has no settings of its own";
            return Vec::from_iter((!is_yet_to_come).then(|| problem.to_owned()));
        }
        let mut keys = keys_of(&entry.options);
        keys.extend(entry.variants.as_ref().map(|_| "variants"));
        let unused = keys.into_iter().filter_map(|key| Some((key, why_unused(key, uses.iter())?)));

        let min = &entry.range.min;
        let max = &entry.range.max;
        let targets = entry.targets.iter().flat_map(TargetList::exact).map(|it| ("targets", it));
        let bounds = [("min_target", min), ("max_target", max)];
        let bounds = bounds.into_iter().filter_map(|(key, bound)| Some((key, bound.as_ref()?)));
        let foreign = targets.chain(bounds).filter_map(|(key, target)| {
            let why = why_unused(key, uses.iter()).or_else(|| self.why_foreign(target, uses))?;
            Some((key, why))
        });
        let inverted = min
            .as_ref()
            .zip(max.as_ref())
            .is_some_and(|(min, max)| min > max && !entry.range.contains(min));
        let inverted = inverted.then(|| {
            "`min_target` is above `max_target`, so the entry's files are never built".to_owned()
        });
        let problems = unused.chain(foreign);
        problems
            .map(|(key, why)| format!("`{key}` in this [[source]] entry has no effect: {why}"))
            .chain(inverted)
            .collect()
    }

    fn why_foreign(&self, target: &Target, uses: &[FileUse]) -> Option<String> {
        let accepts = |it: &FileUse| {
            self.languages.enabled(it.backend).map_or(true, |language| (language.accepts)(target))
        };
        (!uses.iter().any(accepts))
            .then(|| format!("`{target}` is no target of the {} backend", uses[0].backend))
    }

    /// How each of `paths` is built when it is enabled.
    fn uses(&self, paths: impl Iterator<Item = String>) -> Vec<FileUse> {
        let mut uses = Vec::new();
        for path in paths.filter(|path| discover::is_source(self.config, self.languages, path)) {
            let entries = self.config.entries_for(&path);
            let file_type = self.languages.file_type(&path);
            for backend in backends_of(file_type, &entries) {
                let links = self.languages.enabled(backend).is_ok_and(|it| it.links);
                let kind = kind(&path, links, file_type.and_then(|it| it.binary), &entries);
                uses.push(FileUse {
                    path: path.clone(),
                    backend,
                    kind: kind.unwrap_or(Kind::Linked),
                    has_wesl: self.languages.has_wesl,
                });
            }
        }
        uses
    }

    fn on_disk(&self, glob: &str) -> impl Iterator<Item = String> + use<'_> {
        discover::files_near(&self.context.workspace, glob)
    }
}

const LINK_KEYS: &[&str] = &["rdc", "static_runtime"];

/// The keys that are set, except for `rdc = false`, which is true of any file.
fn keys_of(options: &CompileOptions) -> Vec<&'static str> {
    let mut keys = options.keys_set();
    keys.retain(|key| *key != "rdc" || options.rdc == Some(true));
    keys
}

/// Why `key` has no effect on any of `uses`, if there are some and it has none.
fn why_unused<'a>(key: &str, uses: impl Iterator<Item = &'a FileUse>) -> Option<String> {
    let reasons: Option<Vec<_>> = uses.map(|it| it.why_ignores(key)).collect();
    // The file that comes closest to taking the key says the most.
    reasons?.into_iter().min_by_key(|(rank, _)| *rank).map(|(_, why)| why)
}

impl FileUse {
    /// Why the file ignores `key`, if it does, after a rank that is lower for a nearer miss.
    fn why_ignores(&self, key: &str) -> Option<(u8, String)> {
        let Self { path, backend, kind, has_wesl } = self;
        let is_option = CompileOptions::KEYS.iter().any(|(name, _)| *name == key);
        let has_extension = |it: &str| path.to_ascii_lowercase().ends_with(it);
        let is_for_compiler = ["flags", "include", "defines", "variants"].contains(&key);
        Some(match (key, backend) {
            _ if is_option && !CompileOptions::keys_for(backend).contains(&key) => {
                (2, format!("{path} is built by the {backend} backend, which takes no `{key}`"))
            }
            ("bindings" | "specialize" | "validate" | "validator_flags", Backend::Vulkan) => {
                return None;
            }
            _ if matches!(kind, Kind::Prebuilt(_)) => (1, format!("{path} is already compiled")),
            _ if LINK_KEYS.contains(&key) && *kind != Kind::Linked => (
                0,
                format!(
                    "`{key}` needs `link = true` in a [[source]] entry, and {path} is embedded"
                ),
            ),
            ("entry_point", _) if !has_extension(".hlsl") => (0, format!("{path} is not HLSL")),
            ("include", Backend::Wgsl) if !has_wesl => {
                (0, "WGSL has no includes, and imports need the `wesl` feature".to_owned())
            }
            ("compiler", Backend::Wgsl) => (0, "the WGSL compiler is built in".to_owned()),
            _ if is_for_compiler && has_extension(".spvasm") => {
                (0, format!("{path} is assembled, and not compiled"))
            }
            _ => return None,
        })
    }
}
