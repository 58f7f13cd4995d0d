//! `binary-size`: more embedded bytes than a crate wants its users to carry.

use std::cmp::Reverse;

use kernelsmith_model::{Level, Module, sorted};

use crate::breach::Breach;
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition =
    Definition { level: Level::Allow, limit: 10 << 20, check: Check::Special };

pub(crate) fn of_module(module: &Module, limit: u32) -> Breach {
    let mut images = Vec::new();
    for image in module.embedded_images() {
        images.push((format!("{} for {}", image.format, image.target), image.size));
    }
    let size = module.embedded_bytes();
    Breach {
        message: format!("`{}` embeds {size} bytes, and the limit is {limit}", module.name),
        help: Some(format!("its largest images are {}; {}", largest(images), advice(&[module]))),
        location: None,
    }
}

pub(crate) fn of_build(modules: &[&Module], size: u64, limit: u32) -> Breach {
    let mut sizes = Vec::new();
    for module in modules {
        sizes.push((format!("`{}`", module.name), module.embedded_bytes()));
    }
    Breach {
        message: format!("the build embeds {size} bytes, and the limit is {limit}"),
        help: Some(format!("its largest modules are {}; {}", largest(sizes), advice(modules))),
        location: None,
    }
}

fn advice(modules: &[&Module]) -> String {
    const CURES: &str = "build fewer targets, variants or instances, or unroll and inline less";
    let sizes = code_by_kernel(modules);
    if sizes.is_empty() {
        return CURES.to_owned();
    }
    format!("the kernels with the most code, over all targets, are {}; {CURES}", largest(sizes))
}

/// The bytes of code under each kernel's name, over all targets, in the order of the names.
fn code_by_kernel(modules: &[&Module]) -> Vec<(String, u64)> {
    let mut sizes = Vec::new();
    for module in modules {
        for image in module.measured_images() {
            for kernel in &image.kernels {
                if let Some(bytes) = kernel.code_bytes {
                    sizes.push((format!("`{}`", kernel.display_name()), u64::from(bytes)));
                }
            }
        }
    }
    sorted::sort_by(&mut sizes, |a, b| a.0.cmp(&b.0));
    let mut totals: Vec<(String, u64)> = Vec::new();
    for (name, bytes) in sizes {
        match totals.last_mut() {
            Some((last, total)) if *last == name => *total += bytes,
            _ => totals.push((name, bytes)),
        }
    }
    totals
}

/// "`a` (900 bytes), `b` (20 bytes)".
fn largest(mut sizes: Vec<(String, u64)>) -> String {
    const SHOWN: usize = 3;
    sorted::sort_by_key(&mut sizes, |(_, size)| Reverse(*size));
    sizes.truncate(SHOWN);
    let mut shown = Vec::new();
    for (name, size) in &sizes {
        shown.push(format!("{name} ({size} bytes)"));
    }
    shown.join(", ")
}
