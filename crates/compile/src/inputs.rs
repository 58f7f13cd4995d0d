//! Puts together a job's [`Inputs`], from what its compiler reported.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::{defines, flags};
use kernelsmith_backend::{Installation, Reads};
use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Context, files};
use kernelsmith_exec::cache::{Inputs, Lookups, Snapshot, Store};
use kernelsmith_inspect::lookups::{self, Probes};
use kernelsmith_model::{Digest, SortedSet, limits, text};

/// What a job's compiler is given, by the settings, the environment and response files.
pub(crate) struct Instructions {
    pub flags: Vec<String>,
    /// The files that the flags name, such as the response files themselves.
    pub named: Vec<String>,
    /// The include folders, as far as they can be told without the compiler.
    folders: Vec<String>,
}

impl Instructions {
    pub(crate) fn new(unit: &Unit, ambient: &Ambient, context: &Context) -> Self {
        let workspace = &context.workspace;
        let mut flags = unit.options.flags.clone();
        flags.extend_from_slice(&ambient.flags);
        let flags = flags::with_response_files(&flags, &workspace.root);

        let mut named = Vec::new();
        for file in &files_named_by(&flags, &workspace.root) {
            named.push(workspace.portable(file));
        }
        let mut folders = Vec::new();
        for folder in &unit.options.include {
            folders.push(workspace.portable(folder));
        }
        for folder in &ambient.folders {
            folders.push(workspace.portable(folder));
        }
        for folder in flags::include_dirs(&flags) {
            folders.push(workspace.portable(folder));
        }
        Self { flags, named, folders }
    }
}

/// The parts of `flags` that are paths of files, absolute or from `root`.
fn files_named_by(flags: &[String], root: &Path) -> SortedSet<String> {
    let mut files = SortedSet::new();
    let mut keep_if_file = |word: &str| {
        if root.join(word).is_file() {
            files.insert(word.to_owned());
        }
    };
    for flag in flags {
        for piece in flag.split(['=', ',', '@']) {
            for word in piece.split(' ') {
                keep_if_file(word);
            }
            // A path may have spaces.
            keep_if_file(piece);
        }
    }
    files
}

pub(crate) fn digests_of(files: &[String], snapshot: &Snapshot<'_>) -> Vec<Digest> {
    let mut digests = Vec::new();
    for file in files {
        digests.push(snapshot.digest(file));
    }
    digests
}

/// What a compiler takes from the environment.
pub(crate) struct Ambient {
    pub flags: Vec<String>,
    /// From variables such as `CPATH`.
    pub folders: Vec<PathBuf>,
}

pub(crate) struct Collector<'a> {
    pub context: &'a Context,
    pub store: &'a Store,
    pub snapshot: &'a Snapshot<'a>,
    pub installation: &'a Installation,
}

/// Paths, by whom they belong to.
struct ByOwner {
    user: SortedSet<String>,
    /// The toolchain, or a pinned dependency.
    system: SortedSet<String>,
}

#[derive(Hash)]
struct ProbesKey {
    purpose: &'static str,
    headers: Vec<Digest>,
}

