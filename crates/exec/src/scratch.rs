//! Folders for intermediate files.

use std::cell::{Cell, OnceCell};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use kernelsmith_model::{Error, Result};

/// The parent of one build's [`Scratch`] folders.
pub(crate) struct ScratchRoot {
    folder: PathBuf,
    count: AtomicUsize,
}

/// One worker's folder. It is created on first use, and removed when the worker is done.
pub struct Scratch<'a> {
    root: &'a ScratchRoot,
    folder: OnceCell<PathBuf>,
    is_kept: Cell<bool>,
}

impl ScratchRoot {
    pub(crate) fn emptied(folder: &Path) -> Self {
        fs::remove_dir_all(folder).ok();
        // On Windows this leaves one kind of separator, so that the path can be found in commands.
        Self { folder: folder.components().collect(), count: AtomicUsize::new(0) }
    }

    pub(crate) fn scratch(&self) -> Scratch<'_> {
        Scratch { root: self, folder: OnceCell::new(), is_kept: Cell::new(false) }
    }
}

impl Scratch<'_> {
    pub fn folder(&self) -> Result<&Path> {
        if let Some(folder) = self.folder.get() {
            return Ok(folder);
        }
        let number = self.root.count.fetch_add(1, Ordering::Relaxed);
        let folder = self.root.folder.join(number.to_string());
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        Ok(self.folder.get_or_init(|| folder))
    }

    /// The path of a file for a tool to write.
    pub fn path(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        Ok(self.folder()?.join(name))
    }

    /// Writes a file for a tool to read.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.path(name)?;
        fs::write(&path, bytes).map_err(Error::io("write", &path))?;
        Ok(path)
    }

    /// Leaves the folder until the next build, so that the user can repeat a failed command.
    pub fn keep(&self) {
        self.is_kept.set(true);
    }
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if let Some(folder) = self.folder.get()
            && !self.is_kept.get()
        {
            fs::remove_dir_all(folder).ok();
        }
    }
}
