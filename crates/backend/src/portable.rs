//! What identifies an installation and its headers on every machine, whatever their paths and dates.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Read};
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
        let mut contents = Vec::new();
        for program in &self.programs {
            contents.push(contents_of(program, store));
        }
        Digest::of(&PortableKey { version: &self.version, details: &self.details, contents })
    }

    /// The paths that kernelsmith or the compiler's driver puts on a command line for `unit`. What
    /// lies there is covered by the preprocessed text, or is one of the programs.
    pub fn supplied_paths(&self, unit: &Unit, workspace: &Workspace) -> Vec<PathBuf> {
        let mut paths = unit.options.include.clone();
        paths.push(workspace.argument(&unit.source));
        paths.push(workspace.out_dir.clone());
        for program in &self.programs {
            if let Some(folder) = program.parent() {
                paths.push(folder.to_owned());
            }
        }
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
        let mut number = 0;
        for folder in &self.include_dirs {
            if !folder.starts_with("/usr/include") {
                aliases.add(&format!("{}-include-{number}", unit.backend), folder);
                number += 1;
            }
        }
        // A conda environment also holds the host compiler's headers.
        if let Some(compiler) = self.programs.first()
            && let Ok(compiler) = compiler.canonicalize()
            && let Some(environment) =
                compiler.ancestors().find(|folder| folder.join("conda-meta").is_dir())
        {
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
    /// The digest of each program's state, and that of its contents.
    static KNOWN: Mutex<Vec<(Digest, Digest)>> = Mutex::new(Vec::new());
    let key = Digest::of(&FileState::of(program)?);
    for &(known, contents) in lock(&KNOWN).iter() {
        if known == key {
            return Some(contents);
        }
    }
    let contents = if let Some(stored) = store.get(key) {
        stored
    } else {
        // A program that may be run and not read is only known on this machine.
        let Ok(contents) = hash_file(program) else { return Some(key) };
        store.put(key, &[&contents]);
        contents
    };
    lock(&KNOWN).push((key, contents));
    Some(contents)
}

fn hash_file(path: &Path) -> io::Result<Digest> {
    let mut file = File::open(path)?;
    let mut hasher = blake3::Hasher::new();
    let mut chunk = vec![0; 1 << 20];
    while let count @ 1.. = file.read(&mut chunk)? {
        hasher.update(&chunk[..count]);
    }
    Ok(Digest::of_bytes(hasher.finalize().as_bytes()))
}

/// A preprocessed text with an alias for each header that has one: in the line markers, and where
/// `__FILE__` gave the header's name. A generated file's `__FILE__` stays, as a program may open it.
pub fn with_aliases(text: &str, aliases: &Aliases) -> String {
    let mut result = String::with_capacity(text.len());
    let mut copied = 0;
    // The alias of each file that a line marker has named so far.
    let mut headers = SortedMap::new();
    for (quote, _) in text.match_indices('"') {
        let start = quote + 1;
        if !text[start..].starts_with('/') {
            continue;
        }
        let Some(length) = text[start..].find('"') else { break };
        let end = start + length;
        let file = &text[start..end];
        let line_start = text[..quote].rfind('\n').map_or(0, |newline| newline + 1);
        let is_marker =
            preprocessed::marker(&text[line_start..=end]).is_some_and(|marker| marker.file == file);
        if is_marker && !headers.contains_key(file) {
            let alias = aliases.of(&preprocessed::unescape(file));
            headers.insert(file, alias.filter(|alias| !alias.contains(['"', '\\'])));
        }
        if let Some(Some(alias)) = headers.get(file)
            && (is_marker || !alias.contains(Aliases::OUT_DIR))
        {
            result.push_str(&text[copied..start]);
            result.push_str(alias);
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
