//! An installed compiler: its programs, its headers and its identity in cache keys.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use kernelsmith_context::{Context, Workspace, files};
use kernelsmith_model::Digest;

use crate::wrapper;

/// A compiler on this machine.
#[derive(Clone, Debug, Default)]
pub struct Installation {
    /// The compiler's name, without a path: `nvcc`.
    pub name: String,
    /// Dotted numbers.
    pub version: String,
    /// Every program and library that affects the output, the compiler itself first. They get
    /// `rerun-if-changed`, and their identity is in every cache key. Empty for a built-in compiler.
    pub programs: Vec<PathBuf>,
    /// As `programs`, but in folders that are too large to watch whole.
    pub libraries: Vec<PathBuf>,
    /// What else the compiler says of itself, for every cache key. A path in it keeps machines from
    /// sharing results.
    pub details: String,
    /// Where the compiler looks for headers, for the keys that do not cover the preprocessed text.
    pub search_path: Vec<PathBuf>,
    /// The folders of the compiler's own headers, with symlinks resolved.
    pub include_dirs: Vec<PathBuf>,
}

#[derive(Hash)]
struct InstallationKey<'a> {
    version: &'a str,
    details: &'a str,
    search_path: &'a [PathBuf],
    programs: Vec<Digest>,
}

impl Installation {
    /// For a backend that only embeds source, and has no compiler.
    pub fn of_kernelsmith() -> Self {
        let name = "kernelsmith".to_owned();
        let version = env!("CARGO_PKG_VERSION").to_owned();
        Self { name, version, ..Self::default() }
    }

    /// The name and the version.
    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.version)
    }

    /// Whether `file` is a header of the compiler or the system, and not the user's.
    pub fn owns(&self, file: &str) -> bool {
        let is_below = |file: &Path| {
            self.include_dirs.iter().any(|folder| file.starts_with(folder))
                || file.starts_with("/usr/include")
                || file.starts_with("/usr/lib")
        };
        // Compilers reach their own headers through `bin/..` and through symlinks.
        let file = Path::new(file);
        file.is_absolute()
            && (is_below(file) || file.canonicalize().is_ok_and(|real| is_below(&real)))
    }

    /// Whether `folder` has a header that one of the compiler's own folders has too.
    pub fn has_namesake_in(&self, folder: &Path) -> bool {
        let is_shared = |entry: &walkdir::DirEntry| {
            let name = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            self.include_dirs.iter().any(|own| own.join(name).exists())
        };
        let entries = walkdir::WalkDir::new(folder).follow_links(true).into_iter();
        for entry in entries.filter_entry(is_shared) {
            if entry.is_ok_and(|entry| entry.file_type().is_file()) {
                return true;
            }
        }
        false
    }

    /// For [`preprocessed::read`](kernelsmith_inspect::preprocessed::read): a file's name in messages,
    /// and whether the user may edit the file.
    pub fn describe_file(&self, workspace: &Workspace, file: &str) -> (String, bool) {
        (workspace.tidy(file), !self.owns(file))
    }

    /// A digest that changes whenever the programs do.
    pub fn identity(&self) -> Digest {
        let mut programs = Vec::new();
        for program in &self.programs_and_libraries() {
            programs.push(identity_of(program));
        }
        let Self { version, details, search_path, .. } = self;
        Digest::of(&InstallationKey { version, details, search_path, programs })
    }

    /// Has Cargo rerun the build script when the programs change.
    pub fn watch(&self, context: &Context) {
        for program in &self.programs_and_libraries() {
            context.watch(program);
        }
        // Packaged files keep the mtime of their build, so an upgrade may change only the folder's
        // mtime.
        let watch_folder_of = |program: &Path| {
            if let Some(folder) = program.parent()
                && context.workspace.is_watchable(folder)
            {
                context.watch(folder);
            }
        };
        if let Some(compiler) = self.programs.first() {
            watch_folder_of(compiler);
            if let Ok(real) = compiler.canonicalize() {
                watch_folder_of(&real);
            }
        }
    }

    fn programs_and_libraries(&self) -> Vec<PathBuf> {
        let mut all = self.programs.clone();
        all.extend_from_slice(&self.libraries);
        all
    }
}

/// Compilers are too large to hash on every build, but the scripts that wrap them are not.
pub fn identity_of(program: &Path) -> Digest {
    #[derive(Hash)]
    enum ProgramKey {
        Small { real_path: Option<PathBuf>, contents: Digest },
        Large { real_path: Option<PathBuf>, size: Option<u64>, modified: Option<SystemTime> },
    }
    let real_path = program.canonicalize().ok();
    if let Ok(bytes) = files::read(program, wrapper::MOST_BYTES) {
        return Digest::of(&ProgramKey::Small { real_path, contents: Digest::of_bytes(&bytes) });
    }
    let metadata = program.metadata().ok();
    let size = metadata.as_ref().map(Metadata::len);
    let modified = metadata.and_then(|metadata| metadata.modified().ok());
    Digest::of(&ProgramKey::Large { real_path, size, modified })
}
