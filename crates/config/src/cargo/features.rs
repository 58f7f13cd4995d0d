//! The Cargo features of the crate that is being built.

use kernelsmith_context::{Context, Variable};
use kernelsmith_model::{Result, suggestion};
use toml::de::DeValue;

use super::manifest::{self, TomlFile};
use crate::written::Written;

/// Whether `feature` is on. A feature that Cargo.toml lacks is an error, as it could never be on.
pub(crate) fn is_on(feature: &Written<String>, context: &Context) -> Result<bool> {
    let variable = Variable::feature(&feature.value);
    if context.env.get(&variable).is_some() {
        return Ok(true);
    }
    // Outside Cargo there is no manifest to check the name against.
    let Some(declared) = declared(context) else {
        return Ok(false);
    };
    if declared.iter().any(|name| Variable::feature(name) == variable) {
        return Ok(false);
    }
    let help = match suggestion(&feature.value, declared.iter().map(String::as_str)) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "add it under [features]".to_owned(),
    };
    Err(feature.origin.mistake(format!("Cargo.toml has no feature `{}`", feature.value)).help(help))
}

/// The names of the crate's features and dependencies. An optional dependency is a feature too.
fn declared(context: &Context) -> Option<Vec<String>> {
    let file = TomlFile::read(&context.workspace.root.join("Cargo.toml"))?;
    let root = file.parse()?;
    let mut names = Vec::new();
    add_names(&root, &mut names);
    if let Some(DeValue::Table(targets)) = manifest::at(&root, "target") {
        for (_, target) in targets {
            add_names(target.get_ref(), &mut names);
        }
    }
    Some(names)
}

/// `scope` is the manifest's root, or one of its `[target.…]` tables.
fn add_names(scope: &DeValue<'_>, names: &mut Vec<String>) {
    for key in &["features", "dependencies", "build-dependencies"] {
        if let Some(DeValue::Table(table)) = manifest::at(scope, key) {
            for (name, _) in table {
                names.push(name.get_ref().to_string());
            }
        }
    }
}
