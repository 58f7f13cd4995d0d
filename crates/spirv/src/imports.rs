//! The functions and variables that a module imports, less those that a driver defines.

use kernelsmith_inspect::imports::names;
use spirv::{Decoration, LinkageType, Op};

use crate::module::Module;
use crate::words::Id;

/// How the families of OpenCL's built-in functions start, the vendors' included.
const OPENCL_PREFIXES: &str = "__ amd_ arm_ async_work_group_ atom_ atomic_ bitfield_ clock_read_ \
    convert_ dot_4x8 dot_acc_ get_enqueued_ get_global_ get_image_ get_kernel_ get_local_ \
    get_max_sub_group_ get_num_ get_pipe_ get_sub_group_ half_ img_ intel_ native_ ndrange_ qcom_ \
    read_image sub_group_ vload vstore work_group_ write_image";
/// OpenCL's other built-in functions.
const OPENCL_FUNCTIONS: &str = "abs abs_diff acos acosh acospi add_sat all any asin asinh asinpi \
    atan atan2 atan2pi atanh atanpi barrier bit_reverse bitselect capture_event_profiling_info cbrt \
    ceil clamp clz copysign cos cosh cospi create_user_event cross ctz degrees distance dot \
    enqueue_marker erf erfc exp exp10 exp2 expm1 fabs fast_distance fast_length fast_normalize fdim \
    floor fma fmax fmin fmod fract frexp get_default_queue get_fence get_group_id get_work_dim hadd \
    hypot ilogb is_valid_event is_valid_reserve_id isequal isfinite isgreater isgreaterequal isinf \
    isless islessequal islessgreater isnan isnormal isnotequal isordered isunordered ldexp length \
    lgamma lgamma_r log log10 log1p log2 logb mad mad24 mad_hi mad_sat max maxmag mem_fence min \
    minmag mix modf mul24 mul_hi nan nextafter normalize popcount pow pown powr prefetch printf \
    radians read_mem_fence release_event remainder remquo retain_event rhadd rint rootn rotate round \
    rsqrt select set_user_event_status shuffle shuffle2 sign signbit sin sincos sinh sinpi \
    smoothstep sqrt step sub_sat tan tanh tanpi tgamma trunc upsample wait_group_events \
    write_mem_fence";

/// Each imported function or variable, and its symbol.
pub(crate) fn all(module: &Module<'_>) -> Vec<(Id, String)> {
    const LINKAGE: u32 = Decoration::LinkageAttributes as u32;
    const IMPORT: u32 = LinkageType::Import as u32;
    let mut imports = Vec::new();
    for decoration in module.all(Op::Decorate) {
        if let &[id, LINKAGE, _, .., IMPORT] = decoration.operands {
            imports.push((id, decoration.string(2)));
        }
    }
    imports
}

pub(crate) fn undefined(module: &Module<'_>) -> Vec<String> {
    let mut symbols = Vec::new();
    for (id, symbol) in all(module) {
        if module.decoration(id, Decoration::BuiltIn).is_none() && !is_defined_by_driver(&symbol) {
            symbols.push(symbol);
        }
    }
    names(symbols.iter())
}

fn is_defined_by_driver(symbol: &str) -> bool {
    symbol.contains("__spirv_") || symbol.starts_with("llvm.") || is_opencl_built_in(symbol)
}

/// The built-in functions are overloaded, and so mangled, and are in no namespace.
fn is_opencl_built_in(symbol: &str) -> bool {
    let Some(name) = mangled_name(symbol) else { return false };
    for function in OPENCL_FUNCTIONS.split(' ') {
        if name == function {
            return true;
        }
    }
    for prefix in OPENCL_PREFIXES.split(' ') {
        if name.starts_with(prefix) {
            return true;
        }
    }
    false
}

/// `dot` for `_Z3dotDv4_fS_`. The demangler does not know all of OpenCL's parameter types, so this
/// reads only the name.
fn mangled_name(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let digits = rest.as_bytes().iter().position(|byte| !byte.is_ascii_digit())?;
    let (length, rest) = rest.split_at(digits);
    rest.get(..length.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mangled_name_is_built_into_opencl_only_if_the_language_or_a_vendor_has_it() {
        for symbol in
            ["_Z3dotDv4_fS_", "_Z20sub_group_reduce_addDh", "_Z26qcom_sub_group_shuffle_xorfj"]
        {
            assert!(is_opencl_built_in(symbol), "{symbol}");
        }
        for symbol in ["_Z6helperf", "_Z10get_weighti", "_ZN2ns3dotEf", "_Z4dotsf", "dot", "_Z9dot"]
        {
            assert!(!is_opencl_built_in(symbol), "{symbol}");
        }
    }
}
