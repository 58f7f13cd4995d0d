//! The checked policy: which setting of a rule applies to which kernel.

use super::lints::Lints;
use super::{Globs, Origin, Override, Table, Written};
use crate::error::{Error, Result};
use crate::model::{Backend, Kernel, Reading, Rule, UnknownName};

#[derive(Debug, Default)]
pub(crate) struct Policy {
    pub(crate) lints: Lints,
    /// The overrides that apply to this build, in order.
    pub(crate) overrides: Vec<CheckedOverride>,
    /// Why `deny` only warns, if it does.
    pub(crate) capped: Option<&'static str>,
}

/// A checked `[[override]]`.
#[derive(Debug)]
pub(crate) struct CheckedOverride {
    pub(crate) kernel: Globs,
    pub(crate) source: Globs,
    pub(crate) backend: Globs,
    pub(crate) target: Globs,
    pub(crate) reason: String,
    pub(crate) lints: Lints,
    pub(crate) origin: Origin,
    pub(crate) shared: bool,
}

impl Policy {
    pub(super) fn check(lints: Lints, overrides: Vec<Override>, build: &str) -> Result<Self> {
        let checked = overrides.into_iter().map(|entry| CheckedOverride::check(entry, build));
        let (overrides, ()) = Error::both(Error::gather(checked), check_lints(&lints))?;
        Ok(Self { lints, overrides: overrides.into_iter().flatten().collect(), capped: None })
    }

    /// The overrides that select `kernel`, in order. With no kernel, the overrides of the whole image.
    pub(crate) fn overrides_for(
        &self,
        reading: Reading<'_>,
        kernel: Option<&Kernel>,
    ) -> Vec<&CheckedOverride> {
        self.overrides.iter().filter(|entry| entry.selects(reading, kernel)).collect()
    }
}

impl CheckedOverride {
    /// `None` if the override is for another build of the same script.
    fn check(Override { keys, origin, shared }: Override, build: &str) -> Result<Option<Self>> {
        let mut mistakes = Vec::new();
        let mut keep =
            |globs: Result<Globs>| globs.map_err(|e| mistakes.push(e)).unwrap_or_default();
        let lower_case = |texts: &[Written<String>]| -> Vec<_> {
            texts.iter().map(|text| text.with(text.value.to_lowercase())).collect()
        };
        let builds = keep(Globs::on_names(&keys.build));
        let checked = Self {
            kernel: keep(Globs::on_names(&keys.kernel)),
            source: keep(Globs::on_paths(&keys.source)),
            backend: keep(check_backends(&lower_case(&keys.backend))),
            target: keep(check_targets(&lower_case(&keys.target))),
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
        if checked.lints.is_empty() {
            let mistake = checked.origin.mistake("this override sets no rule");
            mistakes.push(mistake.help("add one: `lints.register-spill = \"allow\"`"));
        }
        mistakes.extend(check_lints(&checked.lints).err());
        Error::all(mistakes).map(|()| builds.selects([build]).then_some(checked))
    }

    /// With no `kernel`, only an override without a `kernel` selector selects.
    pub(crate) fn selects(&self, reading: Reading<'_>, kernel: Option<&Kernel>) -> bool {
        self.selects_image(reading)
            && self.kernel.selects(kernel.into_iter().flat_map(Kernel::spellings))
    }

    /// Whether the override would select a kernel of the right name in this image.
    pub(crate) fn selects_image(&self, reading: Reading<'_>) -> bool {
        let module = reading.module;
        self.backend.selects([module.backend.as_str()])
            && self.selects_source(&module.source, &module.name)
            && self.selects_target(reading)
    }

    /// A device's figures are selected by the device's name, or by the target of their image.
    pub(crate) fn selects_target(&self, reading: Reading<'_>) -> bool {
        self.target.is_empty()
            || self.target.matches(&reading.image.target.to_string())
            || reading.device().is_some_and(|device| self.target.matches(device))
    }

    pub(crate) fn selects_source(&self, path: &str, module: &str) -> bool {
        self.source.selects([module]) || self.source.covers(path)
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

fn check_targets(texts: &[Written<String>]) -> Result<Globs> {
    const FAMILIES: &[&str] =
        &["sm_", "compute_", "gfx", "spirv64", "vulkan", "msl", "macos", "ios", "tvos", "source"];
    let canonical = texts.iter().map(|text| {
        let is_family = |start: &str| {
            FAMILIES.iter().any(|name| name.starts_with(start) || start.starts_with(name))
        };
        if text.value.split_once(['*', '?', '[']).is_some_and(|(start, _)| is_family(start)) {
            return Ok(text.clone());
        }
        Ok(text.with(super::targets::parse(text)?.to_string()))
    });
    Globs::on_names(&Error::gather(canonical)?)
}
