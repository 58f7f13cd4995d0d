//! Makes one module of all the fatbins or bundles that have one name.
//!
//! A stripped library gives none of them a name, and two sources of an archive may share theirs.

use std::collections::HashMap;
use std::mem;
use std::sync::Mutex;

use kernelsmith_backend::Product;
use kernelsmith_context::sync::{Threads, lock};
use kernelsmith_model::{Image, Kernel, Module, base_name, sorted};

/// `modules` and those of `foreign`, by backend and name. The images move out of `foreign`.
pub fn with_foreign(
    mut modules: Vec<Module>,
    foreign: &mut [Product],
    threads: Threads,
) -> Vec<Module> {
    if foreign.is_empty() {
        return modules;
    }
    for Product { unit, module, .. } in foreign {
        if unit.is_foreign {
            for kernel in module.kernels_mut() {
                remove_file_scopes(&mut kernel.name);
            }
        }
        let mut images = mem::take(&mut module.images);
        images.retain(|image| !image.repackaged || !image.measurements.is_empty());
        modules.push(Module { images, ..module.clone() });
    }
    sorted::sort_by(&mut modules, |a, b| (a.backend, &a.name).cmp(&(b.backend, &b.name)));

    let mut merged = Vec::<Module>::new();
    for module in modules {
        match merged.last_mut() {
            Some(last) if last.backend == module.backend && last.name == module.name => {
                for image in module.images {
                    add_image(&mut last.images, image);
                }
            }
            _ => merged.push(module),
        }
    }

    let mut images = Vec::new();
    for module in &mut merged {
        if module.prebuilt {
            images.extend(module.images.iter_mut().map(Mutex::new));
        }
    }
    threads.map(&images, |image| {
        let Image { kernels, measurements, .. } = &mut **lock(image);
        keep_apart(kernels);
        for measurement in measurements {
            keep_apart(&mut measurement.kernels);
        }
    });
    merged
}

/// nvcc puts what is local to a file in a namespace such as `_INTERNAL_209856df_7_scan_cu_bfe2d17d`. Its
/// digits change with the folder of the build, and a baseline must not.
fn remove_file_scopes(name: &mut String) {
    while let Some(start) = name.find("_INTERNAL_")
        && let Some(length) = name[start..].find("::")
        && name[start..start + length]
            .bytes()
            .all(|byte| byte == b'_' || byte.is_ascii_alphanumeric())
        && !name[..start].ends_with(|c: char| c == '_' || c.is_alphanumeric())
    {
        name.replace_range(start..start + length + 2, "");
    }
}

fn add_image(images: &mut Vec<Image>, mut image: Image) {
    let is_alike = |other: &&mut Image| {
        other.target == image.target
            && other.format == image.format
            && other.repackaged == image.repackaged
    };
    let Some(whole) = images.iter_mut().find(is_alike) else { return images.push(image) };
    whole.kernels.append(&mut image.kernels);
    whole.undefined_symbols.append(&mut image.undefined_symbols);
    whole.ptx_target = whole.ptx_target.take().or(image.ptx_target);
    for unread in image.unread {
        if !whole.unread.contains(&unread) {
            whole.unread.push(unread);
        }
    }
    for mut measurement in image.measurements {
        match whole.measurements.iter_mut().find(|other| other.device == measurement.device) {
            Some(same) => {
                same.kernels.append(&mut measurement.kernels);
                same.unread.append(&mut measurement.unread);
            }
            None => whole.measurements.push(measurement),
        }
    }
}

/// Gives each of `kernels` a name of its own, by which the baseline knows it, and sorts them.
///
/// Of a template instance that several sources have compiled alike, one stays. Any other kernel whose
/// name is taken gets a number, in the order of the file: `scale#2<float>(float*)`.
fn keep_apart(kernels: &mut Vec<Kernel>) {
    let mut by_name = HashMap::<&str, Vec<&Kernel>>::with_capacity(kernels.len());
    // For each kernel, how many others of its name came before it. `None` for a repeat.
    let mut ranks = Vec::new();
    for kernel in &*kernels {
        let namesakes = by_name.entry(&kernel.name).or_default();
        if namesakes.contains(&kernel) {
            ranks.push(None);
        } else {
            ranks.push(Some(namesakes.len()));
            namesakes.push(kernel);
        }
    }
    let mut ranks = ranks.into_iter();
    kernels.retain_mut(|kernel| {
        let Some(rank) = ranks.next().flatten() else { return false };
        if rank > 0 {
            let (base, rest) = kernel.name.split_at(base_name(&kernel.name).len());
            let numbered = format!("{base}#{}{rest}", rank + 1);
            // Overrides go by this name too.
            kernel.instance_of = Some(mem::replace(&mut kernel.name, numbered));
        }
        true
    });
    if !kernels.is_sorted_by(|a, b| a.symbol <= b.symbol) {
        sorted::sort_by(kernels, |a, b| a.symbol.cmp(&b.symbol));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeat_goes_and_another_kernel_of_the_same_name_gets_a_number() {
        let kernel =
            |name, registers| Kernel { registers: Some(registers), ..Kernel::named(name, "s") };
        let mut kernels =
            [("k<8>(int)", 10), ("k<8>(int)", 20), ("k<8>(int)", 10), ("c", 1), ("c", 2), ("c", 3)]
                .map(|(name, registers)| kernel(name, registers))
                .to_vec();
        keep_apart(&mut kernels);
        let names: Vec<_> = kernels.iter().map(|kernel| kernel.name.as_str()).collect();
        assert_eq!(names, ["k<8>(int)", "k#2<8>(int)", "c", "c#2", "c#3"]);
        assert!(kernels[1].spellings().contains(&"k"));
    }

    #[test]
    fn a_name_loses_the_namespaces_that_stand_for_its_file_and_no_other() {
        let mut name =
            "k<_INTERNAL_2098_7_scan_cu_bfe2::f()::A, _INTERNAL_1_a_cu_2::B, MY_INTERNAL_::C>"
                .into();
        remove_file_scopes(&mut name);
        assert_eq!(name, "k<f()::A, B, MY_INTERNAL_::C>");
    }
}
