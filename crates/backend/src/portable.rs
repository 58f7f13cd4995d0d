//! What identifies an installation and its headers on every machine, whatever their paths and dates.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use kernelsmith_config::plan::Unit;
use kernelsmith_context::Workspace;
use kernelsmith_context::sync::lock;
use kernelsmith_exec::Aliases;
use kernelsmith_exec::cache::Store;
use kernelsmith_inspect::preprocessed;
use kernelsmith_model::{Digest, SortedMap, sorted};

use crate::Installation;

impl Installation {
    /// Covers the version and the contents of the programs.
    pub fn portable_identity(&self, store: &Store) -> Digest {
        #[derive(Hash)]
        struct PortableKey<'a> {
            version: &'a str,
            details: &'a str,
            contents: Vec<Option<Digest>>,
        }
        let contents = self.programs.iter().map(|program| contents_of(program, store)).collect();
        Digest::of(&PortableKey { version: &self.version, details: &self.details, contents })
    }

    /// The paths that kernelsmith or the compiler's driver puts on a command line for `unit`. What
    /// lies there is covered by the preprocessed text, or is one of the programs.
    pub fn supplied_paths(&self, unit: &Unit, workspace: &Workspace) -> Vec<PathBuf> {
        let mut paths = unit.options.include.clone();
        paths.push(workspace.argument(&unit.source));
        paths.push(workspace.out_dir.clone());
        paths.extend(self.programs.iter().filter_map(|it| it.parent().map(Path::to_owned)));
        paths.retain(|path| path.is_absolute());
        // A path must be recognised before a shorter one that it starts with.
        sorted::sort_by_key(&mut paths, |path| Reverse(path.as_os_str().len()));
        paths
    }

    /// The aliases of the folders whose headers `unit` may read, and that move between machines.
    pub fn aliases(&self, unit: &Unit, workspace: &Workspace) -> Aliases {
        let mut aliases = Aliases::default();
        for folder in &unit.pinned {
            aliases.add(folder.name.trim_end_matches('/'), &folder.path);
        }
        aliases.add(Aliases::OUT_DIR, &workspace.out_dir);
        let movable = self.include_dirs.iter().filter(|it| !it.starts_with("/usr/include"));
        for (number, folder) in movable.enumerate() {
            aliases.add(&format!("{}-include-{number}", unit.backend), folder);
        }
        // A conda environment also holds the host compiler's headers.
        let program = self.programs.first().and_then(|program| program.canonicalize().ok());
        let mut above = program.iter().flat_map(|program| program.ancestors());
        if let Some(environment) = above.find(|folder| folder.join("conda-meta").is_dir()) {
            aliases.add("conda", environment);
        }
        aliases
    }
}

/// Changes whenever a file is written or replaced.
#[derive(Hash)]
struct FileState {
    real_path: PathBuf,
    size: u64,
    modified: Option<SystemTime>,
    /// The inode and the time of its last change, which no program can set back.
    #[cfg(unix)]
    inode: (u64, i64, i64),
    #[cfg(not(unix))]
    created: Option<SystemTime>,
}

impl FileState {
    fn of(file: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let metadata = file.metadata().ok()?;
        Some(Self {
            real_path: file.canonicalize().ok()?,
            size: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
            #[cfg(not(unix))]
            created: metadata.created().ok(),
        })
    }
}

/// A compiler takes a tenth of a second to hash, so the digest is kept until the file changes.
fn contents_of(program: &Path, store: &Store) -> Option<Digest> {
    static KNOWN: Mutex<Option<HashMap<Digest, Digest>>> = Mutex::new(None);
    let key = Digest::of(&FileState::of(program)?);
    let in_process = lock(&KNOWN).as_ref().and_then(|known| known.get(&key).copied());
    let digest = in_process.or_else(|| store.get(key)).or_else(|| {
        let mut hasher = blake3::Hasher::new();
        let mut file = File::open(program).ok()?;
        let mut chunk = vec![0; 1 << 20];
        while let count @ 1.. = file.read(&mut chunk).ok()? {
            hasher.update(&chunk[..count]);
        }
        let digest = Digest::of_bytes(hasher.finalize().as_bytes());
        store.put(key, &[&digest]);
        Some(digest)
    });
    // A program that may be run and not read is only known on this machine.
    let Some(digest) = digest else { return Some(key) };
    lock(&KNOWN).get_or_insert_default().insert(key, digest);
    Some(digest)
}

/// A preprocessed text with an alias for each header that has one: in the line markers, and where
/// `__FILE__` gave the header's name. A generated file's `__FILE__` stays, as a program may open it.
pub fn with_aliases(text: &str, aliases: &Aliases) -> String {
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    let mut headers = SortedMap::new();
    for (quote, _) in text.match_indices('"') {
        let start = quote + 1;
        let Some(length) = text[start..].strip_prefix('/').and_then(|rest| rest.find('"')) else {
            continue;
        };
        let end = start + 1 + length;
        let line = text[..quote].rfind('\n').map_or(0, |at| at + 1);
        let file = &text[start..end];
        let alias = if preprocessed::marker(&text[line..=end]).is_some_and(|it| it.file == file) {
            let alias =
                || aliases.of(&preprocessed::unescape(file)).filter(|it| !it.contains(['"', '\\']));
            headers.entry(file).or_insert_with(alias).as_ref()
        } else {
            headers
                .get(file)
                .and_then(Option::as_ref)
                .filter(|alias| !alias.contains(Aliases::OUT_DIR))
        };
        if let Some(alias) = alias {
            result.extend([&text[copied..start], alias]);
            copied = end;
        }
    }
    result + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_headers_get_aliases() {
        let folder = tempfile::tempdir().unwrap();
        let mut aliases = Aliases::default();
        aliases.add("lib", folder.path());
        for name in ["a.h", "table.bin"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let text = |header: &str| {
            let data = folder.path().join("table.bin");
            format!(
                "# 1 \"k.cu\"\n# 1 \"{header}\" 1 3\nfail(\"{header}\", \"/\"); open({data:?});\n"
            )
        };
        let real = text(&format!("{}/./a.h", folder.path().display()));
        assert_eq!(with_aliases(&real, &aliases), text("/<lib>/a.h"));
    }
}
