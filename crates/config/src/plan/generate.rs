//! Generated sources: in-memory sources, and the text that `transform` hooks return.
//!
//! They become files in `OUT_DIR`. So any compiler can read them, the cache keys them as it does
//! every source, and a message about one points at the text that was compiled, unless line marks say
//! where that came from.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use kernelsmith_context::{Context, Workspace, files};
use kernelsmith_model::diagnostic::Excerpt;
use kernelsmith_model::{
    Backend, Digest, Error, ErrorCode, Location, Result, SortedMap, limits, text,
};

use super::{SourceMap, Unit, source_map};
use crate::{Globs, Written};

/// A source on its way to the compiler, as a [`transform`](kernelsmith_ROOT::Build::transform) hook sees it.
#[derive(Clone, Copy)]
pub struct SourceText<'a> {
    context: &'a Context,
    unit: &'a Unit,
    text: &'a str,
}

impl<'a> SourceText<'a> {
    /// The file's contents, or the text that the previous hook returned.
    pub fn text(&self) -> &'a str {
        self.text
    }

    /// As [`text`](Self::text), with a `//#line` comment before every line. If a preprocessor passes
    /// comments through, errors and findings in its output then point at the author's lines.
    pub fn marked_text(&self) -> String {
        source_map::with_every_line_marked(self.text, self.path())
    }

    /// The file, relative to Cargo.toml, or the name of an in-memory source.
    pub fn path(&self) -> &'a str {
        &self.unit.origin
    }

    /// The backend that will compile the source.
    pub fn backend(&self) -> Backend {
        self.unit.backend
    }

    /// The module's defines, with those of its variant.
    pub fn defines(&self) -> &'a SortedMap<String, String> {
        &self.unit.options.defines
    }

    /// Reads another file, relative to Cargo.toml, and emits `rerun-if-changed` for it.
    ///
    /// # Errors
    ///
    /// If the file cannot be read as UTF-8. The error names the file.
    pub fn read(&self, file: impl AsRef<Path>) -> io::Result<String> {
        let path = self.context.workspace.root.join(file);
        self.context.watch(&path);
        let bytes = files::read(&path, limits::SOURCE_BYTES)
            .map_err(|error| io::Error::other(error.title()))?;
        String::from_utf8(bytes)
            .map_err(|_| io::Error::other(format!("{} is not UTF-8", path.display())))
    }

    /// As [`read`](Self::read), with the comments of [`marked_text`](Self::marked_text).
    ///
    /// # Errors
    ///
    /// If the file cannot be read as UTF-8. The error names the file.
    pub fn read_marked(&self, file: impl AsRef<Path>) -> io::Result<String> {
        let name = self.context.workspace.portable(&file);
        Ok(source_map::with_every_line_marked(&self.read(file)?, &name))
    }
}

/// A preprocessor's own error, for a [`transform`](kernelsmith_ROOT::Build::transform) hook to return. It is
/// shown at its line like a compiler's.
#[derive(Clone, Debug)]
pub struct TransformError {
    location: Location,
    message: String,
}

impl TransformError {
    /// `file` is relative to Cargo.toml, and `line` is counted from 1.
    pub fn at(file: impl Into<String>, line: u32, message: impl fmt::Display) -> Self {
        Self { location: Location::new(file, line), message: message.to_string() }
    }
}

impl fmt::Display for TransformError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.location, self.message)
    }
}

impl std::error::Error for TransformError {}

impl fmt::Debug for SourceText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceText").field("path", &self.path()).finish_non_exhaustive()
    }
}

type Hook = dyn Fn(SourceText<'_>) -> Result<String, Box<dyn std::error::Error>> + Send + Sync;

#[derive(Clone)]
pub struct Transform {
    pub glob: String,
    pub hook: Arc<Hook>,
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transform").field("glob", &self.glob).finish_non_exhaustive()
    }
}

pub(super) struct Generator<'a> {
    context: &'a Context,
    folder: &'a Path,
    hooks: Vec<(Globs, &'a Hook)>,
}

impl<'a> Generator<'a> {
    pub(super) fn new(
        context: &'a Context,
        folder: &'a Path,
        transforms: &'a [Transform],
    ) -> Result<Self> {
        let hooks = Error::gather(transforms.iter().map(|Transform { glob, hook }| {
            let glob = Written::in_builder(context.workspace.portable(glob));
            Ok((Globs::on_paths(&[glob])?, &**hook))
        }))?;
        Ok(Self { context, folder, hooks })
    }

    /// Writes the text of the source `origin`, and gives its portable path. Each `owner` has a
    /// folder, so that a source cannot include a stale file that was generated for another.
    pub(super) fn write(&self, owner: &str, origin: &str, contents: &[u8]) -> Result<String> {
        let folder = self.folder.join(format!("{:.12}", Digest::of_bytes(owner.as_bytes())));
        let file = folder.join(Path::new(origin).file_name().unwrap_or_default());
        files::write_if_changed(&file, contents)?;
        Ok(self.context.workspace.portable(file))
    }

    /// Runs the hooks that match `unit`, and takes the line marks out of generated text. If that
    /// changes its text, the new text becomes its source.
    pub(super) fn transform(&self, unit: &mut Unit) -> Result<()> {
        let hooks = self.hooks.iter().filter(|(globs, _)| globs.covers_or_names(&unit.origin));
        let mut hooks = hooks.peekable();
        let workspace = &self.context.workspace;
        let path = workspace.resolve(&unit.source);
        if hooks.peek().is_some() {
            self.context.watch(&path);
        } else if !Workspace::is_generated(&unit.source) {
            return Ok(());
        }
        let written = text::lossy(files::read(&path, limits::SOURCE_BYTES)?);
        let text = hooks.try_fold(written.clone(), |text, (_, hook)| {
            let source = SourceText { context: self.context, unit, text: &text };
            hook(source).map_err(|why| failure(&*why, unit, workspace))
        })?;
        // The compilers of the C family read `#line` themselves.
        let is_shader = matches!(unit.backend, Backend::Vulkan | Backend::Wgsl);
        let (text, mut map) = SourceMap::extract(&text, &unit.origin, is_shader, workspace);
        if text != written {
            // The headers beside the original file must still be found.
            let beside = workspace.portable(path.parent().unwrap_or(&path));
            unit.options.include.insert(0, workspace.argument(&beside));
            let owner = format!("{}::{}", unit.backend, unit.name);
            unit.source = self.write(&owner, &unit.origin, text.as_bytes())?;
            unit.size = text.len() as u64;
        }
        map.generated.clone_from(&unit.source);
        unit.source_map = map;
        Ok(())
    }
}

fn failure(why: &(dyn std::error::Error + 'static), unit: &Unit, workspace: &Workspace) -> Error {
    let Some(TransformError { location: Location { file, line }, message }) = why.downcast_ref()
    else {
        let title = format!("the transform of {} failed", unit.origin);
        return Error::new(ErrorCode::BadSource, title).output(why.to_string());
    };
    // The error names no unit, so that it is shown once however many import the file.
    let location = Location::new(workspace.tidy(file), *line);
    let excerpt = source_map::text_at(&location, workspace).map(|line| Excerpt::of_line(&line));
    Error::new(ErrorCode::BadSource, message).at(location, excerpt)
}
