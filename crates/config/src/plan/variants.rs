//! One source, built with several sets of defines.

use kernelsmith_model::{Digest, ErrorCode, Result, SortedMap, SortedSet, limits};

use super::{Unit, names};
use crate::{Variants, Written};

#[derive(Clone, Debug)]
pub struct Variant {
    /// The name that the source's module would have without variants.
    pub of: String,
    /// Each axis with this variant's value on it. A list is the axis `Variant`.
    pub coordinates: Vec<(String, String)>,
    pub defines: SortedMap<String, String>,
}

impl Variant {
    /// This variant with one more axis, on which it has `value`.
    fn at(&self, axis: &str, value: &str) -> Self {
        let mut variant = self.clone();
        variant.coordinates.push((axis.to_owned(), value.to_owned()));
        variant.defines.insert(axis.to_owned(), value.to_owned());
        variant
    }
}

/// The variants of all the entries that match `unit`, as one. None of them is dropped.
pub(super) fn combine<'a>(
    unit: &Unit,
    entries: impl Iterator<Item = &'a Written<Variants>>,
) -> Result<Option<Written<Variants>>> {
    let mut combined: Option<Written<Variants>> = None;
    for Written { value: added, origin } in entries {
        let all = combined.get_or_insert_default();
        let clash = |what: &str| {
            let title = format!("the variants of {} have {what} twice", unit.origin);
            origin.mistake(title).help("the variants of all entries that match a file are combined")
        };
        if added.named.is_some() && all.value.named.is_some() {
            return Err(clash("a list"));
        }
        all.value.named = all.value.named.take().or_else(|| added.named.clone());
        all.value.axes.extend_from_slice(&added.axes);
        all.origin.clone_from(origin);

        let named = all.value.named.iter().flatten();
        let mut macros: SortedSet<_> = named.flat_map(|(_, defines)| defines.keys()).collect();
        if let Some((axis, _)) = all.value.axes.iter().find(|(axis, _)| !macros.insert(axis)) {
            return Err(clash(&format!("`{axis}`")));
        }
    }
    Ok(combined)
}

pub(super) fn expand(
    unit: &Unit,
    Written { value: variants, origin }: &Written<Variants>,
) -> Result<Vec<Unit>> {
    let of_axes = variants.axes.iter().map(|(_, values)| values.len());
    let lengths = variants.named.iter().map(Vec::len).chain(of_axes);
    let count = lengths.reduce(usize::saturating_mul).unwrap_or(0);
    if count == 0 {
        return Err(origin.mistake(format!(
            "the variants of {} are empty, so it would not be built",
            unit.origin
        )));
    }
    if count > limits::VARIANTS {
        let title =
            format!("{} has {count} variants, and the limit is {}", unit.origin, limits::VARIANTS);
        return Err(origin.error(ErrorCode::LimitExceeded, title));
    }
    let mut all = Vec::new();
    let variant = |coordinates, defines| Variant { of: unit.name.clone(), coordinates, defines };
    match &variants.named {
        Some(named) => all.extend(named.iter().map(|(name, defines)| {
            variant(vec![("Variant".to_owned(), name.clone())], defines.clone())
        })),
        None => all.push(variant(Vec::new(), SortedMap::new())),
    }
    for (axis, values) in &variants.axes {
        all = all.iter().flat_map(|it| values.iter().map(|value| it.at(axis, value))).collect();
    }
    let names = module_names(&all);
    Ok(all.into_iter().zip(names).map(|(variant, name)| of(unit, variant, &name)).collect())
}

/// The words of each variant's values. Variants that those do not tell apart, as with `a` and `A`,
/// get a hash of their values too. A variant that is listed twice keeps its clash.
fn module_names(all: &[Variant]) -> Vec<String> {
    let words_on = |at: usize| {
        names::value_words(
            &all.iter().map(|variant| &*variant.coordinates[at].1).collect::<Vec<_>>(),
        )
    };
    let axes: Vec<_> = (0..all[0].coordinates.len()).map(words_on).collect();
    let name = |at: usize| axes.iter().map(|words| &*words[at]).collect::<Vec<_>>().join("_");
    let mut users = SortedMap::<_, SortedSet<_>>::new();
    for (at, variant) in all.iter().enumerate() {
        users.entry(name(at).to_ascii_lowercase()).or_default().insert(&variant.coordinates);
    }
    let distinct = |(at, variant): (usize, &Variant)| match name(at) {
        name if users[&name.to_ascii_lowercase()].len() == 1 => name,
        name => {
            let values: Vec<_> = variant.coordinates.iter().map(|(_, value)| &**value).collect();
            format!("{name}_{:.8}", Digest::of_bytes(values.join("\n").as_bytes()))
        }
    };
    all.iter().enumerate().map(distinct).collect()
}

fn of(unit: &Unit, variant: Variant, name: &str) -> Unit {
    let mut unit = unit.clone();
    unit.name = format!("{}/{name}", unit.name);
    unit.options.defines.extend(variant.defines.clone());
    unit.variant = Some(variant);
    unit
}
