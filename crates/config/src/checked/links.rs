//! Headers that pass between crates, through the `links` key of Cargo.toml.

use std::path::PathBuf;

use kernelsmith_context::{Context, Variable};
use kernelsmith_model::{Backend, Error, ErrorCode, Result, SortedMap};

use super::dependencies::check_name_and_folders;
use crate::mistakes::Mistakes;
use crate::settings::Dependency;
use crate::written::{Origin, Written};

/// A checked [`Dependency`] on the headers of another crate.
#[derive(Clone, Debug)]
pub struct LinkedCrate {
    pub name: String,
    links: String,
    /// Relative to each folder that the crate passes on.
    include: Vec<String>,
    /// Empty for all.
    backends: Vec<Backend>,
    origin: Origin,
}

impl LinkedCrate {
    pub(crate) fn check_all(
        dependencies: &SortedMap<String, Dependency>,
        mistakes: &mut Mistakes,
    ) -> Vec<Self> {
        let mut crates = Vec::new();
        for (name, Dependency { keys, origin }) in dependencies.as_slice() {
            let Some(links) = &keys.links else { continue };
            if let Some(other) = keys.git.as_ref().or(keys.rev.as_ref()) {
                let title =
                    format!("the dependency `{name}` has `links`, and so no `git` or `rev`");
                mistakes.add(other.origin.mistake(title));
            }
            crates.push(Self {
                name: name.clone(),
                links: links.value.clone(),
                include: check_name_and_folders(name, origin, &keys.include, mistakes),
                backends: keys.backend.clone(),
                origin: links.origin.clone(),
            });
        }
        crates
    }

    pub fn is_for(&self, backend: Backend) -> bool {
        self.backends.is_empty() || self.backends.contains(&backend)
    }

    /// The folders to search for the crate's headers.
    pub fn folders(&self, context: &Context) -> Result<Vec<PathBuf>> {
        let passed_on = self.passed_on(context)?;
        if self.include.is_empty() {
            return Ok(passed_on);
        }
        let mut folders = Vec::new();
        for within in &self.include {
            let Some(root) = passed_on.iter().find(|root| root.join(within).is_dir()) else {
                let title = format!("{} has no folder `{within}`", passed_on[0].display());
                return Err(self.origin.error(ErrorCode::FetchFailed, title));
            };
            folders.push(root.join(within));
        }
        Ok(folders)
    }

    /// Never empty.
    fn passed_on(&self, Context { env, workspace, .. }: &Context) -> Result<Vec<PathBuf>> {
        let copy = Variable::local_copy(&self.name);
        let include = Variable::from_dependency(&self.links, "INCLUDE");
        let root = Variable::from_dependency(&self.links, "ROOT");
        let mut folders = env.paths(&copy);
        if folders.is_empty() {
            folders = env.paths(&include);
        }
        if folders.is_empty()
            && let Some(root) = env.path(&root)
        {
            // Some crates name their folder of headers, and others the prefix of an installation.
            let below = root.join("include");
            folders.push(if self.include.is_empty() && below.is_dir() { below } else { root });
        }
        if folders.is_empty() {
            return Err(self.no_headers(&include, &root, &copy));
        }
        for folder in &mut folders {
            *folder = workspace.root.join(&*folder);
        }
        Ok(folders)
    }

    fn no_headers(&self, include: &Variable, root: &Variable, copy: &Variable) -> Error {
        let Self { name, links, .. } = self;
        let title = format!("`{name}` passes on no headers: neither {include} nor {root} is set");
        self.origin
            .error(ErrorCode::FetchFailed, title)
            .help(format!(
                "Cargo sets them for a crate under [dependencies], and not [build-dependencies], \
                 that has `links = {links:?}` and `public_include`"
            ))
            .help(format!("outside Cargo, name the folder in {copy}"))
    }
}

/// The absolute folders of `public_include`.
pub(crate) fn public_folders(
    written: &[Written<PathBuf>],
    context: &Context,
    mistakes: &mut Mistakes,
) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for Written { value, origin } in written {
        let folder = context.workspace.root.join(value);
        let is_listable = std::env::join_paths([&folder]).is_ok()
            && folder.to_str().is_some_and(|text| !text.contains(char::is_control));
        if !folder.is_dir() {
            let error = origin.mistake(format!("there is no folder {}", folder.display()));
            mistakes.add(error.help("paths are relative to Cargo.toml"));
        } else if !is_listable {
            let title = format!("{} cannot stand in a list of paths", folder.display());
            mistakes.add(origin.mistake(title).help("rename it"));
        }
        folders.push(folder);
    }
    folders
}
