//! `unused-override`: an override that selects no kernel, and so guards nothing.

use super::{Breach, Check, Definition};
use crate::config::Exception;
use crate::lint::Case;
use crate::model::{Kernel, Level, Module, suggestion};

pub(super) const RULE: Definition =
    Definition { level: Level::Warn, limit: 0, check: Check::Special };

pub(in crate::lint) fn check(case: Case<'_>, exception: &Exception) -> Option<Breach> {
    if exception.shared
        || case.modules.iter().any(|module| may_select(exception, module))
        || is_for_something_unbuilt(case, exception)
    {
        return None;
    }
    let kernels =
        case.modules.iter().flat_map(Module::measured_images).flat_map(|image| &image.kernels);
    let near =
        exception.kernel.patterns().next().and_then(|glob| {
            suggestion(glob.value.trim_matches('*'), kernels.map(Kernel::base_name))
        });
    Some(Breach {
        message: format!("the override \"{}\" matches no kernel", exception.reason),
        help: Some(match near {
            Some(name) => format!("did you mean `{name}`? If not, remove the override"),
            None => "remove it; if it is for another build of this script, name that in `build`"
                .to_owned(),
        }),
        location: exception.origin.location().cloned(),
    })
}

fn may_select(exception: &Exception, module: &Module) -> bool {
    module.measured_images().any(|image| {
        let selects = |kernel| exception.selects(module, Some(&image.target), kernel);
        let is_place = || exception.selects_place(module, Some(&image.target));
        selects(None)
            || image.kernels.iter().map(Some).any(selects)
            || image.kernels_unknown && is_place()
    })
}

/// Whether its kernels may be in what this build leaves out: a backend, a target or a source.
fn is_for_something_unbuilt(case: Case<'_>, exception: &Exception) -> bool {
    let of_its_backends = || {
        case.modules.iter().filter(|module| exception.backend.selects([module.backend.as_str()]))
    };
    let mut targets =
        of_its_backends().flat_map(Module::measured_images).map(|image| image.target.to_string());
    let mut left_out =
        case.left_out.iter().filter(|source| exception.backend.selects([source.backend.as_str()]));
    !targets.any(|target| exception.target.selects([&*target]))
        || left_out.any(|source| exception.selects_source(&source.source, &source.name))
}
