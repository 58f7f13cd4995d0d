//! Finds the file of each WESL module, and records where it looked.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use kernelsmith_backend::Reads;
use kernelsmith_context::Workspace;
use kernelsmith_model::SortedMap;
use wesl::syntax::{PathOrigin, TranslationUnit};
use wesl::{EscapeMangler, Mangler, ModulePath, ResolveError, Resolver};

use super::conditions::{self, Reach};
use super::kept::{self, Kept};
use crate::source::{WgslSource, read_text};

/// How many packages may lie between the shader and a module. Only a cycle reaches it.
const MAX_PACKAGES: usize = 32;

pub(super) struct Modules<'a> {
    source: WgslSource<'a>,
    workspace: &'a Workspace,
    /// The module that is being built.
    pub(super) root: ModulePath,
    /// What `package` stands for: the folder that the module's name is relative to.
    package: PathBuf,
    loaded: RefCell<Vec<Rc<LoadedModule>>>,
    kept: RefCell<Vec<Kept>>,
    reads: RefCell<Reads>,
}

pub(super) struct LoadedModule {
    pub(super) path: ModulePath,
    /// The portable path.
    pub(super) file: String,
    pub(super) text: String,
}

impl<'a> Modules<'a> {
    pub(super) fn new(source: WgslSource<'a>, workspace: &'a Workspace) -> Self {
        let unit = source.job.unit;
        let name = unit.variant.as_ref().map_or(&unit.name, |variant| &variant.of);
        let components: Vec<_> = name.split('/').map(str::to_owned).collect();
        let package = Path::new(&unit.origin).ancestors().nth(components.len());
        Self {
            source,
            workspace,
            package: package.unwrap_or(Path::new("")).to_owned(),
            root: ModulePath::new(PathOrigin::Absolute, components),
            loaded: RefCell::default(),
            kept: RefCell::default(),
            reads: RefCell::new(Reads::of_files(Vec::new())),
        }
    }

    pub(super) const fn defines(&self) -> &SortedMap<String, String> {
        &self.source.job.unit.options.defines
    }

    /// Forgets the modules of an earlier link.
    pub(super) fn start_link(&self, kept: Vec<Kept>) {
        self.loaded.take();
        self.kept.replace(kept);
    }

    /// In the order in which they were first imported.
    pub(super) fn loaded(&self) -> Vec<Rc<LoadedModule>> {
        self.loaded.borrow().clone()
    }

    pub(super) fn get(&self, path: &ModulePath) -> Option<Rc<LoadedModule>> {
        self.loaded.borrow().iter().find(|module| module.path == *path).cloned()
    }

    /// wesl loads a file once for each chain of packages that leads to it. They are one module, and
    /// this is the one that stands for all: the shader's own, or else the one with the least path.
    pub(super) fn canonical(&self, path: &ModulePath) -> Option<Rc<LoadedModule>> {
        let wanted = self.get(path)?;
        let mut best = Rc::clone(&wanted);
        for module in self.loaded() {
            if module.file != wanted.file || is_constants(&module.path) != is_constants(path) {
                continue;
            }
            if module.path == self.root {
                return Some(module);
            }
            if short_path(&module.path).to_string() < short_path(&best.path).to_string() {
                best = module;
            }
        }
        Some(best)
    }

    pub(super) fn into_reads(self) -> Reads {
        self.reads.into_inner()
    }

