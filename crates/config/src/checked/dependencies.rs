//! Headers from a pinned commit of a git repository.

use std::path::{Component, Path};

use kernelsmith_context::Variable;
use kernelsmith_model::{Backend, Result, SortedMap};

use crate::identifier::is_identifier;
use crate::mistakes::Mistakes;
use crate::settings::Dependency;
use crate::written::{Origin, Written};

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
    pub(crate) fn check_all(
        dependencies: &SortedMap<String, Dependency>,
        mistakes: &mut Mistakes,
    ) -> Vec<Self> {
        let mut commits = Vec::new();
        for (name, dependency) in dependencies.as_slice() {
            if dependency.keys.links.is_none()
                && let Some(commit) = mistakes.value_of(Self::check(name, dependency))
            {
                commits.push(commit);
            }
        }
        check_distinct_variables(&commits, mistakes);
        commits
    }

    fn check(name: &str, Dependency { keys, origin }: &Dependency) -> Result<Self> {
        let lacks = |key| origin.mistake(format!("the dependency `{name}` has no `{key}`"));
        let mut mistakes = Mistakes::default();
        let url = mistakes.value_of(match &keys.git {
            Some(text) => check_url(text),
            None => Err(lacks("git").help("name a repository with `git`, or a crate with `links`")),
        });
        let rev = mistakes.value_of(match &keys.rev {
            Some(text) => check_commit_id(text),
            None => Err(lacks("rev")),
        });
        if keys.include.is_empty() {
            let help = "list the repository's folders to search for headers";
            mistakes.add(lacks("include").help(help));
        }
        let include = check_name_and_folders(name, origin, &keys.include, &mut mistakes);
        mistakes.finish()?;
        Ok(Self {
            name: name.to_owned(),
            url: url.unwrap_or_default(),
            rev: rev.unwrap_or_default(),
            include,
            backends: keys.backend.clone(),
            origin: origin.clone(),
        })
    }

    /// The variable that names a local copy.
    pub fn variable(&self) -> Variable {
        Variable::local_copy(&self.name)
    }

    pub fn is_for(&self, backend: Backend) -> bool {
        self.backends.is_empty() || self.backends.contains(&backend)
    }
}

/// Checks what every kind of dependency has. Returns its `include` folders in their normal spelling.
pub(super) fn check_name_and_folders(
    name: &str,
    origin: &Origin,
    include: &[Written<String>],
    mistakes: &mut Mistakes,
) -> Vec<String> {
    let mut folders = Vec::new();
    for Written { value: text, origin } in include {
        if let Some(folder) = folder_in_repository(text) {
            folders.push(folder);
        } else {
            let error = origin.mistake(format!("`{text}` is not a folder of the repository"));
            mistakes.add(error.help("write a path from its root, without `..` and wildcards"));
        }
    }
    if !is_identifier(&name.replace('-', "_")) {
        let error = origin.mistake(format!("`{name}` cannot be the name of a dependency"));
        mistakes.add(error.help("start with a letter, and use letters, digits, `_` and `-`"));
    }
    folders
}

fn check_distinct_variables(commits: &[PinnedCommit], mistakes: &mut Mistakes) {
    for at in 0..commits.len() {
        let second = &commits[at];
        let variable = second.variable();
        if let Some(first) = commits[..at].iter().find(|first| first.variable() == variable) {
            let title = format!("`{}` and `{}` would share {variable}", first.name, second.name);
            mistakes.add(second.origin.mistake(title));
        }
    }
}

/// git would take a leading `-` for an option, and `transport::address` runs a program.
fn check_url(Written { value: url, origin }: &Written<String>) -> Result<String> {
    let names_program = match url.split_once("::") {
        Some((transport, _)) => !transport.contains('/') && !transport.contains('['),
        None => false,
    };
    if url.is_empty() || url.starts_with('-') || names_program || url.chars().any(char::is_control)
    {
        return Err(origin.mistake(format!("`{url}` is not a repository's URL or path")));
    }
    Ok(url.clone())
}

fn check_commit_id(Written { value: id, origin }: &Written<String>) -> Result<String> {
    if matches!(id.len(), 40 | 64) && id.as_bytes().iter().all(u8::is_ascii_hexdigit) {
        return Ok(id.to_ascii_lowercase());
    }
    Err(origin.mistake(format!("`{id}` is not a full commit id")).help(
        "a branch, a tag or a short id can come to mean other code; `git rev-parse 'NAME^{commit}'` prints all 40 digits",
    ))
}

/// `text` in its normal spelling, if it is a plain path below the repository's root.
fn folder_in_repository(text: &str) -> Option<String> {
    for character in text.chars() {
        if character.is_control() || matches!(character, '*' | '?' | '[' | '\\') {
            return None;
        }
    }
    let mut names = Vec::new();
    for part in Path::new(text).components() {
        match part {
            Component::CurDir => {}
            Component::Normal(name) => names.push(name.to_str()?),
            _ => return None,
        }
    }
    Some(names.join("/"))
}
