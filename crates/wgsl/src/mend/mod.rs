//! Repairs of naga's SPIR-V, where spirv-val would refuse it.

mod barriers;
mod exponents;
mod layouts;
mod requirements;
mod sample_mask;
mod signs;

use kernelsmith_inspect::Malformed;
use kernelsmith_spirv::words::Words;

pub(crate) use self::requirements::declared as requirements_declared;

/// The repairs that change nothing which is reported of a module.
pub(crate) fn types_and_code(module: &Words) -> Result<Words, Malformed> {
    let module = signs::matched(module)?;
    let module = sample_mask::as_array(&module)?;
    let module = barriers::with_storage_classes(&module)?;
    let module = exponents::of_32_bits(&module)?;
    layouts::in_buffers_only(&module)
}
