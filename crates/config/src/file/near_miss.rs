//! A policy file with a typo in its name would turn every rule off, so it is refused.

use std::fs;
use std::path::Path;

use kernelsmith_context::Context;
use kernelsmith_model::{Error, ErrorCode, Result};

use super::NAME;

/// Cargo cannot watch the crate's root for new files, so it watches the likeliest typos.
const LIKELY: &[&str] = &[
    "Kernelsmith.toml",
    "KernelSmith.toml",
    ".kernelsmith.toml",
    "kernel-smith.toml",
    "kernel_smith.toml",
    "kernelsmith.toml.txt",
    "kernelsmith.tml",
];

/// Fails if the crate, which has no policy file, has a misnamed or misplaced one.
pub(super) fn refuse(context: &Context) -> Result<()> {
    let root = &context.workspace.root;
    if context.workspace.is_dependency() {
        return Ok(());
    }
    let mut above = root.ancestors().skip(1).filter(|folder| folder.join("Cargo.toml").exists());
    if let Some(file) =
        above.find_map(|folder| Some(folder.join(NAME)).filter(|file| file.exists()))
    {
        let advice = format!("name it in `extends`, in a {NAME} of the crate's own");
        context.notice(format!(
            "{} does not apply to this crate; to use it, {advice}",
            file.display()
        ));
    }
    refuse_in(context, &root.join("src"))?;
    for name in LIKELY {
        context.watch(name);
    }
    let entries = fs::read_dir(root).map_err(Error::io("list", root))?.flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let names = files.map(|entry| entry.file_name().to_string_lossy().into_owned());
    Error::all(names.filter(|name| is_near_miss(name)).map(|name| {
        Error::new(ErrorCode::InvalidConfig, format!("`{name}` is not read, so its policy is off"))
            .help(format!("did you mean `{NAME}`? Rename it"))
    }))
}

/// Fails if the crate, which has no policy file, has one in `folder`.
pub(crate) fn refuse_in(context: &Context, folder: &Path) -> Result<()> {
    let stray = folder.join(NAME);
    context.watch(&stray);
    if !stray.exists() || context.workspace.is_dependency() {
        return Ok(());
    }
    let title = format!("{} is not read, so its policy is off", context.workspace.tidy(stray));
    Err(Error::new(ErrorCode::InvalidConfig, title).help("move it beside Cargo.toml"))
}

fn is_near_miss(name: &str) -> bool {
    const EXTENSIONS: &[&str] = &["toml.txt", "toml.toml", "yaml", "yml", "ini", "cfg", "conf"];
    let name = name.trim().trim_start_matches('.').to_lowercase();
    let (stem, extension) = name.split_once('.').unwrap_or((&name, ""));
    let is_backup = extension.ends_with('~');
    let is_settings =
        EXTENSIONS.contains(&extension) || strsim::osa_distance(extension, "toml") <= 1;
    strsim::osa_distance(stem, "kernelsmith") <= 2 && is_settings && !is_backup
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_are_near_misses_and_backups_and_baselines_are_not() {
        for name in LIKELY.iter().chain(&["kernalsmith.toml", "kernelsmith.yaml"]) {
            assert!(is_near_miss(name), "{name}");
        }
        for name in [
            "kernelsmith.toml~",
            "kernelsmith.toml.bak",
            "kernelsmith-baseline.toml",
            "kernels.toml",
            "kernelsmith.html",
        ] {
            assert!(!is_near_miss(name), "{name}");
        }
    }
}
