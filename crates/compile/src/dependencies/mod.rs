//! Provides the headers of `[dependencies]` to the units that are about to be compiled.

mod checkouts;
mod git;
mod tree;

use std::borrow::Cow;

use kernelsmith_config::plan::{PinnedFolder, Plan, Unit};
use kernelsmith_config::{Config, LinkedCrate, PinnedCommit};
use kernelsmith_context::Context;
use kernelsmith_exec::Worker;
use kernelsmith_model::{Error, ErrorCode, Result};

pub use self::checkouts::remove_checkouts;

/// `plan`, with the dependencies' folders after the include folders of each unit that `needs_headers`.
/// A dependency is only fetched if one of those units `is_worth_a_fetch`.
pub(crate) fn provide<'p>(
    plan: &'p Plan,
    config: &Config,
    needs_headers: &dyn Fn(&Unit) -> bool,
    is_worth_a_fetch: &dyn Fn(&Unit) -> bool,
    worker: &Worker<'_>,
) -> Result<Cow<'p, Plan>> {
    let mut plan = Cow::Borrowed(plan);
    let mut errors = Vec::new();
    for commit in &config.dependencies {
        let takes_it = |unit: &Unit| commit.is_for(unit.backend) && needs_headers(unit);
        if !plan.units.iter().any(takes_it) {
            continue;
        }
        let may_fetch = plan.units.iter().any(|unit| takes_it(unit) && is_worth_a_fetch(unit));
        if !may_fetch && !is_at_hand(commit, config, worker.context()) {
            // A result that is cached without the headers must not stand for one with them.
            worker.context().run_again_next_time();
            continue;
        }
        match folders_of(commit, config, worker) {
            Ok(folders) => add_folders(plan.to_mut(), &folders, &takes_it),
            Err(error) => errors.push(error),
        }
    }
    for other in &config.linked_crates {
        let takes_it = |unit: &Unit| other.is_for(unit.backend) && needs_headers(unit);
        if !plan.units.iter().any(takes_it) {
            continue;
        }
        match folders_of_crate(other, worker.context()) {
            Ok(folders) => add_folders(plan.to_mut(), &folders, &takes_it),
            Err(error) => errors.push(error),
        }
    }
    Error::all(errors)?;
    Ok(plan)
}

fn folders_of_crate(other: &LinkedCrate, context: &Context) -> Result<Vec<PinnedFolder>> {
    let mut folders = Vec::new();
    for (number, path) in other.folders(context)?.into_iter().enumerate() {
        let path = checkouts::real_path(&path).unwrap_or(path);
        folders.push(PinnedFolder { name: format!("{}/{number}", other.name), path });
    }
    Ok(folders)
}

fn add_folders(plan: &mut Plan, folders: &[PinnedFolder], takes_them: &dyn Fn(&Unit) -> bool) {
    for unit in plan.units.iter_mut().chain(&mut plan.libraries) {
        if takes_them(unit) {
            for folder in folders {
                unit.options.include.push(folder.path.clone());
                unit.pinned.push(folder.clone());
            }
        }
    }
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
        None => checkouts::find_or_fetch(commit, config, worker)
            .map_err(|cause| cannot_fetch(commit, &cause))?,
    };

    let mut folders = Vec::new();
    let mut errors = Vec::new();
    for within in &commit.include {
        match checkouts::real_path(&root.join(within)) {
            Some(path) if path.is_dir() => {
                folders.push(PinnedFolder { name: format!("{}/{within}", commit.name), path });
            }
            _ => {
                let title = format!("{} has no folder `{within}`", root.display());
                let help = format!("{variable} must name the root of a copy of {}", commit.url);
                errors.push(Error::new(ErrorCode::FetchFailed, title).help(help));
            }
        }
    }
    Error::all(errors)?;
    Ok(folders)
}

fn cannot_fetch(commit: &PinnedCommit, cause: &Error) -> Error {
    let PinnedCommit { name, url, rev, .. } = commit;
    let title = format!("cannot fetch `{name}`, commit {rev} of {url}: {}", cause.title());
    let mut error = commit.origin.error(ErrorCode::FetchFailed, title);
    for diagnostic in cause.diagnostics() {
        if let Some(output) = &diagnostic.output {
            error = error.output(output.clone());
        }
        for help in &diagnostic.helps {
            error = error.help(help.clone());
        }
    }
    error.help(format!("to use a copy that is on this machine, set {}", commit.variable()))
}
