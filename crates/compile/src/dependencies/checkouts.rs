//! The fetched commits on this machine.
//!
//! A checkout is the folder `git/<commit>-<its folders' digest>`. The file beside it that ends in
//! `.sum` has a digest of all that was fetched, and a checkout is only used while it has that digest.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use kernelsmith_config::{Config, PinnedCommit, caller};
use kernelsmith_context::{Context, files};
use kernelsmith_exec::Worker;
use kernelsmith_model::protocol::Event;
use kernelsmith_model::secrets::hide_passwords;
use kernelsmith_model::{Digest, Error, ErrorCode, Result};

use super::git;

const FOLDER: &str = "git";

/// Where the checkout goes: in the cache's folder or else, if that is off or read-only, in `OUT_DIR`.
fn places(commit: &PinnedCommit, config: &Config, context: &Context) -> Vec<PathBuf> {
    let folders = Digest::of_bytes(commit.include.join("\n").as_bytes());
    let name = Path::new(FOLDER).join(format!("{}-{folders:.8}", commit.rev));
    let shared = config.execution.cache.iter().map(|cache| cache.folder.join(&name));
    shared.chain([context.workspace.out_dir.join("kernelsmith").join(&name)]).collect()
}

/// The checkout of `commit`, if this machine has one that is as it was fetched.
pub(super) fn find(commit: &PinnedCommit, config: &Config, context: &Context) -> Option<PathBuf> {
    places(commit, config, context).into_iter().find(|place| is_intact(place))
}

pub(super) fn find_or_fetch(
    commit: &PinnedCommit,
    config: &Config,
    worker: &Worker<'_>,
) -> Result<PathBuf> {
    let context = worker.context();
    let place = find(commit, config, context).map_or_else(|| fetch(commit, config, worker), Ok)?;
    // The commit's id stands for the headers, so Cargo need not run the script when they are gone.
    context.never_watch(super::real(&place).unwrap_or_else(|| place.clone()));
    Ok(place)
}

fn fetch(commit: &PinnedCommit, config: &Config, worker: &Worker<'_>) -> Result<PathBuf> {
    let context = worker.context();
    if let Some(why) = caller::why_offline(context) {
        return Err(Error::new(ErrorCode::FetchFailed, format!("the build is offline, as {why}")));
    }
    let places = places(commit, config, context);
    let locked = places.iter().find_map(|place| Some((place, lock(place).ok()?)));
    let (place, _lock) = locked.ok_or_else(|| {
        Error::new(ErrorCode::Io, format!("cannot lock or write {}", places[0].display()))
    })?;
    // Another build may have fetched it while this one waited for the lock.
    if is_intact(place) {
        return Ok(place.clone());
    }
    let sum = place.with_extension("sum");
    if place.exists() && sum.exists() {
        context.notice(format!(
            "the headers of `{}` in {} have been changed, so they are fetched again; to edit them, name a copy with {}",
            commit.name,
            place.display(),
            commit.variable()
        ));
    }
    let url = hide_passwords(&commit.url);
    context.announce(&Event::Fetching { name: commit.name.clone(), url });

    let partial = place.with_extension("partial");
    fs::remove_dir_all(&partial).ok();
    let fetched = git::fetch(commit, &partial, worker).and_then(|()| {
        let digest = digest_of(&partial).map_err(Error::io("read", &partial))?;
        files::write_if_changed(&sum, digest.to_string().as_bytes())?;
        fs::remove_dir_all(place).ok();
        fs::rename(&partial, place).map_err(Error::io("create", place))
    });
    fs::remove_dir_all(&partial).ok();
    fetched.map(|()| place.clone())
}

fn is_intact(place: &Path) -> bool {
    let Ok(sum) = fs::read_to_string(place.with_extension("sum")) else { return false };
    digest_of(place).is_ok_and(|digest| digest.to_string() == sum)
}

/// Covers the name of each file, and its contents or where it links to.
fn digest_of(checkout: &Path) -> std::io::Result<Digest> {
    let mut listing = Vec::new();
    for entry in walkdir::WalkDir::new(checkout).sort_by_file_name() {
        let entry = entry?;
        let (kind, contents) = if entry.file_type().is_symlink() {
            ("link", fs::read_link(entry.path())?.into_os_string().into_encoded_bytes())
        } else if entry.file_type().is_file() {
            ("file", fs::read(entry.path())?)
        } else {
            continue;
        };
        let name = entry.path().strip_prefix(checkout).unwrap_or(entry.path());
        listing
            .extend(format!("{kind} {} {}\n", Digest::of_bytes(&contents), name.display()).bytes());
    }
    Ok(Digest::of_bytes(&listing))
}

/// The system releases the lock when its holder ends, however it ends.
fn lock(place: &Path) -> std::io::Result<File> {
    place.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::create(place.with_extension("lock"))?;
    file.lock().map(|()| file)
}

/// Removes the checkouts in the folder `cache`, and no folder of another name.
pub fn remove_checkouts(cache: &Path) -> Result<()> {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    for entry in fs::read_dir(cache.join(FOLDER)).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_checkout = name.split_once('-').is_some_and(|(rev, folders)| {
            [40, 64].contains(&rev.len()) && folders.len() == 8 && is_hex(rev) && is_hex(folders)
        });
        if is_checkout && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let place = entry.path();
            let _lock = lock(&place).map_err(Error::io("lock", &place))?;
            fs::remove_dir_all(&place).map_err(Error::io("remove", &place))?;
            fs::remove_file(place.with_extension("sum")).ok();
        }
    }
    Ok(())
}
