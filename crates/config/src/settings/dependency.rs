//! `[dependencies.NAME]`, as it is written.

use kernelsmith_model::{Backend, SortedMap};

use super::table::{Table, table};
use crate::document::{Node, Read};
use crate::written::{Origin, Written};

table! {
    /// The keys of a `[dependencies.NAME]` table.
    pub(crate) struct DependencyKeys for () {
        git: Option<Written<String>>,
        rev: Option<Written<String>>,
        links: Option<Written<String>>,
        include: Vec<Written<String>>,
        backend: Vec<Backend>,
    }
}

/// Headers from one commit of a git repository, or from a Cargo dependency: a `[dependencies.NAME]`
/// table in `kernelsmith.toml`.
///
/// ```no_run
/// use kernelsmith::{Build, Dependency};
///
/// let rev = "7d49e6c7e2f8896c47f586706e67e1fb215529dc";
/// let cutlass = Dependency::git("https://github.com/NVIDIA/cutlass", rev).include("include");
/// Build::new().dir("kernels").dependency("cutlass", cutlass).run();
/// ```
#[derive(Clone, Debug)]
pub struct Dependency {
    pub(crate) keys: DependencyKeys,
    pub(crate) origin: Origin,
}

impl Dependency {
    /// The commit `rev`, which must be a full commit id, of the repository at `url`.
    pub fn git(url: impl Into<String>, rev: impl Into<String>) -> Self {
        let keys = DependencyKeys {
            git: Some(Written::in_builder(url.into())),
            rev: Some(Written::in_builder(rev.into())),
            ..DependencyKeys::default()
        };
        Self { keys, origin: Origin::Builder }
    }

    /// The headers that the Cargo dependency whose manifest has these `links` passes on, in
    /// `DEP_<LINKS>_INCLUDE` or `DEP_<LINKS>_ROOT`.
    pub fn links(links: impl Into<String>) -> Self {
        let links = Some(Written::in_builder(links.into()));
        Self {
            keys: DependencyKeys { links, ..DependencyKeys::default() },
            origin: Origin::Builder,
        }
    }

    /// Searches this folder of the dependency for headers. A repository needs at least one, and no
    /// other is fetched.
    pub fn include(mut self, folder: impl Into<String>) -> Self {
        self.keys.include.push(Written::in_builder(folder.into()));
        self
    }

    /// Gives the headers only to this backend's sources, and not to all. Call it again for another.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.keys.backend.push(backend);
        self
    }
}

impl Read for SortedMap<String, Dependency> {
    fn read(node: Node<'_>) -> Option<Self> {
        let mut dependencies = Self::new();
        for entry in &node.entries()? {
            if let Some(keys) = DependencyKeys::read_table(entry.node, DependencyKeys::KEYS) {
                let dependency = Dependency { keys, origin: entry.node.origin() };
                dependencies.insert(entry.key.to_owned(), dependency);
            }
        }
        Some(dependencies)
    }
}
