//! `[dependencies.NAME]`: headers from a pinned commit of a git repository.

use std::path::{Component, Path};

use kernelsmith_context::Variable;
use kernelsmith_model::{Backend, Error, Result, SortedMap};

use crate::file::{Node, Read};
use crate::layer::table;
use crate::{Origin, Table, Written, is_identifier};

table! {
    /// The keys of a `[dependencies.NAME]` table.
    pub(crate) struct DependencyKeys for () {
        git: Option<Written<String>>,
        rev: Option<Written<String>>,
        include: Vec<Written<String>>,
        backend: Vec<Backend>,
    }
}

/// Headers from one commit of a git repository: a `[dependencies.NAME]` table in `kernelsmith.toml`.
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
    keys: DependencyKeys,
    origin: Origin,
}

impl Dependency {
    /// The commit `rev`, which must be a full commit id, of the repository at `url`.
    pub fn git(url: impl Into<String>, rev: impl Into<String>) -> Self {
        let [git, rev] = [url.into(), rev.into()].map(|text| Some(Written::in_builder(text)));
        Self { keys: DependencyKeys { git, rev, ..Default::default() }, origin: Origin::Builder }
    }

    /// Fetches this folder of the repository, and searches it for headers. At least one is needed.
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
        let keys = DependencyKeys::keys_for(&());
        let entries = node.entries()?.into_iter();
        let named = entries.filter_map(|entry| {
            let keys = entry.node.table(&keys)?;
            let origin = entry.node.origin();
            Some((entry.key.to_owned(), Dependency { keys, origin }))
        });
        Some(named.collect())
    }
}

/// A checked [`Dependency`].
#[derive(Clone, Debug)]
pub struct PinnedCommit {
    pub name: String,
    pub url: String,
    /// In lower case.
    pub rev: String,
    /// Relative to the repository's root, which is the empty string.
    pub include: Vec<String>,
    /// Empty for all.
    backends: Vec<Backend>,
    pub origin: Origin,
}

impl PinnedCommit {
    pub(crate) fn check_all(dependencies: SortedMap<String, Dependency>) -> Result<Vec<Self>> {
        let all = Error::gather(dependencies.into_iter().map(|(name, it)| Self::check(name, it)))?;
        let clashes = all.iter().enumerate().filter_map(|(at, own)| {
            let other = all[..at].iter().find(|other| other.variable() == own.variable())?;
            let variable = own.variable();
            let first = &other.name;
            let second = &own.name;
            Some(own.origin.mistake(format!("`{first}` and `{second}` would share {variable}")))
        });
        Error::all(clashes).map(|()| all)
    }

    fn check(name: String, Dependency { keys, origin }: Dependency) -> Result<Self> {
        let lacks = |key| origin.mistake(format!("the dependency `{name}` has no `{key}`"));
        let url = keys.git.ok_or_else(|| lacks("git")).and_then(url);
        let rev = keys.rev.ok_or_else(|| lacks("rev")).and_then(commit_id);
        let include = match keys.include.as_slice() {
            [] => Err(lacks("include").help("list the repository's folders to search for headers")),
            folders => Error::gather(folders.iter().map(folder)),
        };
        let bad_name = (!is_identifier(&name.replace('-', "_"))).then(|| {
            origin
                .mistake(format!("`{name}` cannot be the name of a dependency"))
                .help("start with a letter, and use letters, digits, `_` and `-`")
        });
        let ((url, rev), (include, ())) =
            Error::both(Error::both(url, rev), Error::both(include, Error::all(bad_name)))?;
        Ok(Self { name, url, rev, include, backends: keys.backend, origin })
    }

    /// The variable that names a local copy.
    pub fn variable(&self) -> Variable {
        Variable::local_copy(&self.name)
    }

    pub fn is_for(&self, backend: Backend) -> bool {
        self.backends.is_empty() || self.backends.contains(&backend)
    }
}

/// git would take the first as an option, and `transport::address` runs a program.
fn url(Written { value, origin }: Written<String>) -> Result<String> {
    let names_program = value.split_once("::").is_some_and(|(head, _)| !head.contains(['/', '[']));
    if value.is_empty()
        || value.starts_with('-')
        || names_program
        || value.contains(char::is_control)
    {
        return Err(origin.mistake(format!("`{value}` is not a repository's URL or path")));
    }
    Ok(value)
}

fn commit_id(Written { value, origin }: Written<String>) -> Result<String> {
    if [40, 64].contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(value.to_ascii_lowercase());
    }
    Err(origin.mistake(format!("`{value}` is not a full commit id")).help(
        "a branch, a tag or a short id can come to mean other code; `git rev-parse 'NAME^{commit}'` prints all 40 digits",
    ))
}

fn folder(Written { value, origin }: &Written<String>) -> Result<String> {
    let parts = Path::new(value).components().filter(|part| *part != Component::CurDir);
    let names = parts.map(|part| match part {
        Component::Normal(name) => name.to_str(),
        _ => None,
    });
    let is_plain = !value.contains(|c: char| c.is_control() || "*?[\\".contains(c));
    let names = names.collect::<Option<Vec<_>>>().filter(|_| is_plain);
    names.map(|names| names.join("/")).ok_or_else(|| {
        origin
            .mistake(format!("`{value}` is not a folder of the repository"))
            .help("write a path from its root, without `..` and wildcards")
    })
}
