//! Finding the files that the builder names.

use std::path::{Component, Path, PathBuf};

use kernelsmith_context::Context;
use kernelsmith_model::{Blob, Error, ErrorCode, Result, SortedMap, SortedSet};
use walkdir::{DirEntry, WalkDir};

use super::Languages;
use crate::{Config, Globs, Written};

/// One call of the builder that adds sources.
#[derive(Clone, Debug)]
pub enum Selection {
    Dir(PathBuf),
    File(PathBuf),
    Glob(String),
    InMemory { name: String, contents: Blob },
}

/// A file that some backend takes.
pub(super) struct SourceFile {
    /// The file's portable path.
    pub(super) path: String,
    /// The name of the file's module.
    pub(super) name: String,
    /// The contents of an in-memory source, whose `path` is only a name.
    pub(super) contents: Option<Blob>,
}

/// Every source that `selections` name, excluded or not.
pub(super) fn find(
    context: &Context,
    config: &Config,
    languages: &Languages,
    selections: &[Selection],
) -> Result<Vec<SourceFile>> {
    if selections.is_empty() {
        let error = Error::new(ErrorCode::NoSources, "this build has no sources");
        return Err(error.help("name some: `Build::new().dir(\"kernels\")`"));
    }
    let finder = Finder { context, config, languages };
    let found = Error::gather(selections.iter().map(|selection| match selection {
        Selection::Dir(folder) => {
            finder.below(folder, &Globs::default(), &folder.display().to_string())
        }
        Selection::File(file) => finder.file(file),
        Selection::InMemory { name, contents } => finder.in_memory(name, contents),
        Selection::Glob(glob) => {
            let glob = context.workspace.portable(glob);
            let globs = Globs::on_paths(&[Written::in_builder(glob.clone())])?;
            finder.below(&context.workspace.resolve(fixed_part(&glob)), &globs, &glob)
        }
    }))?;
    Ok(found.into_iter().flatten().collect())
}

/// `found` without the excluded and the repeated files.
pub(super) fn select(
    context: &Context,
    config: &Config,
    languages: &Languages,
    found: Vec<SourceFile>,
) -> Vec<SourceFile> {
    let mut seen = SortedSet::new();
    let found = found
        .into_iter()
        .filter(|file| !config.exclude.covers_or_names(&file.path))
        // Two in-memory sources with one name are kept, to be refused as a name clash.
        .filter(|file| file.contents.is_some() || seen.insert(context.workspace.tidy(&file.path)));
    with_stages_told_apart(found.collect(), languages)
}

/// Whether a backend takes the file at the portable `path`.
pub(super) fn is_source(config: &Config, languages: &Languages, path: &str) -> bool {
    let mut entries = config.sources.iter().filter(|entry| entry.backends.is_some());
    // An entry that names a whole folder does not make sources of its headers and notes.
    languages.file_type(path).is_some() || entries.any(|entry| entry.files.matches(path))
}

/// The portable paths of the files on disk that `glob` could match.
pub(super) fn files_near<'a>(
    workspace: &'a kernelsmith_context::Workspace,
    glob: &str,
) -> impl Iterator<Item = String> + use<'a> {
    let entries = walk(&workspace.resolve(fixed_part(glob))).flatten();
    entries.filter(|it| !it.file_type().is_dir()).map(|file| workspace.portable(file.path()))
}

/// `blit.vert` and `blit.frag` are usual side by side, so such modules keep their extensions.
fn with_stages_told_apart(mut found: Vec<SourceFile>, languages: &Languages) -> Vec<SourceFile> {
    let stage = |file: &SourceFile| {
        languages.file_type(&file.path).filter(|it| it.names_stage).map(|it| it.extension)
    };
    let mut stages = SortedMap::<_, SortedSet<_>>::new();
    for file in &found {
        stages.entry(file.name.clone()).or_default().extend(stage(file));
    }
    for file in found.iter_mut().filter(|file| stages[&file.name].len() > 1) {
        if let Some(stage) = stage(file) {
            file.name = format!("{}.{stage}", file.name);
        }
    }
    found
}

/// A `[[source]]` glob that matches nothing is a typo, and its settings would silently not apply.
/// The glob may be for another build of the same script, so it is checked against the disk.
pub(super) fn check_entries(
    context: &Context,
    config: &Config,
    selections: &[Selection],
) -> Result<()> {
    // A published crate may have left some files out, and a generated one may be yet to come.
    let patterns = config.sources.iter().flat_map(|entry| entry.files.patterns());
    let patterns = patterns.filter(|glob| {
        !context.workspace.is_packaged()
            && !kernelsmith_context::Workspace::is_generated(glob.value)
    });
    Error::gather(patterns.map(|glob| {
        let globs = Globs::on_paths(&[glob.with(glob.value.to_owned())])?;
        let mut files = walk(&context.workspace.resolve(fixed_part(glob.value))).flatten();
        let matches = |file: DirEntry| globs.covers(&context.workspace.portable(file.path()));
        let is_named =
            |it: &Selection| matches!(it, Selection::InMemory { name, .. } if globs.covers(name));
        if context.workspace.resolve(glob.value).exists()
            || selections.iter().any(is_named)
            || files.any(matches)
        {
            return Ok(());
        }
        let mistake = glob.origin.mistake(format!("`{}` matches no file", glob.value));
        Err(mistake.help(
            "paths are relative to Cargo.toml, and `*` does not cross folders, but `**` does",
        ))
    }))
    .map(drop)
}

struct Finder<'a> {
    context: &'a Context,
    config: &'a Config,
    languages: &'a Languages,
}

