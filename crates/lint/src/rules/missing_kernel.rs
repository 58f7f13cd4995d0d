//! `missing-kernel`: a kernel that a target lacks, or that does nothing there.

use kernelsmith_config::Lint;
use kernelsmith_model::{Backend, Body, Figure, Image, Kernel, Level, Reading, SortedMap};

use super::{Breach, Check, Definition, KernelCheck};

/// Libraries leave kernels out on purpose, where a GPU lacks their data type.
pub(super) const RULE: Definition = Definition {
    level: Level::Allow,
    limit: 0,
    check: Check::Kernels(KernelCheck {
        needs: |_| Some(Figure::Hollow),
        kernels,
        of_kernel,
        of_image: None,
    }),
};

/// The user's kernels on any target, each as the image of `reading` has it if it does.
fn kernels(reading: Reading<'_>) -> Vec<&Kernel> {
    if reading.measurement.is_some() || reading.image.kernels_unknown {
        return Vec::new();
    }
    let all = reading.module.measured_images().chain([reading.image]).flat_map(|it| &it.kernels);
    let by_name: SortedMap<_, _> = all.map(|kernel| (&kernel.name, kernel)).collect();
    by_name.into_values().filter(|kernel| !kernel.from_toolkit).collect()
}

fn of_kernel(reading: Reading<'_>, kernel: &Kernel, _: &Lint) -> Vec<Breach> {
    let is_here = reading.kernels().as_ptr_range().contains(&std::ptr::from_ref(kernel));
    let state = match kernel.body {
        _ if !is_here => "is missing",
        Some(Body::Empty) => "is empty",
        Some(Body::Traps) => "only traps",
        _ => return Vec::new(),
    };
    let works = |image: &&Image| {
        let same = image.kernels.iter().find(|other| other.name == kernel.name);
        same.is_some_and(|same| same.body.is_none_or(|body| body == Body::Works))
    };
    let working = reading.module.measured_images().filter(works).map(|it| it.target.to_string());
    let elsewhere = match working.collect::<Vec<_>>().join(", ") {
        targets if targets.is_empty() => String::new(),
        targets => format!("it has code on {targets}; "),
    };
    let guard = match reading.module.backend {
        Backend::Cuda => "`#if __CUDA_ARCH__`",
        _ => "an `#if` on the target",
    };
    let help = format!(
        "{elsewhere}if {guard} takes it out, write a fallback, give its source a `min_target`, or \
         allow it for this `target` with an [[override]]"
    );
    vec![Breach::about(kernel, format_args!("{state} on {reading}"), help)]
}
