//! Compares the pointer trace with what is known of generated kernels.
//!
//! `scripts/differential pointers SEEDS` runs it for more seeds.

use fastrand::Rng;
use kernelsmith::Backend;
use kernelsmith::report::{AccessKind, Excuse};

use super::routes::{self, RoutedKernel};
use crate::support::{Project, kernel, seeds};

const KERNELS_PER_SEED: usize = 40;
const QUIET: &str = "lints = { global-address-space = \"allow\", register-spill = \"allow\", \
 compiler-warning = \"allow\" }\n";

/// What came of the kernels whose last access was compiled to a generic one.
#[derive(Debug, Default)]
struct Tally {
    to_arguments: usize,
    to_own_memory: usize,
    false_alarms: usize,
    /// False alarms whose advice does not say that the pointer could not be traced.
    misleading: usize,
    /// The sources of the kernels whose access to an argument's memory was excused.
    false_passes: Vec<String>,
}

impl Tally {
    fn add(&mut self, routed: &RoutedKernel, compiled: &kernelsmith::report::Kernel, build: &str) {
        let sites = || compiled.generic_sites.iter().filter(|site| site.kind == AccessKind::Atomic);
        if sites().next().is_none() {
            return;
        }
        let cure = sites().find_map(|site| site.cure.as_deref());
        if routed.may_reach_argument {
            self.to_arguments += 1;
            // In SPIR-V, the driver resolves a pointer that is global on every path.
            let is_inferred = !routed.may_reach_scratch
                && sites().all(|site| site.excuse == Some(Excuse::Inferred));
            if cure.is_none() && !is_inferred {
                self.false_passes.push(format!("// {build}\n{}", routed.source));
            }
        } else {
            self.to_own_memory += 1;
            self.false_alarms += usize::from(cure.is_some());
            let is_honest =
                |cure: &str| cure.contains("could not be traced") || cure.contains("`-G`");
            self.misleading += usize::from(cure.is_some_and(|cure| !is_honest(cure)));
        }
    }
}

/// Builds one file per seed. The seeds take turns at `builds`, each a target and its flags.
fn compare(backend: Backend, file: &str, builds: &[(&str, &str)]) {
    let project = Project::new();
    let mut tally = Tally::default();
    project.fixture("trace/routes.h");
    for (seed, &(target, flags)) in seeds().zip(builds.iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let generate = |number| routes::generate(&mut rng, format!("k{number}"), backend, target);
        let kernels: Vec<_> = (0..KERNELS_PER_SEED).map(generate).collect();
        let sources: String = kernels.iter().map(|kernel| &*kernel.source).collect();
        project.write(&format!("kernels/{file}"), format!("#include \"routes.h\"\n{sources}"));
        project.policy(&format!(
            "{QUIET}[{backend}]\ntargets = [{target:?}]\nflags = {:?}",
            flags.split(' ').collect::<Vec<_>>()
        ));
        let build = format!("seed {seed}, {target} {flags}");
        let report = project.build().try_run().unwrap_or_else(|error| panic!("{build}: {error}"));
        for routed in &kernels {
            tally.add(routed, kernel(&report, &routed.name), &build);
        }
    }
    let Tally { to_arguments, to_own_memory, false_alarms, misleading, false_passes } = tally;
    println!(
        "{backend} {}: {} of {to_arguments} generic accesses to an argument's memory were excused; \
         {false_alarms} of {to_own_memory} to other memory were flagged, {misleading} of them \
         without \"could not be traced\"",
        builds[0].0,
        false_passes.len()
    );
    assert!(false_passes.is_empty(), "{}", false_passes.concat());
    assert!(
        to_arguments >= seeds().count() * KERNELS_PER_SEED / 3,
        "too few accesses were generic"
    );
    assert!(false_alarms < to_own_memory, "nothing was excused");
}

#[test]
fn pointers_to_an_arguments_memory_are_never_excused_in_cuda() {
    let builds = [("sm_90", "-O3"), ("sm_120", "-O3"), ("sm_80", "-O3"), ("sm_90", "-G")];
    compare(Backend::Cuda, "k.cu", &builds);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn pointers_to_an_arguments_memory_are_never_excused_in_hip() {
    compare(Backend::Hip, "k.hip", &[("gfx90a", "-O3"), ("gfx1030", "-O3"), ("gfx906", "-O1")]);
}

#[test]
#[ignore = "slow: scripts/slow"]
fn pointers_to_an_arguments_memory_are_never_excused_in_opencl_for_amd() {
    let builds = ["gfx1100", "gfx942", "gfx1201", "gfx906"].map(|target| (target, "-O3"));
    compare(Backend::OpenCl, "k.cl", &builds);
}

#[test]
fn pointers_to_an_arguments_memory_are_never_excused_in_spirv() {
    compare(Backend::OpenCl, "k.cl", &[("spirv64", "-O2"), ("spirv64", "-O0")]);
}