    /// The portable path and the text of a module. An error says where it is not.
    pub(super) fn load(&self, path: &ModulePath) -> Result<(String, String), String> {
        if *path == self.root {
            return Ok((self.source.file.to_owned(), self.source.text.to_owned()));
        }
        if is_constants(path) {
            return Ok((self.source.file.to_owned(), self.constants()));
        }
        if path.to_string().matches('/').count() > MAX_PACKAGES {
            return Err("the packages use one another in a cycle".to_owned());
        }
        let candidates = self.candidates(&short_path(path));
        for file in &candidates {
            let place = self.workspace.resolve(file);
            let mut reads = self.reads.borrow_mut();
            if place.is_file() {
                let text = read_text(&place, file).map_err(|error| error.title().to_owned())?;
                if !reads.files.contains(&place) {
                    reads.files.push(place);
                }
                return Ok((self.workspace.tidy(file), text));
            }
            if reads.missing.contains(file) {
                continue;
            }
            // If this file appears, it is the one to import.
            let search_path = reads.search_path.get_or_insert_default();
            if let Some(folder) = place.parent() {
                search_path.push(folder.to_owned());
            }
            reads.missing.push(file.clone());
        }
        if candidates.is_empty() {
            let why = "no folder is in `include`, and the module's own files start with \
                       `package::` or `super::`";
            return Err(why.to_owned());
        }
        Err(format!("there is no {}", candidates.join(" or ")))
    }

    /// The portable paths of the files that may hold a module, in the order to try them.
    fn candidates(&self, path: &ModulePath) -> Vec<String> {
        let include = &self.source.job.unit.options.include;
        let folders = match &path.origin {
            PathOrigin::Absolute => vec![self.package.clone()],
            PathOrigin::Relative(levels) => vec![self.package.join("../".repeat(*levels))],
            PathOrigin::Package(name) => include.iter().map(|folder| folder.join(name)).collect(),
        };
        let mut files = Vec::new();
        for mut stem in folders {
            for component in &path.components {
                stem.push(component);
            }
            let stem = self.workspace.portable(stem);
            files.push(format!("{stem}.wesl"));
            files.push(format!("{stem}.wgsl"));
        }
        files
    }

    /// Each define as a constant or a type, on one line, since it is in no file.
    fn constants(&self) -> String {
        let mut text = String::new();
        for (name, value) in self.defines() {
            let is_value = !value.starts_with(char::is_alphabetic)
                || value.ends_with(')')
                || value.parse::<bool>().is_ok();
            let keyword = if is_value { "const" } else { "alias" };
            let declaration = format!("{keyword} {name} = {};", value.replace('\n', " "));
            // A define that is meant for something else must not break the others.
            if let Ok(parsed) = declaration.parse::<TranslationUnit>()
                && parsed.global_declarations.len() == 1
            {
                write!(text, "{declaration} ").ok();
            }
        }
        text
    }
}

impl Resolver for Modules<'_> {
    fn resolve_source<'a>(&'a self, path: &ModulePath) -> Result<Cow<'a, str>, ResolveError> {
        let (file, text) =
            self.load(path).map_err(|why| ResolveError::ModuleNotFound(path.clone(), why))?;
        let mut text = conditions::decided(&text, self.defines(), Reach::Blocks);
        if !is_constants(path) {
            text.push_str(&kept::assertions(&self.kept.borrow(), &file));
        }
        self.loaded.borrow_mut().push(Rc::new(LoadedModule {
            path: path.clone(),
            file,
            text: text.clone(),
        }));
        Ok(text.into())
    }
}

/// An item has one name, by whichever path it is reached.
impl Mangler for Modules<'_> {
    fn mangle(&self, path: &ModulePath, item: &str) -> String {
        match self.canonical(path) {
            Some(module) if module.path == self.root => item.to_owned(),
            Some(module) => EscapeMangler.mangle(&short_path(&module.path), item),
            None => EscapeMangler.mangle(&short_path(path), item),
        }
    }
}

/// The path as users write it. For a package `b` that a package `a` imports, wesl has `a/b`.
pub(super) fn short_path(path: &ModulePath) -> ModulePath {
    let mut short = path.clone();
    if let PathOrigin::Package(name) = &mut short.origin
        && let Some(slash) = name.rfind('/')
    {
        name.drain(..=slash);
    }
    short
}

pub(super) fn is_constants(path: &ModulePath) -> bool {
    matches!(&short_path(path).origin, PathOrigin::Package(name) if name == "constants")
        && path.components.is_empty()
}

pub(super) fn last_name(path: &ModulePath) -> Option<String> {
    let ModulePath { origin, mut components } = short_path(path);
    match origin {
        PathOrigin::Package(name) => components.pop().or(Some(name)),
        _ => components.pop(),
    }
}
