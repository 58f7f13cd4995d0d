//! `unused-override`: an override that selects no kernel, and so guards nothing.

use super::{Breach, Check, Definition};
use crate::config::CheckedOverride;
use crate::lint::LintInput;
use crate::model::{Kernel, Level, Module, suggestion};

pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Special };

pub(in crate::lint) fn check(input: LintInput<'_>, entry: &CheckedOverride) -> Option<Breach> {
    if entry.shared
        || input.modules.iter().any(|module| may_select(entry, module))
        || is_for_something_unbuilt(input, entry)
    {
        return None;
    }
    let kernels =
        input.modules.iter().flat_map(Module::measured_images).flat_map(|image| &image.kernels);
    let near =
        entry.kernel.patterns().next().and_then(|glob| {
            suggestion(glob.value.trim_matches('*'), kernels.map(Kernel::base_name))
        });
    Some(Breach {
        message: format!("the override \"{}\" matches no kernel", entry.reason),
        help: Some(match near {
            Some(name) => format!("did you mean `{name}`? If not, remove the override"),
            None => "remove it; if it is for another build of this script, name that in `build`"
                .to_owned(),
        }),
        location: entry.origin.location().cloned(),
    })
}

fn may_select(entry: &CheckedOverride, module: &Module) -> bool {
    module.readings().any(|reading| {
        let selects = |kernel| entry.selects(reading, kernel);
        selects(None)
            || reading.kernels().iter().map(Some).any(selects)
            || reading.image.kernels_unknown && entry.selects_image(reading)
    })
}

/// Whether the override's kernels may be in what this build leaves out: a backend, a target or a source.
fn is_for_something_unbuilt(input: LintInput<'_>, entry: &CheckedOverride) -> bool {
    let of_its_backends =
        || input.modules.iter().filter(|module| entry.backend.selects([module.backend.as_str()]));
    let mut left_out =
        input.left_out.iter().filter(|source| entry.backend.selects([source.backend.as_str()]));
    !of_its_backends().flat_map(Module::readings).any(|it| entry.selects_target(it))
        || left_out.any(|source| entry.selects_source(&source.source, &source.name))
}
