//! `missing-kernel`: a kernel that a target lacks, or that does nothing there.

use kernelsmith_config::Lint;
use kernelsmith_model::sets::Layouts;
use kernelsmith_model::{Backend, Body, Figure, Kernel, Level, Reading, SortedMap};

use crate::breach::Breach;
use crate::definition::{Check, Definition, KernelCheck};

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
    let mut all = Vec::new();
    for image in reading.module.measured_images() {
        for kernel in &image.kernels {
            all.push((kernel.name.as_str(), kernel));
        }
    }
    // Of the kernels with one name, the map keeps the last.
    for kernel in &reading.image.kernels {
        all.push((kernel.name.as_str(), kernel));
    }
    let mut kernels = Vec::new();
    for &kernel in SortedMap::from_iter(all).values() {
        if !kernel.from_toolkit {
            kernels.push(kernel);
        }
    }
    kernels
}

fn of_kernel(reading: Reading<'_>, kernel: &Kernel, _: &Lint, _: &Layouts) -> Vec<Breach> {
    let is_here = reading.kernels().as_ptr_range().contains(&std::ptr::from_ref(kernel));
    let state = match kernel.body {
        _ if !is_here => "is missing",
        Some(Body::Empty) => "is empty",
        Some(Body::Traps) => "only traps",
        _ => return Vec::new(),
    };
    let mut working = Vec::new();
    for image in reading.module.measured_images() {
        if let Some(same) = image.kernels.iter().find(|other| other.name == kernel.name)
            && matches!(same.body, None | Some(Body::Works))
        {
            working.push(image.target.to_string());
        }
    }
    let elsewhere = if working.is_empty() {
        String::new()
    } else {
        format!("it has code on {}; ", working.join(", "))
    };
    let guard = match reading.module.backend {
        Backend::Cuda => "`#if __CUDA_ARCH__`",
        _ => "an `#if` on the target",
    };
    let help = format!(
        "{elsewhere}if {guard} takes it out, write a fallback, give its source a `min_target`, or \
         allow it for this `target` with an [[override]]"
    );
    vec![Breach::about(kernel, &format!("{state} on {reading}"), &help)]
}
