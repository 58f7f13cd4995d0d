//! Warns of settings that apply to none of the files that they were written for.
//!
//! A script's builds share their settings, so a setting that fits no file of this build is also
//! tried on the files on disk.

use kernelsmith_context::{Context, Workspace};
use kernelsmith_model::{Backend, Target};

use super::discover::SourceFile;
use super::hooks::Transform;
use super::host_code::HostLanguage;
use super::languages::{Languages, wesl_is_off_text};
use super::modules::Plan;
use super::treatment::{Treatment, is_source};
use super::unit::{Kind, Unit};
use super::walk::Walk;
use crate::checked::SourceConfig;
use crate::config::Config;
use crate::glob::Globs;
use crate::settings::{CompileOptions, Table, keys_without};
use crate::targets::TargetChoice;
use crate::written::{Origin, Written, warn_author};

const LINK_KEYS: &[&str] = &["rdc", "static_runtime", "libraries", "library_dirs", "whole_archive"];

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
        self.check_exclusions(found);
        for entry in &self.config.sources {
            self.check_entry(entry, found);
        }
        if !self.config.has_other_builds() {
            self.check_backend_tables(found);
        }
    }

    fn check_exclusions(&self, found: &[SourceFile]) {
        for (text, glob) in self.config.exclude.each() {
            if found.iter().any(|file| glob.covers_or_names(&file.path))
                || self.matches_on_disk(text.value, &glob)
            {
                continue;
            }
            let help = "paths are relative to Cargo.toml, and `**/name` is a folder at any depth";
            let problem = format!("the `exclude` glob `{}` matches no file; {help}", text.value);
            text.origin.warn(self.context, &problem);
        }
    }

    fn check_entry(&self, entry: &SourceConfig, found: &[SourceFile]) {
        let mut uses = Vec::new();
        for file in found {
            if entry.files.covers(&file.path) {
                self.add_uses(&file.path, &mut uses);
            }
        }
        if self.problems_of(entry, &uses).is_empty() {
            return;
        }
        let workspace = &self.context.workspace;
        for glob in entry.files.patterns() {
            let mut walk = Walk::near(workspace, glob.value.as_str());
            while let Some(path) = walk.next_file(workspace) {
                if entry.files.covers(&path) {
                    self.add_uses(&path, &mut uses);
                }
            }
        }
        for problem in &self.problems_of(entry, &uses) {
            entry.origin.warn(self.context, problem);
        }
    }

    pub(super) fn check_transforms(&self, transforms: &[Transform], plan: &Plan) {
        for Transform { glob: text, .. } in transforms {
            let portable = Written::in_builder(self.context.workspace.portable(text.as_str()));
            let Ok(glob) = Globs::on_path(&portable) else { continue };
            let is_selected =
                |unit: &Unit| !unit.kind.is_prebuilt() && glob.covers_or_names(&unit.origin);
            if plan.units.iter().any(is_selected)
                || plan.left_out.iter().any(|file| glob.covers_or_names(&file.source))
                || (self.config.has_other_builds() && self.matches_on_disk(&portable.value, &glob))
            {
                continue;
            }
            let problem = format!(
                "the `transform` glob `{text}` matches no source, so its hook is never called; paths are relative to Cargo.toml"
            );
            Origin::Builder.warn(self.context, &problem);
        }
    }

    fn check_backend_tables(&self, found: &[SourceFile]) {
        let mut all_uses = Vec::new();
        for file in found {
            self.add_uses(&file.path, &mut all_uses);
        }
        // A disabled entry's files may be what a key is for, and may not be selected at all.
        let links =
            self.config.sources.iter().any(|entry| entry.link == Some(true) || entry.is_for_host);
        for &backend in Backend::ALL {
            let settings = self.config.backend(backend);
            if !settings.enabled {
                continue;
            }
            let mut uses = Vec::new();
            for file in &all_uses {
                if file.backend == backend && !file.kind.is_prebuilt() {
                    uses.push(FileUse { path: file.path.clone(), ..*file });
                }
            }
            let mut keys = keys_of(&settings.options);
            if settings.compiler.is_some() {
                keys.push("compiler");
            }
            if links {
                keys = keys_without(&keys, LINK_KEYS);
            }
            for key in &keys {
                if let Some(why) = why_unused(key, &uses) {
                    warn_author(
                        self.context,
                        format!("`{key}` under [{backend}] has no effect: {why}"),
                    );
                }
            }
        }
    }

    /// A message for each part of `entry` that has no effect on `uses`.
    fn problems_of(&self, entry: &SourceConfig, uses: &[FileUse]) -> Vec<String> {
        if entry.backends.as_ref().is_some_and(Vec::is_empty) {
            return vec!["`backend` is empty, so the entry's files are never built".to_owned()];
        }
        let is_host_file = |file: &FileUse| HostLanguage::of(&file.path).is_some();
        if entry.is_for_host && !uses.is_empty() && !uses.iter().any(is_host_file) {
            return vec![
                "this [[source]] entry has no effect: `host = true` is for C and C++ files"
                    .to_owned(),
            ];
        }
        if uses.is_empty() {
            let globs = entry.files.patterns();
            if globs.iter().any(|glob| Workspace::is_generated(glob.value.as_str())) {
                // The file may be yet to come.
                return Vec::new();
            }
            let problem = "this [[source]] entry has no effect: `files` matches no kernel source, and a header has no settings of its own";
            return vec![problem.to_owned()];
        }

        let mut problems = Vec::new();
        let mut report = |key: &str, why: Option<String>| {
            if let Some(why) = why {
                problems.push(format!("`{key}` in this [[source]] entry has no effect: {why}"));
            }
        };
        for key in &keys_of(&entry.options) {
            report(key, why_unused(key, uses));
        }
        if entry.variants.is_some() {
            report("variants", why_unused("variants", uses));
        }
        if let Some(list) = &entry.targets {
            for choice in &list.0 {
                if let TargetChoice::Exactly(target) = &choice.value {
                    report("targets", self.why_target_unused("targets", target, uses));
                }
            }
        }
        let range = &entry.range;
        if let Some(min) = &range.min {
            report("min_target", self.why_target_unused("min_target", min, uses));
        }
        if let Some(max) = &range.max {
            report("max_target", self.why_target_unused("max_target", max, uses));
        }
        if let (Some(min), Some(max)) = (&range.min, &range.max)
            && min > max
            && !range.contains(min)
        {
            let problem =
                "`min_target` is above `max_target`, so the entry's files are never built";
            problems.push(problem.to_owned());
        }
        problems
    }

    /// Why it has no effect on `uses` that `key` names `target`, if it has none.
    fn why_target_unused(&self, key: &str, target: &Target, uses: &[FileUse]) -> Option<String> {
        if let Some(why) = why_unused(key, uses) {
            return Some(why);
        }
        for file in uses {
            let Ok(language) = self.languages.enabled(file.backend) else { return None };
            if (language.accepts)(target) {
                return None;
            }
        }
        Some(format!("`{target}` is no target of the {} backend", uses[0].backend))
    }

    /// Adds each way in which `path` is built when it is enabled.
    fn add_uses(&self, path: &str, uses: &mut Vec<FileUse>) {
        if !is_source(self.config, self.languages, path) {
            return;
        }
        let treatment = Treatment::of(path, self.config, self.languages);
        for &backend in &treatment.backends() {
            let can_link = self.languages.enabled(backend).is_ok_and(|language| language.links);
            uses.push(FileUse {
                path: path.to_owned(),
                backend,
                kind: treatment.kind(can_link).unwrap_or(Kind::Linked),
                has_wesl: self.languages.has_wesl,
            });
        }
    }

    /// Whether `glob`, which is spelt `text`, matches a file of the crate.
    fn matches_on_disk(&self, text: &str, glob: &Globs) -> bool {
        let workspace = &self.context.workspace;
        let mut walk = Walk::near(workspace, text);
        while let Some(path) = walk.next_file(workspace) {
            if glob.covers_or_names(&path) {
                return true;
            }
        }
        false
    }
}

