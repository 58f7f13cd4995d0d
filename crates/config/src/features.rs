//! The Cargo features of the crate that is being built.

use kernelsmith_context::{Context, Variable};
use kernelsmith_model::{Result, SortedSet, suggestion};
use toml::de::{DeTable, DeValue};

use crate::{Written, cargo_manifest};

/// Whether `feature` is on. A feature that Cargo.toml lacks is an error, as it could never be on.
pub(crate) fn is_on(feature: &Written<String>, context: &Context) -> Result<bool> {
    let variable = Variable::feature(&feature.value);
    if context.env.get(&variable).is_some() {
        return Ok(true);
    }
    // Outside Cargo there is no manifest to check the name against.
    let Some(declared) = cargo_manifest::read(&context.workspace.root, declared) else {
        return Ok(false);
    };
    if declared.iter().any(|name| Variable::feature(name) == variable) {
        return Ok(false);
    }
    let mistake = feature.origin.mistake(format!("Cargo.toml has no feature `{}`", feature.value));
    Err(mistake.help(match suggestion(&feature.value, declared.iter().map(String::as_str)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "add it under [features]".to_owned(),
    }))
}

/// The names of the crate's features and dependencies. An optional dependency is a feature too.
fn declared(manifest: &DeValue<'_>) -> SortedSet<String> {
    let per_target = manifest.get("target").and_then(|targets| targets.get_ref().as_table());
    let scopes = per_target
        .into_iter()
        .flat_map(|all| all.values().map(toml::Spanned::get_ref))
        .chain([manifest]);
    let tables = scopes.flat_map(|scope| {
        ["features", "dependencies", "build-dependencies"].map(|key| scope.get(key))
    });
    let names =
        tables.flatten().filter_map(|table| table.get_ref().as_table()).flat_map(DeTable::keys);
    names.map(|name| name.get_ref().to_string()).collect()
}
