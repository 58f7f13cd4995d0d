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
    let mut places = Vec::new();
    if let Some(cache) = &config.execution.cache {
        places.push(cache.folder.join(&name));
    }
    places.push(context.workspace.out_dir.join("kernelsmith").join(&name));
    places
}

/// The checkout of `commit`, if this machine has one that is as it was fetched.
pub(super) fn find(commit: &PinnedCommit, config: &Config, context: &Context) -> Option<PathBuf> {
    places(commit, config, context).iter().find(|place| is_intact(place)).cloned()
}

pub(super) fn find_or_fetch(
    commit: &PinnedCommit,
    config: &Config,
    worker: &Worker<'_>,
) -> Result<PathBuf> {
    let context = worker.context();
    let place = match find(commit, config, context) {
        Some(place) => place,
        None => fetch(commit, config, worker)?,
    };
    // The commit's id stands for the headers, so Cargo need not run the script when they are gone.
    context.never_watch(real_path(&place).unwrap_or_else(|| place.clone()));
    Ok(place)
}

fn fetch(commit: &PinnedCommit, config: &Config, worker: &Worker<'_>) -> Result<PathBuf> {
    let context = worker.context();
    if let Some(why) = caller::why_offline(context) {
        return Err(Error::new(ErrorCode::FetchFailed, format!("the build is offline, as {why}")));
    }
    let places = places(commit, config, context);
    let (place, _lock) = lock_first(&places)?;
    // Another build may have fetched it while this one waited for the lock.
    if is_intact(place) {
        return Ok(place.clone());
    }
    if place.exists() && place.with_extension("sum").exists() {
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
    let fetched = git::fetch(commit, &partial, worker).and_then(|()| install(&partial, place));
    fs::remove_dir_all(&partial).ok();
    fetched?;
    Ok(place.clone())
}

/// The first of `places` that can be written, and its lock.
fn lock_first(places: &[PathBuf]) -> Result<(&PathBuf, File)> {
    for place in places {
        if let Ok(lock) = lock(place) {
            return Ok((place, lock));
        }
    }
    Err(Error::new(ErrorCode::Io, format!("cannot lock or write {}", places[0].display())))
}

/// Makes the folder `fetched` the checkout at `place`.
fn install(fetched: &Path, place: &Path) -> Result<()> {
    let digest = digest_of(fetched).map_err(Error::io("read", fetched))?;
    files::write_if_changed(&place.with_extension("sum"), digest.to_string().as_bytes())?;
    fs::remove_dir_all(place).ok();
    fs::rename(fetched, place).map_err(Error::io("create", place))
}

fn is_intact(place: &Path) -> bool {
    let Ok(sum) = fs::read_to_string(place.with_extension("sum")) else { return false };
    digest_of(place).is_ok_and(|digest| digest.to_string() == sum)
}

/// Covers the name of each file, and its contents or where it links to.
fn digest_of(checkout: &Path) -> std::io::Result<Digest> {
    let mut listing = String::new();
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
        let line = format!("{kind} {} {}\n", Digest::of_bytes(&contents), name.display());
        listing.push_str(&line);
    }
    Ok(Digest::of_bytes(listing.as_bytes()))
}

/// The system releases the lock when its holder ends, however it ends.
fn lock(place: &Path) -> std::io::Result<File> {
    if let Some(parent) = place.parent() {
        fs::create_dir_all(parent)?;
    }
    let file = File::create(place.with_extension("lock"))?;
    file.lock()?;
    Ok(file)
}

/// Removes the checkouts in the folder `cache`, and no folder of another name.
pub fn remove_checkouts(cache: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(cache.join(FOLDER)) else { return Ok(()) };
    for entry in entries {
        let Ok(entry) = entry else { continue };
        if is_name_of_checkout(&entry.file_name().to_string_lossy())
            && entry.file_type().is_ok_and(|kind| kind.is_dir())
        {
            let place = entry.path();
            let _lock = lock(&place).map_err(Error::io("lock", &place))?;
            fs::remove_dir_all(&place).map_err(Error::io("remove", &place))?;
            fs::remove_file(place.with_extension("sum")).ok();
        }
    }
    Ok(())
}

/// Compilers do not take the `\\?\` paths that Windows resolves to.
pub(super) fn real_path(path: &Path) -> Option<PathBuf> {
    if cfg!(windows) { std::path::absolute(path).ok() } else { path.canonicalize().ok() }
}

fn is_name_of_checkout(name: &str) -> bool {
    let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let Some((rev, folders)) = name.split_once('-') else { return false };
    matches!(rev.len(), 40 | 64) && folders.len() == 8 && is_hex(rev) && is_hex(folders)
}