/// The keys that are set, except for `rdc = false`, which is true of any file.
fn keys_of(options: &CompileOptions) -> Vec<&'static str> {
    let keys = options.keys_set();
    if options.rdc == Some(false) { keys_without(&keys, &["rdc"]) } else { keys }
}

/// Why `key` has no effect on any of `uses`, if there are some and it has none.
fn why_unused(key: &str, uses: &[FileUse]) -> Option<String> {
    // The file that comes closest to taking the key says the most.
    let mut closest: Option<(Miss, String)> = None;
    for file in uses {
        let (miss, why) = file.why_ignores(key)?;
        if closest.as_ref().is_none_or(|(nearest, _)| miss < *nearest) {
            closest = Some((miss, why));
        }
    }
    Some(closest?.1)
}

/// What keeps a file from taking a key, the least first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Miss {
    Detail,
    Prebuilt,
    Backend,
}

impl FileUse {
    /// Why the file ignores `key`, if it does.
    fn why_ignores(&self, key: &str) -> Option<(Miss, String)> {
        let Self { path, backend, kind, .. } = self;
        if CompileOptions::KEYS.contains(&key) && !CompileOptions::takes(backend, key) {
            let why = format!("{path} is built by the {backend} backend, which takes no `{key}`");
            return Some((Miss::Backend, why));
        }
        let is_for_any_spirv =
            matches!(key, "bindings" | "specialize" | "validate" | "validator_flags");
        if is_for_any_spirv && *backend == Backend::Vulkan {
            return None;
        }
        if kind.is_prebuilt() {
            return Some((Miss::Prebuilt, format!("{path} is already compiled")));
        }
        Some((Miss::Detail, self.why_source_ignores(key)?))
    }

    /// As [`why_ignores`](Self::why_ignores), for a source whose backend has the key.
    fn why_source_ignores(&self, key: &str) -> Option<String> {
        let path = &self.path;
        let lower_case = path.to_ascii_lowercase();
        let has_extension = |extension: &str| lower_case.ends_with(extension);
        let is_wgsl = self.backend == Backend::Wgsl;
        Some(match key {
            _ if LINK_KEYS.contains(&key) && self.kind != Kind::Linked => {
                format!("`{key}` needs `link = true` in a [[source]] entry, and {path} is embedded")
            }
            "entry_point" if !has_extension(".hlsl") && !has_extension(".slang") => {
                format!("{path} is not HLSL or Slang")
            }
            "include" if is_wgsl && !self.has_wesl => {
                wesl_is_off_text("WGSL has no includes, and imports need")
            }
            "compiler" if is_wgsl => "the WGSL compiler is built in".to_owned(),
            "flags" | "include" | "defines" | "variants" if has_extension(".spvasm") => {
                format!("{path} is assembled, and not compiled")
            }
            _ => return None,
        })
    }
}
