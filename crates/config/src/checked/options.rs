//! The keys that a backend's table and a `[[source]]` entry have in common.

use kernelsmith_context::Context;
use kernelsmith_model::Result;

use crate::cargo::features;
use crate::mistakes::Mistakes;
use crate::settings::{BackendKeys, CompileOptions};
use crate::targets::TargetList;
use crate::written::Origin;

/// What `enabled` and `feature` say together.
pub(super) fn is_enabled(keys: &BackendKeys, context: &Context, mistakes: &mut Mistakes) -> bool {
    if let Some(feature) = &keys.feature
        && mistakes.value_of(features::is_on(feature, context)) != Some(true)
    {
        return false;
    }
    keys.enabled.unwrap_or(true)
}

pub(super) fn target_list(keys: &BackendKeys) -> Result<Option<TargetList>> {
    let Some(texts) = &keys.targets else { return Ok(None) };
    let origin = texts.first().map_or(&Origin::Builder, |text| &text.origin);
    Ok(Some(TargetList::parse(texts, origin)?))
}

/// Spells the include folders as compilers are given them, so that no cache key holds the
/// checkout's path.
pub(super) fn make_portable(options: &mut CompileOptions, context: &Context) {
    for folder in &mut options.include {
        *folder = context.workspace.argument(&context.workspace.portable(folder.as_path()));
    }
}
