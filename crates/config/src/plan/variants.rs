//! One source, built with several sets of defines.

use kernelsmith_model::{Digest, ErrorCode, Result, SortedMap, SortedSet, limits};

use super::names;
use super::unit::{Unit, Variant};
use crate::checked::SourceConfig;
use crate::settings::Variants;
use crate::written::Written;

/// The variants of all the `entries` that match `unit`, as one. None of them is dropped.
pub(super) fn combine(unit: &Unit, entries: &[&SourceConfig]) -> Result<Option<Written<Variants>>> {
    let mut all = Variants::default();
    let mut last_origin = None;
    for entry in entries {
        let Some(Written { value: added, origin }) = &entry.variants else { continue };
        let clash = |what: &str| {
            let title = format!("the variants of {} have {what} twice", unit.origin);
            origin.mistake(title).help("the variants of all entries that match a file are combined")
        };
        if let Some(named) = &added.named {
            if all.named.is_some() {
                return Err(clash("a list"));
            }
            all.named = Some(named.clone());
        }
        all.axes.extend_from_slice(&added.axes);
        if let Some(name) = repeated_macro(&all) {
            return Err(clash(&format!("`{name}`")));
        }
        last_origin = Some(origin);
    }
    let Some(origin) = last_origin else { return Ok(None) };
    Ok(Some(Written { value: all, origin: origin.clone() }))
}

/// The first axis whose macro is also that of an earlier axis, or a define of a named variant.
fn repeated_macro(variants: &Variants) -> Option<&str> {
    let named = variants.named.as_deref().unwrap_or(&[]);
    let mut earlier = SortedSet::new();
    for axis in &variants.axes {
        if !earlier.insert(axis.name.clone())
            || named.iter().any(|variant| variant.defines.contains_key(&axis.name))
        {
            return Some(&axis.name);
        }
    }
    None
}

/// A copy of `unit` for each of the variants.
pub(super) fn expand(
    unit: &Unit,
    Written { value: variants, origin }: &Written<Variants>,
) -> Result<Vec<Unit>> {
    let file = &unit.origin;
    let count = count(variants);
    if count == 0 {
        let title = format!("the variants of {file} are empty, so it would not be built");
        return Err(origin.mistake(title));
    }
    if count > limits::VARIANTS {
        let title = format!("{file} has {count} variants, and the limit is {}", limits::VARIANTS);
        return Err(origin.error(ErrorCode::LimitExceeded, title));
    }
    let combinations = combinations(&unit.name, variants);
    let names = module_names(&combinations);
    let mut units = Vec::new();
    for (at, variant) in combinations.iter().enumerate() {
        let mut copy = unit.clone();
        copy.name = format!("{}/{}", unit.name, names[at]);
        for (name, value) in variant.defines.as_slice() {
            copy.options.defines.insert(name.clone(), value.clone());
        }
        copy.variant = Some(variant.clone());
        units.push(copy);
    }
    Ok(units)
}

fn count(variants: &Variants) -> usize {
    let mut count = match &variants.named {
        Some(named) => named.len(),
        None if variants.axes.is_empty() => 0,
        None => 1,
    };
    for axis in &variants.axes {
        count = count.saturating_mul(axis.values.len());
    }
    count
}

/// Every combination of a named variant with a value on each axis. The last axis changes fastest.
fn combinations(module: &str, variants: &Variants) -> Vec<Variant> {
    let plain =
        Variant { of: module.to_owned(), coordinates: Vec::new(), defines: SortedMap::new() };
    let mut all = Vec::new();
    if let Some(list) = &variants.named {
        for named in list {
            let mut variant = plain.clone();
            variant.coordinates.push(("Variant".to_owned(), named.name.clone()));
            variant.defines = named.defines.clone();
            all.push(variant);
        }
    } else {
        all.push(plain);
    }
    for axis in &variants.axes {
        let mut with_axis = Vec::new();
        for variant in &all {
            for value in &axis.values {
                let mut variant = variant.clone();
                variant.coordinates.push((axis.name.clone(), value.clone()));
                variant.defines.insert(axis.name.clone(), value.clone());
                with_axis.push(variant);
            }
        }
        all = with_axis;
    }
    all
}

/// The words of each variant's values. Variants that those do not tell apart, as with `a` and `A`,
/// get a hash of their values too. A variant that is listed twice keeps its clash.
fn module_names(all: &[Variant]) -> Vec<String> {
    let mut names = words_on_axis(all, 0);
    for axis in 1..all[0].coordinates.len() {
        for (at, word) in words_on_axis(all, axis).iter().enumerate() {
            names[at].push('_');
            names[at].push_str(word);
        }
    }
    let mut lower_case = Vec::new();
    for name in &names {
        lower_case.push(name.to_ascii_lowercase());
    }
    let is_ambiguous =
        names::find_ambiguous(&lower_case, &|a, b| all[a].coordinates != all[b].coordinates);
    for (at, variant) in all.iter().enumerate() {
        if is_ambiguous[at] {
            names[at] = format!("{}_{:.8}", names[at], digest_of_values(variant));
        }
    }
    names
}

/// For each variant, the word for its value on the axis with this index.
fn words_on_axis(all: &[Variant], axis: usize) -> Vec<String> {
    let mut values = Vec::new();
    for variant in all {
        let (_, value) = &variant.coordinates[axis];
        values.push(value.as_str());
    }
    names::value_words(&values)
}

fn digest_of_values(variant: &Variant) -> Digest {
    let mut values = Vec::new();
    for (_, value) in &variant.coordinates {
        values.push(value.as_str());
    }
    Digest::of_bytes(values.join("\n").as_bytes())
}
