//! `global-address-space`: memory behind an argument that is reached through generic addresses.

use kernelsmith_model::{Figure, Level};

use super::{Breach, Check, Definition, Excess, counted, other_places};

pub(super) const RULE: Definition = Definition {
    level: Level::Warn,
    limit: 0,
    check: Check::Figures { figures: |_| &[Figure::UnexcusedAccesses], explain },
};

fn explain(excess: &Excess<'_>) -> Breach {
    let kernel = excess.kernel;
    // The message is about one site, and one that is traced to its argument says the most.
    let site = kernel
        .unexcused_sites()
        .min_by_key(|site| (site.argument.is_none(), site.location.is_none(), &site.location));
    let argument = site.and_then(|site| site.argument).map(|index| {
        match kernel.parameters.as_ref().and_then(|all| all.get(index as usize)?.name.as_ref()) {
            Some(name) => format!(" through its argument `{name}`"),
            None => format!(" through its argument {}", index + 1),
        }
    });
    let place = site.and_then(|site| site.location.as_ref());
    let cure = site
        .and_then(|site| site.cure.as_deref())
        .unwrap_or("pass the pointer as an argument of its own");
    let others =
        other_places(kernel.unexcused_sites().filter_map(|site| site.location.as_ref()), place);
    let does = format!(
        "makes {}{}",
        counted(excess.value, "generic access"),
        argument.unwrap_or_default()
    );
    let breach = excess.breach(does, format!("{cure}{others}"));
    Breach { location: place.cloned().or(breach.location.clone()), ..breach }
}
