//! An `[[override]]`, and what it selects.

use std::slice;

use kernelsmith_context::Context;
use kernelsmith_model::{Backend, Kernel, Module, Reading, Result, Rule};

use crate::file_selector::FileSelector;
use crate::glob::{Globs, first_wildcard};
use crate::mistakes::Mistakes;
use crate::opcodes::OpcodePattern;
use crate::settings::{Lints, Override, Table};
use crate::targets;
use crate::written::{Origin, Written};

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

impl CheckedOverride {
    /// `devices` are those that `measure` lists.
    pub(super) fn check(
        Override { keys, origin, shared }: &Override,
        context: &Context,
        devices: &[String],
        mistakes: &mut Mistakes,
    ) -> Self {
        let source = FileSelector::check_all(&keys.source, &context.workspace, mistakes);
        let mut globs = |result: Result<Globs>| mistakes.value_of(result).unwrap_or_default();
        let checked = Self {
            kernel: globs(Globs::on_names(&keys.kernel)),
            source,
            backend: globs(backend_selector(&keys.backend)),
            target: globs(target_selector(&keys.target, devices)),
            build: globs(Globs::on_names(&keys.build)),
            reason: keys.reason.clone().unwrap_or_default(),
            lints: keys.lints.clone(),
            origin: origin.clone(),
            shared: *shared,
        };
        if checked.reason.trim().is_empty() {
            let help = "say why, for the report: `reason = \"outside the hot loop\"`";
            mistakes.add(origin.mistake("this override has no `reason`").help(help));
        }
        if let Some(lint) = keys.lints.get(&Rule::BinarySize)
            && lint.value.total.is_some()
        {
            let error = lint.origin.mistake("`total` is about the whole build, and no override");
            mistakes.add(error.help("set it under [lints]"));
        }
        if keys.lints.is_empty() {
            let help = "add one: `lints.register-spill = \"allow\"`";
            mistakes.add(origin.mistake("this override sets no rule").help(help));
        }
        check_lints(&keys.lints, mistakes);
        checked
    }

    /// Whether the override selects a finding about `kernel` that lies in `file`.
    pub(super) fn selects(
        &self,
        reading: Reading<'_>,
        kernel: Option<&Kernel>,
        file: Option<&str>,
    ) -> bool {
        self.selects_backend_and_target(reading)
            && (self.kernel.is_empty() || kernel.is_some_and(|kernel| self.kernel.names(kernel)))
            && self.selects_place(reading.module, file)
    }

    /// A device's figures are selected by the device's name, or by the target of their image.
    pub fn selects_backend_and_target(&self, reading: Reading<'_>) -> bool {
        if !self.backend.is_empty() && !self.backend.matches(reading.module.backend.as_str()) {
            return false;
        }
        self.target.is_empty()
            || self.target.matches(&reading.image.target.to_string())
            || reading.device().is_some_and(|device| self.target.matches(device))
    }

    /// Whether `source` selects `module`, or the header `file` that a finding of it lies in.
    fn selects_place(&self, module: &Module, file: Option<&str>) -> bool {
        for selector in &self.source {
            if selector.matches_module(&module.name, &module.source)
                || file.is_some_and(|file| selector.matches_file(file))
            {
                return true;
            }
        }
        self.source.is_empty()
    }
}

/// Checks `[lints]`, or the `lints` of an override.
pub(super) fn check_lints(lints: &Lints, mistakes: &mut Mistakes) {
    for (rule, Written { value: lint, origin }) in lints.as_slice() {
        for key in &lint.keys_foreign_to(rule) {
            mistakes.add(origin.mistake(format!("`{rule}` takes no `{key}`")));
        }
        if *rule == Rule::Occupancy && lint.limit > Some(100) {
            mistakes.add(origin.mistake("the limit of `occupancy` is a percentage, at most 100"));
        }
        check_opcode_patterns(lint.require.as_deref().unwrap_or(&[]), origin, mistakes);
        check_opcode_patterns(lint.forbid.as_deref().unwrap_or(&[]), origin, mistakes);
        if lint.block_size == Some(0) {
            mistakes.add(origin.mistake("a block has at least one thread"));
        }
        if let Some([x, y, z]) = lint.block
            && !(1..=1024).contains(&x.saturating_mul(y).saturating_mul(z))
        {
            mistakes
                .add(origin.mistake(format!("a block has 1 to 1024 threads, not {x} × {y} × {z}")));
        }
    }
}

fn check_opcode_patterns(patterns: &[String], origin: &Origin, mistakes: &mut Mistakes) {
    for pattern in patterns {
        if let Err(why) = OpcodePattern::parse(pattern) {
            mistakes.add(origin.mistake(format!("`{pattern}` is no pattern of opcodes: {why}")));
        }
    }
}

/// `unused-override` ignores backends and targets that are not being built, so a typo in their
/// names has to be caught here.
fn backend_selector(texts: &[Written<String>]) -> Result<Globs> {
    let mut lower_case = Vec::new();
    for text in texts {
        let text = text.with(text.value.to_lowercase());
        let glob = Globs::on_names(slice::from_ref(&text))?;
        if !Backend::ALL.iter().any(|backend| glob.matches(backend.as_str()))
            && let Err(unknown) = text.value.parse::<Backend>()
        {
            return Err(text.origin.unknown_name(&unknown));
        }
        lower_case.push(text);
    }
    Globs::on_names(&lower_case)
}

fn target_selector(texts: &[Written<String>], devices: &[String]) -> Result<Globs> {
    let mut canonical = Vec::new();
    let mut mistakes = Mistakes::default();
    for text in texts {
        let text = text.with(text.value.to_lowercase());
        if let Some(text) = mistakes.value_of(canonical_target(text, devices)) {
            canonical.push(text);
        }
    }
    mistakes.finish()?;
    Globs::on_names(&canonical)
}

/// A glob on targets or on `devices` stays as it is. Anything else must be a target.
fn canonical_target(mut text: Written<String>, devices: &[String]) -> Result<Written<String>> {
    let glob = Globs::on_names(slice::from_ref(&text))?;
    if !is_glob_on_targets(&text.value) && !devices.iter().any(|device| glob.matches(device)) {
        text.value = targets::parse(&text)?.to_string();
    }
    Ok(text)
}

/// Whether `text` has a wildcard, and what precedes it can start the name of a target.
fn is_glob_on_targets(text: &str) -> bool {
    const FAMILIES: &[&str] =
        &["sm_", "compute_", "gfx", "spirv64", "vulkan", "msl", "macos", "ios", "tvos", "source"];
    let Some(wildcard) = first_wildcard(text) else { return false };
    let start = &text[..wildcard];
    FAMILIES.iter().any(|family| family.starts_with(start) || start.starts_with(family))
}
