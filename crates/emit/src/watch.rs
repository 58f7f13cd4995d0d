//! The `rerun-if-changed` directives.
//!
//! Cargo reruns a script for a path that is missing, or whose mtime is later than the last run. That
//! misses a file that is replaced by an older one, a symlink that is repointed, and a file that does
//! not exist yet. So for a local crate under Cargo, more is declared than the paths themselves.
//!
//! Others get only the paths that exist. Cargo would not see that a padded path is in its own
//! checkouts, whose mtimes it ignores, and Bazel and Nix refuse an output with a dangling link.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use kernelsmith_config::caller;
use kernelsmith_context::{CAN_WATCH_LISTINGS, Context, Watched, Workspace};
use kernelsmith_model::SortedSet;

use crate::console::Console;

/// Declares all that the build looked at. `links` is a folder of our own, for the absent paths.
pub fn declare_inputs(console: Console, context: &Context, links: &Path) {
    if console != Console::Cargo {
        return;
    }
    for variable in context.env.watched() {
        console.directive("rerun-if-env-changed", variable);
    }
    let watched = context.watched();
    let workspace = &context.workspace;
    let mut paths = Inputs::among(watched.paths.as_slice(), &watched, workspace);
    let mut is_complete = true;
    for path in &paths.present {
        is_complete &= declare(console, path);
    }

    fs::remove_dir_all(links).ok();
    if caller::is_cargo(&context.env) && !workspace.is_dependency() {
        let mut listings = Inputs::among(watched.listings.as_slice(), &watched, workspace);
        if CAN_WATCH_LISTINGS {
            for folder in &folders_on_the_way(&paths.present, &listings.present, workspace) {
                if is_input(folder, &watched, workspace)
                    && let Some(folder) = listing_only(folder)
                {
                    is_complete &= declare(console, &folder);
                }
            }
        }
        paths.absent.append(&mut listings.absent);
        if link_to(&paths.absent, links) {
            declare(console, links);
        }
    }
    if watched.always || !is_complete {
        // A path that never exists is always out of date.
        declare(console, &links.with_file_name("run-again"));
    }
}

/// `false` if no directive can hold `path`.
fn declare(console: Console, path: &Path) -> bool {
    path.to_str().is_some_and(|path| console.directive("rerun-if-changed", path))
}

/// The script itself writes what is in `OUT_DIR`, so that would look changed after every run.
fn is_input(path: &Path, watched: &Watched, workspace: &Workspace) -> bool {
    !path.starts_with(&workspace.out_dir)
        && !watched.constant.iter().any(|folder| path.starts_with(folder))
}

/// Paths that are [inputs](is_input), by whether they exist.
struct Inputs {
    present: Vec<PathBuf>,
    absent: Vec<PathBuf>,
}

impl Inputs {
    fn among(paths: &[PathBuf], watched: &Watched, workspace: &Workspace) -> Self {
        let mut inputs = Self { present: Vec::new(), absent: Vec::new() };
        for path in paths {
            if is_input(path, watched, workspace) {
                let list = if path.exists() { &mut inputs.present } else { &mut inputs.absent };
                list.push(path.clone());
            }
        }
        inputs
    }
}

/// `listings`, and the folders that lead to those and to `paths`.
fn folders_on_the_way(
    paths: &[PathBuf],
    listings: &[PathBuf],
    workspace: &Workspace,
) -> SortedSet<PathBuf> {
    let mut routes = Routes { workspace, seen: HashSet::new(), listings: SortedSet::new() };
    for path in paths {
        routes.add(path);
    }
    for folder in listings {
        routes.listings.insert(folder.clone());
        routes.add(folder);
    }
    routes.listings
}

/// Collects the folders whose own mtime changes when a path comes to name another file.
struct Routes<'a> {
    workspace: &'a Workspace,
    seen: HashSet<PathBuf>,
    listings: SortedSet<PathBuf>,
}

impl Routes<'_> {
    fn add(&mut self, path: &Path) {
        // Above the crate, folders are busy and a repointed link would be another crate.
        if self.workspace.root.starts_with(path) || !self.seen.insert(path.to_owned()) {
            return;
        }
        let Some(parent) = path.parent() else { return };
        let is_in_crate = path.starts_with(&self.workspace.root)
            && !Path::new(&self.workspace.tidy(path)).starts_with("..");
        // Renaming something over `path` changes the mtime of its parent, and of nothing else.
        if path.is_file() || (is_in_crate && !self.workspace.out_dir.starts_with(path)) {
            self.listings.insert(parent.to_owned());
        }
        if let Ok(target) = fs::read_link(path) {
            // For a link to a folder, Cargo takes the link's own mtime too.
            if path.is_dir() {
                self.listings.insert(path.to_owned());
            }
            self.add(&parent.join(target));
        }
        self.add(parent);
    }
}

/// `folder`, spelt so that Cargo takes its own mtime and cannot descend into it.
///
/// Cargo walks a watched folder and skips what it cannot `stat`. Padded with slashes to the longest
/// path that Linux takes, the folder can be examined and nothing in it can. The leading `/..` keeps
/// Cargo from making the path relative to the crate, which would drop the padding.
fn listing_only(folder: &Path) -> Option<PathBuf> {
    const LONGEST_PATH: usize = 4095;
    let folder = folder.components().collect::<PathBuf>();
    let padding = "/".repeat(LONGEST_PATH.checked_sub("/..".len() + folder.as_os_str().len())?);
    Some(format!("/..{padding}{}", folder.to_str()?).into())
}

/// Cargo reruns a script on every build for a path that does not exist. But it watches a folder
/// through its links and skips those that dangle, so a link shows when its target appears.
/// Returns whether `folder` is ready to be watched.
#[cfg(unix)]
fn link_to(absent: &[PathBuf], folder: &Path) -> bool {
    if fs::create_dir_all(folder).is_err() {
        return false;
    }
    for (number, path) in absent.iter().enumerate() {
        // A name that no link can hold is one that no file can have.
        std::os::unix::fs::symlink(path, folder.join(number.to_string())).ok();
    }
    let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(86_400);
    fs::File::open(folder).and_then(|folder| folder.set_modified(long_ago)).is_ok()
}

/// Symlinks take a privilege on Windows. There, a new file is noticed once `build.rs` or anything
/// else that is watched changes.
#[cfg(not(unix))]
fn link_to(_: &[PathBuf], _: &Path) -> bool {
    false
}
