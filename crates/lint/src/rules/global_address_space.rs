//! `global-address-space`: memory behind an argument that is reached through generic addresses.

use kernelsmith_model::{Figure, GenericAccess, Kernel, Level};

use crate::breach::{Breach, Excess, counted, other_places};
use crate::definition::{Check, Definition};

pub(super) const RULE: Definition = Definition {
    level: Level::Warn,
    limit: 0,
    check: Check::Figures { figures: |_| &[Figure::UnexcusedAccesses], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let kernel = excess.kernel;
    // The message is about one site, and one that is traced to its argument says the most.
    let mut best: Option<&GenericAccess> = None;
    let mut places = Vec::new();
    for site in kernel.unexcused_sites() {
        if best.is_none_or(|best| says_more(site, best)) {
            best = Some(site);
        }
        if let Some(location) = &site.location {
            places.push(location);
        }
    }

    let mut does = format!("makes {}", counted(excess.value, "generic access"));
    if let Some(index) = best.and_then(|site| site.argument) {
        does = format!("{does} through its argument {}", name_of_argument(kernel, index));
    }
    let place = best.and_then(|site| site.location.as_ref());
    let cure = best.and_then(|site| site.cure.as_deref());
    let cure = cure.unwrap_or("pass the pointer as an argument of its own");
    excess.breach(&does, &format!("{cure}{}", other_places(places, place))).at(place)
}

/// A site with an argument says more than one without, then one with a location, then an earlier one.
fn says_more(a: &GenericAccess, b: &GenericAccess) -> bool {
    (a.argument.is_none(), a.location.is_none(), &a.location)
        < (b.argument.is_none(), b.location.is_none(), &b.location)
}

/// "`data`", or else its number from 1.
fn name_of_argument(kernel: &Kernel, index: u32) -> String {
    if let Some(parameters) = &kernel.parameters
        && let Some(parameter) = parameters.get(index as usize)
        && let Some(name) = &parameter.name
    {
        return format!("`{name}`");
    }
    (index + 1).to_string()
}
