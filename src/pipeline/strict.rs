//! Under `KERNELSMITH_LINTS=deny`, a source that was not compiled has not been checked, and fails.

use kernelsmith_compile::Built;
use kernelsmith_config::Config;
use kernelsmith_model::{Error, ErrorCode, Result};

pub(super) fn refuse_unchecked(config: &Config, built: &Built) -> Result<()> {
    if !config.policy.is_strict {
        return Ok(());
    }
    let refusal = |why: String| {
        let title = format!("KERNELSMITH_LINTS=deny fails what was not checked, and {why}");
        Error::new(ErrorCode::PolicyDenied, title)
    };
    if let Some(stub) =
        built.products.iter().chain(&built.foreign).find(|product| product.module.stub)
    {
        return Err(refusal(format!("{} is a stub", stub.unit.origin))
            .help("DOCS_RS, KERNELSMITH_STUB or `stub` is set"));
    }
    // Nothing of a backend that is left out is shipped, and a library's user cannot turn it off.
    if config.policy.is_dependency {
        return Ok(());
    }
    Error::all(built.without_compiler.iter().map(|backend| {
        refusal(format!("the optional {backend} backend has no compiler"))
            .help("install it, or turn these sources off here with `feature` or `os`")
    }))
}
