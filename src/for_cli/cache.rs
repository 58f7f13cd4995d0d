//! Inspects and clears the cache that a build is configured to use.

use std::path::PathBuf;

use kernelsmith_compile::remove_checkouts;
use kernelsmith_exec::cache::Store;
use kernelsmith_model::Result;

use crate::builder::Build;

/// What is in a cache.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheUsage {
    /// The cache's folder, which may not exist yet.
    pub folder: PathBuf,
    /// The number of entries.
    pub entries: usize,
    /// The total size of the entries.
    pub bytes: u64,
    /// The size limit, above which entries are evicted.
    pub max_bytes: u64,
}

/// The location and size of the cache of `build`, or `None` if caching is off.
///
/// # Errors
///
/// If the settings are invalid.
pub fn cache_usage(build: &Build) -> Result<Option<CacheUsage>> {
    let cache = build.ask(|query| Ok(query.config.execution.cache.clone()))?;
    Ok(cache.map(|cache| {
        let (entries, bytes) = Store::lasting(Some(&cache)).usage();
        CacheUsage { folder: cache.folder, entries, bytes, max_bytes: cache.max_bytes }
    }))
}

/// Removes the entries and the fetched headers from the cache of `build`, and no other file in its
/// folder.
///
/// # Errors
///
/// If the settings are invalid, or an entry cannot be removed.
pub fn clear_cache(build: &Build) -> Result<()> {
    let Some(cache) = build.ask(|query| Ok(query.config.execution.cache.clone()))? else {
        return Ok(());
    };
    Store::lasting(Some(&cache)).clear()?;
    remove_checkouts(&cache.folder)
}
