//! The names of the builds of a script, which share one policy file.
//!
//! A build cannot see the builds that run after it, so only the `builds` setting can list them. The
//! names decide nothing but whether a warning is given.

use kernelsmith_context::Context;
use kernelsmith_model::SortedSet;

use crate::written::Written;

/// The default name of a build.
pub const DEFAULT_NAME: &str = "kernels";

/// The name of a per-build file: `stem.extension`, or `stem-build.extension` for a named build.
pub fn file_name(stem: &str, build: &str, extension: &str) -> String {
    match build {
        DEFAULT_NAME => format!("{stem}.{extension}"),
        _ => format!("{stem}-{build}.{extension}"),
    }
}

/// The names of the script's builds, if they are known. `own` is the name of this build, and
/// `declared` the `builds` setting.
///
/// Without that setting, an unnamed build takes itself for the only one. A named build probably has
/// siblings, and a partial build of a crate does not run the crate's script at all.
pub(crate) fn names(
    context: &Context,
    own: &str,
    declared: &[Written<String>],
    is_partial: bool,
) -> Option<SortedSet<String>> {
    let mut names = SortedSet::new();
    for name in declared {
        names.insert(name.value.clone());
    }
    let is_missing = names.insert(own.to_owned());
    let Some(first) = declared.first() else {
        let skips_script = is_partial && context.workspace.root.join("Cargo.toml").exists();
        return if own == DEFAULT_NAME && !skips_script { Some(names) } else { None };
    };
    if is_missing {
        first.origin.warn(context, &format!("`builds` lacks this build, `{own}`"));
    }
    Some(names)
}
