//! Fetches some folders of one commit, and runs nothing that the repository holds or names.

use std::fs;
use std::path::Path;

use kernelsmith_config::PinnedCommit;
use kernelsmith_context::files;
use kernelsmith_exec::{Command, Worker};
use kernelsmith_model::secrets::hide_passwords;
use kernelsmith_model::{Error, ErrorCode, Result, SortedSet, limits, text};

use super::tree::{Destination, Tree};

/// A build that runs in a git hook inherits these, and they would aim git at the user's repository.
const OF_ANOTHER_REPOSITORY: &[&str] = &[
    "GIT_DIR",
    "GIT_COMMON_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];

/// These override the user's configuration, whose proxies, mirrors and credentials still apply.
const CONFIGURATION: &[&str] = &[
    "core.hooksPath=.git/no-hooks",
    "core.fsmonitor=false",
    "core.longpaths=true",
    "core.sparseCheckout=true",
    "core.sparseCheckoutCone=false",
    "submodule.recurse=false",
    "maintenance.auto=false",
    "gc.auto=0",
    "http.lowSpeedLimit=10",
    "http.lowSpeedTime=60",
];

/// Overrides the repository's `.gitattributes`, which could call a filter or change the bytes.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

/// Leaves the commit's include folders, and all that their links lead to, in the new folder `into`,
/// and no `.git`.
pub(super) fn fetch(commit: &PinnedCommit, into: &Path, worker: &Worker<'_>) -> Result<()> {
    let PinnedCommit { url, rev, include, .. } = commit;
    let repository = Repository::create(url, rev, into, worker)?;
    // The checkout then asks for the files that it needs, and for no others.
    repository.run(&[
        "fetch",
        "--quiet",
        "--depth=1",
        "--filter=blob:none",
        "--no-tags",
        "origin",
        rev,
    ])?;
    if !repository.run(&["cat-file", "-t", rev])?.lines().any(|line| line == "commit") {
        return Err(Error::new(ErrorCode::FetchFailed, "that id is not a commit's"));
    }
    let tree = repository.tree(rev)?;
    let paths = repository.check_out_with_links(rev, &tree, include)?;
    for folder in include {
        refuse_unless_folder(folder, repository.follow(&tree, folder))?;
    }
    repository.replace_dead_links(&tree, &paths)?;
    fs::remove_dir_all(into.join(".git")).map_err(Error::io("remove", into))
}

fn refuse_unless_folder(folder: &str, destination: Destination) -> Result<()> {
    let refusal = |why: String| Error::new(ErrorCode::FetchFailed, why);
    match destination {
        Destination::Folder(_) => Ok(()),
        Destination::Submodule { path, commit } => {
            Err(refusal(format!("`{path}` is a git submodule, which is not fetched")).help(format!(
                "make it a dependency of its own, with the URL in the repository's .gitmodules and `rev = \"{commit}\"`"
            )))
        }
        _ => Err(refusal(format!("it has no folder `{folder}`"))),
    }
}

/// The line of a sparse checkout that matches just `path`.
fn pattern(path: &str) -> String {
    let mut pattern = String::from("/");
    for character in path.chars() {
        if "*?[\\ ".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

struct Repository<'a> {
    git: Command,
    folder: &'a Path,
    worker: &'a Worker<'a>,
}

impl<'a> Repository<'a> {
    fn create(url: &str, rev: &str, folder: &'a Path, worker: &'a Worker<'a>) -> Result<Self> {
        let mut git = Command::new("git")
            .in_folder(folder)
            .without_variables(OF_ANOTHER_REPOSITORY)
            // Nobody sees a build script's prompt, so it would wait for ever.
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("SSH_ASKPASS_REQUIRE", "force");
        for &setting in CONFIGURATION {
            git = git.arg("-c").arg(setting);
        }
        if cfg!(unix) {
            git = git.arg("-c").arg("core.symlinks=true");
        }
        let beside_crate = worker.context().workspace.root.join(url);
        let url = match beside_crate.to_str() {
            Some(path) if beside_crate.exists() => path,
            _ => url,
        };
        // The URL is in no file of the repository, which a build that is killed leaves behind.
        git = if hide_passwords(url) == url {
            git.arg("-c").arg(format!("remote.origin.url={url}"))
        } else {
            git.secret_env("GIT_ORIGIN", url).arg("--config-env=remote.origin.url=GIT_ORIGIN")
        };

        let repository = Self { git, folder, worker };
        fs::create_dir_all(folder).map_err(Error::io("create", folder))?;
        let format =
            if rev.len() == 40 { "--object-format=sha1" } else { "--object-format=sha256" };
        repository.run(&["init", "--quiet", "--template=", format])?;
        files::write_if_changed(&folder.join(".git/info/attributes"), ATTRIBUTES.as_bytes())?;
        Ok(repository)
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.worker.run(&self.git.clone().args(arguments))?.text)
    }

    fn tree(&self, rev: &str) -> Result<Tree> {
        let listing = self.folder.join(".git/listing");
        let list = self.git.clone().args(["ls-tree", "-r", "-t", "-z", rev]);
        self.worker.run(&list.stdout_to(&listing))?;
        Ok(Tree::parse(&text::lossy(files::read(&listing, limits::PRODUCT_BYTES)?)))
    }

    /// Checks out `folders` and all that their links lead to. Returns the folders and the links.
    fn check_out_with_links(
        &self,
        rev: &str,
        tree: &Tree,
        folders: &[String],
    ) -> Result<SortedSet<String>> {
        let mut patterns = SortedSet::new();
        let mut paths = SortedSet::from_iter(folders.to_vec());
        // Where a link leads is only known once it is checked out, so this takes a round for each.
        loop {
            let mut links = Vec::new();
            let mut found = Vec::new();
            for path in &paths {
                match self.follow(tree, path) {
                    Destination::Folder(folder) => {
                        links.append(&mut tree.links_in(&folder));
                        found.push(pattern(&folder) + if folder.is_empty() { "*" } else { "/" });
                    }
                    Destination::File(file) | Destination::UnreadLink(file) => {
                        found.push(pattern(&file));
                    }
                    Destination::Submodule { .. } | Destination::Nowhere => {}
                }
            }
            paths.extend(links);
            let known = patterns.len();
            patterns.extend(found);
            if patterns.len() == known {
                return Ok(paths);
            }
            self.check_out(rev, &patterns)?;
        }
    }

    fn check_out(&self, rev: &str, patterns: &SortedSet<String>) -> Result<()> {
        let lines = patterns.as_slice().join("\n") + "\n";
        files::write_if_changed(&self.folder.join(".git/info/sparse-checkout"), lines.as_bytes())?;
        self.run(&["checkout", "--quiet", "--force", "--detach", rev])?;
        Ok(())
    }

    fn follow(&self, tree: &Tree, path: &str) -> Destination {
        tree.follow(path, &|link| {
            let target = fs::read_link(self.folder.join(link)).ok()?;
            Some(target.to_str()?.replace('\\', "/"))
        })
    }

    /// A compiler passes over a dangling link, and takes the next header of its name. So each link that
    /// leads to no file of the commit becomes a header that fails.
    fn replace_dead_links(&self, tree: &Tree, paths: &SortedSet<String>) -> Result<()> {
        // All are followed before any is replaced, because one dead link may lead to another.
        let mut dead = Vec::new();
        for path in paths {
            if !matches!(self.follow(tree, path), Destination::File(_) | Destination::Folder(_)) {
                dead.push(path);
            }
        }
        for path in dead {
            let file = self.folder.join(path);
            fs::remove_file(&file).map_err(Error::io("remove", &file))?;
            let text =
                "#error this header is a link to a file that the pinned commit does not have\n";
            files::write_if_changed(&file, text.as_bytes())?;
        }
        Ok(())
    }
}
