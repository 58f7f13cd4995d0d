//! Provides the headers of `[dependencies]` to the units that are about to be compiled.

mod git;

use std::borrow::Cow;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::config::{Config, Context, PinnedCommit, caller};
use crate::error::{Error, Result};
use crate::exec::{Digest, Worker};
use crate::model::ErrorCode;
use crate::plan::{PinnedFolder, Plan, Unit};
use crate::protocol::Event;

/// `plan`, with the dependencies' folders after the include folders of each unit that `needs_headers`.
/// A dependency is only fetched if one of those units `is_worth_a_fetch`.
pub(super) fn provide<'p>(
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
            let (folders, Plan { units, libraries, .. }) =
                (folders_of(commit, config, worker)?, plan.to_mut());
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
        || places(commit, config, context).iter().any(|place| place.is_dir())
}

fn folders_of(
    commit: &PinnedCommit,
    config: &Config,
    worker: &Worker<'_>,
) -> Result<Vec<PinnedFolder>> {
    let (context, variable) = (worker.context(), commit.variable());
    let root = match context.env.path(&variable) {
        Some(copy) => context.workspace.root.join(copy),
        None => checkout(commit, config, worker).map_err(|cause| {
            let PinnedCommit { name, url, rev, .. } = commit;
            let title = format!("cannot fetch `{name}`, commit {rev} of {url}: {}", cause.title());
            let error = commit.origin.error(ErrorCode::FetchFailed, title);
            let outputs = cause.diagnostics().iter().filter_map(|it| it.output.as_deref());
            outputs.fold(error, Error::output).help(format!("or set {variable} to a copy of it"))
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

/// Where the commit's named folders go: in the cache's folder or else, if that is off or read-only, in
/// `OUT_DIR`. A checkout appears by one rename, so one that exists is whole.
fn places(commit: &PinnedCommit, config: &Config, context: &Context) -> Vec<PathBuf> {
    let folders = Digest::of_bytes(commit.include.join("\n").as_bytes());
    let name = format!("git/{}-{folders:.8}", commit.rev);
    let shared = config.execution.cache.iter().map(|cache| cache.folder.join(&name));
    shared.chain([context.workspace.out_dir.join("kernelsmith").join(&name)]).collect()
}

fn checkout(commit: &PinnedCommit, config: &Config, worker: &Worker<'_>) -> Result<PathBuf> {
    let context = worker.context();
    let places = places(commit, config, context);
    if let Some(existing) = places.iter().find(|place| place.is_dir()) {
        return Ok(existing.clone());
    }
    if let Some(why) = caller::why_offline(context) {
        return Err(Error::new(ErrorCode::FetchFailed, format!("the build is offline, as {why}")));
    }

    let locked = places.iter().find_map(|place| Some((place, lock(place).ok()?)));
    let (place, _lock) = locked.ok_or_else(|| {
        Error::new(ErrorCode::Io, format!("cannot lock or write {}", places[0].display()))
    })?;
    // Another build may have fetched it while this one waited for the lock.
    if !place.is_dir() {
        context.announce(&Event::Fetching { name: commit.name.clone(), url: commit.url.clone() });
        let partial = place.with_extension("partial");
        fs::remove_dir_all(&partial).ok();
        let fetched = git::fetch(commit, &partial, worker)
            .and_then(|()| fs::rename(&partial, place).map_err(Error::io("create", place)));
        fs::remove_dir_all(&partial).ok();
        fetched?;
    }
    Ok(place.clone())
}

/// The system releases the lock when its holder ends, however it ends.
fn lock(place: &Path) -> std::io::Result<File> {
    place.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::create(place.with_extension("lock"))?;
    file.lock().map(|()| file)
}
