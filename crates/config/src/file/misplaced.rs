//! Settings that stand where kernelsmith does not read them.

use std::path::{Path, PathBuf};

use kernelsmith_context::Context;
use kernelsmith_model::{Error, ErrorCode, Level, Result, Rule};
use toml::de::DeValue;

use super::name::NAME;
use crate::cargo::manifest::{self, TomlFile};
use crate::checked::Policy;
use crate::mistakes::Mistakes;
use crate::settings::{Settings, Table, keys_without};
use crate::written::{Written, warn_author};

/// The tables in which other tools take their settings.
const PACKAGE_TABLES: &[&str] = &["package.metadata.kernelsmith", "lints.kernelsmith"];
const WORKSPACE_TABLES: &[&str] =
    &["workspace.metadata.kernelsmith", "workspace.lints.kernelsmith"];

/// Warns of settings in Cargo.toml. They are an error if they deny a rule that `policy` lets pass.
pub(crate) fn check_manifests(context: &Context, policy: &Policy) -> Result<()> {
    let workspace = &context.workspace;
    if workspace.is_dependency() || workspace.is_packaged() {
        return Ok(());
    }
    let mut mistakes = Mistakes::default();
    for folder in workspace.root.ancestors() {
        let path = folder.join("Cargo.toml");
        let Some(file) = TomlFile::read(&path) else { continue };
        let Some(root) = file.parse() else { continue };
        context.watch(&path);
        let mut tables = Vec::new();
        if folder == workspace.root {
            tables.extend_from_slice(PACKAGE_TABLES);
        }
        tables.extend_from_slice(WORKSPACE_TABLES);
        for name in &tables {
            let Some(table) = manifest::at(&root, name) else { continue };
            let place = format!("[{name}] in {}", workspace.tidy(path.as_path()));
            mistakes.check(report(context, policy, &place, table));
        }
        if manifest::at(&root, "workspace").is_some() {
            break;
        }
    }
    mistakes.finish()
}

fn report(context: &Context, policy: &Policy, place: &str, table: &DeValue<'_>) -> Result<()> {
    let help = format!(
        "move its settings to {NAME} beside the crate's Cargo.toml; crates share lints with `extends`"
    );
    let mut denied = Vec::new();
    find_denied_rules(table, &mut denied);
    for rule in &denied {
        if policy.capped.is_none() && !policy.denies(*rule) {
            let title = format!("{place} is not read, so `{rule}` is not denied");
            return Err(Error::new(ErrorCode::InvalidConfig, title).help(help));
        }
    }
    context.notice(format!("{place} is not read; {help}"));
    Ok(())
}

/// Adds the rules that are set to `deny` at any depth of `value`.
fn find_denied_rules(value: &DeValue<'_>, denied: &mut Vec<Rule>) {
    match value {
        DeValue::Array(array) => {
            for element in array {
                find_denied_rules(element.get_ref(), denied);
            }
        }
        DeValue::Table(table) => {
            for (key, setting) in table {
                match key.get_ref().parse() {
                    Ok(rule) if is_deny(setting.get_ref()) => denied.push(rule),
                    _ => find_denied_rules(setting.get_ref(), denied),
                }
            }
        }
        _ => {}
    }
}

fn is_deny(setting: &DeValue<'_>) -> bool {
    match manifest::at(setting, "level").unwrap_or(setting) {
        DeValue::String(level) => matches!(level.parse(), Ok(Level::Deny)),
        _ => false,
    }
}

/// Warns of the keys of the extended file at `path` that are not inherited.
pub(super) fn check_base(
    context: &Context,
    extends: &Written<PathBuf>,
    path: &Path,
    base: &Settings,
) {
    // Another crate's own file has those keys for that crate.
    let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
    let is_elsewhere = folder != context.workspace.root.canonicalize().ok();
    if is_elsewhere && path.ends_with(NAME) && path.with_file_name("build.rs").exists() {
        return;
    }
    let mut keys = keys_without(&base.general.keys_set(), &["lints"]);
    for (backend, options) in base.backends.as_slice() {
        if !options.choices.keys_set().is_empty() || !options.compile.keys_set().is_empty() {
            keys.push(backend.as_str());
        }
    }
    if !base.sources.is_empty() {
        keys.push("source");
    }
    if !keys.is_empty() {
        let file = extends.value.display();
        let keys = keys.join("`, `");
        let text = format!(
            "`extends` inherits only lints and overrides, so `{keys}` in {file} has no effect here"
        );
        extends.origin.warn(context, &text);
    }
}

/// Warns of a policy `file` among the sources, which no part of the build has read.
pub(crate) fn check_stray(context: &Context, file: &Path) {
    for read in &context.watched().paths {
        if read.ends_with(NAME) && read.canonicalize().ok() == file.canonicalize().ok() {
            return;
        }
    }
    if !file.with_file_name("Cargo.toml").exists() {
        let file = context.workspace.tidy(file);
        let text = format!("{file} is not read; move its settings to the {NAME} beside Cargo.toml");
        warn_author(context, text);
    }
}
