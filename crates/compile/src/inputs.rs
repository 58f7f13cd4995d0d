//! Puts together a job's [`Inputs`], from what its compiler reported.

use std::path::{Path, PathBuf};

use kernelsmith_backend::c::{defines, flags};
use kernelsmith_backend::{Installation, Reads};
use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Context, files};
use kernelsmith_exec::cache::{Inputs, Lookups, Snapshot, Store};
use kernelsmith_inspect::lookups::{self, Probes};
use kernelsmith_model::{Digest, SortedSet, limits, text};

/// What a job's compiler is told, by the settings, the environment and response files.
pub(crate) struct Instructions {
    pub flags: Vec<String>,
    /// The files that the flags name, such as the response files themselves.
    pub named: Vec<String>,
    /// The include folders, as far as they can be told without the compiler.
    folders: SortedSet<String>,
}

impl Instructions {
    pub(crate) fn new(unit: &Unit, ambient: &Ambient, context: &Context) -> Self {
        let workspace = &context.workspace;
        let flags = [unit.options.flags.as_slice(), &ambient.flags].concat();
        let flags = flags::with_response_files(&flags, &workspace.root);
        let pieces = flags.iter().flat_map(|flag| flag.split(['=', ',', '@']));
        let words = pieces.flat_map(|piece| piece.split(' ').chain([piece]));
        let named: SortedSet<_> =
            words.filter(|word| workspace.root.join(word).is_file()).collect();
        let folders =
            unit.options.include.iter().chain(&ambient.folders).map(|it| workspace.portable(it));
        let of_flags = flags::include_dirs(&flags).into_iter().map(|it| workspace.portable(it));
        Self {
            named: named.into_iter().map(|file| workspace.portable(file)).collect(),
            folders: folders.chain(of_flags).collect(),
            flags,
        }
    }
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
    pub(crate) snapshot: &'a Snapshot<'a>,
    pub installation: &'a Installation,
}

impl Collector<'_> {
    pub(crate) fn inputs(&self, unit: &Unit, told: &Instructions, reads: &Reads) -> Inputs {
        let workspace = &self.context.workspace;
        let read = reads.files.iter().filter(|file| !defines::is_ours(file, workspace));
        let read = read.map(|file| workspace.portable(file)).chain(told.named.iter().cloned());
        let is_system = |file: &String| {
            unit.is_pinned(&workspace.resolve(file)) || self.installation.owns(file)
        };
        let (system, mut own): (SortedSet<_>, SortedSet<_>) =
            read.chain([unit.source.clone()]).partition(is_system);
        let (folders, system_folders) = self.folders(&own, told, reads);

        let mut texts: Vec<_> = own.iter().map(|file| self.text(file)).collect();
        texts.push(lookups::as_directives(&told.flags, &unit.options.defines));
        let system_probes = self.system_probes(&system);
        let probes = Probes::of(texts.iter().map(String::as_str), &system_probes);

        let assembled = texts
            .iter()
            .filter(|_| !reads.covers_assembler)
            .flat_map(|it| lookups::assembler_files(it));
        let assembled: Vec<_> = assembled.map(|name| self.find(name?, &folders)).collect();
        let has_unknown_reads = assembled.contains(&None);
        if has_unknown_reads {
            self.context.notice(format!(
                "{} is compiled on every build, because the file of an `.incbin` or `.include` in it cannot be told; write the file's name out",
                unit.origin
            ));
        }
        own.extend(assembled.into_iter().flatten());
        Inputs {
            names_checkout: reads.names_checkout,
            reads_clock: texts.iter().any(|text| lookups::reads_clock(text)),
            has_unknown_lookups: probes.is_incomplete
                || system_probes.is_incomplete
                || texts.iter().any(|text| lookups::may_paste_an_operator(text))
                || reads.search_path.is_none(),
            has_unknown_reads,
            own: Lookups {
                read: own.into_iter().collect(),
                probed: probes.names.into_iter().chain(reads.missing.iter().cloned()).collect(),
                folders: folders.into_iter().collect(),
            },
            system: Lookups {
                read: system.into_iter().collect(),
                probed: system_probes.names.into_iter().collect(),
                folders: system_folders.into_iter().collect(),
            },
        }
    }

    /// The folders that were searched: the user's, and those that the compiler searches by itself.
    fn folders(
        &self,
        own: &SortedSet<String>,
        told: &Instructions,
        reads: &Reads,
    ) -> (SortedSet<String>, SortedSet<String>) {
        let workspace = &self.context.workspace;
        let is_users = |folder: &String| {
            Path::new(folder).is_relative()
                || !self.installation.owns(folder)
                    && own.iter().any(|file| Path::new(file).starts_with(folder))
        };
        let searched = reads.search_path.iter().flatten().map(|folder| workspace.portable(folder));
        let (mut users, system): (SortedSet<_>, SortedSet<_>) = searched.partition(is_users);
        // `#include "x.h"` first looks beside the file that says so. A response file includes nothing.
        let includers = own.iter().filter(|file| {
            !told.named.contains(file)
                || reads.files.iter().any(|it| workspace.portable(it) == **file)
        });
        users.extend(
            includers.filter_map(|file| Some(workspace.portable(Path::new(file).parent()?))),
        );
        users.extend(told.folders.iter().cloned());
        (users, system)
    }

    /// Scanning thousands of headers takes a while, so the result is cached by their contents.
    fn system_probes(&self, headers: &SortedSet<String>) -> Probes {
        let digests: Vec<_> = headers.iter().map(|file| self.snapshot.digest(file)).collect();
        let key = Digest::of(&("probes", digests));
        self.store.get(key).unwrap_or_else(|| {
            let texts: Vec<_> = headers.iter().map(|file| self.text(file)).collect();
            let probes = Probes::of(texts.iter().map(String::as_str), &Probes::default());
            self.store.put(key, &[&probes]);
            probes
        })
    }

    /// As the assembler finds a file: in the working directory, and then in the include folders.
    fn find(&self, name: &str, folders: &SortedSet<String>) -> Option<String> {
        let workspace = &self.context.workspace;
        let folders = ["."].into_iter().chain(folders.iter().map(String::as_str));
        let mut found =
            folders.map(|it| workspace.resolve(it).join(name)).filter(|it| it.is_file());
        // The order of the folders is not kept, so a name that several of them have is unknown.
        let first = found.next()?;
        (workspace.root.join(name).is_file() || found.next().is_none())
            .then(|| workspace.portable(first))
    }

    /// A file that cannot be read is not settled either, so its job's result is not stored.
    fn text(&self, file: &str) -> String {
        let bytes = files::read(&self.context.workspace.resolve(file), limits::SOURCE_BYTES);
        text::lossy(bytes.unwrap_or_default())
    }
}
