//! The names of a module's constants, which must all differ.

use std::collections::HashMap;

use kernelsmith_config::plan::names::{identifier, words};
use kernelsmith_model::{Digest, Format, Image, SortedSet, Target, short_name};

/// Template instances can have names of thousands of characters.
const LONGEST: usize = 120;

/// The names of each image: `CUBIN_SM_90`, and `CUBIN` too for the only cubin or the first PTX.
pub(crate) fn of_images(images: &[Image]) -> Vec<Vec<String>> {
    let name = |(at, image): (usize, &Image)| {
        let format = image.format.as_str().to_ascii_uppercase();
        let target = image.target.to_string().replace('+', "_on").replace("-:", "_off:");
        let target =
            target.strip_suffix('-').map_or_else(|| target.clone(), |rest| format!("{rest}_off"));
        let same_format =
            |others: &[Image]| others.iter().any(|other| other.format == image.format);
        // The oldest PTX runs on the most GPUs.
        let has_claim = !same_format(&images[..at])
            && (image.format == Format::Ptx || !same_format(&images[at + 1..]));
        let is_general =
            has_claim && matches!(image.target, Target::All | Target::Source | Target::Msl);
        let specific =
            (!is_general).then(|| format!("{format}_{}", words(&target).to_ascii_uppercase()));
        specific.into_iter().chain(has_claim.then_some(format)).collect()
    };
    images.iter().enumerate().map(name).collect()
}

/// A constant for each of the demangled `names`: `SCALE_FLOAT` for `scale<float>(float*)`.
///
/// Overloads add their parameters' types, and if that is not enough, a hash of their name.
pub(crate) fn of_kernels(names: &[&str], taken: &SortedSet<String>) -> Vec<String> {
    let short = |name: &str| {
        let constant = screaming(short_name(name));
        if taken.contains(&constant) { format!("{constant}_KERNEL") } else { constant }
    };
    let hashed = |name: &str, constant: &str| {
        format!("{constant:.LONGEST$}_{:.8}", Digest::of_bytes(name.as_bytes()))
            .to_ascii_uppercase()
    };
    let mut constants: Vec<_> = names.iter().map(|name| short(name)).collect();
    for refine in [&|name: &str, _: &str| screaming(name), &hashed as &dyn Fn(&str, &str) -> String]
    {
        let mut counts = HashMap::<_, u32>::new();
        for constant in &constants {
            *counts.entry(constant.clone()).or_default() += 1;
        }
        for (name, constant) in names.iter().zip(&mut constants) {
            if counts[constant] > 1 || constant.len() > LONGEST || taken.contains(constant) {
                *constant = refine(name, constant);
            }
        }
    }
    constants
}

/// `VEC_ADD` for `vecAdd`.
pub(crate) fn screaming(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let mut spaced = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_ascii_uppercase()
            && spaced.ends_with(|last: char| last.is_ascii_lowercase())
        {
            spaced.push('_');
        }
        spaced.push(character);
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
