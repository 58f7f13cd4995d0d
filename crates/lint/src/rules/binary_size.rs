//! `binary-size`: more embedded bytes than a crate wants its users to carry.

use std::cmp::Reverse;

use kernelsmith_model::{Level, Module, SortedMap, sorted};

use super::{Breach, Check, Definition};

pub(super) const RULE: Definition =
    Definition { level: Level::Allow, limit: 10 << 20, check: Check::Special };

pub(crate) fn of_module(module: &Module, limit: u32) -> Breach {
    let images =
        module.embedded_images().map(|it| (format!("{} for {}", it.format, it.target), it.size));
    let size = module.embedded_bytes();
    Breach {
        message: format!("`{}` embeds {size} bytes, and the limit is {limit}", module.name),
        help: Some(format!("its largest images are {}; {}", largest(images), advice(&[module]))),
        location: None,
    }
}

pub(crate) fn of_build(modules: &[&Module], size: u64, limit: u32) -> Breach {
    let sizes =
        modules.iter().map(|module| (format!("`{}`", module.name), module.embedded_bytes()));
    Breach {
        message: format!("the build embeds {size} bytes, and the limit is {limit}"),
        help: Some(format!("its largest modules are {}; {}", largest(sizes), advice(modules))),
        location: None,
    }
}

fn advice(modules: &[&Module]) -> String {
    const CURES: &str = "build fewer targets, variants or instances, or unroll and inline less";
    let mut sizes = SortedMap::<_, u64>::new();
    let images = modules.iter().flat_map(|module| module.measured_images());
    for kernel in images.flat_map(|image| &image.kernels) {
        if let Some(bytes) = kernel.code_bytes {
            *sizes.entry(format!("`{}`", kernel.display_name())).or_default() += u64::from(bytes);
        }
    }
    if sizes.is_empty() {
        return CURES.to_owned();
    }
    format!("the kernels with the most code, over all targets, are {}; {CURES}", largest(sizes))
}

/// "`a` (900 bytes), `b` (20 bytes)".
fn largest(sizes: impl IntoIterator<Item = (String, u64)>) -> String {
    const SHOWN: usize = 3;
    let mut sizes = Vec::from_iter(sizes);
    sorted::sort_by_key(&mut sizes, |(_, size)| Reverse(*size));
    let shown = sizes.iter().take(SHOWN).map(|(name, size)| format!("{name} ({size} bytes)"));
    shown.collect::<Vec<_>>().join(", ")
}
