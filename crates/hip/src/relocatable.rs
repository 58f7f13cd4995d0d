//! Whether a unit's device code may call into other files, and so is left to the linker.

use kernelsmith_backend::c::flags;
use kernelsmith_backend::libraries::RDC_ADVICE;
use kernelsmith_config::plan::Unit;
use kernelsmith_context::Context;
use kernelsmith_model::{Error, ErrorCode, Result};

use crate::variables;

pub(crate) const RELOCATABLE: &str = "-fgpu-rdc";

/// The flag that the setting `rdc` stands for.
pub(crate) fn rdc_flag(unit: &Unit) -> Option<&'static str> {
    unit.wants_rdc().then_some(RELOCATABLE)
}

/// By the settings, a response file or hipcc's variable.
pub(crate) fn is_relocatable(unit: &Unit, context: &Context) -> bool {
    if unit.is_for_host() {
        return false;
    }
    let mut all = unit.options.flags.clone();
    all.append(&mut flags::split(&variables::appended_flags(context)));
    let all = flags::with_response_files(&all, &context.workspace.root);
    match all.iter().rfind(|flag| flag.ends_with("gpu-rdc")) {
        Some(last) => last == RELOCATABLE,
        None => unit.wants_rdc(),
    }
}

/// Adds advice to the `error` of a compile that has `printed` this, if a device link would cure it.
pub(crate) fn with_advice(error: Error, printed: &str) -> Error {
    let signs = ["undefined hidden symbol", "undefined protected symbol"];
    if signs.iter().any(|sign| printed.contains(sign)) { error.help(RDC_ADVICE) } else { error }
}

pub(crate) fn refuse_relocatable(unit: &Unit, context: &Context) -> Result<()> {
    if !is_relocatable(unit, context) {
        return Ok(());
    }
    let title = format!(
        "{} cannot be embedded with `{RELOCATABLE}`, which leaves its code to the linker",
        unit.source
    );
    Err(Error::new(ErrorCode::InvalidConfig, title)
        .help("give it `link = true`, or leave the flag out"))
}
