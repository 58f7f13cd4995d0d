//! Whether an exported module is what a compiler would make now, and if not, why not.

use kernelsmith_backend::{Artifact, Backends};
use kernelsmith_config::plan::{PlannedModule, Unit};
use kernelsmith_config::{Config, Origin, TargetList};
use kernelsmith_context::{Context, Variable};
use kernelsmith_model::json::JsonText;
use kernelsmith_model::{Backend, Module, Rule, SortedMap, SortedSet, Target};

use super::binaries;
use super::headers::Headers;
use super::manifest::{self, ExportedModule, Manifest};

pub(super) enum Outcome<'a> {
    Current(&'a ExportedModule, Vec<Artifact>),
    /// The exported code is sound, and a compiler would do better. The text says why.
    Fallback(&'a ExportedModule, Vec<Artifact>, String),
    /// The module is for other targets or compilers, so the exporting compiler would not build it either.
    OutOfRange,
    Differs(Vec<String>),
}

/// Compares an export with what this build would compile.
pub struct Comparison<'a> {
    pub(super) backends: Backends,
    pub(super) context: &'a Context,
    pub(super) config: &'a Config,
    pub(super) manifest: &'a Manifest,
    headers: Headers<'a>,
    unmeasured_rule: &'a dyn Fn(&Module) -> Option<Rule>,
}

/// The targets that a module is asked for, each as it is written.
struct Wanted {
    names: Vec<String>,
    /// The variable that chose the targets, if one did. An export with more targets serves it too.
    variable: Option<Variable>,
}

impl<'a> Comparison<'a> {
    /// `unmeasured_rule` names a rule whose figures a module lacks.
    pub fn new(
        backends: Backends,
        context: &'a Context,
        config: &'a Config,
        manifest: &'a Manifest,
        unmeasured_rule: &'a dyn Fn(&Module) -> Option<Rule>,
    ) -> Self {
        Self {
            backends,
            context,
            config,
            manifest,
            headers: Headers::new(backends, context, config, &manifest.system_headers),
            unmeasured_rule,
        }
    }

