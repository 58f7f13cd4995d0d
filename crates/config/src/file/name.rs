//! The name of the policy file. A typo in it would turn every rule off, so a near miss is refused.

use std::fs;
use std::path::Path;

use kernelsmith_context::Context;
use kernelsmith_model::{Error, ErrorCode, Result};

use crate::mistakes::Mistakes;

pub const NAME: &str = "kernelsmith.toml";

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
pub(super) fn refuse_near_misses(context: &Context) -> Result<()> {
    let root = &context.workspace.root;
    if context.workspace.is_dependency() {
        return Ok(());
    }
    warn_of_file_above(context);
    refuse_in(context, &root.join("src"))?;
    for name in LIKELY {
        context.watch(Path::new(name));
    }
    let mut mistakes = Mistakes::default();
    for entry in fs::read_dir(root).map_err(Error::io("list", root))? {
        let Ok(entry) = entry else { continue };
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if is_near_miss(&name) && entry.path().is_file() {
            let title = format!("`{name}` is not read, so its policy is off");
            let help = format!("did you mean `{NAME}`? Rename it");
            mistakes.add(Error::new(ErrorCode::InvalidConfig, title).help(help));
        }
    }
    mistakes.finish()
}

/// The policy file of a workspace does not reach its members by itself.
fn warn_of_file_above(context: &Context) {
    let Some(parent) = context.workspace.root.parent() else { return };
    for folder in parent.ancestors() {
        let file = folder.join(NAME);
        if folder.join("Cargo.toml").exists() && file.exists() {
            let advice = format!("name it in `extends`, in a {NAME} of the crate's own");
            let file = file.display();
            return context
                .notice(format!("{file} does not apply to this crate; to use it, {advice}"));
        }
    }
}

/// Fails if the crate, which has no policy file, has one in `folder`.
pub(crate) fn refuse_in(context: &Context, folder: &Path) -> Result<()> {
    let stray = folder.join(NAME);
    context.watch(&stray);
    if !stray.exists() || context.workspace.is_dependency() {
        return Ok(());
    }
    let title =
        format!("{} is not read, so its policy is off", context.workspace.tidy(stray.as_path()));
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
