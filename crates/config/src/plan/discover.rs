//! Finding the files that the builder names.

use std::path::{Component, Path, PathBuf};

use kernelsmith_context::{Context, Workspace};
use kernelsmith_model::{Blob, Error, ErrorCode, Result, SortedSet};
use walkdir::{DirEntry, WalkDir};

use super::foreign::{CompileCommand, is_host_binary};
use super::host_code::HostLanguage;
use super::languages::{FileType, Languages, wesl_is_off, wesl_is_off_text};
use super::treatment::{host_language, is_source};
use super::walk::{Walk, fixed_part, is_hidden, is_walked};
use super::{names, siblings};
use crate::config::Config;
use crate::file::{self, misplaced};
use crate::glob::Globs;
use crate::mistakes::Mistakes;
use crate::written::Written;

/// One call of the builder that adds sources.
#[derive(Clone, Debug)]
pub enum Selection {
    Dir(PathBuf),
    File(PathBuf),
    Glob(String),
    InMemory { name: String, contents: Blob },
    Command(CompileCommand),
}

/// A file that some backend takes.
pub(super) struct SourceFile {
    /// The file's portable path.
    pub(super) path: String,
    /// The name of the file's module.
    pub(super) name: String,
    /// The contents of an in-memory source, whose `path` is only a name.
    pub(super) contents: Option<Blob>,
    /// For a cubin, the portable path of the PTX that it was made from.
    pub(super) ptx_beside: Option<String>,
}

impl SourceFile {
    pub(super) fn new(path: String, name: String) -> Self {
        Self { path, name, contents: None, ptx_beside: None }
    }
}

/// Every source that `selections` name, excluded or not.
pub(super) fn find(
    context: &Context,
    config: &Config,
    languages: &Languages,
    selections: &[Selection],
) -> Result<Vec<SourceFile>> {
    let mut mistakes = Mistakes::default();
    if selections.is_empty() {
        let error = Error::new(ErrorCode::NoSources, "this build has no sources");
        mistakes.add(error.help("name some: `Build::new().dir(\"kernels\")`"));
    }
    let mut finder = Finder { context, config, languages, found: Vec::new() };
    for selection in selections {
        mistakes.check(finder.add(selection));
    }
    check_entries(&context.workspace, config, selections, &mut mistakes);
    mistakes.finish()?;
    Ok(finder.found)
}

/// `found` without the excluded and the repeated files.
pub(super) fn select(
    context: &Context,
    config: &Config,
    languages: &Languages,
    found: Vec<SourceFile>,
) -> Vec<SourceFile> {
    let mut seen = SortedSet::new();
    let mut selected = Vec::new();
    for file in found {
        if config.exclude.covers_or_names(&file.path) {
            continue;
        }
        // Two in-memory sources with one name are kept, to be refused as a name clash.
        if file.contents.is_some() || seen.insert(context.workspace.tidy(file.path.as_str())) {
            selected.push(file);
        }
    }
    // A crate has to choose between a source and its binary, but a JIT's cache is checked as it is.
    if let Some(subject) = subject_for(&siblings::join(&mut selected, languages, config.is_partial))
    {
        context.notice(format!("{subject} not compiled: the binary of the same name is checked"));
    }
    tell_stages_apart(&mut selected, languages);
    tell_host_files_apart(&mut selected, config, languages);
    selected
}

/// `ntt.cpp` is usual beside `ntt.cu`, and then its module keeps the extension.
fn tell_host_files_apart(files: &mut [SourceFile], config: &Config, languages: &Languages) {
    let mut renamed = Vec::new();
    for (at, file) in files.iter().enumerate() {
        if host_language(config, languages, &file.path).is_some()
            && files.iter().any(|other| other.name == file.name && other.path != file.path)
        {
            renamed.push(at);
        }
    }
    for at in renamed {
        files[at].name = format!("{}.{}", files[at].name, extension(&files[at].path));
    }
}

/// `blit.vert` and `blit.frag` are usual side by side, so such modules keep their extensions.
fn tell_stages_apart(files: &mut [SourceFile], languages: &Languages) {
    let mut names = Vec::new();
    let mut stages = Vec::new();
    let mut shaders = Vec::new();
    for file in files {
        if let Some(file_type) = languages.file_type(&file.path)
            && file_type.names_stage
        {
            names.push(file.name.clone());
            stages.push(file_type.extension);
            shaders.push(file);
        }
    }
    let is_ambiguous = names::find_ambiguous(&names, &|a, b| stages[a] != stages[b]);
    for at in 0..shaders.len() {
        if is_ambiguous[at] {
            shaders[at].name = format!("{}.{}", names[at], stages[at]);
        }
    }
}

