//! Settings that stand where kernelsmith does not read them.

use std::path::{Path, PathBuf};

use kernelsmith_context::Context;
use kernelsmith_model::{Backend, Error, ErrorCode, Level, Result, Rule};
use toml::de::DeValue;

use super::NAME;
use crate::{Policy, Settings, Table, Written, cargo_manifest};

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
    let mut errors = Vec::new();
    for folder in workspace.root.ancestors() {
        let is_workspace = cargo_manifest::read(folder, |manifest| {
            let file = folder.join("Cargo.toml");
            context.watch(&file);
            let own = if folder == workspace.root { PACKAGE_TABLES } else { &[] };
            for name in own.iter().chain(WORKSPACE_TABLES) {
                let Some(table) = cargo_manifest::at(manifest, name) else { continue };
                let place = format!("[{name}] in {}", workspace.tidy(&file));
                errors.extend(report(context, policy, &place, table).err());
            }
            manifest.get("workspace").is_some()
        });
        if is_workspace == Some(true) {
            break;
        }
    }
    Error::all(errors)
}

fn report(context: &Context, policy: &Policy, place: &str, table: &DeValue<'_>) -> Result<()> {
    let help = format!(
        "move its settings to {NAME} beside the crate's Cargo.toml; crates share lints with `extends`"
    );
    let passes = |rule: &Rule| policy.capped.is_none() && !policy.denies(*rule);
    if let Some(rule) = denied_rules(table).into_iter().find(passes) {
        let title = format!("{place} is not read, so `{rule}` is not denied");
        return Err(Error::new(ErrorCode::InvalidConfig, title).help(help));
    }
    context.notice(format!("{place} is not read; {help}"));
    Ok(())
}

/// The rules that are set to `deny` at any depth of `value`.
fn denied_rules(value: &DeValue<'_>) -> Vec<Rule> {
    let is_deny = |setting: &DeValue<'_>| {
        let level = cargo_manifest::at(setting, "level").unwrap_or(setting);
        level.as_str().is_some_and(|level| level.parse() == Ok(Level::Deny))
    };
    match value {
        DeValue::Array(array) => array.iter().flat_map(|it| denied_rules(it.get_ref())).collect(),
        DeValue::Table(table) => table
            .iter()
            .flat_map(|(key, setting)| match key.get_ref().parse() {
                Ok(rule) if is_deny(setting.get_ref()) => vec![rule],
                _ => denied_rules(setting.get_ref()),
            })
            .collect(),
        _ => Vec::new(),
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
    let mut keys = base.general.keys_set();
    keys.retain(|key| *key != "lints");
    let has_keys = |backend: &&Backend| {
        let options = base.backends.get(backend);
        options.is_some_and(|it| it.choices.keys_set().len() + it.compile.keys_set().len() > 0)
    };
    keys.extend(Backend::ALL.iter().filter(has_keys).map(|backend| backend.as_str()));
    keys.extend((!base.sources.is_empty()).then_some("source"));
    if !keys.is_empty() {
        let file = extends.value.display();
        let keys = keys.join("`, `");
        let text = format!(
            "`extends` inherits only lints and overrides, so `{keys}` in {file} has no effect here"
        );
        extends.origin.warn(context, text);
    }
}

/// Warns of a policy `file` among the sources, which no part of the build has read.
pub(crate) fn check_stray(context: &Context, file: &Path) {
    let is_read =
        context.watched().paths.iter().any(|read| {
            read.ends_with(NAME) && read.canonicalize().ok() == file.canonicalize().ok()
        });
    if !is_read && !file.with_file_name("Cargo.toml").exists() {
        let file = context.workspace.tidy(file);
        let text = format!("{file} is not read; move its settings to the {NAME} beside Cargo.toml");
        crate::warn_author(context, text);
    }
}
