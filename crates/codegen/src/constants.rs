//! The names of a module's constants, which must all differ.

use std::collections::HashMap;

use kernelsmith_config::plan::names::{identifier, words};
use kernelsmith_model::{Digest, Format, Image, SortedSet, Target, short_name};

/// Template instances can have names of thousands of characters.
const LONGEST: usize = 120;

/// The names of each image: `CUBIN_SM_90`, and `CUBIN` too for the only cubin or the first PTX.
pub(crate) fn of_images(images: &[Image]) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    for (index, image) in images.iter().enumerate() {
        let format = image.format.as_str().to_ascii_uppercase();
        let with_target = format!("{format}_{}", of_target(&image.target));
        let is_first = !has_format(&images[..index], image.format);
        let is_last = !has_format(&images[index + 1..], image.format);
        // The first PTX is the oldest, which runs on the most GPUs.
        let stands_for_format = is_first && (is_last || image.format == Format::Ptx);
        all.push(if !stands_for_format {
            vec![with_target]
        } else if matches!(image.target, Target::All | Target::Source | Target::Msl) {
            vec![format]
        } else {
            vec![with_target, format]
        });
    }
    all
}

fn has_format(images: &[Image], format: Format) -> bool {
    images.iter().any(|image| image.format == format)
}

/// `GFX90A_XNACK_OFF` for `gfx90a:xnack-`.
fn of_target(target: &Target) -> String {
    let mut name = target.to_string().replace('+', "_on").replace("-:", "_off:");
    if name.ends_with('-') {
        name.pop();
        name.push_str("_off");
    }
    words(&name).to_ascii_uppercase()
}

/// A constant for each of the demangled `names`: `SCALE_FLOAT` for `scale<float>(float*)`.
///
/// Overloads add their parameters' types, and if that is not enough, a hash of their name.
pub(crate) fn of_kernels(names: &[&str], taken: &SortedSet<String>) -> Vec<String> {
    let mut constants = Vec::with_capacity(names.len());
    for name in names {
        let mut constant = screaming(short_name(name));
        if taken.contains(&constant) {
            constant.push_str("_KERNEL");
        }
        constants.push(constant);
    }
    for index in unusable(&constants, taken) {
        constants[index] = screaming(names[index]);
    }
    for index in unusable(&constants, taken) {
        let hash = Digest::of_bytes(names[index].as_bytes());
        constants[index] = format!("{:.LONGEST$}_{hash:.8}", constants[index]).to_ascii_uppercase();
    }
    constants
}

/// The indices of the `constants` that are repeated, too long or taken.
fn unusable(constants: &[String], taken: &SortedSet<String>) -> Vec<usize> {
    let counts = count(constants);
    let mut indices = Vec::new();
    for (index, constant) in constants.iter().enumerate() {
        if counts[constant.as_str()] > 1 || constant.len() > LONGEST || taken.contains(constant) {
            indices.push(index);
        }
    }
    indices
}

/// How often each of `names` occurs.
pub(crate) fn count(names: &[String]) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for name in names {
        *counts.entry(name.as_str()).or_default() += 1;
    }
    counts
}

/// `VEC_ADD` for `vecAdd`.
pub(crate) fn screaming(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let mut spaced = String::with_capacity(name.len());
    let mut follows_lower_case = false;
    for character in name.chars() {
        if follows_lower_case && character.is_ascii_uppercase() {
            spaced.push('_');
        }
        spaced.push(character);
        follows_lower_case = character.is_ascii_lowercase();
    }
    identifier(words(&spaced).to_ascii_uppercase()).to_ascii_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_get_the_shortest_names_that_differ() {
        let names = [
            "vecAdd",
            "ns::scale<float>(float*)",
            "f(int)",
            "f(float)",
            "fatbin",
            "g(int*)",
            "g(int)",
        ];
        let constants = of_kernels(&names, &["FATBIN".to_owned()].into());
        assert_eq!(
            constants[..5],
            ["VEC_ADD", "NS_SCALE_FLOAT", "F_INT", "F_FLOAT", "FATBIN_KERNEL"]
        );
        assert!(constants[5].starts_with("G_INT_") && constants[5] != constants[6]);
    }
}
