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
    Error::gather(choices.iter().map(|choice| {
        match &choice.value {
            TargetChoice::Exactly(target) => Ok(target.clone()),
            TargetChoice::Native => Err(choice
                .origin
                .error(
                    ErrorCode::BadTarget,
                    format!("the {backend} backend has no `native` target"),
                )
                .help(format!("its code suits every GPU; the default is `{default}`"))),
        }
    }))
}
