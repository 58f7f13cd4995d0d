//! What Cargo is told: when to run the script again, and which cfgs to set.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Console, Outputs};
use crate::compile::Product;
use crate::config::{Config, Context, Watched};
use crate::model::Backend;

/// Declares all that the build looked at. `links` is a folder of our own, for the absent paths.
pub(crate) fn declare_inputs(console: Console, context: &Context, links: &Path) {
    if console != Console::Cargo {
        return;
    }
    for variable in context.env.watched() {
        console.directive("rerun-if-env-changed", variable);
    }
    let Watched { paths, unsettled } = context.watched();
    // The script itself writes what is in OUT_DIR, so that would look changed after every run.
    let paths = paths.into_iter().filter(|path| !path.starts_with(&context.workspace.out_dir));
    let (present, absent): (Vec<_>, Vec<_>) = paths.partition(|path| path.exists());
    let declare =
        |path: &Path| path.to_str().is_some_and(|path| console.directive("rerun-if-changed", path));
    let undeclared = present.iter().filter(|path| !declare(path)).count();
    if link_to(&absent, links).is_some() {
        declare(links);
    }
    if unsettled || undeclared > 0 {
        // A path that is never there is always out of date.
        declare(&links.with_file_name("run-again"));
    }
}

/// Cargo reruns a script on every build for a path that is not there. But it watches a folder
/// through its links and skips those that dangle, so a link shows when its target appears.
#[cfg(unix)]
fn link_to(absent: &[PathBuf], folder: &Path) -> Option<()> {
    fs::remove_dir_all(folder).ok();
    fs::create_dir_all(folder).ok()?;
    for (number, path) in absent.iter().enumerate() {
        std::os::unix::fs::symlink(path, folder.join(number.to_string())).ok()?;
    }
    let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(86_400);
    fs::File::open(folder).and_then(|folder| folder.set_modified(long_ago)).ok()
}

/// Links take a privilege on Windows. There, a file that appears is noticed once `build.rs` or
/// anything else that is watched changes.
#[cfg(not(unix))]
fn link_to(_: &[PathBuf], folder: &Path) -> Option<()> {
    fs::remove_dir_all(folder).ok().and(None)
}

/// Cargo remembers this for a script that need not run, which tells today's reports from old ones.
pub(crate) fn name_report(console: Console, outputs: &Outputs) {
    let (build, file) = (outputs.name().to_uppercase().replace('-', "_"), outputs.report_file());
    console.directive("rustc-env", format!("KERNELSMITH_REPORT_{build}={}", file.display()));
}

/// Declares every cfg that could be set, so that rustc does not warn of one that is not.
pub(crate) fn declare_cfgs(console: Console, config: &Config) {
    let backends: Vec<_> = Backend::ALL.iter().map(|backend| format!("\"{backend}\"")).collect();
    console
        .directive("rustc-check-cfg", format!("cfg(kernelsmith, values({}))", backends.join(", ")));
    for cfg in config.sources.iter().filter_map(|entry| entry.cfg.as_ref()) {
        console.directive("rustc-check-cfg", format!("cfg({cfg})"));
    }
}

pub(crate) fn set_cfgs(console: Console, products: &[Product]) {
    let built = products.iter().flat_map(|Product { unit, .. }| {
        unit.cfgs.iter().cloned().chain([format!("kernelsmith=\"{}\"", unit.backend)])
    });
    for cfg in built.collect::<BTreeSet<_>>() {
        console.directive("rustc-cfg", cfg);
    }
}
