//! Provides the headers of `[dependencies]` to the units that are about to be compiled.

mod checkouts;
mod git;
mod tree;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use self::checkouts::remove_checkouts;
use kernelsmith_config::plan::{PinnedFolder, Plan, Unit};
use kernelsmith_config::{Config, PinnedCommit};
use kernelsmith_context::Context;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Error, ErrorCode, Result};

/// `plan`, with the dependencies' folders after the include folders of each unit that `needs_headers`.
/// A dependency is only fetched if one of those units `is_worth_a_fetch`.
pub(crate) fn provide<'p>(
    plan: &'p Plan,
    config: &Config,
    needs_headers: impl Fn(&Unit) -> bool,
    is_worth_a_fetch: impl Fn(&Unit) -> bool,
    worker: &Worker<'_>,
) -> Result<Cow<'p, Plan>> {
    let mut plan = Cow::Borrowed(plan);
    Error::gather(config.dependencies.iter().map(|commit| {
        let takes_it = |unit: &Unit| commit.is_for(unit.backend) && needs_headers(unit);
        let takers = || plan.units.iter().filter(|unit| takes_it(unit));
        if takers().next().is_none() {
            return Ok(());
        }
        if !takers().any(&is_worth_a_fetch) && !is_at_hand(commit, config, worker.context()) {
            // A result that is cached without the headers must not stand for one with them.
            worker.context().run_again_next_time();
        } else {
            let folders = folders_of(commit, config, worker)?;
            let Plan { units, libraries, .. } = plan.to_mut();
            for unit in units.iter_mut().chain(libraries).filter(|unit| takes_it(unit)) {
                unit.options.include.extend(folders.iter().map(|folder| folder.path.clone()));
                unit.pinned.extend_from_slice(&folders);
            }
        }
        Ok(())
    }))?;
    Ok(plan)
}

fn is_at_hand(commit: &PinnedCommit, config: &Config, context: &Context) -> bool {
    context.env.get(&commit.variable()).is_some()
        || checkouts::find(commit, config, context).is_some()
}

fn folders_of(
    commit: &PinnedCommit,
    config: &Config,
    worker: &Worker<'_>,
) -> Result<Vec<PinnedFolder>> {
    let context = worker.context();
    let variable = commit.variable();
    let root = match context.env.path(&variable) {
        Some(copy) => context.workspace.root.join(copy),
        None => checkouts::find_or_fetch(commit, config, worker).map_err(|cause| {
            let PinnedCommit { name, url, rev, .. } = commit;
            let title = format!("cannot fetch `{name}`, commit {rev} of {url}: {}", cause.title());
            let mut error = commit.origin.error(ErrorCode::FetchFailed, title);
            for diagnostic in cause.diagnostics() {
                error = diagnostic.output.iter().fold(error, Error::output);
                error = diagnostic.helps.iter().fold(error, Error::help);
            }
            error.help(format!("to use a copy that is on this machine, set {variable}"))
        })?,
    };
    let folder = |within: &String| {
        let Some(path) = real(&root.join(within)).filter(|path| path.is_dir()) else {
            let title = format!("{} has no folder `{within}`", root.display());
            let help = format!("{variable} must name the root of a copy of {}", commit.url);
            return Err(Error::new(ErrorCode::FetchFailed, title).help(help));
        };
        Ok(PinnedFolder { name: format!("{}/{within}", commit.name), path })
    };
    Error::gather(commit.include.iter().map(folder))
}

/// Compilers do not take the `\\?\` paths that Windows resolves to.
fn real(path: &Path) -> Option<PathBuf> {
    if cfg!(windows) { std::path::absolute(path).ok() } else { path.canonicalize().ok() }
}
