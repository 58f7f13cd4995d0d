//! The backends. Each finds its compiler, turns a job into commands, and reads what they print.
//!
//! A backend knows neither the policy nor the cache's location. To add one, give it a folder with a
//! [`Driver`] and a [`Toolchain`], and a line in [`definition`].

pub(crate) mod cuda;
mod driver;
mod hip;
mod installation;
mod metal;
mod meter;
#[cfg(feature = "spirv")]
mod opencl;
pub(crate) mod portable;
mod probe;
mod reads;
pub(crate) mod shared;
#[cfg(feature = "spirv")]
mod sycl;
mod toolchain;
#[cfg(feature = "spirv")]
pub(crate) mod vulkan;
#[cfg(feature = "wgsl")]
mod wgsl;
mod wrapper;

pub(crate) use driver::{Driver, Prediction, Shape};
pub(crate) use installation::Installation;
pub(crate) use meter::{FindMeter, Meter, Specimen};
pub(crate) use probe::{Lookup, Probe};
pub(crate) use reads::Reads;
pub(crate) use toolchain::{
    Artifact, Compiled, FunctionCost, Job, Linkage, Object, Outline, Outliner, Relocatable, Spills,
    Toolchain,
};

use self::driver::one_each;
use crate::config::{Config, Context, TargetList, Variable};
use crate::error::{Error, Result};
use crate::model::{Backend, ErrorCode, Format};
use crate::plan::{FileTypes, Language, Languages};

/// The languages other than OpenCL C whose kernels compile to SPIR-V.
#[cfg(feature = "spirv")]
const SPIRV_CONVENTIONS: &[crate::inspect::spirv::Conventions] = &[sycl::CONVENTIONS];

/// GLSL's extensions, which are also what its compilers call the stages.
const SHADER_STAGES: &[&str] = &[
    "comp", "vert", "frag", "geom", "tesc", "tese", "mesh", "task", "rgen", "rint", "rahit",
    "rchit", "rmiss", "rcall",
];

const WGSL_FILES: &[&str] = if cfg!(feature = "wesl") { &["wgsl", "wesl"] } else { &["wgsl"] };

/// The driver of a backend that is only there with a Cargo feature.
macro_rules! behind {
    ($feature:literal, $backend:ident) => {{
        #[cfg(feature = $feature)]
        let driver = Ok(&$backend::DRIVER);
        #[cfg(not(feature = $feature))]
        let driver = Err($feature);
        driver
    }};
}

/// The list of backends: each one's file types, and its driver or the Cargo feature that enables
/// it.
fn definition(backend: Backend) -> (FileTypes, Result<&'static Driver, &'static str>) {
    use Format::{Bundle, Cubin, Fatbin, Hsaco, Metallib, Ptx, Spirv};

    let files = |sources, binaries| FileTypes { sources, stages: &[], binaries };
    match backend {
        Backend::Cuda => (files(&["cu"], &[Ptx, Cubin, Fatbin]), Ok(&cuda::DRIVER)),
        Backend::Hip => (files(&["hip"], &[Hsaco, Bundle]), Ok(&hip::DRIVER)),
        Backend::OpenCl => (files(&["cl"], &[]), behind!("spirv", opencl)),
        Backend::Sycl => (files(&["sycl.cpp"], &[]), behind!("spirv", sycl)),
        Backend::Vulkan => (
            FileTypes { stages: SHADER_STAGES, ..files(&["hlsl", "spvasm"], &[Spirv]) },
            behind!("spirv", vulkan),
        ),
        Backend::Wgsl => (files(WGSL_FILES, &[]), behind!("wgsl", wgsl)),
        Backend::Metal => (files(&["metal"], &[Metallib]), Ok(&metal::DRIVER)),
    }
}

pub(crate) fn driver(backend: Backend) -> Result<&'static Driver> {
    definition(backend)
        .1
        .map_err(|feature| feature_off(format_args!("{backend} sources need"), feature))
}

/// `subject` ends in its verb: "vulkan sources need".
fn feature_off(subject: impl std::fmt::Display, feature: &str) -> Error {
    let version = env!("CARGO_PKG_VERSION");
    Error::new(ErrorCode::FeatureOff, format!("{subject} kernelsmith's `{feature}` feature")).help(
        format!(
            "in Cargo.toml, under [build-dependencies], write: \
         kernelsmith = {{ version = \"{version}\", features = [\"{feature}\"] }}"
        ),
    )
}

/// The backends, described for the plan.
pub(crate) fn languages() -> Languages {
    let describe = |&backend: &Backend| Language {
        backend,
        files: definition(backend).0,
        abilities: driver(backend).map(|driver| driver.abilities),
    };
    Languages(Backend::ALL.iter().map(describe).collect())
}

/// The targets that the environment or the settings name for `backend`. No compiler is asked.
pub(crate) fn named_targets(
    backend: Backend,
    context: &Context,
    config: &Config,
) -> Option<TargetList> {
    let from_variables = driver(backend).ok()?.prediction.from_variables;
    let has_own_variable = context.env.get(&Variable::targets(backend)).is_some();
    let of_other_tools = from_variables(&context.env).filter(|_| !has_own_variable);
    of_other_tools.or_else(|| config.backend(backend).targets.clone())
}

#[cfg(all(test, feature = "spirv", feature = "wgsl"))]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::config::variables::VARIABLES;

    #[test]
    fn the_manual_lists_every_variable_and_no_other_with_its_values_default_and_effect() {
        let mut in_code: BTreeSet<_> = VARIABLES.iter().map(Variable::to_string).collect();
        for &backend in Backend::ALL {
            let own = driver(backend).unwrap().variables;
            in_code
                .extend(own.iter().chain([&Variable::targets(backend)]).map(Variable::to_string));
        }
        in_code.extend(["AR_<target>", "HOST_AR", "TARGET_AR", "AR"].map(String::from));
        in_code.extend(
            ["CXX_<target>", "CARGO_FEATURE_<name>", "KERNELSMITH_DEP_<name>"].map(String::from),
        );

        let mut in_manual = BTreeSet::new();
        for row in
            include_str!("../../docs/variables.md").lines().filter(|line| line.starts_with("| `"))
        {
            let cells: Vec<_> = row.trim_matches('|').split('|').map(str::trim).collect();
            assert!(cells.len() == 4 && !cells.contains(&""), "{row}");
            in_manual.extend(cells[0].split(", ").map(|name| name.trim_matches('`').to_owned()));
        }
        assert_eq!(in_code.symmetric_difference(&in_manual).collect::<Vec<_>>(), [""; 0]);
    }
}
