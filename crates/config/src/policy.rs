//! The checked policy: which setting of a rule applies to which kernel.

use kernelsmith_context::Context;
use kernelsmith_model::{
    Backend, Error, Kernel, Level, Module, Reading, Result, Rule, SortedSet, UnknownName,
};

use crate::lints::Lints;
use crate::{FileSelector, Globs, Lint, OpcodePattern, Origin, Override, Table, Written};

#[derive(Debug, Default)]
pub struct Policy {
    pub lints: Lints,
    /// The overrides that apply to this build, in order.
    pub overrides: Vec<CheckedOverride>,
    /// The overrides whose `build` selector names only other builds.
    pub other_overrides: Vec<CheckedOverride>,
    /// The names of the script's builds, this one included. `None` if they are unknown.
    pub builds: Option<SortedSet<String>>,
    /// Why `deny` only warns, if it does.
    pub capped: Option<&'static str>,
    /// `KERNELSMITH_LINTS=deny`: what is not checked fails, and a baseline from another target or
    /// compiler excuses nothing.
    pub is_strict: bool,
    /// The crate is built as a dependency, by someone who cannot fix its overrides.
    pub is_dependency: bool,
}

/// A checked `[[override]]`.
#[derive(Debug)]
pub struct CheckedOverride {
    pub kernel: Globs,
    pub source: Vec<FileSelector>,
    pub backend: Globs,
    pub target: Globs,
    pub build: Globs,
    pub reason: String,
    pub lints: Lints,
    pub origin: Origin,
    pub shared: bool,
}

impl Policy {
    /// `devices` are those that `measure` lists.
    pub fn check(
        context: &Context,
        lints: Lints,
        overrides: Vec<Override>,
        build: &str,
        devices: &[String],
    ) -> Result<Self> {
        let checked = overrides.into_iter().map(|it| CheckedOverride::check(it, context, devices));
        let (checked, ()) = Error::both(Error::gather(checked), check_lints(&lints))?;
        let (overrides, other_overrides) =
            checked.into_iter().partition(|entry| entry.build.selects([build]));
        Ok(Self { lints, overrides, other_overrides, ..Self::default() })
    }

    /// What `[lints]` and each override of this build say of `rule`.
    pub fn settings_of(&self, rule: Rule) -> impl Iterator<Item = &Lint> {
        let tables = [&self.lints].into_iter().chain(self.overrides.iter().map(|it| &it.lints));
        tables.filter_map(move |lints| Some(&lints.get(&rule)?.value))
    }

    /// Whether `[lints]` or any override denies `rule`.
    pub fn denies(&self, rule: Rule) -> bool {
        let overrides = self.overrides.iter().chain(&self.other_overrides);
        let mut all = overrides.map(|entry| &entry.lints).chain([&self.lints]);
        all.any(|lints| lints.get(&rule).is_some_and(|it| it.value.level == Some(Level::Deny)))
    }

    /// The overrides that select a finding about `kernel` in `file`, in order. With no kernel, the
    /// finding is about the whole image. With no file, it lies where the kernel is defined.
    pub fn overrides_for(
        &self,
        reading: Reading<'_>,
        kernel: Option<&Kernel>,
        file: Option<&str>,
    ) -> Vec<&CheckedOverride> {
        let file = file.or_else(|| Some(&kernel?.location.as_ref()?.file));
        let selects = |entry: &&CheckedOverride| {
            entry.selects_backend_and_target(reading)
                && (entry.kernel.is_empty() || kernel.is_some_and(|it| entry.kernel.names(it)))
                && entry.selects_place(reading.module, file)
        };
        self.overrides.iter().filter(selects).collect()
    }
}

