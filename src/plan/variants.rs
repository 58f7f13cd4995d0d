//! One source, built with several sets of defines.

use std::collections::{BTreeMap, BTreeSet};

use super::{Unit, names};
use crate::config::{Variants, Written};
use crate::error::Result;
use crate::exec::Digest;
use crate::limits;
use crate::model::ErrorCode;

#[derive(Clone, Debug)]
pub(crate) struct Variant {
    /// The name that the source's module would have without variants.
    pub(crate) of: String,
    /// Each axis with this variant's value on it. A list has one axis, `Variant`.
    pub(crate) coordinates: Vec<(String, String)>,
    pub(crate) defines: BTreeMap<String, String>,
}

pub(super) fn expand(
    unit: &Unit,
    Written { value: variants, origin }: &Written<Variants>,
) -> Result<Vec<Unit>> {
    let count = match variants {
        Variants::Matrix(axes) if axes.is_empty() => 0,
        Variants::Matrix(axes) => {
            axes.iter().map(|(_, values)| values.len()).fold(1, usize::saturating_mul)
        }
        Variants::Named(named) => named.len(),
    };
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
    let variant = |coordinates, defines| Variant { of: unit.name.clone(), coordinates, defines };
    let all: Vec<_> = match variants {
        Variants::Matrix(axes) => {
            let points = combinations(axes).into_iter();
            points.map(|point| variant(point.clone(), point.into_iter().collect())).collect()
        }
        Variants::Named(named) => {
            let point = |name: &String| vec![("Variant".to_owned(), name.clone())];
            named.iter().map(|(name, defines)| variant(point(name), defines.clone())).collect()
        }
    };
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
    let mut users = BTreeMap::<_, BTreeSet<_>>::new();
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

fn combinations(axes: &[(String, Vec<String>)]) -> Vec<Vec<(String, String)>> {
    axes.iter().fold(vec![Vec::new()], |points, (axis, values)| {
        let extended = points.iter().flat_map(|point| {
            values
                .iter()
                .map(move |value| [point.as_slice(), &[(axis.clone(), value.clone())]].concat())
        });
        extended.collect()
    })
}

fn of(unit: &Unit, variant: Variant, name: &str) -> Unit {
    let mut unit = unit.clone();
    unit.name = format!("{}/{name}", unit.name);
    unit.options.defines.extend(variant.defines.clone());
    unit.variant = Some(variant);
    unit
}
