//! Finds the libraries that linked sources need, for the device link and for rustc.

use std::path::{Path, PathBuf};

use kernelsmith_config::plan::Unit;
use kernelsmith_context::{Context, variables};
use kernelsmith_model::Digest;

use crate::installation::identity_of;

/// For an error that a device link would cure.
pub const RDC_ADVICE: &str = "device code that uses another file's needs `rdc = true` and `link = true`; \
                              the cc crate turns that on by itself for two or more CUDA files";

/// The folders that are searched, in order.
pub struct LibraryPath<'a> {
    context: &'a Context,
    folders: Vec<PathBuf>,
}

/// A library, and where it is if the [`LibraryPath`] has it.
pub struct Library<'a> {
    name: &'a str,
    /// As it was asked for, with any kind: `static=cudart_static`.
    request: &'a str,
    is_static: bool,
    pub folder: Option<&'a Path>,
    file: Option<PathBuf>,
}

/// The `libraries` of all `units`, each once. A library stands before those that it needs.
pub fn named_by<'a>(units: &[&'a Unit]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for unit in units {
        for name in &unit.options.libraries {
            if !names.contains(&name.as_str()) {
                names.push(name.as_str());
            }
        }
    }
    names
}

/// Adds to the `flags` of a device link the static libraries of `units`, which may have device code,
/// and the folders of those that the compiler names `by_itself`. Returns what identifies their files.
pub fn add_archives(
    units: &[&Unit],
    toolkit: &[PathBuf],
    by_itself: &[&'static str],
    flags: &mut Vec<String>,
    context: &Context,
) -> Vec<Digest> {
    let path = LibraryPath::new(units, toolkit, context);
    let mut requests = named_by(units);
    requests.extend_from_slice(by_itself);
    let mut identities = Vec::new();
    for request in requests {
        let library = path.find(request);
        if let Library { name, is_static: true, folder: Some(folder), file: Some(file), .. } =
            library
        {
            flags.push(format!("-L{}", folder.display()));
            if !by_itself.contains(&request) {
                flags.push(format!("-l{name}"));
            }
            identities.push(identity_of(&file));
        }
    }
    identities
}

impl<'a> LibraryPath<'a> {
    /// The `library_dirs` of `units`, then the `toolkit`'s folders, then those of `LIBRARY_PATH`.
    pub fn new(units: &[&Unit], toolkit: &[PathBuf], context: &'a Context) -> Self {
        let mut folders = Vec::new();
        for unit in units {
            folders.extend_from_slice(&unit.options.library_dirs);
        }
        folders.extend_from_slice(toolkit);
        folders.append(&mut context.env.paths(&variables::LIBRARY_PATH));
        for folder in &mut folders {
            *folder = context.workspace.root.join(&*folder);
        }
        Self { context, folders }
    }

    /// Those of the folders that are among `wanted`, each once.
    pub fn in_order(&self, wanted: &[&Path]) -> Vec<&Path> {
        let mut folders = Vec::new();
        for folder in &self.folders {
            if wanted.contains(&folder.as_path()) && !folders.contains(&folder.as_path()) {
                folders.push(folder.as_path());
            }
        }
        folders
    }

    /// `request` is a name, perhaps after a kind such as `static=`. Within a folder a shared library
    /// comes first, as for a linker.
    pub fn find<'b>(&'b self, request: &'b str) -> Library<'b> {
        let (kind, name) = request.split_once('=').unwrap_or(("", request));
        let is_msvc = self.context.platform.target.is_msvc();
        let mut candidates = Vec::new();
        if kind != "static" {
            let file = if is_msvc { format!("{name}.lib") } else { format!("lib{name}.so") };
            candidates.push((file, false));
        }
        if !kind.starts_with("dylib") {
            let file = if is_msvc { format!("{name}.lib") } else { format!("lib{name}.a") };
            candidates.push((file, true));
        }
        for folder in &self.folders {
            for &(ref file, is_static) in &candidates {
                let file = folder.join(file);
                if file.is_file() {
                    self.context.watch(&file);
                    let folder = Some(folder.as_path());
                    return Library { name, request, is_static, folder, file: Some(file) };
                }
            }
        }
        Library { name, request, is_static: kind == "static", folder: None, file: None }
    }
}

impl Library<'_> {
    /// The value for `cargo:rustc-link-lib`.
    pub fn for_rustc(&self) -> String {
        match (self.is_static, &self.file) {
            (true, Some(_)) => format!("static={}", self.name),
            // rustc would have to find it to put it into an rlib. The linker knows more folders.
            (true, None) => format!("static:-bundle={}", self.name),
            (false, _) => self.request.to_owned(),
        }
    }
}
