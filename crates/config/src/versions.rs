//! Ranges of a compiler's versions, as in `">=12.8, <14"`.

use std::cmp::Ordering;

use kernelsmith_model::Result;

use crate::written::Written;

/// Each sign, after any that starts with it, and the orderings of a version that it accepts.
const SIGNS: [(&str, &[Ordering]); 5] = [
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
    ("=", &[Ordering::Equal]),
];

/// The versions that are within all of some bounds.
#[derive(Clone, Debug)]
pub struct Versions(Vec<Bound>);

#[derive(Clone, Debug)]
struct Bound {
    accepted: &'static [Ordering],
    numbers: Vec<u32>,
}

impl Versions {
    pub(crate) fn parse(text: &Written<String>) -> Result<Self> {
        let mut bounds = Vec::new();
        for part in text.value.split(',') {
            let Some(bound) = Bound::parse(part.trim()) else {
                let error =
                    text.origin.mistake(format!("`{}` is no range of versions", text.value));
                return Err(error.help("write one such as \">=12.8\", \"<13\" or \">=12, <12.9\""));
            };
            bounds.push(bound);
        }
        Ok(Self(bounds))
    }

    /// A bound looks at as many numbers as it has, so `<=12.8` contains 12.8.93.
    pub fn contains(&self, version: &str) -> bool {
        self.0.iter().all(|bound| bound.accepted.contains(&bound.compare(version)))
    }
}

impl Bound {
    fn parse(text: &str) -> Option<Self> {
        let &(sign, accepted) = SIGNS.iter().find(|(sign, _)| text.starts_with(sign))?;
        let mut numbers = Vec::new();
        for number in text[sign.len()..].trim_start().split('.') {
            numbers.push(number.parse().ok()?);
        }
        Some(Self { accepted, numbers })
    }

    /// How `version` stands to this bound.
    fn compare(&self, version: &str) -> Ordering {
        let mut parts = version.split(|character: char| !character.is_ascii_digit());
        for bound in &self.numbers {
            let number = parts.next().and_then(|part| part.parse().ok()).unwrap_or(0_u32);
            if number != *bound {
                return number.cmp(bound);
            }
        }
        Ordering::Equal
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_compares_as_many_numbers_as_it_has() {
        let parse = |text: &str| Versions::parse(&Written::in_builder(text.to_owned()));
        for (range, version, is_within) in [
            (">=12.8", "12.8.61", true),
            (">=12.8", "12.10.0", true),
            (">12.8", "12.8.61", false),
            ("<=12.8", "12.8.93", true),
            ("<13", "13.0.88", false),
            ("= 5.2", "5.2.21153-0", true),
            (">=12, <12.9", "12.9.0", false),
        ] {
            assert_eq!(parse(range).unwrap().contains(version), is_within, "{version} {range}");
        }
        for text in ["", "12.8", ">=", ">=12.x", ">=12,", "=>12"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