impl CheckedOverride {
    fn check(
        Override { keys, origin, shared }: Override,
        context: &Context,
        devices: &[String],
    ) -> Result<Self> {
        let mut mistakes = Vec::new();
        let source = keys.source.iter().map(|text| FileSelector::new(text, &context.workspace));
        let source = crate::keep(Error::gather(source), &mut mistakes);
        let mut keep = |globs: Result<Globs>| crate::keep(globs, &mut mistakes);
        let lower_case = |texts: &[Written<String>]| -> Vec<_> {
            texts.iter().map(|text| text.with(text.value.to_lowercase())).collect()
        };
        let checked = Self {
            kernel: keep(Globs::on_names(&keys.kernel)),
            source,
            backend: keep(check_backends(&lower_case(&keys.backend))),
            target: keep(check_targets(&lower_case(&keys.target), devices)),
            build: keep(Globs::on_names(&keys.build)),
            reason: keys.reason.unwrap_or_default(),
            lints: keys.lints,
            origin,
            shared,
        };
        if checked.reason.trim().is_empty() {
            let mistake = checked.origin.mistake("this override has no `reason`");
            mistakes
                .push(mistake.help("say why, for the report: `reason = \"outside the hot loop\"`"));
        }
        let size = checked.lints.get(&Rule::BinarySize);
        if let Some(lint) = size.filter(|lint| lint.value.total.is_some()) {
            let mistake = lint.origin.mistake("`total` is about the whole build, and no override");
            mistakes.push(mistake.help("set it under [lints]"));
        }
        if checked.lints.is_empty() {
            let mistake = checked.origin.mistake("this override sets no rule");
            mistakes.push(mistake.help("add one: `lints.register-spill = \"allow\"`"));
        }
        mistakes.extend(check_lints(&checked.lints).err());
        Error::all(mistakes).map(|()| checked)
    }

    /// A device's figures are selected by the device's name, or by the target of their image.
    pub fn selects_backend_and_target(&self, reading: Reading<'_>) -> bool {
        self.backend.selects([reading.module.backend.as_str()])
            && (self.target.is_empty()
                || self.target.matches(&reading.image.target.to_string())
                || reading.device().is_some_and(|device| self.target.matches(device)))
    }

    /// Whether `source` selects `module`, or the header `file` that a finding of it lies in.
    fn selects_place(&self, module: &Module, file: Option<&str>) -> bool {
        self.source.is_empty()
            || self.source.iter().any(|glob| {
                glob.matches_module(&module.name, &module.source)
                    || file.is_some_and(|file| glob.matches_file(file))
            })
    }
}

fn check_lints(lints: &Lints) -> Result<()> {
    let mut mistakes = Vec::new();
    for (rule, Written { value: lint, origin }) in lints {
        let foreign = lint.keys_foreign_to(rule).into_iter();
        mistakes.extend(foreign.map(|key| origin.mistake(format!("`{rule}` takes no `{key}`"))));
        if *rule == Rule::Occupancy && lint.limit > Some(100) {
            mistakes.push(origin.mistake("the limit of `occupancy` is a percentage, at most 100"));
        }
        for pattern in lint.require.iter().chain(&lint.forbid).flatten() {
            let refuse =
                |why| origin.mistake(format!("`{pattern}` is no pattern of opcodes: {why}"));
            mistakes.extend(OpcodePattern::parse(pattern).err().map(refuse));
        }
        if lint.block_size == Some(0) {
            mistakes.push(origin.mistake("a block has at least one thread"));
        }
    }
    Error::all(mistakes)
}

/// `unused-override` ignores backends and targets that are not being built, so a typo in their
/// names has to be caught here.
fn check_backends(texts: &[Written<String>]) -> Result<Globs> {
    for text in texts {
        let glob = Globs::on_names(std::slice::from_ref(text))?;
        if !Backend::ALL.iter().any(|backend| glob.matches(backend.as_str())) {
            let refuse =
                |unknown: UnknownName| text.origin.mistake(unknown.problem()).help(unknown.help());
            text.value.parse::<Backend>().map_err(refuse)?;
        }
    }
    Globs::on_names(texts)
}

fn check_targets(texts: &[Written<String>], devices: &[String]) -> Result<Globs> {
    const FAMILIES: &[&str] =
        &["sm_", "compute_", "gfx", "spirv64", "vulkan", "msl", "macos", "ios", "tvos", "source"];
    let canonical = texts.iter().map(|text| {
        let is_family = |start: &str| {
            FAMILIES.iter().any(|name| name.starts_with(start) || start.starts_with(name))
        };
        let glob = Globs::on_names(std::slice::from_ref(text))?;
        if text.value.split_once(['*', '?', '[']).is_some_and(|(start, _)| is_family(start))
            || devices.iter().any(|device| glob.matches(device))
        {
            return Ok(text.clone());
        }
        Ok(text.with(crate::targets::parse(text)?.to_string()))
    });
    Globs::on_names(&Error::gather(canonical)?)
}