/// A `[[source]]` glob that matches nothing is a typo, and its settings would silently not apply.
/// The glob may be for another build of the same script, so it is checked against the disk.
fn check_entries(
    workspace: &Workspace,
    config: &Config,
    selections: &[Selection],
    mistakes: &mut Mistakes,
) {
    const HELP: &str =
        "paths are relative to Cargo.toml, and `*` does not cross folders, but `**` does";
    // A published crate may have left some files out.
    if workspace.is_packaged() {
        return;
    }
    for entry in &config.sources {
        for (text, glob) in entry.files.each() {
            let is_yet_to_come = Workspace::is_generated(text.value);
            if !is_yet_to_come && !matches_any_file(workspace, text.value, &glob, selections) {
                let title = format!("`{}` matches no file", text.value);
                mistakes.add(text.origin.mistake(title).help(HELP));
            }
        }
    }
}

/// Whether `glob`, which is spelt `text`, covers anything on disk or in memory.
fn matches_any_file(
    workspace: &Workspace,
    text: &str,
    glob: &Globs,
    selections: &[Selection],
) -> bool {
    if workspace.resolve(text).exists() {
        return true;
    }
    for selection in selections {
        if matches!(selection, Selection::InMemory { name, .. } if glob.covers(name)) {
            return true;
        }
    }
    for entry in Walk::near(workspace, text) {
        if matches!(entry, Ok(entry) if glob.covers(&workspace.portable(entry.path()))) {
            return true;
        }
    }
    false
}

struct Finder<'a> {
    context: &'a Context,
    config: &'a Config,
    languages: &'a Languages,
    found: Vec<SourceFile>,
}