impl Collector<'_> {
    pub(crate) fn inputs(&self, unit: &Unit, instructions: &Instructions, reads: &Reads) -> Inputs {
        let mut files = self.files(unit, instructions, reads);
        let folders = self.folders(&files.user, instructions, reads);

        let mut texts = self.texts(&files.user);
        texts.push(lookups::as_directives(&instructions.flags, &unit.options.defines));
        let system_probes = self.system_probes(&files.system);
        let mut probes = probes_in(&texts, &system_probes);
        probes.names.extend(reads.missing.clone());
        let has_unknown_lookups = probes.is_incomplete
            || system_probes.is_incomplete
            || texts.iter().any(|text| lookups::may_paste_an_operator(text))
            || reads.search_path.is_none();

        let mut has_unknown_reads = false;
        if !reads.covers_assembler {
            for text in &texts {
                for name in lookups::assembler_files(text) {
                    match name.and_then(|name| self.find_for_assembler(name, &folders.user)) {
                        Some(file) => {
                            files.user.insert(file);
                        }
                        None => has_unknown_reads = true,
                    }
                }
            }
        }
        if has_unknown_reads {
            self.context.notice(format!(
                "{} is compiled on every build, because the file of an `.incbin` or `.include` \
                 in it cannot be told; write the file's name out",
                unit.origin
            ));
        }

        Inputs {
            own: lookups_of(files.user, probes.names, folders.user),
            system: lookups_of(files.system, system_probes.names, folders.system),
            names_checkout: reads.names_checkout,
            reads_clock: texts.iter().any(|text| lookups::reads_clock(text)),
            has_unknown_lookups,
            has_unknown_reads,
        }
    }

    /// The files that were read: the source, its headers, and those that the flags name.
    fn files(&self, unit: &Unit, instructions: &Instructions, reads: &Reads) -> ByOwner {
        let workspace = &self.context.workspace;
        let mut all = instructions.named.clone();
        all.push(unit.source.clone());
        for file in &reads.files {
            if !defines::is_ours(file, workspace) {
                all.push(workspace.portable(file));
            }
        }

        let mut user = Vec::new();
        let mut system = Vec::new();
        for file in all {
            if unit.is_pinned(&workspace.resolve(&file)) || self.installation.owns(&file) {
                system.push(file);
            } else {
                user.push(file);
            }
        }
        ByOwner { user: SortedSet::from_iter(user), system: SortedSet::from_iter(system) }
    }

    /// The folders that were searched: the user's, and those that the compiler searches by itself.
    fn folders(
        &self,
        users_files: &SortedSet<String>,
        instructions: &Instructions,
        reads: &Reads,
    ) -> ByOwner {
        let workspace = &self.context.workspace;
        let mut user = instructions.folders.clone();
        let mut system = Vec::new();
        for folder in reads.search_path.as_deref().unwrap_or_default() {
            let folder = workspace.portable(folder);
            let is_users = Path::new(&folder).is_relative()
                || (!self.installation.owns(&folder)
                    && users_files.iter().any(|file| Path::new(file).starts_with(&folder)));
            if is_users {
                user.push(folder);
            } else {
                system.push(folder);
            }
        }
        // `#include "x.h"` first looks beside the file that says so. A response file includes nothing.
        for file in users_files {
            let may_include = !instructions.named.contains(file)
                || reads.files.iter().any(|read| workspace.portable(read) == *file);
            if may_include && let Some(folder) = Path::new(file).parent() {
                user.push(workspace.portable(folder));
            }
        }
        ByOwner { user: SortedSet::from_iter(user), system: SortedSet::from_iter(system) }
    }

    /// Scanning thousands of headers takes a while, so the result is cached by their contents.
    fn system_probes(&self, headers: &SortedSet<String>) -> Probes {
        let digests = digests_of(headers.as_slice(), self.snapshot);
        let key = Digest::of(&ProbesKey { purpose: "probes", headers: digests });
        if let Some(probes) = self.store.get(key) {
            return probes;
        }
        let probes = probes_in(&self.texts(headers), &Probes::default());
        self.store.put(key, &[&probes]);
        probes
    }

    /// The assembler looks for a file in the working directory, and then in the include folders.
    fn find_for_assembler(&self, name: &str, folders: &SortedSet<String>) -> Option<String> {
        let workspace = &self.context.workspace;
        let in_root = workspace.root.join(name);
        if in_root.is_file() {
            return Some(workspace.portable(&in_root));
        }
        let mut found = None;
        for folder in folders {
            let file = workspace.resolve(folder).join(name);
            if file.is_file() {
                // The order of the folders is not kept, so a name that several have is unknown.
                if found.is_some() {
                    return None;
                }
                found = Some(workspace.portable(&file));
            }
        }
        found
    }

    /// A file that cannot be read is not settled either, so its job's result is not stored.
    fn texts(&self, files: &SortedSet<String>) -> Vec<String> {
        let mut texts = Vec::new();
        for file in files {
            let bytes = files::read(&self.context.workspace.resolve(file), limits::SOURCE_BYTES);
            texts.push(text::lossy(bytes.unwrap_or_default()));
        }
        texts
    }
}

/// The names that `texts` ask about with `__has_include`.
pub(crate) fn probes_in(texts: &[String], earlier: &Probes) -> Probes {
    Probes::of(texts.iter().map(String::as_str), earlier)
}

pub(crate) fn lookups_of(
    read: SortedSet<String>,
    probed: SortedSet<String>,
    folders: SortedSet<String>,
) -> Lookups {
    Lookups {
        read: read.into_iter().collect(),
        probed: probed.into_iter().collect(),
        folders: folders.into_iter().collect(),
    }
}