    pub(super) fn of(&self, module: &PlannedModule<'_>) -> Outcome<'a> {
        let unit = module.unit;
        let wanted = self.wanted(unit);
        let version = self.manifest.compiler_version(unit.backend);
        if wanted.names.is_empty() || !unit.suits_compiler(version) {
            return Outcome::OutOfRange;
        }
        let Some(entry) = self.manifest.entry_for(unit, self.context) else {
            return Outcome::Differs(vec![format!("{} was not exported", unit.origin)]);
        };
        let mut reasons = self.other_settings(module, entry);
        reasons.append(&mut self.other_dependencies(unit.backend, entry));
        reasons.append(&mut entry.other_variables(self.backends, self.context));
        reasons.append(&mut self.headers.differences(entry));
        if entry.lacks_feature_macros {
            reasons.push(format!(
                "kernelsmith 0.1 compiled {} without the macros of a target such as sm_90a",
                unit.origin
            ));
        }
        let mut artifacts = Vec::new();
        for at in 0..entry.images.len() {
            match self.artifact(entry, at) {
                Ok(artifact) => artifacts.push(artifact),
                Err(why) => reasons.push(why),
            }
        }

        let mut shortcomings = Vec::new();
        match wanted.difference(&entry.targets) {
            Some(why) if reasons.is_empty() && wanted.can_run(&entry.module) => {
                shortcomings.push(format!("{why}, which runs there"));
            }
            Some(why) => reasons.insert(0, why),
            None => {}
        }
        if let Some(rule) = self.lacks_figures_for(entry) {
            let why = format!("the export lacks what `{rule}` needs");
            if self.config.policy.is_strict { reasons.push(why) } else { shortcomings.push(why) }
        }
        if let Some(variable) = local_copy(self.context, self.config, unit.backend) {
            shortcomings.push(format!("{variable} names a copy that the export was not made from"));
        }
        if !reasons.is_empty() {
            Outcome::Differs(reasons)
        } else if shortcomings.is_empty() {
            Outcome::Current(entry, artifacts)
        } else {
            Outcome::Fallback(entry, artifacts, shortcomings.join("; "))
        }
    }

    /// A rule of the policy that only a compiler could check for `entry`.
    fn lacks_figures_for(&self, entry: &ExportedModule) -> Option<Rule> {
        let policy = &self.config.policy;
        // A library's users do not wait for a compiler on behalf of its policy.
        if policy.is_dependency && !policy.is_strict {
            return None;
        }
        if entry.symbols_unknown && policy.denies(Rule::UndefinedSymbol) {
            return Some(Rule::UndefinedSymbol);
        }
        (self.unmeasured_rule)(&entry.module)
    }

    fn wanted(&self, unit: &Unit) -> Wanted {
        let own = unit.targets.clone();
        let named = own.or_else(|| {
            let named = self.backends.named_targets(unit.backend, self.context, self.config);
            let version = self.manifest.compiler_version(unit.backend);
            self.config.backend(unit.backend).with_targets_for(version, named)
        });
        let mut wanted = match &named {
            Some(list) => Wanted::of(list),
            None => self.as_exported(unit),
        };
        wanted.names.retain(|name| match name.parse() {
            Ok(target) => unit.is_for(&target),
            Err(_) => true,
        });
        wanted
    }

    /// With no target named, those that the unit had, or else those that its backend had.
    fn as_exported(&self, unit: &Unit) -> Wanted {
        let mut targets = Vec::new();
        if let Some(own) = self.manifest.entry_for(unit, self.context) {
            targets.extend_from_slice(&own.targets);
        } else {
            for entry in &self.manifest.modules {
                if entry.module.backend == unit.backend {
                    targets.extend_from_slice(&entry.targets);
                }
            }
        }
        // An Apple platform is chosen by the Rust target, and code for another cannot be loaded.
        let is_apple = |target: &Target| matches!(target, Target::Apple(_));
        if let Ok(driver) = self.backends.driver(unit.backend) {
            let own = (driver.prediction.default_targets)(&self.context.platform);
            let is_lacking = |target: &Target| is_apple(target) && !targets.contains(target);
            if own.iter().any(is_lacking) && targets.iter().all(is_apple) {
                targets = own;
            }
        }
        Wanted { names: names_of(&targets), variable: None }
    }

    fn other_settings(&self, module: &PlannedModule<'_>, entry: &ExportedModule) -> Vec<String> {
        let now = manifest::settings_of(self.context, module);
        let mut reasons = Vec::new();
        for source in &all_keys(&now, &entry.settings) {
            let (Some(now), Some(then)) = (now.get(source), entry.settings.get(source)) else {
                reasons.push(format!("{source} has joined or left `{}`", module.unit.name));
                continue;
            };
            for key in &all_keys(now, then) {
                if now.get(key) != then.get(key) {
                    let now = show_setting(now.get(key));
                    let then = show_setting(then.get(key));
                    reasons.push(format!("`{key}` is {now}, and was {then}"));
                }
            }
        }
        reasons
    }

    fn other_dependencies(&self, backend: Backend, entry: &ExportedModule) -> Vec<String> {
        let now = self.headers.dependencies_of(backend);
        let then = &entry.dependencies;
        let mut reasons = Vec::new();
        for name in &all_keys(&now, then) {
            if now.get(name) != then.get(name) {
                let now = now.get(name).map_or("not set", String::as_str);
                let then = then.get(name).map_or("not set", String::as_str);
                reasons.push(format!("the dependency `{name}` is {now}, and was {then}"));
            }
        }
        reasons
    }

    fn artifact(&self, entry: &ExportedModule, at: usize) -> Result<Artifact, String> {
        let mut image = entry.module.images[at].clone();
        let file = self.config.export.folder.join(&image.file);
        let bytes = binaries::read(self.context, &file, entry.ranges.get(&at), &entry.images[at])?;
        let wanted = &self.config.backend(entry.module.backend).measure;
        image
            .measurements
            .retain(|measured| wanted.iter().any(|device| device.value == measured.device));
        Ok(Artifact { image, bytes })
    }
}

/// The variable that replaces one of the backend's dependencies with a local copy, if one does.
pub(super) fn local_copy(context: &Context, config: &Config, backend: Backend) -> Option<Variable> {
    for commit in &config.dependencies {
        if commit.is_for(backend) && context.env.get(&commit.variable()).is_some() {
            return Some(commit.variable());
        }
    }
    None
}

fn all_keys<V>(a: &SortedMap<String, V>, b: &SortedMap<String, V>) -> SortedSet<String> {
    let mut keys = SortedSet::new();
    for key in a.keys() {
        keys.insert(key.clone());
    }
    for key in b.keys() {
        keys.insert(key.clone());
    }
    keys
}

fn show_setting(value: Option<&JsonText>) -> &str {
    value.map_or("not set", |json| &json.0)
}

fn names_of(targets: &[Target]) -> Vec<String> {
    let mut names = Vec::new();
    for target in targets {
        names.push(target.to_string());
    }
    names
}

impl Wanted {
    fn of(list: &TargetList) -> Self {
        let mut wanted = Self { names: Vec::new(), variable: None };
        for choice in &list.0 {
            wanted.names.push(choice.value.to_string());
            if let Origin::Variable(variable) = &choice.origin
                && wanted.variable.is_none()
            {
                wanted.variable = Some(variable.clone());
            }
        }
        wanted
    }

    /// Whether a variable names the user's GPUs, and each can run one of the module's images.
    fn can_run(&self, module: &Module) -> bool {
        let is_served = |name: &String| {
            name.parse()
                .is_ok_and(|gpu| module.images.iter().any(|image| image.target.serves(&gpu)))
        };
        self.variable.is_some() && self.names.iter().all(is_served)
    }

    fn difference(&self, exported: &[Target]) -> Option<String> {
        let exported = SortedSet::from_iter(names_of(exported));
        let wanted = SortedSet::from_iter(self.names.clone());
        let now = wanted.as_slice().join(", ");
        let then = exported.as_slice().join(", ");
        match &self.variable {
            Some(variable) if !wanted.is_subset(&exported) => {
                Some(format!("{variable} asks for {now}, and the export has {then}"))
            }
            None if wanted != exported => Some(format!("the targets are {now}, and were {then}")),
            _ => None,
        }
    }
}