impl Finder<'_> {
    fn add(&mut self, selection: &Selection) -> Result<()> {
        match selection {
            Selection::Dir(folder) => {
                self.add_folder(folder, &Globs::default(), &folder.to_string_lossy())
            }
            Selection::File(file) => self.add_file(file),
            Selection::InMemory { name, contents } => self.add_in_memory(name, contents),
            Selection::Command(_) => Ok(()),
            Selection::Glob(text) => {
                let workspace = &self.context.workspace;
                let text = Written::in_builder(workspace.portable(text.as_str()));
                let glob = Globs::on_path(&text)?;
                self.add_folder(&workspace.resolve(fixed_part(&text.value)), &glob, &text.value)
            }
        }
    }

    fn add_file(&mut self, file: &Path) -> Result<()> {
        let path = self.context.workspace.root.join(file);
        self.context.watch(&path);
        if !path.exists() {
            let title = format!("there is no file {}", path.display());
            return Err(Error::new(ErrorCode::NoSources, title));
        }
        let policy_beside = path.with_file_name(file::NAME);
        if policy_beside.exists() && !self.config.has_other_builds() {
            misplaced::check_stray(self.context, &policy_beside);
        }
        match self.as_source(&path, path.parent().unwrap_or(&path))? {
            Some(source) => self.found.push(source),
            None if is_host_binary(&path) => {}
            None => return Err(self.no_backend_takes(file)),
        }
        Ok(())
    }

    fn add_in_memory(&mut self, name: &str, contents: &Blob) -> Result<()> {
        let path = Path::new(name);
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            let title = format!("`{name}` cannot be the name of an in-memory source");
            return Err(Error::new(ErrorCode::BadSource, title)
                .help("name it as a file below a folder: `blas/saxpy.wgsl`"));
        }
        let Some(source) = self.as_source(path, Path::new(""))? else {
            return Err(self.no_backend_takes(path));
        };
        self.found.push(SourceFile { contents: Some(contents.clone()), ..source });
        Ok(())
    }

    /// Adds the sources below `folder` that `globs` select. `written` is how the user named them.
    fn add_folder(&mut self, folder: &Path, globs: &Globs, written: &str) -> Result<()> {
        let workspace = &self.context.workspace;
        let folder = workspace.root.join(folder);
        if !folder.is_dir() {
            let title = format!("there is no folder {}", folder.display());
            let error = Error::new(ErrorCode::NoSources, title);
            return Err(error.help("paths are relative to Cargo.toml"));
        }
        self.watch(&folder);
        if self.config.policy_file.is_none() {
            file::name::refuse_in(self.context, &folder)?;
        }
        let found_before = self.found.len();
        let mut wesl = Vec::new();
        for entry in Walk::new(&folder) {
            let Some(path) = file_of(entry)? else { continue };
            if path.ends_with(file::NAME) && !self.config.has_other_builds() {
                misplaced::check_stray(self.context, &path);
            }
            let portable = workspace.portable(path.as_path());
            if !globs.is_empty() && !globs.matches(&portable) {
                continue;
            }
            if let Some(source) = self.as_source(&path, &folder)? {
                self.found.push(source);
            } else if extension(&portable) == "wesl"
                && !self.config.exclude.covers_or_names(&portable)
            {
                wesl.push(portable);
            }
        }

        let is_empty = self.found.len() == found_before;
        if let Some(subject) = subject_for(&wesl) {
            if is_empty {
                return Err(wesl_is_off(&format!("the `.wesl` files in {written} need")));
            }
            let why = wesl_is_off_text("unless you `exclude` them, `.wesl` files need");
            self.context.notice(format!("{subject} not built: {why}"));
        }
        if is_empty {
            let title = format!("there is no kernel source in {written}");
            return Err(Error::new(ErrorCode::NoSources, title)
                .note(self.languages.known_extensions())
                .note("an object, an archive, a library or a program has to be named as a file"));
        }
        Ok(())
    }

    /// `path` as a module named after its place below `base`, if a backend takes it.
    fn as_source(&self, path: &Path, base: &Path) -> Result<Option<SourceFile>> {
        let workspace = &self.context.workspace;
        let portable = workspace.portable(path);
        if !is_source(self.config, self.languages, &portable) {
            return Ok(None);
        }
        let relative = match path.strip_prefix(base).unwrap_or(path).to_str() {
            Some(relative) if !portable.chars().any(char::is_control) => relative,
            _ => {
                let title =
                    format!("the name of \"{}\" is not printable UTF-8", portable.escape_debug());
                return Err(Error::new(ErrorCode::BadSource, title).help("rename it"));
            }
        };
        let name = match self.languages.file_type(&portable) {
            Some(FileType { extension, .. }) => {
                let stem_length = relative.len().saturating_sub(extension.len() + 1);
                workspace.portable(&relative[..stem_length])
            }
            None => workspace.portable(Path::new(relative).with_extension("").as_path()),
        };
        Ok(Some(SourceFile::new(portable, name)))
    }

    /// Watches `folder`, or as many of its subfolders as can be watched.
    fn watch(&self, folder: &Path) {
        if self.context.workspace.is_watchable(folder) {
            return self.context.watch(folder);
        }
        for entry in WalkDir::new(folder).min_depth(1).max_depth(1) {
            if let Ok(entry) = entry
                && entry.file_type().is_dir()
                && is_walked(&entry)
            {
                self.watch(entry.path());
            }
        }
    }

    fn no_backend_takes(&self, file: &Path) -> Error {
        let file = file.to_string_lossy();
        let help = match extension(&file).as_str() {
            "wesl" => return wesl_is_off(&format!("{file} needs")),
            _ if HostLanguage::of(&file).is_some() => {
                "in a [[source]] entry, set `host = true` for the host's compiler, or name a `backend`"
            }
            _ => "name one, with `backend` in a [[source]] entry",
        };
        Error::new(ErrorCode::BadSource, format!("no backend takes {file}"))
            .help(help)
            .note(self.languages.known_extensions())
    }
}

/// The path of an entry of a walk, if it may be a source.
fn file_of(entry: walkdir::Result<DirEntry>) -> Result<Option<PathBuf>> {
    let error = match entry {
        Ok(entry) if entry.file_type().is_dir() => return Ok(None),
        Ok(entry) => return Ok(Some(entry.into_path())),
        Err(error) => error,
    };
    // Every file behind a symlink loop is also reached without the loop.
    if error.loop_ancestor().is_some() {
        return Ok(None);
    }
    match error.path() {
        // A dangling symlink with a source's extension is refused later.
        Some(path) if !path.is_dir() => Ok((!is_hidden(path)).then(|| path.to_owned())),
        _ => Err(Error::new(ErrorCode::Io, error.to_string())),
    }
}

/// What follows the last dot, in lower case.
fn extension(path: &str) -> String {
    match path.rsplit_once('.') {
        Some((_, extension)) => extension.to_ascii_lowercase(),
        None => String::new(),
    }
}

/// The start of a sentence about `files`: "a.wesl and 2 more are".
fn subject_for(files: &[String]) -> Option<String> {
    match files {
        [] => None,
        [only] => Some(format!("{only} is")),
        [first, others @ ..] => Some(format!("{first} and {} more are", others.len())),
    }
}
