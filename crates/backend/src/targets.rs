//! Targets of backends whose code is portable across devices.

use kernelsmith_config::{TargetChoice, TargetList};
use kernelsmith_model::{Backend, Error, ErrorCode, Result, Target};

/// `wanted`, or else `default`. `native` is an error, because no target depends on the GPU.
pub fn portable(
    backend: Backend,
    wanted: Option<&TargetList>,
    default: Target,
) -> Result<Vec<Target>> {
    let Some(TargetList(choices)) = wanted else { return Ok(vec![default]) };
    let mut targets = Vec::new();
    let mut errors = Vec::new();
    for choice in choices {
        match &choice.value {
            TargetChoice::Exactly(target) => targets.push(target.clone()),
            TargetChoice::Native => {
                let title = format!("the {backend} backend has no `native` target");
                let help = format!("its code suits every GPU; the default is `{default}`");
                errors.push(choice.origin.error(ErrorCode::BadTarget, title).help(help));
            }
        }
    }
    Error::all(errors)?;
    Ok(targets)
}
