//! What a job read, and where its compiler looked.
//!
//! Which headers a job reads is only known once it has run. So the cache keeps the *list* under the
//! job's key, and the result under a digest of the listed files' contents. A result is thus only ever
//! found by a build whose files have the same contents.

use kernelsmith_model::{Digest, SortedSet, impl_binary};

/// All paths are portable.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "any of them can hold with any other")]
pub struct Inputs {
    /// The user's files and folders.
    pub own: Lookups,
    /// The toolchain's. Thousands of jobs may share these lists, and their digest.
    pub system: Lookups,
    /// The result contains the path of the checkout, as debug information does.
    pub names_checkout: bool,
    /// The result contains the time.
    pub reads_clock: bool,
    /// The compiler may have looked for names, or in folders, that are not listed.
    pub has_unknown_lookups: bool,
    /// The compiler may have read files that are not listed.
    pub has_unknown_reads: bool,
}

impl_binary!(Inputs {
    own,
    system,
    names_checkout,
    reads_clock,
    has_unknown_lookups,
    has_unknown_reads,
});

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Lookups {
    pub read: PathList,
    /// Names that were looked for and need not exist, as by `__has_include`.
    pub probed: PathList,
    /// The folders in which a new header would be found.
    pub folders: PathList,
}

impl_binary!(Lookups { read, probed, folders });

/// Sorted paths, one a line. As one string it is much faster to deserialise and to hash.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct PathList(String);

impl_binary!(PathList(_));

impl PathList {
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.lines()
    }
}

impl FromIterator<String> for PathList {
    fn from_iter<I: IntoIterator<Item = String>>(paths: I) -> Self {
        Self(SortedSet::from_iter(paths).as_slice().join("\n"))
    }
}

impl Lookups {
    /// The names that a new file could be found by. Any tail of them may be the spelling.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.read.iter().chain(self.probed.iter())
    }
}

impl Inputs {
    /// Whether unchanged inputs prove that the result is unchanged. If they do not, the job runs
    /// again, and backends that stop early key their work on the preprocessed text.
    pub fn allow_direct_hit(&self) -> bool {
        !(self.reads_clock || self.has_unknown_lookups || self.has_unknown_reads)
    }

    /// The user's folders, and the working directory, where `-include` and the assembler look first.
    pub fn user_folders(&self) -> impl Iterator<Item = &str> + Clone {
        self.own.folders.iter().chain(["."])
    }

    /// Jobs with the same key have the same toolchain headers, with the same namesakes.
    pub(super) fn system_key(&self) -> Digest {
        Digest::of(&SystemKey { system: &self.system, own_folders: &self.own.folders })
    }
}

#[derive(Hash)]
struct SystemKey<'a> {
    system: &'a Lookups,
    own_folders: &'a PathList,
}