impl Finder<'_> {
    fn file(&self, file: &Path) -> Result<Vec<SourceFile>> {
        let path = self.context.workspace.root.join(file);
        self.context.watch(&path);
        if !path.exists() {
            return Err(Error::new(
                ErrorCode::NoSources,
                format!("there is no file {}", path.display()),
            ));
        }
        let beside = path.with_file_name(crate::file::NAME);
        if beside.exists() && !self.config.has_other_builds() {
            crate::file::misplaced::check_stray(self.context, &beside);
        }
        let found = self.take(&path, path.parent().unwrap_or(&path))?;
        Ok(vec![found.ok_or_else(|| self.no_backend_takes(file))?])
    }

    fn in_memory(&self, name: &str, contents: &Blob) -> Result<Vec<SourceFile>> {
        let path = Path::new(name);
        if !path.components().all(|part| matches!(part, Component::Normal(_))) {
            let title = format!("`{name}` cannot be the name of an in-memory source");
            return Err(Error::new(ErrorCode::BadSource, title)
                .help("name it as a file below a folder: `blas/saxpy.wgsl`"));
        }
        let found = self.take(path, Path::new(""))?.ok_or_else(|| self.no_backend_takes(path))?;
        Ok(vec![SourceFile { contents: Some(contents.clone()), ..found }])
    }

    /// The sources below `folder` that `globs` select.
    fn below(&self, folder: &Path, globs: &Globs, written: &str) -> Result<Vec<SourceFile>> {
        let workspace = &self.context.workspace;
        let folder = workspace.root.join(folder);
        if !folder.is_dir() {
            let error = Error::new(
                ErrorCode::NoSources,
                format!("there is no folder {}", folder.display()),
            );
            return Err(error.help("paths are relative to Cargo.toml"));
        }
        self.watch(&folder);
        if self.config.policy_file.is_none() {
            crate::file::near_miss::refuse_in(self.context, &folder)?;
        }
        let mut found = Vec::new();
        let mut skipped = SortedMap::new();
        for entry in walk(&folder) {
            let path = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.into_path(),
                // Every file behind a symlink loop is also reached without the loop.
                Err(error) if error.loop_ancestor().is_some() => continue,
                // A dangling symlink with a source's extension is refused later.
                Err(error) => match error.path().filter(|path| !path.is_dir()) {
                    Some(path) if is_hidden(path) => continue,
                    Some(path) => path.to_owned(),
                    None => return Err(Error::new(ErrorCode::Io, error.to_string())),
                },
            };
            if path.ends_with(crate::file::NAME) && !self.config.has_other_builds() {
                crate::file::misplaced::check_stray(self.context, &path);
            }
            let portable = workspace.portable(&path);
            if !globs.selects([&*portable]) {
                continue;
            }
            if let Some(source) = self.take(&path, &folder)? {
                found.push(source);
            } else if let Some(cure) = Languages::cure_for(&portable)
                && !self.config.exclude.covers_or_names(&portable)
            {
                skipped.entry(cure).or_insert((portable, 0)).1 += 1;
            }
        }
        for (cure, (first, count)) in skipped {
            let what = if count == 1 {
                format!("{first} is")
            } else {
                format!("{first} and {} more are", count - 1)
            };
            self.context.notice(format!("{what} not built: {cure}, or `exclude` such files"));
        }
        if found.is_empty() {
            let error =
                Error::new(ErrorCode::NoSources, format!("there is no kernel source in {written}"));
            return Err(error.note(self.languages.known_extensions()));
        }
        Ok(found)
    }

    /// `path` as a module named after its place below `base`, if a backend takes it.
    fn take(&self, path: &Path, base: &Path) -> Result<Option<SourceFile>> {
        let portable = self.context.workspace.portable(path);
        let known = self.languages.file_type(&portable);
        if !is_source(self.config, self.languages, &portable) {
            return Ok(None);
        }
        let below = path.strip_prefix(base).unwrap_or(path);
        let Some(below) = below.to_str().filter(|_| !portable.contains(char::is_control)) else {
            let title =
                format!("the name of \"{}\" is not printable UTF-8", portable.escape_debug());
            return Err(Error::new(ErrorCode::BadSource, title).help("rename it"));
        };
        let name = match known {
            Some(known) => below[..below.len().saturating_sub(known.extension.len() + 1)].into(),
            None => Path::new(below).with_extension(""),
        };
        Ok(Some(SourceFile {
            path: portable,
            name: self.context.workspace.portable(name),
            contents: None,
        }))
    }

    fn watch(&self, folder: &Path) {
        if self.context.workspace.is_watchable(folder) {
            return self.context.watch(folder);
        }
        let subfolders = WalkDir::new(folder).min_depth(1).max_depth(1).into_iter().flatten();
        for entry in subfolders.filter(|entry| entry.file_type().is_dir() && is_walked(entry)) {
            self.watch(entry.path());
        }
    }

    fn no_backend_takes(&self, file: &Path) -> Error {
        let cure = Languages::cure_for(&file.to_string_lossy());
        Error::new(ErrorCode::BadSource, format!("no backend takes {}", file.display()))
            .help(cure.unwrap_or("name one, with `backend` in a [[source]] entry"))
            .note(self.languages.known_extensions())
    }
}

fn walk(folder: &Path) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> + use<> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    walk.filter_entry(|entry| entry.depth() == 0 || is_walked(entry))
}

/// Hidden files include editors' locks, and CACHEDIR.TAG marks Cargo's target folder.
fn is_walked(entry: &DirEntry) -> bool {
    let is_cache = entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
    !is_cache && !is_hidden(entry.path())
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// The folder before the first part of `glob` that has a wildcard, or else before its last part.
fn fixed_part(glob: &str) -> &str {
    let fixed = &glob[..glob.find(['*', '?', '[']).unwrap_or(glob.len())];
    fixed.rfind('/').map_or(".", |slash| &fixed[..=slash])
}
